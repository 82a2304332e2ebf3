"""Matrix products whose result for a pixel does not depend on where in a tile it falls.

BLAS rounds the first and last columns of a product differently. So every product is one lane of
pixels wide, with spare pixels on each side.
"""

from collections.abc import Callable

import numpy as np

from qsvm_qgis.core.threads import single_threaded_blas

LANE = 240  # it suits OpenBLAS's small-matrix kernels, which are twice as fast as its general ones
GUARD = 8  # the spare pixels: as many as OpenBLAS for AVX2 rounds differently
_CACHED_LANES = 64


def by_lanes(
    product: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    rows: int,
    at_once: int,
    lane: int = LANE,
) -> np.ndarray:
    """(rows, n or more), in whole lanes, from values (depth, n).

    `product` turns up to `at_once` lanes (lanes, depth, width) into (lanes, rows or more, width).
    """
    depth, count = values.shape
    width = max(count + -count % lane, lane)
    padded = np.empty((depth, width + 2 * GUARD), values.dtype)
    padded[:, :GUARD] = padded[:, GUARD + count :] = 0
    padded[:, GUARD : GUARD + count] = values
    steps = (lane * padded.itemsize, *padded.strides)
    lanes = np.ndarray((width // lane, depth, lane + 2 * GUARD), values.dtype, padded, 0, steps)
    result = np.empty((rows, width), values.dtype)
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
            whole = by_lanes(lambda lanes: weights @ lanes, part, len(weights), _CACHED_LANES)
            sums[:, start : start + step] = whole[:, : part.shape[1]]
    return sums.reshape(len(weights), *values.shape[1:])
