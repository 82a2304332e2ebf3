"""Growing a region of similar pixels from one click."""

import math
from collections.abc import Sequence

import numpy as np
from osgeo import ogr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.sampling.tracing import trace

_LEAST_SURROUNDINGS = 25  # pixels on each side: they tell the usual difference between neighbours
_LARGEST_SPECK = 2.5  # pixels: a smaller hole is noise, which the class should learn too


def pixel_at(grid: Grid, x: float, y: float) -> Window | None:
    """The pixel at a point in the grid's CRS; None off the grid."""
    return grid.covering((x, y, x, y))


def grow_region(
    raster: Raster, numbers: Sequence[int], x: float, y: float, tolerance: float, reach: float
) -> bytes:
    """The outline, as WKB, of the pixels that join the one at (x, y) and are like it.

    `tolerance` is in units of the usual difference between neighbouring pixels around the point,
    so one value suits any sensor and scaling. `reach` is in pixels.
    """
    seed = pixel_at(raster.grid, x, y)
    if seed is None:
        raise InputError("That point is outside the raster.")
    window = raster.grid.around(seed, max(math.ceil(reach), _LEAST_SURROUNDINGS))
    values, valid = raster.read(window, numbers)
    valid = valid.reshape(window.height, window.width)
    row, column = seed.y - window.y, seed.x - window.x
    if not valid[row, column]:
        raise InputError("The raster has no data at that point.")
    alike = similar_pixels(values.reshape(-1, *valid.shape), valid, row, column, tolerance, reach)
    clicked = raster.grid.outline(seed)
    traced = trace(alike.view(np.uint8), alike, raster.grid.crop(window))
    outlines = (ogr.CreateGeometryFromWkb(outline) for _, outline in traced)
    found = next(outline for outline in outlines if outline.Intersects(clicked.Centroid()))
    speck = _LARGEST_SPECK * clicked.Area()
    region = ogr.Geometry(ogr.wkbPolygon)
    for number, ring in enumerate(found):
        if number == 0 or ring.Area() > speck:
            region.AddGeometry(ring)
    return bytes(region.ExportToWkb())


def similar_pixels(
    values: np.ndarray, valid: np.ndarray, row: int, column: int, tolerance: float, reach: float
) -> np.ndarray:
    """(rows, columns): the pixels near the seed and like it. `values` has bands first."""
    values = np.where(valid, values, 0).astype(float)
    across = np.abs(np.diff(values, axis=2))[:, valid[:, 1:] & valid[:, :-1]]
    down = np.abs(np.diff(values, axis=1))[:, valid[1:] & valid[:-1]]
    steps = np.hstack([across, down])
    usual = steps.sum(axis=1) / max(steps.shape[1], 1)
    scaled = values / np.where(usual > 0, usual, 1)[:, None, None]

    def near(spectrum: np.ndarray) -> np.ndarray:
        return valid & (np.mean((scaled - spectrum[:, None, None]) ** 2, axis=0) <= tolerance**2)

    rows, columns = np.ogrid[: valid.shape[0], : valid.shape[1]]
    distance = np.hypot(rows - row, columns - column)
    # One pixel is noisy, so it is averaged with its similar neighbours.
    seeds = near(scaled[:, row, column]) & (distance < 2)
    return (near(scaled[:, seeds].mean(axis=1)) & (distance <= reach)) | (distance == 0)
