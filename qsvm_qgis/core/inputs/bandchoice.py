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
    """Sentinel-2's B1, B9 and B10, which see the air and not the ground."""
    return [
        band
        for band, known in zip(bands, with_sensor(bands), strict=True)
        if known.sensor == SENTINEL and band.code in ("B1", "B9", "B10")
    ]


def choose_bands(
    bands: Sequence[Band], wanted: Sequence[str], leaves_out_air: bool, progress: Progress
) -> tuple[Band, ...]:
    """The bands named by number, range or name; by default those that measure the ground."""
    if wanted:
        chosen = {band for item in wanted for band in bands_named(bands, item)}
        return tuple(band for band in bands if band in chosen)
    kept = tuple(bands)
    for what, left_out in {
        "quality layers": [band for band in bands if band.quality],
        "bands marked as bad,": [band for band in bands if band.bad],
        "surface temperature": [band for band in bands if band.quantity == TEMPERATURE],
        "atmospheric bands": atmospheric(bands) if leaves_out_air else [],
    }.items():
        if left_out and (rest := tuple(band for band in kept if band not in left_out)):
            names, kept = listing(band.label for band in left_out), rest
            progress.info(f"Leaving out the {what} {names}. BANDS overrides this.")
    return kept


def bands_named(bands: Sequence[Band], item: str) -> list[Band]:
    """The bands that "3", "2-7", "B8A", "443nm", "450nm-1300nm" or "2024-07-03" stands for."""
    if span := re.fullmatch(r"(\d{1,4})(?:\s*-\s*(\d{1,4}))?", item):
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1)
        found = [band for band in bands if band.number in numbers]
        if found and len(found) == len(numbers):
            return found
    if found := (
        [band for band in bands if band.name.casefold() == item.casefold()]
        or _by_key(bands, read_name(item).key)
        or _by_time(bands, item)
        or _by_wavelengths(bands, item)
    ):
        return found
    raise InputError(
        f"There is no band {item!r}. The input has {len(bands)}: "
        f"{listing((band.label for band in bands), 20)}."
    )


def _by_key(bands: Sequence[Band], key: str) -> list[Band]:
    """B4 is every date of that band, and B4_2 the second of them."""
    if not key:
        return []
    if found := [b for b in bands if b.key == key] or [b for b in bands if b.subject == key]:
        return found
    nth = re.fullmatch(r"(.+?)_?([1-9])", key)
    if not nth or is_code(key):
        return []
    dates = [b for b in bands if b.subject == nth[1] and b.period and b.period.has_year]
    return dates[int(nth[2]) - 1 :][:1] if len(dates) > 1 else []


def _by_time(bands: Sequence[Band], item: str) -> list[Band]:
    """Those that start in a period. One without a year, such as Jul, is of any year."""
    rest, period = split_time(item)
    if rest or not period:
        return []
    parts = slice(0 if period.has_year else 1, 3)  # of year, month and day
    first, last = (end.timetuple()[parts] for end in period)
    return [b for b in bands if b.period and first <= b.period.start.timetuple()[parts] <= last]


def _by_wavelengths(bands: Sequence[Band], item: str) -> list[Band]:
    if span := _NM_RANGE.fullmatch(item):
        low, high = sorted(map(float, span.groups()))
        if low < SHORTEST_NM and "nm" not in item.lower():
            return []  # band numbers, of which some are lacking
        return [b for b in bands if b.wavelength and low <= b.wavelength <= high and not b.bad]
    wavelength = wavelength_in(item)
    return [band for band in bands if wavelength and abs((band.wavelength or 0) - wavelength) < 1]
