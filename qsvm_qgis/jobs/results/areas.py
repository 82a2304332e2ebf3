"""Class areas: the hectares of each class in a map, and in each zone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.output.legend import Legend
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.sampling.zones import Zones
from qsvm_qgis.geo.tables.table import NewTable, Table
from qsvm_qgis.jobs.files import LayerLegend, Scene

_NAME_CHARACTERS = 24  # of a class's name in its field's: PostgreSQL allows 63 bytes in all
_LEAST_COVERED = 0.5  # of a zone, below which its figures get a warning


@dataclass(frozen=True)
class AreasRequest:
    scene: Scene
    zones: Table | None = None
    shown: LayerLegend = ()


@dataclass(frozen=True)
class Areas:
    """`columns` has the zones' new fields, for the features in `ids`: those that lie on the map."""

    table: NewTable
    classes: tuple[MapClass, ...]
    ids: list[int]
    columns: dict[str, np.ndarray]


@gdal_errors()
def class_areas(request: AreasRequest, progress: Progress) -> Areas:
    scene = request.scene
    zones = request.zones.rows([], progress, scene) if request.zones else None
    classmap = ClassMap(scene.source, request.shown, scene.mask)
    census = classmap.census(progress.part(0, 0.3 if zones else 1))
    codes = census.codes.tolist()
    legend, per_unit = classmap.codes.legend(codes), hectares_per_unit(classmap, progress)
    names, unit = {entry.code: entry.name for entry in legend.entries}, classmap.pixel_areas.unit
    pixels_of = dict(zip(codes, census.pixels.tolist(), strict=True))
    area_of = dict(zip(codes, census.areas.tolist(), strict=True))
    total, rows = float(census.areas.sum()), []
    for code, name in names.items():
        pixels, area = pixels_of.get(code, 0), area_of.get(code, 0.0)
        if pixels or code != legend.unclassified:
            rows.append((None, [code, name, pixels, area * per_unit, area / total]))
    fields = {"code": int, "name": str, "pixels": int, "hectares": float, "share": float}
    table = NewTable(fields, rows)
    told = (f"{names[code]} {area:,.2f} {unit}" for code, area in area_of.items())
    progress.info(f"{listing(told, 30)}.")
    if zones is None:
        return Areas(table, legend.classes, [], {})

    what = "values in the table of zones, one for each zone and class"
    limits.refuse_above(limits.TABLE_VALUES, len(zones.ids) * len(codes), what)
    areas, covered = _zone_areas(classmap, census.codes, zones.shapes, progress.part(0.3, 1))
    is_mapped = areas.any(axis=1)
    report_skipped(zones.ids, ~is_mapped, "with no pixel of the map", progress)
    columns = _zone_columns(areas[is_mapped], codes, legend, "ha" if unit == "ha" else "px")
    columns["covered"] = covered[is_mapped]
    if partly := np.count_nonzero(columns["covered"] < _LEAST_COVERED):
        progress.warn(f"The map covers under half of {partly:,} zones. See the field 'covered'.")
    return Areas(table, legend.classes, zones.subset(is_mapped).ids, columns)


def hectares_per_unit(classmap: ClassMap, progress: Progress) -> float:
    """What to multiply a map's areas by: 1, or NaN, for an empty cell, where they are pixels."""
    if classmap.pixel_areas.unit == "ha":
        return 1.0
    progress.warn("The map has no CRS, so no hectares are given. Set one in its layer properties.")
    return np.nan


def _zone_areas(
    classmap: ClassMap, codes: np.ndarray, shapes: Sequence[bytes | None], progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The areas (zones, codes) of the census's `codes`, and the share of each zone with data."""
    zones, totals = Zones(shapes, classmap.grid, progress), np.zeros((len(shapes), len(codes)))
    on_grid = np.zeros(len(shapes))
    for window in zones.windows(classmap.raster, progress):
        stored, valid = (array.ravel() for array in classmap.read(window))
        areas = classmap.pixel_areas.within(window).ravel()
        for zone, covered in zones.pixels(window):
            pixels = covered[valid[covered]]
            columns = np.searchsorted(codes, stored[pixels])
            totals[zone] += np.bincount(columns, areas[pixels], len(codes))
            on_grid[zone] += areas[covered].sum()
    with_data = totals.sum(axis=1) / np.where(on_grid > 0, on_grid, 1)
    return totals, np.round(with_data * zones.shares_on_grid, 6)


def _zone_columns(
    areas: np.ndarray, codes: list[int], legend: Legend, unit: str
) -> dict[str, np.ndarray]:
    """Unclassified ground counts in a zone's total, but is never its majority."""
    by_code = {entry.code: entry.name for entry in legend.entries}
    names = [by_code[code] for code in codes]
    classified = np.where([code == legend.unclassified for code in codes], 0, areas)
    most, totals = classified.max(axis=1), areas.sum(axis=1)
    majority = np.array(names, object)[classified.argmax(axis=1)]
    majority[most == 0] = None
    columns = {"majority": majority, "share": most / totals, f"total_{unit}": totals}
    for code, name, column in zip(codes, names, areas.T, strict=True):
        words = re.sub(r"\W+", "_", name.casefold().replace("→", "to"))[:_NAME_CHARACTERS]
        field = f"{unit}_{words.strip('_') or code}"
        while field in columns:
            field += f"_{code}"
        columns[field] = column
    return columns
