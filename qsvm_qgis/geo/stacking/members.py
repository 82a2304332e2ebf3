"""What a scene is made of: its bands and its quality layers, each with where it came from."""

from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.inputs.bands import (
    TERRAIN,
    Band,
)
from qsvm_qgis.core.inputs.quality import (
    CloudRule,
)
from qsvm_qgis.geo.raster.dates import Period
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.raster.validity import BandCoding
from qsvm_qgis.geo.stacking.downloads import path_of
from qsvm_qgis.geo.stacking.metadata import Scaling
from qsvm_qgis.geo.stacking.products import (
    Product,
)

COLOURS = ("coastal", "blue", "green", "red", "rededge", "nir", "swir")


@dataclass(frozen=True)
class Origin:
    """Which scene a band or a quality layer belongs to.

    scene: the product's name for the acquisition; empty where the user named the files
    place: the file's path without the band's name, which a scene's files share
    turn: which of the dates in one file, by their time or their order
    """

    scene: str = ""
    place: str = ""
    turn: str = ""
    period: Period | None = None

    @property
    def day(self) -> str:
        return f"{self.period[0]:%Y-%m-%d}" if self.period else ""


@dataclass(frozen=True)
class StackBand:
    """A band to be stacked. `nodata` holds every stored value that is known to mean no data."""

    source: RasterSource
    band: Band
    grid: Grid
    dtype: np.dtype
    scaling: Scaling
    nodata: tuple[float, ...]
    origin: Origin
    product: Product | None = None

    @property
    def name(self) -> str:
        return self.band.name

    @property
    def coding(self) -> BandCoding:
        return BandCoding(self.dtype, self.scaling.scale, self.scaling.offset, self.nodata)

    @property
    def file(self) -> str:
        return path_of(self.source).name

    @property
    def is_terrain(self) -> bool:
        return self.band.quantity == TERRAIN

    @property
    def is_spectral(self) -> bool:
        is_colour = any(colour in self.band.key for colour in COLOURS)
        return bool(self.band.wavelength or self.band.sensor_name or is_colour)

    def with_record(self, **changes: object) -> "StackBand":
        return replace(self, band=replace(self.band, **changes))  # type: ignore[arg-type]


@dataclass(frozen=True)
class QualityLayer:
    source: RasterSource
    numbers: tuple[int, ...]
    grid: Grid
    rule: CloudRule
    origin: Origin
