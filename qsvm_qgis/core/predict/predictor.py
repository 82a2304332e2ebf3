"""Applying a model fast. One predictor serves rasters, tables and the estimators."""

from collections.abc import Callable

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.model import Classifier, Model
from qsvm_qgis.core.predict.classes import ClassPredictor
from qsvm_qgis.core.predict.prediction import Prediction
from qsvm_qgis.core.predict.values import ValuePredictor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import single_threaded_blas, thread_count, thread_map

# Features and decisions of a chunk: enough to make NumPy's calls cheap, and still in cache.
_CHUNK_CELLS = 600_000
# Kernel values between checks for a cancel: a twentieth of a second.
_CHUNK_WORK = 100_000_000
_FEATURES_PER_EXP = 32  # a kernel value over this many features costs twice as much
# NumPy copies rows that are shorter than its buffer before it broadcasts a column over them.
_BUFFER = 1024
_CHUNKS_PER_TASK = 16  # they share the cost of a thread's hand-over, and of the float64 calls


class Predictor:
    """Thread-safe, and picklable for Dask. What is asked for changes no value.

    `probabilities` and `scores` are a classifier's. Every spectrum gets a class, `familiar` or not.
    `validate` is shown every batch of values that may not be finite, and may refuse it. That
    spares a caller a pass of its own over the values.
    """

    halo = 0  # each pixel stands alone

    def __init__(
        self,
        model: Model,
        *,
        probabilities: bool = False,
        scores: bool = False,
        familiar: bool = True,
        validate: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        self.model, self._familiar = model, familiar
        self._filler: ClassPredictor | ValuePredictor
        with single_threaded_blas():
            if isinstance(model, Classifier):
                self._filler = ClassPredictor(model, probabilities, scores, validate)
            else:
                self._filler = ValuePredictor(model, validate)
        features, classes = model.sizes.features, model.sizes.classes
        cells = features + len(model.expansion.biases) + 2 * classes
        work = self._filler.kernel_sum.size * (1 + features // _FEATURES_PER_EXP) + 1
        self._lane = self._filler.kernel_sum.lane
        lanes = min(_CHUNK_CELLS // cells, _CHUNK_WORK // work) // self._lane
        self.chunk = max(lanes, 1) * self._lane

    def predict(self, values: np.ndarray, check: Callable[[], None]) -> Prediction:
        """For finite values (bands, n), on the calling thread."""
        prediction = self._blank(values.shape[1])
        self._fill(values, prediction, check)
        return prediction

    def predict_rows(self, spectra: np.ndarray, progress: Progress) -> Prediction:
        """For finite spectra (n, bands), on every core."""
        if self.model.neighbourhood or self.model.texture:
            option = "TEXTURE" if self.model.texture else "NEIGHBOURHOOD"
            without = "off" if self.model.texture else "false"
            raise InputError(
                f"The model was trained with {option}, so it needs each pixel's neighbours, which "
                f"a table does not have. Map a raster with it, or train with {option}={without}."
            )
        if len(spectra) <= self._lane:
            return self.predict(spectra.T, progress.check)
        prediction = self._blank(len(spectra))
        share = max(len(spectra) // thread_count() + 1, self._lane)
        step = min(_CHUNKS_PER_TASK * self.chunk, share)
        thread_map(
            lambda span: self._fill(spectra[span].T, prediction[span], progress.check),
            [slice(start, start + step) for start in range(0, len(spectra), step)],
            progress,
        )
        return prediction

    def _blank(self, count: int) -> Prediction:
        return self._filler.blank(count, np.empty(count if self._familiar else 0, bool))

    def _fill(self, values: np.ndarray, out: Prediction, check: Callable[[], None]) -> None:
        # Threads in BLAS would split a lane, and round the pixels at the split differently.
        with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
            usual = np.setbufsize(_BUFFER)
            try:
                self._filler.fill(values, out, self.chunk, check)
            finally:
                np.setbufsize(usual)
