"""A run's parameter values, and its progress."""

import re
from collections.abc import Callable
from typing import Any

from qgis.core import (
    NULL,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsVectorLayer,
)

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress


class Values:
    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.algorithm = algorithm
        self.parameters = parameters
        self.context = context
        on_command_line = QgsApplication.platform() == "qgis_process"

        def is_cancelled() -> bool:
            # Ctrl-C arrives as an event, which qgis_process reads only when the progress moves.
            if on_command_line:
                QgsApplication.processEvents()
            return feedback.isCanceled()

        self.progress = Progress(
            lambda fraction: feedback.setProgress(100 * fraction),
            is_cancelled,
            feedback.pushInfo,
            feedback.pushWarning,
        )

    def given(self, name: str) -> bool:
        """Whether the algorithm has this parameter, and the user gave it a value."""
        value = self.parameters.get(name) if self.algorithm.parameterDefinition(name) else None
        if isinstance(value, QgsProcessingOutputLayerDefinition):  # even a batch's empty cell is
            value = value.sink.expressionString() or value.sink.field() or value.sink.staticValue()
        return not (value is None or value == NULL or value in ("", []))

    def get(self, kind: str, name: str) -> Any:
        """A value through QGIS's own `parameterAs<kind>`: `run.get("Extent", "EXTENT")`."""
        return getattr(self.algorithm, f"parameterAs{kind}")(self.parameters, name, self.context)

    def layer(self, kind: str, name: str) -> Any:
        """As `get`, for a "RasterLayer", "VectorLayer" or "Source" that must load."""
        layer = self.get(kind, name)
        if layer is not None:
            return layer
        if kind == "RasterLayer":
            raise InputError(self.algorithm.invalidRasterError(self.parameters, name))
        raise InputError(self.algorithm.invalidSourceError(self.parameters, name))

    def source_layer(self, name: str) -> QgsVectorLayer | None:
        """The layer behind a feature source. QGIS finds none for "Selected features only"."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        return self.algorithm.parameterAsVectorLayer({name: value}, name, self.context)

    def text(self, name: str) -> str:
        return str(self.get("String", name))

    def choice(self, name: str) -> str:
        return str(self.get("EnumString", name))

    def strings(self, name: str) -> tuple[str, ...]:
        """The chosen options, of a parameter that may allow several."""
        return tuple(self.get("EnumStrings", name))

    def fields(self, name: str) -> tuple[str, ...]:
        return tuple(self.get("Strings", name)) if self.given(name) else ()

    def file(self, name: str) -> str:
        return str(self.get("File", name)) if self.given(name) else ""

    def flag(self, name: str) -> bool:
        return bool(self.get("Boolean", name))

    def number(self, name: str) -> float:
        return float(self.get("Double", name))

    def integer(self, name: str) -> int:
        return int(self.get("Int", name))

    def optional_number(self, name: str) -> float | None:
        return self.number(name) if self.given(name) else None

    def optional_integer(self, name: str) -> int | None:
        return self.integer(name) if self.given(name) else None

    def items(self, name: str) -> tuple[str, ...]:
        """The items of a text parameter, typed with commas or semicolons between them."""
        value = self.parameters.get(name)
        text = ",".join(map(str, value)) if isinstance(value, list) else self.text(name)
        return tuple(item.strip() for item in re.split("[,;]", text) if item.strip())

    def named(self, read: Callable[[str], Any], *names: str) -> dict[str, Any]:
        """Keyword arguments, in lower case, from those of the parameters that the algorithm has."""
        defined = self.algorithm.parameterDefinition
        return {name.lower(): read(name) for name in names if defined(name)}
