"""Each zone's median, spread and valid share, in maps of several dates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from osgeo import ogr

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.inputs.nametimes import split_time
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.sampling.zones import zone_windows
from qsvm_qgis.geo.tables.table import NewTable, Table
from qsvm_qgis.jobs.files import Scene, writing
from qsvm_qgis.reports.results.timeseries import ZoneSummary, write_series_report

# A zone with more valid pixels is thinned evenly, which bounds the memory that it takes.
_MOST_VALUES = 2_000_000
_FIELDS = {
    "zone_id": int,
    "zone": str,
    "date": str,
    "median": float,
    "spread": float,
    "q25": float,
    "q75": float,
    "valid_share": float,
    "pixels": int,
    "map": str,
}


@dataclass(frozen=True)
class TimeSeriesRequest:
    """`field` names the zones; empty means the field `name`, or else the first that holds text."""

    maps: tuple[Scene, ...]
    zones: Table
    field: str = ""
    report: Path | str | None = None


@dataclass(frozen=True)
class _Dated:
    scene: Scene
    band: Band
    taken: datetime


@gdal_errors()
def time_series(request: TimeSeriesRequest, progress: Progress) -> NewTable:
    """A row for each zone and date, in that order."""
    dated = sorted((each for scene in request.maps for each in _dated(scene)), key=_order)
    if not dated:
        raise InputError("INPUTS has no map.")
    with writing({"report": request.report}, request) as paths:
        ids, names = _zone_names(request.zones, request.field, progress)
        shapes: dict[str, list[bytes | None]] = {}
        series: list[list[ZoneSummary]] = [[] for _ in ids]
        for done, each in enumerate(dated):
            part = progress.part(0.9 * done / len(dated), 0.9 * (done + 1) / len(dated))
            if each.scene.crs not in shapes:
                shapes[each.scene.crs] = request.zones.rows([], progress, each.scene).shapes
            for readings, reading in zip(
                series, _read(each, shapes[each.scene.crs], part), strict=True
            ):
                readings.append(reading)
        _account_for(series, ids, progress)
        if request.report:
            first = dated[0].scene.open()
            unit = first.dataset.GetRasterBand(dated[0].band.number).GetUnitType()
            write_series_report(paths["report"], names, series, unit, progress)
    rows = [
        (
            None,
            [
                number,
                name,
                f"{r.taken:%Y-%m-%d}",
                r.median,
                r.q75 - r.q25,
                r.q25,
                r.q75,
                r.valid_share,
                r.pixels,
                r.source,
            ],
        )
        for number, name, readings in zip(ids, names, series, strict=True)
        for r in readings
    ]
    return NewTable(_FIELDS, rows)


def _order(each: _Dated) -> tuple[datetime, str]:
    return each.taken, each.scene.name


def _dated(scene: Scene) -> list[_Dated]:
    """A map of one date, or one with a date for each band."""
    raster = scene.open()
    first = raster.dataset.GetRasterBand(raster.bands[0].number)
    if first.GetCategoryNames() or first.GetDefaultRAT() or first.GetColorTable():
        raise InputError(
            f"{scene.name} is a map of classes, which have no median. Use Class areas."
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
    return [_Dated(scene, band, at) for band, at in zip(raster.bands, starts, strict=False)]


def _zone_names(zones: Table, field: str, progress: Progress) -> tuple[list[int], list[str]]:
    if not zones.has_geometry or not zones.count:
        raise InputError(f"{zones.name} has no polygons, lines or points to serve as ZONES.")
    named = zones.field(field) if field else zones.find("name")
    rows = zones.rows([named] if named else zones.fields, progress)
    texts = (c for c in rows.columns.values() if named or any(isinstance(x, str) for x in c))
    cells = next(texts, rows.ids)
    names = [
        str(number if cell is None else cell) for number, cell in zip(rows.ids, cells, strict=True)
    ]
    return rows.ids, names


def _read(dated: _Dated, shapes: Sequence[bytes | None], progress: Progress) -> list[ZoneSummary]:
    raster = dated.scene.open()
    found: list[list[np.ndarray]] = [[] for _ in shapes]
    covered, valid_count = Counter[int](), Counter[int]()
    for window, zones in zone_windows(raster, shapes, progress):
        (values,), valid = raster.read(window, [dated.band.number])
        for zone, pixels in zones:
            good, before = values[pixels[valid[pixels]]], _stride(valid_count[zone])
            covered[zone] += len(pixels)
            valid_count[zone] += len(good)
            stride = _stride(valid_count[zone])
            if stride > before:
                found[zone] = [part[:: stride // before].copy() for part in found[zone]]
            found[zone].append(good[::stride].copy())
    readings, footprint = [], raster.grid.outline(raster.grid.window)
    for zone, (shape, parts) in enumerate(zip(shapes, found, strict=True)):
        progress.check()
        count, quartiles, share = valid_count[zone], [np.nan] * 3, 0.0
        if shape and count:
            quartiles = np.percentile(np.concatenate(parts), [25, 50, 75]).tolist()
            share = count / covered[zone] * _share_within(shape, footprint)
        low, median, high = quartiles
        readings.append(ZoneSummary(dated.taken, low, median, high, share, count, dated.scene.name))
    return readings


def _stride(count: int) -> int:
    """The least power of two that keeps this many values within `_MOST_VALUES`."""
    return 1 << (count // _MOST_VALUES).bit_length()


def _share_within(shape: bytes, footprint: ogr.Geometry) -> float:
    """The part of a lake beyond a map's edge is as unknown as the part under cloud."""
    zone = ogr.CreateGeometryFromWkb(shape).GetLinearGeometry()
    if zone.GetDimension() < 2:
        return 1.0
    if footprint.Contains(zone.ConvexHull()):
        return 1.0
    zone = zone.MakeValid()
    return float(zone.Intersection(footprint).Area() / zone.Area()) if zone.Area() else 1.0


def _account_for(series: list[list[ZoneSummary]], ids: list[int], progress: Progress) -> None:
    counts = np.array([[reading.pixels for reading in readings] for readings in series])
    if not counts.any():
        raise InputError("No zone has a valid pixel in any map. Check the CRS of both.")
    report_skipped(ids, ~counts.any(axis=1), "without a valid pixel in any map", progress)
    if empty := {
        r.source for r, used in zip(series[0], counts.any(axis=0), strict=True) if not used
    }:
        progress.info(f"No zone has a valid pixel in {listing(sorted(empty))}.")
