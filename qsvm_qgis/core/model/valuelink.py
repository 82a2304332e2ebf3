"""From a regressor's decisions to values in the target's units."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.variables import WATER_VARIABLES, WaterVariable
from qsvm_qgis.core.model.chlorophyll import Ocx
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.stored import Sizes, require

_LARGEST_LOGARITHM = 88  # of a Float32
# The squared Mahalanobis distances between which an interval widens. Nearer, errors stop falling.
# Farther, there were too few held-out samples to tell how they grow.
_NEAREST, _FARTHEST = 0.03, 3.0


def widening(distances: np.ndarray | float, power: float) -> np.ndarray:
    return np.clip(distances, _NEAREST, _FARTHEST) ** power


@dataclass(frozen=True)
class Spread:
    """How a 90% interval varies with the estimate, and with the distance from the training data.

    levels, below, above: (knots,); at each level, what to add to it for the two bounds
    power: the interval is that, times the squared Mahalanobis distance to this power
    """

    levels: np.ndarray
    below: np.ndarray
    above: np.ndarray
    power: float = 0.0

    def check(self, sizes: Sizes) -> None:
        require(self.levels.shape == self.below.shape == self.above.shape, "interval")
        require(self.levels.ndim == 1 and len(self.levels) and 0 <= self.power <= 1, "interval")
        require(np.all(self.below <= 0) and np.all(self.above >= 0), "interval")

    def reach(self, levels: np.ndarray, distances: np.ndarray | float, upper: bool) -> np.ndarray:
        usual = np.interp(levels, self.levels, self.above if upper else self.below)
        return usual * widening(distances, self.power)


@dataclass(frozen=True)
class Start:
    """A built-in model that this one corrects. They share their features, but for `projection`."""

    name: str
    credit: str
    expansion: Expansion
    scale: float
    projection: np.ndarray | None = None

    def check(self, sizes: Sizes) -> None:
        shape = (sizes.features, sizes.features)
        require(self.projection is None or self.projection.shape == shape, "projection")


@dataclass(frozen=True)
class ValueLink:
    """level = decision·scale + offset, plus the `start` and OCx if there are any.

    The value is the level, or exp(level) − `shift` if `logarithmic`.

    limits: what the level is clamped to
    spread: None without held-out samples. A version 1 model has one `interval` for all levels
    generic: whether a `logarithmic` variable is something other than chlorophyll
    nonnegative: whether values and bounds stop at zero
    variable: the key in `WATER_VARIABLES` of a `generic` variable, if it has one
    """

    logarithmic: bool
    offset: float
    scale: float
    limits: tuple[float, float]
    ocx: Ocx | None = None
    interval: tuple[float, float] | None = None
    spread: Spread | None = None
    start: Start | None = None
    generic: bool = False
    nonnegative: bool = False
    shift: float = 0.0
    variable: str = ""

    def check(self, sizes: Sizes) -> None:
        (low, high), (below, above) = self.limits, self.interval or (0, 0)
        require(sizes.classes == 2 and low <= high and below <= above, "limits")
        if self.spread:
            above = self.spread.above.max() * _FARTHEST
        require(not self.logarithmic or high + max(above, 0) < _LARGEST_LOGARITHM, "limits")
        require(self.logarithmic or not self.ocx, "OCx")
        require(not self.variable or self.variable in WATER_VARIABLES, "variable")

    @property
    def is_chlorophyll(self) -> bool:
        return self.logarithmic and not self.generic

    @property
    def water_variable(self) -> WaterVariable | None:
        return WATER_VARIABLES.get("chlorophyll" if self.is_chlorophyll else self.variable)

    def baseline(self, spectra: np.ndarray) -> np.ndarray:
        """(n,). OCx is clamped too: it gives 17,000 mg/m³ at the edge of its range."""
        if self.ocx is None:
            return np.zeros(len(spectra))
        return np.clip(self.ocx.log_chlorophyll(spectra), *self.limits)

    def levels(self, learnt: np.ndarray, spectra: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Before clamping. `learnt` is the scaled decision, with that of the `start`.

        The correction of OCx was not learnt for unusual spectra. For those it fades out, which
        leaves OCx and its mean error.
        """
        if self.ocx:
            learnt = learnt / np.maximum(distances, 1) ** 2
        return learnt + self.offset + self.baseline(spectra)

    def levels_of(self, values: np.ndarray) -> np.ndarray:
        return np.log(values + self.shift) if self.logarithmic else values.astype(float)

    def values(self, levels: np.ndarray) -> np.ndarray:
        return self._in_units(np.clip(levels, *self.limits))

    def bound(self, levels: np.ndarray, distances: np.ndarray | float, upper: bool) -> np.ndarray:
        """One end of the 90% interval, in the target's units."""
        levels = np.clip(levels, *self.limits)
        if self.spread:
            return self._in_units(levels + self.spread.reach(levels, distances, upper))
        if self.interval is None:
            raise InputError("This model has no interval: none of its samples could be held out.")
        below, above = np.array(self.interval)
        return self._in_units(levels + (above if upper else below))

    def _in_units(self, levels: np.ndarray) -> np.ndarray:
        values = np.exp(levels) - self.shift if self.logarithmic else levels
        return np.maximum(values, 0) if self.nonnegative else values
