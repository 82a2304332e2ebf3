"""What each code of a map means: a class, unclassified, or nodata. Every reader asks here."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass, default_colour, label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.reading import path_of
from qsvm_qgis.geo.output.legend import Legend, hex_colour, read_legend
from qsvm_qgis.geo.raster.fill.collars import joining_edge
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster

# What other programs call the pixels that have no class.
_UNCLASSIFIED = ("unclassified", "unlabelled", "unlabeled")
_NODATA = ("nodata", "no data")
_BLANK_COLOURS = ("", "#000000", "#ffffff")
_OVERVIEW_SIDE = 512  # pixels: enough to show what surrounds a region
_OUTSIDE = 0.95  # of the zeros, if they are a region's surroundings. The rest are holes in it


class Codes:
    """The file's attribute table overrides the layer's style, and that the file's palette.

    shown: the legend that the map's layer shows
    is_sparse: whether the raster holds labels, so that an unnamed 0 means unlabelled anywhere
    """

    def __init__(self, raster: Raster, shown: Sequence[MapClass], is_sparse: bool) -> None:
        self._raster, self._is_sparse = raster, is_sparse
        self._band = band = raster.dataset.GetRasterBand(1)
        stored = read_legend(band)
        if stored:  # QGIS labels the rows of a table without names by any column, such as Count
            shown = [entry for entry in shown if isinstance(label_key(entry.name), str)]
        shown = [replace(one, name="") if one.name == str(one.code) else one for one in shown]
        self._palette = _palette(band)
        entries = [*self._palette, *shown, *(stored.classes if stored else ())]
        nodata = band.GetNoDataValue()
        self.names = {one.code: one.name for one in entries if one.name and one.code != nodata}
        self._colours = {one.code: one.colour for one in entries if one.colour}
        self.unclassified = stored.unclassified if stored else None
        self._named_blank: list[int] = []
        if self.unclassified is None:  # our own maps state it, and all their names are classes
            self._named_blank = self._called(_UNCLASSIFIED + _NODATA)
            # Beside one class, as in a map of buildings, the background is the other class.
            if is_sparse or len(self.names) - len(self._named_blank) > 2:
                self._named_blank += self._called(["background"])
            self.unclassified = min(self._called(_UNCLASSIFIED), default=None)

    @cached_property
    def nodata(self) -> list[int]:
        """The codes that are nodata though the file does not declare them so."""
        blank = [code for code in self._named_blank if code != self.unclassified]
        return [*blank, 0] if self._is_zero_blank() else blank

    def tell(self, progress: Progress) -> None:
        if self.nodata:
            progress.info(
                f"In {path_of(self._raster.source.path).name}, {listing(self.nodata)} is read as "
                "nodata. If it is a class, name it in the layer's Paletted/Unique values style."
            )

    def legend(self, present: Collection[int] = ()) -> Legend:
        """The classes that the map names, and any others among `present`."""
        classes: list[MapClass] = []
        taken: set[str] = set()
        codes = {*self.names, *map(int, present)} - {self.unclassified, *self._named_blank}
        for code in sorted(codes):
            name = self.names.get(code, str(code))
            colour = self._colours.get(code) or default_colour(name, taken)
            classes.append(MapClass(code, name, colour))
            taken.add(colour)
        return Legend(tuple(classes), self.unclassified)

    def _called(self, words: Sequence[str]) -> list[int]:
        return [code for code, name in self.names.items() if label_key(name) in words]

    def _is_zero_blank(self) -> bool:
        is_coloured = bool(self._palette) and self._palette[0].colour not in _BLANK_COLOURS
        if 0 in self.names or self._raster.source.nodata_unused:
            return False
        if is_coloured or self._band.GetNoDataValue() is not None:
            return False
        return self._is_sparse or len(self.names) > 1 or _zero_surrounds(self._raster)


def _zero_surrounds(raster: Raster) -> bool:
    """Whether 0 surrounds a region of several classes. Around a single class, it is a class too."""
    width, height = raster.grid.width, raster.grid.height
    corners = [Window(x, y, 1, 1) for y in (0, height - 1) for x in (0, width - 1)]
    # A region may reach into one corner of its bounding box.
    if sum(raster.read_stored(corner, [1]).item() != 0 for corner in corners) > 1:
        return False
    step = math.ceil(max(width, height) / _OVERVIEW_SIDE)
    coarse = Raster(replace(raster.source, step=step))
    (codes,) = coarse.read_stored(coarse.grid.window, [1])
    zeros = codes == 0
    is_outside = joining_edge(zeros, step).sum() >= _OUTSIDE * zeros.sum()
    return bool(is_outside and len(np.unique(codes[~zeros])) > 1)


def _palette(band: gdal.Band) -> list[MapClass]:
    """The band's category names and colour table as classes. What it lacks is an empty text."""
    table = band.GetColorTable()
    entries = range(table.GetCount() if table else 0)
    colours = [hex_colour(table.GetColorEntry(code)[:3]) for code in entries]
    pairs = zip_longest(band.GetCategoryNames() or [], colours, fillvalue="")
    return [MapClass(code, name, colour) for code, (name, colour) in enumerate(pairs)]
