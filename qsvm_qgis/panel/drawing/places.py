"""Next place: shows the suggested sites one by one, for the user to label or skip."""

from functools import partial
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis
from qgis.PyQt import sip

from qsvm_qgis.core.defaults import SUGGESTED_FIELD
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.tables import snapshot
from qsvm_qgis.layers.traininglayer import UndoStep
from qsvm_qgis.panel.canvas import go_to, outline_band, shape_for
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.widgets.dock import Tab

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.learning import Place

_SURROUNDINGS = 25  # times its size: a site is a few pixels, and its field has to be in view


class Places(Part):
    """The sites of one round differ from each other, so all are shown before the next is sought."""

    def __init__(self, sources: Sources, session: LiveSession) -> None:
        super().__init__(sources)
        self._session = session
        self._finder = session.new_worker(self.status.note_failure)
        self.current: Place | None = None
        self._waiting: list[Place] = []
        self._passed: list[bytes] = []  # the outlines of those that were labelled or skipped
        self._is_on = False
        self._outline = outline_band(self.canvas, Qgis.GeometryType.Polygon, width=3)
        self.dock.next_place.released.connect(self.status.guarded(self.next))
        self.dock.tabs.currentChanged.connect(self.stop)
        for button in self.dock.tools:
            button.released.connect(self.stop)

    def next(self) -> None:
        trained = self._session.trained
        if trained is None:
            raise InputError("The live map suggests the places. Draw two classes first.")
        self.dock.tabs.setCurrentIndex(Tab.DRAW)
        self._is_on = True
        if self.current:
            self._passed.append(self.current.outline)
        self._show_first(self._waiting)
        if self.current is None:
            self.status.show(note="Looking for the next place…")
            drawn = snapshot(self.sources.samples.layer)
            self._finder.start(partial(trained.sites, drawn, list(self._passed)), self._arrive)

    def label(self, choice: Choice) -> None:
        polygons, guess = self.sources.require_polygons(), self._guess()
        place: Any = self.current
        shape = shape_for(polygons.layer, self.sources.raster.layer, place.outline)
        suggested = str(guess.value) if guess else UNCLASSIFIED_NAME
        with polygons.editing("Label a suggested place"):
            polygons.add(shape, {polygons.field: choice.value, SUGGESTED_FIELD: suggested})
            go_back = UndoStep(redo=lambda: None, undo=partial(self._go_back, place))
            polygons.layer.undoStack().push(go_back)
        self.iface.setActiveLayer(polygons.layer)
        self.next()

    def accept_guess(self) -> None:
        if guess := self._guess():
            self.label(guess)

    def stop(self) -> None:
        self._is_on = False
        self._finder.cancel()
        self._show_first([])

    def forget(self) -> None:
        self.stop()
        self._passed = []

    def close(self) -> None:
        self.stop()
        sip.delete(self._outline)

    def _guess(self) -> Choice | None:
        return self.sources.classes().find(self.current.label) if self.current else None

    def _go_back(self, place: "Place") -> None:
        """To a place whose label was undone, unless the user has since turned to other work."""
        if self._is_on and place.outline in self._passed:
            self._finder.cancel()
            self._passed.remove(place.outline)
            self.status.show(note="")
            self._show_first([place, self.current, *self._waiting] if self.current else [place])

    def _arrive(self, places: list["Place"]) -> None:
        self.status.show(note="" if places else "No place is left to suggest.")
        self._show_first(places)

    def _show_first(self, places: list["Place"]) -> None:
        """The others wait for their turn."""
        self.current, self._waiting = next(iter(places), None), places[1:]
        self._outline.reset(Qgis.GeometryType.Polygon)
        if self.current is None:
            self.status.show(question="")
            return
        raster, guess = self.sources.raster.layer, self._guess()
        shape = shape_for(raster, raster, self.current.outline)
        self._outline.setToGeometry(shape, raster.crs())
        go_to(self.canvas, raster, shape.boundingBox(), _SURROUNDINGS)
        self.canvas.setFocus()
        accept = f", or Enter for {guess.name}" if guess else ""
        self.status.show(
            question=f"What is in the outline? Press its number{accept}. "
            "N skips it, Esc stops, and H shows the image."
        )
