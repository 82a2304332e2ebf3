"""Tables of spectra: which columns are bands, and the numbers in them."""

import re
from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.bands import Band, is_sensor_band, wavelength_in
from qsvm_qgis.core.errors import InputError, listing

SAMPLE_ID = "sample_id"
MISSING_NUMBERS = (-999, -9999, -32767, -32768)
_MISSING_TEXT = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"))
_EXTRACTED = re.compile(
    r"band_(?P<number>\d+)(?:of(?P<count>\d+))?(?:_(?P<name>.*?))??(?:_(?P<nm>\d+(?:p\d+)?)nm)?",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(.*?\D)(\d+)")
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SHORTEST_SERIES = 4


def column_names(bands: Sequence[Band], source_bands: int) -> list[str]:
    """Names such as band_3_B4_665nm, from which `bands_of` reads the same bands back."""
    whole = max(band.number for band in bands) == source_bands
    names = []
    for band in bands:
        parts = [f"band_{band.number}" + ("" if whole else f"of{source_bands}")]
        if band.key:
            parts.append(re.sub(r"\W+", "_", band.name).strip("_"))
        if band.wavelength and band.wavelength != wavelength_in(parts[-1]):
            parts.append(f"{band.wavelength:g}nm".replace(".", "p"))
        names.append("_".join(parts))
    return names


def bands_of(columns: Sequence[str]) -> tuple[tuple[Band, ...], int]:
    """The band of each column, and how many bands their source had."""
    matches = [match for name in columns if (match := _EXTRACTED.fullmatch(name.strip()))]
    numbers = [int(match["number"]) for match in matches]
    if len(set(numbers)) < len(columns) or min(numbers, default=0) < 1 or max(numbers) > 299:
        names = [name.strip() for name in columns]
        bands = (Band(place, name, wavelength_in(name)) for place, name in enumerate(names, 1))
        return tuple(bands), len(columns)
    extracted = tuple(
        Band(
            number,
            match["name"] or "",
            float(match["nm"].replace("p", "."))
            if match["nm"]
            else wavelength_in(match["name"] or ""),
        )
        for number, match in zip(numbers, matches, strict=True)
    )
    return extracted, max(*numbers, *(int(match["count"] or 0) for match in matches))


def band_columns(columns: Sequence[str]) -> list[str]:
    """The columns that are plainly bands; never ids or coordinates."""
    if extracted := [name for name in columns if _EXTRACTED.fullmatch(name.strip())]:
        return extracted
    spectral = [name for name in columns if wavelength_in(name)]
    spectral = [name for name in spectral if "rrs" in name.lower()] or spectral
    if len({wavelength_in(name) for name in spectral}) < len(spectral):
        raise InputError(
            f"Several columns are named for one wavelength: {listing(spectral, 20)}. "
            "Choose one set with FEATURES."
        )
    if found := spectral or [name for name in columns if is_sensor_band(name)] or _series(columns):
        return found
    raise InputError(
        f"No column is plainly a band: the table has {listing(map(repr, columns), 20)}. Name the "
        "bands with FEATURES, or give geometries and an INPUT raster."
    )


def _series(columns: Sequence[str]) -> list[str]:
    """The one run of numbered columns, such as x.1 to x.36, if there is just one."""
    runs: dict[str, list[str]] = {}
    for name in columns:
        if numbered := _NUMBERED.fullmatch(name.strip()):
            runs.setdefault(numbered[1].casefold(), []).append(name)
    runs.pop("field_", None)  # GDAL's names for the columns of a table without a header
    long = [names for names in runs.values() if len(names) >= _SHORTEST_SERIES]
    return long[0] if len(long) == 1 else []


def numbers(column: str, cells: Sequence[object]) -> np.ndarray:
    """A column's values as floats, with NaN for empty cells and for fill values such as −999."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    parsed = _parse(column, sorted(texts))
    values = np.array([parsed[cell] if isinstance(cell, str) else cell for cell in cells], float)
    values[np.isin(values, MISSING_NUMBERS) | ~(np.abs(values) < 1e30)] = np.nan
    return values


def _parse(column: str, cells: list[str]) -> dict[str, float]:
    texts = {cell: cell.strip().replace("−", "-") for cell in cells}
    present = [text for text in texts.values() if text.casefold() not in _MISSING_TEXT]
    for text in present:
        if not _NUMBER.fullmatch(text):
            raise InputError(f"The column {column!r} holds {text!r}, which is not a number.")
    commas = [text for text in present if "," in text]
    doubtful = [text for text in commas if _COULD_BE_THOUSANDS.fullmatch(text)]
    if doubtful and (len(doubtful) == len(commas) or any("." in text for text in present)):
        raise InputError(
            f"The column {column!r} holds {doubtful[0]!r}, whose comma could mark decimals or "
            "thousands. Save the table with decimal points and no thousands separators."
        )
    return {
        cell: np.nan if text.casefold() in _MISSING_TEXT else float(text.replace(",", "."))
        for cell, text in texts.items()
    }
