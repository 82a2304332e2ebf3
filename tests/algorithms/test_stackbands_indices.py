import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from osgeo import gdal

from qsvm_qgis.algorithms.parameters import stackparameters
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.geo.raster.crs import transformation
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.stacking import terrain
from tests.helpers.downloads import LANDSAT_8, at_resolution, stacked
from tests.helpers.files import read_raster, reference_system, write_raster
from tests.helpers.refusals import refused

LEAF = {"B2": 400, "B3": 800, "B4": 500, "B5": 1500, "B8": 4500, "B8A": 1, "B11": 2000, "B12": 1000}
ROWS = np.mgrid[:12, :12][0]


def scene(path, bands=LEAF, **more):
    values = np.uint16([np.full((12, 12), value) for value in bands.values()])
    return write_raster(path, values, names=list(bands), **more)


def test_the_dialog_offers_all_that_there_is():
    assert (stackparameters.INDICES, stackparameters.TERRAIN) == (
        INDEX_NAMES,
        terrain.TERRAIN_NAMES,
    )


def test_each_index_has_its_published_value(stack, tmp_path):
    layers, raster, _ = stack(scene(tmp_path / "s.tif", scale=1e-4), INDICES=list(INDEX_NAMES))
    assert {name: layers[name][0, 0] for name in INDEX_NAMES} == pytest.approx(
        {"NDVI": 0.8, "NDWI": -37 / 53, "MNDWI": -12 / 28, "NDMI": 25 / 65, "NBR": 35 / 55,
         "NDBI": -25 / 65, "NDRE": 0.5, "NDCI": 0.5, "EVI": 1 / 1.45, "SAVI": 0.6}
    )  # fmt: skip
    assert raster.bands[-1].quantity == "index" and layers["B4"][0, 0] == pytest.approx(0.05)


def test_an_index_follows_the_sensor_the_offset_the_mask_and_the_date(tmp_path):
    later = LANDSAT_8.replace("20230601", "20230719")
    files = [
        write_raster(tmp_path / f"{name}_{band}.tif", np.uint16([values]))
        for name, nir in ((LANDSAT_8, 20_000), (later, 10_000))
        for band, values in {"SR_B4": [10_000] * 2, "SR_B5": [nir] * 2, "QA_PIXEL": [64, 8]}.items()
    ]
    layers, *_ = stacked(tmp_path, files, indices=("NDVI",))
    assert_allclose(layers["NDVI 2023-06-01"][0], [0.275 / 0.425, np.nan], rtol=1e-5)
    assert_allclose(layers["NDVI 2023-07-19"][0], [0, np.nan], atol=1e-6)


def test_black_and_negative_pixels_keep_an_index_within_its_range(tmp_path):
    values = np.float32([[[0, -0.01, 0.011]], [[0, 0.011, -0.01]]])
    path = write_raster(tmp_path / "s.tif", values, names=["red", "nir"])
    stacked(tmp_path, [path], indices=("ndvi",))
    assert read_raster(tmp_path / "stack.tif")[2].tolist() == [[0, 1, -1]]


@pytest.mark.parametrize(
    ("bands", "index", "message"),
    [
        ({"B4": 1, "B8": 2}, "NBR", "NBR needs a shortwave infrared 2 band, at 2080 to 2350 nm"),
        ({"B3": 1, "B4": 2, "B5": 3}, "NDVI", "near infrared.*name the band nir"),
        (LEAF, "EVI", "EVI needs reflectance.*SCALE"),
    ],
)
def test_an_index_that_would_be_wrong_is_refused(tmp_path, bands, index, message):
    with pytest.raises(InputError, match=message):
        stacked(tmp_path, [scene(tmp_path / "s.tif", bands)], indices=(index,))


@pytest.mark.parametrize("epsg", [32633, 4326, 3857])
def test_a_plane_has_its_slope_and_aspect_in_any_crs(tmp_path, epsg):
    with gdal_errors():
        frame = write_raster(
            tmp_path / "f.tif", ROWS * 1.0, transform=(499_880, 30, 0, 4_000_120, 0, -30)
        )
        grid = gdal.Warp("", str(frame), format="MEM", dstSRS=f"EPSG:{epsg}").GetGeoTransform()
        rows, columns = np.mgrid[:12, :12] + 0.5
        places = np.c_[grid[0] + columns.ravel() * grid[1], grid[3] + rows.ravel() * grid[5]]
        to_utm = transformation(*(reference_system(code).ExportToWkt() for code in (epsg, 32633)))
        east, north, _ = np.array(to_utm.TransformPoints(places.tolist())).T
    heights = 0.4 * (east - 500_000) - 0.3 * (north - 4_000_000)  # falls to the north and the west
    dem = write_raster(tmp_path / "h.tif", heights.reshape(12, 12), transform=grid, epsg=epsg)
    more = {"dem": RasterSource(str(dem)), "terrain": terrain.TERRAIN_NAMES[1:]}
    layers, *_ = stacked(tmp_path, [scene(tmp_path / "s.tif")], **more)
    assert_allclose(layers["slope"], math.degrees(math.atan(0.5)), atol=0.03)
    assert_allclose(layers["northness"], 0.3 / math.sqrt(1.25), atol=0.001)
    assert_allclose(layers["eastness"], -0.4 / math.sqrt(1.25), atol=0.001)


def test_slope_is_gdals_across_windows_and_reaches_the_edges(tmp_path, monkeypatch):
    monkeypatch.setattr(terrain, "WINDOW_SIDE", 5)
    heights = np.float32(np.random.default_rng(0).uniform(0, 20, (12, 12)))
    heights[0, 0] = -9999
    dem = write_raster(tmp_path / "dem.tif", heights, nodata=-9999)
    with gdal_errors():
        gdal.DEMProcessing(str(tmp_path / "gdal.tif"), str(dem), "slope")
    slope = stacked(tmp_path, [scene(tmp_path / "s.tif"), dem], terrain=("slope",))[0]["slope"]
    assert_allclose(slope[2:-1, 2:-1], read_raster(tmp_path / "gdal.tif")[2:-1, 2:-1], atol=0.05)
    assert np.isnan(slope).sum() == 1


def test_a_dem_alone_adds_elevation_and_slope_that_scale_leaves_alone(stack, tmp_path):
    dem = write_raster(tmp_path / "h.tif", np.int16(700 + 20 * ROWS), transform=at_resolution(20))
    layers, *_ = stack(scene(tmp_path / "s.tif"), DEM=dem, SCALE=1e-4)
    assert list(layers)[-2:] == ["elevation", "slope"] and layers["elevation"][2, 0] == 720
    assert_allclose(layers["slope"], 45, atol=0.05)


def test_terrain_without_a_dem_or_off_the_scene_is_refused(stack, tmp_path):
    with refused("TERRAIN needs a DEM"):
        stack(scene(tmp_path / "s.tif"), TERRAIN=["slope"])
    far = write_raster(tmp_path / "h.tif", np.int16(ROWS), transform=at_resolution(10, 900_000))
    with refused(r"h\.tif does not overlap"):
        stack(tmp_path / "s.tif", DEM=far)
