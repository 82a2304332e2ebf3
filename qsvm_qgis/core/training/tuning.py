"""Choosing C and γ for `joint` and `classical`, and whether to build on OCx.

`joint` ends close to the classical optimum, so scikit-learn's SVM stands in for it, on a subsample.
With few polygons the scores are mostly noise, so a setting must beat the default clearly.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sklearn

from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, first_given
from qsvm_qgis.core.solvers.dual import Encoding
from qsvm_qgis.core.training.folds import NEVER_HELD_OUT, splits
from qsvm_qgis.core.training.machines import TUNING_ROWS, Fit, Hyperparameters
from qsvm_qgis.core.training.tasks.base import Prepared

_FOLDS = 3  # enough to rank the settings
_LEAST_GROUPS = 2 * _FOLDS  # with fewer, one group decides a fold's score
_EPSILON = 0.05  # in standard deviations of the target: under the noise of field measurements
# The first of each is the default. The steps are as fine as validation can tell apart.
_C_LINEAR = (1.0, 0.1, 5.0)
_GAMMA_FACTORS = (1.0, 0.125, 0.35, 2.0, 4.0)
_TEXTURE_SAMPLES = 40  # a class. C weighs a sum over samples, so it rises where they are fewer
_NARROWING = 0.25  # the power of the samples' number by which γ grows, in up to four dimensions
_HOW_TUNED = (
    "scikit-learn's classical SVM scored these settings, by cross-validation on a subsample. The "
    "one in bold was used: of those about as good as the best, it is the nearest to the defaults. "
    "A classifier's setting is judged together with those beside it."
)


@dataclass(frozen=True)
class Surface:
    """The score of each setting tried: `scores[row, column]`. `how` explains it in a report."""

    row_name: str
    rows: list[str]
    gammas: list[float]
    scores: np.ndarray
    chosen: tuple[int, int]
    how: str
    score_name: str = "Accuracy"
    higher_is_better: bool = True


class Trial(NamedTuple):
    """The loss and the group of each held-out sample of the subsample."""

    losses: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True)
class Tuned:
    """`trial` is that of the chosen setting."""

    hyper: Hyperparameters
    surface: Surface | None = None
    trial: Trial | None = None


def default_gamma(prepared: Prepared) -> float:
    """One over the features, times a factor that narrows the kernel as independent samples grow.

    Samples that spread in many directions fill them slowly, so wide data's factor follows
    Silverman's rule. A few centres can then stand for the kernel, too.
    """
    fit, power = prepared.fit, _NARROWING
    if fit.is_wide:
        power = min(power, 2 / (4 + _dimensions(fit.points)))
    factor = (prepared.samples.group_count / 25) ** power * fit.GRID.gamma_factor
    return rounded(factor / prepared.varying_features)


def rounded(setting: float) -> float:
    """To two significant digits, so that a report can show exactly what was used."""
    return float(f"{setting:.2g}")


def _dimensions(points: np.ndarray) -> float:
    """The effective number of dimensions of centred points (their participation ratio)."""
    some = points[:: len(points) // TUNING_ROWS + 1]
    products = some.T @ some
    return float(np.trace(products) ** 2 / (np.sum(products**2) or 1))


def tune(prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
    """Searches over whichever of C and γ the user left empty."""
    cs, gammas = _candidates(prepared, settings)
    default = Hyperparameters(
        Kernel(settings.kernel, gammas[0]),
        cs[0],
        xi=first_given(settings.xi, 0.1),
        encoding=Encoding(bits=first_given(settings.bits, 3)),
        epsilon=first_given(settings.epsilon, _EPSILON),
    )
    fit, grid = replace(prepared.fit, hyper=default), prepared.fit.GRID
    priority = np.random.default_rng(settings.seed).permutation(len(fit.target))
    rows = fit.tuning_rows(prepared.samples.groups, priority)
    groups = prepared.samples.groups[rows]
    count = grid.small_set_folds if len(fit.target) <= TUNING_ROWS else _FOLDS
    folds = fit.folds(rows, groups, count, settings.seed)
    nothing_to_choose = len(cs) == len(gammas) == 1 and prepared.features.kind == "bands"
    if nothing_to_choose or len(np.unique(groups[folds != NEVER_HELD_OUT])) < _LEAST_GROUPS:
        return Tuned(default)

    losses = _losses(fit, rows, folds, cs, gammas, progress)
    means = losses.mean(axis=2)
    judged = _smoothed(losses, cs, gammas) if grid.is_smoothed else losses
    best = np.unravel_index(judged.mean(axis=2).argmin(), means.shape)
    # Of the settings that are not clearly worse than the best, the nearest to the default.
    distance = np.add.outer(_log_steps(cs) / 2, _log_steps(gammas))
    for cell in np.ndindex(means.shape):
        if clearly_worse(judged[cell], judged[best], groups):
            distance[cell] = np.inf
    row, column = divmod(int(np.lexsort((means.ravel(), distance.ravel()))[0]), len(gammas))
    hyper = replace(default, c=cs[row], kernel=Kernel(settings.kernel, gammas[column]))

    scores = 1 - means if grid.higher_is_better else means
    surface = Surface(
        row_name="C",
        rows=[f"{c:g}" for c in sorted(cs)],
        gammas=sorted(gammas),
        scores=scores[np.ix_(np.argsort(cs), np.argsort(gammas))],
        chosen=(sorted(cs).index(hyper.c), sorted(gammas).index(hyper.kernel.gamma)),
        how=_HOW_TUNED,
        score_name=grid.score_name,
        higher_is_better=grid.higher_is_better,
    )
    return Tuned(hyper, surface, Trial(losses[row, column], groups))


def _candidates(prepared: Prepared, settings: Settings) -> tuple[list[float], list[float]]:
    """The values of C and of γ to try, each with its default first."""
    fit, usual = prepared.fit, default_gamma(prepared)
    cs, gammas = list(fit.GRID.cs), [rounded(usual * factor) for factor in _GAMMA_FACTORS]
    if settings.kernel == "linear":
        cs, gammas = list(_C_LINEAR), gammas[:1]
    if len(fit.target) > 2 * TUNING_ROWS:
        cs = cs[: fit.GRID.large_set_cs]
    if prepared.task.has_texture:
        # Texture varies slowly, so a narrow kernel learns where the polygons lie, and validation
        # on them rewards that. The default is wide, since the faint planes count as features.
        scarcity = max(_TEXTURE_SAMPLES * fit.class_count / len(fit.target), 1)
        cs, gammas = [rounded(cs[0] * scarcity)], gammas[:1]
    return [settings.c] if settings.c else cs, [settings.gamma] if settings.gamma else gammas


def clearly_worse(losses: np.ndarray, rival: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the mean loss exceeds the rival's by a standard error, taken by group."""
    difference = losses - rival
    by_group = np.bincount(groups, difference - difference.mean())
    return bool(difference.sum() > np.sqrt(np.sum(by_group**2)))


def _smoothed(losses: np.ndarray, cs: list[float], gammas: list[float]) -> np.ndarray:
    """Along C and then γ: half of a setting's own loss, and a quarter of each neighbour's."""
    for axis, values in enumerate((cs, gammas)):
        order = np.argsort(values)
        rank = np.argsort(order)
        below, above = (order[np.clip(rank + step, 0, len(order) - 1)] for step in (-1, 1))
        losses = losses / 2 + (losses.take(below, axis) + losses.take(above, axis)) / 4
    return losses


def _log_steps(values: list[float]) -> np.ndarray:
    return np.abs(np.log(np.array(values) / values[0]))


def _losses(
    fit: Fit,
    rows: np.ndarray,
    folds: np.ndarray,
    cs: list[float],
    gammas: list[float],
    progress: Progress,
) -> np.ndarray:
    """(C, γ, rows): each sample's loss when it is held out.

    A class with one polygon cannot be held out. Its loss in training stands in, or a setting that
    gives up such classes would seem the best.
    """
    points, target, weights = fit.points[rows], fit.target[rows], fit.weights[rows]
    losses = np.zeros((len(cs), len(gammas), len(rows)))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for column, gamma in enumerate(gammas):
            kernel = Kernel(fit.hyper.kernel.name, gamma).matrix(points, points)
            for number, (train, test) in enumerate(splits(folds)):
                if number == 0:
                    test = np.append(test, np.flatnonzero(folds == NEVER_HELD_OUT))
                if np.ptp(target[train]) == 0:
                    continue
                of_train = kernel.take(train, axis=1)
                own, cross = of_train[train], of_train[test]
                for row, c in enumerate(cs):
                    progress.check()
                    svm = fit.svm(C=c, tol=fit.GRID.tolerance, kernel="precomputed")
                    svm.fit(own, target[train], weights[train])
                    errors = fit.losses(fit.svm_predictions(svm, cross), rows[test])
                    losses[row, column, test] = errors * weights[test] / weights.mean()
    return losses
