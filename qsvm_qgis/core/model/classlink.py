"""From a classifier's scores to the probabilities of its classes."""

import re
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.inputs.classes import LARGEST_CODE, MapClass
from qsvm_qgis.core.model.kernels import LOWEST_EXPONENT
from qsvm_qgis.core.stored import Sizes, require

# Smoothing flattens the scores, so their inverse temperature is usually this many times larger.
SMOOTHED_SHARPNESS = 1.7


@dataclass(frozen=True)
class ClassLink:
    """A softmax over the classes' scores.

    numeric: whether the training labels were the classes' codes, and not their names
    sharpness: the model file's name for the inverse temperature, fitted to held-out samples
    smoothed_sharpness: the same for a smoothed map; None if no held-out sample lay in a scene
    """

    classes: tuple[MapClass, ...]
    numeric: bool = False
    sharpness: float = 2.0
    smoothed_sharpness: float | None = None

    def check(self, sizes: Sizes) -> None:
        codes = {entry.code for entry in self.classes if abs(entry.code) <= LARGEST_CODE}
        require(2 <= len(codes) == len(self.classes) == sizes.classes, "classes")
        require(all(re.fullmatch("#[0-9a-f]{6}", each.colour) for each in self.classes), "colours")
        require(min(self.sharpness, self.smoothed_sharpness or 0) >= 0, "sharpness")

    def for_smoothed(self) -> "ClassLink":
        """The link whose `probabilities` suit smoothed scores."""
        usual = SMOOTHED_SHARPNESS * self.sharpness
        return replace(self, sharpness=self.smoothed_sharpness or usual)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """(classes, n), from scores of that shape."""
        odds = scores - scores.max(axis=0)
        odds *= self.sharpness
        np.exp(np.maximum(odds, LOWEST_EXPONENT, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        return odds
