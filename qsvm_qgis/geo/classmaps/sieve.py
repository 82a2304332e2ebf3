"""Sieving a map of any size, so that no patch stays below a minimum."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap, bands_of_rows
from qsvm_qgis.geo.classmaps.editedmap import EditedMap
from qsvm_qgis.geo.classmaps.patches import merge_small_patches
from qsvm_qgis.geo.output.legend import Legend
from qsvm_qgis.geo.output.record import with_step
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.sampling.tracing import gdal_progress

MEMORY_BYTES = 320 * 2**20  # holds a smooth Sentinel-2 tile whole, and keeps QGIS under 1 GB
_PATCH_BYTES = 48  # what GDAL keeps for each patch, with room for its arrays to grow
# A UTM pixel of 10 m covers up to 0.2% less than 100 m², yet ten should count as 0.1 ha.
_AREA_TOLERANCE = 0.0025

# Whole rows of a map: where they are, their codes, and which of their pixels have a class.
_Rows = tuple[Window, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Minimum:
    """The least size of a patch: in pixels, or in hectares if `areas` are given.

    pixels: the fewest and the most pixels that it takes, where they are largest and smallest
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
    classmap: ClassMap,
    path: Path,
    minimum: Minimum,
    connectedness: int,
    progress: Progress,
    memory_bytes: int = MEMORY_BYTES,
) -> int:
    """Writes the sieved map, and returns how many pixels changed class.

    Nodata and unclassified pixels neither change nor spread. A map too large for `memory_bytes`
    goes in overlapping bands of rows, and "the largest neighbour" is then the largest in the band.
    """
    survey = classmap.survey(progress.part(0, 0.1))
    legend, grid = survey.legend, classmap.grid
    min_pixels = min(minimum.pixels[0], grid.window.pixels)
    # A small patch is under `min_pixels` tall. Twice that shows whether its neighbour is small too.
    overlap = 2 * min_pixels

    def sieved_by_gdal(output: EditedMap) -> Iterator[_Rows]:
        row_bytes = grid.width * (output.dtype.itemsize + 1) + _PATCH_BYTES * survey.corners
        for top, bottom in bands_of_rows(row_bytes, memory_bytes, 2 * overlap):
            part = progress.part(0.1, 1).part(top / grid.height, bottom / grid.height)
            first, last = max(top - overlap, 0), min(bottom + overlap, grid.height)
            region = Window(0, first, grid.width, last - first)
            codes, mask = _load(classmap, output, region, legend, part.part(0, 0.1))
            _filter(codes, mask, min_pixels, connectedness, part.part(0.1, 0.7))
            core = Window(0, top, grid.width, bottom - top)
            for strip in classmap.strips(part.part(0.7, 1), core):
                yield strip, codes[strip.within(region)].copy(), mask[strip.within(region)].copy()
            del codes, mask

    changed = 0
    with EditedMap(path, classmap, survey) as output:
        strips = sieved_by_gdal(output)
        for rows, codes, mask in _finished(strips, minimum, connectedness, grid.height):
            changed += int(np.sum((codes != classmap.read(rows)[0]) & mask))
            output.write(rows, codes)
        facts = {"least_pixels": sorted(set(minimum.pixels)), "pixels": changed}
        output.dataset.SetMetadata(with_step(output.dataset.GetMetadata(), "sieved", **facts))
    return changed


def _finished(
    strips: Iterable[_Rows], minimum: Minimum, connectedness: int, height: int
) -> Iterator[_Rows]:
    """The strips, without the small patches that GDAL left."""
    # The last rows wait for the next strip, so that every small patch is once seen whole.
    held = minimum.pixels[1] + 1
    waiting: list[_Rows] = []
    for strip in strips:
        waiting.append(strip)
        top, bottom = waiting[0][0].y, strip[0].y + strip[0].height
        if bottom - top < 2 * held and bottom < height:
            continue
        rows = strip[0]._replace(y=top, height=bottom - top)
        codes, mask = (np.concatenate([entry[part] for entry in waiting]) for part in (1, 2))
        weights = minimum.areas.within(rows) if minimum.areas else None
        edges = ((0, top > 0), (rows.height - 1, bottom < height))
        open_rows = tuple(row for row, goes_on in edges if goes_on)
        merge_small_patches(codes, mask, minimum.size, connectedness, weights, open_rows)
        done = rows.height - held if bottom < height else rows.height
        yield rows._replace(height=done), codes[:done], mask[:done]
        waiting = [(rows._replace(y=top + done, height=held), codes[done:], mask[done:])]


def _load(
    classmap: ClassMap, output: EditedMap, region: Window, legend: Legend, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The codes, and a mask of the pixels that have a class."""
    codes = np.empty((region.height, region.width), output.dtype)
    mask = np.empty(codes.shape, bool)
    for strip in classmap.strips(progress, region):
        rows = strip.within(region)
        codes[rows], mask[rows] = output.original(strip)
        if legend.unclassified is not None:
            mask[rows] &= codes[rows] != legend.unclassified
    return codes, mask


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
