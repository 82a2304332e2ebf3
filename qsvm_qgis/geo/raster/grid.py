"""Where a raster's pixels lie."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

from qsvm_qgis.geo.raster.crs import are_linked, same_crs, transformation, turns

Bounds = tuple[float, float, float, float]  # west, south, east, north

_OUTLINE_POINTS = 21  # along each side, as GDAL advises for edges that bend in another CRS
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    def grown(self, halo: int) -> "Window":
        return Window(self.x - halo, self.y - halo, self.width + 2 * halo, self.height + 2 * halo)

    def clipped(self, outer: "Window") -> "Window":
        """The part of this window that lies in `outer`, which it must overlap."""
        x, y = max(self.x, outer.x), max(self.y, outer.y)
        return Window(x, y, min(self.right, outer.right) - x, min(self.bottom, outer.bottom) - y)

    def overlap(self, other: "Window") -> "Window | None":
        shared = self.clipped(other)
        return shared if shared.width > 0 and shared.height > 0 else None

    @staticmethod
    def enclosing(windows: Sequence["Window"]) -> "Window | None":
        if not windows:
            return None
        x, y = min(window.x for window in windows), min(window.y for window in windows)
        right = max(window.right for window in windows)
        bottom = max(window.bottom for window in windows)
        return Window(x, y, right - x, bottom - y)

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """This window's rows and columns in an array that covers `outer`."""
        x, y = self.x - outer.x, self.y - outer.y
        return slice(y, y + self.height), slice(x, x + self.width)

    def scattered(self, width: int, height: int) -> Iterator["Window"]:
        """All of `tiles`, in an order whose every beginning is spread evenly over this window."""
        left, top = self.x // width, self.y // height
        across, down = -(-self.right // width) - left, -(-self.bottom // height) - top
        count = across * down
        # A stride near the golden section leaves no large gap; without a common factor, no repeat.
        stride = round(count * _GOLDEN_SECTION)
        while math.gcd(stride, count) != 1:
            stride += 1
        for turn in range(count):
            row, column = divmod((count // 2 + turn * stride) % count, across)
            tile = Window((left + column) * width, (top + row) * height, width, height)
            yield self.overlap(tile) or tile

    def tiles(self, width: int, height: int) -> Iterator["Window"]:
        """This window cut along a lattice that starts at the raster's corner, row by row."""
        for y in range(self.y - self.y % height, self.y + self.height, height):
            for x in range(self.x - self.x % width, self.x + self.width, width):
                if tile := self.overlap(Window(x, y, width, height)):
                    yield tile


@dataclass(frozen=True)
class Grid:
    """`transform` is GDAL's geotransform; `crs` is WKT, or empty if there is none."""

    width: int
    height: int
    transform: tuple[float, ...]
    crs: str

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def to_map(self, x: np.ndarray | float, y: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Map coordinates of pixel coordinates. A pixel's centre is at column + 0.5."""
        return _apply(self.transform, x, y)

    def to_pixel(
        self, x: np.ndarray | float, y: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        return _apply(gdal.InvGeoTransform(self.transform), x, y)

    def crop(self, window: Window) -> "Grid":
        x, y = self.to_map(window.x, window.y)
        transform = (float(x), *self.transform[1:3], float(y), *self.transform[4:])
        return replace(self, width=window.width, height=window.height, transform=transform)

    def dataset(self, values: np.ndarray) -> gdal.Dataset:
        """An array of this grid's shape as a raster, which shares its memory."""
        dataset = gdal_array.OpenArray(values)
        dataset.SetGeoTransform(self.transform)
        dataset.SetProjection(self.crs)
        return dataset

    def around(self, window: Window, halo: int) -> Window:
        """The window and `halo` pixels on each side of it, as far as the grid goes."""
        return self.window.overlap(window.grown(halo)) or window

    def coarser(self, step: int) -> "Grid":
        """A pixel for each square of `step` pixels. Incomplete squares at the edges are dropped."""
        west, a, b, north, c, d = self.transform
        transform = (west, a * step, b * step, north, c * step, d * step)
        return Grid(max(self.width // step, 1), max(self.height // step, 1), transform, self.crs)

    @property
    def turns(self) -> tuple[float, ...]:
        return turns(self.crs)

    def turned(self, turn: float) -> "Grid":
        """The same pixels, for coordinates that lie one of `turns` short of this grid's."""
        return replace(self, transform=(self.transform[0] - turn, *self.transform[1:]))

    def magnification(self, other: "Grid") -> float:
        """How many of the other grid's pixels lie along one in the middle of this grid."""
        middle = self.crop(Window(self.width // 2, self.height // 2, 1, 1))
        corners = middle._points_in(other.crs, np.array([0, 1, 0]), np.array([0, 0, 1]))
        x, y = other.to_pixel(*corners)
        area = abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0]))
        return math.sqrt(area) if 0 < area < math.inf else 1.0

    def outline(self, window: Window) -> ogr.Geometry:
        """The polygon around a window's pixels."""
        across, down = np.array([0, 0, 1, 1, 0]), np.array([0, 1, 1, 0, 0])
        corners = self.to_map(window.x + across * window.width, window.y + down * window.height)
        ring, polygon = ogr.Geometry(ogr.wkbLinearRing), ogr.Geometry(ogr.wkbPolygon)
        for x, y in np.column_stack(corners).tolist():
            ring.AddPoint_2D(x, y)
        polygon.AddGeometry(ring)
        return polygon

    def bounds_in(self, crs: str) -> Bounds:
        """In a CRS that is linked with this grid's. NaN if that CRS does not reach so far."""
        shares = np.linspace(0, 1, _OUTLINE_POINTS)
        x, y = self._points_in(crs, *(axis.ravel() for axis in np.meshgrid(shares, shares)))
        if not np.isfinite([x, y]).any():
            return (math.nan,) * 4
        west, south, east, north = np.nanmin(x), np.nanmin(y), np.nanmax(x), np.nanmax(y)
        steps = np.abs([np.diff(x.reshape(len(shares), -1)), np.diff(x.reshape(len(shares), -1).T)])
        is_torn = steps > (east - west) / 2
        if is_torn.any():  # by the edge of that CRS's world, which lies between two of the points
            step = steps[steps <= (east - west) / 2].max(initial=0)
            west, east = west - step, east + step
        if is_torn.any() and (turn := max(turns(crs))):  # in degrees, only around a pole
            latitudes = np.array([-turn, turn]) / 4
            poles = Grid(1, 1, (0, 1, 0, 0, 0, 1), crs)._points_in(self.crs, np.zeros(2), latitudes)
            column, row = self.to_pixel(*poles)
            held = (column >= 0) & (column <= self.width) & (row >= 0) & (row <= self.height)
            west, east = -turn / 2, turn / 2
            south, north = np.where(held, latitudes, [south, north])
        return west, south, east, north

    def _points_in(
        self, crs: str, across: np.ndarray, down: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.to_map(across * self.width, down * self.height)
        if same_crs(crs, self.crs) or not are_linked(self.crs, crs):
            return x, y
        move = transformation(self.crs, crs)
        with osr.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
            points = np.array(move.TransformPoints(np.column_stack([x, y]).tolist()))
        x, y = np.where(np.isfinite(points), points, np.nan).T[:2]
        turn = max(turns(crs))
        # Degrees come back between ±180, which would tear a scene that lies across that line.
        if turn and np.ptp(x % turn) < turn / 2 < np.ptp(x):
            x %= turn
        return x, y

    def under(self, other: "Grid") -> Window | None:
        """The pixels that cover another grid."""
        return self.showing(other.bounds_in(self.crs))

    def showing(self, bounds: Bounds, digits: int = 6) -> Window | None:
        """As `covering`, but 200° E is also 160° W."""
        found = (self.turned(turn).covering(bounds, digits) for turn in self.turns)
        return Window.enclosing([window for window in found if window])

    def covering(self, bounds: Bounds, digits: int = 6) -> Window | None:
        """The pixels that cover `bounds`, at least one; None if they lie off the raster."""
        is_known = all(map(math.isfinite, bounds))
        return self.window.overlap(self.box(bounds, digits)) if is_known else None

    def box(self, bounds: Bounds, digits: int) -> Window:
        """As `covering`, past the edges too. Bounds on a pixel's edge, to `digits`, gain no row."""
        west, south, east, north = bounds
        corners = self.to_pixel(np.array([west, east] * 2), np.array([south] * 2 + [north] * 2))
        x, y = np.round(corners, digits).tolist()
        left, top = math.floor(min(x)), math.floor(min(y))
        return Window(left, top, max(math.ceil(max(x)) - left, 1), max(math.ceil(max(y)) - top, 1))


def _apply(
    transform: tuple[float, ...], x: np.ndarray | float, y: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.asarray(transform[0] + x * transform[1] + y * transform[2]),
        np.asarray(transform[3] + x * transform[4] + y * transform[5]),
    )
