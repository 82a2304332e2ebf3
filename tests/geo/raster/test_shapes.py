import numpy as np
import pytest

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid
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
