"""The layer of corrections that belongs to the panel's raster, and news of its changes."""

from collections.abc import Callable, Mapping
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, label_key
from qsvm_qgis.geo.classmaps.corrections import CLASS, ONLY
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.jobs.live.polygonfile import CORRECTIONS
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.obvious import CORRECTS
from qsvm_qgis.layers.tables import LayerTable, plain
from qsvm_qgis.layers.traininglayer import MADE_FOR, TrainingLayer, scene_key, snapshot
from qsvm_qgis.panel.sources import LAYER_EDITS, Sources
from qsvm_qgis.panel.widgets.dock import Dock


class Fixes(QObject):
    edited = pyqtSignal()

    def __init__(self, dock: Dock, sources: Sources) -> None:
        super().__init__()
        self._only, self._sources = dock.only, sources
        self._project: Any = QgsProject.instance()
        self._id = ""
        self._edits: list[Any] = []
        # Once more, later: a layer's style, which names its raster, and its node come after it.
        self._picker = QTimer(self, singleShot=True, timeout=self._pick)
        self._links = [
            signal.connect(self._pick)
            for signal in (
                sources.raster_changed,
                self._project.layersAdded,
                self._project.layersRemoved,
            )
        ]
        self._links.append(self._project.layersAdded.connect(lambda _: self._picker.start()))

    @property
    def layer(self) -> Any:
        return self._project.mapLayer(self._id)

    @property
    def only(self) -> dict[str, object]:
        """The field and the value that confine a new correction to one class, if it is to be."""
        value = self._only.currentData()
        return {} if value is None else {ONLY: str(value)}

    def snapshot(self) -> LayerTable | None:
        return None if self.layer is None else snapshot(self.layer)

    def to_draw_on(self) -> TrainingLayer:
        if self.layer is None:
            # Of multipolygons, so that one that is cut in two keeps its place among the others.
            layer = self._sources.new_layer(CORRECTIONS, (CLASS, ONLY), True)
            layer.setCustomProperty(CORRECTS, self._sources.raster.id())
            styles.outline(layer)
            self._sources.add_on_top(layer)
        return TrainingLayer(self.layer, CLASS)

    def offer(self, classes: ClassList) -> None:
        chosen = self._only.currentData()
        self._only.clear()
        self._only.addItem(tr("any class"), None)
        values = {choice.name: choice.value for choice in classes.choices}
        for name, value in {**values, UNCLASSIFIED_NAME: UNCLASSIFIED_NAME}.items():
            self._only.addItem(tr("only {}").format(name), value)
        self._only.setCurrentIndex(max(self._only.findData(chosen), 0))

    def relabel(self, old: Choice, new: Choice) -> Callable[[], None]:
        """Follows a class that is renamed or merged. Returns what undoes it."""
        earlier, layer_id = {}, self._id
        if self.layer is not None and old.value != new.value:
            earlier = {
                (feature.id(), field): feature[field]
                for feature in self.layer.getFeatures()
                for field in (CLASS, ONLY)
                if label_key(plain(feature[field])) == old.key
            }
        self._write(layer_id, dict.fromkeys(earlier, str(new.value)))
        return lambda: self._write(layer_id, earlier)

    def close(self) -> None:
        self._picker.stop()
        for link in (*self._links, *self._edits):
            QObject.disconnect(link)

    def _write(self, layer_id: str, labels: Mapping[tuple[int, str], object]) -> None:
        """The layer's own history goes, since it would bring back the earlier names."""
        if not labels or (layer := self._project.mapLayer(layer_id)) is None:
            return
        was_editable = layer.isEditable()
        layer.startEditing()
        for (fid, field), label in labels.items():
            layer.changeAttributeValue(fid, layer.fields().lookupField(field), label)
        if not layer.commitChanges(stopEditing=not was_editable):
            raise InputError(f"{layer.name()} could not be saved. Is its disk full?")

    def _belongs(self, layer: Any) -> bool:
        """By the raster's id or, if that raster has left the project, by its file and extent."""
        raster = self._sources.raster
        scene_id = layer.customProperty(CORRECTS) if isinstance(layer, QgsVectorLayer) else None
        if not scene_id or raster is None:
            return False
        if scene_id in list(self._project.mapLayers()):
            return bool(scene_id == raster.id())
        return bool(layer.customProperty(MADE_FOR) == scene_key(raster))

    def _pick(self, *_: object) -> None:
        """Of several layers, the top one in the layer tree."""
        nodes = self._project.layerTreeRoot().findLayers()
        layers = [*(node.layer() for node in nodes), *self._project.mapLayers().values()]
        layer = next(filter(self._belongs, layers), None)
        if layer is not None:  # the id still holds when the folder is moved
            layer.setCustomProperty(CORRECTS, self._sources.raster.id())
        earlier, self._id = self._id, "" if layer is None else layer.id()
        if self._id != earlier:
            for link in self._edits:
                QObject.disconnect(link)
            names = () if layer is None else LAYER_EDITS
            self._edits = [getattr(layer, name).connect(self.edited) for name in names]
            self.edited.emit()
