"""Reading labelled spectra, from rasters under geometries or from a table's columns."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from qsvm_qgis.core import defaults, limits
from qsvm_qgis.core.accuracy.referencelabels import without_ignored
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bandchoice import choose_bands
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import build_classes, label_key
from qsvm_qgis.core.inputs.columns import SAMPLE_ID, band_columns, bands_of, extracted_columns
from qsvm_qgis.core.inputs.fieldspectra import as_narrow, scene_averages
from qsvm_qgis.core.inputs.labels import class_labels, labelled, numbered, report_skipped
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.inputs.numbers import numbers
from qsvm_qgis.core.inputs.variables import WATER_VARIABLES, refuse_other_field
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.core.training.tasks.classification import Style
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.geo.raster.watermask import water_mask
from qsvm_qgis.geo.sampling import tablesamples
from qsvm_qgis.geo.sampling.extraction import extract
from qsvm_qgis.geo.sampling.matchups import MatchUps, days_of
from qsvm_qgis.geo.sampling.pixels import Sampled
from qsvm_qgis.geo.tables.derived import PointTable, position_columns
from qsvm_qgis.geo.tables.spectra import named_columns
from qsvm_qgis.geo.tables.table import Georeferenced, Rows, Table
from qsvm_qgis.jobs.files import Scene


@dataclass(frozen=True)
class SampleRequest:
    """The parameters that say what to learn from, in lower case.

    more_scenes: MORE_INPUTS
    task: one of `defaults.TASKS`, or `auto` to go by the field's values
    """

    table: Table
    field: str
    scene: Scene | None = None
    task: str = defaults.TASKS[0]
    features: tuple[str, ...] = ()
    bands: tuple[str, ...] = ()
    ignore_values: tuple[str, ...] = ()
    group: str = ""
    max_samples: int | None = None
    wavelength_tolerance: float = defaults.WAVELENGTH_TOLERANCE_NM
    match_ups: MatchUps = dataclasses.field(default_factory=MatchUps)
    style: Style = dataclasses.field(default_factory=dict)
    more_scenes: tuple[Scene, ...] = ()

    def __post_init__(self) -> None:
        check_choice("TASK", self.task, ("auto", *defaults.TASKS))
        # Ticking every raster in the dialog ticks INPUT too.
        first = self.scene.source if self.scene else None
        others = {scene.source: scene for scene in self.more_scenes if scene.source != first}
        object.__setattr__(self, "more_scenes", tuple(others.values()))

    @cached_property
    def located(self) -> Table:
        """The table, as points if it has positions and no spectra of its own."""
        if self.scene is None or self.features or _has_bands(self.table, self.field):
            return self.table
        return PointTable.where_possible(self.table)

    @property
    def drawn_on(self) -> tuple[Scene, ...]:
        """The rasters that the samples can be read in."""
        if self.scene and self.located.has_geometry and not self.features:
            return (self.scene, *self.more_scenes)
        return ()


class Found(NamedTuple):
    """The labelled features, their spectra, and the bands read of each scene."""

    rows: Rows
    records: Records
    scenes: list[SceneBands]


def class_records(
    request: SampleRequest, scenes: Sequence[Scene], limit: int, progress: Progress
) -> Found:
    """Up to `limit` pixels of each class in each scene. Without `scenes`, the table's rows."""
    if scenes:
        rows, labels = _labelled_rows(request, [], scenes[0], progress, of_classes=True)
        sampled = _sampled(request, scenes, _opened(scenes), rows, progress, of_classes=True)
        records = extract(sampled, rows.ids, labels, limit, progress, numbered(labels))
        found = Found(rows, records, [each.scene for each in sampled])
    else:
        found = _from_columns(request, progress, of_classes=True)
    names = {label_key(label): str(label).strip() for label in found.records.labels}
    present = {label_key(found.records.labels[row]) for row in np.unique(found.records.feature)}
    if lost := [repr(name) for key, name in names.items() if key not in present]:
        progress.warn(f"There are no usable pixels, and so no class, for {listing(lost)}.")
    return found


def value_records(
    request: SampleRequest,
    scenes: Sequence[Scene],
    limit: int,
    progress: Progress,
    variable: str = "generic",
    water: str = "auto",
) -> Found:
    """Up to `limit` pixels of each station in each scene of its date, or else the table's rows."""
    refuse_other_field(request.table.field(request.field), variable)
    is_of_water, sampled = variable in WATER_VARIABLES, []
    day = _day_column(request) if is_of_water else ""
    if scenes:
        rules, rasters = request.match_ups, _opened(scenes)
        dates = rules.date_column(request.located, rasters)
        rows, values = _labelled_rows(request, [dates, day], scenes[0], progress, of_classes=False)
        near = rules.in_time(rows, dates, rasters, variable, progress)
        met = near.any(axis=0)
        rows, values, near = rows.subset(met), list(compress(values, met)), near[:, met]
        choice = rules.water_mask if water == "auto" else water
        whole = _sampled(request, scenes, rasters, rows, progress, of_classes=False)
        for scene, each, in_time in zip(scenes, whole, near, strict=True):
            shapes = [shape if in_time[row] else None for row, shape in enumerate(each.shapes)]
            test = water_mask(each.raster, scene.name, choice, is_of_water, progress)
            sampled.append(replace(each, shapes=shapes, water=test))
        window, least_valid = rules.window, rules.min_valid
        records = extract(sampled, rows.ids, values, limit, progress, None, window, least_valid)
        periods = [raster.description.period_of() for raster in rasters]
        if len(scenes) > 1 or periods[0] or rules.scene_date:
            # Stations share the error of their scene, whenever they were sampled.
            days = days_of([p.start.isoformat() if p else index for index, p in enumerate(periods)])
            records = replace(records, days=days[np.asarray(records.pixels)[:, 0]])
    else:
        if is_of_water and not extracted_columns(request.table.fields):
            progress.info(
                "The errors below are those on the table's own spectra. If these are field "
                "spectra, a satellite image's haze will add to the errors."
            )
        rows, records, _ = _from_columns(request, progress, of_classes=False, day=day)
    if day and records.days is None:
        records = replace(records, days=days_of(rows.columns[day])[records.feature])
    return Found(rows, records, [each.scene for each in sampled])


def _day_column(request: SampleRequest) -> str:
    """The field that tells days apart. In an extract of several scenes, that is the scene."""
    if request.match_ups.ignore_dates:
        return ""
    table = request.table
    scene = table.find("scene") if extracted_columns(table.fields) else None
    return scene or request.match_ups.day_column(table)


def _opened(scenes: Sequence[Scene]) -> list[Raster]:
    limits.refuse_above(limits.SCENES, len(scenes), "scenes")
    return [scene.open() for scene in scenes]


def _sampled(
    request: SampleRequest,
    scenes: Sequence[Scene],
    rasters: Sequence[Raster],
    rows: Rows,
    progress: Progress,
    of_classes: bool,
) -> list[Sampled]:
    """Each scene, with its match for the first one's bands and with the shapes in its CRS."""
    first, matching = rasters[0], Matching(tolerance=request.wavelength_tolerance)
    bands = choose_bands(first.bands, request.bands, of_classes, progress)
    sampled = [Sampled(first, bands, rows.shapes, scenes[0].mask)]
    shapes = {scenes[0].crs: rows.shapes}
    for scene, raster in zip(scenes[1:], rasters[1:], strict=True):
        if scene.crs not in shapes:
            moved = request.located.rows([], progress, scene)
            shape_of = dict(zip(moved.ids, moved.shapes, strict=True))
            shapes[scene.crs] = [shape_of.get(feature) for feature in rows.ids]
        try:
            matched = matching.bands(bands, len(first.bands), raster.bands, progress)
        except InputError as error:
            raise InputError(f"{raster.source.path} does not fit INPUT. {error}") from None
        sampled.append(Sampled(raster, matched, shapes[scene.crs], scene.mask))
    return sampled


def _from_columns(
    request: SampleRequest, progress: Progress, of_classes: bool, day: str = ""
) -> Found:
    table = request.table
    if request.more_scenes:
        raise InputError("MORE_INPUTS needs an INPUT raster, and samples that lie on the rasters.")
    if request.match_ups.date_field and not day:
        progress.warn("DATE_FIELD has no effect on match-ups: the spectra come from columns.")
    column_of, source_bands = _band_columns(request, table.field(request.field))
    offered = request.scene.open().bands if request.scene else []
    averages = scene_averages(column_of, offered, request.bands, of_classes, progress)
    if averages:
        bands, source_bands, columns = averages.bands, len(averages.bands), averages.central_columns
    else:
        bands = tablesamples.in_table_order(table, column_of)
        if request.bands or not request.features:
            bands = choose_bands(bands, request.bands, of_classes, progress)
        if offered:
            matching = Matching(tolerance=request.wavelength_tolerance)
            shared = tuple(matching.shared(bands, source_bands, offered)) or bands
            matching.bands(shared, source_bands, offered, Progress())  # fails before the training
            if lacking := [band.label for band in bands if band not in shared]:
                progress.info(f"Leaving out {listing(lacking)}, which the raster lacks.")
            bands = shared
        columns, bands = [column_of[band] for band in bands], as_narrow(bands, table.fields)
        progress.info(f"The spectra are the columns {listing(columns, 16)}.")
    position = [] if request.group or table.has_geometry else position_columns(table)
    on = table if table.has_geometry else None
    rows, labels = _labelled_rows(request, [*position, day], on, progress, of_classes)
    spectra, whole = tablesamples.read_spectra(table, columns, rows.ids, progress, averages)
    features, places = np.arange(len(spectra)), tablesamples.places_of(table, rows, position)
    records = Records(bands, source_bands, spectra, features, features, places, labels)
    return Found(rows, records[whole], [])


def _has_bands(table: Table, field: str) -> bool:
    try:
        return bool(band_columns([name for name in table.fields if name != field]))
    except InputError:
        return False


def _band_columns(request: SampleRequest, field: str) -> tuple[dict[Band, str], int]:
    """`bands_of` the columns that FEATURES names, or else of those that are plainly bands."""
    table, columns = request.table, named_columns(request.table, request.features)
    if field in columns:
        raise InputError(f"FEATURES includes {field!r}, which is the field to be learnt.")
    try:
        columns = columns or band_columns([name for name in table.fields if name != field])
    except InputError:
        if request.scene or not table.has_geometry:
            raise
        raise InputError(
            f"Choose the INPUT raster that lies under {table.name}. If the layer has its own "
            "spectra, name their columns with FEATURES."
        ) from None
    limits.refuse_above(limits.BANDS, len(columns), "band columns")
    return bands_of(columns)


def _labelled_rows(
    request: SampleRequest,
    others: Sequence[str],
    on: Georeferenced | None,
    progress: Progress,
    of_classes: bool,
) -> tuple[Rows, list[Any]]:
    """The features that have a class or a value, with any shapes, and their labels."""
    table, field = request.located, request.table.field(request.field)
    optional = [request.group, table.find(SAMPLE_ID), table.find(defaults.SUGGESTED_FIELD), *others]
    rows = table.rows([field, *filter(None, optional)], progress, on)
    meant = class_labels(rows.columns[field])
    if of_classes:
        labels = without_ignored(meant, request.ignore_values)
        build_classes(labels, Progress())  # refuses a wrong field before any work
    else:
        values = numbers(field, without_ignored(rows.columns[field], request.ignore_values))
        labels = [None if math.isnan(value) else value for value in values.tolist()]
    known = np.array([label is not None for label in labels], bool)
    if not known.any():
        raise InputError(f"No feature of {table.name} has a value in {field!r}.")
    ignored = labelled(meant, []) & ~labelled(meant, request.ignore_values)
    if ignored.any():
        progress.info(f"IGNORE_VALUES leaves out {ignored.sum():,} of the features.")
    report_skipped(rows.ids, ~known & ~ignored, f"without a value in {field!r}", progress)
    return rows.subset(known), list(compress(labels, known))
