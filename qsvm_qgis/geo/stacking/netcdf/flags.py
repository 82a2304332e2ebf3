"""Masking the pixels of an ocean-colour product by its own flags."""

from dataclasses import dataclass, field

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.stacking.downloads import Reading
from qsvm_qgis.geo.stacking.netcdf.variables import NetCdf, attribute

_BLOCK_PIXELS = 2**22  # 32 MB as 64-bit flags


@dataclass(frozen=True)
class _Defaults:
    """The flags that mask a kind of product by default. Each field has names with spaces between.

    maybe_clouds: these mask too, unless no pixel would be left
    required: a flag that must be set
    inland: a flag that cancels LAND, which OLCI also sets on lakes
    """

    faults: str = ""
    clouds: str = ""
    maybe_clouds: str = ""
    required: str = ""
    inland: str = ""


# ACOLITE's l2_flags has no flag_meanings. These are its default bits, from the lowest.
ACOLITE_MEANINGS = "NON_WATER CIRRUS HIGH_TOA NEGATIVE OUT_OF_SCENE MIXED DEM_SHADOW"
# EUMETSAT's advice, less ADJAC and RWNEG, which would take out lakes and coasts.
_OLCI = _Defaults(
    "INVALID LAND SNOW_ICE COSMETIC SATURATED SUSPECT HISOLZEN HIGHGLINT WHITECAPS AC_FAIL",
    "CLOUD CLOUD_AMBIGUOUS CLOUD_MARGIN",
    inland="INLAND_WATER",
)
# By the name of the variable, in lower case.
_DEFAULTS = {
    # NASA's mask for its Level 3 products, less CHLWARN, CHLFAIL and ATMWARN: those judge NASA's
    # own chlorophyll, and would take out the coastal water that a model is for. Then ACOLITE's.
    "l2_flags": _Defaults(
        "ATMFAIL LAND HIGLINT HILT HISATZEN STRAYLIGHT COCCOLITH HISOLZEN LOWLW NAVWARN MAXAERITER "
        "NAVFAIL FILTER NON_WATER NEGATIVE OUT_OF_SCENE MIXED",
        "CLDICE CIRRUS HIGH_TOA",
    ),
    "wqsf": _OLCI,
    "wqsf_lsb": _OLCI,  # as SNAP saves it
    "c2rcc_flags": _Defaults(maybe_clouds="CLOUD_RISK", required="VALID_PE"),
    "pixel_classif_flags": _Defaults(
        "IDEPIX_INVALID",
        "IDEPIX_CLOUD_SURE IDEPIX_CLOUD_SHADOW IDEPIX_CIRRUS_SURE",
        "IDEPIX_CLOUD IDEPIX_CLOUD_AMBIGUOUS IDEPIX_CLOUD_BUFFER",
    ),
    "quality_flags": _Defaults("INVALID"),
}


@dataclass(frozen=True)
class FlagTest:
    """True where one variable's flags mask a pixel.

    bits: the bits of each flag that the variable has
    names: the flags that mask
    """

    bits: dict[str, int] = field(compare=False)
    names: tuple[str, ...]
    usual: _Defaults

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            flags = values.astype(np.uint64 if values.dtype.kind == "u" else np.int64)

        def has(*names: str) -> np.ndarray:
            bits = sum({self.bits.get(name, 0) for name in names})
            return np.asarray(flags.view(np.uint64) & np.uint64(bits) != 0)

        masked = has(*(name for name in self.names if name != "LAND"))
        if "LAND" in self.names:
            masked |= has("LAND") & ~has(self.usual.inland)
        if self.usual.required in self.bits:
            masked |= ~has(self.usual.required)
        return masked


def flag_tests(
    file: NetCdf, reading: Reading, progress: Progress
) -> tuple[dict[str, FlagTest], np.ndarray | None]:
    """The test for each of a file's flag variables, and the pixels (rows, columns) they mask."""
    flags = [flag.upper() for flag in reading.flags]
    variables = [name for name in file.arrays if name.lower() in _DEFAULTS]
    if flags == ["NONE"] or not variables:
        return {}, None
    bits = {name: _bits(file, name) for name in variables}
    known = dict.fromkeys(flag for own in bits.values() for flag in own)
    if unknown := [flag for flag in flags if flag not in known]:
        raise InputError(
            f"{file.path} has no flag {listing(unknown)}. Its flags are {listing(known, 80)}."
        )
    for is_strict in (True, False):
        tests, used = {}, []
        for name, own in bits.items():
            usual = _DEFAULTS[name.lower()]
            clouds = f"{usual.clouds} {usual.maybe_clouds}" if is_strict else usual.clouds
            default = f"{usual.faults} {clouds}" if reading.clouds == "mask" else usual.faults
            names = [flag for flag in flags or default.split() if flag in own]
            tests[name] = FlagTest(own, tuple(names), usual)
            used += [*names, f"not {usual.required}"] if usual.required in own else names
        masked, causes = _masked(file, tests), listing(dict.fromkeys(used), 40)
        if not masked.all():
            break
    if masked.all():
        raise InputError(f"Every pixel of {file.path} has one of the flags {causes}. See FLAGS.")
    if not is_strict:
        progress.warn(
            f"Every pixel left in {file.path} is flagged as possibly cloudy. They are kept, since "
            "those flags also fire on bright water: look at the stack before you use it."
        )
    share = f"{masked.sum():,} of {masked.size:,} pixels ({masked.mean():.1%})"
    progress.info(f"Masked {share} by {causes}.")
    return tests, masked


def _bits(file: NetCdf, name: str) -> dict[str, int]:
    array = file.arrays[name]
    meanings = " ".join(map(str, attribute(array, "flag_meanings"))).upper().split()
    if not meanings and name == "l2_flags" and (file.is_acolite or array.GetSpatialRef()):
        meanings = ACOLITE_MEANINGS.split()
    masks = attribute(array, "flag_masks") or [1 << bit for bit in range(len(meanings))]
    if not meanings or len(masks) != len(meanings):
        raise InputError(
            f"{file.path} does not say what its {name} mean, so land and cloud cannot be masked. "
            "Set FLAGS to NONE to stack it unmasked."
        )
    bits = dict.fromkeys(meanings, 0)
    for meaning, mask in zip(meanings, masks, strict=True):
        # A signed variable's highest bit is a negative mask.
        bits[meaning] |= int(mask) % 2 ** (8 * array.GetDataType().GetSize())
    return bits


def _masked(file: NetCdf, tests: dict[str, FlagTest]) -> np.ndarray:
    shapes = {file.arrays[name].shape for name in tests}
    shape = shapes.pop()
    if shapes or len(shape) != 2:
        raise InputError(f"{file.path} does not give flags for every pixel. Set FLAGS to NONE.")
    masked, step = np.zeros(shape, bool), max(_BLOCK_PIXELS // shape[1], 1)
    for name, test in tests.items():
        for top in range(0, shape[0], step):
            rows = slice(top, min(top + step, shape[0]))
            masked[rows] |= test(file.arrays[name][rows].ReadAsArray())
    return masked
