"""Smoothing an image of class votes, evenly within a field, without erasing small objects.

Votes are first averaged as far as the nearest edges. That alone would erase narrow objects with
soft edges, such as a road or a small plant. So a pixel that clearly differs from the average then
gets its own votes back. A pixel's result is the same, bit for bit, in any window that holds its
halo.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from qsvm_qgis.core.diffusion import CERTAIN_EDGE, EDGE_REACH, Edges, mix, share_of, tukey_weight
from qsvm_qgis.core.predict.prediction import winners

# These constants and `STRENGTHS` were chosen on the scenes in docs/reference/accuracy.md.
_COMPARED_AXES = 2  # of the guide. Each costs as much as a class, and more gained nothing
# A pixel's *distinctness* is 1 where its step from the average is this many times the usual one,
# and either that step or the same of its votes is large. Whole votes for two classes are 2 apart.
_DISTINCT_FROM_NOISE, _DISTINCT_VOTES = 2.5, 0.65
_LEAST_DISTINCTNESS = 0.4  # a pixel gets no votes back under it, and all of them at 1.4
# To keep its own votes, a pixel needs two neighbours of its class, as on a line. This much
# distinctness counts as one neighbour.
_DISTINCTNESS_A_NEIGHBOUR = 1.2


@dataclass(frozen=True)
class VoteFilter:
    """Steps are those of `Edges`.

    distances: at which pixels mix, rising from 1
    edge: nothing passes between neighbours whose step is this many times the usual one
    distinct: the step from the average that is large
    """

    distances: tuple[int, ...]
    edge: float
    distinct: float

    @property
    def halo(self) -> int:
        """Counting a pixel's neighbours looks one pixel farther than the averaging."""
        return sum(self.distances) + EDGE_REACH + 1

    def smooth(
        self, votes: np.ndarray, guide: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> None:
        """Changes the votes (classes, pixels) in place. Those of a `valid` pixel sum to 1.

        Other pixels neither give nor take, and nothing passes through them.
        """
        edges = Edges.of(guide, valid)
        spectra = guide[:_COMPARED_AXES].reshape(-1, valid.size).copy()
        if not valid.all():
            spectra[:, ~valid.ravel()] = 0
        own_votes, own_spectra = votes.copy(), spectra.copy()
        mix([*votes[:-1], *spectra], [*self._shares(edges, valid.shape[1])], check)
        np.subtract(1, plane_sum(votes[:-1]), out=votes[-1])

        detail = np.subtract(own_votes, votes, out=own_votes)
        steps = _squared_length(np.subtract(own_spectra, spectra, out=own_spectra))
        distinctness = np.minimum(
            steps * edges.inverse_noise / _DISTINCT_FROM_NOISE,
            np.maximum(steps / self.distinct, _squared_length(detail) / _DISTINCT_VOTES),
        )
        restored = np.clip(distinctness - _LEAST_DISTINCTNESS, 0, 1)
        detail *= restored
        votes += detail

        classes = winners(votes, np.maximum.reduce(votes)).reshape(valid.shape)
        support = _alike_neighbours(classes, valid) + distinctness / _DISTINCTNESS_A_NEIGHBOUR
        specks = np.flatnonzero((support < 2) & (restored > 0))
        for plane, added in zip(votes, detail, strict=True):
            plane[specks] -= added[specks]

    def _shares(self, edges: Edges, width: int) -> Iterator[tuple[int, np.ndarray]]:
        """For `mix`. The strongest edge between two pixels limits how much they mix."""
        least_edge = np.clip(self.edge / edges.inverse_noise, 0, CERTAIN_EDGE)
        paths = list(share_of(tukey_weight(edges.steps / least_edge, edges.joined)))
        length = 1
        for distance in self.distances:
            while length < distance:
                added = min(length, distance - length)
                paths = [
                    np.minimum(path[: -added * stride], path[added * stride :])
                    for path, stride in zip(paths, (1, width), strict=True)
                ]
                length += added
            for path, stride in zip(paths, (1, width), strict=True):
                yield distance * stride, path[:-stride]


def plane_sum(planes: np.ndarray) -> np.ndarray:
    """Plane by plane, since `sum` adds in another order where a window is one pixel."""
    total = planes[0].copy()
    for plane in planes[1:]:
        total += plane
    return np.asarray(total)


def _squared_length(planes: np.ndarray) -> np.ndarray:
    total, part = np.square(planes[0]), np.empty_like(planes[0])
    for plane in planes[1:]:
        total += np.square(plane, out=part)
    return np.asarray(total)


def _alike_neighbours(classes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(pixels,): how many of a valid pixel's eight neighbours are valid and have its class."""
    codes, (height, width) = (classes + 1) * valid, classes.shape
    padded, counts = np.pad(codes, 1), np.zeros(classes.shape, np.uint8)
    for top, left in product(range(3), repeat=2):
        counts += (padded[top : top + height, left : left + width] == codes).view(np.uint8)
    return counts.ravel() - 1
