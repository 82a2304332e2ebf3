"""The network's tokens for a scene, in tiles that depend on nothing but the raster's size."""

import math
import threading
from dataclasses import replace
from itertools import product

import numpy as np
from osgeo import gdal, gdal_array

from qsvm_qgis.core.texture.network import PATCH, loaded_network
from qsvm_qgis.core.texture.recipe import FEATURES, Composite
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors

# In tokens. Larger tiles map no better, and their attention costs more than the overlap saves.
_TILE, _OVERLAP = 24, 4


class Lattice:
    """A scene cut into square cells, one for each token. Its windows count cells, not pixels.

    The network sees the whole scene, whatever the mask, but never a cell without data.
    """

    def __init__(self, picture: "Picture", cell: int) -> None:
        self._picture, self.cell = picture, cell
        grid = picture.grid
        self.window = Window(0, 0, math.ceil(grid.width / cell), math.ceil(grid.height / cell))
        self._size = min(_TILE, self.window.width), min(_TILE, self.window.height)
        self._lefts, self._tops = _starts(self.window.width), _starts(self.window.height)
        # The weights (rows, columns) of a tile fade toward its edge, where the network sees least.
        self.weights = np.outer(_fading(self._size[1]), _fading(self._size[0])).astype(np.float32)

    def tiles(self, cells: Window) -> list[Window]:
        """The tiles that overlap these cells, row by row."""
        width, height = self._size
        lefts = self._lefts[(self._lefts < cells.right) & (self._lefts + width > cells.x)]
        tops = self._tops[(self._tops < cells.bottom) & (self._tops + height > cells.y)]
        return [Window(x, y, width, height) for y, x in product(tops.tolist(), lefts.tolist())]

    def tokens(self, tile: Window) -> tuple[np.ndarray, np.ndarray]:
        """(n, FEATURES) for the tile's cells that have data, and (rows, columns) which do."""
        cell = self.cell
        colours, valid = self._picture.read(Window(*(side * cell for side in tile)))
        by_cell = (tile.height, cell, tile.width, cell)
        counts = valid.reshape(by_cell).sum(axis=(1, 3))
        seen = counts > 0
        if not seen.any():
            return np.empty((0, FEATURES), np.float32), seen
        if not valid.all():  # the rest of a cell takes the mean of its data, which draws no edge
            means = colours.reshape(3, *by_cell).sum(axis=(2, 4)) / np.maximum(counts, 1)
            colours[:, ~valid] = means.repeat(cell, axis=1).repeat(cell, axis=2)[:, ~valid]
        if cell != PATCH:
            # Both keep within a cell, so that one without data cannot darken its neighbour.
            resampling = gdal.GRIORA_Average if cell > PATCH else gdal.GRIORA_NearestNeighbour
            colours = gdal_array.OpenArray(colours).ReadAsArray(
                buf_xsize=tile.width * PATCH, buf_ysize=tile.height * PATCH, resample_alg=resampling
            )
        patches = colours.reshape(3, tile.height, PATCH, tile.width, PATCH).transpose(1, 3, 2, 4, 0)
        return loaded_network().tokens(patches, seen), seen


class Picture:
    """A scene's composite, at its full resolution. Threads that share it take turns."""

    def __init__(self, source: RasterSource, numbers: tuple[int, ...], composite: Composite):
        """`numbers` are the scene's bands in the model's order."""
        self._raster, self._composite = Raster(source), composite
        shown = [numbers[index] for index in composite.channels]
        self._numbers, self._order = np.unique(shown, return_inverse=True)
        self._lock = threading.Lock()
        self.grid = self._raster.grid
        self.key = (replace(source, crs=None), self._raster.version, tuple(shown), composite)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Colours (3, rows, columns), which are 0 without data, and where there are data.

        The window may reach past the raster's right and lower edges.
        """
        inside = self.grid.around(window, 0)
        with self._lock, gdal_errors():
            values, has_data = self._raster.read(inside, self._numbers.tolist())
        shape, part = (inside.height, inside.width), inside.within(window)
        colours = np.zeros((3, window.height, window.width), np.float32)
        valid = np.zeros((window.height, window.width), bool)
        valid[part] = has_data.reshape(shape)
        channels = np.where(has_data, values[self._order], 0).reshape(3, *shape)
        colours[(..., *part)] = self._composite.colours(channels) * valid[part]
        return colours, valid


def _fading(length: int) -> np.ndarray:
    centres = np.arange(length) + 0.5
    return np.minimum(centres, centres[::-1]).clip(max=_OVERLAP)


def _starts(length: int) -> np.ndarray:
    """Where the tiles start along one side. They are evenly spread, so the last is whole too."""
    count = math.ceil((length - _OVERLAP) / (_TILE - _OVERLAP)) if length > _TILE else 1
    return np.linspace(0, max(length - _TILE, 0), count).round().astype(int)
