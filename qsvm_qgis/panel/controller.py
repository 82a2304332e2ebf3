"""Connects the panel's widgets, the project and the canvas to a live session."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsPointXY, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QObject, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QDockWidget

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.texture import weights
from qsvm_qgis.jobs.live.checking import Trend
from qsvm_qgis.jobs.live.preview import Picture
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.curtain import Curtain
from qsvm_qgis.layers.obvious import is_map
from qsvm_qgis.layers.scenes import scene_of
from qsvm_qgis.layers.traininglayer import snapshot
from qsvm_qgis.panel.canvas import point_on, view_of
from qsvm_qgis.panel.check.figure import Figure
from qsvm_qgis.panel.check.points import Points
from qsvm_qgis.panel.composites import Composites
from qsvm_qgis.panel.delivery import Delivery
from qsvm_qgis.panel.drawing.editing import Editing
from qsvm_qgis.panel.drawing.fixes import Fixes
from qsvm_qgis.panel.findings import Findings
from qsvm_qgis.panel.livemap import LiveMap
from qsvm_qgis.panel.runner import Runner
from qsvm_qgis.panel.settings import Settings
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.state import State
from qsvm_qgis.panel.status import Status, describe
from qsvm_qgis.panel.widgets.dock import Dock, Tab
from qsvm_qgis.reports import page

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.learning import Learnt

_HINTS = {
    Tab.DRAW: "Draw where the map is wrong. Number keys choose the class, and H shows the image.",
    Tab.CHECK: "Random places measure the map. A number key relabels a doubtful polygon.",
    Tab.FIX: "Draw over the last errors. They get the chosen class, and train nothing.",
    Tab.MAP: "New files go beside the project or, until it is saved, in your QGIS profile.",
    Tab.SETTINGS: "These hold for the live map and for the final one.",
}


class Panel(QObject):
    _posted = pyqtSignal(object)

    def __init__(self, iface: Any) -> None:
        super().__init__()
        self._iface, self._canvas = iface, iface.mapCanvas()
        self._project: Any = QgsProject.instance()
        self.dock = dock = Dock()
        iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock, [], True)
        # It opens after a dialog's run, and would take half of the panel's height.
        if results := iface.mainWindow().findChild(QDockWidget, "ResultsViewer"):
            area_of = iface.mainWindow().dockWidgetArea
            if area_of(results) == area_of(dock) and not results.isFloating():
                iface.mainWindow().tabifyDockWidget(dock, results)
        self.session = LiveSession(self, self._posted.emit)
        self._status = Status(dock.status)
        self._sources = sources = Sources(iface, dock)
        self._findings = Findings(iface, dock, sources)
        self._points = points = Points(self._canvas, dock, sources)
        self._figure = Figure(dock)
        self._fixes = fixes = Fixes(dock, sources)
        self._settings = Settings(dock)
        self._composites = Composites(dock, self.session, sources)
        self._runner = runner = Runner(self._status)
        self._delivery = Delivery(iface, dock, sources, runner, self._status, self._parameters)
        self._editing = Editing(iface, dock, self.session, sources, points, fixes, self._status)
        self._tour, self._peek_curtain = self._editing.tour, Curtain(self._project)
        self._live_map = LiveMap(self._project, lambda: dock.live.setChecked(False))
        self._scene_problem = self._fix_problem = ""
        # One edit sends several signals, and some of them before the layer is done changing.
        self._relearn = QTimer(self, singleShot=True, timeout=self._learn)
        self._remeasure = QTimer(self, singleShot=True, timeout=self._measure)
        self._recorrect = QTimer(self, singleShot=True, timeout=self._correct)
        self._reread = QTimer(self, singleShot=True, timeout=self._read_scene)
        self._timers = (self._relearn, self._remeasure, self._recorrect, self._reread)
        self._posted.connect(lambda arrive: arrive(), Qt.ConnectionType.QueuedConnection)
        self._links = [
            signal.connect(act)
            for signal, act in (
                (sources.raster_changed, self._change_scene),
                (sources.raster_repainted, self._check_scene),
                (sources.polygons_chosen, self._change_polygons),
                (sources.polygons_edited, self._note_edit),
                (sources.style_changed, self._restyle),
                (sources.keeper.saved, self._show_unsaved),
                (sources.keeper.failed, self._raise_alarm),
                (runner.failed, self._raise_alarm),
                (self._settings.changed, self._reread.start),
                (dock.network.clicked, self._fetch_network),
                (runner.switched, lambda: dock.network.setEnabled(not runner.is_busy)),
                (fixes.edited, self._recorrect.start),
                (dock.tabs.currentChanged, self._advise),
                (points.chosen, self._change_points),
                (points.edited, self._remeasure.start),
                (self._tour.switched, self._switch_check),
                (dock.toggleViewAction().toggled, self._switch),
                (dock.live.toggled, self._switch),
                (dock.unsure.toggled, self._look),
                (self._editing.keys.peeking, self._peek),
                (self._editing.keys.unsure, dock.unsure.toggle),
                (self._canvas.extentsChanged, self._look),
                (self._canvas.destinationCrsChanged, self._look),
                (self._canvas.xyCoordinates, self._probe),
                (self._project.cleared, runner.cancel),
                (self._project.cleared, self._restore),
                (self._project.readProject, self._restore),
                (self._project.writeProject, self._save),
                (QCoreApplication.instance().aboutToQuit, self.session.close),
            )
        ]
        self._restore()

    @property
    def is_busy(self) -> bool:
        """Whether any work is still to come from what the user has done."""
        is_due = any(timer.isActive() for timer in self._timers)
        return is_due or self.session.is_busy or self._runner.is_busy

    def show(self) -> None:
        self.dock.setUserVisible(True)

    def close(self) -> None:
        """A layer of the user's own keeps its unsaved edits."""
        for link in self._links:
            QObject.disconnect(link)
        for timer in self._timers:
            timer.stop()
        self._runner.close()
        self._settings.close()
        self._fixes.close()
        self._peek_curtain.lift()
        self.session.close()
        self._editing.keys.listen(False)
        self._editing.close()
        self._points.close()
        self._sources.close()
        self._live_map.close()
        self._iface.removeDockWidget(self.dock)
        sip.delete(self.dock)

    def show_labels(self, counts: Counter[object]) -> None:
        if polygons := self._sources.polygons:
            try:
                polygons.adopt(counts)
            except Exception as error:
                self.show_failure(error)
        self._findings.show_labels(counts)

    def show_learnt(self, learnt: "Learnt | None") -> None:
        self._findings.show_learnt(learnt)
        if learnt:
            self._advise()
        else:
            self._remeasure.start()

    def show_accuracy(self, accuracy: MapAccuracy) -> None:
        self._figure.show(accuracy, self.session.learnt)
        self._advise()

    def show_unmeasured(self, error: Exception) -> None:
        self._figure.withdraw(describe(error))
        self._advise()

    def show_picture(self, picture: Picture | None) -> None:
        scene, polygons = self._sources.raster, self._sources.polygons
        self._fix_problem = picture.problem if picture else ""
        self._advise()
        if picture and polygons and scene is not None:
            self._live_map.show(picture, self._findings.classes, scene, polygons.layer)
            if self._tour.is_on:
                self._tour.curtain.hide([self._live_map.layer])
        else:
            self._live_map.clear()

    def show_reading(self, fraction: float) -> None:
        self._status.show(progress=f"Reading the scene: {fraction:.0%}" if fraction < 1 else "")

    def show_texture(self, news: str) -> None:
        self._status.show(texture=news)

    def show_network(self, is_lacking: bool) -> None:
        self.dock.network.setVisible(is_lacking)

    def show_failure(self, error: Exception, is_passing: bool = False) -> None:
        self._status.show(
            progress="", texture="", **{"note" if is_passing else "state": describe(error)}
        )

    @property
    def _is_open(self) -> bool:
        """It is open behind another panel's tab too."""
        return bool(self.dock.toggleViewAction().isChecked())

    @property
    def _is_live(self) -> bool:
        return self._is_open and self.dock.live.isChecked()

    def _switch(self, *_: object) -> None:
        self._editing.keys.listen(self._is_open)
        if self._is_open:
            self._sources.pick_obvious()
        else:
            self._editing.stop()
        if not self._is_live:
            self._live_map.remove()
            self._canvas.refresh()
        self._change_scene()

    def _change_scene(self) -> None:
        self._editing.places.forget()
        self._tour.forget()
        self._points.pick_obvious()
        self._sources.recovery.look_for(self._sources.raster if self._is_open else None)
        self._read_scene()
        self._composites.open()

    def _read_scene(self) -> None:
        self._reread.stop()
        raster, scene, recipe, self._scene_problem = self._sources.raster, None, None, ""
        try:
            if raster is not None and self._is_open:
                scene, recipe = self._settings.read(raster)
        except Exception as error:
            self._scene_problem = describe(error)
        if scene is None:
            self._editing.stop()
        self.session.use_scene(scene, recipe)
        self._start_afresh()

    def _check_scene(self) -> None:
        if (source := self.session.source) and source != scene_of(self._sources.raster).source:
            self._change_scene()

    def _change_polygons(self) -> None:
        self._editing.stop()
        self.session.forget()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._live_map.clear()
        self.dock.signatures.show_pixel(())
        self.show_learnt(None)
        self._fixes.offer(self._findings.classes)
        self._status.show(note="", progress="", texture="", state="")
        self._note_edit()

    def _note_edit(self) -> None:
        self.session.interrupt()
        self._delivery.outdate()
        self._figure.grey()
        self._relearn.start()

    def _learn(self) -> None:
        self._sources.keeper.save()  # first, or it would interrupt the learning as another edit
        self._relearn.stop()
        self._show_unsaved()
        polygons = self._sources.polygons
        self.dock.draw.setText(tr("Point" if polygons and polygons.holds_points else "Polygon"))
        if problem := self._scene_problem or self._sources.why_incomplete():
            self._status.show(state=problem)
        elif not self._is_live:
            self._status.show(state="The live map is off.")
        elif self.session.learnt is None and not self.dock.status.text():
            self._status.show(state="Learning…")
        self._look()
        if polygons is None:
            self.session.forget()
            self._findings.show_labels(Counter())
            self.show_picture(None)
        elif self._is_open:
            self._arrange()
            self.session.learn(polygons.snapshot(), polygons.field)

    def _arrange(self) -> None:
        scene, polygons = self._sources.raster, self._sources.polygons
        if self._is_live and scene is not None and polygons:
            self._live_map.arrange(scene, polygons.layer)

    def _correct(self) -> None:
        self._sources.keeper.save()
        self._recorrect.stop()
        self._delivery.outdate()
        self._arrange()
        self.session.correct(self._fixes.snapshot())
        self._measure()

    def _fetch_network(self, *_: object) -> None:
        parameters = {"INSTALL": True, "OCEAN": False, "OUTPUT_REPORT": None}

        def finish(_: object, warnings: list[str]) -> None:
            self._read_scene()
            if not weights.is_installed():
                self._raise_alarm(" ".join(warnings) or weights.HOW_TO_GET)

        self._runner.start("qsvm:checksetup", parameters, "Fetching the network", finish)

    def _show_unsaved(self) -> None:
        self.dock.unsaved.setText(unsaved := self._sources.what_is_unsaved())
        self.dock.unsaved.setVisible(bool(unsaved))

    def _raise_alarm(self, text: str) -> None:
        """It stays until it is dismissed, unlike a note."""
        self._iface.messageBar().pushMessage(
            "QSVM", page.tag("span", text), Qgis.MessageLevel.Critical, 0
        )

    def _advise(self, *_: object) -> None:
        if learnt := self.session.learnt:
            hint = _HINTS[self.dock.tab]
            advice = [self._fix_problem, self._figure.request, learnt.warning, hint]
            self._status.show(state=next(filter(None, advice)))

    def _change_points(self) -> None:
        self._tour.forget()
        self._figure.withdraw()
        self._remeasure.start()

    def _switch_check(self) -> None:
        """No figure is shown during a check: it would tell what the map has at each point."""
        self.dock.check.setChecked(self._tour.is_on)
        self.dock.classes.is_picking = self._tour.is_on
        self.dock.signatures.show_pixel(())
        self._peek_curtain.lift()
        self._figure.withdraw()
        self._measure()
        self._look()

    def _measure(self) -> None:
        points, table = self._points.current, None
        if not self._tour.is_on:
            count = points.labelled_count() if points else 0
            table = snapshot(points.layer) if count else None
            self._figure.expect(count, has_map=self.session.learnt is not None)
        self.session.measure_at(table, self._findings.classes, self._fixes.snapshot())
        self._advise()

    def _peek(self, is_held: bool) -> None:
        if is_held:
            layers = self._project.mapLayers().values()
            self._peek_curtain.hide(
                one for one in layers if is_map(one) and one != self._sources.raster
            )
        else:
            self._peek_curtain.lift()

    def _look(self, *_: object) -> None:
        if self._tour.is_on:  # the map is hidden, and stays as it was for the view to come back to
            return
        scene = self._sources.raster
        view = view_of(self._canvas, scene) if self._is_live and scene is not None else None
        self.session.look(view, self.dock.unsure.isChecked())

    def _restyle(self) -> None:
        self._findings.refresh()
        self._live_map.colour(self._findings.classes)
        self._fixes.offer(self._findings.classes)
        self._delivery.outdate()
        self._remeasure.start()

    def _probe(self, point: QgsPointXY) -> None:
        if self.dock.signatures.isVisible() and (scene := self._sources.raster) is not None:
            self.session.probe(
                *point_on(self._canvas, scene, point), self.dock.signatures.show_pixel
            )

    def _parameters(self) -> dict[str, Any]:
        """With these, Train classifier makes the live map's model, and measures it as here."""
        raster, polygons, points = (
            self._sources.raster,
            self._sources.polygons,
            self._points.current,
        )
        layers = {"INPUT": raster, "CORRECTIONS": self._fixes.layer}
        layers["SAMPLES"] = polygons.layer if polygons else None
        layers["CHECK_POINTS"] = points.layer if points and points.labelled_count() else None
        ids = {name: layer.id() for name, layer in layers.items() if layer is not None}
        return {**self._settings.parameters, **ids, "FIELD": polygons and polygons.field}

    def _restore(self, *_: object) -> None:
        state, dock = State.of(self._project), self.dock
        self._tour.forget()
        self._tour.curtain.hidden = state.hidden
        self._tour.curtain.lift()
        self._sources.restore(state)
        self._points.choose(self._project.mapLayer(state.points))
        self._settings.restore(state.parameters)
        dock.brush_width.setValue(state.brush_width)
        dock.tolerance.setValue(state.tolerance)
        dock.unsure.setChecked(state.unsure)
        dock.live.setChecked(state.live)
        self._figure.trend = Trend(**state.trend)
        self._switch()
        dock.classes.choose(state.chosen)

    def _save(self, *_: object) -> None:
        dock = self.dock
        State(
            self._is_open,
            *self._sources.chosen,
            dock.classes.rows.currentIndex().row(),
            dock.tolerance.value(),
            dock.live.isChecked(),
            dock.unsure.isChecked(),
            self._points.layer_id,
            asdict(self._figure.trend),
            self._tour.curtain.hidden,
            dock.brush_width.value(),
            self._settings.parameters,
        ).save(self._project)
