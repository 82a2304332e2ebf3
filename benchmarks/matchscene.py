"""Match scene and the check of a model's fit, on real scenes, shifted, changed and clouded."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from osgeo import gdal

from benchmarks import data
from benchmarks.measure import WORK, qsvm, table
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.map import MapOptions, MapRequest, map_raster
from qsvm_qgis.jobs.prepare.match import MatchRequest, match_scene

SCENES = {
    "North Carolina": ("north_carolina", "stack.tif", "landsat96_polygons.shp", "id"),
    "Pará": ("para_landsat5", "lsat.tif", "training.gpkg", "class"),
    "Amazon": ("amazon_sentinel2", "sen2.tif", "training.gpkg", "class"),
    "Slovenia": ("slovenia", "scene4.tif", "LULC.gpkg", "LULC_ID"),
}
SEEDS = range(5)
NOISE, OFFSET = 0.02, 0.3  # in each band's standard deviations
CHANGED, CLOUDY = 0.2, 0.1


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    header = [
        "Same class, %",
        "Unmatched",
        "Matched",
        "Matched, by pixel",
        "Shift stopped",
        "Shift warned of",
        "False stops",
    ]
    table(header, (_row(name, *files) for name, files in SCENES.items()))
    scene = data.noisy_scene("landsat_16mpx", "north_carolina/stack.tif", (4000, 4000), 64)
    timing = qsvm("matchscene", INPUT=scene, REFERENCE=scene, OUTPUT=WORK / "matched.tif")
    print(f"16 Mpx of 6 bands: {timing.seconds:.1f} s, {timing.megabytes:.0f} MB.\n")


def _row(name: str, folder: str, raster: str, samples: str, field: str) -> list[str]:
    reference, path = data.path(f"{folder}/{raster}"), WORK / "reference.qsvm"
    given = {"SAMPLES": data.path(f"{folder}/{samples}"), "FIELD": field, "IGNORE_VALUES": 0}
    qsvm("trainclassifier", INPUT=reference, **given, OUTPUT_MODEL=path)
    model, matched = load_model(path), WORK / "matched.tif"
    figures, said, alarms = [], [], []
    for seed in SEEDS:
        plain, shifted, unchanged = _later(reference, np.random.default_rng(seed), CHANGED)
        match_scene(MatchRequest(Scene.of(shifted), Scene.of(reference), matched), Progress())
        (expected, alarm), (before, warning) = _map(plain, model), _map(shifted, model)
        after, second_alarm = _map(matched, model)
        by_pixel = _map(matched, model, "off")[0] == _map(plain, model, "off")[0]
        same = (before == expected, after == expected, by_pixel)
        figures.append([100 * agree[unchanged].mean() for agree in same])
        said.append(warning)
        alarms += [alarm == "stop", second_alarm == "stop"]
    spans = (f"{min(column):.1f} to {max(column):.1f}" for column in zip(*figures, strict=True))
    return [
        name,
        *spans,
        said.count("stop"),
        said.count("warning"),
        f"{sum(alarms)} of {len(alarms)}",
    ]


def _later(
    reference: Path, rng: np.random.Generator, share: float
) -> tuple[Path, Path, np.ndarray]:
    """The scene on a later date, without and with a shift, and where its ground is unchanged."""
    source = gdal.Translate("", str(reference), options="-of MEM -unscale -ot Float32")
    values = source.ReadAsArray()
    values[values == source.GetRasterBand(1).GetNoDataValue()] = np.nan
    spread = np.nanstd(values, axis=(1, 2), keepdims=True)
    changed, cloud = (_blobs(values.shape[1:], part, rng) for part in (share, CLOUDY))
    elsewhere = np.roll(values, [side // 3 for side in values.shape[1:]], (1, 2))
    values = np.where(changed > 0, elsewhere, values) + rng.normal(0, NOISE, values.shape) * spread
    values += cloud * (1.5 * np.nanmax(values, axis=(1, 2), keepdims=True) - values)
    gain, offset = rng.uniform(0.85, 1.15, spread.shape), rng.normal(0, OFFSET * spread)
    paths = WORK / "later.tif", WORK / "later_shifted.tif"
    for path, layers in zip(paths, (values, values * gain + offset), strict=True):
        source.WriteArray(layers)
        gdal.Translate(str(path), source, noData="nan").Close()
    return *paths, (changed == 0) & (cloud == 0) & ~np.isnan(values).any(axis=0)


def _blobs(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> np.ndarray:
    """0 outside patches that cover this share of the scene, and up to 1 at their middles."""
    from scipy.ndimage import gaussian_filter

    field = gaussian_filter(rng.normal(size=shape), min(shape) / 20, mode="wrap")
    field = np.maximum(field - np.quantile(field, 1 - share), 0)
    return field / field.max()


def _map(scene: Path, model: Model, smoothing: str = "normal") -> tuple[np.ndarray, str]:
    """The map, and what the checks made of the scene: a stop, a warning or nothing."""
    warnings: list[str] = []
    request = MapRequest(
        Scene.of(scene), model, {"main": WORK / "map.tif"}, MapOptions(smoothing=smoothing)
    )
    try:
        map_raster(request, Progress(warn=warnings.append))
        said = "warning" if "Match scene" in "".join(warnings) else ""
    except InputError:
        said = "stop"
        map_raster(
            replace(request, options=replace(request.options, skip_range_check=True)), Progress()
        )
    return gdal.Open(str(WORK / "map.tif")).ReadAsArray(), said
