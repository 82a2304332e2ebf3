"""From a regressor's samples to the standardised problem that a method solves, and back."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.model.domain import Domain
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.training.machines import ValueFit
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import Prepared

# A regressor's values stay within the training range, widened by this share of it at each end.
_HEADROOM = 0.1
_OUTLIER = 5.0  # times the range of the central 90%: a value so far out is probably a mistake
_OCX_RANGE = (math.log(0.01), math.log(50))  # mg/m³, over which NASA fitted it
_CROWDING = 0.25  # the samples of a group share their errors, so n of them count as n^(1 − this)
_STEPS = 1024  # to a standard deviation of the target: far finer than any measurement


@dataclass(frozen=True)
class PreparedValues(Prepared):
    link: ValueLink
    domain: Domain

    def model(self, expansion: Expansion) -> Regressor:
        bands, source_bands = self.task.bands, self.task.source_bands
        return Regressor(self.features, expansion, self.domain, self.link, bands, source_bands)


def standardised(link: ValueLink, samples: Samples) -> tuple[ValueLink, np.ndarray]:
    """The link with its limits, offset and scale, and the target that is left to learn.

    The penalty pulls the bias toward zero, so the target is centred and scaled.
    """
    levels = without_outliers(link.levels_of(samples.target))
    ends = limits_of(levels)
    if link.ocx:  # it was fitted to a wider range than these samples cover
        ends = (min(ends[0], _OCX_RANGE[0]), max(ends[1], _OCX_RANGE[1]))
    link = replace(link, limits=ends)
    residuals = levels - link.baseline(samples.spectra)
    offset = float(residuals.mean())
    # By the target's own spread, so that a small residual from OCx is fitted gently.
    scale = float(levels.std()) or 1.0
    target = (residuals - offset) / scale
    # Annealing is chaotic. A fixed sign and rounding make a·y + b the very same problem as y.
    sign = -1.0 if target[np.argmax(np.abs(target) > 0.1)] < 0 else 1.0
    rounded = np.round(sign * target * _STEPS) / _STEPS
    return replace(link, offset=offset, scale=sign * scale), rounded


def value_fit(
    points: np.ndarray, target: np.ndarray, samples: Samples, link: ValueLink, loss: ValueLink
) -> ValueFit:
    """`target` is what `link` leaves to learn. Tuning takes its errors in the levels of `loss`."""
    known = without_outliers(link.levels_of(samples.target)) - target * link.scale
    lowest = samples.target.min()
    deviation = loss.levels_of(samples.target).std() or 1.0

    def to_units(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        # A generic target's unit is arbitrary, so its losses stay in standard deviations.
        return link.values(known[rows] + values * link.scale) if link.is_chlorophyll else values

    def to_loss(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not loss.logarithmic:
            return values
        levels = known[rows] + values * link.scale
        if not link.logarithmic:
            levels = loss.levels_of(np.maximum(levels, lowest))
        return levels / deviation

    weights = np.bincount(samples.groups)[samples.groups] ** -_CROWDING
    return ValueFit(points, target, weights / weights.mean(), to_units=to_units, to_loss=to_loss)


def limits_of(levels: np.ndarray) -> tuple[float, float]:
    headroom = _HEADROOM * np.ptp(levels)
    return float(levels.min() - headroom), float(levels.max() + headroom)


def without_outliers(levels: np.ndarray) -> np.ndarray:
    """Clips values far beyond the rest, one of which would set the scale of the whole fit."""
    if len(levels) < 10:
        return levels
    ranked, tail = np.sort(levels), max(len(levels) // 20, 1)
    low, high = ranked[tail], ranked[-1 - tail]
    reach = _OUTLIER * (high - low)
    return np.clip(levels, low - reach, high + reach) if reach else levels
