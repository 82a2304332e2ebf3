"""The base of every algorithm: its description, its two phases, and how it fails."""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from qgis import utils
from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterDefinition,
    QgsProject,
)
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.paths import RESOURCES

ICON = str(RESOURCES / "icon.svg")
GROUPS = {
    "prepare": "1 Prepare",
    "train": "2 Train",
    "map": "3 Map",
    "assess": "4 Assess",
    "setup": "Setup",
}


def tr(text: str) -> str:
    return QCoreApplication.translate("qsvm", text)


class Algorithm(QgsProcessingAlgorithm):
    """QGIS makes a new instance for each run, so `read_layers` may leave its findings on `self`."""

    ID: ClassVar[str]
    TITLE: ClassVar[str]
    GROUP: ClassVar[str]
    TAGS: ClassVar[str]
    HELP: ClassVar[str]
    # Numbers that `execute` returns, by name, with their labels.
    FIGURES: ClassVar[dict[str, str]] = {}
    # Whether INPUT is a scene to learn classes from. Its dialog then opens with the obvious layers.
    LEARNS_CLASSES: ClassVar[bool] = False

    def define(self) -> Iterable[QgsProcessingParameterDefinition]:
        raise NotImplementedError

    def read_layers(self, run: "lazy.Run") -> None:
        """Runs on the main thread, the only one that may touch layers and the project."""

    def execute(self, run: "lazy.Run") -> dict[str, Any] | None:
        """Does the work, on a worker thread in the desktop, and returns any FIGURES."""
        raise NotImplementedError

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in self.define():
            self.addParameter(parameter)
        for name, label in self.FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, tr(label)))

    def createCustomParametersWidget(self, parent: Any = None) -> None:
        """The desktop calls this just before it builds the usual dialog, and at no other time."""
        if self.LEARNS_CLASSES:
            project: Any = QgsProject.instance()
            active = utils.iface and utils.iface.activeLayer()
            for name, value in lazy.obvious_inputs(project, active).items():
                if parameter := self.parameterDefinition(name):
                    parameter.setGuiDefaultValueOverride(value)

    def checkParameterValues(self, parameters: Any, context: QgsProcessingContext) -> Any:
        accepted, message = super().checkParameterValues(parameters, context)
        if not accepted:
            message = lazy.why_unreadable(self, parameters, context) or message
        return accepted, message

    def prepareAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._failure = ""
        try:
            with _plain_errors(self):
                self._run = lazy.Run(self, parameters, context, feedback)
                self.read_layers(self._run)
        except QgsProcessingException as failure:
            # Raised here, it would reach the user as a Python traceback.
            self.__dict__.clear()
            self._failure = str(failure) or "The inputs cannot be read."
        return True

    def processAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if self._failure:
            raise QgsProcessingException(self._failure)
        run = self._run
        try:
            with _plain_errors(self), run.writing(context) as results:
                results.update(self.execute(run) or {})
        finally:
            self.__dict__.clear()  # what `read_layers` left holds files open, and refers to `self`
        self._run = run
        return results

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        run = self.__dict__.pop("_run")
        last_step, run.last_step = run.last_step, None  # it refers to the run
        if last_step:
            with _plain_errors(self):
                last_step(context)
        lazy.show_results(run, context)
        return {}

    def createInstance(self) -> "Algorithm":
        return type(self)()

    def name(self) -> str:
        return self.ID

    def displayName(self) -> str:
        return tr(self.TITLE)

    def groupId(self) -> str:
        return self.GROUP

    def group(self) -> str:
        return tr(GROUPS[self.GROUP])

    def tags(self) -> list[str]:
        return tr(self.TAGS).split(",")

    def shortHelpString(self) -> str:
        return tr(self.HELP)

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON


def _with_labels(message: str, algorithm: Algorithm) -> str:
    """Messages call a parameter by its name, which a dialog does not show."""
    if QgsApplication.platform() != "desktop":
        return message
    for name in dict.fromkeys(re.findall(r"\b[A-Z_]{3,}\b", message)):
        if parameter := algorithm.parameterDefinition(name):
            is_advanced = parameter.flags() & Qgis.ProcessingParameterFlag.Advanced
            where = ", under Advanced Parameters" if is_advanced else ""
            message += f" {name} is “{parameter.description()}”{where}."
    return message


@contextmanager
def _plain_errors(algorithm: Algorithm) -> Iterator[None]:
    """Turns the failures that a user can mend into a message without a traceback."""
    try:
        lazy.check_gdal()
        with lazy.gdal_errors():
            yield
    except Exception as error:
        # A traceback keeps its frames' variables, and so the files that they hold open.
        cause: BaseException | None = error
        while cause is not None:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        if message := lazy.plain_message(error):
            raise QgsProcessingException(_with_labels(message, algorithm)) from None
        raise
