"""The panel's edits: polygons that are drawn, grown or suggested, check points, and the classes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from qgis.core import QgsGeometry, QgsPointXY

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, label_key
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.traininglayer import Sample, TrainingLayer
from qsvm_qgis.panel.canvas import point_on, shape_for
from qsvm_qgis.panel.check.points import Points
from qsvm_qgis.panel.check.tour import Tour
from qsvm_qgis.panel.dock import Dock
from qsvm_qgis.panel.drawing import Tools
from qsvm_qgis.panel.keys import Keys
from qsvm_qgis.panel.places import Places
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.status import Status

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
        status: Status,
    ) -> None:
        self._iface, self._canvas, self._dock = iface, iface.mapCanvas(), dock
        self._session, self._sources, self._status = session, sources, status
        self.tools = Tools(iface, dock.draw, dock.grow)
        self.places = Places(self._canvas, session, sources, status)
        self.tour = Tour(iface, dock, session, sources, points, status)
        self._points, table = points, dock.classes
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
            (dock.draw.released, lambda: self._take_up(self.tools.polygon)),
            (dock.grow.released, lambda: self._take_up(self.tools.point)),
            (dock.next_place.released, self._next_place),
            (dock.check.clicked, self._check),
            (table.picked, self._label_point),
            (self.tools.polygon.drawn, self._add_drawn),
            (self.tools.clicked, self._grow),
            (table.added, self._add_class),
            (table.renamed, self._rename),
            (
                table.recoloured,
                lambda old, rgb: self._polygons().change(old, replace(old, colour=rgb)),
            ),
            (table.merged, lambda old, into: self._polygons().change(old, into, points.relabel)),
            (table.removed, lambda old: self._polygons().remove(old)),
            (sources.polygons_saved, lambda: self._polygons().save_classes()),
            (self.keys.chosen, self._choose),
            (self.keys.next_place, self._skip),
            (self.keys.undone, self.tour.undo),
            (self.keys.dismissed, self.tour.stop),
            (self.keys.accepted, self._accept_guess),
            (self.keys.dismissed, self.places.stop),
        ):
            signal.connect(self._guarded(act))

    def stop(self) -> None:
        self.tools.put_down()
        self.places.forget()
        self.tour.stop()

    def close(self) -> None:
        self.tools.close()
        self.places.close()
        self.tour.close()

    def _guarded(self, act: Callable[..., object]) -> Callable[..., None]:
        def guarded(*arguments: object) -> None:
            with self._status.noting_failure():
                act(*arguments)

        return guarded

    def _polygons(self) -> TrainingLayer:
        if (polygons := self._sources.polygons) is None:
            raise InputError(self._sources.why_incomplete())
        return polygons

    def _class(self) -> Choice:
        self._polygons()
        if (chosen := self._dock.classes.current) is None:
            raise InputError("Add a class first.")
        return chosen

    def _make_layer(self) -> None:
        path = self._sources.make_layer()
        self._status.show(note=f"Polygons are saved in {path}")

    def _add_class(self, name: str) -> None:
        if self._dock.samples.currentLayer() is None:
            ClassList().new(name)  # a refused name makes no file
            self._make_layer()
        polygons, table = self._polygons(), self._dock.classes
        names = [label_key(choice.name) for choice in table.choices]
        if self.tour.is_on and label_key(name) in names:
            table.choose(names.index(label_key(name)))
        else:
            polygons.offer([polygons.classes().new(name)])
            table.choose(len(table.choices) - 1)
        table.name.clear()
        self._label_point()

    def _rename(self, old: Choice, name: str) -> None:
        try:
            self._polygons().change(
                old, self._polygons().classes().renamed(old, name), self._points.relabel
            )
        finally:
            self._sources.style_changed.emit()  # puts a refused name back

    def _take_up(self, tool: Any) -> None:
        was_in_use = tool.isActive()
        self.tools.put_down()
        if not was_in_use:
            self._class()
            if self._sources.raster is None:
                raise InputError(self._sources.why_incomplete())
            self._polygons().start_editing()
            self.places.stop()
            self.tour.stop()
            self.tools.use(tool, self._polygons().layer)

    def _add_drawn(self, shape: QgsGeometry) -> None:
        self._add(self._polygons(), shape, self._class())

    def _grow(self, point: QgsPointXY) -> None:
        # As they are now: the user may choose another class before the region is ready.
        polygons, chosen, scene = self._polygons(), self._class(), self._sources.raster

        def add(outline: bytes) -> None:
            self._add(polygons, shape_for(polygons.layer, scene, outline), chosen)

        tolerance = self._dock.tolerance.value() / _SLIDER_STEPS
        self._session.grow(*point_on(self._canvas, scene, point), tolerance, self._guarded(add))

    def _add(
        self, polygons: TrainingLayer, shape: QgsGeometry, chosen: Choice, suggested: str = ""
    ) -> None:
        polygons.add([Sample(shape, chosen.value, suggested)])
        self._iface.setActiveLayer(polygons.layer)  # Undo is the active layer's

    def _choose(self, row: int) -> None:
        if self._dock.classes.choose(row):
            self._label_point()
            self._label_place(self._class())

    def _check(self, is_wanted: bool) -> None:
        self._dock.check.setChecked(self.tour.is_on)  # it follows the tour, which may be refused
        if is_wanted:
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
            self._add(polygons, shape, chosen, str(guess.value) if guess else UNCLASSIFIED_NAME)
            self.places.advance()

    def _next_place(self) -> None:
        if self._session.learnt is None:
            raise InputError("Places are suggested by the live map, which needs two classes drawn.")
        self.tour.stop()
        self.places.advance()
