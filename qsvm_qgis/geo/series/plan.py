"""What a series will hold: its days, periods, bands and grid, from the scenes' headers alone."""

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
from qsvm_qgis.geo.stacking.acquisition import Acquisition

# Landsat 7's near infrared is 4% from Landsat 8's; Sentinel-2's red edges are 5% apart.
_MATCHING = Matching(share=0.045)
UNDATED = date.min


@dataclass(frozen=True)
class Day:
    """The tiles of one day, each with the series' bands alone and its window on the grid."""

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
    are_tiles: bool = False,
) -> Series:
    """`kind` is PERIOD. `span` holds the first and the last day, where the user gave them.

    are_tiles: whether the scenes lie side by side, so that one composite of them needs no date
    """
    dated = _dated(_observed(scenes, progress), needs_dates=not are_tiles or kind != "all")
    dated = _within(dated, *span, progress)
    periods = periods_between(kind, span[0] or dated[0][0], span[1] or dated[-1][0])
    bands, shared = _with_shared_bands([scene for _, scene in dated], progress)
    require_one_unit(shared)
    grid, footprints = mosaic_grid(shared, frame)
    tiles = defaultdict(list)
    for (day, _), scene, window in zip(dated, shared, footprints, strict=True):
        if window:
            tiles[day].append((scene, window))
    starts = [period.start for period in periods]
    days = (Day(day, bisect_right(starts, day) - 1, tuple(found)) for day, found in tiles.items())
    return Series(tuple(days), tuple(periods), bands, grid)


def with_bands(scene: Acquisition, places: Sequence[int]) -> Acquisition:
    """The scene with only the bands at these places, in this order."""
    return replace(scene, members=tuple(scene.members[place] for place in places))


def terrain_among(scenes: Sequence[Acquisition]) -> Acquisition | None:
    """The inputs' terrain bands, once for each tile: every date's stack may have them."""
    members = (member for scene in scenes if scene.is_terrain for member in scene.members)
    distinct = {(member.band.key, member.grid): member for member in members}
    return Acquisition(tuple(distinct.values())) if distinct else None


def _observed(scenes: Sequence[Acquisition], progress: Progress) -> Sequence[Acquisition]:
    """An earlier series among its own scenes would count its filled values as observations."""
    observed = [scene for scene in scenes if not scene.members[0].band.is_composite]
    if not 0 < len(observed) < len(scenes):
        return scenes
    files = dict.fromkeys(s.members[0].file for s in scenes if s.members[0].band.is_composite)
    progress.info(f"Leaving out {listing(files)}, which Stack dates made from other scenes.")
    return observed


def _dated(scenes: Sequence[Acquisition], needs_dates: bool) -> list[tuple[date, Acquisition]]:
    undated = [scene.name for scene in scenes if not scene.period]
    if undated and not needs_dates:
        return [(UNDATED, scene) for scene in scenes]
    if undated:
        raise InputError(
            f"No date was found for {listing(undated, 6)}. Put it in the file's name or its "
            "folder's, as in scene_2024-07-03.tif, or in each band's name, as in "
            "'NDVI 2024-07-03'. Elevation goes in DEM."
        )
    if not scenes:
        raise InputError("INPUTS holds no dated scene.")
    # The middle, since NASA's composite of January starts late on 31 December.
    spans = ((*scene.period, scene) for scene in scenes if scene.period)
    dated = [((start + (end - start) / 2).date(), scene) for start, end, scene in spans]
    return sorted(dated, key=lambda entry: (entry[0], entry[1].name))


def _within(
    dated: list[tuple[date, Acquisition]], start: date | None, end: date | None, progress: Progress
) -> list[tuple[date, Acquisition]]:
    kept = [entry for entry in dated if (start or date.min) <= entry[0] <= (end or date.max)]
    if not kept:
        raise InputError(
            f"No scene lies between START and END. They run from {dated[0][0]} to {dated[-1][0]}."
        )
    if len(kept) < len(dated):
        progress.info(f"Leaving out {len(dated) - len(kept):,} scenes outside START and END.")
    return kept


def _with_shared_bands(
    scenes: Sequence[Acquisition], progress: Progress
) -> tuple[tuple[Band, ...], list[Acquisition]]:
    """The bands that all scenes have, named as in most, and the scenes with only those."""
    kinds = [tuple(replace(band, date="", quantity="") for band in scene.bands) for scene in scenes]
    if len(set(kinds)) > 1 and all(len(kind) == 1 and _is_obscure(kind[0]) for kind in kinds):
        kinds = [(Band(1, "value"),)] * len(kinds)
    usual = Counter(kinds).most_common(1)[0][0]
    places = {kind: _counterparts(usual, kind) for kind in set(kinds)}
    for scene, kind in zip(scenes, kinds, strict=True):
        if not places[kind]:
            raise InputError(
                f"{scene.name} has {listing(band.label for band in kind)}, where most dates have "
                f"{listing(band.label for band in usual)}. A series needs the same bands on every "
                "date, by name or by wavelength."
            )
    shared = [n for n in range(len(usual)) if all(n in found for found in places.values())]
    lacking = [s.name for s, k in zip(scenes, kinds, strict=True) if len(places[k]) < len(usual)]
    if not shared:
        raise InputError(f"No band is on every date: {listing(lacking, 6)} each lack some.")
    if lacking:
        dropped = listing(band.label for n, band in enumerate(usual) if n not in shared)
        progress.warn(f"Leaving out {dropped}, which some scenes lack: {listing(lacking, 6)}.")
    alike = [scene for scene, kind in zip(scenes, kinds, strict=True) if kind == usual]
    seen = min(alike, key=lambda scene: scene.members[0].is_unseen)  # its units are settled
    records = [replace(band, name=own.name) for band, own in zip(seen.bands, usual, strict=True)]
    return tuple(records[n] for n in shared), [
        with_bands(scene, [places[kind][n] for n in shared])
        for scene, kind in zip(scenes, kinds, strict=True)
    ]


def _is_obscure(band: Band) -> bool:
    """Whether its name may be just its file's, such as that of a tile."""
    is_index = band.subject.upper() in INDEX_NAMES
    return not (band.wavelength or band.code or band.quantity or is_index)


def _counterparts(ours: Sequence[Band], theirs: Sequence[Band]) -> dict[int, int]:
    """For the index of each of our bands that they have too, its index among theirs."""
    if ours == theirs:
        return {index: index for index in range(len(ours))}
    try:
        shared = _MATCHING.shared(ours, len(ours), theirs)
    except InputError:
        return {}  # the caller names both sides
    return {band.number - 1: other.number - 1 for band, other in shared.items()}
