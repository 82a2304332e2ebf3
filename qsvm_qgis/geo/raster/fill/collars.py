"""Collars: fill that joins the edge of an image. The same value inside the image is data."""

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
_CELLS = 1024  # along the longer side, which keeps the search quick
_LONG_PIXELS = 200  # along the edge. Real ground is seldom pure white for so long
_PROBES = 9  # pixels along each side, which are tested before any search
_BLACK, _WHITE = 0, 255
# JPEG shifts a fill by up to this many levels, within this many pixels of the image.
_BLUR, _BLUR_PIXELS = 16, 16
_PURE = 2  # the levels by which JPEG shifts a fill farther out
_EDGE_CELLS, _SURROUNDING_CELLS = 3, 24  # a cloud is whiter at its edge than farther from it
_MASK_VALUES, _CLASS_VALUES = 3, 32  # a raster with no more values is a mask or a map
_search_lock = threading.Lock()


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
    with _search_lock:
        return _find_collars(replace(raster.source, step=1), image, raster.version)


@lru_cache(maxsize=64)
def _find_collars(source: RasterSource, image: Image, version: object) -> list[Collar]:
    """Cached until the file has another `version`. Of most images, only a few pixels are read."""
    raster, numbers = StoredRaster(source), image.numbers[:COLLAR_BANDS]
    if not image.is_blank_anywhere:
        tolerances = {_BLACK: [0]}
    elif raster.is_lossy:
        tolerances = {_WHITE: [_BLUR], _BLACK: [_BLUR]}
    else:  # it may have been a JPEG once. Pure black counts as a border already
        tolerances = {_WHITE: [0, _BLUR]}
    if not set(raster.coding(numbers[0]).nodata) <= {_BLACK, _WHITE}:
        tolerances.pop(_WHITE, None)
    edge = _edge_pixels(raster, numbers)
    fills = [fill for fill in tolerances if np.any(distance(edge, fill) <= max(tolerances[fill]))]
    if not fills:
        return []
    step = math.ceil(max(raster.grid.width, raster.grid.height) / _CELLS)
    coarse = StoredRaster(replace(source, step=step))
    cells = np.empty((len(numbers), coarse.grid.height, coarse.grid.width), edge.dtype)
    for window in coarse.grid.window.tiles(*(4 * side for side in coarse.block)):
        cells[(..., *window.within(coarse.grid.window))] = coarse.read_stored(window, numbers)
    if not image.is_blank_anywhere:
        return [_zero_collar(cells, step)] if len(np.unique(cells[0])) > _CLASS_VALUES else []
    collars = []
    for fill in fills:
        for tolerance in tolerances[fill]:
            if collar := _photo_collar(cells, step, fill, tolerance):
                collars.append(collar)
                break
    return collars


def _edge_pixels(raster: StoredRaster, numbers: Sequence[int]) -> np.ndarray:
    """(bands, pixels, 1): a few pixels from each side of the raster."""
    right, bottom = raster.grid.width - 1, raster.grid.height - 1
    across, down = np.linspace(0, [right, bottom], _PROBES, dtype=int).T.tolist()
    places = [(x, y) for y in down for x in across if x in (0, right) or y in (0, bottom)]
    return np.hstack([raster.read_stored(Window(x, y, 1, 1), numbers) for x, y in places])


def distance(layers: Sequence[np.ndarray] | np.ndarray, fill: int) -> np.ndarray:
    """How far each pixel is from the fill, in the mean of its bands."""
    return np.asarray(sum(np.abs(layer - np.float32(fill)) for layer in layers) / len(layers))


def _zero_collar(cells: np.ndarray, step: int) -> Collar:
    """For one or two bands (bands, rows, columns), in which a 0 inside the image is data."""
    zone = joining_edge(~cells.any(axis=0), step)
    if step > 1:  # the fill's edge, or all of a thin border, lies between the pixels seen
        zone = square_sums(zone, 1)
        zone[[0, -1]] = zone[:, [0, -1]] = True
    return Collar(_BLACK, 0, zone, step)


def _photo_collar(cells: np.ndarray, step: int, fill: int, tolerance: int) -> Collar | None:
    """For an 8-bit image (bands, rows, columns). None if what lies at its edge is ground.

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
        edge = levels[square_sums(found, _EDGE_CELLS) & ~found].mean()
        surroundings = levels[square_sums(found, _SURROUNDING_CELLS) & ~found].mean()
        if edge < max(surroundings / 2, 2 * tolerance):
            return None
    zone = found if step == 1 else pure | (square_sums(found, reach + 1) & ~ground)
    return Collar(fill, tolerance, zone, step)


def joining_edge(passable: np.ndarray, step: int) -> np.ndarray:
    """A flood fill of `passable` cells, from the corners and from long runs along the edge."""
    reached = np.zeros_like(passable)
    reached[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    length = math.ceil(_LONG_PIXELS / step)
    for side in np.s_[0, :], np.s_[-1, :], np.s_[:, 0], np.s_[:, -1]:
        in_a_row = np.convolve(passable[side], np.ones(length, int))[: len(passable[side])]
        reached[side] |= in_a_row == length
    while True:
        grown = _along_rows(_along_rows(reached, passable).T, passable.T).T
        if np.array_equal(grown, reached):
            return grown
        reached = grown


def _along_rows(reached: np.ndarray, passable: np.ndarray) -> np.ndarray:
    """The runs of `passable` cells, along each row, that hold a `reached` one."""
    breaks = ~passable
    breaks[:, 0] = True
    runs = np.cumsum(breaks, dtype=np.int32).reshape(passable.shape)
    is_reached = np.zeros(runs[-1, -1] + 1, bool)
    is_reached[runs[reached & passable]] = True
    return is_reached[runs] & passable
