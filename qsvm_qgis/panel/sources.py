"""The raster, the polygons and the field that the panel works on, and news of their changes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.polygonfile import FIELD, LAYER, create_polygon_file
from qsvm_qgis.layers import obvious
from qsvm_qgis.layers.traininglayer import MADE_HERE, TrainingLayer
from qsvm_qgis.panel.dock import Dock
from qsvm_qgis.panel.state import State

_RASTER_SIGNALS = ("dataSourceChanged", "dataChanged", "crsChanged")
LAYER_EDITS = (
    *("layerModified", "afterRollBack", "afterCommitChanges", "subsetStringChanged"),
    *("dataSourceChanged", "dataChanged", "crsChanged", "updatedFields"),
)


class Sources(QObject):
    raster_changed = pyqtSignal()
    raster_repainted = pyqtSignal()  # the only news of a change to its nodata values
    polygons_saved = pyqtSignal()
    polygons_chosen = pyqtSignal()
    polygons_edited = pyqtSignal()
    style_changed = pyqtSignal()

    def __init__(self, iface: Any, dock: Dock) -> None:
        super().__init__()
        self._iface, self._dock = iface, dock
        self._project: Any = QgsProject.instance()
        self._links: list[Any] = []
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
        """For new layers."""
        profile = Path(QgsApplication.qgisSettingsDirPath())
        return Path(self._project.absolutePath() or profile / "qsvm-training")

    @property
    def _pair(self) -> tuple[Any, str]:
        return self._project.mapLayer(self.chosen[1]), self.chosen[2]

    def why_incomplete(self) -> str:
        """Empty once there are a raster and polygons."""
        if self.raster is None:
            return "Choose the raster to classify. Stack bands makes one from band files."
        if self._pair[0] is None:
            return "Add a class to start a new layer of polygons, or choose a layer that you have."
        return "" if self.polygons else "Choose the field that holds the polygons' classes."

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

    def make_layer(self) -> Path:
        """A GeoPackage, because a scratch layer would lose its polygons when QGIS closes."""
        if (raster := self.raster) is None:
            raise InputError(self.why_incomplete())
        path = create_polygon_file(self.folder, raster.name(), raster.crs().toWkt())
        layer = QgsVectorLayer(f"{path}|layername={LAYER}", "Training polygons", "ogr")
        layer.setCrs(raster.crs())
        layer.setCustomProperty(MADE_HERE, True)
        TrainingLayer(layer, FIELD).prepare()
        self._project.addMapLayer(layer, False)
        self._project.layerTreeRoot().insertLayer(0, layer)
        self._choose(raster, layer, FIELD)
        return path

    def close(self) -> None:
        self._picker.stop()
        self._project.layersAdded.disconnect(self._pick_later)
        self._project.layersWillBeRemoved.disconnect(self._on_removing)
        self._watch([])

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
                (layer, "afterCommitChanges", self.polygons_saved),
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
        dock.raster.setLayer(self.raster)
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
