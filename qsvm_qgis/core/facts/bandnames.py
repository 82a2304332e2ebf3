"""Reading a band's code, wavelength, quantity and date from its name."""

import re
from functools import lru_cache
from typing import NamedTuple

from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.nametimes import LONGEST_NAME, split_time
from qsvm_qgis.core.facts.periods import Period

# R writes Rrs(443) as Rrs.443. and 443 nm as X443.nm; a dot or a p may mark the decimals.
_NUMBER = r"(?<!\d)(?<!\d\.)(\d{3,4}(?:[.,p]\d+|_\d(?=[ _.]?nm))?)"
_WITH_UNIT = re.compile(_NUMBER + r"[ _.]?(?:nm|nanomet)", re.IGNORECASE)
_WITH_QUANTITY = re.compile(
    r"(?:(?:.*[^a-z])?(?:rrs|rho_?[a-z]?|rtoa|rw|nlw|lwn|refl?|reflectance|sr|wl)|[rx]?)"
    + r"[ _.(\[-]*"
    + _NUMBER
    + r"[)\].]?(?: ?[(\[].*[)\]])?",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?:(?:sr|st|toa|bt)_)?b0?(\d{1,2}a?)", re.IGNORECASE)
_CODE_WITHIN = re.compile(r"(?<![a-z\d])b0?(\d{1,2}a?)(?![a-z\d])", re.IGNORECASE)
CODE_IN_FILE_NAME = re.compile(
    r"(?<![a-z\d])b(?:and)?[ _]?0?(\d{1,2}a?(?:_vcid_[12])?)(?![a-z\d])", re.IGNORECASE
)
_PLACEHOLDER = re.compile(r"(?:band|layer|channel)?[ _.]*\d{0,4}", re.IGNORECASE)
_PER_STERADIAN = re.compile(r"[(\[][^)\]]*sr[^)\]]*[)\]]")  # a unit, and not Landsat's SR
SHORTEST_NM, LONGEST_NM = 300, 2600  # reflected sunlight; other numbers in a name are no wavelength

# The words that NASA, ESA, USGS, ACOLITE and SNAP use for each quantity.
_QUANTITY_WORDS = {
    units.RRS: "rrs",
    units.WATER_REFLECTANCE: r"rho_?w|rw|oa\d\d_reflectance",
    units.NORMALISED_REFLECTANCE: "rhown",
    units.TOA_REFLECTANCE: "rho_?t|rtoa|toa",
    units.REFLECTANCE: "rho_?s?|sr|refl?|reflectance",
    units.RADIANCE: "nlw|lwn|radiance",
    units.TEMPERATURE: "st_b",
}


class BandName(NamedTuple):
    """The parts of a name such as "SR_B04 Jun". A part that the name lacks is empty.

    key: the name for comparing. "B02" and "SR_B2" both give "b2"; a placeholder, "Band 2", gives ""
    subject: the key without the date or the file's name: "b4"
    code: the sensor's own name for the band: "B4"
    undated, when: the name without its time, and the words of that time: "SR_B04" and "Jun"
    """

    key: str
    subject: str
    code: str
    undated: str
    when: str
    period: Period | None
    quantity: str


@lru_cache(maxsize=2**14)
def read_name(name: str) -> BandName:
    name = name.strip()
    undated, period = split_time(name)
    key = subject = "" if _PLACEHOLDER.fullmatch(name) else _normalised(name)
    code = when = ""
    if period:
        subject = _normalised(undated) or "dated"
        when = name.removeprefix(undated).removesuffix(undated).strip(" _-.")
    codes = _CODE_WITHIN.findall(name)
    if len(codes) == 1:
        code = f"B{codes[0].upper()}"
        subject = code.lower()
    if is_code(name):
        key = subject
    return BandName(key, subject, code, undated, when, period, _quantity_in(name))


def is_code(name: str) -> bool:
    """Whether the name is only a sensor's band code, such as B4, B04 or SR_B4."""
    return bool(_CODE.fullmatch(name.strip()))


def code_in_file_name(stem: str) -> str:
    """The band code, such as "B4" or "B8A", or "" if there is none. "band4" counts as B4."""
    found = CODE_IN_FILE_NAME.findall(stem)
    return f"B{found[-1].upper()}" if found else ""


def wavelength_in(name: str) -> float | None:
    """The wavelength that a name such as Rrs443, rrs_443, X443nm or "B2 (490 nm)" gives."""
    name = split_time(name.strip()[:LONGEST_NAME])[0]
    match = _WITH_UNIT.search(name) or _WITH_QUANTITY.fullmatch(name)
    if not match:
        return None
    wavelength = float(re.sub(r"\D", ".", match[1]))
    return wavelength if SHORTEST_NM <= wavelength <= LONGEST_NM else None


def natural_order(text: str) -> list[object]:
    """A key that sorts B2 before B10."""
    parts = re.split(r"(\d{1,18})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _quantity_in(name: str) -> str:
    name = _PER_STERADIAN.sub("", name[:LONGEST_NAME])
    for quantity, words in _QUANTITY_WORDS.items():
        if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", name, re.IGNORECASE):
            return quantity
    return ""


def _normalised(name: str) -> str:
    """Drops case and punctuation. Punctuation between digits stays, so that B1_1 is not B11."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[\W_]+", "_", name)).casefold()
