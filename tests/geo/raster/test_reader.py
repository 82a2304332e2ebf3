"""Which pixels are data, and what reading costs."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from tests.helpers.covers import NAMES, counts
from tests.helpers.files import NORTH, WEST, write_raster

BORDER = np.indices(counts().shape[1:])[1] < 5


@pytest.fixture(autouse=True)
def gdal_raises():
    with gdal_errors():
        yield


def has_data(path, numbers, **properties):
    raster = Raster(RasterSource(str(path), **properties))
    valid = raster.read(raster.grid.window, numbers)[1].reshape(BORDER.shape)
    assert np.array_equal(raster.read_bands(raster.grid.window, numbers)[1].all(axis=0), valid)
    return valid


@pytest.mark.parametrize("numbers", [[1, 2, 3, 4], [4, 2], [3]])
@pytest.mark.parametrize(
    ("fill", "dtype", "declared"),
    [(0, "int16", -9999), (0, "float32", np.nan), (0, "uint16", 65535), (65535, "uint16", 0)],
)
def test_a_border_is_nodata_whatever_else_is_declared(tmp_path, numbers, fill, dtype, declared):
    values = np.where(BORDER, fill, counts().astype(int)).astype(dtype)
    values[2, 10, 10] = fill  # in one band alone it is a measurement
    path = write_raster(tmp_path / "scene.tif", values, nodata=declared)
    assert np.array_equal(has_data(path, numbers), ~BORDER)


def test_a_border_is_nodata_beside_a_terrain_model_that_has_none(tmp_path):
    values = np.vstack([np.where(BORDER, 0, counts()), counts()[:1]])
    path = write_raster(tmp_path / "scene.tif", values, names=(*NAMES, "elevation"))
    assert np.array_equal(has_data(path, [1, 2, 3, 4, 5]), ~BORDER)
    assert has_data(path, [5]).all()


def test_the_border_of_one_date_is_nodata_in_that_date_alone(tmp_path):
    path = write_raster(tmp_path / "scene.tif", np.vstack([counts(), ~BORDER * counts()]))
    with gdal.Open(str(path), gdal.GA_Update) as raster:
        for index in range(8):
            raster.GetRasterBand(index + 1).SetMetadataItem("date", f"2024-0{6 + index // 4}-01")
    assert np.array_equal(has_data(path, range(1, 9)), ~BORDER)
    assert has_data(path, range(1, 5)).all()


def test_zeros_are_data_where_the_user_says_so(tmp_path):
    values = ~BORDER * counts()
    declared = write_raster(tmp_path / "four.tif", values, nodata=0)
    assert has_data(declared, [1, 2, 3, 4], nodata_unused=(1, 2, 3, 4)).all()


@pytest.mark.parametrize("options", ["-of ENVI", "-of ENVI -co INTERLEAVE=BIP", "-of EHdr"])
def test_a_raw_file_that_is_cut_short_is_refused_through_a_vrt_too(tmp_path, options):
    raw, vrt = str(tmp_path / "scene.bil"), str(tmp_path / "scene.vrt")
    gdal.Translate(raw, str(write_raster(tmp_path / "a.tif", counts())), options=options).Close()
    gdal.BuildVRT(vrt, [raw]).Close()
    assert has_data(vrt, [1, 4]).all()
    os.truncate(raw, os.path.getsize(raw) - 2)  # noqa: PTH202
    for path in (raw, vrt):
        with pytest.raises(InputError, match=r"scene\.bil is cut short: it has 23,038 bytes"):
            Raster(RasterSource(path))


@given(st.integers(1, 70), st.sampled_from([[], ["TILED=YES", "COMPRESS=DEFLATE"]]))
def test_a_step_takes_the_middle_pixel_of_each_square(tmp_path, step, options):
    source = RasterSource(str(write_raster(tmp_path / "scene.tif", counts(), options=options)))
    raster = Raster(replace(source, step=step))
    assert raster.grid.transform[1] == 10 * step
    rows, columns = (np.arange(min(step, n) // 2, n, step)[: n // step or 1] for n in (48, 60))
    expected = counts()[:, rows][:, :, columns]
    for window in raster.grid.window.tiles(7, 5):
        part = expected[(..., *window.within(raster.grid.window))]
        assert np.array_equal(raster.read_stored(window, [1, 2, 3, 4]), part)


def test_a_mosaic_does_not_fill_gdals_cache(tmp_path):
    values, options = np.ones((3, 1024, 1024), np.uint8), ["TILED=YES"]
    files = [
        str(write_raster(tmp_path / f"{n}.tif", values, transform=at, options=options))
        for n in range(16)
        for at in [(WEST, 1, 0, NORTH - 1024 * n, 0, -1)]
    ]
    gdal.BuildVRT(str(tmp_path / "all.vrt"), files).Close()
    raster, before = Raster(RasterSource(str(tmp_path / "all.vrt"))), gdal.GetCacheUsed()
    for window in raster.windows(3):
        assert raster.read(window, [1, 2, 3])[1].all()
        assert gdal.GetCacheUsed() - before < 4 * values.nbytes


@given(st.builds(Window, *[st.integers(1, 40)] * 4), st.integers(1, 9), st.integers(1, 9))
def test_scattered_tiles_are_the_tiles_in_another_order(window, width, height):
    assert sorted(window.scattered(width, height)) == sorted(window.tiles(width, height))
