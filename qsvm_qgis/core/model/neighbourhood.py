"""A model that reads each pixel's spectrum averaged with those of similar pixels around it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.diffusion import Diffusion, guide_axes
from qsvm_qgis.core.lanes import combined
from qsvm_qgis.core.model.features import Features
from qsvm_qgis.core.stored import Sizes, require

# It reaches 7 pixels. Farther gained nothing on fields, and the map's smoothing follows anyway.
_DIFFUSION = Diffusion(3, 20.0, 35.0)
_MOST_LEVELS = 6  # a halo of 68 pixels; a file that asks for more would only exhaust memory


@dataclass(frozen=True)
class Neighbourhood:
    """`axes` (any, bands) project the bands onto the guide image, whose edges stop smoothing."""

    axes: np.ndarray
    diffusion: Diffusion = _DIFFUSION

    @classmethod
    def fitted(cls, spectra: np.ndarray) -> "Neighbourhood":
        """From the samples' own spectra (n, bands). Their classes play no part."""
        features = Features.fitted(spectra)
        return cls(guide_axes(features.points(spectra)) * features.gain)

    def check(self, sizes: Sizes) -> None:
        axes, diffusion = self.axes, self.diffusion
        require(axes.shape[1:] == (sizes.bands,) and 0 < len(axes) <= sizes.bands, "guide")
        require(
            0 < diffusion.levels <= _MOST_LEVELS and not diffusion.dissent, "reach of smoothing"
        )
        require(min(diffusion.contrast, diffusion.standout) > 0, "strength of smoothing")

    @property
    def halo(self) -> int:
        return self.diffusion.halo

    def apply(self, values: np.ndarray, valid: np.ndarray, check: Callable[[], None]) -> np.ndarray:
        """New float32 values (bands, rows, columns), which are 0 where `valid` is false."""
        smoothed = np.zeros(values.shape, np.float32)
        np.copyto(smoothed, values, where=valid)
        self.diffusion.spread(smoothed, combined(self.axes, smoothed), valid, check)
        return smoothed
