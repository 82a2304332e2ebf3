"""LABELS: a raster of labels in place of features."""

import numpy as np
import pytest

from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.geo.classmaps import labeltable
from tests.helpers.covers import COVERS, TRUTH
from tests.helpers.files import NORTH, WEST, read_features, read_raster
from tests.helpers.maps import legend_of, write_map
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

PATCHES = (np.isin(np.arange(48) % 16, range(4, 8))[:, None]) & np.isin(
    np.arange(60) % 20, range(4, 8)
)
DRAWN = (TRUTH * PATCHES).astype(np.uint8)
ALONE = {"SAMPLES": None, "FIELD": None}


def test_labels_give_the_model_of_the_same_polygons(study):
    study.train(SAMPLES=study.features(labels=np.repeat([1, 2, 3], 3).tolist()))
    by_polygons = load_model(study.model)
    study.train(LABELS=study.raster(DRAWN), **ALONE)
    by_labels = load_model(study.model)
    assert np.array_equal(by_labels.expansion.biases, by_polygons.expansion.biases)
    assert np.array_equal(read_raster(study.map), TRUTH)


def test_connected_regions_are_the_polygons_on_any_grid(study):
    finer = np.kron(DRAWN, np.ones((2, 2), np.uint8))
    labels = study.raster(finer, transform=(WEST, 5, 0, NORTH, 0, -5))
    rows, _ = study.extract(LABELS=labels, **ALONE)
    assert np.bincount([row["sample_id"] for row in rows]).tolist() == [0, *[16] * 9]


def test_a_legend_gives_the_names_and_makes_zero_a_class(study):
    classes = [MapClass(code, name, f"#00000{code}") for code, name in enumerate(COVERS)]
    labels = write_map(study.folder / "labels.tif", np.where(PATCHES, TRUTH - 1, 255), classes)
    study.train(LABELS=labels, **ALONE)
    assert legend_of(study.map)[:3] == [(c.code, c.name, c.colour) for c in classes]
    assert np.array_equal(read_raster(study.map), TRUTH - 1)


def test_a_map_is_assessed_on_labels_by_name_whatever_their_codes(study):
    study.train()
    classes = [MapClass(9 - code, name, "#000000") for code, name in enumerate(COVERS, 1)]
    truth = 9 - TRUTH
    truth[:12, :20] = 6  # a twelfth of the scene is crop on the map, and water on the ground
    labels = write_map(study.folder / "labels.tif", truth, classes)
    found = study.run(
        "assessaccuracy", INPUT=study.map, LABELS=labels, OUTPUT_REPORT=study.folder / "r.html"
    )
    assert found["OVERALL_ACCURACY"] == pytest.approx(11 / 12)


def test_a_regressor_learns_from_a_raster_of_values(study):
    values = np.where(PATCHES, TRUTH - 1.5, np.nan).astype(np.float32)
    study.regress(LABELS=study.raster(values), **ALONE)
    assert np.abs(read_raster(study.map) - (TRUTH - 1.5)).max() < 0.25


def test_a_wrong_region_is_outlined(study):
    drawn, outlined = DRAWN.copy(), study.folder / "wrong.gpkg"
    drawn[20:24, 4:8] = 3
    study.train(LABELS=study.raster(drawn), OUTPUT_CONTRADICTED=outlined, **ALONE)
    assert ("3", "1") in [(row["class"], row["predicted"]) for row in read_features(outlined)]


def test_of_too_many_labels_every_class_is_kept(study, monkeypatch):
    monkeypatch.setattr(labeltable, "MOST_PIXELS", 100)
    labels = np.tile(TRUTH[:2], (1, 30)).astype(np.uint8)  # eight squares, of up to 512 labels
    labels[1, -1] = 4
    given = {"INPUT": study.raster(labels * 10), "LABELS": study.raster(labels)}
    rows, log = study.extract(**given, **ALONE)
    assert {row["label"] for row in rows} == {1, 2, 3, 4} and len(rows) == 2 * (256 + 8)
    assert "2 of its 8 squares of 256 pixels are used" in log


def test_labels_that_cannot_serve_are_refused(study):
    for parameters, cause in (
        ({"LABELS": study.raster(DRAWN)}, "not both"),
        (ALONE, "Give either SAMPLES or a raster of LABELS"),
        ({"FIELD": None}, "Choose the FIELD"),
        ({"LABELS": study.raster(DRAWN * 0), **ALONE}, "only nodata and 0"),
        ({"LABELS": study.raster(DRAWN / 7), **ALONE}, "continuous values"),
        ({"LABELS": study.scene, **ALONE}, "has 4 bands"),
    ):
        with refused(cause):
            study.train(**parameters)
