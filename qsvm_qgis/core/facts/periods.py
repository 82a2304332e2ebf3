"""When something was observed: a moment, a day, or a longer period."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone
from typing import NamedTuple

# Stands in where a name such as "Jun" has no year. It is a leap year, and no real one.
NO_YEAR = 4
FIRST_YEAR, LAST_YEAR = 1800, 2200  # any other is a mistake, such as a date with the day first
# Always in English, because a band's name must be the same on every computer.
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LONGEST_DAY = timedelta(hours=36)  # a satellite's global day runs over midnight
_ONE_OVERPASS = timedelta(hours=1)  # its tiles and granules are minutes apart


class Period(NamedTuple):
    """The times are in UTC. For a single moment, they are equal."""

    start: datetime
    end: datetime

    @classmethod
    def of_days(cls, first: date, last: date) -> "Period":
        return cls(
            datetime.combine(first, time.min, timezone.utc),
            datetime.combine(last, time(23, 59, 59), timezone.utc),
        )

    @property
    def has_year(self) -> bool:
        return self.start.year >= FIRST_YEAR

    @property
    def is_day(self) -> bool:
        """Whether it lies on one known day."""
        return self.has_year and self.end - self.start < _LONGEST_DAY

    @property
    def first_day(self) -> str:
        return self.start.date().isoformat()

    @property
    def text(self) -> str:
        """Either 2024-07-03 or 2024-07-01/2024-07-31."""
        return self.first_day if self.is_day else f"{self.first_day}/{self.end.date()}"


def common_period(periods: Iterable[Period | None]) -> Period | None:
    """The period that spans these, or None if they were not observed together."""
    known = [period for period in periods if period]
    if not known:
        return None
    starts, ends = zip(*known, strict=True)
    if max(starts) > min(ends) + _ONE_OVERPASS:
        return None
    return Period(min(starts), max(ends))
