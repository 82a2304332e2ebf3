"""One run of an algorithm: its parameter values, its progress and its outputs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
)

from qsvm_qgis.algorithms.common import destinations
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.staging import Staging


class Run:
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
        self.progress = Progress(
            lambda fraction: feedback.setProgress(100 * fraction),
            feedback.isCanceled,
            feedback.pushInfo,
            feedback.pushWarning,
        )
        self._inputs = destinations.input_files(algorithm, parameters, context)
        destinations.protect_input_layers(self)
        self._staged: dict[str, Path] = {}
        self._results: dict[str, Any] = {}

    def given(self, name: str) -> bool:
        """Whether the user gave this parameter a value."""
        value = self.parameters.get(name)
        return not (value is None or value == NULL or value in ("", []))

    def get(self, kind: str, name: str) -> Any:
        """A value through QGIS's own `parameterAs<kind>`: `run.get("RasterLayer", "INPUT")`."""
        return getattr(self.algorithm, f"parameterAs{kind}")(self.parameters, name, self.context)

    def text(self, name: str) -> str:
        return str(self.get("String", name))

    def choice(self, name: str) -> str:
        return str(self.get("EnumString", name))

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

    def items(self, name: str) -> list[str]:
        """The items of a text parameter, typed with commas or semicolons between them."""
        return [item.strip() for item in re.split("[,;]", self.text(name)) if item.strip()]

    def output(self, name: str) -> Path | None:
        """Where to write an output file until the run succeeds; None if it is not wanted."""
        return self._staged.get(name)

    def required_output(self, name: str) -> Path:
        if name not in self._staged:
            raise InputError(f"{name} needs a file name.")
        return self._staged[name]

    def write_features(
        self,
        name: str,
        fields: QgsFields,
        features: Iterable[QgsFeature],
        geometry: Qgis.WkbType = Qgis.WkbType.NoGeometry,
        crs: QgsCoordinateReferenceSystem | None = None,
    ) -> str:
        """Writes a vector output, and returns the id or path under which QGIS will load it."""
        self._results[name] = destinations.write_features(
            self, name, fields, features, geometry, crs or QgsCoordinateReferenceSystem()
        )
        return str(self._results[name])

    @contextmanager
    def writing(self, context: QgsProcessingContext) -> Iterator[dict[str, Any]]:
        """Checks the outputs before any work, and moves them into place after all of it."""
        self.context = context
        with Staging(self._inputs) as staging:
            for name, target in destinations.output_files(self).items():
                self._staged[name] = staging.stage(Path(target))
                self._results[name] = target
            yield self._results
            self.progress.update(1.0)
