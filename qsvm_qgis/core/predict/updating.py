"""Classifying a place that already has a map. A class changes only on strong evidence."""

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
_MAJORITY = 5  # of 3 × 3
_GROWTH = 3  # pixels from a core, which cover the mixed border of a changed patch


class Updater(Smoother):
    """The last plane of the values is the earlier map, as indices into `earlier`.

    earlier: for each class of that map, its index in the model. A class that the model lacks has a
        higher index, and a pixel without a class has -1
    odds: how strongly the votes must favour another class, all over a core, to change the class
    """

    def __init__(
        self, model: Classifier, earlier: tuple[int, ...], odds: float, confidence: bool
    ) -> None:
        super().__init__(model, "normal")
        # The longest reach would average a small patch of change away.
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
        unfamiliar = valid.ravel() & ~familiar
        if (
            unfamiliar.any()
        ):  # a pixel surrounded by a new cover belongs to it, whatever it resembles
            around = square_sums(unfamiliar.view(np.uint8).reshape(valid.shape), 1)
            familiar &= around.ravel() < _MAJORITY
            unfamiliar = valid.ravel() & ~familiar

        def changed_at(odds: float) -> np.ndarray:
            """Being unlike every class counts as change too."""
            is_outvoted = familiar & (best > odds * own)
            return np.asarray(is_learnt & (unfamiliar | is_outvoted)).reshape(valid.shape)

        is_new = _patches(changed_at(self._odds), changed_at(math.sqrt(self._odds))) | (before < 0)
        if unfamiliar.any():  # a cloud's border forms one patch with the masked cloud
            unknown = ~familiar.reshape(valid.shape)
            is_new |= unfamiliar & is_learnt & _patches(unknown, unknown)
            familiar |= unfamiliar & ~is_new
        classes = np.where(is_new, winners(votes, best), before)
        if not self._wants_confidence:
            return Prediction(classes, familiar)
        # The earlier class's votes count `odds` times, as they do in the decision.
        chance = np.where(is_new, best, self._odds * own) / (1 + (self._odds - 1) * own)
        return Prediction(classes, familiar, np.clip(chance, 0, 1)[None])


def _patches(strong: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """(pixels,): the cores that are `strong` all over, and the `likely` pixels near them."""
    found = square_sums(strong.view(np.uint8), 1) == _CORE_PIXELS
    if found.any():
        for _ in range(_GROWTH):
            found = square_sums(found, 1) & likely
    return np.asarray(found.ravel())
