"""Reading NASA's SeaBASS text files, and its validation exports, as typed columns."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.numbers import BLANK_WORDS, as_number
from qsvm_qgis.core.progress import Progress

MEGABYTES = 50  # a file is parsed in memory, where it takes many times its size
FIELDS = 1_990  # a GeoPackage holds 2,000 columns
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " "}
_SENTINELS = ("missing", "below_detection_limit", "above_detection_limit")
_USUAL_MISSING = (-999.0, -9999.0)  # for a file without /missing
# A number, or a mistyped one such as "<0.1" or "1,5".
_LIKE_A_NUMBER = re.compile(r"[\W_]*\d[\d\WeE]*")
# No leading zero, and few enough digits for a 64-bit field.
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
# A comment, or a blank row as a spreadsheet saves it.
_NO_DATA = re.compile(r"\s*#?!.*|[\s,;]*")
_LABEL = re.compile(r"station|cruise|sample|bottle|cast|(?:.*_)?id", re.IGNORECASE)
_CALENDAR = ("date", "time", "date_time", "datetime")
_UNITS_OF_TEXT = re.compile(r"none|na|n/a|.*(?:yy|hh).*", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """`kind` is int, float or str. None in `values` is a missing value."""

    name: str
    unit: str
    kind: type
    values: list[Any]


@dataclass(frozen=True)
class SeaBass:
    """A parsed file.

    header: lower-case keys, and values without their [units]
    lines: the line number of each row
    """

    name: str
    header: dict[str, str]
    columns: list[Column]
    lines: list[int]

    def column(self, *names: str) -> Column | None:
        by_name = {column.name.lower().replace(" ", "_"): column for column in self.columns}
        return next((by_name[name] for name in names if name in by_name), None)

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {problem}")


def read_seabass(path: Path, progress: Progress) -> SeaBass:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    megabytes = math.ceil(path.stat().st_size / 1e6)
    limits.refuse_above(MEGABYTES, megabytes, f"megabytes in {path.name}", "Split the file.")
    return parse_seabass(path.name, path.read_text("utf-8-sig", "replace"), progress)


def parse_seabass(name: str, text: str, progress: Progress) -> SeaBass:
    limits.refuse_above(limits.ROWS, text.count("\n"), f"lines in {name}", "Split the file.")
    lines = enumerate(text.split("\n"), 1)
    header = _read_header(name, lines)
    rows = [(number, line) for number, line in lines if not _NO_DATA.fullmatch(line)]
    if not header.get("fields"):
        raise InputError(f"{name} has no /fields line, which names the columns.")
    if not rows:
        raise InputError(f"{name} has no data after /end_header.")
    names = _items(header["fields"])
    limits.refuse_above(FIELDS, len(names), f"fields in {name}")
    units = _items(header.get("units", ""))
    units = units if len(units) == len(names) else [""] * len(names)
    delimiter = _delimiter(name, header, rows[0][1])
    table = SeaBass(name, header, [], [number for number, _ in rows])
    cells: list[list[str]] = [[] for _ in names]
    for row, (_, line) in enumerate(progress.part(0, 0.3).each(rows, len(rows))):
        for column, cell in zip(cells, _split(table, row, line, delimiter, names), strict=True):
            column.append(cell)
    sentinels = _sentinels(name, header)
    emptied: Counter[str] = Counter()
    for index, (field, unit) in enumerate(zip(_unique(names), units, strict=True)):
        progress.update(0.3 + 0.7 * index / len(names))
        table.columns.append(_typed(table, field, unit, _blanked(cells[index], sentinels, emptied)))
        cells[index] = []  # frees the text, which takes more memory than the numbers
    if emptied:
        counts = (f"{count:,} {why.replace('_', ' ')}" for why, count in emptied.items())
        progress.info(f"Values left empty: {', '.join(counts)}.")
    return table


def _read_header(name: str, lines: Iterator[tuple[int, str]]) -> dict[str, str]:
    if not any(line.lstrip('"# \t').lower().startswith("/begin_header") for _, line in lines):
        raise InputError(
            f"{name} is not a SeaBASS file in plain (ASCII or UTF-8) text: it has no /begin_header."
        )
    header: dict[str, str] = {}
    bare: list[str] = []
    for number, raw in lines:
        line = raw.lstrip('"# \t').partition("!")[0].rstrip('",; \t\r')
        if line.lower().startswith("/end_header"):
            # A validation export names its fields on a line without a prefix.
            most = max((len(_items(text)) for text in bare), default=0)
            longest = [text for text in bare if len(_items(text)) == most]
            return {"fields": longest[0] if len(longest) == 1 else "", **header}
        if line.startswith("/"):
            key, _, value = (part.strip() for part in line[1:].partition("="))
            key = key.lower()
            value = value if key in ("fields", "units") else value.partition("[")[0].strip()
            if key in ("fields", "delimiter", *_SENTINELS) and header.get(key, value) != value:
                raise InputError(f"{name}, line {number}: /{key} is given twice.")
            header[key] = value
        elif line and not raw.lstrip('" \t').startswith("#"):
            bare.append(line)
    raise InputError(f"{name} has no /end_header: it is cut short or damaged.")


def _items(text: str) -> list[str]:
    return [item.strip('" \t') for item in re.split("[,;\t]", text.rstrip(", "))]


def _unique(names: Sequence[str]) -> list[str]:
    taken = {"fid", "geom"}  # a GeoPackage's own columns
    unique = []
    for index, name in enumerate(names, 1):
        candidate, copy = name or f"field_{index}", 1
        while candidate.lower() in taken:
            copy += 1
            candidate = f"{name or 'field'}_{copy}"
        taken.add(candidate.lower())
        unique.append(candidate)
    return unique


def _delimiter(name: str, header: dict[str, str], first_row: str) -> str:
    stated = header.get("delimiter", "comma").lower()
    if stated not in _DELIMITERS:
        raise InputError(f"{name} has /delimiter={stated}. It must be comma, space or tab.")
    # A spreadsheet saves the rows with its own delimiter, and leaves the header's word as it was.
    marks = (_DELIMITERS[stated], *_DELIMITERS.values())
    return next((mark for mark in marks if mark in first_row.strip(",; \r")), _DELIMITERS[stated])


def _split(table: SeaBass, row: int, line: str, delimiter: str, names: list[str]) -> list[str]:
    if "\ufffd" in line or "\0" in line:
        raise table.error(row, "it is not ASCII or UTF-8 text. Save the file as UTF-8.")
    if delimiter == " " or (delimiter == "\t" and len(line.split()) == len(names)):
        line, delimiter = " ".join(line.rstrip(",;").split()), " "
    try:
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
        cells = [cell.strip() for cell in next(reader)]
    except csv.Error as error:
        raise table.error(row, f"it cannot be split into values ({error}).") from None
    if len(cells) < len(names) or any(cells[len(names) :]):
        between = next(word for word, mark in _DELIMITERS.items() if mark == delimiter)
        raise table.error(
            row,
            f"split at each {between}, it has {len(cells)} values for {len(names)} fields. "
            "Check the line, /fields and /delimiter.",
        )
    if cells[0] == names[0] and cells[: len(names)] == names:
        raise table.error(row, "it repeats the names of the fields. Delete the line.")
    return cells[: len(names)]


def _sentinels(name: str, header: dict[str, str]) -> dict[float | str, str]:
    """The values that mean "no measurement", each with the header key that says so."""
    sentinels: dict[float | str, str] = {}
    for key in reversed(_SENTINELS):
        for text in _items(header.get(key, "")):
            if as_number(text) is None and any(character.isdigit() for character in text):
                raise InputError(f"{name} has /{key}={text}, which is not a number.")
            sentinels[_sentinel_key(text)] = key
    if "missing" not in header:
        sentinels.update(dict.fromkeys(_USUAL_MISSING, "missing"))
    return {**sentinels, **dict.fromkeys(BLANK_WORDS, "missing")}


def _sentinel_key(text: str) -> float | str:
    number = as_number(text)
    return text.lower() if number is None else number


def _blanked(cells: list[str], sentinels: dict[float | str, str], why: Counter[str]) -> list[Any]:
    """The cells with None for each sentinel. `why` counts them by their header key."""
    reasons = {text: sentinels.get(_sentinel_key(text)) for text in set(cells)}
    why.update(filter(None, map(reasons.get, cells)))
    return [None if reasons[text] else text for text in cells]


def _typed(table: SeaBass, name: str, unit: str, cells: list[Any]) -> Column:
    numbers = {text: as_number(text) for text in set(cells) if text is not None}
    is_label = bool(_LABEL.fullmatch(name))
    if is_label and all(map(_WHOLE.fullmatch, numbers)):
        return Column(name, unit, int, [None if text is None else int(text) for text in cells])
    if is_label or name.lower() in _CALENDAR:  # station 007 is not 7
        return Column(name, unit, str, cells)
    if None not in numbers.values():
        return Column(name, unit, float, [numbers.get(text) for text in cells])
    if _UNITS_OF_TEXT.fullmatch(unit) or not any(map(_LIKE_A_NUMBER.fullmatch, numbers)):
        return Column(name, unit, str, cells)
    row = next(row for row, text in enumerate(cells) if text is not None and numbers[text] is None)
    raise table.error(
        row,
        f"{name} is {cells[row][:40]!r}, which is not a number. Write it with a decimal point and "
        "nothing else, or as the /missing value.",
    )
