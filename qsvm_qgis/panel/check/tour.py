"""Going from one random point to the next, for the user to label with the map hidden."""

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.checking import BATCH, Batch, Point
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.curtain import Curtain
from qsvm_qgis.layers.obvious import is_map
from qsvm_qgis.layers.traininglayer import snapshot
from qsvm_qgis.panel.check.marker import Marker
from qsvm_qgis.panel.check.points import Points
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.status import Status, describe
from qsvm_qgis.panel.widgets.dock import Dock

GOAL = 100  # points at a sitting: they give the accuracy to ±10 or better
_QUESTION = (
    "What is in the square? Press its number, or type a new class. "
    "N skips, Ctrl+Z goes back, and Esc stops."
)


class Tour(QObject):
    switched = pyqtSignal()  # it has started or stopped

    def __init__(
        self,
        iface: Any,
        dock: Dock,
        session: LiveSession,
        sources: Sources,
        points: Points,
        status: Status,
    ) -> None:
        super().__init__()
        self._iface, self._canvas, self._dock = iface, iface.mapCanvas(), dock
        self._session, self._sources, self._points, self._status = session, sources, points, status
        self._project: Any = QgsProject.instance()
        self._marker = Marker(self._canvas)
        self.curtain = Curtain(self._project)
        self.is_on = False
        self._ahead: list[Point] = []  # the first is on show
        self._behind: list[tuple[Point, Callable[[], None] | None]] = []
        self._last: int | None = None  # the number of the last point that was fetched
        self._is_fetching = self._is_used_up = self._has_zoomed = False
        self._goal = GOAL
        self._go_back_to: Callable[[], None] = lambda: None

    def start(self) -> None:
        scene, polygons = self._sources.raster, self._sources.polygons
        if scene is None or polygons is None or self._session.source is None:
            raise InputError(self._sources.why_incomplete() or "This raster cannot be read.")
        points = self._points.on_disk()
        points.offer(polygons.classes().choices)
        self._goal = (points.labelled_count() // GOAL + 1) * GOAL
        self._ahead, self._last = [], None
        self._is_fetching = self._is_used_up = self._has_zoomed = False
        self._remember_view()
        self.is_on = True
        self.switched.emit()
        layers = [layer for layer in self._project.mapLayers().values() if layer != scene]
        self.curtain.hide(one for one in layers if is_map(one) or isinstance(one, QgsVectorLayer))
        self._iface.setActiveLayer(scene)  # so that no key can undo a polygon
        self._show()

    def stop(self) -> None:
        if not self.is_on:
            return
        self.is_on = False
        self._session.stop_finding_points()
        self._marker.hide()
        self._status.show(question="")
        self.curtain.lift()
        self._go_back_to()
        points, polygons = self._points.current, self._sources.polygons
        if points and polygons:
            points.offer(polygons.classes().choices)
        self.switched.emit()

    def forget(self) -> None:
        """For other points, or another raster."""
        self.stop()
        self._behind = []

    def label(self, choice: Choice | None, on_undo: Callable[[], None] | None = None) -> None:
        """A `choice` of None skips the point."""
        if self._ahead and (points := self._points.current):
            if choice:
                points.label(self._ahead[0].number, choice.value)
            self._behind.append((self._ahead.pop(0), on_undo))
            self._show(f"Last: {choice.name}" if choice else "Last: skipped")

    def undo(self) -> None:
        """Goes back a point, and takes its label away."""
        if self._behind and (points := self._points.current):
            point, on_undo = self._behind.pop()
            points.label(point.number, None)
            if point not in self._ahead:
                self._ahead.insert(0, point)
            self._show()
            if on_undo:
                on_undo()

    def close(self) -> None:
        self.stop()
        self._marker.close()

    def _remember_view(self) -> None:
        extent, active = self._canvas.extent(), self._iface.activeLayer()
        active_id = "" if active is None else active.id()

        def go_back() -> None:
            self._canvas.setExtent(extent)
            self._canvas.refresh()
            self._iface.setActiveLayer(self._project.mapLayer(active_id))

        self._go_back_to = go_back

    def _show(self, last: str = "") -> None:
        if self._ahead:
            _, x, y = self._ahead[0]
            self._marker.show(self._sources.raster, x, y, zooms=not self._has_zoomed)
            self._has_zoomed = True
        elif self._is_used_up:
            self.stop()
            self._status.show(note="No point is left to label.")
            return
        else:
            self._marker.hide()
        self._status.show(question=_QUESTION if self._ahead else "Finding random places…")
        count = self._points.current.labelled_count()
        if count < self._goal:
            self._dock.accuracy.setText(f"{count:,} of {self._goal:,} points labelled\n{last}")
        else:
            self._dock.accuracy.setText(
                f"{count:,} points labelled. That will do: Esc shows the accuracy."
            )
        self._canvas.setFocus()
        self._fetch()

    def _fetch(self) -> None:
        if len(self._ahead) <= BATCH // 2 and not (self._is_fetching or self._is_used_up):
            self._is_fetching = True
            table = snapshot(self._points.current.layer)
            self._session.find_points(table, self._last, self._arrive, self._give_up)

    def _arrive(self, batch: Batch) -> None:
        try:
            self._points.current.add(batch.drawn, self._sources.raster.crs())
        except Exception as error:
            self._give_up(error)
            return
        was_waiting = not self._ahead
        self._ahead += [point for point in batch.points if point not in self._ahead]
        self._is_fetching, self._is_used_up = False, not batch.points
        if batch.points:
            self._last = batch.points[-1].number
        if was_waiting:
            self._show()

    def _give_up(self, error: Exception) -> None:
        self.stop()
        self._status.show(note=describe(error))
