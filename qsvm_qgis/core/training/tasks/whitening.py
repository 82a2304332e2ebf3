"""A projection in which each class's samples spread equally in every direction.

Smoothing takes the noise out of faint spectral features, and whitening then lets them count as much
as brightness does. On unsmoothed spectra it would raise the noise with them.
"""

import numpy as np

_SHRINKAGE = 0.03  # of the mean variance, added to each so that no direction is stretched too far
_MOST_COMPONENTS = 30  # the rest of a hyperspectral scene's are noise, even when smoothed


def whitening(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(features, features), for centred points (n, features). It keeps their total variance."""
    means = np.array([points[target == index].mean(axis=0) for index in range(target.max() + 1)])
    residuals = points - means[target]
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(points))
    floor = _SHRINKAGE * variances.mean() or 1.0
    projection = (directions / np.sqrt(np.maximum(variances, 0) + floor)) @ directions.T
    white = points @ projection
    leading = np.linalg.eigh(white.T @ white)[1][:, -_MOST_COMPONENTS:]
    gain = np.linalg.norm(points) / (np.linalg.norm(white @ leading) or 1.0)
    return gain * projection @ leading @ leading.T
