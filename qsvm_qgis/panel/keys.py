"""The panel's keys. They work while the map or the panel has the keyboard."""

from collections.abc import Callable
from typing import Any

from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QApplication, QLineEdit, QWidget

# QGIS's drawing tools use none of these letters.
PEEK, UNSURE, NEXT = Qt.Key.Key_H, Qt.Key.Key_U, Qt.Key.Key_N
DIGITS = "1234567890"  # in the keyboard's order, for the first ten classes
_COMMANDS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


class Keys(QObject):
    chosen = pyqtSignal(int)  # a row of the class list
    peeking = pyqtSignal(bool)
    unsure = pyqtSignal()
    next_place = pyqtSignal()
    accepted = pyqtSignal()
    dismissed = pyqtSignal()
    undone = pyqtSignal()

    def __init__(
        self, has_place: Callable[[], bool], is_checking: Callable[[], bool], *widgets: QWidget
    ) -> None:
        """Enter, Esc and Undo are taken only when they apply: QGIS needs them otherwise."""
        super().__init__()
        self._has_place, self._is_checking, self._widgets = has_place, is_checking, widgets
        self._released = (0, 0)  # the last key that went up, and when

    def listen(self, on: bool) -> None:
        for widget in self._widgets:
            (widget.installEventFilter if on else widget.removeEventFilter)(self)
        self.peeking.emit(False)

    def eventFilter(self, _: QObject, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.FocusOut:  # the key's release will go elsewhere
            self.peeking.emit(False)
        if kind == QEvent.Type.ShortcutOverride and self._is_undo(event):
            event.accept()  # so it comes as a key, and does not go to QGIS's own Undo
            return True
        if kind not in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease):
            return False
        act = self._action(event)
        if act and not self._is_repeat(event):
            if event.key() == PEEK:
                self.peeking.emit(kind == QEvent.Type.KeyPress)
            elif kind == QEvent.Type.KeyPress:
                act()
        return act is not None

    def _is_repeat(self, event: Any) -> bool:
        """X11 repeats a held key as a release and a press of one moment. Qt can miss that."""
        moment = (event.key(), event.timestamp())
        if event.type() == QEvent.Type.KeyRelease:
            self._released = moment
            return bool(event.isAutoRepeat())
        is_echo = moment == self._released and event.timestamp() > 0 and event.key() != PEEK
        return bool(event.isAutoRepeat() or is_echo)

    def _is_undo(self, event: Any) -> bool:
        if not self._is_checking() or isinstance(QApplication.focusWidget(), QLineEdit):
            return False
        return event.matches(QKeySequence.StandardKey.Undo) or event.key() == Qt.Key.Key_Backspace

    def _action(self, event: Any) -> Callable[[], object] | None:
        if self._is_undo(event):
            return self.undone.emit
        if event.modifiers() & _COMMANDS or isinstance(QApplication.focusWidget(), QLineEdit):
            return None
        if event.text() and event.text() in DIGITS:
            return lambda: self.chosen.emit(DIGITS.index(event.text()))
        actions = {PEEK: bool, UNSURE: self.unsure.emit, NEXT: self.next_place.emit}
        if self._has_place() or self._is_checking():
            actions |= dict.fromkeys((Qt.Key.Key_Return, Qt.Key.Key_Enter), self.accepted.emit)
            actions[Qt.Key.Key_Escape] = self.dismissed.emit
        return actions.get(event.key())
