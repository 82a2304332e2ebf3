"""Real stations with spectra and a measured value, grouped as they should be held out."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks import data

_BLOCK_DEGREES = 10
LAKE_BANDS = (443, 490, 560, 665, 705, 740, 783, 842, 865)
# GLORIA's 842 nm is cut short, and its 865 nm missing, at over half of the stations. Water's
# infrared has one shape, so they follow from 783 nm: these are the medians at the other stations.
_OVER_783 = {842: 0.79, 865: 0.51}
# Valente's spectra end in the red. Beyond it, clear water's falls as at GLORIA's clearest stations.
_OVER_665 = {705: 0.65, 740: 0.22, 783: 0.2, 842: 0.16, 865: 0.11}
_TAIL_SPREAD = 0.2  # of their logarithms, so that one fixed ratio does not give these stations away
_WHEAT_BANDS = {"B02": 490, "B03": 560, "B04": 665, "B05": 705, "B06": 740, "B07": 783,
                "B8A": 865, "B11": 1610, "B12": 2190}  # fmt: skip


@dataclass(frozen=True)
class Stations:
    wavelengths: tuple[int, ...]
    spectra: np.ndarray
    values: np.ndarray
    groups: np.ndarray
    days: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Stations":
        days = None if self.days is None else self.days[rows]
        return Stations(
            self.wavelengths, self.spectra[rows], self.values[rows], self.groups[rows], days
        )

    def joined(self, other: "Stations") -> "Stations":
        """The two share no group."""
        return Stations(
            self.wavelengths,
            np.vstack([self.spectra, other.spectra]),
            np.concatenate([self.values, other.values]),
            np.concatenate([self.groups, other.groups + self.groups.max() + 1]),
        )


def gloria(wavelengths: Sequence[int], field: str = "chl") -> Stations:
    """By lake."""
    table = _columns("gloria/gloria.csv")
    rrs = {nm: _numbers(table[f"Rrs_{nm}"]) for nm in LAKE_BANDS}
    is_cut = np.isnan(rrs[865])
    for nm, ratio in _OVER_783.items():
        rrs[nm][is_cut] = ratio * rrs[783][is_cut]
    days = [moment[:10] for moment in table["Date_Time_UTC"]]
    spectra = [rrs[nm] for nm in wavelengths]
    return _stations(wavelengths, spectra, table[field], table["Site_name"], days)


def clear_sea(wavelengths: Sequence[int], below: float) -> Stations:
    """Valente's stations with under `below` mg/m³, at a lake's bands. Past 665 nm is simulated."""
    known = valente((443, 490, 560, 665))
    known = known[known.values < below]
    rrs = dict(zip(known.wavelengths, known.spectra.T, strict=True))
    fall = np.random.default_rng(0).lognormal(0, _TAIL_SPREAD, len(known.values))
    rrs |= {nm: ratio * fall * rrs[665] for nm, ratio in _OVER_665.items()}
    spectra = np.column_stack([rrs[nm] for nm in wavelengths])
    return replace(known, wavelengths=tuple(wavelengths), spectra=spectra)


def valente(wavelengths: Sequence[int], fields: Sequence[str] = ("Chla.1", "Chla.2")) -> Stations:
    """By blocks of 10°. A station's value is the first of `fields` that it has."""
    table = _columns("valente/valente.csv")
    values = [next(filter(None, row), "") for row in zip(*map(table.get, fields), strict=True)]
    north, east = (_numbers(table[name]) // _BLOCK_DEGREES for name in ("Lat", "Lon"))
    spectra = [table[f"X{nm}nm"] for nm in wavelengths]
    return _stations(wavelengths, spectra, values, north * 360 + east)


def seabam() -> Stations:
    spectra, values = data.seabam()
    return Stations(data.SEABAM_WAVELENGTHS, spectra, values, np.arange(len(values)))


def wheat(by: Sequence[str]) -> Stations:
    """Leaf area index, grouped `by` these columns."""
    table = _columns("wheat_lai/wheat_lai.csv")
    groups = ["/".join(row) for row in zip(*map(table.get, by), strict=True)]
    spectra = [table[name] for name in _WHEAT_BANDS]
    return _stations(list(_WHEAT_BANDS.values()), spectra, table["lai"], groups)


def _columns(name: str) -> dict[str, list[str]]:
    with data.path(name).open(encoding="utf-8") as file:
        return {column[0]: list(column[1:]) for column in zip(*csv.reader(file), strict=True)}


def _numbers(cells: Sequence[str]) -> np.ndarray:
    return np.array(["nan" if cell == "" else cell for cell in cells], float)


def _stations(wavelengths, bands, values, groups, days=None) -> Stations:
    spectra, values = np.column_stack([_numbers(cells) for cells in bands]), _numbers(values)
    whole = np.isfinite(spectra).all(axis=1) & np.isfinite(values)
    groups = np.unique(np.asarray(groups)[whole], return_inverse=True)[1]
    days = None if days is None else np.asarray(days)[whole]
    return Stations(tuple(wavelengths), spectra[whole], values[whole], groups, days)
