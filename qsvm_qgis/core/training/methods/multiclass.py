"""`multiclass`: one QUBO for all the classes, on a few samples (Delilbasic et al. 2023).

It is Crammer and Singer's dual, with a coefficient τ from −1 to 1 for each sample and class. A
pixel takes the class c with the largest Σ_n τ_nc·k(x_n, x). The other samples only choose among the
solver's answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.expansion import CompactExpansion, Expansion, pairs
from qsvm_qgis.core.model.kernels import Kernel, squared_distances
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, first_given
from qsvm_qgis.core.solvers.annealing import Annealing, Subjects
from qsvm_qgis.core.solvers.base import Solver, Workload
from qsvm_qgis.core.solvers.dual import DualProblems, Encoding
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.training.machines import ClassFit, Fit, Hyperparameters
from qsvm_qgis.core.training.methods.base import Method, refuse_large_qubo, subset_size, with_shares
from qsvm_qgis.core.training.methods.nystrom import k_means
from qsvm_qgis.core.training.tasks.base import Prepared
from qsvm_qgis.core.training.tuning import Surface, Tuned, rounded

_SAMPLES, _BITS, _SOLUTIONS = 24, 2, 100  # the paper's, for three classes
_SAMPLES_A_CLASS = 8  # likewise
# As in the paper, answers in the top fifth of the range of accuracies A are weighted by exp(10·A).
_KEPT_RANGE, _PREFERENCE = 0.2, 10.0
_GAMMAS = (0.5, 1.0, 2.0, 4.0, 8.0)  # over the number of features
_HOW_TUNED = (
    "The local annealer solved a QUBO for each γ, whatever SOLVER is, and its best answer was "
    "scored on the training samples. The one in bold was used."
)


@dataclass(frozen=True)
class Subset:
    """The `rows` of a fit that its QUBO holds. Coefficient n·classes + c is τ_nc."""

    fit: Fit
    rows: np.ndarray

    @property
    def classes(self) -> list[int]:
        return list(range(self.fit.class_count))

    @property
    def own_class(self) -> np.ndarray:
        """(rows, classes): the paper's δ."""
        return np.eye(self.fit.class_count)[self.fit.target[self.rows]]

    def described(self, coefficient: int) -> dict[str, int]:
        member, index = divmod(coefficient, self.fit.class_count)
        return {"sample": int(self.rows[member]), "class": index}

    def kernel_values(self, rows: np.ndarray) -> np.ndarray:
        """(rows, own rows)."""
        return self.fit.hyper.kernel.matrix(self.fit.points[rows], self.fit.points[self.rows])

    def problem(self) -> DualProblems:
        """In τ + 1, which starts at 0. Up to a constant, its energy is

        ½ Σ_nm K_nm Σ_c τ_nc τ_mc − β Σ_nc δ_nc τ_nc + μ Σ_n [(Σ_c τ_nc)² + Σ_c (1 − δ_nc) τ_nc],

        where β is 1 / C, and μ is the penalty ξ.
        """
        hyper, classes, own = self.fit.hyper, self.fit.class_count, self.own_class
        beta, mu = 1 / hyper.c, hyper.xi
        within_class = np.kron(self.kernel_values(self.rows), np.eye(classes))
        within_sample = np.kron(np.eye(len(own)), np.ones((classes, classes)))
        hessian = within_class + 2 * mu * within_sample
        linear = (mu * (1 - own) - beta * own).ravel() - hessian.sum(axis=1)
        weights = np.tile(2 * hyper.encoding.weights / hyper.encoding.upper, (own.size, 1))
        return DualProblems(hessian[None], linear[None], weights[None])

    def taus(self, values: np.ndarray) -> np.ndarray:
        """(answers, rows, classes), from the `problem`'s values (answers, coefficients)."""
        return values.reshape(len(values), len(self.rows), -1) - 1

    def accuracies(self, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of each of the answers (any, own rows, classes), on some of the fit's rows."""
        values, target = self.kernel_values(rows), self.fit.target[rows]
        right = [(values @ taus).argmax(axis=1) == target for taus in answers]
        return np.average(right, axis=1, weights=self.fit.weights[rows])


class Multiclass(Method):
    def check(self, fit: Fit, settings: Settings) -> None:
        if not isinstance(fit, ClassFit):
            raise InputError(
                "METHOD=multiclass learns classes, and cannot train a regressor. "
                "Use joint, ensemble or classical."
            )
        classes, bits = fit.class_count, settings.bits or _BITS
        what, advice = f"classes for METHOD=multiclass with {bits} bits", "Use METHOD=joint."
        limits.refuse_above(isqrt(limits.QUBO_VARIABLES // bits), classes, what, advice)
        size = settings.subset_size
        if size:
            if size < classes:
                raise InputError(
                    "METHOD=multiclass needs a sample of each class, so SUBSET_SIZE must be at "
                    f"least {classes}, not {size}."
                )
            refuse_large_qubo(min(size, len(fit.target)) * classes * bits)

    def search(self, prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
        fit, bits = prepared.fit, settings.bits or _BITS
        kernel = Kernel(settings.kernel, settings.gamma or 1.0)
        penalty = first_given(settings.xi, 1.0)
        hyper = Hyperparameters(kernel, settings.c or 1.0, penalty, Encoding(bits=bits))
        if settings.gamma or settings.kernel == "linear":
            return Tuned(hyper)

        gammas = [rounded(factor / prepared.varying_features) for factor in _GAMMAS]
        candidates = [replace(hyper, kernel=Kernel("rbf", gamma)) for gamma in gammas]
        rows = typical_rows(fit, settings.subset_size or _usual_size(fit, bits), settings.seed)
        subsets = [Subset(replace(fit, hyper=candidate), rows) for candidate in candidates]
        problems = DualProblems.joined([subset.problem() for subset in subsets])
        found = LocalAnnealer(reads=1).solve(problems, 1, settings.seed, progress)
        scores = [
            subset.accuracies(subset.taus(values), _scored_rows(fit, settings))
            for subset, values in zip(subsets, problems.values(found.codes), strict=True)
        ]
        best, table = int(np.argmax(scores)), np.transpose(scores)
        surface = Surface("C", [f"{hyper.c:g}"], gammas, table, chosen=(0, best), how=_HOW_TUNED)
        return Tuned(candidates[best], surface)

    def workload(
        self, fits: Sequence[Fit], settings: Settings, solver: Solver, progress: Progress
    ) -> Workload:
        return _workload([_subset(fit, settings, solver, progress) for fit in fits])

    def train(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        subsets = [_subset(fit, settings, annealing.solver, progress) for fit in fits]
        annealing.solver.announce(_workload(subsets), progress)
        expansions: list[Expansion] = []
        for subset, share in with_shares(subsets, progress):
            problem = subset.problem()
            subjects = Subjects.whole([subset], problem.linear.shape[1], offset=-1.0)
            found = annealing.solve(problem, settings.solutions or _SOLUTIONS, share, subjects)
            answers = subset.taus(problem.values(found.codes)[np.isfinite(found.energies)])
            expansions.append(combined(subset, answers, _scored_rows(subset.fit, settings)))
            share.update(1.0)
        return expansions

    def facts(self, fit: Fit) -> list[tuple[str, str]]:
        hyper = fit.hyper
        return [
            ("Encoding", f"{hyper.encoding.bits} bits for each sample and class"),
            ("Penalties", f"β = {1 / hyper.c:g}, μ = {hyper.xi:g}"),
        ]

    def classical_part(self, fit: Fit) -> str:
        return (
            "Classical steps chose the QUBO's few samples, and weighed the solver's answers by "
            "their accuracy on the training samples."
        )


METHOD = Multiclass()


def typical_rows(fit: Fit, size: int, seed: int) -> np.ndarray:
    """At most `size` samples: those nearest to the k-means of each class.

    Each class gets one. The model has no bias, so the rest are shared out by the classes' weights.
    """
    weights, available = np.bincount(fit.target, fit.weights), np.bincount(fit.target)
    counts = np.ones(len(weights), int)
    for _ in range(min(size, len(fit.target)) - len(counts)):
        counts[np.argmax(np.where(counts < available, weights / (counts + 0.5), 0))] += 1
    rows = []
    for index, count in enumerate(counts):
        members = np.flatnonzero(fit.target == index)
        points = fit.points[members]
        if count < len(members):
            nearest = squared_distances(k_means(points, count, seed), points).argmin(axis=1)
            members = members[np.unique(nearest)]
        rows.append(members)
    return np.concatenate(rows)


def combined(subset: Subset, answers: np.ndarray, scored: np.ndarray) -> CompactExpansion:
    """The mean of answers (any, rows, classes), weighed by their accuracy on the `scored` rows."""
    accuracies = subset.accuracies(answers, scored)
    shortfall = accuracies.max() - accuracies
    is_kept = shortfall <= _KEPT_RANGE * shortfall.max()
    taus = np.average(answers, axis=0, weights=is_kept * np.exp(-_PREFERENCE * shortfall))
    # Smoothing and confidence expect an SVM's margin of about 1. Scaling changes no class.
    scores = np.sort(subset.kernel_values(scored) @ taus, axis=1)
    margin = np.mean(scores[:, -1] - scores[:, -2])
    if margin > 0:
        taus = taus / margin
    first, second = pairs(subset.fit.class_count)
    centres, weights = subset.fit.points[subset.rows], taus.T[first] - taus.T[second]
    return CompactExpansion(subset.fit.hyper.kernel, centres, weights, np.zeros(len(first)))


def _usual_size(fit: Fit, bits: int) -> int:
    wanted = max(_SAMPLES, _SAMPLES_A_CLASS * fit.class_count)
    return min(wanted, limits.QUBO_VARIABLES // (fit.class_count * bits))


def _subset(fit: Fit, settings: Settings, solver: Solver, progress: Progress) -> Subset:
    progress.check()
    classes, bits = fit.class_count, fit.hyper.encoding.bits
    usual = _usual_size(fit, bits)
    if solver.needs_small_qubos:
        usual = min(usual, _SAMPLES)
    size = subset_size(usual, classes * bits, settings, solver, progress)
    return Subset(fit, typical_rows(fit, size, settings.seed))


def _scored_rows(fit: Fit, settings: Settings) -> np.ndarray:
    return fit.pilot_rows(np.arange(len(fit.target)), settings.seed)


def _workload(subsets: Sequence[Subset]) -> Workload:
    qubos = [np.abs(subset.problem().qubo(0)) for subset in subsets]
    variables = max(map(len, qubos))
    strengths = np.sum([np.pad(qubo, (0, variables - len(qubo))) for qubo in qubos], axis=0)
    return Workload(len(qubos), variables, strengths=strengths)
