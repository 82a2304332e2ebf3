"""An empty polygon layer with a drop-down of classes, ready to draw in."""

from collections.abc import Iterator
from typing import Any

from qgis.core import Qgis, QgsProcessingParameterVectorLayer

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core.errors import InputError

FIELD = "class"


class CreateTrainingLayer(Algorithm):
    ID = "createtraininglayer"
    TITLE = "Create training layer"
    GROUP = "prepare"
    TAGS = "training,samples,polygons,roi,draw,digitise,classes,land cover"
    HELP = (
        "Makes an empty polygon layer in the raster's CRS, with a drop-down of your classes and a "
        "colour for each, and opens it for drawing.\n"
        "Draw five to ten or more small polygons for each class, spread over the scene, then run "
        "<b>Train classifier</b>. A scratch layer is lost when QGIS closes: save to a GeoPackage "
        "to keep your work.\n"
        "<b>To add a class later</b>, run this again, type the new class, and pick your layer "
        "under <i>Add the classes to this layer instead</i>. Its polygons and colours stay."
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Raster", "The scene that you will draw over.")
        yield declare.text(
            "CLASSES",
            "Classes, with commas between them",
            "For example: water, forest, crops, urban.",
            optional=False,
        )
        yield declare.parameter(
            QgsProcessingParameterVectorLayer,
            "SAMPLES",
            "Add the classes to this layer instead",
            "A training layer made earlier. It gains the classes, and no new layer is made.",
            types=[Qgis.ProcessingSourceType.VectorPolygon],
            optional=True,
        )
        yield declare.features_output(
            "OUTPUT",
            "Training polygons",
            "The class of each polygon goes in the text field class.",
            type=Qgis.ProcessingSourceType.VectorPolygon,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._crs = lazy.read_scene(run).crs
        names = [name for item in run.items("CLASSES") for name in item.splitlines()]
        if all(lazy.label_key(name) is None for name in names):
            raise InputError("Name the classes, with commas between them: water, forest, urban.")
        self._extended = None
        if not run.given("SAMPLES"):
            lazy.protect_labels(run, "OUTPUT", FIELD)
            self._classes = lazy.classes_to_offer(names, {})
            return
        layer = run.get("VectorLayer", "SAMPLES")
        index = layer.fields().lookupField(FIELD) if layer is not None else -1
        if index < 0 or layer.fields().at(index).isNumeric():
            raise InputError(f"The layer to add classes to needs a text field named {FIELD}.")
        if run.context.temporaryLayerStore().mapLayer(layer.id()) is not None:
            layer.loadDefaultStyle()  # Processing opens a file without its style
        self._classes = lazy.classes_to_offer(names, lazy.styles.offered_colours(layer, FIELD))
        lazy.TrainingLayer(layer, FIELD).prepare(self._classes)
        lazy.styles.save_style(layer)
        layer.triggerRepaint()
        self._extended = layer.id() if layer.project() else layer.source()

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        if self._extended:
            return {"OUTPUT": self._extended}
        table, classes = lazy.NewTable({FIELD: str}, [], "Polygon", self._crs), self._classes

        def style(layer: Any) -> None:
            lazy.TrainingLayer(layer, FIELD).prepare(classes)

        lazy.write_styled(run, "OUTPUT", table, style, for_editing=True)
        return {}
