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
        """The same as `tiles`, in an order that spreads any first few evenly over this window."""
        left, top = self.x // width, self.y // height
        across, down = math.ceil(self.right / width) - left, math.ceil(self.bottom / height) - top
        count = across * down
        # A stride near the golden section leaves no large gap. A coprime one repeats no tile.
        stride = round(count * _GOLDEN_SECTION)
        while math.gcd(stride, count) != 1:
            stride += 1
        for index in range(count):
            row, column = divmod((count // 2 + index * stride) % count, across)
            yield Window((left + column) * width, (top + row) * height, width, height).clipped(self)

    def tiles(self, width: int, height: int) -> Iterator["Window"]:
        """This window cut into tiles, row by row. Tiles are counted from the raster's corner."""
        for y in range(self.y - self.y % height, self.bottom, height):
            for x in range(self.x - self.x % width, self.right, width):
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
        """The same pixels with `turn`, one of `turns`, subtracted from their longitudes."""
        return replace(self, transform=(self.transform[0] - turn, *self.transform[1:]))

    def magnification(self, other: "Grid") -> float:
        """How many of the other grid's pixels lie along one in the middle of this grid."""
        middle = self.crop(Window(self.width // 2, self.height // 2, 1, 1))
        x, y = middle.to_map(np.array([0, 1, 0]), np.array([0, 0, 1]))
        x, y = other.to_pixel(*_transformed(x, y, self.crs, other.crs))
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
        """The grid's bounds in a linked CRS. They are NaN if that CRS does not reach so far."""
        shares = np.linspace(0, 1, _OUTLINE_POINTS)
        across, down = np.meshgrid(shares, shares)
        x, y = self.to_map(across.ravel() * self.width, down.ravel() * self.height)
        x, y = _transformed(x, y, self.crs, crs)
        if not np.isfinite([x, y]).any():
            return (math.nan,) * 4
        west, south, east, north = np.nanmin(x), np.nanmin(y), np.nanmax(x), np.nanmax(y)
        x = x.reshape(across.shape)
        steps, half = np.abs([np.diff(x), np.diff(x.T)]), (east - west) / 2
        if not (steps > half).any():
            return west, south, east, north
        # So large a jump means that the edge of that CRS's world lies between two of the points.
        turn = max(turns(crs))
        if not turn:
            margin = steps[steps <= half].max(initial=0)
            return west - margin, south, east + margin, north
        # In degrees, that happens only around a pole.
        latitudes = np.array([-turn, turn]) / 4
        column, row = self.to_pixel(*_transformed(np.zeros(2), latitudes, crs, self.crs))
        has_pole = (column >= 0) & (column <= self.width) & (row >= 0) & (row <= self.height)
        south, north = np.where(has_pole, latitudes, [south, north])
        return -turn / 2, south, turn / 2, north

    def under(self, other: "Grid") -> Window | None:
        """The pixels that cover another grid."""
        return self.showing(other.bounds_in(self.crs))

    def showing(self, bounds: Bounds, digits: int = 6) -> Window | None:
        """Like `covering`, but it takes 200° E and 160° W for the same longitude."""
        found = (self.turned(turn).covering(bounds, digits) for turn in self.turns)
        return Window.enclosing([window for window in found if window])

    def covering(self, bounds: Bounds, digits: int = 6) -> Window | None:
        """The pixels that cover `bounds`, at least one; None if they lie off the raster."""
        is_known = all(map(math.isfinite, bounds))
        return self.window.overlap(self.box(bounds, digits)) if is_known else None

    def box(self, bounds: Bounds, digits: int) -> Window:
        """Like `covering`, but past the edges too. Pixel coordinates are rounded to `digits`."""
        west, south, east, north = bounds
        corners = self.to_pixel(np.array([west, east] * 2), np.array([south] * 2 + [north] * 2))
        x, y = np.round(corners, digits).tolist()
        left, top = math.floor(min(x)), math.floor(min(y))
        return Window(left, top, max(math.ceil(max(x)) - left, 1), max(math.ceil(max(y)) - top, 1))


def _transformed(
    x: np.ndarray, y: np.ndarray, source: str, target: str
) -> tuple[np.ndarray, np.ndarray]:
    """Points in another CRS, or NaN where it does not reach. Without a link, they are unchanged."""
    if same_crs(source, target) or not are_linked(source, target):
        return x, y
    move = transformation(source, target)
    with osr.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
        points = np.array(move.TransformPoints(np.column_stack([x, y]).tolist()))
    x, y = np.where(np.isfinite(points), points, np.nan).T[:2]
    turn = max(turns(target))
    # Degrees come back between ±180, which would split a scene that lies across that line.
    if turn and np.ptp(x % turn) < turn / 2 < np.ptp(x):
        x %= turn
    return x, y


def _apply(
    transform: tuple[float, ...], x: np.ndarray | float, y: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.asarray(transform[0] + x * transform[1] + y * transform[2]),
        np.asarray(transform[3] + x * transform[4] + y * transform[5]),
    )
