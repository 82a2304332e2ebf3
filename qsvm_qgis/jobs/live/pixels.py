"""A scene's pixels kept in memory, so that an edit reads nothing that it has read before."""

import math
import threading

import numpy as np

from qsvm_qgis.core.cache import ArrayCache
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import thread_map
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.scene import Chip, SceneBands, SceneReader
from qsvm_qgis.geo.raster.tiling import TILE, Tiling

CACHE_BYTES = 2**28  # about ten views of a ten-band scene on a laptop's screen
_LONGEST_CELL = 1024  # in the file's pixels: it decodes in a moment, so cancelling is prompt


class CachedScene:
    """Reads by the cells of a fixed lattice, so that a pan finds most of its pixels kept."""

    def __init__(self, scene: SceneBands, cache: ArrayCache) -> None:
        self._scene, self._cache = scene, cache
        self._per_thread = threading.local()
        self.grid = self._reader().raster.grid
        self._cell = self._cell_size()

    def load(self, window: Window, progress: Progress) -> None:
        """Reads ahead on all cores, unless the window is more than the cache can keep."""
        cells = self._cells(window)
        size = sum(cell.pixels for cell in cells) * len(self._scene.numbers) * np.float32().nbytes
        lacking = [cell for cell in cells if (self._scene, cell) not in self._cache]
        if lacking and size < self._cache.limit:
            thread_map(lambda cell: bool(self._read(cell)), lacking, progress)

    def read(self, window: Window) -> Chip:
        return Chip.joined(window, [self._read(cell) for cell in self._cells(window)])

    def _read(self, cell: Window) -> Chip:
        def from_file() -> tuple[np.ndarray, ...]:
            with gdal_errors():
                chip = self._reader().read(cell)
            return chip.values, chip.valid, chip.kept

        return Chip(cell, *self._cache.get((self._scene, cell), from_file))

    def _reader(self) -> SceneReader:
        if not hasattr(self._per_thread, "reader"):
            self._per_thread.reader = SceneReader(self._scene)
        return self._per_thread.reader

    def _cells(self, window: Window) -> list[Window]:
        return Tiling(self.grid, self._cell, self._cell).touching([window])

    def _cell_size(self) -> tuple[int, int]:
        """Whole blocks of the file, or of its overview, so that few are decoded twice."""
        band = self._reader().raster.dataset.GetRasterBand(1)
        step = 1 if band.GetOverviewCount() else self._scene.source.step
        least = TILE if step == 1 else _LONGEST_CELL
        sides = np.clip(band.GetBlockSize(), least, _LONGEST_CELL)
        width, height = (math.ceil(side / step) for side in sides)
        if band.GetBlockSize()[0] >= band.XSize:  # each cell decodes its strips from end to end
            return _LONGEST_CELL, max(height // 4, 1)
        return width, height
