"""The tile function: read, mask, predict. Threads and Dask workers both run it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qsvm_qgis.core.predict.prediction import Prediction
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.geo.mapping.maplayers import MAIN, MapLayers
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.scene import Chip, SceneBands

# A window is painted in pieces whose working arrays hold at most this many values: 100 MB.
_PIECE_VALUES = 25_000_000
_WIDEST_PIECE = 2048  # a wider one takes more memory, and saves next to no halo
_WORKING_PLANES = 20  # those of smoothing, beside two for each class

# Pixels by what became of them: "mapped", "masked", "unusable", and of the mapped ones
# "unfamiliar". A classifier's are also counted under each code of its map.
Counts = Counter[str | int]


@dataclass(frozen=True)
class Tile:
    """`layers` are (bands, pixels)."""

    window: Window
    layers: dict[str, np.ndarray]
    counts: Counts


class Painter:
    """Turns pixels into a map's layers. Thread-safe, and picklable for Dask.

    halo: the pixels around a window that its map depends on
    """

    def __init__(self, layers: MapLayers) -> None:
        self.layers, self._predictor = layers, layers.predictor()
        self.halo = self._predictor.halo

    def paint(self, chip: Chip, window: Window, check: Callable[[], None]) -> Tile:
        """The map of `window`, from a chip that was read with `halo`. The chip is not changed."""
        return self.finish([self.prepare(chip, check)], window, check)

    def prepare(self, chip: Chip, check: Callable[[], None]) -> Chip:
        """The work that needs no halo, which neighbouring tiles can therefore share."""
        if isinstance(self._predictor, Predictor):
            return chip
        # Where all is masked, one pixel's evidence stands for the rest, and costs nothing.
        part = chip if chip.valid.any() else chip.part(chip.window._replace(width=1, height=1))
        evidence = self._predictor.evidence(part.values, part.valid, check)
        return replace(chip, values=np.broadcast_to(evidence, (len(evidence), *chip.valid.shape)))

    def finish(self, prepared: Sequence[Chip], window: Window, check: Callable[[], None]) -> Tile:
        """The chips cover the window and its halo between them. Without a halo there is one."""
        known = Window.enclosing([chip.window for chip in prepared]) or window
        layers, counts = {}, Counts()
        for name in self.layers.names:
            dtype, nodata, bands = self.layers.layout(name)
            layers[name] = np.full((bands, window.height, window.width), nodata, dtype)
        for piece in self._pieces(window):
            flags = Chip.joined(piece, [replace(one, values=one.values[:0]) for one in prepared])
            counts["masked"] += piece.pixels - int(np.count_nonzero(flags.kept))
            if not (valid := flags.valid).any():
                continue
            needed = known.overlap(piece.grown(self.halo)) or piece
            around = Chip.joined(needed, prepared) if self.halo else prepared[0].part(piece)
            prediction, is_whole = self._predicted(around, piece, check), valid.all()
            for name, layer in layers.items():
                drawn = self.layers.values(name, prediction).reshape(len(layer), -1)
                for band, row in zip(layer[(..., *piece.within(window))], drawn, strict=True):
                    if is_whole:
                        band[:] = row.reshape(band.shape)
                    else:
                        band[valid] = row
            unusable = int(np.count_nonzero(np.isnan(prediction.value)))
            mapped = len(prediction.value) - unusable
            unfamiliar = mapped - int(np.count_nonzero(prediction.familiar))
            counts += Counts({"mapped": mapped, "unfamiliar": unfamiliar, "unusable": unusable})
        for entry in self.layers.legend.entries:
            counts[entry.code] = int(np.count_nonzero(layers[MAIN] == entry.code))
        flat = {name: layer.reshape(len(layer), -1) for name, layer in layers.items()}
        return Tile(window, flat, counts)

    def _pieces(self, window: Window) -> Iterator[Window]:
        """Of equal size and about square, so that their halos are as small as can be."""
        planes = 2 * self.layers.model.expansion.class_count + _WORKING_PLANES
        pixels = _PIECE_VALUES / planes
        down = max(round(window.height / math.sqrt(pixels)), 1)
        across = math.ceil(max(window.pixels / down / pixels, window.width / _WIDEST_PIECE))
        across = min(across, window.width)
        for top, bottom in pairwise(window.height * n // down for n in range(down + 1)):
            for left, right in pairwise(window.width * n // across for n in range(across + 1)):
                yield Window(window.x + left, window.y + top, right - left, bottom - top)

    def _predicted(self, chip: Chip, piece: Window, check: Callable[[], None]) -> Prediction:
        """For the valid pixels of the piece, from a chip of it and its halo."""
        if isinstance(self._predictor, Predictor):
            return self._predictor.predict(chip.spectra(), check)
        found = self._predictor.settle(chip.values, chip.valid, check)
        valid = chip.part(piece).valid.ravel()

        def inside(array: np.ndarray) -> np.ndarray:
            if not array.size:
                return array
            planes = array.reshape(*array.shape[:-1], *chip.valid.shape)
            own = planes[(..., *piece.within(chip.window))].reshape(*array.shape[:-1], -1)
            return own if valid.all() else own.compress(valid, axis=-1)

        return Prediction(*map(inside, vars(found).values()))


@dataclass(frozen=True)
class MapJob:
    scene: SceneBands
    painter: Painter
