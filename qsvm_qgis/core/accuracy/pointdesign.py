"""How random points were drawn, and what part of a map the labelled ones stand for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsvm_qgis.core.accuracy.survey import FEWEST_POINTS, Design
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key

REFERENCE = "reference"  # the field of a point's true class
# How each point was drawn travels in its attributes, under names that fit a shapefile: its
# number, its stratum, and the areas of that stratum and of its own pixel.
DESIGN_FIELDS = ("point_id", "stratum", "stratum_sz", "pixel_sz")
POINT_FIELDS = dict(zip((*DESIGN_FIELDS, REFERENCE), (int, int, float, float, str), strict=True))
AREA_TOLERANCE = 0.005
_MOST_UNSEEN = 0.1
_UNEVEN = 2.04  # chance alone passes this on one of two axes once in 1,000 samples
_CHANCE_ERRORS = 3  # standard errors: chance alone gives more once in 370 times
# Chance puts a few random points under polygons, but not this many, and this many times the
# polygons' share of the scene: not even where the points cover only a part of it.
_FEWEST_DRAWN_OVER, _TIMES_CHANCE = 8, 10


class Withheld(InputError):
    """Why the reference data cannot bear estimates, in words for the user."""


@dataclass(frozen=True)
class Survey:
    """What the labelled points of a draw stand for.

    used: (points,), those that are labelled and on the map, which are the `design`'s
    unsampled: the share of the map in strata that have no such point
    unseen: that, and the share that skipped points stand for
    skipped, off_map: how many points were, up to the last that is labelled
    waiting: how many come after that one
    most_area: the largest area of the map that the draw can have covered
    """

    used: np.ndarray
    design: Design
    unsampled: float
    unseen: float
    skipped: int
    off_map: int
    waiting: int
    most_area: float

    def check_covers(self, map_area: float) -> None:
        if self.most_area < (1 - AREA_TOLERANCE) * map_area:
            raise Withheld(
                f"The points stand for {self.design.area / map_area:.1%} of this map's area: they "
                "were drawn on a map of another area, or with another MASK. Draw new ones."
            )

    def check_complete(self) -> None:
        """For estimates of area, whose intervals do not allow for an unseen part."""
        if self.unsampled > AREA_TOLERANCE or self.design.too_small.any():
            raise Withheld(
                f"Every class in which points were drawn needs at least {FEWEST_POINTS} labelled "
                "points. Label more."
            )
        if self.unseen > _MOST_UNSEEN:
            raise Withheld(
                f"{self.skipped:,} points up to the last labelled one are unlabelled or deleted, "
                "so the rest may not be typical. Label the points in order of point_id. If they "
                "were left out by chance alone, tick RANDOM_SAMPLE."
            )


@dataclass(frozen=True)
class Draw:
    """Random points, labelled or not. They are in random order, so one can stop at any number.

    numbers: (points,), from 1. A number that is missing was deleted
    """

    numbers: np.ndarray
    design: Design

    @classmethod
    def simple(cls, count: int) -> "Draw":
        """A simple random sample, in the order of its rows."""
        design = Design(np.zeros(count, int), np.ones(count), np.array([float(count)]))
        return cls(np.arange(1, count + 1), design)

    @classmethod
    def recorded(cls, columns: Mapping[str, Sequence[Any]]) -> "Draw":
        """From DESIGN_FIELDS."""
        numbers, strata, stratum_areas, pixel_areas = (
            np.array([_number(cell) for cell in columns[name]]) for name in DESIGN_FIELDS
        )
        is_drawn = np.isfinite(numbers + strata + stratum_areas + pixel_areas) & (numbers >= 1)
        if added := len(numbers) - len(set(numbers[is_drawn])):
            raise Withheld(
                f"{added:,} of the points were added after the sample was drawn. Delete them, or "
                "draw a larger sample."
            )
        keys = np.column_stack([strata, stratum_areas])
        keys, stratum = np.unique(keys, axis=0, return_inverse=True)
        return cls(numbers.astype(int), Design(stratum.ravel(), pixel_areas, keys[:, 1]))

    def reached(self, labelled: np.ndarray) -> np.ndarray:
        """(points,): those up to the last that is `labelled`."""
        return np.asarray(self.numbers <= self.numbers[labelled].max(initial=0))

    def survey(self, labelled: np.ndarray, on_map: np.ndarray, by_chance: bool = False) -> Survey:
        """Both are (points,). `by_chance`: the user says that skipped points are like the rest."""
        reached, used = self.reached(labelled), labelled & on_map
        if not used.any():
            raise Withheld("No labelled point lies on a pixel of the map that has data.")
        visited, last = self.design.of_points(reached), self.numbers[reached].max()
        areas = visited.stratum_areas - visited.by_stratum(visited.weights * ~on_map[reached])
        design = Design(self.design.stratum[used], self.design.pixel_areas[used], areas).compact()
        deleted = int(last - reached.sum())
        seen = design.area
        if not by_chance:
            seen = visited.weights @ used[reached] * (1 - deleted / last)
        error = visited.standard_error(on_map[reached])
        return Survey(
            used,
            design,
            float(1 - design.area / areas.sum()),
            max(float(1 - seen / areas.sum()), 0.0),
            deleted + int(np.sum(reached & on_map & ~labelled)),
            int(np.sum(reached & ~on_map)),
            int(np.sum(~reached)),
            min(float(areas.sum() + _CHANCE_ERRORS * error), visited.area),
        )


def check_spread(points: np.ndarray, lattice: np.ndarray) -> None:
    """For points that claim to be random, against regular pixels of the map. Both are (n, 2).

    This is the test of Kolmogorov and Smirnov, down the map and across it.
    """
    if not len(points) or not len(lattice):
        return
    limit = _UNEVEN * np.sqrt(1 / len(points) + 1 / len(lattice))
    for own, even in zip(np.sort(points.T), np.sort(lattice.T), strict=True):
        cuts = np.concatenate([own, even])
        shares = [np.searchsorted(places, cuts, "right") / len(places) for places in (own, even)]
        if np.abs(shares[0] - shares[1]).max() > limit:
            raise Withheld(
                "The labelled points crowd into a part of the map, so they are no random sample of "
                "it. Draw new ones with Check the map or Create validation points."
            )


def are_drawn_over(under: int, points: int, share: Callable[[], float]) -> bool:
    """Whether far more of the points lie `under` polygons than their `share` of the map explains.

    The map was then told their answers, and they no longer stand for the rest of it.
    """
    return under >= _FEWEST_DRAWN_OVER and under > _TIMES_CHANCE * points * share()


def is_proportional(design: Design) -> bool:
    """Whether the strata hold as many points as a simple random sample might put there."""
    shares, count = design.stratum_areas / design.area, len(design.stratum)
    errors = np.sqrt(count * shares * (1 - shares))
    return bool(np.all(np.abs(design.sizes - count * shares) <= _CHANCE_ERRORS * errors + 1))


def _number(value: object) -> float:
    key = label_key(value)
    return float(key) if isinstance(key, int | float) else np.nan
