"""Runs one of the Toolbox's algorithms in the background, without its dialog."""

from collections.abc import Callable
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
)

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.status import push_error

# QGIS ends a cancelled task later, on the main thread, and still uses its context and feedback.
_abandoned: list[object] = []


class _Feedback(QgsProcessingFeedback):
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.errors.append(error)

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)


class Runner(Part):
    """One run at a time. It is listed in QGIS's status bar, where it can be cancelled."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self._task: Any = None
        self._map_label = self.dock.map_scene.text()
        self.project.cleared.connect(self.cancel)

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def start(
        self, name: str, parameters: dict[str, Any], title: str, done: Callable[[list[str]], None]
    ) -> None:
        """`done` gets the warnings of a run that succeeds."""
        self._algorithm = QgsApplication.processingRegistry().createAlgorithmById(name)
        self._context, self._feedback = QgsProcessingContext(), _Feedback()
        self._context.setProject(self.project)
        self._title, self._done = title, done
        self._feedback.progressChanged.connect(self._show_progress)
        self._task = QgsProcessingAlgRunnerTask(
            self._algorithm, parameters, self._context, self._feedback
        )
        self._task.executed.connect(self._finish)
        QgsApplication.taskManager().addTask(self._task)
        self._show_progress(0)

    def cancel(self) -> None:
        if self.is_busy:
            self._task.cancel()

    def close(self) -> None:
        if self.is_busy:
            self._task.cancel()
            self._task.waitForFinished(0)
            _abandoned.append((self._context, self._feedback))

    def _show_progress(self, percent: float) -> None:
        self.status.show(task=f"{self._title}: {percent:.0f}%" if self.is_busy else "")
        self.dock.map_scene.setText(tr("Cancel") if self.is_busy else self._map_label)
        self.dock.report.setEnabled(not self.is_busy)
        self.dock.network.setEnabled(not self.is_busy)

    def _finish(self, has_succeeded: bool) -> None:
        self._task = None
        self._show_progress(100)
        if self._feedback.isCanceled():
            return
        if has_succeeded:
            self.status.guarded(self._done)(self._feedback.warnings)
        else:
            push_error(self.iface, " ".join(self._feedback.errors) or f"{self._title} failed.")
