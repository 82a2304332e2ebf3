"""Moves the labels that were given to suggested sites into the training layer."""

from collections.abc import Iterator
from typing import Any, ClassVar

from qgis.core import Qgis, QgsProcessingOutputVectorLayer, QgsProcessingParameterVectorLayer

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, tr
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core.errors import InputError


class AddSuggestions(Algorithm):
    ID = "addsuggestions"
    TITLE = "Add labelled suggestions"
    GROUP = "train"
    TAGS = "active learning,training,samples,append,merge,join"
    HELP = (
        "<p>Adds the polygons of <b>Suggest samples</b> that you have labelled to the training "
        "layer itself. Those that it holds already are not added again.</p>"
        "<p>They keep their field <i>suggested</i>, by which <b>Train classifier</b> knows that "
        "they are harder than the scene. If the training layer is being edited, they join its "
        "unsaved edits.</p>"
    )
    FIGURES: ClassVar[dict[str, str]] = {"ADDED": "Samples added"}

    def define(self) -> Iterator[declare.Parameter]:
        kinds, layer = Qgis.ProcessingSourceType, QgsProcessingParameterVectorLayer
        yield declare.parameter(
            layer,
            "SUGGESTIONS",
            "Suggested samples",
            "The output of Suggest samples. Its labels need not be saved.",
            types=[kinds.VectorPolygon],
        )
        yield declare.parameter(
            layer,
            "SAMPLES",
            "Training layer to add them to",
            "A layer of points gets their centres, and one of lines their outlines.",
            types=[kinds.VectorAnyGeometry],
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputVectorLayer("OUTPUT", tr("Training layer")))

    def read_layers(self, run: "lazy.Run") -> None:
        layers = {name: run.get("VectorLayer", name) for name in ("SUGGESTIONS", "SAMPLES")}
        for name, layer in layers.items():
            if layer is None:
                raise InputError(self.invalidSourceError(run.parameters, name))
        sites, samples = layers.values()
        added = lazy.add_suggestions(sites, samples, run.context.transformContext(), run.progress)
        output = samples.id() if samples.project() else samples.source()
        self._results = {"ADDED": added, "OUTPUT": output}

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        return self._results
