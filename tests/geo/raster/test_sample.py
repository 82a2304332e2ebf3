"""The sample of a scene: even, repeatable, and cheap where the file is nearly empty."""

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from qsvm_qgis.geo.raster.sample import sample_bands
from tests.helpers.files import write_raster


def sampled(path, numbers):
    with gdal_errors():
        return sample_bands(Raster(RasterSource(str(path))), numbers, Progress())


@pytest.mark.parametrize("options", [[], ["TILED=YES"]])
def test_a_sample_is_of_valid_pixels_from_all_over(tmp_path, options):
    position = np.indices((2000, 2000), np.int16) + 1
    position[:, :, :600] = -1
    path = write_raster(tmp_path / "scene.tif", position, nodata=-1, options=options)
    columns, rows = sample = sampled(path, [2, 1])
    assert columns.min() > 600
    assert 10_000 < len(rows) < 100_000
    assert np.allclose(np.quantile(rows, [0.25, 0.75]), [500, 1500], atol=200)
    assert np.allclose(np.quantile(columns, [0.25, 0.75]), [950, 1650], atol=200)
    assert np.array_equal(sample, sampled(path, [2, 1]))


def test_small_scenes_far_apart_in_a_vast_file_are_both_found(tmp_path):
    path, options = tmp_path / "vast.tif", ["TILED=YES", "SPARSE_OK=TRUE", "BIGTIFF=YES"]
    driver = gdal.GetDriverByName("GTiff")
    with gdal_errors(), driver.Create(str(path), 200_000, 200_000, 1, options=options) as file:
        file.GetRasterBand(1).SetNoDataValue(0)
        for value, corner in ((1, 1000), (2, 150_000)):
            file.GetRasterBand(1).WriteArray(np.full((40, 40), value), corner, corner)
    inner = 36**2  # a sample keeps two pixels away from nodata
    assert np.bincount(sampled(path, [1])[0].astype(int)).tolist() == [0, inner, inner]
