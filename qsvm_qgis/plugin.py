"""Registers the Processing provider with QGIS."""

from qgis.core import QgsApplication

from qsvm_qgis.provider import QsvmProvider


class QsvmPlugin:
    def __init__(self) -> None:
        self.provider: QsvmProvider | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = QsvmProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
