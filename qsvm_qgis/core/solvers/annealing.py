"""A solver at work on a fit: seeds for its calls, and a record of what it did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import BudgetSpent, Solver
from qsvm_qgis.core.solvers.chance import AnswerSample
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions

# When a QPU's budget ends, the model so far is delivered if it has cost much (100 calls are about
# 2 s) and is well on its way. A duality gap starts at 1, and swings by about 0.3 as it falls.
_COSTLY_CALLS, _USABLE_GAP = 100, 0.8


@dataclass
class AnnealingLog:
    """
    qubos, largest, energies: of the model's own QUBOs. An energy is the lowest found; for
        `joint`, the change in the objective
    fold_qubos: those that the same solver answered for the validation folds
    gaps: for `joint`, after each round, (QUBOs so far, the worst relative duality gap)
    unconverged: the machines of `joint` that stopped short of the tolerance
    cut_short: whether the QPU's budget ended the rounds
    facts: what the solver itself reports
    model_from, figures_from: what solved the model's QUBOs, and what was validated, in words
    classical_part: what of the model is not the solver's work, in words
    is_on_own_samples: whether the figures are of the training samples, as they were worse
    """

    qubos: int = 0
    fold_qubos: int = 0
    largest: int = 0
    energies: list[float] = field(default_factory=list)
    gaps: list[tuple[int, float]] = field(default_factory=list)
    unconverged: int = 0
    cut_short: bool = False
    facts: dict[str, float | str] = field(default_factory=dict)
    model_from: str = ""
    figures_from: str = ""
    classical_part: str = ""
    is_on_own_samples: bool = False


class Subjects(NamedTuple):
    """What a call's QUBOs decide: the coefficients `chosen` (QUBOs, size) of their `machines`.

    Those change by `offsets` (QUBOs, size) plus the QUBO's own values; or, given `moves`
    (QUBOs, n, size), plus each value times its move. A machine has its `fit`, and for an export its
    `sides` and its coefficients `named`.
    """

    machines: Sequence[Any]
    chosen: np.ndarray
    offsets: np.ndarray
    moves: np.ndarray | None = None


class Answered(NamedTuple):
    """One call. `own` has the places of the model's QUBOs; `seconds` is by the solver's clock."""

    problems: DualProblems
    solutions: Solutions
    subjects: Subjects | None
    own: np.ndarray
    seconds: float


Watcher = Callable[[Answered], None]


class Annealing:
    """Given the fit that is `delivered`, it counts the QUBOs of any other fit as a fold's.

    A method may restate a fit in other features, so a fit is known by its array of targets.

    reads: those of each QUBO, call by call
    answers: a sample of them, kept where the solver needs a control
    """

    def __init__(
        self, solver: Solver, seed: int, watch: Watcher | None = None, delivered: Any = None
    ) -> None:
        self.solver = solver
        self.rng = np.random.default_rng(seed)
        self.log = AnnealingLog()
        self._watch, self._delivered = watch, delivered
        self.reads: list[int] = []
        self.answers = AnswerSample(seed)
        self._gaps_before_cut = 0
        self._spent: BudgetSpent | None = None

    def solve(
        self,
        problems: DualProblems,
        count: int,
        progress: Progress,
        subjects: Subjects | None = None,
    ) -> Solutions:
        if self._spent:
            return Solutions.unchanged(problems)
        seed, began = int(self.rng.integers(2**31)), self.solver.clock()
        try:
            solutions = self.solver.solve(problems, count, seed, progress)
        except BudgetSpent as error:
            if len(self.reads) < _COSTLY_CALLS or not self.log.gaps:
                raise
            self._spent, self.log.cut_short = error, True
            self._gaps_before_cut = len(self.log.gaps) - 1
            return Solutions.unchanged(problems)
        own = np.arange(len(problems))
        if subjects and self._delivered is not None:
            target = self._delivered.target
            own = own[[machine.fit.target is target for machine in subjects.machines]]
        self._record(Answered(problems, solutions, subjects, own, self.solver.clock() - began))
        return solutions

    def refuse_unusable(self) -> None:
        """After a fit: raises if the budget ended before some machine was well on its way."""
        gaps = self.log.gaps[self._gaps_before_cut :]
        if self._spent and max(gap for _, gap in gaps) > _USABLE_GAP:
            raise self._spent

    def _record(self, answered: Answered) -> None:
        problems, own, log = answered.problems, answered.own, self.log
        lowest = answered.solutions.energies[:, 0]
        if self.solver.needs_control:
            self.answers.add(problems, lowest, self.solver.reads_used)
        if problems.start is not None:
            lowest = lowest - problems.energies(problems.start[:, None])[:, 0]
        self.reads.append(self.solver.reads_used)
        log.qubos += len(own)
        log.fold_qubos += len(problems) - len(own)
        log.largest = max(log.largest, int(problems.sizes[own].max(initial=0)) * problems.bits)
        log.energies += lowest[own].tolist()
        if self._watch:
            self._watch(answered)
