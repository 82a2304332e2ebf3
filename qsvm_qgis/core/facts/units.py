"""What a band's values measure, and how they become reflectance.

A file seldom states its unit. So a band lists the units that its file and product allow, and a
sample of its values rules some of them out. The unit is known when exactly one is left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

# Water reflectance is π·Rrs. Plain reflectance is at the surface, of land or water.
RRS, WATER_REFLECTANCE, REFLECTANCE = "Rrs", "water reflectance", "reflectance"
NORMALISED_REFLECTANCE = "normalised water reflectance"
SURFACE_QUANTITIES = (RRS, WATER_REFLECTANCE, NORMALISED_REFLECTANCE, REFLECTANCE)
TOA_REFLECTANCE = "TOA reflectance"
ANY_REFLECTANCE = "surface or TOA reflectance"  # it may be atmospherically corrected or not
REFLECTANCES = (*SURFACE_QUANTITIES, TOA_REFLECTANCE, ANY_REFLECTANCE)
SURFACE_ADVICE = "Level 1 data need an atmospheric correction first, such as ACOLITE's."
RADIANCE, TEMPERATURE, INDEX, TERRAIN = "radiance", "temperature", "index", "terrain"


@dataclass(frozen=True)
class Unit:
    """quantity = value × scale + offset.

    source: what states the unit, for the log. A stated unit is used unless the values rule it out
    darkest: in this unit, hardly any pixel of a real scene has a lower quantity
    """

    scale: float = 1.0
    offset: float = 0.0
    source: str = field(default="", compare=False)
    darkest: float = field(default=-math.inf, compare=False)


FRACTION, PERCENT, TEN_THOUSANDTHS = Unit(), Unit(0.01), Unit(1e-4)
# Sentinel-2's values since 2022. Some sources take the offset off, and their files do not say so.
FRACTION_WITH_OFFSET = Unit(1.0, -0.1, darkest=-0.02)
TEN_THOUSANDTHS_WITH_OFFSET = Unit(1e-4, -0.1, darkest=-0.02)
WITH_OFFSET = (FRACTION_WITH_OFFSET, TEN_THOUSANDTHS_WITH_OFFSET)
# USGS's, for every scene of Collection 2. Its dark water can lie well below zero.
LANDSAT_COUNTS = Unit(2.75e-5, -0.2, darkest=-0.06)
UNCALIBRATED = Unit(0.0)  # counts whose scale and offset stand in a file that is missing
ANY_SCALE = (FRACTION, PERCENT, TEN_THOUSANDTHS)

_OUTLIERS = 0.01  # the share of the pixels that may be faulty
_BRIGHTEST = 2  # no surface reflects twice the light that it gets
_BLUE_NM, _VISIBLE_NM = 500, 700
# The darker quarter of a scene reflects under 20% of visible light, and the blackest water 0.2%.
_PERCENT_UNDER = 20
# The least that a clear sky scatters back at 490 nm. It falls with the wavelength's fourth power.
_RAYLEIGH, _RAYLEIGH_NM, _LONGEST_RAYLEIGH_NM = 0.045, 490, 600

# For each band, its wavelength and some of its values.
Sample = Sequence[tuple[float | None, np.ndarray]]


def possible_units(units: Sequence[Unit], sample: Sample) -> tuple[Unit, ...]:
    """Those of `units` in which the sample could be reflectance. A stated one wins."""
    sample = _without_fill(sample)
    if not sample:
        return tuple(units)
    is_fraction = max(np.quantile(values, 1 - _OUTLIERS) for _, values in sample) < _BRIGHTEST
    left = [unit for unit in units if len(units) == 1 or (unit.scale == 1) == is_fraction]
    if PERCENT in left:
        left = [PERCENT] if _is_percent(sample) else [unit for unit in left if unit != PERCENT]
    # Atmospheric correction often leaves blue far below zero.
    beyond_blue = [values for nm, values in sample if not nm or nm >= _BLUE_NM]
    darkest = min((np.quantile(values, _OUTLIERS) for values in beyond_blue), default=math.inf)
    left = [unit for unit in left if darkest * unit.scale + unit.offset >= unit.darkest]
    stated = [unit for unit in left if unit.source]
    return tuple(stated[:1] or left)


def why_unknown(units: Sequence[Unit]) -> str:
    """Advice for a band that could be in any of these units, or "" if its zero point is known."""
    if not units:
        return (
            "In the stated unit the values cannot be reflectance. If you changed the files, give "
            "their SCALE and OFFSET in Stack bands: value = stored × SCALE + OFFSET."
        )
    if UNCALIBRATED in units:
        return (
            "They are counts of an unknown scale and offset. Keep the download's metadata file "
            "with its bands, or set SCALE and OFFSET in Stack bands. OFFSET=0 takes them as they "
            "are."
        )
    if LANDSAT_COUNTS in units:
        return (
            "They look like Landsat's counts. For Level 2, set SCALE=0.0000275 and OFFSET=-0.2 in "
            "Stack bands. For Level 1, stack the download with its MTL file."
        )
    if any(unit.offset for unit in units):
        return (
            "Since 2022 Sentinel-2 adds 1,000 to its values, and only some sources take that off. "
            "Look at water or shade: if it is near 1,000 or 0.1, the offset was not taken off. In "
            "Stack bands, then set OFFSET=-0.1, and otherwise OFFSET=0. For values in the "
            "thousands, set SCALE=0.0001 too."
        )
    return ""


def could_be_toa(unit: Unit, sample: Sample) -> bool:
    """At the top of the atmosphere, no ground looks darker than the light that the sky scatters."""
    above_sky = []
    for nm, values in _without_fill(sample):
        if nm and nm < _LONGEST_RAYLEIGH_NM:
            darkest = np.quantile(values, _OUTLIERS) * unit.scale + unit.offset
            above_sky.append(darkest >= _RAYLEIGH * (_RAYLEIGH_NM / nm) ** 4)
    return bool(above_sky) and all(above_sky)


def _without_fill(sample: Sample) -> Sample:
    """Many downloads have a border of zeros that they do not declare."""
    kept = [(nm, values[np.isfinite(values) & (values != 0)]) for nm, values in sample]
    return [(nm, values) for nm, values in kept if values.size]


def _is_percent(sample: Sample) -> bool:
    visible = [values for nm, values in sample if not nm or nm < _VISIBLE_NM]
    has_fractions = any(np.any(values % 1) for _, values in sample)
    return has_fractions and all(np.quantile(values, 0.25) < _PERCENT_UNDER for values in visible)
