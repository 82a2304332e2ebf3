"""Classifying an image, with each pixel's votes averaged with those of similar pixels nearby."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from qsvm_qgis.core.diffusion import guide_axes, square_sums
from qsvm_qgis.core.lanes import combined
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.predict.prediction import Prediction, winners
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.predict.votefilter import VoteFilter, plane_sum

# Validation cannot choose these, since the insides of polygons always favour more. `normal` is
# about the most that costs a fine-grained town nothing; `strong` reaches twice as far.
STRENGTHS = {
    "normal": VoteFilter((1, 4, 12), edge=16.0, distinct=0.5),
    "strong": VoteFilter((1, 3, 9, 20), edge=24.0, distinct=1.0),
}
# Scores become votes by a softmax with this fixed slope, so that calibration changes no class.
# A pixel on its class's margin gives that class twenty times the vote of another.
_SOFTMAX_SLOPE = 1.5
_LARGEST_SCORE = 10.0  # in margins. The softmax is saturated there, and its exponential is finite
_LEAST_VOTE = 1e-6  # float32's rounding, after the votes were mixed
_SPECK = 4  # pixels in a square of 5 × 5. One more may be a line, such as a stream
_GUIDE_POINTS = 256  # support vectors: plenty for a few principal axes


class Smoother:
    """Thread-safe, and picklable for Dask. `strength` is one of `STRENGTHS`.

    link: the classifier's, if probabilities are wanted
    """

    def __init__(self, model: Model, strength: str, link: ClassLink | None = None) -> None:
        self._filter = STRENGTHS[strength]
        self._link = link.for_smoothed() if link else None
        if model.neighbourhood:  # its spectra are averaged already, so the votes need less
            self._filter = replace(self._filter, distances=self._filter.distances[:-1])
        self._predictor = Predictor(model, scores=True)
        points, vectors = model.domain.prototypes, model.expansion.support_vectors
        if model.features.projection is None:  # otherwise the vectors are in another space
            points = np.vstack([points, vectors[:: len(vectors) // _GUIDE_POINTS + 1]])
        gain, bands = model.features.gain, len(model.bands)
        self._axes = self._edge_axes = guide_axes(points) * gain
        if model.texture:  # it is blurred over a cell, so only the bands show where an edge is
            self._edge_axes = guide_axes(points[:, :bands]) * gain[:bands]

    @property
    def halo(self) -> int:
        """The pixels around a window that its map depends on. Specks look one pixel farther."""
        return self._filter.halo + 1

    def evidence(
        self, values: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> np.ndarray:
        """(planes, rows, columns): each pixel's own votes, its guide, and last its familiarity.

        No neighbour plays a part yet, so tiles can share the evidence of their halos.
        """
        spectra, has_data = values.reshape(len(values), -1), valid.ravel()
        classes = self._predictor.model.expansion.class_count
        planes = np.empty((classes + len(self._edge_axes) + 1, valid.size), np.float32)
        planes[classes:-1] = combined(self._edge_axes, spectra[: self._edge_axes.shape[1]])
        if has_data.all():
            own = self._predictor.predict(spectra, check)
            _softmax(own.scores, out=planes[:classes])
            planes[-1] = own.familiar
        else:
            own = self._predictor.predict(spectra.compress(has_data, axis=1), check)
            votes = _softmax(own.scores, out=own.scores)
            planes[:classes] = planes[-1] = 0
            planes[-1][has_data] = own.familiar
            for plane, known in zip(planes[:classes], votes, strict=True):
                plane[has_data] = known
        return planes.reshape(-1, *valid.shape)

    def settle(
        self, evidence: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> Prediction:
        """Every pixel, row by row. It overwrites the contiguous `evidence`.

        A pixel that is not `valid` (rows, columns) is not `familiar`, and the rest of its result
        means nothing. A speck that took its surroundings' class is `familiar`.
        """
        votes, familiar = self._mixed(evidence, valid, check)
        classes = winners(votes, np.maximum.reduce(votes))
        if self._link is None:
            return Prediction(classes, familiar)
        return Prediction(classes, familiar, self._link.probabilities(vote_scores(votes)))

    def votes(
        self, values: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each class's share (classes, pixels) of each pixel, and (pixels,) which have a class."""
        return self._mixed(self.evidence(values, valid, check), valid, check)

    def _mixed(
        self, evidence: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        classes, familiar = self._predictor.model.expansion.class_count, evidence[-1] > 0
        votes = evidence[:classes].reshape(classes, -1)
        self._filter.smooth(votes, evidence[classes:-1], familiar, check)
        _fill_specks(votes, familiar, valid)
        return votes, familiar.ravel()

    def guide(self, values: np.ndarray) -> np.ndarray:
        """(axes, rows, columns): the image in which similar pixels lie close together."""
        return combined(self._axes, values)


def _softmax(scores: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Votes (classes, n) from scores, which are overwritten."""
    np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=scores)
    scores *= _SOFTMAX_SLOPE
    np.exp(scores, out=scores)
    return np.asarray(np.divide(scores, plane_sum(scores), out=out))


def vote_scores(votes: np.ndarray) -> np.ndarray:
    """Votes on the scale of a classifier's scores, for `ClassLink.probabilities`."""
    scores = np.clip(votes, _LEAST_VOTE, np.inf)
    np.log(scores, out=scores)
    scores /= _SOFTMAX_SLOPE
    return np.asarray(scores)


def _fill_specks(votes: np.ndarray, familiar: np.ndarray, valid: np.ndarray) -> None:
    """Gives lone unfamiliar pixels the mean votes of their neighbours, and marks them familiar."""
    unfamiliar = valid & ~familiar
    if not unfamiliar.any():
        return
    crowded = unfamiliar & (square_sums(unfamiliar.view(np.uint8), 2) > _SPECK)
    specks = np.flatnonzero(unfamiliar & (square_sums(crowded.view(np.uint8), 2) == 0))
    height, width = valid.shape
    rows, columns = np.divmod(specks, width)
    totals = np.zeros((len(votes), len(specks)), np.float32)
    counts = np.zeros(len(specks), np.float32)
    for down, across in product((-1, 0, 1), repeat=2):
        near = np.clip(rows + down, 0, height - 1), np.clip(columns + across, 0, width - 1)
        totals += votes[:, near[0] * width + near[1]] * familiar[near]
        counts += familiar[near]
    found = counts > 0
    votes[:, specks[found]] = totals[:, found] / counts[found]
    familiar[rows[found], columns[found]] = True
