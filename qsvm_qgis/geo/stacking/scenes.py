"""Grouping the inputs of a stack into acquisitions, each with its date, unit and cloud mask."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.nametimes import days_in
from qsvm_qgis.core.facts.units import REFLECTANCE, TEMPERATURE, TERRAIN
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.reading import path_of
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.stacking.align import overlaps
from qsvm_qgis.geo.stacking.bandfiles import read_files
from qsvm_qgis.geo.stacking.calibration import calibrated, with_users_scale
from qsvm_qgis.geo.stacking.downloads import BandFile, Reading, layers_beside, unpack
from qsvm_qgis.geo.stacking.members import Acquisition, Origin, QualityLayer, StackBand, grouped
from qsvm_qgis.geo.stacking.naming import in_order, named_after_files
from qsvm_qgis.geo.stacking.netcdf.opening import open_variables
from qsvm_qgis.geo.stacking.summary import log_understood

# Shares of overlap. Bands that were clipped separately have more, and neighbouring tiles less.
_SAME_PLACE, _OTHER_PLACE = 0.8, 0.5
_TERRAIN = re.compile(
    r"(?<![a-z])(?:g?dem|nasadem|d[st]m|srtm\w*|elev(?:ation)?|altitude|height|slope|aspect"
    r"|hillshade|northness|eastness)(?![a-z])",
    re.IGNORECASE,
)

Item = TypeVar("Item", StackBand, QualityLayer)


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
    files = open_variables(sources, reading, scratch, progress, several_swaths=series)
    if masks_clouds:
        files += map(BandFile, layers_beside(sources))
    most = limits.SERIES_BANDS if series else limits.BANDS
    bands, layers = read_files(files, reading.stated, most, progress)
    if series or len({band.origin.folder for band in bands if not _terrain_word(band)}) > 1:
        bands, layers = list(map(_dated_by_folder, bands)), list(map(_dated_by_folder, layers))
    bands = _best_of_each(_with_terrain(bands), progress)
    bands = [b.with_record(date=b.origin.period.text if b.origin.period else "") for b in bands]
    bands = with_users_scale(bands, reading, progress)
    return bands, [layer for layer in layers if masks_clouds or layer.rule.rank is None]


def acquisitions(
    bands: list[StackBand],
    layers: list[QualityLayer],
    progress: Progress,
    side_by_side: bool,
    needs_units: bool,
) -> tuple[list[StackBand], list[Acquisition]]:
    """The calibrated bands in a stack's order, and the same bands grouped by acquisition.

    side_by_side: whether they may be neighbouring tiles
    needs_units: whether a scale that no product states must be worked out from the values
    """
    scene_of = _scene_names(bands, side_by_side)
    bands = in_order(list(scene_of), scene_of)
    groups = grouped(bands, scene_of.get)
    scenes: list[Acquisition] = []
    calibrated_band: dict[StackBand, StackBand] = {}
    for members, own_layers in zip(groups, _layers_of(groups, layers), strict=True):
        progress.check()
        scenes.append(calibrated(Acquisition(tuple(members), own_layers), needs_units))
        calibrated_band.update(zip(members, scenes[-1].members, strict=True))
    log_understood(scenes, progress)
    return [calibrated_band[band] for band in bands], scenes


def series_scenes(
    bands: list[StackBand], layers: list[QualityLayer], progress: Progress
) -> list[Acquisition]:
    """An acquisition for each date and tile, with only the bands that a model would use."""
    scenes = []
    for scene in acquisitions(bands, layers, progress, side_by_side=True, needs_units=True)[1]:
        used = tuple(member for member in scene.members if member.band.is_feature)
        scenes.append(replace(scene, members=used or scene.members))
    return scenes


def are_tiles(bands: list[StackBand]) -> bool:
    """Whether the same bands lie at several places, on one date or none."""
    ground = [band for band in bands if not band.is_terrain] or bands
    tile_of = _tiles(ground)
    tiles = grouped(ground, lambda band: tile_of[band.grid])
    band_lists = {tuple(sorted(band.name for band in tile)) for tile in tiles}
    if len(tiles) < 2 or len(band_lists) > 1 or len({band.origin.day for band in ground}) > 1:
        return False
    return all(max(overlaps(tile[0].grid, ground[0].grid)) < _OTHER_PLACE for tile in tiles[1:])


def _tiles(bands: Sequence[StackBand]) -> dict[Grid, Grid]:
    """For each band's grid, the first grid that covers about the same ground."""
    tile_of: dict[Grid, Grid] = {}
    for grid in dict.fromkeys(band.grid for band in bands):
        tiles = dict.fromkeys(tile_of.values())
        tile_of[grid] = next((t for t in tiles if min(overlaps(t, grid)) > _SAME_PLACE), grid)
    return tile_of


def _terrain_word(band: StackBand) -> str:
    """The word, such as dem or slope, that names the band or its one-band file as terrain."""
    is_unnamed_among_others = not band.name and len(band.description.bands) > 1
    if band.band.is_spectral or is_unnamed_among_others:
        return ""
    word = _TERRAIN.search(band.name or band.path.stem)
    return word[0].lower() if word else ""


def _with_terrain(bands: list[StackBand]) -> list[StackBand]:
    """Marks the terrain. A band that has several dates, such as a canopy's height, is not."""
    terrain = {band for band in bands if band.is_terrain}
    named = [band for band in bands if not band.is_terrain and _terrain_word(band)]
    for copies in grouped(named, _terrain_word):
        if len({(band.origin.day, band.band.when) for band in copies}) == 1:
            terrain.update(copies)
    marked = {b: replace(b.with_record(quantity=TERRAIN), origin=Origin(TERRAIN)) for b in terrain}
    return [marked.get(band, band) for band in bands]


def _dated_by_folder(item: Item) -> Item:
    """Files that are all named alike are often kept in a folder for each date."""
    period = item.origin.period or days_in(PurePosixPath(item.origin.folder).name)
    return replace(item, origin=replace(item.origin, period=period))


def _best_of_each(bands: list[StackBand], progress: Progress) -> list[StackBand]:
    """Keeps one copy of a band: Sentinel-2 has several resolutions, and Landsat ARD two levels."""
    tile_of = _tiles([band for band in bands if band.product and band.band.sensor])

    def kind(band: StackBand) -> object:
        if not (band.product and band.band.sensor):
            return band
        origin = band.origin
        return origin.scene or origin.family, origin.time_step, band.name, tile_of[band.grid]

    def rank(band: StackBand) -> tuple[bool, float]:
        return band.band.quantity not in (REFLECTANCE, TEMPERATURE), _pixel_size(band)

    kept = [min(same, key=rank) for same in grouped(bands, kind)]
    if others := set(bands) - set(kept):
        names = listing(band.path.name for band in bands if band in others)
        progress.info(f"Left out, as other copies of bands in the stack: {names}.")
    return kept


def _scene_names(bands: list[StackBand], side_by_side: bool) -> dict[StackBand, str]:
    """Names the unnamed bands, and gives every band a name for its acquisition."""
    has_dates = len({band.origin.day for band in bands if not band.name} - {""}) > 1
    if side_by_side:
        tile_of = _tiles(bands)
        parts = grouped(bands, lambda b: (b.origin.day, b.origin.scene, tile_of[b.grid]))
    else:
        parts = grouped(bands, lambda band: band.origin.day if has_dates else "")
    scene_of = {}
    for number, part in enumerate(parts):
        tile = number if side_by_side else ""
        part = named_after_files(part, undated=side_by_side or has_dates)
        for day in grouped(part, lambda band: (band.origin.day, band.origin.time_step)):
            names = Counter(band.undated_name for band in day if not band.origin.scene)
            # Files that users named are one acquisition, unless a band comes twice.
            by_family = max(names.values(), default=0) > 1
            for band in day:
                origin = band.origin
                family = origin.family if by_family and not origin.scene else ""
                scene_of[band] = f"{origin.scene or origin.day}|{tile}|{origin.time_step}|{family}"
    return scene_of


def _layers_of(
    scenes: list[list[StackBand]], layers: list[QualityLayer]
) -> list[tuple[QualityLayer, ...]]:
    """For each scene, its quality layers of the best rank, each at its finest resolution."""
    origins = [{band.origin for band in scene if not scene[0].is_terrain} for scene in scenes]
    found: list[list[QualityLayer]] = [[] for _ in scenes]
    for layer in sorted(layers, key=_pixel_size):
        for index in _scenes_masked_by(layer, origins):
            finer = [one.rule for one in found[index] if _pixel_size(one) < _pixel_size(layer)]
            if layer.rule not in finer:
                found[index].append(layer)
    return [_of_best_rank(own) for own in found]


def _of_best_rank(layers: list[QualityLayer]) -> tuple[QualityLayer, ...]:
    best = min((layer.rule.rank for layer in layers if layer.rule.rank is not None), default=0)
    return tuple(layer for layer in layers if layer.rule.rank in (None, best))


def _pixel_size(item: StackBand | QualityLayer) -> float:
    return abs(item.grid.transform[1])


def _scenes_masked_by(layer: QualityLayer, origins: list[set[Origin]]) -> list[int]:
    """The indices of the scenes that a layer describes. The surest evidence is tried first."""
    own = layer.origin

    def where(fits: Callable[[Origin], bool]) -> list[int]:
        return [index for index, scene in enumerate(origins) if any(map(fits, scene))]

    def is_unnamed(other: Origin) -> bool:
        return not (own.scene and other.scene)

    found = []
    if own.scene:
        found = where(lambda o: (o.scene, o.time_step) == (own.scene, own.time_step))
    found = found or where(
        lambda o: is_unnamed(o) and (o.family, o.time_step) == (own.family, own.time_step)
    )
    if own.time_step and own.day:
        found = found or where(lambda o: o.time_step == own.time_step)
        found = found or where(lambda o: o.day == own.day and not o.scene)
    if found:
        return found
    possible = where(lambda o: is_unnamed(o) and (o.day == own.day or not (o.day and own.day)))
    beside = [index for index in where(lambda o: o.folder == own.folder) if index in possible]
    if len(beside) == 1 or len(possible) <= 1:
        return beside or possible
    raise InputError(
        f"It is not clear which of the scenes {path_of(layer.source.path).name} masks. Name it "
        "like its scene's bands, as june_SCL.tif beside june_B04.tif, or set CLOUDS to keep."
    )
