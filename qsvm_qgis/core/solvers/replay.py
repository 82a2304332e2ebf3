"""Repeating a solver's run: with its recorded answers, or with random ones."""

from collections.abc import Sequence

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions


class _StandIn(Solver):
    """Takes QUBOs of the same form as `original`. After its `answers`, it gives random ones.

    reads: the number of random reads in each call. Further calls use the last number
    """

    def __init__(
        self, original: Solver, answers: Sequence[Solutions] = (), reads: Sequence[int] = ()
    ) -> None:
        self._original, self._answers, self._reads = original, iter(answers), iter(reads)
        self.needs_small_qubos = original.needs_small_qubos

    def capacity(self, progress: Progress) -> int | None:
        return self._original.capacity(progress)

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        if recorded := next(self._answers, None):
            return recorded
        from qsvm_qgis.core.solvers.samplers import DimodSolver, random_recipe  # loads Ocean

        self.reads_used = next(self._reads, self.reads_used)
        return DimodSolver(random_recipe(), self.reads_used).solve(problems, count, seed, progress)


def replaying(original: Solver, answers: Sequence[Solutions]) -> Annealing:
    """Training with this gives the model as it stood after these answers."""
    return Annealing(_StandIn(original, answers), 0, max_calls=len(answers))


def random_control(finished: Annealing) -> Annealing:
    """Training with this repeats a run on the same subsets, with as many reads, all random.

    If the budget ended that run, the control stops after the same number of calls.
    """
    max_calls = len(finished.reads) if finished.log.cut_short else None
    solver = _StandIn(finished.solver, reads=finished.reads)
    return Annealing(solver, finished.seed, max_calls=max_calls)
