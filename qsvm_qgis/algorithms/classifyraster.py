"""Maps a scene with a saved classifier."""

from collections.abc import Iterator
from typing import Any

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare, mapparameters


class ClassifyRaster(Algorithm):
    ID = "classifyraster"
    TITLE = "Classify raster"
    GROUP = "map"
    TAGS = "classification,predict,apply,land cover,map,confidence,probability,svm,batch"
    HELP = (
        "<p>Maps a scene with a model from <b>Train classifier</b>. The map opens with the model's "
        "class names and colours.</p>"
        "<p>Bands are matched by wavelength or name. Pixels unlike all the training data, such as "
        "cloud, come out unclassified, and a scene in the wrong units stops the run. So does one "
        "that the model plainly does not fit. For another season or year, use <b>Update map</b>; "
        "for other light or haze, run <b>Match scene</b> first.</p>"
    )
    FIGURES = mapparameters.CLASS_MAP_FIGURES | mapparameters.CORRECTED_FIGURES

    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(mapparameters.class_pixels())

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster(
            "INPUT", "Raster", "A scene with the bands and units of the training data."
        )
        yield dataparameters.model("Train classifier")
        yield mapparameters.smoothing()
        yield from declare.advanced(
            mapparameters.corrections(),
            mapparameters.min_confidence(),
            mapparameters.force_class(),
            *dataparameters.mapping(),
        )
        yield declare.raster_output("OUTPUT", "Classified map", "Class codes, with a legend.")
        yield mapparameters.confidence_output()
        yield declare.raster_output(
            "OUTPUT_PROBABILITIES",
            "Class probabilities",
            "A band for each class.",
            **declare.ON_REQUEST,
        )
        yield dataparameters.applicability_output()

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene = lazy.read_scene(run)
        self._options = lazy.map_options(run, self._scene)

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        return lazy.run_mapping(run, self._scene, lazy.read_classifier(run), self._options)
