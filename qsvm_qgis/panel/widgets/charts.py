"""The panel's two small charts, in the colours of the user's theme."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QLabel

from qsvm_qgis.algorithms.framework.base import tr

_MARGIN = 4  # pixels, so that no line is cut by the edge
_LEAST_SPAN = 0.2  # of accuracy: a change that chance explains should not look like a cliff


class _Chart(QLabel):
    """A label, because QGIS's themes give their colour of text to labels alone."""

    def _painter(self) -> QPainter:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self._ink())
        return painter

    def _ink(self) -> QColor:
        return self.palette().color(self.foregroundRole())

    def _area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)


class TrendChart(_Chart):
    """How the accuracy has moved, with a dot on the latest."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(60)
        self._values: Sequence[float] = ()

    def show_values(self, values: Sequence[float]) -> None:
        self._values = values
        self.setVisible(len(values) > 1)
        self.setToolTip(", ".join(f"{value:.0%}" for value in values))
        self.update()

    def paintEvent(self, _: Any) -> None:
        if len(self._values) < 2:
            return
        high = max(self._values)
        line = _line(self._values, min(*self._values, high - _LEAST_SPAN), high, self._area())
        with self._painter() as painter:
            painter.drawPolyline(line)
            painter.setBrush(self._ink())
            painter.drawEllipse(line.last(), 2, 2)


class Signatures(_Chart):
    """Each class's mean spectrum, and as a dashed line the pixel under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(80)
        self.setToolTip(tr("Each class's mean. The dashed line is the pixel under the pointer."))
        self.bands: Sequence[str] = ()
        self.curves: Sequence[tuple[str, Sequence[float]]] = ()
        self.pixel: Sequence[float] = ()

    def show_classes(
        self, bands: Sequence[str], curves: Sequence[tuple[str, Sequence[float]]]
    ) -> None:
        """Each curve is a colour, and a value for each of the `bands`."""
        self.bands, self.curves = bands, curves
        self.update()

    def show_pixel(self, spectrum: Sequence[float]) -> None:
        self.pixel = spectrum
        self.update()

    def paintEvent(self, _: Any) -> None:
        lines = [(QPen(QColor(colour), 2), values) for colour, values in self.curves]
        if self.pixel:
            lines.append((QPen(self._ink(), 1.5, Qt.PenStyle.DashLine), self.pixel))
        if not lines:
            return
        every_value = [value for _, values in lines for value in values]
        low, high = min(every_value), max(every_value)
        with self._painter() as painter:
            self._caption(painter, f"{low:.4g} to {high:.4g}", Qt.AlignmentFlag.AlignHCenter)
            if self.bands:
                self._caption(painter, self._short(self.bands[0]), Qt.AlignmentFlag.AlignLeft)
            if len(self.bands) > 1:
                self._caption(painter, self._short(self.bands[-1]), Qt.AlignmentFlag.AlignRight)
            area = self._area().adjusted(0, 0, 0, -self.fontMetrics().height())
            for pen, values in lines:
                painter.setPen(pen)
                painter.drawPolyline(_line(values, low, high, area))

    def _caption(self, painter: QPainter, text: str, side: Any) -> None:
        painter.drawText(self._area(), Qt.AlignmentFlag.AlignBottom | side, text)

    def _short(self, name: str) -> str:
        return self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, self.width() // 4)


def _line(values: Sequence[float], low: float, high: float, area: QRectF) -> QPolygonF:
    """A single value is drawn as a level line."""
    shares = [(value - low) / (high - low or 1) for value in values]
    ys = [area.bottom() - share * area.height() for share in shares]
    xs = np.linspace(area.left(), area.right(), max(len(ys), 2))
    return QPolygonF([QPointF(x, y) for x, y in np.broadcast(xs, ys)])
