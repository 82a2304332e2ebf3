"""The compact kernel: k̃(x, x′) = k(x)ᵀ K⁻¹ k(x′), where k(x) holds the values at a few centres.

It is a linear kernel on whitened features, so the dual and its QUBOs keep their form, and the
annealed coefficients collapse exactly onto the centres.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import sklearn
from numpy.typing import DTypeLike
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

from qsvm_qgis.core.model.expansion import CompactExpansion, WholeExpansion
from qsvm_qgis.core.model.kernels import (
    LOWEST_EXPONENT,
    Kernel,
    distance_operand,
    lifted,
    squared_distances,
)
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.machines import NARROW_FEATURES, Fit, assemble
from qsvm_qgis.core.training.methods.classical import train_machine

# Added to K's diagonal. It keeps the centres' weights small enough to be summed in float32.
_RIDGE = 1e-4
_PILOT_TOLERANCE = 0.06  # libsvm's: a pilot needs only the rough shape of each decision
# libsvm cannot be cancelled, and its time grows with C. So a pilot's bounds sum to this at most.
_PILOT_TOTAL = 250_000.0
_MEANS_STEPS = 5  # k-means gives only the start
_DESCENT_STEPS = 50  # by then the centres have made nearly all their gain
_FREE_STEPS = 15  # of those, before the centres of wide data are confined to a few axes
# The axes must keep this share of what the centres capture. Later steps regain most of the rest.
_HELD_ON_AXES = 0.75
_AXES_STEP = 4  # BLAS multiplies four rows at a time


@dataclass(frozen=True)
class Basis:
    """
    whitening: (centres, centres), the inverse of K's Cholesky factor
    axes: as in `CompactExpansion`
    """

    kernel: Kernel
    centres: np.ndarray
    whitening: np.ndarray
    axes: np.ndarray | None = None

    @classmethod
    def spanning(
        cls, pilot: WholeExpansion, count: int, seed: int, progress: Progress, is_wide: bool = False
    ) -> "Basis":
        """Centres whose span captures as much of the pilot's decision functions as it can.

        They start as k-means of the support vectors, which alone would need twice as many.
        """
        centres, axes = k_means(pilot.support_vectors, count, seed), None
        if is_wide:
            span = _Span(pilot, np.float32, progress)
            centres = _minimised(span.loss, centres, _FREE_STEPS)
            centres, axes = _on_few_axes(span, centres, _DESCENT_STEPS - _FREE_STEPS)
        else:
            centres = _minimised(_Span(pilot, np.float64, progress).loss, centres, _DESCENT_STEPS)
        kernel, identity = pilot.kernel, np.eye(len(centres))
        factor = np.linalg.cholesky(kernel.matrix(centres, centres) + _RIDGE * identity)
        return cls(kernel, centres, solve_triangular(factor, identity, lower=True), axes)

    def features(self, points: np.ndarray) -> np.ndarray:
        """(n, centres), whose products are the compact kernel's values."""
        return self.kernel.matrix(points, self.centres) @ self.whitening.T

    def linear_fit(self, fit: Fit) -> Fit:
        hyper = replace(fit.hyper, kernel=Kernel("linear"))
        return replace(fit, points=self.features(fit.points), hyper=hyper)

    def expansion(self, directions: np.ndarray, biases: np.ndarray) -> CompactExpansion:
        """Of linear decisions on the features; `directions` is (pairs, centres)."""
        weights = directions @ self.whitening
        return CompactExpansion(self.kernel, self.centres, weights, biases, self.axes)


class _Span:
    """How much of a pilot's decision functions lies in the span of some centres' kernels."""

    def __init__(self, pilot: WholeExpansion, dtype: DTypeLike, progress: Progress) -> None:
        """`dtype` is that of the products with the support vectors, which take most of the time."""
        self._kernel, self._progress, self._dtype = pilot.kernel, progress, dtype
        self._vectors = pilot.support_vectors.astype(dtype)
        self._lifted = lifted(pilot.support_vectors).astype(dtype)
        self._weights = pilot.pair_weights().T.astype(dtype)

    def loss(self, centres: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the squared norm of the functions' projections on the span; its gradient."""
        self._progress.check()
        kernel, weights = self._kernel, self._weights
        distances = distance_operand(centres).astype(self._dtype) @ self._lifted
        cross = np.exp(np.clip(-kernel.gamma * distances, LOWEST_EXPONENT, 0))
        among, wanted = kernel.matrix(centres, centres), cross @ weights
        own = cho_solve(cho_factor(among + _RIDGE * np.eye(len(among))), wanted)
        pulls, pushes = (own.astype(self._dtype) @ weights.T) * cross, (own @ own.T) * among
        net = (pulls.sum(axis=1) - pushes.sum(axis=1))[:, None]
        slope = 4 * kernel.gamma * (net * centres - pulls @ self._vectors + pushes @ centres)
        return -float(np.sum(own * wanted)), slope


def _minimised(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, steps: int
) -> np.ndarray:
    """`loss` gives its value and its gradient."""

    def of_flat(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(flat.reshape(start.shape))
        return value, slope.ravel()

    options = {"maxiter": steps}
    found = minimize(of_flat, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(start.shape)


def _on_few_axes(
    span: _Span, centres: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """The centres after more steps, and the axes that they are held to, if that saves work.

    The axes move too. They end on what tells the classes apart, which in a hyperspectral scene
    is not what varies most: the samples' principal components can lose several points.
    """
    count, features = centres.shape
    left, sizes, right = np.linalg.svd(centres, full_matrices=False)
    # Each factor takes half of the scale, so that a step moves both alike.
    left, right = left * np.sqrt(sizes), right.T * np.sqrt(sizes)

    def captured(axes: int) -> float:
        return -span.loss(left[:, :axes] @ right[:, :axes].T)[0]

    cheaper = range(NARROW_FEATURES, count * features // (count + features), _AXES_STEP)
    fewest = bisect_left(cheaper, _HELD_ON_AXES * -span.loss(centres)[0], key=captured)
    if fewest == len(cheaper):
        return _minimised(span.loss, centres, steps), None

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        coordinates, directions = factors[:count], factors[count:]
        value, slope = span.loss(coordinates @ directions.T)
        return value, np.vstack([slope @ directions, slope.T @ coordinates])

    factors = _minimised(loss, np.vstack([left, right])[:, : cheaper[fewest]], steps)
    coordinates, directions = factors[:count], factors[count:]
    return coordinates @ directions.T, np.linalg.qr(directions)[0].T


def basis_of(fit: Fit, seed: int, progress: Progress) -> Basis | None:
    """None if the fit asks for the whole kernel, or has no more support vectors than centres."""
    count = fit.hyper.centres
    if not count:
        return None
    pilot = pilot_of(fit, fit.pilot_rows(np.arange(len(fit.target)), seed), progress)
    if pilot.size <= count:
        return None
    return Basis.spanning(pilot, count, seed, progress, fit.is_wide)


def pilot_of(fit: Fit, rows: np.ndarray, progress: Progress) -> WholeExpansion:
    """A classical model of the whole kernel on some rows, which must have every class."""
    part = replace(fit, points=fit.points[rows], target=fit.target[rows], weights=fit.weights[rows])
    total = max(machine.upper.sum() for machine in part.machines())
    part = replace(part, hyper=replace(fit.hyper, c=fit.hyper.c * min(_PILOT_TOTAL / total, 1)))
    trained = []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for machine in part.machines():
            progress.check()
            trained.append(train_machine(machine, tol=_PILOT_TOLERANCE))
    return assemble(part, trained)


def k_means(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Lloyd's steps. scikit-learn's KMeans gives results that depend on the number of threads."""
    centres = np.random.default_rng(seed).permutation(np.unique(points, axis=0))[:count]
    for _ in range(_MEANS_STEPS):
        members = squared_distances(centres, points).argmin(0) == np.arange(len(centres))[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes, members @ points / np.maximum(sizes, 1), centres)
    return centres
