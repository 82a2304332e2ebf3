"""The water-quality variables, and checks that the stations' field holds the chosen one."""

import re
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.columns import in_words


@dataclass(frozen=True)
class WaterVariable:
    """A variable that a regressor can estimate.

    unit, file_unit: the unit as people write it, and as a map's metadata states it
    names, other_units: patterns for the name of a field that holds it, and for other units in it
    most: a value higher than any water has
    """

    title: str
    unit: str
    file_unit: str
    names: str
    other_units: str
    most: float


WATER_VARIABLES = {
    "chlorophyll": WaterVariable(
        "chlorophyll", "mg/m³", "mg m-3", r"\w*(chl|clor)\w*", "mg ?l|g ?m ?3|ppm|rfu", 100_000
    ),
    "suspended": WaterVariable(
        "suspended matter", "g/m³", "g m-3", r"tss|tsm|spm|ssc|suspended\w*", "[uµ]?g ?l", 100_000
    ),
    "secchi": WaterVariable(
        "Secchi depth", "m", "m", r"secchi\w*|z?sdd?|transparency|clarity", "cm|ft|feet|inches", 80
    ),
}
# What else is measured at stations.
_OTHER_NAMES = (
    r"^do|pha?eo(phy|pig)\w*|lat|lon|latitude|longitude|id|"
    r"turb\w*|ntu|fnu|a?cdom|doc|toc|kd|temp|temperature|sst|salinity|ph|oxygen|conductivity|"
    r"depth|phycocyanin|nitr\w+|phosph\w+|tn|tp|lai|biomass|yield|height"
)
# Loggers and spreadsheets write these for a missing value.
_FILL_VALUE = re.compile(r"-?(9{3,}(\.9+)?|3276[78]|65535)")
_FILL_GAP = 2  # a true value with those digits would have others within this factor


def refuse_other_field(field: str, variable: str) -> None:
    """Raises if the field's name says that it holds another variable, or another unit."""
    chosen = WATER_VARIABLES.get(variable)
    if not chosen:
        return
    if _says(field, chosen.names):
        if _says(field, f"{chosen.other_units}|log|ln"):
            raise InputError(
                f"By its name, the field {field!r} is not in {chosen.unit}. Give {chosen.title} in "
                f"{chosen.unit}, or set VARIABLE=generic."
            )
        return
    patterns = {name: each.names for name, each in WATER_VARIABLES.items()}
    for name, pattern in {**patterns, "generic": _OTHER_NAMES}.items():
        # A field named `depth` may well be Secchi depth.
        if _says(field, pattern) and not _says(chosen.title, pattern):
            raise InputError(
                f"By its name, the field {field!r} is not {chosen.title}. Set VARIABLE={name}. If "
                f"it is {chosen.title}, name the field {variable}."
            )


def refuse_faulty_values(values: np.ndarray, variable: str) -> None:
    """Raises if the largest value looks like a fill value, or is higher than any water has."""
    sizes = np.unique(np.abs(values))
    largest = values[np.abs(values).argmax()]
    stands_apart = len(sizes) > 1 and sizes[-1] > _FILL_GAP * sizes[-2]
    if stands_apart and _FILL_VALUE.fullmatch(f"{largest:.7g}"):
        raise InputError(
            f"A station has {largest:.7g}, which looks like a fill value: the next largest is "
            f"{sizes[-2]:g}. Add it to IGNORE_VALUES, or give the value that was measured."
        )
    chosen = WATER_VARIABLES.get(variable)
    if chosen and largest > chosen.most:
        raise InputError(
            f"No water has a {chosen.title} of {largest:g} {chosen.unit}. Give the stations in "
            f"{chosen.unit}, and add any fill value to IGNORE_VALUES."
        )


def _says(field: str, pattern: str) -> bool:
    """Whether the pattern matches whole words of the name."""
    return bool(re.search(rf"\b({pattern})\d*\b", in_words(field)))
