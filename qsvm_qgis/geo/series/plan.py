"""Planning a series from the scenes' headers: its days, periods, bands and grid."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.periods import MONTHS
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.series.agreement import require_one_unit, with_shared_bands
from qsvm_qgis.geo.series.mosaic import Frame, mosaic_grid
from qsvm_qgis.geo.stacking.members import Acquisition

UNDATED = date.min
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


@dataclass(frozen=True)
class Step:
    """One period. Its `name` has no year, so that the series of two years have the same bands."""

    start: date
    end: date
    name: str


@dataclass(frozen=True)
class Day:
    """One day's tiles, each with its window on the grid. `period` is an index of `periods`."""

    date: date
    period: int
    tiles: tuple[tuple[Acquisition, Window], ...]


@dataclass(frozen=True)
class Series:
    """`bands` are those of one period."""

    days: tuple[Day, ...]
    periods: tuple[Step, ...]
    bands: tuple[Band, ...]
    grid: Grid

    @property
    def scenes(self) -> list[Acquisition]:
        return [scene for day in self.days for scene, _ in day.tiles]


def plan_series(
    scenes: Sequence[Acquisition],
    kind: str,
    span: tuple[date | None, date | None],
    frame: Frame,
    progress: Progress,
    are_tiles: bool,
) -> Series:
    """`kind` is PERIOD, and `span` is START and END. A composite of tiles needs no dates."""
    start, end = span
    dated = _dated(_observed(scenes, progress), needs_dates=not are_tiles or kind != "all")
    kept = [(day, scene) for day, scene in dated if (start or day) <= day <= (end or day)]
    if not kept:
        raise InputError(
            f"No scene lies between START and END. They run from {dated[0][0]} to {dated[-1][0]}."
        )
    if len(kept) < len(dated):
        progress.info(f"Leaving out {len(dated) - len(kept):,} scenes outside START and END.")
    periods = periods_between(kind, start or kept[0][0], end or kept[-1][0])
    bands, shared = with_shared_bands([scene for _, scene in kept], progress)
    require_one_unit(shared)
    grid, footprints = mosaic_grid(shared, frame)
    tiles = defaultdict(list)
    for (day, _), scene, window in zip(kept, shared, footprints, strict=True):
        if window:
            tiles[day].append((scene, window))
    starts = [period.start for period in periods]
    days = (Day(day, bisect_right(starts, day) - 1, tuple(found)) for day, found in tiles.items())
    return Series(tuple(days), tuple(periods), bands, grid)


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


def terrain_among(scenes: Sequence[Acquisition]) -> Acquisition | None:
    """The inputs' terrain bands, once for each tile: every date's stack may have them."""
    members = (member for scene in scenes if scene.is_terrain for member in scene.members)
    distinct = {(member.band.key, member.grid): member for member in members}
    return Acquisition(tuple(distinct.values())) if distinct else None


def _observed(scenes: Sequence[Acquisition], progress: Progress) -> Sequence[Acquisition]:
    """Leaves out an earlier series, whose filled values would count as observations."""
    observed = [scene for scene in scenes if not scene.members[0].band.is_composite]
    files = [scene.members[0].path.name for scene in scenes if scene.members[0].band.is_composite]
    if observed and files:
        names = listing(dict.fromkeys(files))
        progress.info(f"Leaving out {names}, which Stack dates made from other scenes.")
    return observed or scenes


def _dated(scenes: Sequence[Acquisition], needs_dates: bool) -> list[tuple[date, Acquisition]]:
    """The scenes in order of time, each with its day."""
    if not scenes:
        raise InputError("INPUTS holds no dated scene.")
    dated, undated = [], []
    for scene in scenes:
        if period := scene.members[0].origin.period:
            # The middle, because NASA's composite of January starts late on 31 December.
            dated.append(((period.start + (period.end - period.start) / 2).date(), scene))
        else:
            undated.append(scene.name)
    if undated and needs_dates:
        raise InputError(
            f"No date was found for {listing(undated, 6)}. Put it in the file's name or its "
            "folder's, as in scene_2024-07-03.tif, or in each band's name, as in "
            "'NDVI 2024-07-03'. Elevation goes in DEM."
        )
    if undated:
        return [(UNDATED, scene) for scene in scenes]
    return sorted(dated, key=lambda entry: (entry[0], entry[1].name))
