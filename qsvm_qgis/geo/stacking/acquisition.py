"""One acquisition's bands with their quality layers, and which layer belongs to which."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.bandnames import read_name
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.stacking.align import finest_grid
from qsvm_qgis.geo.stacking.downloads import path_of
from qsvm_qgis.geo.stacking.members import Origin, QualityLayer, StackBand


@dataclass(frozen=True)
class Acquisition:
    members: tuple[StackBand, ...]
    layers: tuple[QualityLayer, ...] = ()

    @property
    def name(self) -> str:
        first, origin = self.members[0], self.members[0].origin
        if origin.scene:
            return origin.scene
        if origin.turn and origin.day:
            return f"{first.file} on {origin.day}"
        # Files that are named for their bands alone go by their folder.
        return PurePosixPath(origin.folder).name if origin.family.endswith("/") else first.file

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
            replace(member.band, number=number, name=undated_name(member.band))
            for number, member in enumerate(self.members, 1)
        ]


def undated_name(band: Band) -> str:
    if not read_name(band.name).period:
        return band.name
    return band.code or band.undated or "Band 1"


def with_layers(scenes: list[Acquisition], layers: list[QualityLayer]) -> list[Acquisition]:
    """Gives each scene its best quality layer, at the finest of its resolutions."""
    origins = {
        index: {member.origin for member in scene.members}
        for index, scene in enumerate(scenes)
        if not scene.is_terrain
    }
    own: dict[int, list[QualityLayer]] = defaultdict(list)
    for layer in sorted(layers, key=_pixel_size):
        for index in _owners(layer, origins):
            finer = [other.rule for other in own[index] if _pixel_size(other) < _pixel_size(layer)]
            if layer.rule not in finer:
                own[index].append(layer)
    masked = []
    for index, scene in enumerate(scenes):
        best = min((x.rule.rank for x in own[index] if x.rule.rank is not None), default=None)
        used = tuple(layer for layer in own[index] if layer.rule.rank in (None, best))
        masked.append(replace(scene, layers=used))
    return masked


def _pixel_size(layer: QualityLayer) -> float:
    return abs(layer.grid.transform[1])


def _owners(layer: QualityLayer, origins: dict[int, set[Origin]]) -> list[int]:
    """The scenes that a layer describes, by the surest sign that finds any."""
    ours = layer.origin

    def where(fits: Callable[[Origin], object]) -> list[int]:
        return [index for index, theirs in origins.items() if any(map(fits, theirs))]

    def is_unnamed(theirs: Origin) -> bool:
        return not (ours.scene and theirs.scene)

    signs: list[Callable[[Origin], object]] = [
        lambda o: ours.scene and (o.scene, o.turn) == (ours.scene, ours.turn),
        lambda o: is_unnamed(o) and (o.family, o.turn) == (ours.family, ours.turn),
        lambda o: ours.turn and ours.day and o.turn == ours.turn,
        lambda o: ours.turn and ours.day and o.day == ours.day and not o.scene,
    ]
    for sign in signs:
        if found := where(sign):
            return found
    possible = where(lambda o: is_unnamed(o) and (o.day == ours.day or not (o.day and ours.day)))
    beside = [index for index in where(lambda o: o.folder == ours.folder) if index in possible]
    if len(beside) == 1 or len(possible) <= 1:
        return beside or possible
    raise InputError(
        f"It is not clear which of the scenes {path_of(layer.source).name} masks. Name it like "
        "its scene's bands, as june_SCL.tif beside june_B04.tif, or set CLOUDS to keep."
    )
