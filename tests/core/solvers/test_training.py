"""Both tasks and the methods, with nothing changed but the solver."""

from functools import cache

import numpy as np
import pytest

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.errors import SolverError

METHODS = ("joint", "ensemble")
POINTS = np.random.default_rng(0).uniform(-1, 1, size=(160, 2))
LABELS = np.digitize(POINTS.sum(axis=1), [-0.4, 0.4])
VALUES = np.sin(2 * POINTS[:, 0]) + POINTS[:, 1]
QUICK = {"gamma": 0.5, "validate": False}


@cache
def score(estimator, method, solver):
    target, rows = (LABELS, 45) if estimator is QSVC else (VALUES, 15)
    settings = {"C": 1, "topology": "chimera", **QUICK}
    if method == "ensemble":  # the calibration is slow, and the same for every solver
        settings |= {"base": 2, "bits": 2, "xi": 1}
    fitted = estimator(method=method, solver=solver, **settings)
    return fitted.fit(POINTS[:rows], target[:rows]).score(POINTS[rows:], target[rows:])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("solver", ["neal", "tabu", "sqa", "dwave", "dwave-emulated"])
@pytest.mark.parametrize("estimator", [QSVC, QSVR], ids=["svc", "svr"])
def test_a_solver_scores_near_the_local_one(sapi, estimator, solver, method):
    scores = [score(estimator, method, name) for name in ("local", solver)]
    # The fake service flips single qubits, so its answers are poor; `ensemble` takes them as is.
    noisy = (solver, method) == ("dwave", "ensemble")
    assert scores[0] > 0.7
    # A constant answer has an accuracy of at most 0.38, and an R² of at most 0.
    assert scores[1] > (0.6 if noisy else scores[0] - 0.1)
    assert bool(sapi.problems) == (solver == "dwave")


@pytest.mark.parametrize("solver", ["neal", "tabu", "sqa", "dwave-emulated"])
def test_multiclass_runs_on_a_solver(solver):
    settings = {"subset_size": 9, "solutions": 10, "reads": 25, "topology": "chimera", "gamma": 1}
    fitted = QSVC(method="multiclass", solver=solver, validate=False, **settings)
    assert fitted.fit(POINTS[:60], LABELS[:60]).score(POINTS[60:], LABELS[60:]) > 0.7


def test_joint_goes_on_after_its_budget_ran_out_and_ends_as_if_unbroken(
    sapi, monkeypatch, tmp_path
):
    def fit(**settings):
        return QSVC(solver="dwave", C=1, **QUICK, **settings).fit(POINTS[:40], LABELS[:40] > 0)

    with pytest.raises(SolverError, match="QPU_BUDGET"):
        fit(qpu_budget=0.02)
    sent_before = len(sapi.problems)
    resumed = fit()
    assert 0 < sent_before < len(sapi.problems) == resumed.n_qubos_
    assert any((tmp_path / "cache" / "qsvm_qgis" / "qpu-answers").iterdir())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert np.array_equal(fit().decision_function(POINTS), resumed.decision_function(POINTS))


@pytest.mark.parametrize("method", METHODS)
def test_emulated_pegasus_is_within_two_points_of_local_on_im16(data, method):
    table = np.loadtxt(data / "hyperlabelme" / "Im16.txt", skiprows=6, delimiter=",")
    train, test = np.split(np.random.default_rng(0).permutation(table[table[:, 0] > 0]), 2)
    local = QSVC(method=method, validate=False).fit(train[:, 1:], train[:, 0])
    hyper = local.model_.about["hyperparameters"]  # tuning is the same for every solver
    tuned = {"C": local.C_, "gamma": local.gamma_}
    if method == "ensemble":
        tuned |= {"xi": hyper["xi"], **hyper["encoding"]}
    emulated = QSVC(method=method, solver="dwave-emulated", validate=False, **tuned)
    emulated.fit(train[:, 1:], train[:, 0])
    scores = [each.score(test[:, 1:], test[:, 0]) for each in (emulated, local)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
