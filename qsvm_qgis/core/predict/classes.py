"""A classifier's labels, scores and probabilities, from one pass over its kernel."""

from collections.abc import Callable

import numpy as np

from qsvm_qgis.core.lanes import Lanes, combined
from qsvm_qgis.core.model.expansion import class_scores
from qsvm_qgis.core.model.features import projected
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.predict.familiar import Familiarity
from qsvm_qgis.core.predict.kernelsum import summed_within
from qsvm_qgis.core.predict.prediction import Prediction, winners

_TOLERANCE = 2e-3  # of a calibrated score, which moves a probability by a thousandth at most
_ERROR_FACTOR = 4.0  # a scene's worst rounding error, over the worst at a few hundred probes
_LEAST_ERROR = 1e-6  # of standardising in float32, which the probes do not go through
_MEAN_ERROR = 3e-5  # in standard deviations: what rounding a band's mean to float32 may cost


class ClassPredictor:
    """Works in float32, and settles the closest calls in float64: a label is the model's own."""

    def __init__(
        self,
        model: Classifier,
        probabilities: bool,
        scores: bool,
        validate: Callable[[np.ndarray], None] | None,
    ) -> None:
        self._model, self._link, self._validate = model, model.link, validate
        self._wants_probabilities, self._wants_scores = probabilities, scores
        features, tolerance = model.features, _TOLERANCE / max(self._link.sharpness, 1)
        # Subtracting the mean in float32 is faster, but shifts every point by its rounding error.
        rounded_mean = features.mean.astype(np.float32)
        shift = (features.mean - rounded_mean) * features.gain
        needs_exact_mean = np.abs(shift).max() > _MEAN_ERROR
        if needs_exact_mean:
            shift[:] = 0
        self.kernel_sum, error = summed_within(
            model.expansion,
            projected(model.domain.prototypes, features.projection),
            tolerance,
            projected(shift, features.projection),
        )
        self._margin = _ERROR_FACTOR * (error + _LEAST_ERROR)
        self._familiarity = Familiarity(model.domain)
        self._class_count = model.expansion.class_count
        self._gain = features.gain.astype(self.kernel_sum.dtype)[:, None]
        is_exact = needs_exact_mean or self.kernel_sum.dtype == np.float64
        self._mean_for_float32 = (features.mean if is_exact else rounded_mean)[:, None]

    def blank(self, count: int, familiar: np.ndarray) -> Prediction:
        probabilities = np.empty(
            (self._class_count, count if self._wants_probabilities else 0), np.float32
        )
        scores = np.empty((self._class_count, count if self._wants_scores else 0), np.float32)
        return Prediction(np.empty(count, np.uint16), familiar, probabilities, scores)

    def fill(
        self, values: np.ndarray, out: Prediction, chunk: int, check: Callable[[], None]
    ) -> None:
        """For values (bands, n), `chunk` at a time."""
        close, borderline = np.zeros((2, values.shape[1]), bool)
        for start in range(0, values.shape[1], chunk):
            check()
            span = slice(start, start + chunk)
            part = out[span]
            points, count = self._lifted(values[:, span]), len(part.value)
            scores = class_scores(
                self.kernel_sum.decide_lanes(self._projected(points)), self._class_count
            )
            close[span][self._label(scores[:, :count], part.value)] = True
            self._keep(scores, part, slice(None), count)
            if part.familiar.size:
                borderline[span][self._familiarity.mark(points.values, part.familiar)] = True
        # The few pixels that need float64 are gathered, since a call costs more than they do.
        model = self._model
        for indices in _in_chunks(close, chunk):
            check()
            scores = model.scores(values[:, indices].T)
            out.value[indices] = scores.argmax(axis=0)
            self._keep(scores, out, indices, len(indices))
        for indices in _in_chunks(borderline, chunk):
            exact = model.features.points(values[:, indices].T)
            out.familiar[indices] = model.domain.contains(exact)

    def _lifted(self, values: np.ndarray) -> Lanes:
        """`kernels.lifted` of the standardised values, without copies."""
        points = Lanes(len(values) + 2, values.shape[1], self._gain.dtype, self.kernel_sum.lane)
        fits_float32 = np.can_cast(values.dtype, np.float32)
        mean = self._mean_for_float32 if fits_float32 else self._model.features.mean[:, None]
        np.subtract(values, mean, out=points.values[:-2])
        features = points.padded[:-2]
        features *= self._gain
        np.einsum("dn,dn->n", features, features, out=points.padded[-2])
        points.padded[-1] = 1
        if self._validate and not np.isfinite(points.padded[-2].max()):
            self._validate(values)
        return points

    def _projected(self, points: Lanes) -> Lanes:
        """Lifted points as the kernel sees them."""
        projection = self._model.features.projection
        if projection is None:
            return points
        features = combined(projection.T, points.values[:-2])
        seen = np.vstack([features, sum(np.square(features)), points.values[-1]])
        return Lanes.of(seen, seen.dtype, self.kernel_sum.lane)

    def _label(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Fills in the winners, and returns the indices where rounding could change one."""
        best = np.maximum.reduce(scores)
        labels[:] = winners(scores, best)
        # If the best score is positive, all others are negative by at least as much. If the pairs
        # vote in a cycle, no score is positive, but one may still lead. Overflow gives NaN.
        low = np.flatnonzero(~(best > self._margin))
        leaders = np.add.reduce(scores.take(low, axis=1) >= best[low] - 2 * self._margin)
        return np.asarray(low[leaders != 1])

    def _keep(
        self, scores: np.ndarray, out: Prediction, indices: slice | np.ndarray, count: int
    ) -> None:
        """Stores what is wanted of the first `count` columns."""
        if out.scores.size:
            out.scores[:, indices] = scores[:, :count]
        if out.probabilities.size:
            out.probabilities[:, indices] = self._link.probabilities(scores)[:, :count]


def _in_chunks(marked: np.ndarray, chunk: int) -> list[np.ndarray]:
    indices = np.flatnonzero(marked)
    return [indices[start : start + chunk] for start in range(0, len(indices), chunk)]
