"""The bands and the quality layers of an acquisition, each with where it came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.quality import CloudRule
from qsvm_qgis.core.facts.units import TERRAIN
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.geo.description.products import Product
from qsvm_qgis.geo.description.reading import Description
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.raster.validity import BandCoding
from qsvm_qgis.geo.stacking.downloads import path_of

Item = TypeVar("Item")


@dataclass(frozen=True)
class Origin:
    """Which acquisition a band or a quality layer belongs to.

    scene: the product's name for it; empty where the user named the files
    family: the file's path without the band's name, which its files share
    turn: which of the dates in one file, by their time or their order
    """

    scene: str = ""
    family: str = ""
    turn: str = ""
    period: Period | None = None

    @property
    def day(self) -> str:
        return self.period.first_day if self.period else ""

    @property
    def folder(self) -> str:
        return self.family.rpartition("/")[0]


@dataclass(frozen=True)
class StackBand:
    """A band to be stacked.

    product: if the band is one of a known product's measurements
    converts: whether the band's units are that product's, so that stacking converts its values
    scaled_by: who gave the coding's scale and offset, for the log
    is_unseen: whether a look at its values found no clear pixel, so that its unit does not matter
    """

    source: RasterSource
    band: Band
    grid: Grid
    coding: BandCoding
    origin: Origin
    product: Product | None = field(default=None, compare=False)
    converts: bool = False
    scaled_by: str = ""
    is_unseen: bool = False

    @property
    def name(self) -> str:
        return self.band.name

    @property
    def description(self) -> Description:
        """That of its file."""
        return self.source.description or Description((self.band,))

    @property
    def file(self) -> str:
        return path_of(self.source).name

    @property
    def is_terrain(self) -> bool:
        return self.band.quantity == TERRAIN

    @property
    def is_spectral(self) -> bool:
        return self.band.is_spectral

    def with_record(self, **changes: object) -> "StackBand":
        return replace(self, band=replace(self.band, **changes))  # type: ignore[arg-type]


@dataclass(frozen=True)
class QualityLayer:
    source: RasterSource
    numbers: tuple[int, ...]
    grid: Grid
    rule: CloudRule
    origin: Origin


def grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
