"""The grid of a series, which covers every tile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.crs import refuse_unlinked
from qsvm_qgis.geo.raster.grid import Bounds, Grid, Window
from qsvm_qgis.geo.stacking.align import PIXELS, finest, finest_grid, with_pixel_size
from qsvm_qgis.geo.stacking.members import Acquisition

_EDGE_DIGITS = 3  # a tile whose edge is within 0.001 pixels of the lattice gains no row by it


@dataclass(frozen=True)
class Frame:
    """RESOLUTION and EXTENT. An extent without a CRS is in that of the series."""

    resolution: float | None = None
    extent: Bounds | None = None
    extent_crs: str = ""


def mosaic_grid(scenes: Sequence[Acquisition], frame: Frame) -> tuple[Grid, list[Window | None]]:
    """The commonest of the finest grids, extended over all scenes, and the window of each."""
    grids = [finest_grid(scene.members) for scene in scenes]
    for scene, grid in zip(scenes, grids, strict=True):
        refuse_unlinked(scene.name, grid.crs, scenes[0].name, grids[0].crs)
    by_use = [grid for grid, _ in Counter(grids).most_common()]
    lattice = finest(by_use)
    if frame.resolution:
        lattice = with_pixel_size(lattice, frame.resolution)
    bounds = {grid: grid.bounds_in(lattice.crs) for grid in by_use}
    if not np.isfinite(list(bounds.values())).all():
        raise InputError("The scenes lie too far apart for one grid. Check their CRS.")
    around = _side_by_side(np.array(list(bounds.values())), max(lattice.turns))
    boxes = [lattice.box(tuple(own), _EDGE_DIGITS) for own in around]
    whole = lattice.crop(Window.enclosing(boxes) or lattice.window)
    if frame.extent:
        west, south, east, north = frame.extent
        transform = (west, east - west, 0, north, 0, south - north)
        extent = Grid(1, 1, transform, frame.extent_crs or lattice.crs)
        wanted = whole.showing(extent.bounds_in(whole.crs), _EDGE_DIGITS)
        if not wanted:
            raise InputError("EXTENT lies outside the scenes.")
        whole = whole.crop(wanted)
    advice = "Are they all of one area? If so, set EXTENT or raise RESOLUTION."
    what = "pixels in a rectangle around the scenes"
    limits.refuse_above(PIXELS, whole.window.pixels, what, advice)
    windows = {grid: whole.showing(bounds[grid], _EDGE_DIGITS) for grid in by_use}
    return whole, [windows[grid] for grid in grids]


def _side_by_side(bounds: np.ndarray, turn: float) -> np.ndarray:
    """Bounds (n, 4), moved by whole turns of the globe so that together they are narrowest."""
    if not turn:
        return bounds

    def east_of(start: float) -> np.ndarray:
        moved = bounds - np.outer((bounds[:, 0] - start) // turn, [turn, 0, turn, 0])
        moved[:, 2] = np.minimum(moved[:, 2], start + turn)
        return np.asarray(moved)

    choices = map(east_of, np.unique(bounds[:, 0]))
    return min(choices, key=lambda moved: round(np.ptp(moved[:, [0, 2]]), 6))
