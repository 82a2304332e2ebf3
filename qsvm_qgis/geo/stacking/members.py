"""An acquisition: the bands and the quality layers that were observed together."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, TypeVar

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.facts.bandnames import read_name
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.quality import CloudRule
from qsvm_qgis.core.facts.units import TERRAIN
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.geo.description.products import Product
from qsvm_qgis.geo.description.reading import Description, path_of
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.raster.validity import BandCoding

Item = TypeVar("Item")


@dataclass(frozen=True)
class Origin:
    """Which acquisition a band or a quality layer belongs to.

    scene: the product's name for it; empty where the user named the files
    family: the file's path without the band's name, which is the same for all its files
    time_step: in a file of several dates, the time or the number of this one
    """

    scene: str = ""
    family: str = ""
    time_step: str = ""
    period: Period | None = None

    @property
    def day(self) -> str:
        return self.period.first_day if self.period else ""

    @property
    def folder(self) -> str:
        return self.family.rpartition("/")[0]


@dataclass(frozen=True, eq=False)
class StackBand:
    """A band to be stacked.

    product: set if the band is one of a known product's measurements
    converts: whether the band's units come from that product, so that stacking converts its values
    scaled_by: what gave the coding's scale and offset, for the log
    is_unseen: whether no clear pixel was found in it, so that its unit does not matter
    """

    source: RasterSource
    band: Band
    grid: Grid
    coding: BandCoding
    origin: Origin
    product: Product | None = None
    converts: bool = False
    scaled_by: str = ""
    is_unseen: bool = False

    @property
    def name(self) -> str:
        return self.band.name

    @property
    def undated_name(self) -> str:
        """The name that the band has on any date."""
        if not read_name(self.name).period:
            return self.name
        return self.band.code or self.band.undated or "Band 1"

    @property
    def description(self) -> Description:
        """The description of the band's file."""
        return self.source.description or Description((self.band,))

    @property
    def path(self) -> PurePosixPath:
        return path_of(self.source.path)

    @property
    def is_terrain(self) -> bool:
        return self.band.quantity == TERRAIN

    @property
    def is_named_as_index(self) -> bool:
        is_named = any(name.lower() in self.band.subject for name in INDEX_NAMES)
        return is_named and not self.band.is_spectral

    def with_record(self, **changes: Any) -> "StackBand":
        return replace(self, band=replace(self.band, **changes))


@dataclass(frozen=True)
class QualityLayer:
    source: RasterSource
    numbers: tuple[int, ...]
    grid: Grid
    rule: CloudRule
    origin: Origin


@dataclass(frozen=True)
class Acquisition:
    members: tuple[StackBand, ...]
    layers: tuple[QualityLayer, ...] = ()

    @property
    def name(self) -> str:
        file, origin = self.members[0].path.name, self.members[0].origin
        if origin.scene:
            return origin.scene
        if origin.time_step and origin.day:
            return f"{file} on {origin.day}"
        # Files that are named only for their bands are known by their folder.
        return PurePosixPath(origin.folder).name if origin.family.endswith("/") else file

    @property
    def is_terrain(self) -> bool:
        return self.members[0].is_terrain

    @property
    def bands(self) -> list[Band]:
        """The members' records, numbered from 1 and with their undated names."""
        numbered = enumerate(self.members, 1)
        return [replace(m.band, number=number, name=m.undated_name) for number, m in numbered]

    @property
    def cloud_masks(self) -> str:
        """The names of its cloud masks, for a message."""
        names = (layer.rule.name for layer in self.layers if layer.rule.rank is not None)
        return listing(dict.fromkeys(names))


def grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    """Lists of the items that have equal keys, in the order in which the keys first appear."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
