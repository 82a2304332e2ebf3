"""Reading a map of classes, ours or another program's, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import LARGEST_CODE, MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.codes import Codes
from qsvm_qgis.geo.output.legend import Legend
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.masks import Mask, MaskReader
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.regrid import Regridder
from qsvm_qgis.geo.raster.sample import CELL, stored_windows
from qsvm_qgis.geo.raster.tiling import Tiling

WINDOW_SIDE = 1024  # on another grid. With its working arrays, it takes some tens of megabytes
STRIP_PIXELS = 2**20  # a strip's working arrays then take some tens of megabytes
# Over a range of codes up to this, counting them is several times faster than sorting.
_COUNTED_RANGE = 2**16
_SAMPLED_CELLS = 32
_SPECKLED = 0.8  # neighbours that differ this much, relative to random pairs, are not an image
_THIN_CLASSES = 3  # this many classes, such as roads and shores, may lie between others


@dataclass(frozen=True)
class Census:
    """(codes,) each, in order of code. The areas are in the unit of `PixelAreas`."""

    codes: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray

    @classmethod
    def empty(cls) -> "Census":
        # On Windows, NumPy 1 would count in 32 bits, which a national map overflows.
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

    @classmethod
    def count(cls, codes: np.ndarray, indices: np.ndarray, areas: np.ndarray) -> "Census":
        """From each pixel's index among the sorted `codes`, and its area."""
        pixels = np.bincount(indices).astype(np.int64)
        present = np.flatnonzero(pixels)
        return cls(codes[present], pixels[present], np.bincount(indices, areas)[present])

    def __add__(self, other: "Census") -> "Census":
        codes, indices = np.unique(np.append(self.codes, other.codes), return_inverse=True)
        pixels = np.bincount(indices, np.append(self.pixels, other.pixels)).astype(np.int64)
        return Census(codes, pixels, np.bincount(indices, np.append(self.areas, other.areas)))


@dataclass(frozen=True)
class Inventory:
    """What work on whole patches must know beforehand, to plan its memory and its output.

    corners: (rows,), how many upper left corners of patches each has. A patch has one or more
    """

    legend: Legend
    corners: np.ndarray
    has_gaps: bool


class ClassMap:
    """An open map.

    shown: the legend that the layer shows, for a file that has none of its own
    mask: what it leaves out counts as nodata
    is_sparse: as in `Codes`
    """

    def __init__(
        self,
        source: RasterSource,
        shown: Sequence[MapClass] = (),
        mask: Mask | None = None,
        is_sparse: bool = False,
    ) -> None:
        self.raster = Raster(source)
        self.grid = self.raster.grid
        bands = len(self.raster.bands)
        if bands > 1:
            raise InputError(f"{source.path} has {bands} bands, but a map has only one.")
        self.band = self.raster.dataset.GetRasterBand(1)
        self.dtype = self.raster.coding(1).dtype
        self.mask = mask
        self.codes = Codes(self.raster, shown, is_sparse)

    @cached_property
    def coded(self) -> Raster:
        """The raster, with the codes that mean nodata declared so. Read classes from this one."""
        source, more = self.raster.source, [(1, code, code) for code in self.codes.nodata]
        if not more:
            return self.raster
        return Raster(replace(source, nodata_ranges=(*source.nodata_ranges, *more)))

    @cached_property
    def _mask_reader(self) -> MaskReader | None:
        return MaskReader(self.mask, self.grid) if self.mask else None

    @cached_property
    def pixel_areas(self) -> PixelAreas:
        return PixelAreas(self.grid)

    @property
    def is_scaled(self) -> bool:
        return (self.band.GetScale() or 1, self.band.GetOffset() or 0) != (1, 0)

    def strips(self, progress: Progress, region: Window | None = None) -> Iterator[Window]:
        """Whole rows, from the top, so that pixels come in one order whatever the file's blocks."""
        region = region or self.grid.window
        for strip in Tiling.of(self.grid, (self.grid.width, 1), STRIP_PIXELS).over(region):
            progress.update((strip.y - region.y) / region.height)
            yield strip

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """(rows, columns) each: the codes as stored, and whether there is data."""
        (codes,), (valid,) = self.coded.read_bands(window, [1])
        if self._mask_reader:
            valid &= self._mask_reader.keep(window)
        return codes, valid

    def classified(self, codes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Those of the `valid` pixels that have a class."""
        unclassified = self.codes.unclassified
        return valid if unclassified is None else valid & (codes != unclassified)

    def numbered(self, number: Callable[[int], int], grid: Grid) -> Callable[[Window], np.ndarray]:
        """A reader of windows of `grid`. It gives the `number` of each code, and 0 for nodata."""
        regridder = Regridder(self.grid, grid, nearest=True)

        def read_box(box: Window) -> np.ndarray:
            codes, valid = self.read(box)
            found, which = self.distinct(codes[valid])
            numbered = np.zeros(codes.shape, np.uint16)
            numbered[valid] = np.array([*map(number, found)], np.uint16)[which]
            return numbered[None]

        return lambda window: regridder.read(window, read_box, 1, np.uint16(0))[0]

    def codes_at(self, columns: np.ndarray, rows: np.ndarray, progress: Progress) -> np.ndarray:
        """The exact codes. The Float32 values of `Raster.read` would round large ones."""
        codes = np.zeros(len(rows), np.int64)
        for window in self.raster.windows(1):
            progress.check()
            x, y = columns - window.x, rows - window.y
            inside = (x >= 0) & (x < window.width) & (y >= 0) & (y < window.height)
            if inside.any():
                stored = self.raster.read_stored(window, [1])[0]
                codes[inside] = self._whole(stored[y[inside], x[inside]])
        return codes

    def census(self, progress: Progress) -> Census:
        self.codes.tell(progress)
        total = Census.empty()
        for strip in self.strips(progress):
            codes, valid = self.read(strip)
            found, indices = self.distinct(codes[valid])
            areas = self.pixel_areas.within(strip)[valid]
            total += Census.count(np.array(found, np.int64), indices, areas)
            self.check_count(len(total.codes))
        if not len(total.codes):
            where = " that the MASK keeps" if self.mask else ""
            raise InputError(f"{self.raster.source.path} has no pixel with data{where}.")
        return total

    def inventory(self, progress: Progress) -> Inventory:
        self.codes.tell(progress)
        present: set[int] = set()
        corners, has_gaps = [], False
        for strip in self.strips(progress):
            codes, valid = self.read(strip)
            present.update(self.distinct(codes[valid])[0])
            self.check_count(len(present))
            begins = valid.copy()
            begins[:, 1:] &= (codes[:, 1:] != codes[:, :-1]) | ~valid[:, :-1]
            begins[1:] &= (codes[1:] != codes[:-1]) | ~valid[:-1]
            corners.append(begins.sum(axis=1))
            has_gaps |= not valid.all()
        return Inventory(self.codes.legend(present), np.concatenate(corners), has_gaps)

    def distinct(self, stored: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The codes among `stored`, in order, and each pixel's index among them."""
        codes = self._whole(stored)
        if len(codes) and np.ptp(codes) < _COUNTED_RANGE:
            low = codes.min()
            present = np.bincount(codes - low) > 0
            return (np.flatnonzero(present) + low).tolist(), (np.cumsum(present) - 1)[codes - low]
        found, indices = np.unique(codes, return_inverse=True)
        return found.tolist(), indices

    def check_count(self, count: int) -> None:
        # A map of change names more classes than a model may have. One more is for unclassified.
        most = max(limits.CLASSES, len(self.codes.names)) + 1
        what = f"or more different values in {self.raster.source.path}"
        limits.refuse_above(most, count, what, "Is it a map of classes?")

    def refuse_graded(self) -> None:
        """Refuses whole numbers that are not codes: brightness, or codes that a warp blended.

        Most such values lie on slopes, between a lower neighbour and a higher one. A class does
        so only by chance, where it is thin. Speckle does too, but its neighbours are unrelated.
        """
        values, on_slope, squared_steps = [np.zeros(0, np.int64)], [np.zeros(0, bool)], 0.0
        cells = stored_windows(self.raster, self.grid.window, (CELL, CELL))
        for cell in islice(cells, _SAMPLED_CELLS):
            stored, valid = self.read(cell)
            codes = np.where(valid, stored, np.nan)
            own = codes[1:-1, 1:-1]
            down = (own - codes[:-2, 1:-1]) * (codes[2:, 1:-1] - own)
            across = (own - codes[1:-1, :-2]) * (codes[1:-1, 2:] - own)
            known = np.isfinite(down + across)
            values.append(self._whole(own[known]))
            on_slope.append(np.maximum(down, across)[known] > 0)
            squared_steps += np.sum((own - codes[1:-1, :-2])[known] ** 2)
        every = np.concatenate(values)
        found, which = self.distinct(every)
        shares = np.bincount(which, np.concatenate(on_slope)) / np.bincount(which)
        graded = np.count_nonzero((shares > 0.5) & ~np.isin(found, list(self.codes.names)))
        is_graded = graded > max(len(found) / 2, _THIN_CLASSES)
        # The mean squared difference between unrelated pixels is twice the variance.
        if is_graded and squared_steps < _SPECKLED * 2 * every.var() * len(every):
            raise InputError(
                f"{self.raster.source.path} is not a map of classes: its values change gradually "
                "from pixel to pixel, as in an image. If it is a resampled map, resample the "
                "original by nearest neighbour. If the values are classes, name them in the "
                "layer's Paletted/Unique values style."
            )

    def _whole(self, stored: np.ndarray) -> np.ndarray:
        fractional = stored.dtype.kind == "f" and np.any(stored != np.round(stored))
        if fractional or self.is_scaled or np.any(np.abs(stored) > 2.0 * LARGEST_CODE):
            raise InputError(f"{self.raster.source.path} holds continuous values, and not classes.")
        return stored.astype(np.int64)


def bands_of_rows(
    row_bytes: np.ndarray, memory_bytes: int, least_rows: int
) -> Iterator[tuple[int, int]]:
    """The top and bottom of bands of rows that each fit in memory, and together cover the map."""
    top = 0
    while top < len(row_bytes):
        fitting = int(np.searchsorted(np.cumsum(row_bytes[top:]), memory_bytes, "right"))
        bottom = min(top + max(fitting, least_rows), len(row_bytes))
        yield top, bottom
        top = bottom
