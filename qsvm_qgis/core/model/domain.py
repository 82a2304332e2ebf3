"""Where a model has seen data. Far from them, an RBF model gives one answer for everything."""

from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.model.chlorophyll import RedEdge
from qsvm_qgis.core.model.kernels import squared_distances
from qsvm_qgis.core.stored import Sizes, require

MOST_AXES = 64  # the ellipsoid costs features² a pixel, so hyperspectral data go without
_PROTOTYPES = 32  # enough to outline the data, and cheap beside the kernel
_MOST_PROTOTYPES = 256  # in a model file; each costs as much a pixel as a support vector
_SLACK = 1.25  # new samples reach a little farther than the training ones
_RANGE_SLACK = 0.01  # of a feature's range, so that rounding puts no training point outside it
_LEAST_VARIANCE = 1e-3  # keeps the ellipsoid from being flat where ratios move as one
# In standard deviations a feature: room for the mixed pixels between compact classes.
_LEAST_RADIUS = 0.9
# A few stations of any set are faulty, so this share of them is ignored at each end of a range.
_FAULTY = 0.02
_BRIGHTER = 2.0  # the sun, the wind and the atmospheric correction change brightness this much
_HAZIER = 2.0  # room for haze on top of that, where it does not move the features


@dataclass(frozen=True)
class Waters:
    """The limits of the waters that a model has seen, beyond what its features show.

    places: the indices of the bands that it uses
    brightness: the range of their mean
    ndci: the highest usual NDCI. The features cannot tell a denser bloom from the densest seen
    contrast: the range of the mean step between them. Haze cannot move it, so where it is given,
        `brightness` only keeps cloud out
    """

    places: tuple[int, ...]
    brightness: tuple[float, float]
    red_edge: RedEdge | None = None
    ndci: float = 1.0
    contrast: tuple[float, float] | None = None

    @classmethod
    def of(
        cls, spectra: np.ndarray, places: tuple[int, ...], red_edge: RedEdge | None, by_steps: bool
    ) -> "Waters":
        chosen = spectra[:, places]
        ndci = 1.0
        if red_edge:
            ndci = float(np.quantile(red_edge.ndci(spectra), 1 - _FAULTY, method="higher"))
        contrast = _usual_sizes(np.diff(chosen, axis=1)) if by_steps else None
        return cls(places, _usual_sizes(chosen), red_edge, ndci, contrast)

    def check(self, sizes: Sizes) -> None:
        require(self.places and sizes.has_bands(*self.places), "waters")
        require(len(self.places) > 1 or not self.contrast, "waters")

    def contains(self, spectra: np.ndarray) -> np.ndarray:
        chosen, (darkest, brightest) = spectra[:, self.places], self.brightness
        brightness = np.abs(chosen).mean(axis=1)
        if self.contrast:
            steps = np.abs(np.diff(chosen, axis=1)).mean(axis=1)
            inside = (steps >= self.contrast[0]) & (steps <= self.contrast[1])
            inside &= brightness <= _HAZIER * brightest
        else:
            inside = (brightness >= darkest) & (brightness <= brightest)
        if self.red_edge:
            inside &= self.red_edge.ndci(spectra) <= self.ndci
        return inside

    def is_above(self, brightness: float) -> bool:
        """Whether even the darkest stations were at least this bright."""
        return self.brightness[0] * _BRIGHTER >= brightness

    def including(self, spectra: np.ndarray) -> "Waters":
        """With its ranges widened to hold these spectra too."""
        other = self.of(spectra, self.places, self.red_edge, bool(self.contrast))
        brightness, contrast = _union(self.brightness, other.brightness), None
        if self.contrast and other.contrast:
            contrast = _union(self.contrast, other.contrast)
        ndci = max(self.ndci, other.ndci)
        return replace(self, brightness=brightness, ndci=ndci, contrast=contrast)

    def scaled(self, low: float, high: float) -> "Waters":
        """With the lower ends of its ranges times `low`, and the upper ends times `high`."""
        (darkest, brightest), steps = self.brightness, self.contrast
        contrast = (steps[0] * low, steps[1] * high) if steps else None
        return replace(self, brightness=(darkest * low, brightest * high), contrast=contrast)


@dataclass(frozen=True)
class Domain:
    """Balls of one radius around a few training points, which together hold all the others.

    prototypes: (count, features)
    low, high: (features,), the training points' range
    axes: (any, features), which scale the training points' ellipsoid to a unit ball
    waters: for chlorophyll
    """

    prototypes: np.ndarray
    radius: float
    low: np.ndarray
    high: np.ndarray
    axes: np.ndarray
    waters: Waters | None = None

    def check(self, sizes: Sizes) -> None:
        shapes = {self.low.shape, self.high.shape, self.prototypes.shape[1:], self.axes.shape[1:]}
        require(shapes == {(sizes.features,)} and self.radius >= 0, "domain")
        require(0 < len(self.prototypes) <= _MOST_PROTOTYPES, "number of prototypes")
        require(len(self.axes) <= MOST_AXES, "number of axes")

    @classmethod
    def around(cls, points: np.ndarray, with_axes: bool = False) -> "Domain":
        """Chooses the prototypes by farthest-point sampling, from the most central point."""
        chosen = [int(np.einsum("nd,nd->n", points, points).argmin())]
        distances = np.full(len(points), np.inf)
        while True:
            distances = np.minimum(distances, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
            if len(chosen) == _PROTOTYPES or not distances.any():
                break
            chosen.append(int(distances.argmax()))
        spread = np.sqrt(max(points.var(axis=0).sum(), 1.0))
        radius = max(_SLACK * np.sqrt(distances.max()), _LEAST_RADIUS * spread)
        axes = _axes(points) if with_axes and points.shape[1] <= MOST_AXES else points[:0]
        return cls(points[chosen], float(radius), points.min(axis=0), points.max(axis=0), axes)

    def including(self, points: np.ndarray) -> "Domain":
        """Grown to hold a few more points."""
        added = self.around(points).prototypes
        growth = max(_SLACK * np.quantile(self.mahalanobis(points), 1 - _FAULTY), 1)
        return replace(
            self,
            prototypes=np.vstack([self.prototypes, added[~self.contains(added)]]),
            low=np.minimum(self.low, points.min(axis=0)),
            high=np.maximum(self.high, points.max(axis=0)),
            axes=self.axes / np.sqrt(growth),
        )

    def mahalanobis(self, points: np.ndarray) -> np.ndarray:
        """The squared Mahalanobis distance, scaled to be 1 at the edge of the training points.

        Band ratios vary together. A faulty atmospheric correction can leave each ratio in its
        usual range, in a combination that no real water has. Without axes, the distance is 0.
        """
        scaled = self.axes @ points.T
        return np.einsum("an,an->n", scaled, scaled)

    def contains(self, points: np.ndarray) -> np.ndarray:
        return squared_distances(self.prototypes, points).min(axis=0) <= self.radius**2

    def in_range(self, points: np.ndarray) -> np.ndarray:
        """(n, features): whether each feature lies within the training points' range."""
        slack = _RANGE_SLACK * (self.high - self.low)
        return (points >= self.low - slack) & (points <= self.high + slack)


def _union(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return min(*first, *second), max(*first, *second)


def _usual_sizes(values: np.ndarray) -> tuple[float, float]:
    """The range to accept for the mean size of a row."""
    low, high = np.quantile(np.abs(values).mean(axis=1), [_FAULTY, 1 - _FAULTY]).tolist()
    return low / _BRIGHTER, high * _BRIGHTER


def _axes(points: np.ndarray) -> np.ndarray:
    """The Mahalanobis ellipsoid of 99% of the centred points, widened where they are few."""
    count, width = points.shape
    variances, directions = np.linalg.eigh(points.T @ points / count)
    axes = directions.T / np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE)[:, None]
    # The squared distances average `width`; three times that guards a small sample's quantile.
    usual = max(np.quantile(np.sum((points @ axes.T) ** 2, axis=1), 0.99), 3 * width)
    # With ten points a feature, a new point lies up to twice as far out as the fitted ones.
    return axes / np.sqrt(usual * (1 + 10 * width / count))
