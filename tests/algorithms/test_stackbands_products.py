"""Each product's names, units, date and cloud mask, on imitations and on real downloads."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bandchoice import choose_bands
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import gdal_errors
from tests.helpers.downloads import (
    CLEAR_QA,
    LANDSAT_8,
    at_resolution,
    stacked,
    write_landsat,
    write_sentinel_2,
)
from tests.helpers.files import write_raster

HLS = "HLS.{}30.T13RCN.2024128T173909.v2.0.{}"
PLANET = "20230912_175450_00_2439_3B_{}_clip"
BROWSER = "2025-08-30-00_00_2025-08-30-23_59_Sentinel-2_L2A_{}_(Raw)"
SENTINEL = [f"B{n}" for n in (1, 2, 3, 4, 5, 6, 7, 8, "8A", 9, 11, 12)]


@pytest.fixture
def file(tmp_path):
    """Writes one row of pixels for each band, in a folder of the download's own."""

    def write(name, values, dtype=np.uint16, **more):
        path = tmp_path / "download" / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        return write_raster(path, np.atleast_2d(np.array(values, dtype))[:, None], **more)

    return write


@pytest.fixture
def stack(tmp_path):
    return lambda *inputs, **more: stacked(tmp_path, inputs or [tmp_path / "download"], **more)


def match_bands(wanted, source_count, offered):
    return Matching().bands(wanted, source_count, offered, Progress())


def seen(layer):
    return np.isfinite(layer).astype(int).ravel().tolist()


def features(raster):
    return [band.name for band in choose_bands(raster.bands, (), True, Progress())]


@pytest.mark.parametrize(
    ("band", "layer", "values", "clear"),
    [
        ("T33UUP_20230601T100031_B04_10m", "T33UUP_20230601T100031_SCL_20m", range(12),
         [0, 0, 1, 0, 1, 1, 1, 1, 0, 0, 0, 1]),
        ("B04", "SCL", [4, 9], [1, 0]),
        ("S2B_33UXP_20250302_0_L2A/red", "S2B_33UXP_20250302_0_L2A/scl", [4, 9], [1, 0]),
        ("download.B4", "download.QA60", [0, 1024], [1, 0]),
        ("SR_B4", "QA_PIXEL", [CLEAR_QA, 22280], [1, 0]),
        (f"{LANDSAT_8}_SR_B4", f"{LANDSAT_8}_QA_PIXEL", [CLEAR_QA | 1 << n for n in range(8)],
         [0, 0, 0, 0, 0, 1, 1, 1]),
        (HLS.format("S", "B04"), HLS.format("S", "Fmask"), [2, 4, 8, 16, 32, 192, 255],
         [0, 0, 0, 1, 1, 1, 0]),
        ("HLSL30.020_B04_doy2024128_aid0001", "HLSL30.020_Fmask_doy2024128_aid0001", [64, 66],
         [1, 0]),
    ],
)  # fmt: skip
@pytest.mark.parametrize("picked", ["folder", "band alone"])
def test_clouds_are_masked_by_the_downloads_layer(stack, file, band, layer, values, clear, picked):
    path = file(band, [9000] * len(clear))
    file(layer, list(values))
    inputs = [path.parent if picked == "folder" else path]
    layers, _, log = stack(*inputs)
    assert list(layers) == ["B4"] and seen(layers["B4"]) == clear
    assert "% of" in log and "cloud, cirrus or shadow" in log
    assert all(seen(stack(*inputs, clouds="keep")[0]["B4"]))


def test_the_share_of_cloud_is_of_the_pixels_that_were_seen(stack, file):
    file("B04", [900] * 6), file("SCL", [0, 0, 9, 4, 4, 4])
    assert "Masked 25.0% of" in stack()[2]


@pytest.mark.parametrize("form", ["bands", "zip", "layer"])
def test_a_sentinel_2_products_coarser_scl_is_found(stack, tmp_path, form):
    scl = np.full((6, 6), 4)
    scl[3, 4] = 9
    product = write_sentinel_2(tmp_path, scl=scl)
    picked = {
        "bands": lambda: product.rglob("*B0[48]_10m.jp2"),
        "zip": lambda: [shutil.make_archive(tmp_path / "d", "zip", tmp_path, product.name)],
        "layer": lambda: [f"SENTINEL2_L2A:{product}/MTD_MSIL2A.xml:10m:EPSG_32633"],
    }[form]()
    hidden = np.isnan(stack(*picked)[0]["B8"])
    assert hidden[6:8, 8:10].all() and hidden.sum() == 4 + 4  # and the corner of zeros


def test_level_1c_is_masked_by_its_classification_mask(stack, file, tmp_path):
    band = file("GRANULE/L1C/IMG_DATA/T33UUP_20230601T100031_B04", [900] * 4)
    mask = file("GRANULE/L1C/QI_DATA/mask", np.eye(3, 4), np.uint8)
    with gdal_errors():
        options = ["REVERSIBLE=YES", "QUALITY=100", "YCC=NO"]
        gdal.Translate(
            str(mask.with_name("MSK_CLASSI_B00.jp2")), str(mask), creationOptions=options
        )
    assert seen(stack(band)[0]["B4"]) == [0, 0, 1, 1]  # cloud, cirrus, snow, clear


def test_each_date_is_masked_by_its_own_layer_and_keeps_its_name(stack, file):
    for place, month in enumerate(("june", "july", "august")):
        file(f"{month}_B4", [place + 1] * 3), file(f"{month}_SCL", 4 + 5 * np.eye(3)[place])
    layers, *_ = stack()
    assert list(layers) == ["B4 june", "B4 july", "B4 august"]
    assert_array_equal([*map(seen, layers.values())], 1 - np.eye(3))
    assert layers["B4 august"][0, 0] == 3


def test_a_layer_that_could_be_any_dates_is_an_error(stack, file):
    file("june_B4", [1]), file("july_B4", [1]), file("SCL", [4])
    with pytest.raises(InputError, match=r"which of the scenes SCL\.tif masks"):
        stack()


def test_a_scene_under_cloud_is_an_error_that_names_the_way_out(stack, file):
    file("B04", [900]), file("SCL", [9])
    with pytest.raises(InputError, match=r"no clear pixel.*CLOUDS"):
        stack()


def test_a_coarser_pixel_is_masked_by_any_cloud_in_it(stack, tmp_path):
    scl = np.full((4, 8), 4, np.uint8)
    scl[0, 0] = 9
    files = [write_raster(tmp_path / f"{n}.tif", v) for n, v in (("B4", scl * 9), ("SCL", scl))]
    assert seen(stack(*files, resolution=40)[0]["B4"]) == [0, 1]


def test_planetscope_has_wavelengths_reflectance_and_its_mask(stack, file):
    file(PLANET.format("AnalyticMS_SR_8b"), np.full((8, 7), 2000), nodata=0)
    udm2 = np.eye(8, 7)  # clear, snow, shadow, two kinds of haze, cloud, confidence
    file(PLANET.format("udm2"), udm2, np.uint8), file(PLANET.format("Visual"), np.ones((3, 7)))
    layers, raster, _ = stack()
    assert [b.wavelength for b in raster.bands] == [443, 490, 531, 565, 610, 665, 705, 865]
    assert {band.date for band in raster.bands} == {"2023-09-12"}
    assert_allclose(layers["nir"][0], [0.2, 0.2, *[np.nan] * 4, 0.2])


@pytest.mark.parametrize("inside", [True, False])
def test_planets_mask_is_found_beside_a_composite_or_inside_it(stack, file, inside):
    udm2, names = np.eye(8, 6)[:, [0, 5]], ["red", "nir", *(f"Q{n}" for n in range(1, 9))]
    values = np.vstack([np.ones((2, 2)), udm2])[: None if inside else 2]
    if not inside:
        file("composite_udm2", udm2)
    layers, *_ = stack(file("composite", values, names=names))
    assert list(layers) == ["red", "nir"] and seen(layers["nir"]) == [1, 0]


@pytest.mark.parametrize("start", ["", "LC08_CU_003009_20230601_20230610_02_"])
def test_landsat_level_2_is_known_under_other_names(stack, file, start):
    file(f"{start}SR_B5", [10_000]), file(f"{start}SR_B6", [9000]), file(f"{start}ST_B10", [40_000])
    layers, raster, _ = stack()
    assert [band.wavelength for band in raster.bands] == [865, 1609, 10895]
    assert_allclose(np.ravel([*layers.values()]), [0.075, 0.0475, 285.72], rtol=1e-4)
    assert features(raster) == ["B5", "B6"]


def test_planetscope_radiance_becomes_reflectance_by_its_xml(stack, file):
    path = file(PLANET.format("AnalyticMS"), np.full((4, 1), 1000))
    assert stack(path)[1].bands[0].quantity == "radiance"
    factors = (
        f"<b><ps:reflectanceCoefficient>{n}e-5</ps:reflectanceCoefficient></b>" for n in "1234"
    )
    path.with_name(PLANET.format("AnalyticMS_metadata") + ".xml").write_text(
        f"<root>{''.join(factors)}</root>"
    )
    assert_allclose(np.ravel([*stack(path)[0].values()]), [0.01, 0.02, 0.03, 0.04], rtol=1e-6)


def test_an_hls_landsat_model_finds_its_bands_in_hls_sentinel_2(stack, file):
    def bands(sensor, names):
        paths = [file(HLS.format(sensor, name), [0, 2500], np.int16) for name in names.split()]
        layers, raster, _ = stack(*paths)
        assert_allclose(layers["B4"][0], [np.nan, 0.25])
        assert {band.date for band in raster.bands} == {"2024-05-07"}
        return raster.bands

    landsat = bands("L", "B02 B04 B05 B06 B07")
    sentinel = bands("S", "B02 B04 B05 B06 B07 B08 B8A B11 B12")
    assert [b.name for b in match_bands(landsat, 5, sentinel)] == ["B2", "B4", "B8A", "B11", "B12"]


@pytest.mark.parametrize(
    ("dtype", "stored"), [(np.uint16, 13107), (np.uint8, 51), (np.float32, 0.2)]
)
def test_copernicus_browser_files_are_reflectance_without_their_data_mask(
    stack, file, dtype, stored
):
    for band in ("B04", "B08"):
        file(BROWSER.format(band), [[stored, 0, stored], [1, 1, 0]], dtype)
    file(BROWSER.format("True_color").removesuffix("_(Raw)"), np.ones((3, 3)), dtype)
    layers, raster, log = stack(clouds="keep")
    assert [(b.name, b.wavelength, b.date) for b in raster.bands] == [
        ("B4", 665, "2025-08-30"), ("B8", 842, "2025-08-30"),
    ]  # fmt: skip
    assert_allclose(layers["B8"][0], [0.2, 0, np.nan], rtol=1e-6)
    assert "OFFSET" not in log


@pytest.mark.parametrize(
    ("folder", "date"), [("x", ""), ("S2B_33UXP_20250302_0_L2A", "2025-03-02")]
)
def test_earth_search_files_are_reflectance_with_no_offset(stack, file, folder, date):
    for band in ("B04", "B08"):
        file(f"{folder}/{band}", [300, 2000, 0], nodata=0)
    file(f"{folder}/visual", np.ones((3, 3)), np.uint8), file(f"{folder}/AOT", [1, 1, 1])
    layers, raster, log = stack()
    assert [(band.wavelength, band.date) for band in raster.bands] == [(665, date), (842, date)]
    assert_allclose(layers["B8"][0], [0.03, 0.2, np.nan], rtol=1e-6)
    assert "offset" not in log.lower()


def test_earth_search_files_keep_a_stated_offset_and_doubt_a_bright_scene(stack, file):
    assert stack(file("B04", [3000], nodata=0, scale=1e-4, offset=-0.1))[0]["B4"] == pytest.approx(
        0.2
    )
    assert "zero point unknown" in stack(file("B08", [3000], nodata=0))[2]


@pytest.mark.parametrize(("dtype", "unit"), [(np.uint16, 1), (np.float32, 1), (np.float32, 1e-4)])
def test_an_earth_engine_export_of_sentinel_2(stack, file, dtype, unit):
    others = {"AOT": [90] * 3, "SCL": [4, 8, 4], "TCI_R": [9] * 3, "QA60": [0, 0, 1024]}
    values = [[500 * unit] * 3] * len(SENTINEL) + list(others.values())
    layers, raster, _ = stack(file("export", values, dtype, names=[*SENTINEL, *others]))
    assert list(layers) == SENTINEL and raster.bands[-1].wavelength == 2190
    assert_allclose(layers["B4"][0], [0.05, np.nan, 0.05], rtol=1e-6)


def test_an_export_of_several_dates_masks_each_by_its_own_qa60(stack, file):
    names = [f"{day}T100031_{day}T100400_T33UUP_{band}" for day in (20230601, 20230711)
             for band in ("B4", "QA60")]  # fmt: skip
    layers, raster, _ = stack(
        file("export", [[500] * 2, [2048, 0], [600] * 2, [0, 1024]], names=names)
    )
    assert [*map(seen, layers.values())] == [[0, 1], [1, 0]]
    assert [band.date for band in raster.bands] == ["2023-06-01", "2023-07-11"]


@pytest.mark.parametrize(("stored", "dtype"), [(10_000, np.uint16), (0.075, np.float32)])
def test_an_earth_engine_export_of_landsat(stack, file, stored, dtype):
    names = ["SR_B4", "SR_B5", "SR_B7", "SR_ATMOS_OPACITY", "ST_B6", "QA_PIXEL"]
    path = file("export", [[stored] * 2] * 5 + [[5440, 5896]], dtype, names=names)
    layers, raster, _ = stack(path)
    assert [band.wavelength for band in raster.bands] == [830, 1650, 2215, 11450]
    assert_allclose(layers["B4"][0], [0.075, np.nan], rtol=1e-5)
    assert features(raster) == ["B4", "B5", "B7"]


def test_one_file_of_sentinel_2s_bands_has_wavelengths_and_gets_no_advice(stack, file):
    layers, raster, log = stack(file("masked_by_SCL", np.full((12, 1), 1500), names=SENTINEL))
    assert raster.bands[8].wavelength == 865 and layers["B8A"] == 1500
    assert "OFFSET" not in log


def test_landsat_bands_that_were_renamed_are_not_taken_for_sentinel_2(stack, file):
    for number in range(2, 8):
        file(f"B0{number}", [900], nodata=0)
    layers, raster, _ = stack()
    assert layers["B5"] == 900 and not any(band.wavelength for band in raster.bands)


@pytest.mark.parametrize("ending", ["TXT", "xml", "json"])
@pytest.mark.parametrize("alone", [True, False])
def test_any_form_of_the_mtl_gives_reflectance(stack, tmp_path, ending, alone):
    scene = "LE07_L1TP_107068_20220310_20220405_02_T1"
    keys = {"SUN_ELEVATION": 30, "REFLECTANCE_MULT_BAND_4": 2e-5, "REFLECTANCE_ADD_BAND_4": -0.1}
    files = write_landsat(tmp_path, scene, ["B4", "GM_B4"], LEVEL1_RESCALING=keys)
    mtl = (tmp_path / f"{scene}_MTL.txt").rename(tmp_path / f"{scene}_MTL.{ending}")
    tags = "".join(f"<{key}>{value}</{key}>" for key, value in keys.items())
    forms = {"xml": f"<L><LEVEL1_R>{tags}</LEVEL1_R></L>", "json": json.dumps({"L": {"R": keys}})}
    mtl.write_text(forms.get(ending) or mtl.read_text())
    layers, *_ = stack(*([mtl] if alone else files))
    assert list(layers) == ["B4"] and layers["B4"][1, 1] == pytest.approx(0.2)


def test_surface_temperature_is_stacked_but_is_no_feature_and_may_be_empty(stack, file):
    file(f"{LANDSAT_8}_SR_B4", [9000]), file(f"{LANDSAT_8}_ST_B10", [0])
    layers, raster, _ = stack()
    assert list(layers) == ["B4", "B10"] and features(raster) == ["B4"]


def test_two_dates_leave_out_their_atmospheric_bands_and_map_next_years(stack, file):
    def bands(*days):
        paths = [file(f"T33UUP_{d}T100031_{b}", [900]) for d in days for b in ("B01", "B11")]
        return stack(*paths)[1]

    raster = bands(20230801, 20230601)
    assert features(raster) == ["B11 2023-06-01", "B11 2023-08-01"]
    model = choose_bands(raster.bands, (), True, Progress())
    found = match_bands(model, 4, bands(20240611, 20240727).bands)
    assert [band.name for band in found] == ["B11 2024-06-11", "B11 2024-07-27"]


@pytest.mark.parametrize("as_files", [True, False])
def test_a_border_of_zeros_is_nodata_beside_a_dem_and_an_offset(stack, file, as_files):
    values = [[0, 0, 5], [0, 5, 5], [0, 5, 5]]
    names = ["B2", "B3", "B4"]
    paths = [*map(file, names, values)] if as_files else [file("scene", values, names=names)]
    layers, *_ = stack(*paths, file("dem", [700] * 3, np.float32), scale=0.1, offset=-1)
    assert_array_equal(layers["B2"][0], [np.nan, -1, -0.5])
    assert_array_equal(layers["dem"][0], [700] * 3)


def test_an_undeclared_fill_is_nodata_under_a_scale(stack, file):
    layers, *_ = stack(
        file("B2", [-9999, 100], np.int16), file("B3", [1, 1], np.float32), scale=1e-4
    )
    assert_allclose(layers["B2"][0], [np.nan, 0.01])


def test_scale_leaves_a_dem_beside_unnamed_bands_alone(stack, file):
    layers, *_ = stack(file("scene", [[10], [20]]), file("N45E013", [700]), scale=0.1)
    assert {name: layer.item() for name, layer in layers.items()} == {
        "N45E013": 700, "scene_1": 1, "scene_2": 2,
    }  # fmt: skip


def test_a_fine_dem_does_not_set_the_grid(stack, tmp_path):
    band = write_raster(tmp_path / "B4.tif", np.ones((2, 2), np.uint8))
    dem = write_raster(
        tmp_path / "dem.tif", np.ones((20, 20), np.float32), transform=at_resolution(1)
    )
    assert stack(band, dem)[0]["dem"].shape == (2, 2)


@pytest.mark.parametrize(
    ("download", "count", "wavelength", "date", "median", "pixels"),
    [
        ("real/LC08_L2SP_098084_20210503_20210508_02_T1", 8, 443, "2021-05-03", 0.031, 198),
        ("real/LC09_L1TP_112081_20220209_20220209_02_T1.tar", 11, 443, "2022-02-09", 0.154, 2478),
        ("real/LE07_L1TP_107068_20220310_20220405_02_T1.tar", 9, 485, "2022-03-10", 0.111, 194),
        ("real/landsat8_l1_xml_and_json", 2, 655, "2022-05-06", 0.202, 2572),
        ("real/O_L2_0001_SNS_2017104102450_v1.0.nc", 16, 400, "2017-04-14", 0.0008, 7),
    ],
)
def test_real_downloads(stack, data, download, count, wavelength, date, median, pixels):
    layers, raster, _ = stack(data / "downloads" / download)
    first = raster.bands[0]
    assert (len(layers), first.wavelength, first.date) == (count, wavelength, date)
    assert np.nanmedian(layers[first.name]) == pytest.approx(median, rel=0.06)
    assert sum(seen(layers[first.name])) == pixels


def test_a_plain_cloud_mask_of_a_series_masks_each_date(stack, file):
    days = ["2023-06-01", "2023-06-11", "2023-06-21"]
    series = file("series", np.ones((3, 3)), np.float32, names=[f"NDVI {d}T10:00" for d in days])
    layers, *_ = stack(series, file("clouds", np.eye(3), np.uint8, names=days))
    assert_array_equal([*map(seen, layers.values())], 1 - np.eye(3))
    assert "clouds" in stack(series, file("clouds", [10, 40, 70], np.uint8))[0]
    with pytest.raises(InputError, match="no dates that say which masks what"):
        stack(series, file("clouds", np.eye(3), np.uint8))


def test_a_folder_gives_a_clean_log(plugin_environment, file, tmp_path):
    command = ["qgis_process", "run", "qsvm:stackbands", "--", f"INPUTS={file('B4', [1]).parent}"]
    done = subprocess.run(
        [*command, f"OUTPUT={tmp_path}/o.tif"],
        env=plugin_environment,
        capture_output=True,
        text=True,
    )
    assert "Stacking B4" in done.stdout and not re.search("ERROR|HDF5", done.stderr)
