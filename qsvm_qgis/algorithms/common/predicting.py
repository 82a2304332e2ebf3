"""Applying a model to features, whose spectra are in their columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qgis.core import QgsFeature, QgsFields, QgsProcessingFeatureSource, QgsProcessingUtils
from qgis.PyQt.QtCore import QMetaType

from qsvm_qgis.algorithms.common.applying import matched_bands
from qsvm_qgis.algorithms.common.layers import each_feature, fields_of, read_rows
from qsvm_qgis.algorithms.common.run import Run
from qsvm_qgis.algorithms.common.tables import field_named, spectrum_columns, table_spectra
from qsvm_qgis.core.columns import bands_of
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.links import ClassLink
from qsvm_qgis.core.model import Model
from qsvm_qgis.core.prediction import Prediction, Predictor
from qsvm_qgis.core.records import report_skipped

_KINDS = {"i": QMetaType.Type.LongLong, "f": QMetaType.Type.Double, "O": QMetaType.Type.QString}


def predict_features(run: Run, source: QgsProcessingFeatureSource, model: Model) -> None:
    columns = _columns(run, source, model)
    rows = read_rows(run, source, columns)
    spectra = table_spectra(rows.columns, columns)
    usable = ~np.isnan(spectra).any(axis=1) & model.features.usable(spectra)
    if rows.ids and not usable.any():
        raise InputError(f"No row has a usable value in every one of {listing(columns)}.")
    report_skipped(rows.ids, ~usable, "with an empty or unusable band", run.progress)
    predictor = Predictor(model, len(spectra), force=True, probabilities=True)
    prediction = predictor.predict_rows(spectra[usable], run.progress.part(0.1, 0.3))
    if unfamiliar := np.sum(~prediction.familiar):
        run.progress.warn(f"{unfamiliar:,} of {usable.sum():,} rows are unlike the training data.")

    added = _new_columns(model, prediction)
    answers = dict(
        zip(
            np.compress(usable, rows.ids).tolist(),
            zip(*(c.tolist() for c in added.values()), strict=True),
            strict=True,
        )
    )
    fields = _with_new_fields(source.fields(), {n: _KINDS[c.dtype.kind] for n, c in added.items()})
    nothing, writing = (None,) * len(added), run.progress.part(0.3, 1)

    def features() -> Iterator[QgsFeature]:
        for done, feature in enumerate(each_feature(run, source)):
            if done % 1024 == 0:
                writing.update(done / len(rows.ids))
            attributes = [*feature.attributes(), *answers.get(feature.id(), nothing)]
            feature.setFields(fields, False)
            feature.setAttributes(attributes)
            yield feature

    run.write_features("OUTPUT", fields, features(), source.wkbType(), source.sourceCrs())


def _columns(run: Run, source: QgsProcessingFeatureSource, model: Model) -> list[str]:
    """The column for each of the model's bands: its namesake, or else as a raster's are matched."""
    namesakes = [field_named(source, band.name.casefold()) for band in model.bands if band.name]
    by_hand = run.given("FEATURES") or run.given("BAND_ORDER")
    if not by_hand and len(set(filter(None, namesakes))) == len(model.bands):
        return [name for name in namesakes if name]
    columns = spectrum_columns(run, source)
    offered, source_bands = bands_of(columns)
    column_of = dict(zip(offered, columns, strict=True))
    by_number = {band.number: band for band in offered}
    same_source = source_bands == model.source_bands and not any(band.key for band in offered)
    if same_source and not by_hand and all(band.number in by_number for band in model.bands):
        return [column_of[by_number[band.number]] for band in model.bands]
    return [
        column_of[band] for band in matched_bands(run, model.bands, model.source_bands, offered)
    ]


def _new_columns(model: Model, prediction: Prediction) -> dict[str, np.ndarray]:
    link, applicable = model.link, prediction.familiar.astype(int)
    if isinstance(link, ClassLink):
        assert prediction.probabilities is not None
        labels = np.array(
            [e.code for e in link.classes] if link.numeric else [e.name for e in link.classes],
            int if link.numeric else object,
        )
        confidence = prediction.probabilities.max(axis=0).astype(float) * applicable
        return {
            "predicted": labels[prediction.value],
            "applicable": applicable,
            "confidence": confidence.round(4),
        }
    shifts = dict(zip(("lower", "upper"), link.interval or (), strict=False))
    bounds = {name: link.values(prediction.value, shift) for name, shift in shifts.items()}
    return {"predicted": link.values(prediction.value), "applicable": applicable, **bounds}


def _with_new_fields(existing: QgsFields, kinds: dict[str, Any]) -> QgsFields:
    """The new fields keep their names. An earlier field of such a name stays, as `predicted_2`."""
    new = fields_of(kinds)
    combined = QgsProcessingUtils.combineFields(new, existing).toList()
    fields = QgsFields()
    for field in (*combined[len(kinds) :], *combined[: len(kinds)]):
        fields.append(field)
    return fields
