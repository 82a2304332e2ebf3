"""What every solver must do."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from qsvm_qgis.core.defaults import SOLVERS
from qsvm_qgis.core.errors import Cancelled
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dual import bit_table
from tests.core.solvers.problems import ground_energies, svm_problems, threads_left_since


@pytest.fixture(params=SOLVERS)
def name(request):
    return request.param


@pytest.fixture
def solver(opened, name):
    with opened(name, topology="chimera") as solver:
        yield solver


# Random bits find no optimum, but for that they must behave as any solver does.
searches = pytest.mark.parametrize("name", [name for name in SOLVERS if name != "random"])


@searches
def test_tiny_problems_reach_their_exact_ground_states(solver):
    for size, bits, base in [(1, 1, 2), (2, 1, 2), (4, 2, 2), (3, 3, 2), (4, 2, 3), (8, 1, 2)]:
        problems = svm_problems(3, size, bits, base, seed=size)
        solutions = solver.solve(problems, 1, 0, Progress())
        assert solutions.energies[:, 0] == pytest.approx(ground_energies(problems))


def test_solutions_are_distinct_and_ranked_by_the_qubos_own_energy(solver):
    problems = svm_problems(2, size=8, bits=3)
    solutions = solver.solve(problems, 5, 0, Progress())
    assert solutions.codes.shape == (2, 5, 8)
    for index, (codes, energies) in enumerate(
        zip(solutions.codes, solutions.energies, strict=True)
    ):
        bits = bit_table(3)[codes].reshape(5, -1)
        assert len(np.unique(bits, axis=0)) == 5
        assert energies == pytest.approx(np.sum(bits @ problems.qubo(index) * bits, axis=1))
        assert np.all(np.diff(energies) >= 0)


def test_solutions_that_do_not_exist_have_infinite_energy(solver):
    energies = solver.solve(svm_problems(size=2, bits=1), 6, 0, Progress()).energies[0]
    assert np.isfinite(energies[0])
    assert np.isinf(energies[4:]).all()


@searches
def test_padding_stays_zero(solver):
    problems = svm_problems(2, size=5)
    problems.weights[1, 3:] = 0
    solutions = solver.solve(problems, 1, 0, Progress())
    assert not solutions.codes[1, :, 3:].any()
    assert solutions.energies[:, 0] == pytest.approx(ground_energies(problems))


def test_a_poor_start_is_improved(solver):
    problems = replace(svm_problems(2, size=6), start=np.tile([3, 0], (2, 3)))
    solutions = solver.solve(problems, 1, 0, Progress())
    assert np.all(solutions.energies < problems.energies(problems.start[:, None]))


@searches
def test_the_scale_of_a_problem_does_not_matter(solver):
    problems = svm_problems()
    for scale in (1e-9, 1e6):
        scaled = replace(problems, hessian=problems.hessian * scale, linear=problems.linear * scale)
        energy = solver.solve(scaled, 1, 0, Progress()).energies[:, 0]
        assert energy / scale == pytest.approx(ground_energies(problems))


def test_a_seed_gives_the_same_solutions_on_any_number_of_threads(opened, name, monkeypatch):
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("QSVM_THREADS", threads)
        with opened(name, topology="chimera") as solver:
            found.append(solver.solve(svm_problems(2, 8, 3), 10, 2**31 - 1, Progress()).codes)
    assert np.array_equal(*found)


def test_cancelling_raises_and_leaves_no_thread(opened, name):
    before, checks = threading.enumerate(), iter(range(8))
    progress = Progress(is_cancelled=lambda: next(checks, None) is None)
    with pytest.raises(Cancelled), opened(name, topology="chimera", reads=2000) as solver:
        solver.solve(svm_problems(3, 8, 3), 1, 0, progress)
    assert not threads_left_since(before)
