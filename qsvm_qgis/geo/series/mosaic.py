"""The grid of a series, which covers every tile."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.crs import are_linked
from qsvm_qgis.geo.raster.grid import Bounds, Grid, Window
from qsvm_qgis.geo.stacking.align import PIXELS, with_pixel_size
from qsvm_qgis.geo.stacking.scenes import Acquisition

_EDGE_DIGITS = 3  # a tile whose edge is within 0.001 pixels of the lattice gains no row by it


@dataclass(frozen=True)
class Frame:
    """RESOLUTION and EXTENT. An extent without a CRS is in that of the series."""

    resolution: float | None = None
    extent: Bounds | None = None
    extent_crs: str = ""


def mosaic_grid(scenes: Sequence[Acquisition], frame: Frame) -> tuple[Grid, list[Window | None]]:
    """The commonest of the finest grids, extended over all scenes, and each scene's place on it."""
    grids = [scene.grid for scene in scenes]
    for scene, grid in zip(scenes, grids, strict=True):
        if not are_linked(grid.crs, grids[0].crs):
            raise InputError(
                f"{scene.name} cannot be lined up with {scenes[0].name}: one has no CRS, or a "
                "wrong one. Set it in the layer properties."
            )
    by_use = [grid for grid, _ in Counter(grids).most_common()]
    # Rounded, so that the same pixel size in another CRS does not count as finer.
    lattice = min(by_use, key=lambda grid: round(grid.magnification(by_use[0]), 1))
    if frame.resolution:
        lattice = with_pixel_size(lattice, frame.resolution)
    places = {grid: _place(grid, lattice) for grid in by_use}
    whole = Window.enclosing(list(places.values())) or lattice.window
    if frame.extent:
        west, south, east, north = frame.extent
        transform = (west, east - west, 0, north, 0, south - north)
        wanted = whole.overlap(
            _place(Grid(1, 1, transform, frame.extent_crs or lattice.crs), lattice)
        )
        if wanted is None:
            raise InputError("EXTENT lies outside the scenes.")
        whole = wanted
    advice = "Are they all of one area? If so, set EXTENT or raise RESOLUTION."
    limits.refuse_above(PIXELS, whole.pixels, "pixels in a rectangle around the scenes", advice)
    kept = (whole.overlap(places[grid]) for grid in grids)
    return lattice.crop(whole), [w and w._replace(x=w.x - whole.x, y=w.y - whole.y) for w in kept]


def _place(grid: Grid, lattice: Grid) -> Window:
    """The pixels of the lattice that a grid covers, which may lie beyond the lattice's edges."""
    if grid == lattice:
        return lattice.window
    west, south, east, north = grid.bounds_in(lattice.crs)
    if not math.isfinite(west):
        raise InputError("The scenes, or EXTENT, lie too far apart for one grid. Check their CRS.")
    turn = min(lattice.turns, key=lambda turn: abs(west + turn - lattice.transform[0]))
    corners = lattice.to_pixel(np.array([west, east] * 2) + turn, np.repeat([south, north], 2))
    x, y = np.round(corners, _EDGE_DIGITS).tolist()
    left, top = math.floor(min(x)), math.floor(min(y))
    return Window(left, top, math.ceil(max(x)) - left, math.ceil(max(y)) - top)
