"""Comparing two maps of classes, pixel by pixel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import WINDOW_SIDE, Census, ClassMap
from qsvm_qgis.geo.classmaps.transitions import Pair, Transitions
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.output.legend import write_legend
from qsvm_qgis.geo.raster.crs import refuse_unlinked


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

    @property
    def changed(self) -> float:
        """The area that changed class. Subtracting the unchanged area could round to below 0."""
        matrix = self.matrix()
        return float(matrix[~np.eye(len(matrix), dtype=bool)].sum())


def map_change(
    before: ClassMap,
    after: ClassMap,
    pairs: Sequence[Pair],
    path: Path,
    metadata: Mapping[str, str],
    progress: Progress,
) -> Change:
    """Writes the map of change on the part of `before`'s grid that `after` covers."""
    refuse_unlinked("AFTER", after.grid.crs, "BEFORE", before.grid.crs)
    region = before.grid.under(after.grid)
    if region is None:
        raise InputError("BEFORE and AFTER do not overlap. Check both maps' CRS.")
    before.refuse_graded()
    after.refuse_graded()
    first = before.inventory(progress.part(0, 0.15)).legend
    second = after.inventory(progress.part(0.15, 0.3)).legend
    transitions, grid = Transitions.between(first, second, pairs), before.grid.crop(region)
    dtype, nodata, unclassified = transitions.storage
    read_before = before.numbered(transitions.numbers[0].__getitem__, grid)
    read_after = after.numbered(transitions.numbers[1].__getitem__, grid)
    if after.grid != before.grid:
        progress.info("AFTER is put on BEFORE's grid, by nearest neighbour.")
    census, in_one_map = Census.empty(), 0
    possible = np.arange(transitions.base * (len(transitions.classes) + 1))
    written = np.where(transitions.is_known(possible), possible, unclassified).astype(dtype)
    written[0] = nodata
    with GeoTiff(path, grid, dtype, nodata) as output:
        for window in grid.window.tiles(WINDOW_SIDE, WINDOW_SIDE):
            progress.part(0.3, 1).update(window.y / grid.height)
            earlier, later = read_before(window), read_after(window)
            both = (earlier > 0) & (later > 0)
            in_one_map += int(np.count_nonzero((earlier > 0) != (later > 0)))
            codes = (earlier.astype(np.intp) * transitions.base + later) * both
            in_before = window._replace(x=window.x + region.x, y=window.y + region.y)
            areas = before.pixel_areas.within(in_before)
            census += Census.count(possible, codes[both], areas[both])
            output.write(window, written[codes])
        classified = census.codes[transitions.is_known(census.codes)]
        if not len(classified):
            raise InputError("No pixel has a class in both BEFORE and AFTER.")
        for name, text in metadata.items():
            output.dataset.SetMetadataItem(name, text)
        band = output.dataset.GetRasterBand(1)
        band.SetDescription("change")
        write_legend(band, transitions.legend(classified.tolist()))
    if in_one_map:
        progress.info(f"{in_one_map:,} pixels have data in only one map, and are nodata.")
    change = Change(transitions, census, before.pixel_areas.unit)
    transitions.check(change.matrix(), progress)
    return change
