"""A fit as a set of two-sided machines: one for each pair of classes, or one for a regression.

`ClassFit` and `ValueFit` hold what differs between the two, so that the methods need not ask.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion, WholeExpansion, pairs, side_scores
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.solvers.dual import Encoding
from qsvm_qgis.core.training.folds import class_folds, value_folds
from qsvm_qgis.core.training.samples import spread

# A pilot misses the detail of the samples that it does not see, which costs up to a point of
# accuracy. So it takes as many as libsvm fits within a second, and some of each rare class.
_PILOT_ROWS, _PILOT_ROWS_A_CLASS = 5000, 60
NARROW_FEATURES = 24  # multispectral data have no more; a projection would save them no work
TUNING_ROWS = 900  # libsvm then fits the whole grid in well under a second
_TUNING_CLASSES = 20  # libsvm's time grows with the square of their number
_TUNING_ROWS_A_CLASS = 6  # two for each fold
# Validation on a few polygons can miss a loss of a point or two. These floors prevent it: so many
# centres a class, and fewer a class once there are enough for neighbouring classes to share.
_CENTRES_A_CLASS, _ENOUGH_TO_SHARE, _SHARED_A_CLASS = 6, 48, 4
# A regressor's rare high values need centres of their own, which its mean error does not show.
_CENTRES_FOR_VALUES = 96


@dataclass(frozen=True)
class Hyperparameters:
    """`xi` is the penalty as the QSVM paper's Eq. 9 has it: ½·ξ·(Σ signed coefficients)².

    With `c_is_highest`, a machine's weights only lower C. The papers' levels are fixed, and raised
    for a rare class they would be too coarse for it to use any.

    `centres` is the size of `joint`'s compact kernel; None stands for the whole kernel.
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

    cs: those to try, the default first
    most_cs: how many of them a large set tries. C weighs a sum over samples, so the whole set needs
        less than a subsample, and a regression's largest is by far the slowest to anneal
    gamma: scales the default γ
    tolerance: libsvm's, as loose as leaves the ranking of the settings alone
    small_set_folds: of a few polygons a class, two thirds are too few to show which setting suits
        them all. So a set of classes that is tuned on whole gets more folds
    pools: whether a setting is judged with its neighbours. Counts of errors are coarse, and one of
        twenty settings often leads by luck
    """

    cs: tuple[float, ...]
    most_cs: int
    gamma: float
    tolerance: float
    score_name: str
    higher_is_better: bool = False
    small_set_folds: int = 3
    pools: bool = False


@dataclass(frozen=True)
class Fit(ABC):
    """Standardised samples, and the settings to fit them with.

    points: (samples, features)
    target: (samples,)
    weights: (samples,), which scale each sample's C
    """

    points: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    hyper: Hyperparameters = field(default_factory=lambda: Hyperparameters(Kernel("rbf"), 1.0))

    GRID: ClassVar[Grid]
    COEFFICIENTS_A_SAMPLE: ClassVar[int]
    # A duality gap is taken against at least this mean loss. With little noise a regression's
    # objective is tiny, and its gap would close long after the estimates have settled.
    LEAST_MEAN_LOSS: ClassVar[float]

    @property
    @abstractmethod
    def side_count(self) -> int: ...

    @property
    @abstractmethod
    def least_centres(self) -> int:
        """The fewest that a compact kernel may have."""

    @property
    def is_wide(self) -> bool:
        """Whether it has features to spare, so that a smoother kernel and a projection suit it.

        A regression never has: a value needs the faint directions that a class can do without.
        """
        return False

    @abstractmethod
    def machines(self) -> list["Machine"]: ...

    @abstractmethod
    def examples(self, machine: "Machine") -> tuple[np.ndarray, np.ndarray]:
        """A machine's rows, once each, and their targets for `svm`."""

    @abstractmethod
    def svm(self, hyper: Hyperparameters, **options: Any) -> Any:
        """scikit-learn's estimator for the same problem."""

    @abstractmethod
    def forest(self, **options: Any) -> Any:
        """scikit-learn's random forest for the same target."""

    @abstractmethod
    def tuning_rows(self, groups: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """The subsample that is tuned on. `priority` is a permutation of the rows."""

    @abstractmethod
    def guesses(self, decisions: np.ndarray) -> np.ndarray:
        """What decisions (pairs, n) say of the target."""

    @abstractmethod
    def pilot_rows(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Enough of these rows for a classical model to show the shape of the decisions."""

    @abstractmethod
    def losses(self, guesses: np.ndarray, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def folds(self, rows: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray: ...


@dataclass(frozen=True)
class ClassFit(Fit):
    """`target` holds class indices, from 0 and with none missing."""

    GRID = Grid((5.0, 1.0, 25.0, 125.0), 4, 1.0, 0.02, "Accuracy", True, 5, pools=True)
    COEFFICIENTS_A_SAMPLE = 1
    LEAST_MEAN_LOSS = 0.0

    @property
    def side_count(self) -> int:
        return int(self.target.max()) + 1

    @property
    def least_centres(self) -> int:
        sides = self.side_count
        return min(_CENTRES_A_CLASS * sides, max(_ENOUGH_TO_SHARE, _SHARED_A_CLASS * sides))

    @property
    def is_wide(self) -> bool:
        return bool(self.points.shape[1] > NARROW_FEATURES)

    def machines(self) -> list["Machine"]:
        members = [np.flatnonzero(self.target == side) for side in range(self.side_count)]
        return [
            pair_machine(self, pair, members[first], members[second])
            for pair, (first, second) in enumerate(zip(*pairs(len(members)), strict=True))
        ]

    def examples(self, machine: "Machine") -> tuple[np.ndarray, np.ndarray]:
        return machine.rows, machine.signs

    def svm(self, hyper: Hyperparameters, **options: Any) -> Any:
        from sklearn.svm import SVC

        return SVC(C=hyper.c, **options)

    def forest(self, **options: Any) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(**options)

    def tuning_rows(self, groups: np.ndarray, priority: np.ndarray) -> np.ndarray:
        if self.side_count > _TUNING_CLASSES:
            commonest = np.argsort(-np.bincount(self.target), kind="stable")[:_TUNING_CLASSES]
            rows = np.argsort(priority)
            return np.sort(rows[np.isin(self.target[rows], commonest)][:TUNING_ROWS])
        rare = spread(self.target, groups, priority, _TUNING_ROWS_A_CLASS)
        return np.flatnonzero((priority < TUNING_ROWS) | rare)

    def guesses(self, decisions: np.ndarray) -> np.ndarray:
        return np.asarray(side_scores(decisions, self.side_count).argmax(axis=0))

    def pilot_rows(self, rows: np.ndarray, seed: int) -> np.ndarray:
        priority = np.random.default_rng(seed).permutation(len(rows))
        of_each = spread(self.target[rows], np.zeros_like(rows), priority, _PILOT_ROWS_A_CLASS)
        return np.asarray(rows[of_each | (priority < _PILOT_ROWS)])

    def losses(self, guesses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.asarray(guesses != self.target[rows])

    def folds(self, rows: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
        return class_folds(self.target[rows], groups, count, seed)


@dataclass(frozen=True)
class ValueFit(Fit):
    """Both functions take standardised values, and the rows that they are for.

    to_units: to the target's units, for the QSVR paper's losses
    to_loss: to the scale on which tuning measures errors
    """

    to_units: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda values, rows: values
    to_loss: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda values, rows: values

    GRID = Grid(
        (2.0, 0.4, 10.0, 50.0), 3, 0.25, 0.005, "Mean absolute error, in standard deviations"
    )
    COEFFICIENTS_A_SAMPLE = 2  # α and α̂
    LEAST_MEAN_LOSS = 0.1  # in standard deviations of the target

    @property
    def side_count(self) -> int:
        return 2

    @property
    def least_centres(self) -> int:
        return _CENTRES_FOR_VALUES

    def machines(self) -> list["Machine"]:
        return [regression_machine(self, np.arange(len(self.target)))]

    def examples(self, machine: "Machine") -> tuple[np.ndarray, np.ndarray]:
        rows = machine.rows[machine.signs > 0]
        return rows, self.target[rows]

    def svm(self, hyper: Hyperparameters, **options: Any) -> Any:
        from sklearn.svm import SVR

        return SVR(C=hyper.c, epsilon=hyper.epsilon, **options)

    def forest(self, **options: Any) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(**options)

    def tuning_rows(self, groups: np.ndarray, priority: np.ndarray) -> np.ndarray:
        return np.flatnonzero(priority < TUNING_ROWS)

    def guesses(self, decisions: np.ndarray) -> np.ndarray:
        return np.asarray(decisions[0])

    def pilot_rows(self, rows: np.ndarray, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(rows)[:_PILOT_ROWS]

    def losses(self, guesses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.asarray(abs(self.to_loss(guesses, rows) - self.to_loss(self.target[rows], rows)))

    def folds(self, rows: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
        return value_folds(self.target[rows], groups, count, seed)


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
        return np.asarray(hyper.c * weights / (weights.max() if hyper.c_is_highest else 1))

    @property
    def sides(self) -> list[int]:
        return [int(side[self.pair]) for side in pairs(self.fit.side_count)]

    def named(self, coefficients: np.ndarray) -> list[dict[str, int]]:
        """What some coefficients are, for an exported QUBO."""
        return [{"sample": int(self.rows[at]), "sign": int(self.signs[at])} for at in coefficients]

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
    first, second = pairs(fit.side_count)
    pair = np.array([part.machine.pair for part in trained])
    members = np.bincount(pair, minlength=len(first))
    biases = np.bincount(pair, [part.bias for part in trained], len(first)) / members

    pair = np.repeat(pair, [len(part.coefficients) for part in trained])
    rows = np.concatenate([part.machine.rows for part in trained])
    signed = np.concatenate([part.coefficients * part.machine.signs for part in trained])
    used, count = signed != 0, len(fit.points)
    terms, term = np.unique(pair[used] * count + rows[used], return_inverse=True)
    net = np.bincount(term, signed[used] / members[pair[used]])
    pair, rows = np.divmod(terms[net != 0], count)
    net = net[net != 0]
    own = np.where(net > 0, first[pair], second[pair])
    other = np.where(net > 0, second[pair], first[pair])
    keys, vector = np.unique(own * count + rows, return_inverse=True)
    weights = np.zeros((len(keys), fit.side_count))
    weights[vector, other] = np.abs(net)
    sides, rows = np.divmod(keys, count)
    return WholeExpansion(fit.hyper.kernel, fit.points[rows], weights, biases, sides)
