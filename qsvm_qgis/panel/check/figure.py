"""What the panel says of the map's accuracy. Without check points, that is only an invitation."""

from typing import Any

import numpy as np

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.errors import listing
from qsvm_qgis.jobs.live.checking import Trend
from qsvm_qgis.panel.widgets.dock import Dock
from qsvm_qgis.reports import page

_INVITATION = "How good is the map? Check it at 100 random places. That takes a few minutes."
_PARAGRAPH = "margin-top: 0; margin-bottom: 4px"
_FEWEST_POINTS = 10  # with fewer, an interval spans half the scale; so too for a class's F1


class Figure:
    """The last figure stays on show, greyed, while the next is worked out."""

    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.trend = Trend()
        self._accuracy: MapAccuracy | None = None
        self._map: object = None  # the model that was last measured
        self.withdraw()

    @property
    def request(self) -> str:
        """For polygons of the classes that only points have; empty if there is none."""
        if not self._accuracy or not self._accuracy.undrawn:
            return ""
        names = listing((entry.name for entry, _ in self._accuracy.undrawn), 4)
        return f"Draw polygons of {names} in the tab Draw: the map lacks what the check found."

    def show(self, accuracy: MapAccuracy, model: object) -> None:
        count = len(accuracy.right)
        if count < _FEWEST_POINTS:
            self.withdraw(f"Too few points for a figure: {count}. Check the map at some more.")
            return
        self._accuracy = accuracy
        self.trend.add(accuracy, is_new_map=model is not self._map)
        self._map = model
        low, high = accuracy.interval()
        dock = self._dock
        dock.accuracy.setText(
            tr("Map accuracy {:.0%}, by {:,} points").format(accuracy.value, count)
            + "\n"
            + tr("95% interval {:.0%} to {:.0%}").format(low, high)
        )
        dock.accuracy.setToolTip(accuracy.left_out())
        remarks = filter(None, [self._change(accuracy), *accuracy.remarks()])
        dock.remarks.setText(page.join(page.tag("p", text, style=_PARAGRAPH) for text in remarks))
        dock.trend.show_values(self.trend.values(accuracy))
        dock.classes.show_f1(_f1(accuracy))
        self.grey(False)

    def expect(self, labelled: int, has_map: bool) -> None:
        """Until the next figure, with this many points."""
        if not labelled:
            self.withdraw()
        elif self._accuracy and has_map:
            self.grey()
        else:
            self.withdraw("Measuring the map…" if has_map else "The accuracy follows the live map.")

    def withdraw(self, reason: str = "") -> None:
        """Shows no figure, but the `reason`, or else the invitation."""
        self._accuracy, dock = None, self._dock
        dock.accuracy.setText(reason or tr(_INVITATION))
        dock.accuracy.setToolTip("")
        dock.remarks.clear()
        dock.trend.show_values(())
        dock.classes.show_f1(None)
        self.grey(False)

    def grey(self, is_stale: bool = True) -> None:
        is_stale = is_stale and self._accuracy is not None
        for widget in (self._dock.accuracy, self._dock.remarks, self._dock.trend):
            widget.setEnabled(not is_stale)
        self._dock.classes.grey_f1(is_stale)

    def _change(self, accuracy: MapAccuracy) -> str:
        if len(self.trend.maps) < 2:
            return ""
        latest, overall = self.trend.changes(accuracy)
        if latest:
            return f"After the last edit, {_gain(latest)}."
        if overall:
            return f"Since the check, {_gain(overall)}."
        return "No clear change since the check."


def _gain(change: float) -> str:
    return f"{max(abs(change), 0.01):.0%} {'more' if change > 0 else 'less'} of the map is right"


def _f1(accuracy: MapAccuracy) -> dict[Any, float]:
    """By name, for the classes that enough points truly have, or are mapped as."""
    reference, mapped, f1 = accuracy.reference, accuracy.mapped, accuracy.confusion.f1
    return {
        entry.name: float(f1[index])
        for index, entry in enumerate(accuracy.classes)
        if np.sum((reference == index) | (mapped == index)) >= _FEWEST_POINTS
    }
