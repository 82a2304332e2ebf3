"""The panel's keys. They work while the map or the panel has the keyboard."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QApplication, QLineEdit

from qsvm_qgis.layers.layertree import HiddenLayers
from qsvm_qgis.layers.obvious import is_map
from qsvm_qgis.panel.check.tour import Tour
from qsvm_qgis.panel.drawing.drawing import Drawing
from qsvm_qgis.panel.drawing.places import Places
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.widgets.classtable import DIGITS

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_SHORTCUT_MODIFIERS = _Modifier.ControlModifier | _Modifier.AltModifier | _Modifier.MetaModifier


class Keys(Part):
    """QGIS's drawing tools use none of H, U and N. Enter, Esc and Undo are taken only at need."""

    def __init__(self, sources: Sources, drawing: Drawing, places: Places, tour: Tour) -> None:
        super().__init__(sources)
        self._drawing, self._places, self._tour = drawing, places, tour
        self._hidden_maps = HiddenLayers(self.project)  # while H is held
        self._last_release = (0, 0)  # the key, and its time
        tour.switched.connect(self._hidden_maps.show_again)

    def listen(self, is_on: bool) -> None:
        self._hidden_maps.show_again()
        for widget in (self.canvas, self.dock, self.dock.classes.rows, self.dock.doubtful):
            if is_on:
                widget.installEventFilter(self)
            else:
                widget.removeEventFilter(self)

    def eventFilter(self, _: QObject, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.FocusOut:  # the release of H will go elsewhere
            self._hidden_maps.show_again()
        if kind not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress, QEvent.Type.KeyRelease):
            return False
        action = self._action_for(event)
        if action is None:
            return False
        if kind == QEvent.Type.ShortcutOverride:
            event.setAccepted(action == self._tour.undo)  # or it would go to QGIS's own Undo
            return bool(event.isAccepted())
        if kind == QEvent.Type.KeyRelease:
            self._last_release = (event.key(), event.timestamp())
            if event.key() == _Key.Key_H and not event.isAutoRepeat():
                self._hidden_maps.show_again()
        elif event.key() == _Key.Key_H:
            action()
        elif not self._is_repeat(event):
            self.status.guarded(action)()
        return True

    def _is_repeat(self, press: Any) -> bool:
        """X11 repeats a held key as a release and a press at the same time. Qt can miss that."""
        follows_release = (press.key(), press.timestamp()) == self._last_release
        return bool(press.isAutoRepeat() or (follows_release and press.timestamp() > 0))

    def _action_for(self, event: Any) -> Callable[[], None] | None:
        tour, places = self._tour, self._places
        if isinstance(QApplication.focusWidget(), QLineEdit):
            return None
        is_undo = event.matches(QKeySequence.StandardKey.Undo) or event.key() == _Key.Key_Backspace
        if is_undo and tour.is_on:
            return tour.undo
        if event.modifiers() & _SHORTCUT_MODIFIERS:
            return None
        if event.text() and event.text() in DIGITS:
            return partial(self._choose_class, DIGITS.index(event.text()))
        actions = {_Key.Key_H: self._hide_maps, _Key.Key_U: self.dock.unsure.toggle}
        actions[_Key.Key_N] = tour.skip if tour.is_on else places.next
        if tour.is_on or places.current:
            actions[_Key.Key_Escape] = tour.stop if tour.is_on else places.stop
            actions[_Key.Key_Return] = actions[_Key.Key_Enter] = places.accept_guess
        return actions.get(event.key())

    def _choose_class(self, row: int) -> None:
        if not self.dock.classes.choose(row):
            return
        if self._tour.is_on:
            self._tour.label()
        elif self._places.current:
            self._places.label(self.sources.require_class())
        else:
            self._drawing.relabel_selected()

    def _hide_maps(self) -> None:
        maps = filter(is_map, self.project.mapLayers().values())
        self._hidden_maps.hide(layer for layer in maps if layer != self.sources.raster.layer)
