"""What a quick kernel ridge regression shows before a regressor is fitted.

It gives each group an error of its own, so that it does not take one lake's or one laboratory's
bias for an effect of the spectra.
"""

import numpy as np

from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.training.samples import spread

_FOR_DIRECTIONS, _FOR_ERRORS = 500, 1000  # samples, which are solved in hundredths of a second
_GAMMA = 0.3  # for points with a total variance of 1: smooth, as tuning usually chooses
# The variances of a sample's own error and of its group's, where the target's is 1.
_NOISE, _GROUP_NOISE = 0.1, 0.05
_REMOVED_NOISE = 0.01  # a group's, where it is subtracted from the target: part of it is signal
_LEAST_STEEPNESS = 0.002  # of the steepest direction's, so that none is lost altogether


def steep_directions(points: np.ndarray, target: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(features, features), to multiply standardised points by. It keeps their total variance.

    An RBF kernel weighs every direction alike, but in lakes the red edge says far more than the
    blue. This stretches the points by the square root of the mean outer product of the gradients.
    """
    if not points.any() or not np.ptp(target):
        return np.eye(points.shape[1])
    rows, kernel, weights = _ridge(points, target, groups, _FOR_DIRECTIONS, _GROUP_NOISE)
    gradients = (kernel * weights) @ points[rows] - (kernel @ weights)[:, None] * points[rows]
    steepness, directions = np.linalg.eigh(gradients.T @ gradients)
    stretch = np.sqrt(steepness / (steepness.max() or 1) + _LEAST_STEEPNESS)
    projection = (directions * stretch) @ directions.T
    return projection * np.sqrt(_variance(points) / _variance(points @ projection))


def shared_errors(points: np.ndarray, target: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(n,): the part of the standardised target that each sample owes to its group."""
    sizes = np.bincount(groups)
    if sizes.max() == 1 or not points.any():
        return np.zeros(len(groups))
    rows, _, weights = _ridge(points, target, groups, _FOR_ERRORS, _REMOVED_NOISE)
    errors = _REMOVED_NOISE * np.bincount(groups[rows], weights, len(sizes))
    return np.where(sizes > 1, errors, 0)[groups]


def _ridge(
    points: np.ndarray, target: np.ndarray, groups: np.ndarray, limit: int, group_noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mask of up to `limit` rows, spread over the groups; their kernel; and their weights."""
    from scipy.linalg import solve

    order = np.random.default_rng(0).permutation(len(groups))
    rows = spread(np.zeros(len(groups), int), groups, order, limit)
    chosen, groups = points[rows], groups[rows]
    kernel = Kernel("rbf", _GAMMA / _variance(points)).matrix(chosen, chosen)
    noise = _NOISE * np.eye(len(chosen)) + group_noise * (groups[:, None] == groups)
    return rows, kernel, solve(kernel + 1 + noise, target[rows], assume_a="pos")  # 1 is the bias


def _variance(points: np.ndarray) -> float:
    return float(points.var(axis=0).sum())
