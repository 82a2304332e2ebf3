"""Fitting a 90% interval to the errors on held-out samples."""

from dataclasses import replace

import numpy as np

from qsvm_qgis.core.model.valuelink import Spread, widening

_TAILS = (0.05, 0.95)  # of the interval, as its layers are documented
_KNOTS = 12  # about one for each window that the errors' size is taken from
# The share of the samples, and their least number, around a knot. A few show how large the errors
# are there; it takes ten beyond each bound to show how lopsided they are.
_FOR_SIZE, _FOR_TAILS = (0.1, 15), (0.25, 200)
_LEAST_SIZE = 0.1  # of the mean size of the errors
_LEAST_GROUPS = 3  # for fewer, Student's factor would make an interval that says nothing
_MOST_POWER = 0.5  # oddness is a squared distance, so errors then grow as the distance does
_POWER_SAMPLES = 200  # with this many, half of the fitted power is believed
_PRIOR_STATIONS = 10  # a built-in model's interval counts for as much as this many local errors


def fitted_spread(
    levels: np.ndarray, errors: np.ndarray, oddness: np.ndarray, groups: np.ndarray
) -> Spread:
    """All (n,): held-out estimates as levels, the measured level less that, oddness and group."""
    power = _power(errors, oddness)
    errors = errors / widening(oddness, power)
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


def adjusted_spread(
    prior: Spread, levels: np.ndarray, errors: np.ndarray, oddness: np.ndarray, groups: np.ndarray
) -> Spread:
    """A built-in model's interval, scaled as far as local errors show. A group counts as one."""
    width = prior.reach(levels, oddness, upper=True) - prior.reach(levels, oddness, upper=False)
    # A normal error's 90% interval is 3.29 standard deviations wide.
    squares, weights = (errors * 3.29 / width) ** 2, 1 / np.bincount(groups)[groups]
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
    # A lake's errors go together, and a few lakes say little of the next one. Student's factor
    # allows for that, with Kish's count of how many equal groups these amount to.
    sizes = np.unique(groups, return_counts=True)[1]
    factor = student.ppf(_TAILS[1], max(sizes.sum() ** 2 / np.sum(sizes**2), _LEAST_GROUPS)) / usual
    return min(float(low * factor), 0.0), max(float(high * factor), 0.0)


def _power(errors: np.ndarray, oddness: np.ndarray) -> float:
    """The slope of the errors' size against oddness, on log scales."""
    odd, sizes = np.log(widening(oddness, 1.0)), np.abs(errors)
    if not np.ptp(odd) or not sizes.any():
        return 0.0
    # The mean keeps the errors nearest zero, whose logarithms are wild, from setting the slope.
    slope = 2 * np.polyfit(odd, np.log(sizes + sizes.mean()), 1)[0]
    return float(np.clip(slope, 0, _MOST_POWER) * len(errors) / (len(errors) + _POWER_SAMPLES))
