"""How well a classifier agrees with held-out samples, and how far to trust its confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.accuracy.metrics import Confusion, accuracy_interval
from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.model.classlink import SMOOTHED_SHARPNESS, ClassLink
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.tasks.base import HeldOut, mean_with_interval

LEAD = "LEAD"
ENOUGH_GROUPS = 5  # of a class, on average. With fewer, the interval spans a third of the scale
# Confidence is calibrated by temperature scaling. The scale is the inverse of the temperature.
_LOG_SCALES = (-3, 3)  # from equal probabilities to near certainty
# A scale fitted to a few dozen polygons is noisy, so a prior worth this many groups pulls it
# toward the usual one. That is this factor times the logarithm of the number of classes.
_PRIOR_GROUPS, _USUAL_SCALE = 5, 0.65
_LEAST_LOSS = 0.02  # a smaller loss of accuracy involves too few samples to rank bands by
_LEAST_DOUBT = 1e-9  # keeps the logarithm finite


@dataclass(frozen=True)
class HeldOutClasses(HeldOut):
    """`predicted` holds indices of the `classes`; `scores` is (classes, samples).

    by_pixel: (samples,), `mapped` before smoothing; None if `predicted` was not smoothed
    unclassified: (samples,), those that the map gives no class, which counts as wrong
    skipped: (samples,), those around which no map was drawn: their `scores` are still by pixel
    suggested: (samples,), those that were drawn where an earlier map was in doubt
    """

    scores: np.ndarray
    classes: tuple[MapClass, ...]
    by_pixel: np.ndarray | None = None
    unclassified: np.ndarray | None = None
    skipped: np.ndarray | None = None
    suggested: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "HeldOutClasses":
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        taken = {name: array[..., rows] for name, array in arrays.items()}
        return HeldOutClasses(self.samples[rows], classes=self.classes, **taken)

    @property
    def metric(self) -> str:
        return "OVERALL_ACCURACY"

    @property
    def mapped(self) -> np.ndarray:
        """`predicted`, with one past the last class for unclassified."""
        if self.unclassified is None:
            return self.predicted
        return np.where(self.unclassified, len(self.classes), self.predicted)

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.mapped == self.samples.target, float)

    @property
    def unit(self) -> str:
        return "polygons" if self.samples.group_count < len(self.samples) else "samples"

    @property
    def counted(self) -> "HeldOutClasses":
        """Those that the figures come from. Suggested samples are harder than the scene."""
        mapped = self if self.skipped is None else self[~self.skipped]
        if mapped.suggested is None or mapped.suggested.all():
            return mapped
        return mapped[~mapped.suggested]

    @property
    def accuracy_by_pixel(self) -> float:
        counted = self.counted
        by_pixel = counted.mapped if counted.by_pixel is None else counted.by_pixel
        return float(np.mean(by_pixel == counted.samples.target))

    def confusion(self) -> Confusion:
        """With a last row and column for unclassified, if any sample is."""
        size = max(len(self.classes), int(self.mapped.max()) + 1)
        return Confusion.of(self.samples.target, self.mapped, size)

    def figures(self) -> dict[str, float]:
        confusion = self.counted.confusion()
        _, low, high = self.score().tolist()
        return {
            "OVERALL_ACCURACY": confusion.overall_accuracy,
            "ACCURACY_LOW": low,
            "ACCURACY_HIGH": high,
            "KAPPA": confusion.kappa,
            "ACCURACY_BY_PIXEL": self.accuracy_by_pixel,
        }

    def score(self) -> np.ndarray:
        counted = self.counted
        right = counted.right
        return np.array([right.mean(), *accuracy_interval(right, counted.samples.groups)])

    def against(self, other: "HeldOutClasses") -> np.ndarray:
        return mean_with_interval(self.right - other.right, self.samples.groups)

    def clearly_beats(self, other: "HeldOutClasses") -> bool:
        _, low, _ = self.against(other)
        return bool(low > 0)

    def changes(self, others: Sequence["HeldOutClasses"]) -> tuple[str, np.ndarray]:
        """Where the classes lie far apart, hardly an answer changes, but the lead narrows."""
        metric, changes = super().changes(others)
        lead, groups = self._lead(), self.samples.groups
        if -changes[:, 0].min() >= _LEAST_LOSS or not lead.mean() > 0:
            return metric, changes
        shares = [(other._lead() - lead) / lead.mean() for other in others]
        return LEAD, np.array([mean_with_interval(share, groups) for share in shares])

    def _lead(self) -> np.ndarray:
        """How far each sample's own class is ahead, up to the SVM's margin of 1 either way."""
        own = self.scores[self.samples.target, np.arange(len(self.samples))]
        return np.clip(own, -1, 1)

    def summary(self) -> str:
        sentence = "Agreement with the {}, when held out: {:.1%} (95% interval {:.1%} to {:.1%})."
        parts = [sentence.format(self.unit, *self.score()), self.unsmoothed(), *self.doubts()]
        return " ".join(filter(None, parts))

    def unsmoothed(self) -> str:
        if self.by_pixel is None:
            return ""
        return f"By pixel, without smoothing, it is {self.accuracy_by_pixel:.1%}."

    @property
    def are_few(self) -> bool:
        return self.counted.samples.group_count < ENOUGH_GROUPS * len(self.classes)

    @property
    def are_all_suggested(self) -> bool:
        suggested = self.counted.suggested
        return suggested is not None and bool(suggested.all())

    def doubts(self) -> list[str]:
        """Sentences that qualify the figure."""
        doubts, count = [], self.counted.samples.polygon_count
        if self.are_all_suggested:
            doubts.append(
                "All of them were suggested where the map was in doubt, so this is not the map's "
                "accuracy, which is likely to be much higher."
            )
        elif self.suggested is not None and self.suggested.any():
            hard = self[self.suggested]
            doubts.append(
                f"That leaves out the suggested {self.unit}, which are harder than the scene: "
                f"{hard.right.mean():.0%} on {hard.samples.polygon_count:,} of them."
            )
        if self.are_few:
            doubts.append(
                f"{count:,} {self.unit} in {len(self.classes):,} classes are too few, or too close "
                "together, for a firm figure."
            )
        return doubts

    def agreement_of(self, origin: int) -> float | None:
        """The share of one feature's samples that got its class; None if it was not held out."""
        own = self.samples.origin == origin
        is_right = self.predicted[own] == self.samples.target[own]
        return float(is_right.mean()) if own.any() else None

    def calibrated(self, link: ClassLink) -> ClassLink:
        """Fits the confidence of the winning class to whether that class was right."""
        from scipy.optimize import minimize_scalar

        _, group, sizes = np.unique(self.samples.groups, return_inverse=True, return_counts=True)
        # A polygon's pixels are correlated, so n of them count as √n.
        weights = sizes[group] ** -0.5
        # Platt's smoothing: a few groups without an error do not show that errors cannot happen.
        right = (self.predicted == self.samples.target) * (1 - 1 / (len(sizes) * 10 + 2))
        usual = _USUAL_SCALE * np.log(len(self.classes) + 2)
        if self.by_pixel is not None:
            usual *= SMOOTHED_SHARPNESS

        def loss(log_scale: float) -> float:
            chances = replace(link, sharpness=np.exp(log_scale)).probabilities(self.scores)
            confidence = np.minimum(chances.max(axis=0), 1 - _LEAST_DOUBT)
            log_loss = -(right * np.log(confidence) + (1 - right) * np.log1p(-confidence))
            prior = _PRIOR_GROUPS / len(sizes) * (log_scale - np.log(usual)) ** 2
            return float(np.average(log_loss, weights=weights) + prior)

        best = float(np.exp(minimize_scalar(loss, bounds=_LOG_SCALES, method="bounded").x))
        if self.by_pixel is None:
            return replace(link, sharpness=best)
        return replace(link, smoothed_sharpness=best)

    def warn_of_gaps(self, progress: Progress) -> None:
        tested = set(self.samples.target.tolist())
        names = [repr(each.name) for index, each in enumerate(self.classes) if index not in tested]
        if names:
            progress.warn(
                f"The agreement leaves out {listing(names)}: a class with one polygon or group is "
                "trained on, but cannot be validated."
            )
