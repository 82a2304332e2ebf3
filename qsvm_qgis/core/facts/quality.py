"""Quality layers: their names, and which of their values mean cloud."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Test = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Values:
    """A test that is true where a layer's value is one of `classes`, or has one of `bits` set."""

    classes: tuple[int, ...] = ()
    bits: tuple[int, ...] = ()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        found = np.zeros(values.shape, bool)
        for value in self.classes:
            found |= values == value
        if self.bits:
            with np.errstate(invalid="ignore"):  # Earth Engine exports bits as floats
                whole = values if values.dtype.kind == "u" else np.nan_to_num(values).astype(int)
            mask = sum(1 << bit for bit in self.bits if bit < 8 * whole.dtype.itemsize)
            found |= (whole & np.array(mask, np.uint64).astype(whole.dtype)) != 0
        return found


@dataclass(frozen=True)
class CloudRule:
    """How to read a quality layer. The methods take its stored values (band_count, ...).

    cloud: finds cloud, cirrus and their shadow. Snow and water are ground, and are kept
    fill: finds pixels that were not observed, or are defective
    cloud_bands, fill_bands: the bands that are tested, where the layer has several
    rank: a scene uses only its layers of the lowest rank. None is for layers that are always used
    """

    name: str
    cloud: Test = Values()
    fill: Test = Values()
    cloud_bands: tuple[int, ...] = (1,)
    fill_bands: tuple[int, ...] = (1,)
    rank: int | None = 0

    @property
    def band_count(self) -> int:
        """How many of the layer's bands to read, from its first on."""
        return max(self.cloud_bands + self.fill_bands)

    def cloudy(self, values: np.ndarray) -> np.ndarray:
        return _any(self.cloud, values, self.cloud_bands) & ~self.missing(values)

    def missing(self, values: np.ndarray) -> np.ndarray:
        return _any(self.fill, values, self.fill_bands)

    def unusable(self, values: np.ndarray) -> np.ndarray:
        return _any(self.cloud, values, self.cloud_bands) | self.missing(values)


_SET = Values(classes=(1,))
# Planet: bands 3 shadow, 4 and 5 haze, 6 cloud; bit 0 of band 8 is the black border.
UDM2 = CloudRule("udm2", _SET, Values(bits=(0,)), (3, 4, 5, 6), (8,))
# Its bands, as Planet names them and as Earth Engine does.
_UDM2_NAMES = (
    ["clear", "snow", "shadow", "haze_light", "haze_heavy", "cloud", "confidence", "udm1"],
    [f"q{number}" for number in range(1, 9)],
)
# A user's own cloud mask. `cloud_rule` does not return it, because in a MASK it is 0 that hides.
PLAIN_CLOUDS = CloudRule("cloud mask, where that is 1 or 255", Values(classes=(1, 255)))
PLAIN_CLOUD_NAME = re.compile(r"clouds?(?:[ _-]?masks?)?|clm", re.IGNORECASE)
_RULES = {
    # Sen2Cor: 3 shadow, 8 and 9 cloud, 10 thin cirrus; 0 no data, 1 defective.
    "scl": CloudRule("SCL", Values(classes=(3, 8, 9, 10)), Values(classes=(0, 1))),
    # Landsat Collection 2: bit 1 dilated cloud, 2 cirrus, 3 cloud, 4 shadow; 0 fill.
    "qa_pixel": CloudRule("QA_PIXEL", Values(bits=(1, 2, 3, 4)), Values(bits=(0,))),
    # HLS: bit 1 cloud, 2 beside cloud or shadow, 3 shadow. Other programs' Fmask has classes.
    "(?<!oa_)fmask": CloudRule("Fmask", Values(bits=(1, 2, 3)), Values(classes=(255,))),
    "udm2": UDM2,
    # Sentinel-2 Level 1C's coarse mask, in its three forms. It knows no shadow.
    "msk_classi_b00": CloudRule("MSK_CLASSI", _SET, cloud_bands=(1, 2), rank=1),
    "msk_classi_(?:opaque|cirrus)": CloudRule("MSK_CLASSI", _SET, rank=1),
    "qa60": CloudRule("QA60", Values(bits=(10, 11)), rank=1),
    "datamask": CloudRule("dataMask", fill=Values(classes=(0,)), rank=None),
    # MODIS's vegetation indices: 3 cloud; -1 no data, which some exports store as 255.
    "pixel[ _]reliability|summaryqa|rely": CloudRule(
        "pixel reliability", Values(classes=(3,)), Values(classes=(-1, 255))
    ),
    # MODIS's reflectance: bits 0 and 1 cloud, 2 shadow, 10 cloud by its own test.
    "state_(?:1km|500m)|stateqa": CloudRule("state flags", Values(bits=(0, 1, 2, 10))),
    # FORCE: bits 1 and 2 cloud, 3 shadow; 0 no data.
    "qai": CloudRule("QAI", Values(bits=(1, 2, 3)), Values(bits=(0,))),
    # EnMAP has a file for each. Its cirrus is 1 to 3, from thin to thick.
    "ql_quality_(?:cloud|cloudshadow|cirrus)": CloudRule("QL_QUALITY", Values(classes=(1, 2, 3))),
}
_OTHER_LAYERS = (
    r"msk_\w+|aot|wvp|cld|snw|clm|clp|tci_[rgb]|b?qa\d*|[sv][az]a|c?fmask|udm1?|gm_b\d\w*"
    r"|sr_atmos_opacity|st_(?:atran|cdist|[dtu]rad|emis|emsd)|\w+_flags|wqsf"
    r"|detailedqa|vi[ _]qual(?:ity)?|qc_\w+|(?:composite[ _])?day[ _]?of[ _]?(?:the[ _])?year"
    r"|(?:view|sun|solar|sensor|relative)[ _]?(?:zenith|azimuth)|(?<=refl_)(?:[sv]zen|raz)"
    r"|ql_(?:quality|pixelmask)\w*|(?<=level2_\w{5}_)(?:dst|aod|vzn|hot)"
)


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z\d])(?:{pattern})(?![a-z\d])", re.IGNORECASE)


_RULE_WORDS = {_word(pattern): rule for pattern, rule in _RULES.items()}
QUALITY_WORD = _word("|".join([*_RULES, _OTHER_LAYERS]))
# TCI and PVI are also vegetation indices, so these count only as the names of files.
PREVIEW_WORD = _word(r"tci|pvi|visual|thumb(?:nail)?|preview|browse|ql_(?:vnir|swir)|ovv")


def cloud_rule(name: str) -> CloudRule | None:
    """The rule for the quality layer in a band's or a file's name, such as "T33UUP_SCL_20m"."""
    return next((rule for word, rule in _RULE_WORDS.items() if word.search(name)), None)


def is_quality(name: str) -> bool:
    """Whether a band of this name describes the other bands, as masks, angles and aerosols do."""
    return bool(QUALITY_WORD.search(name))


def udm2_positions(names: Sequence[str]) -> range:
    """Where Planet's mask lies among a raster's bands. Only the whole run of names shows it."""
    lower = [name.lower() for name in names]
    for start in range(len(names)):
        if lower[start : start + UDM2.band_count] in _UDM2_NAMES:
            return range(start, start + UDM2.band_count)
    return range(0)


def _any(test: Test, values: np.ndarray, bands: tuple[int, ...]) -> np.ndarray:
    return np.asarray(np.logical_or.reduce([test(values[band - 1]) for band in bands]))
