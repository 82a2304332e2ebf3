"""Reading a raster's spectra: scale and offset applied, every kind of nodata marked."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.geo.description.reading import path_of
from qsvm_qgis.geo.raster.fill.borders import LEAST_BLANK_BANDS, Image, blank, images_in
from qsvm_qgis.geo.raster.fill.collars import COLLAR_BANDS, Collar, collars_of, distance
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.stored import RasterSource, StoredRaster, gdal_errors
from qsvm_qgis.geo.raster.validity import MILDEST_FILL

__all__ = ["Raster", "RasterSource", "gdal_errors"]

_LOOKS, _LOOK_SIDE = 32, 32  # squares that show how large a band's values are


class Raster(StoredRaster):
    """An open raster that knows which of its pixels are data."""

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

    @cached_property
    def _alpha(self) -> set[int]:
        return set(range(1, self.dataset.RasterCount + 1)) - {band.number for band in self.bands}

    @cached_property
    def _images(self) -> list[Image]:
        has_nodata = any(self.coding(band.number).nodata for band in self.bands)
        images = images_in(self.bands, path_of(self.source.path).stem, has_nodata)
        return [
            image for image in images if set(image.numbers).isdisjoint(self.source.nodata_unused)
        ]

    @cached_property
    def _collars(self) -> dict[Image, list[Collar]]:
        """Looked for only where neither alpha nor a mask says where the image ends."""
        if self._alpha or self.dataset.GetRasterBand(1).GetMaskFlags() & gdal.GMF_PER_DATASET:
            return {}
        return {
            image: collars_of(self, image)
            for image in self._images
            if not image.is_blank_anywhere or self.coding(image.numbers[0]).dtype == np.uint8
        }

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
            measures = partial(self._measures_mildest_fill, numbers[row])
            further = nodata[row] if nodata else ()
            self.coding(numbers[row]).strike(stored[row], has_data, further, measures)
        for image in self._images:
            rows = [row for row, number in enumerate(numbers) if number in image.numbers]
            for border in self._borders(image, window, {numbers[row]: stored[row] for row in rows}):
                for row in rows:
                    valid[row][border] = False

    def _borders(
        self, image: Image, window: Window, read: dict[int, np.ndarray]
    ) -> Iterator[np.ndarray]:
        """(rows, columns) for each fill that the window has. `read` has some of its bands."""

        def layers(numbers: Sequence[int]) -> list[np.ndarray]:
            return [read[n] if n in read else self.read_stored(window, [n])[0] for n in numbers]

        if not read:
            return
        border = blank(list(read.values())) if image.is_blank_anywhere else None
        if border is not None and len(read) < LEAST_BLANK_BANDS:
            # Too few bands were asked for to tell, so the image's others have their say.
            others = [number for number in image.numbers if number not in read]
            border = blank(layers([*read, *others][:LEAST_BLANK_BANDS]))
        if border is not None:
            yield border
        step = self.source.step
        for collar in self._collars.get(image, ()):
            rows, columns = np.arange(window.y, window.bottom), np.arange(window.x, window.right)
            inside = collar.cells_of(rows * step + step // 2, columns * step + step // 2)
            if inside.any():
                levels = distance(layers(image.numbers[:COLLAR_BANDS]), collar.fill)
                yield inside & (levels <= collar.tolerance)

    def _measures_mildest_fill(self, number: int) -> bool:
        """Whether the band's values go past it, or are as large and have another nodata value."""
        band = next(band for band in self.bands if band.number == number)
        name = f"{band.name} {path_of(self.source.path).stem}".upper()
        is_index = any(index in name for index in INDEX_NAMES)
        is_declared = bool(self.coding(number).nodata) and not band.is_spectral
        lowest, highest = self._extremes[number]
        return lowest < MILDEST_FILL or (highest > -MILDEST_FILL and (is_index or is_declared))

    @cached_property
    def _extremes(self) -> dict[int, tuple[float, float]]:
        """Of each band's stored values and 0, in a few squares."""
        found = {band.number: (0.0, 0.0) for band in self.bands}
        squares = self.grid.window.scattered(_LOOK_SIDE, _LOOK_SIDE)
        for square in islice(squares, _LOOKS):
            for number, stored in zip(found, self.read_stored(square, list(found)), strict=True):
                valid = np.ones(stored.shape, bool)
                self.coding(number).strike(stored, valid, (), lambda: False)
                values = np.append(stored[valid], found[number])
                found[number] = values.min(), values.max()
        return found
