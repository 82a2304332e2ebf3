import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
)

from qsvm_qgis.geo.raster.reader import gdal_errors
from tests.helpers.downloads import (
    LANDSAT_8,
    at_resolution,
    read_stack,
    write_landsat,
    write_sentinel_2,
)
from tests.helpers.files import NORTH, WEST, read_raster, write_raster
from tests.helpers.refusals import refused

RAMP = np.arange(1, 145, dtype=np.uint16).reshape(12, 12)


@pytest.fixture
def band(tmp_path):
    return lambda name, values=RAMP, **more: write_raster(tmp_path / f"{name}.tif", values, **more)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("x_B10 x_B8A x_B09 x_B02 x_B08", "B2,B8,B8A,B9,B10"),
        ("site_2021_nir site_2021_blue site_2021_red", "blue,red,nir"),
        ("day1_Rrs_555 day1_Rrs_443", "Rrs_443,Rrs_555"),
        ("etm_2000_70 etm_2000_10", "Band 10,Band 70"),
        ("slope qa_site_band4", "B4,slope"),
        ("june_B4 june_B3 may_B4", "B4 may,B3,B4 june"),
        ("august june july", "june,july,august"),
        ("forêt_森 forêt_水", "森,水"),
    ],
)
def test_bands_are_named_and_ordered_whatever_the_order_picked(stack, band, files, names):
    paths = {name: band(name, RAMP + index) for index, name in enumerate(files.split())}
    forwards, backwards = stack(*paths.values())[0], stack(*reversed(paths.values()))[0]
    assert list(forwards) == list(backwards) == names.split(",")
    assert_array_equal(list(forwards.values()), list(backwards.values()))


def test_a_file_of_several_bands_keeps_its_order_and_drops_alpha(stack, band):
    image = band("image", np.uint8([RAMP, RAMP + 1, RAMP + 2, RAMP > 1]), names=[*"zya", ""],
                 options=["PHOTOMETRIC=RGB", "ALPHA=YES"])  # fmt: skip
    layers, *_ = stack(image)
    assert list(layers) == [*"zya"]
    assert np.isnan(layers["y"]).sum() == 1


def test_mixed_resolutions_types_and_nodata_keep_their_values(stack, band):
    coarse = np.float32(RAMP[:6, :6] / 4)
    coarse[1, 1], coarse[2, 2] = -3.4e38, np.nan
    layers, raster, _ = stack(
        band("B11", coarse, transform=at_resolution(20)),
        band("B2", nodata=5),
        band("B3", np.int16(RAMP) - 5, scale=0.5, offset=1),
    )
    assert raster.grid.transform == at_resolution(10)
    assert_array_equal(layers["B2"], np.where(RAMP == 5, np.nan, RAMP))
    assert_array_equal(layers["B3"], (RAMP - 5.0) / 2 + 1)
    assert_array_equal(
        layers["B11"], np.kron(np.where(coarse > 0, coarse, np.nan), np.ones((2, 2)))
    )


def test_one_bands_nodata_is_a_measurement_in_another(stack, band):
    layers, *_ = stack(band("B1", np.uint8(RAMP), nodata=7), band("B2", np.uint8(RAMP), nodata=9))
    assert layers["B1"][0, 8] == 9 and np.isnan(layers["B1"][0, 6])
    assert layers["B2"][0, 6] == 7 and np.isnan(layers["B2"][0, 8])


def test_a_band_in_another_crs_is_aligned(stack, band, tmp_path):
    blocks = np.kron(RAMP[:3, :3], np.ones((20, 20), np.uint16))
    with gdal_errors():
        gdal.Warp(str(tmp_path / "B3.tif"), str(band("B2", blocks)), dstSRS="EPSG:32634")
    layers, raster, _ = stack(tmp_path / "B3.tif", tmp_path / "B2.tif")
    assert "33N" in raster.grid.crs
    assert_array_equal(layers["B3"][10::20, 10::20], RAMP[:3, :3])


def test_rotated_bands_of_two_resolutions_are_aligned(stack, band):
    fine = band("B2", transform=(WEST, 8, 6, NORTH, 6, -8))
    layers, *_ = stack(fine, band("B5", RAMP[:6, :6], transform=(WEST, 16, 12, NORTH, 12, -16)))
    assert_array_equal(layers["B5"], np.kron(RAMP[:6, :6], np.ones((2, 2))))


@pytest.mark.parametrize("options", [[], ["TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64"]])
def test_windows_and_block_layout_leave_no_seams(stack, band, options):
    coarse = np.random.default_rng(0).integers(1, 999, (200, 700), np.uint16)
    fine = np.kron(coarse, np.ones((3, 3), np.uint16))
    layers, *_ = stack(
        band("B1", coarse, transform=at_resolution(30), options=options), band("B2", fine)
    )
    assert_array_equal(layers["B1"], fine)


def test_a_coarser_resolution_averages_what_has_data(stack, band):
    layers, *_ = stack(
        band("B2", np.float32([[1, 2, 5, 5], [6, -1, 5, 5]]), nodata=-1), RESOLUTION=20
    )
    assert_array_equal(layers["B2"], [[3, 5]])


def test_the_stack_is_the_area_that_the_bands_share(stack, band):
    layers, _, log = stack(band("B2"), band("B3", transform=at_resolution(10, WEST + 40)))
    assert_array_equal(layers["B2"], RAMP[:, 4:])
    assert_array_equal(layers["B3"], RAMP[:, :8])
    assert "different areas" in log


def test_scale_offset_and_nodata_are_the_users(stack, band):
    layers, *_ = stack(band("B2", scale=3), SCALE=0.5, OFFSET=-1, NODATA=2)
    assert_array_equal(layers["B2"][0, :3], [-0.5, np.nan, 0.5])


@pytest.mark.parametrize("by_id", [True, False])
def test_nodata_and_crs_from_the_layers_properties_are_honoured(stack, band, by_id):
    layer = QgsRasterLayer(str(band("B2", nodata=1, epsg=None)))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32633"))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(2, 3)])
    layer.dataProvider().setUseSourceNoDataValue(1, False)
    QgsProject.instance().addMapLayer(layer)
    layers, *_ = stack(layer.id() if by_id else layer, band("B3"))
    assert_array_equal(layers["B2"][0, :4], [1, np.nan, np.nan, 4])


@pytest.mark.parametrize("offset", [0, -1000])
def test_sentinel_2_is_reflectance_before_and_after_its_offset(stack, tmp_path, offset):
    layers, raster, log = stack(*write_sentinel_2(tmp_path, offset=offset).rglob("*.*"))
    assert [(b.name, b.wavelength) for b in raster.bands] == [
        ("B2", 490), ("B3", 560), ("B4", 665), ("B8", 842), ("B8A", 865), ("B11", 1610),
    ]  # fmt: skip
    expected = np.full((12, 12), 0.2)
    expected[:2, :2] = np.nan
    assert_allclose(list(layers.values()), [expected] * 6, rtol=1e-6)
    assert read_raster(tmp_path / "stack.tif").dtype == np.uint16
    assert all(name in log for name in ("TCI_10m", "SCL_20m", "B04_20m"))


def test_a_download_can_be_given_as_its_folder_its_zip_or_its_mtd(stack, tmp_path):
    product = write_sentinel_2(tmp_path)
    archive = shutil.make_archive(tmp_path / "download", "zip", tmp_path, product.name)
    for picked in (product, archive, product / "MTD_MSIL2A.xml"):
        layers, *_ = stack(picked)
        assert len(layers) == 6 and layers["B8A"][5, 5] == pytest.approx(0.2)


def test_the_layers_that_qgis_makes_of_an_mtd_are_reflectance_too(stack, tmp_path):
    mtd = write_sentinel_2(tmp_path) / "MTD_MSIL2A.xml"
    layers, *_ = stack(*(f"SENTINEL2_L2A:{mtd}:{part}:EPSG_32633" for part in ("TCI", "10m")))
    assert list(layers) == ["B2", "B3", "B4", "B8"]
    assert_allclose(layers["B4"][1, 1:3], [np.nan, 0.2], rtol=1e-6)


@pytest.mark.parametrize("driver", ["COG", "VRT", "ENVI", "netCDF"])
def test_the_format_does_not_change_the_stack(stack, band, tmp_path, driver):
    path = tmp_path / ("x_B4.nc" if driver == "netCDF" else "x_B4.img")
    with gdal_errors():
        gdal.Translate(str(path), str(band("plain", nodata=5)), format=driver)
    layers, *_ = stack(path, band("x_B3", nodata=5))
    assert list(layers) == ["B3", "B4"]
    assert_array_equal(layers["B3"], layers["B4"])


def test_two_dates_are_stacked_in_date_order(stack, tmp_path):
    late, early = write_sentinel_2(tmp_path), write_sentinel_2(tmp_path, "20200601", 0)
    layers, *_ = stack(late, early)
    assert list(layers)[5:7] == ["B11 2020-06-01", "B2 2023-06-01"]
    assert read_raster(tmp_path / "stack.tif")[[0, 6], 5, 5].tolist() == [2000, 3000]


def test_another_scenes_mtd_is_not_applied(stack, band, tmp_path):
    shutil.copy(write_sentinel_2(tmp_path) / "MTD_MSIL2A.xml", tmp_path)
    layers, _, log = stack(band("T33UUP_20200601T100031_B04", RAMP - 1))
    assert_allclose(layers["B4"][0, :2], [np.nan, 1e-4], rtol=1e-6)
    assert "MTD" not in log


def test_a_truncated_mtd_is_an_error(stack, tmp_path):
    mtd = write_sentinel_2(tmp_path) / "MTD_MSIL2A.xml"
    mtd.write_text(mtd.read_text().partition("<BOA_ADD")[0])
    with refused(r"MTD_MSIL2A\.xml is damaged"):
        stack(mtd.parent)


def test_floats_named_like_a_product_are_not_scaled_twice(stack, band, tmp_path):
    layers, *_ = stack(band(f"{LANDSAT_8}_SR_B4_clipped", np.float32([[0, 0.25]])))
    assert_array_equal(layers["B4"], [[0, 0.25]])


def test_landsat_level_2_takes_its_own_factors_not_level_1s(stack, tmp_path):
    files = write_landsat(
        tmp_path,
        LANDSAT_8,
        ["ST_B10", "SR_B4", "QA_PIXEL", "ST_QA", "ST_EMIS", "SR_QA_AEROSOL"],
        LEVEL1_RADIOMETRIC_RESCALING={
            "REFLECTANCE_MULT_BAND_4": 2e-5,
            "REFLECTANCE_ADD_BAND_4": -0.1,
        },
        LEVEL2_SURFACE_REFLECTANCE={
            "REFLECTANCE_MULT_BAND_4": 3e-5,
            "REFLECTANCE_ADD_BAND_4": -0.2,
        },
    )
    layers, raster, _ = stack(*files)
    assert [(b.name, b.wavelength) for b in raster.bands] == [("B4", 655), ("B10", 10895)]
    assert_allclose(layers["B4"][0, :2], [np.nan, 0.1], rtol=1e-6)
    assert layers["B10"][1, 1] == pytest.approx(183.1802)


def test_a_landsat_tar_is_read_with_its_mtl(stack, tmp_path):
    (tmp_path / "scene").mkdir()
    keys = {"REFLECTANCE_MULT_BAND_4": 3e-5, "REFLECTANCE_ADD_BAND_4": -0.2}
    write_landsat(tmp_path / "scene", LANDSAT_8, ["SR_B4", "QA_PIXEL"], LEVEL2_REFLECTANCE=keys)
    layers, *_ = stack(shutil.make_archive(tmp_path / "download", "tar", tmp_path / "scene"))
    assert list(layers) == ["B4"] and layers["B4"][1, 1] == pytest.approx(0.1)


def test_landsat_level_1_is_corrected_for_the_sun_and_stays_at_30_m(stack, band, tmp_path):
    scene = LANDSAT_8.replace("L2SP", "L1TP")
    keys = {"SUN_ELEVATION": 30, "RADIANCE_MULT_BAND_10": 3e-4, "RADIANCE_ADD_BAND_10": 0.1}
    for number in (1, 8):
        keys |= {f"REFLECTANCE_MULT_BAND_{number}": 2e-5, f"REFLECTANCE_ADD_BAND_{number}": -0.1}
    files = write_landsat(tmp_path, scene, ["B10", "B1"], LEVEL1_RADIOMETRIC_RESCALING=keys)
    pan = band(f"{scene}_B8", np.full((8, 8), 20_000, np.uint16), transform=at_resolution(5))
    layers, *_ = stack(pan, *files)
    assert_allclose([layer[1, 1] for layer in layers.values()], [0.2, 0.6, 3.1], rtol=1e-6)
    assert layers["B8"].shape == (4, 4)


def test_the_stack_opens_in_true_colour_without_an_earlier_results_sidecars(stack, tmp_path):
    stale = [tmp_path / "stack.tif.ovr", tmp_path / "stack.tif.aux.xml"]
    for path in stale:
        path.write_text("stale")
    stack(write_sentinel_2(tmp_path))
    assert not any(path.exists() for path in stale)
    layer = QgsRasterLayer(str(tmp_path / "stack.tif"))
    renderer = layer.renderer()
    assert (renderer.redBand(), renderer.greenBand(), renderer.blueBand()) == (3, 2, 1)
    assert renderer.redContrastEnhancement().maximumValue() == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"epsg": None}, r"B3\.tif has no CRS"),
        ({"transform": at_resolution(10, WEST + 9000)}, r"B3\.tif does not overlap"),
        ({"values": RAMP * 0, "nodata": 0}, "Every pixel is nodata in B3"),
        ({"values": np.complex64(RAMP)}, "complex numbers"),
    ],
)
def test_a_band_that_cannot_be_used_is_named(stack, band, tmp_path, second, message):
    with refused(message):
        stack(band("B2"), band("B3", **second))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["B2.tif", "B3.tif"]


def test_processing_opens_the_stack_with_its_style(run, band):
    output = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", QgsProject.instance())
    outcome = run("stackbands", INPUTS=[str(band(f"B{n}")) for n in (1, 2, 3)], OUTPUT=output)
    layer = QgsProcessingUtils.mapLayerFromString(outcome["OUTPUT"], outcome.context)
    details = outcome.context.layerToLoadOnCompletionDetails(outcome["OUTPUT"])
    details.postProcessor().postProcessLayer(layer, outcome.context, None)
    assert layer.renderer().usesBands() == [3, 2, 1]


def test_missing_and_truncated_files_are_named(stack, band, tmp_path):
    with refused(r"absent\.tif"):
        stack(tmp_path / "absent.tif")
    path = band("B2", np.ones((300, 300), np.uint16))
    path.write_bytes(path.read_bytes()[:90_000])
    with refused(r"B2\.tif"):
        stack(path)


def test_the_output_may_not_be_an_input_layer(stack, band):
    layer = QgsRasterLayer(str(band("stack")))
    with refused("also an input"):
        stack(layer, band("B2"))


def test_cancelling_leaves_the_earlier_stack(stack, band, tmp_path):
    earlier = band("stack").read_bytes()
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 0 and feedback.cancel())
    with refused("Cancelled"):
        stack(band("B2"), band("B3"), feedback=feedback)
    assert (tmp_path / "stack.tif").read_bytes() == earlier
    assert len(list(tmp_path.iterdir())) == 3


def test_north_carolinas_band_files_stack_to_its_scene(stack, data):
    layers, *_ = stack(*(data / "north_carolina").glob("lsat7_*.tif"))
    expected, _ = read_stack(data / "north_carolina" / "lsat7_2000_70.tif")
    assert len(layers) == 6
    assert_array_equal(layers["Band 70"], *expected.values())


def test_files_may_be_listed_with_commas(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("B2", "B3"):
        write_raster(tmp_path / f"{name}.tif", np.ones((2, 2), np.uint8))
    run("stackbands", INPUTS="B3.tif,B2.tif", OUTPUT=tmp_path / "stack.tif")
    assert list(read_stack(tmp_path / "stack.tif")[0]) == ["B2", "B3"]
