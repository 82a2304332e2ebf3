"""A regressor's held-out samples: their errors, and the interval that follows from them."""

from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.accuracy.metrics import mean_interval, regression_metrics
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.tasks.base import HeldOut
from qsvm_qgis.core.training.tasks.intervals import adjusted_spread, fitted_spread

_ENOUGH_TO_JUDGE = 10  # groups. Fewer, in one lake on one day, often differ too little


@dataclass(frozen=True)
class HeldOutValues(HeldOut):
    """
    logarithmic: whether errors are taken as factors
    oddness: (samples,), for the model that predicted each
    constant: (samples,), the median of that model's training samples
    is_correction: whether the model corrects a built-in one
    """

    logarithmic: bool
    oddness: np.ndarray
    constant: np.ndarray
    is_correction: bool = False

    @property
    def metric(self) -> str:
        return "MAE_FACTOR" if self.logarithmic else "MAE"

    @property
    def residuals(self) -> np.ndarray:
        measured = self.samples.target
        return np.log(measured / self.predicted) if self.logarithmic else measured - self.predicted

    @property
    def has_skill(self) -> bool:
        """Whether the whole 95% interval of the error lies below a constant's."""
        gain = self.against(replace(self, predicted=self.constant))
        return bool(gain[2] < (1 if self.logarithmic else 0))

    @property
    def is_undecided(self) -> bool:
        """Whether a lack of skill says only that the stations are few."""
        return self.is_correction and len(np.unique(self.samples.groups)) < _ENOUGH_TO_JUDGE

    def figures(self) -> dict[str, float]:
        return regression_metrics(self.samples.target, self.predicted)

    def score(self) -> np.ndarray:
        return self._mean(np.abs(self.residuals))

    def against(self, other: "HeldOutValues") -> np.ndarray:
        return self._mean(np.abs(self.residuals) - np.abs(other.residuals))

    def summary(self) -> str:
        error = self.figures()[self.metric]
        if self.logarithmic:
            return f"Typical error on held-out stations: a factor of {error:.2f}."
        return f"Mean absolute error on held-out samples: {error:.4g}."

    def warn_of_gaps(self, progress: Progress) -> None:
        if self.has_skill:
            return
        progress.warn(
            "These few stations show no skill over one constant value. They set the level of the "
            "map; its pattern is mostly the built-in model's, and they cannot confirm it."
            if self.is_undecided
            else "This model has no skill: on held-out samples it is not clearly better than one "
            "constant value for all of them. Do not read a pattern into its map."
        )

    def calibrated(self, link: ValueLink) -> ValueLink:
        # A fold may have chosen no logarithms, and then its estimates can be zero.
        levels = link.levels_of(np.clip(self.predicted, *link.values(np.array(link.limits))))
        errors = link.levels_of(self.samples.target) - levels
        found = levels, errors, self.oddness, self.samples.groups
        if link.spread:  # a built-in model's
            return replace(link, spread=adjusted_spread(link.spread, *found))
        return replace(link, spread=fitted_spread(*found))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        figures = np.array([values.mean(), *mean_interval(values, self.samples.groups)])
        return np.exp(figures) if self.logarithmic else figures
