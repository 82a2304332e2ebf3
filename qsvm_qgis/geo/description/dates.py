"""Dates in text and in metadata, and which stations were sampled near a scene's time."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta, timezone

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.periods import FIRST_YEAR, LAST_YEAR, MONTHS, Period
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.numbers import MISSING_NUMBERS, as_number, is_blank

DAY = timedelta(days=1)
_START_AND_END_ITEMS = (
    ("time_coverage_start", "time_coverage_end"),  # NetCDF
    ("start_time", "stop_time"),  # Sentinel-3
    ("product_start_time", "product_stop_time"),  # Sentinel-2
    ("start_date", "stop_date"),  # SNAP
    ("isodate", "isodate"),  # ACOLITE
    ("acquisitiondatetime", "acquisitiondatetime"),  # GDAL
)
# ISO 8601, with or without its separators. OC-CCI writes 202407030000Z.
_DATE = r"(\d{4})(\d\d)(\d\d)|(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)"
_MOMENT = re.compile(
    rf"(?:{_DATE})[T ]*(?P<clock>\d.*?)?(?: ?(?:Z|UTC|GMT))?", re.ASCII | re.IGNORECASE
)
_YEAR_LAST = re.compile(
    r"\s*(\d\d?|[a-z]{3,9})([-/. ]+)(\d\d?|[a-z]{3,9})[-/., ]+(\d{4})\b(.*)", re.I
)
_CLOCK = re.compile(
    r"(\d\d|\d(?=:)):?(\d\d|(?<=:)\d)(?::?((?:\d\d|(?<=:)\d)(?:[.,]\d*)?))?"
    r" ?(?:Z|UTC|GMT|([+-])([01]\d):?([0-5]\d)?)?",
    re.ASCII | re.IGNORECASE,
)


def calendar_date(*parts: float | str) -> datetime:
    """Midnight UTC of a year, month and day. Raises ValueError if there is no such date."""
    year, month, day = numbers = [int(part) for part in parts]
    if numbers != [float(part) for part in parts] or not FIRST_YEAR <= year <= LAST_YEAR:
        raise ValueError(parts)
    return datetime(year, month, day, tzinfo=timezone.utc)


def time_of_day(hour: float | str, minute: float | str = 0, second: float | str = 0) -> timedelta:
    """Raises ValueError if there is no such time. 24:00 and a leap second are allowed."""
    hour, minute, second = float(hour), float(minute), float(second)
    clock = timedelta(hours=hour, minutes=minute, seconds=second)
    if min(hour, minute, second) < 0 or max(minute, second) > 60 or clock > DAY:
        raise ValueError(clock)
    return clock


def parse_clock(text: str) -> timedelta:
    """The time since midnight UTC. The text may give a zone. Raises ValueError if it is no time."""
    match = _CLOCK.fullmatch(text)
    if not match:
        raise ValueError(text)
    hour, minute, second, sign, zone_hours, zone_minutes = match.groups("0")
    zone = timedelta(hours=int(zone_hours), minutes=int(zone_minutes))
    return time_of_day(hour, minute, second.replace(",", ".")) + (zone if sign == "-" else -zone)


def parse_period(text: str) -> Period | None:
    """A moment, or the whole day for a bare date, or None. It is in UTC unless it gives a zone."""
    match = _MOMENT.fullmatch(text.strip())
    if not match:
        return None
    try:
        day = calendar_date(*filter(None, match.groups()[:6]))
        if match["clock"]:
            moment = day + parse_clock(match["clock"])
            return Period(moment, moment)
    except ValueError:
        return None
    return Period.of_days(day, day)


def period(text: str, source: str) -> Period:
    """Like `parse_period`, but a text that is not a date raises an error that names `source`."""
    if found := parse_period(text):
        return found
    raise InputError(
        f"{source} holds {text.strip()!r}, which is not a date such as 2024-07-03 or "
        "2024-07-03T14:30."
    )


def stated_period(metadata: Mapping[str, str]) -> Period | None:
    """The time in a file's metadata. SNAP writes it as 14-APR-2017 10:27:29."""
    items = {key.lower().removeprefix("nc_global#"): text for key, text in metadata.items()}
    for keys in _START_AND_END_ITEMS:
        texts = year_first([items.get(key, "") for key in keys])
        start, end = (parse_period(str(text)) for text in texts)
        if start:
            return Period(start.start, (end or start).end)
    return None


def period_items(period: Period | None) -> dict[str, str]:
    """The metadata from which `stated_period` reads it back."""
    if not period:
        return {}
    return {
        "time_coverage_start": f"{period.start:%Y-%m-%dT%H:%M:%SZ}",
        "time_coverage_end": f"{period.end:%Y-%m-%dT%H:%M:%SZ}",
    }


def advice_on_gaps(bands: Iterable[Band]) -> str:
    """Advice about nodata, if the bands are of several days."""
    days = {b.when for b in bands if b.period and b.period.is_day and not b.is_composite}
    if len(days) < 2:
        return ""
    return (
        f"The bands are of {len(days):,} dates, and a gap on any one of them makes a pixel "
        "nodata. Run Stack dates (stackdates) first: it fills the gaps in time."
    )


def near_in_time(cells: Sequence[object], column: str, scene: Period, hours: float) -> np.ndarray:
    """Whether each date is within `hours` of the scene. An empty one is not."""
    near = np.zeros(len(cells), bool)
    for row, cell in enumerate(cells):
        text = f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else str(cell)
        if cell is None or is_blank(text) or as_number(text.strip()) in MISSING_NUMBERS:
            continue
        start, end = period(text, f"The column {column!r}")
        near[row] = max(start - scene.end, scene.start - end) / timedelta(hours=1) <= hours
    return near


def year_first(cells: Sequence[object]) -> list[object]:
    """Rewrites a column's dates in ISO order. 01/02/2024 stays, unless another shows its order."""
    matches = {cell: _YEAR_LAST.fullmatch(cell.lower()) for cell in cells if isinstance(cell, str)}
    dates = {cell: match for cell, match in matches.items() if match}
    orders = {_is_day_first(*date.group(1, 2, 3)) for date in dates.values()} - {None}
    if len(orders) != 1:
        return list(cells)
    months = {name.lower(): str(number) for number, name in enumerate(MONTHS, 1)}
    iso: dict[object, object] = {}
    for cell, date in dates.items():
        day, month = date.group(1, 3) if orders == {True} else date.group(3, 1)
        iso[cell] = f"{date[4]}-{months.get(month[:3], month)}-{day}{date[5]}"
    return [iso.get(cell, cell) for cell in cells]


def _is_day_first(first: str, separator: str, second: str) -> bool | None:
    if not (first.isdigit() and second.isdigit()):
        return first.isdigit()
    if int(first) > 12 or int(second) > 12:
        return int(first) > 12
    return True if "." in separator else None  # only day-first countries write dates with dots
