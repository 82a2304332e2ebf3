"""Stratified random points on a map, for the user to label."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.accuracy.pointdesign import POINT_FIELDS
from qsvm_qgis.core.accuracy.survey import allocate
from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap, draw_pixels
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.table import NewTable, point
from qsvm_qgis.jobs.files import Scene


@dataclass(frozen=True)
class PointsRequest:
    """`shown` is the legend that the map's layer shows."""

    scene: Scene
    count: int
    min_per_class: int | None = None
    seed: int = 0
    shown: tuple[MapClass, ...] = ()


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
    legend = classmap.legend(census.codes.tolist())
    names = {entry.code: entry.name for entry in legend.entries}
    shares = (f"{names[code]} {n:,}" for code, n in zip(census.codes, counts, strict=True))
    progress.info(f"Points in each class: {listing(shares, 30)}.")
    across, down, strata = draw_pixels(
        classmap, census, counts, request.seed, progress.part(0.55, 1)
    )
    columns = (
        *classmap.grid.to_map(across + 0.5, down + 0.5),
        *(np.arange(1, len(down) + 1), census.codes[strata], census.areas[strata]),
        classmap.pixel_areas.at(across, down),
    )
    values = zip(*(column.tolist() for column in columns), strict=True)
    rows = ((point(x, y), [*design, None]) for x, y, *design in values)
    return NewTable(POINT_FIELDS, rows, "Point", request.scene.crs), legend.classes
