"""The tab Map: the whole scene's map, and the report for the client."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessingOutputLayerDefinition, QgsProject
from qgis.PyQt.QtCore import QUrl

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.polygonfile import MAP, REPORT, free_path
from qsvm_qgis.layers.tables import file_of
from qsvm_qgis.layers.traininglayer import MADE_HERE, purpose_of_layer
from qsvm_qgis.panel.runner import Runner
from qsvm_qgis.panel.saving.keeper import REPORTS
from qsvm_qgis.panel.settings import TRAINER
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.status import Status
from qsvm_qgis.panel.widgets.dock import Dock
from qsvm_qgis.reports import page


class Delivery:
    """`parameters` gives those of Train classifier that say what the live map shows."""

    def __init__(
        self,
        iface: Any,
        dock: Dock,
        sources: Sources,
        runner: Runner,
        status: Status,
        parameters: Callable[[], dict[str, Any]],
    ) -> None:
        self._iface, self._dock, self._sources = iface, dock, sources
        self._runner, self._parameters = runner, parameters
        self._project: Any = QgsProject.instance()
        self._edits = 0
        self._latest = ("", 0)  # a map's layer id, and the count of edits that it shows
        self._title = dock.map_scene.text()
        dock.map_scene.released.connect(status.guarded(self._map_or_cancel))
        dock.report.released.connect(status.guarded(self._report))
        dock.trainer.released.connect(status.guarded(self._open_trainer))
        for tool in (dock.draw, dock.brush, dock.grow, dock.eraser):
            tool.released.connect(self._put_away)
        runner.switched.connect(self._show_buttons)

    def outdate(self) -> None:
        """Something has changed that decides the map."""
        self._edits += 1

    def _put_away(self) -> None:
        """A finished map would hide both the image to draw on and what the drawing changes."""
        for node in self._project.layerTreeRoot().findLayers():
            if node.layer() is not None and purpose_of_layer(node.layer()) == MAP:
                node.setItemVisibilityChecked(False)

    def _show_buttons(self) -> None:
        self._dock.map_scene.setText(tr("Cancel") if self._runner.is_busy else self._title)
        self._dock.report.setEnabled(not self._runner.is_busy)

    def _map_or_cancel(self) -> None:
        if self._runner.is_busy:
            self._runner.cancel()
        else:
            self._map(lambda _: None)

    def _map(self, then: Callable[[Any], None]) -> None:
        """Each map has new files, so that none that was delivered is replaced."""
        if problem := self._sources.why_incomplete():
            raise InputError(problem)
        parameters, edits = self._parameters(), self._edits
        path = free_path(self._sources.folder, self._sources.raster.name(), MAP, ".tif")
        path.parent.mkdir(parents=True, exist_ok=True)
        output = QgsProcessingOutputLayerDefinition(str(path), self._project)
        output.destinationName = path.stem
        report = path.with_suffix(".html")
        parameters |= {"OUTPUT": output, "OUTPUT_REPORT": str(report)}
        parameters["OUTPUT_MODEL"] = str(path.with_suffix(".qsvm"))

        def finish(_: object, warnings: list[str]) -> None:
            layers = self._project.mapLayers().values()
            layer = next(one for one in layers if Path(file_of(one)[0]) == path)
            layer.setCustomProperty(MADE_HERE, True)
            self._latest = (layer.id(), edits)
            self._announce(f"The map is {path}.", report, "How it was trained", warnings)
            then(layer)

        self._runner.start(TRAINER, parameters, "Mapping the whole scene", finish)

    def _report(self) -> None:
        """Of what the live map shows now, so the scene is mapped first if need be."""
        layer_id, edits = self._latest
        if (layer := self._project.mapLayer(layer_id)) is None or edits != self._edits:
            self._map(self._report_on)
        else:
            self._report_on(layer)

    def _report_on(self, layer: Any) -> None:
        path = free_path(self._sources.folder, self._sources.raster.name(), REPORT, ".pdf")
        layer_id, points = layer.id(), self._parameters().get("CHECK_POINTS")
        parameters = {"INPUT": layer_id, "CHECK_POINTS": points, "OUTPUT": str(path)}
        parameters["TITLE"] = self._project.title() or f"Map of {self._sources.raster.name()}"

        def finish(_: object, warnings: list[str]) -> None:
            if not path.exists():
                raise InputError(f"{path} could not be written. Is the disk full?")
            if (mapped := self._project.mapLayer(layer_id)) is not None:
                mapped.setCustomProperty(REPORTS, [*mapped.customProperty(REPORTS, []), path.name])
            self._announce(f"The report is {path}.", path, "Open it", warnings)

        self._runner.start("qsvm:reportmap", parameters, "Writing the report", finish)

    def _announce(self, news: str, path: Path, link: str, warnings: list[str]) -> None:
        warnings = [*warnings, *self._sources.recovery.warnings]
        opener = page.tag("a", tr(link), href=QUrl.fromLocalFile(str(path)).toString())
        text = page.tag("span", news, " ", opener, " ", " ".join(warnings))
        level = Qgis.MessageLevel.Warning if warnings else Qgis.MessageLevel.Success
        self._iface.messageBar().pushMessage("QSVM", text, level, 0)

    def _open_trainer(self) -> None:
        import processing

        self._dialog = processing.createAlgorithmDialog(TRAINER, self._parameters())
        self._dialog.show()
