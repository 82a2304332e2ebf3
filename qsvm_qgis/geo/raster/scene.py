"""A scene as a model sees it: chosen bands under a mask, window by window."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.inputs.water import WaterTest
from qsvm_qgis.core.model.neighbourhood import Neighbourhood
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.recipe import Texture
from qsvm_qgis.geo.description.dates import period_items
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.masks import Mask, MaskReader, own_clouds
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.regrid import Regridder
from qsvm_qgis.geo.raster.texture.planes import TextureReader


@dataclass(frozen=True)
class SceneBands:
    """The pixels to use: `numbers` are the scene's bands in the model's order.

    beside: a raster on the scene's grid, whose band is the last plane. Its nodata is ignored
    texture: how to make the planes that are read after the bands
    """

    source: RasterSource
    numbers: tuple[int, ...]
    mask: Mask | None = None
    neighbourhood: Neighbourhood | None = None
    water: WaterTest | None = None
    beside: RasterSource | None = None
    texture: Texture | None = None

    @property
    def planes(self) -> int:
        """How many planes a model reads."""
        return len(self.numbers) + (self.texture.planes if self.texture else 0)


@dataclass(frozen=True)
class Chip:
    """The pixels of `window`, which is the window that was asked for with its halo.

    values: (bands, rows, columns), float32. They mean nothing where `valid` is false
    valid: (rows, columns), where every band has data and the pixel is kept
    kept: (rows, columns), where neither the mask nor the raster's own quality band leaves it out
    """

    window: Window
    values: np.ndarray
    valid: np.ndarray
    kept: np.ndarray

    def part(self, window: Window) -> "Chip":
        """A view of the pixels of a window that lies inside this one."""
        inside = window.within(self.window)
        return Chip(window, self.values[(..., *inside)], self.valid[inside], self.kept[inside])

    def copy(self) -> "Chip":
        return Chip(self.window, self.values.copy(), self.valid.copy(), self.kept.copy())

    @classmethod
    def joined(cls, window: Window, pieces: Sequence["Chip"]) -> "Chip":
        """The pixels of a window, from pieces that cover it between them."""
        shape = (window.height, window.width)
        values = np.empty((len(pieces[0].values), *shape), np.float32)
        whole = cls(window, values, np.empty(shape, bool), np.empty(shape, bool))
        for piece in pieces:
            if shared := window.overlap(piece.window):
                source, target = piece.part(shared), whole.part(shared)
                target.values[:], target.valid[:] = source.values, source.valid
                target.kept[:] = source.kept
        return whole

    def spectra(self) -> np.ndarray:
        """(bands, n): the valid pixels, row by row."""
        values = self.values.reshape(len(self.values), -1)
        return values if self.valid.all() else values.compress(self.valid.ravel(), axis=1)


class SceneReader:
    """An open scene and its mask. Threads that share one take turns."""

    def __init__(
        self, scene: SceneBands, progress: Progress | None = None, raster: Raster | None = None
    ) -> None:
        """`raster` is the scene's, if it is open already."""
        self.raster = raster or Raster(scene.source)
        self.numbers, self._neighbourhood = scene.numbers, scene.neighbourhood
        self._check = (progress or Progress()).check
        self._water = scene.water
        self._beside = Raster(scene.beside) if scene.beside else None
        self.texture = None
        if scene.texture:
            self.texture = TextureReader(scene.source, scene.numbers, scene.texture)
        self._lock = threading.RLock()
        self._clouds = own_clouds(self.raster, scene.numbers)
        self._mask = None
        if scene.mask:
            grid, bands = self.raster.grid, self.raster.bands
            self._mask = MaskReader(scene.mask, grid, progress, bands, scene.numbers)

    def read(self, window: Window, halo: int = 0) -> Chip:
        """The window and its halo, as far as the raster goes."""
        window = self.raster.grid.around(window, halo)
        if self.texture:
            return self.with_texture(self._read(window))
        if not self._neighbourhood:
            return self._read(window)
        wider = self._read(self.raster.grid.around(window, self._neighbourhood.halo))
        if wider.valid.any():
            values = self._neighbourhood.apply(wider.values, wider.valid, self._check)
            wider = Chip(wider.window, values, wider.valid, wider.kept)
        return wider.part(window)

    def with_texture(self, chip: Chip) -> Chip:
        """Adds the texture planes to a chip of the bands. A chip without data gets zeros."""
        if not self.texture:
            return chip
        bands, end = len(self.numbers), len(self.numbers) + self.texture.planes
        values = np.zeros((len(chip.values) + self.texture.planes, *chip.valid.shape), np.float32)
        values[:bands], values[end:] = chip.values[:bands], chip.values[bands:]
        if chip.valid.any():
            self.texture.fill(chip.window, values[bands:end], self._check)
        return replace(chip, values=values)

    def on_grid(self, grid: Grid) -> np.ndarray:
        """(bands, rows, columns) on another, small grid, with NaN where no pixel is valid."""
        nan = np.float32("nan")

        def read_box(box: Window) -> np.ndarray:
            chip = self.read(box)
            return np.where(chip.valid, chip.values, nan)

        return Regridder(self.raster.grid, grid).read(grid.window, read_box, len(self.numbers), nan)

    def kept(self, window: Window) -> np.ndarray:
        """(rows, columns): what the mask and the raster's own quality band leave in."""
        shape = (window.height, window.width)
        with self._lock:
            kept = self._mask.keep(window) if self._mask else np.ones(shape, bool)
            for layer in self._clouds:
                if layer.rule and kept.any():
                    kept &= ~layer.rule.unusable(self.raster.read_stored(window, layer.numbers))
        return kept

    def _read(self, window: Window) -> Chip:
        shape = (window.height, window.width)
        with self._lock:
            kept = self.kept(window)
            if not kept.any():
                planes = len(self.numbers) + (1 if self._beside else 0)
                return Chip(window, np.zeros((planes, *shape), np.float32), kept, kept)
            values, valid = self.raster.read(window, self.numbers)
            if self._water:
                kept &= self._on_water(self._water, window, values, valid).reshape(shape)
            if self._beside:
                values = np.vstack([values, self._beside.read_stored(window, [1]).reshape(1, -1)])
        return Chip(window, values.reshape(-1, *shape), valid.reshape(shape) & kept, kept)

    def _on_water(
        self, test: WaterTest, window: Window, values: np.ndarray, valid: np.ndarray
    ) -> np.ndarray:
        """(pixels,). A pixel without data in one of the test's bands is not taken for land."""
        bands = dict(zip(self.numbers, values, strict=True))
        if others := [number for number in test.numbers if number not in bands]:
            more, known = self.raster.read(window, others)
            bands.update(zip(others, more, strict=True))
            valid = valid & known
        return test.is_water([bands[number] for number in test.numbers]) | ~valid


def date_items(raster: Raster, numbers: Sequence[int]) -> dict[str, str]:
    """The date metadata for an output that is made from these bands, if they share a date."""
    return period_items(raster.description.period_of(numbers))
