"""One layer of the project that the panel works on."""

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QObject, pyqtSignal

# The signals of a change to a layer's data. A raster has only some of them.
_EDITS = (
    *("layerModified", "afterRollBack", "afterCommitChanges", "subsetStringChanged"),
    *("dataSourceChanged", "dataChanged", "crsChanged", "updatedFields"),
)


class ChosenLayer(QObject):
    """Holds the layer by its id, and passes its signals on."""

    changed = pyqtSignal()  # to another layer, or to none
    edited = pyqtSignal()
    restyled = pyqtSignal()
    repainted = pyqtSignal()

    def __init__(
        self, parent: QObject, box: Any = None, accepts: Callable[[Any], bool] = bool
    ) -> None:
        """The user chooses in the drop-down `box`, which lists the layers that `accepts` passes."""
        super().__init__(parent)
        self._project: Any = QgsProject.instance()
        self._box, self._accepts = box, accepts
        self._connections: list[Any] = []
        self.id = ""
        self._project.layersAdded.connect(self._fill_box)
        self._project.layersWillBeRemoved.connect(self._let_go)
        self._project.layersRemoved.connect(self._let_go)  # in case it was picked in between
        if box is not None:
            # Not `layerChanged`: a box also moves by itself, to any layer, when its own goes.
            box.activated.connect(lambda: self.choose(box.currentLayer()))

    @property
    def layer(self) -> Any:
        return self._project.mapLayer(self.id)

    def choose(self, layer: Any) -> None:
        earlier, self.id = self.id, "" if layer is None else layer.id()
        self._fill_box()
        if self.id == earlier:
            return
        while self._connections:
            QObject.disconnect(self._connections.pop())
        relays = dict.fromkeys(_EDITS, self.edited)
        relays.update(rendererChanged=self.restyled, repaintRequested=self.repainted)
        for name, relay in relays.items():
            if hasattr(layer, name):
                self._connections.append(getattr(layer, name).connect(relay))
        self.changed.emit()

    def _fill_box(self) -> None:
        if self._box is not None:
            layers = self._project.mapLayers().values()
            self._box.setExceptedLayerList([layer for layer in layers if not self._accepts(layer)])
            self._box.setLayer(self.layer)

    def _let_go(self, removed_ids: list[str]) -> None:
        if self.id in removed_ids:
            self.choose(None)
