"""A classical simulated annealer that moves whole levels instead of single bits.

The penalty term makes nearly every single flip uphill. So a step moves one coefficient by a level,
together with the best compensating move of a second one, and accepts the pair by Metropolis.
Problems and reads advance together, as the rows of one array. `LocalDescent` makes the same moves
with no heat.
"""

from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions, fingerprints, lowest_distinct

_READS, _SWEEPS = 8, 10  # more lower the energies a little, and no longer change the accuracy
# A tiny problem gets more reads and sweeps, which cost little, to find all its best states.
_LEAST_COEFFICIENTS, _LEAST_STEPS = 160, 200
# The first and last temperatures, as shares of the dearest and the cheapest move's cost.
_HOT, _COLD = 0.2, 0.02
# From a start that is nearly right, gentle heat gets past the steps at which a descent stops.
# Its first and last temperatures are shares of the mean move's cost. More heat, or more than four
# reads, saved `joint` few QUBOs on real scenes and stations.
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
        chains = max(1, _BATCH_CELLS // size)
        batch = max(1, chains // reads)
        parts = []
        for first in range(0, len(problems), batch):
            part = problems[first : first + batch]
            found = []
            for done in range(0, reads, chains):
                state = _Chains(part, min(chains, reads - done), rng)
                found.append(
                    _reheat(state, rng, progress)
                    if refining
                    else _anneal(state, self._sweeps, count, rng, progress)
                )
                self._steps += state.steps
                self._climbs += state.climbs
            parts.append(Solutions.best_of(part, np.concatenate(found, axis=1), count))
        return Solutions(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.energies for part in parts]),
        )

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
    """One step's moves in every chain, as changes of rank, and the changes of energy they bring."""

    alone: np.ndarray
    second: np.ndarray
    second_shift: np.ndarray
    together: np.ndarray


class _Chains:
    """The state of every read of every problem: one row each.

    A *rank* is a level's place in ascending order. A *move* is a column: 2n takes coefficient n a
    rank up, and 2n + 1 a rank down. `sizes` holds each move's change of value, and `costs` its
    ½·H·change². Arrays are indexed flat, which is several times faster at these sizes.
    """

    def __init__(self, problems: DualProblems, reads: int, rng: np.random.Generator) -> None:
        levels = problems.levels()
        count, self.size, depth = levels.shape
        self.count, self.steps, self.climbs = count, 0, 0
        # A start lies mid-way up the levels, and a coefficient moves about twice in a sweep.
        self.crossing_sweeps = max(depth // 4, 1)
        self.code_of_rank = np.argsort(levels, axis=2, kind="stable")
        levels = np.take_along_axis(levels, self.code_of_rank, axis=2)
        self.problem = np.repeat(np.arange(count), reads)
        self.rows = np.arange(count * reads)
        self._own, self._shared = self.rows * self.size, self.problem * self.size
        self._hessian = np.repeat(problems.hessian, 2, axis=2).reshape(count * self.size, -1)

        gaps = np.diff(levels, axis=2)
        sizes = np.zeros((count, self.size, depth, 2))
        sizes[:, :, :-1, 0] = gaps
        sizes[:, :, 1:, 1] = -gaps
        curvature = np.diagonal(problems.hessian, axis1=1, axis2=2)[:, :, None, None]
        self.cost_table = np.where(sizes == 0, _BLOCKED, 0.5 * curvature * sizes**2)
        self._tables, self.depth = (sizes.reshape(-1, 2), self.cost_table.reshape(-1, 2)), depth

        if problems.start is None:
            ranks = rng.integers(depth, size=(len(self.rows), self.size))
            ranks[::reads] = 0
            self.ranks = ranks * (problems.weights[self.problem, :, 0] > 0)
        else:
            self.ranks = (self.code_of_rank == problems.start[..., None]).argmax(2)[self.problem]
        at = (self.problem[:, None], np.arange(self.size), self.ranks)
        self.sizes = sizes[at].reshape(len(self.rows), -1)
        self.costs = self.cost_table[at].reshape(len(self.rows), -1)
        values = levels[at].reshape(count, reads, self.size)
        pull = values @ problems.hessian
        self.slopes = np.repeat((pull + problems.linear[:, None]).reshape(-1, self.size), 2, axis=1)
        self.energy = np.sum(values * (0.5 * pull + problems.linear[:, None]), axis=2).ravel()

    def open_move(self, moves: np.ndarray) -> np.ndarray:
        """Each chain's move, or the opposite one if it would leave the levels."""
        return np.asarray(moves ^ (self.costs.take(2 * self._own + moves) == _BLOCKED))

    def downhill_move(self, coefficient: int) -> np.ndarray:
        return self.open_move(2 * coefficient + (self.slopes[:, 2 * coefficient] > 0))

    def open_costs(self) -> np.ndarray:
        """(problems, moves): the cost of every move from every level; NaN where it is blocked."""
        costs = self.cost_table.reshape(self.count, -1)
        return np.where(costs == _BLOCKED, np.nan, costs)

    def step(self, first: np.ndarray, allowance: np.ndarray | float) -> _Proposal:
        """Pairs each chain's `first` move with the best second one, and makes the pairs that
        cost less than their `allowance`."""
        at = 2 * self._own + first
        size = self.sizes.take(at)
        alone = size * self.slopes.take(at) + self.costs.take(at)
        slopes = self._hessian.take(self._shared + first // 2, axis=0)
        slopes *= size[:, None]
        slopes += self.slopes

        changes = self.sizes * slopes
        changes += self.costs
        changes.reshape(-1, 2)[at // 2] = 0.0  # picking the first coefficient again means no pair
        second = changes.argmin(axis=1)
        second_at = 2 * self._own + second
        together = alone + changes.take(second_at)
        paired = second // 2 != first // 2
        proposal = _Proposal(alone, second // 2, paired * _SHIFTS.take(second & 1), together)

        taken = np.flatnonzero(together < allowance)
        self.steps += len(together)
        if len(taken):
            self.climbs += int(np.count_nonzero(together[taken] > 0))
            pull = self._hessian.take((self._shared + proposal.second)[taken], axis=0)
            pull *= (self.sizes.take(second_at) * paired)[taken, None]
            self.slopes[taken] = slopes[taken] + pull
            self.energy[taken] += together[taken]
            also = taken[paired[taken]]
            self._move(np.concatenate([taken, also]), np.concatenate([first[taken], second[also]]))
        return proposal

    def _move(self, rows: np.ndarray, moves: np.ndarray) -> None:
        own, shared = self._own[rows] + moves // 2, self._shared[rows] + moves // 2
        ranks = self.ranks.take(own) + _SHIFTS.take(moves & 1)
        self.ranks.put(own, ranks)
        for state, table in zip((self.sizes, self.costs), self._tables, strict=True):
            state.reshape(-1, 2)[own] = table.take(shared * self.depth + ranks, axis=0)

    def codes(self, ranks: np.ndarray) -> np.ndarray:
        """The codes of ranks (problems, any, n)."""
        return np.take_along_axis(self.code_of_rank[:, None], ranks[..., None], axis=3)[..., 0]


def _anneal(
    chains: _Chains, sweeps: int, count: int, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    """Candidate codes (problems, any, n) among which are the best states that the reads met."""
    size, costs = chains.size, chains.open_costs()
    sweeps = max(sweeps * max(chains.depth // 8, 1), -(-_LEAST_STEPS // size))
    hottest = np.nanmax(costs, axis=1)[chains.problem] * _HOT
    coldest = np.nanmin(costs, axis=1)[chains.problem] * _COLD
    best = _Best(chains.count, count, size)
    for sweep in range(sweeps):
        progress.check()
        temperature = hottest * (coldest / hottest) ** (sweep / (sweeps - 1))
        allowances = rng.exponential(size=(size, len(chains.rows))) * temperature
        downs = rng.integers(2, size=allowances.shape)
        # Both proposals of a step are states of the QUBO, whether or not they are accepted.
        states = np.empty((len(chains.rows), size, 2, size), np.int8)
        energies = np.empty(states.shape[:3])
        for first in range(size):
            states[:, first] = chains.ranks[:, None]
            energies[:, first] = chains.energy[:, None]
            moves = chains.open_move(2 * first + downs[first])
            proposal = chains.step(moves, allowances[first])
            states[:, first, :, first] += _SHIFTS.take(moves & 1)[:, None]
            states[chains.rows, first, 1, proposal.second] += proposal.second_shift
            energies[:, first, 0] += proposal.alone
            energies[:, first, 1] += proposal.together
        best.offer(states, energies)
        best.offer(chains.ranks, chains.energy)
    return chains.codes(best.states)


def _reheat(chains: _Chains, rng: np.random.Generator, progress: Progress) -> np.ndarray:
    """Each read's last codes (problems, reads, n), after annealing from the start down to zero."""
    scale = np.nanmean(chains.open_costs(), axis=1)[chains.problem]
    schedule = np.geomspace(_WARM, _COOL, chains.crossing_sweeps * chains.size)
    for shares in schedule.reshape(-1, chains.size, 1):
        progress.check()
        allowances = rng.exponential(size=(chains.size, len(scale))) * shares * scale
        for first in range(chains.size):
            chains.step(chains.downhill_move(first), allowances[first])
    return _descend(chains, 1, progress)


def _descend(chains: _Chains, sweeps: int, progress: Progress) -> np.ndarray:
    """Each read's last codes (problems, reads, n), after taking only moves that go down."""
    for _ in range(sweeps):
        progress.check()
        for first in range(chains.size):
            chains.step(chains.downhill_move(first), 0.0)
    return chains.codes(chains.ranks.reshape(chains.count, -1, chains.size))


class _Best:
    """Each problem's lowest distinct states so far."""

    def __init__(self, problems: int, count: int, size: int) -> None:
        self.states = np.zeros((problems, count, size), np.int8)
        self.energies = np.full((problems, count), np.inf)

    def offer(self, states: np.ndarray, energies: np.ndarray) -> None:
        problems, count, size = self.states.shape
        states = np.concatenate([self.states, states.reshape(problems, -1, size)], axis=1)
        energies = np.concatenate([self.energies, energies.reshape(problems, -1)], axis=1)
        rows = np.arange(problems)[:, None]
        # Padding has only blocked moves, and what they lead to is not a state of the QUBO.
        real = energies < _BLOCKED / 2
        keys = np.where(real, fingerprints(states), -1)
        order = lowest_distinct(np.where(real, energies, np.inf), keys, count)
        self.energies = np.where(order < 0, np.inf, energies[rows, order])
        self.states = states[rows, np.where(order < 0, order[:, :1], order)]
