"""Colour ramps for continuous maps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qsvm_qgis.core.model.model import Model
from qsvm_qgis.geo.output.legend import hex_colour
from qsvm_qgis.geo.output.style import save_ramp

CHLOROPHYLL = ("#1b1464", "#1f5bb5", "#1fa7c9", "#3fbf7f", "#b5dd4a", "#f9d423", "#e4572e")
SEQUENTIAL = ("#3b0f70", "#3f5aa6", "#21918c", "#6ccd5a", "#fde725")
_STOPS = len(CHLOROPHYLL)  # so that each of its colours has a row in the legend
_EXTREMES = (1, 99)  # percentiles: a few wild pixels would otherwise flatten the rest


def colours_of(regressor: Model) -> Sequence[str]:
    return CHLOROPHYLL if regressor.features.transform.by_shape else SEQUENTIAL


def spread(colours: Sequence[str], count: int) -> list[str]:
    """`count` colours, evenly along a ramp."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    wanted, known = np.linspace(0, 1, count), np.linspace(0, 1, len(colours))
    mixed = np.column_stack([np.interp(wanted, known, channel) for channel in channels.T])
    return [hex_colour(rgb) for rgb in mixed.tolist()]


def stops(values: np.ndarray, logarithmic: bool) -> np.ndarray:
    """Round values, evenly spaced over all but the extremes of `values`."""
    logarithmic = logarithmic and bool(values.min() > 0)  # a skewed variable may have zeros
    scaled = np.log10(values) if logarithmic else values.astype(float)
    low, high = np.percentile(scaled, _EXTREMES)
    if high - low < 1e-6 * max(abs(high), 1e-9):  # one value, to float32's precision
        low, high = low - 0.5, high + 0.5
    even = np.linspace(low, high, _STOPS)
    if logarithmic:
        digits = 2 if high - low > 0.5 else 4  # stops within a factor of 3 need more to differ
        return np.unique([float(f"{10**stop:.{digits}g}") for stop in even])
    return np.round(even, 1 - int(np.floor(np.log10(even[1] - even[0]))))


def write_ramp(raster: Path, values: np.ndarray, colours: Sequence[str], unit: str = "") -> None:
    """The colours run evenly through `values`, so stops on a log scale give a log ramp."""
    labels = [f"{value:g}{unit}" for value in values]
    save_ramp(raster, list(zip(values, labels, spread(colours, len(values)), strict=True)))
