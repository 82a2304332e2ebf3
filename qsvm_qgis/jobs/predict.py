"""Applying a model to features, whose spectra are in their columns."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.fieldspectra import model_averages
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.model import Classifier, Model
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.predict.predictor import Prediction, Predictor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tables.spectra import named_columns, refuse_cut_table, spectrum_blocks
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.regressors import in_column_units


@dataclass(frozen=True)
class PredictRequest:
    table: Table
    model: Model
    features: tuple[str, ...] = ()
    matching: Matching = field(default_factory=Matching)


def predict_features(
    request: PredictRequest, progress: Progress
) -> tuple[list[int], dict[str, np.ndarray]]:
    """The ids of the features that have a prediction, and the new columns for those."""
    table, model = request.table, request.model
    refuse_cut_table(table)
    named = named_columns(table, request.features)
    matching, fields = request.matching, table.fields
    averages = None if matching.order else model_averages(model.bands, fields, named, progress)
    if averages:
        columns = averages.central_columns
    else:
        columns = matching.columns(model.bands, model.source_bands, fields, named, progress)
    if isinstance(model, Classifier):
        new_columns = partial(_class_columns, model.link)
    else:
        model = in_column_units(model, table, columns, progress)
        new_columns = partial(_value_columns, model.link)
    predictor = Predictor(model, probabilities=True)

    def predicted(spectra: np.ndarray) -> dict[str, np.ndarray]:
        return new_columns(predictor.predict_rows(spectra, progress.quiet()))

    ids: list[int] = []
    # Starting with no rows gives an empty table its columns too.
    masks, parts = [np.empty(0, bool)], [predicted(np.empty((0, len(columns)), np.float32))]
    empty = np.ones(len(columns), bool)
    # BAND_ORDER may name a column twice.
    distinct = averages.columns if averages else tuple(dict.fromkeys(columns))
    for block_ids, block in spectrum_blocks(table, distinct, progress):
        spectra = averages(block) if averages else block[:, [*map(distinct.index, columns)]]
        gaps = np.isnan(spectra)
        empty &= gaps.all(axis=0)
        ids += block_ids
        masks.append(~gaps.any(axis=1) & model.features.usable(spectra))
        parts.append(predicted(spectra[masks[-1]]))
    usable = np.concatenate(masks)
    if ids and empty.any():
        raise InputError(f"There are no values in {listing(np.compress(empty, columns))}.")
    if ids and not usable.any():
        raise InputError(f"No row has a usable value in every one of {listing(columns)}.")
    report_skipped(ids, ~usable, "with an empty or unusable band", progress)
    added = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if unfamiliar := np.sum(added["applicable"] == 0):
        progress.warn(f"{unfamiliar:,} of {usable.sum():,} rows are unlike the training data.")
    return np.compress(usable, ids).tolist(), added


def _class_columns(link: ClassLink, found: Prediction) -> dict[str, np.ndarray]:
    labels = [entry.code if link.numeric else entry.name for entry in link.classes]
    return {
        "predicted": np.array(labels, int if link.numeric else object)[found.value],
        "applicable": found.familiar.astype(int),
        "confidence": found.confidence.astype(float).round(4),
    }


def _value_columns(link: ValueLink, found: Prediction) -> dict[str, np.ndarray]:
    ends = ("lower", "upper") if link.spread or link.interval else ()
    bounds = {end: link.bound(found.value, found.mahalanobis, end == "upper") for end in ends}
    applicable = found.familiar.astype(int)
    return {"predicted": link.values(found.value), "applicable": applicable, **bounds}
