"""The layer "Live map", which shows the latest picture of the preview."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from qsvm_qgis.jobs.live.classlist import ClassList
from qsvm_qgis.layers.layertree import keep_above, move_beside
from qsvm_qgis.layers.obvious import LIVE, RESULT
from qsvm_qgis.layers.reloading import blank_source, set_raster_source

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.preview import Picture

NAME = "Live map"
_OPACITY = 0.6  # the user has to see the image to draw on it
_KEPT_PICTURES = 2  # the canvas may still be drawing the one before


class LiveMap:
    """`on_removed` is called when the user, and not this class, removes the layer."""

    def __init__(self, project: Any, on_removed: Callable[[], None]) -> None:
        self._project, self._on_removed = project, on_removed
        self._pictures: deque[Picture] = deque(maxlen=_KEPT_PICTURES)
        self._id = ""
        project.writeMapLayer.connect(self._save_blank)
        project.layerRemoved.connect(self._note_removal)

    @property
    def layer(self) -> Any:
        """None until there is a picture, unless a saved project brought the layer along."""
        if layer := self._project.mapLayer(self._id):
            return layer
        layers = self._project.mapLayers().values()
        return next((layer for layer in layers if layer.customProperty(RESULT) == LIVE), None)

    def show(
        self, picture: "Picture", classes: ClassList, scene: QgsRasterLayer, samples: QgsVectorLayer
    ) -> None:
        self._pictures.append(picture)
        if (layer := self.layer) is None:
            options = QgsRasterLayer.LayerOptions(loadDefaultStyle=False)
            options.skipCrsValidation = True
            layer = QgsRasterLayer(picture.path, NAME, "gdal", options)
            layer.setCustomProperty(RESULT, LIVE)
            layer.setOpacity(_OPACITY)
            self._project.addMapLayer(layer, False)
            self.arrange(scene, samples)
            if node := self._node():
                node.setExpanded(False)  # the panel has the legend
        else:
            set_raster_source(layer, picture.path)
        layer.setCrs(scene.crs())
        self._id = layer.id()
        self.colour(classes)

    def colour(self, classes: ClassList) -> None:
        """Takes the names and colours from `classes`, so that a change needs no new picture."""
        if not self._pictures or (layer := self.layer) is None:
            return
        entries = [
            QgsPalettedRasterRenderer.Class(entry.code, QColor(entry.colour), entry.name)
            for entry in self._pictures[-1].legend(classes)
        ]
        renderer = QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries)
        renderer.setOpacity(layer.opacity())
        layer.setRenderer(renderer)
        layer.triggerRepaint()

    def arrange(self, scene: QgsRasterLayer, samples: QgsVectorLayer) -> None:
        """The polygons over the live map, and that over the scene and any finished maps."""
        keep_above(samples, scene)
        if layer := self.layer:
            move_beside(layer, samples, above=False)

    def clear(self) -> None:
        """Shows nothing, but keeps the layer's place and opacity."""
        if self._pictures and (layer := self.layer) is not None:
            set_raster_source(layer, blank_source(layer))
            layer.triggerRepaint()
        self._pictures.clear()

    def remove(self) -> None:
        layer, self._id = self.layer, ""
        if layer is not None:
            self._project.removeMapLayer(layer)
        self._pictures.clear()

    def close(self) -> None:
        self.remove()
        self._project.writeMapLayer.disconnect(self._save_blank)
        self._project.layerRemoved.disconnect(self._note_removal)

    def _node(self) -> Any:
        return (layer := self.layer) and self._project.layerTreeRoot().findLayer(layer)

    def _note_removal(self, layer_id: str) -> None:
        if layer_id == self._id:
            self._id = ""
            self._pictures.clear()
            self._on_removed()

    def _save_blank(self, layer: QgsMapLayer, element: Any, _: object) -> None:
        """The picture lives in memory, so a saved project could not find it again."""
        if layer.customProperty(RESULT) == LIVE:
            element.firstChildElement("datasource").firstChild().setNodeValue(blank_source(layer))
