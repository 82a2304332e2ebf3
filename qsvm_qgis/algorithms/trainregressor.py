"""Trains a regressor, and can map the scene in the same run."""

from collections.abc import Iterator
from typing import Any, ClassVar

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import (
    dataparameters,
    declare,
    mapparameters,
    methodparameters,
    regressorparameters,
)
from qsvm_qgis.core import defaults


class TrainRegressor(Algorithm):
    ID = "trainregressor"
    TITLE = "Train regressor"
    GROUP = "train"
    TAGS = (
        "regression,chlorophyll,ocean colour,lake,water,match-up,leaf area index,svr,quantum,qsvr"
    )
    HELP = (
        "<p>Learns chlorophyll, or any other measured variable, from field stations, and maps the "
        "raster. Chlorophyll is mapped on water alone, and three stations are enough: with under "
        "50, a built-in model is corrected.</p>"
        "<p>A table with columns such as Rrs443 brings its own spectra, and is trained on the "
        "bands that the raster has too. Points and polygons take theirs from the raster under "
        "them, unless you choose columns.</p>"
        "<p>The report gives the error on stations that took no part in training, beside those of "
        "a constant, OCx and NDCI. <b>Estimate raster</b> adds a 90% interval, and shows where "
        "not to trust the map.</p>"
    )
    FIGURES: ClassVar[dict[str, str]] = {
        **dataparameters.ERROR_FIGURES,
        "MAE": "Mean absolute error on held-out samples",
        "CONTROL_ERROR": "With dwave or dwave-emulated, the error that random answers give: "
        "MAE_FACTOR for a variable that is learnt in logarithms, and otherwise MAE",
        **dataparameters.WORK_FIGURES,
        **mapparameters.PIXEL_FIGURES,
    }

    def define(self) -> Iterator[declare.Parameter]:
        yield from dataparameters.training_data(
            "Stations or plots",
            "Measured field",
            "The value to learn, in the unit of the variable.",
            "chl",
        )
        yield declare.choice(
            "VARIABLE",
            "Variable",
            "chlorophyll (mg/m³), suspended matter (g/m³) and secchi depth (m) are learnt in "
            "logarithms, and mapped on water alone. generic serves any other variable, negative "
            "values included.",
            defaults.VARIABLES,
        )
        yield dataparameters.band_columns()
        yield from declare.advanced(
            regressorparameters.start_from(),
            regressorparameters.water_mask(),
            regressorparameters.force_value(),
            *dataparameters.match_ups(),
            *dataparameters.sampling(),
            dataparameters.range_override(),
            *methodparameters.method(),
            *methodparameters.hyperparameters(),
            *methodparameters.regression(),
            *methodparameters.annealing(),
        )
        yield from dataparameters.training_outputs("Estimate")

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, "regression")
        self._options = lazy.map_options(run, self._samples.scene)

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        return lazy.run_training(run, self._samples, self._options, self.FIGURES)
