"""Matrix products whose result for a pixel does not depend on where in a tile it falls.

BLAS rounds the first and last columns of a product differently from the others. So the pixels are
cut into runs of equal length, called lanes, and each lane is multiplied with spare pixels on both
sides.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from qsvm_qgis.core.threads import single_threaded_blas

LANE = 240  # it suits OpenBLAS's small-matrix kernels, which are twice as fast as its general ones
GUARD = 8  # the spare pixels: as many as OpenBLAS for AVX2 rounds differently
_CACHED_LANES = 64


class Lanes:
    """Room for `values` (depth, count). They lie in `padded`, among zeros that fill the lanes."""

    def __init__(self, depth: int, count: int, dtype: DTypeLike, lane: int = LANE) -> None:
        self._lane, self._width = lane, max(count + -count % lane, lane)
        self.padded = np.empty((depth, self._width + 2 * GUARD), dtype)
        self.padded[:, :GUARD] = self.padded[:, GUARD + count :] = 0
        self.values = self.padded[:, GUARD : GUARD + count]

    @classmethod
    def of(cls, values: np.ndarray, dtype: DTypeLike, lane: int = LANE) -> "Lanes":
        lanes = cls(len(values), values.shape[1], dtype, lane)
        lanes.values[:] = values
        return lanes

    def through(
        self, product: Callable[[np.ndarray], np.ndarray], rows: int, at_once: int
    ) -> np.ndarray:
        """(rows, count or more), in whole lanes.

        `product` turns up to `at_once` lanes (any, depth, width) into (any, rows or more, width).
        """
        lane, padded = self._lane, self.padded
        shape = (self._width // lane, len(padded), lane + 2 * GUARD)
        steps = (lane * padded.itemsize, *padded.strides)
        lanes = np.ndarray(shape, padded.dtype, padded, 0, steps)
        result = np.empty((rows, self._width), padded.dtype)
        wanted = result.reshape(rows, -1, lane).transpose(1, 0, 2)
        for start in range(0, len(lanes), at_once):
            span = slice(start, start + at_once)
            wanted[span] = product(lanes[span])[:, :rows, GUARD:-GUARD]
        return result


def combined(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`weights` (any, bands) times values (bands, …)."""
    flat, weights = values.reshape(len(values), -1), weights.astype(values.dtype)
    sums, step = np.empty((len(weights), flat.shape[1]), values.dtype), _CACHED_LANES * LANE
    # Several BLAS threads would split a lane between them, and round its middle differently.
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, flat.shape[1], step):
            part = flat[:, start : start + step]
            lanes = Lanes.of(part, values.dtype)
            whole = lanes.through(partial(np.matmul, weights), len(weights), _CACHED_LANES)
            sums[:, start : start + step] = whole[:, : part.shape[1]]
    return sums.reshape(len(weights), *values.shape[1:])
