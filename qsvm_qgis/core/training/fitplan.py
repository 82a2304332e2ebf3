"""Which fit becomes the model, and what solves its folds, so that the figures describe that model.

`local` reaches the same optimum as a quick descent does, so its folds may descend. Any other solver
may be noisy, and folds that were solved well would flatter its model. So it solves the folds too,
in the same calls. Where a QPU cannot afford that and groups are many, one fold's model is the one
delivered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers import describe
from qsvm_qgis.core.solvers.annealing import Annealing, AnnealingLog
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.local import LocalAnnealer, LocalDescent
from qsvm_qgis.core.training.baselines import clearly_better
from qsvm_qgis.core.training.folds import Split
from qsvm_qgis.core.training.machines import Fit
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import HeldOut, Prepared
from qsvm_qgis.core.training.validation import Fold, judge_folds

# One fold of a few polygons can score ten points above all five, and so hide what noise has cost.
_LEAST_LONE_FOLD_GROUPS = 100


class Fitted(NamedTuple):
    """`held_out` is None where there are no folds."""

    model: Model
    held_out: HeldOut | None
    folds: list[Fold]


@dataclass(frozen=True)
class FitPlan:
    """
    prepared: the fit of all the samples, and then one for each of `splits`
    model, folds: indices of `prepared`
    is_delivered: whether anyone will use the model, so that its figures must not flatter it
    """

    prepared: Sequence[Prepared]
    splits: Sequence[Split]
    settings: Settings
    model: int
    folds: Sequence[int]
    folds_descend: bool = False
    is_delivered: bool = True

    def solve(self, samples: Samples, annealing: Annealing, progress: Progress) -> Fitted:
        """It completes the log of `annealing`."""
        expansions, final = self._expansions(annealing, progress), self.prepared[self.model]
        model = final.model(expansions[self.model])
        if not self.folds:
            return Fitted(model, None, [])
        held_out, folds = judge_folds(
            samples,
            [self.splits[index - 1] for index in self.folds],
            [self.prepared[index] for index in self.folds],
            [expansions[index] for index in self.folds],
            progress,
        )
        own = Fold(final, model, held_out.samples)
        if poorer := self._poorer_figures(held_out, own, annealing.log, progress):
            return Fitted(model, poorer, [own])
        return Fitted(model, held_out, folds)

    def _expansions(self, annealing: Annealing, progress: Progress) -> dict[int, Expansion]:
        settings, log = self.settings, annealing.log
        method, indices = (
            method_named(settings.method),
            list(dict.fromkeys([self.model, *self.folds])),
        )
        fits = [self.prepared[index].fit for index in indices]
        if self.folds_descend:
            descent = Annealing(LocalDescent(settings.solver.reads), settings.seed)
            drafts = method.draft(fits[1:], settings, descent, progress.part(0, 0.5))
            made = method.train(fits[:1], settings, annealing, progress.part(0.5, 1)) + drafts
        else:
            made = method.train(fits, settings, annealing, progress)
            annealing.refuse_unusable()
        log.facts = annealing.solver.facts()
        if method.ANNEALS:
            log.model_from = describe(settings.solver.label)
            log.figures_from = self._validated(rounds=bool(log.gaps))
            log.classical_part = method.classical_part(fits[0])
        return dict(zip(indices, made, strict=True))

    def _poorer_figures(
        self, held_out: HeldOut, model: Fold, log: AnnealingLog, progress: Progress
    ) -> HeldOut | None:
        """The model's predictions of its own samples, if they are clearly worse than the folds'.

        A noisy solver was then unlucky with the model, which will do no better on new groups.
        """
        if self.folds_descend or self.model in self.folds or not self.is_delivered:
            return None
        samples = held_out.samples
        own = model.prepared.task.held_out(samples, model.outputs(samples.spectra, progress))
        if not clearly_better(held_out, own):
            return None
        log.is_on_own_samples = True
        log.figures_from = "the model on its own samples, where it did worse than its folds"
        progress.warn(
            "The solver's answers for the model were poorer than those for its folds. So the "
            "figures are not the held-out ones, but the model's own on its training samples, which "
            "are worse. On new samples it may be worse still. Try more READS, or another SEED."
        )
        return own

    def _validated(self, rounds: bool) -> str:
        if not self.folds:
            return ""
        if self.model in self.folds:
            return "the model itself, on the groups that were kept out of it"
        if self.folds_descend and rounds:
            return f"{len(self.folds)} folds, not annealed but solved by descent or Newton's method"
        return f"{len(self.folds)} folds, solved in the same way as the model"


def plan_fits(
    prepared: Sequence[Prepared],
    splits: Sequence[Split],
    settings: Settings,
    solver: Solver,
    progress: Progress,
) -> FitPlan:
    """`prepared` has the fit of all the samples, and then one for each of `splits`."""
    method, folds = method_named(settings.method), range(1, len(prepared))
    plan = partial(FitPlan, prepared, splits, settings)
    if not folds or isinstance(solver, LocalAnnealer):
        return plan(0, folds, folds_descend=bool(folds))

    def is_affordable(fits: Sequence[Fit]) -> bool:
        workload = method.workload(fits, settings, solver, progress)
        return workload is None or solver.affords(workload, progress)

    if is_affordable([each.fit for each in prepared]):
        return plan(0, folds)
    # The model must keep every class, and be judged on as many of them as it can.
    target = prepared[0].samples.target
    merits = [
        (fold.fit.side_count, len(np.unique(target[unseen])))
        for fold, (_, unseen) in zip(prepared[1:], splits, strict=True)
    ]
    place = 1 + merits.index(max(merits))
    fit, unseen = prepared[place].fit, prepared[0].samples[splits[place - 1][1]]
    if (
        unseen.group_count < _LEAST_LONE_FOLD_GROUPS
        or fit.side_count < prepared[0].fit.side_count
        or not is_affordable([fit])
    ):
        return plan(0, folds)
    progress.warn(
        "QPU_BUDGET is too small for the model and its validation folds. So the model is trained "
        f"on {len(fit.target):,} of the {len(target):,} samples, and validated on the groups that "
        "are kept out. To train on all of them, give about six times the estimate below."
    )
    return plan(place, [place])
