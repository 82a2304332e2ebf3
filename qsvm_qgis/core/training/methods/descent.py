"""Block descent on the penalised dual, in which an annealer chooses every change.

A *round* hands a subset of each machine's coefficients to a stepper, which makes QUBOs of it. A
*pass* is a few rounds within a pool of promising coefficients, after which all the gradients are
brought up to date. Machines of like size advance together, as the rows of one array.

A large machine starts under a lower C, where steps can be long, and is scaled up as it settles.

An ill-conditioned dual allows only tiny steps, so a slow descent gains momentum, as accelerated
coordinate descent does. The annealer then steers *aims*, within the same bounds. A change moves an
aim `inertia` times as far as its coefficient, and each pass takes every coefficient 1/`inertia` of
the way to its aim. Until then the inertia is 1, and the aims are the coefficients.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from qsvm_qgis.core.model.kernels import LOWEST_EXPONENT, lifted
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.training.machines import Machine, Trained
from qsvm_qgis.core.training.methods.subproblems import (
    LevelStepper,
    Stepper,
    Subset,
    choose_subset,
)

GAP_TOLERANCE = 0.015  # closer than this, held-out accuracy no longer changes
_SHORT_GAP = 3 * GAP_TOLERANCE  # a machine that stalls above this is reported
# Where classes are far apart the objective is tiny, and the gap closes long after the KKT
# conditions hold to this share of the margin.
_KKT_TOLERANCE = 0.005
_STALLED_ROUNDS = 25  # enough halvings to take a step from C to float32's rounding
# A last resort, ten times what the slowest problems take: so many, and so many a subset.
_MOST_ROUNDS, _MOST_ROUNDS_A_SUBSET = 2000, 200
_LEAST_PULL = 0.05  # of a margin: a bias that the penalty holds back by less is left as it is
_SETTLED_GAP = 0.04  # above it, the penalty's pull is mostly the descent's own noise
_SUBSETS_A_ROUND = 10  # a pass costs as much as a round for each so many subsets in a machine
_MOST_ROUNDS_A_PASS = 8  # after more, the pool is stale
# A well-conditioned machine ends within so many rounds, and so many for each subset of its
# support vectors. Momentum would only delay it.
_PLAIN_ROUNDS, _PLAIN_ROUNDS_A_SUBSET = 40, 2.5
_INERTIA_GROWTH = 0.25  # a pass; at this rate the early rounds' share fades as passes to the −4
# A machine starts with its bounds scaled to this sum at most. A lower one slows easy problems.
_FIRST_TOTAL = 6000.0
_GROWTH, _GROWTH_GAP = 3.0, 0.1  # bounds and coefficients triple at a gap that is soon reached
_AT_BOUND = 1e-9  # of C: nearer than this is rounding
_BATCH_CELLS = 60_000_000  # float32 values of state in a batch: 240 MB
_STATE_CELLS = 24  # a coefficient's state beside its point, in float32 values
_BATCH_MACHINES = 1000  # with more, a round would keep a cancel waiting
_CACHE_CELLS = 100_000  # kernel values at a time, which stay in the processor's cache


def descend(
    machines: Sequence[Machine],
    subset_size: int,
    annealing: Annealing,
    progress: Progress,
    stepper: Callable[[Sequence[Machine]], Stepper] = LevelStepper,
    momentum: bool = True,
) -> list[Trained]:
    """The machines share a kind of fit and a number of bits."""
    trained: dict[int, Trained] = {}
    for members in _batches(machines):
        share = progress.part(
            len(trained) / len(machines), (len(trained) + len(members)) / len(machines)
        )
        own = [machines[index] for index in members]
        batch = _Batch(own, subset_size, momentum)
        for place, result in batch.descend(stepper(own), annealing, share):
            trained[members[place]] = result
    return [trained[index] for index in range(len(machines))]


def _batches(machines: Sequence[Machine]) -> Iterator[list[int]]:
    """Linear fits of any width share a batch, so that a QPU anneals their rounds together."""
    kinds: dict[int, list[int]] = {}
    for index in sorted(range(len(machines)), key=lambda index: -len(machines[index].rows)):
        fit = machines[index].fit
        kinds.setdefault(fit.points.shape[1] * (fit.hyper.kernel.name == "rbf"), []).append(index)
    for by_size in kinds.values():
        features = max(machines[index].fit.points.shape[1] for index in by_size)
        while by_size:
            cells = len(machines[by_size[0]].rows) * (features + _STATE_CELLS)
            count = min(max(_BATCH_CELLS // cells, 1), _BATCH_MACHINES)
            yield by_size[:count]
            by_size = by_size[count:]


class _Kernels:
    """The machines' kernel values, in float32, computed as they are needed."""

    def __init__(self, machines: Sequence[Machine], width: int) -> None:
        fit = machines[0].fit
        self._is_rbf = fit.hyper.kernel.name == "rbf"
        self._gamma = np.array([each.fit.hyper.kernel.gamma for each in machines], np.float32)
        # A regression's α and α̂ lie on the same points, whose kernel values serve both.
        self._copies = fit.COEFFICIENTS_A_SAMPLE
        self._lengths = [len(machine.rows) for machine in machines]
        depth = max(each.fit.points.shape[1] for each in machines) + 2 * self._is_rbf
        self.points = np.zeros((len(machines), width, depth), np.float32)
        for points, machine in zip(self.points, machines, strict=True):
            own = machine.fit.points[machine.rows]
            own = lifted(own).T if self._is_rbf else own
            points[: len(own), : own.shape[1]] = own

    def between(self, places: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(machines, m, n), for some of the `points` (machines, m, any) and (machines, n, any)."""
        return self._of(self._operand(places, first) @ second.transpose(0, 2, 1))

    def sums(self, places: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(machines, width): at every point, the weighted sum of its values with the `centres`."""
        sums = np.zeros((len(places), self.points.shape[1]), np.float32)
        weights = weights.astype(np.float32)
        operand = self._operand(places, centres)
        if not self._is_rbf:
            operand, weights = weights[:, None] @ operand, np.ones((len(places), 1), np.float32)
        if self.points[0].size + sums.shape[1] * operand.shape[1] < _CACHE_CELLS // 10:
            values = self._of(operand @ self.points[places].transpose(0, 2, 1))
            return np.asarray((weights[:, None] @ values)[:, 0])
        for row in np.flatnonzero(weights.any(axis=1)):
            used, total = np.flatnonzero(weights[row]), self._lengths[places[row]]
            left, points = operand[row, used], self.points[places[row], : total // self._copies]
            out, step = sums[row, :total].reshape(self._copies, -1), _CACHE_CELLS // len(used) + 1
            for start in range(0, len(points), step):
                span = slice(start, start + step)
                out[:, span] = weights[row, used] @ self._of(left @ points[span].T)
        return sums

    def _operand(self, places: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`Kernel.operand` of points that are already lifted."""
        if not self._is_rbf:
            return points
        operand = np.concatenate([-2 * points[..., :-2], points[..., :-3:-1]], axis=2)
        return np.asarray(operand * -self._gamma[places, None, None])

    def _of(self, products: np.ndarray) -> np.ndarray:
        if self._is_rbf:
            if products.min() < LOWEST_EXPONENT:  # looking is several times cheaper than clipping
                np.maximum(products, LOWEST_EXPONENT, out=products)
            np.exp(products, out=products)
        return products


class _Batch:
    """Each array in `_STATE` has a row for each unfinished machine. Padding has `upper` 0."""

    _STATE = (
        *("places", "signs", "linear", "upper", "values", "gradient", "aims", "aims_gradient"),
        *("kept", "xi", "anchor", "inertia", "idle", "to_grow"),
    )

    def __init__(self, machines: Sequence[Machine], subset_size: int, momentum: bool) -> None:
        self.machines, self._momentum = machines, momentum
        count, width = len(machines), max(len(machine.rows) for machine in machines)
        self.kernels = _Kernels(machines, width)
        self.size = min(subset_size, width)
        self.rounds_a_pass = min(width // (_SUBSETS_A_ROUND * self.size) + 1, _MOST_ROUNDS_A_PASS)
        self.places, self._rng = np.arange(count), np.random.default_rng(0)
        self.signs, self.linear, self.upper, self.values, self.aims = np.zeros((5, count, width))
        for row, machine in enumerate(machines):
            used = slice(len(machine.rows))
            self.signs[row, used] = machine.signs
            self.linear[row, used] = machine.linear
            self.upper[row, used] = machine.upper
        self.to_grow = np.maximum(self.upper.sum(axis=1) / _FIRST_TOTAL, 1)
        self.upper /= self.to_grow[:, None]
        self.gradient, self.aims_gradient = self.linear.copy(), self.linear.copy()
        self.kept = np.zeros((count, width), bool)
        self.xi = np.array([machine.fit.hyper.xi for machine in machines])
        self.anchor, self.inertia = np.zeros(count), np.ones(count)
        self.idle = np.zeros(count, int)

    def descend(
        self, stepper: Stepper, annealing: Annealing, progress: Progress
    ) -> Iterator[tuple[int, Trained]]:
        """Yields each machine's place in the batch and its result, as it finishes."""
        shown, rounds = 0.0, 0
        most_rounds = _MOST_ROUNDS + _MOST_ROUNDS_A_SUBSET * self.values.shape[1] // self.size
        while True:
            self._grow()
            gap = self._gaps(self.to_grow)
            solved = (gap < GAP_TOLERANCE) | (self._hold_kkt() & (self.to_grow == 1))
            solved &= ~self._move_anchor(solved | (gap < _SETTLED_GAP))
            over = rounds >= most_rounds or annealing.log.cut_short
            stuck = ~solved & ((self.idle >= _STALLED_ROUNDS) | over)
            annealing.log.gaps.append((annealing.log.qubos, float(gap.max())))
            annealing.log.unconverged += int(np.sum(stuck & (gap > _SHORT_GAP)))
            going = ~(solved | stuck)
            for row in np.flatnonzero(~going):
                yield int(self.places[row]), self._result(int(row))
            if not going.any():
                return
            if not going.all():
                for name in self._STATE:
                    setattr(self, name, getattr(self, name)[going])
            left = np.log(np.maximum(gap[going] / GAP_TOLERANCE, 1)) / -np.log(GAP_TOLERANCE)
            shown = max(shown, (1 - min(left.sum() / len(self.machines), 1)) ** 2)
            progress.update(shown)
            self._drift(rounds)
            self._pass(stepper, annealing, progress.quiet())
            rounds += self.rounds_a_pass

    def _grow(self) -> None:
        if (self.to_grow == 1).all():
            return
        ready = (self._gaps(1.0) < _GROWTH_GAP) | self._hold_kkt()
        rows = np.flatnonzero(ready & (self.to_grow > 1))
        factor = np.minimum(self.to_grow[rows], _GROWTH)
        self.to_grow[rows] /= factor
        for array in (self.upper, self.values, self.aims):
            array[rows] *= factor[:, None]
        for array in (self.gradient, self.aims_gradient):
            array[rows] += (factor[:, None] - 1) * (array[rows] - self.linear[rows])

    def _hold_kkt(self) -> np.ndarray:
        worst = _violations(self.values, self.upper, self.gradient).max(axis=1)
        return np.asarray(worst < _KKT_TOLERANCE)

    def _gaps(self, scale: np.ndarray | float) -> np.ndarray:
        """Each duality gap, as a share of the primal objective, under `scale` times the bounds."""
        loss = -scale * np.einsum("mn,mn->m", self.upper, np.minimum(self.gradient, 0))
        along = np.einsum("mn,mn->m", self.values, self.gradient)
        norm = along - np.einsum("mn,mn->m", self.values, self.linear)
        least = self.machines[0].fit.LEAST_MEAN_LOSS * scale * self.upper.sum(axis=1) / 2
        return np.asarray((along + loss) / np.maximum(0.5 * norm + loss, np.maximum(least, 1e-12)))

    def _move_anchor(self, settled: np.ndarray) -> np.ndarray:
        """The method of multipliers: where the penalty holds a bias back, start from that bias."""
        pull = self.xi * np.einsum("mn,mn->m", self.values, self.signs)
        moved = settled & (np.abs(pull) > _LEAST_PULL)
        self.anchor += pull * moved
        for array in (self.linear, self.gradient, self.aims_gradient):
            array[moved] += pull[moved, None] * self.signs[moved]
        return np.asarray(moved)

    def _result(self, row: int) -> Trained:
        machine = self.machines[self.places[row]]
        values = _within(self.values[row, : len(machine.rows)], machine.upper)
        bias = self.anchor[row] + self.xi[row] * (values @ machine.signs)
        return Trained(machine, values, float(bias))

    def _drift(self, rounds: int) -> None:
        subsets = np.count_nonzero(self.aims, axis=1) / self.size
        slow = (self.inertia > 1) | (rounds > _PLAIN_ROUNDS + _PLAIN_ROUNDS_A_SUBSET * subsets)
        if self._momentum and slow.any():
            self.inertia += _INERTIA_GROWTH * slow
            share = 1 / self.inertia[:, None]
            self.values += share * (self.aims - self.values)
            self.gradient += share * (self.aims_gradient - self.gradient)

    def _pool(self) -> np.ndarray:
        """The worst violators lie together, so one round mends them all. More need a random few."""
        urgency = _violations(self.aims, self.upper, self.gradient).astype(np.float32)
        if self.rounds_a_pass > 1:
            urgency = (urgency > 0) * self._rng.random(urgency.shape[1], np.float32)
        urgency -= self.upper == 0
        size = (2 * self.rounds_a_pass - 1) * self.size
        return choose_subset(urgency, self.signs * self.gradient < 0, self.kept, size)

    def _pass(self, stepper: Stepper, annealing: Annealing, progress: Progress) -> None:
        rows, inertia = np.arange(len(self.places))[:, None], self.inertia[:, None]
        pool = self._pool()
        aims, upper, gradient, signs, kept = (
            array[rows, pool]
            for array in (self.aims, self.upper, self.gradient, self.signs, self.kept)
        )
        points, xi = self.kernels.points[self.places[:, None], pool], self.xi[:, None, None]
        for _ in range(self.rounds_a_pass):
            chosen = np.broadcast_to(np.arange(self.size), (len(pool), self.size))
            if self.rounds_a_pass > 1:
                urgency = _violations(aims, upper, gradient) - (upper == 0)
                chosen = choose_subset(urgency, signs * gradient < 0, kept, self.size)
            at = (rows, chosen)
            kernel = self.kernels.between(self.places, points[at], points)
            block = np.take_along_axis(kernel, chosen[:, None], axis=2).astype(float)
            block = 0.5 * (block + block.transpose(0, 2, 1)) + xi
            hessian = block * signs[at][:, :, None] * signs[at][:, None, :]
            bounded = (aims[at] / inertia, upper[at] / inertia)
            subset = Subset(self.places, pool[at], hessian, gradient[at], *bounded)
            moved = _within(aims[at] + inertia * stepper(subset, annealing, progress), upper[at])
            signed = (moved - aims[at]) * signs[at] / inertia
            outputs = (signed.astype(np.float32)[:, None] @ kernel)[:, 0]
            gradient += signs * (outputs + xi[:, 0] * signed.sum(axis=1, keepdims=True))
            self.idle = np.where(signed.any(axis=1), 0, self.idle + 1)
            aims[at], kept[:] = moved, False
            kept[at] = (moved > 0) & (moved < upper[at])

        change = (aims - self.aims[rows, pool]) / inertia
        outputs = self.kernels.sums(self.places, points, change * signs)
        rise = self.signs * (outputs + xi[:, 0] * np.sum(change * signs, axis=1, keepdims=True))
        self.gradient += rise
        self.aims_gradient += inertia * rise
        self.values[rows, pool] = _within(self.values[rows, pool] + change, upper)
        self.aims[rows, pool], self.kept[:] = aims, False
        self.kept[rows, pool] = (aims > 0) & (aims < upper)


def _violations(values: np.ndarray, upper: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """How steeply the objective falls along each coefficient, where it is free to move."""
    return np.maximum(gradient * (values > 0), -gradient * (values < upper))


def _within(values: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Puts exactly on a bound what rounding has left beside it."""
    return np.where(values > (1 - _AT_BOUND) * upper, upper, values * (values > _AT_BOUND * upper))
