"""How a model of several scenes fares on a scene that it has not seen."""

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.methods.base import with_shares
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
    present = np.unique(scenes).tolist()
    if len(present) == 1:
        return {}
    folds, found = task.folds(samples, FOLDS, settings.seed), {}
    for scene, share in with_shares(present, progress):
        own = scenes == scene
        tests = [own]
        if np.isin(samples.groups[own], samples.groups[~own]).any():
            tests = [own & (folds == fold) for fold in np.unique(folds[own])]
        prepared, unseen = [], []
        for test in tests:
            seen = samples[~own & ~np.isin(samples.groups, samples.groups[test])]
            if len(np.unique(seen.target)) > 1:
                fold = task.prepare(seen, settings)
                prepared.append(fold.with_hyper(training.tuned.hyper).with_grown())
                unseen.append(samples[test])
        if prepared:
            annealing = Annealing(LocalAnnealer(), settings.seed)
            with single_threaded_blas():
                found[scene], _ = fit_folds(prepared, unseen, settings, annealing, share)
    return found
