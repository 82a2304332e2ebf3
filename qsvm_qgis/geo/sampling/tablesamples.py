"""Training samples whose spectra are in a table's own columns."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
from osgeo import ogr

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.columns import bands_of, extracted_columns
from qsvm_qgis.core.inputs.fieldspectra import Averages
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.inputs.numbers import numbers
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.sampling.extraction import METRES_PER_DEGREE, metres_per_unit
from qsvm_qgis.geo.sampling.pixels import Sampled, sample_pixels
from qsvm_qgis.geo.tables.derived import degrees
from qsvm_qgis.geo.tables.spectra import spectrum_blocks
from qsvm_qgis.geo.tables.table import Georeferenced, Rows, Table

_PROBES = 100  # rows to compare with the raster, enough to meet each of several merged extracts


def was_extracted_from(table: Table, raster: Raster, scene: Georeferenced) -> bool:
    """Whether the table is Extract spectra's, and holds this very raster's values."""
    columns = extracted_columns(table.fields)
    if not columns or bool(table.crs) != bool(scene.crs):
        return False
    column_of, source_bands = bands_of(columns)
    last = max(band.number for band in column_of)
    if source_bands != len(raster.bands) or last > raster.dataset.RasterCount:
        return False
    indices = [table.index(name) for name in column_of.values()]
    rows = list(islice(table.features(indices, scene.crs), 0, None, table.count // _PROBES + 1))
    probed = Sampled(raster, list(column_of), [shape for _, _, shape in rows])
    pixels = sample_pixels(probed, None, 1, Progress())
    attributes = [values for _, values, _ in rows]
    cells = [table.plain(attributes[row][index]) for row in pixels.shape for index in indices]
    stated = numbers(table.name, cells)
    same = np.isclose(stated.reshape(pixels.spectra.shape), pixels.spectra, 1e-6, 0).all(axis=1)
    # Another date of 8-bit bands has a few equal pixels by chance.
    return bool(same.sum() > len(rows) // 10)


def in_table_order(table: Table, column_of: Mapping[Band, str]) -> tuple[Band, ...]:
    """The bands in the order that their names imply, or else in that of the table's columns."""
    stems = {column.strip().rstrip("0123456789").casefold() for column in column_of.values()}
    numbered = len(stems) == 1 or all(stem.startswith("band_") for stem in stems)
    if numbered or any(band.wavelength or band.code for band in column_of):
        return tuple(column_of)
    return tuple(sorted(column_of, key=lambda band: table.index(column_of[band])))


def read_spectra(
    table: Table,
    columns: Sequence[str],
    ids: Sequence[int],
    progress: Progress,
    averages: Averages | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The spectra of the features `ids`, and whether each has a value in every band."""
    what, advice = f"band values in {table.name}", "Train on a selection of its rows."
    limits.refuse_above(limits.TABLE_VALUES, table.count * len(columns), what, advice)
    spectra = np.full((len(ids), len(columns)), np.nan, np.float32)
    row_of = {feature: row for row, feature in enumerate(ids)}
    read = averages.columns if averages else columns
    for found, block in spectrum_blocks(table, read, progress, row_of):
        spectra[[row_of[feature] for feature in found]] = averages(block) if averages else block
    gaps = np.isnan(spectra)
    if empty := np.compress(gaps.all(axis=0), columns).tolist():
        raise InputError(
            f"There are no values in {listing(empty)}. Choose other columns with FEATURES or BANDS."
        )
    whole = ~gaps.any(axis=1)
    if not whole.any():
        raise InputError(f"No row has a value in every one of {listing(columns)}.")
    incomplete = listing(np.compress(gaps.any(axis=0), columns), 6)
    report_skipped(ids, ~whole, f"with an empty band ({incomplete})", progress)
    return spectra, whole


def places_of(table: Table, rows: Rows, position: Sequence[str]) -> np.ndarray:
    """(rows, 2) in metres or thereabouts, from the geometries or else the `position` columns."""
    if position and not any(rows.shapes):
        return degrees(rows, position) * METRES_PER_DEGREE
    places = np.full((len(rows.ids), 2), np.nan)
    for row, shape in enumerate(rows.shapes):
        if shape:
            west, east, south, north = ogr.CreateGeometryFromWkb(shape).GetEnvelope()
            places[row] = (west + east) / 2, (south + north) / 2
    if table.crs or (np.abs(places) > 360).any():
        return places * metres_per_unit(table.crs)
    return places * METRES_PER_DEGREE  # without a CRS, they look like degrees
