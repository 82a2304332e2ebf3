"""Aerial and drone images, with and without texture, beside two random forests."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

from benchmarks.accuracy import DRAWN, Run, guided, runner, trained
from benchmarks.densetruth import Footprint, KnownScene
from benchmarks.measure import table

# The constants of texture were chosen on the first group alone.
GROUPS = {
    "Chose the constants": ("flair_town", "isprs_potsdam", "loveda_1", "weedmap"),
    "Did not": ("flair_vineyard", "swiss_drone", "dubai_creek"),
}
MAPS = ("Forest", "Forest on filters", "TEXTURE=off", "Drawn", "Guided")
SEEDS = range(3)
_SCORED = 50_000  # random pixels: they give an accuracy to a fifth of a point
_SIGMAS = (1.0, 1.6, 3.5, 5.0)  # of the filters, in pixels


def main() -> None:
    table(["Errors, of the forest's / mean F1, %", *MAPS], rows(runner()))


def known_scene(name: str) -> KnownScene:
    return KnownScene.of(f"aerial/{name}/scene.tif", reach=4, least_share=0.005)


def rows(run: Run) -> Iterator[list[str]]:
    def row(label: str, figures: np.ndarray) -> list[str]:
        return [label, *(f"{100 * share:.0f} / {100 * f1:.0f}" for share, f1 in figures)]

    found = {}
    for group, names in GROUPS.items():
        for name in names:
            found[name] = measured(run, known_scene(name))
            yield row(name, found[name])
        yield row(f"*{group}*", np.mean([found[name] for name in names], axis=0))
    yield row("**All**", np.mean(list(found.values()), axis=0))


def measured(run: Run, scene: KnownScene) -> np.ndarray:
    """For each of `MAPS`: its errors as a share of the forest's, and its mean F1."""
    filters, scores = _filter_bank(scene.values), []
    for seed in SEEDS:
        drawn, suggested = scene.drawn(DRAWN, seed), guided(run, scene, seed)
        scored = scene.scored(drawn + suggested)
        scored &= np.random.default_rng(seed).random(scored.shape) < _SCORED / scored.sum()
        maps = [
            _forest(scene, scene.values, drawn, scored, seed),
            _forest(scene, filters, drawn, scored, seed),
            trained(run, scene, drawn, TEXTURE="off")[0],
            trained(run, scene, drawn)[0],
            trained(run, scene, suggested)[0],
        ]
        scores.append([scene.score(codes, scored) for codes in maps])
    accuracy, f1 = np.mean(scores, axis=0).T
    return np.column_stack([(1 - accuracy) / (1 - accuracy[0]), f1])


def _forest(
    scene: KnownScene, planes: np.ndarray, patches: list[Footprint], scored: np.ndarray, seed: int
) -> np.ndarray:
    """scikit-learn's default forest, at the scored pixels."""
    sampled, codes = scene.sampled(patches), np.zeros_like(scene.truth)
    forest = RandomForestClassifier(random_state=seed)
    forest.fit(planes[:, sampled].T, scene.truth[sampled])
    codes[scored] = forest.predict(planes[:, scored].T)
    return codes


def _filter_bank(values: np.ndarray) -> np.ndarray:
    """Each band, and at each scale its mean, its edges, its curvature and its deviation."""
    planes = list(values)
    for band in values:
        for sigma in _SIGMAS:
            mean = ndimage.gaussian_filter(band, sigma)
            planes += [
                mean,
                ndimage.gaussian_gradient_magnitude(band, sigma),
                ndimage.gaussian_laplace(band, sigma),
                np.sqrt(ndimage.gaussian_filter((band - mean) ** 2, sigma)),
            ]
    return np.array(planes)
