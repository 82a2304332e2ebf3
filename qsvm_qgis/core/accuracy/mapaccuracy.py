"""A map's accuracy from random points, and whether one map is better than another.

The live panel, Train classifier and Assess accuracy all give this estimate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from qsvm_qgis.core.accuracy.metrics import Z_95, Confusion, wilson_limits
from qsvm_qgis.core.accuracy.pointdesign import Survey
from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass


@dataclass(frozen=True)
class MapAccuracy:
    """
    classes: the `legend_size` entries of the map's legend, then the classes that only points have
    reference, mapped: (points,), indices into `classes`, at the points that the survey used
    drawn_over: how many points count as skipped because polygons were drawn over them
    """

    survey: Survey
    classes: Sequence[MapClass]
    legend_size: int
    reference: np.ndarray
    mapped: np.ndarray
    drawn_over: int = 0

    @property
    def right(self) -> np.ndarray:
        return self.reference == self.mapped

    @cached_property
    def shares(self) -> np.ndarray:
        """(points,): the share of the map that each stands for."""
        weights = self.survey.design.weights
        return weights / weights.sum()

    @property
    def value(self) -> float:
        return float(np.average(self.right, weights=self.shares))

    @property
    def confusion(self) -> Confusion:
        """In shares of the map."""
        return Confusion.of(self.reference, self.mapped, len(self.classes), self.shares)

    @property
    def undrawn(self) -> list[tuple[MapClass, float]]:
        """The classes that points have and the map lacks, with their shares, the largest first."""
        shares = self.confusion.counts.sum(axis=1).tolist()
        found = list(zip(self.classes, shares, strict=True))[self.legend_size :]
        present = [(entry, share) for entry, share in found if share]
        return sorted(present, key=itemgetter(1), reverse=True)

    def interval(self, times_the_points: float = 1.0) -> tuple[float, float]:
        """Wilson's 95% interval, widened as if the unchecked part were all wrong or all right."""
        value, unseen = self.value, self.survey.unseen
        count = self.survey.design.effective_size(self.right) * times_the_points
        low, high = wilson_limits(np.array(value), count) * (1 - unseen)
        return float(np.clip(low, 0, value)), float(np.clip(high + unseen, value, 1))

    def figures(self) -> dict[str, float]:
        low, high = self.interval()
        return {"MAP_ACCURACY": self.value, "MAP_ACCURACY_LOW": low, "MAP_ACCURACY_HIGH": high}

    def described(self) -> str:
        """The figure and all remarks, for a log."""
        low, high = self.interval()
        figure = (
            f"Map accuracy at {len(self.right):,} random points: {self.value:.1%} "
            f"(95% interval {low:.1%} to {high:.1%})."
        )
        return " ".join([figure, *self.remarks(), self.left_out()]).strip()

    def left_out(self) -> str:
        """A sentence on the unused points, other than skipped ones; empty if there are none."""
        survey = self.survey
        counts = {"off the map or on nodata": survey.off_map, "still to label": survey.waiting}
        parts = [f"{count:,} {why}" for why, count in counts.items() if count]
        return f"Points left out: {', '.join(parts)}." if parts else ""

    def remarks(self) -> list[str]:
        """Sentences on what would improve the map, and what would narrow the interval."""
        remarks = [*self._on_errors(), self._on_more_points(), self._on_unchecked()]
        return list(filter(None, remarks))

    def findings(self) -> list[str]:
        """The remarks that concern a reader of the map too, and not only its maker."""
        return list(filter(None, [*self._on_errors(), self._on_unchecked()]))

    def _on_errors(self) -> Iterator[str]:
        if self.undrawn:
            names = listing((repr(entry.name) for entry, _ in self.undrawn), 4)
            share = sum(share for _, share in self.undrawn)
            yield f"The map lacks {names}: {_percent(share)} of the ground, all counted as wrong."
        errors = self.confusion.errors[: self.legend_size]
        if errors.any():
            worst = int(errors.sum(axis=1).argmax())
            mistaken_for = self.classes[int(errors[worst].argmax())]
            yield (
                f"The largest error: {_percent(errors[worst].sum())} of the area is "
                f"{self.classes[worst].name} but mapped otherwise, mostly as {mistaken_for.name}."
            )

    def _on_more_points(self) -> str:
        now, then = (round(100 * np.ptp(self.interval(times)) / 2) for times in (1, 2))
        if now == then:
            return ""
        return f"{len(self.right):,} more points would narrow the interval from ±{now} to ±{then}."

    def _on_unchecked(self) -> str:
        unseen, skipped = self.survey.unseen, self.survey.skipped
        if round(unseen, 6) == 0:
            return ""
        if self.drawn_over:
            cause = f"{self.drawn_over:,} points were drawn over, and count as skipped. That leaves"
        elif skipped == 1:
            cause = "1 skipped point leaves"
        elif skipped:
            cause = f"{skipped:,} skipped points leave"
        else:
            cause = "Classes without a labelled point leave"
        return f"{cause} {_percent(unseen)} of the map unchecked, which widens the interval."


def clear_change(earlier: np.ndarray, later: np.ndarray, shares: np.ndarray) -> float:
    """The gain in accuracy between two maps, or 0 where chance could explain it.

    `earlier` and `later` say whether each map is right at the same points. This is McNemar's test
    at 5% with the continuity correction, with each point weighted by its share of the map.
    """
    gains = shares * (later.astype(int) - earlier.astype(int))
    if not gains.any():
        return 0.0
    variance = gains @ gains
    correction = variance / np.abs(gains).sum()  # the weight of one typical point
    is_clear = abs(gains.sum()) - correction > Z_95 * np.sqrt(variance)
    return float(gains.sum()) if is_clear else 0.0


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
