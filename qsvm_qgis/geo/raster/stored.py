"""An open raster: its grid, its blocks, and its values as the file stores them."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, QsvmError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.geo.description.reading import Description, read_description
from qsvm_qgis.geo.raster.files import open_quietly, refuse_truncated
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.tiling import Size, Tiling
from qsvm_qgis.geo.raster.validity import BandCoding

# These two limits bound the memory that each thread takes to read a raster.
WINDOW_VALUES = 4_000_000  # 16 MB as floats
LARGEST_WINDOW_VALUES = 16_000_000  # a block larger than this is read in parts
_WINDOW_PIXELS = 2**20  # with few bands, what is made from a window outweighs its values
_HALO_PIXELS = 2**18  # smoothing makes thirty planes of a window, which should stay in the cache
_HALOS_A_WINDOW = 32  # in height, if the file and memory allow: a halo then adds a sixteenth
# A mosaic is reopened after two windows' worth of values. Mapping those takes longer than opening.
_MOSAIC_VALUES = 2**23
_LOSSY = re.compile("JPEG|JP2|WEBP|JXL|ECW|MrSID")


@contextmanager
def gdal_errors() -> Iterator[None]:
    """Makes GDAL's failures raise, in this thread alone: other plugins keep their own setting."""
    with gdal.ExceptionMgr(), ogr.ExceptionMgr(), osr.ExceptionMgr():
        try:
            yield
        except (RecursionError, NotImplementedError):
            raise
        except RuntimeError as error:
            raise QsvmError(f"Reading or writing failed: {error}") from error


@dataclass(frozen=True)
class RasterSource:
    """A GDAL path, and what the user set in the layer's properties.

    crs: WKT that replaces the file's
    nodata_ranges: (band number, lowest, highest) of further nodata, in scaled values
    nodata_unused: the bands whose own nodata value the user switched off
    open_options: GDAL's, each as KEY=VALUE
    step: above 1, a coarser raster of every step-th pixel, for a quick look at a large scene
    keeps_clouds: whether a quality band that the raster carries is ignored
    description: the raster's description, if it is known already
    """

    path: str
    crs: str | None = None
    nodata_ranges: tuple[tuple[int, float, float], ...] = ()
    nodata_unused: tuple[int, ...] = ()
    open_options: tuple[str, ...] = ()
    step: int = 1
    keeps_clouds: bool = False
    description: Description | None = field(default=None, compare=False, repr=False)


class StoredRaster:
    """An open raster. GDAL handles are not thread-safe, so each thread opens its own.

    kept_values: how many values may stay in GDAL's cache, if windows do not follow the blocks
    """

    def __init__(self, source: RasterSource) -> None:
        self.source, self.kept_values = source, 0
        self.dataset = dataset = _open(source)
        if not dataset.RasterCount:
            raise InputError(f"{source.path} holds several variables. Run Stack bands on it first.")
        transform = dataset.GetGeoTransform(can_return_null=True)
        has_geolocation = dataset.GetMetadata("GEOLOCATION") or dataset.GetMetadata("RPC")
        if transform is None and (has_geolocation or dataset.GetGCPCount()):
            raise InputError(
                f"{source.path} is a swath without a grid. If it is a NetCDF file, run Stack bands "
                "on it. Otherwise warp it. Then use the result."
            )
        limits.refuse_above(limits.BANDS, dataset.RasterCount, f"bands in {source.path}")
        refuse_truncated(dataset)
        self.grid = Grid(
            dataset.RasterXSize,
            dataset.RasterYSize,
            tuple(transform or (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)),  # as QGIS shows a bare image
            dataset.GetProjection() if source.crs is None else source.crs,
        ).coarser(source.step)
        self._is_mosaic = dataset.GetDriver().ShortName == "VRT"
        self._codings: dict[int, BandCoding] = {}
        self._cached_block: tuple[int, int] | None = None
        self._cached_values = self._values_since_opening = 0
        self._handle = dataset  # pixels are read through this, which `drop_cache` may reopen

    @cached_property
    def description(self) -> Description:
        return self.source.description or read_description(self.dataset)

    @property
    def bands(self) -> list[Band]:
        """All the bands except alpha."""
        return list(self.description.bands)

    @cached_property
    def version(self) -> tuple[object, ...]:
        """A key for caches, which changes whenever one of the raster's files does."""
        return tuple(map(_file_version, self.dataset.GetFileList() or [self.source.path]))

    @cached_property
    def _storage(self) -> gdal.Dataset:
        """The file that holds the pixels: a VRT says nothing of how its sources are stored."""
        files = (self.dataset.GetFileList() or []) if self._is_mosaic else []  # listing is slow
        if len(files) > 1:
            first_source = open_quietly(files[1])
            if first_source and first_source.RasterCount:
                return first_source
        return self.dataset

    @property
    def is_lossy(self) -> bool:
        structure = self._storage.GetMetadata("IMAGE_STRUCTURE")
        format_text = f"{self._storage.GetDriver().ShortName} {structure}"
        return bool(_LOSSY.search(format_text)) and "LOSSLESS" not in format_text

    @cached_property
    def block(self) -> Size:
        width, height = self._storage.GetRasterBand(1).GetBlockSize()
        step, is_striped = self.source.step, width >= self._storage.RasterXSize
        width = self.grid.width if is_striped else math.ceil(width / step)
        return width, math.ceil(height / step)

    def tiling(self, band_count: int, halo: int = 0, pixels: int = _WINDOW_PIXELS) -> Tiling:
        """For work that needs a `halo` the windows are taller, so that it adds little to them."""
        wanted, most = window_budget(band_count, _HALO_PIXELS if halo else pixels)
        return Tiling.of(self.grid, self.block, wanted, most, _HALOS_A_WINDOW * halo)

    def windows(self, band_count: int, region: Window | None = None, halo: int = 0) -> list[Window]:
        return self.tiling(band_count, halo).over(region)

    def windows_over(self, band_count: int, boxes: Iterable[Window]) -> list[Window]:
        return self.tiling(band_count).touching(boxes)

    def coding(self, number: int) -> BandCoding:
        """A band's scale, offset and nodata, from the file and from the layer's properties."""
        if number not in self._codings:
            band = self.dataset.GetRasterBand(number)
            nodata, is_used = band.GetNoDataValue(), number not in self.source.nodata_unused
            dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType))
            ranges = [(low, high) for own, low, high in self.source.nodata_ranges if own == number]
            self._codings[number] = BandCoding(
                dtype,
                scale=band.GetScale() or 1.0,
                offset=band.GetOffset() or 0.0,
                nodata=(nodata,) if is_used and nodata is not None else (),
                ranges=tuple(ranges),
                has_fills=is_used,
                is_squared=self.description.product.squared == dtype.name,
            )
        return self._codings[number]

    def read_stored(self, window: Window, numbers: Sequence[int]) -> np.ndarray:
        """(bands, rows, columns) as the file has them, in a type that holds every band."""
        dtype = np.result_type(*(self.coding(number).dtype for number in numbers))
        if dtype.kind == "c":
            raise InputError(f"{self.source.path} holds complex numbers. Convert it to amplitude.")
        block = (window.x // self.block[0], window.y // self.block[1])
        if block != self._cached_block and self._cached_values > self.kept_values:
            self.drop_cache()
        self._cached_block = block
        in_file = self._in_file(window)
        self._cached_values += in_file.pixels * self.dataset.RasterCount
        stored = np.empty((len(numbers), window.height, window.width), dtype)
        self._handle.ReadAsArray(*in_file, buf_obj=stored, band_list=list(numbers))
        return stored

    def drop_cache(self) -> None:
        """GDAL's cache is the whole process's, so we drop our blocks instead of shrinking it."""
        self._handle.FlushCache()
        self._values_since_opening += self._cached_values
        self._cached_values = 0
        # A mosaic keeps the blocks of its sources until it is closed.
        if self._is_mosaic and self._values_since_opening > _MOSAIC_VALUES:
            self._handle, self._values_since_opening = _open(self.source), 0

    def is_void(self, window: Window) -> bool:
        """Whether the file stores nothing there, as between the scenes of a sparse mosaic."""
        band, stop_at = self._handle.GetRasterBand(1), gdal.GDAL_DATA_COVERAGE_STATUS_DATA
        status, _ = band.GetDataCoverageStatus(*self._in_file(window), stop_at)
        return status == gdal.GDAL_DATA_COVERAGE_STATUS_EMPTY

    def _in_file(self, window: Window) -> Window:
        """The file's own pixels for a window, which differ if the source has a `step`."""
        whole = Window(0, 0, self.dataset.RasterXSize, self.dataset.RasterYSize)
        return Window(*(side * self.source.step for side in window)).clipped(whole)


def _file_version(name: str) -> tuple[int, int]:
    if (path := Path(name)).is_file():
        return path.stat().st_mtime_ns, path.stat().st_size
    # GDAL's times are whole seconds, in which a file in memory may be written twice.
    found = None if name.startswith("/vsimem/") else gdal.VSIStatL(name)
    return (found.mtime, found.size) if found else (time.monotonic_ns(), 0)


def _open(source: RasterSource) -> gdal.Dataset:
    # Direct reading skips the unwanted rows of an uncompressed GeoTIFF, which is ten times faster.
    options = {"GTIFF_DIRECT_IO": "YES"} if source.step > 1 else {}
    try:
        with gdal.config_options(options):
            flags = gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR
            return gdal.OpenEx(source.path, flags, open_options=list(source.open_options))
    except RuntimeError as error:
        raise InputError(f"Cannot open the raster {source.path}: {error}") from error


def window_budget(depth: float, pixels: int = _WINDOW_PIXELS) -> tuple[float, float]:
    """The wanted and the greatest number of pixels in a window, at `depth` values a pixel."""
    return min(WINDOW_VALUES / depth, pixels), LARGEST_WINDOW_VALUES / depth
