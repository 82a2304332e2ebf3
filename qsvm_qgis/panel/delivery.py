"""The Map tab: the map of the whole scene, and its PDF report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtCore import Qt, QUrl

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.layers.layertree import keep_above, layer_nodes, stack_over_rasters
from qsvm_qgis.layers.obvious import RESULT
from qsvm_qgis.layers.reloading import open_raster
from qsvm_qgis.panel.check.points import labelled_count
from qsvm_qgis.panel.drawing.recovery import Recovery
from qsvm_qgis.panel.preview import Preview
from qsvm_qgis.panel.runner import Runner
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.settings import TRAINER, Settings
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.reports import page

_NAME_WIDTH = 220  # pixels: on a laptop, the links then fit beside it


class Delivery(Part):
    def __init__(
        self,
        sources: Sources,
        preview: Preview,
        settings: Settings,
        runner: Runner,
        recovery: Recovery,
    ) -> None:
        super().__init__(sources)
        self._settings, self._runner, self._recovery = settings, runner, recovery
        self._edits = 0  # how often something has changed that decides the map
        self._latest_map = ("", 0)  # its layer id, and the count of edits that it shows
        preview.outdated.connect(self._count_edit)
        self.dock.map_scene.released.connect(self.status.guarded(self._map_or_cancel))
        self.dock.report.released.connect(self.status.guarded(self._report))
        self.dock.trainer.released.connect(self.status.guarded(self._open_trainer))
        for button in self.dock.tools:
            button.released.connect(self._hide_maps)

    def _count_edit(self) -> None:
        self._edits += 1

    def _hide_maps(self) -> None:
        """A finished map would hide both the image to draw on and what the drawing changes."""
        for node in layer_nodes(self.project):
            if files.purpose_of(node.layer()) == files.MAP:
                node.setItemVisibilityChecked(False)

    def _parameters(self) -> dict[str, Any]:
        """With these, Train classifier makes the live map's model and gives the same accuracy."""
        sources = self.sources
        inputs = {
            "INPUT": sources.raster.id,
            "SAMPLES": sources.samples.id,
            "FIELD": sources.field,
            "CORRECTIONS": sources.corrections.id,
            "CHECK_POINTS": sources.points.id if labelled_count(sources.points.layer) else "",
        }
        return self._settings.parameters | {name: value for name, value in inputs.items() if value}

    def _map_or_cancel(self) -> None:
        if self._runner.is_busy:
            self._runner.cancel()
        else:
            self._map(then=lambda _: None)

    def _map(self, then: Callable[[Any], None]) -> None:
        """Each map has new files, so that none that was delivered is replaced."""
        self.sources.require_polygons()
        path = files.free_path(self.sources.require_raster().name(), files.MAP, ".tif")
        report, model = path.with_suffix(".html"), path.with_suffix(".qsvm")
        outputs = {"OUTPUT": str(path), "OUTPUT_REPORT": str(report), "OUTPUT_MODEL": str(model)}
        edits = self._edits

        def finish(warnings: list[str]) -> None:
            layer = self._add_map(path)
            self._latest_map = (layer.id(), edits)
            self._announce(path, _link("How it was trained", report), warnings)
            then(layer)

        self._runner.start(TRAINER, self._parameters() | outputs, "Mapping the whole scene", finish)

    def _add_map(self, path: Path) -> Any:
        """Over the other rasters, and under the polygons."""
        layer = open_raster(str(path), path.stem)
        layer.setCustomProperty(RESULT, "map")
        layer.setCustomProperty(files.MADE_HERE, True)
        self.project.addMapLayer(layer, False)
        self.project.layerTreeRoot().insertLayer(0, layer)
        stack_over_rasters([layer])
        keep_above(self.sources.samples.layer, layer)
        return layer

    def _report(self) -> None:
        """Reports on what the live map shows now, so the scene is mapped first if need be."""
        layer_id, edits = self._latest_map
        layer = self.project.mapLayer(layer_id)
        if layer is None or edits != self._edits:
            self._map(then=self._report_on)
        else:
            self._report_on(layer)

    def _report_on(self, layer: Any) -> None:
        scene_name, layer_id = self.sources.require_raster().name(), layer.id()
        path = files.free_path(scene_name, files.REPORT, ".pdf")
        parameters = {
            "INPUT": layer_id,
            "CHECK_POINTS": self._parameters().get("CHECK_POINTS"),
            "TITLE": self.project.title() or f"Map of {scene_name}",
            "OUTPUT": str(path),
        }

        def finish(warnings: list[str]) -> None:
            if not path.exists():
                raise InputError(f"{path.name} could not be written. Is the disk full?")
            if self.project.mapLayer(layer_id) is not None:
                earlier = layer.customProperty(files.REPORTS, [])
                layer.setCustomProperty(files.REPORTS, [*earlier, path.name])
            self._announce(path, _link("Open it", path), warnings)

        self._runner.start("qsvm:reportmap", parameters, "Writing the report", finish)

    def _announce(self, path: Path, link: str, warnings: list[str]) -> None:
        """The message bar has one line, so a long name is cut short and the folder is a link."""
        if unused := self._recovery.offered.get(files.CORRECTIONS):
            warnings = [*warnings, f"It lacks the corrections in {unused.name}."]
        bar, details = self.iface.messageBar(), " ".join(warnings)
        name = bar.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, _NAME_WIDTH)
        folder = _link("Open the folder", path.parent)
        text = page.tag("span", f"Saved {name}. ", link, " · ", folder, " ", details)
        if warnings:
            bar.pushMessage("QSVM", text, details, Qgis.MessageLevel.Warning, 0)
        else:
            bar.pushMessage("QSVM", text, Qgis.MessageLevel.Success, 0)

    def _open_trainer(self) -> None:
        import processing

        self._dialog = processing.createAlgorithmDialog(TRAINER, self._parameters())
        self._dialog.show()


def _link(text: str, path: Path) -> str:
    return page.tag("a", tr(text), href=QUrl.fromLocalFile(str(path)).toString())
