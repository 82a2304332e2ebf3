"""Edge-aware averaging of image planes: pixels mix as far as their spectra are alike.

It is an edge-avoiding à-trous filter (Dammertz et al. 2010): each pixel mixes with those at a
few distances along its row and column. Every step is arithmetic on single pixels within a fixed
reach, so a pixel's result is the same, bit for bit, in any window that holds its halo.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Principal components past this many, or past this share of the variance, hold mostly noise.
_GUIDE_AXES, _GUIDE_VARIANCE = 8, 0.99
EDGE_REACH = 5  # the usual step is taken over 9 × 9 pixels, of which a line is a small part
# Steps under a thousandth of a standard deviation are rounding. It also keeps logarithms finite.
_LEAST_STEP = 1e-6
# A little over the mean step between two samples taken at random: an edge in any surroundings.
CERTAIN_EDGE = 2.5
_LARGEST_STEP = 1e6  # far above any edge, and its square still fits a float32

# NumPy's `clip` takes a third of the time of `maximum` with a number, so this module uses it.


def guide_axes(points: np.ndarray) -> np.ndarray:
    """(axes, features): the leading principal axes of `points`, scaled to a variance of 1 in all.

    The points (n, features) are standardised, so a feature that varies has a variance of about 1.
    """
    varying = max(int(points.any(axis=0).sum()), 1)
    _, spreads, axes = np.linalg.svd(points, full_matrices=False)
    needed = np.searchsorted(np.cumsum(spreads**2), _GUIDE_VARIANCE * np.sum(spreads**2)) + 1
    return np.asarray(axes[: min(needed, _GUIDE_AXES)] / np.sqrt(varying))


class Edges(NamedTuple):
    """A *step* is the squared distance of two pixels in the guide, where all covers span about 1.

    joined, steps: (2, pixels), for the next pixel to the right and the next one down: whether both
        have data, and their step
    inverse_noise: (pixels,), one over the usual step between neighbours there, which measures noise
    """

    joined: np.ndarray
    steps: np.ndarray
    inverse_noise: np.ndarray

    @classmethod
    def of(cls, guide: np.ndarray, valid: np.ndarray) -> "Edges":
        """They depend on the guide (axes, rows, columns) within `EDGE_REACH`."""
        joined = np.zeros((2, *valid.shape), bool)
        np.logical_and(valid[:, 1:], valid[:, :-1], out=joined[0, :, :-1])
        np.logical_and(valid[1:], valid[:-1], out=joined[1, :-1])
        steps = np.zeros((2, valid.size), np.float32)
        for row, stride in zip(steps, (1, valid.shape[1]), strict=True):
            row[:-stride] = _steps(guide.reshape(len(guide), -1), stride)
        inverse_noise = _inverse_noise(steps.reshape(joined.shape), joined)
        return cls(joined.reshape(2, -1), steps, inverse_noise.ravel())


@dataclass(frozen=True)
class Diffusion:
    """The filter for spectra. Model files hold these fields, so its results must not change.

    levels: how many distances pixels mix over
    contrast: pixels do not mix if their step is this many times the geometric mean of the usual
        step there and of 1, which is another cover
    standout: nothing passes between neighbours whose step is this many times the usual one
    dissent: unused, and 0 in every file
    """

    levels: int
    contrast: float
    standout: float
    dissent: float = 0.0

    @property
    def halo(self) -> int:
        return int(2**self.levels - 1 + EDGE_REACH)

    def spread(
        self, planes: np.ndarray, guide: np.ndarray, valid: np.ndarray, check: Callable[[], None]
    ) -> None:
        """Mixes contiguous, finite float32 planes (any, rows, columns) in place.

        Pixels that are not `valid` neither give nor take, and nothing passes through them.
        """
        mix(planes.reshape(len(planes), -1), [*self._shares(guide, valid)], check)

    def _shares(self, guide: np.ndarray, valid: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        joined, nearest, inverse_noise = Edges.of(guide, valid)
        guide = guide.reshape(len(guide), -1)
        edge_strength = nearest * (inverse_noise * (1 / self.standout))
        np.maximum(edge_strength, nearest * (1 / CERTAIN_EDGE), out=edge_strength)
        paths = list(tukey_weight(edge_strength, joined))
        half_scale = np.sqrt(inverse_noise) * (0.5 / self.contrast)
        for level in range(self.levels):
            for axis, stride in enumerate((1, valid.shape[1])):
                shift = stride << level
                count = valid.size - shift
                if count <= 0:
                    continue
                if level:
                    paths[axis] = paths[axis][:count] * paths[axis][shift // 2 :][:count]
                    steps = _steps(guide, shift)
                else:
                    steps = nearest[axis, :count]
                steps *= half_scale[:count] + half_scale[shift:]
                weight = tukey_weight(steps, np.float32(1))
                weight *= paths[axis][:count]
                yield shift, share_of(weight)


def mix(
    planes: Iterable[np.ndarray], shares: list[tuple[int, np.ndarray]], check: Callable[[], None]
) -> None:
    """Mixes flattened planes in place.

    shares: (shift, share) pairs, the shortest shift first. Each pixel and the one `shift` after it
        exchange `share` of their difference
    """
    for plane in planes:
        check()
        flow = np.empty_like(plane)
        # The longest shifts go first, so that the short ones even out their streaks.
        for shift, share in reversed(shares):
            moved = np.subtract(plane[shift:], plane[:-shift], out=flow[:-shift])
            moved *= share
            plane[:-shift] += moved
            plane[shift:] -= moved


def share_of(weight: np.ndarray) -> np.ndarray:
    """At a weight of 1, a pixel and its two neighbours each end with a third of all three."""
    total = weight + weight
    total += 1
    return np.asarray(np.divide(weight, total, out=total))


def square_sums(plane: np.ndarray, reach: int, stride: int = 1) -> np.ndarray:
    """Sums over squares of 2·`reach` + 1 pixels a side, `stride` apart, around each pixel."""
    for _ in range(2):
        summed = plane.copy(order="K")
        for shift in range(stride, stride * reach + 1, stride):
            summed[shift:] += plane[:-shift]
            summed[:-shift] += plane[shift:]
        plane = summed.T
    return plane


def _steps(guide: np.ndarray, shift: int) -> np.ndarray:
    """From each pixel to the one `shift` later. Where either has no data, it is merely finite."""
    total = np.full(guide[0, shift:].size, _LEAST_STEP, np.float32)
    part = np.empty_like(total)
    with np.errstate(over="ignore", invalid="ignore"):
        for plane in guide:
            np.subtract(plane[shift:], plane[:-shift], out=part)
            total += np.square(part, out=part)
    return np.fmin(total, _LARGEST_STEP, out=total)


def _inverse_noise(steps: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """(rows, columns): one over the steps' geometric mean, which a few edges hardly raise."""
    logs = np.log(np.clip(steps, _LEAST_STEP, _LARGEST_STEP))
    logs *= joined
    # Three by three sums of three by three pixels take half the additions of a plain 9 × 9.
    means, counts = (
        square_sums(square_sums(across + down, 1), 1, stride=3)
        for across, down in (logs, joined.view(np.uint8))
    )
    means /= np.clip(counts, 1, 255)
    return np.asarray(np.exp(np.negative(means, out=means), out=means))


def tukey_weight(strength: np.ndarray, top: np.ndarray | np.float32) -> np.ndarray:
    """(top − strength)², in place, for a `top` of 0 or 1. It reaches 0 at an edge of strength 1."""
    np.subtract(top, strength, out=strength)
    np.clip(strength, 0, 1, out=strength)
    return np.asarray(np.square(strength, out=strength))
