"""Reading the units from a download's metadata file: ESA's MTD, USGS's MTL or Planet's XML."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.units import Unit
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import SENSORS, SENTINEL, code_on
from qsvm_qgis.geo.description.dates import DAY, parse_period

_DARKEST = -0.05  # below any real Level 2A, and above a forest that loses the offset twice
_LARGEST_BYTES = 16 * 2**20  # these documents take under 1 MB

# A band's quantity, and the unit of its stored values.
Calibration = tuple[str, Unit]


class _Entry(NamedTuple):
    group: str
    key: str
    text: str
    band_id: str = ""


class Document(ABC):
    """A product's metadata file, read into a flat list of entries."""

    def __init__(self, path: str) -> None:
        self.name, self._text = PurePosixPath(path).name, _read(path)
        try:
            if path.lower().endswith(".txt"):
                self.entries = list(_text_entries(self._text))
            elif path.lower().endswith(".json"):
                self.entries = list(_json_entries("", json.loads(self._text)))
            else:
                self.entries = list(_xml_entries("", gdal.ParseXMLString(self._text) or []))
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def is_about(self, scene: str, named: Period | None) -> bool:
        """False if it is of another day, or lists the files of another scene."""
        if named and self.period and abs(named.start - self.period.start) > DAY:
            return False
        return "<IMAGE_FILE" not in self._text or scene in self._text

    @property
    def period(self) -> Period | None:
        day, clock = self._first("DATE_ACQUIRED"), self._first("SCENE_CENTER_TIME")
        if day and clock:
            return parse_period(f"{day}T{clock.partition('.')[0]}")
        return parse_period(self._first("PRODUCT_START_TIME").partition(".")[0])

    @abstractmethod
    def calibration(self, band: Band) -> Calibration | None: ...

    def _first(self, key: str, not_in: tuple[str, ...] = ()) -> str:
        """The first text with that key, outside the groups whose names start with `not_in`."""
        found = (e.text for e in self.entries if e.key == key and not e.group.startswith(not_in))
        return next(found, "")

    def _number(self, text: str, key: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"In {self.name}, {key} is {text!r}, which is not a number.")
        return value


class Mtl(Document):
    """Landsat's MTL, as text, XML or JSON. A Level 2 file repeats the keys of Level 1."""

    def calibration(self, band: Band) -> Calibration | None:
        code = band.name if "VCID" in band.name else band.code or code_on(band, band.sensor)
        number = code[1:]
        if band.quantity in (units.TEMPERATURE, units.REFLECTANCE):
            suffix = f"ST_B{number}" if band.quantity == units.TEMPERATURE else number
            unit = self._unit(band.quantity.upper(), suffix, "LEVEL1_")
            return (band.quantity, unit) if unit else None
        if unit := self._unit("REFLECTANCE", number, "LEVEL2_"):
            elevation = self._number(self._first("SUN_ELEVATION") or "0", "SUN_ELEVATION")
            sun = math.sin(math.radians(elevation)) if elevation > 0 else 1.0
            return units.TOA_REFLECTANCE, Unit(unit.scale / sun, unit.offset / sun, self.name)
        if unit := self._unit("RADIANCE", number, "LEVEL2_"):
            return units.RADIANCE, unit
        raise InputError(
            f"{self.name} gives no scale for {band.name}. Download it again, or set SCALE."
        )

    def _unit(self, kind: str, band: str, other_level: str) -> Unit | None:
        scale_key, offset_key = f"{kind}_MULT_BAND_{band}", f"{kind}_ADD_BAND_{band}"
        scale = self._number(self._first(scale_key, (other_level,)) or "0", scale_key)
        offset = self._first(offset_key, (other_level,))
        return Unit(scale, self._number(offset, offset_key), self.name) if scale else None


class Mtd(Document):
    """Sentinel-2's MTD. It has offsets only since baseline 04.00."""

    def calibration(self, band: Band) -> Calibration | None:
        keys = [f"{level}QUANTIFICATION_VALUE" for level in ("BOA_", "L2A_BOA_", "")]
        key = next(filter(self._first, keys), keys[-1])
        divisor = self._number(self._first(key) or "0", key)
        if divisor <= 0:
            raise InputError(f"{self.name} gives no {key}. Download it again, or set SCALE.")
        code = code_on(band, SENTINEL)
        offsets = {e.band_id: e.text for e in self.entries if "_ADD_OFFSET" in e.key}
        text = offsets.get(str(list(SENSORS[SENTINEL]).index(code)), "") if offsets else "0"
        offset = self._number(text, f"the offset of {code}")
        quantity = units.REFLECTANCE if "BOA" in key else units.TOA_REFLECTANCE
        return quantity, Unit(1 / divisor, offset / divisor, self.name, _DARKEST)


class PlanetXml(Document):
    """Planet's XML, which lists each band's factor from radiance to TOA reflectance."""

    def calibration(self, band: Band) -> Calibration | None:
        key = "reflectanceCoefficient"
        factors = [entry.text for entry in self.entries if entry.key == key]
        if band.number > len(factors):
            return None
        factor = self._number(factors[band.number - 1], key)
        return units.TOA_REFLECTANCE, Unit(factor, 0.0, self.name)


def files_in(folder: str, pattern: str = ".*") -> list[str]:
    """The paths whose names match, in a folder that may be missing or lie inside an archive."""
    with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
        names = gdal.ReadDir(folder or "/") or []
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    return [f"{folder}/{name}" for name in sorted(filter(matches, names))]


def _text_entries(text: str) -> Iterator[_Entry]:
    group = ""
    for key, value in re.findall(r'^[ \t]*(\w+) *= *"?([^\s"]*)', text, re.MULTILINE):
        if key in ("GROUP", "END_GROUP"):
            group = value if key == "GROUP" else ""
        else:
            yield _Entry(group, key, value)


def _json_entries(group: str, node: object) -> Iterator[_Entry]:
    if isinstance(node, dict):
        for key, value in node.items():
            if isinstance(value, dict):
                yield from _json_entries(key, value)
            else:
                yield _Entry(group, key, str(value))


def _xml_entries(parent: str, node: list[Any]) -> Iterator[_Entry]:
    """A node of GDAL's tree is [kind, name, *children]."""
    children = node[2:]
    band_id = next((c[2][1] for c in children if c[:2] == [gdal.CXT_Attribute, "band_id"]), "")
    for child in children:
        if child[0] == gdal.CXT_Text:
            yield _Entry(parent, node[1].rpartition(":")[2], child[1], band_id)
        elif child[0] == gdal.CXT_Element:
            yield from _xml_entries(node[1], child)


def _read(path: str) -> str:
    """Reads through GDAL, which can read inside archives."""
    handle = gdal.VSIFOpenL(path, "rb")
    if handle is None:
        raise InputError(f"Cannot read {path}.")
    try:
        size = min(gdal.VSIStatL(path).size, _LARGEST_BYTES)
        return bytes(gdal.VSIFReadL(1, size, handle) or b"").decode("utf-8-sig", "replace")
    finally:
        gdal.VSIFCloseL(handle)
