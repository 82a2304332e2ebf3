"""Which fit becomes the model, and what solves its folds, so that the figures describe that model.

`local` reaches the same optimum as a quick descent does, so its folds may descend. Any other solver
may be noisy, and folds that were solved well would flatter its model. So it solves the folds too,
in the same calls. If a QPU cannot afford that and there are many groups, one fold is the model.
"""

from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers import describe
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.local import LocalAnnealer, LocalDescent
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import HeldOut, Prepared
from qsvm_qgis.core.training.validation import Fold, predict_folds

# One fold of a few polygons can score ten points above all five, and so hide what noise has cost.
_LEAST_LONE_FOLD_GROUPS = 100


@dataclass(frozen=True)
class FitPlan:
    """`final` becomes the model. `unseen` has the held-out samples of each of the `folds`."""

    final: Prepared
    folds: list[Prepared]
    unseen: list[Samples]
    settings: Settings

    @property
    def is_lone_fold(self) -> bool:
        return any(fold is self.final for fold in self.folds)

    def within_budget(self, solver: Solver, progress: Progress) -> "FitPlan":
        """This plan, or one that makes a single fold the model, if only that is affordable."""

        def is_affordable(parts: list[Prepared]) -> bool:
            fits, method = [part.fit for part in parts], method_named(self.settings.method)
            workload = method.workload(fits, self.settings, solver, progress)
            return workload is None or solver.affords(workload, progress)

        if not self.folds or not solver.is_metered or is_affordable([self.final, *self.folds]):
            return self
        # The model must keep every class, and be validated on as many of them as possible.
        fold, unseen = max(
            zip(self.folds, self.unseen, strict=True),
            key=lambda pair: (pair[0].fit.class_count, len(np.unique(pair[1].target))),
        )
        if (
            unseen.group_count < _LEAST_LONE_FOLD_GROUPS
            or fold.fit.class_count < self.final.fit.class_count
            or not is_affordable([fold])
        ):
            return self
        progress.warn(
            "QPU_BUDGET is too small for the model and its validation folds. So the model is "
            f"trained on {len(fold.samples):,} of the {len(self.final.samples):,} samples, and "
            "validated on the rest. To train on all of them, give about six times the estimate "
            "below."
        )
        return replace(self, final=fold, folds=[fold], unseen=[unseen])

    def solve(
        self, annealing: Annealing, progress: Progress, is_control: bool = False
    ) -> tuple[Model, HeldOut | None, list[Fold]]:
        """It also completes the log of `annealing`. Without folds, nothing is held out."""
        folds_descend = bool(self.folds) and isinstance(annealing.solver, LocalAnnealer)
        expansion, of_folds = self._expansions(annealing, folds_descend, progress)
        model = self.final.model(expansion)
        self._describe(annealing, folds_descend)
        if not self.folds:
            return model, None, []
        held_out, folds = predict_folds(self.folds, self.unseen, of_folds, progress)
        if folds_descend or self.is_lone_fold or is_control:
            return model, held_out, folds

        # A noisy solver may be unlucky with the model alone, which will do no better on new groups.
        own = Fold(self.final, model, held_out.samples)
        on_own = self.final.task.held_out(own.unseen, own.outputs(own.unseen.spectra, progress))
        if not held_out.clearly_beats(on_own):
            return model, held_out, folds
        log = annealing.log
        log.is_on_own_samples = True
        log.figures_from = "the model on its own samples, where it did worse than its folds"
        progress.warn(
            "The solver's answers for the model were poorer than those for its folds. So the "
            "figures are the model's own on its training samples, which are worse than the "
            "held-out ones. On new samples it may be worse still. Try more READS, or another SEED."
        )
        return model, on_own, [own]

    def _expansions(
        self, annealing: Annealing, folds_descend: bool, progress: Progress
    ) -> tuple[Expansion, list[Expansion]]:
        """The model's, and those of the folds."""
        settings, method = self.settings, method_named(self.settings.method)
        fits = [fold.fit for fold in self.folds if fold is not self.final]
        if folds_descend:
            descent = Annealing(LocalDescent(settings.solver.reads), settings.seed)
            drafts = method.draft(fits, settings, descent, progress.part(0, 0.5))
            [final] = method.train([self.final.fit], settings, annealing, progress.part(0.5, 1))
            return final, drafts
        final, *others = method.train([self.final.fit, *fits], settings, annealing, progress)
        annealing.refuse_unusable()
        return final, [final] if self.is_lone_fold else others

    def _describe(self, annealing: Annealing, folds_descend: bool) -> None:
        log, method = annealing.log, method_named(self.settings.method)
        folds = f"{len(self.folds)} folds"
        log.facts = annealing.solver.facts()
        if not method.ANNEALS:
            return
        log.model_from = describe(self.settings.solver.label)
        log.classical_part = method.classical_part(self.final.fit)
        if self.is_lone_fold:
            log.figures_from = "the model itself, on the groups that were kept out of it"
        elif folds_descend and log.gaps:
            log.figures_from = f"{folds}, which a classical optimiser solved without annealing"
        elif self.folds:
            log.figures_from = f"{folds}, solved in the same way as the model"
