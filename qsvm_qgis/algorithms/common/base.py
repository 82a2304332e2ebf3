"""The base of every algorithm: its description, its two phases, and how it fails."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from qgis.core import (  # type: ignore[attr-defined]
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterDefinition,
)
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from qsvm_qgis.paths import RESOURCES

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.common.run import Run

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

    def define(self) -> Iterable[QgsProcessingParameterDefinition]:
        raise NotImplementedError

    def read_layers(self, run: "Run") -> None:
        """Runs on the main thread, the only one that may touch layers and the project."""

    def execute(self, run: "Run") -> dict[str, Any]:
        """Does the work, on a worker thread in the desktop, and returns the FIGURES."""
        raise NotImplementedError

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in self.define():
            self.addParameter(parameter)
        for name, label in self.FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, tr(label)))

    def prepareAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        from qsvm_qgis.algorithms.common.run import Run

        self._failure: QgsProcessingException | None = None
        try:
            with _plain_errors():
                self._run = Run(self, parameters, context, feedback)
                self.read_layers(self._run)
        except QgsProcessingException as failure:
            # Raised here, it would reach the user as a Python traceback.
            self._failure = failure
        return True

    def processAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if self._failure:
            raise self._failure
        with _plain_errors(), self._run.writing(context) as results:
            results.update(self.execute(self._run))
        return results

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        from qsvm_qgis.algorithms.common.saved_style import open_with_saved_style

        for target in self._run.targets().values():
            if target.suffix.lower() in (".tif", ".tiff") and target.with_suffix(".qml").exists():
                open_with_saved_style(context, target)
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


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turns the failures that a user can mend into a message without a traceback."""
    from qsvm_qgis.core.errors import QsvmError
    from qsvm_qgis.dependencies import explain_missing
    from qsvm_qgis.geo.raster import gdal_errors

    try:
        with gdal_errors():
            yield
    except QsvmError as error:
        raise QgsProcessingException(str(error)) from None
    except OSError as error:
        raise QgsProcessingException(f"Reading or writing failed: {error}") from None
    except MemoryError:
        raise QgsProcessingException("There is not enough memory for this job.") from None
    except ImportError as error:  # a package that is too old lacks names, not modules
        if explanation := explain_missing(error.name or ""):
            raise QgsProcessingException(explanation) from None
        raise
