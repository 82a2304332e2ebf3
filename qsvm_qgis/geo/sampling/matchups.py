"""Which stations were sampled near the time of which scene."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.inputs.columns import in_words
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.description.dates import near_in_time, parse_period, period, year_first
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.tables.table import Rows, Table

# The words of a field that holds when a station was sampled, the likeliest first. A field such as
# `created_date` or `sowing_date` holds something else.
_DATE_FIELDS = (
    "date ?time( utc)?",
    "date",
    r"(sampl|collect|obs|measure|visit|survey|activity ?start)\w* ?date( ?time)?( utc)?",
    r"date (of )?(sampl|collect|obs|measure)\w*|date utc|sampled( on| at)?|fecha",
)
# NASA's rule for ocean match-ups, for a user who names the field.
_STRICT_HOURS = 3.0
# For a field that was only found: water changes within days, and plants or soil within weeks.
_WATER_HOURS, _LAND_HOURS = 3 * 24.0, 30 * 24.0
_NIGHT_SECONDS = 8 * 3600  # a gap that separates two days of sampling in any time zone
_CLOCK = re.compile(r" \d+:\d.*")


@dataclass(frozen=True)
class MatchUps:
    """How stations are matched with scenes. The fields are the parameters, in lower case."""

    window: int = 1
    min_valid: float = 0.5
    date_field: str = ""
    scene_date: str = ""
    date_tolerance: float | None = None
    ignore_dates: bool = False
    water_mask: str = defaults.WATER_MASKS[0]

    def __post_init__(self) -> None:
        check_choice("WATER_MASK", self.water_mask, defaults.WATER_MASKS)
        if self.window % 2 == 0:
            raise InputError(
                f"WINDOW must be odd, so that the station is at its centre, not {self.window}."
            )

    def date_column(self, table: Table, rasters: Sequence[Raster]) -> str:
        """The field to match by: DATE_FIELD, or else a usual one if a scene has a date too."""
        if self.ignore_dates:
            return ""
        is_dated = self.scene_date or any(raster.description.period_of() for raster in rasters)
        return self.day_column(table) if is_dated or self.date_field else ""

    def day_column(self, table: Table) -> str:
        """DATE_FIELD, or else a field with a usual name for a date; empty if there is none."""
        if self.date_field:
            return self.date_field
        for pattern, field in product(_DATE_FIELDS, table.fields):
            if re.fullmatch(pattern, in_words(field)):
                return field
        return ""

    def in_time(
        self, rows: Rows, column: str, rasters: Sequence[Raster], variable: str, progress: Progress
    ) -> np.ndarray:
        """(scenes, rows): whether each station is near enough in time to each scene."""
        if not column:
            if len(rasters) > 1 and not self.ignore_dates:
                raise InputError(
                    "With MORE_INPUTS, each station is matched with the scenes of its date. Give "
                    "DATE_FIELD, or tick IGNORE_DATES to use it in every scene that covers it."
                )
            return np.ones((len(rasters), len(rows.ids)), bool)
        if self.date_tolerance is not None:
            hours = self.date_tolerance
        elif self.date_field:
            hours = _STRICT_HOURS
        else:
            hours = _LAND_HOURS if variable == "generic" else _WATER_HOURS
        periods = self._periods(rasters)
        unless = "If the dates do not matter, tick IGNORE_DATES."
        try:
            dates = year_first(rows.columns[column])
            near = np.array([near_in_time(dates, column, taken, hours) for taken in periods])
        except InputError as error:
            raise InputError(f"{error} {unless}") from None
        scene = f"the scene ({periods[0].start:%Y-%m-%d %H:%M} UTC)"
        when = f"within {hours:g} hours of {'any scene' if len(periods) > 1 else scene}"
        if not near.any():
            raise InputError(
                f"No station was sampled {when}, going by the field {column!r}. Raise "
                f"DATE_TOLERANCE to allow more. {unless}"
            )
        report_skipped(rows.ids, ~near.any(axis=0), f"not sampled {when}", progress)
        return near

    def _periods(self, rasters: Sequence[Raster]) -> list[Period]:
        periods = [raster.description.period_of() for raster in rasters]
        if self.scene_date.strip():
            periods[0] = period(self.scene_date.strip(), "SCENE_DATE")
        if None in periods:
            index = periods.index(None)
            advice = "Stack bands keeps a download's date." if index else "Give SCENE_DATE."
            path = rasters[index].source.path
            raise InputError(f"{path} does not say when it was taken. {advice}")
        return list(filter(None, periods))


def days_of(dates: Sequence[object]) -> np.ndarray:
    """Equal integers for the dates of one day. Ambiguous ones, as 01/02/2024, go by their text."""
    texts = [str(cell).removesuffix(".0") for cell in year_first(dates)]
    periods = {text: parse_period(text) for text in set(texts)}
    starts = {text: found.start.timestamp() for text, found in periods.items() if found}
    ordered = sorted(starts, key=starts.__getitem__)
    nights = np.diff([starts[text] for text in ordered], prepend=-np.inf) >= _NIGHT_SECONDS
    day_of = dict(zip(ordered, np.cumsum(nights).tolist(), strict=True))
    days = [f"day {day_of[text]}" if text in day_of else _CLOCK.sub("", text) for text in texts]
    return np.unique(days, return_inverse=True)[1]
