"""Training polygons whose label is probably wrong, since they lie among another class's.

A polygon that is merely unlike the rest of its class is not doubted: it teaches the most.
"""

from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.model.features import Features
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.samples import Samples

_COMPONENTS = 8  # the later principal components are mostly noise
_SHRINKAGE = 0.02  # of the total variance, added in each direction so that none counts too much
_NEIGHBOURS = 10
_FEWEST_OF_A_CLASS = 3  # two polygons that differ show only that the class varies
# Chosen on half of the scenes of `benchmarks.checking`, to doubt under 7% of the right polygons.
_LEAST_STRENGTH = 12.0
_SAME_SPECTRUM = 1e-6  # standard deviations


class Doubt(NamedTuple):
    """`drawn` and `resembled` are indices of classes."""

    origin: int
    drawn: int
    resembled: int


def doubtful_polygons(samples: Samples) -> list[Doubt]:
    """The strongest doubt first. In a table, each row of a doubtful polygon has one.

    Polygons are compared by their mean spectra, in units of the spread within polygons. A
    doubt's strength is how many of a polygon's nearest neighbours come before any of its own class,
    times how much farther its own class is than the two nearest polygons of another.
    """
    _, first, polygon = np.unique(samples.polygons, return_index=True, return_inverse=True)
    if len(first) < _FEWEST_OF_A_CLASS:
        return []
    means, classes = _mean_spectra(samples.spectra, polygon), samples.target[first]
    distances, neighbours = _nearest(means, min(_NEIGHBOURS, len(means) - 1))
    to_own_class = np.zeros(len(means))  # stays 0 in the smallest classes
    for index in np.flatnonzero(np.bincount(classes) >= _FEWEST_OF_A_CLASS):
        to_own_class[classes == index] = _nearest(means[classes == index], 1)[0][:, 0]

    found = []
    is_nearer = distances < to_own_class[:, None] - _SAME_SPECTRUM
    for row in np.flatnonzero(is_nearer.sum(axis=1) > 1):
        nearer, gaps = classes[neighbours[row, is_nearer[row]]], distances[row, is_nearer[row]]
        rivals = np.flatnonzero(np.bincount(nearer) > 1)
        if len(rivals):
            to_rival, rival = min((gaps[nearer == index][:2].mean(), index) for index in rivals)
            strength = len(nearer) * to_own_class[row] / max(to_rival, _SAME_SPECTRUM)
            if strength >= _LEAST_STRENGTH:
                found.append((strength, row, int(rival)))
    return [
        Doubt(origin, int(classes[row]), rival)
        for _, row, rival in sorted(found, reverse=True)
        for origin in np.unique(samples.origin[polygon == row]).tolist()
    ]


def _mean_spectra(spectra: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """(polygons, components). Labels play no part, so a wrong one cannot hide itself."""
    points = Features.fitted(spectra).points(spectra)
    means = np.zeros((polygon.max() + 1, points.shape[1]))
    np.add.at(means, polygon, points)
    means /= np.bincount(polygon)[:, None]
    axes = np.linalg.svd(means, full_matrices=False)[2][:_COMPONENTS].T
    means = means @ axes
    residuals = points @ axes - means[polygon]
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(points))
    if variances.sum() < _SAME_SPECTRUM**2:  # single pixels
        return means
    return means @ directions / np.sqrt(variances + _SHRINKAGE * variances.sum())


def _nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(points, count) each: the distances to each point's nearest others, and their rows."""
    from sklearn.neighbors import NearestNeighbors

    # scikit-learn limits BLAS by itself, and beside another job it would restore the wrong limit.
    with single_threaded_blas():
        return NearestNeighbors(n_neighbors=count).fit(points).kneighbors()
