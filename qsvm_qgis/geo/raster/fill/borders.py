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
    """Each date is an image, and so is its radar. Terrain or an index beside them is of none."""
    measured = [band for band in bands if not band.quality]
    names = {band: file if band.subject in ("", "dated") else band.name for band in measured}
    radar = [band for band in measured if _RADAR.search(names[band])]
    channels = _by_date([band for band in radar if not _RADAR_RATIO.search(band.name)])
    images = [Image(numbers, len(numbers) > 1) for numbers in channels]
    others = [band for band in measured if not _RADAR.search(names[band])]
    spectral = [band for band in others if band.wavelength or band.code]
    dates = _by_date(spectral if len(spectral) >= LEAST_BLANK_BANDS else others)
    if has_nodata and len(dates) > 1 and not any(band.is_spectral for band in others):
        return images  # snow or rain can be 0 on every date
    # A series of one or two bands a date has only the border that all its dates share.
    whole = tuple(number for numbers in dates for number in numbers)
    for groups in (dates, [whole]):
        if found := [Image(numbers) for numbers in groups if len(numbers) >= LEAST_BLANK_BANDS]:
            return images + found
    # As SNAP exports VV and VH.
    is_unnamed_pair = len(whole) == 2 and not has_nodata and not any(band.key for band in others)
    return [Image(whole, False)] if is_unnamed_pair else images


def _by_date(bands: Sequence[Band]) -> list[tuple[int, ...]]:
    dated: dict[object, tuple[int, ...]] = defaultdict(tuple)
    for band in bands:
        dated[band.period] += (band.number,)
    return list(dated.values())


def blank(layers: Sequence[np.ndarray]) -> np.ndarray | None:
    """Where all the stored layers hold 0, or 65535 in 16 unsigned bits; None if nowhere."""
    first, found = layers[0], None
    for fill in (0, np.iinfo(np.uint16).max) if first.dtype == np.uint16 else (0,):
        border = first == fill
        for layer in layers[1:]:
            if not border.any():
                break
            border &= layer == fill
        if border.any():
            found = border if found is None else found | border
    return found
