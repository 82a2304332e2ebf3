"""From the inputs of a stack to scenes: one acquisition's bands each, with their cloud masks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import TERRAIN, Band
from qsvm_qgis.core.inputs.nametimes import split_time
from qsvm_qgis.core.inputs.sensors import SENTINEL
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.dates import Period
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.stacking.align import finest_grid, shared_share
from qsvm_qgis.geo.stacking.bandfiles import period_in, read_files
from qsvm_qgis.geo.stacking.downloads import BandFile, layers_beside, path_of, unpack
from qsvm_qgis.geo.stacking.evidence import warn_of_offset
from qsvm_qgis.geo.stacking.members import Origin, QualityLayer, StackBand
from qsvm_qgis.geo.stacking.metadata import Scaling
from qsvm_qgis.geo.stacking.naming import in_order, named_after_files
from qsvm_qgis.geo.stacking.netcdf.opening import Choice, open_variables

_SAME_PLACE = 0.8  # of each other's area: neighbouring tiles share far less, clipped bands more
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


@dataclass(frozen=True)
class Acquisition:
    members: tuple[StackBand, ...]
    layers: tuple[QualityLayer, ...] = ()

    @property
    def name(self) -> str:
        first = self.members[0]
        is_one_of_many = first.origin.turn and first.origin.day
        if first.origin.place.endswith("/") and not (first.origin.scene or is_one_of_many):
            return PurePosixPath(first.origin.place).name  # its files are named for bands alone
        return first.origin.scene or first.file + (
            f" on {first.origin.day}" if is_one_of_many else ""
        )

    @property
    def period(self) -> Period | None:
        return self.members[0].origin.period

    @property
    def grid(self) -> Grid:
        return finest_grid(self.members)

    @property
    def is_terrain(self) -> bool:
        return self.members[0].is_terrain

    @property
    def bands(self) -> list[Band]:
        """The records, numbered from 1, with the names that they have on any date."""
        return [
            replace(member.band, number=number, name=_undated(member.band))
            for number, member in enumerate(self.members, 1)
        ]


def open_scenes(
    sources: Sequence[RasterSource], reading: Reading, scratch: Path, progress: Progress
) -> list[Acquisition]:
    """A scene for each date and tile, by date, with only the bands that a model would use."""
    scenes = []
    for scene in gather(sources, reading, scratch, progress, series=True)[1]:
        used = tuple(member for member in scene.members if member.band.is_feature)
        scenes.append(replace(scene, members=used or scene.members))
    return sorted(scenes, key=lambda scene: (not scene.period, scene.period or ()))


def gather(
    sources: Sequence[RasterSource],
    reading: Reading,
    scratch: Path,
    progress: Progress,
    series: bool = False,
) -> tuple[list[StackBand], list[Acquisition]]:
    """The bands in a stack's order, and the same bands by scene. Swaths are gridded in `scratch`.

    series: whether the scenes may lie side by side, and so need not be of one place
    """
    if reading.clouds not in ("mask", "keep"):
        raise InputError(f"CLOUDS is mask or keep, not {reading.clouds!r}.")
    masks_clouds = reading.clouds == "mask"
    sources = unpack(sources, progress)
    choice = Choice(reading.variables, reading.flags, masks_clouds, several_swaths=series)
    files = open_variables(sources, choice, scratch, progress)
    if masks_clouds:
        files += map(BandFile, layers_beside(sources))
    bands, layers = read_files(files, progress.quiet())
    if series or len({path_of(band.source).parent for band in bands if not band.is_terrain}) > 1:
        bands, layers = [*map(_dated_by_folder, bands)], [*map(_dated_by_folder, layers)]
    bands = [band.with_record(date=band.origin.day) for band in bands]
    bands = _with_overrides(_finest_of_each(bands, progress), reading, progress)
    scene_of = _scene_names(bands, series)
    bands = in_order(list(scene_of), scene_of)
    _log_scaling(bands, progress)
    warn_of_offset(bands, progress)
    scenes = [Acquisition(tuple(members)) for members in _grouped(bands, scene_of.get)]
    layers = [layer for layer in layers if masks_clouds or layer.rule.rank is None]
    scenes = _with_layers(scenes, layers)
    unmasked = [s.name for s in scenes if s.members[0].product and not _masks_clouds(s)]
    if masks_clouds and unmasked:
        progress.info(f"No cloud mask was found for {listing(unmasked)}, so any cloud stays.")
    return bands, scenes


def _masks_clouds(scene: Acquisition) -> bool:
    return any(layer.rule.rank is not None for layer in scene.layers)


def _undated(band: Band) -> str:
    name, time = split_time(band.name)
    return (band.sensor_name or name or "Band 1") if time else band.name


def _grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _dated_by_folder(item: Item) -> Item:
    """A folder for each date is a usual way to keep files that are all named alike."""
    folder = PurePosixPath(item.origin.place.rpartition("/")[0]).name
    if item.origin.period or not (period := period_in(folder)):
        return item
    return replace(item, origin=replace(item.origin, period=period))


def _finest_of_each(bands: list[StackBand], progress: Progress) -> list[StackBand]:
    """Sentinel-2 Level 2A has most bands at two or three resolutions."""

    def kind(band: StackBand) -> object:
        has_copies = band.product and band.band.sensor == SENTINEL
        origin = band.origin
        return (origin.scene or origin.place, origin.turn, band.name) if has_copies else band

    kept = [min(same, key=lambda b: abs(b.grid.transform[1])) for same in _grouped(bands, kind)]
    if others := set(bands) - set(kept):
        names = listing(band.file for band in bands if band in others)
        progress.info(f"Left out, as other copies of bands in the stack: {names}.")
    return kept


def _scene_names(bands: list[StackBand], series: bool) -> dict[StackBand, str]:
    """The bands, now all with names, each with a name for its scene."""
    dates = {band.origin.day for band in bands if not band.name} - {""}
    if series:
        parts = [part for day in _grouped(bands, lambda b: b.origin.day) for part in _by_place(day)]
    else:
        parts = _grouped(bands, lambda band: band.origin.day if len(dates) > 1 else "")
    scene_of = {}
    for tile, part in enumerate(parts):
        part = named_after_files(part, undated=series or len(dates) > 1)
        for day in _grouped(part, lambda band: (band.origin.day, band.origin.turn)):
            names = Counter(_undated(band.band) for band in day if not band.origin.scene)
            for band in day:
                origin = band.origin
                # Files that users named are one scene, unless a band comes twice.
                place = origin.place if max(names.values(), default=0) > 1 else ""
                own = f"{origin.day}|{tile if series else ''}|{origin.turn}|{place}"
                scene_of[band] = origin.scene + origin.turn if origin.scene else own
    return scene_of


def _by_place(bands: list[StackBand]) -> list[list[StackBand]]:
    tiles: list[Grid] = []

    def tile(band: StackBand) -> Grid:
        same = (grid for grid in tiles if shared_share(grid, band.grid) > _SAME_PLACE)
        if not (found := next(same, None)):
            tiles.append(found := band.grid)
        return found

    return _grouped(bands, lambda band: band.origin.scene or tile(band))


def _with_layers(scenes: list[Acquisition], layers: list[QualityLayer]) -> list[Acquisition]:
    """Gives each scene its best quality layer, at the finest of its resolutions."""
    own: dict[int, list[QualityLayer]] = defaultdict(list)
    for layer in sorted(layers, key=lambda layer: abs(layer.grid.transform[1])):
        for place in _owners(layer, scenes):
            is_copy = any(
                other.rule == layer.rule and other.grid.transform[1] != layer.grid.transform[1]
                for other in own[place]
            )
            own[place] += [] if is_copy else [layer]
    with_layers = []
    for place, scene in enumerate(scenes):
        best = min((x.rule.rank for x in own[place] if x.rule.rank is not None), default=None)
        used = tuple(layer for layer in own[place] if layer.rule.rank in (None, best))
        with_layers.append(replace(scene, layers=used))
    return with_layers


def _owners(layer: QualityLayer, scenes: list[Acquisition]) -> list[int]:
    """The places of the scenes that a layer describes, by the surest sign that finds any."""
    ours = layer.origin
    origins = {
        place: {member.origin for member in scene.members}
        for place, scene in enumerate(scenes)
        if not scene.is_terrain
    }

    def where(fits: Callable[[Origin], object]) -> list[int]:
        return [place for place, theirs in origins.items() if any(map(fits, theirs))]

    if found := (
        where(lambda o: ours.scene and (o.scene, o.turn) == (ours.scene, ours.turn))
        or where(
            lambda o: not (ours.scene and o.scene) and (o.place, o.turn) == (ours.place, ours.turn)
        )
        or where(lambda o: ours.turn and ours.day and o.turn == ours.turn)
        or where(lambda o: ours.turn and ours.day and o.day == ours.day and not o.scene)
    ):
        return found
    open_to_it = where(
        lambda o: not (ours.scene and o.scene) and (o.day == ours.day or not (o.day and ours.day))
    )
    folder = ours.place.rpartition("/")[0]
    beside = [p for p in where(lambda o: o.place.rpartition("/")[0] == folder) if p in open_to_it]
    if len(beside) == 1 or len(open_to_it) <= 1:
        return beside or open_to_it
    raise InputError(
        f"It is not clear which of the scenes {path_of(layer.source).name} masks. Name it like "
        "its scene's bands, as june_SCL.tif beside june_B04.tif, or set CLOUDS to keep."
    )


def _with_overrides(
    bands: list[StackBand], reading: Reading, progress: Progress
) -> list[StackBand]:
    """SCALE and OFFSET are a sensor's, and leave a DEM or an index beside its bands alone."""
    if reading.scale == 0:
        raise InputError("SCALE is 0, which would erase the bands. Leave it empty for none.")
    if reading.nodata is not None:
        bands = [replace(band, nodata=(*band.nodata, reading.nodata)) for band in bands]
    if reading.scale is None and reading.offset is None:
        return bands
    ground = [band for band in bands if band.origin.scene != TERRAIN] or bands
    spectral = {band for band in ground if band.is_spectral or (not band.name and _colour(band))}
    counts = Counter(band.source for band in ground)
    scaled = spectral or {band for band in ground if counts[band.source] > 1} or set(ground)
    shifted = [band.name for band in bands if band in scaled and band.scaling.offset]
    if reading.offset is None and shifted:
        progress.warn(f"SCALE also drops the offset of {listing(shifted)}. Set OFFSET too.")
    if others := [band.name or band.file for band in bands if band not in scaled]:
        progress.info(f"SCALE and OFFSET leave {listing(others)} alone, as no spectral bands.")
    scaling = Scaling(reading.scale or 1.0, reading.offset or 0.0, "SCALE and OFFSET")
    return [replace(band, scaling=scaling) if band in scaled else band for band in bands]


def _colour(band: StackBand) -> bool:
    return band.with_record(name=path_of(band.source).stem).is_spectral


def _log_scaling(bands: list[StackBand], progress: Progress) -> None:
    for alike in _grouped(bands, lambda band: (band.scaling, band.product and band.product.name)):
        scaling, product = alike[0].scaling, alike[0].product
        names = listing(dict.fromkeys(band.name for band in alike), 13)
        if scaling.origin:
            progress.info(
                f"{names}: stored value × {scaling.scale:g} {scaling.offset:+g}, "
                f"from {scaling.origin}."
            )
        elif product and product.unscaled and alike[0].dtype.kind != "f":
            progress.warn(product.unscaled.format(names))
