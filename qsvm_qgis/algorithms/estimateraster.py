"""Maps a scene with a saved regressor."""

from collections.abc import Iterator
from typing import Any

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import (
    dataparameters,
    declare,
    mapparameters,
    regressorparameters,
)


class EstimateRaster(Algorithm):
    ID = "estimateraster"
    TITLE = "Estimate raster"
    GROUP = "map"
    TAGS = "regression,predict,apply,chlorophyll,ocean colour,lake,map,uncertainty,interval,batch"
    HELP = (
        "<p>Maps chlorophyll, or another variable, with a model from <b>Train regressor</b>. With "
        "no stations at all, choose a built-in model: <b>ocean</b>, from the stations of Valente "
        "et al. (2019), or <b>lakes</b>, from GLORIA (Lehmann et al. 2023, CC BY 4.0).</p>"
        "<p>Bands are matched by wavelength, and Rrs and reflectance are converted. Chlorophyll is "
        "mapped on water alone, and not where a spectrum is unlike the training data. The "
        "applicability layer shows where that is.</p>"
    )
    FIGURES = mapparameters.PIXEL_FIGURES

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Raster", "A scene with the bands of the training data.")
        yield from regressorparameters.model_or_built_in("Train regressor")
        yield from declare.advanced(
            regressorparameters.water_mask(),
            regressorparameters.force_value(),
            *dataparameters.mapping(),
        )
        yield declare.raster_output(
            "OUTPUT", "Estimate", "Float32, in the units of the measured field."
        )
        for name, label in (("OUTPUT_LOWER", "Lower bound"), ("OUTPUT_UPPER", "Upper bound")):
            help = "Of each pixel's 90% interval, from the errors on held-out samples."
            yield declare.raster_output(name, label, help, **declare.ON_REQUEST)
        yield dataparameters.applicability_output()

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene = lazy.read_scene(run)
        self._options = lazy.map_options(run, self._scene)

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        choice, matching = lazy.model_choice(run), self._options.matching
        model = lazy.model_for_scene(*choice, self._scene, matching, run.progress)
        return lazy.run_mapping(run, self._scene, model, self._options)
