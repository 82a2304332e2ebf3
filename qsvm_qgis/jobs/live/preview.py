"""The map of what is on the screen, at the screen's resolution."""

import math
import uuid
import weakref
from dataclasses import dataclass, replace

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.inputs.classes import ALERT_COLOUR, MapClass
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.model import Classifier, Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import thread_count, thread_map
from qsvm_qgis.geo.mapping.maplayers import MAIN, PROBABILITIES, ClassLayers
from qsvm_qgis.geo.mapping.tiles import Painter
from qsvm_qgis.geo.output.legend import Legend, code_type
from qsvm_qgis.geo.raster.grid import Bounds, Grid, Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.jobs.live.classlist import ClassList, label_keys
from qsvm_qgis.jobs.live.pixels import CachedScene, PixelCache

_SURE_ODDS = 2  # a class is sure when it is this many times as likely as the next
_MOST_PIXELS = 2_500_000  # a full HD screen's; a finer picture would take over a second
_LEAST_SIDE = 32  # pixels across the scene: a coarser picture would reach far past its edge
_PART_VALUES = 8_000_000  # 32 MB as floats, for each thread


@dataclass(frozen=True)
class View:
    """What is on the screen, and the size of one of the screen's pixels, in the scene's CRS."""

    bounds: Bounds
    pixel_size: float


class Picture:
    """Class codes as a GeoTIFF in memory, at `path` for as long as this object lives."""

    def __init__(self, grid: Grid, codes: np.ndarray, link: ClassLink, unsure: int | None) -> None:
        self.path = f"/vsimem/qsvm-live-{uuid.uuid4().hex}.tif"
        self._link, self._unsure = link, unsure
        image = grid.dataset(codes)
        image.GetRasterBand(1).SetNoDataValue(code_type(link.classes)[1])
        gdal.GetDriverByName("GTiff").CreateCopy(self.path, image).Close()
        weakref.finalize(self, _delete, self.path).atexit = False

    def legend(self, classes: ClassList) -> list[MapClass]:
        """The codes, with the names and colours that `classes` has for them now."""
        link, entries = self._link, []
        for entry, key in zip(link.classes, label_keys(link), strict=True):
            now = classes.find(key) or entry
            entries.append(MapClass(entry.code, now.name, now.colour))
        if self._unsure is not None:
            entries.append(MapClass(self._unsure, "Unsure", ALERT_COLOUR))
        return list(Legend(tuple(entries), code_type(link.classes)[2]).entries)


def step_for(grid: Grid, view: View) -> int:
    """The scene's pixels along one of the picture's: the power of two nearest a screen pixel.

    Overviews come in those steps, and nearby zooms then share the pixels that were read.
    """
    if (window := grid.covering(view.bounds)) is None:
        return 1
    ratio = view.pixel_size / math.sqrt(grid.outline(Window(0, 0, 1, 1)).Area())
    fitting = math.ceil(math.log2(window.pixels / _MOST_PIXELS) / 2)
    coarsest = math.floor(math.log2(max(grid.width, grid.height) / _LEAST_SIDE))
    return int(2 ** max(min(round(math.log2(ratio)), coarsest), fitting, 0))


def draw(
    scene: SceneBands,
    model: Model | None,
    view: View,
    marks_unsure: bool,
    cache: PixelCache,
    progress: Progress,
) -> Picture | None:
    """None if the view is off the scene. Without a model it only reads, for the first one's sake.

    The progress shown is that of reading, which alone can take long.
    """
    step = step_for(Raster(scene.source).grid, view)
    pixels = CachedScene(replace(scene, source=replace(scene.source, step=step)), cache)
    if (window := pixels.grid.covering(view.bounds)) is None:
        return None
    pixels.load(window, progress)
    if not isinstance(model, Classifier):
        return None
    link = model.link
    layers = ClassLayers(model, (MAIN, PROBABILITIES) if marks_unsure else (MAIN,))
    painter = Painter(layers)
    dtype, nodata, unclassified = code_type(link.classes)
    codes = np.empty((window.height, window.width), np.int32 if marks_unsure else dtype)
    unsure = min(0, *(entry.code for entry in link.classes)) - 1 if marks_unsure else None

    def paint(part: Window) -> None:
        chip = pixels.read(pixels.grid.around(part, painter.halo))
        painted = painter.paint(chip, part, progress.check).layers
        shown = codes[part.within(window)]
        shown[:] = painted[MAIN].reshape(shown.shape)
        if marks_unsure:
            chances = painted[PROBABILITIES]
            rivals = np.sum(chances * _SURE_ODDS > chances.max(axis=0), axis=0) - 1
            doubted = rivals.reshape(shown.shape) > 0
            shown[doubted & (shown != nodata) & (shown != unclassified)] = unsure

    depth = len(scene.numbers) + marks_unsure * len(link.classes)
    count = max(thread_count(), math.ceil(window.pixels * depth / _PART_VALUES))
    rows, bottom = math.ceil(window.height / count), window.y + window.height
    parts = [
        window._replace(y=y, height=min(rows, bottom - y)) for y in range(window.y, bottom, rows)
    ]
    thread_map(paint, parts, progress.quiet())
    return Picture(pixels.grid.crop(window), codes, link, unsure)


def _delete(path: str) -> None:
    """With the statistics that QGIS may have saved beside it."""
    for name in (path, f"{path}.aux.xml"):
        if gdal.VSIStatL(name):
            gdal.Unlink(name)
