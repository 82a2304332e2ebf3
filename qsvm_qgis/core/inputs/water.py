"""Telling water from land and cloud, with whichever bands a scene has."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.facts.units import FRACTION, REFLECTANCES, RRS, UNCALIBRATED, Unit
from qsvm_qgis.core.inputs.bands import Band, band_of_colour
from qsvm_qgis.core.inputs.numbers import HUGE

# The colours that may fill each role, the best first.
_ROLES = {
    "blue": ("blue", "coastal"),
    "green": ("green",),
    "red": ("red",),
    "edge": ("red edge",),
    "nir": ("near infrared", "far red edge"),
    "swir": ("shortwave infrared 1", "shortwave infrared 2", "1,240 nm"),
}

# Under 0.1% of GLORIA's lakes reflect this much in every band, and those are far from white.
_CLOUD, _WHITE = 0.12, 0.6
# Water absorbs all short-wave infrared, so it has only what glint and thin haze add.
_MOST_SWIR = 0.06
# Light scattered from the shore lifts dark water's near infrared a little above its other bands.
_SHORE_GLOW = 1.25
# Algal scum rises at the red edge as leaves do, but less far, and is dark in the short-wave
# infrared. GLORIA's densest has 1.8 times its 705 nm at 842 nm, and forest 3 to 4 times.
_SCUM_EDGE, _SCUM_NIR, _SCUM_SWIR = 2.0, 2.0, 0.25


def water_bands(bands: Sequence[Band]) -> dict[str, Band]:
    """The band for each role. Empty unless there is a green band and at least one other."""
    bands = [band for band in bands if band.wavelength and band.quantity in ("", *REFLECTANCES)]
    found: dict[str, Band] = {}
    for role, colours in _ROLES.items():
        for colour in colours:
            if band := band_of_colour(bands, colour):
                found.setdefault(role, band)
    return found if "green" in found and len(found) > 1 else {}


@dataclass(frozen=True)
class WaterTest:
    """`bands` are from `water_bands`, and `unit` is that of their values."""

    bands: dict[str, Band]
    unit: Unit = FRACTION

    @classmethod
    def in_likeliest(cls, bands: dict[str, Band], possible: Sequence[Unit]) -> "WaterTest":
        """Takes the unit with the lowest offset, because water is nearly black."""
        known = (unit for unit in possible if unit != UNCALIBRATED)
        return cls(bands, min(known, key=lambda unit: unit.offset, default=FRACTION))

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(band.number for band in self.bands.values())

    @property
    def sees_land(self) -> bool:
        """Without infrared, forest looks like a bloom and soil like a muddy river."""
        return "nir" in self.bands or "swir" in self.bands

    def is_water(self, bands: Iterable[np.ndarray]) -> np.ndarray:
        """(n,), from the scene's values (n,) for each role."""
        values = np.array(list(bands), np.float32)
        np.clip(values, -HUGE, HUGE, out=values)  # or a huge nodata value would overflow
        to_reflectance = math.pi if self.bands["green"].quantity == RRS else 1.0
        values *= np.float32(self.unit.scale * to_reflectance)
        values += np.float32(self.unit.offset)
        band = dict(zip(self.bands, values, strict=True))
        nir, swir = band.pop("nir", None), band.pop("swir", None)
        visible = values[: len(band)]  # the infrared roles come last
        peak, darkest = visible.max(axis=0), visible.min(axis=0)
        if nir is not None:
            darkest = np.minimum(darkest, nir)
        water = (darkest < _CLOUD) | (darkest < _WHITE * peak)
        scum = np.zeros(len(water), bool)
        if nir is not None:
            if swir is not None:
                scum = (swir < _SCUM_SWIR * nir) & (nir > peak)
            elif "edge" in band and "red" in band:
                scum = (band["edge"] > _SCUM_EDGE * band["red"]) & (nir < _SCUM_NIR * band["edge"])
            water &= scum | (nir <= peak * (1 if swir is None else _SHORE_GLOW))
        if swir is not None:
            water &= (swir < band["green"]) & (scum | (swir < _MOST_SWIR))
        return np.asarray(water)
