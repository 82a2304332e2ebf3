"""The layer of corrections that belongs to the panel's raster, and news of its changes."""

from collections.abc import Callable, Mapping
from pathlib import Path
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
from qsvm_qgis.layers.tables import LayerTable, file_of, plain
from qsvm_qgis.layers.traininglayer import TrainingLayer, snapshot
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
        # Once more, later: the style of a file, which names its raster, can load after its layer.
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
            layer = self._sources.new_layer(CORRECTIONS, "Corrections", (CLASS, ONLY), True)
            layer.setCustomProperty(CORRECTS, self._scene_keys())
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

    def _scene_keys(self) -> list[str]:
        raster = self._sources.raster
        return [raster.id(), Path(file_of(raster)[0]).name]

    def _belongs(self, layer: Any) -> bool:
        """By the raster's id or, if that raster has left the project, by the name of its file."""
        keys = layer.customProperty(CORRECTS) if isinstance(layer, QgsVectorLayer) else None
        if not keys or self._sources.raster is None:
            return False
        own_id, own_name = self._scene_keys()
        is_orphan = self._project.mapLayer(keys[0]) is None
        return bool(keys[0] == own_id or (is_orphan and keys[1] == own_name))

    def _pick(self, *_: object) -> None:
        layer = next(filter(self._belongs, self._project.mapLayers().values()), None)
        earlier, self._id = self._id, "" if layer is None else layer.id()
        if self._id != earlier:
            for link in self._edits:
                QObject.disconnect(link)
            names = () if layer is None else LAYER_EDITS
            self._edits = [getattr(layer, name).connect(self.edited) for name in names]
            self.edited.emit()
