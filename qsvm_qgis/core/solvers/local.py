"""A classical simulated annealer that moves whole levels instead of single bits.

The penalty term makes nearly every single flip uphill. So a step moves one coefficient by a level,
together with the best compensating move of a second one, and accepts the pair by the Metropolis
rule. All the reads of all the problems advance together, as the rows of one array.
"""

import math
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions, fingerprints, lowest_distinct

_READS, _SWEEPS = 8, 10  # more lower the energies a little, and no longer change the accuracy
# A tiny problem gets more reads and sweeps, which cost little, to find all its best states.
_LEAST_COEFFICIENTS, _LEAST_STEPS = 160, 200
# The first and last temperatures, as shares of the highest and the lowest cost of a move.
_HOT, _COLD = 0.2, 0.02
# The same for a problem with a good start, as shares of the mean move's cost. A little heat escapes
# the local minima where a descent stops. More heat, or more reads, saved `joint` few QUBOs.
_WARM, _COOL = 0.1, 0.003
_REFINING_READS = 4
_BATCH_CELLS = 40_000  # coefficients annealed at once: their arrays stay in the processor's cache
_BLOCKED = 1e30  # the cost of a move past the last level; finite, so that sums are never NaN
_SHIFTS = np.array([1, -1])  # the change of rank of an even and of an odd move


class LocalAnnealer(Solver):
    def __init__(self, reads: int | None = None, sweeps: int = _SWEEPS) -> None:
        self.reads, self._sweeps = reads, sweeps
        self._steps = self._climbs = 0

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        rng = np.random.default_rng(seed)
        size = problems.linear.shape[1]
        refining = problems.start is not None and count == 1
        usual = _REFINING_READS if refining else max(_READS, _LEAST_COEFFICIENTS // size)
        reads = self.reads_used = self.reads or usual
        reads_at_once = max(1, _BATCH_CELLS // size)
        batch_size = max(1, reads_at_once // reads)
        solutions = []
        for first in range(0, len(problems), batch_size):
            batch = problems[first : first + batch_size]
            found = []
            for done in range(0, reads, reads_at_once):
                chains = _Chains(batch, min(reads_at_once, reads - done), rng)
                if refining:
                    found.append(_reheat(chains, rng, progress))
                else:
                    found.append(_anneal(chains, self._sweeps, count, rng, progress))
                self._steps += chains.steps
                self._climbs += chains.climbs
            solutions.append(Solutions.best_of(batch, np.concatenate(found, axis=1), count))
        return Solutions.joined(solutions)

    def facts(self) -> dict[str, float | str]:
        if not self._steps:
            return {}
        uphill = round(100 * self._climbs / self._steps, 2)
        return {"Reads per QUBO": self.reads_used, "Steps that went uphill (%)": uphill}


class LocalDescent(LocalAnnealer):
    """Greedy descent from a problem's start, for folds and previews, where speed comes first.

    A problem without a start is annealed, since a descent would stop far above its optimum.
    """

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        if problems.start is None or count > 1:
            return super().solve(problems, count, seed, progress)
        rng, found = np.random.default_rng(seed), []
        batch = max(1, _BATCH_CELLS // problems.linear.shape[1])
        for first in range(0, len(problems), batch):
            chains = _Chains(problems[first : first + batch], 1, rng)
            found.append(_descend(chains, chains.crossing_sweeps, progress))
        codes = np.concatenate(found)
        return Solutions(codes, problems.energies(codes))


class _Proposal(NamedTuple):
    """Each chain's two moves, as flat indices, and the change in energy of one and of both."""

    first: np.ndarray
    second: np.ndarray
    alone: np.ndarray
    together: np.ndarray


class _Chains:
    """Markov chains: one for each read of each problem, and one row of the arrays for each chain.

    A *rank* is a level's index in ascending order. A *move* is a column: 2n takes coefficient n a
    rank up, and 2n + 1 a rank down. `sizes` holds each move's change of value, and `costs` its
    ½·H·change². Arrays are indexed flat, which is several times faster at these sizes.
    """

    def __init__(self, problems: DualProblems, reads: int, rng: np.random.Generator) -> None:
        levels = problems.levels()
        count, self.size, depth = levels.shape
        self.count, self.depth = count, depth
        self.steps = self.climbs = 0
        # A start lies mid-way up the levels, and a coefficient moves about twice in a sweep.
        self.crossing_sweeps = max(depth // 4, 1)
        self.code_of_rank = np.argsort(levels, axis=2, kind="stable")
        levels = np.take_along_axis(levels, self.code_of_rank, axis=2)
        self.problem = np.repeat(np.arange(count), reads)
        self.rows = np.arange(count * reads)
        self._first_move = 2 * self.size * self.rows
        # For each coefficient of each chain, its row among those of all the problems.
        self._shared = (self.size * self.problem[:, None] + np.arange(self.size)).ravel()
        self._hessian = np.repeat(problems.hessian, 2, axis=2).reshape(count * self.size, -1)

        gaps = np.diff(levels, axis=2)
        sizes = np.zeros((count, self.size, depth, 2))
        sizes[:, :, :-1, 0] = gaps
        sizes[:, :, 1:, 1] = -gaps
        curvature = np.diagonal(problems.hessian, axis1=1, axis2=2)[:, :, None, None]
        self._cost_table = np.where(sizes == 0, _BLOCKED, 0.5 * curvature * sizes**2)
        self._size_table = sizes

        if problems.start is None:
            ranks = rng.integers(depth, size=(len(self.rows), self.size))
            ranks[::reads] = 0
            self.ranks = ranks * (problems.weights[self.problem, :, 0] > 0)
        else:
            self.ranks = (self.code_of_rank == problems.start[..., None]).argmax(2)[self.problem]
        at = (self.problem[:, None], np.arange(self.size), self.ranks)
        self.sizes = sizes[at].reshape(len(self.rows), -1)
        self.costs = self._cost_table[at].reshape(len(self.rows), -1)
        values = levels[at].reshape(count, reads, self.size)
        pull = values @ problems.hessian
        self.slopes = np.repeat((pull + problems.linear[:, None]).reshape(-1, self.size), 2, axis=1)
        self.energy = np.sum(values * (0.5 * pull + problems.linear[:, None]), axis=2).ravel()

    def open_costs(self) -> np.ndarray:
        """(problems, moves): the cost of every move from every level; NaN where it is blocked."""
        costs = self._cost_table.reshape(self.count, -1)
        return np.where(costs == _BLOCKED, np.nan, costs)

    def step_downhill(self, coefficient: int, allowance: np.ndarray | float) -> None:
        self.step(coefficient, self.slopes[:, 2 * coefficient] > 0, allowance)

    def step(self, coefficient: int, down: np.ndarray, allowance: np.ndarray | float) -> _Proposal:
        """Proposes to move a coefficient up or `down`, together with the best second move.

        Each chain accepts its pair if that costs less than its `allowance`.
        """
        first = self._first_move + 2 * coefficient + down
        first ^= self.costs.take(first) == _BLOCKED  # the opposite move, if this one is blocked
        size = self.sizes.take(first)
        alone = size * self.slopes.take(first) + self.costs.take(first)
        slopes = self._hessian.take(self._shared[coefficient :: self.size], axis=0)
        slopes *= size[:, None]
        slopes += self.slopes

        changes = self.sizes * slopes
        changes += self.costs
        changes[:, 2 * coefficient : 2 * coefficient + 2] = 0.0  # these stand for no second move
        second = self._first_move + changes.argmin(axis=1)
        together = alone + changes.take(second)

        [taken] = (together < allowance).nonzero()
        self.steps += len(together)
        if len(taken):
            self._accept(taken, first.take(taken), second.take(taken), slopes.take(taken, axis=0))
            change = together.take(taken)
            self.energy[taken] += change
            self.climbs += int(np.count_nonzero(change > 0))
        return _Proposal(first, second, alone, together)

    def _accept(
        self, rows: np.ndarray, first: np.ndarray, second: np.ndarray, slopes: np.ndarray
    ) -> None:
        """Makes the moves of some chains. `slopes` are theirs after the first move."""
        partners = second // 2
        is_pair = partners != first // 2
        pull = self._hessian.take(self._shared.take(partners), axis=0)
        pull *= (self.sizes.take(second) * is_pair)[:, None]
        pull += slopes
        self.slopes[rows] = pull
        moved, is_down = np.divmod(np.concatenate([first, second[is_pair]]), 2)
        ranks = self.ranks.take(moved) + _SHIFTS.take(is_down)
        self.ranks.put(moved, ranks)
        levels = self._shared.take(moved) * self.depth + ranks
        self.sizes.reshape(-1, 2)[moved] = self._size_table.reshape(-1, 2).take(levels, axis=0)
        self.costs.reshape(-1, 2)[moved] = self._cost_table.reshape(-1, 2).take(levels, axis=0)

    def codes(self, ranks: np.ndarray) -> np.ndarray:
        """The codes of ranks (problems, any, n)."""
        return np.take_along_axis(self.code_of_rank[:, None], ranks[..., None], axis=3)[..., 0]


def _anneal(
    chains: _Chains, sweeps: int, count: int, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    """Candidate codes (problems, any, n) among which are the best states that the reads met."""
    size, costs = chains.size, chains.open_costs()
    sweeps = max(sweeps * max(chains.depth // 8, 1), math.ceil(_LEAST_STEPS / size))
    hottest = np.nanmax(costs, axis=1)[chains.problem] * _HOT
    coldest = np.nanmin(costs, axis=1)[chains.problem] * _COLD
    best = np.zeros((chains.count, count, size), np.int8), np.full((chains.count, count), np.inf)
    for sweep in range(sweeps):
        progress.check()
        temperature = hottest * (coldest / hottest) ** (sweep / (sweeps - 1))
        allowances = rng.exponential(size=(size, len(chains.rows))) * temperature
        downs = rng.integers(2, size=allowances.shape)
        # Both proposals of a step are states of the QUBO, whether or not they are accepted.
        states = np.empty((len(chains.rows), size, 2, size), np.int8)
        energies = np.empty(states.shape[:3])
        for coefficient in range(size):
            states[:, coefficient] = chains.ranks[:, None]
            energies[:, coefficient] = chains.energy[:, None]
            proposal = chains.step(coefficient, downs[coefficient], allowances[coefficient])
            partners = proposal.second // 2 % size
            shifts = _SHIFTS.take(proposal.second % 2) * (partners != coefficient)
            states[:, coefficient, :, coefficient] += _SHIFTS.take(proposal.first % 2)[:, None]
            states[chains.rows, coefficient, 1, partners] += shifts
            energies[:, coefficient, 0] += proposal.alone
            energies[:, coefficient, 1] += proposal.together
        best = _lowest_states(*best, states, energies)
        best = _lowest_states(*best, chains.ranks, chains.energy)
    return chains.codes(best[0])


def _reheat(chains: _Chains, rng: np.random.Generator, progress: Progress) -> np.ndarray:
    """Each read's last codes (problems, reads, n), after annealing from the start down to zero."""
    scale = np.nanmean(chains.open_costs(), axis=1)[chains.problem]
    schedule = np.geomspace(_WARM, _COOL, chains.crossing_sweeps * chains.size)
    for shares in schedule.reshape(-1, chains.size, 1):
        progress.check()
        allowances = rng.exponential(size=(chains.size, len(scale))) * shares * scale
        for coefficient in range(chains.size):
            chains.step_downhill(coefficient, allowances[coefficient])
    return _descend(chains, 1, progress)


def _descend(chains: _Chains, sweeps: int, progress: Progress) -> np.ndarray:
    """Each read's last codes (problems, reads, n), after taking only moves that go down."""
    for _ in range(sweeps):
        progress.check()
        for coefficient in range(chains.size):
            chains.step_downhill(coefficient, 0.0)
    return chains.codes(chains.ranks.reshape(chains.count, -1, chains.size))


def _lowest_states(
    kept: np.ndarray, kept_energies: np.ndarray, new: np.ndarray, new_energies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest distinct states (problems, count, n) of the kept and the new; their energies."""
    problems, count, size = kept.shape
    states = np.concatenate([kept, new.reshape(problems, -1, size)], axis=1)
    energies = np.concatenate([kept_energies, new_energies.reshape(problems, -1)], axis=1)
    # Padding has only blocked moves, and what they lead to is not a state of the QUBO.
    real = energies < _BLOCKED / 2
    keys = np.where(real, fingerprints(states), -1)
    order = lowest_distinct(np.where(real, energies, np.inf), keys, count)
    rows = np.arange(problems)[:, None]
    lowest = np.where(order < 0, np.inf, energies[rows, order])
    return states[rows, np.where(order < 0, order[:, :1], order)], lowest
