"""Reading a day or a period from the name of a band or a file."""

import re
from calendar import monthrange
from datetime import date, timedelta
from functools import lru_cache

from qsvm_qgis.core.facts.periods import MONTHS, NO_YEAR, Period

LONGEST_NAME = 300  # the patterns would be slow on a paragraph of text, so only this much is read
_MONTH_WORD = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_YEAR, _MONTH = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>0[1-9]|1[0-2])"
_DAY = rf"(?<!\d){_YEAR}(?P<mark>[-_.]?){_MONTH}(?P=mark)(?P<day>[0-3]\d)"
_ORDINAL = r"(?P<ordinal>[0-3]\d\d)"  # the day of the year
_CLOCK = r"(?P<clock>T\d\d[:_-]?\d\d(?:[:_-]?\d\d)?| \d\d:\d\d(?::\d\d)?)?Z?"
_LAST_DAY = r"(?:[-_ /]|[-_ ]?to[-_ ]?)(?P<last>(?:19|20)\d\d(?P=mark)\d\d(?P=mark)\d\d)"
_NTH_YEAR = r"(?:[ _]year[ _](?P<nth>\d\d?))?"  # as Stack dates names a series' second year
# In order of preference. The group `kept` only identifies the form, and stays in the name.
_FORMS = tuple(
    re.compile(form + r"(?!\d|[ _.]?nm)", re.IGNORECASE | re.ASCII)
    for form in (
        _DAY + _LAST_DAY + r"(?!T\d|_0\d(?:_|$))",  # Landsat's second date is of its processing
        _DAY + _CLOCK,
        rf"(?:(?<![a-z\d])(?:A|doy)|(?P<kept>HLS\.\w+\.\w+\.)){_YEAR}{_ORDINAL}{_CLOCK}",
        rf"(?P<kept>(?:M[OYC]D|VNP)\d\d.*)_{_YEAR}_{_ORDINAL}",  # elsewhere 001 may be a tile
        rf"(?<!\d){_YEAR}[-_]{_MONTH}",
        rf"(?<![a-z\d])(?:{_YEAR}[-_ ]?)?Q(?P<quarter>[1-4])(?![a-z]){_NTH_YEAR}",
        rf"(?<![a-z])(?P<word>{_MONTH_WORD})(?![a-z])"
        rf"(?:[-_ ]?{_YEAR}| (?P<day>\d\d?))?{_NTH_YEAR}",
    )
)


@lru_cache(maxsize=2**14)
def split_time(name: str) -> tuple[str, Period | None]:
    """The name without its time, and that time: "B4 2024-07-03" gives "B4" and the day."""
    for form in _FORMS:
        match = form.search(name[:LONGEST_NAME])
        if not match:
            continue
        parts = {key: text for key, text in match.groupdict().items() if text}
        try:
            period = _period(parts)
        except ValueError:
            continue
        before, after = name[: match.start()] + parts.get("kept", ""), name[match.end() :]
        return "_".join(filter(None, (before.rstrip(" _-."), after.lstrip(" _-.")))), period
    return name, None


def days_in(name: str) -> Period | None:
    """The day or the range of days in a file's name. A bare month, such as 2000_10, is not trusted.

    A name with two separate days gives None, because either could be the day of the acquisition.
    """
    rest, period = split_time(name)
    other = split_time(rest)[1]
    if not period or (other and other.is_day and other.first_day != period.first_day):
        return None
    return period if period.is_day or _FORMS[0].search(name) else None


def _period(parts: dict[str, str]) -> Period:
    """From the groups that one of `_FORMS` matched. Raises ValueError if there is no such date."""
    year = int(parts.get("year", NO_YEAR + int(parts.get("nth", 1)) - 1))
    month = last_month = int(parts.get("month", 1))
    if "quarter" in parts:
        last_month = 3 * int(parts["quarter"])
        month = last_month - 2
    if "word" in parts:
        month = last_month = MONTHS.index(parts["word"][:3].title()) + 1
    first = date(year, month, int(parts.get("day", 1)))
    if "ordinal" in parts:
        first += timedelta(days=int(parts["ordinal"]) - 1)
    if "last" in parts:
        digits = re.sub(r"\D", "", parts["last"])
        last = date(int(digits[:4]), int(digits[4:6]), int(digits[6:]))
        return Period.of_days(*sorted((first, last)))
    if "day" not in parts and "ordinal" not in parts:
        return Period.of_days(first, date(year, last_month, monthrange(year, last_month)[1]))
    day = Period.of_days(first, first)
    clock = re.sub(r"\D", "", parts.get("clock", "")).ljust(6, "0")
    elapsed = timedelta(hours=int(clock[:2]), minutes=int(clock[2:4]), seconds=int(clock[4:]))
    # AppEEARS writes midnight where it means the whole day.
    return Period(day.start + elapsed, day.start + elapsed) if elapsed else day
