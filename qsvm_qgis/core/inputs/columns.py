"""Tables of spectra: which columns are bands, and which band each one is."""

import re
from collections.abc import Sequence
from dataclasses import replace

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import (
    LONGEST_NM,
    SHORTEST_NM,
    is_code,
    read_name,
    wavelength_in,
)
from qsvm_qgis.core.inputs.bands import Band

SAMPLE_ID = "sample_id"
# A shapefile can cut it short anywhere after the number.
_EXTRACTED = re.compile(
    r"band_(?P<number>\d{1,4})(?:of?(?P<count>\d{0,4}))?"
    r"(?:_(?P<name>.*?))??(?:_(?P<nm>\d+(?:p\d+)?)nm)?",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(.*\D|)(\d{1,9})")
_NAMELESS = re.compile(r"field_?\d+", re.IGNORECASE)  # as GDAL and QGIS call such a column
# What stations measure by wavelength besides reflectance, and statistics of a band.
_OTHER_QUANTITY = re.compile(
    r"a|ap|aph|ad|adg|ag|acdom|b?bp|bb|cp|kd|k[lu]|ed|es|eu|lu|lw|lsky|aot|aod|chla?"
    r"|sd|std|stdev|se|cv|unc|uncertainty|err|error|bias|rmsd|flag|qc|count"
)
_ANY_QUANTITY = {"x", "r", "wl", "nm", "p", "band"}
_SHORTEST_SERIES = 4
_SHAPEFILE_BYTES = 10


def column_names(bands: Sequence[Band], source_bands: int) -> list[str]:
    """Names such as band_3_B4_665nm, from which `bands_of` reads the same bands back."""
    whole = max(band.number for band in bands) == source_bands
    names = []
    for band in bands:
        is_plain = whole and band.number < SHORTEST_NM  # band_443 alone would be a wavelength
        parts = [f"band_{band.number}" + ("" if is_plain else f"of{source_bands}")]
        if band.key:
            parts.append(re.sub(r"\W+", "_", band.name).strip("_"))
        if band.wavelength and not (band.key and band.wavelength == wavelength_in(parts[-1])):
            parts.append(f"{band.wavelength:g}nm".replace(".", "p"))
        names.append("_".join(parts))
    cut = _cut_short(names)
    return [f"{name}_" if name in cut else name for name in names]


def bands_of(columns: Sequence[str]) -> tuple[dict[Band, str], int]:
    """Each column by its band, and how many bands their source had.

    Bands are numbered as the columns are listed, and sorted where their names give an order, so
    that a model does not depend on the order of its table's columns.
    """
    if extracted := _extracted_bands(columns):
        return extracted
    wavelengths = _wavelengths(columns)
    bands = {
        Band(place, name.strip(), wavelengths.get(name)): name
        for place, name in enumerate(columns, 1)
    }
    if len(set(wavelengths.values())) == len(columns):
        order = sorted(bands, key=lambda band: band.wavelength or 0)
    elif all(map(is_code, columns)):
        order = sorted(bands, key=lambda band: (int(band.key.strip("ab")), band.key))
    elif len(runs := _runs(columns)) == 1 and len(run := next(iter(runs.values()))) == len(columns):
        order = sorted(bands, key=lambda band: run[bands[band]])
    else:
        order = list(bands)
    return {band: bands[band] for band in order}, len(columns)


def band_columns(columns: Sequence[str]) -> list[str]:
    """The columns that are plainly bands; never ids or coordinates."""
    if extracted := [name for name in columns if _EXTRACTED.fullmatch(name.strip())]:
        return extracted
    spectral = _spectral(columns)
    sensor = [name for name in columns if is_code(name)]
    # One column called 2020 does not outweigh B2, B3 and B4.
    has_rrs = any("rrs" in name.lower() for name in spectral)
    found = spectral if has_rrs else max(spectral, sensor, key=len)
    if len(found) < _SHORTEST_SERIES and not has_rrs and found is not sensor:
        found = _series(columns) or found
    if not found:
        raise InputError(
            f"No column is plainly a band: the table has {listing(map(repr, columns), 20)}. "
            + (
                header_advice(columns)
                or "Name the bands with FEATURES, or give geometries and an INPUT raster."
            )
        )
    wavelengths = _wavelengths(found)
    if len({wavelengths.get(name) or read_name(name).key or name for name in found}) < len(found):
        raise InputError(
            f"Several columns are named for one wavelength or band: {listing(found, 20)}. "
            "Choose one set with FEATURES."
        )
    return found


def extracted_columns(columns: Sequence[str]) -> list[str]:
    """The bands of a table that Extract spectra wrote; none for any other."""
    has_ids = SAMPLE_ID in map(str.casefold, columns)
    return [name for name in columns if has_ids and _EXTRACTED.fullmatch(name.strip())]


def lacks_header(columns: Sequence[str]) -> bool:
    return bool(columns) and all(map(_NAMELESS.fullmatch, columns))


def header_advice(columns: Sequence[str]) -> str:
    """What to do, if these look like the columns of a table whose header was not found."""
    advice = "The first line must name the columns, with no title above it"
    if 2 * sum(bool(_NAMELESS.fullmatch(name)) for name in columns) >= len(columns):
        return f"{advice}, and with names that are not bare numbers: Rrs443, not 443."
    return f"{advice}." if len(columns) <= 3 else ""  # a title has few commas


def _extracted_bands(columns: Sequence[str]) -> tuple[dict[Band, str], int] | None:
    matches = {name: match for name in columns if (match := _EXTRACTED.fullmatch(name.strip()))}
    numbers = {int(match["number"]) for match in matches.values()}
    counts = [int(match["count"]) for match in matches.values() if match["count"]]
    if len(numbers) < len(columns) or min(numbers, default=0) < 1:
        return None
    if min(numbers) >= SHORTEST_NM and all(match["count"] is None for match in matches.values()):
        return None
    bands, cut = {}, _cut_short(columns)
    for column, match in sorted(matches.items(), key=lambda item: int(item[1]["number"])):
        band = Band(int(match["number"]))
        if column not in cut:  # band_10_B1 may have been band_10_B11
            name, nm = (match["name"] or "").strip("_"), match["nm"]
            wavelength = float(nm.lower().replace("p", ".")) if nm else wavelength_in(name)
            band = replace(band, name=name, wavelength=wavelength)
        bands[band] = column
    return bands, max([*numbers, *counts])


def _cut_short(names: Sequence[str]) -> set[str]:
    """The names that a shapefile may have shortened."""
    lengths = {name: len(name.encode()) for name in names}
    if max(lengths.values()) > _SHAPEFILE_BYTES:
        return set()
    return {name for name, length in lengths.items() if length == _SHAPEFILE_BYTES}


def _wavelengths(columns: Sequence[str]) -> dict[str, float]:
    """Of the columns that are named for one."""
    found = {name: wavelength for name in columns if (wavelength := wavelength_in(name))}
    for prefix, run in _runs(columns).items():
        if {1, SHORTEST_NM - 1} <= set(run.values()):  # x.1 to x.400 are only counted
            found = {name: nm for name, nm in found.items() if name not in run}
        elif prefix.strip(" _.") in ("b", "band") and all(
            SHORTEST_NM <= number <= LONGEST_NM for number in run.values()
        ):
            found |= {name: float(number) for name, number in run.items()}
    return found


def _spectral(columns: Sequence[str]) -> list[str]:
    wavelengths = _wavelengths(columns)
    words = {name: set(re.findall("[a-z]+", name.lower())) for name in wavelengths}
    names = [
        name
        for name in columns
        if name in words and not any(map(_OTHER_QUANTITY.fullmatch, words[name]))
    ]
    rrs = {name: wavelengths[name] for name in names if "rrs" in name.lower()}
    if not rrs:
        return names
    return [
        name
        for name in names
        if name in rrs
        or (
            "nm" in words[name]
            and words[name] <= _ANY_QUANTITY
            and wavelengths[name] not in rrs.values()
        )
    ]


def _runs(columns: Sequence[str]) -> dict[str, dict[str, int]]:
    """The columns that end in a number, with that number, by what comes before it."""
    runs: dict[str, dict[str, int]] = {}
    for name in columns:
        if numbered := _NUMBERED.fullmatch(name.strip()):
            runs.setdefault(numbered[1].casefold(), {})[name] = int(numbered[2])
    return runs


def _series(columns: Sequence[str]) -> list[str]:
    """The one run of numbered columns, such as x.1 to x.36, if there is just one."""
    runs = _runs([name for name in columns if not _NAMELESS.fullmatch(name)])
    long = [list(run) for run in runs.values() if len(run) >= _SHORTEST_SERIES]
    if len(long) != 1:
        return []
    # A shapefile turns insitu_rrs412, insitu_rrs443 … into insitu_rrs, insitu_r_1 …
    [series], cut = long, _cut_short(columns)
    if any(name[:8] == series[0][:8] for name in cut - set(series)) and series[0] in cut:
        raise InputError(
            f"A shapefile has cut short the names {listing(series)}, and their wavelengths with "
            "them. Save the table as a GeoPackage, or name the bands with FEATURES."
        )
    return series


def in_words(field: str) -> str:
    """`SecchiDepth_m` is "secchi depth m"."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[\W_]+", " ", field).lower().strip()
