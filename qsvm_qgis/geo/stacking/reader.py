"""Reading the bands of many files on one grid, and where their quality layers hide the ground."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.description.reading import path_of
from qsvm_qgis.geo.raster.fill.borders import LEAST_BLANK_BANDS
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.regrid import Regridder
from qsvm_qgis.geo.raster.tiling import Size
from qsvm_qgis.geo.raster.validity import BandCoding
from qsvm_qgis.geo.stacking.members import Acquisition, QualityLayer, StackBand, grouped

OPEN_FILES = 96  # over all threads: macOS lets a process open 256, and QGIS needs some


class StackReader:
    """Holds files open between windows. Each thread needs its own."""

    def __init__(self, grid: Grid, open_files: int = OPEN_FILES) -> None:
        self.grid, self._open_files = grid, max(open_files, 1)
        self._rasters: dict[RasterSource, Raster] = {}
        self._regridder = cache(partial(Regridder, target=grid))

    def read(self, bands: Sequence[StackBand], output: BandCoding, window: Window) -> np.ndarray:
        """(bands, rows, columns), in the type and with the nodata of `output`."""
        files = by_file(bands)
        if len(files) == 1:
            read_box = partial(_recoded, bands, output)
            return self._read(bands[0], window, read_box, len(bands), output.fill)
        values = np.empty((len(bands), window.height, window.width), output.dtype)
        for own in files:
            values[own] = self.read([bands[position] for position in own], output, window)
        return values

    def hidden(self, scene: Acquisition, window: Window) -> np.ndarray:
        """(2, rows, columns): where the scene is under cloud, and where it was not observed."""
        found = np.zeros((2, window.height, window.width), bool)
        if border := _border_bands(scene):
            found[1] = True
        for band in border:
            if found[1].any():  # so most windows need only one band read
                found[1] &= ~self._read(band, window, partial(_is_nonzero, band), 1, np.False_)[0]
        for layer in scene.layers:
            found |= self._read(layer, window, partial(_flags, layer), 2, np.False_)
        return found

    def block(self, band: StackBand) -> Size:
        """The size, on the grid, of a block of the band's file."""
        width, height = self.raster(band.source).block
        times = band.grid.magnification(self.grid)
        across = self.grid.width if width >= band.grid.width else max(round(width * times), 1)
        return across, min(max(round(height * times), 1), self.grid.height)

    def release(self, source: RasterSource) -> None:
        """Frees the blocks that GDAL keeps of a file."""
        if source in self._rasters:
            self._rasters[source].drop_cache()

    def raster(self, source: RasterSource) -> Raster:
        if source not in self._rasters:
            if len(self._rasters) == self._open_files:
                self._rasters.popitem()  # the newest: files are read in a cycle
            self._rasters[source] = Raster(source)
        return self._rasters[source]

    def _read(
        self,
        file: StackBand | QualityLayer,
        window: Window,
        read_box: Callable[[Raster, Window], np.ndarray],
        count: int,
        fill: np.generic,
    ) -> np.ndarray:
        try:
            read = partial(read_box, self.raster(file.source))
            return self._regridder(file.grid).read(window, read, count, fill)
        except RuntimeError as error:
            raise InputError(f"Cannot read {path_of(file.source.path).name}: {error}") from error


def by_file(bands: Sequence[StackBand]) -> list[list[int]]:
    """The bands' positions, grouped by file, so that a file that interleaves them is read once."""
    return grouped(range(len(bands)), lambda position: bands[position].source)


def _recoded(
    bands: Sequence[StackBand], output: BandCoding, raster: Raster, box: Window
) -> np.ndarray:
    numbers, nodata = [b.band.number for b in bands], [b.coding.nodata for b in bands]
    stored, valid = raster.read_bands(box, numbers, nodata)
    values = stored if stored.dtype == output.dtype else np.empty_like(stored, output.dtype)
    for band, *planes in zip(bands, stored, valid, values, strict=True):
        band.coding.recode(output, *planes)
    return values


def _flags(layer: QualityLayer, raster: Raster, box: Window) -> np.ndarray:
    stored = raster.read_stored(box, layer.numbers)
    return np.stack([layer.rule.cloudy(stored), layer.rule.missing(stored)])


def _is_nonzero(band: StackBand, raster: Raster, box: Window) -> np.ndarray:
    return np.asarray(raster.read_stored(box, [band.band.number]) != 0)


def _border_bands(scene: Acquisition) -> Sequence[StackBand]:
    """The bands that are all 0 on the scene's border. Empty if each file finds it by itself."""
    bands: Sequence[StackBand] = [member for member in scene.members if member.band.is_spectral]
    if len(bands) < LEAST_BLANK_BANDS and not scene.is_terrain:
        bands = scene.members
    if len(bands) < LEAST_BLANK_BANDS or len(by_file(bands)) == 1:
        return ()
    return () if all(0 in band.coding.nodata for band in bands) else bands
