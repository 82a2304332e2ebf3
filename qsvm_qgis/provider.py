"""The `qsvm` Processing provider."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from qsvm_qgis.algorithms import algorithm_classes
from qsvm_qgis.algorithms.common.base import ICON


class QsvmProvider(QgsProcessingProvider):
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

    def loadAlgorithms(self) -> None:
        for algorithm in algorithm_classes():
            self.addAlgorithm(algorithm())
