"""`ensemble`: the papers' method. Each subset is a QUBO of its own; the results are averaged."""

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
    Hyperparameters,
    Machine,
    Trained,
    ValueFit,
    assemble_each,
    bias_of,
    pair_machine,
    regression_machine,
)
from qsvm_qgis.core.training.methods.base import Method, largest_qubo, subset_size
from qsvm_qgis.core.training.methods.ensembleproblems import paper_problems
from qsvm_qgis.core.training.methods.ensemblesearch import search_qsvm, search_qsvr
from qsvm_qgis.core.training.tasks.base import Prepared
from qsvm_qgis.core.training.tuning import Tuned

_BATCH_CELLS = 500_000  # kernel values in one call to the solver: 300 of the papers' QUBOs
_THRESHOLD_C = 100  # hardly any shrinkage, yet a finite slope where two classes do not overlap


def split_pair(machine: Machine, subset_size: int, rng: np.random.Generator) -> list[Machine]:
    """Stratified subsets of at most `subset_size` samples, of nearly equal size, none left out.

    They are disjoint, except that a class with fewer samples than there are subsets is repeated,
    since a subset needs both classes.
    """
    fit, (positive, negative) = machine.fit, _shuffled_sides(machine, rng)
    count = -(-len(machine.rows) // subset_size)
    if min(len(positive), len(negative)) < count:
        count = -(-max(len(positive), len(negative)) // (subset_size - 1))
    positive, negative = (np.resize(rows, max(len(rows), count)) for rows in (positive, negative))
    # The classes' spare samples go to opposite ends, so that no subset is over size.
    return [
        pair_machine(
            fit, machine.pair, positive[start::count], negative[count - 1 - start :: count]
        )
        for start in range(count)
    ]


def split_values(machine: Machine, subset_size: int, rng: np.random.Generator) -> list[Machine]:
    """Disjoint subsets, each of which spans the range of the values."""
    fit, (rows, _) = machine.fit, _shuffled_sides(machine, rng)
    count = -(-len(rows) // subset_size)
    by_value = rows[np.argsort(fit.target[rows], kind="stable")]
    return [regression_machine(fit, by_value[start::count]) for start in range(count)]


def _shuffled_sides(machine: Machine, rng: np.random.Generator) -> list[np.ndarray]:
    return [rng.permutation(machine.rows[machine.signs == sign]) for sign in (1.0, -1.0)]


def train_subsets(
    machines: Sequence[Machine],
    paper: "_Paper",
    settings: Settings,
    annealing: Annealing,
    progress: Progress,
) -> list[Trained]:
    """Anneals each machine as one QUBO, and combines its best solutions."""
    batch = max(1, _BATCH_CELLS // max(len(machine.rows) for machine in machines) ** 2)
    trained = []
    for start in range(0, len(machines), batch):
        part = machines[start : start + batch]
        problems = paper_problems(part)
        share = progress.part(start / len(machines), (start + len(part)) / len(machines))
        chosen = np.indices(problems.linear.shape)[1]
        subjects = Subjects(part, chosen, np.zeros(chosen.shape))
        answers = annealing.solve(problems, settings.solutions or paper.solutions, share, subjects)
        values = problems.values(answers.codes)
        for machine, found, energies in zip(part, values, answers.energies, strict=True):
            found = found[np.isfinite(energies), : len(machine.rows)]
            trained.append(paper.combine(machine, found, settings.combination))
        share.update(1.0)
    return trained


def average_solutions(machine: Machine, solutions: np.ndarray, combination: str) -> Trained:
    """The mean of solutions (count, coefficients), and Eq. 4 of it, as the QSVM authors did."""
    mean = solutions.mean(axis=0)
    return Trained(machine, mean, bias_of(machine, machine.kernel_matrix(), mean))


def with_fitted_bias(whole: Machine, members: Sequence[Trained]) -> list[Trained]:
    """A linear classifier's members, with the bias at which their mean parts all its samples.

    Eq. 4 assumes that support vectors lie on the margin. A linear kernel's values are so large
    that the papers' levels cannot put them there, and a rare class can end wholly on the wrong
    side. The members' direction is sound, so a logistic regression along it sets the bias.
    """
    if whole.fit.hyper.kernel.name != "linear":
        return list(members)
    points = whole.fit.points
    direction = np.mean(
        [(part.coefficients * part.machine.signs) @ points[part.machine.rows] for part in members],
        axis=0,
    )
    decisions = points[whole.rows] @ direction
    spread, weights = decisions.std() or 1.0, whole.fit.weights[whole.rows]
    line = LogisticRegression(C=_THRESHOLD_C)
    line.fit(decisions[:, None] / spread, whole.signs, weights / weights.mean())
    if line.coef_.item() <= 0:  # the direction says nothing about the classes
        return list(members)
    bias = spread * line.intercept_.item() / line.coef_.item()
    return [replace(part, bias=float(bias)) for part in members]


def weigh_solutions(machine: Machine, solutions: np.ndarray, combination: str) -> Trained:
    """Solutions (count, coefficients), weighed by their loss on the machine's own samples."""
    fit, kernel_matrix = cast(ValueFit, machine.fit), machine.kernel_matrix()
    biases = np.array([bias_of(machine, kernel_matrix, solution) for solution in solutions])
    own = machine.signs > 0
    rows = machine.rows[own]
    estimates = (solutions * machine.signs) @ kernel_matrix[:, own] + biases[:, None]
    errors = fit.to_units(estimates, rows) - fit.to_units(fit.target[rows], rows)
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
    return np.asarray(merit / merit.sum())


class _Paper(NamedTuple):
    """All in which the two papers differ.

    subset_size, solutions: the paper's own
    finish: mends a whole machine's members, once they are annealed
    penalties: writes them as the paper does
    """

    subset_size: int
    solutions: int
    search: Callable[[Prepared, Settings, Progress], Tuned]
    split: Callable[[Machine, int, np.random.Generator], list[Machine]]
    combine: Callable[[Machine, np.ndarray, str], Trained]
    finish: Callable[[Machine, Sequence[Trained]], Sequence[Trained]]
    penalties: Callable[[Hyperparameters], str]


_QSVM = _Paper(
    40,
    20,
    search_qsvm,
    split_pair,
    average_solutions,
    with_fitted_bias,
    penalties=lambda hyper: f"ξ = {hyper.xi:g}",
)
_QSVR = _Paper(
    25,
    40,
    search_qsvr,
    split_values,
    weigh_solutions,
    finish=lambda whole, members: members,
    penalties=lambda hyper: f"ξ = {hyper.xi / 2:g}, β = {hyper.beta:g}",
)


def _paper_of(fit: Fit) -> _Paper:
    return {ClassFit: _QSVM, ValueFit: _QSVR}[type(fit)]


class _Group(NamedTuple):
    """Machines that share a number of bits, the samples of a subset, and its QUBO's variables."""

    machines: list[Machine]
    size: int
    variables: int


class Ensemble(Method):
    def search(self, prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
        return _paper_of(prepared.fit).search(prepared, settings, progress)

    def workload(
        self, fits: Sequence[Fit], settings: Settings, solver: Solver, progress: Progress
    ) -> Workload:
        groups, split = _groups(fits, settings, solver, progress), _paper_of(fits[0]).split
        rng = np.random.default_rng(0)  # the number of subsets does not depend on it
        qubos = sum(len(split(whole, size, rng)) for wholes, size, _ in groups for whole in wholes)
        return Workload(qubos, max(group.variables for group in groups))

    def train(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        solver, paper = annealing.solver, _paper_of(fits[0])
        solver.announce(self.workload(fits, settings, solver, progress), progress)
        groups = _groups(fits, settings, solver, progress)
        trained: list[Trained] = []
        for index, (machines, size, _) in enumerate(groups):
            share = progress.part(index / len(groups), (index + 1) / len(groups))
            splits = [paper.split(whole, size, annealing.rng) for whole in machines]
            subsets = [part for split in splits for part in split]
            members = iter(train_subsets(subsets, paper, settings, annealing, share))
            for whole, split in zip(machines, splits, strict=True):
                trained += paper.finish(whole, [next(members) for _ in split])
        return assemble_each(fits, trained)

    def facts(self, fit: Fit) -> list[tuple[str, str]]:
        encoding = fit.hyper.encoding
        return [
            ("Encoding", f"B = {encoding.base:g}, K = {encoding.bits}, P = {encoding.exponent}"),
            ("Penalties", _paper_of(fit).penalties(fit.hyper)),
        ]

    def classical_part(self, fit: Fit) -> str:
        return (
            "Classical steps average the solver's answers and fit their bias, which can make a "
            "fair model even of random answers."
        )


METHOD = Ensemble()


def _groups(
    fits: Sequence[Fit], settings: Settings, solver: Solver, progress: Progress
) -> list[_Group]:
    by_bits: dict[int, list[Machine]] = {}
    for fit in fits:
        progress.check()
        by_bits.setdefault(fit.hyper.encoding.bits, []).extend(fit.machines())
    groups, usual, each = [], _paper_of(fits[0]).subset_size, fits[0].COEFFICIENTS_A_SAMPLE
    for bits, machines in by_bits.items():
        size = subset_size(usual, each * bits, settings, solver, progress)
        groups.append(_Group(machines, size, largest_qubo(machines, each * size)))
    return groups
