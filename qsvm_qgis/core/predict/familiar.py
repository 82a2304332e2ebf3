"""`Domain.contains` in float32, with the same answers."""

import numpy as np

from qsvm_qgis.core.model.domain import Domain
from qsvm_qgis.core.model.kernels import distance_operand

_FIRST_PROTOTYPES = 8  # the most central and the most spread out, whose balls hold most pixels
_TOLERANCE = 1e-3  # of the squared radius: a hundred times what float32 can get wrong


class Familiarity:
    def __init__(self, domain: Domain) -> None:
        self._prototypes = distance_operand(domain.prototypes).astype(np.float32)
        self._limit = domain.radius**2

    def mark(self, points: np.ndarray, familiar: np.ndarray) -> np.ndarray:
        """Fills in `familiar` for lifted points, and returns the indices that need float64."""
        nearest = np.minimum.reduce(self._prototypes[:_FIRST_PROTOTYPES] @ points)
        np.less(nearest, (1 - _TOLERANCE) * self._limit, out=familiar)
        others = np.flatnonzero(~familiar)
        nearest = np.minimum.reduce(self._prototypes @ points.take(others, axis=1))
        familiar[others] = nearest < self._limit
        return np.asarray(others[np.abs(nearest - self._limit) <= _TOLERANCE * self._limit])
