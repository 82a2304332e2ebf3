"""What is understood of a scene: its units, roles, dates and quality layers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.geo.description import products
from qsvm_qgis.geo.description.reading import Stated
from tests.helpers.downloads import MTD, read_stack, stacked, swath_positions, write_netcdf
from tests.helpers.files import write_raster

SENTINEL = [f"B{n}" for n in (1, 2, 3, 4, 5, 6, 7, 8, "8A", 9, 10, 11, 12)]


@pytest.fixture
def file(tmp_path):
    """Writes one row of pixels for each band."""

    def write(name, values, dtype=np.uint16, **more):
        path = tmp_path / "in" / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        return write_raster(path, np.atleast_2d(np.array(values, dtype))[:, None], **more)

    return write


@pytest.fixture
def stack(tmp_path):
    return lambda *inputs, **more: stacked(tmp_path, inputs or [tmp_path / "in"], **more)


def test_a_new_product_is_a_row(stack, file, monkeypatch):
    encoding = products.Encoding("", units.REFLECTANCE, (units.Unit(0.001, -0.05),))
    row = products.Product("Newsat", "Sentinel-2", r"(?P<scene>NEW_(?P<time>\d{7}))", (encoding,))
    monkeypatch.setattr(products, "PRODUCTS", (row, *products.PRODUCTS))
    file("NEW_2024032_B4", [150, 0]), file("NEW_2024032_B8", [450, 0])
    layers, raster, log = stack(indices=("NDVI",))
    assert_allclose([layers["B4"][0], layers["NDVI"][0]], [[0.1, np.nan], [0.6, np.nan]], rtol=1e-6)
    assert raster.description.period.text == "2024-02-01"
    assert "B4, B8 | Sentinel-2 | 2024-02-01 | reflectance | stored × 0.001 -0.05" in log


@pytest.mark.parametrize(
    ("names", "quantity"),
    [
        (SENTINEL, "TOA reflectance"),
        ([*SENTINEL, "QA60"], "TOA reflectance"),
        ([*SENTINEL, "Fmask"], "reflectance"),
        (["B4", "B8A", "SCL"], "reflectance"),
        (["B4", "B8A"], "surface or TOA reflectance"),
    ],
)
def test_sentinel_2s_level_is_known_only_where_its_bands_show_it(stack, file, names, quantity):
    values = [[{"SCL": 4, "QA60": 0, "Fmask": 0}.get(name, 0.07)] for name in names]
    scene = file("scene", values, np.float32, names=names)
    assert read_stack(scene)[1].bands[0].quantity == quantity
    files = [file(f"x_{name}", row, np.float32) for name, row in zip(names, values, strict=True)]
    assert stack(*files)[1].bands[0].quantity == quantity


def test_an_export_of_a_lake_whose_blue_is_negative_is_scaled(stack, file):
    reflectance = np.array([[-0.04], [-0.01], [0.015], [0.006], [0.003], [0.001]])
    names = [f"SR_B{number}" for number in range(1, 7)]
    file("export", (reflectance + 0.2) / 2.75e-5, np.float32, names=names)
    assert stack(indices=("NDWI",))[0]["NDWI"].item() == pytest.approx(2 / 3, abs=0.01)


def test_an_export_that_the_user_scaled_is_not_scaled_again(stack, file):
    file("export", [[300], [2900], [1400], [290]], names=["SR_B4", "SR_B5", "SR_B6", "ST_B10"])
    assert_allclose(np.ravel([*stack()[0].values()]), [0.03, 0.29, 0.14, 290], rtol=1e-6)


def test_an_offset_alone_keeps_the_scale_and_cannot_be_lost_on_counts(stack, file):
    scaled = file("scaled", [[1300], [3900]], names=["B4", "B8"], scale=1e-4)
    assert stack(scaled, offset=-0.1)[0]["B4"].item() == pytest.approx(0.03)
    counts = file("counts", [[1300], [3900]], names=["B4", "B8"])
    with pytest.raises(InputError, match=r"SCALE=0\.0001"):
        stack(counts, offset=-0.1, indices=("NDVI",))


def test_alphaearths_bytes_equal_its_floats(stack, file):
    names = [f"A{number:02}" for number in range(64)]
    stored = np.tile([-128, -127, -40, 0, 90], (64, 1))
    stored[0, 3] = 5
    expected = [np.nan, -((127 / 127.5) ** 2), -((40 / 127.5) ** 2), 0, (90 / 127.5) ** 2]
    path = file("embedding", stored, np.int8, names=names)
    assert_allclose(read_stack(path)[0]["A07"][0], expected, rtol=1e-6)
    assert_allclose(stack(path)[0]["A07"][0], expected, rtol=1e-6)


@pytest.mark.parametrize(("unit", "quantity"), [("sr^-1", "Rrs"), ("dl", "water reflectance")])
def test_olcis_unit_beats_its_name(stack, tmp_path, unit, quantity):
    axes, (east, north) = ["rows", "columns"], swath_positions()
    folder = tmp_path / "S3A_OL_2_WFR.SEN3"
    folder.mkdir()
    positions = {"longitude": (axes, east, {}), "latitude": (axes, north, {})}
    write_netcdf(folder / "geo_coordinates.nc", positions)
    values = {"Oa06_reflectance": (axes, np.full(east.shape, 0.01), {"units": unit})}
    write_netcdf(folder / "Oa06_reflectance.nc", values)
    assert stack(folder)[1].bands[0].quantity == quantity


def test_emits_spectrum_is_read_with_its_bad_bands(stack, tmp_path):
    axes, (east, north) = ["downtrack", "crosstrack"], swath_positions()
    listed = {"wavelengths": [500, 1400, 2200], "fwhm": [8, 8, 9], "good_wavelengths": [1, 0, 1]}
    variables = {
        "reflectance": ([*axes, "bands"], np.full((*east.shape, 3), [0.1, 0.2, 0.3]), {}),
        "location/lon": (axes, east, {}),
        "location/lat": (axes, north, {}),
        **{f"parameters/{name}": (["bands"], np.float32(v), {}) for name, v in listed.items()},
    }
    layers, raster, _ = stack(write_netcdf(tmp_path / "EMIT_L2A_RFL.nc", variables))
    assert [(b.wavelength, b.width, b.bad) for b in raster.bands] == [
        (500, 8, False), (1400, 8, True), (2200, 9, False),
    ]  # fmt: skip
    assert np.nanmax(layers["reflectance_2200"]) == pytest.approx(0.3)


ENMAP = "ENMAP01-____L2A-DT0000000001_20230712T100000Z_001_V010402_20240101T000000Z"


@pytest.mark.parametrize(
    ("band", "layer", "values"),
    [
        ("MOD13Q1_NDVI_2023_161", "MOD13Q1_Rely_2023_161", [0, 3, 2]),
        ("MOD13Q1.061__250m_16_days_NDVI_doy2023161_aid0001",
         "MOD13Q1.061__250m_16_days_pixel_reliability_doy2023161_aid0001", [0, 3, 1]),
        ("MOD09A1.061_sur_refl_b01_20230610T000000_aid0001",
         "MOD09A1.061_sur_refl_state_500m_20230610T000000_aid0001", [8, 9, 72]),
        ("20230610_LEVEL2_SEN2A_BOA", "20230610_LEVEL2_SEN2A_QAI", [0, 8, 32]),
        (f"{ENMAP}-SPECTRAL_IMAGE", f"{ENMAP}-QL_QUALITY_CLOUDSHADOW", [0, 1, 0]),
    ],
)  # fmt: skip
def test_other_products_quality_layers_mask_and_are_no_bands(stack, file, band, layer, values):
    image = file(band, [700, 5000, 900], np.int16)
    file(layer, values, np.int16)
    for inputs in ([], [image]):
        layers, raster, _ = stack(*inputs)
        [plane] = layers.values()
        assert_allclose(plane[0], [700, np.nan, 900])
        assert raster.bands[0].date in ("2023-06-10", "2023-07-12")


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("median_20240101_20241231", "2024-01-01/2024-12-31"),
        ("median 2024-06-01 to 2024-08-31", "2024-06-01/2024-08-31"),
        ("LC08_L2SP_190026_20230601_20230607_02_T1_ndvi", "2023-06-01"),
        ("taken_20240101_and_made_20240305", None),
        ("ortho_2021_001", None),
        ("etm_2000_10", None),
    ],
)
def test_a_files_name_gives_a_day_or_a_period(file, name, period):
    found = read_stack(file(name, [1]))[1].description.period
    assert (found and found.text) == period


def test_landsats_panchromatic_band_is_no_red_edge(stack, file):
    def bands(scene, codes):
        return stack(*(file(f"{scene}_{code}", [900]) for code in codes))[1].bands

    landsat = bands("LE07_L1TP_107068_20220310_20220405_02_T1", ["B3", "B8"])
    sentinel = bands("T33UUP_20230601T100031", ["B04", "B05"])
    for ours, theirs, red in ((landsat, sentinel, "B3"), (sentinel, landsat, "B4")):
        assert [band.name for band in Matching(share=0.045).shared(ours, 2, theirs)] == [red]


def test_the_user_names_the_bands_their_sensor_and_their_quantity(stack, file):
    scene = file("scene", [[500, 500], [3000, 3000], [4, 9]])
    stated = Stated("Sentinel-2", "TOA reflectance", ("B4", "B8", "SCL"))
    layers, raster, _ = stack(scene, stated=stated, indices=("NDVI",))
    assert_allclose(layers["NDVI"][0], [5 / 7, np.nan])
    assert (raster.bands[1].wavelength, raster.bands[1].quantity) == (842, "TOA reflectance")
    layers, *_ = stack(file("z", [1]), file("a", [3]), stated=Stated(names=("red", "nir")))
    assert {name: plane.item() for name, plane in layers.items()} == {"red": 1, "nir": 3}
    with pytest.raises(InputError, match="BAND_NAMES has 2 names"):
        stack(scene, stated=Stated(names=("red", "nir")))


def test_colours_on_a_stated_sensor_may_hold_its_offset(stack, file):
    scene = file("scene", [[1300], [3900]], names=["red", "nir"])
    with pytest.raises(InputError, match="adds 1,000"):
        stack(scene, stated=Stated("Sentinel-2"), indices=("NDVI",))


def test_the_blurred_rim_of_a_border_is_no_dark_ground(stack, file):
    rim = np.r_[np.zeros(5), 0.2, 0.5, np.ones(40)]
    file("T33UUP_20230601T100031_B04", 1300 * rim), file("T33UUP_20230601T100031_B08", 3900 * rim)
    assert stack(indices=("NDVI",))[0]["NDVI"][0, -1] == pytest.approx(26 / 32)


def test_a_unit_that_gives_no_reflectance_gives_no_index(stack, file, tmp_path):
    file("T33UUP_20230601T100031_B04", [300]), file("T33UUP_20230601T100031_B08", [2900])
    (tmp_path / "in" / "MTD_MSIL2A.xml").write_text(MTD)
    for facts in ({}, {"scale": 1e-4, "offset": -1000}):
        with pytest.raises(InputError, match="cannot be reflectance"):
            stack(indices=("NDVI",), **facts)


def test_a_metadata_file_of_another_day_is_not_read(stack, file, tmp_path):
    file("T33UUP_20190601T100031_B04", [300])
    taken = "<PRODUCT_START_TIME>2023-08-01T10:00:31Z</PRODUCT_START_TIME></a>"
    (tmp_path / "in" / "MTD_MSIL2A.xml").write_text(MTD.replace("</a>", taken))
    layers, raster, _ = stack()
    assert raster.bands[0].date == "2019-06-01" and layers["B4"] == pytest.approx(0.03)


def test_of_landsat_ards_two_levels_the_surface_is_stacked(stack, file):
    for level, stored in (("TOA", 10_000), ("SR", 8000)):
        file(f"LC08_CU_003009_20230601_20230610_02_{level}_B4", [stored])
    assert {name: plane.item() for name, plane in stack()[0].items()} == pytest.approx({"B4": 0.02})
