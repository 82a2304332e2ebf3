"""How random points were drawn, and what part of a map the labelled ones stand for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsvm_qgis.core.accuracy.survey import CHANCE_ERRORS, FEWEST_POINTS, Design
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key

REFERENCE = "reference"  # the field of a point's true class
# A point's attributes record how it was drawn, under names that fit a shapefile: its number, its
# stratum, and the areas of that stratum and of its own pixel.
DESIGN_FIELDS = ("point_id", "stratum", "stratum_sz", "pixel_sz")
POINT_FIELDS = dict(zip((*DESIGN_FIELDS, REFERENCE), (int, int, float, float, str), strict=True))
AREA_TOLERANCE = 0.005
_MOST_UNSEEN = 0.1
_KS_CRITICAL = 2.04  # a random sample exceeds this, on either of two axes, once in 1,000 times
# A few random points lie under polygons by chance. This many, and this many times the polygons'
# share of the scene, do not, even if the points cover only a part of the scene.
_FEWEST_DRAWN_OVER, _TIMES_CHANCE = 8, 10


class Withheld(InputError):
    """The reference data cannot give an estimate. The message tells the user why."""


@dataclass(frozen=True)
class Survey:
    """What the labelled points of a draw stand for.

    used: (points,), true for those that are labelled and on the map. `design` has just these
    unsampled: the share of the map in strata that have no such point
    unseen: that share, plus the share that skipped points stand for
    skipped, off_map: counts of points, up to the last labelled one
    waiting: the count of points after that one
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
        added = len(numbers) - len(set(numbers[is_drawn]))
        if added:
            raise Withheld(
                f"{added:,} of the points were added after the sample was drawn. Delete them, or "
                "draw a larger sample."
            )
        keys = np.column_stack([strata, stratum_areas])
        keys, stratum = np.unique(keys, axis=0, return_inverse=True)
        return cls(numbers.astype(int), Design(stratum.ravel(), pixel_areas, keys[:, 1]))

    def reached(self, labelled: np.ndarray) -> np.ndarray:
        """(points,): those up to the last that is `labelled`."""
        return self.numbers <= self.numbers[labelled].max(initial=0)

    def survey(self, labelled: np.ndarray, on_map: np.ndarray, by_chance: bool = False) -> Survey:
        """Both are (points,). `by_chance`: the user says that skipped points are like the rest."""
        reached, used = self.reached(labelled), labelled & on_map
        if not used.any():
            raise Withheld("No labelled point lies on a pixel of the map that has data.")
        visited, last = self.design.of_points(reached), self.numbers[reached].max()
        # The part of each stratum that lies on this map.
        areas = visited.stratum_areas - visited.by_stratum(visited.weights * ~on_map[reached])
        sampled, stratum = np.unique(self.design.stratum[used], return_inverse=True)
        design = Design(stratum, self.design.pixel_areas[used], areas[sampled])
        deleted = int(last - reached.sum())
        seen = design.area if by_chance else visited.weights @ used[reached] * (1 - deleted / last)
        error = visited.standard_error(on_map[reached])
        return Survey(
            used,
            design,
            unsampled=float(1 - design.area / areas.sum()),
            unseen=max(float(1 - seen / areas.sum()), 0.0),
            skipped=deleted + int(np.sum(reached & on_map & ~labelled)),
            off_map=int(np.sum(reached & ~on_map)),
            waiting=int(np.sum(~reached)),
            most_area=min(float(areas.sum() + CHANCE_ERRORS * error), visited.area),
        )


def check_spread(points: np.ndarray, lattice: np.ndarray) -> None:
    """Refuses supposedly random `points` that are less evenly spread than the map's pixels.

    Both are (n, 2). This is the Kolmogorov-Smirnov test, along the rows and along the columns.
    """
    if not len(points) or not len(lattice):
        return
    limit = _KS_CRITICAL * np.sqrt(1 / len(points) + 1 / len(lattice))
    for own, even in zip(np.sort(points.T), np.sort(lattice.T), strict=True):
        cuts = np.concatenate([own, even])
        shares = [np.searchsorted(places, cuts, "right") / len(places) for places in (own, even)]
        if np.abs(shares[0] - shares[1]).max() > limit:
            raise Withheld(
                "The labelled points crowd into a part of the map, so they are not a random "
                "sample of it. Draw new ones with Check the map or Create validation points."
            )


def are_drawn_over(under: int, points: int, share: Callable[[], float]) -> bool:
    """Whether far more of the points lie `under` polygons than their `share` of the map explains.

    The map was then given their answers, so they no longer represent the rest of it.
    """
    return under >= _FEWEST_DRAWN_OVER and under > _TIMES_CHANCE * points * share()


def _number(value: object) -> float:
    key = label_key(value)
    return float(key) if isinstance(key, int | float) else np.nan
