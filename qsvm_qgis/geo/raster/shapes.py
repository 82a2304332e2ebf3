"""Which pixels a geometry covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np
from osgeo import gdal, ogr

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid, Window

# A part up to this size is drawn whole, so that it is known when it misses every pixel centre.
_SMALL_PIXELS = 2**18
_VAST_PIXELS = 2**26  # past this, testing a window for overlap is cheaper than drawing in it
_MANY_RINGS, _STRIP_ROWS = 500, 16  # a polygon with so many rings is drawn in strips
_FACETS = (ogr.wkbTriangle, ogr.wkbTIN, ogr.wkbPolyhedralSurface)  # GDAL does not draw them


@dataclass(frozen=True)
class _Part:
    """A point, line or polygon of the shape with index `owner`, and the pixels that it spans."""

    owner: int
    geometry: ogr.Geometry
    box: Window
    is_point: bool
    grid: Grid  # with longitudes counted as the geometry counts them

    def touches(self, box: Window) -> bool:
        return self.geometry.Intersects(self.grid.outline(box.grown(1)))

    @cached_property
    def rings(self) -> tuple[list[ogr.Geometry], np.ndarray]:
        """A polygon's rings, and (rings, 4): each one's first and last column, and row."""
        rings = list(self.geometry)
        west, east, south, north = np.array([ring.GetEnvelope() for ring in rings]).T
        x, y = self.grid.to_pixel(np.array([west, east] * 2), np.array([south] * 2 + [north] * 2))
        return rings, np.column_stack([x.min(axis=0), x.max(axis=0), y.min(axis=0), y.max(axis=0)])


class Shapes:
    """Geometries (WKB, in the grid's CRS) laid over a grid.

    A polygon covers the pixels whose centres it holds, or else the one pixel that it lies in. A
    line covers those along it, and a point the square of `point_window` pixels around it.
    Longitudes may run from -180° or from 0°, in the geometries and in the grid.
    """

    def __init__(
        self, shapes: Sequence[bytes | None], grid: Grid, progress: Progress, point_window: int = 1
    ) -> None:
        self._progress = progress
        self._parts: list[_Part] = []
        grids = [grid.turned(turn) for turn in grid.turns]
        for owner, shape in enumerate(shapes):
            progress.check()
            if shape:
                for part in _simple_parts(ogr.CreateGeometryFromWkb(shape)):
                    self._parts += _placed(owner, part, grids, point_window)
        self.boxes = [part.box for part in self._parts]
        self._left, self._top, widths, heights = np.array(self.boxes, int).reshape(-1, 4).T
        self._right, self._bottom = self._left + widths, self._top + heights
        self._store = memory_store()
        self._layer = self._store.CreateLayer("part")
        self._feature = ogr.Feature(self._layer.GetLayerDefn())
        self._layer.CreateFeature(self._feature)

    def reach(self, window: Window) -> Window | None:
        """The part of `window` that the shapes may touch."""
        around = Window.enclosing([part.box for part in self._near(window)])
        return around.clipped(window) if around else None

    def covered(self, window: Window) -> Iterator[tuple[int, Window, np.ndarray]]:
        """For each part in `window`, in order: its shape's index, a box, and a mask of that box."""
        for part in self._near(window):
            self._progress.check()
            box = part.box.clipped(window)
            if part.is_point:
                mask = np.ones((box.height, box.width), bool)
            elif part.box.pixels <= _SMALL_PIXELS:
                mask = self._draw_small(part)[box.within(part.box)]
            elif part.box.pixels > _VAST_PIXELS and not part.touches(box):
                continue  # a road across the scene touches few of the windows in its box
            else:
                mask = self._draw_part(part, box)
            yield part.owner, box, mask

    def pixels(self, window: Window) -> Iterator[tuple[int, np.ndarray]]:
        """Each shape's index, with the flat indices of the pixels of `window` that it covers."""
        for owner, drawn in groupby(self.covered(window), itemgetter(0)):
            parts = []
            for _, box, mask in drawn:
                rows, columns = np.nonzero(mask)
                corner = (box.y - window.y) * window.width + box.x - window.x
                parts.append(corner + rows * window.width + columns)
            # Two parts of one shape can share a pixel.
            yield owner, parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))

    def _near(self, window: Window) -> list[_Part]:
        """The parts whose boxes overlap the window."""
        in_rows = (self._top < window.bottom) & (self._bottom > window.y)
        in_columns = (self._left < window.right) & (self._right > window.x)
        return [self._parts[index] for index in np.flatnonzero(in_rows & in_columns)]

    def _draw_small(self, part: _Part) -> np.ndarray:
        """A part that holds no pixel's centre gets the pixel that it lies in."""
        mask = self._draw_part(part, part.box)
        if not mask.any():
            with ogr.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
                inside = part.geometry.PointOnSurface()
            if inside is not None and not inside.IsEmpty():
                mask = self._draw(inside, part.grid.crop(part.box))
        return mask

    def _draw_part(self, part: _Part, box: Window) -> np.ndarray:
        if part.geometry.GetGeometryCount() < _MANY_RINGS:
            return self._draw(part.geometry, part.grid.crop(box))
        # GDAL goes through every ring for each row, so a few rows are drawn with their own rings.
        rings, spans = part.rings
        left, right, top, bottom = spans.T
        is_across = (left <= box.right) & (right >= box.x)
        strips = []
        for strip in box.tiles(box.right, _STRIP_ROWS):
            self._progress.check()
            polygon = ogr.Geometry(ogr.wkbPolygon)
            for index in np.flatnonzero(is_across & (top <= strip.bottom) & (bottom >= strip.y)):
                polygon.AddGeometry(rings[index])
            strips.append(self._draw(polygon, part.grid.crop(strip)))
        return np.vstack(strips)

    def _draw(self, geometry: ogr.Geometry, grid: Grid) -> np.ndarray:
        self._feature.SetGeometry(geometry)
        self._layer.SetFeature(self._feature)
        canvas = gdal.GetDriverByName("MEM").Create("", grid.width, grid.height, 1, gdal.GDT_Byte)
        canvas.SetGeoTransform(grid.transform)
        with gdal.quiet_errors():  # it warns that neither has a CRS
            gdal.RasterizeLayer(canvas, [1], self._layer, burn_values=[1])
        return np.frombuffer(canvas.ReadRaster(), bool).reshape(grid.height, grid.width)


def _placed(
    owner: int, geometry: ogr.Geometry, grids: Sequence[Grid], point_window: int
) -> Iterator[_Part]:
    """A polygon across the seam of a global grid lies at both of its ends, and a point at one."""
    west, east, south, north = geometry.GetEnvelope()
    is_point = geometry.GetDimension() == 0
    for grid in grids:
        if box := grid.covering((west, south, east, north)):
            if is_point:
                square = grid.around(Window(box.x, box.y, 1, 1), point_window // 2)
                yield _Part(owner, geometry, square, is_point, grid)
                return
            yield _Part(owner, geometry, box, is_point, grid)


def memory_store() -> gdal.Dataset:
    """An empty vector dataset in memory. GDAL 3.11 renamed its driver."""
    name = "MEM" if int(gdal.VersionInfo()) >= 3_110_000 else "Memory"
    return ogr.GetDriverByName(name).CreateDataSource("")


def _simple_parts(geometry: ogr.Geometry) -> Iterator[ogr.Geometry]:
    """Each part by itself, so that two distant ones do not span the scene between them."""
    if ogr.GT_Flatten(geometry.GetGeometryType()) in _FACETS:
        geometry = ogr.ForceTo(geometry, ogr.wkbMultiPolygon)
    if ogr.GT_IsSubClassOf(geometry.GetGeometryType(), ogr.wkbGeometryCollection):
        for index in range(geometry.GetGeometryCount()):
            yield from _simple_parts(geometry.GetGeometryRef(index).Clone())
    elif not geometry.IsEmpty():
        yield geometry
