"""The regular periods into which a series puts its dates."""

from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.periods import MONTHS

# For each PERIOD, the (month, day) on which each of a year's periods starts, with its name.
_STARTS = {
    "month": {(month, 1): name for month, name in enumerate(MONTHS, 1)},
    "ten-days": {
        (month, day): f"{name} {day:02}"
        for month, name in enumerate(MONTHS, 1)
        for day in (1, 11, 21)
    },
    "quarter": {(1, 1): "Q1", (4, 1): "Q2", (7, 1): "Q3", (10, 1): "Q4"},
}


class Step(NamedTuple):
    """One period. Its `name` has no year, so that the series of two years have the same bands."""

    start: date
    end: date
    name: str


def periods_between(kind: str, first: date, last: date) -> list[Step]:
    """From the period that holds `first` to the one that holds `last`."""
    if kind == "all":
        return [Step(first, last, "")]
    if kind not in _STARTS:
        raise InputError(f"PERIOD is one of {', '.join(_STARTS)} or all, not {kind!r}.")
    names = _STARTS[kind]
    starts = [date(year, *start) for year in range(first.year, last.year + 2) for start in names]
    opening = max(start for start in starts if start <= first)
    periods: list[Step] = []
    for start, following in pairwise(starts):
        if opening <= start <= last:
            year, name = len(periods) // len(names) + 1, names[start.month, start.day]
            end = following - timedelta(days=1)
            periods.append(Step(start, end, name if year == 1 else f"{name} year {year}"))
    return periods
