"""The names and the order of a stack's bands."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date

from qsvm_qgis.core.facts.bandnames import is_code, natural_order, read_name, wavelength_in
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.inputs.bands import COLOURS
from qsvm_qgis.geo.stacking.downloads import SENTINEL_LAYER
from qsvm_qgis.geo.stacking.members import StackBand, grouped


def named_after_files(bands: Sequence[StackBand], undated: bool) -> list[StackBand]:
    """Names each unnamed band for what sets its file's name apart. `undated` ignores dates."""
    stems = {band.source: band.path.stem for band in bands if not band.name}
    if undated:
        stems = {source: split_time(stem)[0] or "Band 1" for source, stem in stems.items()}
    file_names = dict(zip(stems, _differences(stems.values()), strict=True))
    band_counts = Counter(band.source for band in bands)

    def named(band: StackBand) -> StackBand:
        name, number = file_names[band.source], band.band.number
        if band_counts[band.source] > 1:
            name = f"{name}_{number}" if len(band_counts) > 1 else str(number)
        if name.isdecimal() and not read_name(name).key:
            name = f"Band {name}"
        return band.with_record(name=name, wavelength=band.band.wavelength or wavelength_in(name))

    return [band if band.name else named(band) for band in bands]


def in_order(bands: Sequence[StackBand], scene_of: dict[StackBand, str]) -> list[StackBand]:
    """Sorts by scene, in order of time, and then by name. A file keeps the order of its bands."""
    first = {band.source: band for band in reversed(bands)}

    def rank(band: StackBand) -> tuple[object, ...]:
        lead = band if SENTINEL_LAYER.fullmatch(band.source.path) else first[band.source]
        colour = COLOURS.get(lead.band.colour)
        return (
            lead.is_terrain,
            lead.origin.day or "undated",  # sorts after any year
            not lead.product,
            _date_in("/".join(scene_of[lead].split("/")[-2:])),
            natural_order(scene_of[lead]),
            not is_code(lead.name) and not lead.product,
            _date_in(lead.name),
            colour.ideal if colour and lead.band.subject in colour.names else math.inf,
            natural_order(lead.name),
            natural_order(band.source.path),
            band.band.number,
        )

    return sorted(bands, key=rank)


def unique_names(bands: Sequence[StackBand]) -> list[str]:
    """A name that repeats gets its date, or else its file's name: B4 2024-07-03, or B4 june."""
    suffixes = {}
    for namesakes in grouped(bands, lambda band: band.name):
        suffixes[namesakes[0].name] = iter(_suffixes(namesakes) if len(namesakes) > 1 else [""])
    return [band.name + next(suffixes[band.name]) for band in bands]


def _suffixes(bands: list[StackBand]) -> list[str]:
    days = [band.origin.day for band in bands]
    periods = (band.origin.period for band in bands)
    times = [f"{period.start:%Y-%m-%dT%H:%M:%S}" if period else "" for period in periods]
    for tags in (days, times, _differences(band.origin.family for band in bands)):
        if len(set(tags) - {""}) == len(bands):
            return [f" {tag}" for tag in tags]
    return [f"_{number}" for number in range(1, len(bands) + 1)]


def _differences(texts: Iterable[str]) -> list[str]:
    """Each text without the words at its two ends that all of them share."""
    rows = [re.split(r"[_\-. /]+", text.rstrip("/")) for text in texts]
    differ = len(set(map(tuple, rows))) > 1
    for end in (-1, 0):
        while differ and all(len(row) > 1 and row[end] == rows[0][end] for row in rows):
            if end == 0 and all(len(row) == 2 and wavelength_in(row[1]) for row in rows):
                break  # Rrs_443 says more than 443
            for row in rows:
                row.pop(end)
    return ["_".join(row) for row in rows]


def _date_in(text: str) -> date:
    period = split_time(text)[1]
    return period.start.date() if period else date.max
