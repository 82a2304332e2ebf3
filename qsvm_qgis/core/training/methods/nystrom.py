"""The compact kernel: k̃(x, x′) = k(x)ᵀ K⁻¹ k(x′), where k(x) holds the values at a few centres.

It is a linear kernel on whitened features, so the dual and its QUBOs keep their form, and the
annealed coefficients collapse exactly onto the centres.
"""

from dataclasses import dataclass, replace

import numpy as np
import sklearn
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

from qsvm_qgis.core.model.expansion import CompactExpansion, WholeExpansion
from qsvm_qgis.core.model.kernels import Kernel, squared_distances
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.machines import Fit, assemble
from qsvm_qgis.core.training.methods.classical import train_machine

# Added to K's diagonal. It keeps the centres' weights small enough to be summed in float32.
_RIDGE = 1e-4
_PILOT_TOLERANCE = 0.06  # libsvm's: a pilot needs only the rough shape of each decision
# libsvm cannot be cancelled, and its time grows with C. So a pilot's bounds sum to this at most.
_PILOT_TOTAL = 250_000.0
_MEANS_STEPS = 5  # k-means gives only the start
_DESCENT_STEPS = 50  # by then the centres have made nearly all their gain


@dataclass(frozen=True)
class Basis:
    """`whitening` is (centres, centres): the inverse of K's Cholesky factor."""

    kernel: Kernel
    centres: np.ndarray
    whitening: np.ndarray

    @classmethod
    def spanning(cls, pilot: WholeExpansion, count: int, seed: int, progress: Progress) -> "Basis":
        """Centres whose span holds as much of the pilot's decision functions as it can.

        They need about half as many as k-means of the support vectors, from which they start.
        """
        kernel, vectors, weights = pilot.kernel, pilot.support_vectors, pilot.pair_weights().T

        def lost(flat: np.ndarray) -> tuple[float, np.ndarray]:
            """Minus the squared norm of the functions' projections on the span; its gradient."""
            progress.check()
            centres = flat.reshape(-1, vectors.shape[1])
            cross, among = kernel.matrix(centres, vectors), kernel.matrix(centres, centres)
            wanted = cross @ weights
            own = cho_solve(cho_factor(among + _RIDGE * np.eye(len(among))), wanted)
            pulls, pushes = (own @ weights.T) * cross, (own @ own.T) * among
            net = (pulls.sum(axis=1) - pushes.sum(axis=1))[:, None]
            slope = 4 * kernel.gamma * (net * centres - pulls @ vectors + pushes @ centres)
            return -float(np.sum(own * wanted)), slope.ravel()

        start, options = k_means(vectors, count, seed), {"maxiter": _DESCENT_STEPS}
        found = minimize(lost, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        centres, identity = found.x.reshape(start.shape), np.eye(len(start))
        factor = np.linalg.cholesky(kernel.matrix(centres, centres) + _RIDGE * identity)
        return cls(kernel, centres, solve_triangular(factor, identity, lower=True))

    def features(self, points: np.ndarray) -> np.ndarray:
        """(n, centres), whose products are the compact kernel's values."""
        return np.asarray(self.kernel.matrix(points, self.centres) @ self.whitening.T)

    def linear_fit(self, fit: Fit) -> Fit:
        hyper = replace(fit.hyper, kernel=Kernel("linear"))
        return replace(fit, points=self.features(fit.points), hyper=hyper)

    def expansion(self, directions: np.ndarray, biases: np.ndarray) -> CompactExpansion:
        """Of linear decisions on the features; `directions` is (pairs, centres)."""
        return CompactExpansion(self.kernel, self.centres, directions @ self.whitening, biases)


def basis_of(fit: Fit, seed: int, progress: Progress) -> Basis | None:
    """None if the fit asks for the whole kernel, or has no more support vectors than centres."""
    if not (count := fit.hyper.centres):
        return None
    pilot = pilot_of(fit, fit.pilot_rows(np.arange(len(fit.target)), seed), progress)
    return Basis.spanning(pilot, count, seed, progress) if pilot.size > count else None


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
