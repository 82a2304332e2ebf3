"""The grid on which bands are stacked."""

import math
from collections.abc import Sequence
from dataclasses import replace

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.crs import are_linked, refuse_unlinked
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.stacking.members import StackBand

PIXELS = 20_000_000_000  # 160 Sentinel-2 tiles. A larger stack means a mistyped RESOLUTION
_ENOUGH_OVERLAP = 0.9  # bands of one download differ by a row or two, which needs no warning


def common_grid(bands: Sequence[StackBand], pixel_size: float | None, progress: Progress) -> Grid:
    """The finest band's grid, cut to where every band has pixels."""
    files = {band.grid: band.path.name for band in reversed(bands)}
    grid = finest_grid(bands)
    shared = grid.window
    for other, file in files.items():
        refuse_unlinked(file, other.crs, files[grid], grid.crs)
        covered = grid.under(other)
        overlap = shared.overlap(covered) if covered else None
        if overlap is None:
            raise InputError(
                f"{file} does not overlap the other bands. A stack is of one place: "
                "merge neighbouring scenes first."
            )
        shared = overlap
    if shared.pixels < _ENOUGH_OVERLAP * grid.window.pixels:
        progress.warn(
            f"The bands cover different areas. The stack is the part that they share, "
            f"{shared.pixels / grid.window.pixels:.0%} of {files[grid]}."
        )
    grid = grid.crop(shared)
    if pixel_size:
        grid = with_pixel_size(grid, pixel_size)
    limits.refuse_above(PIXELS, grid.window.pixels, "pixels in the stack", "Raise RESOLUTION.")
    return grid


def finest_grid(bands: Sequence[StackBand]) -> Grid:
    """Landsat's 15 m band and a DEM do not count: one fine band would multiply the stack's size."""
    panchromatic = [b for b in bands if b.name == "B8" and b.band.sensor.startswith("Landsat")]
    counted = [band for band in bands if not band.is_terrain and band not in panchromatic]
    return finest(list(dict.fromkeys(band.grid for band in counted or bands)))


def overlaps(first: Grid, second: Grid) -> list[float]:
    """The share of each grid that the other covers."""
    if not are_linked(first.crs, second.crs):
        return [0.0, 0.0]
    covered = (first, first.under(second)), (second, second.under(first))
    return [window.pixels / grid.window.pixels if window else 0.0 for grid, window in covered]


def finest(grids: Sequence[Grid]) -> Grid:
    """The first of the finest. Sizes are rounded, so the same size in another CRS is not finer."""
    if len(grids) == 1:  # as in most scenes of a series, of which there may be hundreds
        return grids[0]
    return min(grids, key=lambda grid: round(grid.magnification(grids[0]), 1))


def with_pixel_size(grid: Grid, size: float) -> Grid:
    west, a, b, north, c, d = grid.transform
    across, down = size / math.hypot(a, c), size / math.hypot(b, d)
    if across > grid.width or down > grid.height:
        raise InputError(f"RESOLUTION is in the units of the CRS: {size:g} exceeds the scene.")
    return replace(
        grid,
        width=math.ceil(round(grid.width / across, 6)),
        height=math.ceil(round(grid.height / down, 6)),
        transform=(west, a * across, b * down, north, c * across, d * down),
    )
