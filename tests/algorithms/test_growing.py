"""A classifier of few samples also learns from similar pixels around them."""

import json
import zipfile

import numpy as np
import pytest

from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.jobs import train as training_job
from tests.helpers import fields
from tests.helpers.fields import CORNERS, LABELS, SHAPES, SIDE, TRUTH
from tests.helpers.files import box, read_raster

GROWN = "similar pixels around the samples"
DRAWN = np.zeros(TRUTH.shape, bool)
for left, top in CORNERS:
    DRAWN[top : top + 4, left : left + 4] = True


def train(study, values=None, shapes=SHAPES, labels=LABELS, **parameters):
    scene = study.raster(fields.scene() if values is None else values)
    return study.train(INPUT=scene, SAMPLES=study.features(shapes, labels), **parameters)


def test_small_samples_learn_the_range_of_their_cover(study):
    """One cover is even. The other varies smoothly, and was drawn only where it is brightest."""
    rows, columns = np.mgrid[:40, :60]
    clean = np.where(columns < 30, 107 + 23 * np.cos(rows * np.pi / 10), 55)
    values = np.random.default_rng(0).normal(clean, 2, (2, 40, 60)).astype(np.float32)
    shapes = [box(x, y, 2, 2) for x in (5, 20, 40, 52) for y in (0, 19)]
    labels, right = ["hills"] * 4 + ["plain"] * 4, []
    for most in (16, None):  # at the limit there is no room to grow
        train(study, values, shapes, labels, MAX_SAMPLES=most, SMOOTHING="off")
        right.append(np.mean(read_raster(study.map) == 1 + (columns >= 30)))
    assert 1 - right[1] < 0.75 * (1 - right[0])


def test_grown_pixels_are_free_unmasked_ground_of_the_same_cover(study):
    values, kept = fields.scene(), np.broadcast_to(np.arange(SIDE) != 9, TRUTH.shape)
    values[:, 40] = np.nan
    path, mask = study.folder / "qubos.zip", study.raster(kept[None].astype(np.uint8))
    outcome = train(study, values, METHOD="joint", MASK=mask, OUTPUT_QUBOS=path)
    with zipfile.ZipFile(path) as archive:
        samples = json.loads(archive.read("index.json"))["samples"]
    grown = [sample for sample in samples if sample["grown"]]
    _, rows, columns = np.transpose([sample["pixel"] for sample in grown])
    assert len(set(zip(rows, columns, strict=True))) == len(grown) == 450 and GROWN in outcome.log
    assert not DRAWN[rows, columns].any() and 9 not in columns and 40 not in rows
    assert np.mean(TRUTH[rows, columns] == [sample["target"] for sample in grown]) > 0.98
    assert load_model(study.model).about["samples"] == len(samples) - 450


def test_folds_grow_only_their_own_samples_and_score_only_drawn_ones(study, monkeypatch):
    results, real = [], training_job.train

    def watched(*given, **named):
        results.append(real(*given, **named))
        return results[0]

    monkeypatch.setattr(training_job, "train", watched)
    train(study)
    [training] = results
    assert len(training.samples) == len(training.held_out.samples) == DRAWN.sum()
    for fold in training.folds:
        assert fold.prepared.grown > 150
        assert not set(fold.prepared.samples.origin) & set(fold.unseen.origin)
    fit = training.prepared.fit
    assert np.bincount(fit.target, fit.weights) == pytest.approx([6 * 16] * 3)


@pytest.mark.parametrize(
    "parameters",
    [
        {"METHOD": "multiclass", "READS": 2},
        {"METHOD": "joint", "SOLVER": "neal", "C": 0.01, "READS": 2},
        {"NEIGHBOURHOOD": True},
        {"MAX_SAMPLES": 16},
    ],
)
def test_nothing_grows_for_the_papers_other_solvers_or_a_full_class(study, parameters):
    assert GROWN not in study.train(OUTPUT=None, **parameters).log
