"""What every task does: turn samples into a fit, and score its held-out predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qsvm_qgis.core.accuracy.metrics import mean_interval
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.features import Features
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.machines import Fit, Hyperparameters
from qsvm_qgis.core.training.samples import Samples


def mean_with_interval(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([values.mean(), *mean_interval(values, groups)])


@dataclass(frozen=True)
class HeldOut(ABC):
    """`predicted` (samples,) comes from models that never saw these samples' groups."""

    samples: Samples
    predicted: np.ndarray

    @property
    @abstractmethod
    def metric(self) -> str:
        """The name of the headline figure among `figures`."""

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """NaN for a figure that these samples cannot give."""

    @abstractmethod
    def score(self) -> np.ndarray:
        """The `metric`, and the two ends of its 95% interval."""

    @abstractmethod
    def against(self, other: Any) -> np.ndarray:
        """As `score`, for the difference from another's metric; for a factor, the ratio."""

    @abstractmethod
    def summary(self) -> str:
        """One sentence for the log."""

    @abstractmethod
    def calibrated(self, link: Any) -> ClassLink | ValueLink:
        """The link with its confidence, or its interval, fitted to these samples."""

    @abstractmethod
    def warn_of_gaps(self, progress: Progress) -> None:
        """Says what the figures do not cover."""

    def changes(self, others: Sequence[Any]) -> tuple[str, np.ndarray]:
        """A metric's name, and (others, 3) how each of them does `against` these predictions."""
        return self.metric, np.array([other.against(self) for other in others])

    @abstractmethod
    def clearly_beats(self, other: Any) -> bool:
        """Whether the whole 95% interval of the difference, paired by group, favours these."""


@dataclass(frozen=True)
class Task(ABC):
    """`bands` are those that the model reads, out of the `source_bands` that their source has."""

    bands: tuple[Band, ...]
    source_bands: int

    @property
    def has_texture(self) -> bool:
        return False

    @abstractmethod
    def check(self, samples: Samples, settings: Settings) -> None:
        """Refuses samples that cannot give a model."""

    @abstractmethod
    def prepare(self, samples: Samples, settings: Settings) -> "Prepared":
        """Scales the samples by their own statistics alone."""

    @abstractmethod
    def folds(self, samples: Samples, count: int, seed: int) -> np.ndarray:
        """Each sample's validation fold."""

    @abstractmethod
    def outputs(self, fold: Any, model: Any, spectra: np.ndarray) -> np.ndarray:
        """(any, n): what `held_out` needs from a fold's model."""

    @abstractmethod
    def held_out(self, samples: Samples, outputs: np.ndarray) -> HeldOut: ...

    @abstractmethod
    def forest_outputs(self, fold: Any, forest: Any, spectra: np.ndarray) -> np.ndarray:
        """`outputs` of a random forest that was fitted to the fold's points."""

    def alternative(self, settings: Settings) -> "Task | None":
        """Another form of this task, usually simpler, for tuning to try as well."""
        return None


@dataclass(frozen=True)
class Prepared(ABC):
    """`samples` are the rows of `fit`. The last `grown` of them are pixels that nobody labelled."""

    task: Task
    samples: Samples
    features: Features
    link: ClassLink | ValueLink
    fit: Fit
    grown: int = field(default=0, kw_only=True)

    @property
    def labelled(self) -> Samples:
        return self.samples[np.arange(len(self.samples) - self.grown)]

    @property
    def varying_features(self) -> int:
        return max(int(np.count_nonzero(self.features.gain)), 1)

    def with_grown(self) -> "Prepared":
        """With the pixels that grew from its samples, if the task has any."""
        return self

    def with_hyper(self, hyper: Hyperparameters) -> "Prepared":
        return replace(self, fit=replace(self.fit, hyper=hyper))

    @abstractmethod
    def model(self, expansion: Expansion) -> Model: ...
