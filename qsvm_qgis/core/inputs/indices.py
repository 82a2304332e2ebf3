"""Spectral indices, whose bands are found by wavelength."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.units import FRACTION, INDEX, RADIANCE, why_unknown
from qsvm_qgis.core.inputs.bands import COLOURS, Band, band_of_colour

_BLUE, _GREEN, _RED, _EDGE, _NIR = "blue", "green", "red", "red edge", "near infrared"
_SWIR_1, _SWIR_2 = "shortwave infrared 1", "shortwave infrared 2"


def _normalised_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Dark water can be slightly negative, which would throw the ratio far beyond ±1.
    first, second = np.maximum(first, 0), np.maximum(second, 0)
    return np.asarray((first - second) / np.maximum(first + second, np.finfo(np.float32).tiny))


def _evi(nir: np.ndarray, red: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Huete et al. 2002. Over snow and cloud its divisor passes zero, so it is kept within ±1."""
    divisor = np.maximum(nir + 6 * red - 7.5 * blue + 1, np.finfo(np.float32).eps)
    return np.asarray(np.clip(2.5 * (nir - red) / divisor, -1, 1))


def _savi(nir: np.ndarray, red: np.ndarray) -> np.ndarray:
    """Huete 1988, with L = 0.5."""
    return np.asarray(1.5 * (nir - red) / (np.maximum(nir + red, 0) + 0.5))


# The colours of each index, in the order of its formula's arguments.
_COLOURS_OF = {
    "NDVI": (_NIR, _RED),
    "NDWI": (_GREEN, _NIR),
    "MNDWI": (_GREEN, _SWIR_1),
    "NDMI": (_NIR, _SWIR_1),
    "NBR": (_NIR, _SWIR_2),
    "NDBI": (_SWIR_1, _NIR),
    "NDRE": (_NIR, _EDGE),
    "NDCI": (_EDGE, _RED),
    "EVI": (_NIR, _RED, _BLUE),
    "SAVI": (_NIR, _RED),
}
# These add constants, so they need reflectance. The others are ratios, which hold at any scale.
_OWN_FORMULAS: dict[str, Callable[..., np.ndarray]] = {"EVI": _evi, "SAVI": _savi}
INDEX_NAMES = tuple(_COLOURS_OF)


@dataclass(frozen=True)
class Index:
    """The index's own `band`, and the `positions` (from 0) of the bands that it is made from."""

    band: Band
    positions: tuple[int, ...]

    def of(self, *used: np.ndarray) -> np.ndarray:
        """Float32 (...) from the scaled values (...) of the bands at `positions`. NaN stays NaN."""
        formula = _OWN_FORMULAS.get(self.band.name, _normalised_difference)
        return formula(*(np.asarray(plane, np.float32) for plane in used))


def find_indices(names: Sequence[str], bands: Sequence[Band]) -> list[Index]:
    """The named indices of one scene's bands, which must have been calibrated."""
    indices = []
    for name in dict.fromkeys(name.upper() for name in names):
        if name not in INDEX_NAMES:
            raise InputError(f"There is no index {name!r}. There are {listing(INDEX_NAMES)}.")
        used = [_band(name, colour, bands) for colour in _COLOURS_OF[name]]
        _require_unit(name, used)
        record = Band(0, name, quantity=INDEX, date=used[0].date, units=(FRACTION,))
        indices.append(Index(record, tuple(map(bands.index, used))))
    return indices


def _band(index: str, colour: str, bands: Sequence[Band]) -> Band:
    if found := band_of_colour(bands, colour):
        return found
    _, least, most, names = COLOURS[colour]
    message = (
        f"{index} needs a {colour} band, at {least} to {most} nm, and none of "
        f"{listing((band.label for band in bands), 20)} is known to be one."
    )
    if not any(band.wavelength for band in bands):
        message += f" Set SENSOR, or use BAND_NAMES to name the band {names[0]}."
    raise InputError(message)


def _require_unit(index: str, used: Sequence[Band]) -> None:
    labels = listing(band.label for band in used)
    if any(band.quantity == RADIANCE for band in used):
        raise InputError(
            f"{index} needs reflectance, and {labels} hold radiance. Keep the download's metadata "
            "file with its bands."
        )
    for band in used:
        if advice := why_unknown(band.units):
            raise InputError(f"{index} needs to know the unit of {labels}. {advice}")
    if not set(used[0].units).intersection(*(band.units for band in used)):
        raise InputError(f"{index} needs {labels} in one unit. Stack each with its SCALE first.")
    if index in _OWN_FORMULAS and FRACTION not in used[0].units:
        raise InputError(
            f"{index} needs reflectance from 0 to 1, and {labels} hold digital numbers. Set "
            "SCALE, or choose NDVI, which holds in any unit."
        )
