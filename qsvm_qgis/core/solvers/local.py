"""A classical simulated annealer that moves whole levels instead of single bits.

The penalty term makes nearly every single flip uphill. So a step moves one coefficient by a level,
together with the best compensating move of a second one, and accepts the pair by Metropolis.
Problems and reads advance together, as the rows of one array.
"""

from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.dual import DualProblems, Solutions, fingerprints, lowest_distinct
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import Solver

_READS = 8
_SWEEPS = 10
_LEAST_STEPS = 200
_LEAST_COEFFICIENTS = 160
_REFINING_SWEEPS = 1
_HOT, _COLD = 0.2, 0.02
_BATCH_CELLS = 40_000
_BLOCKED = 1e30


class LocalAnnealer(Solver):
    reentrant = True

    def __init__(self, reads: int | None = None) -> None:
        self.reads = reads

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        rng = np.random.default_rng(seed)
        size = problems.linear.shape[1]
        refining = problems.start is not None and count == 1
        reads = self.reads or (1 if refining else max(_READS, _LEAST_COEFFICIENTS // size))
        chains = max(1, _BATCH_CELLS // size)
        batch = max(1, chains // reads)
        parts = []
        for first in range(0, len(problems), batch):
            part = problems[first : first + batch]
            found = [
                _anneal(part, min(chains, reads - done), count, refining, rng, progress)
                for done in range(0, reads, chains)
            ]
            parts.append(Solutions.best_of(part, np.concatenate(found, axis=1), count))
        return Solutions(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.energies for part in parts]),
        )


class _Proposal(NamedTuple):
    """One step's moves in every chain, as changes of rank, and the changes of energy they bring."""

    first_shift: np.ndarray
    alone: np.ndarray
    second: np.ndarray
    second_shift: np.ndarray
    together: np.ndarray


class _Chains:
    """The state of every read of every problem: one row each.

    A *rank* is a level's place in ascending order. `moves` holds what each coefficient would gain
    by going a rank up or down, as (chains, 2, n), and `costs` each move's ½·H·move².
    """

    def __init__(self, problems: DualProblems, reads: int, rng: np.random.Generator) -> None:
        levels = problems.levels()
        count, self.size, depth = levels.shape
        self.code_of_rank = np.argsort(levels, axis=2, kind="stable")
        levels = np.take_along_axis(levels, self.code_of_rank, axis=2)
        self.problem = np.repeat(np.arange(count), reads)
        self.rows = np.arange(count * reads)
        self.hessian = problems.hessian

        gaps = np.diff(levels, axis=2)
        self.move_table = np.zeros((count, self.size, depth, 2))
        self.move_table[:, :, :-1, 0] = gaps
        self.move_table[:, :, 1:, 1] = -gaps
        curvature = np.diagonal(problems.hessian, axis1=1, axis2=2)[:, :, None, None]
        self.cost_table = 0.5 * curvature * self.move_table**2
        self.cost_table[self.move_table == 0] = _BLOCKED

        if problems.start is None:
            ranks = rng.integers(depth, size=(len(self.rows), self.size))
            ranks[::reads] = 0
            self.ranks = ranks * (problems.weights[self.problem, :, 0] > 0)
        else:
            self.ranks = (self.code_of_rank == problems.start[..., None]).argmax(2)[self.problem]
        at = (self.problem[:, None], np.arange(self.size), self.ranks)
        self.moves = self.move_table[at].transpose(0, 2, 1).copy()
        self.costs = self.cost_table[at].transpose(0, 2, 1).copy()
        values = levels[at].reshape(count, reads, self.size)
        pull = values @ problems.hessian
        self.gradient = (pull + problems.linear[:, None]).reshape(-1, self.size)
        self.energy = np.sum(values * (0.5 * pull + problems.linear[:, None]), axis=2).ravel()

    def step(self, first: int, down: np.ndarray, allowance: np.ndarray) -> _Proposal:
        """Proposes a pair of moves in every chain, and makes those that cost under `allowance`."""
        rows = self.rows
        down = down ^ (self.costs[rows, down, first] == _BLOCKED)
        move = self.moves[rows, down, first]
        alone = move * self.gradient[:, first] + self.costs[rows, down, first]
        gradient = self.gradient + move[:, None] * self.hessian[self.problem, first]

        changes = self.moves * gradient[:, None]
        changes += self.costs
        changes[:, :, first] = 0.0  # stands for no second move
        second_down, second = np.divmod(changes.reshape(len(rows), -1).argmin(axis=1), self.size)
        change = alone + changes[rows, second_down, second]
        paired = second != first
        proposal = _Proposal(1 - 2 * down, alone, second, paired * (1 - 2 * second_down), change)

        taken = np.flatnonzero(change < allowance)
        second, problem = second[taken], self.problem[taken]
        second_move = self.moves[taken, second_down[taken], second] * paired[taken]
        self.gradient[taken] = (
            gradient[taken] + second_move[:, None] * self.hessian[problem, second]
        )
        self.energy[taken] += change[taken]
        self._shift(taken, problem, first, proposal.first_shift[taken])
        self._shift(taken, problem, second, proposal.second_shift[taken])
        return proposal

    def _shift(
        self, rows: np.ndarray, problem: np.ndarray, column: int | np.ndarray, by: np.ndarray
    ) -> None:
        ranks = self.ranks[rows, column] + by
        self.ranks[rows, column] = ranks
        self.moves[rows, :, column] = self.move_table[problem, column, ranks]
        self.costs[rows, :, column] = self.cost_table[problem, column, ranks]

    def codes(self, ranks: np.ndarray) -> np.ndarray:
        """The codes of ranks (problems, any, n)."""
        return np.take_along_axis(self.code_of_rank[:, None], ranks[..., None], axis=3)[..., 0]


def _anneal(
    problems: DualProblems,
    reads: int,
    count: int,
    refining: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """Candidate codes (problems, any, n) among which are the best states that the reads met."""
    chains = _Chains(problems, reads, rng)
    size = chains.size
    if refining:
        _refine(chains, _REFINING_SWEEPS * 2**problems.bits // 4 or 1, progress)
        return chains.codes(chains.ranks.reshape(len(problems), reads, size))

    sweeps = max(_SWEEPS * max(2**problems.bits // 8, 1), -(-_LEAST_STEPS // size))
    costs = np.where(chains.cost_table == _BLOCKED, np.nan, chains.cost_table)
    hottest = np.nanmax(costs, axis=(1, 2, 3))[chains.problem] * _HOT
    coldest = np.nanmin(costs, axis=(1, 2, 3))[chains.problem] * _COLD
    best = _Best(len(problems), count, size)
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
            proposal = chains.step(first, downs[first], allowances[first])
            states[:, first, :, first] += proposal.first_shift[:, None]
            states[chains.rows, first, 1, proposal.second] += proposal.second_shift
            energies[:, first, 0] += proposal.alone
            energies[:, first, 1] += proposal.together
        best.offer(states, energies)
        best.offer(chains.ranks, chains.energy)
    return chains.codes(best.states)


def _refine(chains: _Chains, sweeps: int, progress: Progress) -> None:
    """Anneals at zero temperature: heat would only lose a start that is nearly right."""
    allowance = np.zeros(len(chains.rows))
    for _ in range(sweeps):
        progress.check()
        for first in range(chains.size):
            chains.step(first, (chains.gradient[:, first] > 0).astype(int), allowance)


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
        # A move of padding is no state.
        real = energies < _BLOCKED / 2
        keys = np.where(real, fingerprints(states), -1)
        order = lowest_distinct(np.where(real, energies, np.inf), keys, count)
        self.energies = np.where(order < 0, np.inf, energies[rows, order])
        self.states = states[rows, np.where(order < 0, order[:, :1], order)]
