"""Reading a raster's pixels on another grid."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from osgeo import gdal

from qsvm_qgis.geo.raster.crs import are_linked, same_crs
from qsvm_qgis.geo.raster.grid import Grid, Window

SAME_SIZE = 1.5  # pixels within this factor see about the same ground: averaging would only blur
_BOX_PIXELS = 2**20  # of a finer source, read at once
_MARGIN = 2  # pixels around a box, for edges that bend
_TOLERANCE = 0.01  # in pixels: within it, GDAL interpolates between CRSs, many times faster


class Regridder:
    """Repeats coarser pixels, so that no value is invented, and averages much finer ones.

    nearest: never average, as for classes
    exact: transform every pixel, without interpolating, so that no result depends on the windows
    """

    def __init__(
        self, source: Grid, target: Grid, nearest: bool = False, exact: bool = False
    ) -> None:
        self._is_same = source == target
        self._sources = [source.turned(turn) for turn in source.turns]
        self._target = target
        self.magnification = source.magnification(target)
        self._is_finer = self.magnification * SAME_SIZE < 1
        self._averages = self._is_finer and not nearest
        is_linked = are_linked(source.crs, target.crs)
        self._is_one_crs = same_crs(source.crs, target.crs) or not is_linked
        is_rotated = any(grid.transform[index] for grid in (source, target) for index in (2, 4))
        self._is_parallel = self._is_one_crs and not is_rotated
        self._tolerance = 0 if exact and not self._is_one_crs else _TOLERANCE

    def read(
        self, window: Window, read_box: Callable[[Window], np.ndarray], count: int, fill: np.generic
    ) -> np.ndarray:
        """(count, rows, columns) on the target grid. `read_box` reads the same on the source's.

        `fill` has the values' type. It stands for no data, and for all beyond the source's edge.
        """
        if self._is_same:
            return read_box(window)
        result = np.full((count, window.height, window.width), fill)
        rows = window.height
        if self._is_finer:
            rows = max(int(_BOX_PIXELS * self.magnification**2 / window.width), 1)
        for top in range(0, window.height, rows):
            part = result[:, top : top + rows]
            target = self._target.crop(window._replace(y=window.y + top, height=part.shape[1]))
            bounds = target.bounds_in(self._sources[0].crs)
            for source in self._sources:
                box = source.covering(bounds)
                if not box:
                    continue
                if self._is_parallel and not self._averages:
                    _repeat(read_box(box), source.crop(box), part, target)
                else:
                    box = box if self._is_parallel else source.around(box, _MARGIN)
                    self._warp(read_box(box), source.crop(box), part, target, float(fill.item()))
        return result

    def _warp(
        self, values: np.ndarray, source: Grid, result: np.ndarray, target: Grid, fill: float
    ) -> None:
        if self._is_one_crs:  # GDAL then need not parse it, which can take longer than the rest
            source, target = replace(source, crs=""), replace(target, crs="")
        if values.dtype == bool:
            values, result = values.view(np.uint8), result.view(np.uint8)
        gdal.Warp(
            target.dataset(result),
            source.dataset(values),
            options=["-novshift", "-wo", "UNIFIED_SRC_NODATA=NO"],
            srcNodata=fill,
            dstNodata=fill,
            resampleAlg="average" if self._averages else "near",
            errorThreshold=self._tolerance,
        )


def _repeat(values: np.ndarray, source: Grid, result: np.ndarray, target: Grid) -> None:
    """Indexing repeats pixels 4 to 12 times as fast as GDAL's warper does."""
    columns = source.to_pixel(*target.to_map(np.arange(target.width) + 0.5, 0.5))[0]
    rows = source.to_pixel(*target.to_map(0.5, np.arange(target.height) + 0.5))[1]
    down, rows = _inside(rows, source.height)
    across, columns = _inside(columns, source.width)
    for plane, out in zip(values, result, strict=True):
        plane.take(columns, 1).take(rows, 0, out[down, across], mode="clip")


def _inside(centres: np.ndarray, length: int) -> tuple[slice, np.ndarray]:
    """The slice of a line of pixel centres that lies on the source, and the source's pixels."""
    # Rounding settles centres that fall on a pixel's edge the same way in every window.
    pixels = np.floor(np.round(centres, 5)).astype(int)
    inside = (pixels >= 0) & (pixels < length)
    first = int(inside.argmax())
    return slice(first, first + int(inside.sum())), pixels[inside]
