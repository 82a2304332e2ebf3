"""The two ways in which a round of `joint` turns a subset of coefficients into a QUBO."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.annealing import Annealing, Subjects
from qsvm_qgis.core.solvers.dual import DualProblems
from qsvm_qgis.core.training.machines import Machine

_FIRST_REACH = 7.0  # the papers' C. Under a larger one, most coefficients still end below this
_FINEST_STEP = 1e-7  # float32 gradients are too coarse for anything finer
# An exact minimum gains half of what the slope predicts. A share under the first of these means
# that the levels were too coarse; over the second, that they did not reach far enough.
_COARSE, _SHORT = 0.55, 0.75

MOVES = 8  # these need chains of two qubits on Pegasus. Twelve need three, and save no rounds
MOVE_SUBSET_SIZE = 120  # coefficients to draw moves from; with 40 there are 50% more rounds
_OVERRELAXATION = 1.3  # going past each move's own minimum saves about an eighth of the rounds
_FLATTEST = 1e-9  # equal samples have no curvature between them, and only a bound stops the move
_MACHINES_AT_ONCE = 32  # the tables of pairs then stay within a few megabytes


class Subset(NamedTuple):
    """A few coefficients of each unfinished machine: minimise ½·dᵀ·hessian·d + gradient·d.

    The change d must keep `values` + d within [0, `upper`]. Padding has `upper` 0.

    members: (machines,), among the machines that the stepper was made for
    chosen: (machines, size), among each machine's coefficients
    hessian: (machines, size, size); the rest are (machines, size)
    """

    members: np.ndarray
    chosen: np.ndarray
    hessian: np.ndarray
    gradient: np.ndarray
    values: np.ndarray
    upper: np.ndarray


class LevelStepper:
    """One QUBO a machine, in which each coefficient takes one of 2^K levels around its value."""

    USES_MOMENTUM = True

    def __init__(self, machines: Sequence[Machine]) -> None:
        self.machines = machines
        self._bits = machines[0].fit.hyper.encoding.bits
        reach = np.minimum([machine.upper.max() for machine in machines], _FIRST_REACH)
        self._step = reach / (2**self._bits - 1)

    def __call__(self, subset: Subset, annealing: Annealing, progress: Progress) -> np.ndarray:
        """(machines, size): the change, which is zero for a machine whose answer gains nothing."""
        members, chosen, hessian, gradient, values, upper = subset
        steps, below = _levels_around(values, upper, gradient, self._step[members], self._bits)
        linear = gradient - (hessian @ (below * steps)[..., None])[..., 0]
        weights = steps[..., None] * 2.0 ** np.arange(self._bits)
        subjects = Subjects([self.machines[member] for member in members], chosen, -below * steps)
        problems = DualProblems(hessian, linear, weights, below)
        answer = annealing.solve(problems, 1, progress, subjects)
        change = (answer.codes[:, 0] - below) * steps

        predicted = -np.sum(change * gradient, axis=1)
        gain = predicted - 0.5 * np.sum(change * (hessian @ change[..., None])[..., 0], axis=1)
        share = np.maximum(gain, 0) / np.where(predicted > 0, predicted, 1)
        step = self._step[members] * np.select([share < _COARSE, share > _SHORT], [0.5, 2], 1)
        largest = upper.max(axis=1)
        finest, coarsest = _FINEST_STEP * np.minimum(largest, 1), largest / (2**self._bits - 1)
        self._step[members] = np.clip(step, finest, coarsest)
        return change * (gain > 0)[:, None]


def _levels_around(
    values: np.ndarray, upper: np.ndarray, gradient: np.ndarray, step: np.ndarray, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each coefficient's step, and how many of its 2^K levels lie below its present value.

    The levels stay inside [0, C], and the step is trimmed so that the nearer bound is on the grid.
    """
    gaps = 2**bits - 1
    steps = np.minimum(step[:, None], np.where(upper > 0, upper, 1) / gaps)
    nearer = np.minimum(values, upper - values)
    steps = np.where(nearer > 0, nearer / np.maximum(np.ceil(nearer / steps - 1e-9), 1), steps)
    room_below = np.floor(values / steps + 1e-6)
    room_above = np.floor((upper - values) / steps + 1e-6)
    below = np.minimum(np.maximum(gaps // 2 + (gradient > 0), gaps - room_above), room_below)
    return steps * (upper > 0), below.astype(int)


class MoveStepper:
    """One small QUBO a machine, for a solver whose answers to large ones are poor.

    Each variable is one move: a change of one coefficient, or of two whose effects nearly cancel.
    The moves share no coefficient, so any set of them stays within the bounds, but all together
    would overshoot. The QUBO's energy is the exact change in the objective, so its answer is the
    set to make.
    """

    USES_MOMENTUM = False  # with so few changes a round, momentum takes four times the rounds

    def __init__(self, machines: Sequence[Machine]) -> None:
        self.machines = machines

    def __call__(self, subset: Subset, annealing: Annealing, progress: Progress) -> np.ndarray:
        members, chosen, hessian, gradient, values, upper = subset
        moves = np.zeros((len(members), MOVES, gradient.shape[1]))
        for first in range(0, len(moves), _MACHINES_AT_ONCE):
            progress.check()
            part = slice(first, first + _MACHINES_AT_ONCE)
            moves[part] = best_moves(hessian[part], gradient[part], values[part], upper[part])
        # A machine with no move left keeps one that does nothing, since a QUBO needs a variable.
        weights = (moves.any(axis=2) | (np.arange(MOVES) == 0))[..., None].astype(float)
        problems = DualProblems(
            moves @ hessian @ moves.transpose(0, 2, 1),
            (moves @ gradient[..., None])[..., 0],
            weights,
            start=np.zeros((len(moves), MOVES), int),
        )
        machines = [self.machines[member] for member in members]
        subjects = Subjects(machines, chosen, np.zeros(chosen.shape), moves)
        answer = annealing.solve(problems, 1, progress, subjects)
        taken = answer.codes * (answer.energies < 0)[..., None]
        return (taken @ moves)[:, 0]


Stepper = LevelStepper | MoveStepper


def best_moves(
    hessian: np.ndarray, gradient: np.ndarray, values: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """(machines, MOVES, size): the disjoint moves that gain most alone. Spare ones are zero.

    In the tables (machines, size, size), the row's coefficient goes downhill and the column's
    compensates. On the diagonal the row's moves alone.
    """
    machines, diagonal = np.arange(len(gradient)), np.arange(gradient.shape[1])
    downhill = np.where(gradient > 0, -1.0, 1.0)
    partner = -downhill[..., None] * np.sign(hessian)
    partner[:, diagonal, diagonal] = 0

    own = hessian[:, diagonal, diagonal]
    slope = (downhill * gradient)[..., None] + partner * gradient[:, None]
    curvature = own[..., None] + np.abs(partner) * (own[:, None] - 2 * np.abs(hessian))
    room = np.minimum(
        np.where(downhill > 0, upper - values, values)[..., None],
        np.select([partner > 0, partner < 0], [(upper - values)[:, None], values[:, None]], np.inf),
    )
    length = np.clip(-_OVERRELAXATION * slope / np.maximum(curvature, _FLATTEST), 0, room)
    gain = -length * (slope + 0.5 * curvature * length)

    moves = np.zeros((len(gradient), MOVES, len(diagonal)))
    for move in moves.transpose(1, 0, 2):
        first, second = np.divmod(gain.reshape(len(gain), -1).argmax(axis=1), len(diagonal))
        best = (machines, first, second)
        size = length[best] * (gain[best] > 0)
        move[machines, second] = size * partner[best]
        move[machines, first] = size * downhill[machines, first]
        for used in (first, second):
            gain[machines, used] = gain[machines, :, used] = 0
    return moves
