"""Writing compressed, tiled GeoTIFFs, window by window, in bounded memory."""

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
        deflated = ["COMPRESS=DEFLATE", "ZLEVEL=1", f"NUM_THREADS={thread_count()}"]
        options += deflated if compressed else ["SPARSE_OK=TRUE"]
        options += ["INTERLEAVE=BAND", "PHOTOMETRIC=MINISBLACK"] if bands > 1 else []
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
        # The blocks of which only a part has come, each with the number of pixels that it lacks.
        self._partial: dict[tuple[Window, tuple[int, ...]], tuple[np.ndarray, int]] = {}

    def write(self, window: Window, values: np.ndarray, positions: Sequence[int] = ()) -> None:
        """`values` holds, in any shape, the window's pixels of all bands or those at `positions`.

        GDAL gets whole blocks alone, so that it compresses each once and need keep none.
        """
        numbers = tuple(position + 1 for position in positions or range(len(self._bands)))
        layers, height = values.reshape(-1, window.height, window.width), self._block_height
        try:
            for piece in window.tiles(TILE, height):
                corner = Window(piece.x - piece.x % TILE, piece.y - piece.y % height, TILE, height)
                block = self.grid.window.overlap(corner) or corner
                self._add(layers[(..., *piece.within(window))], piece, block, numbers)
            for number in numbers:
                self._bands[number - 1].FlushCache()
        except RuntimeError as error:
            raise self._failure(error) from error

    def _add(
        self, layers: np.ndarray, piece: Window, block: Window, numbers: tuple[int, ...]
    ) -> None:
        if piece != block:
            held, lacking = self._partial.pop((block, numbers), None) or (
                np.full((len(layers), block.height, block.width), self._nodata, self._dtype),
                block.pixels,
            )
            held[(..., *piece.within(block))] = layers
            layers = held
            if lacking > piece.pixels:
                self._partial[block, numbers] = held, lacking - piece.pixels
                return
        self.dataset.WriteArray(layers, block.x, block.y, band_list=list(numbers))

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # If Close raises, the bindings of QGIS 3.40's GDAL free the dataset twice, and crash.
        with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
            rest = {} if failure else self._partial
            failed = [
                self.dataset.WriteArray(held, block.x, block.y, band_list=list(numbers))
                for (block, numbers), (held, _) in rest.items()
            ]
            failed.append(self.dataset.Close())
        # A legend's sidecar that cannot be written gives only a warning.
        if not failure and (any(failed) or "Unable to save" in gdal.GetLastErrorMsg()):
            raise self._failure(gdal.GetLastErrorMsg())

    def _failure(self, reason: object) -> QsvmError:
        """GDAL's own words for a full disk are a failed seek, or the like."""
        return QsvmError(f"Writing {self._name} failed. Is the disk full? ({reason})")
