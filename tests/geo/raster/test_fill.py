"""Fill that a file does not declare, and the ground that only looks like it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from scipy import ndimage

from qsvm_qgis.geo.raster.fill.collars import joining_edge
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from tests.helpers.files import write_raster

SIDE = 200
ROWS, COLUMNS = np.indices((SIDE, SIDE))
COLLARS = {
    "strip": ROWS >= 179,
    "rotated": np.abs(ROWS - 100) + np.abs(COLUMNS - 100) > 120,
    "hooked": (COLUMNS < 30)
    | ((ROWS > 150) & (COLUMNS < 150))
    | ((ROWS > 60) & (COLUMNS // 30 == 4)),
}
JPEG = ["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", "TILED=YES"]


@pytest.fixture(autouse=True)
def gdal_raises():
    with gdal_errors():
        yield


def lost(path, numbers=(1,), **properties):
    """Where the raster has no data, which must not depend on the windows that it is read in."""
    raster = Raster(RasterSource(str(path), **properties))
    whole = raster.grid.window
    valid = raster.read_bands(whole, numbers)[1].all(axis=0)
    for window in whole.tiles(whole.width // 3, whole.height // 2 + 7):
        part = Raster(raster.source).read(window, numbers)[1]
        assert np.array_equal(part, valid[window.within(whole)].ravel())
    return ~valid


def photo(side=SIDE):
    """Fields of four colours, with texture."""
    rng = np.random.default_rng(0)
    colours = np.array([[110, 150, 70], [40, 80, 40], [190, 180, 170], [90, 70, 60]])
    fields = rng.integers(4, size=(8, 8)).repeat(side // 8, 0).repeat(side // 8, 1)
    values = np.moveaxis(colours[fields], 2, 0) + rng.integers(-12, 13, (side, side))
    return values.astype(np.uint8)


def saved(tmp_path, values, options=(), **more):
    plain = write_raster(tmp_path / "plain.tif", values, **more)
    gdal.Translate(str(tmp_path / "photo.tif"), str(plain), creationOptions=list(options)).Close()
    return tmp_path / "photo.tif"


@pytest.mark.parametrize("shape", COLLARS)
def test_a_white_collar_is_nodata_and_a_white_roof_is_not(tmp_path, shape):
    values = photo()
    values[:, COLLARS[shape]] = values[:, 60:90, 70:100] = values[:, :8, 90:110] = 255
    path = saved(tmp_path, values)
    assert np.array_equal(lost(path, [1, 2, 3]), COLLARS[shape])
    assert np.array_equal(lost(path, [2]), COLLARS[shape])
    assert not lost(write_raster(tmp_path / "declared.tif", values, nodata=7)).any()


@pytest.mark.parametrize("shape", COLLARS)
@pytest.mark.parametrize("fill", [0, 255])
def test_a_collar_that_jpeg_has_blurred_is_nodata(tmp_path, shape, fill):
    collar = COLLARS[shape]
    found = lost(saved(tmp_path, np.where(collar, np.uint8(fill), photo()), JPEG), [1, 2, 3])
    assert found[collar].mean() > 0.97
    assert found[~collar].mean() < 0.002


def test_the_collar_of_a_large_image_is_found_to_the_pixel(tmp_path):
    rows, columns = np.ogrid[:2104, :2104]
    collar = np.hypot(rows - 1000, columns - 1100) > 1150
    path = write_raster(tmp_path / "large.tif", np.where(collar, np.uint8(255), photo(2104)))
    assert np.mean(lost(path) != collar) < 1e-5
    assert np.mean(lost(path, step=8) != collar[4::8, 4::8]) < 1e-4


@pytest.mark.parametrize("options", [(), JPEG])
@pytest.mark.parametrize("ground", ["roof", "cloud", "sea", "snow"])
def test_ground_at_the_edge_that_looks_like_a_collar_is_data(tmp_path, ground, options):
    values, rng = photo().astype(float), np.random.default_rng(1)
    if ground == "roof":
        values[:, :50, :70] = 255
    elif ground == "cloud":
        values += (255 - values) * np.clip((150 - np.hypot(ROWS, COLUMNS)) / 25, 0, 1)
    elif ground == "sea":
        values[:, 120:] = rng.normal([[[3]], [[7]], [[12]]], 2, (3, 80, SIDE)).clip(1)
    else:
        values[:, 120:] = rng.normal(249, 4, (80, SIDE)).clip(0, 255)
    assert not lost(saved(tmp_path, values.astype(np.uint8), options), [1, 2, 3]).any()


def test_a_dark_sea_beside_a_blurred_collar_is_data(tmp_path):
    values = photo()
    values[:, 100:] = np.random.default_rng(1).normal([[[6]], [[10]], [[16]]], 1, (3, 100, SIDE))
    values[:, :, :37] = 0
    found = lost(saved(tmp_path, values, JPEG), [1, 2, 3])
    assert found[:, :37].mean() > 0.9
    assert not found[104:, 38:].any()  # JPEG itself blackens the shore's first rows


def backscatter(bands, dtype="float32"):
    values = np.random.default_rng(0).gamma(4, 50, (bands, SIDE, SIDE)) + 1
    values[:, COLLARS["strip"]] = values[0, 50, 50] = 0
    return values.astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize(
    ("file", "names", "nodata"),
    [
        ("scene", ["Sigma0_VV", "Sigma0_VH"], -9999),
        ("scene", ["Gamma0_HH_db"], None),
        ("s1a-iw-grd-vv-001", [""], None),
        ("scene", ["", ""], None),
    ],
)
def test_a_radar_border_of_zeros_is_nodata(tmp_path, file, names, nodata, dtype):
    nodata = nodata if dtype == "float32" else None
    path = write_raster(tmp_path / f"{file}.tif", backscatter(len(names), dtype), names, nodata)
    assert np.array_equal(lost(path), COLLARS["strip"])


def test_radar_has_its_border_beside_bands_that_have_none(tmp_path):
    values = np.vstack([backscatter(2), photo()[:2]])
    path = write_raster(tmp_path / "scene.tif", values, ["VV", "VH", "angle", "VV/VH"])
    assert np.array_equal(lost(path, [1, 2, 3, 4]), COLLARS["strip"])


@pytest.mark.parametrize("names", [["NDVI"], [""], ["rain", "snow"]])
def test_zeros_at_the_edge_of_other_bands_are_data(tmp_path, names):
    assert not lost(write_raster(tmp_path / "a.tif", backscatter(len(names)), names)).any()


def test_the_zeros_of_a_mask_are_data(tmp_path):
    mask = (backscatter(2) > 200).astype(np.uint8)
    assert not lost(write_raster(tmp_path / "flood_vv.tif", mask[0])).any()
    assert not lost(write_raster(tmp_path / "two.tif", mask)).any()


@pytest.mark.parametrize("quantities", [["snow"], ["snow", "rain", "hail"]])
def test_zero_on_every_date_is_data_where_another_nodata_is_declared(tmp_path, quantities):
    names = [f"{name} 2024-0{month}-01" for month in (1, 2, 3) for name in quantities]
    path = write_raster(tmp_path / "a.tif", backscatter(len(names)), names, nodata=-9999)
    assert not lost(path).any()


@pytest.mark.parametrize(
    ("file", "span", "dtype", "nodata", "is_data"),
    [
        ("a", (2000, 9000), "int16", -32768, True),
        ("ndvi_2024", (2000, 9000), "int16", None, True),
        ("ndvi_2024", (2000, 9000), "float32", np.nan, True),
        ("depth", (-3000, -10), "float32", None, True),
        ("ndvi_2024", (-1, 1), "float32", np.nan, False),
        ("heights", (100, 3000), "int16", None, False),
    ],
)
def test_minus_999_is_data_among_values_of_its_size(tmp_path, file, span, dtype, nodata, is_data):
    values = np.random.default_rng(0).uniform(*span, (SIDE, SIDE)).astype(dtype)
    values[5, 5], values[6, 6] = -999, -9999
    found = lost(write_raster(tmp_path / f"{file}.tif", values, nodata=nodata))
    assert (found[5, 5], found[6, 6]) == (not is_data, True)


@given(st.integers(0, 10**6), st.floats(0.3, 0.8))
def test_a_collar_is_the_zeros_that_join_a_corner(seed, share):
    zeros = np.random.default_rng(seed).random((17, 23)) < share
    regions = ndimage.label(zeros)[0]
    joined = np.isin(regions, regions[::16, ::22]) & zeros
    assert np.array_equal(joining_edge(zeros, 1), joined)


@pytest.mark.parametrize("nodata", [None, 0])
def test_a_wedge_and_a_notch_are_collars_and_a_roof_on_the_edge_is_not(tmp_path, nodata):
    rows, columns = np.ogrid[:600, :600]
    collar = (rows + columns < 120) | ((rows > 540) & (np.abs(columns - 300) < 120))
    values = np.where(collar, np.uint8(255), photo(600).clip(1))
    values[:, 250:330, 560:] = 255
    assert np.array_equal(lost(write_raster(tmp_path / "a.tif", values, nodata=nodata)), collar)
