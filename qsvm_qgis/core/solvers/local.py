"""A classical simulated annealer that moves whole levels instead of single bits.

The penalty term makes nearly every single flip uphill. So a step moves one coefficient by a level,
together with the best compensating move of a second one, and accepts the pair by the Metropolis
rule. All the reads of all the problems advance together, as the rows of one array.
"""

import math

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


class _Chains:
    """Markov chains: one for each read of each problem, and one row of the arrays for each chain.

    A *rank* is a level's index in ascending order. A *move* is a column: 2n takes coefficient n a
    rank up, and 2n + 1 a rank down. `sizes` holds each move's change of value, and `costs` its
    ½·H·change². A step's time is mostly NumPy's overhead, so arrays are indexed flat, and tables
    replace arithmetic on the indices.
    """

    def __init__(self, problems: DualProblems, reads: int, rng: np.random.Generator) -> None:
        levels = problems.levels()
        count, size, depth = levels.shape
        self.count, self.size, self.depth = count, size, depth
        self.steps = self.climbs = 0
        # A start lies mid-way up the levels, and a coefficient moves about twice in a sweep.
        self.crossing_sweeps = max(depth // 4, 1)
        self.code_of_rank = np.argsort(levels, axis=2, kind="stable")
        levels = np.sort(levels, axis=2)
        self.problem = np.repeat(np.arange(count), reads)
        chains = len(self.problem)

        # (size, chains): each coefficient's move up, and its row of `_hessian`.
        self._ups = 2 * (size * np.arange(chains) + np.arange(size)[:, None])
        self._rows = size * self.problem + np.arange(size)[:, None]
        self._hessian = np.repeat(problems.hessian, 2, axis=2).reshape(count * size, -1)
        self._row_of_move = np.repeat(self._rows.T, 2)

        gaps = np.diff(levels, axis=2)
        sizes = np.zeros((count, size, depth, 2))
        sizes[:, :, :-1, 0] = gaps
        sizes[:, :, 1:, 1] = -gaps
        curvature = np.diagonal(problems.hessian, axis1=1, axis2=2)[:, :, None, None]
        costs = np.where(sizes == 0, _BLOCKED, 0.5 * curvature * sizes**2)
        self.open_costs = np.where(sizes == 0, np.nan, costs).reshape(count, -1)
        self._size_table, self._cost_table = _in_pairs(sizes), _in_pairs(costs)

        if problems.start is None:
            ranks = rng.integers(depth, size=(chains, size))
            ranks[::reads] = 0
            ranks *= problems.weights[self.problem, :, 0] > 0
        else:
            ranks = (self.code_of_rank == problems.start[..., None]).argmax(2)[self.problem]
        self._lowest = self._rows.T * depth
        self._levels = self._lowest + ranks  # each coefficient's index in the two tables
        at = (self.problem[:, None], np.arange(size), ranks)
        self.sizes, self.costs = sizes[at].reshape(chains, -1), costs[at].reshape(chains, -1)
        self._size_pairs, self._cost_pairs = _in_pairs(self.sizes), _in_pairs(self.costs)
        values = levels[at].reshape(count, reads, size)
        pull = values @ problems.hessian
        self.slopes = np.repeat((pull + problems.linear[:, None]).reshape(-1, size), 2, axis=1)
        self.start_energy = np.sum(values * (0.5 * pull + problems.linear[:, None]), axis=2).ravel()

    @property
    def ranks(self) -> np.ndarray:
        return self._levels - self._lowest

    def sweep_downhill(self, allowances: np.ndarray) -> None:
        """Steps each coefficient in turn down its slope. `allowances` is (size, chains)."""
        changes = np.empty(allowances.shape)
        for coefficient, allowance in enumerate(allowances):
            down = self.slopes[:, 2 * coefficient] > 0
            *_, changes[coefficient] = self.step(coefficient, down, allowance)
        self.count_steps(changes, allowances)

    def count_steps(self, changes: np.ndarray, allowances: np.ndarray) -> None:
        self.steps += changes.size
        self.climbs += int(np.count_nonzero((changes > 0) & (changes < allowances)))

    def step(
        self, coefficient: int, down: np.ndarray, allowance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Proposes to move a coefficient up or `down`, together with the best second move.

        Each chain accepts its pair if that costs less than its `allowance`. Returns the two moves,
        as flat indices, and the change in energy of the first alone and of both.
        """
        first = self._ups[coefficient] + down
        first ^= self.costs.take(first) == _BLOCKED  # the opposite move, if this one is blocked
        size = self.sizes.take(first)
        alone = size * self.slopes.take(first) + self.costs.take(first)
        slopes = self._hessian.take(self._rows[coefficient], axis=0)
        slopes *= size[:, None]
        slopes += self.slopes

        changes = self.sizes * slopes
        changes += self.costs
        changes[:, 2 * coefficient : 2 * coefficient + 2] = 0.0  # these stand for no second move
        second = self._ups[0] + changes.argmin(axis=1)
        together = alone + changes.take(second)

        [taken] = (together < allowance).nonzero()
        if len(taken):
            self._accept(taken, first[taken], second[taken], slopes.take(taken, axis=0))
        return first, second, alone, together

    def _accept(
        self, chains: np.ndarray, first: np.ndarray, second: np.ndarray, slopes: np.ndarray
    ) -> None:
        """Makes the moves of some chains. `slopes` are theirs after the first move."""
        row = self._row_of_move[second]
        is_pair = row != self._row_of_move[first]
        pull = self._hessian.take(row, axis=0)
        pull *= (self.sizes.take(second) * is_pair)[:, None]
        pull += slopes
        self.slopes[chains] = pull
        moved, is_down = np.divmod(np.concatenate([first, second[is_pair]]), 2)
        levels = self._levels.take(moved) + _SHIFTS[is_down]
        self._levels.put(moved, levels)
        self._size_pairs[moved] = self._size_table[levels]
        self._cost_pairs[moved] = self._cost_table[levels]

    def codes(self, ranks: np.ndarray) -> np.ndarray:
        """The codes of ranks (problems, any, n)."""
        return np.take_along_axis(self.code_of_rank[:, None], ranks[..., None], axis=3)[..., 0]


def _in_pairs(moves: np.ndarray) -> np.ndarray:
    """A flat view with a coefficient's two moves as one item, which is far faster to index."""
    return moves.reshape(-1).view(complex)


def _anneal(
    chains: _Chains, sweeps: int, count: int, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    """Candidate codes (problems, any, n) among which are the best states that the reads met."""
    size, energy = chains.size, chains.start_energy
    sweeps = max(sweeps * max(chains.depth // 8, 1), math.ceil(_LEAST_STEPS / size))
    hottest = np.nanmax(chains.open_costs, axis=1)[chains.problem] * _HOT
    coldest = np.nanmin(chains.open_costs, axis=1)[chains.problem] * _COLD
    best = np.zeros((chains.count, count, size), np.int8), np.full((chains.count, count), np.inf)
    for sweep in range(sweeps):
        progress.check()
        temperature = hottest * (coldest / hottest) ** (sweep / (sweeps - 1))
        allowances = rng.exponential(size=(size, len(energy))) * temperature
        downs = rng.integers(2, size=allowances.shape)
        before = np.empty((len(energy), size, size), np.int8)
        steps = []
        for coefficient in range(size):
            before[:, coefficient] = chains.ranks
            steps.append(chains.step(coefficient, downs[coefficient], allowances[coefficient]))
        first, second, alone, together = map(np.array, zip(*steps, strict=True))
        chains.count_steps(together, allowances)
        path = np.cumsum([energy, *np.where(together < allowances, together, 0)], axis=0)
        energy = path[-1]
        # Both proposals of a step are states of the QUBO, whether or not they are accepted.
        energies = np.stack([path[:-1] + alone, path[:-1] + together]).T
        best = _lowest_states(*best, _proposed(before, first.T, second.T), energies)
        best = _lowest_states(*best, chains.ranks, energy)
    return chains.codes(best[0])


def _proposed(before: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(chains, steps, 2, n): the ranks `before` each step, after its first move and after both."""
    chain, step = np.arange(len(first))[:, None], np.arange(first.shape[1])
    states = np.repeat(before[:, :, None], 2, axis=2)
    states[chain, step, :, step] += _SHIFTS[first % 2, None]
    partner = second // 2 % before.shape[2]
    states[chain, step, 1, partner] += _SHIFTS[second % 2] * (partner != step)
    return states


def _reheat(chains: _Chains, rng: np.random.Generator, progress: Progress) -> np.ndarray:
    """Each read's last codes (problems, reads, n), after annealing from the start down to zero."""
    scale = np.nanmean(chains.open_costs, axis=1)[chains.problem]
    schedule = np.geomspace(_WARM, _COOL, chains.crossing_sweeps * chains.size)
    for shares in schedule.reshape(-1, chains.size, 1):
        progress.check()
        chains.sweep_downhill(rng.exponential(size=(chains.size, len(scale))) * shares * scale)
    return _descend(chains, 1, progress)


def _descend(chains: _Chains, sweeps: int, progress: Progress) -> np.ndarray:
    """Each read's last codes (problems, reads, n), after taking only moves that go down."""
    for _ in range(sweeps):
        progress.check()
        chains.sweep_downhill(np.zeros((chains.size, len(chains.problem))))
    return chains.codes(chains.ranks.reshape(chains.count, -1, chains.size))


def _lowest_states(
    kept: np.ndarray, kept_energies: np.ndarray, new: np.ndarray, new_energies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest distinct states (problems, count, n) of the kept and the new; their energies."""
    problems, count, size = kept.shape
    states = np.concatenate([kept, new.reshape(problems, -1, size)], axis=1)
    energies = np.concatenate([kept_energies, new_energies.reshape(problems, -1)], axis=1)
    rows = np.arange(problems)[:, None]
    if count == 1:  # repeats cannot matter, and finding them takes a quarter of the annealing time
        best = energies.argmin(axis=1)[:, None]
        return states[rows, best], energies[rows, best]
    # Padding has only blocked moves, and what they lead to is not a state of the QUBO.
    real = energies < _BLOCKED / 2
    keys = np.where(real, fingerprints(states), -1)
    order = lowest_distinct(np.where(real, energies, np.inf), keys, count)
    lowest = np.where(order < 0, np.inf, energies[rows, order])
    return states[rows, np.where(order < 0, order[:, :1], order)], lowest
