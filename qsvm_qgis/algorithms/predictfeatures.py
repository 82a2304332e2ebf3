"""Applies a saved model to the rows of a table or a vector layer."""

from collections.abc import Iterator
from functools import partial

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare, regressorparameters


class PredictFeatures(Algorithm):
    ID = "predictfeatures"
    TITLE = "Predict features"
    GROUP = "map"
    TAGS = "predict,apply,table,csv,points,stations,classification,regression"
    HELP = (
        "<p>Applies a classifier or a regressor to spectra held in columns, and adds the fields "
        "<b>predicted</b> and <b>applicable</b>, which is 0 for a spectrum unlike the training "
        "data. A classifier adds <b>confidence</b>; a regressor adds <b>lower</b> and "
        "<b>upper</b>, the bounds of a 90% interval.</p>"
        "<p>A row with an empty band gets no prediction.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.features(
            "INPUT", "Table or layer", "With a column for each band.", tables_too=True
        )
        yield from regressorparameters.model_or_built_in("Train classifier or Train regressor")
        yield from declare.advanced(
            dataparameters.band_columns("INPUT"), *dataparameters.band_matching()
        )
        yield declare.features_output(
            "OUTPUT",
            "Predictions",
            "The input with the new fields.",
            type=Qgis.ProcessingSourceType.Vector,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._table = lazy.read_table(run, "INPUT")

    def execute(self, run: "lazy.Run") -> None:
        named = tuple(run.get("Strings", "FEATURES")) if run.given("FEATURES") else ()
        choice = lazy.model_choice(run)
        model = lazy.model_for_table(*choice, self._table, named, lazy.matching(run), run.progress)
        # The table is read twice, so that a bad cell stops the run before anything is written.
        request = lazy.PredictRequest(self._table, model, named, lazy.matching(run))
        ids, added = lazy.predict_features(request, run.progress.part(0, 0.4))
        features = lazy.with_columns(self._table, ids, added, run.progress.part(0.4, 1))
        style = partial(lazy.styles.colour_predictions, model=model, values=added["predicted"])
        lazy.write_styled(run, "OUTPUT", features, style)
