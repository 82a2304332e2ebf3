"""The panel's edits: samples, corrections, check points and the classes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from qgis.core import QgsGeometry, QgsPointXY

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, label_key
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.tables import file_of
from qsvm_qgis.layers.traininglayer import Sample, TrainingLayer, UndoStep
from qsvm_qgis.panel.canvas import from_canvas, point_on, shape_for, view_of
from qsvm_qgis.panel.check.points import Points
from qsvm_qgis.panel.check.tour import Tour
from qsvm_qgis.panel.drawing.fixes import Fixes
from qsvm_qgis.panel.drawing.places import Places
from qsvm_qgis.panel.drawing.tools import Tools
from qsvm_qgis.panel.keys import Keys
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.status import Status
from qsvm_qgis.panel.widgets.dock import Dock, Tab

_SLIDER_STEPS = 10  # to one unit of tolerance


class Editing:
    """It changes only the layers. The rest of the panel learns of it as of any other edit."""

    def __init__(
        self,
        iface: Any,
        dock: Dock,
        session: LiveSession,
        sources: Sources,
        points: Points,
        fixes: Fixes,
        status: Status,
    ) -> None:
        self._iface, self._canvas, self._dock = iface, iface.mapCanvas(), dock
        self._session, self._sources, self._status = session, sources, status
        self.tools = Tools(iface, dock)
        self.places = Places(self._canvas, session, sources, status)
        self.tour = Tour(iface, dock, session, sources, points, status)
        self._points, self._fixes, table = points, fixes, dock.classes
        self.keys = Keys(
            lambda: self.places.current is not None,
            lambda: self.tour.is_on,
            self._canvas,
            dock,
            table.rows,
            dock.doubtful,
        )
        for signal, act in (
            (dock.new_layer.released, self._make_layer),
            (dock.tabs.currentChanged, lambda _: self._change_tab()),
            (dock.next_place.released, self._next_place),
            (dock.check.clicked, self._check),
            (table.picked, self._label_point),
            (self.tools.polygon.drawn, self._add_drawn),
            (self.tools.brush.stroked, self._paint),
            (self.tools.eraser.stroked, self._erase),
            (self.tools.clicked, self._grow),
            (table.added, self._add_class),
            (table.renamed, self._rename),
            (
                table.recoloured,
                lambda old, rgb: self._polygons().change(old, replace(old, colour=rgb)),
            ),
            (table.merged, self._merge),
            (table.removed, lambda old: self._polygons().remove(old)),
            (self.keys.chosen, self._choose),
            (self.keys.next_place, self._skip),
            (self.keys.undone, self.tour.undo),
            (self.keys.dismissed, self.tour.stop),
            (self.keys.accepted, self._accept_guess),
            (self.keys.dismissed, self.places.stop),
        ):
            signal.connect(status.guarded(act))
        for tool in self.tools.all:
            tool.button().released.connect(status.guarded(partial(self._take_up, tool)))

    def stop(self) -> None:
        self.tools.put_down()
        self.places.forget()
        self.tour.stop()

    def close(self) -> None:
        self.tools.close()
        self.places.close()
        self.tour.close()

    def _change_tab(self) -> None:
        self.tools.put_down()
        self.places.stop()
        self.tour.stop()

    def _polygons(self) -> TrainingLayer:
        if (polygons := self._sources.polygons) is None:
            raise InputError(self._sources.why_incomplete())
        return polygons

    def _class(self) -> Choice:
        self._polygons()
        if (chosen := self._dock.classes.current) is None:
            raise InputError("Add a class first.")
        return chosen

    def _drawn_on(self) -> TrainingLayer:
        return self._fixes.to_draw_on() if self._dock.tab == Tab.FIX else self._polygons()

    def _class_to_draw(self) -> Choice:
        """A correction can name only what the map has."""
        chosen, learnt = self._class(), self._session.learnt
        if self._dock.tab == Tab.FIX and learnt:
            replaced = map(self._polygons().classes().find, self._fixes.only.values())
            for one in filter(None, (chosen, *replaced)):
                if one.key not in learnt.signatures:
                    raise InputError(f"The map has no {one.name} yet. Draw an example of it first.")
        return chosen

    def _make_layer(self) -> None:
        self._sources.make_layer()
        self._status.show(note=f"Each edit is saved in {file_of(self._polygons().layer)[0]}")

    def _add_class(self, name: str) -> None:
        if self._dock.samples.currentLayer() is None:
            ClassList().new(name)  # a refused name makes no file
            self._make_layer()
        polygons, table = self._polygons(), self._dock.classes
        names = [label_key(choice.name) for choice in table.choices]
        on_undo = None
        if self.tour.is_on and label_key(name) in names:
            table.choose(names.index(label_key(name)))
        else:
            new = polygons.classes().new(name)
            polygons.offer([new])
            table.choose_class(new)
            on_undo = partial(self._withdraw_class, new)
        table.name.clear()
        if self.tour.is_on:
            self.tour.label(self._class(), on_undo)

    def _withdraw_class(self, typed: Choice) -> None:
        """One that was typed for a check point, and that nothing else has come to use."""
        with suppress(InputError):
            self._polygons().remove(typed)

    def _follow(self, old: Choice, new: Choice) -> Callable[[], None]:
        undos = [self._points.relabel(old, new), self._fixes.relabel(old, new)]

        def undo_both() -> None:
            for undo in undos:
                undo()

        return undo_both

    def _rename(self, old: Choice, name: str) -> None:
        try:
            self._polygons().change(
                old, self._polygons().classes().renamed(old, name), self._follow
            )
        finally:
            self._sources.style_changed.emit()  # puts a refused name back

    def _merge(self, old: Choice, into: Choice) -> None:
        self._polygons().change(old, into, self._follow)
        self._dock.classes.choose_class(into)

    def _take_up(self, tool: Any) -> None:
        was_in_use = tool.isActive()
        self.tools.put_down()
        if was_in_use:
            return
        self._class()
        if self._sources.raster is None:
            raise InputError(self._sources.why_incomplete())
        target = self._drawn_on()
        if target.holds_points and tool in (self.tools.brush, self.tools.grow):
            raise InputError(f"{target.layer.name()} holds points. For areas, make a new layer.")
        target.start_editing()
        self.places.stop()
        self.tour.stop()
        self.tools.use(tool, target.layer)

    def _adder(self) -> tuple[TrainingLayer, Callable[[QgsGeometry], None]]:
        """The layer, and what adds a shape to it with the class that is chosen now."""
        target, chosen = self._drawn_on(), self._class_to_draw()
        only = self._fixes.only if self._dock.tab == Tab.FIX else {}

        def add(shape: QgsGeometry) -> None:
            target.add([Sample(shape, chosen.value)], only)
            self._iface.setActiveLayer(target.layer)  # Undo is the active layer's

        return target, add

    def _add_drawn(self, shape: QgsGeometry) -> None:
        _, add = self._adder()
        add(shape)

    def _paint(self, stroke: QgsGeometry) -> None:
        """Paint covers the samples of other classes. A later correction covers one by itself."""
        target, add = self._adder()
        shape = from_canvas(self._canvas, target.layer, stroke)
        with target.editing("Paint"):
            if self._dock.tab != Tab.FIX:
                target.erase(shape, spared=self._class())
            add(shape)

    def _erase(self, stroke: QgsGeometry) -> None:
        target = self._drawn_on()
        target.erase(from_canvas(self._canvas, target.layer, stroke))
        self._iface.setActiveLayer(target.layer)

    def _grow(self, point: QgsPointXY) -> None:
        (target, add), scene = self._adder(), self._sources.raster
        self._session.grow(
            *point_on(self._canvas, scene, point),
            self._dock.tolerance.value() / _SLIDER_STEPS,
            view_of(self._canvas, scene),
            self._status.guarded(lambda outline: add(shape_for(target.layer, scene, outline))),
        )

    def _choose(self, row: int) -> None:
        if not self._dock.classes.choose(row):
            return
        if self.tour.is_on:
            self._label_point()
        elif self.places.current:
            self._label_place(self._class())
        elif self._dock.tab != Tab.FIX or self._fixes.layer is not None:
            self._relabel_selected(self._drawn_on())

    def _relabel_selected(self, target: TrainingLayer) -> None:
        """Not a selection that is out of view: the user has forgotten it, and means to draw."""
        layer, ids = target.layer, target.layer.selectedFeatureIds()
        view = self._canvas.mapSettings().outputExtentToLayerExtent(layer, self._canvas.extent())
        if ids and view.intersects(layer.boundingBoxOfSelected()):
            chosen = self._class_to_draw()
            target.relabel(ids, chosen)
            layer.removeSelection()
            self._iface.setActiveLayer(layer)
            self._status.show(note=f"{len(ids):,} selected: now {chosen.name}. Ctrl+Z undoes it.")

    def _check(self, is_wanted: bool) -> None:
        self._dock.check.setChecked(self.tour.is_on)  # it follows the tour, which may be refused
        if is_wanted:
            self._dock.tabs.setCurrentIndex(Tab.CHECK)
            self.tools.put_down()
            self.places.stop()
            self.tour.start()
        else:
            self.tour.stop()

    def _label_point(self) -> None:
        if self.tour.is_on:
            self.tour.label(self._class())

    def _skip(self) -> None:
        if self.tour.is_on:
            self.tour.label(None)
        else:
            self._next_place()

    def _accept_guess(self) -> None:
        site = self.places.current
        if site and (guess := self._polygons().classes().find(site.label)):
            self._label_place(guess)

    def _label_place(self, chosen: Choice) -> None:
        polygons, site = self._polygons(), self.places.current
        if site:
            guess = polygons.classes().find(site.label)
            shape = shape_for(polygons.layer, self._sources.raster, site.outline)
            suggested = str(guess.value) if guess else UNCLASSIFIED_NAME
            with polygons.editing("Label a suggested place"):
                polygons.add([Sample(shape, chosen.value, suggested)])
                step = UndoStep(lambda: None, partial(self.places.come_back, site))
                polygons.layer.undoStack().push(step)
            self._iface.setActiveLayer(polygons.layer)
            self.places.advance()

    def _next_place(self) -> None:
        if self._session.learnt is None:
            raise InputError("Places are suggested by the live map, which needs two classes drawn.")
        self._dock.tabs.setCurrentIndex(Tab.DRAW)
        self.places.advance()
