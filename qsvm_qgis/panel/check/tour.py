"""Going from one random point to the next, for the user to label with the map hidden."""

from collections.abc import Callable
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints
from qsvm_qgis.jobs.live.checking import BATCH, Batch, Point, next_batch
from qsvm_qgis.layers.layertree import HiddenLayers
from qsvm_qgis.layers.obvious import holds_random_points, is_map
from qsvm_qgis.layers.tables import snapshot
from qsvm_qgis.panel.check.marker import Marker
from qsvm_qgis.panel.check.points import add_points, label_point, labelled_count, style_points
from qsvm_qgis.panel.preview import Preview
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.sources import Part, Sources

_GOAL = 100  # points in one go: they give the accuracy to ±10% or better
_QUESTION = (
    "What is in the square? Press its number, or type a new class. "
    "N skips, Ctrl+Z goes back, and Esc stops."
)


class Tour(Part):
    switched = pyqtSignal()  # it has started or stopped

    def __init__(self, sources: Sources, preview: Preview) -> None:
        super().__init__(sources)
        self._preview = preview
        self._finder = preview.session.new_worker(self._give_up)
        self._marker = Marker(self.canvas)
        self.hidden = HiddenLayers(self.project)
        self.is_on = False
        self._behind: list[tuple[Point, Callable[[], None] | None]] = []  # each with its `on_undo`
        self.dock.check.released.connect(self.status.guarded(self._toggle))
        self.dock.classes.picked.connect(self.status.guarded(self.label))
        self.dock.tabs.currentChanged.connect(self.stop)
        sources.points.changed.connect(self.forget)
        preview.redrawn.connect(self._hide_live_map)

    def label(self, on_undo: Callable[[], None] | None = None) -> None:
        """Gives the point the chosen class. `on_undo` is called if the user takes that back."""
        if self.is_on and self._ahead:
            chosen = self.sources.require_class()
            label_point(self.sources.points.layer, self._ahead[0].number, str(chosen.value))
            self._behind.append((self._ahead.pop(0), on_undo))
            self._show(f"Last: {chosen.name}")

    def skip(self) -> None:
        if self._ahead:
            self._behind.append((self._ahead.pop(0), None))
            self._show("Last: skipped")

    def undo(self) -> None:
        """Goes back a point, and removes its label."""
        if self._behind:
            point, on_undo = self._behind.pop()
            label_point(self.sources.points.layer, point.number, None)
            if point not in self._ahead:
                self._ahead.insert(0, point)
            self._show()
            if on_undo:
                on_undo()

    def stop(self) -> None:
        if not self.is_on:
            return
        self._finder.cancel()
        self._marker.hide()
        self.status.show(question="")
        self.hidden.show_again()
        self.canvas.setExtent(self._earlier_extent)
        self.canvas.refresh()
        self.iface.setActiveLayer(self.project.mapLayer(self._earlier_layer_id))
        if self.sources.points.layer is not None and self.sources.polygons:
            style_points(self.sources.points.layer, self.sources.classes().choices)
        self._switch(False)

    def forget(self) -> None:
        """Also drops the points that Undo would go back to."""
        self.stop()
        self._behind = []

    def close(self) -> None:
        self.stop()
        self._marker.close()

    def _toggle(self) -> None:
        self.dock.check.setChecked(self.is_on)  # it follows the tour, which may be refused
        if self.is_on:
            self.stop()
        else:
            self._start()

    def _start(self) -> None:
        raster, active = self.sources.require_raster(), self.iface.activeLayer()
        choices = self.sources.require_polygons().classes().choices
        if self._preview.session.scene is None:
            raise InputError("This raster cannot be read.")
        points = self._points_on_disk(raster)
        style_points(points, choices)
        self._goal = (labelled_count(points) // _GOAL + 1) * _GOAL
        self._ahead: list[Point] = []  # the first is on show
        self._last_fetched: int | None = None  # a point's number
        self._is_used_up = self._has_zoomed = False
        self._earlier_extent = self.canvas.extent()
        self._earlier_layer_id = "" if active is None else active.id()
        self._switch(True)
        others = [layer for layer in self.project.mapLayers().values() if layer != raster]
        self.hidden.hide(one for one in others if is_map(one) or isinstance(one, QgsVectorLayer))
        self.iface.setActiveLayer(raster)  # so that no key can undo a polygon
        self._show()

    def _points_on_disk(self, raster: Any) -> Any:
        """The chosen layer, or else a new one. A temporary layer is first given a file."""
        layer = self.sources.points.layer
        if not holds_random_points(layer):
            layer = files.new_layer(files.CHECK, raster)
            style_points(layer, ())
            self.sources.add_own(layer)
        elif layer.subsetString():
            raise InputError(f"Remove the filter of {layer.name()}: all its points count.")
        elif layer.providerType() == "memory":
            files.make_permanent(layer, files.CHECK, raster)
            style_points(layer, ())
            self.sources.keeper.claim(layer)
        return layer

    def _switch(self, is_on: bool) -> None:
        self.is_on = self.dock.classes.is_picking = self._preview.is_paused = is_on
        self.dock.check.setChecked(is_on)
        self.switched.emit()
        self._preview.look()

    def _hide_live_map(self) -> None:
        if self.is_on:
            self.hidden.hide([self._preview.live_map.layer])

    def _show(self, last_answer: str = "") -> None:
        if self._ahead:
            point = self._ahead[0]
            self._marker.show(self.sources.raster.layer, point.x, point.y, not self._has_zoomed)
            self._has_zoomed = True
        elif self._is_used_up:
            self.stop()
            self.status.show(note="No point is left to label.")
            return
        else:
            self._marker.hide()
        self.status.show(question=_QUESTION if self._ahead else "Finding random places…")
        count = labelled_count(self.sources.points.layer)
        if count < self._goal:
            text = f"{count:,} of {self._goal:,} points labelled\n{last_answer}"
        else:
            text = f"{count:,} points labelled, which is enough. Esc shows the accuracy."
        self.dock.accuracy.setText(text)
        self.canvas.setFocus()
        if len(self._ahead) <= BATCH // 2 and not (self._finder.unfinished or self._is_used_up):
            self._fetch()

    def _fetch(self) -> None:
        scene: Any = self._preview.session.scene
        table, after = snapshot(self.sources.points.layer), self._last_fetched

        def find(progress: Progress) -> Batch:
            points = CheckPoints.read(table, scene, progress)
            return next_batch(points, scene.point_reader, after, progress)

        self._finder.start(find, self._arrive)

    def _arrive(self, batch: Batch) -> None:
        add_points(self.sources.points.layer, batch, self.sources.raster.layer.crs())
        was_waiting = not self._ahead
        self._ahead += [point for point in batch.points if point not in self._ahead]
        self._is_used_up = not batch.points
        if batch.points:
            self._last_fetched = batch.points[-1].number
        if was_waiting:
            self._show()

    def _give_up(self, error: Exception) -> None:
        self.stop()
        self.status.note_failure(error)
