"""Choosing C and γ for `joint` and `classical`, and whether to build on OCx.

`joint` ends close to the classical optimum, so scikit-learn's SVM stands in for it, on a subsample.
With few polygons the scores are mostly noise, so a setting must beat the default clearly.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import sklearn

from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, first_given
from qsvm_qgis.core.solvers.dual import Encoding
from qsvm_qgis.core.training.folds import NEVER_HELD_OUT, splits
from qsvm_qgis.core.training.machines import TUNING_ROWS, Hyperparameters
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
    score_name: str
    higher_is_better: bool
    chosen: tuple[int, int]
    how: str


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
    independent, points = len(np.unique(prepared.samples.groups)), prepared.fit.points
    features, power = max(int(np.count_nonzero(prepared.features.gain)), 1), _NARROWING
    if prepared.fit.is_wide:
        power = min(power, 2 / (4 + _dimensions(points)))
    factor = (independent / 25) ** power * prepared.fit.GRID.gamma
    return float(f"{factor / features:.2g}")


def _dimensions(points: np.ndarray) -> float:
    """How many directions of equal variance the centred points are worth."""
    some = points[:: len(points) // TUNING_ROWS + 1]
    products = some.T @ some
    return float(np.trace(products) ** 2 / (np.sum(products**2) or 1))


def tune(prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
    """Searches over whichever of C and γ the user left empty."""
    fit, grid, is_linear = prepared.fit, prepared.fit.GRID, settings.kernel == "linear"
    cs = _C_LINEAR if is_linear else grid.cs
    cs = cs[: grid.most_cs] if len(fit.target) > 2 * TUNING_ROWS else cs
    gammas = [float(f"{default_gamma(prepared) * factor:.2g}") for factor in _GAMMA_FACTORS]
    if prepared.task.has_texture:
        # Texture varies slowly, so a narrow kernel learns where the polygons lie, and validation
        # on them rewards that. The default is wide, since the faint planes count as features.
        scarcity = max(_TEXTURE_SAMPLES * fit.side_count / len(fit.target), 1)
        cs, gammas = (float(f"{cs[0] * scarcity:.2g}"),), gammas[:1]
    grid_c = [settings.c] if settings.c else list(cs)
    grid_gamma = [settings.gamma] if settings.gamma else gammas[: 1 if is_linear else None]
    default = Hyperparameters(
        Kernel(settings.kernel, grid_gamma[0]),
        grid_c[0],
        first_given(settings.xi, 0.1),
        Encoding(bits=first_given(settings.bits, 3)),
        first_given(settings.epsilon, _EPSILON),
    )
    priority = np.random.default_rng(settings.seed).permutation(len(fit.target))
    rows = fit.tuning_rows(prepared.samples.groups, priority)
    groups = prepared.samples.groups[rows]
    count = grid.small_set_folds if len(fit.target) <= TUNING_ROWS else _FOLDS
    folds = fit.folds(rows, groups, count, settings.seed)
    held_out = folds != NEVER_HELD_OUT
    nothing_to_choose = len(grid_c) * len(grid_gamma) == 1 and prepared.features.kind == "bands"
    if nothing_to_choose or len(np.unique(groups[held_out])) < _LEAST_GROUPS:
        return Tuned(default)

    losses = _losses(prepared, rows, folds, default, grid_c, grid_gamma, progress)
    means = losses.mean(axis=2)
    judged = _pooled(losses, (grid_c, grid_gamma)) if grid.pools else losses
    best = np.unravel_index(judged.mean(axis=2).argmin(), means.shape)
    # Of the settings that are not clearly worse than the best, the nearest to the default.
    distance = np.add.outer(_log_steps(grid_c) / 2, _log_steps(grid_gamma))
    for cell in product(*map(range, means.shape)):
        if clearly_worse(judged[cell], judged[best], groups):
            distance[cell] = np.inf
    row, column = divmod(int(np.lexsort((means.ravel(), distance.ravel()))[0]), len(grid_gamma))
    hyper = replace(default, c=grid_c[row], kernel=Kernel(settings.kernel, grid_gamma[column]))

    by_c, by_gamma = np.argsort(grid_c), np.argsort(grid_gamma)
    surface = Surface(
        "C",
        [f"{c:g}" for c in sorted(grid_c)],
        sorted(grid_gamma),
        (1 - means if grid.higher_is_better else means)[np.ix_(by_c, by_gamma)],
        grid.score_name,
        grid.higher_is_better,
        (by_c.tolist().index(row), by_gamma.tolist().index(column)),
        _HOW_TUNED,
    )
    return Tuned(hyper, surface, Trial(losses[row, column], groups))


def clearly_worse(losses: np.ndarray, rival: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the mean loss exceeds the rival's by a standard error, taken by group."""
    difference = losses - rival
    by_group = np.bincount(groups, difference - difference.mean())
    return bool(difference.sum() > np.sqrt(np.sum(by_group**2)))


def _pooled(losses: np.ndarray, grids: tuple[list[float], ...]) -> np.ndarray:
    """Along C and then γ: half of a setting's own loss, and a quarter of each neighbour's."""
    for axis, values in enumerate(grids):
        order = np.argsort(values)
        rank = np.argsort(order)
        below, above = (order[np.clip(rank + step, 0, len(order) - 1)] for step in (-1, 1))
        losses = losses / 2 + (losses.take(below, axis) + losses.take(above, axis)) / 4
    return losses


def _log_steps(values: list[float]) -> np.ndarray:
    return np.abs(np.log(np.array(values) / values[0]))


def _losses(
    prepared: Prepared,
    rows: np.ndarray,
    folds: np.ndarray,
    default: Hyperparameters,
    grid_c: list[float],
    grid_gamma: list[float],
    progress: Progress,
) -> np.ndarray:
    """(C, γ, rows): each sample's loss when it is held out.

    A class with one polygon cannot be held out. Its loss in training stands in, or a setting that
    gives up such classes would seem the best.
    """
    fit, tolerance = prepared.fit, prepared.fit.GRID.tolerance
    points, target, weights = fit.points[rows], fit.target[rows], fit.weights[rows]
    losses = np.zeros((len(grid_c), len(grid_gamma), len(rows)))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for column, gamma in enumerate(grid_gamma):
            kernel = Kernel(default.kernel.name, gamma).matrix(points, points)
            for number, (train, test) in enumerate(splits(folds)):
                test = test if number else np.r_[test, np.flatnonzero(folds == NEVER_HELD_OUT)]
                if np.ptp(target[train]) == 0:
                    continue
                of_train = kernel.take(train, axis=1)
                own, cross = of_train[train], of_train[test]
                for row, c in enumerate(grid_c):
                    progress.check()
                    svm = fit.svm(replace(default, c=c), tol=tolerance, kernel="precomputed")
                    guess = svm.fit(own, target[train], weights[train]).predict(cross)
                    miss = fit.losses(guess, rows[test])
                    losses[row, column, test] = miss * weights[test] / weights.mean()
    return losses
