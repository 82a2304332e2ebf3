"""Every pixel of each zone, a window at a time, for statistics by zone."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from osgeo import ogr

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.shapes import Shapes

_MOST_KEPT = 2**25  # pixels: their indices take 128 MB


class Zones:
    """`shapes` are WKB in the grid's CRS, and cover pixels as `Shapes` says. They may overlap.

    With `reused`, they are drawn only once for all the rasters on that grid, if memory allows.
    """

    def __init__(
        self, shapes: Sequence[bytes | None], grid: Grid, progress: Progress, reused: bool = False
    ) -> None:
        self.shapes, self._grid, self._laid = shapes, grid, Shapes(shapes, grid, progress)
        self._keeps = reused and sum(box.pixels for box in self._laid.boxes) <= _MOST_KEPT
        self._kept: dict[Window, list[tuple[int, np.ndarray]]] = {}

    def windows(self, raster: Raster, progress: Progress) -> Iterator[Window]:
        """The windows to read. One zone may lie in several."""
        windows = raster.windows_over(1, self._laid.boxes)
        for done, window in enumerate(windows):
            progress.update(done / len(windows))
            if reached := self._laid.reach(window):
                yield reached

    def pixels(self, window: Window) -> Iterable[tuple[int, np.ndarray]]:
        """Each zone's index, with its flat indices in the window."""
        drawn = self._laid.pixels(window)
        if self._keeps and window not in self._kept:
            self._kept[window] = [(zone, pixels.astype(np.int32)) for zone, pixels in drawn]
        return self._kept.get(window, drawn)

    @cached_property
    def shares_on_grid(self) -> list[float]:
        """The share of each zone's area that lies on the grid. 200° E is also 160° W."""
        grid = self._grid
        footprints = [grid.turned(turn).outline(grid.window) for turn in grid.turns]
        return [_share_within(shape, footprints) if shape else 0.0 for shape in self.shapes]


def _share_within(shape: bytes, footprints: Sequence[ogr.Geometry]) -> float:
    zone = ogr.CreateGeometryFromWkb(shape)
    hull = zone.ConvexHull()
    if zone.GetDimension() < 2 or any(footprint.Contains(hull) for footprint in footprints):
        return 1.0
    zone = zone.MakeValid()
    inside = sum(zone.Intersection(footprint).Area() for footprint in footprints)
    return min(inside / zone.Area(), 1.0) if zone.Area() else 1.0
