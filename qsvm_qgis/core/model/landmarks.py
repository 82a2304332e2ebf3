"""A few hundred pixels of the training scene, which show whether a model suits another scene."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.stored import Sizes, require

_MOST_LANDMARKS = 2000  # with more, judging a scene would be slower and no more certain


@dataclass(frozen=True)
class Landmarks:
    """Pixels at regular places, which say nothing of where the samples lie.

    crs, transform: the training scene's, as WKT and as GDAL's geotransform
    pixels: (n, 2), column and row
    spectra: (n, bands)
    """

    crs: str
    transform: tuple[float, float, float, float, float, float]
    pixels: np.ndarray
    spectra: np.ndarray

    def check(self, sizes: Sizes) -> None:
        count = len(self.pixels)
        require(self.pixels.shape == (count, 2) and count <= _MOST_LANDMARKS, "landmarks")
        require(self.pixels.dtype.kind == "i" and np.all(self.pixels >= 0), "places of landmarks")
        require(self.spectra.shape == (count, sizes.bands), "spectra of landmarks")
        _, a, b, _, c, d = self.transform
        require(a * d != b * c, "grid of landmarks")
