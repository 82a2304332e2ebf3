"""The layer "Live map", which shows the latest picture of the preview."""

from collections import deque
from typing import Any

from qgis.core import QgsMapLayer, QgsPalettedRasterRenderer
from qgis.PyQt.QtGui import QColor

from qsvm_qgis.jobs.live.preview import Picture
from qsvm_qgis.layers.layertree import keep_above, move_beside
from qsvm_qgis.layers.obvious import LIVE, RESULT, is_live_map
from qsvm_qgis.layers.reloading import blank_source, open_raster, set_source
from qsvm_qgis.panel.sources import Part, Sources

_OPACITY = 0.6  # the user has to see the image to draw on it


class LiveMap(Part):
    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        # Two are kept, because the canvas may still be drawing the one before.
        self._pictures: deque[Picture] = deque(maxlen=2)
        self._id = ""
        sources.samples.restyled.connect(self._colour)
        self.project.writeMapLayer.connect(self._save_blank)
        self.project.layerRemoved.connect(self._on_removed)

    @property
    def layer(self) -> Any:
        """None until there is a picture, unless a saved project brought the layer along."""
        found = filter(is_live_map, self.project.mapLayers().values())
        return self.project.mapLayer(self._id) or next(found, None)

    def show(self, picture: Picture) -> None:
        self._pictures.append(picture)
        layer = self.layer
        if layer is None:
            layer = open_raster(picture.path, "Live map")
            layer.setCustomProperty(RESULT, LIVE)
            layer.setOpacity(_OPACITY)
            self.project.addMapLayer(layer, False)
            node = self.project.layerTreeRoot().insertLayer(0, layer)
            node.setExpanded(False)  # the panel has the legend
            self.arrange()
        else:
            set_source(layer, picture.path)
        layer.setCrs(self.sources.raster.layer.crs())
        self._id = layer.id()
        self._colour()

    def arrange(self) -> None:
        """Puts the polygons over the live map, and that over the scene and any finished maps."""
        if self.dock.is_live and not self.sources.why_incomplete():
            keep_above(self.sources.samples.layer, self.sources.raster.layer)
            if self.layer is not None:
                move_beside(self.layer, self.sources.samples.layer, above=False)

    def clear(self) -> None:
        """Shows nothing, but keeps the layer's place and opacity."""
        if self._pictures and self.layer is not None:
            set_source(self.layer, blank_source(self.layer))
            self.layer.triggerRepaint()
        self._pictures.clear()

    def remove(self) -> None:
        layer, self._id = self.layer, ""
        if layer is not None:
            self.project.removeMapLayer(layer)
            self.canvas.refresh()
        self._pictures.clear()

    def _colour(self) -> None:
        """A class's new name or colour needs no new picture."""
        layer = self.layer
        if not self._pictures or layer is None:
            return
        entries = [
            QgsPalettedRasterRenderer.Class(entry.code, QColor(entry.colour), entry.name)
            for entry in self._pictures[-1].legend(self.sources.classes())
        ]
        renderer = QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries)
        renderer.setOpacity(layer.opacity())
        layer.setRenderer(renderer)
        layer.triggerRepaint()

    def _on_removed(self, layer_id: str) -> None:
        """A user who removes the layer switches the live map off."""
        if layer_id == self._id:
            self.remove()
            self.dock.live.setChecked(False)

    def _save_blank(self, layer: QgsMapLayer, element: Any) -> None:
        """The picture lives in memory, so a saved project could not find it again."""
        if is_live_map(layer):
            element.firstChildElement("datasource").firstChild().setNodeValue(blank_source(layer))
