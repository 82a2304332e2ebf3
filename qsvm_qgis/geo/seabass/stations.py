"""A SeaBASS file as stations: where and when each row was measured, by its columns or header."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

from osgeo import osr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.numbers import as_number
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.dates import (
    DAY,
    calendar_date,
    parse_clock,
    parse_period,
    time_of_day,
)
from qsvm_qgis.geo.seabass.parser import Column, SeaBass, read_seabass
from qsvm_qgis.geo.tables.table import NewTable, point

Position = tuple[float, float]  # longitude, latitude

# About a kilometre, a satellite pixel: a ship drifts that far on station.
_STATION_DEGREES = 0.01
_NOON = DAY / 2  # stands in for an unknown time of day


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


def positions(table: SeaBass, progress: Progress) -> list[Position | None] | None:
    """Each row's position; None if the file gives none."""
    longitude, latitude = table.column("lon", "longitude"), table.column("lat", "latitude")
    found: list[Position | None] = [None] * len(table.lines)
    if longitude and latitude:
        for row, (east, north) in enumerate(zip(longitude.values, latitude.values, strict=True)):
            if east is not None and north is not None:
                found[row] = _position(as_number(str(east)), as_number(str(north)))
                if found[row] is None:
                    raise table.error(row, f"longitude {east}, latitude {north} is no position.")
    if any(found):
        if lacking := found.count(None):
            progress.warn(f"Rows without a position, kept without a geometry: {lacking:,}.")
        return found
    if station := _header_position(table.header):
        progress.info("Every row has the position in the header.")
        return [station] * len(found)
    progress.warn(
        f"{table.name} has no lat and lon values, and its header gives no single position, "
        "so the result is a table."
    )
    return None


def times(table: SeaBass, progress: Progress) -> list[datetime | None] | None:
    """Each row's time in UTC; None if the file gives no date."""
    if both := table.column("date_time", "datetime"):
        return _each(table, [both], _moment, "yyyy-mm-dd hh:mm:ss", progress)
    dates, clocks = _row_dates(table, progress), _row_clocks(table, progress)
    start, end = _header_time(table, "start"), _header_time(table, "end")
    if start and end and end - start >= DAY:
        start = None  # the start of a long cruise says nothing about a row
    if dates is None:
        if start is None:
            progress.warn(f"{table.name} gives no date for its rows, so there is no date_time.")
            return None
        if clocks is None:
            return [start] * len(table.lines)
        dates = [_day_in_cast(clock, start, end or start) for clock in clocks]
    if clocks is None:
        progress.info("The rows have no time of day: it is the header's, or else noon UTC.")
        known = {_midnight(start): start - _midnight(start)} if start else {}
        clocks = [known.get(date) for date in dates]
    clocks = [_NOON if clock is None else clock for clock in clocks]
    return [date + clock if date else None for date, clock in zip(dates, clocks, strict=True)]


def _day_in_cast(clock: timedelta | None, start: datetime, end: datetime) -> datetime:
    """In a cast that runs past midnight, a time well before its start is of the next day."""
    day, earliest = _midnight(start), start - (DAY - (end - start)) / 2
    is_next_day = clock is not None and _midnight(end) > day and day + clock < earliest
    return day + DAY if is_next_day else day


def _position(east: float | None, north: float | None) -> Position | None:
    if east is None or north is None or not (-180 <= east <= 360 and abs(north) <= 90):
        return None
    return (east - 360 if east > 180 else east), north


def _header_position(header: dict[str, str]) -> Position | None:
    """The middle of the header's bounding box, if that is small enough to be one station."""
    keys = "west_longitude", "south_latitude", "east_longitude", "north_latitude"
    west, south, east, north = (as_number(header.get(key, "")) for key in keys)
    first, second = _position(west, south), _position(east, north)
    if not first or not second:
        return None
    if max(abs(first[0] - second[0]), abs(first[1] - second[1])) > _STATION_DEGREES:
        return None
    return (first[0] + second[0]) / 2, (first[1] + second[1]) / 2


def _row_dates(table: SeaBass, progress: Progress) -> list[Any] | None:
    date, year, month, day = map(table.column, ("date", "year", "month", "day"))
    if date:
        return _each(table, [date], _date, "yyyymmdd", progress)
    if year and month and day:
        form = "a date with a 4-digit year"
        return _each(table, [year, month, day], calendar_date, form, progress)
    day = table.column("sdy", "jd")
    if year and day:
        return _each(table, [year, day], _day_of_year, "a year and a day of it", progress)
    return None


def _row_clocks(table: SeaBass, progress: Progress) -> list[Any] | None:
    time, hour, minute, second = map(table.column, ("time", "hour", "minute", "second"))
    if time:
        return _each(table, [time], _clock, "hh:mm:ss", progress)
    if hour:
        parts: list[Any] = list(takewhile(bool, (hour, minute, second)))
        return _each(table, parts, time_of_day, "a time of day", progress)
    return None


def _each(
    table: SeaBass, columns: list[Column], read: Callable[..., Any], form: str, progress: Progress
) -> list[Any]:
    """Calls `read` on each row's values. An error says that they should be of this `form`."""
    results = []
    for row, values in enumerate(zip(*(column.values for column in columns), strict=True)):
        progress.check()
        try:
            results.append(None if None in values else read(*values))
        except (ValueError, OverflowError):
            stated = ", ".join(f"{c.name} is {v!r}" for c, v in zip(columns, values, strict=True))
            raise table.error(row, f"{stated}, which is not {form}.") from None
    return results


def _header_time(table: SeaBass, end: str) -> datetime | None:
    """The header's start or end; noon where it has no time of day."""
    date, clock = (table.header.get(f"{end}_{key}", "") for key in ("date", "time"))
    if not date[:1].isdigit():  # NA
        return None
    try:
        return _date(date) + (_clock(clock) if clock[:1].isdigit() else _NOON)
    except ValueError:
        raise InputError(
            f"In {table.name}, /{end}_date and /{end}_time are {date!r} and {clock!r}. "
            "Write them as yyyymmdd and hh:mm:ss."
        ) from None


def _moment(text: str) -> datetime:
    period = parse_period(text)
    if not period:
        raise ValueError(text)
    return period.start if period.start == period.end else period.start + _NOON


def _date(text: str) -> datetime:
    period = parse_period(text)
    if not period or period.start == period.end:
        raise ValueError(text)
    return period.start


def _day_of_year(year: float, day: float) -> datetime:
    date = calendar_date(year, 1, 1) + DAY * (int(day) - 1)
    if date.year != int(year):
        raise ValueError(day)
    return date


def _clock(text: str) -> timedelta:
    if ":" not in text:  # a spreadsheet drops leading zeros, so 1000 could be 00:10:00
        raise ValueError(text)
    return parse_clock(text)


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)
