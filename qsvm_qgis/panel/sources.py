"""The layers that the panel works on: how they are picked, and how new ones are made."""

from functools import partial
from itertools import count
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.layers import obvious
from qsvm_qgis.layers.traininglayer import TrainingLayer
from qsvm_qgis.panel.chosenlayer import ChosenLayer
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.saving.keeper import Keeper
from qsvm_qgis.panel.status import Status, push_error
from qsvm_qgis.panel.widgets.dock import Dock


class Sources(QObject):
    polygons_chosen = pyqtSignal()  # another layer of samples, or another field

    def __init__(self, iface: Any, dock: Dock) -> None:
        super().__init__()
        self.iface, self.dock, self.status = iface, dock, Status(dock.status)
        self._project: Any = QgsProject.instance()
        self.keeper = Keeper(self, partial(push_error, iface))
        self.raster = ChosenLayer(self, dock.raster, obvious.is_input_raster)
        self.samples = ChosenLayer(self, dock.samples, obvious.may_hold_samples)
        self.points = ChosenLayer(self, dock.points, obvious.holds_random_points)
        self.corrections = ChosenLayer(self)
        self.field = ""
        # Later, because a new layer gets its style and its place in the tree after it is added.
        self._picker = QTimer(self, singleShot=True, timeout=self.pick_obvious)
        self._points_picker = QTimer(self, singleShot=True, timeout=self.pick_points)
        self._project.layersAdded.connect(self._on_layers_added)
        self._project.layersRemoved.connect(self._pick_corrections)
        self.raster.changed.connect(self._pick_corrections)
        self.samples.changed.connect(self.choose_field)
        dock.field.activated.connect(lambda: self.choose_field(dock.field.currentField()))
        # The box of fields loses its choice when editing starts or ends.
        refill = QTimer(self, singleShot=True, timeout=lambda: dock.field.setField(self.field))
        self.samples.edited.connect(refill.start)

    @property
    def polygons(self) -> TrainingLayer | None:
        layer = self.samples.layer
        has_field = layer is not None and layer.fields().lookupField(self.field) >= 0
        return TrainingLayer(layer, self.field) if has_field else None

    def classes(self) -> ClassList:
        return self.polygons.classes() if self.polygons else ClassList()

    def why_incomplete(self) -> str:
        """Empty once there are a raster and polygons."""
        if self.raster.layer is None:
            return "Choose the raster in Settings. Stack bands makes one from band files."
        if self.samples.layer is None:
            return "Add a class to start a new layer of polygons, or choose a layer in Settings."
        return "" if self.polygons else "Choose the field that holds the classes, in Settings."

    def require_raster(self) -> Any:
        if self.raster.layer is None:
            raise InputError(self.why_incomplete())
        return self.raster.layer

    def require_polygons(self) -> TrainingLayer:
        if self.polygons is None:
            raise InputError(self.why_incomplete())
        return self.polygons

    def require_class(self) -> Choice:
        self.require_polygons()
        if self.dock.classes.current is None:
            raise InputError("Add a class first.")
        return self.dock.classes.current

    def choose_field(self, field: str = "") -> None:
        """Without a `field`, it takes the obvious one."""
        layer = self.samples.layer
        self.field = "" if layer is None else field or obvious.class_field(layer)
        self.dock.field.setLayer(layer)
        self.dock.field.setField(self.field)
        self.polygons_chosen.emit()

    def pick_obvious(self) -> None:
        """Fills in what has not been chosen."""
        if self.dock.is_open:
            active = self.iface.activeLayer()
            self.raster.choose(self.raster.layer or obvious.obvious_raster(self._project, active))
            self.samples.choose(
                self.samples.layer or obvious.obvious_samples(self._project, active)
            )
        self._pick_corrections()

    def pick_points(self) -> None:
        """Keeps the chosen points if they lie on the raster, or else takes the first that do."""
        layers = [self.points.layer, *self._project.mapLayers().values()]
        self.points.choose(next(filter(self.are_points_on_raster, layers), None))

    def are_points_on_raster(self, layer: Any) -> bool:
        if not obvious.holds_random_points(layer):
            return False
        raster = self.raster.layer
        if raster is None or not layer.featureCount():
            return bool(layer.id() == self.points.id)
        on_canvas = self.iface.mapCanvas().mapSettings().layerExtentToOutputExtent
        return bool(on_canvas(layer, layer.extent()).intersects(on_canvas(raster, raster.extent())))

    def add_own(self, layer: Any) -> None:
        """Adds a layer of one of the panel's files at the top of the project, and chooses it."""
        purpose = files.purpose_of(layer)
        title = files.LAYER_NAMES[purpose]
        names = (f"{title} {number}" if number > 1 else title for number in count(1))
        layer.setName(next(name for name in names if not self._project.mapLayersByName(name)))
        self.keeper.claim(layer)
        self._project.addMapLayer(layer, False)
        node = self._project.layerTreeRoot().insertLayer(0, layer)
        node.setExpanded(False)  # the panel has the legend
        if purpose == files.TRAINING:
            self.samples.choose(layer)
        elif purpose == files.CHECK:
            # Visible points would tempt the user to draw there, which flatters the map.
            node.setItemVisibilityChecked(False)
            self.points.choose(layer)
        self._pick_corrections()

    def _on_layers_added(self, layers: list[Any]) -> None:
        self._picker.start()
        if any(map(obvious.holds_random_points, layers)):
            self._points_picker.start()

    def _pick_corrections(self) -> None:
        """Of several layers for this raster, it takes the top one."""
        in_tree = [node.layer() for node in self._project.layerTreeRoot().findLayers()]
        layers = [*in_tree, *self._project.mapLayers().values()]
        layer = next(filter(self._corrects_raster, layers), None)
        if layer is not None:  # unlike the raster's path, its id survives a move of the folder
            layer.setCustomProperty(obvious.CORRECTS, self.raster.id)
        self.corrections.choose(layer)

    def _corrects_raster(self, layer: Any) -> bool:
        """By the raster's id or, if that raster has left the project, by its file and extent."""
        if not isinstance(layer, QgsVectorLayer) or self.raster.layer is None:
            return False
        raster_id = layer.customProperty(obvious.CORRECTS)
        if raster_id and self._project.mapLayer(raster_id) is None:
            return files.is_made_for(layer, self.raster.layer)
        return bool(raster_id == self.raster.id)


class Part(QObject):
    """The base of the panel's parts, each of which does one job on the `Sources`.

    A part is their Qt child. Deleting them therefore stops its timers, and ends the connections
    to its methods. A lambda would stay connected, so none is connected to QGIS's own objects.
    """

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.sources, self.dock, self.status = sources, sources.dock, sources.status
        self.iface, self.canvas = sources.iface, sources.iface.mapCanvas()
        self.project: Any = QgsProject.instance()
