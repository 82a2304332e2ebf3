"""Choosing a scene's bands: by default, or by what the user calls them."""

import re
from collections.abc import Sequence

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import SHORTEST_NM, is_code, read_name, wavelength_in
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.facts.units import TEMPERATURE
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import SENTINEL, with_sensor
from qsvm_qgis.core.progress import Progress

_NM_RANGE = re.compile(r"(\d+(?:\.\d+)?) ?(?:nm)? ?(?:[-–]|to) ?(\d+(?:\.\d+)?) ?(?:nm)?", re.I)


def atmospheric(bands: Sequence[Band]) -> list[Band]:
    """Sentinel-2's B1, B9 and B10, which measure the atmosphere and not the ground."""
    return [
        band
        for band, known in zip(bands, with_sensor(bands), strict=True)
        if known.sensor == SENTINEL and band.code in ("B1", "B9", "B10")
    ]


def choose_bands(
    bands: Sequence[Band], wanted: Sequence[str], leaves_out_air: bool, progress: Progress
) -> tuple[Band, ...]:
    """The bands that `wanted` (BANDS) names, or by default those that measure the ground."""
    if wanted:
        chosen = {band for item in wanted for band in bands_named(bands, item)}
        return tuple(band for band in bands if band in chosen)
    unwanted = {
        "quality layers": [band for band in bands if band.quality],
        "bands marked as bad,": [band for band in bands if band.bad],
        "surface temperature": [band for band in bands if band.quantity == TEMPERATURE],
        "atmospheric bands": atmospheric(bands) if leaves_out_air else [],
    }
    kept = tuple(bands)
    for what, left_out in unwanted.items():
        rest = tuple(band for band in kept if band not in left_out)
        if left_out and rest:
            kept = rest
            names = listing(band.label for band in left_out)
            progress.info(f"Leaving out the {what} {names}. BANDS overrides this.")
    return kept


def bands_named(bands: Sequence[Band], item: str) -> list[Band]:
    """The bands that "3", "2-7", "B8A", "443nm", "450nm-1300nm" or "2024-07-03" stands for."""
    if span := re.fullmatch(r"(\d{1,4})(?:\s*-\s*(\d{1,4}))?", item):
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1)
        found = [band for band in bands if band.number in numbers]
        if found and len(found) == len(numbers):
            return found
    found = [band for band in bands if band.name.casefold() == item.casefold()]
    found = found or _by_key(bands, item) or _by_time(bands, item) or _by_wavelength(bands, item)
    if found:
        return found
    raise InputError(
        f"There is no band {item!r}. The input has {len(bands)}: "
        f"{listing((band.label for band in bands), 20)}."
    )


def _by_key(bands: Sequence[Band], item: str) -> list[Band]:
    """B4 gives that band on every date, and B4_2 gives it on the second date."""
    key = read_name(item).key
    if not key:
        return []
    found = [band for band in bands if band.key == key]
    found = found or [band for band in bands if band.subject == key]
    numbered = re.fullmatch(r"(.+?)_?([1-9])", key)
    if found or not numbered or is_code(key):
        return found
    subject, nth = numbered[1], int(numbered[2])
    dates = [b for b in bands if b.subject == subject and b.period and b.period.has_year]
    return dates[nth - 1 : nth] if len(dates) > 1 else []


def _by_wavelength(bands: Sequence[Band], item: str) -> list[Band]:
    if span := _NM_RANGE.fullmatch(item):
        low, high = sorted(map(float, span.groups()))
        if low < SHORTEST_NM and "nm" not in item.lower():
            return []  # these are band numbers, and the input lacks some of them
        return [b for b in bands if b.wavelength and low <= b.wavelength <= high and not b.bad]
    wavelength = wavelength_in(item)
    return [band for band in bands if wavelength and abs((band.wavelength or 0) - wavelength) < 1]


def _by_time(bands: Sequence[Band], item: str) -> list[Band]:
    """The bands that start in a period. A period without a year, such as Jul, fits any year."""
    rest, period = split_time(item)
    if rest or not period:
        return []
    parts = slice(0 if period.has_year else 1, 3)  # of year, month and day
    first, last = (end.timetuple()[parts] for end in period)
    return [b for b in bands if b.period and first <= b.period.start.timetuple()[parts] <= last]
