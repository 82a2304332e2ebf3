"""Saves the layers that the panel made, and gives each project its own files."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.layers.reloading import set_source
from qsvm_qgis.layers.styles import save_style
from qsvm_qgis.layers.tables import path_of
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.saving.autosave import Autosave
from qsvm_qgis.panel.status import describe


class Keeper(QObject):
    """It never saves a layer of the user's own."""

    saved = pyqtSignal()

    def __init__(self, parent: QObject | None, report: Callable[[str], None]) -> None:
        """`report` shows a failure to the user."""
        super().__init__(parent)
        self._project: Any = QgsProject.instance()
        self._report = report
        self._autosaves: dict[str, Autosave] = {}  # by layer id
        self._note_project()
        # Once more, later: a file's style, which holds the panel's mark, can load after its layer.
        self._watcher = QTimer(self, singleShot=True, timeout=self._watch)
        self._project.layersAdded.connect(self._watcher.start)
        self._project.layersAdded.connect(self._watch)
        self._project.layersWillBeRemoved.connect(self._let_go)
        self._project.cleared.connect(self._note_project)
        self._project.readProject.connect(self._note_project)
        self._project.writeProject.connect(self._save_with_project)  # before the layers are written
        self._watch()

    @property
    def owner(self) -> str:
        """The name of the project's file or, until it has one, a random id."""
        return Path(self._project.fileName()).name or self._last_owner

    def claim(self, layer: Any) -> None:
        """Records in a drawn layer's file that it is this project's."""
        layer.setCustomProperty(files.OWNER, self.owner)
        save_style(layer)

    def other_owner(self, layer: Any) -> str:
        """The name of another project, beside the layer's file, that draws in it; or empty."""
        other = path_of(layer).parent / layer.customProperty(files.OWNER, self._last_owner)
        is_other = other.is_file() and other.resolve() != Path(self._project.fileName()).resolve()
        return other.name if is_other else ""

    def save(self) -> None:
        for autosave in self._autosaves.values():
            autosave.save()

    def close(self) -> None:
        self._let_go(list(self._autosaves))

    def _note_project(self) -> None:
        """Remembers where the project is, so that Save As can be recognised."""
        self._last_folder = files.current_folder().resolve()
        self._last_owner = Path(self._project.fileName()).name or uuid.uuid4().hex

    def _watch(self) -> None:
        """Check points need no autosave: their labels are written straight to the file."""
        for layer in self._project.mapLayers().values():
            is_drawn_on = files.purpose_of(layer) in (files.TRAINING, files.CORRECTIONS)
            if is_drawn_on and layer.id() not in self._autosaves:
                self._autosaves[layer.id()] = Autosave(layer, self._report)
                self._autosaves[layer.id()].saved.connect(self.saved)
                if other := self.other_owner(layer):
                    self._report(
                        f"The project {other} also draws in {path_of(layer).name}. Save this "
                        "project before you draw, and it gets a copy of its own."
                    )

    def _let_go(self, layer_ids: list[str]) -> None:
        for layer_id in self._autosaves.keys() & layer_ids:
            self._autosaves.pop(layer_id).close()

    def _save_with_project(self) -> None:
        self.save()
        for layer in filter(files.purpose_of, self._project.mapLayers().values()):
            try:
                self._take_along(layer)
            except Exception as error:
                self._report(f"{layer.name()} could not go with the project. {describe(error)}")
        self._note_project()

    def _take_along(self, layer: Any) -> None:
        """Copies the layer's file if the project has left its folder, or another draws in it."""
        path, folder = path_of(layer), files.current_folder().resolve()
        left_behind = {self._last_folder, files.profile_folder().resolve()} - {folder}
        is_drawn_on = isinstance(layer, QgsVectorLayer)
        if is_drawn_on:
            files.empty_journal(path)
        if path.parent.resolve() in left_behind or (is_drawn_on and self.other_owner(layer)):
            self._use_copy(layer, path)
        elif path.parent.resolve() != folder:
            return
        if is_drawn_on and layer.customProperty(files.OWNER) != self.owner:
            self.claim(layer)
            files.empty_journal(path_of(layer))

    def _use_copy(self, layer: Any, path: Path) -> None:
        """The first file stays, since another project may use it."""
        if layer.isModified():
            raise InputError(f"It has unsaved edits, so it still uses the earlier {path.name}.")
        copy = files.copy_here(path)
        reports = [path.with_name(name) for name in layer.customProperty(files.REPORTS, [])]
        if copies := [files.copy_here(report).name for report in reports if report.exists()]:
            layer.setCustomProperty(files.REPORTS, copies)
        for other in self._project.mapLayers().values():  # a report's layout has its own layers
            if path_of(other) == path and not other.isModified():
                options = "".join(other.source().partition("|")[1:])  # its table and its filter
                if other.id() in self._autosaves:
                    self._autosaves[other.id()].move_to(f"{copy}{options}")
                else:
                    set_source(other, f"{copy}{options}")
