"""Drawing validation points, labelling them, and assessing a map."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsVectorLayer,
)

from qsvm_qgis.core.inputs.classes import MapClass
from tests.helpers.files import (
    NORTH,
    PIXEL,
    WEST,
    box,
    point,
    read_features,
    write_features,
    write_raster,
)
from tests.helpers.maps import CLASSES, NODATA, UNCLASSIFIED, write_map
from tests.helpers.refusals import refused

NAMES = {entry.code: entry.name for entry in CLASSES}
HECTARES = 0.01 / 0.9996**2  # of a pixel, on UTM's central meridian
TRUTH = np.repeat([0, 1, 5], [60, 36, 4])[:, None] * np.ones(100, int)
MAPPED = np.where(np.random.default_rng(0).random(TRUTH.shape) < 0.1, (TRUTH == 0) * 1, TRUTH)


@pytest.fixture
def classmap(tmp_path):
    return write_map(tmp_path / "map.tif", MAPPED)


@pytest.fixture
def assess(run, tmp_path):
    def run_assessment(path, samples, field="reference", **more):
        outputs = {"OUTPUT_REPORT": tmp_path / "r.html", "OUTPUT_AREAS": tmp_path / "areas.gpkg"}
        result = run("assessaccuracy", INPUT=path, SAMPLES=samples, FIELD=field, **outputs, **more)
        result.report = Path(result["OUTPUT_REPORT"]).read_text(encoding="utf-8")
        result.areas = {row["class"]: row for row in read_features(result["OUTPUT_AREAS"])}
        return result

    return run_assessment


@pytest.fixture
def draw(run, tmp_path):
    def run_drawing(path, name="points.gpkg", **more):
        more = {"COUNT": 300, "OUTPUT": tmp_path / name, **more}
        return QgsVectorLayer(run("createvalidationpoints", INPUT=path, **more)["OUTPUT"])

    return run_drawing


def cell(feature):
    place = feature.geometry().asPoint()
    return int((NORTH - place.y()) / PIXEL), int((place.x() - WEST) / PIXEL)


def labelled(layer, wanted=lambda feature: True, truth=lambda feature: TRUTH[cell(feature)]):
    """The layer with its labels as unsaved edits."""
    layer.startEditing()
    index = layer.fields().lookupField("reference")
    for feature in list(filter(wanted, layer.getFeatures())):
        layer.changeAttributeValue(feature.id(), index, NAMES[truth(feature)])
    return layer


def test_points_lie_in_their_strata_and_rare_classes_get_a_floor(draw, classmap):
    features = list(draw(classmap).getFeatures())
    assert len({cell(feature) for feature in features}) == 300
    assert all(MAPPED[cell(feature)] == feature["stratum"] for feature in features)
    assert Counter(feature["stratum"] for feature in features)[5] == 50


def test_points_follow_the_seed_and_not_the_files_blocks(draw, classmap, tmp_path):
    tiles = ["TILED=YES", "BLOCKXSIZE=16", "BLOCKYSIZE=16"]
    tiled = write_map(tmp_path / "tiled.tif", MAPPED, options=tiles)
    layers = [draw(classmap), draw(tiled, "b.gpkg"), draw(classmap, "c.gpkg", SEED=1)]
    first, second, third = ([cell(f) for f in layer.getFeatures()] for layer in layers)
    assert first == second != third


def test_points_offer_the_classes_and_hide_the_maps_answer(draw, classmap):
    layer = draw(classmap)
    setup = {f.name(): layer.editorWidgetSetup(i) for i, f in enumerate(layer.fields())}
    assert setup["reference"].config()["map"] == [{n: n} for n in (*NAMES.values(), "Other")]
    assert setup["stratum"].type() == "Hidden"


def test_labelled_points_are_not_written_over(draw, classmap):
    labelled(draw(classmap)).commitChanges()
    with refused("would be lost"):
        draw(classmap)


@pytest.mark.parametrize("name", ["points.gpkg", "points.shp", "points.csv"])
def test_areas_are_the_stratified_estimates(draw, assess, classmap, name):
    layer = labelled(draw(classmap, name))
    result = assess(classmap, layer)
    mapped, truth = np.array([(MAPPED[cell(f)], TRUTH[cell(f)]) for f in layer.getFeatures()]).T
    strata = [(np.sum(code == MAPPED) * HECTARES, truth[mapped == code] == 0) for code in NAMES]
    area = sum(size * hits.mean() for size, hits in strata)
    margin = 1.96 * sum(size**2 * hits.var(ddof=1) / len(hits) for size, hits in strata) ** 0.5
    water = result.areas["water"]
    assert (water["area_ha"], water["area_high"]) == pytest.approx((area, area + margin), rel=1e-4)
    assert abs(result["OVERALL_ACCURACY"] - np.mean(MAPPED == TRUTH)) < result["ACCURACY_MARGIN"]
    assert "&lt;b&gt;森" in result.report
    assert "<b>森" not in result.report


def test_points_drawn_on_one_map_assess_another_of_the_same_area(draw, assess, classmap, tmp_path):
    layer = labelled(draw(classmap))
    first, second = assess(classmap, layer), assess(write_map(tmp_path / "true.tif", TRUTH), layer)
    assert second["OVERALL_ACCURACY"] == pytest.approx(1)
    assert second.areas["water"]["area_ha"] == pytest.approx(first.areas["water"]["area_ha"])


def test_areas_in_degrees_shrink_towards_the_pole(draw, assess, tmp_path):
    codes = np.repeat([1, 0], [60, 30])[:, None] * np.ones(36, int)
    path = write_map(tmp_path / "globe.tif", codes, epsg=4326, transform=(0, 1, 0, 90, 0, -1))
    areas = assess(path, labelled(draw(path), truth=lambda feature: feature["stratum"])).areas
    assert areas["Forest"]["area_ha"] == pytest.approx(areas["water"]["area_ha"], rel=0.01)


def test_the_ground_under_unclassified_pixels_is_estimated_too(draw, assess, tmp_path):
    codes = TRUTH.copy()
    codes[:20], codes[20:30] = UNCLASSIFIED, NODATA
    path = write_map(tmp_path / "gaps.tif", codes)
    result = assess(path, labelled(draw(path)))
    assert result["OVERALL_ACCURACY"] == pytest.approx(7 / 9)
    assert result.areas["water"]["area_ha"] == pytest.approx(5000 * HECTARES, rel=1e-4)
    assert "22.2% of its area unclassified" in result.report


def test_the_report_gives_a_class_one_producers_accuracy(draw, assess, classmap):
    report = assess(classmap, labelled(draw(classmap))).report
    assert report.count("<th>Producer") == 1 and "Kappa is" not in report


def test_points_drawn_on_a_larger_map_assess_a_part_of_it(draw, assess, classmap, tmp_path):
    part = write_map(tmp_path / "part.tif", np.where(np.arange(100) < 50, MAPPED, NODATA))
    result = assess(part, labelled(draw(classmap)))
    true = np.mean((MAPPED == TRUTH)[:, :50])
    assert abs(result["OVERALL_ACCURACY"] - true) < result["ACCURACY_MARGIN"] < 0.07
    assert sum(row["area_ha"] for row in result.areas.values()) == pytest.approx(
        5000 * HECTARES, rel=1e-4
    )


def test_other_points_that_were_drawn_within_each_class_are_weighted(assess, tmp_path):
    path = write_map(tmp_path / "map.tif", TRUTH)
    shapes = [point(column, row) for row in (0, 70, 98) for column in range(30)]
    labels = [0] * 30 + [1] * 30 + [0] * 30
    samples = write_features(tmp_path / "p.gpkg", shapes, reference=labels)
    assert assess(path, samples, RANDOM_SAMPLE=True)["OVERALL_ACCURACY"] == pytest.approx(0.96)


def test_stopping_early_still_gives_estimates(draw, assess, classmap):
    assert assess(classmap, labelled(draw(classmap), lambda f: f["point_id"] <= 100)).areas


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        (lambda feature: cell(feature)[1] < 50, "may not be typical"),
        (lambda feature: feature["point_id"] <= 3, "labelled point"),
    ],
)
def test_estimates_are_withheld_from_a_part_of_the_points(draw, assess, classmap, wanted, reason):
    result = assess(classmap, labelled(draw(classmap), wanted))
    assert reason in result.report
    assert not result.areas


def test_estimates_are_withheld_for_a_map_of_another_area(draw, assess, classmap, tmp_path):
    larger = write_map(tmp_path / "larger.tif", np.tile(MAPPED, 2))
    assert "stand for 50.0%" in assess(larger, labelled(draw(classmap))).report


def test_other_points_get_estimates_only_when_said_to_be_random(assess, classmap, tmp_path):
    cells = [(row, column) for row in range(1, 100, 4) for column in range(0, 100, 10)]
    shapes, labels = [point(c, r) for r, c in cells], [float(TRUTH[at]) for at in cells]
    samples = write_features(tmp_path / "grid.gpkg", shapes, reference=labels)
    plain = assess(classmap, samples)
    assert plain["OVERALL_ACCURACY"] == np.mean([MAPPED[at] == TRUTH[at] for at in cells])
    assert not plain.areas
    assert "RANDOM_SAMPLE" in plain.log
    areas = assess(classmap, samples, RANDOM_SAMPLE=True).areas
    assert sum(row["area_ha"] for row in areas.values()) == pytest.approx(1e4 * HECTARES, rel=1e-4)


def test_polygons_get_the_plain_matrix_and_the_reason(assess, tmp_path):
    shapes = [box(0, 55, 10, 10), box(0, 70, 5, 2), box(0, 80, 2, 5), box(0, 70, 1, 2)]
    shapes += [box(0, 0, 5, 5), None, box(500, 0, 5, 5), box(9, 9, 2, 2)]
    labels = ["WATER ", "1", "swamp", "water", None, "water", "water", "?"]
    samples = write_features(tmp_path / "polygons.gpkg", shapes, reference=labels)
    path = write_map(tmp_path / "map.tif", TRUTH)
    result = assess(path, samples, RANDOM_SAMPLE=True, IGNORE_VALUES="?")
    assert result["OVERALL_ACCURACY"] == pytest.approx((50 + 8) / (100 + 8 + 10))
    assert not result.areas
    for words in (
        "picked by hand",
        "no class &#x27;swamp",
        "2 pixels that features",
        "without geometry: id 6",
        "outside the raster: id 7",
        "without a label: id 5, 8",
    ):
        assert words in result.report


def test_labels_that_match_no_class_are_refused(assess, classmap, tmp_path):
    samples = write_features(tmp_path / "p.gpkg", [point(0, 0)], reference=["eau"])
    with refused(r"eau.*0 = water"):
        assess(classmap, samples)


def test_large_codes_are_told_apart(assess, tmp_path):
    classes = [MapClass(2**24 + n, f"c{n}", "#000000") for n in range(2)]
    path = write_map(tmp_path / "map.tif", [[2**24, 2**24 + 1, 2**31 - 2]], classes)
    shapes = [point(column, 0) for column in range(3)]
    samples = write_features(tmp_path / "p.gpkg", shapes, reference=["c0", "c1", "c1"])
    assert assess(path, samples)["OVERALL_ACCURACY"] == pytest.approx(2 / 3)


def test_a_continuous_map_gets_the_regression_figures(assess, tmp_path):
    values = np.array([[0.5, 2, 6, np.nan, 1]], np.float32)
    path = write_raster(tmp_path / "chl.tif", values, nodata=np.nan)
    shapes = [point(0, 0), box(1, 0, 2, 1), point(3, 0), point(4, 0)]
    result = assess(path, write_features(tmp_path / "p.gpkg", shapes, chl=[1, 2, 3, -999]), "chl")
    figures = [result[name] for name in ("MAE", "BIAS", "RMSE", "MAE_FACTOR", "BIAS_FACTOR")]
    assert figures == pytest.approx([1.25, 0.75, 2.125**0.5, 2, 1])
    assert "KAPPA" not in result


def test_the_outputs_chain_in_a_model(qgis_app, classmap):
    source, model = QgsProcessingModelChildParameterSource, QgsProcessingModelAlgorithm()
    sieved = source.fromChildOutput("sievemap", "OUTPUT")
    points = source.fromChildOutput("createvalidationpoints", "OUTPUT")
    steps = {
        "sievemap": {"INPUT": source.fromStaticValue(str(classmap))},
        "createvalidationpoints": {"INPUT": sieved},
        "assessaccuracy": {
            "INPUT": sieved,
            "SAMPLES": points,
            "FIELD": source.fromStaticValue("stratum"),
        },
    }
    for name, inputs in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"qsvm:{name}")
        child.setChildId(name)
        for key, value in inputs.items():
            child.addParameterSources(key, [value])
        model.addChildAlgorithm(child)
    results, _ = model.run({}, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)
    assert results["CHILD_RESULTS"]["assessaccuracy"]["OVERALL_ACCURACY"] == pytest.approx(1)


def test_a_map_without_a_crs_gets_areas_in_pixels(draw, assess, tmp_path):
    path = write_map(tmp_path / "bare.tif", TRUTH, epsg=None)
    assert assess(path, labelled(draw(path))).areas["water"]["area_px"] == pytest.approx(6000)


def test_points_added_by_hand_withhold_the_estimates(draw, assess, classmap):
    layer = labelled(draw(classmap))
    layer.changeAttributeValue(1, layer.fields().lookupField("stratum"), None)
    assert "added after the sample was drawn" in assess(classmap, layer).report


@pytest.mark.parametrize("labels", [["0", "1", "NA"], ["0,0", "1,0", "#N/A"]])
def test_labels_are_read_as_in_training(assess, tmp_path, labels):
    shapes = [point(0, 0), point(0, 70), point(1, 0)]
    samples = write_features(tmp_path / "p.gpkg", shapes, reference=labels)
    assert assess(write_map(tmp_path / "map.tif", TRUTH), samples)["OVERALL_ACCURACY"] == 1


def test_a_mapped_class_named_na_is_a_label(assess, tmp_path):
    classes = [MapClass(0, "NA", "#000000"), MapClass(1, "SA", "#ffffff")]
    path = write_map(tmp_path / "map.tif", [[0, 1]], classes)
    samples = write_features(tmp_path / "p.gpkg", [point(0, 0), point(1, 0)], reference=["NA"] * 2)
    assert assess(path, samples)["OVERALL_ACCURACY"] == 0.5


def test_measurements_may_have_decimal_commas_unless_ambiguous(assess, tmp_path):
    path = write_raster(tmp_path / "chl.tif", np.array([[0.5, 2, 6]], np.float32))
    shapes = [point(column, 0) for column in range(3)]
    samples = write_features(tmp_path / "p.gpkg", shapes, chl=["0,5", "2,5", "NA"])
    assert assess(path, samples, "chl")["MAE"] == 0.25
    samples = write_features(tmp_path / "q.gpkg", shapes, chl=["1,234", "2", "6"])
    with refused("decimals or thousands"):
        assess(path, samples, "chl")
