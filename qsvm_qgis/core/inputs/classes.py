"""Land-cover classes: the labels that users type, and the codes, names and colours of a map."""

import colorsys
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.progress import Progress

# A label as it is compared: a number, or text without regard to case and spacing.
LabelKey = int | float | str

UNCLASSIFIED_NAME = "Unclassified"
ALERT_COLOUR = "#ff00c8"  # for what needs the user's attention: no class gets it by default
LARGEST_CODE = 2**31 - 3  # an Int32 map keeps the two above for nodata and unclassified

# For other names. None resembles a customary colour, so that no road is as green as a forest.
_PALETTE = (
    "#f28500", "#cc79a7", "#6a3d9a", "#2ee6f0", "#8c564b",
    "#b9a9ff", "#8b0a3c", "#808891", "#ffb8c6", "#1f3a93",
)  # fmt: skip
# The colours that people expect for a class with one of these words. The first match is used.
_CUSTOMARY = {
    "#3b7dd8": ("water", "lake", "river", "sea", "ocean"),
    "#1b7837": ("forest", "woodland", "trees", "tree"),
    "#d7301f": ("urban", "built", "developed", "artificial", "village", "settlement"),
    "#f1c84b": ("agriculture", "crop", "crops", "cropland", "cultivated"),
    "#b8e186": ("grass", "grassland", "herbaceous", "pasture", "meadow"),
    "#8a9a3b": ("shrub", "shrubs", "shrubland", "scrub"),
    "#c2a477": ("bare", "soil", "sand", "sediment", "cleared"),
    "#5ab4ac": ("wetland", "wetlands", "marsh"),
    "#e3f1fa": ("snow", "ice"),
}


@dataclass(frozen=True)
class MapClass:
    code: int
    name: str
    colour: str  # #rrggbb


def label_key(value: object) -> LabelKey | None:
    """The label for comparing, or None if it is empty.

    1, 1.0 and "1" have the same key, and so have "Forest" and "forest ".
    """
    text = _tidy(unicodedata.normalize("NFKC", _tidy(value)))  # full-width letters are letters
    if not text:
        return None
    try:
        number = float(text)
    except ValueError:
        return text.casefold().rstrip(".") or text
    if "_" in text or math.isinf(number):  # Python reads "1_2" as twelve
        return text.casefold()
    if math.isnan(number):
        return None
    if text.isdecimal():  # a long id would lose digits as a float
        return int(text)
    return int(number) if number.is_integer() else number


def build_classes(
    labels: Iterable[object],
    progress: Progress,
    style: Mapping[LabelKey, tuple[str, str]] | None = None,
) -> dict[LabelKey, MapClass]:
    """The classes among `labels`, by `label_key`, in order of code.

    Integers are their own codes; text is numbered from 1 in sorted order. `style` gives the
    (legend text, colour) that the training layer shows for a label.
    """
    spellings: dict[LabelKey, Counter[str]] = {}
    for label, count in Counter(labels).items():
        key = label_key(label)
        if key is not None:
            spellings.setdefault(key, Counter())[str(label)] += count
    numeric = not any(isinstance(key, str) for key in spellings)
    if numeric:
        _check_codes(list(spellings))
    limits.refuse_above(
        limits.CLASSES, len(spellings), "classes", "Is the field an id or a measurement?"
    )

    classes: dict[LabelKey, MapClass] = {}
    for number, key in enumerate(sorted(spellings, key=float if numeric else str), 1):
        written = spellings[key]
        name = _tidy(max(sorted(written), key=lambda spelling: written[spelling]))
        if isinstance(key, str) and len(written) > 1:
            progress.info(f"{listing(map(repr, sorted(written)))} are one class, {name!r}.")
        legend, colour = (style or {}).get(key, ("", ""))
        if numeric:
            name = legend or str(key)
        colour = colour or default_colour(name, {known.colour for known in classes.values()})
        classes[key] = MapClass(int(key) if numeric else number, name, colour)
    return classes


def default_colour(name: str, taken: set[str]) -> str:
    """The customary colour of a cover type, or else the next one that is free."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold()))
    customary = [colour for colour, covers in _CUSTOMARY.items() if words.intersection(covers)]
    for colour in (*customary, *_PALETTE):
        if colour not in taken:
            return colour
    # Hues that step by the golden ratio stay well apart, however many there are.
    step = len(taken)
    rgb = colorsys.hsv_to_rgb(step * 0.618034 % 1, 0.45 + step % 3 * 0.2, 0.9 - step % 2 * 0.25)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in rgb)


def _tidy(value: object) -> str:
    return "" if value is None else " ".join(unicodedata.normalize("NFC", str(value)).split())


def _check_codes(keys: list[LabelKey]) -> None:
    if fractions := [key for key in keys if isinstance(key, float)]:
        raise InputError(
            f"The class field holds continuous values, such as {listing(fractions, 3)}. Classes "
            "are text or whole numbers; for a measured quantity, use Train regressor."
        )
    if huge := [key for key in keys if abs(int(key)) > LARGEST_CODE]:
        raise InputError(f"Class codes such as {huge[0]} are too large to write to a raster.")
