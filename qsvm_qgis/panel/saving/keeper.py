"""Saves the layers that the panel made, and takes them along when the project changes folder."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsDataProvider, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.jobs.live.polygonfile import CORRECTIONS, TRAINING, copy_into, empty_journal
from qsvm_qgis.layers.tables import file_of
from qsvm_qgis.layers.traininglayer import purpose_of_layer
from qsvm_qgis.panel.saving.autosave import Autosave
from qsvm_qgis.panel.status import describe

REPORTS = "qsvm/reports"  # a map's custom property: the names of its PDFs, which lie beside it


def folder_for(project: Any) -> Path:
    """For new files: the project's or, until it has one, one in the user's profile."""
    return Path(project.absolutePath() or _profile_folder())


def _profile_folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()) / "qsvm-training"


class Keeper(QObject):
    """It never saves a layer of the user's own."""

    saved = pyqtSignal()
    failed = pyqtSignal(str)

    def __init__(self, project: Any) -> None:
        super().__init__()
        self._project = project
        self._note_folder()
        self._autosaves: dict[str, Autosave] = {}  # by layer id
        # Once more, later: the style of a file, which says whose it is, can load after its layer.
        self._watcher = QTimer(self, singleShot=True, timeout=self._watch)
        self._links = [
            project.layersAdded.connect(lambda _: self._watcher.start()),
            project.layersAdded.connect(self._watch),
            project.layersWillBeRemoved.connect(self._let_go),
            project.cleared.connect(self._note_folder),
            project.readProject.connect(self._note_folder),
            project.writeProject.connect(self._save_with_project),  # it precedes the layers
        ]
        self._watch()

    def save(self) -> None:
        for autosave in self._autosaves.values():
            autosave.save()

    def close(self) -> None:
        self._watcher.stop()
        for link in self._links:
            QObject.disconnect(link)
        self._let_go(list(self._autosaves))

    def _watch(self, *_: object) -> None:
        """Check points need no autosave: their labels are written straight to the file."""
        for layer in self._project.mapLayers().values():
            is_drawn_on = purpose_of_layer(layer) in (TRAINING, CORRECTIONS)
            if is_drawn_on and layer.id() not in self._autosaves:
                self._autosaves[layer.id()] = autosave = Autosave(layer)
                autosave.saved.connect(self.saved)
                autosave.failed.connect(partial(self._tell_unsaved, layer.name()))

    def _note_folder(self, *_: object) -> None:
        self._folder = folder_for(self._project).resolve()

    def _tell_unsaved(self, name: str, why: str) -> None:
        self.failed.emit(f"{name} is not saved. {why}")

    def _let_go(self, ids: list[str]) -> None:
        for layer_id in self._autosaves.keys() & ids:
            self._autosaves.pop(layer_id).close()

    def _save_with_project(self, *_: object) -> None:
        self.save()
        earlier, profile = self._folder, _profile_folder().resolve()
        self._note_folder()
        folder = self._folder
        left_behind = {earlier, profile} - {folder} if folder != profile else set()
        for layer in filter(purpose_of_layer, self._project.mapLayers().values()):
            path = Path(file_of(layer)[0])
            try:
                if isinstance(layer, QgsVectorLayer):
                    empty_journal(path)
                if path.parent.resolve() in left_behind:
                    self._take_along(layer, path, folder)
            except Exception as error:
                self.failed.emit(f"{layer.name()} stays in {path}. {describe(error)}")

    def _take_along(self, layer: Any, path: Path, folder: Path) -> None:
        """The first file stays, since another project may use it."""
        if layer.isModified():
            self.failed.emit(f"{layer.name()} has unsaved edits, so it stays in {path}.")
            return
        copy = copy_into(folder, path)
        reports = [path.with_name(name) for name in layer.customProperty(REPORTS, [])]
        if copies := [copy_into(folder, report).name for report in reports if report.exists()]:
            layer.setCustomProperty(REPORTS, copies)
        for showing in self._project.mapLayers().values():  # a report's layout has its own
            if Path(file_of(showing)[0]) == path and not showing.isModified():
                self._repoint(showing, copy)

    def _repoint(self, layer: Any, path: Path) -> None:
        table, crs = file_of(layer)[1], layer.crs()
        source = f"{path}|layername={table}" if table else str(path)
        shown = layer.subsetString() if isinstance(layer, QgsVectorLayer) else ""
        autosave = self._autosaves.get(layer.id())
        with autosave.paused() if autosave else nullcontext():
            options = QgsDataProvider.ProviderOptions()
            layer.setDataSource(source, layer.name(), layer.providerType(), options)
            layer.setCrs(crs)
            if shown:
                layer.setSubsetString(shown)
