"""Stack dates: its speed beside merely reading the scenes, and the accuracy of maps from it."""

import csv
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, ogr
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold

from benchmarks import data
from benchmarks.measure import WORK, command, qsvm, table
from benchmarks.tile import BANDS, GAIN, SOURCE
from qsvm_qgis.core import QSVC
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import SampleRequest
from qsvm_qgis.jobs.prepare.series import StackDatesRequest, stack_dates
from qsvm_qgis.jobs.train import TrainRequest, train_model

DATES, SIDE = 24, 2_000
NAMES = ("B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12")
DEFLATED = ("TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=2", "ZLEVEL=1")
# A name, the side in pixels, the days between dates, and the files' creation options.
LAYOUTS = (
    ("deflated", SIDE, 15, DEFLATED),
    ("deflated, a date a month", SIDE, 31, DEFLATED),
    ("deflated by band", SIDE, 15, (*DEFLATED, "INTERLEAVE=BAND")),
    ("uncompressed strips", SIDE, 15, ()),
    ("deflated, 5 days apart", SIDE, 5, DEFLATED),
    ("deflated, 5 days apart", 6_325, 5, DEFLATED),
)
PATCHES, LEAST_PIXELS = 5, 50
DRAWS = {"the draws that chose the weights": range(10), "other draws": range(10, 30)}
EVENTS = {"Flood": -0.3, "Burn": 0.1, "Harvest": 0.2, "Snow": -0.05}  # NDVI
FAR_PIXELS = 10  # 100 m
DISTINCT = 3  # the other dates are links to these files, which spares the disk
READ = """
import sys
from osgeo import gdal
gdal.UseExceptions()
for path in sys.argv[1:]:
    scene = gdal.Open(path)
    for top in range(0, scene.RasterYSize, 256):
        scene.ReadRaster(0, top, scene.RasterXSize, min(256, scene.RasterYSize - top))
        scene.FlushCache()
"""


def cloudy_scenes(side: int, days: int, options: tuple[str, ...]) -> list[Path]:
    """A third of each date is nodata, in blobs that move."""
    folder = WORK / "dates"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    clear = gdal.Open(str(data.noisy_scene(f"clear_{side}", SOURCE, (side, side), GAIN, BANDS)))
    paths = [folder / f"s_{date(2023, 1, 5) + timedelta(days * n)}.tif" for n in range(DATES)]
    for turn, path in enumerate(paths):
        if turn >= DISTINCT:
            path.hardlink_to(paths[turn % DISTINCT])
            continue
        size = (side, side, len(NAMES), gdal.GDT_UInt16, list(options))
        with gdal.GetDriverByName("GTiff").Create(str(path), *size) as scene:
            scene.SetGeoTransform(clear.GetGeoTransform())
            scene.SetProjection(clear.GetProjection())
            for number, name in enumerate(NAMES, 1):
                scene.GetRasterBand(number).SetDescription(name)
                scene.GetRasterBand(number).SetNoDataValue(0)
            for top in range(0, side, 256):
                down = np.arange(top, min(top + 256, side))
                waves = np.outer(
                    np.sin(down / 170 + turn), np.sin(np.arange(side) / 230 + 2 * turn)
                )
                scene.WriteArray(clear.ReadAsArray(0, top, side, len(down)) * (waves < 0.2), 0, top)
                scene.FlushCache()
    return paths


def speed(layouts: tuple = LAYOUTS) -> Iterator[list[str]]:
    for name, side, days, options in layouts:
        paths = cloudy_scenes(side, days, options)
        reading = command([sys.executable, "-c", READ, *paths]).seconds
        ours = qsvm("stackdates", INPUTS=paths, OUTPUT=WORK / "series.tif")
        (WORK / "series.tif").unlink()
        shutil.rmtree(paths[0].parent)
        figures = (reading, ours.seconds, ours.seconds / reading)
        yield [
            f"{side**2 / 1e6:.0f} Mpx, {name}",
            *(f"{x:.1f}" for x in figures),
            f"{ours.megabytes:.0f}",
        ]


def drawn_patches(truth: gdal.Dataset, seed: int) -> tuple[Path, np.ndarray, np.ndarray]:
    """Polygons of five patches a class, their pixels, and the pixels to score."""
    codes, random = truth.ReadAsArray(), np.random.default_rng(seed)
    classes = [code for code in np.unique(codes) if code and np.sum(codes == code) >= LEAST_PIXELS]
    drawn = np.zeros(codes.shape, np.uint8)
    for code in classes:
        inside = np.argwhere(ndimage.binary_erosion(codes == code))
        centres = inside if len(inside) >= PATCHES else np.argwhere(codes == code)
        chosen = np.zeros(codes.shape, bool)
        chosen[tuple(random.choice(centres, PATCHES, replace=False).T)] = True
        drawn[ndimage.binary_dilation(chosen, np.ones((3, 3))) & (codes == code)] = code
    path = WORK / "patches.gpkg"
    path.unlink(missing_ok=True)
    labels = gdal_array.OpenArray(drawn, truth)
    with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as package:
        layer = package.CreateLayer("patches", truth.GetSpatialRef())
        layer.CreateField(ogr.FieldDefn("code", ogr.OFTInteger))
        gdal.Polygonize(
            labels.GetRasterBand(1), labels.GetRasterBand(1), layer, 0, ["8CONNECTED=8"]
        )
    near = ndimage.binary_dilation(drawn > 0, np.ones((5, 5)))
    return path, drawn > 0, np.isin(codes, classes) & ~near


def slovenia(seeds: range) -> Iterator[list[str]]:
    WORK.mkdir(parents=True, exist_ok=True)
    source, truth = (
        data.path("slovenia/ndvi_series.tif"),
        gdal.Open(str(data.path("slovenia/truth.tif"))),
    )
    dates, codes = gdal.Open(str(source)).ReadAsArray(), truth.ReadAsArray()
    clear = dates[np.isfinite(dates).all(axis=(1, 2))]
    series = WORK / "slovenia.tif"
    stack_dates(StackDatesRequest((RasterSource(str(source)),)), series, Progress())
    stacked = gdal.Open(str(series)).ReadAsArray()

    def forest(values: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        model = RandomForestClassifier(random_state=0).fit(values[:, drawn].T, codes[drawn])
        return model.predict(values.reshape(len(values), -1).T).reshape(codes.shape)

    def ours(polygons: Path) -> np.ndarray:
        scene = Scene.of(series)
        samples, output = SampleRequest(FileTable.of(polygons), "code", scene), WORK / "map.tif"
        train_model(TrainRequest(samples, maps={"main": output}), Progress())
        return gdal.Open(str(output)).ReadAsArray()

    scores = defaultdict(list)
    for seed in seeds:
        polygons, drawn, scored = drawn_patches(truth, seed)
        for name, mapped in {
            f"Forest on the {len(clear)} clear dates": forest(clear, drawn),
            "Forest on the series": forest(stacked, drawn),
            "QSVM on the series": ours(polygons),
        }.items():
            scores[name].append(100 * np.mean(mapped[scored] == codes[scored]))
    for name, found in scores.items():
        yield [name, *(f"{summary(found):.1f}" for summary in (np.mean, min, max))]


def events() -> Iterator[list[str]]:
    """Each partly cloudy date in turn has an event on its western half, and a period to itself."""
    source, planted = gdal.Open(str(data.path("slovenia/ndvi_series.tif"))), WORK / "planted.tif"
    dates, series = source.ReadAsArray(), WORK / "slovenia.tif"
    days = [source.GetRasterBand(n + 1).GetDescription()[5:15] for n in range(len(dates))]
    periods = [(day[:7], min((int(day[8:]) - 1) // 10, 2)) for day in days]
    for name, ndvi in EVENTS.items():
        kept = []
        for index, cloud in enumerate(np.isnan(dates)):
            far = ndimage.distance_transform_edt(~cloud) > FAR_PIXELS
            far[:, far.shape[1] // 2 :] = False
            if not (cloud.any() and far.any()):
                continue
            others = [n for n, period in enumerate(periods) if period != periods[index]]
            numbers = [n + 1 for n in (index, *others)]
            with gdal.Translate(str(planted), source, bandList=numbers) as copy:
                event = ~cloud & (np.arange(far.shape[1]) < far.shape[1] // 2)
                copy.GetRasterBand(1).WriteArray(np.where(event, ndvi, dates[index]))
            request = StackDatesRequest((RasterSource(str(planted)),), "ten-days")
            stack_dates(request, series, Progress())
            stacked = gdal.Open(str(series)).ReadAsArray()
            kept.append(np.isclose(stacked[:, far], ndvi).mean(axis=1).max())
        yield [name, str(len(kept)), f"{100 * min(kept):.0f}"]


def mato_grosso() -> Iterator[list[str]]:
    with data.path("mato_grosso/series.csv").open() as file:
        rows = np.array(list(csv.reader(file))[1:])
    labels, places, series = rows[:, 0], rows[:, 2:4].astype(float), rows[:, 4:].astype(float)
    for name, cells in (("position", places), ("square of 1°", np.floor(places))):
        groups = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        right = np.zeros((2, len(labels)))
        for train, test in GroupKFold(5).split(series, labels, groups):
            forest = RandomForestClassifier(random_state=0).fit(series[train], labels[train])
            ours = QSVC(validate=False).fit(series[train], labels[train], groups[train])
            right[:, test] = [
                model.predict(series[test]) == labels[test] for model in (forest, ours)
            ]
        yield [f"Held out by {name}", *(f"{100 * share:.1f}" for share in right.mean(axis=1))]


def main() -> None:
    table(["24 dates of 10 bands", "Seconds to read", "To stack", "Ratio", "Peak MB"], speed())
    for name, seeds in DRAWS.items():
        table([f"Slovenia, {name}, in %", "Mean", "Worst draw", "Best draw"], slovenia(seeds))
    table(["Planted event", "Dates", "Kept on the worst, %"], events())
    table(["Mato Grosso, accuracy in %", "Forest", "QSVM"], mato_grosso())
