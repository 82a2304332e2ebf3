"""Elevation, slope and aspect from a DEM, as bands of a stack."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from osgeo import osr

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.units import TERRAIN
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.reading import path_of
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.raster.crs import reference, refuse_unlinked, transformation
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.validity import FLOATS
from qsvm_qgis.geo.stacking.members import Acquisition, Origin, StackBand

TERRAIN_NAMES = ("elevation", "slope", "northness", "eastness")
WINDOW_SIDE = 1024  # the largest window, which takes 4 MB a plane
_MARGIN = 3  # pixels around the scene, for edges that bend in another CRS
_EQUATOR_METRES, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438  # WGS 84
# The metres in each unit of height, by the words that files use for it.
_UNITS = {
    r"us.*(foot|feet|ft)|(foot|feet|ft).*us|survey": 1200 / 3937,
    r"foot|feet|\bft\b": 0.3048,
    r"yard|\byd\b": 0.9144,
    r"inch": 0.0254,
    r"fathom": 1.8288,
    r"kilomet|\bkm\b": 1000.0,
    r"decimet|\bdm\b": 0.1,
    r"centimet|\bcm\b": 0.01,
    r"millimet|\bmm\b": 0.001,
    r"met(er|re)|\bm(\b|asl|amsl)": 1.0,
}
_DERIVED = re.compile("slope|aspect|hillshade|northness|eastness", re.IGNORECASE)


def terrain_bands(
    dem: RasterSource, names: Sequence[str], grid: Grid, scratch: Path, progress: Progress
) -> Acquisition:
    """Writes the named bands under `grid` to `scratch`. With no names: elevation and slope.

    They are computed on the DEM's own pixels, because repeated pixels would make terraces.
    """
    names = list(dict.fromkeys(name.lower() for name in names)) or list(TERRAIN_NAMES[:2])
    if unknown := [name for name in names if name not in TERRAIN_NAMES]:
        raise InputError(f"TERRAIN has no {listing(unknown)}. It has {listing(TERRAIN_NAMES)}.")
    raster, file = Raster(dem), path_of(dem.path)
    if len(raster.bands) > 1:
        raise InputError(f"The DEM {file.name} has {len(raster.bands)} bands. It should have one.")
    refuse_unlinked(f"The DEM {file.name}", raster.grid.crs, "the scene", grid.crs)
    box = raster.grid.under(grid)
    if not box:
        raise InputError(f"The DEM {file.name} does not overlap the bands.")
    box, metres = raster.grid.around(box, _MARGIN), _height_unit(raster)
    path, cropped = scratch / f"terrain of {file.stem}.tif", raster.grid.crop(box)
    with GeoTiff(path, cropped, np.float32, math.nan, len(names)) as output:
        for window in cropped.window.tiles(WINDOW_SIDE, WINDOW_SIDE):
            progress.update(window.y / cropped.height)
            in_dem = window._replace(x=window.x + box.x, y=window.y + box.y)
            planes = _planes(raster, in_dem, metres)
            output.write(window, np.array([planes[name] for name in names], np.float32))
    source, origin = RasterSource(str(path)), Origin(TERRAIN)
    records = (Band(number, name, quantity=TERRAIN) for number, name in enumerate(names, 1))
    return Acquisition(tuple(StackBand(source, band, cropped, FLOATS, origin) for band in records))


def _height_unit(dem: Raster) -> float:
    """The metres in one unit of height: the band's unit, or else the CRS's vertical one, or 1."""
    stated = dem.dataset.GetRasterBand(1).GetUnitType().lower().replace("_", " ")
    for words, metres in _UNITS.items():
        if re.search(words, stated):
            return metres
    for system in map(reference, (dem.grid.crs, dem.dataset.GetProjection())):
        if system.IsVertical():
            return float(system.GetTargetLinearUnits("VERT_CS"))
    return 1.0


def _planes(raster: Raster, window: Window, metres: float) -> dict[str, np.ndarray]:
    around = raster.grid.around(window, 1)
    values, valid = raster.read(around, [raster.bands[0].number])
    heights = np.where(valid, values[0], np.nan).reshape(around.height, around.width)
    heights *= metres
    inner = window.within(around)
    per_column, per_row = (_rise(heights, axis)[inner] for axis in (1, 0))
    # A step along a row or a column is so many metres east and north: solve for the gradient.
    (a, b), (c, d) = _steps(raster.grid, window)
    determinant = a * d - b * c
    east = (d * per_column - b * per_row) / determinant
    north = (a * per_row - c * per_column) / determinant
    steepness = np.hypot(east, north)
    length = np.hypot(steepness, 1)
    return {
        "elevation": heights[inner],
        "slope": np.degrees(np.arctan(steepness)),
        # Parts of the surface's normal: 0 on flat ground, where an aspect would be noise.
        "northness": -north / length,
        "eastness": -east / length,
    }


def _rise(heights: np.ndarray, axis: int) -> np.ndarray:
    """The change for one pixel along an axis: Horn's, or one-sided beside an edge or a gap."""
    steps = np.moveaxis(np.diff(heights, axis=axis, prepend=np.nan, append=np.nan), axis, 0)
    central = _mean(steps[:-1], steps[1:])
    beside = np.pad(central, ((0, 0), (1, 1)), constant_values=np.nan)
    smoothed = _mean(central, _mean(beside[:, :-2], beside[:, 2:]))
    return np.where(np.isnan(heights), np.nan, np.nan_to_num(np.moveaxis(smoothed, 0, axis)))


def _mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean of the two, ignoring NaN."""
    return np.asarray((np.fmin(first, second) + np.fmax(first, second)) / 2)


def _steps(grid: Grid, window: Window) -> np.ndarray:
    """(2, 2, rows, 1): the metres east and north of one step along a row, and down a column."""
    rows = window.y + np.arange(window.height) + 0.5
    middle = window.x + window.width / 2
    x, y = grid.to_map(middle + np.array([[0], [1], [0]]), rows + np.array([[0], [0], [1]]))
    system = reference(grid.crs)
    if not grid.crs or system.IsLocal():
        steps = np.stack([x[1:] - x[0], y[1:] - y[0]], axis=1)[..., None]
        return np.asarray(steps * system.GetLinearUnits())
    to_degrees = transformation(grid.crs, osr.SRS_WKT_WGS84_LAT_LONG)
    points = np.array(to_degrees.TransformPoints(np.c_[x.ravel(), y.ravel()].tolist()))
    longitude, latitude = np.radians(points.T[:2].reshape(2, 3, -1))
    # The ellipsoid's radii of curvature: a / w across the meridian, and a (1 − e²) / w³ along it.
    w_squared = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude[0]) ** 2
    radius = _EQUATOR_METRES / np.sqrt(w_squared)
    eastward = (longitude[1:] - longitude[0] + np.pi) % (2 * np.pi) - np.pi
    east = eastward * radius * np.cos(latitude[0])
    north = (latitude[1:] - latitude[0]) * radius * (1 - _ECCENTRICITY_SQUARED) / w_squared
    return np.stack([east, north], axis=1)[..., None]


def dem_among(scenes: Sequence[Acquisition]) -> RasterSource:
    """The one input that is named as a DEM."""
    terrain = [member for scene in scenes for member in scene.members if member.is_terrain]
    found = {member.source for member in terrain if not _DERIVED.search(member.name)}
    if len(found) != 1:
        raise InputError("TERRAIN needs a DEM. Choose the raster of heights.")
    return found.pop()
