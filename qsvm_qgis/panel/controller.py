"""Puts the panel together from its parts, and saves and restores it with the project."""

import json
from dataclasses import asdict
from typing import Any

from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, Qt, QTimer
from qgis.PyQt.QtWidgets import QDockWidget

from qsvm_qgis.jobs.live.checking import Trend
from qsvm_qgis.layers.scenes import scene_of
from qsvm_qgis.panel.check.accuracy import Accuracy
from qsvm_qgis.panel.check.tour import Tour
from qsvm_qgis.panel.composites import Composites
from qsvm_qgis.panel.delivery import Delivery
from qsvm_qgis.panel.drawing.classes import ClassEditor
from qsvm_qgis.panel.drawing.drawing import Drawing
from qsvm_qgis.panel.drawing.places import Places
from qsvm_qgis.panel.drawing.recovery import Recovery
from qsvm_qgis.panel.findings import Findings
from qsvm_qgis.panel.keys import Keys
from qsvm_qgis.panel.preview import Preview
from qsvm_qgis.panel.runner import Runner
from qsvm_qgis.panel.settings import Settings
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.widgets.dock import Dock, Tab

_HINTS = {
    Tab.DRAW: "Draw where the map is wrong. Number keys choose the class, and H shows the image.",
    Tab.CHECK: "Label random places to measure the map. A number key relabels a doubtful polygon.",
    Tab.FIX: "Draw over the last errors. They get the chosen class, and are not used for training.",
    Tab.MAP: "New files go beside the project or, until it is saved, in your QGIS profile.",
    Tab.SETTINGS: "These settings apply to the live map and to the final one.",
}


class Panel(Part):
    def __init__(self, iface: Any) -> None:
        sources = Sources(iface, Dock())
        super().__init__(sources)
        self._add_dock()
        self._runner = Runner(sources)
        self._recovery = Recovery(sources)
        self._settings = Settings(sources, self._runner)
        self._preview = preview = Preview(sources, self._settings)
        self.session = preview.session
        self._composites = Composites(sources, self.session)
        self._drawing = Drawing(sources, preview)
        self._places = Places(sources, self.session)
        self._tour = Tour(sources, preview)
        self._accuracy = Accuracy(sources, preview, self._tour)
        self._keys = Keys(sources, self._drawing, self._places, self._tour)
        ClassEditor(sources, self._tour)
        Findings(sources, preview)
        Delivery(sources, preview, self._settings, self._runner, self._recovery)

        sources.raster.changed.connect(self._change_scene)
        sources.raster.edited.connect(self._change_scene)
        sources.raster.repainted.connect(self._check_nodata)
        sources.polygons_chosen.connect(self._stop_tools)
        preview.scene_lost.connect(self._stop_tools)
        self.dock.tabs.currentChanged.connect(self._show_hint)
        self.dock.toggleViewAction().toggled.connect(self._switch)
        self.dock.live.toggled.connect(self._switch)
        self.project.cleared.connect(self._restore)
        self.project.readProject.connect(self._restore)
        self.project.writeProject.connect(self._save)
        QCoreApplication.instance().aboutToQuit.connect(self.session.close)
        self._show_hint()
        self._restore()

    @property
    def is_busy(self) -> bool:
        """Whether any work is still to come from what the user has done."""
        is_due = any(timer.isActive() for timer in self.sources.findChildren(QTimer))
        return is_due or self.session.is_busy or self._runner.is_busy

    def show(self) -> None:
        self.dock.setUserVisible(True)

    def close(self) -> None:
        """A layer of the user's own keeps its unsaved edits."""
        self._keys.listen(False)
        for part in (self._runner, self._drawing, self._places, self._tour, self.sources.keeper):
            part.close()
        self._recovery.offer({})
        self.session.close()
        self._preview.live_map.remove()
        sip.delete(self.sources)  # and with it every part
        self.iface.removeDockWidget(self.dock)
        sip.delete(self.dock)

    def _add_dock(self) -> None:
        self.iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock, [], True)
        # The Results Viewer opens after a dialog's run, and would take half of the panel's height.
        window = self.iface.mainWindow()
        viewer = window.findChild(QDockWidget, "ResultsViewer")
        is_docked = viewer is not None and not viewer.isFloating()
        if is_docked and window.dockWidgetArea(viewer) == window.dockWidgetArea(self.dock):
            window.tabifyDockWidget(self.dock, viewer)

    def _show_hint(self) -> None:
        self.status.show(hint=_HINTS[self.dock.tab])

    def _switch(self) -> None:
        """The panel has opened or closed, or the live map has been switched on or off."""
        self._keys.listen(self.dock.is_open)
        self.sources.pick_obvious()
        if not self.dock.is_live:
            self._preview.live_map.remove()
        self._change_scene()

    def _change_scene(self) -> None:
        raster = self.sources.raster.layer
        self.dock.setWindowTitle("QSVM" if raster is None else f"QSVM: {raster.name()}")
        self._places.forget()
        self._tour.forget()
        self.sources.pick_points()
        self._recovery.look()
        self._preview.read_scene()
        self._composites.open()

    def _check_nodata(self) -> None:
        """A repaint is QGIS's only sign that the user has changed a raster's nodata values."""
        scene = self.session.scene
        if scene and scene.source != scene_of(self.sources.raster.layer).source:
            self._change_scene()

    def _stop_tools(self) -> None:
        self._drawing.stop()
        self._places.forget()
        self._tour.stop()

    def _restore(self) -> None:
        """A new project gets the defaults. One from an earlier release has only some entries."""
        state = json.loads(self.project.readEntry("qsvm", "panel", "{}")[0])
        sources, dock = self.sources, self.dock
        self._tour.forget()
        self._tour.hidden.ids = state.get("hidden", [])  # by a check that was in progress
        self._tour.hidden.show_again()
        sources.raster.choose(self.project.mapLayer(state.get("raster", "")))
        sources.samples.choose(self.project.mapLayer(state.get("samples", "")))
        sources.choose_field(state.get("class_field", ""))
        sources.points.choose(self.project.mapLayer(state.get("points", "")))
        self._settings.restore(state.get("parameters", {}))
        self._accuracy.trend = Trend(**state.get("trend", {}))
        dock.brush_width.setValue(state.get("brush_width", 16))
        dock.tolerance.setValue(state.get("tolerance", 15))
        dock.unsure.setChecked(state.get("unsure", False))
        dock.live.setChecked(state.get("live", True))
        self._switch()
        dock.classes.choose(state.get("chosen", 0))

    def _save(self) -> None:
        sources, dock = self.sources, self.dock
        state = {
            "is_open": dock.is_open,
            "raster": sources.raster.id,
            "samples": sources.samples.id,
            "class_field": sources.field,
            "points": sources.points.id,
            "hidden": self._tour.hidden.ids,
            "parameters": self._settings.parameters,
            "trend": asdict(self._accuracy.trend),
            "chosen": dock.classes.rows.currentIndex().row(),
            "brush_width": dock.brush_width.value(),
            "tolerance": dock.tolerance.value(),
            "unsure": dock.unsure.isChecked(),
            "live": dock.live.isChecked(),
        }
        self.project.writeEntry("qsvm", "panel", json.dumps(state))
