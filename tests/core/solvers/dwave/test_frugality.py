"""Training on the fake service's noisy answers: what it costs, and what a small budget gives."""

from dataclasses import replace

import dimod
import numpy as np
import pytest

from qsvm_qgis.core import QSVR
from qsvm_qgis.core.errors import SolverError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, SolverSettings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.train import train
from tests.core.solvers.problems import ground_energies, svm_problems

LABELS = np.arange(600) % 2
POINTS = np.random.default_rng(0).normal(size=(600, 2)) + 2 * LABELS[:, None]
TASK = Classification((Band(1), Band(2)), 2, (MapClass(1, "a", "#000"), MapClass(2, "b", "#fff")))
ENSEMBLE = {"method": "ensemble", "base": 2, "bits": 2, "xi": 1, "subset_size": 10}


def trained(rows, solver="dwave", budget=10, reads=None, **given):
    log = []
    solver = SolverSettings(solver, reads, qpu_budget=budget)
    samples, settings = Samples.of(POINTS[:rows], LABELS[:rows]), Settings(c=3, gamma=0.5, **given)
    progress = Progress(info=log.append, warn=log.append)
    return train(TASK, samples, replace(settings, solver=solver), progress), log


def fresh_accuracy(training):
    return np.mean(training.model.scores(POINTS[200:]).argmax(axis=0) == LABELS[200:])


def estimate(log):
    (line,) = [line for line in log if line.startswith("Estimated QPU time")]
    return float(line.split()[3])


def test_small_qubos_share_an_anneal_whatever_their_scales(opened, sapi):
    problems, scales = svm_problems(5, size=6, bits=1), 10.0 ** np.arange(-4, 6, 2)
    problems = replace(
        problems,
        hessian=problems.hessian * scales[:, None, None],
        linear=problems.linear * scales[:, None],
        start=np.zeros((5, 6), int),
    )
    with opened() as solver:
        solver.solve(svm_problems(size=15), 1, 0, Progress())  # its large clique must not linger
        energies = solver.solve(problems, 1, 0, Progress()).energies[:, 0]
    assert energies / scales == pytest.approx(ground_energies(problems) / scales)
    assert len(sapi.problems) == 2


def test_joint_matches_local_in_the_estimated_time_and_less_gives_an_honest_model(
    sapi, monkeypatch
):
    (local, _), (whole, log) = trained(100, "local"), trained(100)
    assert fresh_accuracy(whole) == pytest.approx(fresh_accuracy(local), abs=0.02)
    assert fresh_accuracy(whole) > 0.85 and not whole.log.unconverged
    assert estimate(log) == pytest.approx(sapi.seconds_charged, rel=0.4)
    assert whole.log.qubos + whole.log.fold_qubos > 3 * len(sapi.problems)

    monkeypatch.setattr("qsvm_qgis.core.solvers.annealing.COSTLY_CALLS", 5)
    short, log = trained(100, budget=0.6 * sapi.seconds_charged, seed=1)
    assert short.log.cut_short and any("QPU_BUDGET ended the training" in line for line in log)
    assert short.held_out.score()[0] == pytest.approx(fresh_accuracy(short), abs=0.07)
    assert fresh_accuracy(short) > 0.85


def test_an_ill_conditioned_regression_takes_few_rounds():
    """A large C and a wide kernel take the most rounds, and each round is a submission."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 3))
    values = np.sin(points[:, 0]) + points[:, 1] + rng.normal(0, 0.3, 200)
    fitted = QSVR(solver=dimod.ExactSolver(), C=10, gamma=0.06, validate=False).fit(points, values)
    assert fitted.score(points, values) > 0.9
    assert fitted.n_qubos_ < 150  # under 3 s of QPU time


def test_an_ensemble_that_cannot_afford_folds_is_judged_on_groups_kept_out_of_it(sapi):
    training, log = trained(500, budget=1.5, reads=20, **ENSEMBLE)
    held = training.held_out.samples
    assert (len(training.samples), len(held)) == (400, 100)
    assert not set(held.origin) & set(training.samples.origin)
    predicted = training.model.scores(held.spectra).argmax(axis=0)
    assert np.array_equal(predicted, training.held_out.predicted)
    assert any("trained on 400 of the 500 samples" in line for line in log)
    assert estimate(log) == pytest.approx(sapi.seconds_charged, rel=0.02)


@pytest.mark.parametrize("budget", [0.03, 0.15], ids=["no fit", "one fold of few groups"])
def test_an_ensemble_that_is_certain_to_pass_the_budget_spends_nothing(sapi, budget):
    with pytest.raises(SolverError, match="Raise QPU_BUDGET"):
        trained(50, budget=budget, reads=20, **ENSEMBLE)
    assert not sapi.problems
