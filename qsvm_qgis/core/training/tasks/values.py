"""A regressor's held-out samples: their errors, and the interval that follows from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qsvm_qgis.core.accuracy.metrics import regression_metrics
from qsvm_qgis.core.model.valuelink import Spread, ValueLink, widening
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.tasks.base import HeldOut, mean_with_interval

_ENOUGH_TO_JUDGE = 10  # groups. Fewer, in one lake on one day, often differ too little
_TAILS = (0.05, 0.95)  # of the interval, as its layers are documented
_KNOTS = 12  # about one for each window in which the errors' size is measured
# A window around a knot holds this share of the samples, and at least this many. A few show the
# errors' size there, but it takes ten beyond each bound to show their skew.
_FOR_SIZE, _FOR_TAILS = (0.1, 15), (0.25, 200)
_LEAST_SIZE = 0.1  # of the mean size of the errors
_LEAST_GROUPS = 3  # for fewer, Student's factor would make the interval uselessly wide
_MOST_POWER = 0.5  # of a squared distance, so errors then grow as the distance does
_POWER_SAMPLES = 200  # with this many, the fitted power is shrunk by half
_PRIOR_STATIONS = 10  # a built-in model's interval counts for as much as this many local errors


@dataclass(frozen=True)
class HeldOutValues(HeldOut):
    """
    logarithmic: whether errors are taken as factors
    mahalanobis: (samples,), each one's squared distance from its model's training samples
    constant: (samples,), the median of that model's training samples
    is_correction: whether the model corrects a built-in one
    """

    logarithmic: bool
    mahalanobis: np.ndarray
    constant: np.ndarray
    is_correction: bool = False

    @property
    def metric(self) -> str:
        return "MAE_FACTOR" if self.logarithmic else "MAE"

    @property
    def residuals(self) -> np.ndarray:
        measured = self.samples.target
        return np.log(measured / self.predicted) if self.logarithmic else measured - self.predicted

    @cached_property
    def has_skill(self) -> bool:
        return self.clearly_beats(replace(self, predicted=self.constant))

    @property
    def is_undecided(self) -> bool:
        """Whether a lack of skill may mean only that there are too few stations."""
        return self.is_correction and self.samples.group_count < _ENOUGH_TO_JUDGE

    def figures(self) -> dict[str, float]:
        return regression_metrics(self.samples.target, self.predicted)

    def score(self) -> np.ndarray:
        return self._mean(np.abs(self.residuals))

    def against(self, other: "HeldOutValues") -> np.ndarray:
        return self._mean(np.abs(self.residuals) - np.abs(other.residuals))

    def clearly_beats(self, other: "HeldOutValues") -> bool:
        _, _, high = self.against(other)
        return bool(high < (1 if self.logarithmic else 0))

    def summary(self) -> str:
        error = self.figures()[self.metric]
        if self.logarithmic:
            return f"Typical error on held-out stations: a factor of {error:.2f}."
        return f"Mean absolute error on held-out samples: {error:.4g}."

    def warn_of_gaps(self, progress: Progress) -> None:
        if self.has_skill:
            return
        if self.is_undecided:
            progress.warn(
                "These few stations show no skill over one constant value. They set the level of "
                "the map. Its pattern is mostly the built-in model's, and they cannot confirm it."
            )
        else:
            progress.warn(
                "This model has no skill: on held-out samples it is not clearly better than one "
                "constant value for all of them. Do not rely on the pattern in its map."
            )

    def calibrated(self, link: ValueLink) -> ValueLink:
        # A fold may have chosen no logarithms, and then its estimates can be zero.
        levels = link.levels_of(np.clip(self.predicted, *link.values(np.array(link.limits))))
        errors = link.levels_of(self.samples.target) - levels
        found = levels, errors, self.mahalanobis, self.samples.groups
        if link.spread:  # a built-in model's
            return replace(link, spread=_adjusted_spread(link.spread, *found))
        return replace(link, spread=fitted_spread(*found))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        figures = mean_with_interval(values, self.samples.groups)
        return np.exp(figures) if self.logarithmic else figures


def fitted_spread(
    levels: np.ndarray, errors: np.ndarray, distances: np.ndarray, groups: np.ndarray
) -> Spread:
    """All are (n,). `levels` are the held-out estimates, and `errors` are measured minus those."""
    power = _power(errors, distances)
    errors = errors / widening(distances, power)
    knots = np.unique(np.quantile(levels, (np.arange(_KNOTS) + 0.5) / _KNOTS))
    ranks = np.argsort(np.argsort(levels, kind="stable"))

    def near(knot: float, share: float, least: int) -> np.ndarray:
        middle = (np.sum(levels < knot) + np.sum(levels <= knot) - 1) / 2
        return np.argsort(np.abs(ranks - middle))[: max(int(share * len(levels)), least)]

    sizes = np.array([np.abs(errors[near(knot, *_FOR_SIZE)]).mean() for knot in knots])
    # Where the nearest samples happen to be exact, as many zeros are, the next need not be.
    sizes = np.maximum(sizes, _LEAST_SIZE * sizes.mean()) if sizes.any() else np.ones(len(knots))
    relative = errors / np.interp(levels, knots, sizes)
    windows = (near(knot, *_FOR_TAILS) for knot in knots)
    below, above = np.transpose([_bounds(relative[rows], groups[rows]) for rows in windows]) * sizes
    return Spread(knots, below, above, power)


def _adjusted_spread(
    prior: Spread, levels: np.ndarray, errors: np.ndarray, distances: np.ndarray, groups: np.ndarray
) -> Spread:
    """A built-in model's interval, rescaled by the local errors. Each group counts as one."""
    width = prior.reach(levels, distances, upper=True) - prior.reach(levels, distances, upper=False)
    # A normal error's 90% interval is 3.29 standard deviations wide.
    squares = (errors * 3.29 / width) ** 2
    weights = 1 / np.bincount(groups)[groups]
    scale = np.sqrt((_PRIOR_STATIONS + weights @ squares) / (_PRIOR_STATIONS + weights.sum()))
    return replace(prior, below=prior.below * scale, above=prior.above * scale)


def _bounds(errors: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    from scipy.stats import norm
    from scipy.stats import t as student

    # Weibull's plotting positions are the ones that cover a new sample at the stated rate.
    low, high = np.quantile(errors, _TAILS, method="weibull")
    usual = norm.ppf(_TAILS[1])
    if (len(errors) + 1) * _TAILS[0] < 1:  # even the extremes of so few cover too little
        reach = usual * np.sqrt(np.mean(errors**2))
        low, high = min(low, -reach), max(high, reach)
    # A lake's errors are correlated, and a few lakes say little about the next one. Student's
    # factor allows for that, with Kish's effective number of groups.
    sizes = np.unique(groups, return_counts=True)[1]
    factor = student.ppf(_TAILS[1], max(sizes.sum() ** 2 / np.sum(sizes**2), _LEAST_GROUPS)) / usual
    return min(float(low * factor), 0.0), max(float(high * factor), 0.0)


def _power(errors: np.ndarray, distances: np.ndarray) -> float:
    """The slope of the errors' size against the distances, on log scales."""
    log_distances, sizes = np.log(widening(distances, 1.0)), np.abs(errors)
    if not np.ptp(log_distances) or not sizes.any():
        return 0.0
    # Adding the mean keeps errors near zero, whose logarithms are extreme, from setting the slope.
    slope = 2 * np.polyfit(log_distances, np.log(sizes + sizes.mean()), 1)[0]
    return float(np.clip(slope, 0, _MOST_POWER) * len(errors) / (len(errors) + _POWER_SAMPLES))
