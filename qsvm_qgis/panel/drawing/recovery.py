"""Offers a raster's earlier drawings that the project lacks, for example after a crash."""

from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QPushButton

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.layers.tables import path_of
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.sources import Part, Sources


class Recovery(Part):
    """It asks first: the user may have removed a layer on purpose, or want to start afresh."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.offered: dict[str, Path] = {}  # by purpose
        self._message: Any = None
        # Later, because a project that is being read does not have all its layers yet.
        self._finder = QTimer(self, singleShot=True, timeout=self._find)
        self.project.layersAdded.connect(self._drop_opened)

    def look(self) -> None:
        self.offer({})
        self._finder.start()

    def offer(self, paths: dict[str, Path]) -> None:
        bar = self.iface.messageBar()
        if self._message is not None and not sip.isdeleted(self._message):
            bar.popWidget(self._message)
        self.offered, self._message = paths, None
        if paths:
            names = ", ".join(files.LAYER_NAMES[purpose].lower() for purpose in paths)
            text = tr("This raster has earlier work: {}").format(names)
            self._message = bar.createMessage("QSVM", text)
            button = QPushButton(tr("Bring it back"), objectName="qsvmBringBack")
            button.setToolTip("\n".join(map(str, paths.values())))
            button.released.connect(self.status.guarded(self._bring_back))
            self._message.layout().addWidget(button)
            bar.pushWidget(self._message, Qgis.MessageLevel.Warning, 0)

    def _find(self) -> None:
        """Offers the files of one job: this project's, or else the latest without a project."""
        raster, keeper = self.sources.raster.layer, self.sources.keeper
        if raster is None or not self.dock.is_open:
            return
        jobs: dict[str, dict[str, Path]] = {}  # by owner, the latest first
        for layer in files.layers_made_for(raster):
            if not keeper.other_owner(layer):
                job = jobs.setdefault(layer.customProperty(files.OWNER, ""), {})
                job.setdefault(files.purpose_of(layer), path_of(layer))
        job = jobs.get(keeper.owner) or next(iter(jobs.values()), {})
        self.offer(self._unopened({key: job[key] for key in files.LAYER_NAMES if key in job}))

    def _unopened(self, paths: dict[str, Path]) -> dict[str, Path]:
        opened = {path_of(layer).resolve() for layer in self.project.mapLayers().values()}
        return {purpose: path for purpose, path in paths.items() if path.resolve() not in opened}

    def _drop_opened(self) -> None:
        if self._unopened(self.offered) != self.offered:
            self.offer(self._unopened(self.offered))

    def _bring_back(self) -> None:
        layers = [files.open_layer(str(path)) for path in self.offered.values()]
        self.offer({})
        for layer in layers:
            if layer.isValid():
                self.sources.add_own(layer)
