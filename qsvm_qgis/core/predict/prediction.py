"""What a model says of some spectra."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

_nothing = partial(np.empty, 0, np.float32)


@dataclass(frozen=True)
class Prediction:
    """An array that was not asked for is empty: it has no columns.

    value: (n,), a class's index, or a regressor's level (NaN where the spectrum is unusable)
    familiar: (n,), whether the spectrum is like the training data
    probabilities, scores: (classes, n), in float32
    mahalanobis: (n,), a regressor's, which widens its interval
    """

    value: np.ndarray
    familiar: np.ndarray
    probabilities: np.ndarray = field(default_factory=_nothing)
    scores: np.ndarray = field(default_factory=_nothing)
    mahalanobis: np.ndarray = field(default_factory=_nothing)

    @property
    def confidence(self) -> np.ndarray:
        """The chance that the class is right; 0 for an unfamiliar spectrum."""
        return np.asarray(self.probabilities.max(axis=0) * self.familiar)

    def __getitem__(self, span: slice) -> "Prediction":
        """Views of some spectra's entries, to be filled in."""
        return Prediction(*(array[..., span] for array in vars(self).values()))


def winners(scores: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The row of each column's `best` score. `argmax` along the first axis is many times slower."""
    rows = np.arange(len(scores), dtype=np.min_scalar_type(len(scores)))[:, None]
    return np.asarray(np.maximum.reduce((scores == best).view(np.uint8) * rows))
