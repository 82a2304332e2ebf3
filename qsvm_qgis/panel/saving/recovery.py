"""Offers the panel's files of a raster that the project lacks, as it does after a crash."""

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QPushButton

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.jobs.live.polygonfile import CORRECTIONS, LAYER_NAMES, latest_first
from qsvm_qgis.layers.tables import file_of
from qsvm_qgis.layers.traininglayer import MADE_FOR, open_with_style, scene_key
from qsvm_qgis.panel.saving.keeper import folder_for


class Recovery(QObject):
    """It asks first: the user may have removed a layer, or mean to start afresh."""

    wanted = pyqtSignal(str, object)  # a purpose, and the layer to add to the project

    def __init__(self, bar: Any) -> None:
        super().__init__()
        self._bar = bar
        self._project: Any = QgsProject.instance()
        self._raster_id = ""
        self._left: dict[str, Path] = {}  # by purpose
        self._message: Any = None
        # Later, because a project that is being read has not all its layers yet.
        self._finder = QTimer(self, singleShot=True, timeout=self._find)
        self._link = self._project.layersAdded.connect(self._drop_opened)

    @property
    def warnings(self) -> list[str]:
        """For a map that is made without what is on offer."""
        path = self._left.get(CORRECTIONS)
        return [f"It lacks the corrections in {path.name}."] if path else []

    def look_for(self, raster: Any) -> None:
        self._raster_id = "" if raster is None else raster.id()
        self._offer({})
        self._finder.start()

    def close(self) -> None:
        self._finder.stop()
        QObject.disconnect(self._link)
        self._offer({})

    def _find(self) -> None:
        if (raster := self._project.mapLayer(self._raster_id)) is not None:
            latest = {purpose: self._latest(raster, purpose) for purpose in LAYER_NAMES}
            self._offer(self._unopened({key: path for key, path in latest.items() if path}))

    def _latest(self, raster: Any, purpose: str) -> Path | None:
        names = {raster.name(), Path(file_of(raster)[0]).stem}
        for path in latest_first(folder_for(self._project), names, purpose):
            layer = open_with_style(str(path))
            if layer.customProperty(MADE_FOR) == scene_key(raster) and layer.featureCount() > 0:
                return path
        return None

    def _unopened(self, paths: dict[str, Path]) -> dict[str, Path]:
        opened = {Path(file_of(one)[0]).resolve() for one in self._project.mapLayers().values()}
        return {purpose: path for purpose, path in paths.items() if path.resolve() not in opened}

    def _drop_opened(self, *_: object) -> None:
        if (left := self._unopened(self._left)) != self._left:
            self._offer(left)

    def _offer(self, left: dict[str, Path]) -> None:
        if self._message is not None and not sip.isdeleted(self._message):
            self._bar.popWidget(self._message)
        self._left, self._message = left, None
        if left:
            names = ", ".join(LAYER_NAMES[purpose].lower() for purpose in left)
            text = tr("This raster has earlier work: {}").format(names)
            self._message = self._bar.createMessage("QSVM", text)
            button = QPushButton(tr("Bring it back"))
            button.setObjectName("qsvmBringBack")
            button.setToolTip("\n".join(map(str, left.values())))
            button.clicked.connect(self._bring_back)
            self._message.layout().addWidget(button)
            self._bar.pushWidget(self._message, Qgis.MessageLevel.Warning, 0)

    def _bring_back(self, *_: object) -> None:
        left = self._left
        self._offer({})
        for purpose, path in left.items():
            if (layer := open_with_style(str(path))).isValid():
                self.wanted.emit(purpose, layer)
