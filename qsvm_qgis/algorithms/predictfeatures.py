"""Applies a saved model to the rows of a table or a vector layer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis

from qsvm_qgis.algorithms.common import options
from qsvm_qgis.algorithms.common import parameters as p
from qsvm_qgis.algorithms.common.base import Algorithm

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.common.run import Run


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

    def define(self) -> Iterator[p.Parameter]:
        yield p.features("INPUT", "Table or layer", "With a column for each band.", tables_too=True)
        yield options.model("Train classifier or Train regressor")
        yield from p.advanced(options.band_columns("INPUT"), *options.band_matching())
        yield p.features_output(
            "OUTPUT",
            "Predictions",
            "The input with the new fields.",
            type=Qgis.ProcessingSourceType.Vector,
        )

    def read_layers(self, run: "Run") -> None:
        from qsvm_qgis.algorithms.common.layers import read_source

        self._source = read_source(run, "INPUT")

    def execute(self, run: "Run") -> dict[str, Any]:
        from qsvm_qgis.algorithms.common.predicting import predict_features
        from qsvm_qgis.core.modelfile import load_model

        predict_features(run, self._source, load_model(run.get("File", "MODEL")))
        return {}
