"""Whether a solver's answers are better than random bits, judged by their energies.

Accuracy cannot always tell: the classical steps of a method make a fair model of any answers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dual import DualProblems, bit_table
from qsvm_qgis.core.solvers.local import LocalAnnealer

_MOST_QUBOS = 100  # enough to measure the distance to about a tenth, even for pure noise
_RIVALS, _LEAST_RIVALS = 2000, 19  # random solvers to compare with: in all, and for each QUBO
_SIGNIFICANCE, _SHUFFLES = 0.001, 20_000
_CELLS = 500_000  # random coefficients between checks for a cancel
_MOST_ENUMERATED = 10  # every state is tried for a QUBO of up to this many variables
_ROUNDING = 1e-9  # as a share of a QUBO's range of energies


class _Answer(NamedTuple):
    """One QUBO, the lowest energy that the solver found, and the reads that it took."""

    problem: DualProblems
    energy: float
    reads: int


@dataclass(frozen=True)
class Chance:
    """
    qubos: how many were tested
    distance: the solver's energies on a scale where the best known are 0, and the best of as many
        random reads are 1. NaN if random reads always find the best
    beaten: whether random reads would do as well less than once in a thousand runs
    beatable: whether the best known answers would pass that test
    """

    qubos: int
    distance: float
    beaten: bool
    beatable: bool


class AnswerSample:
    """A random sample of a run's QUBOs, with their answers. Its memory is bounded."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._answers: list[_Answer] = []
        self._seen = 0

    def add(self, problems: DualProblems, energies: np.ndarray, reads: int) -> None:
        """Reservoir sampling. `energies` has the lowest that was found for each problem."""
        for index, energy in enumerate(energies.tolist()):
            self._seen += 1
            answer = _Answer(problems[np.array([index])], energy, reads)
            if len(self._answers) < _MOST_QUBOS:
                self._answers.append(answer)
                continue
            place = int(self._rng.integers(self._seen))
            if place < _MOST_QUBOS:
                self._answers[place] = answer

    def against_chance(self, progress: Progress) -> Chance | None:
        """A permutation test, paired by QUBO. None if no QUBO was sent.

        A solver of pure noise is just one more random rival, so its rank among them is uniform.
        """
        answers = self._answers
        if not answers:
            return None
        count = max(_RIVALS // len(answers), _LEAST_RIVALS)
        # (QUBOs, 1 + rivals), with the solver first.
        energies = np.array(
            [[each.energy, *self._rivals(each, count, progress)] for each in answers]
        )
        best = np.minimum(energies.min(axis=1), _best_known(answers, progress))
        excess = energies - best[:, None]
        excess[excess <= _ROUNDING * np.abs(energies).max(axis=1, keepdims=True)] = 0
        # Each QUBO counts alike, though the energies of `joint` shrink a millionfold as it ends.
        scales = excess.mean(axis=1, keepdims=True)
        excess /= np.where(scales > 0, scales, 1)

        own = excess[:, 0].sum()
        random = excess[:, 1:].mean(axis=1).sum()
        shuffled = sum(self._rng.choice(row, _SHUFFLES) for row in excess)
        return Chance(
            len(answers),
            float(own / random) if random else np.nan,
            beaten=bool(np.mean(shuffled <= own + _ROUNDING) < _SIGNIFICANCE),
            beatable=bool(np.mean(shuffled <= _ROUNDING) < _SIGNIFICANCE),
        )

    def _rivals(self, answer: _Answer, count: int, progress: Progress) -> np.ndarray:
        """(count,): each the lowest energy of as many random reads as the solver took."""
        problem, size = answer.problem, answer.problem.linear.shape[1]
        total, step = count * answer.reads, _CELLS // size
        energies = []
        for done in range(0, total, step):
            progress.check()
            codes = self._rng.integers(2**problem.bits, size=(1, min(step, total - done), size))
            energies.append(problem.energies(codes)[0])
        return np.concatenate(energies).reshape(count, -1).min(axis=1)


def _best_known(answers: list[_Answer], progress: Progress) -> np.ndarray:
    """Each QUBO's lowest energy: of all its states if they are few, or else as `local` finds it."""
    shapes = [answer.problem.weights.shape[1:] for answer in answers]
    lowest = np.empty(len(answers))
    for size, bits in set(shapes):
        rows = [row for row, shape in enumerate(shapes) if shape == (size, bits)]
        batch = DualProblems.joined([answers[row].problem for row in rows])
        if size * bits <= _MOST_ENUMERATED:
            energies = batch.energies(batch.codes(bit_table(size * bits))[None])
        else:
            energies = LocalAnnealer().solve(batch, 1, 0, progress).energies
        lowest[rows] = energies.min(axis=1)
    return lowest
