"""The gain and offset of each band between two scenes, from the pixels that did not change.

Any two unchanged pixels fix a line in every band. Many pairs are tried, the one that suits the
most pixels is kept, and it is refined on those that it suits. A changed or cloudy pixel lies off
the line in at least one band, so it drops out, however many such pixels there are.
"""

from dataclasses import dataclass, replace

import numpy as np

LEAST_PIXELS = 50  # fewer cannot tell a line from chance
# Pixels that have nothing to do with each other leave a misfit of 0.7 to 1.4.
MOST_MISFIT = 0.6
# With a quarter of the pixels unchanged, 25 pairs are of two such, and some of those lie far apart.
_PAIRS = 400
_SCORED_VALUES = 10_000  # of each scene, to judge a pair by
_CORE_SHARE = 0.25  # the best-fitting pixels, which give the first idea of the noise
_SETTLED = 0.001  # of the pixels still coming and going, which no longer move the line
_ROUNDS = 30  # the set of unchanged pixels stops growing within about ten
# The first pixels found may all be of one cover, which fixes no gain, so the pair's line stays
# until they have been joined by others.
_GROWING_ROUNDS = 5
_TAIL = 0.01  # of the pixels at each end of the brightness, which may be freaks
_LEVELS = 16  # of brightness; none gives more than its even share of all the pixels
# Of a band's spread. A smaller difference is rounding, and would make the noise seem to be zero.
_LEAST_NOISE = 0.003
# A pixel this many times as far from the line as the median unchanged one has changed. Real noise
# differs between covers, so a quantile of χ² would be too strict.
_REACH = 2.25
# Bright ground differs more between dates than water does, so a sea must not set the noise for all.
# This is how much more, for each spread of brightness above the darkest pixels.
_NOISE_GROWTH = 0.5
# Sun and haze scale all bands within about this share of each other. A change of cover does not.
_EVEN = 0.15


@dataclass(frozen=True)
class Radiometry:
    """reference = gain × scene + offset.

    gain, offset: (bands,)
    unchanged: (n,), the pixels that this holds for
    share: of the ground, what this holds for. A cover that fills the scene counts for no more than
        the others
    misfit: what is left at the unchanged pixels, as a share of their spread, in the median band
    """

    gain: np.ndarray
    offset: np.ndarray
    unchanged: np.ndarray
    share: float
    misfit: float

    def applied(self, spectra: np.ndarray) -> np.ndarray:
        """For spectra (n, bands)."""
        return np.asarray(spectra * self.gain + self.offset)


def fit_radiometry(scene: np.ndarray, reference: np.ndarray) -> Radiometry:
    """From the same `LEAST_PIXELS` or more pixels in both, (n, bands) each.

    Where most ground has changed in one way, that follows a line too, with very uneven gains. The
    unchanged ground is then among the rest, on a line with much more even ones.
    """
    first = _commonest_line(scene, reference)
    rest = ~first.unchanged
    if _unevenness(first) <= _EVEN or rest.sum() < LEAST_PIXELS:
        return first
    second = _commonest_line(scene[rest], reference[rest])
    is_line = second.misfit <= MOST_MISFIT and second.unchanged.sum() >= LEAST_PIXELS
    if not is_line or _unevenness(second) > _unevenness(first) / 2:
        return first
    rest[rest] = second.unchanged
    return replace(second, unchanged=rest, share=float(rest.mean()))


def _unevenness(fit: Radiometry) -> float:
    return float(np.log(fit.gain).std())


def _commonest_line(scene: np.ndarray, reference: np.ndarray) -> Radiometry:
    scene, reference = scene.astype(float), reference.astype(float)
    spread = _spread(reference)
    brightness = (reference / spread).mean(axis=1)
    darkest, brightest = np.quantile(brightness, [_TAIL, 1 - _TAIL])
    levels = np.linspace(darkest, brightest, _LEVELS + 1)[1:-1]

    def noise_at(brightness: np.ndarray) -> np.ndarray:
        lighter = np.clip(brightness, darkest, brightest) - darkest
        return np.asarray(spread * (1 + _NOISE_GROWTH * lighter[:, None]))

    ground, noise = _thinned(np.digitize(brightness, levels)), noise_at(brightness)
    gain, offset = _best_pair(scene[ground], reference[ground], noise[ground])
    distances = np.mean(((scene * gain + offset - reference) / noise) ** 2, axis=1)
    core = ground & (distances <= np.quantile(distances[ground], _CORE_SHARE))
    for done in range(_ROUNDS):
        if done >= _GROWING_ROUNDS:
            gain, offset = _line(scene[core], reference[core])
        matched = scene * gain + offset
        # Of both scenes: choosing pixels by the brightness of one would bias the gain.
        brightness = ((matched + reference) / (2 * spread)).mean(axis=1)
        noise = noise_at(brightness)
        left = (matched - reference) / noise
        usual = np.maximum(np.median(np.abs(left[core]), axis=0), _LEAST_NOISE)
        distances = np.mean((left / usual) ** 2, axis=1)
        limit = _REACH**2 * max(np.median(distances[core]), 1.0)
        unchanged = distances <= limit
        before, core = core, _thinned(np.digitize(brightness, levels), unchanged)
        if done >= _GROWING_ROUNDS and np.mean(before != core) < _SETTLED:
            break
    varied = np.maximum(reference[core].std(axis=0), _LEAST_NOISE * spread)
    misfit = float(np.median((matched - reference)[core].std(axis=0) / varied))
    return Radiometry(gain, offset, unchanged, float(unchanged[ground].mean()), misfit)


def _thinned(levels: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """(n,): the pixels to fit. A sea that fills the scene fixes no gain, so few of it are taken."""
    among = np.broadcast_to(among, levels.shape)
    counts = np.bincount(levels, among)
    most = max(counts.sum() / _LEVELS, LEAST_PIXELS)
    draws = np.random.default_rng(0).random(len(levels))
    return np.asarray(among & (draws * counts[levels] < most))


def _spread(spectra: np.ndarray) -> np.ndarray:
    """(bands,): the mean distance from the median, which cloud inflates less than a deviation."""
    spread = np.abs(spectra - np.median(spectra, axis=0)).mean(axis=0)
    return np.where(spread > 0, spread, 1.0)


def _best_pair(
    scene: np.ndarray, reference: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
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
        left = (scene * gain + offset - reference) / (noise * np.sqrt(gain))
        # The logarithm rewards each close fit, and hardly minds how far off the others are.
        costs.append(np.log(np.mean(left**2, axis=1) + _LEAST_NOISE**2).mean())
    best = int(np.argmin(costs))
    return gains[best], offsets[best]


def _line(scene: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reduced major axis. Both scenes are noisy, so least squares would flatten the gain."""
    ours, theirs = scene.std(axis=0), reference.std(axis=0)
    varies = (np.ptp(scene, axis=0) > 0) & (np.ptp(reference, axis=0) > 0)
    gain = np.divide(theirs, ours, out=np.ones_like(ours), where=varies)
    return gain, reference.mean(axis=0) - gain * scene.mean(axis=0)
