"""Tables of spectra: which columns are bands, and which band each one is."""

import re
from collections.abc import Sequence

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import LONGEST_NM, SHORTEST_NM, is_code, wavelength_in
from qsvm_qgis.core.inputs.bands import Band

SAMPLE_ID = "sample_id"
# A column that Extract spectra wrote. A shapefile can truncate its name anywhere after the number.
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
_SHORTEST_RUN = 4  # numbered columns that are taken for bands
_SHAPEFILE_BYTES = 10  # the longest name of a column


def column_names(bands: Sequence[Band], source_bands: int) -> list[str]:
    """Names such as band_3_B4_665nm, from which `bands_of` reads the same bands back."""
    has_last_band = max(band.number for band in bands) == source_bands
    names = []
    for band in bands:
        name = f"band_{band.number}"
        if not has_last_band or band.number >= SHORTEST_NM:  # band_443 would be a wavelength
            name += f"of{source_bands}"
        own_name = re.sub(r"\W+", "_", band.name).strip("_") if band.key else ""
        if own_name:
            name += f"_{own_name}"
        if band.wavelength and band.wavelength != wavelength_in(own_name):
            name += f"_{band.wavelength:g}nm".replace(".", "p")
        names.append(name)
    truncated = _maybe_truncated(names)
    return [f"{name}_" if name in truncated else name for name in names]


def bands_of(columns: Sequence[str]) -> tuple[dict[Band, str], int]:
    """The column of each band, and how many bands their source had.

    Bands are numbered as the columns are listed, and sorted where their names give an order, so
    that a model does not depend on the order of its table's columns.
    """
    if extracted := _extracted_bands(columns):
        return extracted
    wavelengths, runs = _wavelengths(columns), list(_numbered_runs(columns).values())
    column_of = {
        Band(number, name.strip(), wavelengths.get(name)): name
        for number, name in enumerate(columns, 1)
    }
    bands = list(column_of)
    if len(set(wavelengths.values())) == len(columns):
        bands.sort(key=lambda band: band.wavelength or 0)
    elif all(map(is_code, columns)):
        bands.sort(key=lambda band: (int(band.key.strip("ab")), band.key))
    elif len(runs) == 1 and len(runs[0]) == len(columns):
        bands.sort(key=lambda band: runs[0][column_of[band]])
    return {band: column_of[band] for band in bands}, len(columns)


def band_columns(columns: Sequence[str]) -> list[str]:
    """The columns whose names show that they are bands. Ids and coordinates never are."""
    if extracted := [name for name in columns if _EXTRACTED.fullmatch(name.strip())]:
        return extracted
    found, codes = _named_for_wavelengths(columns), [name for name in columns if is_code(name)]
    if not any("rrs" in name.lower() for name in found):
        if len(codes) > len(found):  # one column called 2020 does not outweigh B2, B3 and B4
            found = codes
        elif len(found) < _SHORTEST_RUN:
            found = _only_long_run(columns) or found
    if not found:
        advice = "Name the bands with FEATURES, or give geometries and an INPUT raster."
        raise InputError(
            f"No column is plainly a band: the table has {listing(map(repr, columns), 20)}. "
            f"{header_advice(columns) or advice}"
        )
    wavelengths = _wavelengths(found)
    if len({wavelengths.get(name) or Band(0, name).key or name for name in found}) < len(found):
        raise InputError(
            f"Several columns are named for one wavelength or band: {listing(found, 20)}. "
            "Choose one set with FEATURES."
        )
    return found


def extracted_columns(columns: Sequence[str]) -> list[str]:
    """The band columns, if Extract spectra wrote the table."""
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
    """What `bands_of` returns, if all the columns have names that `column_names` gives."""
    matches = list(filter(None, (_EXTRACTED.fullmatch(name.strip()) for name in columns)))
    numbers = {int(match["number"]) for match in matches}
    if len(numbers) < len(columns) or min(numbers, default=0) < 1:
        return None
    if min(numbers) >= SHORTEST_NM and all(match["count"] is None for match in matches):
        return None
    column_of, truncated = {}, _maybe_truncated(columns)
    for column, match in zip(columns, matches, strict=True):
        name, nm = (match["name"] or "").strip("_"), match["nm"]
        wavelength = float(nm.lower().replace("p", ".")) if nm else wavelength_in(name)
        if column in truncated:  # band_10_B1 may have been band_10_B11
            name, wavelength = "", None
        column_of[Band(int(match["number"]), name, wavelength)] = column
    count = max(*numbers, *(int(match["count"] or 0) for match in matches))
    return dict(sorted(column_of.items(), key=lambda item: item[0].number)), count


def _maybe_truncated(names: Sequence[str]) -> set[str]:
    """The names that a shapefile may have shortened."""
    if max(len(name.encode()) for name in names) > _SHAPEFILE_BYTES:
        return set()
    return {name for name in names if len(name.encode()) == _SHAPEFILE_BYTES}


def _named_for_wavelengths(columns: Sequence[str]) -> list[str]:
    """Where some columns hold Rrs, the others count only if they name no quantity, as X443nm."""
    wavelengths = _wavelengths(columns)
    words = {name: set(re.findall("[a-z]+", name.lower())) for name in wavelengths}
    names = [name for name in words if not any(map(_OTHER_QUANTITY.fullmatch, words[name]))]
    rrs = {name: wavelengths[name] for name in names if "rrs" in name.lower()}
    bare = {name for name in names if "nm" in words[name] and words[name] <= _ANY_QUANTITY}
    further = {name for name in bare if wavelengths[name] not in rrs.values()}
    return [name for name in names if not rrs or name in rrs or name in further]


def _numbered_runs(columns: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each prefix, the columns that are that prefix and a number, with their numbers."""
    runs: dict[str, dict[str, int]] = {}
    for name in columns:
        if numbered := _NUMBERED.fullmatch(name.strip()):
            runs.setdefault(numbered[1].casefold(), {})[name] = int(numbered[2])
    return runs


def _only_long_run(columns: Sequence[str]) -> list[str]:
    """A run of numbered columns, such as x.1 to x.36, if the table has just one."""
    runs = _numbered_runs([name for name in columns if not _NAMELESS.fullmatch(name)])
    long_runs = [list(run) for run in runs.values() if len(run) >= _SHORTEST_RUN]
    if len(long_runs) != 1:
        return []
    # A shapefile turns insitu_rrs412, insitu_rrs443 … into insitu_rrs, insitu_r_1 …
    run, truncated = long_runs[0], _maybe_truncated(columns)
    if run[0] in truncated and any(name[:8] == run[0][:8] for name in truncated - set(run)):
        raise InputError(
            f"A shapefile has cut short the names {listing(run)}, so their wavelengths are lost. "
            "Save the table as a GeoPackage, or name the bands with FEATURES."
        )
    return run


def _wavelengths(columns: Sequence[str]) -> dict[str, float]:
    """The wavelength of each column that is named for one."""
    found = {name: wavelength_in(name) for name in columns}
    for prefix, run in _numbered_runs(columns).items():
        are_wavelengths = all(SHORTEST_NM <= number <= LONGEST_NM for number in run.values())
        if {1, SHORTEST_NM - 1} <= set(run.values()):  # x.1 to x.400 are only numbered
            found |= dict.fromkeys(run)
        elif are_wavelengths and prefix.strip(" _.") in ("b", "band"):
            found |= {name: float(number) for name, number in run.items()}
    return {name: wavelength for name, wavelength in found.items() if wavelength}


def in_words(field: str) -> str:
    """Turns `SecchiDepth_m` into "secchi depth m"."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[\W_]+", " ", field).lower().strip()
