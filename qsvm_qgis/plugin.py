"""Registers the Processing provider with QGIS."""

from pathlib import Path

from qgis.core import QgsApplication

from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.provider import QsvmProvider


class QsvmPlugin:
    def __init__(self) -> None:
        self.provider: QsvmProvider | None = None
        self.packages = PackageFolder(Path(QgsApplication.qgisSettingsDirPath()))

    def initProcessing(self) -> None:
        if self.provider is None:
            self.packages.add_to_path()
            self.provider = QsvmProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
            self.packages.remove_from_path()
