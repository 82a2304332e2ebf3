"""Labelled features as they come from a layer, and the training set that they become."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsvm_qgis.core.bands import Band
from qsvm_qgis.core.classes import LabelKey, build_classes, label_key
from qsvm_qgis.core.columns import MISSING_NUMBERS
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.features import usable_spectra
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.samples import Samples
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.tasks import Task, regression_task

# Samples this near each other, in metres, are at one place: about a pixel of each kind of sensor.
_PLACE_METRES = {"chlorophyll": 1000.0, "generic": 10.0}
_LEAST_STATIONS = 5


@dataclass(frozen=True)
class Records:
    """Spectra, from pixels or from a table's rows, each tied to the feature that it came from.

    spectra: (records, bands), float32
    feature: (records,), indices into the lists that describe the features
    polygon: (records,), equal for the records of one polygon
    places: (records, 2), in metres or thereabouts; NaN where unknown
    """

    bands: tuple[Band, ...]
    source_bands: int
    spectra: np.ndarray
    feature: np.ndarray
    polygon: np.ndarray
    places: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Records":
        return replace(
            self,
            spectra=self.spectra[rows],
            feature=self.feature[rows],
            polygon=self.polygon[rows],
            places=self.places[rows],
        )


def labelled(labels: Sequence[object], ignored: Sequence[str]) -> np.ndarray:
    """Whether each label is one: not empty, not a fill value, and not among `ignored`."""
    blank = {None, *MISSING_NUMBERS, *map(label_key, ignored)}
    keys = {label: label_key(label) for label in set(labels)}
    return np.array([keys[label] not in blank for label in labels], bool)


def numbered(values: Sequence[object]) -> np.ndarray:
    """Equal integers for equal labels. An empty one is equal to no other."""
    keys = {value: label_key(value) for value in set(values)}
    order = {key: place for place, key in enumerate(sorted(set(keys.values()), key=str))}
    return np.array(
        [len(order) + row if keys[v] is None else order[keys[v]] for row, v in enumerate(values)],
        int,
    )


def report_skipped(ids: Sequence[int], skipped: np.ndarray, why: str, progress: Progress) -> None:
    """`skipped` marks some of the features whose `ids` these are."""
    if named := [ids[row] for row in np.flatnonzero(skipped)]:
        noun = "feature" if len(named) == 1 else "features"
        progress.warn(f"Skipped {len(named):,} {noun} {why}: id {listing(named)}.")


def class_samples(
    records: Records,
    labels: Sequence[object],
    groups: np.ndarray | None,
    style: Mapping[LabelKey, tuple[str, str]],
    limit: int,
    seed: int,
    progress: Progress,
) -> tuple[Task, Samples]:
    """`labels` and `groups` go by feature. A sample's `origin` is its feature."""
    used, feature = np.unique(records.feature, return_inverse=True)
    classes = build_classes((labels[row] for row in used), progress, style)
    places = {key: place for place, key in enumerate(classes)}
    target = np.array([places[label_key(labels[row])] for row in used], int)[feature]  # type: ignore[index]
    grouping = records.polygon if groups is None else groups[records.feature]
    samples = Samples(records.spectra, target, grouping, records.feature).canonical()
    kept = samples.capped(samples.target, limit, seed)
    if len(kept) < len(samples):
        progress.info(
            f"Using {len(kept):,} of {len(samples):,} samples: {limit:,} a class at most."
        )
    numeric = not any(isinstance(key, str) for key in classes)
    return Task(records.bands, records.source_bands, tuple(classes.values()), numeric=numeric), kept


def value_samples(
    records: Records,
    values: np.ndarray,
    groups: np.ndarray | None,
    settings: Settings,
    limit: int,
    progress: Progress,
) -> tuple[Task, Samples]:
    """One sample a polygon or match-up window: the median of its pixels."""
    records = _medians(records, values)
    task = regression_task(records.bands, records.source_bands, records.spectra, settings)
    target = values[records.feature]
    fit = usable_spectra(records.spectra, task.kind, task.reference)
    if not fit.all():
        green = task.bands[task.reference].label
        progress.warn(f"Dropped {np.sum(~fit):,} samples with {green}, or every other band, ≤ 0.")
    if task.logarithmic and (count := np.sum(fit & (target <= 0))):
        progress.warn(
            f"Dropped {count:,} samples with chlorophyll of zero or less. For a variable that can "
            "be negative, set VARIABLE to generic."
        )
        fit &= target > 0
    records, target = records[fit], target[fit]
    if len(target) < _LEAST_STATIONS:
        raise InputError(
            f"Only {len(target)} samples are usable; a regressor needs {_LEAST_STATIONS}."
        )
    if np.ptp(target) == 0:
        raise InputError(f"Every sample has the value {target[0]:g}, so there is nothing to learn.")
    grouping = _by_place(records, settings.variable) if groups is None else groups[records.feature]
    samples = Samples(records.spectra, target, grouping, records.feature).canonical()
    if len(samples) > limit:
        progress.info(f"Using {limit:,} of {len(samples):,} samples.")
    return task, samples.capped(np.zeros(len(samples), int), limit, settings.seed)


def _medians(records: Records, values: np.ndarray) -> Records:
    keys = np.column_stack([records.polygon, values[records.feature]])
    _, first, unit, sizes = np.unique(keys, True, True, True, axis=0)
    if len(first) == len(keys):
        return records
    members = np.split(np.argsort(unit.ravel(), kind="stable"), np.cumsum(sizes)[:-1])

    def medians(table: np.ndarray) -> Any:
        return np.array([np.median(table[rows], axis=0) for rows in members])

    return replace(records[first], spectra=medians(records.spectra), places=medians(records.places))


def _by_place(records: Records, variable: str) -> np.ndarray:
    """Where the place is unknown, only samples with the very same spectrum share one."""
    cells = np.round(records.places / _PLACE_METRES[variable])
    same_spectrum = np.unique(records.spectra, axis=0, return_inverse=True)[1].ravel()
    unknown = np.isnan(cells).any(axis=1)
    cells[unknown] = np.column_stack([np.full(len(cells), np.inf), same_spectrum])[unknown]
    return np.asarray(np.unique(cells, axis=0, return_inverse=True)[1].ravel())
