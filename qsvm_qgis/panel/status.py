"""The panel's line of status, and failures in plain words."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qgis.core import Qgis, QgsMessageLog
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QLabel

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.algorithms.framework.failures import plain_message

_NOTE_MILLISECONDS = 6000  # time to read two lines

# Advice for the Toolbox's tables of spectra, which the panel does not take.
_TABLE_ADVICE = re.compile(r"; [^;.]*\bFEATURES\b[^.]*")


class Status:
    """Shows the first that there is of a passing note, a question, progress and the state."""

    def __init__(self, label: QLabel) -> None:
        self._label = label
        self._texts = dict.fromkeys(
            ("note", "question", "task", "progress", "texture", "state"), ""
        )
        self._timer = QTimer(label, singleShot=True, interval=_NOTE_MILLISECONDS)
        self._timer.timeout.connect(lambda: self.show(note=""))

    def show(self, **texts: str) -> None:
        self._texts.update(texts)
        self._label.setText(tr(next(filter(None, self._texts.values()), "")))
        if texts.get("note"):
            self._timer.start()

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """Around what the user asked for: a refusal becomes a note, and not an error dialog."""
        self.show(note="")
        try:
            yield
        except Exception as error:
            self.show(note=describe(error))

    def guarded(self, act: Callable[..., object]) -> Callable[..., None]:
        def guarded(*arguments: object) -> None:
            with self.noting_failure():
                act(*arguments)

        return guarded


def describe(error: Exception) -> str:
    if message := plain_message(error):
        return _TABLE_ADVICE.sub("", message)
    details = "".join(traceback.format_exception(error))
    QgsMessageLog.logMessage(details, "QSVM", Qgis.MessageLevel.Critical)
    return f"Unexpected failure: {error!r}. The Log Messages panel has the details."
