"""How a model of several scenes fares on a scene that it has not seen."""

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.tasks.base import HeldOut
from qsvm_qgis.core.training.train import Training
from qsvm_qgis.core.training.validation import FOLDS, fit_folds


def left_out_scenes(training: Training, progress: Progress) -> dict[int, HeldOut]:
    """By scene, its samples as the other scenes predict them, with the model's C and γ.

    A polygon that other scenes show too is left out of those as well, a fold at a time. Otherwise
    the figure would be that of the same fields on another day.
    """
    task, samples, settings = training.prepared.task, training.samples, training.settings
    scenes = np.zeros(len(samples), int) if samples.pixels is None else samples.pixels[:, 0]
    folds, present, found = task.folds(samples, FOLDS, settings.seed), np.unique(scenes), {}
    for done, scene in enumerate(present.tolist() if len(present) > 1 else ()):
        own = scenes == scene
        shared = np.isin(samples.groups, samples.groups[~own]) & own
        tests = [own & (folds == f) for f in np.unique(folds[own])] if shared.any() else [own]
        parts = [
            (
                np.flatnonzero(~own & ~np.isin(samples.groups, samples.groups[test])),
                np.flatnonzero(test),
            )
            for test in tests
        ]
        if parts := [part for part in parts if len(np.unique(samples.target[part[0]])) > 1]:
            prepared = [task.prepare(samples[rows], settings) for rows, _ in parts]
            prepared = [fold.with_hyper(training.tuned.hyper).with_grown() for fold in prepared]
            annealing = Annealing(LocalAnnealer(), settings.seed)
            share = progress.part(done / len(present), (done + 1) / len(present))
            with single_threaded_blas():
                found[scene], _ = fit_folds(samples, parts, prepared, settings, annealing, share)
    return found
