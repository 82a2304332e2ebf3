"""A kernel expansion, tile by tile: matmul, exp in place, matmul, all in cache."""

import math

import numpy as np

from qsvm_qgis.core.expansion import Expansion
from qsvm_qgis.core.kernels import LOWEST_EXPONENT, Kernel

# Tiles are a multiple of this wide, so that BLAS treats every column alike: a pixel's value must
# not depend on where in a tile it falls.
LANE = 64
_TILE_BYTES = 512 * 1024
_ROW_BLOCK = 4  # BLAS does 16 rows faster than 15
_TILE_CENTRES = 1024
_DENSE_PAIRS = 66


def _exp2_is_faster() -> bool:
    """NumPy has a vector exp2 only for AVX-512; without it exp2 is several times slower."""
    introspect = getattr(np.lib, "introspect", None)  # NumPy 2
    loops = introspect.opt_func_info("^exp2$", "float32").get("exp2", {}) if introspect else {}
    return any(not loop["current"].startswith("baseline") for loop in loops.values())


_USE_EXP2 = _exp2_is_faster()


class KernelSum:
    """Decisions as weighted sums of kernel values around `centres`, in float32 unless `exact`.

    `weights` is (pairs, centres). With many classes that matrix is mostly empty, and an expansion
    stands in for it.
    """

    def __init__(
        self,
        kernel: Kernel,
        centres: np.ndarray,
        weights: np.ndarray | Expansion,
        biases: np.ndarray,
        exact: bool = False,
    ) -> None:
        self.dtype = np.float64 if exact else np.float32
        self.biases = biases.astype(self.dtype)[:, None]
        self.by_class = weights if isinstance(weights, Expansion) else None
        self.size = 0 if kernel.name == "linear" else len(centres)
        operand = kernel.operand(centres)
        if not self.size:
            folded = (
                weights.combine(operand) if isinstance(weights, Expansion) else weights @ operand
            )
            self._weights = folded.astype(self.dtype)
            return
        self._exponential = np.exp2 if _USE_EXP2 else np.exp
        self._operand = (operand * (math.log2(math.e) if _USE_EXP2 else 1)).astype(self.dtype)
        if isinstance(weights, np.ndarray):
            spare = -len(weights) % _ROW_BLOCK if len(weights) > 1 else 0
            self._weights = np.pad(weights, ((0, spare), (0, 0))).astype(self.dtype)
        # Points within this distance of the origin have no exponent below the lowest.
        radius = math.sqrt(np.sum(centres**2, axis=1).max())
        self._reach = math.sqrt(-LOWEST_EXPONENT / kernel.gamma) - radius

    @classmethod
    def whole(cls, expansion: Expansion, exact: bool = False) -> "KernelSum":
        dense = len(expansion.biases) <= _DENSE_PAIRS
        weights = expansion.pair_weights() if dense else expansion
        return cls(expansion.kernel, expansion.support_vectors, weights, expansion.biases, exact)

    def decide(self, lifted: np.ndarray) -> np.ndarray:
        """Decisions (pairs, n) for lifted points (features + 2, n)."""
        lifted = lifted.astype(self.dtype, copy=False)
        count, pairs = lifted.shape[1], len(self.biases)
        if not self.size:
            padded = np.pad(lifted, ((0, 0), (0, -count % LANE)))
            return np.asarray((self._weights @ padded)[:, :count] + self.biases)
        height = self.size if self.by_class else -(-self.size // -(-self.size // _TILE_CENTRES))
        width = max(_TILE_BYTES // lifted.itemsize // max(height, pairs) // LANE, 1) * LANE
        rows = pairs if self.by_class else len(self._weights)
        decisions = np.empty((rows, -(-count // width) * width), self.dtype)
        clip = self._reach <= 0 or lifted[-2].max(initial=0) > self._reach**2
        tile = np.empty((height, width), self.dtype)
        for start in range(0, count, width):
            points, out = lifted[:, start : start + width], decisions[:, start : start + width]
            if points.shape[1] < width:
                points = np.zeros((len(lifted), width), self.dtype)
                points[:, : count - start] = lifted[:, start:]
            for first in range(0, self.size, height):
                operand = self._operand[first : first + height]
                values = np.matmul(operand, points, out=tile[: len(operand)])
                if clip:
                    np.maximum(values, LOWEST_EXPONENT, out=values)
                self._exponential(values, out=values)
                if self.by_class:
                    out[:] = self.by_class.combine(values)
                elif first:
                    out += self._weights[:, first : first + height] @ values
                else:
                    np.matmul(self._weights[:, :height], values, out=out)
        decisions[:pairs] += self.biases
        return decisions[:pairs, :count]
