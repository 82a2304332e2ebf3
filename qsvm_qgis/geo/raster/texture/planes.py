"""Texture planes for any window of a scene, from tokens that are computed once."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product

import numpy as np

from qsvm_qgis.core.cache import ArrayCache
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.recipe import Scale, Texture
from qsvm_qgis.core.threads import single_threaded_blas, thread_map
from qsvm_qgis.geo.raster.area import pixel_size
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.raster.texture.tokens import Lattice, Picture

# One for the process, so that the panel, training and mapping share their work. It holds the
# texture of about 400 Mpx, or of 120 Mpx where things are small.
_TILES = ArrayCache(2**28)


class TextureReader:
    """Threads may share it. A pixel's planes do not depend on the window that is asked for."""

    def __init__(self, source: RasterSource, numbers: tuple[int, ...], texture: Texture) -> None:
        """Windows count the pixels of `source`, which may have a `step`."""
        self._step, self.planes = source.step, texture.planes
        picture = Picture(replace(source, step=1), numbers, texture.composite)
        scales = texture.scales_for(pixel_size(picture.grid))
        self._scales = [ScaleReader(picture, scale) for scale in scales]

    def fill(self, window: Window, out: np.ndarray, check: Callable[[], None]) -> None:
        """Writes `out` (planes, rows, columns)."""
        rows, columns = self._centres(window)
        start = 0
        for scale in self._scales:
            scale.fill(rows, columns, out[start : start + scale.planes], check)
            start += scale.planes

    def is_known(self, window: Window) -> bool:
        """Whether `fill` can do without the network."""
        return not self._lacking([window])

    def load(self, windows: list[Window], progress: Progress) -> None:
        """Runs the network ahead of `fill`, on all cores."""
        tasks = [partial(scale.tile, tile) for scale, tile in self._lacking(windows)]
        thread_map(lambda task: task(), tasks, progress)

    def _lacking(self, windows: list[Window]) -> list[tuple["ScaleReader", Window]]:
        """The tiles that these windows need, and that are not in the cache."""
        needed = []
        for window, scale in product(windows, self._scales):
            tiles = scale.lattice.tiles(scale.cells_for(*self._centres(window)))
            needed += [(scale, tile) for tile in tiles if scale.key(tile) not in _TILES]
        return list(dict.fromkeys(needed))

    def _centres(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The centres of the window's rows and columns, in the file's pixels."""
        rows, columns = np.arange(window.y, window.bottom), np.arange(window.x, window.right)
        return (rows + 0.5) * self._step, (columns + 0.5) * self._step


class ScaleReader:
    """The planes of one scale."""

    def __init__(self, picture: Picture, scale: Scale) -> None:
        self.lattice, self.planes = Lattice(picture, scale.cell), scale.planes
        self._projection = scale.projection.astype(np.float32)
        self._key = (picture.key, scale.cell, hash(self._projection.tobytes()))

    def key(self, tile: Window) -> tuple[object, ...]:
        return (self._key, tile)

    def tile(
        self, tile: Window, known: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(planes, rows, columns), and which cells have data. `known` is its `Lattice.tokens`."""

        def projected() -> tuple[np.ndarray, np.ndarray]:
            tokens, seen = known or self.lattice.tokens(tile)
            planes = np.zeros((self.planes, *seen.shape), np.float16)
            with single_threaded_blas():
                planes[:, seen] = (tokens @ self._projection).T
            return planes, seen

        return _TILES.get(self.key(tile), projected)

    def cells_for(self, rows: np.ndarray, columns: np.ndarray) -> Window:
        """The cells on either side of these pixel centres, and their neighbours."""
        top, bottom = (math.floor(y / self.lattice.cell - 0.5) for y in rows[[0, -1]])
        left, right = (math.floor(x / self.lattice.cell - 0.5) for x in columns[[0, -1]])
        return Window(left, top, right - left + 2, bottom - top + 2).grown(1)

    def fill(
        self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, check: Callable[[], None]
    ) -> None:
        """Interpolates bilinearly between the cells' centres."""
        cells = self.cells_for(rows, columns)
        values = _gaps_filled(*self._blended(cells, check))
        above, down = _between(rows / self.lattice.cell - 0.5, cells.y + 1)
        before, across = _between(columns / self.lattice.cell - 0.5, cells.x + 1)

        @lru_cache(maxsize=2)  # a row of cells serves the pixels above it, and then those below
        def line(row: int) -> np.ndarray:
            """(planes, 1, columns): a row of cells, interpolated to the pixels' columns."""
            first = values[:, row, None].take(before, axis=2)
            return first + across * (values[:, row, None].take(before + 1, axis=2) - first)

        for row in np.unique(above).tolist():
            upper, lower = line(row), line(row + 1)
            span = slice(*np.searchsorted(above, [row, row + 1]))
            np.multiply(lower - upper, down[span, None], out=out[:, span])
            out[:, span] += upper

    def _blended(self, cells: Window, check: Callable[[], None]) -> tuple[np.ndarray, np.ndarray]:
        """(planes, rows, columns), and which cells have data. They may lie off the scene."""
        tiles = self.lattice.tiles(cells)
        found: dict[Window, tuple[np.ndarray, np.ndarray]] = {}
        while lacking := [tile for tile in tiles if tile not in found]:
            check()
            # Threads that need the same tiles share the work, and do not wait for each other's.
            tile = min(lacking, key=lambda tile: _TILES.is_in_work(self.key(tile)))
            found[tile] = self.tile(tile)
        sums = np.zeros((self.planes, cells.height, cells.width), np.float32)
        totals = np.zeros_like(sums[0])
        for tile in tiles:
            planes, seen = found[tile]
            shared = tile.clipped(cells)
            source, target = shared.within(tile), shared.within(cells)
            weights = self.lattice.weights[source] * seen[source]
            sums[(..., *target)] += planes[(..., *source)] * weights
            totals[target] += weights
        has_data = totals > 0
        return sums / np.where(has_data, totals, 1), has_data


def _gaps_filled(values: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """All but the outermost cells. A cell without data takes the mean of its neighbours."""
    inner = values[:, 1:-1, 1:-1]
    rows, columns = np.nonzero(~has_data[1:-1, 1:-1])
    around = [(rows + down, columns + across) for down in range(3) for across in range(3)]
    sums = sum(values[:, row, column] for row, column in around)
    counts = sum(has_data[row, column].astype(np.float32) for row, column in around)
    inner[:, rows, columns] = sums / np.maximum(counts, 1)
    return inner


def _between(positions: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The index, from `first`, of the cell before each position, and how far it is past that."""
    before = np.floor(positions)
    return before.astype(int) - first, (positions - before).astype(np.float32)
