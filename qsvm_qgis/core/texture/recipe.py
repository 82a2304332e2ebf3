"""How a model's texture planes are made from a scene. A model file keeps this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bands import Band, band_of_colour
from qsvm_qgis.core.stored import Sizes, require
from qsvm_qgis.core.texture.weights import NAME

FEATURES = 384  # of each of the network's tokens
LEAST_CELLS = 3  # along a side of an image. With fewer, the network sees no surroundings
_MOST_PLANES, _MOST_SCALES = 64, 4  # in a model file; a window's memory grows with them
_LARGEST_CELL = 128  # pixels. The network's tile then covers 9 Mpx
_MOST_RESIZING = 4  # times. Coarser pixels than that no longer show the same texture
# The bands that are shown as red, green and blue.
COMPOSITES = {
    "True colour": ("red", "green", "blue"),
    "Infrared": ("near infrared", "red", "green"),
    "Short-wave": ("shortwave infrared 1", "near infrared", "red"),
}
_CAMERA_BANDS = 5  # up to here, the first three of unknown bands are usually a picture


@dataclass(frozen=True)
class Composite:
    """The picture that the network sees.

    channels: the indices, among the model's bands, of its red, green and blue
    low, high: each channel's values for black and for full brightness
    """

    channels: tuple[int, int, int]
    low: tuple[float, float, float]
    high: tuple[float, float, float]

    def check(self, sizes: Sizes) -> None:
        require(sizes.has_bands(*self.channels), "texture's bands")

    def colours(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1, for the channels' values (3, rows, columns)."""
        low, high = np.array([self.low, self.high], np.float32)[..., None, None]
        return np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)


@dataclass(frozen=True, eq=False)
class Scale:
    """One of the scales at which the network looks at the picture.

    cell: the scene's pixels along a side of one of the network's tokens
    projection: (FEATURES, planes), the leading principal components of the scene's tokens
    """

    cell: int
    projection: np.ndarray

    @property
    def planes(self) -> int:
        return self.projection.shape[1]

    def check(self, sizes: Sizes) -> None:
        require(0 < self.cell <= _LARGEST_CELL, "scale of texture")
        shape = self.projection.shape
        require(len(shape) == 2 and shape[0] == FEATURES and 0 < shape[1] <= _MOST_PLANES, "planes")


@dataclass(frozen=True)
class Texture:
    """`pixel_size` is the training scene's in metres, or 0 if it has no scale."""

    composite: Composite
    scales: tuple[Scale, ...]
    pixel_size: float = 0.0
    network: str = NAME

    def check(self, sizes: Sizes) -> None:
        require(self.network == NAME, f"network, {self.network[:60]}, where this QSVM has {NAME}")
        require(0 < len(self.scales) <= _MOST_SCALES and self.pixel_size >= 0, "scales of texture")

    @property
    def planes(self) -> int:
        return sum(scale.planes for scale in self.scales)

    @property
    def described(self) -> str:
        cells = " and ".join(str(scale.cell) for scale in self.scales)
        return f"the pretrained network DINOv2 ({self.network}), in cells of {cells} pixels"

    def scales_for(self, metres: float) -> tuple[Scale, ...]:
        """The scales for pixels of this size, whose cells cover as much ground as in training."""
        if not (metres and self.pixel_size):
            return self.scales
        ratio = self.pixel_size / metres
        if not 1 / _MOST_RESIZING <= round(ratio, 2) <= _MOST_RESIZING:
            raise InputError(
                f"The model learnt texture from pixels of {self.pixel_size:.3g} m, and this "
                f"scene's are {metres:.3g} m. Resample the scene, or train on it."
            )
        return tuple(replace(each, cell=max(round(each.cell * ratio), 1)) for each in self.scales)


def channels_of(bands: Sequence[Band]) -> tuple[int, int, int]:
    """The indices of the bands that make the most informative picture."""
    # The short-wave infrared tells covers apart best. Orthophotos have none.
    for name in ("Short-wave", "True colour", "Infrared"):
        red, green, blue = (band_of_colour(bands, colour) for colour in COMPOSITES[name])
        if red and green and blue:
            return bands.index(red), bands.index(green), bands.index(blue)
    if 3 <= len(bands) <= _CAMERA_BANDS:
        return 0, 1, 2
    return len(bands) // 6, len(bands) // 2, len(bands) * 5 // 6
