"""The panel's two small charts. They are labels, since only those get a theme's text colour."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QLabel

_MARGIN = 4  # pixels, so that no line is cut by the edge
_LEAST_SPAN = 0.2  # of accuracy: a change that chance explains should not look like a cliff
_Align = Qt.AlignmentFlag


class TrendChart(QLabel):
    """How the accuracy has moved, with a dot on the latest."""

    _values: Sequence[float] = ()

    def show_values(self, values: Sequence[float]) -> None:
        self._values = values
        self.setVisible(len(values) > 1)
        self.setToolTip(", ".join(f"{value:.0%}" for value in values))
        self.update()

    def paintEvent(self, _: Any) -> None:
        if len(self._values) < 2:
            return
        high = max(self._values)
        line = _line(self._values, min(*self._values, high - _LEAST_SPAN), high, _area(self))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawPolyline(line)
            painter.setBrush(painter.pen().color())
            painter.drawEllipse(line.last(), 2, 2)


class Signatures(QLabel):
    """Each class's mean spectrum, and as a dashed line the pixel under the pointer."""

    bands: Sequence[str] = ()
    curves: Sequence[tuple[str, list[float]]] = ()  # each a colour, and a value for each band
    pixel: Sequence[float] = ()

    def show_classes(self, bands: Sequence[str], curves: Sequence[tuple[str, list[float]]]) -> None:
        self.bands, self.curves = bands, curves
        self.update()

    def show_pixel(self, spectrum: Sequence[float]) -> None:
        self.pixel = spectrum
        self.update()

    def paintEvent(self, _: Any) -> None:
        every_value = [*self.pixel, *(value for _, values in self.curves for value in values)]
        if not every_value:
            return
        low, high, area = min(every_value), max(every_value), _area(self)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            dashed = QPen(painter.pen().color(), 1.5, Qt.PenStyle.DashLine)
            span = f"{low:.4g} to {high:.4g}"
            painter.drawText(area, _Align.AlignBottom | _Align.AlignHCenter, span)
            if self.bands:
                painter.drawText(area, _Align.AlignBottom | _Align.AlignLeft, self._label(0))
            if len(self.bands) > 1:
                painter.drawText(area, _Align.AlignBottom | _Align.AlignRight, self._label(-1))
            area.adjust(0, 0, 0, -self.fontMetrics().height())
            for colour, values in self.curves:
                painter.setPen(QPen(QColor(colour), 2))
                painter.drawPolyline(_line(values, low, high, area))
            if self.pixel:
                painter.setPen(dashed)
                painter.drawPolyline(_line(self.pixel, low, high, area))

    def _label(self, band: int) -> str:
        room = self.width() // 4
        return self.fontMetrics().elidedText(self.bands[band], Qt.TextElideMode.ElideLeft, room)


def _area(chart: QLabel) -> QRectF:
    return QRectF(chart.rect()).adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)


def _line(values: Sequence[float], low: float, high: float, area: QRectF) -> QPolygonF:
    """A single value is drawn as a level line."""
    ys = np.interp(values, (low, high), (area.bottom(), area.top()))
    xs = np.linspace(area.left(), area.right(), max(len(ys), 2))
    return QPolygonF([QPointF(x, y) for x, y in np.broadcast(xs, ys)])
