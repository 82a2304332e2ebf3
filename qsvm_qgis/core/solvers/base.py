"""The interface that every solver has."""

import time
from abc import abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.errors import SolverError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions


class BudgetSpent(SolverError):
    """The next QUBOs would cost more than is left of the budget."""


@dataclass(frozen=True)
class Workload:
    """What a fit expects to send: `qubos` QUBOs of at most `variables` binary variables.

    rounds: the expected number of QUBOs in each call, if each call waits for the one before
    strengths: (variables, variables), upper-triangular, for QUBOs that are not fully connected:
        each coupler's summed magnitude in all of them, which is 0 if none uses it
    """

    qubos: int
    variables: int
    rounds: tuple[int, ...] = ()
    strengths: np.ndarray | None = None


class Solver(AbstractContextManager):
    """Use one as a context manager, so that its connections and threads are closed.

    needs_small_qubos: it may solve QUBOs of the papers' size poorly, or slowly
    is_metered: its time costs money, so the work is estimated first
    needs_control: it is a QPU or acts as one, so its results are compared with random answers
    reads_used: the reads of each QUBO in the last call
    """

    needs_small_qubos = False
    is_metered = False
    needs_control = False
    reads_used = 0

    def capacity(self, progress: Progress) -> int | None:
        """The most variables that a fully connected QUBO may have; None if there is no limit."""
        return None

    def affords(self, workload: Workload, progress: Progress) -> bool:
        """Whether the work is expected to fit in the budget."""
        return True

    def announce(self, workload: Workload, progress: Progress) -> None:
        """Called once before a fit's first `solve`, for a solver whose time costs money."""

    @abstractmethod
    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        """The `count` best distinct solutions of each problem, ranked by their true energy."""

    def clock(self) -> float:
        """The clock that times its work, in seconds."""
        return time.perf_counter()

    def facts(self) -> dict[str, float | str]:
        """What the report should say of the work so far, by label: qubits, chains, QPU time."""
        return {}

    def __exit__(self, *_: object) -> None:
        pass
