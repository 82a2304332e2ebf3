"""The single QUBO for all classes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import multiclass as benchmark
from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.solvers.dual import Encoding
from qsvm_qgis.core.training.machines import ClassFit, Hyperparameters
from qsvm_qgis.core.training.methods.multiclass import Subset, combined, typical_rows
from tests.helpers import covers
from tests.helpers.files import read_raster


def blobs(classes, each, seed=0, spread=0.25):
    """Classes around a circle."""
    labels = np.arange(classes).repeat(each)
    angles = 2 * np.pi * labels / classes
    centres = np.column_stack([np.cos(angles), np.sin(angles)]) * classes / 4
    return centres + np.random.default_rng(seed).normal(0, spread, centres.shape), labels


def fit_of(points, labels, hyper=None):
    hyper = hyper or Hyperparameters(Kernel("rbf", 1.0), 1.0)
    return ClassFit(points, labels, np.ones(len(labels)), hyper)


@given(
    classes=st.integers(2, 5),
    bits=st.integers(1, 3),
    kernel=st.sampled_from(["rbf", "linear"]),
    beta=st.floats(0.1, 10),
    mu=st.floats(0, 10),
    seed=st.integers(0, 1000),
)
def test_the_qubos_energy_is_the_penalised_objective(classes, bits, kernel, beta, mu, seed):
    rng, (points, labels) = np.random.default_rng(seed), blobs(classes, 3, seed)
    hyper = Hyperparameters(Kernel(kernel, 0.7), 1 / beta, mu, Encoding(bits=bits))
    rows = rng.permutation(len(labels))[:5]
    qubo = Subset(fit_of(points, labels, hyper), rows).problem().qubo(0)
    gram, own = hyper.kernel.matrix(points[rows], points[rows]), np.eye(classes)[labels[rows]]
    steps = 2.0 ** (np.arange(bits) + 1) / (2**bits - 1)

    def objective(state):
        tau = state.reshape(len(rows), classes, bits) @ steps - 1
        penalty = np.sum(tau.sum(axis=1) ** 2) + np.sum((1 - own) * tau)
        return np.sum(gram * (tau @ tau.T)) / 2 - beta * np.sum(own * tau) + mu * penalty

    constant = objective(np.zeros(len(qubo)))
    for state in rng.integers(2, size=(5, len(qubo))):
        assert state @ qubo @ state + constant == pytest.approx(objective(state), abs=1e-8)
    sample, label = np.divmod(np.arange(len(qubo)) // bits, classes)
    assert not qubo[(sample[:, None] != sample) & (label[:, None] != label)].any()


def test_the_model_takes_the_class_with_the_largest_sum_of_its_most_accurate_answers():
    points, labels = blobs(4, 20)
    subset = Subset(fit_of(points, labels), np.arange(0, 80, 10))
    right = 2 * subset.own_class - 1
    model = combined(subset, np.array([-right, right, np.roll(right, 1, axis=1)]), np.arange(80))
    anywhere = np.random.default_rng(1).uniform(-2, 2, (300, 2))
    sums = model.kernel.matrix(anywhere, points[subset.rows]) @ right
    assert np.array_equal(model.scores(anywhere).argmax(axis=0), sums.argmax(axis=1))


def test_the_subset_has_every_class_and_otherwise_follows_their_sizes():
    labels = np.repeat([0, 1, 2], [300, 100, 1])
    points = np.random.default_rng(0).normal(size=(len(labels), 2))
    rows = typical_rows(fit_of(points, labels), 25, 0)
    assert np.bincount(labels[rows]).tolist() == [18, 6, 1]
    assert len(typical_rows(fit_of(points[295:305], labels[295:305]), 25, 0)) == 10
    assert labels[typical_rows(fit_of(0 * points, labels), 25, 0)].tolist() == [0, 1, 2]


def test_its_saved_model_maps_as_it_was_trained(run, study):
    study.train(METHOD="multiclass")
    again = study.folder / "again.tif"
    run("classifyraster", INPUT=study.scene, MODEL=study.model, OUTPUT=again)
    assert np.array_equal(read_raster(again), read_raster(study.map))
    assert np.mean(read_raster(again) == covers.TRUTH) > 0.95


def test_twelve_classes_of_many_samples_need_no_settings():
    fitted = QSVC(method="multiclass", validate=False).fit(*blobs(12, 500))
    assert fitted.n_qubos_ == 1
    assert fitted.score(*blobs(12, 50, seed=1)) > 0.9


@pytest.mark.parametrize(
    ("estimator", "classes", "settings", "message"),
    [
        (QSVR, 3, {}, "cannot train a regressor"),
        (QSVC, 25, {}, "25 classes for METHOD=multiclass with 2 bits; the limit is 24"),
        (QSVC, 6, {"subset_size": 5}, "SUBSET_SIZE must be at least 6"),
        (QSVC, 6, {"subset_size": 101}, "1,212 variables a QUBO"),
    ],
)
def test_what_it_cannot_train_is_refused(estimator, classes, settings, message):
    with pytest.raises(InputError, match=message):
        estimator(method="multiclass", **settings).fit(*blobs(classes, 20))


def test_on_three_statlog_classes_it_beats_random_answers_over_ten_seeds(data):
    annealed, random = (
        benchmark.accuracies(benchmark.THREE_CLASSES, **benchmark.PAPERS_SIZE, **solver)
        for solver in ({"solver": "local"}, benchmark.RANDOM)
    )
    assert len(annealed) == 10
    assert np.sum(annealed > random) >= 9  # a sign test, at 1%
    assert annealed.min() > 0.85
