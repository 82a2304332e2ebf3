"""From spectra to the standardised points that a kernel sees."""

from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.model.transforms import KINDS, Bands, SoftLogs, Steps
from qsvm_qgis.core.stored import Sizes, require

# A spread under this share of the mean is float32's rounding, so the feature is constant.
_ROUNDING = 1e-7
_KNEE = 0.1  # of a band's usual size: smaller values are mostly noise, which a logarithm magnifies


@dataclass(frozen=True)
class Features:
    """A transform of the spectra, followed by standardising.

    kind: one of `KINDS`, whose classes explain `reference`, `places` and `knees`
    mean, gain: (features,); a constant feature has gain 0, so that it can do no harm
    projection: (features, features), which the points pass through before the kernel
    """

    kind: str
    reference: int
    mean: np.ndarray
    gain: np.ndarray
    places: tuple[int, ...] = ()
    knees: tuple[float, ...] = ()
    projection: np.ndarray | None = None

    @classmethod
    def fitted(
        cls,
        spectra: np.ndarray,
        kind: str = "bands",
        reference: int = 0,
        places: tuple[int, ...] = (),
    ) -> "Features":
        knees: tuple[float, ...] = ()
        if KINDS[kind] is SoftLogs:
            sizes = np.median(np.abs(spectra), axis=0).tolist()
            knees = tuple(_KNEE * size if size else 1.0 for size in sizes)
        transform = KINDS[kind](reference, places, knees)
        raw = transform.raw(spectra)
        mean, deviations = raw.mean(axis=0), raw.std(axis=0)
        varies = deviations > _ROUNDING * np.abs(mean)
        gain = varies / np.where(varies, transform.scales(deviations), 1)
        return cls(kind, reference, mean, gain, places, knees)

    def check(self, sizes: Sizes) -> None:
        require(self.kind in KINDS, "kind of features")
        require(sizes.has_bands(self.reference, *self.places), "bands of the features")
        require(len(self.places) > 1 or KINDS[self.kind] is not Steps, "places")
        knees = sizes.bands if KINDS[self.kind] is SoftLogs else 0
        require(len(self.knees) == knees and all(knee > 0 for knee in self.knees), "knees")
        width = self.transform.raw(np.ones((1, sizes.bands + sizes.texture_planes))).shape[1]
        require(width and self.mean.shape == self.gain.shape == (width,), "number of features")
        require(self.projection is None or self.projection.shape == (width, width), "projection")

    @property
    def transform(self) -> Bands:
        return KINDS[self.kind](self.reference, self.places, self.knees)

    def points(self, spectra: np.ndarray) -> np.ndarray:
        """(n, features) in float64, from usable spectra (n, bands)."""
        points = self.transform.raw(spectra) - self.mean
        points *= self.gain
        return points

    def unscaled(self, points: np.ndarray) -> np.ndarray:
        """Points as band values, or as plain ratios, for messages."""
        return self.transform.plain(points / np.where(self.gain, self.gain, 1) + self.mean)

    def usable(self, spectra: np.ndarray) -> np.ndarray:
        return self.transform.usable(spectra)

    def for_values_times(self, factors: np.ndarray) -> "Features":
        """Gives the same points for spectra whose bands were multiplied by `factors` (bands,)."""
        if self.transform.by_shape:
            return self
        if self.knees:
            return replace(self, knees=tuple((factors * self.knees).tolist()))
        return replace(self, mean=self.mean * factors, gain=self.gain / factors)


def projected(points: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    return points if projection is None else points @ projection
