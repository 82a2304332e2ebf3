"""What every method does: tune a fit, and turn fits into expansions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, TypeVar

from qsvm_qgis.core import limits
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.base import Solver, Workload
from qsvm_qgis.core.threads import thread_map
from qsvm_qgis.core.training.machines import Fit, Machine
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import Prepared, Task
from qsvm_qgis.core.training.tuning import Tuned, clearly_worse, tune

Item = TypeVar("Item")

# What a task builds on, such as OCx, keeps estimates sensible far from the samples. So it is
# dropped only if it clearly does over 10% worse than the task's `alternative`.
_HANDICAP = 1.1


class Method(ABC):
    ANNEALS: ClassVar[bool] = True

    def check(self, fit: Fit, settings: Settings) -> None:  # noqa: B027
        """Refuses a fit that the method cannot train."""

    def search(self, prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
        return tune(prepared, settings, progress)

    @abstractmethod
    def train(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        """Trains several fits of one task together, such as a model and its folds."""

    def draft(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        """As `train`, for folds and previews, which may reach the same result by a quicker way."""
        return self.train(fits, settings, annealing, progress)

    def workload(
        self, fits: Sequence[Fit], settings: Settings, solver: Solver, progress: Progress
    ) -> Workload | None:
        """What `train` will send to the solver, where that is certain beforehand."""
        return None

    def facts(self, fit: Fit) -> list[tuple[str, str]]:
        """The method's own settings, as the labelled rows of a report."""
        return []

    def classical_part(self, fit: Fit) -> str:
        """Sentences that say which parts of the model are not the solver's work."""
        return ""

    def tuned_fits(
        self, task: Task, parts: Sequence[Samples], settings: Settings, progress: Progress
    ) -> list[tuple[Prepared, Tuned]]:
        """`parts` are a model's samples, and then those of each of its folds."""
        return thread_map(
            lambda part: self.tuned_fit(task, part, settings, progress), parts, progress
        )

    def tuned_fit(
        self, task: Task, samples: Samples, settings: Settings, progress: Progress
    ) -> tuple[Prepared, Tuned]:
        """Scaling, hyperparameters and the form of the task, all from these samples alone."""
        prepared = task.prepare(samples, settings)
        self.check(prepared.fit, settings)
        tuned = self.search(prepared, settings, progress)
        alternative = task.alternative(settings)
        if tuned.trial and alternative:
            other = alternative.prepare(samples, settings)
            rival = self.search(other, settings, progress)
            losses, groups = tuned.trial
            if rival.trial and clearly_worse(losses, _HANDICAP * rival.trial.losses, groups):
                prepared, tuned = other, rival
        return prepared.with_hyper(tuned.hyper).with_grown(), tuned


def with_shares(items: Sequence[Item], progress: Progress) -> Iterator[tuple[Item, Progress]]:
    """Each item, with an equal share of the progress bar."""
    for done, item in enumerate(items):
        yield item, progress.part(done / len(items), (done + 1) / len(items))


def subset_size(
    usual: int, each: int, settings: Settings, solver: Solver, progress: Progress
) -> int:
    """SUBSET_SIZE, or as many of the `usual` members as fit the solver, at `each` variables."""
    if settings.subset_size:
        return settings.subset_size
    capacity = solver.capacity(progress)
    return max(min(usual, capacity // each), 2) if capacity else usual


def largest_qubo(machines: Sequence[Machine], coefficients: int) -> int:
    """The variables of a QUBO with up to this many coefficients. Too many are refused."""
    bits = machines[0].fit.hyper.encoding.bits
    variables = min(coefficients, max(len(machine.rows) for machine in machines)) * bits
    refuse_large_qubo(variables)
    return variables


def refuse_large_qubo(variables: int) -> None:
    limits.refuse_above(limits.QUBO_VARIABLES, variables, "variables a QUBO", "Lower SUBSET_SIZE.")
