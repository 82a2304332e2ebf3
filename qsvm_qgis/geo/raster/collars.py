"""A collar: fill that joins a corner of an image, where the same value inside it is data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.diffusion import square_sums

WHITE = 255
# JPEG moves a fill by up to so many levels, within a block of so many pixels from the image.
BLUR, _BLUR_PIXELS = 16, 16
_PURE = 2  # levels: what JPEG leaves of a fill farther out
_RIM, _SURROUNDINGS = 3, 24  # in cells: a cloud is whiter at its rim than around it
_MASK_VALUES, _CLASS_VALUES = 3, 32  # with no more, it is a mask or a map, and no image


@dataclass(frozen=True)
class Collar:
    """Fill that joins a corner: the pixels within `tolerance` of it, in the cells of `zone`.

    It is found once for the whole file, on a pixel from each cell of `step` pixels a side.
    """

    fill: int
    tolerance: int
    zone: np.ndarray
    step: int

    def cells_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(rows, columns): whether each of these pixels of the file lies in the zone."""
        across = self.zone.take(rows // self.step, 0, mode="clip")
        return across.take(columns // self.step, 1, mode="clip")


def distance(layers: Sequence[np.ndarray] | np.ndarray, fill: int) -> np.ndarray:
    """How far each pixel is from the fill, in the mean of its bands."""
    return np.asarray(sum(np.abs(layer - np.float32(fill)) for layer in layers) / len(layers))


def zero_collar(cells: np.ndarray, step: int) -> Collar | None:
    """Of one or two bands (bands, rows, columns), in which a 0 inside the image is data."""
    if len(np.unique(cells[0])) <= _CLASS_VALUES:
        return None
    zone = _joining_corners(~cells.any(axis=0))
    if step > 1:  # the fill's edge, or all of a thin border, lies between the pixels seen
        zone = square_sums(zone, 1)
        zone[[0, -1]] = zone[:, [0, -1]] = True
    return Collar(0, 0, zone, step)


def photo_collar(cells: np.ndarray, step: int, fill: int, tolerance: int) -> Collar | None:
    """Of an 8-bit image (bands, rows, columns); None if what lies in its corners is ground.

    A roof is too short for a collar, a cloud fades out, and a dark sea is not purely black.
    """
    levels = distance(cells, fill)
    near = _joining_corners(levels <= tolerance)
    pure, reach = near & (levels <= _PURE), math.ceil(_BLUR_PIXELS / step)
    # Ground that is nearly the fill's colour goes on where a blur would have ended.
    ground = square_sums(near & ~square_sums(pure, reach), reach)
    found = pure | (near & ~ground)
    outline = np.concatenate([found[[0, -1]].ravel(), found[:, [0, -1]].ravel()])
    is_long = np.count_nonzero(outline) >= min(found.shape)
    is_pure = 2 * np.count_nonzero(pure) >= np.count_nonzero(found)
    if not (is_long and is_pure) or len(np.unique(cells[0])) <= _MASK_VALUES:
        return None
    if fill == WHITE and not found.all():
        rim, around = (levels[square_sums(found, n) & ~found].mean() for n in (_RIM, _SURROUNDINGS))
        if rim < max(around / 2, 2 * tolerance):
            return None
    zone = found if step == 1 else pure | (square_sums(found, reach + 1) & ~ground)
    return Collar(fill, tolerance, zone, step)


def _joining_corners(passable: np.ndarray) -> np.ndarray:
    """A flood fill from the four corners, along whole rows and whole columns in turn."""
    reached, count = np.zeros_like(passable), -1
    reached[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    while count != np.count_nonzero(reached & passable):
        count = int(np.count_nonzero(reached & passable))
        for _ in range(2):
            breaks = ~passable
            breaks[:, 0] = True
            runs = np.cumsum(breaks, dtype=np.int32).reshape(passable.shape)
            is_reached = np.zeros(runs[-1, -1] + 1, bool)
            is_reached[runs[reached & passable]] = True
            reached, passable = (is_reached[runs] & passable).T, passable.T
    return reached
