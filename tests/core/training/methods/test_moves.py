import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.training.methods.steppers import MoveStepper, Subset, best_moves
from tests.core.solvers.problems import svm_problems


def state(seed, size):
    """Coefficients at either bound and between them; the last is padding."""
    rng = np.random.default_rng(seed)
    problems = svm_problems(3, size, seed=seed)
    upper = rng.uniform(0.5, 5, size=(3, size)) * (np.arange(size) < size - 1)
    values = upper * np.clip(rng.uniform(-0.5, 1.5, size=upper.shape), 0, 1)
    gradient = problems.linear + (problems.hessian @ values[..., None])[..., 0]
    return problems.hessian, gradient, values, upper


def objective_change(hessian, gradient, change):
    return np.sum(change * (gradient + 0.5 * (change[:, None] @ hessian)[:, 0]), axis=1)


@given(st.integers(0, 2**16), st.integers(2, 30))
def test_each_move_gains_alone_and_any_set_of_them_keeps_the_bounds(seed, size):
    hessian, gradient, values, upper = state(seed, size)
    moves = best_moves(hessian, gradient, values, upper)
    assert np.count_nonzero(moves, axis=1).max() <= 1
    assert np.count_nonzero(moves, axis=2).max() <= 2
    moved = values + moves.sum(axis=1)
    assert np.all((moved >= -1e-12) & (moved <= upper + 1e-12))
    for move in moves.transpose(1, 0, 2):
        assert np.array_equal(objective_change(hessian, gradient, move) < 0, move.any(axis=1))


@given(st.integers(0, 2**16), st.integers(2, 30))
def test_a_qubos_energy_is_the_change_in_the_objective(seed, size):
    hessian, gradient, values, upper = state(seed, size)
    subset = Subset(np.arange(3), np.indices(values.shape)[1], hessian, gradient, values, upper)
    annealing = Annealing(LocalAnnealer(), seed)
    change = MoveStepper([None] * 3)(subset, annealing, Progress())
    assert annealing.log.energies == pytest.approx(objective_change(hessian, gradient, change))
    assert max(annealing.log.energies) <= 0
