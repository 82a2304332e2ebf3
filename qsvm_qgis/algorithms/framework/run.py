"""One run of an algorithm: its values, and its outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingUtils

from qsvm_qgis.algorithms.framework import destinations
from qsvm_qgis.algorithms.framework.inputfiles import input_files
from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.tables.table import NewTable
from qsvm_qgis.layers.features import NewLayer, features_of


class Run(Values):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._inputs = input_files(self)
        destinations.protect_input_layers(self, self._inputs)
        self._staged: dict[str, Path] = {}
        self._targets: dict[str, destinations.Location] = {}
        self._results: dict[str, Any] = {}
        # What `execute` leaves for the main thread.
        self.last_step: Callable[[QgsProcessingContext], None] | None = None

    def output(self, name: str) -> Path | None:
        """Where to write an output file until the run succeeds; None if it is not wanted."""
        return self._staged.get(name)

    def is_temporary(self, name: str) -> bool:
        """Whether QGIS made up this output's name, as the dialog does unless it is told one."""
        folder = Path(QgsProcessingUtils.tempFolder(self.context)).resolve()
        return self.targets()[name].resolve().is_relative_to(folder)

    def drop_output(self, name: str) -> None:
        """Takes back a file output that this run cannot make."""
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
        """Writes a vector output, and returns the id or path under which QGIS will load it."""
        content = features_of(table) if isinstance(table, NewTable) else table
        self._results[name] = destinations.write_features(self, name, content, self.output(name))
        return str(self._results[name])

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
            # Or the desktop would open an earlier run's file, or complain of having none.
            waiting = context.layersToLoadOnCompletion().items()
            others: dict[Any, Any] = {key: how for key, how in waiting if key in earlier}
            context.setLayersToLoadOnCompletion(others)
            raise
