"""How many centres `joint` needs: the fewest that validation cannot tell from the whole kernel."""

from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.accuracy.metrics import mean_interval
from qsvm_qgis.core.model.expansion import WholeExpansion
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.folds import NEVER_HELD_OUT, splits
from qsvm_qgis.core.training.machines import NARROW_FEATURES, Fit
from qsvm_qgis.core.training.methods.nystrom import Basis, pilot_of
from qsvm_qgis.core.training.tuning import clearly_worse

_COUNTS = (16, 24, 32, 48, 64, 80, 96, 128, 192, 256)  # each 20 to 50% slower than the last
# From 25 bands up to this many, centres lose accuracy that is too slight for validation to show
# (0.4 points on Statlog's 36), so the whole kernel is kept.
_MANY_BANDS = 48
_MOST_CLASSES = 30  # each centre has a weight in every pair, so with more they save nothing
_ROWS_AN_EXP = 16  # rows of a matrix product that cost as much as an exponential
_FOLDS = 3
_ENOUGH_HELD_OUT = 1000  # samples, which measure a share of changed answers to half a point
# Most changed answers lie on a boundary, where they are as often right as wrong. So a compact model
# may differ from the whole one by this share of that one's loss, plus this much.
_SHARE_OF_LOSS, _SPARE_CHANGE = 0.08, 0.01
_SPARE_LOSS = 0.005  # the most that it may clearly lose, in accuracy or in standard deviations
# With many bands the whole kernel also fits noise, so more answers may change. To make up for that,
# wide data start with more centres, and may lose only half as much.
_WIDE_SHARE_OF_LOSS, _WIDE_LEAST_CENTRES, _WIDE_SPARE_LOSS = 1 / 3, 48, 0.0025
_RIDGE = 1e-3  # regularises a least-squares copy where there are few samples


@dataclass(frozen=True)
class _Trial:
    """A pilot of the whole kernel, the rows that it saw, its decisions there, and unseen rows."""

    pilot: WholeExpansion
    seen: np.ndarray
    decisions: np.ndarray
    unseen: np.ndarray


def count_centres(fit: Fit, groups: np.ndarray, seed: int, progress: Progress) -> int | None:
    """None where the whole kernel is needed, or is as cheap to apply."""
    features, classes = fit.points.shape[1], fit.class_count
    if fit.hyper.kernel.name != "rbf" or classes > _MOST_CLASSES or len(fit.target) <= _COUNTS[0]:
        return None
    # Faint planes of texture add features, but little variance.
    if NARROW_FEATURES < features < _MANY_BANDS and fit.points.var(axis=0).sum() > NARROW_FEATURES:
        return None
    trials = _trials(fit, groups, seed, progress)
    if not trials:
        return None
    vectors = max(trial.pilot.size * len(fit.target) / len(trial.seen) for trial in trials)
    kernel_cost = _ROWS_AN_EXP + features
    break_even = vectors * (kernel_cost + classes) / (kernel_cost + len(trials[0].pilot.biases))

    rows = np.concatenate([trial.unseen for trial in trials])
    decisions = [trial.pilot.decide(fit.points[trial.unseen]) for trial in trials]
    whole = fit.predictions(np.hstack(decisions))
    weights = fit.weights[rows] / fit.weights[rows].mean()
    losses = weights * fit.losses(whole, rows)
    least = max(fit.least_centres, _WIDE_LEAST_CENTRES if fit.is_wide else 0)
    share = _WIDE_SHARE_OF_LOSS if fit.is_wide else _SHARE_OF_LOSS
    allowed = share * losses.mean() + _SPARE_CHANGE
    for count in _COUNTS:
        if least <= count < break_even:
            compact = np.concatenate([_copied(fit, each, count, seed, progress) for each in trials])
            changes = replace(fit, target=whole).losses(compact, np.arange(len(rows)))
            own = weights * fit.losses(compact, rows)
            if fit.is_wide:
                loses = clearly_worse(own, losses + _WIDE_SPARE_LOSS, groups[rows])
            else:
                loses = mean_interval(own - losses, groups[rows])[0] > _SPARE_LOSS
            if np.mean(weights * changes) <= allowed and not loses:
                return count
    return None


def _trials(fit: Fit, groups: np.ndarray, seed: int, progress: Progress) -> list[_Trial]:
    rows = np.arange(len(groups))
    folds = fit.folds(rows, groups, _FOLDS, seed)
    if np.mean(folds == NEVER_HELD_OUT) > 0.5:  # too few polygons, so hold out single pixels
        folds = fit.folds(rows, rows, _FOLDS, seed)
    trials: list[_Trial] = []
    for train, test in splits(folds):
        if sum(len(trial.unseen) for trial in trials) < _ENOUGH_HELD_OUT:
            seen = fit.pilot_rows(train, seed)
            unseen = np.random.default_rng(seed).permutation(test)[: 3 * _ENOUGH_HELD_OUT]
            pilot = pilot_of(fit, seen, progress)
            trials.append(_Trial(pilot, seen, pilot.decide(fit.points[seen]), unseen))
    return trials if all(trial.pilot.size for trial in trials) else []


def _copied(fit: Fit, trial: _Trial, count: int, seed: int, progress: Progress) -> np.ndarray:
    """The predictions for the unseen rows, by a compact least-squares copy of the pilot.

    It stands in for a compact model, which would take far longer to train.
    """
    pilot = trial.pilot
    basis = Basis.spanning(pilot, count, seed, progress, fit.is_wide)
    seen = basis.features(fit.points[trial.seen])
    gram = seen.T @ seen + _RIDGE * np.eye(seen.shape[1])
    directions = np.linalg.solve(gram, seen.T @ (trial.decisions - pilot.biases[:, None]).T).T
    copy = basis.expansion(directions, pilot.biases)
    return fit.predictions(copy.decide(fit.points[trial.unseen]))
