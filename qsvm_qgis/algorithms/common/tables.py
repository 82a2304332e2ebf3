"""Spectra and places from the columns of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qgis.core import QgsProcessingFeatureSource

from qsvm_qgis.algorithms.common.layers import field_index
from qsvm_qgis.algorithms.common.run import Run
from qsvm_qgis.core import limits
from qsvm_qgis.core.columns import band_columns, numbers
from qsvm_qgis.core.errors import InputError


def field_named(source: QgsProcessingFeatureSource, *names: str) -> str | None:
    """The first field with one of these lower-case names, whatever its case."""
    fields = {name.strip().casefold(): name for name in source.fields().names()}
    return next((fields[name] for name in names if name in fields), None)


def spectrum_columns(
    run: Run, source: QgsProcessingFeatureSource, never: Sequence[str] = ()
) -> list[str]:
    """The columns that FEATURES names, or else those that are plainly bands."""
    names = source.fields().names()
    if not run.given("FEATURES"):
        columns = band_columns([name for name in names if name not in never])
    else:
        typed = [
            part
            for item in run.get("Strings", "FEATURES")
            for part in ([item] if item in names else item.split(","))
        ]
        columns = list(dict.fromkeys(names[field_index(source, name)] for name in typed))
        if leaked := [name for name in columns if name in never]:
            raise InputError(f"FEATURES includes {leaked[0]!r}, which is the field to be learnt.")
    limits.refuse_above(limits.BANDS, len(columns), "band columns")
    return columns


def table_spectra(cells: dict[str, list[Any]], columns: Sequence[str]) -> np.ndarray:
    """(rows, bands) in float32, as a raster gives them, with NaN for what is missing."""
    spectra = np.column_stack([numbers(name, cells[name]) for name in columns])
    return spectra.astype(np.float32)
