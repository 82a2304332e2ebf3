"""The report of a time series: a plot and a summary for each zone."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qsvm_qgis.core.inputs.variables import WATER_VARIABLES
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html

_MOST_PLOTS = 24  # each takes a tenth of a second, and more would not be read
_MOST_ROWS = 500  # the table output has them all
_ENOUGH = 0.5  # with less of a zone in view, its median may be that of one bay
_FROM_ZERO = 0.85  # values that vary less, as kelvins do, would be a flat line from zero
_LOG_SPAN = 30  # values that range over this factor are unreadable on a linear axis


class ZoneSummary(NamedTuple):
    """One zone in one map. The quartiles are NaN where it has no valid pixel.

    lower, upper: the medians of its pixels' bounds, where those were given
    """

    taken: datetime
    q25: float
    median: float
    q75: float
    valid_share: float
    pixels: int
    source: str
    is_on_map: bool = True
    lower: float = math.nan
    upper: float = math.nan


def write_series_report(
    path: Path,
    names: Sequence[str],
    series: Sequence[Sequence[ZoneSummary]],
    unit: str,
    progress: Progress,
) -> None:
    unit = {each.file_unit: each.unit for each in WATER_VARIABLES.values()}.get(unit, unit)
    seen = [(name, [r for r in each if r.pixels]) for name, each in zip(names, series, strict=True)]
    largest = [(name, readings) for name, readings in seen if readings]
    largest.sort(key=lambda zone: -max(reading.pixels for reading in zone[1]))
    first, last = series[0][0].taken, series[0][-1].taken
    progress.check()
    note = (
        "A dot is the median of a zone's valid pixels, and its bar spans their quartiles. Cloud, "
        "land and pixels unlike the training data are not valid. A hollow dot means that under "
        f"{_ENOUGH:.0%} of the zone is valid, and the line skips it."
    )
    if any(reading.upper > reading.lower for _, readings in seen for reading in readings):
        note += (
            " The thin line is the 90% interval of a typical pixel. A zone's pixels share their "
            "errors, so their median is almost as uncertain."
        )
    if len(largest) > _MOST_PLOTS:
        note += f" These are the {_MOST_PLOTS} largest zones."
    maps = f"{len(series[0]):,}, from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    page.write_page(
        path,
        "Time series",
        page.paragraph(f"Zones: {len(names):,}. Maps: {maps}."),
        _plots(largest[:_MOST_PLOTS], unit) if largest else page.warning("No zone has a value."),
        page.note(note),
        page.section("Zones", _summary(seen[:_MOST_ROWS], unit)),
        page.note(f"These are the first {_MOST_ROWS}.") if len(seen) > _MOST_ROWS else "",
    )


def _plots(zones: Sequence[tuple[str, list[ZoneSummary]]], unit: str) -> Html:
    columns = 1 if len(zones) <= 2 else 2
    rows = math.ceil(len(zones) / columns)

    def draw(figure: Any) -> None:
        shared = None
        for number, (name, readings) in enumerate(zones, 1):
            shared = figure.add_subplot(rows, columns, number, sharex=shared)
            _plot(shared, readings)
            shared.set_title(page.literal(name[:50]), loc="left", fontsize=11)
            shared.set_ylabel(page.literal(unit))

    return page.figure(draw, "Each zone's median by date", (9, 2.4 * rows))


def _plot(axes: Any, readings: Sequence[ZoneSummary]) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

    days = date2num([reading.taken for reading in readings])
    low, median, high, share = np.array([reading[1:5] for reading in readings]).T
    enough = share >= _ENOUGH
    axes.vlines(days, low, high, color=page.ACCENT, alpha=0.35, linewidth=4)
    lower, upper = np.array([(reading.lower, reading.upper) for reading in readings]).T
    axes.vlines(days, lower, upper, color=page.MUTED, linewidth=1)
    low, high = np.fmin(low, lower), np.fmax(high, upper)
    axes.plot(days[enough], median[enough], "o-", color=page.ACCENT, markersize=5)
    axes.plot(days[~enough], median[~enough], "o", color=page.MUTED, markerfacecolor="white")
    if low.min() > 0 and high.max() > _LOG_SPAN * low.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    elif 0 <= low.min() < _FROM_ZERO * high.max():
        axes.set_ylim(bottom=0)
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    axes.grid(axis="y", alpha=0.25)


def _summary(zones: Sequence[tuple[str, list[ZoneSummary]]], unit: str) -> Html:
    rows = []
    for name, readings in zones:
        if not readings:
            rows.append([name, "0", "–", "–", "–", "–"])
            continue
        peak = max(readings, key=lambda reading: reading.median)
        usual = float(np.median([reading.median for reading in readings]))
        share = float(np.mean([reading.valid_share for reading in readings]))
        figures = [page.number(usual), page.number(peak.median), f"{peak.taken:%Y-%m-%d}"]
        rows.append([name, f"{len(readings):,}", page.percent(share, 0), *figures])
    in_unit = f" ({unit})" if unit else ""
    header = ["Zone", "Dates seen", "Share in view", f"Usual median{in_unit}", "Highest", "On"]
    return page.table(header, rows)
