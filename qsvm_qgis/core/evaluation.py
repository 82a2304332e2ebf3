"""A kernel expansion in float32, tile by tile: matmul, exp in place, matmul, all in cache."""

import math
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.expansion import Expansion
from qsvm_qgis.core.kernels import Kernel

# Tiles are a multiple of this wide, so that BLAS treats every column alike: a pixel's value must
# not depend on where in a tile it falls.
LANE = 64
_TILE_CELLS = 131_072
_TILE_CENTRES = 1024
_DENSE_PAIRS = 66
_LOWEST_EXPONENT = -60.0  # float32 denormals are slow


def _exp2_is_faster() -> bool:
    """NumPy has a vector exp2 only for AVX-512; without it exp2 is several times slower."""
    introspect = getattr(np.lib, "introspect", None)  # NumPy 2
    loops = introspect.opt_func_info("^exp2$", "float32").get("exp2", {}) if introspect else {}
    return any(not loop["current"].startswith("baseline") for loop in loops.values())


_USE_EXP2 = _exp2_is_faster()


@dataclass(frozen=True)
class KernelSum:
    """
    operand: (centres, features + 2), `Kernel.operand`; None for a linear kernel
    weights: (pairs, centres), or for a linear kernel (pairs, features + 2)
    blocks: with many classes, the expansion, whose weights by class replace that mostly empty one
    """

    operand: np.ndarray | None
    weights: np.ndarray
    biases: np.ndarray
    blocks: Expansion | None = None
    base_two: bool = False
    reach: float = 0.0

    @classmethod
    def of(
        cls, kernel: Kernel, centres: np.ndarray, weights: np.ndarray, biases: np.ndarray
    ) -> "KernelSum":
        operand = kernel.operand(centres)
        biases = biases.astype(np.float32)[:, None]
        if kernel.name == "linear":
            return cls(None, (weights @ operand).astype(np.float32), biases)
        operand = (operand * (math.log2(math.e) if _USE_EXP2 else 1)).astype(np.float32)
        # Points within this distance of the origin have no exponent below the lowest.
        radius = np.sqrt(np.sum(centres**2, axis=1).max(initial=0))
        reach = math.sqrt(-_LOWEST_EXPONENT / kernel.gamma) - radius
        return cls(operand, weights.astype(np.float32), biases, None, _USE_EXP2, float(reach))

    @classmethod
    def whole(cls, expansion: Expansion) -> "KernelSum":
        kernel, centres, biases = expansion.kernel, expansion.support_vectors, expansion.biases
        if kernel.name == "linear":
            directions = expansion.combine(kernel.operand(centres)).astype(np.float32)
            return cls(None, directions, biases.astype(np.float32)[:, None])
        if len(biases) <= _DENSE_PAIRS:
            return cls.of(kernel, centres, expansion.pair_weights(), biases)
        bare = cls.of(kernel, centres, np.empty((0, len(centres))), biases)
        return cls(bare.operand, bare.weights, bare.biases, expansion, bare.base_two, bare.reach)

    @property
    def size(self) -> int:
        return 0 if self.operand is None else len(self.operand)

    def decide(self, lifted: np.ndarray) -> np.ndarray:
        """Decisions (pairs, n) for float32 lifted points (features + 2, n)."""
        if self.operand is None:
            return np.asarray(self.weights @ lifted + self.biases)
        count = lifted.shape[1]
        height = self.size if self.blocks else min(self.size, _TILE_CENTRES)
        width = max(_TILE_CELLS // max(height, 1) // LANE, 1) * LANE
        decisions = np.zeros((len(self.biases), -(-count // width) * width), np.float32)
        clip = self.reach <= 0 or lifted[-2].max(initial=0) > self.reach**2
        exponential = np.exp2 if self.base_two else np.exp
        tile = np.empty((height, width), np.float32)
        for start in range(0, count, width):
            points, out = lifted[:, start : start + width], decisions[:, start : start + width]
            if points.shape[1] < width:
                points = np.pad(points, ((0, 0), (0, width - points.shape[1])))
            for first in range(0, self.size, max(height, 1)):
                operand = self.operand[first : first + height]
                values = np.matmul(operand, points, out=tile[: len(operand)])
                if clip:
                    np.maximum(values, _LOWEST_EXPONENT, out=values)
                exponential(values, out=values)
                if self.blocks:
                    out[:] = self.blocks.combine(values)
                elif first:
                    out += self.weights[:, first : first + height] @ values
                else:
                    np.matmul(self.weights[:, :height], values, out=out)
        decisions += self.biases
        return decisions[:, :count]
