"""Reading spectra from a table's columns."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from osgeo import gdal

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.numbers import NumberColumn
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tables.table import Table

# Attributes are Python objects until their block is converted, so blocks are kept to about 20 MB.
_BLOCK_ROWS, _BLOCK_CELLS = 16_384, 250_000
_CSV_COLUMNS = "2000"  # GDAL's default


def refuse_cut_table(table: Table) -> None:
    """GDAL drops a CSV file's columns past its limit, and QGIS does not say so."""
    if str(len(table.fields)) == gdal.GetConfigOption("OGR_CSV_MAX_FIELD_COUNT", _CSV_COLUMNS):
        raise InputError(
            f"{table.name} has {len(table.fields):,} columns, which is where GDAL stops reading a "
            "CSV file. Open it with Add Delimited Text Layer, or raise OGR_CSV_MAX_FIELD_COUNT."
        )


def named_columns(table: Table, features: Sequence[str]) -> list[str]:
    """The columns that FEATURES names, in a list or with commas between them."""
    names: list[str] = []
    for item in features:
        names += [item] if item in table.fields else item.split(",")
    columns = list(dict.fromkeys(table.field(name) for name in names if name.strip()))
    if features and not columns:
        raise InputError("FEATURES names no column.")
    return columns


def spectrum_blocks(
    table: Table, columns: Sequence[str], progress: Progress, only: Collection[int] | None = None
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Feature ids and their spectra (rows, bands), in float32 with NaN for what is missing."""
    limits.refuse_above(limits.ROWS, table.count, f"features in {table.name}")
    readers = {table.index(name): NumberColumn(name) for name in columns}
    size = min(_BLOCK_ROWS, max(_BLOCK_CELLS // len(table.fields), 1))
    totals, last = np.zeros((2, len(readers)))  # to notice a last row that holds the totals

    def spectra(rows: list[Any]) -> np.ndarray:
        by_column = list(zip(*rows, strict=True))
        block = np.empty((len(rows), len(readers)), np.float32)
        for band, (index, reader) in enumerate(readers.items()):
            cells = by_column[index]
            is_plain = set(map(type, cells)) <= {str, int, float}
            block[:, band] = reader.read(cells if is_plain else [*map(table.plain, cells)])
        totals[:] += np.nansum(block, axis=0, dtype=float)
        filled = block[~np.isnan(block).all(axis=1)]
        if len(filled):
            last[:] = filled[-1]
        return block

    ids, rows = [], []
    for number, values, _ in progress.each(table.features(list(readers)), table.count):
        if only is None or number in only:
            ids.append(number)
            rows.append(values)
        if len(rows) == size:
            yield ids, spectra(rows)
            ids, rows = [], []
    if rows:
        yield ids, spectra(rows)
    for reader in readers.values():
        reader.finish()
    # Spreadsheets round their totals. In a very short table, the last row may be a sum by chance.
    could_be_totals = table.count > 4 and len(readers) > 1 and last.all()
    if could_be_totals and np.allclose(2 * last, totals, rtol=1e-3, atol=0):
        raise InputError(f"The last row of {table.name} holds the columns' totals. Delete it.")
