"""Short models that settle the pixels far from any class boundary.

Multispectral kernels have low rank, so a few refitted support vectors come close to the whole
model. Each short model is tried on probes scattered over the model's domain, and may decide a pixel
only by a margin larger than any by which it was wrong there. All of it follows from the model
alone, so a pixel's label does not depend on the rest of the scene.
"""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.evaluation import KernelSum
from qsvm_qgis.core.expansion import Expansion, side_scores
from qsvm_qgis.core.kernels import lifted, squared_distances
from qsvm_qgis.core.model import Model

_SIZES = (32, 64, 128, 256, 512)
_FITTED, _TRIED = 6000, 24_000
_CANDIDATES = 2000
_SAFETY, _SPARE_MARGIN = 1.1, 0.01
_NOISE = 0.7  # of the domain's radius
_OVERHEAD = 24  # of a stage, in support vectors


@dataclass(frozen=True)
class Stage:
    """It decides the pixels whose winning score exceeds `margin`."""

    kernel_sum: KernelSum
    margin: float


def short_stages(model: Model, whole: KernelSum) -> list[Stage]:
    """Those that save more work on the probes than they cost, the shortest first."""
    expansion = model.expansion
    sizes = [size for size in _SIZES if 2.5 * size <= whole.size]
    if not sizes or whole.by_class:
        return []
    rng = np.random.default_rng(0)
    centres = _pivots(expansion, whole, sizes[-1], rng)
    fitted, tried = (lifted(_probes(model, count, rng)) for count in (_FITTED, _TRIED))
    basis = np.exp(expansion.kernel.operand(centres) @ fitted)
    wanted = whole.decide(fitted) - whole.biases
    gram, moments = basis @ basis.T, basis @ wanted.T
    tried = tried.astype(np.float32)
    truth = side_scores(whole.decide(tried), expansion.side_count)

    stages: list[Stage] = []
    cost_after = float(whole.size)
    for size in sorted({min(size, len(centres)) for size in sizes}, reverse=True):
        # The ridge keeps the weights small enough for float32.
        ridge = 1e-10 * np.trace(gram[:size, :size]) * np.eye(size)
        weights = np.linalg.solve(gram[:size, :size] + ridge, moments[:size]).T
        short = KernelSum(expansion.kernel, centres[:size], weights, expansion.biases)
        scores = side_scores(short.decide(tried), expansion.side_count)
        margin = _safe_margin(scores, truth)
        # Probes crowd the boundaries far more than a scene's pixels do, hence the square.
        passed_on = np.mean(scores.max(axis=0) <= margin) ** 2
        cost = size + _OVERHEAD + passed_on * cost_after
        if cost < cost_after:
            stages.insert(0, Stage(short, margin))
            cost_after = cost
    return stages



def _safe_margin(scores: np.ndarray, truth: np.ndarray) -> float:
    """A margin past every probe that was mislabelled, and past nearly every overestimate."""
    winner, columns = scores.argmax(axis=0), np.arange(scores.shape[1])
    claimed, real = scores[winner, columns], truth[winner, columns]
    wrong = claimed[truth.argmax(axis=0) != winner].max(initial=0)
    return float(max(_SAFETY * wrong, np.quantile(claimed - real, 0.995)) + _SPARE_MARGIN)


def _pivots(
    expansion: Expansion, whole: KernelSum, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Support vectors in the order in which each explains most of what the earlier ones leave.

    This is a pivoted Cholesky factorisation, steered by the decision functions.
    """
    points = rng.permutation(expansion.support_vectors)[:_CANDIDATES]
    columns, operand = lifted(points), expansion.kernel.operand(points)
    residuals = (whole.decide(columns) - whole.biases).astype(float)
    unexplained = np.ones(len(points))
    factor = np.empty((count, len(points)))
    chosen: list[int] = []
    while len(chosen) < count and unexplained.max() > 1e-7:
        merit = np.einsum("pn,pn->n", residuals, residuals) / (unexplained + 1e-6)
        pivot = int(np.argmax(np.where(unexplained > 1e-7, merit, -1)))
        known = factor[: len(chosen)]
        row = (np.exp(operand[pivot] @ columns) - known[:, pivot] @ known) / unexplained[
            pivot
        ] ** 0.5
        residuals -= np.outer(residuals[:, pivot] / row[pivot], row)
        unexplained -= row**2
        factor[len(chosen)] = row
        chosen.append(pivot)
    return points[chosen]


def _probes(model: Model, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points like the training data and what lies around it: mixtures, and noise of any size."""
    domain = model.domain
    anchors = model.expansion.support_vectors
    anchors = np.vstack([anchors, np.repeat(domain.prototypes, len(anchors) // 100 + 1, axis=0)])
    start, first, second = anchors[rng.integers(len(anchors), size=(3, count))]
    mixed = start + rng.random((count, 1)) ** 2 * (first - start)
    mixed += 0.2 * rng.standard_normal((count, 1)) * (second - first)
    noise = rng.standard_normal(mixed.shape, np.float32) * (model.features.gain != 0)
    reach = domain.radius / np.sqrt(mixed.shape[1]) * _NOISE * rng.random((count, 1)) ** 2
    probes = mixed + reach * noise
    return probes[squared_distances(domain.prototypes, probes).min(axis=0) <= domain.radius**2]
