"""One run of an algorithm: its values, and its outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingOutputLayerDefinition, QgsProcessingUtils

from qsvm_qgis.algorithms.framework import destinations
from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.tables.table import NewTable
from qsvm_qgis.layers.features import NewLayer, features_of
from qsvm_qgis.layers.vectorfiles import as_text, fill, write_file


class Run(Values):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._inputs = destinations.input_files(self)
        destinations.protect_input_layers(self, self._inputs)
        self._staged: dict[str, Path] = {}
        self._targets: dict[str, destinations.Location] = {}
        self._results: dict[str, Any] = {}

    def output(self, name: str) -> Path | None:
        """Where to write an output file until the run succeeds; None if it is not wanted."""
        return self._staged.get(name)

    def is_temporary(self, name: str) -> bool:
        """Whether QGIS made up this output's name, as the dialog does if none is typed."""
        folder = Path(QgsProcessingUtils.tempFolder(self.context)).resolve()
        return self.targets()[name].resolve().is_relative_to(folder)

    def drop_output(self, name: str) -> None:
        """Withdraws a file output that this run cannot make."""
        del self._staged[name]
        waiting: dict[Any, Any] = self.context.layersToLoadOnCompletion()
        waiting.pop(self._results.pop(name), None)
        self.context.setLayersToLoadOnCompletion(waiting)

    def targets(self) -> dict[str, Path]:
        """Where the output files end up. QGIS would make up a new temporary name if asked again."""
        return {name: self._targets[name].path for name in self._staged}

    def required_output(self, name: str) -> Path:
        if name not in self._staged:
            raise InputError(f"{name} needs a file name.")
        return self._staged[name]

    def write_table(self, name: str, table: NewTable | NewLayer) -> str:
        """Writes a vector output if it is wanted. Returns the id or path that QGIS will load."""
        if not self.given(name):
            return ""
        layer = features_of(table) if isinstance(table, NewTable) else table
        target, staged = destinations.vector_file(self, name), self.output(name)
        if target:
            layer = as_text(target.path, layer)
        if target and staged:
            write_file(staged, target.table, layer, self.context.transformContext(), self.progress)
            if target.path.suffix == ".csv" and target.path.with_suffix(".shp").exists():
                staged.with_suffix(".prj").unlink(missing_ok=True)  # that name is the shapefile's
            self._load_when_done(name, target.uri)
            return target.uri
        sink, self._results[name] = self.algorithm.parameterAsSink(
            self.parameters, name, self.context, layer.fields, layer.geometry, layer.crs
        )
        if sink is None:
            raise InputError(self.algorithm.invalidSinkError(self.parameters, name))
        fill(sink, layer.features, self._results[name], self.progress)
        return str(self._results[name])

    def _load_when_done(self, name: str, uri: str) -> None:
        value = self.parameters[name]
        if isinstance(value, QgsProcessingOutputLayerDefinition) and value.destinationProject:
            title = value.destinationName or self.algorithm.parameterDefinition(name).description()
            kind = QgsProcessingUtils.LayerHint.Vector
            details = QgsProcessingContext.LayerDetails(title, value.destinationProject, name, kind)
            self.context.addLayerToLoadOnCompletion(uri, details)

    @contextmanager
    def writing(self, context: QgsProcessingContext) -> Iterator[dict[str, Any]]:
        """Checks the outputs before any work, and moves them into place after all of it."""
        self.context = context
        earlier = set(context.layersToLoadOnCompletion())
        try:
            with Staging((file.path for file in self._inputs), self.progress) as staging:
                self._targets = destinations.output_files(self)
                for name, target in self._targets.items():
                    if target.table:
                        self._staged[name] = staging.stage_layer(target.path, target.table)
                    else:
                        self._staged[name] = staging.stage(target.path)
                    self._results[name] = target.uri
                yield self._results
                self.progress.update(1.0)
        except Exception:
            # Otherwise the desktop would open an earlier run's file, or report it missing.
            waiting = context.layersToLoadOnCompletion().items()
            others: dict[Any, Any] = {key: value for key, value in waiting if key in earlier}
            context.setLayersToLoadOnCompletion(others)
            raise
