"""Block descent on the penalised dual, in which an annealer chooses every change.

A *round* hands a subset of each machine's coefficients to a stepper, which makes QUBOs of it. A
*pass* is a few rounds within a pool of promising coefficients, after which all the gradients are
brought up to date. Machines of similar size advance together, as the rows of one array.

A large machine starts with a lower C, where steps can be long, and is scaled up as it settles.

An ill-conditioned dual allows only tiny steps, so a slow descent gains momentum, as in accelerated
coordinate descent. The annealer then moves a *lookahead* point, within the same bounds. A change
moves it `inertia` times as far as the coefficients, and each pass takes the coefficients
1/`inertia` of the way to it. Until then the inertia is 1, and the two are equal.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qsvm_qgis.core.model.kernels import LOWEST_EXPONENT, lifted
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.training.machines import Machine, Trained
from qsvm_qgis.core.training.methods.steppers import LevelStepper, Stepper, Subset

GAP_TOLERANCE = 0.015  # below this duality gap, held-out accuracy no longer changes
_SHORT_GAP = 3 * GAP_TOLERANCE  # a machine that stalls above this is reported
_KKT_TOLERANCE = 0.005  # of the margin. Distant classes reach it long before their gap closes
_STALLED_ROUNDS = 25  # enough halvings to take a step from C to float32's rounding
_MOST_ROUNDS, _MOST_ROUNDS_A_SUBSET = 2000, 200  # ten times what the slowest problems take
_LEAST_PULL = 0.05  # of the margin: a smaller pull of the penalty on the bias is ignored
_SETTLED_GAP = 0.04  # above it, that pull is mostly the descent's own noise
_SUBSETS_A_ROUND = 10  # a pass costs as much as one round for each ten subsets in the machine
_MOST_ROUNDS_A_PASS = 8  # after more, the pool is stale
# Momentum starts after this many rounds, plus this many for each subset of support vectors. A
# well-conditioned machine has finished by then, and momentum would only delay it.
_PLAIN_ROUNDS, _PLAIN_ROUNDS_A_SUBSET = 40, 2.5
_INERTIA_GROWTH = 0.25  # in each pass; the early rounds' share then fades as passes to the −4
_FIRST_TOTAL = 6000.0  # the largest sum of a machine's first bounds. Less would slow easy problems
_GROWTH, _GROWTH_GAP = 3.0, 0.1  # bounds and coefficients triple each time that the gap is this low
_AT_BOUND = 1e-9  # of C: nearer than this is rounding
_BATCH_CELLS = 60_000_000  # float32 values of state in a batch: 240 MB
_STATE_CELLS = 24  # a coefficient's state beside its point, in float32 values
_BATCH_MACHINES = 1000  # with more, a round would keep a cancel waiting
_CACHE_CELLS = 100_000  # kernel values at a time, which stay in the processor's cache
_NEVER = np.float32(-2)  # below every priority, including that of padding
_TIE_BREAK = 1e-6  # lets a kept coefficient count as a violator even at its optimum


def descend(
    machines: Sequence[Machine],
    subset_size: int,
    annealing: Annealing,
    progress: Progress,
    stepper: type[Stepper] = LevelStepper,
) -> list[Trained]:
    """The machines share a kind of fit and a number of bits."""
    trained: dict[int, Trained] = {}
    for indices in _batches(machines):
        done, batch = len(trained), [machines[index] for index in indices]
        share = progress.part(done / len(machines), (done + len(batch)) / len(machines))
        for member, result in _Batch(batch, subset_size, stepper(batch)).descend(annealing, share):
            trained[indices[member]] = result
    return [trained[index] for index in range(len(machines))]


def _batches(machines: Sequence[Machine]) -> Iterator[list[int]]:
    """Linear fits of any width share a batch, so that a QPU anneals their rounds together."""
    kinds: dict[int, list[int]] = {}
    for index in sorted(range(len(machines)), key=lambda index: -len(machines[index].rows)):
        fit = machines[index].fit
        width = fit.points.shape[1] if fit.hyper.kernel.name == "rbf" else 0
        kinds.setdefault(width, []).append(index)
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
        depth = max(each.fit.points.shape[1] for each in machines) + (2 if self._is_rbf else 0)
        self.points = np.zeros((len(machines), width, depth), np.float32)
        for points, machine in zip(self.points, machines, strict=True):
            own = machine.fit.points[machine.rows]
            own = lifted(own).T if self._is_rbf else own
            points[: len(own), : own.shape[1]] = own

    def between(self, members: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(machines, m, n), for some of the `points` (machines, m, any) and (machines, n, any)."""
        return self._finished(self._operand(members, first) @ second.transpose(0, 2, 1))

    def sums(self, members: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(machines, width): at every point, the weighted sum of its values with the `centres`."""
        sums = np.zeros((len(members), self.points.shape[1]), np.float32)
        weights = weights.astype(np.float32)
        operand = self._operand(members, centres)
        if not self._is_rbf:
            operand, weights = weights[:, None] @ operand, np.ones((len(members), 1), np.float32)
        if self.points[0].size + sums.shape[1] * operand.shape[1] < _CACHE_CELLS // 10:
            values = self._finished(operand @ self.points[members].transpose(0, 2, 1))
            return (weights[:, None] @ values)[:, 0]
        for row in np.flatnonzero(weights.any(axis=1)):
            used, total = np.flatnonzero(weights[row]), self._lengths[members[row]]
            left, points = operand[row, used], self.points[members[row], : total // self._copies]
            out = sums[row, :total].reshape(self._copies, -1)
            step = _CACHE_CELLS // len(used) + 1
            for start in range(0, len(points), step):
                span = slice(start, start + step)
                out[:, span] = weights[row, used] @ self._finished(left @ points[span].T)
        return sums

    def _operand(self, members: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`Kernel.operand` of points that are already lifted."""
        if not self._is_rbf:
            return points
        operand = np.concatenate([-2 * points[..., :-2], points[..., :-3:-1]], axis=2)
        return operand * -self._gamma[members, None, None]

    def _finished(self, products: np.ndarray) -> np.ndarray:
        if self._is_rbf:
            if products.min() < LOWEST_EXPONENT:  # looking is several times cheaper than clipping
                np.maximum(products, LOWEST_EXPONENT, out=products)
            np.exp(products, out=products)
        return products


class _Batch:
    """Each array in `_STATE` has a row for each unfinished machine. Padding has `upper` 0.

    members: the machines' indices in the batch
    kept: the coefficients of the last subset that are not on a bound
    growth_left: the factor by which the bounds have still to grow
    best_gap, best_values, best_multiplier: of the pass with the lowest duality gap so far
    """

    _STATE = (
        *("members", "signs", "linear", "upper", "values", "gradient", "kept", "xi", "multiplier"),
        *("lookahead", "lookahead_gradient", "inertia", "idle_rounds", "growth_left"),
        *("best_gap", "best_values", "best_multiplier"),
    )

    def __init__(self, machines: Sequence[Machine], subset_size: int, stepper: Stepper) -> None:
        self.machines, self.stepper = machines, stepper
        count, width = len(machines), max(len(machine.rows) for machine in machines)
        self.kernels = _Kernels(machines, width)
        self.size = min(subset_size, width)
        self.rounds_a_pass = min(width // (_SUBSETS_A_ROUND * self.size) + 1, _MOST_ROUNDS_A_PASS)
        self.members, self._rng = np.arange(count), np.random.default_rng(0)
        self.signs, self.linear, self.upper = np.zeros((3, count, width))
        self.values, self.lookahead = np.zeros((2, count, width))
        for row, machine in enumerate(machines):
            used = slice(len(machine.rows))
            self.signs[row, used] = machine.signs
            self.linear[row, used] = machine.linear
            self.upper[row, used] = machine.upper
        self.growth_left = np.maximum(self.upper.sum(axis=1) / _FIRST_TOTAL, 1)
        self.upper /= self.growth_left[:, None]
        self.gradient, self.lookahead_gradient = self.linear.copy(), self.linear.copy()
        self.kept = np.zeros((count, width), bool)
        self.xi = np.array([machine.fit.hyper.xi for machine in machines])
        self.multiplier, self.inertia = np.zeros(count), np.ones(count)
        self.idle_rounds = np.zeros(count, int)
        self.best_gap, self.best_values = np.full(count, np.inf), self.values.copy()
        self.best_multiplier = self.multiplier.copy()

    def descend(self, annealing: Annealing, progress: Progress) -> Iterator[tuple[int, Trained]]:
        """Yields each machine's index in the batch and its result, as it finishes."""
        shown, rounds = 0.0, 0
        most_rounds = _MOST_ROUNDS + _MOST_ROUNDS_A_SUBSET * self.values.shape[1] // self.size
        while True:
            self._grow()
            gap = self._gaps(self.growth_left)
            self._keep_best(gap)
            if annealing.log.cut_short:
                # The gap can leap for a pass or two, so the last state may be far from the best.
                self.values, self.multiplier = self.best_values, self.best_multiplier
                gap, solved = self.best_gap, self.best_gap < GAP_TOLERANCE
            else:
                solved = (gap < GAP_TOLERANCE) | (self._meet_kkt() & (self.growth_left == 1))
                solved &= ~self._update_multiplier(solved | (gap < _SETTLED_GAP))
            must_stop = rounds >= most_rounds or annealing.log.cut_short
            stuck = ~solved & ((self.idle_rounds >= _STALLED_ROUNDS) | must_stop)
            annealing.log.gaps.append((annealing.log.qubos, float(gap.max())))
            annealing.log.unconverged += int(np.sum(stuck & (gap > _SHORT_GAP)))
            going = ~(solved | stuck)
            for row in np.flatnonzero(~going):
                yield int(self.members[row]), self._result(int(row))
            if not going.any():
                return
            if not going.all():
                for name in self._STATE:
                    setattr(self, name, getattr(self, name)[going])
            # A gap falls from 1 to the tolerance at about a steady rate on a log scale.
            left = np.log(np.maximum(gap[going] / GAP_TOLERANCE, 1)) / -np.log(GAP_TOLERANCE)
            shown = max(shown, (1 - min(left.sum() / len(self.machines), 1)) ** 2)
            progress.update(shown)
            self._add_momentum(rounds)
            self._pass(annealing, progress.quiet())
            rounds += self.rounds_a_pass

    def _keep_best(self, gap: np.ndarray) -> None:
        better = gap < self.best_gap
        self.best_gap[better] = gap[better]
        self.best_values[better] = self.values[better]
        self.best_multiplier[better] = self.multiplier[better]

    def _grow(self) -> None:
        if (self.growth_left == 1).all():
            return
        ready = (self._gaps(1.0) < _GROWTH_GAP) | self._meet_kkt()
        rows = np.flatnonzero(ready & (self.growth_left > 1))
        factor = np.minimum(self.growth_left[rows], _GROWTH)
        self.growth_left[rows] /= factor
        for array in (self.upper, self.values, self.lookahead):
            array[rows] *= factor[:, None]
        for array in (self.gradient, self.lookahead_gradient):
            array[rows] += (factor[:, None] - 1) * (array[rows] - self.linear[rows])

    def _meet_kkt(self) -> np.ndarray:
        worst = _violations(self.values, self.upper, self.gradient).max(axis=1)
        return worst < _KKT_TOLERANCE

    def _gaps(self, scale: np.ndarray | float) -> np.ndarray:
        """Each duality gap, as a share of the primal objective, under `scale` times the bounds."""
        loss = -scale * np.einsum("mn,mn->m", self.upper, np.minimum(self.gradient, 0))
        along = np.einsum("mn,mn->m", self.values, self.gradient)
        norm = along - np.einsum("mn,mn->m", self.values, self.linear)
        least = self.machines[0].fit.LEAST_MEAN_LOSS * scale * self.upper.sum(axis=1) / 2
        return (along + loss) / np.maximum(0.5 * norm + loss, np.maximum(least, 1e-12))

    def _update_multiplier(self, settled: np.ndarray) -> np.ndarray:
        """The method of multipliers: where the penalty holds a bias back, start from that bias."""
        pull = self.xi * np.einsum("mn,mn->m", self.values, self.signs)
        moved = settled & (np.abs(pull) > _LEAST_PULL)
        self.multiplier += pull * moved
        for array in (self.linear, self.gradient, self.lookahead_gradient):
            array[moved] += pull[moved, None] * self.signs[moved]
        return moved

    def _result(self, row: int) -> Trained:
        machine = self.machines[self.members[row]]
        values = _snapped(self.values[row, : len(machine.rows)], machine.upper)
        bias = self.multiplier[row] + self.xi[row] * (values @ machine.signs)
        return Trained(machine, values, float(bias))

    def _add_momentum(self, rounds: int) -> None:
        subsets = np.count_nonzero(self.lookahead, axis=1) / self.size
        slow = (self.inertia > 1) | (rounds > _PLAIN_ROUNDS + _PLAIN_ROUNDS_A_SUBSET * subsets)
        if self.stepper.USES_MOMENTUM and slow.any():
            self.inertia += _INERTIA_GROWTH * slow
            share = 1 / self.inertia[:, None]
            self.values += share * (self.lookahead - self.values)
            self.gradient += share * (self.lookahead_gradient - self.gradient)

    def _pool(self) -> np.ndarray:
        """The worst violators for one round, or random ones for more: the worst are all alike."""
        priority = _violations(self.lookahead, self.upper, self.gradient).astype(np.float32)
        if self.rounds_a_pass > 1:
            priority = (priority > 0) * self._rng.random(priority.shape[1], np.float32)
        priority -= self.upper == 0
        size = (2 * self.rounds_a_pass - 1) * self.size
        return _choose_subset(priority, self.signs * self.gradient < 0, self.kept, size)

    def _pass(self, annealing: Annealing, progress: Progress) -> None:
        rows, inertia = np.arange(len(self.members))[:, None], self.inertia[:, None]
        pool = self._pool()
        lookahead, upper, gradient, signs, kept = (
            array[rows, pool]
            for array in (self.lookahead, self.upper, self.gradient, self.signs, self.kept)
        )
        points, xi = self.kernels.points[self.members[:, None], pool], self.xi[:, None, None]
        for _ in range(self.rounds_a_pass):
            chosen = np.broadcast_to(np.arange(self.size), (len(pool), self.size))
            if self.rounds_a_pass > 1:
                priority = _violations(lookahead, upper, gradient) - (upper == 0)
                chosen = _choose_subset(priority, signs * gradient < 0, kept, self.size)
            at = (rows, chosen)
            kernel = self.kernels.between(self.members, points[at], points)
            block = np.take_along_axis(kernel, chosen[:, None], axis=2).astype(float)
            block = 0.5 * (block + block.transpose(0, 2, 1)) + xi
            hessian = block * signs[at][:, :, None] * signs[at][:, None, :]
            bounded = (lookahead[at] / inertia, upper[at] / inertia)
            subset = Subset(self.members, pool[at], hessian, gradient[at], *bounded)
            step = self.stepper(subset, annealing, progress)
            moved = _snapped(lookahead[at] + inertia * step, upper[at])
            signed = (moved - lookahead[at]) * signs[at] / inertia
            outputs = (signed.astype(np.float32)[:, None] @ kernel)[:, 0]
            gradient += signs * (outputs + xi[:, 0] * signed.sum(axis=1, keepdims=True))
            self.idle_rounds = np.where(signed.any(axis=1), 0, self.idle_rounds + 1)
            lookahead[at] = moved
            kept[:] = False
            kept[at] = (moved > 0) & (moved < upper[at])

        change = (lookahead - self.lookahead[rows, pool]) / inertia
        outputs = self.kernels.sums(self.members, points, change * signs)
        rise = self.signs * (outputs + xi[:, 0] * np.sum(change * signs, axis=1, keepdims=True))
        self.gradient += rise
        self.lookahead_gradient += inertia * rise
        self.values[rows, pool] = _snapped(self.values[rows, pool] + change, upper)
        self.lookahead[rows, pool] = lookahead
        self.kept[:] = False
        self.kept[rows, pool] = (lookahead > 0) & (lookahead < upper)


def _violations(values: np.ndarray, upper: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """How steeply the objective falls along each coefficient, where it is free to move."""
    return np.maximum(gradient * (values > 0), -gradient * (values < upper))


def _snapped(values: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Moves values that rounding has left next to a bound exactly onto it."""
    return np.where(values > (1 - _AT_BOUND) * upper, upper, values * (values > _AT_BOUND * upper))


def _choose_subset(
    priority: np.ndarray, rising: np.ndarray, kept: np.ndarray, size: int
) -> np.ndarray:
    """(machines, size) coefficients, from arrays (machines, coefficients).

    Up to half are `kept` from the last subset, which cuts the number of QUBOs severalfold. A
    quarter each are the worst KKT violators that would raise, and lower, the decision. Any members
    left go by `priority`, which is −1 for padding, so that padding comes last.
    """
    rows = np.arange(len(priority))[:, None]
    priority = (priority + kept * _TIE_BREAK).astype(np.float32)
    picks, merits = [], []
    for members, share in ((kept, 2), (rising, 4), (~rising, 4)):
        scores = np.where(members, priority, _NEVER)
        best = _top(scores, max(size // share, 1))
        picks.append(best)
        taken = scores[rows, best] > 0
        merits.append(np.where(taken, np.inf, -np.inf))
        priority[rows, best] = np.where(taken, _NEVER, priority[rows, best])  # so not taken twice
    picks.append(_top(priority, size))
    merits.append(priority[rows, picks[-1]])
    order = np.argsort(-np.hstack(merits), axis=1, kind="stable")[:, :size]
    return np.take_along_axis(np.hstack(picks), order, axis=1)


def _top(scores: np.ndarray, count: int) -> np.ndarray:
    """Columns of the `count` highest scores in each row.

    argpartition is slow with many ties. So each column's number goes into the low bits of its
    score, and those keys are partitioned instead.
    """
    keys = (scores - _NEVER).view(np.int32).astype(np.int64) << 32
    keys |= np.arange(scores.shape[1])
    keys.partition(-count, axis=1)
    return keys[:, -count:] & 0xFFFFFFFF
