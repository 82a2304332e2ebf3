"""What is particular to chlorophyll: NASA's OCx band ratio, and the bands that show it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.defaults import WAVELENGTH_TOLERANCE_NM
from qsvm_qgis.core.inputs.bands import nearest_band
from qsvm_qgis.core.stored import Sizes, require

# Sensor: (blue wavelengths, green wavelength, a0 … a4), NASA's coefficients.
_OCX = {
    "SeaWiFS": ((443, 490, 510), 555, (0.32814, -3.20725, 3.22969, -1.36769, -0.81739)),
    "OLCI": ((443, 490, 510), 560, (0.4254, -3.21679, 2.86907, -0.62628, -1.09333)),
    "MODIS-Aqua": ((443, 488), 547, (0.26294, -2.64669, 1.28364, 1.08209, -1.76828)),
    "VIIRS-SNPP": ((443, 486), 551, (0.23548, -2.63001, 1.65498, 0.16117, -1.37247)),
    "Landsat 8": ((443, 482), 561, (0.2412, -2.0546, 1.1776, -0.5538, -0.4570)),
}
_OCX_RATIOS = (0.21, 30.0)  # the blue-to-green ratios for which NASA defines it
_GREEN_NM = 555  # where water reflects well and chlorophyll absorbs least
# Chlorophyll absorbs in the first range, and a bloom's reflectance peaks in the second.
_RED_NM, _RED_EDGE_NM = (650, 685), (695, 720)
_LEAST_FOR_RED_EDGE = 2.0  # mg/m³; below about this the red edge shows nothing
_RED_CENTRE_NM, _RED_EDGE_CENTRE_NM = 665, 705  # those of Sentinel-2, for which NDCI is usual


@dataclass(frozen=True)
class Ocx:
    """`blue` and `green` are indices among a model's bands."""

    sensor: str
    blue: tuple[int, ...]
    green: int
    coefficients: tuple[float, ...]

    def check(self, sizes: Sizes) -> None:
        """OCx is a quartic in the largest of up to five ratios."""
        require(0 < len(self.blue) <= 5 and len(self.coefficients) == 5, "OCx")
        require(sizes.has_bands(*self.blue, self.green), "OCx bands")

    def log_chlorophyll(self, spectra: np.ndarray) -> np.ndarray:
        """The natural logarithm of mg/m³, for spectra (n, bands)."""
        power = np.polynomial.polynomial.polyval(self.log_ratio(spectra), self.coefficients)
        return power * np.log(10)

    def log_ratio(self, spectra: np.ndarray) -> np.ndarray:
        """(n,): the polynomial's variable, log10 of the brightest blue band over the green."""
        ratio = spectra[:, list(self.blue)].max(axis=1) / spectra[:, self.green].astype(float)
        return np.log10(np.clip(ratio, *_OCX_RATIOS))


@dataclass(frozen=True)
class RedEdge:
    """`red` and `edge` are indices among a model's bands."""

    red: int
    edge: int

    def check(self, sizes: Sizes) -> None:
        require(sizes.has_bands(self.red, self.edge), "red edge")

    def ndci(self, spectra: np.ndarray) -> np.ndarray:
        """(n,): the normalised difference chlorophyll index, from −1 to 1."""
        red, edge = spectra[:, self.red].astype(float), spectra[:, self.edge]
        return (edge - red) / np.maximum(abs(edge) + abs(red), np.finfo(float).tiny)


def shows_red_edge(chlorophyll: np.ndarray) -> bool:
    return bool(np.median(chlorophyll) >= _LEAST_FOR_RED_EDGE)


def find_red_edge(wavelengths: Sequence[float | None]) -> RedEdge | None:
    red = nearest_band(wavelengths, _RED_CENTRE_NM, _RED_NM)
    edge = nearest_band(wavelengths, _RED_EDGE_CENTRE_NM, _RED_EDGE_NM)
    return None if red is None or edge is None else RedEdge(red, edge)


def find_ocx(wavelengths: Sequence[float | None]) -> Ocx | None:
    """The OCx with the most bands that these wavelengths allow. The nearest bands break a tie."""
    known = np.array([wavelength or np.inf for wavelength in wavelengths])
    ranks = {}
    for sensor, (blue, green, coefficients) in _OCX.items():
        gaps = np.abs(known - np.array([*blue, green])[:, None])
        indices, gaps = gaps.argmin(axis=1).tolist(), gaps.min(axis=1)
        if gaps.max() <= WAVELENGTH_TOLERANCE_NM and len(set(indices)) == len(indices):
            ocx = Ocx(sensor, tuple(indices[:-1]), indices[-1], coefficients)
            ranks[ocx] = -len(blue), gaps.sum()
    return min(ranks, key=lambda ocx: ranks[ocx], default=None)


def reference_band(spectra: np.ndarray, wavelengths: Sequence[float | None]) -> int:
    """The band to divide by: the green one, or else the one that stays farthest from zero."""
    if ocx := find_ocx(wavelengths):
        return ocx.green
    if all(wavelengths):
        return int(np.abs(np.array(wavelengths, float) - _GREEN_NM).argmin())
    lower, middle = np.percentile(spectra, [5, 50], axis=0)
    return int(np.argmax(lower / np.where(middle > 0, middle, np.inf)))
