"""Gathering training samples: of classes, or of measured values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np

from qsvm_qgis.core import defaults, limits
from qsvm_qgis.core.accuracy.marks import marks_of
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.inputs.columns import SAMPLE_ID, extracted_columns
from qsvm_qgis.core.inputs.labels import class_labels, labelled, numbered
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.groups import separate_polygons
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.geo.sampling.tablesamples import was_extracted_from
from qsvm_qgis.geo.tables.spectra import refuse_cut_table
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.records import Found, class_records, value_records
from qsvm_qgis.jobs.records import SampleRequest as SampleRequest

Kind = TypeVar("Kind", Classification, Regression)


@dataclass(frozen=True)
class Gathered(Generic[Kind]):
    """Samples, and the task that they pose.

    ids, suggested: by `Samples.origin`, each feature's id and whether Suggest samples gave it
    scenes: those that `Samples.pixels` refers to; none if the spectra came from columns
    marks: by which a map recognises the training pixels
    """

    task: Kind
    samples: Samples
    field: str
    ids: list[int]
    suggested: np.ndarray
    scenes: list[SceneBands]
    marks: str


def gather(request: SampleRequest, settings: Settings, progress: Progress) -> Gathered[Any]:
    of_kind = gather_classes if holds_classes(request, progress) else gather_values
    return of_kind(request, scenes_to_sample(request), settings, progress)


def holds_classes(request: SampleRequest, progress: Progress) -> bool:
    """With the task `auto`, text or a limited number of whole numbers means classes."""
    refuse_cut_table(request.table)
    if request.task != "auto":
        return request.task == "classification"
    cells = request.table.rows([request.field], progress).columns[request.field]
    labels = class_labels(list(set(cells)))
    # Read again without the ignored words, which keep 1,5 from being read as a number.
    labels = class_labels([*compress(labels, labelled(labels, request.ignore_values))])
    kinds = [type(key) for key in set(map(label_key, labels))]
    return str in kinds or (len(kinds) <= limits.CLASSES and float not in kinds)


@gdal_errors()
def scenes_to_sample(request: SampleRequest) -> tuple[Scene, ...]:
    """Empty for a table that was extracted from the only scene: its columns hold the pixels."""
    scenes = request.drawn_on
    if len(scenes) == 1 and was_extracted_from(request.table, scenes[0].open(), scenes[0]):
        return ()
    return scenes


@gdal_errors()
def gather_classes(
    request: SampleRequest, scenes: Sequence[Scene], settings: Settings, progress: Progress
) -> Gathered[Classification]:
    """Each pixel is a sample. Without `scenes`, the spectra come from the table's columns."""
    limit = request.max_samples or defaults.SAMPLES_PER_CLASS
    # Read as many pixels as Extract spectra does, so that its table gives the same samples.
    found = class_records(request, scenes, max(limit, defaults.EXTRACTED_PER_CLASS), progress)
    records = _grouped(request, found)
    if scenes or request.table.find(SAMPLE_ID):
        records = replace(records, polygon=separate_polygons(records.polygon, records.places))
    task, samples = Classification.gathered(records, request.style, limit, settings.seed, progress)
    return _gathered(request, found, task, samples)


@gdal_errors()
def gather_values(
    request: SampleRequest,
    scenes: Sequence[Scene],
    settings: Settings,
    progress: Progress,
    water: str = "auto",
) -> Gathered[Regression]:
    """Each feature is a sample. `water` is a map's WATER_MASK, which overrides the match-ups'."""
    pixels = defaults.EXTRACTED_PER_CLASS
    found = value_records(request, scenes, pixels, progress, settings.variable, water)
    limit = request.max_samples or defaults.REGRESSION_SAMPLES
    task, samples = Regression.gathered(_grouped(request, found), limit, settings, progress)
    return _gathered(request, found, task, samples)


def _gathered(request: SampleRequest, found: Found, task: Kind, samples: Samples) -> Gathered[Kind]:
    table, rows = request.table, found.rows
    suggested = np.zeros(len(rows.ids), bool)
    if column := table.find(defaults.SUGGESTED_FIELD):
        suggested[:] = [label_key(cell) is not None for cell in rows.columns[column]]
    field, marks = table.field(request.field), marks_of(found.records.places)
    return Gathered(task, samples, field, rows.ids, suggested, found.scenes, marks)


def _grouped(request: SampleRequest, found: Found) -> Records:
    """With GROUP, and each record's polygon: its feature, or those that share its `sample_id`."""
    rows, records, _ = found
    if request.group:
        records = replace(records, given_groups=numbered(rows.columns[request.group]))
    ids = request.table.find(SAMPLE_ID)
    if not ids:
        return records
    polygon = numbered(rows.columns[ids])
    if extracted_columns(request.table.fields):
        # Merged extracts use an id again for another polygon, often of another label.
        labels = numbered(records.labels)
        polygon = polygon * (labels.max() + 1) + labels
    return replace(records, polygon=polygon[records.feature])
