"""The record of a band, and the colours that bands are known by."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from qsvm_qgis.core.facts.bandnames import LONGEST_NM, read_name
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.units import (
    ANY_REFLECTANCE,
    ANY_SCALE,
    SURFACE_QUANTITIES,
    TEMPERATURE,
    Unit,
)


class Colour(NamedTuple):
    """The ideal wavelength, the least and the most in nm, and the names that say the same."""

    ideal: float
    least: float
    most: float
    names: tuple[str, ...] = ()


COLOURS = {
    "coastal": Colour(443, 435, 449, ("coastal", "coastalblue")),
    "blue": Colour(480, 449, 515, ("blue",)),
    "green": Colour(560, 530, 590, ("green",)),
    "red": Colour(665, 615, 690, ("red",)),
    "red edge": Colour(705, 695, 734, ("rededge", "rededge1")),
    "far red edge": Colour(745, 734, 757, ("rededge2",)),
    "near infrared": Colour(842, 770, 900, ("nir", "nir08", "broadnir")),
    "1,240 nm": Colour(1240, 1220, 1260),
    "shortwave infrared 1": Colour(1610, 1550, 1750, ("swir1", "swir16", "swir")),
    "shortwave infrared 2": Colour(2200, 2080, 2350, ("swir2", "swir22")),
}
PANCHROMATIC = "panchromatic"
_WIDEST_COLOUR_NM, _LAST_VISIBLE_NM = 150, 770


@dataclass(frozen=True)
class Band:
    """What is known of one band. Every fact but the number may be unknown, and is then empty.

    The name is read when the record is made, and gives only the facts that are not stated.

    number: counts from 1 in the band's source
    wavelength, width: the centre and the full width at half maximum, in nm
    quantity: one of those in `units`
    date: as `Period.text`
    quality: whether it describes the other bands, as a cloud mask does, and not the ground
    bad: whether its file marks it as unusable, as ENVI's bad-band list does
    units: those that its values may be in. A model does not keep them, nor the fields after them
    is_composite: whether Stack dates made it, so that it may hold filled values
    clear_share: in a series, the share of its values that were seen far from any cloud
    """

    number: int
    name: str = ""
    wavelength: float | None = None
    width: float | None = None
    sensor: str = ""
    quantity: str = ""
    date: str = ""
    quality: bool = False
    bad: bool = False
    units: tuple[Unit, ...] = field(default=ANY_SCALE, compare=False, repr=False)
    is_composite: bool = field(default=False, compare=False, repr=False)
    clear_share: float | None = field(default=None, compare=False, repr=False)
    # As in `BandName`, and the one of `COLOURS` that it is.
    key: str = field(init=False, compare=False, repr=False)
    subject: str = field(init=False, compare=False, repr=False)
    code: str = field(init=False, compare=False, repr=False)
    undated: str = field(init=False, compare=False, repr=False)
    when: str = field(init=False, compare=False, repr=False)
    period: Period | None = field(init=False, compare=False, repr=False)
    colour: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        facts = read_name(self.name)._asdict()
        named, stated = facts["period"], split_time(self.date)[1]
        # Stack dates names a band for its period in any year, as "B4 Jun" from 1 June.
        is_period = named and not named.has_year and named.first_day[4:] == self.date[4:10]
        facts["is_composite"] = self.is_composite or bool(is_period and facts["undated"])
        if stated and not (named and named.text == stated.text):  # the name may add the hour
            facts["period"] = stated
        if facts["period"] and facts["period"].is_day and not facts["is_composite"]:
            facts["when"] = facts["period"].first_day
        facts["quantity"] = self.quantity or facts["quantity"]
        if not facts["quantity"] and self.sensor and 0 < (self.wavelength or 0) < LONGEST_NM:
            facts["quantity"] = ANY_REFLECTANCE
        facts["colour"] = _colour(self.wavelength, self.width, facts["subject"])
        vars(self).update(facts)

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        return f"{self.wavelength:g} nm" if self.wavelength else f"band {self.number}"

    @property
    def is_feature(self) -> bool:
        """Whether a model learns from it by default. Landsat's temperature has gaps of its own."""
        return not (self.quality or self.bad or self.quantity == TEMPERATURE)

    @property
    def is_spectral(self) -> bool:
        return bool(self.wavelength or self.code or self.colour)


def band_of_colour(bands: Sequence[Band], colour: str) -> Band | None:
    """The usable band nearest to that colour's ideal: at the surface, if there is a choice."""
    ideal = COLOURS[colour].ideal
    return min(
        (band for band in bands if band.colour == colour and band.is_feature),
        key=lambda band: (
            band.quantity not in SURFACE_QUANTITIES,
            abs((band.wavelength or ideal) - ideal),
        ),
        default=None,
    )


def nearest_band(
    wavelengths: Sequence[float | None], centre: float, span: Sequence[float]
) -> int | None:
    """The index of the wavelength within `span` that is nearest to `centre`."""
    inside = [
        (abs(wavelength - centre), index)
        for index, wavelength in enumerate(wavelengths)
        if wavelength and span[0] <= wavelength <= span[1]
    ]
    return min(inside)[1] if inside else None


def _colour(wavelength: float | None, width: float | None, subject: str) -> str:
    if wavelength and wavelength < _LAST_VISIBLE_NM and (width or 0) > _WIDEST_COLOUR_NM:
        return PANCHROMATIC
    for name, colour in COLOURS.items():
        if colour.least <= wavelength <= colour.most if wavelength else subject in colour.names:
            return name
    return ""
