from typing import Any

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.algorithms.parameters.declare import LayerType
from qsvm_qgis.core.errors import InputError

FIELD = "class"


class CreateTrainingLayer(Algorithm):
    ID = "createtraininglayer"
    TITLE = "Create training layer"
    GROUP = "prepare"
    TAGS = "training,samples,polygons,roi,draw,digitise,classes,land cover"
    HELP = (
        "Makes an empty polygon layer with a drop-down list of your classes, and opens it for "
        "drawing. Save it to a GeoPackage, since a temporary layer is lost when QGIS closes.\n"
        "Draw at least five to ten small polygons for each class, spread over the scene. Then run "
        "<b>Train classifier</b>.\n"
        "To add a class later, run this again with the new class, and pick your layer under "
        "<i>Add the classes to this layer instead</i>."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Raster").help("The scene to draw on. The layer gets its CRS."),
        declare.text("CLASSES", "Classes, with commas between them", optional=False).help(
            "For example: water, forest, crops, urban."
        ),
        declare.vector_layer(
            "SAMPLES",
            "Add the classes to this layer instead",
            types=[LayerType.VectorPolygon],
            optional=True,
        ).help("An existing training layer. It keeps its polygons and colours."),
    )
    OUTPUTS = (
        declare.polygons_output("OUTPUT", "Training polygons").help(
            "Each polygon's class goes in the text field <i>class</i>."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._crs = lazy.read_scene(run).crs
        names = [name for item in run.items("CLASSES") for name in item.splitlines()]
        if all(lazy.label_key(name) is None for name in names):
            raise InputError("Name the classes, with commas between them: water, forest, urban.")
        if run.given("SAMPLES"):
            self._existing = _add_classes(run, names)
        else:
            lazy.protect_labels(run, "OUTPUT", FIELD)
            self._existing, self._classes = "", lazy.classes_to_offer(names, {})

    def execute(self, run: "lazy.Run") -> Results:
        if self._existing:
            return {"OUTPUT": self._existing}
        table, classes = lazy.NewTable({FIELD: str}, [], "Polygon", self._crs), self._classes

        def style(layer: Any) -> None:
            lazy.TrainingLayer(layer, FIELD).prepare(classes)

        lazy.write_styled(run, "OUTPUT", table, style, for_editing=True)
        return {}


def _add_classes(run: "lazy.Run", names: list[str]) -> str:
    """Adds them to the layer SAMPLES, and returns its id or its source."""
    layer = run.layer("VectorLayer", "SAMPLES")
    index = layer.fields().lookupField(FIELD)
    if index < 0 or layer.fields().at(index).isNumeric():
        raise InputError(f"The layer to add classes to needs a text field named {FIELD}.")
    if run.context.temporaryLayerStore().mapLayer(layer.id()) is not None:
        layer.loadDefaultStyle()  # Processing opens a file without its style
    classes = lazy.classes_to_offer(names, lazy.styles.offered_colours(layer, FIELD))
    lazy.TrainingLayer(layer, FIELD).prepare(classes)
    lazy.styles.save_style(layer)
    layer.triggerRepaint()
    return layer.id() if layer.project() else layer.source()
