"""The Settings tab: parameters of Train classifier, which the live map and the final one share."""

from typing import Any

from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback, QgsRasterLayer
from qgis.PyQt.QtCore import pyqtSignal

from qsvm_qgis.algorithms.framework.inputs import masked_scene
from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.core.texture import weights
from qsvm_qgis.jobs.live.scene import LiveScene, Recipe
from qsvm_qgis.layers.obvious import holds_polygons, is_input_raster
from qsvm_qgis.panel.chosenlayer import ChosenLayer
from qsvm_qgis.panel.runner import Runner
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.status import push_error

TRAINER = "qsvm:trainclassifier"


class Settings(Part):
    changed = pyqtSignal()

    def __init__(self, sources: Sources, runner: Runner) -> None:
        super().__init__(sources)
        dock, self._runner = self.dock, runner
        self._trainer: Any = QgsApplication.processingRegistry().createAlgorithmById(TRAINER)
        self._choices = {"SMOOTHING": dock.smoothing, "TEXTURE": dock.texture}
        self._texts = {"BANDS": dock.bands, "MASK_VALUES": dock.mask_values}
        self._flags = {"MASK_INVERT": dock.mask_invert, "BALANCE": dock.balance}
        self._mask = ChosenLayer(
            self, dock.mask_layer, lambda layer: is_input_raster(layer) or holds_polygons(layer)
        )
        self.parameters: dict[str, Any] = {}
        widgets = {**self._choices, **self._texts, **self._flags, "MASK": dock.mask_layer}
        for name, widget in widgets.items():
            widget.setToolTip(self._trainer.parameterDefinition(name).toolTip())
        for name, box in self._choices.items():
            box.addItems(self._trainer.parameterDefinition(name).options())
            box.activated.connect(self._read_widgets)
        for line in self._texts.values():
            line.editingFinished.connect(self._read_widgets)
        for flag in self._flags.values():
            flag.clicked.connect(self._read_widgets)
        self._mask.changed.connect(self._read_widgets)
        self._mask.edited.connect(self.changed)
        dock.network.clicked.connect(self._fetch_network)

    def live_scene(self) -> LiveScene:
        """Uses the algorithm's own readers, so that the live map cannot differ from the final."""
        context = QgsProcessingContext()
        context.setProject(self.project)
        values = Values(self._trainer, self.parameters, context, QgsProcessingFeedback())
        recipe = Recipe(
            smoothing=values.choice("SMOOTHING"),
            texture=values.choice("TEXTURE"),
            bands=values.items("BANDS"),
            balance=values.flag("BALANCE"),
        )
        return LiveScene(**vars(masked_scene(values, self.sources.raster.layer)), recipe=recipe)

    def restore(self, parameters: dict[str, Any]) -> None:
        for name, box in self._choices.items():
            box.setCurrentIndex(max(box.findText(parameters.get(name, "")), 0))
        for name, line in self._texts.items():
            line.setText(parameters.get(name, ""))
        for name, flag in self._flags.items():
            flag.setChecked(parameters.get(name, False))
        self._mask.choose(self.project.mapLayer(parameters.get("MASK") or ""))
        self._read_widgets()

    def _read_widgets(self) -> None:
        self.dock.mask_values.setEnabled(isinstance(self._mask.layer, QgsRasterLayer))
        self.dock.mask_invert.setEnabled(self._mask.layer is not None)
        parameters = {
            **{name: box.currentText() for name, box in self._choices.items()},
            **{name: line.text() for name, line in self._texts.items() if line.isEnabled()},
            **{name: flag.isChecked() for name, flag in self._flags.items() if flag.isEnabled()},
            "MASK": self._mask.id or None,
        }
        if parameters != self.parameters:
            self.parameters = parameters
            self.changed.emit()

    def _fetch_network(self) -> None:
        def finish(warnings: list[str]) -> None:
            self.changed.emit()
            if not weights.is_installed():
                push_error(self.iface, " ".join(warnings) or weights.HOW_TO_GET)

        parameters = {"INSTALL": True, "OCEAN": False, "OUTPUT_REPORT": None}
        self._runner.start("qsvm:checksetup", parameters, "Downloading the network", finish)
