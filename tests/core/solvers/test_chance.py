"""The test of a solver's energies against those of random reads."""

import numpy as np
import pytest

from qsvm_qgis.core.errors import Cancelled
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.chance import AnswerSample
from tests.core.solvers.problems import ground_energies, svm_problems


def judged(problems, energies, reads, progress=None):
    sample = AnswerSample(0)
    sample.add(problems, energies, reads)
    return sample.against_chance(progress or Progress())


def random_energies(problems, reads, seed):
    shape = (len(problems), reads, problems.linear.shape[1])
    codes = np.random.default_rng(seed + 1).integers(2**problems.bits, size=shape)
    return problems.energies(codes).min(axis=1)


def test_noise_lies_at_one_and_does_not_beat_chance():
    problems = svm_problems(40, size=8, bits=1)
    chances = [judged(problems, random_energies(problems, 25, seed), 25) for seed in range(12)]
    assert np.mean([chance.distance for chance in chances]) == pytest.approx(1, abs=0.15)
    assert all(chance.beatable and not chance.beaten for chance in chances)


@pytest.mark.parametrize(("qubos", "size", "bits"), [(150, 8, 1), (1, 8, 2)])
def test_optima_lie_at_zero_and_beat_it(qubos, size, bits):
    problems = svm_problems(qubos, size, bits)
    chance = judged(problems, ground_energies(problems), 5)
    assert (chance.qubos, chance.distance, chance.beaten) == (min(qubos, 100), 0, True)


def test_a_solver_that_is_only_somewhat_better_lies_between():
    problems = svm_problems(60, size=8, bits=2)
    chance = judged(problems, random_energies(problems, 100, 0), 10)
    assert chance.beaten and 0.1 < chance.distance < 0.7


def test_qubos_that_random_reads_solve_can_test_no_solver():
    problems = svm_problems(20, size=2, bits=1)
    chance = judged(problems, ground_energies(problems), 200)
    assert np.isnan(chance.distance) and not chance.beatable and not chance.beaten


def test_it_can_be_cancelled():
    with pytest.raises(Cancelled):
        judged(svm_problems(), np.zeros(1), 10_000, Progress(is_cancelled=lambda: True))
