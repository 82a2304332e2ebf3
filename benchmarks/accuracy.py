"""The maps that a few small samples give, through the algorithms, beside a random forest's."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from osgeo import gdal
from scipy import ndimage

from benchmarks import data, tile
from benchmarks.densetruth import FIELD, Footprint, KnownScene, calibration_error
from benchmarks.measure import WORK, qsvm, table

SCENES = {
    "North Carolina": "north_carolina/stack.tif",
    "Slovenia": "slovenia/scene4.tif",
    "Indian Pines": "indian_pines/scene.tif",
    "Potsdam": "potsdam_enmap/scene.tif",
}
LATER_SCENES = {
    "Denmark": "denmark_crops/scene.tif",
    "Gewata": "gewata_landsat/scene.tif",
    "Korea": "korea_paddy_dec/scene.tif",
}
SEEDS = range(5)
DRAWN, FIRST, ROUNDS = 5, 2, 3  # patches a class: drawn at random, or else at first and suggested
MAPS = ("Forest", "Forest, 5 × 5 majority", "By pixel", "Drawn", "Guided")
CLUMP_SEEDS, CLUMPS, CLUMP_POINTS, CLUMP_REACH = range(20), 4, 8, 3
FOLDER = WORK / "accuracy"

Run = Callable[..., dict]


def main() -> None:
    run = runner()
    scenes = {name: KnownScene.of(path) for name, path in (SCENES | LATER_SCENES).items()}
    found = {name: measured(run, scene) for name, scene in scenes.items()}
    print_maps(found)
    header = ["Thin cover, %", "Share of the scene", "By pixel", "Smoothed", "Gain"]
    table(header, thin_rows(scenes, found))
    print_weeds(run)
    table(["Errors, of the forest's", "Default", "TEXTURE=on"], texture_rows(run, scenes, found))
    table(["Indian Pines, accuracy %", "By pixel", "Default", "NEIGHBOURHOOD"], splits(run))
    header = ["Clumps of points", "Reported %", "Its lower end", "True", "Seeds that reach down"]
    table(header, (clumped(run, name) for name in list(SCENES)[:2]))
    print(f"Suggest samples on a Sentinel-2 tile: {seconds_to_suggest(tile.SIDE):.1f} s.")


def texture_rows(
    run: Run, scenes: dict[str, KnownScene], found: dict[str, dict[str, np.ndarray]]
) -> Iterator[list[str]]:
    shares = {}
    for name, scene in scenes.items():
        textured = []
        for seed in SEEDS:
            patches = scene.drawn(DRAWN, seed)
            codes = trained(run, scene, patches, TEXTURE="on")[0]
            textured.append(scene.score(codes, scene.scored(patches))[0])
        forest, default = (found[name][kind][:, 0].mean() for kind in ("Forest", "Drawn"))
        shares[name] = (1 - np.array([default, np.mean(textured)])) / (1 - forest)
    shares["The first four"] = np.mean([shares[name] for name in SCENES], axis=0)
    shares["The last three"] = np.mean([shares[name] for name in LATER_SCENES], axis=0)
    return ([name, *(f"{share:.1%}" for share in own)] for name, own in shares.items())


def seconds_to_suggest(side: int) -> float:
    scene = data.noisy_scene("suggest", tile.SOURCE, (side, side), tile.GAIN, tile.BANDS)
    given = {"SAMPLES": data.path("slovenia/LULC.gpkg"), "FIELD": "LULC_ID", "IGNORE_VALUES": 0}
    timing = qsvm("suggestsamples", 3, INPUT=scene, OUTPUT=FOLDER / "sites.gpkg", **given)
    scene.unlink()  # 2.4 GB
    return timing.seconds


def runner() -> Run:
    from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

    from qsvm_qgis import classFactory

    FOLDER.mkdir(parents=True, exist_ok=True)
    application, plugin = QgsApplication([], False), classFactory(None)
    application.initQgis()
    plugin.initProcessing()

    def run(name: str, **parameters: object) -> dict:
        algorithm = application.processingRegistry().createAlgorithmById(f"qsvm:{name}")
        given = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
        return algorithm.run(given, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)[0]

    run.plugin = plugin  # the provider lives as long as the plugin does
    return run


def mapped(
    run: Run, name: str, scene: Path, **given: object
) -> tuple[np.ndarray, np.ndarray, dict]:
    """The codes, their confidence and the results."""
    paths = {"OUTPUT": FOLDER / "map.tif", "OUTPUT_CONFIDENCE": FOLDER / "confidence.tif"}
    model = {"OUTPUT_MODEL" if name == "trainclassifier" else "MODEL": FOLDER / "model.qsvm"}
    results = run(name, INPUT=scene, **paths, **model, **given)
    codes, confidence = (gdal.Open(str(path)).ReadAsArray() for path in paths.values())
    return codes, confidence, results


def trained(
    run: Run, scene: KnownScene, patches: list[Footprint], **given: object
) -> tuple[np.ndarray, np.ndarray, dict]:
    samples = scene.write_patches(FOLDER / "samples.gpkg", patches)
    return mapped(run, "trainclassifier", scene.path, SAMPLES=samples, FIELD=FIELD, **given)


def guided(run: Run, scene: KnownScene, seed: int, **given: object) -> list[Footprint]:
    patches, mask = scene.drawn(FIRST, seed), scene.write_mask(FOLDER / "known.tif")
    given |= {"INPUT": scene.path, "FIELD": FIELD, "COUNT": len(scene.codes), "MASK": mask}
    for _ in range(ROUNDS):
        samples = scene.write_patches(FOLDER / "samples.gpkg", patches)
        run("suggestsamples", SAMPLES=samples, OUTPUT=FOLDER / "sites.gpkg", **given)
        patches += scene.at_sites(FOLDER / "sites.gpkg")
    return patches


def measured(
    run: Run, scene: KnownScene, seeds: range = SEEDS, **given: object
) -> dict[str, np.ndarray]:
    """For each of `MAPS`, a row a seed: accuracy and mean F1.

    Ours also have the calibration error, and the accuracy on thin cover.

    given: further parameters of Train classifier and Suggest samples
    """
    rows = defaultdict(list)
    for seed in seeds:
        patches = scene.drawn(DRAWN, seed)
        scored = scene.scored(patches)
        for name, codes in zip(MAPS, scene.forest(scene.sampled(patches), seed), strict=False):
            rows[name].append(scene.score(codes, scored))
        ours = {
            "Drawn": (scored, trained(run, scene, patches, **given)),
            "By pixel": (scored, mapped(run, "classifyraster", scene.path, SMOOTHING="off")),
        }
        patches = guided(run, scene, seed, **given)
        ours["Guided"] = scene.scored(patches), trained(run, scene, patches, **given)
        for name, (scored, (codes, confidence, _)) in ours.items():
            error = calibration_error(confidence[scored], (codes == scene.truth)[scored])
            on_thin = np.mean((codes == scene.truth)[scored & scene.thin])
            rows[name].append((*scene.score(codes, scored), error, on_thin))
    return {name: np.array(rows[name]) for name in MAPS}


def print_maps(found: dict[str, dict[str, np.ndarray]]) -> None:
    means = {name: [100 * maps[m].mean(axis=0) for m in MAPS] for name, maps in found.items()}
    rows = [[name, *(f"{m[0]:.1f} / {m[1]:.1f}" for m in row)] for name, row in means.items()]
    errors = 100 - np.array([[each[0] for each in row] for row in means.values()])
    ratios, first = errors / errors[:, :1], len(SCENES)
    groups = {"the first four": ratios[:first], "the last three": ratios[first:], "all": ratios}
    for label, group in groups.items():
        rows.append(
            [f"Errors, of the forest's: {label}", *(f"{x:.1%}" for x in group.mean(axis=0))]
        )
    rows.append(["The worst scene", *(f"{x:.1%}" for x in ratios.max(axis=0))])
    table(["Accuracy / mean F1, %", *MAPS], rows)
    table(
        ["Calibration error, points: mean (worst seed)", *MAPS[2:]],
        (
            [name, *(f"{(e := 100 * maps[m][:, 2]).mean():.1f} ({e.max():.1f})" for m in MAPS[2:])]
            for name, maps in found.items()
        ),
    )


def thin_rows(
    scenes: dict[str, KnownScene], found: dict[str, dict[str, np.ndarray]]
) -> Iterator[list[str]]:
    rows = {}
    for name, scene in scenes.items():
        by_pixel, smoothed = (found[name][each][:, 3].mean() for each in ("By pixel", "Drawn"))
        rows[name] = [scene.thin[scene.truth > 0].mean(), by_pixel, smoothed, smoothed - by_pixel]
    rows["Mean"] = list(np.mean(list(rows.values()), axis=0))
    return ([name, *(f"{100 * x:.1f}" for x in row)] for name, row in rows.items())


def print_weeds(run: Run) -> None:
    """A weed is found if any pixel of it is mapped as one. Weeds are the rarest class."""
    scene, found = KnownScene.of("aerial/weedmap/scene.tif", reach=4, least_share=0.005), []
    weed = min(scene.codes, key=lambda code: np.count_nonzero(scene.truth == code))
    plants, count = ndimage.label(scene.truth == weed, np.ones((3, 3)))
    for seed in SEEDS:
        smoothed = trained(run, scene, scene.drawn(DRAWN, seed), TEXTURE="off")[0]
        by_pixel = mapped(run, "classifyraster", scene.path, SMOOTHING="off")[0]
        hits = (np.unique(plants[codes == weed]) for codes in (by_pixel, smoothed))
        found.append([np.count_nonzero(each) for each in hits])
    means = np.mean(found, axis=0)
    print(
        f"Of WeedMap's {count} weeds, {means[0]:.0f} are found by pixel, {means[1]:.0f} smoothed."
    )


def splits(run: Run) -> Iterator[list[str]]:
    scene = data.path(SCENES["Indian Pines"])
    for split in ("fixed695", "disjoint"):
        labels = data.path(f"indian_pines/{split}_train.tif")
        truth = gdal.Open(str(data.path(f"indian_pines/{split}_test.tif"))).ReadAsArray()
        default = mapped(run, "trainclassifier", scene, LABELS=labels)[0]
        by_pixel = mapped(run, "classifyraster", scene, SMOOTHING="off")[0]
        asked = mapped(run, "trainclassifier", scene, LABELS=labels, NEIGHBOURHOOD=True)[0]
        shares = (np.mean((codes == truth)[truth > 0]) for codes in (by_pixel, default, asked))
        yield [split, *(f"{100 * share:.1f}" for share in shares)]


def clumped(run: Run, name: str) -> list[str]:
    """Does the reported interval reach down to the map's accuracy, from samples in clumps?"""
    scene, rows = KnownScene.of(SCENES[name]), []
    for seed in CLUMP_SEEDS:
        rng, points = np.random.default_rng(seed), list[Footprint]()
        for code in scene.codes:
            own = np.argwhere(scene.truth == code)
            for centre in rng.permutation(own)[:CLUMPS]:
                near = own[np.abs(own - centre).max(axis=1) <= CLUMP_REACH]
                points += [(at[:1], at[1:]) for at in rng.permutation(near)[:CLUMP_POINTS]]
        codes, _, results = trained(run, scene, points)
        true = scene.score(codes, scene.scored(points))[0]
        rows.append((results["OVERALL_ACCURACY"], results["ACCURACY_LOW"], true))
    reached = f"{sum(low <= true for _, low, true in rows)} of {len(rows)}"
    return [name, *(f"{100 * mean:.0f}" for mean in np.mean(rows, axis=0)), reached]
