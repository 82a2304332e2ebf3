"""CHECK_POINTS of Train classifier, on a noisy scene whose true classes are known."""

import html
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsVectorLayer

from tests.helpers import fields
from tests.helpers.fields import COVERS, SIDE
from tests.helpers.files import NORTH, PIXEL, WEST, box, point, read_raster
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

ROWS, COLUMNS = np.mgrid[3:SIDE:9, 1:SIDE:9].reshape(2, -1)
# A cloud, which no polygon shows, and a strip without data.
CLOUDY, EMPTY = np.s_[8:20, 8:40], np.s_[:, 90:]
TRUTH = np.array(COVERS)[fields.TRUTH]
TRUTH[CLOUDY] = "cloud"


@pytest.fixture
def train(study):
    values = fields.scene(noise=110)
    values[(..., *CLOUDY)], values[(..., *EMPTY)] = fields.CLOUD, np.nan
    study.scene = study.raster(values)
    samples = study.features(fields.SHAPES, fields.LABELS)
    return lambda **parameters: study.train(SAMPLES=samples, **parameters)


def points(study, rows=ROWS, columns=COLUMNS, labels=None):
    labels = TRUTH[rows, columns].tolist() if labels is None else labels
    shapes = list(map(point, columns, rows))
    return study.features(shapes, labels, reference=labels)


def right_and_mapped(path):
    codes = read_raster(path)
    return np.array(["", *COVERS, *[""] * 252])[codes] == TRUTH, codes != 255


def interval(outcome):
    return outcome["MAP_ACCURACY_LOW"], outcome["MAP_ACCURACY_HIGH"]


@pytest.mark.parametrize(
    "options",
    [{}, {"SMOOTHING": "off"}, {"NEIGHBOURHOOD": True, "FORCE_CLASS": True}, {"MASK": True}],
)
def test_the_figure_is_that_of_the_map_that_is_written(study, train, options):
    if "MASK" in options:
        options = {"MASK": study.features([box(0, 0, SIDE, 92)], ["kept"])}
    outcome = train(CHECK_POINTS=points(study), **options)
    right, mapped = right_and_mapped(study.map)
    assert outcome["MAP_ACCURACY"] == pytest.approx(
        right[ROWS, COLUMNS][mapped[ROWS, COLUMNS]].mean()
    )
    low, high = interval(outcome)
    assert low < right[mapped].mean() < high < low + 0.2
    assert f"{np.sum(~mapped[ROWS, COLUMNS])} off the map or on nodata" in outcome.log


def test_points_change_neither_model_nor_map_and_need_no_map_written(study, train):
    plain = train()
    files = study.model.read_bytes(), study.map.read_bytes()
    assert plain["MAP_ACCURACY"] is None and "Agreement with the polygons" in plain.log
    checked = train(CHECK_POINTS=points(study), OUTPUT_REPORT=study.folder / "r.html")
    assert (study.model.read_bytes(), study.map.read_bytes()) == files
    assert checked["OVERALL_ACCURACY"] == plain["OVERALL_ACCURACY"]
    assert interval(train(CHECK_POINTS=points(study), OUTPUT=None)) == interval(checked)
    report = Path(checked["OUTPUT_REPORT"]).read_text(encoding="utf-8")
    assert report.index("of the map is right") < report.index("agreement with the polygons")
    assert "The map lacks 'cloud'" in html.unescape(report)


def test_assess_accuracy_gives_the_same_figure_from_either_kind_of_points(study, train):
    """The strata are those of a rougher, earlier map."""
    train(SMOOTHING="off")
    drawn = study.run(
        "createvalidationpoints", INPUT=study.map, COUNT=150, OUTPUT=study.folder / "v.gpkg"
    )
    layer = QgsVectorLayer(drawn["OUTPUT"])
    layer.startEditing()
    for feature in layer.getFeatures("point_id <= 120 and point_id % 30 != 1"):
        place = feature.geometry().asPoint()
        true = TRUTH[int((NORTH - place.y()) / PIXEL), int((place.x() - WEST) / PIXEL)]
        layer.changeAttributeValue(feature.id(), layer.fields().lookupField("reference"), str(true))
    for sample, more in ((points(study), {"RANDOM_SAMPLE": True}), (layer, {})):
        trained = train(CHECK_POINTS=sample)
        given = {"INPUT": study.map, "SAMPLES": sample, "OUTPUT_REPORT": study.folder / "a.html"}
        assessed = study.run("assessaccuracy", **given, **more)
        assert assessed["OVERALL_ACCURACY"] == pytest.approx(trained["MAP_ACCURACY"])
        assert 2 * assessed["ACCURACY_MARGIN"] == pytest.approx(np.ptp(interval(trained)))
    assert "4 skipped points" in trained.log and "30 still to label" in trained.log


def test_points_of_a_part_of_the_scene_do_not_measure_the_whole(study, train):
    train(MASK=study.features([box(0, 40, SIDE, 56)], ["kept"]))
    drawn = study.run(
        "createvalidationpoints", INPUT=study.map, COUNT=30, OUTPUT=study.folder / "v.gpkg"
    )
    layer = QgsVectorLayer(drawn["OUTPUT"])
    index = layer.fields().lookupField("reference")
    layer.dataProvider().changeAttributeValues(
        {fid: {index: "soy"} for fid in layer.allFeatureIds()}
    )
    outcome = train(CHECK_POINTS=layer)
    assert outcome["MAP_ACCURACY"] is None and "map of another area" in outcome.log


def test_plain_points_that_crowd_into_one_side_are_no_random_sample(study, train):
    west = COLUMNS < SIDE / 2
    outcome = train(CHECK_POINTS=points(study, ROWS[west], COLUMNS[west]))
    assert outcome["MAP_ACCURACY"] is None and "crowd into a part" in outcome.log


def test_points_that_trained_the_map_do_not_measure_it(study, train):
    columns, rows = np.array(fields.CORNERS).T + 1
    outcome = train(CHECK_POINTS=points(study, rows, columns))
    assert outcome["MAP_ACCURACY"] is None and "trained the map" in outcome.log


def test_unusable_points_are_refused_before_training(study, train):
    for layer, cause in (
        (study.features(fields.SHAPES, fields.LABELS, reference=fields.LABELS), "single points"),
        (study.features([point(1, 1)], ["soy"]), "no field 'reference'"),
        (points(study, labels=[""] * len(ROWS)), "has a label"),
    ):
        with refused(cause):
            train(CHECK_POINTS=layer)
    assert not study.model.exists()


def test_without_smoothing_unclassified_samples_count_as_wrong(study):
    values = fields.scene(noise=10)
    values[3, 88:92, 2:6] -= 3000  # one polygon of water is unlike the others
    given = {"INPUT": study.raster(values), "SAMPLES": study.features(fields.SHAPES, fields.LABELS)}
    plain, forced = (study.train(**given, SMOOTHING="off", FORCE_CLASS=f) for f in (False, True))
    assert plain["OVERALL_ACCURACY"] == plain["ACCURACY_BY_PIXEL"] < forced["OVERALL_ACCURACY"]


def test_the_report_counts_the_polygons_that_were_drawn(study):
    shapes = [box(x, y, 2, 2) for x in (4, 24, 44) for y in (4, 6, 8, 20, 30, 40)]
    samples = study.features(shapes, np.repeat(["crop", "forest", "water"], 6).tolist())
    report = Path(
        study.train(SAMPLES=samples, OUTPUT_REPORT=study.folder / "r.html")["OUTPUT_REPORT"]
    )
    assert "they count as 4</td><td>6</td>" in report.read_text(encoding="utf-8")
