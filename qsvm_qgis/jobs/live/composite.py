"""Which of a scene's bands to show as red, green and blue, and how to stretch them."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.inputs.bands import Band, band_of_colour
from qsvm_qgis.core.inputs.sensors import with_sensor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.recipe import COMPOSITES
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.sample import spread
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_FIRST_BANDS = (1, 2, 3)  # what QGIS shows of a raster that nobody has styled
_CELLS = 16  # they hold as many pixels as QGIS takes for its own stretch
_PERCENTILES = (2, 98)  # QGIS's default cut
_DARK, _WELL_LIT = 0.2, 0.4  # the median pixel's brightest channel, from 0 to 1
_MOST_GAMMA = 3.0  # more would show little but noise


class Stretch(NamedTuple):
    """Each band's values from black to full, as QGIS reads them, and the picture's gamma."""

    numbers: tuple[int, ...]
    ranges: Sequence[tuple[float, float]]
    gamma: float


def composites_of(bands: Sequence[Band]) -> dict[str, tuple[int, ...]]:
    """The band numbers of those of `COMPOSITES` that the scene has."""
    known = with_sensor(bands)
    found: dict[str, tuple[int, ...]] = {}
    for name, colours in COMPOSITES.items():
        red, green, blue = (band_of_colour(known, colour) for colour in colours)
        if red and green and blue:
            found[name] = (red.number, green.number, blue.number)
    return found


def fitted(source: RasterSource, numbers: tuple[int, ...], progress: Progress) -> Stretch | None:
    """None if the scene has no data. The gamma lifts dark ground beside a few bright clouds."""
    values = _sample(source, numbers, progress)
    if not values.size:
        return None
    ranges = [(low, high) for low, high in np.percentile(values, _PERCENTILES, axis=1).T.tolist()]
    brightness = max(_brightness(values, Stretch(numbers, ranges, 1)), _WELL_LIT**_MOST_GAMMA)
    return Stretch(numbers, ranges, max(math.log(brightness, _WELL_LIT), 1))


def improved(source: RasterSource, shown: Stretch, progress: Progress) -> Stretch | None:
    """A better look for a raster that shows its first bands or is nearly black; or else None."""
    composite = next(iter(composites_of(Raster(source).bands).values()), _FIRST_BANDS)
    if shown.numbers == _FIRST_BANDS and composite != _FIRST_BANDS:
        return fitted(source, composite, progress)
    values = _sample(source, shown.numbers, progress)
    is_dark = values.size > 0 and _brightness(values, shown) < _DARK
    return fitted(source, shown.numbers, progress) if is_dark else None


def _brightness(values: np.ndarray, stretch: Stretch) -> float:
    lows, highs = np.array(stretch.ranges).T[:, :, None]
    levels = np.clip((values - lows) / np.where(highs > lows, highs - lows, 1), 0, 1)
    return float(np.median(levels.max(axis=0)) ** (1 / stretch.gamma))


def _sample(source: RasterSource, numbers: tuple[int, ...], progress: Progress) -> np.ndarray:
    """(bands, n), with the file's own scale and offset, and none that its product implies."""
    reader = SceneReader(SceneBands(source, numbers))
    parts = [np.empty((len(numbers), 0))]
    for chip in islice(spread(reader, progress), _CELLS):
        parts.append(reader.raster.read_stored(chip.window, numbers)[:, chip.valid])
    bands = [reader.raster.dataset.GetRasterBand(number) for number in numbers]
    codings = np.array([(band.GetScale() or 1, band.GetOffset() or 0) for band in bands])
    return np.asarray(np.hstack(parts) * codings[:, :1] + codings[:, 1:])
