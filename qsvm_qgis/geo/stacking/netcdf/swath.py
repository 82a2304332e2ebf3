"""Putting a swath on a grid, by finding the nearest swath pixel for each pixel of the grid.

Unlike interpolating the positions, a search tree copes with scans that overlap, lines without
navigation, the antimeridian and the poles.
"""

import math

import numpy as np
from osgeo import osr

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import thread_count
from qsvm_qgis.geo.raster.crs import reference
from qsvm_qgis.geo.raster.grid import Grid

PIXELS = 100_000_000  # five OLCI scenes at full resolution; the tree takes 100 bytes a pixel
_EARTH_RADIUS = 6_371_000  # the mean, in metres
_POLAR_LATITUDE = 80  # beyond it a degree's length changes too much across one swath
_QUERY_PIXELS = 100_000  # few enough to notice cancelling at once
# A little over half a pixel's diagonal, so that no gaps open between pixels.
_REACH = 0.55


def grid_swath(
    longitude: np.ndarray, latitude: np.ndarray, progress: Progress
) -> tuple[Grid, np.ndarray]:
    """The grid, and (rows, columns) flat indices into the swath, -1 beyond its edge."""
    from scipy.spatial import KDTree

    known = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360)
    unusable = InputError("The swath's latitudes and longitudes are missing or all the same.")
    if min(known.shape) < 2 or not known.any():
        raise unusable
    longitude, latitude = (np.where(known, a, np.nan).astype(float) for a in (longitude, latitude))
    x, y, stretch, crs = _project((longitude + 180) % 360 - 180, latitude)
    along, across = (_spacing(x, y, axis) for axis in (0, 1))
    spacings = np.sqrt(along * across)
    if not (spacings > 0).any():
        raise unusable
    size = float(np.median(spacings[spacings > 0]))
    # Bounded below where scans overlap, and above where the navigation jumps.
    reach = _REACH * np.hypot(along.clip(size, 3 * size), across.clip(size, 6 * size))[known]
    west, north = np.nanmin(x) - size / 2, np.nanmax(y) + size / 2
    width, height = (round((np.nanmax(a) - np.nanmin(a)) / size) + 1 for a in (x, y))
    limits.refuse_above(PIXELS, width * height, "pixels in the swath's grid")
    progress.update(0.1)

    tree = KDTree(np.column_stack([x[known], y[known]]), balanced_tree=False, compact_nodes=False)
    pixels = np.append(np.flatnonzero(known), -1)
    reach = np.append(reach, 0)  # the tree answers one past its end where nothing is near
    furthest = reach.max()
    nearest = np.empty(height * width, np.int32)
    for start in range(0, nearest.size, _QUERY_PIXELS):
        progress.update(0.2 + 0.8 * start / nearest.size)
        rows, columns = np.divmod(np.arange(start, min(start + _QUERY_PIXELS, nearest.size)), width)
        centres = np.column_stack([west + (columns + 0.5) * size, north - (rows + 0.5) * size])
        distance, found = tree.query(centres, distance_upper_bound=furthest, workers=thread_count())
        nearest[start : start + len(found)] = np.where(distance <= reach[found], pixels[found], -1)
    transform = (float(west * stretch), size * stretch, 0.0, float(north), 0.0, -size)
    return Grid(width, height, transform, crs), nearest.reshape(height, width)


def _project(
    longitude: np.ndarray, latitude: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, str]:
    """x and y on a plane where pixels keep their shape, the CRS's units per x, and the CRS."""
    span = np.nanmax(longitude) - np.nanmin(longitude)
    if span < 180 and np.nanmax(np.abs(latitude)) < _POLAR_LATITUDE:
        shrink = math.cos(math.radians(np.nanmean(latitude)))
        return longitude * shrink, latitude, 1 / shrink, osr.SRS_WKT_WGS84_LAT_LONG
    # Degrees would tear the swath apart, so it gets a stereographic projection about its middle.
    east, north = np.radians(longitude), np.radians(latitude)
    sin, cos = np.sin(north), np.cos(north)
    middle = np.nanmean(cos * np.exp(1j * east))
    lon_0 = round(math.degrees(np.angle(middle)))
    lat_0 = round(math.degrees(math.atan2(np.nanmean(sin), abs(middle))))
    east -= math.radians(lon_0)
    sin_0, cos_0 = math.sin(math.radians(lat_0)), math.cos(math.radians(lat_0))
    factor = 2 * _EARTH_RADIUS / (1 + sin_0 * sin + cos_0 * cos * np.cos(east))
    crs = reference("")
    crs.ImportFromProj4(f"+proj=stere +lat_0={lat_0} +lon_0={lon_0} +R={_EARTH_RADIUS} +units=m")
    x, y = factor * cos * np.sin(east), factor * (cos_0 * sin - sin_0 * cos * np.cos(east))
    return x, y, 1.0, crs.ExportToWkt()


def _spacing(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
    """The distance to the nearer neighbour along an axis; 0 where there is none."""
    steps = np.hypot(*(np.diff(a, axis=axis, prepend=np.nan, append=np.nan) for a in (x, y)))
    steps = np.moveaxis(steps, axis, 0)
    return np.nan_to_num(np.moveaxis(np.fmin(steps[1:], steps[:-1]), 0, axis))
