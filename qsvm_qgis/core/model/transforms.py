"""The kinds of features: what is computed from a spectrum, before it is standardised."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# Below about this share of the reference band, a ratio's logarithm turns smoothly into a line.
_SOFT_RATIO = 0.05
# This share of a spectrum's mean is added to the sum of its steps, so a flat one's noise is damped.
_DAMPING = 0.5


@dataclass(frozen=True)
class Bands:
    """The bands as they are. The other kinds override what they do differently.

    reference: the index of the band that ratios divide by
    places: the indices of the bands that ratios use, in order of wavelength; empty for all
    knees: for each band, the value below which a soft logarithm is a line
    """

    reference: int = 0
    places: tuple[int, ...] = ()
    knees: tuple[float, ...] = ()

    # Whether the features describe a spectrum's shape, whatever its unit.
    by_shape = False

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        """(n, features) in float64."""
        return spectra.astype(float)

    def plain(self, raw: np.ndarray) -> np.ndarray:
        """Raw features as the numbers that a user knows, for messages."""
        return raw

    def labels(self, bands: list[str]) -> list[str]:
        return bands

    def usable(self, spectra: np.ndarray) -> np.ndarray:
        """(n,): whether each spectrum has the positive values that these features need."""
        return np.ones(len(spectra), bool)

    def scales(self, deviations: np.ndarray) -> np.ndarray:
        """What to divide each raw feature by, given its standard deviation."""
        return deviations


class SoftLogs(Bands):
    """Each band on a log scale that admits zero and negative values."""

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        return np.arcsinh(spectra / np.array(self.knees))

    def plain(self, raw: np.ndarray) -> np.ndarray:
        return np.sinh(raw) * self.knees


class Ratios(Bands):
    """Each other band over the `reference`, on a log scale that admits negative values."""

    by_shape = True

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        return self._log_ratios(spectra, self._others(spectra.shape[1]))

    def plain(self, raw: np.ndarray) -> np.ndarray:
        return np.sinh(raw) * 2 * _SOFT_RATIO

    def labels(self, bands: list[str]) -> list[str]:
        return [f"{bands[index]} / {bands[self.reference]}" for index in self._others(len(bands))]

    def usable(self, spectra: np.ndarray) -> np.ndarray:
        positive = spectra > 0
        others = positive[:, self._others(spectra.shape[1])]
        return positive[:, self.reference] & others.any(axis=1)

    def scales(self, deviations: np.ndarray) -> np.ndarray:
        """Log ratios share a unit, and a ratio that hardly varies is mostly noise."""
        return np.full(len(deviations), np.sqrt(np.mean(deviations**2)))

    def _others(self, count: int) -> list[int]:
        return [index for index in self.places or range(count) if index != self.reference]

    def _log_ratios(self, spectra: np.ndarray, places: list[int]) -> np.ndarray:
        ratios = spectra[:, places] / spectra[:, [self.reference]].astype(float)
        return np.arcsinh(ratios / (2 * _SOFT_RATIO))


class Steps(Ratios):
    """The difference between each band and the one before it, as a share of all the differences.

    Haze and glint that add the same to every band cannot move these.
    """

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        steps = np.diff(spectra[:, list(self.places)].astype(float), axis=1)
        total = np.abs(steps).sum(axis=1, keepdims=True)
        return steps / np.maximum(total, np.finfo(float).tiny)

    def plain(self, raw: np.ndarray) -> np.ndarray:
        return raw

    def labels(self, bands: list[str]) -> list[str]:
        pairs = pairwise(bands[index] for index in self.places)
        return [f"the step from {earlier} to {later}" for earlier, later in pairs]

    def scales(self, deviations: np.ndarray) -> np.ndarray:
        return deviations


class SpectralShapes(Steps):
    """Each band against the one before it: first as log ratios, and then as damped steps.

    A ratio of neighbours isolates one absorption feature, such as the red edge.
    """

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        places = list(self.places)
        chosen = spectra[:, places].astype(float)
        steps = np.diff(chosen, axis=1)
        steps /= (np.abs(steps).sum(axis=1) + _DAMPING * np.abs(chosen).mean(axis=1))[:, None]
        return np.hstack([np.diff(self._log_ratios(spectra, places), axis=1), steps])

    def plain(self, raw: np.ndarray) -> np.ndarray:
        ratios, steps = np.hsplit(raw, 2)
        return np.hstack([np.exp(ratios), steps])

    def labels(self, bands: list[str]) -> list[str]:
        pairs = pairwise(bands[index] for index in self.places)
        return [f"{later} / {earlier}" for earlier, later in pairs] + super().labels(bands)


KINDS = {
    "bands": Bands,
    "softlogs": SoftLogs,
    "ratios": Ratios,
    "shapes": SpectralShapes,
    "steps": Steps,
}
