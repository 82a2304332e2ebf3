"""The `qsvm` Processing provider."""

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingModelAlgorithm,
    QgsProcessingProvider,
)
from qgis.PyQt.QtGui import QIcon

from qsvm_qgis.algorithms import algorithm_classes
from qsvm_qgis.algorithms.framework.base import ICON
from qsvm_qgis.paths import RESOURCES


class ShippedModel(QgsProcessingModelAlgorithm):
    """A model whose id is its file's name. QGIS would use its title, spaces and all."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self.fromFile(str(path))
        self.setSourceFilePath(str(path))

    def name(self) -> str:
        return self._path.stem

    def checkParameterValues(self, parameters: Any, context: Any) -> tuple[bool, str]:
        """Its scenes may be folders, archives or NetCDF files, which QGIS could not load."""
        for definition in self.parameterDefinitions():
            name, loads = definition.name(), definition.type() != "multilayer"
            if not definition.checkValueIsAcceptable(
                parameters.get(name), context if loads else None
            ):
                return False, f"Incorrect parameter value for {name}"
        return True, ""

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> Any:
        # QGIS skips an output that the user leaves empty, even if a later step reads it.
        if self.name() == "chlorophyllmap" and not parameters.get("model"):
            parameters = {**parameters, "model": QgsProcessing.TEMPORARY_OUTPUT}
        return super().processAlgorithm(parameters, context, feedback)

    def createInstance(self) -> "ShippedModel":
        return ShippedModel(self._path)


class QsvmProvider(QgsProcessingProvider):
    def load(self) -> bool:
        QgsApplication.processingRegistry().providerAdded.connect(self._on_provider_added)
        self.refreshAlgorithms()
        return True

    def id(self) -> str:
        return "qsvm"

    def name(self) -> str:
        return "QSVM"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this, in place of the method above."""
        return [("GTiff", "tif")]

    def loadAlgorithms(self) -> None:
        for algorithm in algorithm_classes():
            self.addAlgorithm(algorithm())
        if QgsApplication.processingRegistry().providerById(self.id()) is self:
            self._add_models()

    def _on_provider_added(self, provider_id: str) -> None:
        # A model looks its steps up in the registry, which lists a provider only after loading it.
        if provider_id == self.id():
            QgsApplication.processingRegistry().providerAdded.disconnect(self._on_provider_added)
            self._add_models()
            self.algorithmsLoaded.emit()

    def _add_models(self) -> None:
        for path in sorted((RESOURCES / "models").glob("*.model3")):
            self.addAlgorithm(ShippedModel(path))
