"""Training samples, and choosing among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.training.groups import independent_groups


@dataclass(frozen=True)
class Samples:
    """
    spectra: (samples, bands)
    target: (samples,), an index into the classes, or a measured value
    groups: (samples,), integers; samples that share one stay in one validation fold
    origin: (samples,), where each came from, for the caller's own use
    pixels: (samples, 3), each one's scene, row and column; None for samples from a table
    """

    spectra: np.ndarray
    target: np.ndarray
    groups: np.ndarray
    origin: np.ndarray
    pixels: np.ndarray | None = None

    @classmethod
    def of(
        cls, spectra: np.ndarray, target: np.ndarray, groups: np.ndarray | None = None
    ) -> "Samples":
        rows = np.arange(len(target))
        if groups is None:
            nowhere = np.full((len(rows), 2), np.nan)
            groups = independent_groups(nowhere, rows, spectra)
        groups = np.unique(groups, return_inverse=True)[1]
        return cls(spectra, target, groups, rows)

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """With `pixels` only if every part has them."""
        columns = [(part.spectra, part.target, part.groups, part.origin) for part in parts]
        pixels = [part.pixels for part in parts if part.pixels is not None]
        whole = cls(*map(np.concatenate, zip(*columns, strict=True)))
        return replace(whole, pixels=np.vstack(pixels)) if len(pixels) == len(parts) else whole

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        pixels = None if self.pixels is None else self.pixels[rows]
        return Samples(
            self.spectra[rows], self.target[rows], self.groups[rows], self.origin[rows], pixels
        )

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    @property
    def polygons(self) -> np.ndarray:
        """(samples,), equal within a feature. In a table, one class of a group stands for one."""
        if self.pixels is not None:
            return self.origin
        return self.groups * (self.target.max(initial=0) + 1) + self.target

    @property
    def polygon_count(self) -> int:
        return len(np.unique(self.polygons))

    def canonical(self) -> "Samples":
        """Sorted by content, so that a model does not depend on the order of rows or features."""
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        # Equal spectra in different groups are told apart by what else their groups hold.
        by_content = np.lexsort(self.spectra.T[::-1])
        totals = np.bincount(group[by_content], self.spectra[by_content].sum(axis=1, dtype=float))
        order = np.lexsort((self.target, totals[group], sizes[group], *self.spectra.T[::-1]))
        _, first_seen = np.unique(group[order], return_index=True)
        renumbered = np.argsort(np.argsort(first_seen))[group]
        return replace(self, groups=renumbered)[order]

    def capped(self, strata: np.ndarray, limit: int, seed: int) -> "Samples":
        """At most `limit` samples of each stratum, spread over its groups."""
        priority = np.random.default_rng(seed).permutation(len(self))
        shuffled = np.random.default_rng(seed).permutation(self.groups.max() + 1)[self.groups]
        return self[spread(strata, shuffled, priority, limit)]


def spread(strata: np.ndarray, groups: np.ndarray, priority: np.ndarray, limit: int) -> np.ndarray:
    """A mask of up to `limit` items a stratum: its groups take turns, lowest priority first."""
    turn = _rank_within(np.lexsort((priority, groups, strata)), strata, groups)
    return _rank_within(np.lexsort((groups, turn, strata)), strata) < limit


def _rank_within(order: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each item's rank, from 0, in its run of equal keys when the items stand in `order`."""
    starts = np.zeros(len(order), bool)
    for key in keys:
        starts[1:] |= np.diff(key[order]) != 0
    position = np.arange(len(order))
    ranks = np.empty(len(order), int)
    ranks[order] = position - np.maximum.accumulate(position * starts)
    return ranks
