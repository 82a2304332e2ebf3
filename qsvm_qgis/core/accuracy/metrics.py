"""Accuracy figures, shared by training, comparison and map assessment."""

from dataclasses import dataclass

import numpy as np

_RESAMPLES = 1000  # the usual minimum for a 95% bootstrap interval
Z_95 = 1.959964  # the normal quantile of a two-sided 95% interval
_ROUNDING = 1e-12  # a variance below this is rounding error


@dataclass(frozen=True)
class Confusion:
    """counts: (classes, classes), the reference in rows and the prediction in columns.

    A figure that its counts cannot give is NaN.
    """

    counts: np.ndarray

    @classmethod
    def of(
        cls,
        reference: np.ndarray,
        predicted: np.ndarray,
        classes: int,
        weights: np.ndarray | None = None,
    ) -> "Confusion":
        """Both arrays hold indices of classes."""
        cells = np.bincount(reference * classes + predicted, weights, classes**2)
        return cls(cells.reshape(classes, classes))

    def by_reference(self) -> "Confusion":
        """With each row as shares of its total."""
        return Confusion(np.nan_to_num(ratio(self.counts, self.counts.sum(axis=1, keepdims=True))))

    @property
    def errors(self) -> np.ndarray:
        """The counts, with zeros on the diagonal."""
        return self.counts - np.diag(np.diag(self.counts))

    def worst_errors(self, most: int) -> list[tuple[int, int, float]]:
        """(reference, prediction, count) of the largest cells off the diagonal."""
        errors = self.errors
        largest = np.argsort(-errors, axis=None, kind="stable")[:most].tolist()
        cells = (divmod(cell, len(errors)) for cell in largest)
        return [(row, column, errors[row, column]) for row, column in cells if errors[row, column]]

    @property
    def overall_accuracy(self) -> float:
        return float(ratio(np.trace(self.counts), self.counts.sum()))

    @property
    def producers_accuracy(self) -> np.ndarray:
        return ratio(np.diag(self.counts), self.counts.sum(axis=1))

    @property
    def users_accuracy(self) -> np.ndarray:
        return ratio(np.diag(self.counts), self.counts.sum(axis=0))

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * np.diag(self.counts), self.counts.sum(axis=0) + self.counts.sum(axis=1))

    @property
    def kappa(self) -> float:
        shares = ratio(self.counts, self.counts.sum())
        chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float(np.minimum(ratio(np.trace(shares) - chance, 1 - chance), 1.0))

    @property
    def kappa_z(self) -> float:
        """Kappa over its delta-method standard error, which takes samples as independent."""
        shares = ratio(self.counts, self.counts.sum())
        rows, columns = shares.sum(axis=1), shares.sum(axis=0)
        chance = rows @ columns
        # Kappa's derivative by each cell's share, times (1 − chance).
        slopes = np.eye(len(shares)) - (1 - self.kappa) * (columns[:, None] + rows[None, :])
        variance = np.sum(shares * slopes**2) - np.sum(shares * slopes) ** 2
        if variance <= _ROUNDING:
            return np.nan
        return float(self.kappa / np.sqrt(ratio(variance, self.counts.sum() * (1 - chance) ** 2)))


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """The quotient, and NaN where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def mean_interval(values: np.ndarray, groups: np.ndarray, seed: int = 0) -> tuple[float, float]:
    """A 95% interval of the mean of `values`, by resampling whole groups."""
    _, group = np.unique(groups, return_inverse=True)
    sums, sizes = np.bincount(group, values), np.bincount(group)
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [2.5, 97.5])
    return float(low), float(high)


def wilson_limits(shares: np.ndarray, counts: np.ndarray | float) -> np.ndarray:
    """(2, any): the 95% limits of shares that were seen among `counts` independent samples."""
    z2 = Z_95**2
    margin = Z_95 * np.sqrt(counts * shares * (1 - shares) + z2 / 4)
    return (counts * shares + z2 / 2 + np.array([-margin, margin])) / (counts + z2)


def accuracy_interval(right: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval, as if each group were wholly right or wholly wrong.

    Resampling the groups gives a narrower one, which too often misses the map's accuracy: a few
    polygons show neither the whole variety of a class nor its share of the scene.
    """
    sizes, share = np.unique(groups, return_counts=True)[1], right.mean()
    effective_size = sizes.sum() ** 2 / np.sum(sizes**2)  # Kish's: unequal groups count as fewer
    low, high = wilson_limits(share, effective_size)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def regression_metrics(measured: np.ndarray, estimated: np.ndarray) -> dict[str, float]:
    """Errors in the target's units, and as factors where every value is positive (else NaN).

    The factors are those of Seegers et al. (2018); the median symmetric accuracy, in percent, is
    that of Morley et al. (2018).
    """
    errors = estimated - measured
    positive = bool(np.all(measured > 0) and np.all(estimated > 0))
    logs = np.log10(estimated / measured) if positive else np.full(1, np.nan)
    return {
        "MAE": float(np.mean(np.abs(errors))),
        "BIAS": float(np.mean(errors)),
        "RMSE": float(np.sqrt(np.mean(errors**2))),
        "R2": float(1 - ratio(np.mean(errors**2), np.var(measured))),
        "MAE_FACTOR": float(10 ** np.mean(np.abs(logs))),
        "BIAS_FACTOR": float(10 ** np.mean(logs)),
        "MEDIAN_SYMMETRIC_ACCURACY": float(100 * (10 ** np.median(np.abs(logs)) - 1)),
    }
