from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from qsvm_qgis.core import QSVC, QSVR, defaults
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.training.machines import ClassFit, Hyperparameters
from qsvm_qgis.core.training.methods.ensemble import solution_shares, split_pair
from qsvm_qgis.core.training.methods.ensemblesearch import average_precisions


def subsets(first, second, size):
    target = np.repeat([0, 1], [first, second])
    fit = ClassFit(
        np.zeros((len(target), 1)),
        target,
        np.ones(len(target)),
        Hyperparameters(Kernel("rbf"), 1),
    )
    return split_pair(fit.machines()[0], size, np.random.default_rng(0))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(2, 60))
def test_subsets_fit_hold_both_classes_and_leave_nothing_out(first, second, size):
    parts = subsets(first, second, size)
    rows = np.concatenate([part.rows for part in parts])
    assert set(rows) == set(range(first + second))
    assert all(len(part.rows) <= size and set(part.signs) == {1, -1} for part in parts)
    assert np.ptp([np.sum(part.signs > 0) for part in parts]) <= 1
    if min(first, second) >= len(parts):
        assert len(rows) == first + second


def test_the_six_combinations_weigh_as_the_paper_says():
    errors = np.array([[1.0, -1.0], [2.0, 2.0]])
    by_mse, by_cosh = np.array([1, 1 / 4]), 1 / np.log(np.cosh([1, 2]))
    expected = {
        "inverse-mse": by_mse,
        "softmax-mse": np.exp(by_mse),
        "inverse-log-cosh": by_cosh,
        "softmax-log-cosh": np.exp(by_cosh),
        "best": np.array([1, 0]),
        "mean": np.array([1, 1]),
    }
    assert set(expected) == set(defaults.COMBINATIONS)
    for name, merit in expected.items():
        assert solution_shares(errors, name) == pytest.approx(merit / merit.sum())


@pytest.mark.parametrize("combination", defaults.COMBINATIONS)
def test_a_perfect_solution_or_a_huge_error_breaks_no_weighting(combination):
    shares = solution_shares(np.array([[0.0, 0.0], [1e6, 1e6]]), combination)
    assert shares.sum() == pytest.approx(1) and shares[0] >= 0.5


@given(st.integers(0, 2**16))
def test_average_precision_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, decisions = np.r_[True, rng.random(20) < 0.4], rng.integers(5, size=(3, 21))
    expected = [average_precision_score(truth, row) for row in decisions]
    assert average_precisions(truth, decisions) == pytest.approx(expected)


def test_calibration_chooses_from_the_papers_grid_and_keeps_what_is_given():
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(200, 2))
    labels = np.hypot(*spectra.T) > 1.1
    fitted = QSVC(method="ensemble", xi=5, validate=False).fit(spectra, labels)
    hyper = fitted.model_.about["hyperparameters"]
    assert hyper["xi"] == 5 and hyper["encoding"]["base"] in (2, 3, 5, 10)
    assert fitted.gamma_ in (0.125, 0.25, 0.5, 1, 2, 4, 8)
    assert fitted.n_qubos_ == 5
    assert fitted.score(spectra, labels) > 0.9


def test_a_regressor_averages_subsets_beyond_one_qubo():
    spectra = np.random.default_rng(0).uniform(-2, 2, size=(110, 1))
    fitted = QSVR(method="ensemble", validate=False).fit(spectra, np.sin(spectra[:, 0]))
    assert fitted.n_qubos_ == 5
    assert fitted.model_.about["hyperparameters"]["encoding"] == {
        "base": 2.5,
        "bits": 3,
        "exponent": 2,
    }
    assert fitted.score(spectra, np.sin(spectra[:, 0])) > 0.95


@pytest.mark.parametrize(
    ("kernel", "seed"), [*product(["rbf"], range(2)), *product(["linear"], range(10))]
)
def test_a_rare_class_is_found_with_or_without_balancing(kernel, seed):
    balance = seed % 2 == 1
    labels = np.repeat([0, 1], [400, 12])
    spectra = np.random.default_rng(seed).normal(size=(412, 4)) + 3 * labels[:, None]
    settings = {"kernel": kernel, "balance": balance, "validate": False, "random_state": seed}
    predicted = QSVC(method="ensemble", **settings).fit(spectra, labels).predict(spectra)
    assert predicted[400:].sum() >= 11 and predicted[:400].sum() <= 4


def test_a_linear_ensemble_of_spectra_that_are_all_alike_has_a_finite_bias():
    fitted = QSVC(method="ensemble", kernel="linear", bits=2, base=2, xi=1, validate=False)
    spectra = np.tile([[0.0], [1.0]], (20, 1))
    assert np.isfinite(fitted.fit(spectra, np.arange(40) // 20).decision_function(spectra)).all()
