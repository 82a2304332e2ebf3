"""A layer whose every edit goes to its file at once, and can still be undone.

QGIS forgets a layer's history when it saves the layer. So each saved edit is put back on the undo
stack, as a step that writes to the file itself. The layer then counts as unmodified.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from qgis.core import QgsFeature, QgsFeatureRequest, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from qsvm_qgis.layers import styles
from qsvm_qgis.layers.reloading import set_source
from qsvm_qgis.layers.traininglayer import UndoStep
from qsvm_qgis.panel.saving.files import open_layer

_MOST_STEPS = 200  # each save puts them all back, which takes a few milliseconds
_STYLE_NUMBER = "qsvm/styleNumber"  # a layer's custom property: how often its style was saved

Features = dict[int, QgsFeature]  # by their ids in the file


@dataclass(frozen=True)
class _Edit:
    """The features that it changed, and what else is undone and redone with it."""

    title: str
    before: Features
    after: Features
    effects: list[tuple[Callable[[], None], Callable[[], None]]]  # (redo, undo)


class _SavedStep(UndoStep):
    edit: _Edit


class Autosave(QObject):
    saved = pyqtSignal()

    def __init__(self, layer: QgsVectorLayer, report: Callable[[str], None]) -> None:
        super().__init__()
        self._layer, self._stack, self._report = layer, layer.undoStack(), report
        self._is_replaying = False  # whether steps pass without touching the file
        self._has_new_style = False
        _take_later_style(layer)
        # Later, because whatever made the edit may not have finished.
        self._timer = QTimer(self, singleShot=True, timeout=self.save)
        layer.layerModified.connect(self._timer.start)
        layer.editCommandEnded.connect(self._timer.start)
        layer.rendererChanged.connect(self._note_style)
        layer.beforeRollBack.connect(self._begin_rollback)
        layer.afterRollBack.connect(self._end_rollback)

    def save(self) -> None:
        layer = self._layer
        if layer.isEditCommandActive():
            return
        if layer.isModified() and not self._commit():
            self._fail(" ".join(line.strip() for line in layer.commitErrors()[:3]))
            return
        self._timer.stop()
        if self._has_new_style:
            self._has_new_style = False
            layer.setCustomProperty(_STYLE_NUMBER, _style_number(layer) + 1)
            try:
                styles.save_style(layer)
            except Exception as error:
                self._fail(str(error))
        self.saved.emit()

    def move_to(self, source: str) -> None:
        """Points the layer at a copy of its file, and keeps its history."""
        was_editable, history = self._layer.isEditable(), self._history()
        if was_editable:
            self._layer.commitChanges()
        set_source(self._layer, source)
        if was_editable and self._layer.startEditing():
            self._restore(history)

    def close(self) -> None:
        self.save()
        if self._history():  # without this object, discarding edits would undo those steps too
            self._stack.clear()
        sip.delete(self)  # which ends its connections

    def _fail(self, reason: str) -> None:
        self._report(f"{self._layer.name()} is not saved. {reason}")

    def _commit(self) -> bool:
        layer, buffer, history = self._layer, self._layer.editBuffer(), self._history()
        commands = [self._stack.command(at) for at in range(len(history), self._stack.index())]
        if not commands:  # saved steps were undone or redone, and the file has that already
            self._stack.setClean()
            return True
        steps = [one.child(at) for one in commands for at in range(one.childCount())]
        effects = [(step.on_redo, step.on_undo) for step in steps if isinstance(step, UndoStep)]
        title = commands[-1].text()
        changed = [*buffer.changedGeometries(), *buffer.changedAttributeValues()]
        ids = [*buffer.deletedFeatureIds(), *changed]
        before = self._stored(ids)
        link = layer.committedFeaturesAdded.connect(
            lambda _, features: ids.extend(feature.id() for feature in features)
        )
        is_saved = bool(layer.commitChanges(stopEditing=False))
        QObject.disconnect(link)
        if is_saved:
            self._restore([*history, _Edit(title, before, self._stored(ids), effects)])
        return is_saved

    def _history(self) -> list[_Edit]:
        """The saved edits that have not been undone."""
        commands = map(self._stack.command, range(self._stack.index()))
        return [command.edit for command in commands if isinstance(command, _SavedStep)]

    def _restore(self, history: list[_Edit]) -> None:
        self._is_replaying = True
        for edit in history[-_MOST_STEPS:]:
            self._stack.blockSignals(edit is not history[-1])
            step = _SavedStep(partial(self._redo, edit), partial(self._undo, edit))
            step.edit = edit
            step.setText(edit.title)
            self._stack.push(step)
        self._stack.setClean()
        self._is_replaying = False

    def _redo(self, edit: _Edit) -> None:
        if not self._is_replaying:
            self._write(edit.before, edit.after)
            for redo, _ in edit.effects:
                redo()

    def _undo(self, edit: _Edit) -> None:
        if not self._is_replaying:
            self._write(edit.after, edit.before)
            for _, undo in reversed(edit.effects):
                undo()

    def _stored(self, ids: list[int]) -> Features:
        request = QgsFeatureRequest().setFilterFids([fid for fid in ids if fid >= 0])
        return {found.id(): found for found in self._layer.dataProvider().getFeatures(request)}

    def _write(self, old: Features, new: Features) -> None:
        """A feature that comes back gets its old id, since a GeoPackage keeps that in a field."""
        layer, provider = self._layer, self._layer.dataProvider()
        fields, gone = provider.fields(), [fid for fid in old if fid not in new]
        added, values, shapes = [], {}, {}
        for fid, kept in new.items():
            feature = QgsFeature(fields)
            feature.setGeometry(kept.geometry())
            for name in set(fields.names()) & set(kept.fields().names()):
                feature[name] = kept[name]
            if fid in old:
                values[fid], shapes[fid] = dict(enumerate(feature.attributes())), kept.geometry()
            else:
                added.append(feature)
        is_written = (
            (not added or provider.addFeatures(added)[0])
            and (not values or provider.changeFeatures(values, shapes))
            and (not gone or provider.deleteFeatures(gone))
        )
        if not is_written:
            self._fail(" ".join(provider.errors()[-1:]))
        layer.deselect(gone)
        layer.updateExtents()
        layer.dataChanged.emit()
        layer.triggerRepaint()

    def _note_style(self) -> None:
        self._has_new_style = True
        self._timer.start()

    def _begin_rollback(self) -> None:
        """QGIS discards edits by undoing the whole stack, but saved edits have to stay."""
        self._is_replaying = True

    def _end_rollback(self) -> None:
        self._stack.clear()
        self._is_replaying = False


def _style_number(layer: QgsVectorLayer) -> int:
    return int(layer.customProperty(_STYLE_NUMBER, 0))


def _take_later_style(layer: QgsVectorLayer) -> None:
    """The classes in the file are newer than the project's if they changed after it was saved."""
    stored = open_layer(layer.source())
    if _style_number(stored) > _style_number(layer) and stored.renderer():
        layer.setCustomProperty(_STYLE_NUMBER, _style_number(stored))
        for index, name in enumerate(layer.fields().names()):
            setup = stored.editorWidgetSetup(stored.fields().lookupField(name))
            layer.setEditorWidgetSetup(index, setup)
        layer.setRenderer(stored.renderer().clone())
        layer.triggerRepaint()
