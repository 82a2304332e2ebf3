"""Does the accuracy at check points follow the map, and are the right polygons left undoubted?

A simulated analyst draws where the map is wrong, on scenes whose true classes are known.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from benchmarks.densetruth import FIELD, Footprint, KnownScene
from benchmarks.measure import WORK, table
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.pointdesign import REFERENCE, Draw, Survey
from qsvm_qgis.core.accuracy.survey import Design, allocate
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.doubtful import doubtful_polygons
from qsvm_qgis.core.training.train import train
from qsvm_qgis.geo.mapping.maplayers import MAIN
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.live.checking import Trend
from qsvm_qgis.jobs.live.classlist import ClassList
from qsvm_qgis.jobs.live.learning import train_quick
from qsvm_qgis.jobs.live.scene import LiveScene
from qsvm_qgis.jobs.map import MapRequest, map_raster

# The rule for doubtful polygons was chosen on these. The estimator has nothing to choose.
CHOSEN_ON = {
    "North Carolina": "north_carolina/stack.tif",
    "Slovenia": "slovenia/scene4.tif",
    "Indian Pines": "indian_pines/scene.tif",
    "Denmark": "denmark_crops/scene.tif",
    "Town": "aerial/flair_town/scene.tif",
    "Swiss drone": "aerial/swiss_drone/scene.tif",
    "Creek": "aerial/dubai_creek/scene.tif",
}
OTHERS = {
    "Potsdam, EnMAP": "potsdam_enmap/scene.tif",
    "Gewata": "gewata_landsat/scene.tif",
    "Korea": "korea_paddy_dec/scene.tif",
    "Vineyard": "aerial/flair_vineyard/scene.tif",
    "Potsdam, aerial": "aerial/isprs_potsdam/scene.tif",
    "LoveDA": "aerial/loveda_1/scene.tif",
    "WeedMap": "aerial/weedmap/scene.tif",
}
SEEDS, POINTS, FIRST, ROUNDS, IDLE_CLICKS = range(20), 100, 3, 3, 2
DRAWS = 50  # further samples of each map: 20 alone tell a coverage only to ±10
DOUBT_SEEDS, POLYGONS, WRONG = range(100, 200), 8, 2
LEAST_SHARE = 0.005  # of a scene: the analyst starts without the smaller classes
FOLDER = WORK / "checking"


class Map(NamedTuple):
    """What the panel said of one map, beside the truth. A change is 0 if none was announced."""

    true: float
    shown: float
    is_covered: bool
    simple_coverage: float
    stratified_coverage: float
    change: float
    true_change: float


def main() -> None:
    print_doubts()
    print_accuracy({**CHOSEN_ON, **OTHERS})


def print_accuracy(scenes: dict[str, str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    found = []

    def rows() -> Iterator[list[str]]:
        for name, path in scenes.items():
            scene = KnownScene.of(path)
            found.append(np.array([list(maps_of(scene, seed)) for seed in SEEDS], float))
            yield [name, *_summary(found[-1])]
        yield ["All", *_summary(np.concatenate(found))]

    header = ["Scene", "True %, first → last", "Shown", "Covered % (worst round)"]
    table([*header, "In 50 more draws", "Stratified", "Changes with the true sign"], rows())


def _summary(seeds: np.ndarray) -> list[str]:
    maps = Map(*seeds.T)  # (rounds, seeds) each
    announced = maps.change != 0
    true_sign = np.sum(np.sign(maps.change[announced]) == np.sign(maps.true_change[announced]))
    return [
        *(f"{100 * x[0].mean():.0f} → {100 * x[-1].mean():.0f}" for x in (maps.true, maps.shown)),
        *(
            f"{100 * covered.mean():.0f} ({100 * covered.mean(axis=1).min():.0f})"
            for covered in (maps.is_covered, maps.simple_coverage, maps.stratified_coverage)
        ),
        f"{true_sign} of {announced.sum()}",
    ]


def maps_of(scene: KnownScene, seed: int) -> Iterator[Map]:
    """The first map, one after each round of mending, and one after clicks that teach nothing."""
    rng, known, trend = np.random.default_rng(seed), scene.truth > 0, Trend()
    plain = Scene.of(scene.path)
    live, codes = LiveScene(plain.name, plain.source, plain.crs), common_codes(scene)
    patches = [one for code in codes for one in patches_at(scene, scene.truth == code, FIRST, rng)]
    # A point can be answered only where the truth is known.
    pixels = rng.choice(np.argwhere(known), POINTS, replace=False)
    points = FileTable.of(scene.write_points(FOLDER / "points.gpkg", pixels, REFERENCE))
    true = []
    for turn in range(ROUNDS + 2):
        polygons = FileTable.of(scene.write_patches(FOLDER / "polygons.gpkg", patches))
        with gdal_errors():
            trained = train_quick(live, polygons, FIELD, None, None, Progress())
            task, samples = trained.gathered.task, trained.gathered.samples
            # The panel's idle model, but for validation, which changes only its confidence.
            model = train(task, samples, Settings(), Progress(), validate=False).model
            trained = replace(trained, model=model)
            accuracy = trained.accuracy(points, ClassList(), Progress())
        map_raster(
            MapRequest(plain, trained.model, {MAIN: FOLDER / "map.tif"}, trained_on=True),
            Progress(),
        )
        mapped = gdal.Open(str(FOLDER / "map.tif")).ReadAsArray()
        right = mapped == scene.truth
        assert np.array_equal(accuracy.right, right[tuple(pixels.T)])
        true.append(right[known].mean())
        if turn == 0:
            simple, stratified = draws_of(known[known], rng), draws_of(mapped[known], rng)
        trend.add(accuracy, is_new_map=True)
        latest, overall = trend.changes(accuracy)
        yield Map(
            true[-1],
            accuracy.value,
            covers(accuracy, true[-1]),
            coverage(simple, right[known]),
            coverage(stratified, right[known]),
            latest if latest else overall,
            true[-1] - (true[-2] if latest else true[0]),
        )
        if turn < ROUNDS:
            patches += patches_at(scene, known & ~right, len(codes), rng)
        else:
            patches += patches_at(scene, known & right, IDLE_CLICKS, rng)


def covers(accuracy: MapAccuracy, true: float) -> bool:
    low, high = accuracy.interval()
    return low <= true <= high


def draws_of(strata: np.ndarray, rng: np.random.Generator) -> list[tuple[Survey, np.ndarray]]:
    """Samples as Create validation points draws them, each with its indices among `strata`."""
    members = [np.flatnonzero(strata == code) for code in np.unique(strata)]
    sizes, every = np.array([len(own) for own in members]), np.ones(POINTS, bool)
    counts = allocate(sizes, POINTS)
    design = Design(np.repeat(np.arange(len(sizes)), counts), np.ones(POINTS), 1.0 * sizes)
    survey, draws = Draw(np.arange(1, POINTS + 1), design).survey(every, every), []
    for _ in range(DRAWS):
        drawn = [rng.choice(own, n, replace=False) for own, n in zip(members, counts, strict=True)]
        draws.append((survey, np.concatenate(drawn)))
    return draws


def coverage(draws: list[tuple[Survey, np.ndarray]], right: np.ndarray) -> float:
    every, true = np.ones(POINTS, bool), right.mean()
    found = (MapAccuracy(survey, (), 0, every, right[indices]) for survey, indices in draws)
    return float(np.mean([covers(accuracy, true) for accuracy in found]))


def print_doubts() -> None:
    def rows() -> Iterator[list[str]]:
        for title, scenes in (("that chose the rule", CHOSEN_ON), ("that did not", OTHERS)):
            shares = {name: doubted(KnownScene.of(path)) for name, path in scenes.items()}
            shares[f"**Mean of the scenes {title}**"] = np.mean(list(shares.values()), axis=0)
            yield from ([name, *(f"{100 * x:.1f}" for x in pair)] for name, pair in shares.items())

    table(["Doubted, %", "Right polygons", "Wrong polygons"], rows())


def doubted(scene: KnownScene) -> np.ndarray:
    """The shares of the right and of the wrong polygons."""
    codes, shares = common_codes(scene), []
    for seed in DOUBT_SEEDS:
        rng = np.random.default_rng(seed)
        patches = [
            x for code in codes for x in patches_at(scene, scene.truth == code, POLYGONS, rng)
        ]
        labels = np.repeat(np.arange(len(codes)), POLYGONS)
        wrong = rng.choice(len(labels), WRONG, replace=False)
        labels[wrong] = (labels[wrong] + rng.integers(1, len(codes), WRONG)) % len(codes)
        spectra = np.vstack([scene.values[:, rows, columns].T for rows, columns in patches])
        origin = np.repeat(np.arange(len(patches)), [len(rows) for rows, _ in patches])
        samples = Samples(spectra, labels[origin], groups=origin, origin=origin)
        found = [doubt.origin for doubt in doubtful_polygons(samples)]
        is_doubted = np.isin(np.arange(len(patches)), found)
        shares.append((np.delete(is_doubted, wrong).mean(), is_doubted[wrong].mean()))
    return np.mean(shares, axis=0)


def common_codes(scene: KnownScene) -> list[int]:
    counts = np.bincount(scene.truth.ravel())
    return [code for code in scene.codes if counts[code] >= LEAST_SHARE * counts[1:].sum()]


def patches_at(
    scene: KnownScene, where: np.ndarray, count: int, rng: np.random.Generator
) -> list[Footprint]:
    """Around random pixels: 3 × 3 pixels, or 9 × 9 in an aerial scene."""
    reach = 4 if "aerial" in scene.path.parts else 1
    centres = rng.choice(np.flatnonzero(where), count, replace=False)
    return [scene.patch(*divmod(centre, where.shape[1]), reach) for centre in centres.tolist()]
