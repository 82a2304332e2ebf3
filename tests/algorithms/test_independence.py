"""Validation that cannot leak, on every route into training."""

import re

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.modelfile import load_model
from tests.helpers.covers import COVERS, LABELS, NAMES, SHAPES, TRUTH, counts
from tests.helpers.files import box, point
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")


def groups_in(study, **parameters):
    report = study.folder / "report.html"
    study.train(OUTPUT=None, OUTPUT_REPORT=report, **parameters)
    return int(re.search(r"[\d,]+ in ([\d,]+) groups", report.read_text())[1])


def extracted(study, name, **parameters):
    study.extract(OUTPUT=(path := study.folder / name), **parameters)
    return path


def merged(*paths):
    with gdal.ExceptionMgr():
        for path in paths[1:]:
            options = {"accessMode": "append", "layerName": paths[0].stem, "options": ["-unsetFid"]}
            gdal.VectorTranslate(str(paths[0]), str(path), **options).Close()
    return paths[0]


@pytest.mark.parametrize("route", ["raster", "extract", "comparison"])
def test_clumps_whose_labels_say_nothing_of_the_spectra_score_as_chance(study, route):
    rng = np.random.default_rng(0)
    fields = np.kron(rng.integers(500, 3000, (4, 6, 6)), np.ones((20, 20), int))
    scene = study.raster((fields + rng.integers(-9, 9, fields.shape)).astype(np.int16), names=NAMES)
    spots = [
        (20 * x + 9 + n % 3, 20 * y + 9 + n // 3)
        for x in range(6)
        for y in range(6)
        for n in range(6)
    ]
    samples = study.features(
        [point(*s) for s in spots], np.repeat(rng.permutation(36) % 2, 6).tolist()
    )
    if route == "comparison":
        table = study.folder / "compared.csv"
        options = {"INPUT": scene, "SAMPLES": samples, "FIELD": "cover", "METHOD": ["classical"]}
        study.run("comparemethods", OUTPUT=table, **options)
        accuracy = np.genfromtxt(table, delimiter=",", names=True)["accuracy"].max()
    else:
        if route == "extract":
            samples, scene = extracted(study, "points.gpkg", INPUT=scene, SAMPLES=samples), None
        accuracy = study.train(INPUT=scene, SAMPLES=samples, OUTPUT=None)["OVERALL_ACCURACY"]
    assert accuracy < 0.75  # a point's neighbours would give 1


def test_an_extract_gives_one_model_with_its_raster_and_without(study):
    table = extracted(study, "points.gpkg", BANDS="1-3")
    alone = study.train(INPUT=None, SAMPLES=table, OUTPUT=None), study.model.read_bytes()
    beside = study.train(SAMPLES=table), study.model.read_bytes()
    assert beside[1] == alone[1] and beside[0]["OVERALL_ACCURACY"] == alone[0]["OVERALL_ACCURACY"]
    assert np.array_equal(study.apply(), TRUTH)


def test_an_extract_on_another_raster_reads_that_one_and_keeps_its_polygons(study):
    other = study.raster(counts()[::-1] * 2, names=NAMES)
    assert groups_in(study, INPUT=other, SAMPLES=extracted(study, "points.gpkg")) == 9
    assert np.array_equal(study.apply(INPUT=other), TRUTH)


def test_merged_extracts_of_two_layers_keep_their_polygons_apart(study):
    others = [box(20 * cover + 13, row, 3, 3) for cover in range(3) for row in (12, 28, 44)]
    second = extracted(study, "second.gpkg", SAMPLES=study.features(others))
    assert groups_in(study, INPUT=None, SAMPLES=merged(extracted(study, "a.gpkg"), second)) == 18


def test_one_polygon_on_two_dates_is_one_group_whatever_its_ids(study):
    later = {"INPUT": study.raster(counts() + 30, names=NAMES)}
    later["SAMPLES"] = study.features(SHAPES[::-1], LABELS[::-1])
    both = merged(extracted(study, "a.gpkg"), extracted(study, "b.gpkg", **later))
    assert groups_in(study, INPUT=None, SAMPLES=both) == 9


def test_a_layer_dissolved_by_class_can_be_validated(study):
    parts = [",".join(shape[8:] for shape in SHAPES[at : at + 3]) for at in (0, 3, 6)]
    dissolved = study.features([f"MULTIPOLYGON ({part})" for part in parts], list(COVERS))
    assert groups_in(study, SAMPLES=dissolved) == 9


@pytest.mark.parametrize(
    ("shapes", "remark"),
    [
        (SHAPES, "agreement with the training data, not its accuracy"),
        ([box(20 * c + 4, row, 4, 12) for c in range(3) for row in (4, 20, 36)], "About 3.% of"),
        ([box(20 * c + 12, row, 4, 4) for c in range(3) for row in (4, 20, 36)], None),
    ],
    ids=["the same", "partly", "others"],
)
def test_assessing_on_the_training_polygons_is_not_called_accuracy(study, shapes, remark):
    study.train()
    study.apply()
    report = study.folder / "report.html"
    options = {"SAMPLES": study.features(shapes), "FIELD": "cover", "OUTPUT_REPORT": report}
    log = study.run("assessaccuracy", INPUT=study.map, **options).log
    for text in (log, report.read_text()):
        assert re.search(remark, text) if remark else "training data" not in text
    assert ("<h1>Accuracy" in report.read_text()) == (shapes is not SHAPES)


def test_a_class_named_unclassified_is_refused_unless_it_is_ignored(study):
    samples = study.features(labels=[*LABELS[:6], *["unclassified "] * 3])
    with refused("A class is named Unclassified"):
        study.train(SAMPLES=samples)
    study.train(SAMPLES=samples, IGNORE_VALUES="Unclassified")
    assert len(load_model(study.model).link.classes) == 2
