"""Solvers that stand in for one that has worked: with its recorded answers, or with random ones."""

from collections.abc import Iterable, Sequence

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing, Answered
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions


class _StandIn(Solver):
    """It is asked for QUBOs of the same form as `original` was."""

    def __init__(self, original: Solver) -> None:
        self._original = original
        self.needs_small_qubos = original.needs_small_qubos

    def capacity(self, progress: Progress) -> int | None:
        return self._original.capacity(progress)


class _Replay(_StandIn):
    """Past its answers it changes nothing."""

    def __init__(self, original: Solver, answers: Iterable[Solutions]) -> None:
        super().__init__(original)
        self._answers = iter(answers)

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        return next(self._answers, None) or Solutions.unchanged(problems)


class _RandomReads(_StandIn):
    """`reads` has those of each call. Further calls take the last."""

    def __init__(self, original: Solver, reads: Sequence[int]) -> None:
        super().__init__(original)
        self._reads = iter(reads)

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        from qsvm_qgis.core.solvers.samplers import DimodSolver, random_recipe  # loads Ocean

        self.reads_used = next(self._reads, self.reads_used)
        return DimodSolver(random_recipe(), self.reads_used).solve(problems, count, seed, progress)


def replaying(original: Solver, answers: Sequence[Solutions]) -> Annealing:
    """To see the model that a solver had part of the way."""
    return _ending_after(len(answers), _Replay(original, answers), 0)


def random_control(finished: Annealing, seed: int) -> Annealing:
    """To repeat a fit with as many random reads of each QUBO. Its seed gives it the same subsets.

    Where a budget ended the fit, the control gets no more rounds than that had.
    """
    solver = _RandomReads(finished.solver, finished.reads)
    if finished.log.cut_short:
        return _ending_after(len(finished.reads), solver, seed)
    return Annealing(solver, seed)


def _ending_after(calls: int, solver: Solver, seed: int) -> Annealing:
    """Its fit ends with that call, as one does whose budget has run out."""

    def stop_at_last(call: Answered) -> None:
        annealing.log.cut_short = len(annealing.reads) >= calls

    annealing = Annealing(solver, seed, stop_at_last)
    return annealing
