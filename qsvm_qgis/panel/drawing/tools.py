"""The map tools, which add and erase shapes without a form."""

from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsProject
from qgis.gui import QgsMapTool, QgsMapToolCapture, QgsRubberBand
from qgis.PyQt.QtCore import QPointF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QCursor, QPainter, QPen, QPixmap
from qgis.PyQt.QtWidgets import QSlider

_LEAST_CORNERS = 3
_ARC_SEGMENTS = 4  # to a quarter of a circle: it is round to a pixel at the brush's widest
_STROKE_COLOUR = QColor(255, 255, 255, 140)


class PolygonTool(QgsMapToolCapture):
    """QGIS's own capturing, with its snapping and tracing, whichever layer is active."""

    drawn = pyqtSignal(QgsGeometry)  # in the layer's CRS

    def __init__(self, canvas: Any, cad_dock: Any) -> None:
        super().__init__(canvas, cad_dock, QgsMapToolCapture.CaptureMode.CapturePolygon)
        self.layer_id = ""

    def layer(self) -> Any:
        return QgsProject.instance().mapLayer(self.layer_id)

    def capabilities(self) -> Any:
        return QgsMapToolCapture.Capability.NoCapabilities

    def cadCanvasReleaseEvent(self, event: Any) -> None:
        """Not `polygonCaptured`, which QGIS 3.40 never calls in Python."""
        if self.layer().geometryType() == Qgis.GeometryType.Point:
            if event.button() == Qt.MouseButton.LeftButton:
                point = self.toLayerCoordinates(self.layer(), event.mapPoint())
                self.drawn.emit(QgsGeometry.fromPointXY(point))
        elif event.button() != Qt.MouseButton.RightButton or self.size() < _LEAST_CORNERS:
            super().cadCanvasReleaseEvent(event)
        else:
            corners = [QgsPointXY(point) for point in self.pointsZM()]
            self.stopCapturing()
            self.drawn.emit(QgsGeometry.fromPolygonXY([corners]))


class StrokeTool(QgsMapTool):
    """A drag or a click gives the area under a round tip, whose width is in the screen's pixels."""

    stroked = pyqtSignal(QgsGeometry)  # in the canvas's CRS

    def __init__(self, canvas: Any, width: QSlider) -> None:
        super().__init__(canvas)
        self._width = width
        self._path: list[QgsPointXY] = []
        self.band = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
        self.band.setColor(_STROKE_COLOUR)
        width.valueChanged.connect(self._show_tip)
        self._show_tip()

    def canvasPressEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._path = [event.mapPoint()]
            self.canvasMoveEvent(event)

    def canvasMoveEvent(self, event: Any) -> None:
        if self._path:
            self._path.append(event.mapPoint())
            self.band.setToGeometry(self._area(), None)

    def canvasReleaseEvent(self, event: Any) -> None:
        if self._path and event.button() == Qt.MouseButton.LeftButton:
            self._path.append(event.mapPoint())
            area = self._area()
            self._clear()
            self.stroked.emit(area)

    def deactivate(self) -> None:
        self._clear()
        super().deactivate()

    def _area(self) -> QgsGeometry:
        pixel = self.canvas().mapUnitsPerPixel()
        line = QgsGeometry.fromPolylineXY(self._path).simplify(pixel / 2)
        centre = line if line.length() > 0 else QgsGeometry.fromPointXY(self._path[0])
        return centre.buffer(pixel * self._width.value() / 2, _ARC_SEGMENTS)

    def _clear(self) -> None:
        self._path = []
        self.band.reset(Qgis.GeometryType.Polygon)

    def _show_tip(self) -> None:
        """The pointer is a white ring with a black edge, which shows on any image."""
        radius, side = self._width.value() / 2, self._width.value() + 4
        tip = QPixmap(side, side)
        tip.fill(Qt.GlobalColor.transparent)
        with QPainter(tip) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for colour, width in (("black", 3), ("white", 1)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawEllipse(QPointF(side / 2, side / 2), radius, radius)
        self.setCursor(QCursor(tip))
