"""The interface that every solver has."""

import time
from abc import ABC, abstractmethod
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

    rounds: where each call waits for the answers to the last, a forecast of each call's QUBOs
    strengths: (variables, variables), upper-triangular, for QUBOs that are not fully connected: how
        much each coupler weighs in them all, and 0 for one that none has
    """

    qubos: int
    variables: int
    rounds: tuple[int, ...] = ()
    strengths: np.ndarray | None = None


class Solver(ABC):
    """Use one as a context manager, so that it lets go of what it holds.

    needs_small_qubos: its answers to QUBOs of the papers' size may be too poor, or too slow
    is_metered: its time costs money, so a forecast of the work is worth some computing
    needs_control: its work may be taken for a QPU's, so it is set beside that of random answers
    reads_used: of each QUBO, in the last call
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

    def announce(self, workload: Workload, progress: Progress) -> None:  # noqa: B027
        """Called once before a fit's first `solve`, for a solver whose time costs money."""

    @abstractmethod
    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        """The `count` best distinct solutions of each problem, ranked by their true energy."""

    def clock(self) -> float:
        """Seconds, by which its work is timed."""
        return time.perf_counter()

    def facts(self) -> dict[str, float | str]:
        """What the report should say of the work so far, by label: qubits, chains, QPU time."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Ends connections and threads."""

    def __enter__(self) -> "Solver":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
