"""The compact kernel: its centres, how many there are, and the models that it gives."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.expansion import CompactExpansion, WholeExpansion
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.modelfile import load_model, save_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.machines import ClassFit, Hyperparameters
from qsvm_qgis.core.training.methods.centrecount import count_centres
from qsvm_qgis.core.training.methods.nystrom import Basis, basis_of, k_means


def clouds(classes, bands, count, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    means = np.random.default_rng(9).normal(size=(classes, bands)) * 2.5 / bands**0.5
    return means[labels] + rng.normal(size=(count, bands)), labels


def checkers(squares, count, seed=0):
    points = np.random.default_rng(seed).uniform(-2, 2, size=(count, 2))
    return points, (np.floor((points + 2) * squares / 4).sum(axis=1) % 2).astype(int)


def fit_of(points, labels, gamma, c=5.0):
    return ClassFit(points, labels, np.ones(len(labels)), Hyperparameters(Kernel("rbf", gamma), c))


def random_pilot(seed, vectors=60):
    rng = np.random.default_rng(seed)
    classes, weights = np.sort(rng.integers(3, size=vectors)), rng.random((vectors, 3))
    points = rng.normal(size=(vectors, 4))
    return WholeExpansion(Kernel("rbf", 0.3), points, weights, np.zeros(3), classes)


@settings(max_examples=10)
@given(st.integers(0, 2**16), st.integers(1, 20))
def test_any_coefficients_collapse_exactly_onto_the_centres(seed, count):
    basis, rng = (
        Basis.spanning(random_pilot(seed), count, 0, Progress()),
        np.random.default_rng(seed),
    )
    samples, pixels, signed = rng.normal(size=(30, 4)), rng.normal(size=(9, 4)), rng.normal(size=30)
    kernel = basis.features(samples) @ basis.features(pixels).T
    expansion = basis.expansion(signed[None] @ basis.features(samples), np.zeros(1))
    np.testing.assert_allclose(expansion.decide(pixels)[0], signed @ kernel, atol=1e-8)
    assert np.all(np.sum(basis.features(pixels) ** 2, axis=1) <= 1)  # never above the whole kernel


def test_moving_the_centres_keeps_more_of_the_pilot_than_k_means():
    pilot = random_pilot(0, 200)
    vectors, weights = pilot.support_vectors, pilot.pair_weights()
    norm = np.trace(weights @ pilot.kernel.matrix(vectors, vectors) @ weights.T)

    def lost(centres):
        values = weights @ pilot.kernel.matrix(vectors, centres)
        captured = values @ np.linalg.solve(pilot.kernel.matrix(centres, centres), values.T)
        return 1 - np.trace(captured) / norm

    moved = Basis.spanning(pilot, 16, 0, Progress()).centres
    assert 0 < lost(moved) < 0.6 * lost(k_means(vectors, 16, 0))


def test_a_harder_boundary_gets_more_centres():
    smooth, intricate = (
        count_centres(fit_of(*checkers(squares, 1500), gamma), np.arange(1500), 0, Progress())
        for squares, gamma in ((2, 0.5), (7, 4.0))
    )
    assert smooth == 16 and 48 <= intricate <= 128


@pytest.mark.parametrize("groups", [np.arange(900), None], ids=["samples", "one polygon a class"])
def test_overlapping_classes_need_few_centres_and_lose_no_accuracy(groups, tmp_path):
    (spectra, labels), test = clouds(5, 6, 900), clouds(5, 6, 20_000, seed=1)
    options = {"C": 2, "gamma": 0.1, "validate": False}
    compact = QSVC(**options).fit(spectra, labels, labels if groups is None else groups)
    whole = QSVC(method="classical", **options).fit(spectra, labels)
    assert len(compact.support_vectors_) <= 48 and len(whole.support_vectors_) > 300
    assert compact.score(*test) > whole.score(*test) - 0.005 > 0.6
    save_model(compact.model_, tmp_path / "compact.qsvm")
    loaded = load_model(tmp_path / "compact.qsvm")
    assert np.array_equal(loaded.scores(test[0][:50]), compact.model_.scores(test[0][:50]))


def faint_classes(count, seed=0):
    """Spectra whose classes differ in a faint direction, under thirty strong ones that do not."""
    axes = np.linalg.qr(np.random.default_rng(5).normal(size=(100, 31)))[0].T
    rng = np.random.default_rng(seed)
    labels, amounts = rng.integers(3, size=count), rng.normal(size=(count, 31))
    amounts[:, -1] = 0.7 * (labels + rng.normal(0, 0.3, count))
    return amounts @ axes + rng.normal(0, 0.02, (count, 100)), labels


def test_wide_data_get_centres_on_a_few_axes_that_keep_a_faint_difference(tmp_path):
    (spectra, labels), test = faint_classes(600), faint_classes(10_000, seed=1)
    options = {"C": 5, "gamma": 0.002, "validate": False}
    compact = QSVC(**options).fit(spectra, labels)
    whole = QSVC(method="classical", **options).fit(spectra, labels)
    expansion = compact.model_.expansion
    assert expansion.size <= 96 < len(whole.support_vectors_) and len(expansion.axes) < 30
    assert compact.score(*test) > whole.score(*test) - 0.005 > 0.8

    save_model(compact.model_, tmp_path / "wide.qsvm")
    assert np.array_equal(load_model(tmp_path / "wide.qsvm").expansion.axes, expansion.axes)
    astray = replace(expansion, axes=expansion.axes[1:])
    save_model(replace(compact.model_, expansion=astray), tmp_path / "astray.qsvm")
    with pytest.raises(InputError, match="wrong axes"):
        load_model(tmp_path / "astray.qsvm")


def test_a_few_bands_with_many_faint_planes_get_centres():
    (bands, labels), (planes, _) = clouds(3, 3, 600), clouds(3, 32, 600)
    fit = fit_of(np.hstack([bands, planes / 32**0.5]), labels, 0.25)
    assert count_centres(fit, np.arange(600), 0, Progress()) <= 96


def test_a_regressor_is_compact_too():
    points, _ = checkers(2, 2600)
    target = np.sin(points[:, 0]) * points[:, 1] + np.random.default_rng(0).normal(0, 0.2, 2600)
    compact, whole = (
        QSVR(method=method, C=2, gamma=0.3, validate=False).fit(points[:600], target[:600])
        for method in ("joint", "classical")
    )
    assert isinstance(compact.model_.expansion, CompactExpansion)
    assert (
        compact.score(points[600:], target[600:]) > whole.score(points[600:], target[600:]) - 0.003
    )


@pytest.mark.parametrize(
    ("bands", "count", "options"),
    [(40, 300, {}), (4, 20, {}), (4, 300, {"kernel": "linear"}), (4, 300, {"method": "classical"})],
    ids=["a few dozen bands", "few", "linear", "classical"],
)
def test_the_whole_kernel_stays_where_a_compact_one_would_not_pay(bands, count, options):
    fitted = QSVC(C=2, gamma=0.05, validate=False, **options).fit(*clouds(3, bands, count))
    assert isinstance(fitted.model_.expansion, WholeExpansion)


def test_samples_that_repeat_give_no_more_centres_than_they_have_spectra():
    points, labels = clouds(2, 3, 6)
    fit = fit_of(np.repeat(points, 40, axis=0), np.tile([0, 1], 120), 0.3)
    basis = basis_of(replace(fit, hyper=replace(fit.hyper, centres=16)), 0, Progress())
    assert len(basis.centres) == len(labels) and np.isfinite(basis.features(points)).all()
