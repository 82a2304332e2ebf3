"""The kernel expansions that the methods yield: one decision function for each pair of classes.

The model file calls classes `sides`. A regressor counts as having two, for α and α̂.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.stored import Sizes, require

# Values in one step of the float64 sums: 16 MB, whatever the number of points.
_REFERENCE_CELLS = 2_000_000
_OFF_AXES = 1e-8  # in standard deviations: float64's rounding, with room to spare


@dataclass(frozen=True)
class _Expansion(ABC):
    """A weighted sum of kernel values, plus a bias, for each pair of classes.

    support_vectors: (vectors, features)
    biases: (pairs,), in the order of `pairs`
    """

    kernel: Kernel
    support_vectors: np.ndarray
    weights: np.ndarray
    biases: np.ndarray

    @abstractmethod
    def combine(self, kernel_values: np.ndarray) -> np.ndarray:
        """Decisions (pairs, n), without the biases, from kernel values (vectors, n)."""

    @property
    def size(self) -> int:
        return len(self.support_vectors)

    @property
    def class_count(self) -> int:
        """The number of classes: S of them make S·(S − 1)/2 pairs."""
        return math.isqrt(2 * len(self.biases)) + 1

    def check(self, sizes: Sizes) -> None:
        limits.refuse_large_model(self.size, sizes.bands, sizes.classes, self.kernel.name)
        require(self.support_vectors.shape == (self.size, sizes.features), "support vectors")
        require(self.biases.shape == (math.comb(sizes.classes, 2),), "biases")

    def decide(self, points: np.ndarray) -> np.ndarray:
        """Decisions (pairs, n) for points (n, features), in float64: the model's definition."""
        return np.hstack(list(self._decide_in_parts(points)))

    def scores(self, points: np.ndarray) -> np.ndarray:
        """`class_scores` (classes, n) for points (n, features)."""
        parts = self._decide_in_parts(points)
        return np.hstack([class_scores(decisions, self.class_count) for decisions in parts])

    def _decide_in_parts(self, points: np.ndarray) -> Iterator[np.ndarray]:
        step = max(1, _REFERENCE_CELLS // (self.size + 2 * len(self.biases)))
        for start in range(0, max(len(points), 1), step):
            kernel_values = self.kernel.matrix(self.support_vectors, points[start : start + step])
            yield self.combine(kernel_values) + self.biases[:, None]


@dataclass(frozen=True)
class WholeExpansion(_Expansion):
    """Over training samples, each of which has a weight only in the pairs of its own class.

    The decision of i < j is Σ_{s in i} w[s, j]·k(s, x) − Σ_{s in j} w[s, i]·k(s, x) + b.

    weights: (vectors, classes), each vector's coefficient against each other class
    sides: (vectors,), each vector's class, in ascending order
    """

    sides: np.ndarray

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.weights.shape == (self.size, sizes.classes), "weights")
        known = self.sides.shape == (self.size,) and np.isin(self.sides, range(sizes.classes)).all()
        require(known and all(np.diff(self.sides) >= 0), "sides")

    def spans(self) -> list[tuple[int, int]]:
        """Where each class's vectors start and end."""
        return list(pairwise(np.searchsorted(self.sides, range(self.class_count + 1)).tolist()))

    def combine(self, kernel_values: np.ndarray) -> np.ndarray:
        sums = np.stack(
            [self.weights[start:end].T @ kernel_values[start:end] for start, end in self.spans()]
        )
        first, second = pairs(self.class_count)
        return sums[first, second] - sums[second, first]

    def pair_weights(self) -> np.ndarray:
        """(pairs, vectors): the signed weights as one matrix."""
        first, second = pairs(self.class_count)
        in_first, in_second = self.sides == first[:, None], self.sides == second[:, None]
        return in_first * self.weights.T[second] - in_second * self.weights.T[first]


@dataclass(frozen=True)
class CompactExpansion(_Expansion):
    """Its `support_vectors` are a few centres, each of which has a weight in every pair.

    weights: (pairs, centres)
    axes: (any, features), orthonormal, in whose span the centres lie. They change no decision,
        but a point's distances from the centres then follow from its length and a few products
    """

    axes: np.ndarray | None = None

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.size and self.weights.shape == (len(self.biases), self.size), "weights")
        if self.axes is not None:
            centres, axes = self.support_vectors, self.axes
            require(axes.shape[1:] == (sizes.features,) and len(axes) <= sizes.features, "axes")
            require(np.allclose(centres @ axes.T @ axes, centres, 0, _OFF_AXES), "axes")

    def combine(self, kernel_values: np.ndarray) -> np.ndarray:
        return self.weights @ kernel_values

    def pair_weights(self) -> np.ndarray:
        return self.weights


Expansion = WholeExpansion | CompactExpansion


def pairs(class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the second class of each pair, in the order of a model's decisions."""
    return np.triu_indices(class_count, 1)


def class_scores(decisions: np.ndarray, class_count: int) -> np.ndarray:
    """(classes, n): each class's worst margin against any other. The highest score wins.

    Where one class beats all the others this is the one-against-one vote. Where the vote is a
    cycle, it takes the class whose defeat is narrowest.
    """
    scores = np.empty((class_count, decisions.shape[1]), decisions.dtype)
    np.minimum.reduce(decisions[: class_count - 1], out=scores[0])
    # Until a class's own turn comes, its row holds the largest margin by which it has lost.
    scores[1:] = decisions[: class_count - 1]
    start = class_count - 1
    for row in range(1, class_count - 1):
        against_later = decisions[start : start + class_count - 1 - row]
        start += len(against_later)
        np.minimum(-scores[row], np.minimum.reduce(against_later), out=scores[row])
        np.maximum(scores[row + 1 :], against_later, out=scores[row + 1 :])
    np.negative(scores[-1], out=scores[-1])
    return scores
