"""Reading a raster's spectra, with scale and offset applied and every kind of nodata marked."""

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
from qsvm_qgis.geo.raster.validity import AMBIGUOUS_FILL

__all__ = ["Raster", "RasterSource", "gdal_errors"]

_SAMPLE_SQUARES, _SAMPLE_SIDE = 32, 32  # enough to show how large a band's values are


class Raster(StoredRaster):
    """An open raster that knows which of its pixels are data."""

    def read(self, window: Window, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Float32 values (bands, pixels), and (pixels,) whether every band has data there."""
        stored = self.read_stored(window, numbers)
        values = stored if stored.dtype == np.float32 else np.empty(stored.shape, np.float32)
        valid = np.ones(stored.shape[1:], bool)
        self._clear_nodata(window, numbers, stored, [valid] * len(numbers))  # all share one array
        for row, number in enumerate(numbers):
            self.coding(number).scale_into(stored[row], values[row])
        return values.reshape(len(numbers), -1), valid.ravel()

    def read_bands(
        self, window: Window, numbers: Sequence[int], nodata: Sequence[Sequence[float]] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values as stored, and where each band has data. Both are (bands, rows, columns).

        `nodata` lists, for each band, further stored values that mean no data.
        """
        stored = self.read_stored(window, numbers)
        valid = np.ones(stored.shape, bool)
        self._clear_nodata(window, numbers, stored, list(valid), nodata)
        return stored, valid

    def _clear_nodata(
        self,
        window: Window,
        numbers: Sequence[int],
        stored: np.ndarray,
        valid: Sequence[np.ndarray],
        nodata: Sequence[Sequence[float]] = (),
    ) -> None:
        """Sets each band's array in `valid` to false where that band has no data."""

        def read_mask(mask: gdal.Band) -> np.ndarray:
            return mask.ReadAsArray(*self._in_file(window), window.width, window.height) > 0

        bands = [self._handle.GetRasterBand(number) for number in numbers]
        shared_masks = [read_mask(self._handle.GetRasterBand(number)) for number in self._alpha]
        flags = bands[0].GetMaskFlags()
        if flags & gdal.GMF_PER_DATASET and not flags & gdal.GMF_ALPHA:
            shared_masks.append(read_mask(bands[0].GetMaskBand()))
        for row, (number, band, has_data) in enumerate(zip(numbers, bands, valid, strict=True)):
            for mask in shared_masks:
                has_data &= mask
            if not band.GetMaskFlags():  # the band has a mask of its own
                has_data &= read_mask(band.GetMaskBand())
            is_data = partial(self._is_ambiguous_fill_data, number)
            further = nodata[row] if nodata else ()
            self.coding(number).clear_nodata(stored[row], has_data, further, is_data)
        wanted = set(numbers)
        for image in self._images:
            if wanted.isdisjoint(image.numbers):  # a cube has an image for each date
                continue
            rows = [row for row, number in enumerate(numbers) if number in image.numbers]
            for fill in self._fills(image, window, {numbers[row]: stored[row] for row in rows}):
                for row in rows:
                    valid[row][fill] = False

    def _fills(
        self, image: Image, window: Window, known: dict[int, np.ndarray]
    ) -> Iterator[np.ndarray]:
        """A mask (rows, columns) of each border and collar of the image that lies in the window.

        `known` holds, by number, the image's bands that have been read already.
        """

        def layers(numbers: Sequence[int]) -> list[np.ndarray]:
            return [known[n] if n in known else self.read_stored(window, [n])[0] for n in numbers]

        if not known:
            return
        border = blank(list(known.values())) if image.is_blank_anywhere else None
        if border is not None and len(known) < LEAST_BLANK_BANDS:
            # So few bands can be 0 by chance, so more of the image's bands are read.
            others = [number for number in image.numbers if number not in known]
            border = blank(layers([*known, *others][:LEAST_BLANK_BANDS]))
        if border is not None:
            yield border
        for collar in self._collars.get(image, ()):
            in_zone = collar.zone_in(window, self.source.step)
            if in_zone.any():
                distances = distance(layers(image.numbers[:COLLAR_BANDS]), collar.fill)
                yield in_zone & (distances <= collar.tolerance)

    @cached_property
    def _alpha(self) -> set[int]:
        return set(range(1, self.dataset.RasterCount + 1)) - {band.number for band in self.bands}

    @cached_property
    def _images(self) -> list[Image]:
        """Those whose fill is looked for: not where the user has switched nodata off."""
        has_nodata = any(self.coding(band.number).nodata for band in self.bands)
        images = images_in(self.bands, path_of(self.source.path).stem, has_nodata)
        switched_off = set(self.source.nodata_unused)
        return [image for image in images if switched_off.isdisjoint(image.numbers)]

    @cached_property
    def _collars(self) -> dict[Image, list[Collar]]:
        """They are looked for only where neither alpha nor a mask says where the image ends."""
        if self._alpha or self.dataset.GetRasterBand(1).GetMaskFlags() & gdal.GMF_PER_DATASET:
            return {}
        return {
            image: collars_of(self, image)
            for image in self._images
            if not image.is_blank_anywhere or self.coding(image.numbers[0]).dtype == np.uint8
        }

    def _is_ambiguous_fill_data(self, number: int) -> bool:
        return number in self._bands_with_ambiguous_data

    @cached_property
    def _bands_with_ambiguous_data(self) -> set[int]:
        """The bands in which -999 is a measurement, judged from a few squares of the raster.

        That is so if the band has lower values. It is also so if it has values above 999, and is
        an index or declares another nodata value.
        """
        numbers, found = [band.number for band in self.bands], set()
        file = path_of(self.source.path).stem
        squares = self.grid.window.scattered(_SAMPLE_SIDE, _SAMPLE_SIDE)
        for square in islice(squares, _SAMPLE_SQUARES):
            for band, stored in zip(self.bands, self.read_stored(square, numbers), strict=True):
                coding, valid = self.coding(band.number), np.ones(stored.shape, bool)
                coding.clear_nodata(stored, valid)
                is_index = any(index in f"{band.name} {file}".upper() for index in INDEX_NAMES)
                is_declared = bool(coding.nodata) and not band.is_spectral
                lowest, highest = stored[valid].min(initial=0), stored[valid].max(initial=0)
                is_large = highest > -AMBIGUOUS_FILL
                if lowest < AMBIGUOUS_FILL or (is_large and (is_index or is_declared)):
                    found.add(band.number)
        return found
