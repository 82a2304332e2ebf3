"""A solver's run during one training: the seeds of its calls, and a record of what it did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import BudgetSpent, Solver
from qsvm_qgis.core.solvers.chance import AnswerSample
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions

# If a QPU's budget runs out, the unfinished model is kept only after this many calls (about 2 s),
# and only if every duality gap, which starts at 1, has been below this.
COSTLY_CALLS, _USABLE_GAP = 100, 0.8


@dataclass
class AnnealingLog:
    """
    qubos, largest, energies: of the model's own QUBOs. Each energy is the lowest found or, for
        `joint`, the change in the objective
    fold_qubos: the number that the same solver answered for the validation folds
    gaps: for `joint`, after each pass: (QUBOs so far, the worst relative duality gap)
    unconverged: the number of machines that `joint` left short of the tolerance
    cut_short: whether the QPU's budget ended the training
    facts: what the solver itself reports
    model_from, figures_from: in words, what solved the model's QUBOs and what was validated
    classical_part: in words, which parts of the model are not the solver's work
    is_on_own_samples: whether the figures come from the training samples, because they were worse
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
    """Which coefficients of which machines a call's QUBOs decide.

    machines: one for each QUBO, with its `fit` and, for an export, its `classes` and `described`
    chosen: (QUBOs, size), the indices of the coefficients
    offsets: (QUBOs, size), their change when all of a QUBO's values are 0
    moves: (QUBOs, n, size), their change for each unit of a value. If None, value n adds to
        coefficient n
    """

    machines: Sequence[Any]
    chosen: np.ndarray
    offsets: np.ndarray
    moves: np.ndarray | None = None

    @classmethod
    def whole(cls, machines: Sequence[Any], size: int, offset: float = 0.0) -> "Subjects":
        """For QUBOs that each decide all of a machine's coefficients."""
        chosen = np.tile(np.arange(size), (len(machines), 1))
        return cls(machines, chosen, np.full(chosen.shape, offset))


class Answered(NamedTuple):
    """One call. `own` has the indices of the model's QUBOs; `seconds` is by the solver's clock."""

    problems: DualProblems
    solutions: Solutions
    subjects: Subjects | None
    own: np.ndarray
    seconds: float


@dataclass
class Annealing:
    """
    watch: is told of each call
    delivered: the model's fit. The QUBOs of any other fit are then counted as a fold's
    max_calls: ends the training after so many calls, as a spent budget would
    """

    solver: Solver
    seed: int
    watch: Callable[[Answered], None] | None = None
    delivered: Any = None
    max_calls: int | None = None

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self.log = AnnealingLog()
        self.reads: list[int] = []  # of each QUBO, call by call
        self.answers = AnswerSample(self.seed)  # filled only if the solver needs a control
        self._budget_error: BudgetSpent | None = None
        self._funded_passes = 0

    def solve(
        self,
        problems: DualProblems,
        count: int,
        progress: Progress,
        subjects: Subjects | None = None,
    ) -> Solutions:
        if self.log.cut_short:
            return Solutions.unchanged(problems)
        began = self.solver.clock()
        try:
            solutions = self.solver.solve(problems, count, int(self.rng.integers(2**31)), progress)
        except BudgetSpent as error:
            if len(self.reads) < COSTLY_CALLS or not self.log.gaps:
                raise
            self.log.cut_short = True
            self._budget_error = error
            self._funded_passes = len(self.log.gaps)
            return Solutions.unchanged(problems)
        own = np.arange(len(problems))
        if subjects and self.delivered is not None:
            # A method may restate a fit in other features, but it keeps the array of targets.
            own = own[[each.fit.target is self.delivered.target for each in subjects.machines]]
        self._record(Answered(problems, solutions, subjects, own, self.solver.clock() - began))
        return solutions

    def refuse_unusable(self) -> None:
        """After training: raises if the budget ran out while a machine was far from its optimum."""
        gaps = self.log.gaps[self._funded_passes :]
        if self._budget_error and max(gap for _, gap in gaps) > _USABLE_GAP:
            raise self._budget_error

    def _record(self, call: Answered) -> None:
        problems, own, log = call.problems, call.own, self.log
        lowest = call.solutions.energies[:, 0]
        if self.solver.needs_control:
            self.answers.add(problems, lowest, self.solver.reads_used)
        if problems.start is not None:
            lowest = lowest - Solutions.unchanged(problems).energies[:, 0]
        self.reads.append(self.solver.reads_used)
        log.qubos += len(own)
        log.fold_qubos += len(problems) - len(own)
        log.largest = max(log.largest, int(problems.sizes[own].max(initial=0)) * problems.bits)
        log.energies += lowest[own].tolist()
        log.cut_short = len(self.reads) == self.max_calls
        if self.watch:
            self.watch(call)
