"""How far apart classes lie, taken as Gaussians."""

import numpy as np

from qsvm_qgis.core.model.features import Features

_COMPONENTS = 10


def jeffries_matusita(spectra: np.ndarray, target: np.ndarray, classes: int) -> np.ndarray:
    """(classes, classes), from 0 for the same to 2 for wholly apart.

    Past ten bands it uses the leading principal components: a class rarely has the pixels to fill
    a larger covariance, and every pair would then seem apart. NaN where a class has too few.
    """
    points = Features.fitted(spectra).points(spectra)
    if points.shape[1] > _COMPONENTS:
        points = points @ np.linalg.eigh(points.T @ points)[1][:, -_COMPONENTS:]
    width = points.shape[1]
    members = [points[target == index] for index in range(classes)]
    enough = np.array([len(rows) > width for rows in members])
    means = np.array([rows.mean(axis=0) for rows in members])
    covariances = 1e-6 * np.eye(width) + np.array(
        [np.cov(rows.T, bias=len(rows) < 2).reshape(width, width) for rows in members]
    )
    log_determinants = np.linalg.slogdet(covariances)[1]
    distances = np.empty((classes, classes))
    for index in range(classes):
        pooled, apart = (covariances + covariances[index]) / 2, means - means[index]
        by_mean = np.sum(apart * np.linalg.solve(pooled, apart[..., None])[..., 0], axis=1) / 8
        separate = (log_determinants + log_determinants[index]) / 2
        by_shape = (np.linalg.slogdet(pooled)[1] - separate) / 2
        distances[index] = 2 * (1 - np.exp(-(by_mean + by_shape)))
    return np.where(np.outer(enough, enough), distances, np.nan)
