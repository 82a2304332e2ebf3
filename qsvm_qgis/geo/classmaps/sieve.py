"""Sieving a map of any size, so that no patch stays below a minimum."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap, bands_of_rows
from qsvm_qgis.geo.classmaps.editedmap import EditedMap
from qsvm_qgis.geo.classmaps.patches import merge_small_patches
from qsvm_qgis.geo.output.record import with_step
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.sampling.tracing import gdal_progress

MEMORY_BYTES = 320 * 2**20  # holds a smooth Sentinel-2 tile whole, and keeps QGIS under 1 GB
_PATCH_BYTES = 48  # what GDAL keeps for each patch, with room for its arrays to grow
# A UTM pixel of 10 m covers up to 0.2% less than 100 m², yet ten should count as 0.1 ha.
_AREA_TOLERANCE = 0.0025


class _Rows(NamedTuple):
    """Whole rows of a map, from the row `top`. `mask` is true where a pixel has a class."""

    top: int
    codes: np.ndarray
    mask: np.ndarray

    @property
    def window(self) -> Window:
        return Window(0, self.top, self.codes.shape[1], len(self.codes))


@dataclass(frozen=True)
class Minimum:
    """The least size of a patch: in pixels, or in hectares if `areas` are given.

    pixels: how many pixels that is where they are largest, and where they are smallest
    """

    size: float
    pixels: tuple[int, int]
    areas: PixelAreas | None = None

    @classmethod
    def of_pixels(cls, count: int) -> "Minimum":
        return cls(count, (count, count))

    @classmethod
    def of_hectares(cls, hectares: float, classmap: ClassMap) -> "Minimum":
        areas = classmap.pixel_areas
        if areas.unit != "ha":
            raise InputError("The map has no CRS, so its pixels have no area. Use MIN_PIXELS.")
        smallest, largest = areas.extremes()
        size = hectares - min(_AREA_TOLERANCE * hectares, smallest / 2)
        fewest, most = (max(math.ceil(size / area), 1) for area in (largest, smallest))
        return cls.of_pixels(most) if fewest == most else cls(size, (fewest, most), areas)


def sieve(
    classmap: ClassMap, path: Path, minimum: Minimum, connectedness: int, progress: Progress
) -> int:
    """Writes the sieved map, and returns how many pixels changed class.

    Nodata and unclassified pixels neither change nor spread. A map too large for MEMORY_BYTES is
    sieved in overlapping bands of rows, so "the largest neighbour" is the largest in the band.
    """
    inventory, grid = classmap.inventory(progress.part(0, 0.1)), classmap.grid
    min_pixels = min(minimum.pixels[0], grid.window.pixels)
    # A small patch is under `min_pixels` tall. Twice that shows whether its neighbour is small too.
    overlap = 2 * min_pixels

    def sieved_by_gdal(output: EditedMap) -> Iterator[_Rows]:
        row_bytes = grid.width * (output.dtype.itemsize + 1) + _PATCH_BYTES * inventory.corners
        for top, bottom in bands_of_rows(row_bytes, MEMORY_BYTES, 2 * overlap):
            part = progress.part(0.1, 1).part(top / grid.height, bottom / grid.height)
            band = Window(0, top, grid.width, bottom - top)
            region = grid.around(band, overlap)
            codes = np.empty((region.height, region.width), output.dtype)
            mask = np.empty(codes.shape, bool)
            for strip in classmap.strips(part.part(0, 0.1), region):
                rows = strip.within(region)
                codes[rows], valid = output.original(strip)
                mask[rows] = classmap.classified(codes[rows], valid)
            _filter(codes, mask, min_pixels, connectedness, part.part(0.1, 0.7))
            for strip in classmap.strips(part.part(0.7, 1), band):
                rows = strip.within(region)
                yield _Rows(strip.y, codes[rows].copy(), mask[rows].copy())
            del codes, mask  # before the next band's are made

    changed = 0
    with EditedMap(path, classmap, inventory) as output:
        for rows in _finished(sieved_by_gdal(output), minimum, connectedness, grid.height):
            changed += int(np.sum((rows.codes != classmap.read(rows.window)[0]) & rows.mask))
            output.write(rows.window, rows.codes)
        facts = {"least_pixels": sorted(set(minimum.pixels)), "pixels": changed}
        output.dataset.SetMetadata(with_step(output.dataset.GetMetadata(), "sieved", **facts))
    return changed


def _finished(
    strips: Iterable[_Rows], minimum: Minimum, connectedness: int, height: int
) -> Iterator[_Rows]:
    """The strips, without the small patches that GDAL left."""
    # The last rows wait for the next strip, so that every small patch is once seen whole.
    held, waiting = minimum.pixels[1] + 1, list[_Rows]()
    for strip in strips:
        waiting.append(strip)
        top, bottom = waiting[0].top, strip.window.bottom
        if bottom - top < 2 * held and bottom < height:
            continue
        codes = np.concatenate([rows.codes for rows in waiting])
        mask = np.concatenate([rows.mask for rows in waiting])
        weights = minimum.areas.within(_Rows(top, codes, mask).window) if minimum.areas else None
        edges = ((0, top > 0), (len(codes) - 1, bottom < height))
        open_rows = tuple(row for row, map_continues in edges if map_continues)
        merge_small_patches(codes, mask, minimum.size, connectedness, weights, open_rows)
        done = len(codes) - held if bottom < height else len(codes)
        yield _Rows(top, codes[:done], mask[:done])
        waiting = [_Rows(top + done, codes[done:], mask[done:])]


def _filter(
    codes: np.ndarray, mask: np.ndarray, min_pixels: int, connectedness: int, progress: Progress
) -> None:
    """Sieves `codes` in place."""
    # GDAL sieves integers, so it would turn a floating-point nodata value into another.
    gaps = codes[~mask] if codes.dtype.kind == "f" else None
    values, allowed = gdal_array.OpenArray(codes), gdal_array.OpenArray(mask.view(np.uint8))
    band = values.GetRasterBand(1)
    with gdal_progress(progress) as report:
        gdal.SieveFilter(
            band, allowed.GetRasterBand(1), band, min_pixels, connectedness, callback=report
        )
    if gaps is not None:
        codes[~mask] = gaps
