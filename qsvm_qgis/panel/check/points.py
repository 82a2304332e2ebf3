"""The layer of check points that the panel works on, and news of its changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.jobs.live.polygonfile import CHECK, LAYER_NAMES, free_path
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.pointslayer import PointsLayer, holds_random_points
from qsvm_qgis.layers.traininglayer import MADE_HERE, mark_as_own
from qsvm_qgis.panel.sources import LAYER_EDITS, Sources
from qsvm_qgis.panel.widgets.dock import Dock


class Points(QObject):
    chosen = pyqtSignal()
    edited = pyqtSignal()

    def __init__(self, canvas: Any, dock: Dock, sources: Sources) -> None:
        super().__init__()
        self._canvas, self._dock, self._sources = canvas, dock, sources
        self._project: Any = QgsProject.instance()
        self.layer_id = ""
        self._edits: list[Any] = []
        # Later, because a layer's extent and place in the tree come after it is added.
        self._picker = QTimer(self, singleShot=True, timeout=self.pick_obvious)
        self._opened: set[str] = set()  # the layers whose editing `relabel` started
        self._saver = QTimer(self, singleShot=True, timeout=self._save_with_polygons)
        self._links = [
            sources.polygons_edited.connect(self._saver.start),
            sources.keeper.saved.connect(self._saver.start),
            self._project.layersAdded.connect(self._on_added),
            self._project.layersRemoved.connect(self._on_removed),
        ]
        sources.recovery.wanted.connect(self._take_back)
        dock.points.activated.connect(lambda: self.choose(dock.points.currentLayer()))

    @property
    def current(self) -> PointsLayer | None:
        layer = self._project.mapLayer(self.layer_id)
        return PointsLayer(layer) if holds_random_points(layer) else None

    def choose(self, layer: Any) -> None:
        earlier, self.layer_id = self.layer_id, "" if layer is None else layer.id()
        self._show()
        if self.layer_id != earlier:
            self._watch(layer)
            self.chosen.emit()

    def pick_obvious(self) -> None:
        """Keeps the chosen points if they lie on the raster, or else takes the first that do."""
        layers = [*filter(holds_random_points, self._project.mapLayers().values())]
        layers.sort(key=lambda layer: layer.id() != self.layer_id)
        self.choose(next(filter(self._lies_on_raster, layers), None))

    def on_disk(self) -> PointsLayer:
        """The chosen layer, or else a new one. A temporary layer is first given a file."""
        raster, chosen = self._sources.raster, self.current
        points = chosen or PointsLayer.new(
            self._sources.free_name(LAYER_NAMES[CHECK]), raster.crs()
        )
        if points.layer.subsetString():
            raise InputError(f"Remove the filter of {points.layer.name()}: all its points count.")
        if points.layer.providerType() == "memory":
            points.move_to(free_path(self._sources.folder, raster.name(), CHECK))
            mark_as_own(points.layer, raster)
            points.offer(())
            styles.save_style(points.layer)  # by which its file is known again
        if chosen is None:
            self._sources.add_on_top(points.layer)
            self.choose(points.layer)
        return points

    def relabel(self, old: Choice, new: Choice) -> Callable[[], None]:
        """Follows a class that is renamed or merged. Returns what undoes it.

        The change is saved when the polygons are, so that a crash cannot leave the two apart.
        """
        undos = {}
        for layer in filter(self._follows, self._project.mapLayers().values()):
            with self._editing(layer):
                undos[layer.id()] = PointsLayer(layer).relabel(old, new)

        def undo_if_open() -> None:
            for layer_id, undo in undos.items():
                if (layer := self._project.mapLayer(layer_id)) is not None:
                    with self._editing(layer):
                        undo()

        return undo_if_open

    def close(self) -> None:
        self._picker.stop()
        self._saver.stop()
        self._watch(None)
        for link in self._links:
            QObject.disconnect(link)

    @contextmanager
    def _editing(self, layer: Any) -> Iterator[None]:
        """A layer that the user has open for editing is theirs to save."""
        was_open = layer.isEditable()
        yield
        if layer.isEditable() and not was_open:
            self._opened.add(layer.id())
        self._saver.start()

    def _follows(self, layer: Any) -> bool:
        """The chosen points, and any others that the panel drew on this raster."""
        if not holds_random_points(layer):
            return False
        is_own = layer.customProperty(MADE_HERE) and self._lies_on_raster(layer)
        return bool(layer.id() == self.layer_id or is_own)

    def _save_with_polygons(self) -> None:
        if (polygons := self._sources.polygons) and not polygons.layer.isModified():
            while self._opened:
                if (layer := self._project.mapLayer(self._opened.pop())) is not None:
                    layer.commitChanges()

    def _lies_on_raster(self, layer: Any) -> bool:
        raster, on_canvas = (
            self._sources.raster,
            self._canvas.mapSettings().layerExtentToOutputExtent,
        )
        if raster is None or not layer.featureCount():
            return bool(layer.id() == self.layer_id)
        return bool(on_canvas(layer, layer.extent()).intersects(on_canvas(raster, raster.extent())))

    def _show(self) -> None:
        layers, box = self._project.mapLayers().values(), self._dock.points
        box.setExceptedLayerList([layer for layer in layers if not holds_random_points(layer)])
        box.setLayer(self._project.mapLayer(self.layer_id))

    def _watch(self, layer: Any) -> None:
        for link in self._edits:
            QObject.disconnect(link)
        names = () if layer is None else LAYER_EDITS
        self._edits = [getattr(layer, name).connect(self.edited) for name in names]

    def _take_back(self, purpose: str, layer: Any) -> None:
        if purpose == CHECK:
            self.choose(layer)

    def _on_added(self, layers: list[Any]) -> None:
        self._show()
        if any(map(holds_random_points, layers)):
            self._picker.start()

    def _on_removed(self, _: list[str]) -> None:
        self.choose(self._project.mapLayer(self.layer_id))
