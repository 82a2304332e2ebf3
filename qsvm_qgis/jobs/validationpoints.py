"""Stratified random points on a map, for the user to label."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.accuracy.pointdesign import POINT_FIELDS
from qsvm_qgis.core.accuracy.survey import allocate
from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import Census, ClassMap
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.table import NewTable, point
from qsvm_qgis.jobs.files import LayerLegend, Scene


@dataclass(frozen=True)
class PointsRequest:
    scene: Scene
    count: int
    min_per_class: int | None = None
    seed: int = 0
    shown: LayerLegend = ()


@gdal_errors()
def draw_points(
    request: PointsRequest, progress: Progress
) -> tuple[NewTable, tuple[MapClass, ...]]:
    """The points, and the classes to label them with."""
    limits.refuse_above(limits.SAMPLES, request.count, "points asked for")
    classmap = ClassMap(request.scene.source, request.shown, request.scene.mask)
    census = classmap.census(progress.part(0, 0.55))
    counts = allocate(census.pixels, request.count, request.min_per_class)
    if counts.sum() < request.count:
        progress.warn(f"The map has only {counts.sum():,} pixels, so each gets a point.")
    legend = classmap.codes.legend(census.codes.tolist())
    names = {entry.code: entry.name for entry in legend.entries}
    shares = (f"{names[code]} {n:,}" for code, n in zip(census.codes, counts, strict=True))
    progress.info(f"Points in each class: {listing(shares, 30)}.")
    positions, strata = _drawn(classmap, census, counts, request.seed, progress.part(0.55, 1))
    rows, columns = np.divmod(positions, classmap.grid.width)
    x, y = classmap.grid.to_map(columns + 0.5, rows + 0.5)
    codes, areas = census.codes[strata].tolist(), census.areas[strata].tolist()
    pixel_areas = classmap.pixel_areas.at(columns, rows).tolist()
    points = (
        (point(x[n], y[n]), [n + 1, codes[n], areas[n], pixel_areas[n], None])
        for n in range(len(x))
    )
    return NewTable(POINT_FIELDS, points, "Point", request.scene.crs), legend.classes


def _drawn(
    classmap: ClassMap, census: Census, counts: np.ndarray, seed: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """A simple random sample of `counts` pixels from each class, all in random order.

    Returns each pixel's flat index in the map, and its class's index in the census.
    """
    rng = np.random.default_rng(seed)
    # For each class, which of its pixels to take, counting from the start of the current strip.
    ranks = [
        np.sort(rng.choice(pixels, count, replace=False))
        for pixels, count in zip(census.pixels, counts, strict=True)
    ]
    positions, strata = [], []
    for strip in classmap.strips(progress):
        codes, valid = classmap.read(strip)
        found, indices = classmap.distinct(codes[valid])
        with_data, sizes = np.flatnonzero(valid) + strip.y * strip.width, np.bincount(indices)
        for index, stratum in enumerate(np.searchsorted(census.codes, found)):
            here = ranks[stratum][ranks[stratum] < sizes[index]]
            ranks[stratum] = ranks[stratum][len(here) :] - sizes[index]
            if len(here):
                positions.append(with_data[indices == index][here])
                strata.append(np.full(len(here), stratum))
    order = rng.permutation(counts.sum())
    return np.concatenate(positions)[order], np.concatenate(strata)[order]
