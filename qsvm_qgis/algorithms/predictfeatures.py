from functools import partial

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare, maps


class PredictFeatures(Algorithm):
    ID = "predictfeatures"
    TITLE = "Predict features"
    GROUP = "map"
    TAGS = "predict,apply,table,csv,points,stations,classification,regression"
    HELP = (
        "Applies a classifier or a regressor to a table of spectra. It adds the fields "
        "<i>predicted</i> and <i>applicable</i>, which is 0 for a spectrum unlike the training "
        "data. A classifier also adds <i>confidence</i>, and a regressor adds <i>lower</i> and "
        "<i>upper</i>, the ends of a 90% interval. A row with an empty band gets no prediction."
    )
    PARAMETERS = (
        declare.table("INPUT", "Table or layer").help("It needs a column for each band."),
        *maps.MODEL_OR_BUILT_IN,
    )
    ADVANCED = (data.FEATURES.changed(parentLayerParameterName="INPUT"), *data.BAND_MATCHING)
    OUTPUTS = (declare.table_output("OUTPUT", "Predictions").help("The input with new fields."),)

    def read_layers(self, run: "lazy.Run") -> None:
        self._table = lazy.read_table(run, "INPUT")

    def execute(self, run: "lazy.Run") -> None:
        table, columns, matching = self._table, run.fields("FEATURES"), lazy.matching(run)
        model = lazy.model_for_table(
            *lazy.model_choice(run), table, columns, matching, run.progress
        )
        # The table is read twice, so that a bad cell stops the run before anything is written.
        request = lazy.PredictRequest(table, model, columns, matching)
        ids, added = lazy.predict_features(request, run.progress.part(0, 0.4))
        features = lazy.with_columns(table, ids, added, run.progress.part(0.4, 1))
        style = partial(lazy.styles.colour_predictions, model=model, values=added["predicted"])
        lazy.write_styled(run, "OUTPUT", features, style)
