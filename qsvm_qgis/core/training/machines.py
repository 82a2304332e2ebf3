"""A fit as a set of binary machines: one for each pair of classes, or one for a regression.

`ClassFit` and `ValueFit` hold what differs between the two, so that the methods need not ask.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion, WholeExpansion, class_scores, pairs
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.solvers.dual import DualProblems, Encoding
from qsvm_qgis.core.training.folds import class_folds, value_folds
from qsvm_qgis.core.training.samples import spread

# A pilot SVM loses up to a point of accuracy on samples that it does not see. So it takes as many
# as libsvm fits within a second, including some of each rare class.
_PILOT_ROWS, _PILOT_ROWS_A_CLASS = 5000, 60
NARROW_FEATURES = 24  # multispectral data have no more, and a projection would save them no work
TUNING_ROWS = 900  # libsvm then fits the whole grid in well under a second
_TUNING_CLASSES = 20  # libsvm's time grows with the square of their number
_TUNING_ROWS_A_CLASS = 6  # two for each fold


@dataclass(frozen=True)
class Hyperparameters:
    """
    xi: the penalty as in the QSVM paper's Eq. 9: ½·ξ·(Σ signed coefficients)²
    c_is_highest: whether sample weights may only lower C. Raised for a rare class, the papers' few
        levels would be too coarse for it to use any
    centres: the size of `joint`'s compact kernel; None for the whole kernel
    """

    kernel: Kernel
    c: float
    xi: float = 0.1
    encoding: Encoding = field(default_factory=Encoding)
    epsilon: float = 0.1
    beta: float = 0.0
    c_is_highest: bool = False
    centres: int | None = None


class Grid(NamedTuple):
    """How C and γ are searched for.

    cs: the values of C to try, the default first
    large_set_cs: how many of them a large set tries. C weighs a sum over samples, so the whole set
        needs less than its subsample, and a regression's largest is by far the slowest to anneal
    gamma_factor: scales the default γ
    tolerance: libsvm's, as loose as it can be without changing the ranking of the settings
    small_set_folds: the folds for a set that is tuned on whole. With a few polygons a class, two
        thirds of them are too few to show which setting suits them all
    is_smoothed: whether a setting's loss is averaged with its neighbours'. Counts of errors are
        coarse, and one of twenty settings often leads by luck
    """

    cs: tuple[float, ...]
    large_set_cs: int
    gamma_factor: float
    tolerance: float
    score_name: str
    higher_is_better: bool = False
    small_set_folds: int = 3
    is_smoothed: bool = False


@dataclass(frozen=True)
class _Fit:
    """Standardised samples, and the settings to fit them with.

    points: (samples, features)
    target: (samples,)
    weights: (samples,), which scale each sample's C
    """

    points: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    hyper: Hyperparameters = field(default_factory=lambda: Hyperparameters(Kernel("rbf"), 1.0))


@dataclass(frozen=True)
class ClassFit(_Fit):
    """`target` holds class indices, from 0 and with none missing."""

    GRID = Grid(
        cs=(5.0, 1.0, 25.0, 125.0),
        large_set_cs=4,
        gamma_factor=1.0,
        tolerance=0.02,
        score_name="Accuracy",
        higher_is_better=True,
        small_set_folds=5,
        is_smoothed=True,
    )
    COEFFICIENTS_A_SAMPLE = 1
    LEAST_MEAN_LOSS = 0.0  # a duality gap is relative to at least this

    @property
    def class_count(self) -> int:
        return int(self.target.max()) + 1

    @property
    def least_centres(self) -> int:
        """A compact kernel's fewest centres, since validation can miss a small loss.

        Six a class, or four once there are 48, since neighbouring classes then share them.
        """
        return min(6 * self.class_count, max(48, 4 * self.class_count))

    @property
    def is_wide(self) -> bool:
        """Whether it has so many features that a smoother kernel and a projection suit it."""
        return self.points.shape[1] > NARROW_FEATURES

    def machines(self) -> list["Machine"]:
        members = [np.flatnonzero(self.target == index) for index in range(self.class_count)]
        return [
            pair_machine(self, pair, members[first], members[second])
            for pair, (first, second) in enumerate(zip(*pairs(len(members)), strict=True))
        ]

    def examples(self, machine: "Machine") -> tuple[np.ndarray, np.ndarray]:
        """A machine's rows, once each, and their targets for `svm`."""
        return machine.rows, machine.signs

    def svm(self, **options: Any) -> Any:
        from sklearn.svm import SVC

        return SVC(**options)

    def svm_predictions(self, svm: Any, kernel_values: np.ndarray) -> np.ndarray:
        """(n,) targets, from an `svm` fitted to a precomputed kernel and its values (n, seen)."""
        return svm.predict(kernel_values)

    def tuning_rows(self, groups: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """The subsample that is tuned on. `priority` is a permutation of the rows."""
        if self.class_count > _TUNING_CLASSES:
            commonest = np.argsort(-np.bincount(self.target), kind="stable")[:_TUNING_CLASSES]
            rows = np.argsort(priority)
            return np.sort(rows[np.isin(self.target[rows], commonest)][:TUNING_ROWS])
        of_each = spread(self.target, groups, priority, _TUNING_ROWS_A_CLASS)
        return np.flatnonzero(of_each | (priority < TUNING_ROWS))

    def predictions(self, decisions: np.ndarray) -> np.ndarray:
        """(n,) targets, from decisions (pairs, n)."""
        return class_scores(decisions, self.class_count).argmax(axis=0)

    def pilot_rows(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Enough of these rows for a classical SVM to show the shape of the decisions."""
        priority = np.random.default_rng(seed).permutation(len(rows))
        of_each = spread(self.target[rows], np.zeros_like(rows), priority, _PILOT_ROWS_A_CLASS)
        return rows[of_each | (priority < _PILOT_ROWS)]

    def losses(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return predicted != self.target[rows]

    def folds(self, rows: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
        return class_folds(self.target[rows], groups, count, seed)


@dataclass(frozen=True)
class ValueFit(_Fit):
    """Both functions take standardised values, and the rows that they are for.

    to_units: to the target's units, for the QSVR paper's losses
    to_loss: to the scale on which tuning measures errors
    """

    to_units: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda values, rows: values
    to_loss: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda values, rows: values

    GRID = Grid(
        cs=(2.0, 0.4, 10.0, 50.0),
        large_set_cs=3,
        gamma_factor=0.25,
        tolerance=0.005,
        score_name="Mean absolute error, in standard deviations",
    )
    COEFFICIENTS_A_SAMPLE = 2  # α and α̂
    # In standard deviations of the target. With little noise the objective is tiny, and without
    # this floor its gap would close long after the estimates have settled.
    LEAST_MEAN_LOSS = 0.1
    class_count = 2  # the machine treats α and α̂ as two classes
    least_centres = 96  # rare high values need their own, which the mean error does not show
    is_wide = False  # a value needs the faint directions that a class can do without

    def machines(self) -> list["Machine"]:
        return [regression_machine(self, np.arange(len(self.target)))]

    def examples(self, machine: "Machine") -> tuple[np.ndarray, np.ndarray]:
        rows = machine.rows[machine.signs > 0]
        return rows, self.target[rows]

    def svm(self, **options: Any) -> Any:
        from sklearn.svm import SVR

        return SVR(epsilon=self.hyper.epsilon, **options)

    def svm_predictions(self, svm: Any, kernel_values: np.ndarray) -> np.ndarray:
        """Tuning predicts hundreds of times, and `svm.predict` spends its time on checks."""
        return kernel_values[:, svm.support_] @ svm.dual_coef_[0] + svm.intercept_[0]

    def tuning_rows(self, groups: np.ndarray, priority: np.ndarray) -> np.ndarray:
        return np.flatnonzero(priority < TUNING_ROWS)

    def predictions(self, decisions: np.ndarray) -> np.ndarray:
        return decisions[0]

    def pilot_rows(self, rows: np.ndarray, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(rows)[:_PILOT_ROWS]

    def losses(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.abs(self.to_loss(predicted, rows) - self.to_loss(self.target[rows], rows))

    def folds(self, rows: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
        return value_folds(self.target[rows], groups, count, seed)


Fit = ClassFit | ValueFit


@dataclass(frozen=True)
class Machine:
    """Minimise ½ Σ a_n a_m s_n s_m (k_nm + ξ) + Σ p_n a_n, with 0 ≤ a_n ≤ upper_n.

    Coefficient n belongs to the sample `rows[n]` of the fit; s is `signs` and p is `linear`.
    """

    fit: Fit
    pair: int
    rows: np.ndarray
    signs: np.ndarray
    linear: np.ndarray

    @property
    def upper(self) -> np.ndarray:
        hyper, weights = self.fit.hyper, self.fit.weights[self.rows]
        return hyper.c * weights / (weights.max() if hyper.c_is_highest else 1)

    @property
    def classes(self) -> list[int]:
        first, second = pairs(self.fit.class_count)
        return [int(first[self.pair]), int(second[self.pair])]

    def described(self, coefficient: int) -> dict[str, int]:
        """What a coefficient is, for an exported QUBO."""
        return {"sample": int(self.rows[coefficient]), "sign": int(self.signs[coefficient])}

    def kernel_matrix(self) -> np.ndarray:
        points = self.fit.points[self.rows]
        return self.fit.hyper.kernel.matrix(points, points)


@dataclass(frozen=True)
class Trained:
    machine: Machine
    coefficients: np.ndarray
    bias: float


def pair_machine(fit: Fit, pair: int, positive: np.ndarray, negative: np.ndarray) -> Machine:
    """QSVM Eq. 1."""
    rows = np.concatenate([positive, negative])
    signs = np.repeat([1.0, -1.0], [len(positive), len(negative)])
    return Machine(fit, pair, rows, signs, np.full(len(rows), -1.0))


def regression_machine(fit: Fit, rows: np.ndarray) -> Machine:
    """QSVR Eq. 1: every α, then every α̂."""
    signs = np.repeat([1.0, -1.0], len(rows))
    rows = np.tile(rows, 2)
    return Machine(fit, 0, rows, signs, fit.hyper.epsilon - signs * fit.target[rows])


def paper_problems(machines: Sequence[Machine]) -> DualProblems:
    """QSVM Eq. 9 and QSVR Eq. 8. Levels scale so that the top one is each sample's C."""
    size = max(len(machine.rows) for machine in machines)
    hessian = np.zeros((len(machines), size, size))
    linear = np.zeros((len(machines), size))
    weights = np.zeros((len(machines), size, machines[0].fit.hyper.encoding.bits))
    for index, machine in enumerate(machines):
        hyper, used = machine.fit.hyper, slice(len(machine.rows))
        signs = np.outer(machine.signs, machine.signs)
        twins = (machine.rows[:, None] == machine.rows) & (signs < 0)  # a sample's α and α̂
        penalised = signs * (machine.kernel_matrix() + hyper.xi) + hyper.beta * twins
        hessian[index, used, used] = penalised
        linear[index, used] = machine.linear
        scales = machine.upper / hyper.encoding.upper
        weights[index, used] = np.outer(scales, hyper.encoding.weights)
    return DualProblems(hessian, linear, weights)


def bias_of(machine: Machine, kernel_matrix: np.ndarray, coefficients: np.ndarray) -> float:
    """QSVM Eq. 4, which for a regression is the usual KKT bias.

    It is 0/0 when every coefficient is at a bound; then the KKT interval's midpoint serves.
    """
    signs, upper = machine.signs, machine.upper
    wanted = -signs * machine.linear - kernel_matrix @ (signs * coefficients)
    freedom = coefficients * (upper - coefficients)
    if freedom.max() > 1e-9 * upper.max() ** 2:
        return float(freedom @ wanted / freedom.sum())
    from_below = (coefficients < upper / 2) == (signs > 0)
    ends = [wanted[from_below].max(initial=-np.inf), wanted[~from_below].min(initial=np.inf)]
    return float(np.mean([end for end in ends if np.isfinite(end)]))


def assemble_each(fits: Sequence[Fit], trained: Sequence[Trained]) -> list[Expansion]:
    """`trained` holds the machines of all the fits."""
    return [assemble(fit, [part for part in trained if part.machine.fit is fit]) for fit in fits]


def assemble(fit: Fit, trained: Sequence[Trained]) -> WholeExpansion:
    """One expansion from a fit's machines.

    The machines of one pair are averaged (QSVM Eq. 11), and a sample's α and α̂ are netted.
    """
    first, second = pairs(fit.class_count)
    pair = np.array([part.machine.pair for part in trained])
    members = np.bincount(pair, minlength=len(first))
    biases = np.bincount(pair, [part.bias for part in trained], len(first)) / members

    # Each term is one sample's weight in one pair, keyed by pair·samples + row.
    samples = len(fit.points)
    pair = np.repeat(pair, [len(part.coefficients) for part in trained])
    rows = np.concatenate([part.machine.rows for part in trained])
    signed = np.concatenate([part.coefficients * part.machine.signs for part in trained])
    used = signed != 0
    terms, term = np.unique(pair[used] * samples + rows[used], return_inverse=True)
    net = np.bincount(term, signed[used] / members[pair[used]])
    pair, rows = np.divmod(terms[net != 0], samples)
    net = net[net != 0]

    # Each support vector is one sample of one class, keyed by class·samples + row.
    own = np.where(net > 0, first[pair], second[pair])
    other = np.where(net > 0, second[pair], first[pair])
    keys, vector = np.unique(own * samples + rows, return_inverse=True)
    weights = np.zeros((len(keys), fit.class_count))
    weights[vector, other] = np.abs(net)
    classes, rows = np.divmod(keys, samples)
    return WholeExpansion(fit.hyper.kernel, fit.points[rows], weights, biases, classes)
