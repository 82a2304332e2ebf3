"""Windows on another grid, and the windows that cover a grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal

from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.regrid import Regridder
from qsvm_qgis.geo.raster.tiling import LEAST_ROWS, TILE, Tiling
from tests.helpers.files import reference_system


@gdal_errors()
def grid(width, height, west, north, size, epsg=32633):
    return Grid(
        width, height, (west, size, 0, north, 0, -size), reference_system(epsg).ExportToWkt()
    )


@gdal_errors()
def both_ways(source, target, side, **method):
    """Regridded window by window, and by GDAL at once."""
    values = np.arange(1, source.window.pixels + 1, dtype=np.float32).reshape(1, source.height, -1)
    ours, theirs = np.zeros((2, 1, target.height, target.width), np.float32)
    regridder = Regridder(source, target, **method)
    for window in target.window.tiles(side, side):
        ours[(..., *window.within(target.window))] = regridder.read(
            window, lambda box: values[(..., *box.within(source.window))], 1, np.float32(0)
        )
    gdal.Warp(target.dataset(theirs), source.dataset(values), errorThreshold=0)
    return ours, theirs


@given(st.integers(1, 60), st.integers(-150, 150), st.integers(3, 30))
def test_repeating_pixels_agrees_with_gdal(size, shift, side):
    target = grid(23, 17, 500_000.25 + shift, 4_000_000.25 + shift, size)
    ours, theirs = both_ways(grid(20, 15, 500_000, 4_000_000, 20), target, side, nearest=True)
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(
    "target",
    [
        grid(30, 30, -1.49e6, 1.48e6, 1e5, 3413),  # around the North Pole
        grid(30, 30, 6.1e5, 7e6, 1e4, 32660),  # across 180°
        grid(30, 30, 3e5, 5e6, 1e4, 32615),  # at 267° E
    ],
)
@pytest.mark.parametrize("west", [-180, 0])
def test_a_global_grid_is_found_at_a_pole_and_at_either_longitude(target, west):
    ours, theirs = both_ways(
        grid(1440, 720, west, 90, 0.25, 4326), target, 20, nearest=True, exact=True
    )
    assert theirs.all()
    assert np.array_equal(ours, theirs)


@given(*[st.integers(1, 3000)] * 4, st.integers(2**14, 2**21), st.integers(1, 8))
def test_windows_cover_the_grid_once_within_their_budget(width, height, across, down, wanted, room):
    whole = Grid(width, height, (0, 1, 0, 0, 0, -1), "")
    windows = Tiling.of(whole, (across, down), wanted, wanted * room).over()
    covered = np.zeros((height, width), np.uint8)
    for window in windows:
        covered[window.within(whole.window)] += 1
        assert window.pixels <= max(wanted * room, TILE * LEAST_ROWS)
    assert (covered == 1).all()
