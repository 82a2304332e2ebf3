"""The water mask, the built-in models and the baselines, through the algorithms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.builtin import for_paired
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.sampling.matchups import MatchUps
from qsvm_qgis.geo.tables.files import FileTable
from tests.helpers.files import box, point, read_raster, write_features, write_raster
from tests.helpers.lakes import NAMES, NOT_WATER, RRS, WAVELENGTHS, factor, lake, rows_of, survey
from tests.helpers.refusals import refused
from tests.helpers.tables import Tables

# Three rows of lake, greener toward the east, and then a row for each other cover.
CHLOROPHYLL = np.geomspace(8, 80, 20)
ROWS = [*[lake(CHLOROPHYLL)] * 3, *(np.tile(cover, (20, 1)) for cover in NOT_WATER.values())]
SCENE = np.transpose(ROWS, (2, 0, 1)).astype(np.float32)
BANDS = [f"{name} ({nm} nm)" for name, nm in zip(NAMES, WAVELENGTHS, strict=True)]
LAKES = {"BUILT_IN": "lakes"}


class Shore(Tables):
    def scene(self, values=SCENE, names=BANDS):
        return write_raster(self.path("tif"), values, names)

    def estimate(self, values=SCENE, names=BANDS, layer="OUTPUT", **parameters):
        paths = {name: self.path("tif") for name in {"OUTPUT", layer}}
        scene = self.scene(values, names)
        self.log = self.run("estimateraster", INPUT=scene, **parameters, **paths).log
        return read_raster(paths[layer])

    def stations(self, places):
        values = [1.8 * CHLOROPHYLL[column] for column, _ in places]
        return write_features(self.path("gpkg"), [point(*place) for place in places], chl=values)


@pytest.fixture
def shore(run, tmp_path):
    return Shore(run, tmp_path)


def test_a_built_in_model_maps_the_water_alone_with_no_stations(shore):
    estimate = shore.estimate(**LAKES)
    assert factor(estimate[:3], CHLOROPHYLL) < 1.5 and np.isnan(estimate[3:]).all()
    assert "GLORIA" in shore.log and "WATER_MASK leaves out land" in shore.log
    assert all(words in shore.log for words in ("field spectra", "simulated haze", "match-ups"))


def test_what_is_not_applicable_has_no_value_unless_it_is_forced(shore):
    cloud, unmasked = 3 + list(NOT_WATER).index("cloud"), {**LAKES, "WATER_MASK": "off"}
    applicable = shore.estimate(layer="OUTPUT_APPLICABILITY", **unmasked)
    assert applicable[:3].all() and not applicable[cloud].any()
    assert f"({np.mean(applicable == 0):.1%})" in shore.log and "left out of the map" in shore.log
    for layer in ("OUTPUT", "OUTPUT_LOWER"):
        forced = shore.estimate(layer=layer, **unmasked, FORCE_VALUE=True)
        assert np.isfinite(forced).all() and "are kept" in shore.log
        left = shore.estimate(layer=layer, **unmasked)
        assert_array_equal(left, np.where(applicable, forced, np.nan))


def test_the_water_mask_adds_to_the_users_own(shore):
    mask = write_features(shore.path("gpkg"), [box(0, 0, 5, 10)])
    assert np.argwhere(np.isfinite(shore.estimate(**LAKES, MASK=mask))).max(0).tolist() == [2, 4]


def test_rrs_reflectance_and_counts_give_one_map_and_one_applicability(shore):
    rrs = (SCENE / np.float32(np.pi), [f"Rrs_{nm}" for nm in WAVELENGTHS])
    for layer in ("OUTPUT", "OUTPUT_APPLICABILITY"):
        expected = shore.estimate(layer=layer, **LAKES)
        assert_allclose(shore.estimate(*rrs, layer, **LAKES), expected, rtol=1e-3)
        assert_allclose(shore.estimate(SCENE * 1e4, layer=layer, **LAKES), expected, rtol=1e-3)


@pytest.mark.parametrize("unit", [1, 10_000])
def test_sentinel_2s_offset_stops_the_run(shore, unit):
    with refused("offset was not taken off"):
        shore.estimate((SCENE + 0.1) * unit, **LAKES)
    estimate = shore.estimate((SCENE + 0.1) * unit, **LAKES, SKIP_RANGE_CHECK=True)
    assert np.isfinite(estimate[:3]).all() and np.isnan(estimate[3:]).all()


def test_the_offset_stops_training_too_unless_the_model_is_to_learn_it(shore):
    stations = shore.stations([(column, 1) for column in range(20)])
    with refused("offset was not taken off"):
        shore.regress(stations, INPUT=shore.scene(SCENE + 0.1))
    shore.regress(
        stations, INPUT=shore.scene(SCENE + 0.1), START_FROM="none", SKIP_RANGE_CHECK=True
    )
    assert factor(shore.estimate(SCENE + 0.1, MODEL=shore.model)[:3], 1.8 * CHLOROPHYLL) < 1.15


def test_three_stations_on_water_give_a_map_and_one_on_land_is_skipped(shore, run):
    stations, output = shore.stations([(2, 0), (10, 1), (17, 2), (5, 3)]), shore.path("tif")
    outputs = {"OUTPUT": output, "OUTPUT_MODEL": shore.model, "OUTPUT_REPORT": shore.path("html")}
    inputs = {"INPUT": shore.scene(), "SCENE_DATE": "2024-08-12", "SAMPLES": stations}
    outcome = run("trainregressor", **inputs, FIELD="chl", **outputs)
    assert "under the mask: id 4" in outcome.log
    assert "built-in model lakes" in outputs["OUTPUT_REPORT"].read_text()
    estimate, measured = read_raster(output), 1.8 * CHLOROPHYLL
    uncorrected = factor(shore.estimate(**LAKES)[:3], measured)
    # One scene is one day, which corrects half of the error and cannot be validated.
    assert np.isnan(estimate[3:]).all() and uncorrected > 1.4
    assert factor(estimate[:3], measured) == pytest.approx(np.sqrt(uncorrected), rel=0.05)
    assert "other days" in outcome.log and "typical error" not in outcome.log.lower()
    assert_array_equal(shore.estimate(MODEL=shore.model), estimate)


def test_a_window_on_the_shore_takes_the_water_alone(shore):
    def model(row, **parameters):
        stations = shore.stations([(column, row) for column in range(1, 19, 3)])
        shore.regress(stations, INPUT=shore.scene(), START_FROM="none", WINDOW=3, **parameters)
        return load_model(shore.model).features.mean

    assert_allclose(model(2), model(1), atol=1e-6)
    assert not np.allclose(model(2, WATER_MASK="off"), model(1), atol=1e-3)


def test_too_few_stations_say_how_many_are_needed(shore):
    with refused("needs 3. BUILT_IN"):
        shore.regress(rows_of(*survey(2)))
    with refused("needs 5"):
        shore.regress(rows_of(*survey(4)), START_FROM="none")


def test_a_built_in_model_predicts_a_table_as_it_maps_a_raster(shore):
    rows = rows_of(lake(CHLOROPHYLL)[:, :5] / np.pi, CHLOROPHYLL, [*RRS, "Rrs842"])
    predicted = shore.predict(rows, MODEL=None, **LAKES)
    assert_allclose(predicted, shore.estimate(**LAKES)[0], rtol=1e-3)
    upper = np.array([row["upper"] for row in shore.features])
    assert_allclose(upper, shore.estimate(layer="OUTPUT_UPPER", **LAKES)[0], rtol=1e-3)
    assert np.ptp(upper / predicted) > 0.1


def test_unnamed_bands_are_paired_with_a_built_in_model_by_hand(shore):
    with refused("needs bands near 490, 560"):
        shore.estimate(names=(), **LAKES)
    estimate = shore.estimate(names=(), **LAKES, BAND_ORDER="1,2,3,4")
    assert "land and cloud are not masked" in shore.log
    assert_allclose(estimate[:3], shore.estimate(SCENE[:4], BANDS[:4], **LAKES)[:3])


def test_bands_that_are_paired_by_hand_get_the_form_of_their_wavelengths():
    paired = [Band(number, name) for number, name in enumerate(("B2", "B3", "B4", "B8"), 1)]
    assert for_paired("lakes", paired, Progress()).bands[-1].wavelength == 842


def test_digital_numbers_of_8_bits_are_no_reflectance(shore):
    with refused("digital numbers of 8 bits"):
        shore.estimate(np.uint8(np.clip(SCENE * 2000, 1, 254)), **LAKES)


def test_suspended_matter_stops_at_sentinel_2s_offset_too(shore):
    given = {"SAMPLES": shore.stations([(column, 1) for column in range(8)]), "FIELD": "chl"}
    with refused("0 for black"):
        scene, model = shore.scene(SCENE + np.float32(0.1)), shore.path("qsvm")
        shore.run("trainregressor", INPUT=scene, **given, VARIABLE="suspended", OUTPUT_MODEL=model)


@pytest.mark.parametrize(
    ("field", "is_found"),
    [("Sampling date", True), ("ActivityStartDate", True), ("created_date", False)],
)
def test_the_stations_dates_are_found_by_their_usual_names(shore, field, is_found):
    path = write_features(shore.path("gpkg"), [point(1, 1)], **{field: ["2024-06-01"]})
    assert MatchUps().day_column(FileTable.of(path)) == (field if is_found else "")


def test_exactly_one_model_is_asked_for(shore):
    shore.regress(rows_of(*survey(8)))
    with refused("Choose a MODEL file or a BUILT_IN model."):
        shore.estimate()
    with refused("but not both"):
        shore.estimate(MODEL=shore.model, **LAKES)


@pytest.mark.parametrize("skewed", [False, True])
def test_another_variable_converts_reflectance_and_is_masked_on_request(shore, skewed):
    spectra, measured = survey(60)
    shore.regress(rows_of(spectra, measured if skewed else np.log(measured)), VARIABLE="generic")
    assert load_model(shore.model).link.logarithmic == skewed
    expected = shore.predict(rows_of(lake(CHLOROPHYLL)[:, :4] / np.pi, CHLOROPHYLL))
    names = [name.replace("Rrs", "rhow_") for name in RRS]
    converted = shore.predict(rows_of(lake(CHLOROPHYLL)[:, :4], CHLOROPHYLL, names))
    assert_allclose(converted, expected, rtol=1e-3)
    shore.predict(rows_of(spectra, measured, [f"{nm} nm" for nm in WAVELENGTHS[:4]]))
    assert "both are taken to" in shore.log
    names = [f"rhos_{nm}" for nm in WAVELENGTHS]
    estimate = shore.estimate(names=names, MODEL=shore.model)
    assert_allclose(estimate[0], expected, rtol=1e-3)
    assert np.isfinite(estimate).all()
    assert np.isnan(shore.estimate(names=names, MODEL=shore.model, WATER_MASK="on")[3:]).all()


def test_the_report_has_the_baselines_and_says_when_there_is_no_skill(shore):
    spectra, measured = survey(80)
    spectra, names = np.column_stack([0.7 * spectra[:, 0], spectra]), ["Rrs443", *RRS]
    report = shore.path("html")
    shore.regress(rows_of(spectra, measured, names), OUTPUT_REPORT=report)
    text = report.read_text()
    assert all(f"{name}: ×" in text for name in ("A constant", "OCx, refitted", "NDCI, refitted"))
    assert "no skill" not in (text + shore.log).lower()
    shuffled = np.random.default_rng(0).permutation(measured)
    shore.regress(rows_of(spectra, shuffled, names), OUTPUT_REPORT=report)
    assert "<b>No skill:</b>" in report.read_text() and "has no skill" in shore.log


def test_a_few_stations_that_hardly_differ_leave_the_skill_open(shore):
    report = shore.path("html")
    shore.regress(rows_of(survey(4)[0], [20, 21, 22, 23]), OUTPUT_REPORT=report)
    assert "<b>Skill not shown:</b>" in report.read_text() and "cannot confirm it" in shore.log


def test_the_amazon_has_chlorophyll_on_its_river_alone(shore, run, data):
    scene, output = data / "amazon_sentinel2" / "sen2.tif", shore.path("tif")
    with refused("offset was not taken off"):
        run("estimateraster", INPUT=scene, OUTPUT=output, **LAKES)
    stack = run("stackbands", INPUTS=[str(scene)], OFFSET=-0.1, OUTPUT=shore.path("tif"))["OUTPUT"]
    run("estimateraster", INPUT=stack, OUTPUT=output, **LAKES, FORCE_VALUE=True)
    mapped = np.isfinite(read_raster(output))

    def share(cover):
        burnt = gdal.Translate("", stack, format="MEM", bandList=[1], scaleParams=[[0, 1, 0, 0]])
        polygons = str(data / "amazon_sentinel2" / "training.gpkg")
        gdal.Rasterize(burnt, polygons, burnValues=[1], where=f"class = '{cover}'")
        return mapped[burnt.ReadAsArray() == 1].mean()

    assert share("forest") < 0.01 and share("village") < 0.01 and share("water") >= 0.85


def test_the_mask_leaves_the_open_sea_alone(shore, run, data):
    scene, output = data / "occci" / "occci_rrs_20240703.tif", shore.path("tif")
    counts = []
    for choice in ("auto", "off"):
        run("estimateraster", INPUT=scene, BUILT_IN="ocean", WATER_MASK=choice, OUTPUT=output)
        counts.append(np.isfinite(read_raster(output)).sum())
    assert counts[0] > 0.99 * counts[1] > 0


@pytest.mark.parametrize("unit", [1, 10_000])
def test_a_built_in_model_needs_to_know_that_the_air_was_removed(shore, run, unit):
    air = np.float32([0.07, 0.04, 0.022, 0.018, 0.01, 0.002])[:, None, None]
    with refused("Nothing says that the input has that"):
        shore.estimate((SCENE + air) * unit, **LAKES)
    scene = shore.scene((SCENE + air) * unit)
    for quantity in ("reflectance", "TOA reflectance"):
        stack = run("stackbands", INPUTS=[str(scene)], QUANTITY=quantity, OUTPUT=shore.path("tif"))
        parameters = {"INPUT": stack["OUTPUT"], "OUTPUT": shore.path("tif"), **LAKES}
        if quantity == "reflectance":
            assert np.isfinite(read_raster(run("estimateraster", **parameters)["OUTPUT"])[:3]).any()
            continue
        for order in ({}, {"BAND_ORDER": "1,2,3,4"}):
            with refused("top of the atmosphere"):
                run("estimateraster", **parameters, **order)
