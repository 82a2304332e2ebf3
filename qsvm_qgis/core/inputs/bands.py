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
    """The ideal, least and greatest wavelength in nm, and the band names that mean this colour."""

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
    """What is known about one band. Any field but `number` may be unknown, and is then empty.

    Facts that are not given are read from the name, where it has them.

    number: counts from 1 in the band's source
    wavelength, width: the centre and the full width at half maximum, in nm
    quantity: one of the constants in `facts.units`
    date: in the form of `Period.text`
    quality: whether it describes the other bands, as a cloud mask does, and not the ground
    bad: whether its file marks it as unusable, as ENVI's bad-band list does
    units: the units that its values may be in. A model file keeps only the fields before this one
    is_composite: whether Stack dates made it, so that it may hold filled values
    clear_share: in a series, the share of its values that were observed far from any cloud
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
    # The parts of the name, which `BandName` explains, and the band's key in `COLOURS`.
    key: str = field(init=False, compare=False, repr=False)
    subject: str = field(init=False, compare=False, repr=False)
    code: str = field(init=False, compare=False, repr=False)
    undated: str = field(init=False, compare=False, repr=False)
    when: str = field(init=False, compare=False, repr=False)
    period: Period | None = field(init=False, compare=False, repr=False)
    colour: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        name = read_name(self.name)
        period, when, is_composite = name.period, name.when, self.is_composite
        # Stack dates names a band for its period without the year: "B4 Jun" starts on 1 June.
        if period and not period.has_year and name.undated:
            is_composite |= period.first_day[4:] == self.date[4:10]
        stated = split_time(self.date)[1]
        if stated and not (period and period.text == stated.text):  # the name may add the hour
            period = stated
        if period and period.is_day and not is_composite:
            when = period.first_day
        quantity = self.quantity or name.quantity
        if not quantity and self.sensor and 0 < (self.wavelength or 0) < LONGEST_NM:
            quantity = ANY_REFLECTANCE
        colour = _colour(self.wavelength, self.width, name.subject)
        # The class is frozen, so its fields cannot be assigned.
        vars(self).update(name._asdict(), period=period, when=when, quantity=quantity)
        vars(self).update(is_composite=is_composite, colour=colour)

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        return f"{self.wavelength:g} nm" if self.wavelength else f"band {self.number}"

    @property
    def is_feature(self) -> bool:
        """Whether a model uses it by default. Landsat's temperature has too many gaps."""
        return not (self.quality or self.bad or self.quantity == TEMPERATURE)

    @property
    def is_spectral(self) -> bool:
        return bool(self.wavelength or self.code or self.colour)


def band_of_colour(bands: Sequence[Band], colour: str) -> Band | None:
    """The usable band nearest to that colour's ideal. Surface reflectance is preferred."""
    ideal = COLOURS[colour].ideal

    def rank(band: Band) -> tuple[bool, float]:
        return band.quantity not in SURFACE_QUANTITIES, abs((band.wavelength or ideal) - ideal)

    return min((b for b in bands if b.colour == colour and b.is_feature), key=rank, default=None)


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
    if not wavelength:
        return next((name for name, colour in COLOURS.items() if subject in colour.names), "")
    if wavelength < _LAST_VISIBLE_NM and (width or 0) > _WIDEST_COLOUR_NM:
        return PANCHROMATIC
    return next((name for name, c in COLOURS.items() if c.least <= wavelength <= c.most), "")
