"""A map's legend, stored with the map so that it opens styled wherever it was made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, MapClass, label_key

_UNCLASSIFIED_COLOUR = "#2b2b2b"
_UNCLASSIFIED_KEY = "QSVM_UNCLASSIFIED"
_COLOUR_COLUMNS = {"red": gdal.GFU_Red, "green": gdal.GFU_Green, "blue": gdal.GFU_Blue}


@dataclass(frozen=True)
class Legend:
    """`unclassified` is the code of pixels that have data but no class, if the map has one."""

    classes: tuple[MapClass, ...]
    unclassified: int | None = None

    @property
    def entries(self) -> tuple[MapClass, ...]:
        if self.unclassified is None:
            return self.classes
        return (*self.classes, MapClass(self.unclassified, UNCLASSIFIED_NAME, _UNCLASSIFIED_COLOUR))


def code_type(classes: Sequence[MapClass]) -> tuple[np.dtype, int, int]:
    """The smallest pixel type for these codes, and its codes for nodata and unclassified."""
    codes = [entry.code for entry in classes]
    for dtype in (np.uint8, np.uint16, np.int32):
        span = np.iinfo(dtype)
        if span.min <= min(codes) and max(codes) < span.max - 1:
            break
    return np.dtype(dtype), int(span.max), int(span.max) - 1


def write_legend(band: gdal.Band, legend: Legend) -> None:
    """QGIS loads an attribute table as a paletted layer with just these classes."""
    table = gdal.RasterAttributeTable()
    table.CreateColumn("value", gdal.GFT_Integer, gdal.GFU_MinMax)
    table.CreateColumn("name", gdal.GFT_String, gdal.GFU_Name)
    for name, usage in _COLOUR_COLUMNS.items():
        table.CreateColumn(name, gdal.GFT_Integer, usage)
    for row, entry in enumerate(legend.entries):
        table.SetValueAsInt(row, 0, entry.code)
        table.SetValueAsString(row, 1, entry.name)
        for column, channel in enumerate(bytes.fromhex(entry.colour[1:]), 2):
            table.SetValueAsInt(row, column, channel)
    band.SetDefaultRAT(table)
    if legend.unclassified is not None:
        band.SetMetadataItem(_UNCLASSIFIED_KEY, str(legend.unclassified))


def read_legend(band: gdal.Band) -> Legend | None:
    """The legend in a band's attribute table, if any. Missing names and colours are empty."""
    table = band.GetDefaultRAT()
    if table is None or table.GetColOfUsage(gdal.GFU_MinMax) < 0:
        return None
    column = table.GetColOfUsage(gdal.GFU_MinMax)
    codes = [table.GetValueAsInt(row, column) for row in range(table.GetRowCount())]
    stated = band.GetMetadataItem(_UNCLASSIFIED_KEY)
    unclassified = None if stated is None else int(stated)
    classes = map(MapClass, codes, _names(table), _colours(table))
    return Legend(tuple(entry for entry in classes if entry.code != unclassified), unclassified)


def _names(table: gdal.RasterAttributeTable) -> list[str]:
    """The column that is marked as the names, or else the one with the most different words."""

    def texts(column: int) -> list[str]:
        return [table.GetValueAsString(row, column) for row in range(table.GetRowCount())]

    def word_count(names: list[str]) -> int:
        return sum(isinstance(key, str) for key in set(map(label_key, names)))

    if table.GetColOfUsage(gdal.GFU_Name) >= 0:
        return texts(table.GetColOfUsage(gdal.GFU_Name))
    no_names = [""] * table.GetRowCount()
    return max([no_names, *map(texts, range(table.GetColumnCount()))], key=word_count)


def _colours(table: gdal.RasterAttributeTable) -> list[str]:
    columns = [table.GetColOfUsage(usage) for usage in _COLOUR_COLUMNS.values()]
    rows = range(table.GetRowCount())
    if min(columns) < 0:
        return [""] * len(rows)
    return [hex_colour([table.GetValueAsInt(row, column) for column in columns]) for row in rows]


def hex_colour(channels: Sequence[float]) -> str:
    return "#" + bytes(min(max(round(channel), 0), 255) for channel in channels).hex()
