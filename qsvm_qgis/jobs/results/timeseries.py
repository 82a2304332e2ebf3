"""Each zone's median, spread and valid share, in maps of several dates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.maplayers import LOWER, UPPER
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.sampling.zones import Zones
from qsvm_qgis.geo.tables.table import NewTable, Table
from qsvm_qgis.jobs.files import Scene, writing
from qsvm_qgis.reports.results.timeseries import ZoneSummary, write_series_report

# A zone with more valid pixels is thinned evenly, which bounds the memory that it takes.
MOST_VALUES = 2_000_000
_FIGURES = ("median", "spread", "q25", "q75", "valid_share")


@dataclass(frozen=True)
class TimeSeriesRequest:
    """`field` names the zones; empty means the field `name`, or else the first that holds text."""

    maps: tuple[Scene, ...]
    zones: Table
    field: str = ""
    report: Path | str | None = None


@dataclass(frozen=True, eq=False)
class _Dated:
    scene: Scene
    grid: Grid
    band: Band
    taken: datetime


@gdal_errors()
def time_series(request: TimeSeriesRequest, progress: Progress) -> NewTable:
    """A row for each zone and date, in that order."""
    dated = [each for scene in request.maps for each in _dated(scene)]
    dated.sort(key=lambda each: (each.taken, each.scene.name))
    if not dated:
        raise InputError("INPUTS has no map.")
    bounds = _bounds_of(dated)
    with writing({"report": request.report}, request) as paths:
        ids, names = _zone_names(request.zones, request.field, progress)
        read = _read_all(dated, request.zones, progress.part(0, 0.9))
        for each, ends in bounds.items():
            for end, bound in ends.items():
                for zone, summary in enumerate(read[bound]):
                    median: dict[str, Any] = {end: summary.median}
                    read[each][zone] = read[each][zone]._replace(**median)
        series = list(zip(*(read[each] for each in bounds), strict=True))
        _report_empty(series, ids, progress)
        if request.report:
            first = next(iter(bounds))
            raster = first.scene.open()
            unit = raster.dataset.GetRasterBand(first.band.number).GetUnitType()
            write_series_report(paths["report"], names, series, unit, progress)
    fields = {"zone_id": int, "zone": str, "date": str, **dict.fromkeys(_FIGURES, float)}
    fields |= {"pixels": int, "map": str}
    if any(bounds.values()):
        fields |= {LOWER: float, UPPER: float}
    rows = (
        (None, [number, name, *_cells(summary)][: len(fields)])
        for number, name, summaries in zip(ids, names, series, strict=True)
        for summary in summaries
    )
    return NewTable(fields, rows)


def _cells(zone: ZoneSummary) -> list[object]:
    date = zone.taken.date().isoformat()
    figures = [zone.median, zone.q75 - zone.q25, zone.q25, zone.q75, zone.valid_share]
    return [date, *figures, zone.pixels, zone.source, zone.lower, zone.upper]


def _bounds_of(dated: Sequence[_Dated]) -> dict[_Dated, dict[str, _Dated]]:
    """Each map, with its lower and upper bound. If all are bounds, they count as maps."""
    maps = [each for each in dated if each.band.name not in (LOWER, UPPER)] or dated
    bounds: dict[_Dated, dict[str, _Dated]] = {each: {} for each in maps}
    for bound in dated:
        if bound in bounds:
            continue
        own = [each for each in maps if (each.taken, each.grid) == (bound.taken, bound.grid)]
        end = bound.band.name
        if len(own) != 1 or end in bounds[own[0]]:
            raise InputError(
                f"{bound.scene.name} is the {end} bound of a map. INPUTS needs exactly one "
                f"map of its date and grid, and one {end} bound for that."
            )
        bounds[own[0]][end] = bound
    return bounds


def _dated(scene: Scene) -> list[_Dated]:
    """A map of one date, or one with a date for each band."""
    raster = scene.open()
    first = raster.dataset.GetRasterBand(raster.bands[0].number)
    if first.GetCategoryNames() or first.GetDefaultRAT() or first.GetColorTable():
        raise InputError(
            f"{scene.name} is a map of classes, which have no median. Leave it out of "
            "INPUTS, or use Class areas."
        )
    periods = [band.period for band in raster.bands]
    if len(periods) == 1:
        names = (Path(scene.source.path).stem, scene.name)
        periods = [raster.description.period, *periods, *(split_time(name)[1] for name in names)]
    starts = [period.start for period in periods if period and period.has_year]
    if len(raster.bands) > 1 and len(set(starts)) < len(periods):
        raise InputError(
            f"{scene.name} has {len(periods)} bands. A map has one, or one for each date."
        )
    if not starts:
        raise InputError(
            f"{scene.name} does not say when it was taken. A map keeps the date of its scene; "
            "for any other, put a date such as 2024-07-03 in the file's name."
        )
    pairs = zip(raster.bands, starts, strict=False)
    return [_Dated(scene, raster.grid, band, start) for band, start in pairs]


def _zone_names(zones: Table, field: str, progress: Progress) -> tuple[list[int], list[str]]:
    if not zones.has_geometry or not zones.count:
        raise InputError(f"{zones.name} has no polygons, lines or points to serve as ZONES.")
    named = zones.field(field) if field else zones.find("name")
    rows = zones.rows([named] if named else zones.fields, progress)
    columns = list(rows.columns.values())
    if not named:
        columns = [cells for cells in columns if any(isinstance(cell, str) for cell in cells)]
    pairs = zip(rows.ids, columns[0] if columns else rows.ids, strict=True)
    return rows.ids, [str(number if cell is None else cell) for number, cell in pairs]


def _read_all(
    dated: Sequence[_Dated], table: Table, progress: Progress
) -> dict[_Dated, list[ZoneSummary]]:
    """The maps are read grid by grid, since drawing the zones takes longest."""
    shapes, found = dict[str, list[bytes | None]](), dict[_Dated, list[ZoneSummary]]()
    for grid in dict.fromkeys(each.grid for each in dated):
        maps = [each for each in dated if each.grid == grid]
        scene = maps[0].scene
        if scene.crs not in shapes:
            shapes[scene.crs] = table.rows([], progress, scene).shapes
        zones = Zones(shapes[scene.crs], grid, progress, reused=len(maps) > 1)
        for each in maps:
            part = progress.part(len(found) / len(dated), (len(found) + 1) / len(dated))
            found[each] = _read(each, zones, part)
    return found


def _read(dated: _Dated, zones: Zones, progress: Progress) -> list[ZoneSummary]:
    raster = dated.scene.open()
    found: defaultdict[int, list[np.ndarray]] = defaultdict(list)
    covered, counts = [0] * len(zones.shapes), [0] * len(zones.shapes)
    for window in zones.windows(raster, progress):
        (values,), valid = raster.read(window, [dated.band.number])
        for zone, pixels in zones.pixels(window):
            good = values.take(pixels)[valid.take(pixels)]
            before = _stride(counts[zone])
            covered[zone] += len(pixels)
            counts[zone] += len(good)
            stride = _stride(counts[zone])
            if stride > before:
                found[zone] = [part[:: stride // before].copy() for part in found[zone]]
            found[zone].append(good[::stride].copy())
    quartiles = _quartiles(found, len(counts)).tolist()
    # The part of a lake beyond a map's edge is as unknown as the part under cloud.
    shares = np.divide(counts, np.maximum(covered, 1)) * zones.shares_on_grid
    return [
        ZoneSummary(dated.taken, low, median, high, share, count, dated.scene.name, area > 0)
        for (low, median, high), share, count, area in zip(
            quartiles, shares.tolist(), counts, covered, strict=True
        )
    ]


def _quartiles(found: Mapping[int, list[np.ndarray]], count: int) -> np.ndarray:
    """(zones, 3), NaN for a zone without values. Zones of one size share a call to NumPy."""
    by_size, quartiles = defaultdict(list), np.full((count, 3), np.nan)
    for zone, parts in found.items():
        by_size[sum(map(len, parts))].append(zone)
    by_size.pop(0, None)
    for size, zones in by_size.items():
        values = np.concatenate([part for zone in zones for part in found[zone]])
        quartiles[zones] = np.percentile(values.reshape(-1, size), [25, 50, 75], axis=1).T
    return quartiles


def _stride(count: int) -> int:
    """The least power of two that keeps this many values within MOST_VALUES."""
    return 1 << (count // MOST_VALUES).bit_length()


def _report_empty(
    series: Sequence[Sequence[ZoneSummary]], ids: list[int], progress: Progress
) -> None:
    counts = np.array([[reading.pixels for reading in readings] for readings in series])
    if not any(reading.is_on_map for readings in series for reading in readings):
        raise InputError("No zone has a valid pixel in any map. Check the CRS of both.")
    report_skipped(ids, ~counts.any(axis=1), "without a valid pixel in any map", progress)
    empty = {series[0][date].source for date in np.flatnonzero(~counts.any(axis=0)).tolist()}
    if empty:
        progress.info(f"No zone has a valid pixel in {listing(sorted(empty))}.")
