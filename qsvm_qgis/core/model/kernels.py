"""The kernels, and the form in which one matrix product gives squared distances."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.stored import LARGEST, Sizes, require

# Exponents are clamped to this, since a lower one gives float32's slow subnormal numbers.
LOWEST_EXPONENT = -60.0


@dataclass(frozen=True)
class Kernel:
    """`rbf` is exp(−γ‖x − x′‖²); `linear` is x·x′ and ignores γ."""

    name: str
    gamma: float = 1.0

    def check(self, sizes: Sizes) -> None:
        require(self.name in defaults.KERNELS and self.gamma >= 1 / LARGEST, "kernel")

    def matrix(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(m, n) values between points (m, d) and (n, d)."""
        if self.name == "linear":
            return first @ second.T
        return np.exp(-self.gamma * squared_distances(first, second))

    def operand(self, centres: np.ndarray) -> np.ndarray:
        """(m, d + 2). Times `lifted` points, it gives rbf's exponent, or the linear kernel."""
        if self.name == "linear":
            return np.pad(centres, ((0, 0), (0, 2)))
        return -self.gamma * distance_operand(centres)


def lifted(points: np.ndarray) -> np.ndarray:
    """(d + 2, n): points (n, d) as columns, then a row of squared norms and a row of ones."""
    return np.vstack([points.T, np.einsum("nd,nd->n", points, points), np.ones(len(points))])


def distance_operand(centres: np.ndarray) -> np.ndarray:
    """(m, d + 2). Times `lifted` points, it gives their squared distances from the centres."""
    norms = np.einsum("md,md->m", centres, centres)
    return np.column_stack([-2 * centres, np.ones(len(centres)), norms])


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(distance_operand(first) @ lifted(second), 0)
