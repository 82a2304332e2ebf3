"""Tiles get the halo that a direct read gives, though each window is read once."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.geo.mapping.halos import steps
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.raster.scene import Chip, SceneBands, SceneReader
from tests.helpers.files import write_raster

PLACES, SIDES = st.integers(0, 25), st.integers(3, 45)


@given(st.builds(Window, PLACES, PLACES, SIDES, SIDES), SIDES, SIDES, SIDES, st.integers(0, 9))
def test_tiles_cover_the_region_once_each_with_its_halo(
    tmp_path, region, width, height, rows, halo
):
    values = np.random.default_rng(0).integers(0, 9, (2, 33, 41), np.uint8)
    path = write_raster(tmp_path / "scene.tif", values, nodata=0)
    with gdal_errors():
        reader = SceneReader(SceneBands(RasterSource(str(path)), (1, 2)))
        grid = reader.raster.grid
        region = grid.window.overlap(region)
        area = grid.around(region, halo)
        # Large blocks are read in several parts, so the windows do not come strictly row by row.
        reads = [part for tile in area.tiles(width, height) for part in tile.tiles(width, rows)]
        times = np.zeros(values.shape[1:], int)
        for step in steps(reads, area, region, halo):
            assert all(border.done() for border in step.earlier)
            chips = step.chips(reader.read(step.read), bool)
            if step.tile:
                direct = reader.read(step.tile, halo)
                known = Window.enclosing([part.window for part in chips])
                assert known.overlap(step.tile.grown(halo)) == direct.window
                chip = Chip.joined(direct.window, chips)
                assert np.array_equal(chip.values, direct.values)
                assert np.array_equal(chip.valid, direct.valid)
                times[step.tile.within(grid.window)] += 1
    assert np.all(times[region.within(grid.window)] == 1)
    assert times.sum() == region.pixels
