"""The base of every algorithm: its description, its two phases, and how it fails."""

import math
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from qgis import utils
from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingException,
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
Results = dict[str, Any]


def tr(text: str) -> str:
    return QCoreApplication.translate("qsvm", text)


class Parameter:
    """The declaration of a parameter or a result, which several algorithms may share.

    kind: QGIS's class for it, whose constructor takes the `keywords`
    preselected: the field that a dialog picks. Otherwise it picks the first, which is often an id
    """

    def __init__(self, kind: Any, name: str, label: str, **keywords: Any) -> None:
        self._kind, self._name, self._label, self._keywords = kind, name, label, keywords

    def changed(self, **keywords: Any) -> "Parameter":
        return Parameter(self._kind, self._name, self._label, **(self._keywords | keywords))

    def help(self, text: str) -> "Parameter":
        return self.changed(help=text)

    def create(self) -> Any:
        """QGIS takes ownership of a definition, so every algorithm needs a new one."""
        keywords = dict(self._keywords)
        help, preselected = keywords.pop("help", ""), keywords.pop("preselected", "")
        definition = self._kind(self._name, tr(self._label), **keywords)
        if help:
            definition.setHelp(tr(help))
        if preselected:
            definition.setGuiDefaultValueOverride(preselected)
        if definition.type() == "number" and definition.defaultValue() is not None:
            definition.setMetadata({"widget_wrapper": {"decimals": 2}})  # QGIS shows six
        return definition


class Algorithm(QgsProcessingAlgorithm):
    """QGIS makes a new instance for each run, so `read_layers` may keep what it reads on `self`."""

    ID: ClassVar[str]
    TITLE: ClassVar[str]
    GROUP: ClassVar[str]
    TAGS: ClassVar[str]
    HELP: ClassVar[str]  # each line is a paragraph
    PARAMETERS: ClassVar[Sequence[Parameter]]
    ADVANCED: ClassVar[Sequence[Parameter]] = ()
    OUTPUTS: ClassVar[Sequence[Parameter]] = ()
    RESULTS: ClassVar[Sequence[Parameter]] = ()
    # Whether INPUT is a scene to learn classes from. Its dialog then opens with the obvious layers.
    LEARNS_CLASSES: ClassVar[bool] = False

    def read_layers(self, run: "lazy.Run") -> None:
        """Runs on the main thread, the only one that may touch layers and the project."""

    def execute(self, run: "lazy.Run") -> Results | None:
        """Runs on a worker thread in the desktop. Of what it returns, the RESULTS are kept."""
        raise NotImplementedError

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in (*self.PARAMETERS, *self.ADVANCED, *self.OUTPUTS):
            definition = parameter.create()
            if parameter in self.ADVANCED:
                definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
            self.addParameter(definition)
        for result in self.RESULTS:
            self.addOutput(result.create())

    def createCustomParametersWidget(self, parent: Any = None) -> None:
        """The desktop calls this just before it builds the usual dialog, and at no other time."""
        if self.LEARNS_CLASSES:
            project: Any = QgsProject.instance()
            active = utils.iface.activeLayer() if utils.iface else None
            for name, value in lazy.obvious_inputs(project, active).items():
                if parameter := self.parameterDefinition(name):
                    parameter.setGuiDefaultValueOverride(value)

    def checkParameterValues(self, parameters: Any, context: Any) -> tuple[bool, str | None]:
        accepted, message = super().checkParameterValues(parameters, context)
        if not accepted:
            message = lazy.why_unreadable(self, parameters, context) or message
        return accepted, message

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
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

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> Results:
        if self._failure:
            raise QgsProcessingException(self._failure)
        run = self._run
        try:
            with _plain_errors(self), run.writing(context) as results:
                for name, value in (self.execute(run) or {}).items():
                    is_undefined = isinstance(value, float) and not math.isfinite(value)
                    if self.outputDefinition(name) and not is_undefined:
                        results[name] = value
        finally:
            self.__dict__.clear()  # what `read_layers` kept holds files open, and refers to `self`
        self._run = run
        return results

    def postProcessAlgorithm(self, context: Any, feedback: Any) -> Results:
        lazy.show_results(self.__dict__.pop("_run"), context)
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
    """Adds the labels of the parameters that a message names, since a dialog shows no names."""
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
