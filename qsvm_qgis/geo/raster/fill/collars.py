"""A collar: fill that joins the edge of an image, where the same value inside it is data."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from qsvm_qgis.core.diffusion import square_sums
from qsvm_qgis.geo.raster.fill.borders import Image
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.stored import RasterSource, StoredRaster

COLLAR_BANDS = 4  # as many as an orthophoto has
_CELLS = 1024  # along the longer side: a collar is then found in a moment
_LONG_PIXELS = 200  # along the edge. Little ground is purely white for so long
_SPOTS = 9  # along each side, that are looked at for a collar
_searching = threading.Lock()
_WHITE = 255
# JPEG moves a fill by up to so many levels, within a block of so many pixels from the image.
_BLUR, _BLUR_PIXELS = 16, 16
_PURE = 2  # levels: what JPEG leaves of a fill farther out
_RIM, _SURROUNDINGS = 3, 24  # in cells: a cloud is whiter at its rim than around it
_MASK_VALUES, _CLASS_VALUES = 3, 32  # with no more, it is a mask or a map, and no image


@dataclass(frozen=True)
class Collar:
    """Fill that joins the edge: the pixels within `tolerance` of it, in the cells of `zone`.

    It is found once for the whole file, on a pixel from each cell of `step` pixels a side.
    """

    fill: int
    tolerance: int
    zone: np.ndarray
    step: int

    def zone_in(self, window: Window, step: int) -> np.ndarray:
        """(rows, columns): which pixels lie in the zone, for a window of every `step`-th pixel."""
        rows = (np.arange(window.y, window.bottom) * step + step // 2) // self.step
        columns = (np.arange(window.x, window.right) * step + step // 2) // self.step
        return self.zone.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def collars_of(raster: StoredRaster, image: Image) -> list[Collar]:
    """Threads share one search."""
    with _searching:
        return _find_collars(replace(raster.source, step=1), image, raster.version)


@lru_cache(maxsize=64)
def _find_collars(source: RasterSource, image: Image, version: object) -> list[Collar]:
    """Kept until the file has another `version`. Of most images, only a few pixels are read."""
    raster, numbers = StoredRaster(source), image.numbers[:COLLAR_BANDS]
    width, height = raster.grid.width, raster.grid.height
    across, down = (
        np.linspace(0, side - 1, _SPOTS, dtype=int).tolist() for side in (width, height)
    )
    spots = [(x, y) for y in down for x in across if x in (0, width - 1) or y in (0, height - 1)]
    edge = np.hstack([raster.read_stored(Window(x, y, 1, 1), numbers) for x, y in spots])
    tolerances = {_WHITE: [0, _BLUR]}  # it may have been a JPEG once. Pure black is blank already
    if not image.is_blank_anywhere:
        tolerances = {0: [0]}
    elif raster.is_lossy:
        tolerances = {_WHITE: [_BLUR], 0: [_BLUR]}
    declared = raster.coding(numbers[0]).nodata
    fills = [
        fill
        for fill, tried in tolerances.items()
        if (distance(edge, fill) <= max(tried)).any()
        if fill == 0 or set(declared) <= {0, fill}
    ]
    if not fills:
        return []
    step = math.ceil(max(width, height) / _CELLS)
    coarse = StoredRaster(replace(source, step=step))
    cells = np.empty((len(numbers), coarse.grid.height, coarse.grid.width), edge.dtype)
    for window in coarse.grid.window.tiles(*(4 * side for side in coarse.block)):
        cells[(..., *window.within(coarse.grid.window))] = coarse.read_stored(window, numbers)
    if not image.is_blank_anywhere:
        return list(filter(None, [zero_collar(cells, step)]))
    found = []
    for fill in fills:
        tried = (_photo_collar(cells, step, fill, tolerance) for tolerance in tolerances[fill])
        found.append(next(filter(None, tried), None))
    return [collar for collar in found if collar]


def distance(layers: Sequence[np.ndarray] | np.ndarray, fill: int) -> np.ndarray:
    """How far each pixel is from the fill, in the mean of its bands."""
    return np.asarray(sum(np.abs(layer - np.float32(fill)) for layer in layers) / len(layers))


def zero_collar(cells: np.ndarray, step: int) -> Collar | None:
    """Of one or two bands (bands, rows, columns), in which a 0 inside the image is data."""
    if len(np.unique(cells[0])) <= _CLASS_VALUES:
        return None
    zone = joining_edge(~cells.any(axis=0), step)
    if step > 1:  # the fill's edge, or all of a thin border, lies between the pixels seen
        zone = square_sums(zone, 1)
        zone[[0, -1]] = zone[:, [0, -1]] = True
    return Collar(0, 0, zone, step)


def _photo_collar(cells: np.ndarray, step: int, fill: int, tolerance: int) -> Collar | None:
    """Of an 8-bit image (bands, rows, columns); None if what lies at its edge is ground.

    A roof is too short for a collar, a cloud fades out, and a dark sea is not purely black.
    """
    levels = distance(cells, fill)
    near = joining_edge(levels <= tolerance, step)
    pure, reach = near & (levels <= _PURE), math.ceil(_BLUR_PIXELS / step)
    # Ground that is nearly the fill's colour goes on where a blur would have ended.
    ground = square_sums(near & ~square_sums(pure, reach), reach)
    found = pure | (near & ~ground)
    outline = np.concatenate([found[[0, -1]].ravel(), found[:, [0, -1]].ravel()])
    is_long = np.count_nonzero(outline) >= min(*found.shape, _LONG_PIXELS / step)
    is_pure = 2 * np.count_nonzero(pure) >= np.count_nonzero(found)
    if not (is_long and is_pure) or len(np.unique(cells[0])) <= _MASK_VALUES:
        return None
    if fill == _WHITE and not found.all():
        rim, around = (levels[square_sums(found, n) & ~found].mean() for n in (_RIM, _SURROUNDINGS))
        if rim < max(around / 2, 2 * tolerance):
            return None
    zone = found if step == 1 else pure | (square_sums(found, reach + 1) & ~ground)
    return Collar(fill, tolerance, zone, step)


def joining_edge(passable: np.ndarray, step: int) -> np.ndarray:
    """A flood fill from the corners and from long runs on the edge, by rows and columns in turn."""
    reached, count = np.zeros_like(passable), -1
    reached[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    run = np.ones(math.ceil(_LONG_PIXELS / step), int)
    for side in np.s_[0, :], np.s_[-1, :], np.s_[:, 0], np.s_[:, -1]:
        ends = np.convolve(passable[side], run)[: len(passable[side])] == len(run)
        reached[side] |= ends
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
