"""Next place: shows the suggested sites one by one, for the user to label or skip."""

from typing import TYPE_CHECKING

from qgis.core import Qgis
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip

from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.panel.canvas import go_to, outline_band, shape_for
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.status import Status

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.learning import Place

_CONTEXT = 25  # sites: a site is a few pixels, and its field or street has to be in view


class Places:
    """The sites of one round differ from each other, so all are shown before the next is sought."""

    def __init__(
        self, canvas: QgsMapCanvas, session: LiveSession, sources: Sources, status: Status
    ) -> None:
        self._canvas, self._session, self._sources, self._status = canvas, session, sources, status
        self._waiting: list[Place] = []
        self._passed: list[bytes] = []
        self.current: Place | None = None
        self._is_on = False
        self._outline = outline_band(canvas, Qgis.GeometryType.Polygon, width=3)

    def advance(self) -> None:
        """Leaves the current site, labelled or not, for the next."""
        self._is_on = True
        if self.current:
            self._passed.append(self.current.outline)
        self._show(self._waiting.pop(0) if self._waiting else None)
        if self.current is None and (polygons := self._sources.polygons):
            self._status.show(note="Looking for the next place…")
            self._session.suggest(polygons.snapshot(), list(self._passed), self._arrive)

    def come_back(self, site: "Place") -> None:
        """To a site whose label was undone, unless the user has since turned to other work."""
        if self._is_on and site.outline in self._passed:
            self._session.stop_suggesting()
            self._passed.remove(site.outline)
            if self.current:
                self._waiting.insert(0, self.current)
            self._status.show(note="")
            self._show(site)

    def stop(self) -> None:
        self._is_on = False
        self._session.stop_suggesting()
        self._waiting = []
        self._show(None)

    def forget(self) -> None:
        self.stop()
        self._passed = []

    def close(self) -> None:
        sip.delete(self._outline)

    def _arrive(self, sites: list["Place"]) -> None:
        self._status.show(note="" if sites else "No place is left to suggest.")
        self._waiting = sites[1:]
        self._show(sites[0] if sites else None)

    def _show(self, site: "Place | None") -> None:
        self.current, scene, polygons = site, self._sources.raster, self._sources.polygons
        self._outline.reset(Qgis.GeometryType.Polygon)
        if site is None or polygons is None:
            self._status.show(question="")
            return
        shape = shape_for(scene, scene, site.outline)
        self._outline.setToGeometry(shape, scene.crs())
        go_to(self._canvas, scene, shape.boundingBox(), _CONTEXT)
        self._canvas.setFocus()
        guess = polygons.classes().find(site.label)
        accept = f", or Enter for {guess.name}" if guess else ""
        self._status.show(
            question=f"What is in the outline? Press its number{accept}. "
            "N skips it, Esc stops, and H shows the image."
        )
