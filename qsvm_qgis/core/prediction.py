"""Applying a model fast. One predictor serves rasters, tables and the estimators."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.evaluation import LANE, KernelSum
from qsvm_qgis.core.expansion import side_scores
from qsvm_qgis.core.kernels import distance_operand, lifted
from qsvm_qgis.core.links import ClassLink, ValueLink
from qsvm_qgis.core.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.shortcuts import Stage, short_stages
from qsvm_qgis.core.threads import single_threaded_blas, thread_map

_CHUNK = 32_768
# Kernel values a chunk, which bounds both its memory and the wait for a cancel.
_CHUNK_WORK = 100_000_000
_SHORTCUT_PIXELS = 150_000
_FIRST_PROTOTYPES = 8
_ERROR_FACTOR = 4.0
_VALUE_TOLERANCE = 3e-4
_FAR = 1e12


@dataclass(frozen=True)
class Prediction:
    """
    value: (n,), a class's index, or a regressor's level (NaN where the spectrum is unusable)
    familiar: (n,), whether the spectrum is like the training data
    probabilities: (classes, n), if they were asked for
    """

    value: np.ndarray
    familiar: np.ndarray
    probabilities: np.ndarray | None = None

    @classmethod
    def joined(cls, parts: list["Prediction"]) -> "Prediction":
        chances = [part.probabilities for part in parts if part.probabilities is not None]
        return cls(
            np.concatenate([part.value for part in parts]),
            np.concatenate([part.familiar for part in parts]),
            np.hstack(chances) if chances else None,
        )


class Predictor:
    """Thread-safe, and picklable for Dask.

    `pixels` is about how many will come. Without `force`, a classifier spends no time on
    unfamiliar spectra, and their `value` means nothing.
    """

    def __init__(
        self, model: Model, pixels: int, force: bool = False, probabilities: bool = False
    ) -> None:
        self.model, self.force, self.probabilities = model, force, probabilities
        expansion, features = model.expansion, model.features
        self._whole = KernelSum.whole(expansion)
        self._mean = features.mean.astype(np.float32)[:, None]
        self._gain = features.gain.astype(np.float32)[:, None]
        self._prototypes = distance_operand(model.domain.prototypes).astype(np.float32)
        with single_threaded_blas():
            error = _float32_error(model, self._whole)
            # Closer calls than this are made in float64.
            self._last = Stage(self._whole, _ERROR_FACTOR * error)
            self.shortcuts: list[Stage] = []
            if model.is_classifier and not probabilities and pixels >= _SHORTCUT_PIXELS:
                self.shortcuts = short_stages(model, self._whole)
        if error * _sensitivity(model) > _VALUE_TOLERANCE and (
            probabilities or not model.is_classifier
        ):
            self._last = Stage(KernelSum.whole(expansion, exact=True), 0.0)
        work = self._whole.size * (1 + len(features.mean) // 32) + 100 * len(expansion.biases)
        self.chunk = int(np.clip(_CHUNK_WORK // work // LANE * LANE, LANE, _CHUNK))

    def predict(self, values: np.ndarray, check: Callable[[], None]) -> Prediction:
        """For finite values (bands, n), on the calling thread."""
        parts = []
        for start in range(0, max(values.shape[1], 1), self.chunk):
            check()
            chunk = values[:, start : start + self.chunk]
            with np.errstate(over="ignore", invalid="ignore"):
                parts.append(
                    self._classify(chunk) if self.model.is_classifier else self._level(chunk)
                )
        return Prediction.joined(parts)

    def predict_rows(self, spectra: np.ndarray, progress: Progress) -> Prediction:
        """For finite spectra (n, bands), on every core."""
        step = self.chunk if len(spectra) > 8 * self.chunk else max(self.chunk // 8, LANE)
        return Prediction.joined(
            thread_map(
                lambda start: self.predict(spectra[start : start + step].T, progress.check),
                range(0, max(len(spectra), 1), step),
                progress,
            )
        )

    def _classify(self, values: np.ndarray) -> Prediction:
        link = self.model.link
        assert isinstance(link, ClassLink)
        points = self._lift(values)
        familiar = self._familiar(points, values)
        labels = np.zeros(len(familiar), np.uint16)
        chances = (
            np.zeros((len(link.classes), len(labels)), np.float32) if self.probabilities else None
        )
        rows = np.flatnonzero(familiar)
        for stage in self.shortcuts:
            rows = self._settle(stage, points, rows, labels, None)
        forced = ~familiar & self.force
        tame = points[-2] < _FAR  # the others would overflow float32
        rows = np.concatenate([rows, np.flatnonzero(forced & tame)])
        rows = self._settle(self._last, points, rows, labels, chances)
        rows = np.concatenate([rows, np.flatnonzero(forced & ~tame)])
        if len(rows):
            scores = self.model.scores(values[:, rows].T)
            labels[rows] = scores.argmax(axis=0)
            if chances is not None:
                chances[:, rows] = link.probabilities(scores)
        return Prediction(labels, familiar, chances)

    def _settle(
        self,
        stage: Stage,
        points: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        chances: np.ndarray | None,
    ) -> np.ndarray:
        """Labels the `rows` that this stage is sure of, and returns the others."""
        if not len(rows):
            return rows
        decisions = stage.kernel_sum.decide(points.take(rows, axis=1))
        scores = side_scores(decisions, self.model.expansion.side_count)
        best = scores.max(axis=0)
        winners = np.zeros(len(rows), np.uint16)
        for side in range(1, len(scores)):  # argmax along the first axis is many times slower
            winners += (scores[side] == best) * np.uint16(side)
        labels[rows] = winners
        if chances is not None:
            assert isinstance(self.model.link, ClassLink)
            chances[:, rows] = self.model.link.probabilities(scores)
        unsure = np.flatnonzero(best <= stage.margins(decisions))
        if stage is self._last:  # a cycle has no positive score, but may still have a clear winner
            rivals = np.sum(scores[:, unsure] >= best[unsure] - 2 * stage.margin, axis=0)
            unsure = unsure[rivals > 1]
        return rows[unsure]

    def _lift(self, values: np.ndarray) -> np.ndarray:
        """`kernels.lifted` of the standardised values, in float32 and without copies."""
        points = np.empty((len(values) + 2, values.shape[1]), np.float32)
        features = points[:-2]
        if values.dtype == np.float32:
            np.subtract(values, self._mean, out=features)
            features *= self._gain
        else:
            features[:] = self.model.features.points(values.T).T
        np.einsum("dn,dn->n", features, features, out=points[-2])
        points[-1] = 1
        return points

    def _familiar(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`Domain.contains`, by the first few prototypes where they suffice."""
        domain = self.model.domain
        limit = domain.radius**2
        familiar = (self._prototypes[:_FIRST_PROTOTYPES] @ points).min(axis=0) < 0.999 * limit
        rows = np.flatnonzero(~familiar)
        distances = (self._prototypes @ points.take(rows, axis=1)).min(axis=0)
        familiar[rows] = distances < limit
        rows = rows[np.abs(distances - limit) < 0.001 * limit]
        if len(rows):
            familiar[rows] = domain.contains(self.model.features.points(values[:, rows].T))
        return np.asarray(familiar)

    def _level(self, values: np.ndarray) -> Prediction:
        model, link = self.model, self.model.link
        assert isinstance(link, ValueLink)
        usable = model.features.usable(values.T)
        spectra = values.T if usable.all() else values[:, usable].T
        points = model.features.points(spectra)
        decisions = self._last.kernel_sum.decide(lifted(model.kernel_points(points)))[0]
        levels, familiar = np.full(len(usable), np.nan), np.zeros(len(usable), bool)
        levels[usable] = link.levels(decisions.astype(float), spectra)
        familiar[usable] = model.domain.contains(points)
        familiar &= (levels >= link.limits[0]) & (levels <= link.limits[1])
        return Prediction(levels, familiar)


def _float32_error(model: Model, whole: KernelSum) -> float:
    """The worst error of a float32 decision, at the domain's outposts and some support vectors."""
    vectors = model.expansion.support_vectors
    count = max(min(256, 1_000_000 // len(whole.biases)), 1)
    points = np.vstack([model.domain.prototypes, vectors[:: len(vectors) // count + 1]])
    return float(np.abs(whole.decide(lifted(points)) - model.expansion.decide(points)).max()) + 1e-6


def _sensitivity(model: Model) -> float:
    """The relative change in a written value for a unit change in a decision.

    A value that is not logarithmic is measured against the target's spread.
    """
    if isinstance(model.link, ClassLink):
        return model.link.sharpness
    return abs(model.link.scale) if model.link.logarithmic else 1.0
