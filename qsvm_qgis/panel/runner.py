"""Runs one of the Toolbox's algorithms in the background, without its dialog."""

from collections.abc import Callable
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from qsvm_qgis.panel.status import Status


class _Feedback(QgsProcessingFeedback):
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def reportError(self, error: str | None, fatalError: bool = False) -> None:
        self.errors.append(error or "")

    def pushWarning(self, warning: str | None) -> None:
        self.warnings.append(warning or "")


class Runner(QObject):
    """One run at a time. It is listed in QGIS's status bar, where it can be cancelled."""

    switched = pyqtSignal()  # a run has started or ended
    failed = pyqtSignal(str)

    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self._task: Any = None
        self._title = ""
        self._done: Callable[[dict[str, Any], list[str]], None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def start(
        self,
        name: str,
        parameters: dict[str, Any],
        title: str,
        done: Callable[[dict[str, Any], list[str]], None],
    ) -> None:
        """`done` gets the results and the warnings, once the run's layers are in the project."""
        self._algorithm = QgsApplication.processingRegistry().createAlgorithmById(name)
        self._context, self._feedback = QgsProcessingContext(), _Feedback()
        self._context.setProject(QgsProject.instance())
        self._title, self._done = title, done
        self._feedback.progressChanged.connect(self._show_progress)
        self._task = QgsProcessingAlgRunnerTask(
            self._algorithm, parameters, self._context, self._feedback
        )
        self._task.executed.connect(self._finish)
        QgsApplication.taskManager().addTask(self._task)
        self._show_progress(0)
        self.switched.emit()

    def cancel(self) -> None:
        if self._task is not None:
            self._done = None
            self._task.cancel()

    def close(self) -> None:
        """Waits, because the run uses this object's context."""
        if self._task is not None:
            self._task.executed.disconnect(self._finish)
            self._feedback.progressChanged.disconnect(self._show_progress)
            self.cancel()
            self._task.waitForFinished(0)
            _abandoned.append((self._context, self._feedback))

    def _show_progress(self, percent: float) -> None:
        if self._task is not None:
            self._status.show(task=f"{self._title}: {percent:.0f}%")

    def _finish(self, is_done: bool, results: dict[str, Any]) -> None:
        from processing.gui.Postprocessing import handleAlgorithmResults

        self._task, feedback = None, self._feedback
        self._status.show(task="")
        self.switched.emit()
        if self._done is None or feedback.isCanceled():
            return
        with self._status.noting_failure():
            if is_done:
                handleAlgorithmResults(self._algorithm, self._context, feedback)
                self._done(results, feedback.warnings)
            else:
                self.failed.emit(" ".join(feedback.errors) or f"{self._title} failed.")


# QGIS ends a task later, on the main thread, and still uses these then.
_abandoned: list[object] = []
