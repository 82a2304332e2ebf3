from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.algorithms.parameters.declare import LayerType


class AddSuggestions(Algorithm):
    ID = "addsuggestions"
    TITLE = "Add labelled suggestions"
    GROUP = "train"
    TAGS = "active learning,training,samples,append,merge,join"
    HELP = (
        "Copies the polygons from <b>Suggest samples</b> that you have labelled into your training "
        "layer, unless they are in it already. If that layer is being edited, they are added as "
        "unsaved edits.\n"
        "They keep the field <i>suggested</i>, which tells <b>Train classifier</b> that they are "
        "harder to classify than the rest of the scene."
    )
    PARAMETERS = (
        declare.vector_layer(
            "SUGGESTIONS", "Suggested samples", types=[LayerType.VectorPolygon]
        ).help("The output of Suggest samples. You need not save its labels first."),
        declare.vector_layer(
            "SAMPLES", "Training layer to add them to", types=[LayerType.VectorAnyGeometry]
        ).help("A point layer gets their centres, and a line layer their outlines."),
    )
    RESULTS = (
        declare.figure("ADDED", "Samples added"),
        declare.layer_result("OUTPUT", "Training layer"),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        sites = run.layer("VectorLayer", "SUGGESTIONS")
        samples = run.layer("VectorLayer", "SAMPLES")
        added = lazy.add_suggestions(sites, samples, run.context.transformContext(), run.progress)
        output = samples.id() if samples.project() else samples.source()
        self._results = {"ADDED": added, "OUTPUT": output}

    def execute(self, run: "lazy.Run") -> Results:
        return self._results
