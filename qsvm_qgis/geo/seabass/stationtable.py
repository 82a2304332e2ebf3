"""A SeaBASS file as a table of points."""

from datetime import datetime
from pathlib import Path

from osgeo import osr

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.seabass.parser import Column, read_seabass
from qsvm_qgis.geo.seabass.stations import positions, times
from qsvm_qgis.geo.tables.table import NewTable, point


def station_table(path: Path, progress: Progress) -> NewTable:
    file = read_seabass(path, progress.part(0, 0.5))
    points, moments, columns = positions(file, progress), times(file, progress), file.columns
    if moments:
        columns = [column for column in columns if column.name.lower() != "date_time"]
        columns.insert(0, Column("date_time", "UTC", datetime, moments))
    progress.info(f"Imported {len(file.lines):,} rows of {len(file.columns):,} fields.")
    shapes = [point(*at) if at else None for at in points or [None] * len(file.lines)]
    rows = zip(shapes, zip(*(column.values for column in columns), strict=True), strict=True)
    return NewTable(
        {column.name: column.kind for column in columns},
        progress.part(0.5, 1).each(rows, len(shapes)),
        "Point" if points else "NoGeometry",
        osr.SRS_WKT_WGS84_LAT_LONG if points else "",
        units={column.name: column.unit for column in columns},
    )
