"""How a regressor turns spectra into levels. Training, validation and mapping all use this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.model.domain import Domain
from qsvm_qgis.core.model.features import Features, projected
from qsvm_qgis.core.model.valuelink import ValueLink

# From points (n, features) to decisions (1, n), as `Expansion.decide`.
Decide = Callable[[np.ndarray], np.ndarray]


class Estimates(NamedTuple):
    """(n,) each: the levels and the squared Mahalanobis distances; and points (n, features)."""

    levels: np.ndarray
    mahalanobis: np.ndarray
    points: np.ndarray


@dataclass(frozen=True)
class Estimator:
    """A regressor's parts. `decide_start` is a faster stand-in for the start's own expansion."""

    features: Features
    domain: Domain
    link: ValueLink
    decide: Decide
    decide_start: Decide | None = None

    def __call__(self, spectra: np.ndarray) -> Estimates:
        """For usable spectra (n, bands)."""
        points = known = self.features.points(spectra)
        if self.features.transform.by_shape:
            # Ratios beyond the training range count as its edge, where the model has evidence.
            known = np.clip(points, self.domain.low, self.domain.high)
        decisions = self.decide(projected(known, self.features.projection))[0]
        learnt = decisions.astype(float) * self.link.scale
        if start := self.link.start:
            decide = self.decide_start or start.expansion.decide
            learnt += decide(projected(known, start.projection))[0] * start.scale
        distances = self.domain.mahalanobis(points)
        return Estimates(self.link.levels(learnt, spectra, distances), distances, points)

    def is_plausible(self, spectra: np.ndarray, estimates: Estimates) -> np.ndarray:
        """(n,): what a familiar spectrum must pass besides `Domain.contains`."""
        low, high = self.link.limits
        levels, distances, _ = estimates
        plausible = (distances <= 1) & (levels >= low) & (levels <= high)
        if self.domain.waters:
            plausible &= self.domain.waters.contains(spectra)
        return plausible
