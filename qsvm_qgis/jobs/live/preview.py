"""The map of what is on the screen, at the screen's resolution."""

import math
import uuid
import weakref
from dataclasses import dataclass, replace

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.cache import ArrayCache
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import ALERT_COLOUR, MapClass
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.recipe import Texture
from qsvm_qgis.core.threads import thread_count, thread_map
from qsvm_qgis.geo.classmaps.corrections import Corrector, applicable, read_corrections
from qsvm_qgis.geo.mapping.maplayers import MAIN, PROBABILITIES, ClassLayers
from qsvm_qgis.geo.mapping.tiles import Painter
from qsvm_qgis.geo.output.legend import Legend, code_type
from qsvm_qgis.geo.raster.grid import Bounds, Grid, Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader
from qsvm_qgis.geo.raster.texture.planes import TextureReader
from qsvm_qgis.geo.tables.table import Georeferenced, Table
from qsvm_qgis.jobs.live.classlist import ClassList, label_keys
from qsvm_qgis.jobs.live.pixels import CachedScene

_SURE_ODDS = 2  # a class is sure when it is this many times as likely as the next
_UNSURE_COLOURS = (ALERT_COLOUR, "#00ffff", "#ffff00", "#ffffff")
_MOST_PIXELS = 2_500_000  # a full HD screen's; a finer picture would take over a second
_LEAST_SIDE = 32  # pixels across the scene: a coarser picture would reach far past its edge
_MOST_TEXTURED = 50_000_000  # of the file's pixels in view: the network needs a minute for them
_PART_VALUES = 8_000_000  # 32 MB as floats, for each thread


@dataclass(frozen=True)
class View:
    """What is on the screen, and the size of one of the screen's pixels, in the scene's CRS."""

    bounds: Bounds
    pixel_size: float
    marks_unsure: bool = False

    def pixels_per_screen_pixel(self, grid: Grid) -> float:
        return self.pixel_size / math.sqrt(grid.outline(Window(0, 0, 1, 1)).Area())


@dataclass(eq=False)
class Picture:
    """Class codes as a GeoTIFF in memory, at `path` for as long as this object lives."""

    grid: Grid
    codes: np.ndarray  # (rows, columns)
    link: ClassLink
    unsure: np.ndarray | None  # (rows, columns): the pixels to mark, if marking is on
    problem: str = ""  # why it lacks some corrections

    def __post_init__(self) -> None:
        self.path = f"/vsimem/qsvm-live-{uuid.uuid4().hex}.tif"
        self._unsure_code = min(0, *(entry.code for entry in self.link.classes)) - 1
        codes = self.codes
        if self.unsure is not None:
            codes = np.where(self.unsure, self._unsure_code, codes.astype(np.int32))
        image = self.grid.dataset(codes)
        image.GetRasterBand(1).SetNoDataValue(code_type(self.link.classes)[1])
        gdal.GetDriverByName("GTiff").CreateCopy(self.path, image).Close()
        weakref.finalize(self, _delete, self.path).atexit = False

    def corrected(self, table: Table, scene: Georeferenced, progress: Progress) -> "Picture":
        _, nodata, unclassified = code_type(self.link.classes)
        entries = Legend(self.link.classes, unclassified).entries
        try:
            corrections, lacking = applicable(read_corrections(table, scene, progress), entries)
            corrector = Corrector(corrections, entries, self.grid, progress)
        except InputError as error:
            return replace(self, problem=str(error))
        codes = self.codes.copy()
        painted = corrector.paint(self.grid.window, codes, codes != nodata)
        unsure = None if self.unsure is None else self.unsure & ~painted
        advice = f"The map has no {listing(lacking)}. Draw an example, or erase its corrections."
        return replace(self, codes=codes, unsure=unsure, problem=advice if lacking else "")

    def legend(self, classes: ClassList) -> list[MapClass]:
        """The codes, with the names and colours that `classes` has for them now."""
        entries = list(map(classes.updated, self.link.classes, label_keys(self.link)))
        if self.unsure is not None:
            entries.append(MapClass(self._unsure_code, "Unsure", _unsure_colour(entries)))
        _, _, unclassified = code_type(self.link.classes)
        return list(Legend(tuple(entries), unclassified).entries)


def step_for(grid: Grid, view: View) -> int:
    """Scene pixels along one pixel of the picture: the power of two nearest a screen pixel.

    Overviews come in those steps, and nearby zooms then share the pixels that were read.
    """
    if (window := grid.covering(view.bounds)) is None:
        return 1
    ratio = view.pixels_per_screen_pixel(grid)
    fitting = math.ceil(math.log2(window.pixels / _MOST_PIXELS) / 2)
    coarsest = math.floor(math.log2(max(grid.width, grid.height) / _LEAST_SIDE))
    return int(2 ** max(min(round(math.log2(ratio)), coarsest), fitting, 0))


class ViewTexture:
    """A texture in one view. The network has to see it at full resolution, whatever the zoom."""

    def __init__(self, scene: SceneBands, texture: Texture, view: View) -> None:
        self._reader = TextureReader(scene.source, scene.numbers, texture)
        self._window = Raster(scene.source).grid.covering(view.bounds)

    @property
    def is_known(self) -> bool:
        return self._window is None or self._reader.is_known(self._window)

    @property
    def is_too_wide(self) -> bool:
        return self._window is not None and self._window.pixels > _MOST_TEXTURED

    def load(self, progress: Progress) -> None:
        self._reader.load([self._window] if self._window else [], progress)


def draw(
    scene: SceneBands,
    model: Classifier | None,
    smoothing: str,
    view: View,
    cache: ArrayCache,
    progress: Progress,
) -> Picture | None:
    """None if the view is off the scene. Without a model, it only fills the cache.

    The progress is that of reading, the only part that can take long.
    """
    step = step_for(Raster(scene.source).grid, view)
    scene = replace(scene, source=replace(scene.source, step=step))
    pixels = CachedScene(scene, cache)
    if (window := pixels.grid.covering(view.bounds)) is None:
        return None
    pixels.load(window, progress)
    if model is None:
        return None
    link, textured = model.link, replace(scene, texture=model.texture)
    textures = SceneReader(textured, progress) if model.texture else None
    names = (MAIN, PROBABILITIES) if view.marks_unsure else (MAIN,)
    painter = Painter(ClassLayers(model, names, smoothing=smoothing))
    dtype, nodata, unclassified = code_type(link.classes)
    codes = np.empty((window.height, window.width), dtype)
    unsure = np.zeros(codes.shape, bool)

    def paint(part: Window) -> None:
        chip = pixels.read(pixels.grid.around(part, painter.halo))
        chip = textures.with_texture(chip) if textures else chip
        painted = painter.paint(chip, part, progress.check).layers
        shown = codes[part.within(window)]
        shown[:] = painted[MAIN].reshape(shown.shape)
        if view.marks_unsure:
            chances = painted[PROBABILITIES]
            rivals = np.sum(chances * _SURE_ODDS > chances.max(axis=0), axis=0) - 1
            has_class = (shown != nodata) & (shown != unclassified)
            unsure[part.within(window)] = has_class & (rivals.reshape(shown.shape) > 0)

    depth = textured.planes + (len(link.classes) if view.marks_unsure else 0)
    count = max(thread_count(), math.ceil(window.pixels * depth / _PART_VALUES))
    rows, end = math.ceil(window.height / count), window.y + window.height
    parts = [window._replace(y=y, height=min(rows, end - y)) for y in range(window.y, end, rows)]
    thread_map(paint, parts, progress.quiet())
    return Picture(pixels.grid.crop(window), codes, link, unsure if view.marks_unsure else None)


def _unsure_colour(classes: list[MapClass]) -> str:
    """The one that lies furthest from every class's colour."""

    def gap(colour: str) -> float:
        own = bytes.fromhex(colour[1:])
        return min(math.dist(own, bytes.fromhex(entry.colour[1:])) for entry in classes)

    return max(_UNSURE_COLOURS, key=gap)


def _delete(path: str) -> None:
    """With the statistics that QGIS may have saved beside it."""
    for name in (path, f"{path}.aux.xml"):
        if gdal.VSIStatL(name):
            gdal.Unlink(name)
