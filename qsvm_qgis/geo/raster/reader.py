"""Reading a raster's spectra: scale and offset applied, every kind of nodata marked."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, QsvmError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.geo.raster.bandinfo import is_alpha, read_bands
from qsvm_qgis.geo.raster.files import refuse_truncated
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.validity import LEAST_BLANK_BANDS, BandCoding, blank, image_groups

TILE = 256  # the side of the blocks that we write: GDAL's default
_WINDOW_VALUES = 4_000_000  # 16 MB as floats, for each thread
_WINDOW_PIXELS = 2**20  # with few bands, what is made from a window outweighs its values
_HALO_PIXELS = 2**18  # smoothing makes thirty planes of a window, which should stay in the cache
_LARGEST_WINDOW_VALUES = 16_000_000  # a block larger than this is read in parts
_HALOS_A_WINDOW = 32  # in height, if the file and memory allow: a halo then adds a sixteenth
# Of a mosaic's blocks: two windows, which take longer to map than a large mosaic to open.
_CACHED_VALUES = 2**23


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
    """

    path: str
    crs: str | None = None
    nodata_ranges: tuple[tuple[int, float, float], ...] = ()
    nodata_unused: tuple[int, ...] = ()
    open_options: tuple[str, ...] = ()
    step: int = 1
    keeps_clouds: bool = False


class Raster:
    """An open raster. GDAL handles are not thread-safe, so each thread opens its own."""

    def __init__(self, source: RasterSource) -> None:
        self.source = source
        self.dataset = dataset = _opened(source)
        transform = dataset.GetGeoTransform(can_return_null=True)
        if not dataset.RasterCount:
            raise InputError(f"{source.path} holds several variables. Run Stack bands on it first.")
        if transform is None and (
            dataset.GetMetadata("GEOLOCATION")
            or dataset.GetMetadata("RPC")
            or dataset.GetGCPCount()
        ):
            raise InputError(
                f"{source.path} is a swath without a grid. Run Stack bands on a NetCDF file, or "
                "warp the raster, and use the result."
            )
        limits.refuse_above(limits.BANDS, dataset.RasterCount, f"bands in {source.path}")
        refuse_truncated(dataset)
        self.grid = Grid(
            dataset.RasterXSize,
            dataset.RasterYSize,
            tuple(transform or (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)),  # as QGIS shows a bare image
            dataset.GetProjection() if source.crs is None else source.crs,
        ).coarser(source.step)
        self._codings: dict[int, BandCoding] = {}
        self._cached_block: tuple[int, int] | None = None
        self._cached_values = 0
        self._handle = dataset

    @cached_property
    def bands(self) -> list[Band]:
        """The bands that hold measurements: all but alpha."""
        return [band for band in read_bands(self.dataset) if band.number not in self._alpha]

    @cached_property
    def _alpha(self) -> list[int]:
        return [
            number
            for number in range(2, self.dataset.RasterCount + 1)
            if is_alpha(self.dataset.GetRasterBand(number))
        ]

    @cached_property
    def _images(self) -> list[set[int]]:
        return image_groups(self.bands)

    @cached_property
    def _block(self) -> tuple[int, int]:
        dataset = self.dataset
        # A VRT's own blocks say nothing of how its sources are stored.
        if dataset.GetDriver().ShortName == "VRT" and len(dataset.GetFileList() or []) > 1:
            with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
                dataset = gdal.Open(dataset.GetFileList()[1]) or dataset
        if not dataset.RasterCount:
            dataset = self.dataset
        width, height = dataset.GetRasterBand(1).GetBlockSize()
        step = self.source.step
        width = self.grid.width if width >= dataset.RasterXSize else -(-width // step)
        return width, -(-height // step)

    def windows(self, band_count: int, region: Window | None = None, halo: int = 0) -> list[Window]:
        """Windows of bounded size that follow the file's blocks, so that each is decoded once.

        For work that needs a `halo` they are taller, so that it adds little to them.
        """
        width, height, rows = self._lattice(band_count, _HALOS_A_WINDOW * halo)
        return _cut((region or self.grid.window).tiles(width, height), rows)

    def window_size(self, band_count: int, pixels: int = _WINDOW_PIXELS) -> tuple[int, int]:
        width, height, rows = self._lattice(band_count, 0, pixels)
        return width, min(height, rows)

    def scattered_windows(self, band_count: int, region: Window | None = None) -> Iterator[Window]:
        """Windows that hold something, for a caller who wants a few from all over the region."""
        windows = (region or self.grid.window).scattered(*self.window_size(band_count))
        return (window for window in windows if not self.is_void(window))

    def windows_over(self, band_count: int, boxes: Iterable[Window]) -> list[Window]:
        """Those of `windows` that the boxes touch, at a cost that does not grow with the scene."""
        width, height, rows = self._lattice(band_count)
        corners = {
            (tile.y - tile.y % height, tile.x - tile.x % width)
            for box in boxes
            for tile in box.tiles(width, height)
        }
        tiles = (self.grid.window.overlap(Window(x, y, width, height)) for y, x in sorted(corners))
        return _cut(filter(None, tiles), rows)

    def has_large_blocks(self, band_count: int) -> bool:
        """Whether one block fills several windows, as the single strip of some files does."""
        return self._lattice(band_count)[2] < self._block[1]

    def _lattice(
        self, band_count: int, least_height: int = 0, pixels: int = _WINDOW_PIXELS
    ) -> tuple[int, int, int]:
        """A window's width and height, and the most rows of it that may be read at once."""
        block_width, block_height = self._block
        pixels = min(_WINDOW_VALUES // band_count, _HALO_PIXELS if least_height else pixels)
        if block_width >= self.grid.width:
            width = self.grid.width
            height = 2 ** int(math.log2(max(pixels // width, 1)))
            # For a halo's sake a strip may hold two windows' values, but no more.
            roomy = 2 ** int(math.log2(max(2 * _WINDOW_VALUES // (band_count * width), 1)))
            height = max(height, block_height, min(least_height, TILE, roomy))
        else:
            height = -(-block_height // TILE) * TILE
            height *= 2 if height < least_height and pixels >= 4 * height**2 else 1
            step = -(-block_width // TILE) * TILE
            width = max(pixels // (height * step), 1) * step
        rows = 2 ** int(math.log2(max(_LARGEST_WINDOW_VALUES // (band_count * width), 1)))
        return width, height, rows

    def coding(self, number: int) -> BandCoding:
        """A band's scale, offset and nodata, from the file and from the layer's properties."""
        if number not in self._codings:
            band = self.dataset.GetRasterBand(number)
            nodata, is_used = band.GetNoDataValue(), number not in self.source.nodata_unused
            self._codings[number] = BandCoding(
                np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType)),
                band.GetScale() or 1.0,
                band.GetOffset() or 0.0,
                (nodata,) if is_used and nodata is not None else (),
                tuple((low, high) for n, low, high in self.source.nodata_ranges if n == number),
                has_fills=is_used,
            )
        return self._codings[number]

    def read(self, window: Window, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Float32 values (bands, pixels), and (pixels,) whether every band has data there."""
        stored = self.read_stored(window, numbers)
        values = stored if stored.dtype == np.float32 else np.empty(stored.shape, np.float32)
        valid = np.ones(stored.shape[1:], bool)
        self._strike(window, numbers, stored, [valid] * len(numbers))
        for row, number in enumerate(numbers):
            self.coding(number).scale_into(stored[row], values[row])
        return values.reshape(len(numbers), -1), valid.ravel()

    def read_bands(
        self, window: Window, numbers: Sequence[int], nodata: Sequence[Sequence[float]] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """(bands, rows, columns) each: the values as stored, and where each band has data.

        `nodata` has, for each band, further stored values that mean no data.
        """
        stored = self.read_stored(window, numbers)
        valid = np.ones(stored.shape, bool)
        self._strike(window, numbers, stored, list(valid), nodata)
        return stored, valid

    def read_stored(self, window: Window, numbers: Sequence[int]) -> np.ndarray:
        """(bands, rows, columns) as the file has them, in a type that holds every band."""
        dtype = np.result_type(*(self.coding(number).dtype for number in numbers))
        if dtype.kind == "c":
            raise InputError(f"{self.source.path} holds complex numbers. Convert it to amplitude.")
        block = (window.x // self._block[0], window.y // self._block[1])
        if block != self._cached_block:
            self.drop_cache()
            self._cached_block = block
        stored = np.empty((len(numbers), window.height, window.width), dtype)
        self.handle(self._in_file(window).pixels).ReadAsArray(
            *self._in_file(window), buf_obj=stored, band_list=list(numbers)
        )
        return stored

    def handle(self, pixels: int) -> gdal.Dataset:
        """The dataset to read about so many pixels from. It lasts until `drop_cache`."""
        self._cached_values += pixels * self.dataset.RasterCount
        return self._handle

    def drop_cache(self) -> None:
        """GDAL's cache is the whole process's, so we drop our blocks instead of shrinking it."""
        self._handle.FlushCache()
        # A mosaic keeps the blocks of its sources until it is closed.
        if self._cached_values > _CACHED_VALUES and self.dataset.GetDriver().ShortName == "VRT":
            self._handle, self._cached_values = _opened(self.source), 0

    def is_void(self, window: Window) -> bool:
        """Whether the file stores nothing there, as between the scenes of a sparse mosaic."""
        band = self._handle.GetRasterBand(1)
        status = band.GetDataCoverageStatus(
            *self._in_file(window), gdal.GDAL_DATA_COVERAGE_STATUS_DATA
        )
        return bool(status[0] == gdal.GDAL_DATA_COVERAGE_STATUS_EMPTY)

    def _in_file(self, window: Window) -> Window:
        whole = Window(0, 0, self.dataset.RasterXSize, self.dataset.RasterYSize)
        spanned = Window(*(side * self.source.step for side in window))
        return whole.overlap(spanned) or spanned

    def _strike(
        self,
        window: Window,
        numbers: Sequence[int],
        stored: np.ndarray,
        valid: Sequence[np.ndarray],
        nodata: Sequence[Sequence[float]] = (),
    ) -> None:
        """Clears each band's array in `valid` where that band has no data."""

        def shown(mask: gdal.Band) -> np.ndarray:
            return np.asarray(mask.ReadAsArray(*self._in_file(window), *window[2:]) > 0)

        bands = [self._handle.GetRasterBand(number) for number in numbers]
        shared = [shown(self._handle.GetRasterBand(number)) for number in self._alpha]
        flags = bands[0].GetMaskFlags()
        if flags & gdal.GMF_PER_DATASET and not flags & gdal.GMF_ALPHA:
            shared.append(shown(bands[0].GetMaskBand()))
        for row, (band, has_data) in enumerate(zip(bands, valid, strict=True)):
            own = [] if band.GetMaskFlags() else [shown(band.GetMaskBand())]
            for mask in shared + own:
                has_data &= mask
            self.coding(numbers[row]).strike(stored[row], has_data, nodata[row] if nodata else ())
        for image in self._images:
            rows = [row for row, number in enumerate(numbers) if number in image]
            if not rows or any(numbers[row] in self.source.nodata_unused for row in rows):
                continue
            layers = [stored[row] for row in rows]
            border = blank(layers)
            # Too few bands were asked for to tell, so the image's others have their say.
            others = sorted(image - set(numbers))[: max(LEAST_BLANK_BANDS - len(rows), 0)]
            if border is not None and others:
                border = blank([*layers, *self.read_stored(window, others)])
            for row in rows if border is not None else ():
                valid[row][border] = False


def _opened(source: RasterSource) -> gdal.Dataset:
    # Direct reading skips the unwanted rows of an uncompressed GeoTIFF, which is ten times faster.
    options = {"GTIFF_DIRECT_IO": "YES"} if source.step > 1 else {}
    try:
        with gdal.config_options(options):
            flags = gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR
            return gdal.OpenEx(source.path, flags, open_options=list(source.open_options))
    except RuntimeError as error:
        raise InputError(f"Cannot open the raster {source.path}: {error}") from error


def _cut(windows: Iterable[Window], rows: int) -> list[Window]:
    return [
        Window(window.x, window.y + top, window.width, min(rows, window.height - top))
        for window in windows
        for top in range(0, window.height, rows)
    ]
