"""Classifying an image of a place that has a map already, whose classes stand unless disproved."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.diffusion import square_sums
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.predict.prediction import Prediction, winners
from qsvm_qgis.core.predict.smoothing import Smoother

# Two scenes seldom line up within a pixel, so narrower change is mostly an edge that has moved.
_CORE_PIXELS = 9  # 3 × 3
_AMID = 5  # most of 3 × 3
_GROWTH = 3  # pixels from a core, which take in the mixed rim of a changed patch


class Updater(Smoother):
    """The last plane of the values is the earlier map, as indices into `earlier`.

    earlier: each one's class: an index among the model's, a higher one that the model lacks, or -1
    odds: by which the votes must favour another class, all over a core, for a class to change
    """

    def __init__(
        self, model: Classifier, earlier: tuple[int, ...], odds: float, confidence: bool
    ) -> None:
        super().__init__(model, "normal")
        # The longest reach would drown a patch of change in the ground around it.
        self._filter = replace(self._filter, distances=self._filter.distances[:-1])
        self._earlier, self._odds = np.array(earlier, np.int16), odds
        self._wants_confidence = confidence

    @property
    def halo(self) -> int:
        return super().halo + 2 + _GROWTH

    def evidence(
        self, values: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> np.ndarray:
        return np.concatenate([super().evidence(values[:-1], valid, check), values[-1:]])

    def settle(
        self, evidence: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> Prediction:
        """`probabilities` has one row: that of the class that each pixel is given."""
        before = self._earlier.take(evidence[-1].ravel().astype(np.uint16))
        votes, familiar = self._mixed(evidence[:-1], valid, check)
        best, own = np.maximum.reduce(votes), np.zeros(len(before), np.float32)
        for index, plane in enumerate(votes):
            np.copyto(own, plane, where=before == index)
        is_learnt = (before >= 0) & (before < len(votes))
        odd = valid.ravel() & ~familiar  # to be unlike every class is a change too
        if odd.any():  # a pixel amid a new cover is of it, though it may pass for a class
            familiar &= square_sums(odd.view(np.uint8).reshape(valid.shape), 1).ravel() < _AMID
            odd = valid.ravel() & ~familiar
        strong, likely = (
            (is_learnt & (odd | familiar & (best > odds * own))).reshape(valid.shape)
            for odds in (self._odds, math.sqrt(self._odds))
        )
        is_new = _patches(strong, likely) | (before < 0)
        if odd.any():  # a cloud's rim is one patch with what its mask covers
            unknown = ~familiar.reshape(valid.shape)
            is_new |= odd & is_learnt & _patches(unknown, unknown)
            familiar |= odd & ~is_new
        classes = np.where(is_new, winners(votes, best), before)
        if not self._wants_confidence:
            return Prediction(classes, familiar)
        # The earlier class's votes count `odds` times, as they do in the decision.
        chance = np.where(is_new, best, self._odds * own) / (1 + (self._odds - 1) * own)
        return Prediction(classes, familiar, np.clip(chance, 0, 1)[None])


def _patches(strong: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """(pixels,): the cores that are `strong` all over, and the `likely` pixels near them."""
    found = square_sums(strong.view(np.uint8), 1) == _CORE_PIXELS
    for _ in range(_GROWTH if found.any() else 0):
        found = square_sums(found, 1) & likely
    return np.asarray(found.ravel())
