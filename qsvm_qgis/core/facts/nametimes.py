"""The day or the period that the name of a band or a file carries."""

import re
from datetime import date, timedelta
from functools import lru_cache

from qsvm_qgis.core.facts.periods import NO_YEAR, Period

_MONTHS = (
    "jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?",
    "aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?",
)  # fmt: skip
_YEAR, _MONTH = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>0[1-9]|1[0-2])"
_DAY = rf"(?<!\d){_YEAR}(?P<mark>[-_.]?){_MONTH}(?P=mark)(?P<day>[0-3]\d)"
_ORDINAL = r"(?P<ordinal>[0-3]\d\d)"  # the day of the year
_CLOCK = r"(?P<clock>T\d\d[:_-]?\d\d(?:[:_-]?\d\d)?| \d\d:\d\d(?::\d\d)?)?Z?"
_LAST_DAY = r"(?:[-_ /]|[-_ ]?to[-_ ]?)(?P<last>(?:19|20)\d\d(?P=mark)\d\d(?P=mark)\d\d)"
_NTH_YEAR = r"(?:[ _]year[ _](?P<nth>\d\d?))?"  # as Stack dates names a series' second year
# In order of preference. What a form has as `kept` is needed to know it, and stays in the name.
_FORMS = tuple(
    re.compile(form + r"(?!\d|[ _.]?nm)", re.IGNORECASE | re.ASCII)
    for form in (
        _DAY + _LAST_DAY + r"(?!T\d|_0\d(?:_|$))",  # Landsat's second date is of its processing
        _DAY + _CLOCK,
        rf"(?:(?<![a-z\d])(?:A|doy)|(?P<kept>HLS\.\w+\.\w+\.)){_YEAR}{_ORDINAL}{_CLOCK}",
        rf"(?P<kept>(?:M[OYC]D|VNP)\d\d.*)_{_YEAR}_{_ORDINAL}",  # elsewhere 001 may be a tile
        rf"(?<!\d){_YEAR}[-_]{_MONTH}",
        rf"(?<![a-z\d])(?:{_YEAR}[-_ ]?)?Q(?P<quarter>[1-4])(?![a-z]){_NTH_YEAR}",
        rf"(?<![a-z])(?P<word>{'|'.join(_MONTHS)})(?![a-z])"
        rf"(?:[-_ ]?{_YEAR}| (?P<day>\d\d?))?{_NTH_YEAR}",
    )
)
_LONGEST_NAME = 300  # bounds the time that these patterns take on a paragraph of text


@lru_cache(maxsize=2**14)
def split_time(name: str) -> tuple[str, Period | None]:
    """The name without its time, and that time: "B4 2024-07-03" gives "B4" and the day."""
    for form in _FORMS:
        match = form.search(name[:_LONGEST_NAME])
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
    """The day, or the first and last, in a file's name. A number such as 2000_10 is not trusted.

    Of two days that stand apart, neither is known to be that of the acquisition.
    """
    rest, period = split_time(name)
    other = split_time(rest)[1]
    if not period or (other and other.is_day and other.first_day != period.first_day):
        return None
    return period if period.is_day or _FORMS[0].search(name) else None


def _period(parts: dict[str, str]) -> Period:
    year = int(parts.get("year", NO_YEAR + int(parts.get("nth", 1)) - 1))
    month, months = int(parts.get("month", 1)), 1
    if "quarter" in parts:
        month, months = 3 * int(parts["quarter"]) - 2, 3
    if "word" in parts:
        word = parts["word"].lower()
        month = next(n for n, form in enumerate(_MONTHS, 1) if re.fullmatch(form, word))
    first = date(year, month, int(parts.get("day", 1)))
    if "ordinal" in parts:
        first += timedelta(days=int(parts["ordinal"]) - 1)
    if "last" in parts:
        digits = re.sub(r"\D", "", parts["last"])
        last = date(int(digits[:4]), int(digits[4:6]), int(digits[6:]))
        return Period.of_days(*sorted((first, last)))
    if "day" in parts or "ordinal" in parts:
        return _at_clock(Period.of_days(first, first), parts.get("clock", ""))
    years, following = divmod(month - 1 + months, 12)
    return Period.of_days(first, date(year + years, following + 1, 1) - timedelta(days=1))


def _at_clock(day: Period, clock: str) -> Period:
    """AppEEARS writes midnight where it means the whole day."""
    hour, minute, second, *_ = [*map(int, re.findall(r"\d\d", clock)), 0, 0, 0]
    if not (hour or minute or second):
        return day
    moment = day.start + timedelta(hours=hour, minutes=minute, seconds=second)
    return Period(moment, moment)
