"""The area of pixels on the ground, whatever the CRS."""

import math

import numpy as np
from osgeo import gdal, osr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.crs import reference
from qsvm_qgis.geo.raster.grid import Grid, Window

_HECTARE = 10_000.0  # square metres
# Pixel areas are interpolated over this distance, which is off by less than 0.01%.
_NODE_METRES = 150_000.0
_WIDEST_STEP = 256  # pixels; measuring fewer nodes than this saves no time
# Derivatives are taken over this share of a pixel: short, yet far above PROJ's rounding.
_DELTA = 0.05
_PROBES = 33  # pixels along each side. Areas change too smoothly to hide an extreme between them


class PixelAreas:
    """In hectares on the CRS's ellipsoid; without a CRS, each pixel counts as one."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._flat: float | None = 1.0  # the area of every pixel, if the grid is not on the globe
        self.unit = "ha" if grid.crs else "pixels"
        if not grid.crs:
            return
        _, a, b, _, c, d = grid.transform
        crs = reference(grid.crs)
        if not (crs.IsGeographic() or crs.IsProjected()):
            self._flat = abs(a * d - b * c) * crs.GetLinearUnits() ** 2 / _HECTARE
            return
        self._flat = None
        with osr.ExceptionMgr():
            self._globe = crs.CloneGeogCS()  # with x first too
            self._to_globe = osr.CoordinateTransformation(crs, self._globe)
        degree_metres = crs.GetAngularUnits() * crs.GetSemiMajor()
        unit_metres = degree_metres if crs.IsGeographic() else crs.GetLinearUnits()
        side = max(math.hypot(a, c), math.hypot(b, d)) * unit_metres
        self._step = int(min(max(_NODE_METRES / side, 1), _WIDEST_STEP))

    def at(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(pixels,). A pixel that lies off the globe has no area."""
        if self._flat is not None:
            return np.full(len(columns), self._flat)
        return np.nan_to_num(self._measure(columns, rows))

    def within(self, window: Window) -> np.ndarray:
        """(rows, columns): the area of each pixel of a window."""
        if self._flat is not None:
            return np.full((window.height, window.width), self._flat)
        across, down = _nodes(window.width, self._step), _nodes(window.height, self._step)
        columns, rows = np.meshgrid(across + window.x, down + window.y)
        nodes = self._measure(columns.ravel(), rows.ravel()).reshape(columns.shape)
        areas = _interpolated(_interpolated(nodes.T, across).T, down)
        if np.isnan(nodes).any():  # the edge of the globe
            rows, columns = np.nonzero(np.isnan(areas))
            areas[rows, columns] = self.at(columns + window.x, rows + window.y)
        return areas

    def extremes(self) -> tuple[float, float]:
        """The smallest and the largest area of a pixel, among pixels from all over the grid."""
        sides = (self._grid.width, self._grid.height)
        columns, rows = np.meshgrid(*(np.linspace(0, side - 1, _PROBES) for side in sides))
        areas = self.at(columns.ravel(), rows.ravel())
        if not areas.any():
            raise InputError("The map lies off the globe, so its CRS must be wrong.")
        return float(areas[areas > 0].min()), float(areas.max())

    def _measure(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The cross product of a pixel's sides in 3D, which holds at the poles and at 180° too."""
        x, y = columns + 0.5, rows + 0.5
        across = self._in_space(x + _DELTA, y) - self._in_space(x - _DELTA, y)
        down = self._in_space(x, y + _DELTA) - self._in_space(x, y - _DELTA)
        return np.linalg.norm(np.cross(across, down), axis=1) / (2 * _DELTA) ** 2 / _HECTARE

    def _in_space(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(points, 3): Earth-centred metres of pixel coordinates, NaN off the globe."""
        points = np.column_stack(self._grid.to_map(x, y))
        with osr.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
            angles = np.reshape(self._to_globe.TransformPoints(points.tolist()), (-1, 3))[:, :2]
        angles[~np.isfinite(angles)] = np.nan
        longitude, latitude = angles.T * self._globe.GetAngularUnits()
        major = self._globe.GetSemiMajor()
        axes_ratio = (self._globe.GetSemiMinor() / major) ** 2  # b² / a²
        normal = major / np.sqrt(1 - (1 - axes_ratio) * np.sin(latitude) ** 2)
        radius, z = normal * np.cos(latitude), normal * axes_ratio * np.sin(latitude)
        return np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), z])


def pixel_size(grid: Grid) -> float:
    """In metres on the ground, in the middle of the grid. 0 if it has no scale."""
    if not grid.crs:
        return 0.0
    [hectares] = PixelAreas(grid).at(np.array([grid.width // 2]), np.array([grid.height // 2]))
    return math.sqrt(hectares * _HECTARE)


def _nodes(length: int, step: int) -> np.ndarray:
    return np.append(np.arange(0, length - 1, step), length - 1)


def _interpolated(values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Rows known at `nodes`, interpolated to every row between them."""
    position = np.interp(np.arange(nodes[-1] + 1), nodes, np.arange(len(nodes)))
    before = position.astype(int)
    slopes = np.diff(values, axis=0, append=values[-1:])
    rows = slopes[before]
    rows *= (position - before)[:, None]
    rows += values[before]
    return rows
