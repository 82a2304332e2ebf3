"""`Table` gives features from QGIS or GDAL as plain data, and `NewTable` holds ones to write."""

import dataclasses
import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Protocol

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.columns import header_advice
from qsvm_qgis.core.inputs.spreadsheets import unquoted
from qsvm_qgis.core.progress import Progress

# Its id, its attributes as the reader has them, and its geometry as WKB or None.
Feature = tuple[int, Sequence[Any], bytes | None]
# What QGIS, and what GDAL's bindings, put instead of bytes that do not decode.
_UNDECODED = re.compile("[\ufffd\udc80-\udcff]")
_DATE = re.compile(r"\d{4}/\d\d/\d\d")  # as GDAL gives a workbook's date


class Located(int):
    """A feature's id that prints as its position, where the user could not look the id up."""

    _name: str

    def __new__(cls, number: int, what: str, x: float, y: float) -> "Located":
        located = super().__new__(cls, number)
        digits = 5 if max(abs(x), abs(y)) <= 360 else 0  # about a metre, in degrees too
        located._name = f"({what} at {x:.{digits}f}, {y:.{digits}f})"
        return located

    def __str__(self) -> str:
        return self._name


class Georeferenced(Protocol):
    """A raster or a table. `crs` is WKT, or empty if it has none."""

    @property
    def name(self) -> str: ...

    @property
    def crs(self) -> str: ...


@dataclass(frozen=True)
class Rows:
    """Features as columns. `shapes` is empty where no geometries were asked for."""

    ids: list[int]
    columns: dict[str, list[Any]]
    shapes: list[bytes | None]

    def subset(self, kept: Iterable[object]) -> "Rows":
        kept = list(kept)
        columns = {name: list(compress(cells, kept)) for name, cells in self.columns.items()}
        return Rows(list(compress(self.ids, kept)), columns, list(compress(self.shapes, kept)))


@dataclass(frozen=True, eq=False)
class Table(ABC):
    """Features that any thread may read, one thread at a time."""

    name: str
    fields: list[str]
    count: int
    crs: str
    has_geometry: bool
    encoding: str = dataclasses.field(default="UTF-8", kw_only=True)
    dated_from_1904: bool = dataclasses.field(default=False, kw_only=True)

    @abstractmethod
    def features(self, indices: Sequence[int], crs: str | None = None) -> Iterator[Feature]:
        """Each feature has at least the attributes at `indices`, and a geometry only with `crs`."""

    def plain(self, value: Any) -> Any:
        """An attribute as text, a number or None, with dates as text, year first."""
        if not isinstance(value, str):
            return value
        if self.dated_from_1904 and _DATE.match(value):
            raise InputError(
                f"{self.name} counts its dates from 1904, so they are read four years early, such "
                f"as {value}. Save the sheet as a CSV file, and give that."
            )
        return unquoted(value)

    def find(self, *names: str) -> str | None:
        """The first field with one of these names, whatever its case and the spaces around it."""
        loose = {name.strip().casefold(): name for name in reversed(self.fields)}
        for name in names:
            found = name if name in self.fields else loose.get(name.strip().casefold())
            if found:
                return found
        return None

    def field(self, name: str) -> str:
        """The name as the table spells it."""
        if found := self.find(name):
            return found
        self.refuse_undecoded(self.fields)
        known = listing(map(repr, self.fields), 30)
        advice = "" if self.has_geometry else header_advice(self.fields)
        raise InputError(
            f"{self.name} has no field {name!r}. Its fields are {known}. {advice}".strip()
        )

    def index(self, name: str) -> int:
        return self.fields.index(self.field(name))

    def rows(
        self, names: Sequence[str], progress: Progress, on: Georeferenced | None = None
    ) -> Rows:
        """The named fields. With `on`, the geometries too, in that raster's or table's CRS."""
        limits.refuse_above(limits.ROWS, self.count, f"features in {self.name}")
        indices = {name: self.index(name) for name in names}
        if on:
            require_crs(self, on)
        rows = Rows([], {name: [] for name in indices}, [])
        for number, values, shape in self.features([*indices.values()], on.crs if on else None):
            progress.check()
            rows.ids.append(number)
            for name, index in indices.items():
                rows.columns[name].append(self.plain(values[index]))
            if on:
                rows.shapes.append(shape)
        for cells in (names, *rows.columns.values()):
            self.refuse_undecoded(cells)
        return rows

    def refuse_undecoded(self, cells: Iterable[object]) -> None:
        """Bytes that do not decode all become one character, so different names could merge."""
        for text in {cell for cell in cells if isinstance(cell, str)}:
            if _UNDECODED.search(text):
                raise InputError(
                    f"{self.name} holds {_UNDECODED.sub('?', text)!r:.60}, which is not text in "
                    f"the encoding {self.encoding}. Set the layer's data source encoding in its "
                    "properties, or save the file as UTF-8 (in Excel, as CSV UTF-8)."
                )


def require_crs(first: Georeferenced, second: Georeferenced) -> None:
    """Two layers line up if both have a CRS, or neither has."""
    if bool(first.crs) != bool(second.crs):
        lacking, other = (second, first) if first.crs else (first, second)
        raise InputError(
            f"{lacking.name} has no CRS, so it cannot be lined up with {other.name}. "
            "Set one in its layer properties."
        )


@dataclass(frozen=True)
class NewTable:
    """Features to be written.

    fields: the type of each field, which is int, float, str or datetime
    rows: each feature's WKB or None, and its values, of which None and NaN are empty. Read once
    geometry: the type as QGIS names it, such as Point or MultiPolygon
    units: the unit of each field that has one
    """

    fields: Mapping[str, type]
    rows: Iterable[tuple[bytes | None, Sequence[Any]]]
    geometry: str = "NoGeometry"
    crs: str = ""
    units: Mapping[str, str] = dataclasses.field(default_factory=dict)


def point(x: float, y: float) -> bytes:
    """A point as WKB."""
    return struct.pack("<BIdd", 1, 1, x, y)
