"""Gathering training samples, from a raster under geometries or from a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsGeometry,
    QgsProcessingFeatureSource,
)

from qsvm_qgis.algorithms.common.applying import Target, read_target
from qsvm_qgis.algorithms.common.layers import (
    Rows,
    Scene,
    field_index,
    plain,
    read_rows,
    read_source,
)
from qsvm_qgis.algorithms.common.run import Run
from qsvm_qgis.algorithms.common.tables import field_named, spectrum_columns, table_spectra
from qsvm_qgis.core import choices, limits
from qsvm_qgis.core.bands import Band, choose_bands, match_bands, pair_bands
from qsvm_qgis.core.classes import LabelKey, build_classes, label_key
from qsvm_qgis.core.columns import SAMPLE_ID, bands_of, numbers
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.records import (
    Records,
    class_samples,
    labelled,
    numbered,
    report_skipped,
    value_samples,
)
from qsvm_qgis.core.samples import Samples
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.tasks import Task
from qsvm_qgis.geo.extraction import (
    METRES_A_DEGREE,
    Extraction,
    extract,
    report_lost_classes,
)
from qsvm_qgis.geo.raster import Raster, RasterSource


@dataclass(frozen=True)
class Inputs:
    """`style` has the legend text and the colour that the samples' layer shows for each label."""

    source: QgsProcessingFeatureSource
    field: str
    target: Target | None
    style: dict[LabelKey, tuple[str, str]]
    from_raster: bool


def read_inputs(run: Run) -> Inputs:
    """Call it from `read_layers`."""
    source = read_source(run, "SAMPLES")
    field = source.fields().names()[field_index(source, run.text("FIELD"))]
    target = read_target(run) if run.given("INPUT") else None
    has_geometry = source.wkbType() != Qgis.WkbType.NoGeometry
    from_raster = bool(target) and has_geometry and not run.given("FEATURES")
    return Inputs(source, field, target, _style(run, field), from_raster)


def gather(
    run: Run, inputs: Inputs, has_classes: bool, settings: Settings, progress: Progress
) -> tuple[Task, Samples, list[int]]:
    """The task, its samples, and the feature id that each sample's `origin` stands for."""
    default = choices.SAMPLES_PER_CLASS if has_classes else choices.REGRESSION_SAMPLES
    limit = run.optional_integer("MAX_SAMPLES") or default
    group = [run.text("GROUP")] if run.given("GROUP") else []
    if inputs.from_raster:
        dates = [run.text("DATE_FIELD")] if run.given("DATE_FIELD") and not has_classes else []
        rows = labelled_rows(run, inputs, [*group, *dates], has_classes)
        if dates:
            rows = _near_the_scene(run, inputs, rows, dates[0])
        most = (
            max(limit, choices.EXTRACTED_PER_CLASS) if has_classes else choices.EXTRACTED_PER_CLASS
        )
        records = raster_records(run, inputs, rows, has_classes, most, progress)
    else:
        rows, records = _table_records(run, inputs, group, has_classes)
    labels = rows.columns[inputs.field]
    groups = numbered(rows.columns[group[0]]) if group else None
    if has_classes:
        found = class_samples(records, labels, groups, inputs.style, limit, settings.seed, progress)
    else:
        found = value_samples(
            records, numbers(inputs.field, labels), groups, settings, limit, progress
        )
    return *found, rows.ids


def holds_classes(inputs: Inputs) -> bool:
    """Whether the field holds classes, and not measurements."""
    values = inputs.source.uniqueValues(field_index(inputs.source, inputs.field))
    keys = {label_key(plain(value)) for value in values} - {None}
    if any(isinstance(key, str) for key in keys):
        return True
    return len(keys) <= limits.CLASSES and not any(isinstance(key, float) for key in keys)


def labelled_rows(run: Run, inputs: Inputs, others: Sequence[str], has_classes: bool) -> Rows:
    """The features that have a class or a value, with their shapes if the job needs any."""
    source = inputs.source
    scene = inputs.target.scene if inputs.target and inputs.from_raster else None
    if not (scene or has_classes or source.wkbType() == Qgis.WkbType.NoGeometry):
        scene = Scene(source.sourceName(), RasterSource(""), source.sourceCrs())  # for the places
    rows = read_rows(run, source, [inputs.field, *others], scene)
    labels = rows.columns[inputs.field]
    known = labelled(labels, run.items("IGNORE_VALUES"))
    if not has_classes:
        cells = [label if wanted else None for label, wanted in zip(labels, known, strict=True)]
        known = np.isfinite(numbers(inputs.field, cells))
    if not known.any():
        raise InputError(f"No feature of {source.sourceName()} has a value in {inputs.field!r}.")
    report_skipped(rows.ids, ~known, f"without a value in {inputs.field!r}", run.progress)
    rows = rows.subset(known)
    if has_classes:
        build_classes(
            rows.columns[inputs.field], Progress()
        )  # refuses a wrong field before any work
    return rows


def raster_records(
    run: Run, inputs: Inputs, rows: Rows, has_classes: bool, limit: int, progress: Progress
) -> Records:
    assert inputs.target is not None
    raster = Raster(inputs.target.scene.source)
    bands = choose_bands(raster.bands, run.items("BANDS"), has_classes, progress)
    window = 1 if has_classes else run.integer("WINDOW") or 1
    if window % 2 == 0:
        raise InputError(f"WINDOW must be odd, so that the station is at its centre, not {window}.")
    least_valid = 0.0 if has_classes else run.number("MIN_VALID")
    how = Extraction(bands, has_classes, limit, inputs.target.mask, window, least_valid)
    return extract(raster, rows.ids, rows.columns[inputs.field], rows.shapes, how, progress)


def _near_the_scene(run: Run, inputs: Inputs, rows: Rows, column: str) -> Rows:
    from qsvm_qgis.geo.dates import near_in_time, scene_period

    assert inputs.target is not None
    scene = scene_period(Raster(inputs.target.scene.source), run.text("SCENE_DATE").strip())
    hours = run.number("DATE_TOLERANCE")
    near = near_in_time(rows.columns[column], column, scene, hours)
    when = f"within {hours:g} hours of the scene ({scene[0]:%Y-%m-%d %H:%M} UTC)"
    if not near.any():
        raise InputError(f"No station was sampled {when}.")
    report_skipped(rows.ids, ~near, f"not sampled {when}", run.progress)
    return rows.subset(near)


def _table_records(
    run: Run, inputs: Inputs, group: list[str], has_classes: bool
) -> tuple[Rows, Records]:
    source, progress = inputs.source, run.progress
    columns = spectrum_columns(run, source, [inputs.field])
    bands, source_bands = bands_of(columns)
    column_of = dict(zip(bands, columns, strict=True))
    bands = _shared_bands(run, inputs, bands, source_bands, has_classes)
    columns = [column_of[band] for band in bands]
    progress.info(f"The spectra are the columns {listing(columns, 16)}.")
    polygon = field_named(source, SAMPLE_ID)
    position = [
        field_named(source, "lon", "long", "longitude"),
        field_named(source, "lat", "latitude"),
    ]
    extras = [name for name in (polygon, *position) if name]
    rows = labelled_rows(run, inputs, [*group, *columns, *extras], has_classes)

    spectra = table_spectra(rows.columns, columns)
    if empty := [
        name for name, band in zip(columns, spectra.T, strict=True) if np.isnan(band).all()
    ]:
        raise InputError(f"There are no values in {listing(empty)}. Leave out with FEATURES.")
    whole = ~np.isnan(spectra).any(axis=1)
    if not whole.any():
        raise InputError(f"No row has a value in every one of {listing(columns)}.")
    report_skipped(rows.ids, ~whole, "with an empty band", progress)
    if has_classes:
        report_lost_classes(rows.columns[inputs.field], np.flatnonzero(whole), progress)
    features = np.arange(len(spectra))
    polygons = numbered(rows.columns[polygon]) if polygon else features
    places = np.full((len(spectra), 2), np.nan) if has_classes else _places(source, rows, position)
    return rows, Records(bands, source_bands, spectra, features, polygons, places)[whole]


def _shared_bands(
    run: Run, inputs: Inputs, bands: tuple[Band, ...], source_bands: int, has_classes: bool
) -> tuple[Band, ...]:
    """A table's bands that BANDS asks for, and that the raster to be mapped has too."""
    if run.given("BANDS") or not run.given("FEATURES"):
        bands = choose_bands(bands, run.items("BANDS"), has_classes, run.progress)
    if inputs.target is None:
        return bands
    offered, tolerance = (
        Raster(inputs.target.scene.source).bands,
        run.number("WAVELENGTH_TOLERANCE"),
    )
    partners = pair_bands(bands, offered, tolerance)
    if partners is None or not any(partners):
        match_bands(
            bands, source_bands, offered, tolerance
        )  # fails now, rather than after training
        return bands
    if lacking := [band.label for band, found in zip(bands, partners, strict=True) if not found]:
        run.progress.info(f"Leaving out {listing(lacking)}, which the raster lacks.")
    return tuple(band for band, found in zip(bands, partners, strict=True) if found)


def _places(source: QgsProcessingFeatureSource, rows: Rows, position: list[Any]) -> np.ndarray:
    places = np.full((len(rows.ids), 2), np.nan)
    if all(position) and not any(rows.shapes):
        degrees = np.column_stack([numbers(name, rows.columns[name]) for name in position])
        return degrees * METRES_A_DEGREE
    for row, shape in enumerate(rows.shapes):
        if shape:
            geometry = QgsGeometry()
            geometry.fromWkb(shape)
            centre = geometry.boundingBox().center()
            places[row] = centre.x(), centre.y()
    return places * (METRES_A_DEGREE if source.sourceCrs().isGeographic() else 1)


def _style(run: Run, field: str) -> dict[LabelKey, tuple[str, str]]:
    layer = run.get("VectorLayer", "SAMPLES")
    if layer is None or not layer.isSpatial():
        return {}
    if layer.project() is None and layer.providerType() == "ogr":
        if not isinstance(layer.renderer(), QgsCategorizedSymbolRenderer):
            layer.loadDefaultStyle()  # Processing opens a file without its style
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return {}
    if renderer.classAttribute().strip('"').casefold() != field.casefold():
        return {}
    return {
        key: (category.label(), category.symbol().color().name())
        for category in renderer.categories()
        for value in (
            category.value() if isinstance(category.value(), list) else [category.value()]
        )
        if (key := label_key(plain(value))) is not None and category.symbol()
    }
