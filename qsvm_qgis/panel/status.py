"""The panel's status line, and failures in plain words."""

import re
import traceback
from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsMessageLog
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QLabel

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.algorithms.framework.failures import plain_message
from qsvm_qgis.reports import page

_NOTE_MILLISECONDS = 6000  # time to read two lines
# The kinds of message, the most urgent first.
_KINDS = (
    "note",  # the answer to a click, which goes after a few seconds
    "question",  # what to do at a check point or a suggested place
    "task",  # the progress of an algorithm
    "reading",
    "texture",
    "no_map",  # why there is no map
    "corrections",  # why some are not shown
    "undrawn",  # classes that the check found, and the map lacks
    "warning",  # about the polygons
    "hint",
)
# Advice for the Toolbox's tables of spectra, which the panel does not take.
_TABLE_ADVICE = re.compile(r"; [^;.]*\bFEATURES\b[^.]*")


class Status:
    """Holds one message of each kind, and shows the most urgent."""

    def __init__(self, label: QLabel) -> None:
        self._label = label
        self._texts = dict.fromkeys(_KINDS, "")
        self._timer = QTimer(label, singleShot=True, interval=_NOTE_MILLISECONDS)
        self._timer.timeout.connect(lambda: self.show(note=""))

    def show(self, **texts: str) -> None:
        """An empty text removes the message of that kind."""
        self._texts.update(texts)
        self._label.setText(tr(next(filter(None, self._texts.values()), "")))
        if texts.get("note"):
            self._timer.start()

    def note_failure(self, error: Exception) -> None:
        self.show(note=describe(error))

    def guarded(self, action: Callable[..., object]) -> Callable[..., None]:
        """Wraps a user's action, so that a failure becomes a note and not an error dialog."""

        def run(*arguments: object) -> None:
            self.show(note="")
            try:
                action(*arguments)
            except Exception as error:
                self.note_failure(error)

        return run


def push_error(iface: Any, text: str) -> None:
    """It stays in QGIS's message bar. That has room for one line, and Show more gives the rest."""
    line = page.tag("span", text)
    iface.messageBar().pushMessage("QSVM", line, text, Qgis.MessageLevel.Critical, 0)


def describe(error: Exception) -> str:
    if message := plain_message(error):
        return _TABLE_ADVICE.sub("", message)
    details = "".join(traceback.format_exception(error))
    QgsMessageLog.logMessage(details, "QSVM", Qgis.MessageLevel.Critical)
    return f"Unexpected failure: {error!r}. The Log Messages panel has the details."
