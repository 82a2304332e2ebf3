"""Which pixels a geometry covers."""

import numpy as np
import pytest
from osgeo import ogr

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.shapes import Shapes
from qsvm_qgis.geo.sampling.tracing import trace


@pytest.mark.parametrize("transform", [(0, 10, 0, 0, 0, -10), (5, 8, 6, 7, 6, -8)])
@pytest.mark.parametrize("side", [200, 600])
def test_a_region_with_many_islands_covers_the_pixels_that_it_was_traced_from(transform, side):
    lake = np.ones((side, side), bool)
    lake[1:-1:3, 1:-1:3] = np.random.default_rng(0).random((len(lake[1:-1:3]),) * 2) > 8e3 / side**2
    grid, drawn = Grid(side, side, transform, ""), np.zeros_like(lake)
    with gdal_errors():
        ((_, shape),) = trace(lake.view(np.uint8), lake, grid)
        shapes = Shapes([shape], grid, Progress())
        for window in grid.window.tiles(250, 150):
            for _, box, mask in shapes.covered(window):
                drawn[box.within(grid.window)] |= mask
    assert np.count_nonzero(~lake) > 800 and np.array_equal(drawn, lake)


@pytest.mark.parametrize("side", [600, 9000])  # too large to draw whole, and vast
@pytest.mark.parametrize(
    "wkt", ["LINESTRING (0.3 -0.7, {0} -{0})", "POLYGON ((0 0, {0} -{0}, 0 -{0}, 0 0))"]
)
def test_a_large_shape_covers_the_same_pixels_in_any_window(wkt, side):
    grid, region = Grid(side, side, (0, 1, 0, 0, 0, -1), ""), Window(500, 490, 60, 70)
    with gdal_errors():
        shape = ogr.CreateGeometryFromWkt(wkt.format(side))
        shapes = Shapes([bytes(shape.ExportToWkb())], grid, Progress())
        ((_, _, whole),) = shapes.covered(region)
        drawn = np.zeros_like(whole)
        for window in region.tiles(16, 7):
            for _, box, mask in shapes.covered(window):
                drawn[box.within(region)] = mask
    assert 50 <= np.count_nonzero(whole) < whole.size and np.array_equal(drawn, whole)
