"""Registers the Processing provider with QGIS, and in the desktop the live panel."""

import json
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProject

from qsvm_qgis.core.texture import weights
from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.provider import QsvmProvider


class QsvmPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: QsvmProvider | None = None
        self.packages = PackageFolder(Path(QgsApplication.qgisSettingsDirPath()))
        self.action: Any = None
        self.panel: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.packages.add_to_path()
            weights.keep_in_profile(Path(QgsApplication.qgisSettingsDirPath()))
            self.provider = QsvmProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        if self.iface is None:
            return
        from qgis.PyQt.QtWidgets import QAction

        self.action = QAction(self.provider.icon(), "QSVM Live Panel", self.iface.mainWindow())
        self.action.setObjectName("qsvmShowPanel")
        self.action.setToolTip("QSVM: draw training polygons, and watch the map follow")
        self.action.triggered.connect(lambda: self.show_panel())
        self.iface.rasterMenu().addAction(self.action)
        self.iface.addToolBarIcon(self.action)
        self.iface.projectRead.connect(self._reopen_panel)

    def show_panel(self) -> None:
        """The panel is made on first use, so that it adds nothing to QGIS's start."""
        if self.panel is None:
            from qsvm_qgis.panel.controller import Panel

            self.panel = Panel(self.iface)
        self.panel.show()

    def unload(self) -> None:
        if self.panel is not None:
            self.panel.close()
            self.panel = None
        if self.action is not None:
            self.iface.projectRead.disconnect(self._reopen_panel)
            self.iface.rasterMenu().removeAction(self.action)
            self.iface.removeToolBarIcon(self.action)
            self.action.setParent(None)
            self.action = None
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
            self.packages.remove_from_path()

    def _reopen_panel(self) -> None:
        """Reads the panel's entry itself, since most projects need no panel loaded."""
        if json.loads(QgsProject.instance().readEntry("qsvm", "panel", "{}")[0]).get("is_open"):
            self.show_panel()
