"""`ensemble`: the papers' method. Each subset is a QUBO of its own; the results are averaged."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from sklearn.linear_model import LogisticRegression

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing, Subjects
from qsvm_qgis.core.solvers.base import Solver, Workload
from qsvm_qgis.core.training.machines import (
    ClassFit,
    Fit,
    Machine,
    Trained,
    ValueFit,
    assemble_each,
    bias_of,
    pair_machine,
    paper_problems,
    regression_machine,
)
from qsvm_qgis.core.training.methods.base import Method, largest_qubo, subset_size, with_shares
from qsvm_qgis.core.training.methods.ensemblesearch import search_qsvm, search_qsvr
from qsvm_qgis.core.training.tasks.base import Prepared
from qsvm_qgis.core.training.tuning import Tuned

_BATCH_CELLS = 500_000  # kernel values in one call to the solver: 300 of the papers' QUBOs
_THRESHOLD_C = 100  # hardly any shrinkage, yet a finite slope where two classes do not overlap


class Ensemble(Method):
    def search(self, prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
        return _PAPERS[type(prepared.fit)].search(prepared, settings, progress)

    def workload(
        self, fits: Sequence[Fit], settings: Settings, solver: Solver, progress: Progress
    ) -> Workload:
        split = _PAPERS[type(fits[0])].split
        rng = np.random.default_rng(0)  # the number of subsets does not depend on it
        qubos = variables = 0
        for machines, size in _by_bits(fits, settings, solver, progress):
            variables = max(variables, largest_qubo(machines, size * fits[0].COEFFICIENTS_A_SAMPLE))
            qubos += sum(len(split(machine, size, rng)) for machine in machines)
        return Workload(qubos, variables)

    def train(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        solver, paper = annealing.solver, _PAPERS[type(fits[0])]
        solver.announce(self.workload(fits, settings, solver, progress), progress)
        groups = _by_bits(fits, settings, solver, progress)
        trained: list[Trained] = []
        for (machines, size), share in with_shares(groups, progress):
            splits = [paper.split(machine, size, annealing.rng) for machine in machines]
            subsets = [subset for split in splits for subset in split]
            members = iter(_train_subsets(subsets, settings, annealing, share))
            for machine, split in zip(machines, splits, strict=True):
                trained += _with_fitted_bias(machine, [next(members) for _ in split])
        return assemble_each(fits, trained)

    def facts(self, fit: Fit) -> list[tuple[str, str]]:
        hyper, encoding = fit.hyper, fit.hyper.encoding
        penalties = f"ξ = {hyper.xi:g}"
        if isinstance(fit, ValueFit):  # the QSVR paper's ξ is half of the QSVM paper's
            penalties = f"ξ = {hyper.xi / 2:g}, β = {hyper.beta:g}"
        return [
            ("Encoding", f"B = {encoding.base:g}, K = {encoding.bits}, P = {encoding.exponent}"),
            ("Penalties", penalties),
        ]

    def classical_part(self, fit: Fit) -> str:
        return (
            "Classical steps average the solver's answers and fit their bias, which can make a "
            "fair model even of random answers."
        )


METHOD = Ensemble()


def _by_bits(
    fits: Sequence[Fit], settings: Settings, solver: Solver, progress: Progress
) -> list[tuple[list[Machine], int]]:
    """The machines with each number of bits, and how many samples each of their subsets holds."""
    by_bits: dict[int, list[Machine]] = {}
    for fit in fits:
        progress.check()
        by_bits.setdefault(fit.hyper.encoding.bits, []).extend(fit.machines())
    usual, coefficients = _PAPERS[type(fits[0])].subset_size, fits[0].COEFFICIENTS_A_SAMPLE
    return [
        (machines, subset_size(usual, coefficients * bits, settings, solver, progress))
        for bits, machines in by_bits.items()
    ]


def split_pair(machine: Machine, size: int, rng: np.random.Generator) -> list[Machine]:
    """Stratified subsets of at most `size` samples, of nearly equal size, with none left out.

    They are disjoint, except that a class with fewer samples than there are subsets is repeated,
    since a subset needs both classes.
    """
    positive, negative = _shuffled_by_sign(machine, rng)
    count = math.ceil(len(machine.rows) / size)
    if min(len(positive), len(negative)) < count:
        count = math.ceil(max(len(positive), len(negative)) / (size - 1))
    positive, negative = (np.resize(rows, max(len(rows), count)) for rows in (positive, negative))
    # The two classes' spare samples go to opposite ends, so that no subset is too large.
    subsets = [(positive[at::count], negative[count - 1 - at :: count]) for at in range(count)]
    return [pair_machine(machine.fit, machine.pair, *rows) for rows in subsets]


def _split_values(machine: Machine, size: int, rng: np.random.Generator) -> list[Machine]:
    """Disjoint subsets, each of which spans the range of the values."""
    rows, _ = _shuffled_by_sign(machine, rng)
    count = math.ceil(len(rows) / size)
    by_value = rows[np.argsort(machine.fit.target[rows], kind="stable")]
    return [regression_machine(machine.fit, by_value[start::count]) for start in range(count)]


def _shuffled_by_sign(machine: Machine, rng: np.random.Generator) -> list[np.ndarray]:
    return [rng.permutation(machine.rows[machine.signs == sign]) for sign in (1.0, -1.0)]


def _train_subsets(
    machines: Sequence[Machine], settings: Settings, annealing: Annealing, progress: Progress
) -> list[Trained]:
    """Anneals each machine as one QUBO, and combines its best solutions."""
    paper = _PAPERS[type(machines[0].fit)]
    size = max(1, _BATCH_CELLS // max(len(machine.rows) for machine in machines) ** 2)
    trained = []
    for start in range(0, len(machines), size):
        batch = machines[start : start + size]
        share = progress.part(start / len(machines), (start + len(batch)) / len(machines))
        problems = paper_problems(batch)
        subjects = Subjects.whole(batch, problems.linear.shape[1])
        answers = annealing.solve(problems, settings.solutions or paper.solutions, share, subjects)
        values = problems.values(answers.codes)
        for machine, found, energies in zip(batch, values, answers.energies, strict=True):
            found = found[np.isfinite(energies), : len(machine.rows)]
            trained.append(paper.combine(machine, found, settings.combination))
        share.update(1.0)
    return trained


def average_solutions(machine: Machine, solutions: np.ndarray, combination: str) -> Trained:
    """The mean of solutions (count, coefficients), and Eq. 4 of it, as the QSVM authors did."""
    mean = solutions.mean(axis=0)
    return Trained(machine, mean, bias_of(machine, machine.kernel_matrix(), mean))


def _with_fitted_bias(whole: Machine, members: list[Trained]) -> list[Trained]:
    """Gives a linear classifier's members the bias at which their mean best separates the classes.

    Eq. 4 assumes that support vectors lie on the margin. A linear kernel's values are so large
    that the papers' levels cannot put them there, and a rare class can end wholly on the wrong
    side. The members' direction is sound, so a logistic regression along it sets the bias.
    """
    if whole.fit.hyper.kernel.name != "linear" or not isinstance(whole.fit, ClassFit):
        return members
    points, weights = whole.fit.points, whole.fit.weights[whole.rows]
    directions = [
        (member.coefficients * member.machine.signs) @ points[member.machine.rows]
        for member in members
    ]
    decisions = points[whole.rows] @ np.mean(directions, axis=0)
    spread = decisions.std() or 1.0
    line = LogisticRegression(C=_THRESHOLD_C)
    line.fit(decisions[:, None] / spread, whole.signs, weights / weights.mean())
    if line.coef_.item() <= 0:  # the direction says nothing about the classes
        return members
    bias = spread * line.intercept_.item() / line.coef_.item()
    return [replace(member, bias=float(bias)) for member in members]


def _weigh_solutions(machine: Machine, solutions: np.ndarray, combination: str) -> Trained:
    """Solutions (count, coefficients), weighted by their loss on the machine's own samples."""
    fit, kernel_matrix = cast(ValueFit, machine.fit), machine.kernel_matrix()
    biases = np.array([bias_of(machine, kernel_matrix, solution) for solution in solutions])
    rows, target = fit.examples(machine)
    estimates = (solutions * machine.signs) @ kernel_matrix[:, machine.signs > 0] + biases[:, None]
    errors = fit.to_units(estimates, rows) - fit.to_units(target, rows)
    shares = solution_shares(errors, combination)
    return Trained(machine, shares @ solutions, float(shares @ biases))


def solution_shares(errors: np.ndarray, combination: str) -> np.ndarray:
    """The QSVR paper's six weightings, from each solution's errors (solutions, samples)."""
    if combination.endswith("log-cosh"):
        losses = np.mean(np.logaddexp(errors, -errors) - np.log(2), axis=1)
    else:
        losses = np.mean(errors**2, axis=1)
    merit = 1 / np.maximum(losses, 1e-12)  # finite for a perfect solution
    if combination == "mean":
        merit = np.ones(len(losses))
    elif combination == "best":
        merit = np.arange(len(losses)) == losses.argmin()
    elif combination.startswith("softmax"):
        merit = np.exp(merit - merit.max())
    return merit / merit.sum()


class _Paper(NamedTuple):
    """What differs between the QSVM paper and the QSVR paper."""

    search: Callable[[Prepared, Settings, Progress], Tuned]
    split: Callable[[Machine, int, np.random.Generator], list[Machine]]
    combine: Callable[[Machine, np.ndarray, str], Trained]
    subset_size: int
    solutions: int


_PAPERS = {
    ClassFit: _Paper(search_qsvm, split_pair, average_solutions, subset_size=40, solutions=20),
    ValueFit: _Paper(search_qsvr, _split_values, _weigh_solutions, subset_size=25, solutions=40),
}
