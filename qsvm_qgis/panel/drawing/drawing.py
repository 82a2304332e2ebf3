"""Drawing samples in the Draw tab, and corrections in the Fix tab."""

from functools import partial
from typing import Any

from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapToolEmitPoint
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME
from qsvm_qgis.geo.classmaps.corrections import CLASS, ONLY
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.obvious import CORRECTS, holds_points
from qsvm_qgis.layers.traininglayer import TrainingLayer
from qsvm_qgis.panel.canvas import from_canvas, point_on, shape_for, view_of
from qsvm_qgis.panel.drawing.tools import PolygonTool, StrokeTool
from qsvm_qgis.panel.preview import Preview
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.widgets.dock import TOLERANCE_STEPS, Tab


class Drawing(Part):
    """It changes only the layers. The rest of the panel follows, as it does any other edit."""

    def __init__(self, sources: Sources, preview: Preview) -> None:
        super().__init__(sources)
        self._session, guarded = preview.session, self.status.guarded
        self._grower = self._session.new_worker(self.status.note_failure)
        self._polygon = PolygonTool(self.canvas, self.iface.cadDockWidget())
        self._brush = StrokeTool(self.canvas, self.dock.brush_width)
        self._grow = QgsMapToolEmitPoint(self.canvas)
        self._eraser = StrokeTool(self.canvas, self.dock.brush_width)
        self._tools = (self._polygon, self._brush, self._grow, self._eraser)
        for tool, button in zip(self._tools, self.dock.tools, strict=True):
            tool.setButton(button)
            button.released.connect(guarded(partial(self._toggle, tool)))
        self._polygon.drawn.connect(guarded(self._add_polygon))
        self._brush.stroked.connect(guarded(self._paint))
        self._grow.canvasClicked.connect(guarded(self._grow_from))
        self._eraser.stroked.connect(guarded(self._erase))
        self.dock.tabs.currentChanged.connect(self.stop)
        preview.restarted.connect(self._grower.cancel)
        preview.restarted.connect(self._fill_widgets)
        sources.samples.restyled.connect(self._fill_widgets)

    def relabel_selected(self) -> None:
        """Ignores a selection that is out of view: the user has forgotten it, and means to draw."""
        layer = (self.sources.corrections if self._is_fixing else self.sources.samples).layer
        if layer is None or not layer.selectedFeatureCount():
            return
        view = self.canvas.mapSettings().outputExtentToLayerExtent(layer, self.canvas.extent())
        if view.intersects(layer.boundingBoxOfSelected()):
            ids, chosen = layer.selectedFeatureIds(), self._class_to_draw()
            self._target().relabel(ids, chosen)
            layer.removeSelection()
            self.status.show(note=f"Relabelled {len(ids):,} as {chosen.name}. Ctrl+Z undoes it.")

    def stop(self) -> None:
        self._polygon.stopCapturing()
        if self.canvas.mapTool() in self._tools:
            self.iface.actionPan().trigger()
        for button in self.dock.tools:
            button.setChecked(False)

    def close(self) -> None:
        self.stop()
        sip.delete(self._brush.band)
        sip.delete(self._eraser.band)
        for tool in self._tools:
            tool.deleteLater()

    @property
    def _is_fixing(self) -> bool:
        return self.dock.tab == Tab.FIX

    def _fill_widgets(self) -> None:
        samples, box = self.sources.samples.layer, self.dock.only
        self.dock.draw.setText(tr("Point" if holds_points(samples) else "Polygon"))
        chosen = box.currentData()
        box.clear()
        box.addItem(tr("any class"), None)
        values = {choice.name: str(choice.value) for choice in self.sources.classes().choices}
        for name, value in {**values, UNCLASSIFIED_NAME: UNCLASSIFIED_NAME}.items():
            box.addItem(tr("only {}").format(name), value)
        box.setCurrentIndex(max(box.findData(chosen), 0))

    def _target(self) -> TrainingLayer:
        """The layer to draw on. It becomes the active one, so that QGIS's Undo applies to it."""
        if self._is_fixing and self.sources.corrections.layer is None:
            layer = files.new_layer(files.CORRECTIONS, self.sources.require_raster())
            layer.setCustomProperty(CORRECTS, self.sources.raster.id)
            styles.outline(layer)
            self.sources.add_own(layer)
        if self._is_fixing:
            target = TrainingLayer(self.sources.corrections.layer, CLASS)
        else:
            target = self.sources.require_polygons()
        self.iface.setActiveLayer(target.layer)
        return target

    def _class_to_draw(self) -> Choice:
        """A correction can name only classes that the map has."""
        chosen, trained = self.sources.require_class(), self._session.trained
        if self._is_fixing and trained:
            replaced = self.sources.classes().find(self.dock.only.currentData())
            for one in (chosen, replaced):
                if one and one.key not in trained.signatures:
                    raise InputError(f"The map has no {one.name} yet. Draw an example of it first.")
        return chosen

    def _values(self, target: TrainingLayer) -> dict[str, object]:
        """The attributes of what is drawn now."""
        values: dict[str, object] = {target.field: self._class_to_draw().value}
        return values | {ONLY: self.dock.only.currentData()} if self._is_fixing else values

    def _toggle(self, tool: Any) -> None:
        was_active = tool.isActive()
        self.stop()
        if was_active:
            return
        self.sources.require_raster()
        self.sources.require_class()
        target = self._target()
        if holds_points(target.layer) and tool in (self._brush, self._grow):
            raise InputError(f"{target.layer.name()} holds points. For areas, make a new layer.")
        target.start_editing()
        self._polygon.layer_id = target.layer.id()
        self.canvas.setMapTool(tool)
        tool.button().setChecked(True)
        self.canvas.setFocus()

    def _add_polygon(self, shape: QgsGeometry) -> None:
        target = self._target()
        target.add(shape, self._values(target))

    def _paint(self, stroke: QgsGeometry) -> None:
        """Paint replaces the samples of other classes. A correction just lies over earlier ones."""
        target = self._target()
        shape, values = from_canvas(self.canvas, target.layer, stroke), self._values(target)
        with target.editing("Paint"):
            if not self._is_fixing:
                target.erase(shape, spared=self.sources.require_class())
            target.add(shape, values)

    def _erase(self, stroke: QgsGeometry) -> None:
        target = self._target()
        target.erase(from_canvas(self.canvas, target.layer, stroke))

    def _grow_from(self, point: QgsPointXY, button: Qt.MouseButton) -> None:
        scene, raster = self._session.scene, self.sources.raster.layer
        if scene is None or button != Qt.MouseButton.LeftButton:
            return
        target = self._target()
        values, view = self._values(target), view_of(self.canvas, raster)
        x, y = point_on(self.canvas, raster, point)
        tolerance = self.dock.tolerance.value() / TOLERANCE_STEPS

        def add(outline: bytes) -> None:
            target.add(shape_for(target.layer, raster, outline), values)

        # Queued, so that each click gets its region however quickly the next one follows.
        self._grower.start(lambda _: scene.region(x, y, tolerance, view), add, queued=True)
