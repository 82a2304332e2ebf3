"""Choosing the places where one more label would improve a map most.

Uncertain pixels are drawn into a pool. Each next site is the pixel that resembles most of the pool
that no earlier site resembles (greedy facility location). So the first site represents the largest
uncertain area, and no site repeats another.
"""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.model.kernels import squared_distances

_POOL, _POOL_PER_SITE = 600, 3  # the pool's least size; it grows when many sites are wanted
_RANK_POWER = 6  # half of the pool then comes from the most uncertain tenth of the pixels
_SPECTRAL_WIDTH = 0.3  # of the pool's median squared distance: about a tenth of it counts as alike
_FIELD_WIDTH = 12  # pixels. Smoothing carries a corrected class about this far
_FIELD_EXPONENT = 0.3  # within one field, spectra three times as far apart still count as alike
# The score that the least uniform site loses. More would exclude the mixed pixels that are wrong.
_MIXED_PENALTY = 0.2
_UNCLASSIFIED_SHARE = 0.25  # of the sites at most, since unclassified pixels may all be cloud
# About this share of a map is uncertain. Unclassified cover competes with it by area.
_UNCERTAIN_SHARE = 0.2


@dataclass(frozen=True)
class Candidates:
    """Pixels of a map, each the centre of a possible site.

    pixels: (n, 2), row and column
    spectra: (n, axes), the site's mean in the smoother's guide
    mixture: (n,), the variance about that mean
    margin: (n,), between the two highest votes
    classes: (n,), the map's class index, or −1 where the site is mostly unclassified
    weight: (n,), how many pixels each stands for
    """

    pixels: np.ndarray
    spectra: np.ndarray
    mixture: np.ndarray
    margin: np.ndarray
    classes: np.ndarray
    weight: np.ndarray

    @classmethod
    def joined(cls, parts: list["Candidates"]) -> "Candidates":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, rows: np.ndarray | slice) -> "Candidates":
        return Candidates(*(column[rows] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.classes)


def choose_sites(candidates: Candidates, count: int, side: int, seed: int) -> Candidates:
    """Up to `count` centres, best first, of squares of `side` pixels that do not overlap."""
    rng, size = np.random.default_rng(seed), max(_POOL, _POOL_PER_SITE * count)
    unknown, mapped = candidates[candidates.classes < 0], candidates[candidates.classes >= 0]
    share = unknown.weight.sum() / candidates.weight.sum()
    quota = round(count * min(share / _UNCERTAIN_SHARE, _UNCLASSIFIED_SHARE))
    if count > 1:
        quota = max(quota, 1)
    unknown = _covering(_drawn(unknown, unknown.weight, size, rng), count, side, np.empty((0, 2)))
    taken = unknown[:quota]
    weights = (1 - _ranks(mapped.margin)) ** _RANK_POWER * mapped.weight
    # Of few candidates the pool takes a third, so that it still holds the uncertain ones.
    size = min(size, max(len(mapped) // 3, side**2 * count))
    mapped = _covering(_drawn(mapped, weights, size, rng), count - len(taken), side, taken.pixels)
    if not len(mapped):
        return unknown
    # The unclassified sites are spread evenly through the list, starting in second place.
    between = np.arange(len(taken)) * len(mapped) / max(len(taken), 1)
    order = np.argsort(np.append(np.arange(len(mapped)), between), kind="stable")
    return Candidates.joined([mapped, taken])[order]


def _drawn(
    candidates: Candidates, weights: np.ndarray, size: int, rng: np.random.Generator
) -> Candidates:
    """A weighted sample without replacement (Efraimidis and Spirakis 2006)."""
    return candidates[np.argsort(rng.exponential(size=len(weights)) / weights)[:size]]


def _covering(pool: Candidates, count: int, side: int, taken: np.ndarray) -> Candidates:
    """Up to `count` sites, each overlapping neither another nor one at the `taken` pixels."""
    if not len(pool):
        return pool
    distances = squared_distances(pool.spectra, pool.spectra)
    alike = np.exp(-distances / (_SPECTRAL_WIDTH * np.median(distances) or 1.0))
    near = np.exp(-squared_distances(pool.pixels, pool.pixels) / (2 * _FIELD_WIDTH**2))
    # A label helps similar pixels anywhere, and nearby ones twice as much.
    uncovered = (alike + alike**_FIELD_EXPONENT * near).astype(np.float32)
    purity = 1 - _MIXED_PENALTY * _ranks(pool.mixture)
    free = np.all(np.abs(pool.pixels[:, None] - taken).max(axis=2) >= side, axis=1)
    chosen: list[int] = []
    while len(chosen) < count and free.any():
        best = int(np.argmax(np.where(free, uncovered.sum(axis=1) * purity, -1)))
        chosen.append(best)
        uncovered = np.maximum(uncovered - uncovered[best], 0)
        free &= np.abs(pool.pixels - pool.pixels[best]).max(axis=1) >= side
    return pool[np.array(chosen, int)]


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 for the lowest to just under 1."""
    return np.argsort(np.argsort(values, kind="stable")) / len(values)
