"""Change on real pairs: Update map beside reusing the model and retraining, and its speed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
from osgeo import gdal
from scipy import ndimage

from benchmarks import data, tile
from benchmarks.measure import WORK, qsvm, table
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.labeltable import FIELD, LabelTable
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import SampleRequest
from qsvm_qgis.jobs.map import MapOptions, MapRequest, map_raster
from qsvm_qgis.jobs.prepare.series import StackDatesRequest, stack_dates
from qsvm_qgis.jobs.results.update import UpdateRequest, update_map
from qsvm_qgis.jobs.train import TrainRequest, train_model

SEEDS, SQUARES = range(10, 13), 5
MAP, NODATA = WORK / "map.tif", 255
# Rough ratios of a burn's and of bare soil's reflectance to a forest's, in Sentinel-2's 13 bands.
NEW_COVERS = np.array(
    [
        [1, 1.05, 1, 1.5, 1, 0.5, 0.42, 0.4, 0.4, 0.5, 1, 1.2, 2.3],
        [1.2, 1.4, 1.7, 3, 2.2, 1.1, 0.95, 0.9, 0.9, 1, 1, 2.2, 3.5],
    ]
)
# The places among those of the bands of each later scene.
SENTINEL_BANDS = {
    "Slovenia, 2017 to one scene": list(range(13)),
    "Pará": [7, 11, 12],
    "Amazon": [4, 5, 6, 11, 12],
    "North Carolina": [7, 11, 12],
}


@dataclass(frozen=True)
class Pair:
    """Two views of ground that is taken as unchanged. `side` is that of a planted square."""

    name: str
    earlier: Path
    later: Path
    labels: Path
    field: str = FIELD
    side: int = 10
    same_bands: bool = False


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    header = ["False change / found, %", "Model reused", "Retrained", "Update map", "Its worst"]
    every = list(pairs())
    table(header, map(compared, every))
    header = ["False change / found, %", "A burn", "Bare soil"]
    table(header, (new_covers(pair) for pair in every if pair.name in SENTINEL_BANDS))
    table(["From the reference map", "Another class, %", "Unclassified, %"], from_reference_maps())
    table(["False change / found, %", "TEXTURE=off", "With texture"], orthophotos())
    table(["A Sentinel-2 tile", "Seconds", "Peak MB"], speed())


def pairs() -> Iterator[Pair]:
    source, parcels = data.path("slovenia/ndvi_series.tif"), data.path("slovenia/LULC.gpkg")
    years = {year: WORK / f"slovenia_{year}.tif" for year in (2016, 2017)}
    for year, path in years.items():
        span = {"start": f"{year}-01-01", "end": f"{year}-12-31"}
        stack_dates(StackDatesRequest((RasterSource(str(source)),), **span), path, Progress())
    series, clear = gdal.Open(str(source)), {}
    for number in range(1, series.RasterCount + 1):
        band = series.GetRasterBand(number)
        if np.isfinite(band.ReadAsArray()).all():
            clear[number] = date.fromisoformat(band.GetDescription()[5:15]).month
    seasons = {
        name: _bands(source, [number for number, month in clear.items() if month in months][:5])
        for name, months in (("spring", (4, 5, 6)), ("autumn", (9, 10, 11)))
    }
    opposite = {
        name: _bands(source, [number for number, month in clear.items() if month in months][:7])
        for name, months in (("summer", (7, 8)), ("winter", (12, 1)))
    }
    for views in (years, seasons, opposite):
        for (first, earlier), (second, later) in (views.items(), reversed(views.items())):
            yield Pair(
                f"Slovenia, {first} to {second}", earlier, later, parcels, "LULC_ID", 10, True
            )
    scene = data.path("slovenia/scene4.tif")
    yield Pair("Slovenia, 2017 to one scene", years[2017], scene, parcels, "LULC_ID")
    for name, folder, file, labels, field, first, second, side in (
        (
            "Mato Grosso, half a year on",
            "mato_grosso",
            "scene",
            "truth.tif",
            FIELD,
            range(1, 67),
            range(73, 139),
            3,
        ),
        ("Pará", "para_landsat5", "lsat", "training.gpkg", "class", (1, 2, 3), (4, 5, 7), 10),
        (
            "Amazon",
            "amazon_sentinel2",
            "sen2",
            "training.gpkg",
            "class",
            (2, 3, 4, 8),
            (5, 6, 7, 11, 12),
            10,
        ),
        (
            "North Carolina",
            "north_carolina",
            "stack",
            "landsat96_polygons.shp",
            "id",
            (1, 2, 3),
            (4, 5, 6),
            10,
        ),
    ):
        views = (_bands(data.path(f"{folder}/{file}.tif"), own) for own in (first, second))
        yield Pair(name, *views, data.path(f"{folder}/{labels}"), field, side)


def _bands(source: Path, numbers) -> Path:
    """Without their names, so that a model of as many bands takes them in order."""
    path = WORK / f"{source.parent.name}_{numbers[0]}_{len(numbers)}.tif"
    with gdal.Translate(str(path), str(source), bandList=list(numbers)) as copy:
        for number in range(1, copy.RasterCount + 1):
            copy.GetRasterBand(number).SetDescription("")
            copy.GetRasterBand(number).SetMetadata({})
    return path


def compared(pair: Pair) -> list[str]:
    earlier = WORK / "earlier.tif"
    model = _trained(pair, pair.earlier, earlier)
    before, figures, stops = _read(earlier), [], 0
    for seed in SEEDS:
        scene, planted, new_class = _planted(pair, before, seed)
        maps = []
        if pair.same_bands:
            try:
                map_raster(MapRequest(Scene.of(scene), model, {"main": MAP}), Progress())
            except InputError:
                stops += 1
                unchecked = MapOptions(skip_range_check=True)
                map_raster(MapRequest(Scene.of(scene), model, {"main": MAP}, unchecked), Progress())
            maps.append(_read(MAP))
        _trained(pair, scene, MAP)
        maps.append(_read(MAP))
        update_map(UpdateRequest(Scene.of(scene), Scene.of(earlier), {"main": MAP}), Progress())
        maps.append(_read(MAP))
        stable = ~planted & (before < NODATA - 1) & (maps[-1] != NODATA)
        figures.append(
            [((m != before)[stable].mean(), (m == new_class)[planted].mean()) for m in maps]
        )
    percent = 100 * np.array(figures)
    worst = percent[:, -1, 0].max(), percent[:, -1, 1].min()
    cells = [f"{false:.1f} / {found:.0f}" for false, found in (*percent.mean(axis=0), worst)]
    reused = f"{cells[0]}, stopped {stops} of {len(SEEDS)}" if pair.same_bands else "–"
    return [pair.name, reused, *cells[-3:]]


def new_covers(pair: Pair) -> list[str]:
    """Found is any other class, or unclassified."""
    earlier, cells = WORK / "earlier.tif", []
    _trained(pair, pair.earlier, earlier)
    before = _read(earlier)
    for ratios in NEW_COVERS[:, SENTINEL_BANDS[pair.name]]:
        figures = []
        for seed in SEEDS:
            scene, planted, _ = _planted(pair, before, seed, ratios)
            update_map(UpdateRequest(Scene.of(scene), Scene.of(earlier), {"main": MAP}), Progress())
            after = _read(MAP)
            stable = ~planted & (before < NODATA - 1) & (after != NODATA)
            figures.append([(after != before)[where].mean() for where in (stable, planted)])
        cells.append("{:.1f} / {:.0f}".format(*100 * np.mean(figures, axis=0)))
    return [pair.name, *cells]


def _trained(pair: Pair, scene: Path, output: Path) -> Model:
    if pair.field == FIELD:
        labels = LabelTable.of("truth", RasterSource(str(pair.labels)), Progress())
    else:
        labels = FileTable.of(pair.labels)
    samples = SampleRequest(labels, pair.field, Scene.of(scene), ignore_values=("0",))
    return train_model(TrainRequest(samples, maps={"main": output}), Progress()).training.model


def _planted(
    pair: Pair, before: np.ndarray, seed: int, ratios: np.ndarray | None = None
) -> tuple[Path, np.ndarray, int]:
    """The later scene, with squares of the map's second class copied into its commonest.

    With `ratios` (bands,), the squares keep their own values, times these.
    """
    rng, path = np.random.default_rng(seed), WORK / "planted.tif"
    with gdal.Translate(str(path), str(pair.later)) as scene:
        values, planted = scene.ReadAsArray(), np.zeros(before.shape, bool)
        has_data = scene.GetRasterBand(scene.RasterCount).GetMaskBand().ReadAsArray() > 0
        old, new = np.argsort(-np.bincount(before[before < NODATA - 1]))[:2]

        def square(within: np.ndarray) -> tuple[slice, slice]:
            cover = ndimage.uniform_filter(1.0 * (within & has_data), pair.side, mode="constant")
            top, left = rng.choice(np.argwhere(cover > cover.max() - 1e-6)) - pair.side // 2
            return np.s_[top : top + pair.side, left : left + pair.side]

        for _ in range(SQUARES):
            target = square((before == old) & ~planted)
            source = values[(..., *(square(before == new) if ratios is None else target))]
            values[(..., *target)] = source if ratios is None else source * ratios[:, None, None]
            planted[target] = True
        scene.WriteArray(values)
    return path, planted, new


def _read(path: Path) -> np.ndarray:
    return gdal.Open(str(path)).ReadAsArray()


def orthophotos() -> Iterator[list[str]]:
    """Each beside its reference map, with squares of a tenth of its side planted."""
    for name in ("flair_vineyard", "swiss_drone", "dubai_creek"):
        photo, earlier = data.path(f"aerial/{name}/scene.tif"), WORK / "earlier.tif"
        gdal.Translate(str(earlier), str(photo.with_name("truth.tif")), noData=0).Close()
        before = np.where(_read(earlier) > 0, _read(earlier), NODATA)
        pair = Pair(name, photo, photo, earlier, side=len(before) // 10)
        scene, planted, new_class = _planted(pair, before, SEEDS[0])
        cells = []
        for texture in ("off", "auto"):
            request = UpdateRequest(Scene.of(scene), Scene.of(earlier), {"main": MAP})
            update_map(replace(request, texture=texture), Progress())
            after, stable = _read(MAP), ~planted & (before != NODATA)
            false, found = (after != before)[stable].mean(), (after == new_class)[planted].mean()
            cells.append(f"{100 * false:.1f} / {100 * found:.0f}")
        yield [name, *cells]


def from_reference_maps() -> Iterator[list[str]]:
    """Each scene beside its own reference map, so that all change is false."""
    for folder in (
        "indian_pines",
        "potsdam_enmap",
        "aerial/flair_town",
        "denmark_crops",
        "gewata_landsat",
        "korea_paddy_dec",
    ):
        scene, truth = (data.path(f"{folder}/{name}.tif") for name in ("scene", "truth"))
        update_map(UpdateRequest(Scene.of(scene), Scene.of(truth), {"main": MAP}), Progress())
        before, after = _read(truth), _read(MAP)
        known, lost = (before > 0) & (after != NODATA), after == NODATA - 1
        moved = (before != after) & ~lost
        yield [folder, *(f"{100 * pixels[known].mean():.1f}" for pixels in (moved, lost))]


def speed() -> Iterator[list[str]]:
    model, earlier = WORK / "sentinel.qsvm", WORK / "sentinel_map.tif"
    small = data.noisy_scene("sentinel", tile.SOURCE, None, tile.GAIN, tile.BANDS)
    given = {"SAMPLES": data.path("slovenia/LULC.gpkg"), "FIELD": "LULC_ID", "IGNORE_VALUES": 0}
    qsvm("trainclassifier", INPUT=small, **given, OUTPUT_MODEL=model)
    size = (tile.SIDE, tile.SIDE)
    scene = data.noisy_scene("sentinel_tile", tile.SOURCE, size, tile.GAIN, tile.BANDS)
    for name, timing in (
        ("Classify raster", qsvm("classifyraster", INPUT=scene, MODEL=model, OUTPUT=earlier)),
        ("Update map", qsvm("updatemap", INPUT=scene, MAP=earlier, OUTPUT=MAP)),
    ):
        yield [name, f"{timing.seconds:.1f}", f"{timing.megabytes:.0f}"]
    scene.unlink()  # 2.4 GB
