"""The accuracy by pixel of `joint`'s compact kernel, beside the whole kernel's at that C and γ.

The whole kernel is that of `classical`. Samples are patches of 3 × 3 pixels, and the test pixels
are those of the scene's truth that lie more than two pixels from any patch.
"""

import csv
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import data
from benchmarks.accuracy import SCENES
from benchmarks.densetruth import KnownScene
from benchmarks.measure import table
from qsvm_qgis.core import QSVC

GROUND_BANDS = [1, 2, 3, 4, 5, 6, 7, 8, 11, 12]  # of Sentinel-2's 13, as training picks them
SERIES = "slovenia/ndvi_series_unmasked.tif"
TABLES = {  # the file, its column of labels, and the place of its first band
    "AlphaEarth": ("alphaearth/points.csv", "class", 4),
    "Mato Grosso": ("mato_grosso/series.csv", "label", 4),
}
SEEDS, MOST_TESTED = range(5), 20_000


class Split(NamedTuple):
    spectra: np.ndarray
    target: np.ndarray
    groups: np.ndarray | None
    test_spectra: np.ndarray
    test_target: np.ndarray


def main() -> None:
    header = [
        "Case",
        "Centres",
        "Whole kernel",
        "Compact, points more",
        "Worst seed",
        "In mean F1",
    ]
    table(header, (_row(*case) for case in _cases()))
    table(header, (_row(*case) for case in _wide_cases()))


def scene_split(name: str, patches: int, seed: int = 0, bands: int = 0, classes: int = 99) -> Split:
    """`patches` for each of the commonest `classes`; `bands` bins a hyperspectral scene."""
    scene = KnownScene.of(SERIES if name == "Slovenia's NDVI" else SCENES[name])
    values = scene.values[GROUND_BANDS] if name == "Slovenia" else scene.values
    if bands:
        values = np.array([part.mean(axis=0) for part in np.array_split(values, bands)])
    kept = sorted(scene.codes, key=lambda code: -np.sum(scene.truth == code))[:classes]
    truth = scene.truth * np.isin(scene.truth, kept)
    scene = replace(scene, truth=truth)
    drawn, groups = scene.drawn(patches, seed), np.zeros(truth.shape, int)
    for number, patch in enumerate(drawn, 1):
        groups[patch] = number
    far = np.random.default_rng(seed).permutation(np.argwhere(scene.scored(drawn)))
    spectra, seen, tested = values.transpose(1, 2, 0), groups > 0, tuple(far[:MOST_TESTED].T)
    return Split(spectra[seen], truth[seen], groups[seen], spectra[tested], truth[tested])


def statlog_split(columns: slice) -> Split:
    spectra, labels, test_spectra, test_labels = data.statlog()
    return Split(spectra[:, columns], labels, None, test_spectra[:, columns], test_labels)


def table_split(name: str, seed: int = 0) -> Split:
    """Half of a table's places train, and the other half test."""
    path, label, first_band = TABLES[name]
    with data.path(path).open() as file:
        header, *lines = csv.reader(file)
    rows = np.array(lines)
    spectra, labels = rows[:, first_band:].astype(np.float32), rows[:, header.index(label)]
    where = rows[:, [header.index("longitude"), header.index("latitude")]]
    places = np.unique(where, axis=0, return_inverse=True)[1].ravel()
    seen = np.random.default_rng(seed).permutation(places.max() + 1)[places] % 2 == 0
    return Split(spectra[seen], labels[seen], places[seen], spectra[~seen], labels[~seen])


def _cases() -> Iterator[tuple[str, list[Split]]]:
    for name in SCENES:
        bands = 10 if name in ("Indian Pines", "Potsdam") else 0
        for patches in (5, 30):
            label = f"{name}{' in 10 bands' if bands else ''}, {patches} patches a class"
            yield label, [scene_split(name, patches, seed, bands) for seed in SEEDS]
    yield "Statlog's centre pixel", [statlog_split(slice(16, 20))]
    yield "Statlog's middle row", [statlog_split(slice(12, 24))]
    yield "Statlog", [statlog_split(slice(None))]


def _wide_cases() -> Iterator[tuple[str, list[Split]]]:
    """The constants were chosen on Indian Pines and AlphaEarth, and not on the others."""
    for name in ("Indian Pines", "AlphaEarth", "Potsdam", "Slovenia's NDVI", "Mato Grosso"):
        if name in TABLES:
            yield name, [table_split(name, seed) for seed in SEEDS]
            continue
        for patches in (5, 30):
            splits = [scene_split(name, patches, seed) for seed in SEEDS]
            yield f"{name}, {patches} patches a class", splits


def _row(name: str, splits: list[Split]) -> list[str]:
    figures, centres = [], []
    for split in splits:
        ours = QSVC(validate=False).fit(*split[:3])
        whole = QSVC(method="classical", C=ours.C_, gamma=ours.gamma_, validate=False)
        for fitted in (ours, whole.fit(*split[:3])):
            guesses, truth = fitted.predict(split.test_spectra), split.test_target
            figures.append([np.mean(guesses == truth), f1_score(truth, guesses, average="macro")])
        centres.append(ours.model_.about["hyperparameters"]["centres"] or "whole")
    compact, reference = 100 * np.array(figures[::2]), 100 * np.array(figures[1::2])
    gains = compact - reference
    return [
        name,
        ", ".join(map(str, centres)),
        f"{reference[:, 0].mean():.1f}%",
        *(f"{gain:+.1f}" for gain in (gains[:, 0].mean(), gains[:, 0].min(), gains[:, 1].mean())),
    ]
