"""Stratified random samples of a map: how many points, and what they say of accuracy and area.

The estimators are those of Olofsson et al. (2014), in the form of Stehman (2014), which holds
when the strata are not the map's classes too. Each point is weighted by its pixel's area.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.accuracy.metrics import Z_95, Confusion, ratio, wilson_limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress

FEWEST_POINTS = 2  # a stratum's variance needs two
_RARE_CLASS_POINTS = 50


class Estimate(NamedTuple):
    """`margin` is half the width of the 95% interval."""

    value: float
    margin: float


@dataclass(frozen=True)
class Design:
    """
    stratum: (points,), an index into `stratum_areas`
    pixel_areas: (points,)
    stratum_areas: (strata,)
    """

    stratum: np.ndarray
    pixel_areas: np.ndarray
    stratum_areas: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self._by_stratum(np.ones(len(self.stratum)))

    @property
    def too_small(self) -> np.ndarray:
        """(strata,): those that cannot give a variance. A stratum of one pixel needs none."""
        whole = np.isclose(self._by_stratum(self.pixel_areas), self.stratum_areas, 1e-3, 0)
        return (self.sizes < FEWEST_POINTS) & ~whole

    @property
    def weights(self) -> np.ndarray:
        """(points,): the area that each point stands for."""
        scale = ratio(self.stratum_areas, self._by_stratum(self.pixel_areas))
        return np.asarray(self.pixel_areas * scale[self.stratum])

    def total(self, values: np.ndarray) -> Estimate:
        """The sum over the map of a quantity per unit of area."""
        weights, sizes = self.weights, self.sizes
        means = ratio(self._by_stratum(weights * values), self.stratum_areas)
        squares = self._by_stratum((weights * (values - means[self.stratum])) ** 2)
        variance = squares @ (sizes / np.maximum(sizes - 1, 1))
        return Estimate(float(weights @ values), float(Z_95 * np.sqrt(variance)))

    def share(self, part: np.ndarray, whole: np.ndarray) -> Estimate:
        """The ratio of two areas, each given as a mask of the points."""
        weights = self.weights
        area = weights @ whole
        if not area:
            return Estimate(np.nan, np.nan)
        value = float(weights @ part / area)
        return Estimate(value, self.total((part - value * whole) / area).margin)

    def ceiling(self, members: np.ndarray) -> float:
        """A cautious upper limit of an area, from each stratum's Wilson limit.

        A stratum in which no member was drawn adds nothing to a standard error, though it may
        hold much of a rare class.
        """
        shares = np.clip(self._by_stratum(self.weights * members) / self.stratum_areas, 0, 1)
        limits = wilson_limits(shares, self.sizes)[1]
        unseen = np.linalg.norm(self.stratum_areas * (limits - shares))
        return float(self.stratum_areas @ shares + unseen)

    def _by_stratum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.stratum, values, len(self.stratum_areas))


@dataclass(frozen=True)
class Estimates:
    """`confusion` holds areas. The lists have an item for each class."""

    confusion: Confusion
    overall_accuracy: Estimate
    areas: list[Estimate]
    ceilings: list[float]
    producers_accuracy: list[Estimate]
    users_accuracy: list[Estimate]


def estimate(
    design: Design, reference: np.ndarray, mapped: np.ndarray, classes: int, progress: Progress
) -> Estimates:
    """`reference` and `mapped` hold the index of each point's class."""
    right = reference == mapped
    areas, ceilings, producers, users = [], [], [], []
    for index in range(classes):
        progress.check()
        truly, shown = reference == index, mapped == index
        areas.append(design.total(truly))
        ceilings.append(max(design.ceiling(truly), areas[-1].value + areas[-1].margin))
        producers.append(design.share(right & truly, truly))
        users.append(design.share(right & shown, shown))
    overall = design.share(right, np.ones_like(right))
    confusion = Confusion.of(reference, mapped, classes, design.weights)
    return Estimates(confusion, overall, areas, ceilings, producers, users)


def allocate(pixels: np.ndarray, count: int, floor: int | None = None) -> np.ndarray:
    """Points for each stratum: in proportion to its `pixels`, but no fewer than `floor`.

    The default floor is 50, or less where that would take over half of the points.
    """
    if floor is None:
        floor = min(_RARE_CLASS_POINTS, count // (2 * len(pixels)))
    least = np.minimum(pixels, max(floor, FEWEST_POINTS))
    if count < least.sum():
        raise InputError(
            f"{count:,} points are too few: the map's {len(pixels):,} classes need at least "
            f"{least.sum():,}."
        )
    count = min(count, int(pixels.sum()))
    quotas, free = least.astype(float), np.ones(len(pixels), bool)
    while free.any():
        shares = (count - least[~free].sum()) * (pixels / pixels[free].sum())
        if not (short := free & (shares < least)).any():
            quotas[free] = shares[free]
            break
        free &= ~short
    points = np.floor(quotas + 1e-9).astype(int)
    points[np.argsort(points - quotas, kind="stable")[: count - points.sum()]] += 1
    return points
