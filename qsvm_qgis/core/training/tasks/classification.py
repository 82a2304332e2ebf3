"""Learning classes, such as land cover."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import (
    UNCLASSIFIED_NAME,
    LabelKey,
    MapClass,
    build_classes,
    label_key,
)
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.domain import Domain
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.features import Features, projected
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.model.neighbourhood import Neighbourhood
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.texture.recipe import Texture
from qsvm_qgis.core.training.folds import class_folds
from qsvm_qgis.core.training.machines import ClassFit
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import Prepared, Task
from qsvm_qgis.core.training.tasks.growing import Grown
from qsvm_qgis.core.training.tasks.heldoutclasses import HeldOutClasses
from qsvm_qgis.core.training.tasks.whitening import whitening

# The legend text and the colour that the samples' layer shows for each label.
Style = Mapping[LabelKey, tuple[str, str]]
_ABSENT_SCORE = -30.0  # for a class that a fold lacks: far below any score that a model gives
# An SVM would rather give up a class of a few pixels than draw a boundary around it. So a class
# weighs at least as much as this many samples, or this share of the largest class if that is less.
_LEAST_WEIGHT, _LEAST_SHARE = 30, 0.2
_LEAST_PERIOD_WEIGHT = 0.1  # of the clearest's, so that what only a cloudy period shows counts


@dataclass(frozen=True)
class Classification(Task):
    """
    numeric: whether the labels were the classes' codes, and not their names
    neighbourhood: how the samples' spectra were smoothed, if they were
    texture: how the planes after the samples' bands were made, if there are any
    texture_weight: the variance of all those planes in the kernel, relative to that of the bands
    grown: pixels around the samples, which join them once the scaling and tuning are done
    """

    classes: tuple[MapClass, ...]
    numeric: bool = False
    neighbourhood: Neighbourhood | None = None
    texture: Texture | None = None
    texture_weight: float = 0.0
    grown: Grown | None = None

    @classmethod
    def gathered(
        cls, records: Records, style: Style, limit: int, seed: int, progress: Progress
    ) -> tuple["Classification", Samples]:
        """Up to `limit` samples a class. A sample's `origin` is its feature."""
        used, feature = np.unique(records.feature, return_inverse=True)
        present = [records.labels[row] for row in used.tolist()]
        classes = build_classes(present, progress, style)
        keys: list[LabelKey | None] = list(classes)
        index_of = {label: keys.index(label_key(label)) for label in set(present)}
        target = np.array([index_of[label] for label in present], int)[feature]
        samples = records.samples(target, records.groups(target))
        drawn = len(set(records.polygon))
        if records.given_groups is None and samples.group_count < drawn:
            progress.info(
                f"Near neighbours of one class are validated together, in "
                f"{samples.group_count:,} groups. GROUP overrides this."
            )
        kept = samples.capped(samples.target, limit, seed)
        if len(kept) < len(samples):
            progress.info(
                f"Using {len(kept):,} of {len(samples):,} samples: {limit:,} a class at most."
            )
        numeric = not any(isinstance(key, str) for key in classes)
        return cls(records.bands, records.source_bands, tuple(classes.values()), numeric), kept

    @property
    def has_texture(self) -> bool:
        return self.texture is not None

    def check(self, samples: Samples, settings: Settings) -> None:
        limits.refuse_large_model(len(samples), len(self.bands), len(self.classes), settings.kernel)
        if any(label_key(entry.name) == label_key(UNCLASSIFIED_NAME) for entry in self.classes):
            raise InputError(
                f"A class is named {UNCLASSIFIED_NAME}, which a map keeps for the pixels that get "
                "no class. Rename it, or add its label to IGNORE_VALUES if it means unlabelled."
            )
        if len(self.classes) == 1:
            raise InputError(
                f"There is only one class, {self.classes[0].name!r}. "
                "A classifier needs samples of two."
            )

    def prepare(self, samples: Samples, settings: Settings) -> Prepared:
        features = Features.fitted(samples.spectra)
        features = replace(features, gain=self._gains(features.gain, samples.spectra))
        present, target, counts = np.unique(samples.target, return_inverse=True, return_counts=True)
        least = min(_LEAST_SHARE * counts.max(), _LEAST_WEIGHT)
        weights = (counts.mean() if settings.balance else np.maximum(counts, least)) / counts
        link = ClassLink(tuple(self.classes[index] for index in present), self.numeric)
        points = features.points(samples.spectra)
        if self.neighbourhood:
            features = replace(features, projection=whitening(points, target))
        fit = ClassFit(projected(points, features.projection), target, weights[target])
        return _PreparedClasses(self, samples, features, link, fit)

    def _gains(self, standard: np.ndarray, spectra: np.ndarray) -> np.ndarray:
        """The planes of a scale share one gain: its faint components are mostly noise."""
        start = len(self.bands)
        gains = [standard[:start] * band_weights(self.bands)]
        scales = self.texture.scales if self.texture else ()
        for scale in scales:
            share = self.texture_weight * len(self.bands) / len(scales)
            variance = spectra[:, start : start + scale.planes].var(axis=0, dtype=float).sum()
            gains.append(np.full(scale.planes, np.sqrt(share / variance) if variance else 0.0))
            start += scale.planes
        return np.concatenate(gains)

    def folds(self, samples: Samples, count: int, seed: int) -> np.ndarray:
        return class_folds(samples.target, samples.groups, count, seed)

    def outputs(self, fold: Prepared, model: Classifier, spectra: np.ndarray) -> np.ndarray:
        return self.of_all_classes(fold, model.scores(spectra))

    def forest_outputs(self, fold: Prepared, forest: Any, spectra: np.ndarray) -> np.ndarray:
        return self.of_all_classes(fold, forest.predict_proba(fold.features.points(spectra)).T)

    def held_out(self, samples: Samples, outputs: np.ndarray) -> HeldOutClasses:
        return HeldOutClasses(samples, outputs.argmax(axis=0), outputs, self.classes)

    def of_all_classes(self, fold: Prepared, scores: np.ndarray) -> np.ndarray:
        """A fold's scores, with rows for the classes that it lacks."""
        padded = np.full((len(self.classes), scores.shape[1]), _ABSENT_SCORE)
        padded[np.unique(fold.samples.target)] = scores
        return padded


@dataclass(frozen=True)
class _PreparedClasses(Prepared):
    task: Classification
    link: ClassLink

    def with_grown(self) -> Prepared:
        """Each class keeps its total weight, however far it grew."""
        if not self.task.grown:
            return self
        samples = Samples.joined([self.samples, self.task.grown.around(self.samples)])
        target = np.unique(samples.target, return_inverse=True)[1]
        weights = np.bincount(self.fit.target, self.fit.weights) / np.bincount(target)
        points = projected(self.features.points(samples.spectra), self.features.projection)
        fit = replace(self.fit, points=points, target=target, weights=weights[target])
        return replace(self, samples=samples, fit=fit, grown=len(samples) - len(self.samples))

    def model(self, expansion: Expansion) -> Classifier:
        """Its domain is that of the bands: a projection would hide what it leaves out."""
        task, domain = self.task, Domain.around(self.features.points(self.samples.spectra))
        parts = self.features, expansion, domain, self.link, task.bands, task.source_bands
        return Classifier(*parts, neighbourhood=task.neighbourhood, texture=task.texture)


def band_weights(bands: Sequence[Band]) -> np.ndarray:
    """(bands,), with a mean square of 1: lower for the cloudier periods of a series.

    Haze and shadow reach far beyond a cloud mask, and a filled value is a guess. Both follow the
    clouds and not the land cover, but a few polygons a class cannot show that.
    """
    weights = np.ones(len(bands))
    dated = [index for index, band in enumerate(bands) if band.clear_share is not None]
    shares = np.array([bands[index].clear_share for index in dated], float)
    if shares.any():
        # Two pixels compare fairly only if both are clear, hence the square.
        trust = np.maximum((shares / shares.max()) ** 2, _LEAST_PERIOD_WEIGHT)
        weights[dated] = trust / np.sqrt(np.mean(trust**2))
    return weights
