"""Which bands share a border, and where they are all blank."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.inputs.bands import Band

# A real pixel can be 0 in one or two bands. In three or more it is the border of a download.
LEAST_BLANK_BANDS = 3
_RADAR = re.compile(r"(?<![a-z])(?:[vh]{2}|(?:sigma|gamma|beta)0)(?![a-z])", re.IGNORECASE)
_RADAR_RATIO = re.compile(r"[vh]{2}\W?_?[vh]{2}", re.IGNORECASE)


@dataclass(frozen=True)
class Image:
    """Bands that were taken together, and so share a border.

    is_blank_anywhere: whether 0 in all of them is fill even where it does not join the edge
    """

    numbers: tuple[int, ...]
    is_blank_anywhere: bool = True


def images_in(bands: Sequence[Band], file: str, has_nodata: bool) -> list[Image]:
    """Each date's optical bands are an image, and so are its radar bands.

    Terrain or an index beside them belongs to no image. `file` names the bands that have no name.
    """
    radar, others = [], []
    for band in bands:
        if band.quality:
            continue
        if not _RADAR.search(file if band.subject in ("", "dated") else band.name):
            others.append(band)
        elif not _RADAR_RATIO.search(band.name):
            radar.append(band)
    radar_images = [Image(numbers, len(numbers) > 1) for numbers in _by_date(radar)]
    spectral = [band for band in others if band.wavelength or band.code]
    dates = _by_date(spectral if len(spectral) >= LEAST_BLANK_BANDS else others)
    if has_nodata and len(dates) > 1 and not any(band.is_spectral for band in others):
        return radar_images  # snow or rain can be 0 on every date
    # A series of one or two bands a date has only the border that all its dates share.
    whole = tuple(number for numbers in dates for number in numbers)
    for groups in (dates, [whole]):
        if found := [Image(numbers) for numbers in groups if len(numbers) >= LEAST_BLANK_BANDS]:
            return radar_images + found
    # SNAP exports VV and VH as two bands without names.
    is_unnamed_pair = len(whole) == 2 and not has_nodata and not any(band.key for band in others)
    return [Image(whole, False)] if is_unnamed_pair else radar_images


def _by_date(bands: Sequence[Band]) -> list[tuple[int, ...]]:
    numbers = defaultdict(list)
    for band in bands:
        numbers[band.period].append(band.number)
    return [tuple(of_date) for of_date in numbers.values()]


def blank(layers: Sequence[np.ndarray]) -> np.ndarray | None:
    """Where all the stored layers hold 0, or 65535 in 16 unsigned bits; None if nowhere."""
    first, found = layers[0], None
    fills = [0, 65535] if first.dtype == np.uint16 else [0]
    for fill in fills:
        border = first == fill
        for layer in layers[1:]:
            if not border.any():
                break
            border &= layer == fill
        if border.any():
            found = border if found is None else found | border
    return found
