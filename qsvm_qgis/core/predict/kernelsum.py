"""A kernel expansion, tile by tile: matmul, exp in place, matmul, all in cache."""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.lanes import GUARD, LANE, Lanes
from qsvm_qgis.core.model.expansion import CompactExpansion, Expansion, WholeExpansion, pairs
from qsvm_qgis.core.model.kernels import LOWEST_EXPONENT

_NARROW_LANE, _MANY_CLASSES = 48, 100  # a usual lane of 500 classes' sums would take 256 MB
_PROBES = 256  # support vectors at which float32's error is measured
_TILE_BYTES = 512 * 1024  # half of a usual L2 cache
_ROW_BLOCK = 4  # BLAS does 16 rows faster than 15
_TILE_CENTRES = 256  # a lane of more would crowd the cache
_DENSE_CLASSES = 4  # up to here, a row for each pair costs about as much as one for each class
_PROBED_CELLS = 1_000_000  # decisions in the float64 probe: a few milliseconds' work


def _exp2_is_faster() -> bool:
    """NumPy has a vector exp2 only for AVX-512; without it exp2 is several times slower."""
    introspect = getattr(np.lib, "introspect", None)  # NumPy 2
    loops = introspect.opt_func_info("^exp2$", "float32").get("exp2", {}) if introspect else {}
    return any(not loop["current"].startswith("baseline") for loop in loops.values())


_USE_EXP2 = _exp2_is_faster()


class _Term(NamedTuple):
    """The `weights` of some of a block's `centres`, and the `rows` of the sums that they fill."""

    centres: slice
    weights: np.ndarray
    rows: slice
    adds: bool


class _Block(NamedTuple):
    """Some centres' `Kernel.operand`, and a term for each group of sums that they weigh in."""

    operand: np.ndarray
    terms: list[_Term]


def _blocks(operand: np.ndarray, weights: np.ndarray, spans: list[tuple[int, int]]) -> list[_Block]:
    """`spans` are the groups' centres. Blocks cut across them, since tall products are faster."""
    blocks, depth, count = [], len(weights), math.ceil(len(operand) / _TILE_CENTRES)
    for first, last in pairwise(np.linspace(0, len(operand), count + 1).astype(int).tolist()):
        terms = []
        for group, (start, end) in enumerate(spans):
            low, high = max(start, first), min(end, last)
            if low < high:
                centres = slice(low - first, high - first)
                rows = slice(group * depth, (group + 1) * depth)
                terms.append(_Term(centres, weights[:, low:high].copy(), rows, adds=low > start))
        blocks.append(_Block(operand[first:last], terms))
    return blocks


class KernelSum:
    """An expansion's decisions, in float32 unless `exact`.

    A whole expansion's vector weighs only in its own class's pairs, so with many classes its sums
    go class by class, and the decisions are differences of those sums.
    """

    def __init__(self, expansion: Expansion, exact: bool = False) -> None:
        self.dtype = np.float64 if exact else np.float32
        self.lane = lane = LANE if expansion.class_count < _MANY_CLASSES else _NARROW_LANE
        kernel, centres = expansion.kernel, expansion.support_vectors
        self._biases = expansion.biases.astype(self.dtype)[:, None]
        self.size = 0 if kernel.name == "linear" else len(centres)
        operand = kernel.operand(centres)
        if not self.size:
            self._directions = expansion.combine(operand).astype(self.dtype)
            self._lanes_a_tile = max(_TILE_BYTES // self._biases.nbytes // lane, 1)
            return
        self._axes = None
        if isinstance(expansion, CompactExpansion) and expansion.axes is not None:
            self._axes = expansion.axes.astype(self.dtype)
            operand = np.hstack([operand[:, :-2] @ expansion.axes.T, operand[:, -2:]])
        self._exponential = np.exp2 if _USE_EXP2 else np.exp
        operand = (operand * (math.log2(math.e) if _USE_EXP2 else 1)).astype(self.dtype)
        if isinstance(expansion, WholeExpansion) and expansion.class_count > _DENSE_CLASSES:
            spans, weights = expansion.spans(), expansion.weights.T
        else:
            spans, weights = [(0, self.size)], expansion.pair_weights()
        spare = -len(weights) % _ROW_BLOCK if len(weights) > 1 else 0
        weights = np.pad(weights, ((0, spare), (0, 0))).astype(self.dtype)
        self._groups, self._depth = len(spans), len(weights)
        self._blocks = _blocks(operand, weights, spans)
        height = max(len(block.operand) for block in self._blocks)
        rows = operand.shape[1] + height + self._depth
        self._lanes_a_tile = max(_TILE_BYTES // operand.itemsize // rows // lane, 1)
        first, second = pairs(self._groups)
        self._won, self._lost = first * self._depth + second, second * self._depth + first
        # An array, since NumPy takes the maximum with a number several times more slowly.
        self._floor = np.full((height, lane + 2 * GUARD), LOWEST_EXPONENT, self.dtype)
        # Points within this distance of the origin have no exponent below the lowest.
        radius = math.sqrt(np.sum(centres**2, axis=1).max())
        self._reach = max(math.sqrt(-LOWEST_EXPONENT / kernel.gamma) - radius, 0)

    def decide(self, points: np.ndarray) -> np.ndarray:
        """Decisions (pairs, n) for points (n, features)."""
        lanes = Lanes(points.shape[1] + 2, len(points), self.dtype, self.lane)
        lanes.values[:-2], lanes.values[-1] = points.T, 1
        lanes.values[-2] = np.einsum("nd,nd->n", points, points)
        return self.decide_lanes(lanes)[:, : len(points)]

    def decide_lanes(self, points: Lanes) -> np.ndarray:
        """Decisions (pairs, n or more) for lifted points (features + 2, n), in whole lanes."""
        sums = self._sums if self.size else partial(np.matmul, self._directions)
        decisions = points.through(sums, len(self._biases), self._lanes_a_tile)
        decisions += self._biases
        return decisions

    def _sums(self, lanes: np.ndarray) -> np.ndarray:
        """(lanes, pairs or more, width). On a stack, one `matmul` makes a product for each lane."""
        count, _, width = lanes.shape
        allocate = np.empty if self._groups == 1 else np.zeros  # a class may have no vectors
        sums = allocate((count, self._groups * self._depth, width), self.dtype)
        cannot_underflow = lanes[:, -2].max() < self._reach**2
        if self._axes is not None:
            short = np.empty((count, len(self._axes) + 2, width), self.dtype)
            np.matmul(self._axes, lanes[:, :-2], out=short[:, :-2])
            short[:, -2:] = lanes[:, -2:]
            lanes = short
        for operand, terms in self._blocks:
            values = operand @ lanes
            if not cannot_underflow:
                np.maximum(values, self._floor[: len(operand)], out=values)
            self._exponential(values, out=values)
            for centres, weights, rows, adds in terms:
                if adds:
                    sums[:, rows] += weights @ values[:, centres]
                else:
                    np.matmul(weights, values[:, centres], out=sums[:, rows])
        if self._groups == 1:
            return sums
        return np.asarray(sums.take(self._won, axis=1) - sums.take(self._lost, axis=1))


def summed_within(
    expansion: Expansion, prototypes: np.ndarray, tolerance: float, shift: np.ndarray | float = 0.0
) -> tuple[KernelSum, float]:
    """The sum in float32 and its worst error, or in float64 if that error exceeds `tolerance`.

    The error is measured at the data's `prototypes` and at some of the support vectors.
    `shift` is what the caller's own rounding adds to every point in float32.
    """
    fast = KernelSum(expansion)
    count = int(np.clip(_PROBED_CELLS // len(expansion.biases), 1, _PROBES))
    points = np.vstack([prototypes, expansion.support_vectors[:: expansion.size // count + 1]])
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = fast.decide(points + shift)
    error = float(np.abs(rounded - expansion.decide(points)).max())
    return (fast, error) if error <= tolerance else (KernelSum(expansion, exact=True), 0.0)
