"""A linear machine's optimum by Newton's method, for models that are not delivered.

Validation folds and previews need what `joint` converges to, and not its QUBOs. In a compact kernel
that is a problem in a few dozen unknowns, once the corner of the loss is rounded.
"""

import numpy as np
from scipy.optimize import brentq

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.machines import Machine

# Each stage has the width of its rounded corner, in margins, and the least share of the objective
# that a step must gain. The narrowest changes the objective by less than `joint`'s own tolerance.
_STAGES = ((1.0, 1e-2), (0.15, 1e-3), (0.02, 1e-4))
_MOST_STEPS = 60  # in a stage, which usually takes five
_BIAS_FEATURE = 10.0  # a constant feature so large that the bias is almost unpenalised
_STEP_TOLERANCE = 0.05  # relative: Newton's next step makes up for a rough line search


def solve_primal(machine: Machine, progress: Progress) -> tuple[np.ndarray, float]:
    """The direction (features,) and the bias of the machine's decision."""
    points, upper = machine.fit.points, machine.upper
    # Products with this table take most of the time, and float32 halves it.
    signed = np.full((len(upper), points.shape[1] + 1), _BIAS_FEATURE, np.float32)
    signed[:, :-1] = points[machine.rows]
    signed *= machine.signs.astype(np.float32)[:, None]
    weights, shortfall = np.zeros(signed.shape[1]), -machine.linear
    identity = np.eye(len(weights))
    for corner, tolerance in _STAGES:
        for _ in range(_MOST_STEPS):
            progress.check()
            # The loss's slope, as a share of C: the coefficients that these weights imply.
            shares = np.clip(shortfall / corner, 0, 1)
            coefficients = upper * shares
            gradient = weights - coefficients.astype(np.float32) @ signed
            curved = np.flatnonzero((shortfall > 0) & (shortfall <= corner))
            scaled = signed[curved] * np.sqrt(upper[curved] / corner)[:, None]
            step = -np.linalg.solve(scaled.T @ scaled + identity, gradient)
            if -gradient @ step <= tolerance * (weights @ weights / 2 + coefficients @ shortfall):
                break
            rise = (signed @ step.astype(np.float32)).astype(float)
            start, curve = float(weights @ step), float(step @ step)
            line = (start, curve, upper * rise, shortfall / corner, rise / corner)
            length = 1.0
            if _slope(length, *line) > 0:
                length = brentq(_slope, 0, length, line, rtol=_STEP_TOLERANCE, disp=False)
            weights, shortfall = weights + length * step, shortfall - length * rise
    return weights[:-1], float(weights[-1] * _BIAS_FEATURE)


def _slope(
    length: float, start: float, curve: float, pulls: np.ndarray, at: np.ndarray, rate: np.ndarray
) -> float:
    """The objective's derivative, `length` of the way along a step."""
    return float(start + length * curve - pulls @ np.clip(at - length * rate, 0, 1))
