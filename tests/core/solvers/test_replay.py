import dimod
import numpy as np
import pytest

from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.solvers.replay import random_control, replaying
from qsvm_qgis.core.solvers.samplers import DimodSolver, Recipe
from qsvm_qgis.core.training.machines import Hyperparameters, ValueFit
from qsvm_qgis.core.training.methods import method_named

POINTS = np.random.default_rng(0).uniform(-2, 2, size=(80, 2))
VALUES = np.sin(POINTS).sum(axis=1)
FIT = ValueFit(POINTS, VALUES, np.ones(80), Hyperparameters(Kernel("rbf", 0.3), 5.0))


def estimates(annealing):
    [expansion] = method_named("joint").train([FIT], Settings(), annealing, Progress())
    return expansion.decide(POINTS)[0]


@pytest.mark.parametrize("solver", [LocalAnnealer(), DimodSolver(Recipe(dimod.ExactSolver()))])
def test_replaying_every_answer_gives_the_model_and_fewer_an_earlier_one(solver):
    answers = []
    finished = estimates(Annealing(solver, 3, lambda call: answers.append(call.solutions)))
    assert np.array_equal(estimates(replaying(solver, answers)), finished)
    early = estimates(replaying(solver, answers[:1]))
    assert 1.3 * np.std(finished - VALUES) < np.std(early - VALUES)


def test_a_control_takes_the_solvers_reads_and_no_more_rounds_than_a_budget_left_it():
    finished = Annealing(DimodSolver(Recipe(dimod.ExactSolver()), reads=7), 3)
    estimates(finished)
    free = random_control(finished)
    finished.log.cut_short = True
    limited = random_control(finished)
    for control in (free, limited):
        estimates(control)
    assert set(free.reads) == {7} and len(free.reads) > len(finished.reads)
    assert limited.reads == finished.reads
