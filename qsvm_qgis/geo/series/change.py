"""Comparing two maps of classes, pixel by pixel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import Census, ClassMap
from qsvm_qgis.geo.classmaps.transitions import Transitions
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.output.legend import write_legend
from qsvm_qgis.geo.raster.crs import refuse_unlinked
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.regrid import Regridder

_WINDOW_SIDE = 1024  # with its working arrays, a window then takes some tens of megabytes


@dataclass(frozen=True)
class Change:
    """`census` counts transitions, those from and to unclassified too. Areas are in `unit`."""

    transitions: Transitions
    census: Census
    unit: str

    def matrix(self) -> np.ndarray:
        """(classes, classes): the area from each class to each class, without unclassified."""
        count = len(self.transitions.classes)
        before, after = np.divmod(self.census.codes, self.transitions.base)
        matrix = np.zeros((count, count))
        matrix[before - 1, after - 1] = self.census.areas
        return matrix[:-1, :-1]


def map_change(before: ClassMap, after: ClassMap, path: Path, progress: Progress) -> Change:
    """Writes the map of change on the part of `before`'s grid that `after` covers."""
    refuse_unlinked("AFTER", after.grid.crs, "BEFORE", before.grid.crs)
    region = before.grid.under(after.grid)
    if region is None:
        raise InputError("BEFORE and AFTER do not overlap. Check both maps' CRS.")
    legends = (
        before.survey(progress.part(0, 0.15)).legend,
        after.survey(progress.part(0.15, 0.3)).legend,
    )
    transitions, grid = Transitions.between(*legends), before.grid.crop(region)
    dtype, nodata, unclassified = transitions.storage
    earlier = _numbered(before, transitions.numbers(legends[0]), grid)
    later = _numbered(after, transitions.numbers(legends[1]), grid)
    if after.grid != before.grid:
        progress.info("AFTER is put on BEFORE's grid, by nearest neighbour.")
    census, one_sided = Census.empty(), 0
    known = np.arange(transitions.base * (len(transitions.classes) + 1))
    shown = np.where(transitions.is_known(known), known, unclassified).astype(dtype)
    shown[0] = nodata
    with GeoTiff(path, grid, dtype, nodata) as output:
        for window in grid.window.tiles(_WINDOW_SIDE, _WINDOW_SIDE):
            progress.part(0.3, 1).update(window.y / grid.height)
            first, second = earlier(window), later(window)
            both = (first > 0) & (second > 0)
            one_sided += int(np.count_nonzero((first > 0) != (second > 0)))
            codes = (first.astype(np.intp) * transitions.base + second) * both
            in_before = window._replace(x=window.x + region.x, y=window.y + region.y)
            census += Census.count(known, codes[both], before.pixel_areas.within(in_before)[both])
            output.write(window, shown[codes])
        classified = census.codes[transitions.is_known(census.codes)]
        if not len(classified):
            raise InputError("No pixel has a class in both BEFORE and AFTER.")
        band = output.dataset.GetRasterBand(1)
        band.SetDescription("change")
        write_legend(band, transitions.legend(classified.tolist()))
    if one_sided:
        progress.info(f"{one_sided:,} pixels have data in only one map, and are nodata.")
    return Change(transitions, census, before.pixel_areas.unit)


def _numbered(
    classmap: ClassMap, numbers: Mapping[int, int], grid: Grid
) -> Callable[[Window], np.ndarray]:
    """Reads a map on another grid, with these `numbers` for its codes; 0 is nodata."""
    regridder = Regridder(classmap.grid, grid, nearest=True)

    def read_box(box: Window) -> np.ndarray:
        codes, valid = classmap.read(box)
        found, which = classmap.distinct(codes[valid])
        numbered = np.zeros(codes.shape, np.uint16)
        numbered[valid] = np.array([numbers[code] for code in found], np.uint16)[which]
        return numbered[None]

    return lambda window: regridder.read(window, read_box, 1, np.uint16(0))[0]
