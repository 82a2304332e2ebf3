"""From the inputs of a stack to acquisitions, each with its date, its unit and its cloud mask."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.nametimes import days_in
from qsvm_qgis.core.facts.units import REFLECTANCE, TEMPERATURE, TERRAIN
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.description.reading import Stated
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.stacking.acquisition import Acquisition, undated_name, with_layers
from qsvm_qgis.geo.stacking.align import shared_share
from qsvm_qgis.geo.stacking.bandfiles import read_files
from qsvm_qgis.geo.stacking.calibration import calibrated, with_users_scale
from qsvm_qgis.geo.stacking.downloads import BandFile, layers_beside, path_of, unpack
from qsvm_qgis.geo.stacking.members import Origin, QualityLayer, StackBand, grouped
from qsvm_qgis.geo.stacking.naming import in_order, named_after_files
from qsvm_qgis.geo.stacking.netcdf.opening import Choice, open_variables
from qsvm_qgis.geo.stacking.summary import log_understood

# Of each other's area. Bands that were clipped apart share more, and neighbouring tiles less.
_SAME_PLACE, _OTHER_PLACE = 0.8, 0.5
_TERRAIN = re.compile(
    r"(?<![a-z])(?:g?dem|nasadem|d[st]m|srtm\w*|elev(?:ation)?|altitude|height|slope|aspect"
    r"|hillshade|northness|eastness)(?![a-z])",
    re.IGNORECASE,
)

Item = TypeVar("Item", StackBand, QualityLayer)


@dataclass(frozen=True)
class Reading:
    """How the inputs are read: the parameters of these names. None and () leave it to the files."""

    clouds: str = "mask"
    scale: float | None = None
    offset: float | None = None
    nodata: float | None = None
    variables: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    stated: Stated = Stated()  # noqa: RUF009

    def __post_init__(self) -> None:
        check_choice("CLOUDS", self.clouds, ("mask", "keep"))
        if self.scale == 0:
            raise InputError("SCALE is 0, which would erase the bands. Leave it empty for none.")


def read_inputs(
    sources: Sequence[RasterSource],
    reading: Reading,
    scratch: Path,
    progress: Progress,
    series: bool,
) -> tuple[list[StackBand], list[QualityLayer]]:
    """Every band with its date, and every quality layer. Swaths are gridded in `scratch`."""
    masks_clouds = reading.clouds == "mask"
    sources = unpack(sources, progress)
    choice = Choice(reading.variables, reading.flags, masks_clouds, several_swaths=series)
    files = open_variables(sources, choice, scratch, progress)
    if masks_clouds:
        files += map(BandFile, layers_beside(sources))
    most = limits.SERIES_BANDS if series else limits.BANDS
    bands, layers = read_files(files, reading.stated, most, progress.quiet())
    if series or len({band.origin.folder for band in bands if not _is_named_as_terrain(band)}) > 1:
        bands, layers = [*map(_dated_by_folder, bands)], [*map(_dated_by_folder, layers)]
    bands = _best_of_each(_with_terrain(bands), progress)
    bands = [b.with_record(date=b.origin.period.text if b.origin.period else "") for b in bands]
    bands = with_users_scale(bands, reading.scale, reading.offset, reading.nodata, progress)
    return bands, [layer for layer in layers if masks_clouds or layer.rule.rank is None]


def acquisitions(
    bands: list[StackBand],
    layers: list[QualityLayer],
    progress: Progress,
    side_by_side: bool,
    needs_units: bool,
) -> tuple[list[StackBand], list[Acquisition]]:
    """The bands in a stack's order, and the same bands by acquisition.

    side_by_side: whether they may be tiles, and so need not be of one place
    needs_units: whether a scale that no product states is worked out from the values too
    """
    scene_of = _scene_names(bands, side_by_side)
    bands = in_order(list(scene_of), scene_of)
    scenes = with_layers([Acquisition(tuple(own)) for own in grouped(bands, scene_of.get)], layers)
    known: dict[StackBand, StackBand] = {}
    for index, scene in enumerate(scenes):
        progress.check()
        scenes[index] = calibrated(scene, needs_units)
        known.update(zip(scene.members, scenes[index].members, strict=True))
    log_understood(scenes, progress)
    return [known[band] for band in bands], scenes


def series_scenes(
    bands: list[StackBand], layers: list[QualityLayer], progress: Progress
) -> list[Acquisition]:
    """One for each date and tile, with only the bands that a model would use."""
    scenes = []
    for scene in acquisitions(bands, layers, progress, side_by_side=True, needs_units=True)[1]:
        used = tuple(member for member in scene.members if member.band.is_feature)
        scenes.append(replace(scene, members=used or scene.members))
    return scenes


def are_tiles(bands: list[StackBand]) -> bool:
    """Whether the same bands lie at several places, on one date or none."""
    ground = [band for band in bands if not band.is_terrain] or bands
    tiles = grouped(ground, _Tiles().of)
    grids = [tile[0].grid for tile in tiles]
    kinds = {tuple(sorted(band.name for band in tile)) for tile in tiles}
    is_apart = all(max(shared_share(grid, grids[0])) < _OTHER_PLACE for grid in grids[1:])
    return (
        len(tiles) > 1 and len(kinds) == len({band.origin.day for band in ground}) == 1 and is_apart
    )


class _Tiles:
    """Gives bands that cover about the same ground the same grid."""

    def __init__(self) -> None:
        self._tile_of: dict[Grid, Grid] = {}

    def of(self, band: StackBand) -> Grid:
        if band.grid not in self._tile_of:
            tiles = dict.fromkeys(self._tile_of.values())
            same = (tile for tile in tiles if min(shared_share(tile, band.grid)) > _SAME_PLACE)
            self._tile_of[band.grid] = next(same, band.grid)
        return self._tile_of[band.grid]


def _is_named_as_terrain(band: StackBand) -> bool:
    name = band.name or path_of(band.source).stem
    is_alone = band.name or len(band.description.bands) == 1
    return bool(is_alone and not band.is_spectral and _TERRAIN.search(name))


def _with_terrain(bands: list[StackBand]) -> list[StackBand]:
    """What comes on several dates is no terrain, whatever its name: a canopy's height changes."""
    named = [band for band in bands if not band.is_terrain and _is_named_as_terrain(band)]
    terrain = {band for band in bands if band.is_terrain}
    for copies in grouped(named, lambda band: _TERRAIN.findall(band.name or band.file)[0].lower()):
        if len({(band.origin.day, band.band.when) for band in copies}) == 1:
            terrain.update(copies)
    return [
        replace(band.with_record(quantity=TERRAIN), origin=Origin(TERRAIN))
        if band in terrain
        else band
        for band in bands
    ]


def _dated_by_folder(item: Item) -> Item:
    """A folder for each date is a usual way to keep files that are all named alike."""
    period = item.origin.period or days_in(PurePosixPath(item.origin.folder).name)
    return replace(item, origin=replace(item.origin, period=period))


def _best_of_each(bands: list[StackBand], progress: Progress) -> list[StackBand]:
    """Sentinel-2 has most bands at two or three resolutions, and Landsat ARD at two levels."""
    tiles = _Tiles()

    def kind(band: StackBand) -> object:
        if not (band.product and band.band.sensor):
            return band
        origin = band.origin
        return origin.scene or origin.family, origin.turn, band.name, tiles.of(band)

    def rank(band: StackBand) -> tuple[bool, float]:
        return band.band.quantity not in (REFLECTANCE, TEMPERATURE), abs(band.grid.transform[1])

    kept = [min(same, key=rank) for same in grouped(bands, kind)]
    if others := set(bands) - set(kept):
        names = listing(band.file for band in bands if band in others)
        progress.info(f"Left out, as other copies of bands in the stack: {names}.")
    return kept


def _scene_names(bands: list[StackBand], side_by_side: bool) -> dict[StackBand, str]:
    """The bands, now all with names, each with a name for its acquisition."""
    has_dates = len({band.origin.day for band in bands if not band.name} - {""}) > 1
    if side_by_side:
        tiles = _Tiles()
        parts = grouped(bands, lambda band: (band.origin.day, band.origin.scene, tiles.of(band)))
    else:
        parts = grouped(bands, lambda band: band.origin.day if has_dates else "")
    scene_of = {}
    for number, part in enumerate(parts):
        tile = number if side_by_side else ""
        part = named_after_files(part, undated=side_by_side or has_dates)
        for day in grouped(part, lambda band: (band.origin.day, band.origin.turn)):
            names = Counter(undated_name(band.band) for band in day if not band.origin.scene)
            # Files that users named are one acquisition, unless a band comes twice.
            by_family = max(names.values(), default=0) > 1
            for band in day:
                origin = band.origin
                family = origin.family if by_family and not origin.scene else ""
                scene_of[band] = f"{origin.scene or origin.day}|{tile}|{origin.turn}|{family}"
    return scene_of
