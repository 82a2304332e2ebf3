"""The gain and offset of each band between two scenes, from the pixels that did not change.

Any two unchanged pixels fix a line in every band. As in RANSAC, many pairs are tried, the line that
fits the most pixels is kept, and it is refined on those inliers. A changed or cloudy pixel lies off
the line in at least one band, so it drops out, however many such pixels there are.
"""

from dataclasses import dataclass, replace

import numpy as np

LEAST_PIXELS = 50  # fewer cannot tell a line from chance
# Pixels that have nothing to do with each other leave a misfit of 0.7 to 1.4.
MOST_MISFIT = 0.6
_PAIRS = 400  # if a quarter of the pixels are unchanged, about 25 pairs have two unchanged pixels
_SCORED_VALUES = 10_000  # how many values of each scene a pair's line is scored on
_FIRST_INLIERS = 0.25  # the share of the best-fitting pixels that first estimates the noise
_CONVERGED = 0.001  # the fit stops when a smaller share of the pixels joins or leaves the inliers
_ROUNDS = 30  # the set of unchanged pixels stops growing within about ten
# The first pixels found may all be of one cover, which fixes no gain, so the pair's line stays
# until they have been joined by others.
_GROWING_ROUNDS = 5
_TAIL = 0.01  # the share of the darkest pixels, and of the brightest, that may be outliers
_LEVELS = 16  # bins of brightness. No bin contributes more than its even share of the pixels
# A share of a band's spread. A smaller difference is rounding, and would make the noise seem zero.
_LEAST_NOISE = 0.003
# A pixel this many times as far from the line as the median unchanged one has changed. Real noise
# differs between covers, so a quantile of χ² would be too strict.
_REACH = 2.25
# Bright ground differs more between dates than water does, so a sea must not set the noise for all.
# This is how much more, for each spread of brightness above the darkest pixels.
_NOISE_GROWTH = 0.5
# Sun and haze give all bands gains within about this share of each other. New cover does not.
_USUAL_GAIN_SPREAD = 0.15


@dataclass(frozen=True)
class Radiometry:
    """reference = gain × scene + offset.

    gain, offset: (bands,)
    unchanged: (n,), the pixels that follow this line
    share: the share of the ground that follows it, with each level of brightness weighted alike
    misfit: the unchanged pixels' residual as a share of their spread, in the median band
    """

    gain: np.ndarray
    offset: np.ndarray
    unchanged: np.ndarray
    share: float
    misfit: float


def fit_radiometry(scene: np.ndarray, reference: np.ndarray) -> Radiometry:
    """Fits the same pixels of both scenes, (n, bands) each, of which there are `LEAST_PIXELS`.

    If most of the ground changed in one way, it follows a line too, but its gains differ widely
    between bands. So a second line is fitted to the rest, and wins if its gains are much closer.
    """
    first = _commonest_line(scene, reference)
    rest = ~first.unchanged
    if np.log(first.gain).std() <= _USUAL_GAIN_SPREAD or rest.sum() < LEAST_PIXELS:
        return first
    second = _commonest_line(scene[rest], reference[rest])
    is_line = second.misfit <= MOST_MISFIT and second.unchanged.sum() >= LEAST_PIXELS
    if not is_line or np.log(second.gain).std() > np.log(first.gain).std() / 2:
        return first
    unchanged = np.zeros_like(rest)
    unchanged[rest] = second.unchanged
    return replace(second, unchanged=unchanged, share=float(unchanged.mean()))


def _commonest_line(scene: np.ndarray, reference: np.ndarray) -> Radiometry:
    scene, reference = scene.astype(float), reference.astype(float)
    # The mean distance from the median, which cloud inflates less than the standard deviation.
    spread = np.abs(reference - np.median(reference, axis=0)).mean(axis=0)
    spread = np.where(spread > 0, spread, 1.0)
    brightness = (reference / spread).mean(axis=1)
    darkest, brightest = np.quantile(brightness, [_TAIL, 1 - _TAIL])
    levels = np.linspace(darkest, brightest, _LEVELS + 1)[1:-1]

    def noise_at(brightness: np.ndarray) -> np.ndarray:
        lighter = np.clip(brightness, darkest, brightest) - darkest
        return np.asarray(spread * (1 + _NOISE_GROWTH * lighter[:, None]))

    ground = _balanced(np.digitize(brightness, levels), np.ones(len(scene), bool))
    noise = noise_at(brightness)
    gain, offset = _best_pair(scene[ground], reference[ground], noise[ground])
    distances = np.mean(((scene * gain + offset - reference) / noise) ** 2, axis=1)
    inliers = ground & (distances <= np.quantile(distances[ground], _FIRST_INLIERS))
    for done in range(_ROUNDS):
        if done >= _GROWING_ROUNDS:
            gain, offset = _reduced_major_axis(scene[inliers], reference[inliers])
        matched = scene * gain + offset
        # Choosing pixels by the brightness of just one scene would bias the gain.
        brightness = ((matched + reference) / (2 * spread)).mean(axis=1)
        residuals = (matched - reference) / noise_at(brightness)
        usual = np.maximum(np.median(np.abs(residuals[inliers]), axis=0), _LEAST_NOISE)
        distances = np.mean((residuals / usual) ** 2, axis=1)
        unchanged = distances <= _REACH**2 * max(np.median(distances[inliers]), 1.0)
        before, inliers = inliers, _balanced(np.digitize(brightness, levels), unchanged)
        if done >= _GROWING_ROUNDS and np.mean(before != inliers) < _CONVERGED:
            break
    deviation = np.maximum(reference[inliers].std(axis=0), _LEAST_NOISE * spread)
    misfit = float(np.median((matched - reference)[inliers].std(axis=0) / deviation))
    return Radiometry(gain, offset, unchanged, float(unchanged[ground].mean()), misfit)


def _balanced(levels: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(n,): thins out `among` at common `levels`, so that a sea cannot outweigh the land."""
    counts = np.bincount(levels, among)
    most = max(counts.sum() / _LEVELS, LEAST_PIXELS)
    draws = np.random.default_rng(0).random(len(levels))
    return np.asarray(among & (draws * counts[levels] < most))


def _best_pair(
    scene: np.ndarray, reference: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the offset, (bands,) each, of the best line through a random pair of pixels."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(scene), size=(2, _PAIRS))
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = (reference[first] - reference[second]) / (scene[first] - scene[second])
    # Where two pixels are alike in a band, that band borrows the gain of the pair's others.
    apart = np.abs(reference[first] - reference[second]) > noise.min(axis=0) / 2
    sound = apart & (gains > 0) & np.isfinite(gains)
    usual = np.exp(np.log(np.where(sound, gains, 1)).sum(axis=1) / np.maximum(sound.sum(axis=1), 1))
    gains = np.where(sound, gains, usual[:, None])
    offsets = (reference[first] + reference[second] - gains * (scene[first] + scene[second])) / 2
    some = rng.permutation(len(scene))[: max(_SCORED_VALUES // scene.shape[1], 4 * LEAST_PIXELS)]
    scene, reference, noise = scene[some], reference[some], noise[some]
    costs = []
    for gain, offset in zip(gains, offsets, strict=True):
        # Measured midway between the scenes, or a gain near 0 would suit any one cover.
        residuals = (scene * gain + offset - reference) / (noise * np.sqrt(gain))
        # The logarithm rewards each close fit, and hardly depends on how far off the others are.
        costs.append(np.log(np.mean(residuals**2, axis=1) + _LEAST_NOISE**2).mean())
    best = int(np.argmin(costs))
    return gains[best], offsets[best]


def _reduced_major_axis(scene: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the offset. Both scenes are noisy, so least squares would flatten the gain."""
    varies = (np.ptp(scene, axis=0) > 0) & (np.ptp(reference, axis=0) > 0)
    gain = np.ones(scene.shape[1])
    np.divide(reference.std(axis=0), scene.std(axis=0), out=gain, where=varies)
    return gain, reference.mean(axis=0) - gain * scene.mean(axis=0)
