"""Stratified random samples of a map: how many points, and what they say of accuracy and area.

The estimators are those of Olofsson et al. (2014), in the form of Stehman (2014), which holds
when the strata are not the map's classes too. Each point is weighted by its pixel's area.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.accuracy.metrics import Z_95, Confusion, ratio, wilson_limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress

FEWEST_POINTS = 2  # a stratum's variance needs two
CHANCE_ERRORS = 3  # standard errors: chance alone gives more once in 370 times
_RARE_CLASS_POINTS = 50
_ROUNDING = 1e-20  # a share's variance below this is rounding error


class Estimate(NamedTuple):
    """`margin` is half the width of the 95% interval."""

    value: float
    margin: float


@dataclass(frozen=True)
class Design:
    """The points of a stratified sample.

    stratum: (points,), an index into `stratum_areas`
    pixel_areas: (points,)
    stratum_areas: (strata,)
    """

    stratum: np.ndarray
    pixel_areas: np.ndarray
    stratum_areas: np.ndarray

    @property
    def area(self) -> float:
        return float(self.stratum_areas.sum())

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.by_stratum(np.ones(len(self.stratum)))

    @property
    def too_small(self) -> np.ndarray:
        """(strata,): those that cannot give a variance. A stratum of one pixel needs none."""
        whole = np.isclose(self.by_stratum(self.pixel_areas), self.stratum_areas, 1e-3, 0)
        return (self.sizes < FEWEST_POINTS) & ~whole

    @cached_property
    def weights(self) -> np.ndarray:
        """(points,): the area that each point stands for."""
        scale = ratio(self.stratum_areas, self.by_stratum(self.pixel_areas))
        return self.pixel_areas * scale[self.stratum]

    @property
    def is_proportional(self) -> bool:
        """Whether the strata hold about as many points as a simple random sample would give."""
        shares, count = self.stratum_areas / self.area, len(self.stratum)
        errors = np.sqrt(count * shares * (1 - shares))
        return bool(np.all(np.abs(self.sizes - count * shares) <= CHANCE_ERRORS * errors + 1))

    def total(self, values: np.ndarray) -> Estimate:
        """The sum over the map of a quantity per unit of area."""
        weights, sizes = self.weights, self.sizes
        means = np.nan_to_num(ratio(self.by_stratum(weights * values), self.stratum_areas))
        squares = self.by_stratum((weights * (values - means[self.stratum])) ** 2)
        variance = squares @ (sizes / np.maximum(sizes - 1, 1))
        return Estimate(float(weights @ values), float(Z_95 * np.sqrt(variance)))

    def standard_error(self, values: np.ndarray) -> float:
        return self.total(values).margin / Z_95

    def effective_size(self, members: np.ndarray) -> float:
        """How many simple random points would give the share of `members` as precisely.

        This follows Korn and Graubard (1998), so it never exceeds the number of points. Where no
        stratum shows any variance, it is Kish's, which depends on the weights alone.
        """
        weights, count = self.weights / self.area, len(members)
        share = weights @ members
        # One point cannot show its stratum's variance, so the largest possible is assumed.
        alone = weights[self.too_small[self.stratum]]
        variance = (self.standard_error(members) / self.area) ** 2 + alone @ alone / 4
        if members.all() or not members.any() or variance < _ROUNDING:
            return float(1 / (weights @ weights))
        return float(count * min(share * (1 - share) / (count - 1) / variance, 1))

    def of_points(self, kept: np.ndarray) -> "Design":
        return Design(self.stratum[kept], self.pixel_areas[kept], self.stratum_areas)

    def share(self, part: np.ndarray, whole: np.ndarray) -> Estimate:
        """The ratio of two areas, each given as a mask of the points."""
        area = self.weights @ whole
        if not area:
            return Estimate(np.nan, np.nan)
        value = float(self.weights @ part / area)
        return Estimate(value, self.total((part - value * whole) / area).margin)

    def ceiling(self, members: np.ndarray) -> float:
        """A cautious upper limit of an area, from each stratum's Wilson limit.

        A stratum in which no member was drawn adds nothing to a standard error, though it may
        hold much of a rare class.
        """
        shares = np.clip(self.by_stratum(self.weights * members) / self.stratum_areas, 0, 1)
        limits = wilson_limits(shares, self.sizes)[1]
        unseen = np.linalg.norm(self.stratum_areas * (limits - shares))
        return float(self.stratum_areas @ shares + unseen)

    def by_stratum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.stratum, values, len(self.stratum_areas))


@dataclass(frozen=True)
class Estimates:
    """`confusion` holds areas. The lists have an item for each class."""

    confusion: Confusion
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
        on_ground, on_map = reference == index, mapped == index
        area = design.total(on_ground)
        areas.append(area)
        ceilings.append(max(design.ceiling(on_ground), area.value + area.margin))
        producers.append(design.share(right & on_ground, on_ground))
        users.append(design.share(right & on_map, on_map))
    confusion = Confusion.of(reference, mapped, classes, design.weights)
    return Estimates(confusion, areas, ceilings, producers, users)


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
        short = free & (shares < least)  # these get their floor, and the others share the rest
        if not short.any():
            quotas[free] = shares[free]
            break
        free &= ~short
    points = np.floor(quotas + 1e-9).astype(int)
    by_remainder = np.argsort(points - quotas, kind="stable")
    points[by_remainder[: count - points.sum()]] += 1
    return points
