"""Measures the live map at the check points, and shows its accuracy."""

from functools import partial

import numpy as np
from qgis.PyQt.QtCore import QTimer

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.errors import listing
from qsvm_qgis.jobs.live.checking import Trend
from qsvm_qgis.layers.tables import snapshot
from qsvm_qgis.panel.check.points import labelled_count
from qsvm_qgis.panel.check.tour import Tour
from qsvm_qgis.panel.preview import Preview
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.status import describe
from qsvm_qgis.reports import page

_INVITATION = "How good is the map? Check it at 100 random places. That takes a few minutes."
_PARAGRAPH = "margin-top: 0; margin-bottom: 4px"
_FEWEST_POINTS = 10  # with fewer, the interval of an accuracy or an F1 spans half the scale


class Accuracy(Part):
    """The last figure stays, greyed, while the next is computed."""

    def __init__(self, sources: Sources, preview: Preview, tour: Tour) -> None:
        super().__init__(sources)
        self._session, self._tour = preview.session, tour
        self._measurer = self._session.new_worker(lambda error: self._clear(describe(error)))
        self.trend = Trend()
        self._last_measured: object = None  # a model
        self._timer = QTimer(self, singleShot=True, timeout=self._measure)
        preview.outdated.connect(self._outdate)
        preview.model_changed.connect(self._outdate)
        sources.points.edited.connect(self._outdate)
        sources.points.changed.connect(self._restart)
        tour.switched.connect(self._restart)
        self._clear()

    def _restart(self) -> None:
        self._clear()
        self._outdate()

    def _outdate(self) -> None:
        self._measurer.cancel()
        self._grey(self._has_figure)
        self._timer.start()

    def _measure(self) -> None:
        """No figure is shown during a check: it would tell what the map has at each point."""
        if self._tour.is_on:
            return
        points, trained = self.sources.points.layer, self._session.trained
        if not labelled_count(points):
            self._clear()
        elif trained is None:
            self._clear("The accuracy appears once there is a live map.")
        else:
            if not self._has_figure:
                self._clear("Measuring the map…")
            if trained.is_final and self._session.is_up_to_date:
                classes, corrections = self.sources.classes(), self._session.corrections
                job = partial(trained.accuracy, snapshot(points), classes, corrections)
                self._measurer.start(job, self._show)

    def _show(self, accuracy: MapAccuracy) -> None:
        count, dock, trained = len(accuracy.right), self.dock, self._session.trained
        if count < _FEWEST_POINTS:
            self._clear(f"Too few points for an accuracy: {count}. Check the map at some more.")
            return
        self.trend.add(accuracy, is_new_map=trained is not self._last_measured)
        self._last_measured, self._has_figure = trained, True
        text = tr("Map accuracy {:.0%}, by {:,} points\n95% interval {:.0%} to {:.0%}")
        dock.accuracy.setText(text.format(accuracy.value, count, *accuracy.interval()))
        dock.accuracy.setToolTip(accuracy.left_out())
        remarks = filter(None, [self._change(accuracy), *accuracy.remarks()])
        dock.remarks.setText(page.join(page.tag("p", text, style=_PARAGRAPH) for text in remarks))
        dock.trend.show_values(self.trend.values(accuracy))
        dock.classes.show_f1(_f1_by_name(accuracy))
        self._grey(False)
        names = listing((entry.name for entry, _ in accuracy.undrawn), 4)
        advice = f"Draw polygons of {names} in the Draw tab. The check found what the map lacks."
        self.status.show(undrawn=advice if accuracy.undrawn else "")

    def _clear(self, reason: str = _INVITATION) -> None:
        """Shows the reason why there is no figure."""
        self._has_figure, dock = False, self.dock
        dock.accuracy.setText(tr(reason))
        dock.accuracy.setToolTip("")
        dock.remarks.clear()
        dock.trend.show_values(())
        dock.classes.show_f1({})
        self._grey(False)
        self.status.show(undrawn="")

    def _grey(self, is_stale: bool) -> None:
        for widget in (self.dock.accuracy, self.dock.remarks, self.dock.trend):
            widget.setEnabled(not is_stale)
        self.dock.classes.show_f1(self.dock.classes.f1, is_stale)

    def _change(self, accuracy: MapAccuracy) -> str:
        if len(self.trend.maps) < 2:
            return ""
        latest, overall = self.trend.changes(accuracy)
        if not (latest or overall):
            return "No clear change since the check."
        when, gain = ("After the last edit", latest) if latest else ("Since the check", overall)
        direction = "more" if gain > 0 else "less"
        return f"{when}, {max(abs(gain), 0.01):.0%} {direction} of the map is right."


def _f1_by_name(accuracy: MapAccuracy) -> dict[str, float]:
    """For the classes that enough points have, or are mapped as."""
    reference, mapped, f1 = accuracy.reference, accuracy.mapped, accuracy.confusion.f1
    return {
        entry.name: float(f1[index])
        for index, entry in enumerate(accuracy.classes)
        if np.sum((reference == index) | (mapped == index)) >= _FEWEST_POINTS
    }
