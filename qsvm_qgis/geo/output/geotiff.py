"""Writing compressed, tiled GeoTIFFs, window by window, in bounded memory."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike
from osgeo import gdal, gdal_array

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.core.threads import thread_count
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.tiling import TILE

_Self = TypeVar("_Self")
_Block = tuple[Window, tuple[int, ...]]  # its place, and the numbers of its bands


class GeoTiff:
    """A context manager. Set names and metadata on `dataset`; write each pixel once, row by row."""

    def __init__(
        self,
        path: Path,
        grid: Grid,
        dtype: DTypeLike,
        nodata: float,
        bands: int = 1,
        compressed: bool = True,
        block_height: int = TILE,
    ) -> None:
        """`block_height` is a multiple of 16. Windows of that height need the least memory."""
        options = ["TILED=YES", f"BLOCKYSIZE={block_height}", "BIGTIFF=IF_SAFER"]
        if compressed:
            options += ["COMPRESS=DEFLATE", "ZLEVEL=1", f"NUM_THREADS={thread_count()}"]
        else:
            options += ["SPARSE_OK=TRUE"]
        if bands > 1:
            options += ["INTERLEAVE=BAND", "PHOTOMETRIC=MINISBLACK"]
        data_type = gdal_array.NumericTypeCodeToGDALTypeCode(np.dtype(dtype))
        self.grid, self._name = grid, path.name
        self.dataset = gdal.GetDriverByName("GTiff").Create(
            str(path), grid.width, grid.height, bands, data_type, options
        )
        self.dataset.SetGeoTransform(grid.transform)
        if grid.crs:
            self.dataset.SetProjection(grid.crs)
        self._bands = [self.dataset.GetRasterBand(number) for number in range(1, bands + 1)]
        for band in self._bands:
            band.SetNoDataValue(nodata)
        self._dtype, self._nodata, self._block_height = np.dtype(dtype), nodata, block_height
        # The blocks that are only partly filled, and how many pixels each has so far.
        self._unfinished: dict[_Block, np.ndarray] = {}
        self._filled = Counter[_Block]()

    def write(self, window: Window, values: np.ndarray, positions: Sequence[int] = ()) -> None:
        """`values` holds, in any shape, the window's pixels of all bands or those at `positions`.

        GDAL is given only whole blocks, so it compresses each once and need not keep any.
        """
        numbers = tuple(position + 1 for position in positions or range(len(self._bands)))
        layers, height = values.reshape(-1, window.height, window.width), self._block_height
        try:
            for piece in window.tiles(TILE, height):
                block = Window(piece.x - piece.x % TILE, piece.y - piece.y % height, TILE, height)
                rows, columns = piece.within(window)
                self._add(layers[:, rows, columns], piece, block.clipped(self.grid.window), numbers)
            for number in numbers:
                self._bands[number - 1].FlushCache()
        except RuntimeError as error:
            raise self._failure(error) from error

    def _add(
        self, layers: np.ndarray, piece: Window, block: Window, numbers: tuple[int, ...]
    ) -> None:
        """Puts a piece into its block, and writes the block once it is full."""
        if piece != block:
            key, shape = (block, numbers), (len(layers), block.height, block.width)
            if key not in self._unfinished:
                self._unfinished[key] = np.full(shape, self._nodata, self._dtype)
            rows, columns = piece.within(block)
            self._unfinished[key][:, rows, columns] = layers
            self._filled[key] += piece.pixels
            if self._filled[key] < block.pixels:
                return
            layers = self._unfinished.pop(key)
            del self._filled[key]
        self.dataset.WriteArray(layers, block.x, block.y, band_list=list(numbers))

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # If Close raises, the bindings of QGIS 3.40's GDAL free the dataset twice, and crash.
        with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
            if failure:
                self.dataset.Close()
                return
            errors = [
                self.dataset.WriteArray(layers, block.x, block.y, band_list=list(numbers))
                for (block, numbers), layers in self._unfinished.items()
            ]
            errors.append(self.dataset.Close())
        # GDAL only warns if it cannot write the sidecar that holds a legend.
        if any(errors) or "Unable to save" in gdal.GetLastErrorMsg():
            raise self._failure(gdal.GetLastErrorMsg())

    def _failure(self, reason: object) -> QsvmError:
        """GDAL reports a full disk as a failed seek or the like, so the message suggests it."""
        return QsvmError(f"Writing {self._name} failed. Is the disk full? ({reason})")
