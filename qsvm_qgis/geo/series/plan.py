"""Planning a series from the scenes' headers: its days, periods, bands and grid."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.series.agreement import require_one_unit
from qsvm_qgis.geo.series.mosaic import Frame, mosaic_grid
from qsvm_qgis.geo.series.periods import Step, periods_between
from qsvm_qgis.geo.stacking.members import Acquisition

# Landsat 7's near infrared is 4% from Landsat 8's; Sentinel-2's red edges are 5% apart.
_MATCHING = Matching(share=0.045)
UNDATED = date.min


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
    bands, shared = _with_shared_bands([scene for _, scene in kept], progress)
    require_one_unit(shared)
    grid, footprints = mosaic_grid(shared, frame)
    tiles = defaultdict(list)
    for (day, _), scene, window in zip(kept, shared, footprints, strict=True):
        if window:
            tiles[day].append((scene, window))
    starts = [period.start for period in periods]
    days = (Day(day, bisect_right(starts, day) - 1, tuple(found)) for day, found in tiles.items())
    return Series(tuple(days), tuple(periods), bands, grid)


def _is_one_unknown_band(bands: Sequence[Band]) -> bool:
    """Such a band may be named only for its file, and so differ from tile to tile."""
    band = bands[0]
    is_known = band.wavelength or band.code or band.quantity or band.subject.upper() in INDEX_NAMES
    return len(bands) == 1 and not is_known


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


def _with_shared_bands(
    scenes: Sequence[Acquisition], progress: Progress
) -> tuple[tuple[Band, ...], list[Acquisition]]:
    """The bands that all scenes have, named as in most scenes, and the scenes with only those."""
    layouts = [tuple(replace(b, date="", quantity="") for b in scene.bands) for scene in scenes]
    if len(set(layouts)) > 1 and all(map(_is_one_unknown_band, layouts)):
        layouts = [(Band(1, "value"),)] * len(layouts)
    usual = Counter(layouts).most_common(1)[0][0]
    index_in = {layout: _counterparts(usual, layout) for layout in set(layouts)}
    described = list(zip(scenes, layouts, strict=True))
    for scene, layout in described:
        if not index_in[layout]:
            raise InputError(
                f"{scene.name} has {listing(band.label for band in layout)}, where most dates have "
                f"{listing(band.label for band in usual)}. A series needs the same bands on every "
                "date, by name or by wavelength."
            )
    shared = [n for n in range(len(usual)) if all(n in found for found in index_in.values())]
    lacking = listing((s.name for s, layout in described if len(index_in[layout]) < len(usual)), 6)
    if not shared:
        raise InputError(f"No band is on every date: {lacking} each lack some.")
    if lacking:
        dropped = listing(band.label for n, band in enumerate(usual) if n not in shared)
        progress.warn(f"Leaving out {dropped}, which some scenes lack: {lacking}.")
    # The records come from a scene with clear pixels, because its units are known.
    alike = [scene for scene, layout in described if layout == usual]
    records = min(alike, key=lambda scene: scene.members[0].is_unseen).bands
    trimmed = [
        replace(scene, members=tuple(scene.members[index_in[layout][n]] for n in shared))
        for scene, layout in described
    ]
    return tuple(replace(records[n], name=usual[n].name) for n in shared), trimmed


def _counterparts(usual: Sequence[Band], bands: Sequence[Band]) -> dict[int, int]:
    """Maps the index of each `usual` band to its index among `bands`, if it is there."""
    if usual == bands:
        return {index: index for index in range(len(usual))}
    try:
        shared = _MATCHING.shared(usual, len(usual), bands)
    except InputError:
        return {}  # the caller's error names the bands of both
    return {band.number - 1: other.number - 1 for band, other in shared.items()}
