"""The tab Settings: parameters of Train classifier, which the live map and the final one share."""

from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from qsvm_qgis.algorithms.framework.inputs import masked_scene
from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.live.scene import Recipe
from qsvm_qgis.layers.obvious import LIVE, RESULT
from qsvm_qgis.panel.sources import LAYER_EDITS
from qsvm_qgis.panel.widgets.dock import Dock

TRAINER = "qsvm:trainclassifier"


class Settings(QObject):
    changed = pyqtSignal()

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._project: Any = QgsProject.instance()
        self._trainer: Any = QgsApplication.processingRegistry().createAlgorithmById(TRAINER)
        self._choices = {"SMOOTHING": dock.smoothing, "TEXTURE": dock.texture}
        self._texts = {"BANDS": dock.bands, "MASK_VALUES": dock.mask_values}
        self._flags = {"MASK_INVERT": dock.mask_invert, "BALANCE": dock.balance}
        self._mask_box = dock.mask_layer
        self.parameters: dict[str, Any] = {}
        self._mask_links: list[Any] = []
        widgets = {**self._choices, **self._texts, **self._flags, "MASK": self._mask_box}
        for name, widget in widgets.items():
            widget.setToolTip(self._trainer.parameterDefinition(name).toolTip())
        for name, box in self._choices.items():
            box.addItems(self._trainer.parameterDefinition(name).options())
        for signal in (
            *(box.activated for box in (*self._choices.values(), self._mask_box)),
            *(line.editingFinished for line in self._texts.values()),
            *(flag.clicked for flag in self._flags.values()),
        ):
            signal.connect(self._read_widgets)
        self._links = [
            signal.connect(lambda _: self.restore(self.parameters))
            for signal in (self._project.layersAdded, self._project.layersRemoved)
        ]

    def read(self, raster: QgsRasterLayer) -> tuple[Scene, Recipe]:
        """By the algorithm's own readers, so that the two maps cannot come to differ."""
        context = QgsProcessingContext()
        context.setProject(self._project)
        values = Values(self._trainer, self.parameters, context, QgsProcessingFeedback())
        recipe = Recipe(
            **values.named(values.choice, *self._choices),
            bands=values.items("BANDS"),
            balance=values.flag("BALANCE"),
        )
        return masked_scene(values, raster), recipe

    def restore(self, parameters: dict[str, Any]) -> None:
        for name, box in self._choices.items():
            box.setCurrentIndex(max(box.findText(parameters.get(name, "")), 0))
        for name, line in self._texts.items():
            line.setText(parameters.get(name, ""))
        for name, flag in self._flags.items():
            flag.setChecked(parameters.get(name, False))
        layers = self._project.mapLayers().values()
        live = [layer for layer in layers if layer.customProperty(RESULT) == LIVE]
        self._mask_box.setExceptedLayerList(live)
        # The box moves by itself, to any layer, when its own goes.
        self._mask_box.setLayer(self._project.mapLayer(parameters.get("MASK") or ""))
        self._read_widgets()

    def close(self) -> None:
        for link in (*self._links, *self._mask_links):
            QObject.disconnect(link)

    def _read_widgets(self, *_: object) -> None:
        mask = self._mask_box.currentLayer()
        self._texts["MASK_VALUES"].setEnabled(isinstance(mask, QgsRasterLayer))
        self._flags["MASK_INVERT"].setEnabled(mask is not None)
        parameters = {
            **{name: box.currentText() for name, box in self._choices.items()},
            **{name: line.text() for name, line in self._texts.items() if line.isEnabled()},
            **{name: flag.isChecked() for name, flag in self._flags.items() if flag.isEnabled()},
            "MASK": None if mask is None else mask.id(),
        }
        if parameters != self.parameters:
            self.parameters = parameters
            for link in self._mask_links:
                QObject.disconnect(link)
            edits = [getattr(mask, name) for name in LAYER_EDITS if hasattr(mask, name)]
            self._mask_links = [signal.connect(self.changed) for signal in edits]
            self.changed.emit()
