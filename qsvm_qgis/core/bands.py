"""What a band is called, and which band of a scene stands for which band of a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from qsvm_qgis.core.choices import WAVELENGTH_TOLERANCE_NM
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.progress import Progress

_NUMBER = r"(?<![\d.])(\d{3,4}(?:[.,]\d+)?)"
_WITH_UNIT = re.compile(_NUMBER + r"[ _]?(?:nm|nanomet)", re.IGNORECASE)
_WITH_QUANTITY = re.compile(
    r"(?:(?:.*[^a-z])?(?:rrs|rho[a-z]?|rho_[a-z]|rw|nlw|lwn|refl?|reflectance|sr|wl)|[rx]?)"
    + r"[ _.(\[]*"
    + _NUMBER
    + r"[)\]]?(?: ?[(\[].*[)\]])?",
    re.IGNORECASE,
)
_SENSOR_BAND = re.compile(r"(?:(?:sr|st|toa)_)?b0?(\d{1,2}a?)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?:band|layer|channel)?[ _.]*\d{0,3}", re.IGNORECASE)
_SHORTEST_NM, _LONGEST_NM = 300, 2600


@dataclass(frozen=True)
class Band:
    """`number` counts from 1 in the band's source; `wavelength` is in nm."""

    number: int
    name: str = ""
    wavelength: float | None = None

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        return f"{self.wavelength:g} nm" if self.wavelength else f"band {self.number}"

    @property
    def key(self) -> str:
        """The name as it is compared: "B02" and "SR_B2" are both "b2"; "Band 2" says nothing."""
        name = self.name.strip()
        if sensor_band := _SENSOR_BAND.fullmatch(name):
            return "b" + sensor_band[1].lower()
        if _PLACEHOLDER.fullmatch(name):
            return ""
        return re.sub(r"[\W_]+", "", name).casefold()


def wavelength_in(name: str) -> float | None:
    """The wavelength that a name such as Rrs443, rrs_443, X443nm or "B2 (490 nm)" gives."""
    match = _WITH_UNIT.search(name) or _WITH_QUANTITY.fullmatch(name.strip())
    if not match:
        return None
    wavelength = float(match[1].replace(",", "."))
    return wavelength if _SHORTEST_NM <= wavelength <= _LONGEST_NM else None


def is_sensor_band(name: str) -> bool:
    return bool(_SENSOR_BAND.fullmatch(name.strip()))


def atmospheric(bands: Sequence[Band]) -> list[Band]:
    """Sentinel-2's B1, B9 and B10, which see the air and not the ground."""
    keys = {band.key for band in bands}
    is_sentinel_2 = "b8a" in keys or ({"b11", "b12", "b8"} <= keys and len(bands) <= 13)
    return [band for band in bands if is_sentinel_2 and band.key in ("b1", "b9", "b10")]


def choose_bands(
    bands: Sequence[Band], wanted: Sequence[str], has_classes: bool, progress: Progress
) -> tuple[Band, ...]:
    """The bands named by number, range or name; by default all but the atmospheric ones."""
    if not wanted:
        left_out = atmospheric(bands) if has_classes else []
        if left_out:
            names = listing(band.label for band in left_out)
            progress.info(f"Leaving out the atmospheric bands {names}. BANDS overrides this.")
        return tuple(band for band in bands if band not in left_out)
    chosen = {band for item in wanted for band in bands_named(bands, item)}
    return tuple(band for band in bands if band in chosen)


def bands_named(bands: Sequence[Band], item: str) -> list[Band]:
    """The bands that "3", "2-7" or "B8A" stands for."""
    if span := re.fullmatch(r"(\d{1,4})(?:\s*-\s*(\d{1,4}))?", item):
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1)
        found = [band for band in bands if band.number in numbers]
        if found and len(found) == len(numbers):
            return found
    if found := [band for band in bands if band.key and band.key == Band(0, item).key]:
        return found
    raise InputError(
        f"There is no band {item!r}. The input has {len(bands)}: "
        f"{listing((band.label for band in bands), 20)}."
    )


def pair_bands(
    wanted: Sequence[Band], offered: Sequence[Band], tolerance: float = WAVELENGTH_TOLERANCE_NM
) -> list[Band | None] | None:
    """Each wanted band's partner by wavelength or name; None if the two sides share neither."""
    by_name = _pair_by_name(wanted, offered)
    by_wavelength = _pair_by_wavelength(wanted, offered, tolerance)
    if by_wavelength is None:
        return by_name
    # Landsat's B5 is not Sentinel-2's, so names decide only where a wavelength is unknown.
    return [
        partner or (named if named and None in (band.wavelength, named.wavelength) else None)
        for band, partner, named in zip(
            wanted, by_wavelength, by_name or [None] * len(wanted), strict=True
        )
    ]


def match_bands(
    wanted: Sequence[Band],
    source_count: int,
    offered: Sequence[Band],
    tolerance: float = WAVELENGTH_TOLERANCE_NM,
) -> list[Band]:
    """The offered band for each of a model's, which came from a source of `source_count` bands."""
    partners = pair_bands(wanted, offered, tolerance)
    if partners is not None:
        missing = [band.label for band, found in zip(wanted, partners, strict=True) if not found]
        if missing:
            raise InputError(
                f"The model needs {listing(missing)}, which the input lacks: it has "
                f"{listing((band.label for band in offered), 20)}. Wavelengths match within "
                f"{tolerance:g} nm; BAND_ORDER pairs the bands by hand."
            )
        return [partner for partner in partners if partner]
    if len(offered) == source_count:
        return [offered[band.number - 1] for band in wanted]
    raise InputError(
        f"The model was trained on a source with {source_count} bands, but the input has "
        f"{len(offered)}, and they share no band names or wavelengths. Name the bands, or pair "
        "them by hand with BAND_ORDER."
    )


def _pair_by_name(wanted: Sequence[Band], offered: Sequence[Band]) -> list[Band | None] | None:
    named = [band for band in offered if band.key]
    by_key = {band.key: band for band in named}
    keys = [band.key for band in wanted if band.key]
    if len(by_key) < len(named) or len(set(keys)) < len(keys) or not by_key.keys() & set(keys):
        return None
    unnamed = {band.number: band for band in offered if not band.key}
    return [by_key.get(band.key) if band.key else unnamed.get(band.number) for band in wanted]


def _pair_by_wavelength(
    wanted: Sequence[Band], offered: Sequence[Band], tolerance: float
) -> list[Band | None] | None:
    ours = [(band.wavelength, index) for index, band in enumerate(wanted) if band.wavelength]
    theirs = [(band.wavelength, index) for index, band in enumerate(offered) if band.wavelength]
    if any(not side or len(dict(side)) < len(side) for side in (ours, theirs)):
        return None
    partners: list[Band | None] = [None] * len(wanted)
    taken = set()
    near = ((abs(a - b), i, j) for a, i in ours for b, j in theirs if abs(a - b) <= tolerance)
    for _, index, candidate in sorted(near):
        if partners[index] is None and candidate not in taken:
            partners[index] = offered[candidate]
            taken.add(candidate)
    return partners
