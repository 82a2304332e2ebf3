"""Reading numbers from text and from a table's columns."""

import math
import re
from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.errors import InputError

# The fill values that instruments, archives and 16-bit rasters commonly use.
MISSING_NUMBERS = (-999, -999.9, -999.99, -9999, -9999.9, -99999, -32767, -32768)
# No measurement is this large: it is nodata that a file does not declare.
HUGE = 1e30
# What R, C, spreadsheets and databases write in an empty cell, in lower case.
BLANK_WORDS = frozenset(("", "na", "n/a", "#n/a", "nan", "-nan", "null"))
# These are empty among numbers, but could be the name of a class.
_BLANK_AMONG_NUMBERS = ("none", "-", "–", "—")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"(?<!\S)[+-]?[1-9]\d{0,2}[.,]\d{3}(?!\S)")
_PLAIN_CHARACTERS = re.compile(r"[0-9.eE+\- ]*")


def is_blank(text: str) -> bool:
    return text.strip().casefold() in BLANK_WORDS


def is_number(text: str) -> bool:
    """Accepts a decimal point or a decimal comma."""
    return bool(_NUMBER.fullmatch(text.strip().replace(",", ".")))


def as_number(text: str) -> float | None:
    """Accepts only a decimal point. Unlike `float`, it refuses "1_0" and "infinity"."""
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def numbers(column: str, cells: Sequence[object]) -> np.ndarray:
    """A column's values as floats, with NaN for empty cells and for fill values such as −999."""
    reader = NumberColumn(column)
    values = reader.read(cells)
    reader.finish()
    return values


class NumberColumn:
    """Reads a column in parts, as `numbers` does. `finish` raises if 1,234 was ambiguous."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._marks: set[str] = set()
        # For "." and for ",", a cell in which that mark could separate thousands.
        self._doubtful: dict[str, str] = {}
        self._has_decimal_comma = False

    def read(self, cells: Sequence[object]) -> np.ndarray:
        texts = [cell for cell in cells if isinstance(cell, str)]
        values = self._plain(cells, texts)
        if values is None:
            parsed = {text: self._parse(text) for text in dict.fromkeys(texts)}
            values = np.array([parsed[c] if isinstance(c, str) else c for c in cells], float)
        values[~(np.abs(values) < HUGE)] = np.nan
        # Compared in float32, since a fill value that came from a raster was rounded to that.
        values[np.isin(values.astype(np.float32), np.array(MISSING_NUMBERS, np.float32))] = np.nan
        return values

    def finish(self) -> None:
        mixed = len(self._marks) > 1
        for mark, text in self._doubtful.items():
            if mixed or (mark == "," and not self._has_decimal_comma):
                raise InputError(
                    f"The column {self._name!r} holds {text!r}, whose {mark!r} could mark decimals "
                    "or thousands. Save the table with decimal points and no thousands separators."
                )

    def _plain(self, cells: Sequence[object], texts: list[str]) -> np.ndarray | None:
        """The fast path, for cells that are all plain numbers; None if some are not."""
        joined = " ".join(texts)
        if not _PLAIN_CHARACTERS.fullmatch(joined):
            return None
        try:
            values = np.array(cells, float)
        except ValueError:
            return None
        if "." in joined:
            self._marks.add(".")
            if found := _COULD_BE_THOUSANDS.search(joined):
                self._doubtful.setdefault(".", found[0])
        return values

    def _parse(self, cell: str) -> float:
        text = cell.strip().replace("−", "-")
        if is_blank(text) or text.casefold() in _BLANK_AMONG_NUMBERS:
            return np.nan
        if not is_number(text):
            raise InputError(
                f"The column {self._name!r} holds {text!r:.60}, which is not a number."
            )
        for mark in set(text) & {",", "."}:  # a number has at most one
            self._marks.add(mark)
            if _COULD_BE_THOUSANDS.fullmatch(text):
                self._doubtful.setdefault(mark, text)
            elif mark == ",":
                self._has_decimal_comma = True
        return float(text.replace(",", "."))
