"""The raster, the polygons and the field that the panel works on, and news of their changes."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.polygonfile import (
    CHECK,
    FIELD,
    LAYER_NAMES,
    TRAINING,
    create_polygon_file,
    free_path,
)
from qsvm_qgis.layers import obvious
from qsvm_qgis.layers.traininglayer import (
    TrainingLayer,
    mark_as_own,
    open_with_style,
    purpose_of_layer,
)
from qsvm_qgis.panel.saving.keeper import Keeper, folder_for
from qsvm_qgis.panel.saving.recovery import Recovery
from qsvm_qgis.panel.state import State
from qsvm_qgis.panel.widgets.dock import Dock

_RASTER_SIGNALS = ("dataSourceChanged", "dataChanged", "crsChanged")
LAYER_EDITS = (
    *("layerModified", "afterRollBack", "afterCommitChanges", "subsetStringChanged"),
    *("dataSourceChanged", "dataChanged", "crsChanged", "updatedFields"),
)


class Sources(QObject):
    raster_changed = pyqtSignal()
    raster_repainted = pyqtSignal()  # the only news of a change to its nodata values
    polygons_chosen = pyqtSignal()
    polygons_edited = pyqtSignal()
    style_changed = pyqtSignal()

    def __init__(self, iface: Any, dock: Dock) -> None:
        super().__init__()
        self._iface, self._dock = iface, dock
        self._project: Any = QgsProject.instance()
        self._links: list[Any] = []
        self.keeper = Keeper(self._project)
        self.recovery = Recovery(iface.messageBar())
        self.recovery.wanted.connect(self._take_back)
        self.chosen = ("", "", "")  # the raster's id, the polygons' id and the field
        # Later, because a layer is added to the project before it is added to the layer tree.
        self._picker = QTimer(self, singleShot=True, timeout=self.pick_obvious)
        self._project.layersAdded.connect(self._pick_later)
        self._project.layersWillBeRemoved.connect(self._on_removing)
        # Only the user's choices: a box also moves by itself, to any layer, when its own goes.
        dock.raster.activated.connect(lambda: self._choose(dock.raster.currentLayer(), *self._pair))
        dock.samples.activated.connect(
            lambda: self._choose(self.raster, dock.samples.currentLayer())
        )
        dock.field.activated.connect(
            lambda: self._choose(self.raster, self._pair[0], dock.field.currentField())
        )

    @property
    def raster(self) -> Any:
        return self._project.mapLayer(self.chosen[0])

    @property
    def polygons(self) -> TrainingLayer | None:
        layer, field = self._pair
        has_field = layer is not None and layer.fields().lookupField(field) >= 0
        return TrainingLayer(layer, field) if has_field else None

    @property
    def folder(self) -> Path:
        return folder_for(self._project)

    @property
    def _pair(self) -> tuple[Any, str]:
        return self._project.mapLayer(self.chosen[1]), self.chosen[2]

    def why_incomplete(self) -> str:
        """Empty once there are a raster and polygons."""
        if self.raster is None:
            return "Choose the raster in Settings. Stack bands makes one from band files."
        if self._pair[0] is None:
            return "Add a class to start a new layer of polygons, or choose one in Settings."
        return "" if self.polygons else "Choose the field that holds the classes, in Settings."

    def what_is_unsaved(self) -> str:
        if (layer := self._pair[0]) is None:
            return ""
        if layer.providerType() == "memory":
            return f"{layer.name()} is temporary, and goes when QGIS closes."
        if not layer.isModified():
            return ""
        whose = "" if purpose_of_layer(layer) else " It is your own layer: use Save Layer Edits."
        return f"{layer.name()} has unsaved edits.{whose}"

    def restore(self, state: State) -> None:
        find = self._project.mapLayer
        self._choose(find(state.raster), find(state.samples), state.class_field)
        self.pick_obvious()

    def pick_obvious(self) -> None:
        """Fills in what has not been chosen."""
        if not self._dock.toggleViewAction().isChecked():
            return
        project, active, (layer, field) = self._project, self._iface.activeLayer(), self._pair
        if layer is None:
            layer, field = obvious.obvious_samples(project, active), ""
        self._choose(self.raster or obvious.obvious_raster(project, active), layer, field)

    def make_layer(self) -> None:
        layer = self.new_layer(TRAINING, [FIELD], False)
        TrainingLayer(layer, FIELD).prepare()
        self.add_on_top(layer)
        self._choose(self.raster, layer, FIELD)

    def new_layer(self, purpose: str, fields: Sequence[str], is_multi: bool) -> Any:
        """A GeoPackage, because a scratch layer would lose its polygons when QGIS closes."""
        if (raster := self.raster) is None:
            raise InputError(self.why_incomplete())
        path = free_path(self.folder, raster.name(), purpose)
        create_polygon_file(path, raster.crs().toWkt(), fields, is_multi)
        name = self.free_name(LAYER_NAMES[purpose])
        layer = open_with_style(f"{path}|layername={purpose}", name)
        layer.setCrs(raster.crs())
        mark_as_own(layer, raster)
        return layer

    def free_name(self, name: str) -> str:
        names = (f"{name} {number}" if number > 1 else name for number in count(1))
        return next(free for free in names if not self._project.mapLayersByName(free))

    def add_on_top(self, layer: Any) -> None:
        """Its node in the layer tree is folded: the panel has the legend."""
        self._project.addMapLayer(layer, False)
        layer.rendererChanged.emit()  # has its style saved, by which its file is known again
        node = self._project.layerTreeRoot().insertLayer(0, layer)
        node.setExpanded(False)
        # Points on show would tempt the user to draw there, and so to flatter the map.
        node.setItemVisibilityChecked(purpose_of_layer(layer) != CHECK)

    def close(self) -> None:
        self.keeper.close()
        self.recovery.close()
        self._picker.stop()
        self._project.layersAdded.disconnect(self._pick_later)
        self._project.layersWillBeRemoved.disconnect(self._on_removing)
        self._watch([])

    def _take_back(self, purpose: str, layer: Any) -> None:
        layer.setName(self.free_name(LAYER_NAMES[purpose]))
        self.add_on_top(layer)
        if purpose == TRAINING:
            self._choose(self.raster, layer, FIELD)

    def _choose(self, raster: Any, layer: Any, field: str = "") -> None:
        if layer is not None and not field:
            field = obvious.class_field(layer)
        ids = ["" if one is None else one.id() for one in (raster, layer)]
        earlier, self.chosen = self.chosen, (ids[0], ids[1], field)
        self._show()
        if earlier == self.chosen:
            return
        self._watch(
            [
                *((raster, name, self.raster_changed) for name in _RASTER_SIGNALS),
                *((layer, name, self.polygons_edited) for name in LAYER_EDITS),
                (raster, "repaintRequested", self.raster_repainted),
                # The box of fields empties when editing starts or ends.
                (layer, "updatedFields", self._pick_later),
                (layer, "rendererChanged", self.style_changed),
            ]
        )
        if earlier[0] != self.chosen[0]:
            self.raster_changed.emit()
        if earlier[1:] != self.chosen[1:]:
            self.polygons_chosen.emit()

    def _show(self) -> None:
        dock, (layer, field) = self._dock, self._pair
        layers = self._project.mapLayers().values()
        dock.raster.setExceptedLayerList(
            [one for one in layers if one.customProperty(obvious.RESULT) == obvious.LIVE]
        )
        dock.samples.setExceptedLayerList(
            [one for one in layers if not obvious.may_hold_samples(one)]
        )
        dock.raster.setLayer(self.raster)
        dock.setWindowTitle("QSVM" if self.raster is None else f"QSVM: {self.raster.name()}")
        dock.samples.setLayer(layer)
        dock.field.setLayer(layer)
        dock.field.setField(field)

    def _watch(self, signals: list[tuple[Any, str, Callable[[], None]]]) -> None:
        for link in self._links:
            QObject.disconnect(link)
        self._links = [
            getattr(layer, name).connect(news) for layer, name, news in signals if layer is not None
        ]

    def _pick_later(self, *_: object) -> None:
        self._picker.start()

    def _on_removing(self, ids: list[str]) -> None:
        raster, (layer, field) = self.raster, self._pair
        if self.chosen[0] in ids or self.chosen[1] in ids:
            kept = [None if one is None or one.id() in ids else one for one in (raster, layer)]
            self._choose(kept[0], kept[1], field if kept[1] is not None else "")
