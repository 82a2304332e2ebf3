"""Predictions for samples that took no part in scaling, tuning or fitting."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.training.folds import Split, splits
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import HeldOut, Prepared, Task

FOLDS = 5  # each fold's model still has four fifths of the groups
_CELLS = 10_000_000  # kernel values between checks for a cancel: about a tenth of a second


@dataclass(frozen=True)
class Fold:
    """A model, what it was fitted to, and the samples that it never saw."""

    prepared: Prepared
    model: Model
    unseen: Samples

    def outputs(self, spectra: np.ndarray, progress: Progress) -> np.ndarray:
        """`Task.outputs`, a part at a time."""
        expansion, parts = self.model.expansion, []
        step = max(_CELLS // (expansion.size + len(expansion.biases)), 1)
        for start in range(0, len(spectra), step):
            progress.check()
            part = spectra[start : start + step]
            parts.append(self.prepared.task.outputs(self.prepared, self.model, part))
        return np.hstack(parts)


def validation_splits(task: Task, samples: Samples, seed: int) -> list[Split]:
    return splits(task.folds(samples, FOLDS, seed))


def fit_folds(
    prepared: list[Prepared],
    unseen: list[Samples],
    settings: Settings,
    annealing: Annealing,
    progress: Progress,
) -> tuple[HeldOut, list[Fold]]:
    """Fits each tuned fold, and predicts the samples that it left out."""
    fits = [fold.fit for fold in prepared]
    expansions = method_named(settings.method).train(fits, settings, annealing, progress)
    return predict_folds(prepared, unseen, expansions, progress)


def predict_folds(
    prepared: list[Prepared], unseen: list[Samples], expansions: list[Expansion], progress: Progress
) -> tuple[HeldOut, list[Fold]]:
    """Predicts the samples that each fitted fold left out."""
    folds = [
        Fold(fold, fold.model(expansion), samples)
        for fold, samples, expansion in zip(prepared, unseen, expansions, strict=True)
    ]
    outputs = np.hstack([fold.outputs(fold.unseen.spectra, progress) for fold in folds])
    return prepared[0].task.held_out(Samples.joined(unseen), outputs), folds
