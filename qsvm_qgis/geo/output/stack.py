"""Writing a stack of named bands, with the style that it opens in: true colour where it can."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from qsvm_qgis.core.inputs.bands import Band, band_of_colour
from qsvm_qgis.geo.description.bandinfo import describe
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.output.style import save_stretch
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.tiling import TILE
from qsvm_qgis.geo.raster.validity import BandCoding

_SAMPLE_PIXELS = 250_000  # as many as QGIS takes for its own stretch
_PERCENTILES = (2, 98)  # QGIS's default cut


class StackWriter(GeoTiff):
    """The `codings` must share a type and a nodata value.

    shown: the positions of the bands among which the style chooses; empty for all
    empty: the positions of the bands that have had no data so far
    """

    def __init__(
        self,
        path: Path,
        grid: Grid,
        bands: Sequence[Band],
        codings: Sequence[BandCoding],
        metadata: Mapping[str, str],
        shown: Sequence[int] = (),
        compressed: bool = True,
        block_height: int = TILE,
    ) -> None:
        dtype, (nodata,) = codings[0].dtype, codings[0].nodata
        super().__init__(path, grid, dtype, nodata, len(bands), compressed, block_height)
        for key, text in metadata.items():
            self.dataset.SetMetadataItem(key, text)
        for target, band, coding in zip(self._bands, bands, codings, strict=True):
            describe(target, band)
            if coding.is_scaled:
                target.SetScale(coding.scale)
                target.SetOffset(coding.offset)
        self.empty = set(range(len(bands)))
        self._path, self._codings = path, codings
        self._channels = _channels(bands, shown or range(len(bands)))
        self._samples = {position: [np.empty(0)] for position in self._channels.values()}
        self._step = math.ceil(math.sqrt(grid.window.pixels / _SAMPLE_PIXELS))

    def write(self, window: Window, values: np.ndarray, positions: Sequence[int] = ()) -> None:
        super().write(window, values, positions)
        planes = values.reshape(-1, window.height, window.width)
        for position, plane in zip(positions or range(len(planes)), planes, strict=True):
            coding = self._codings[position]
            if position in self.empty and coding.is_data(plane).any():
                self.empty.remove(position)
            if position in self._samples:
                sample = plane[:: self._step, :: self._step]
                self._samples[position].append(sample[np.isfinite(sample) & coding.is_data(sample)])

    def read(self, window: Window, position: int) -> np.ndarray:
        """(rows, columns) of a band that is written whole."""
        values = np.asarray(self._bands[position].ReadAsArray(*window))
        self._bands[position].FlushCache()
        return values

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        super().__exit__(failure)
        if not failure:
            ranges = {name: (n + 1, *self._range(n)) for name, n in self._channels.items()}
            save_stretch(self._path, ranges)

    def _range(self, position: int) -> tuple[float, float]:
        sample = np.concatenate(self._samples[position])
        ends = np.percentile(sample, _PERCENTILES) if sample.size else np.array([0.0, 1.0])
        low, high = sorted(self._codings[position].scaled(ends))
        return low, high


def _channels(bands: Sequence[Band], shown: Sequence[int]) -> dict[str, int]:
    """The position of the band that each channel shows: by its colour, or else in order."""
    if len(bands) < 3:
        return {"gray": 0}
    own = [bands[position] for position in shown]
    red, green = band_of_colour(own, "red"), band_of_colour(own, "green")
    blue = band_of_colour(own, "blue") or band_of_colour(own, "coastal")
    if red and green and blue:
        return {"red": bands.index(red), "green": bands.index(green), "blue": bands.index(blue)}
    return {"red": 2, "green": 1, "blue": 0}
