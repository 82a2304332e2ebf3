"""The map tools, which add and erase shapes without a form."""

from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsProject, QgsVectorLayer
from qgis.gui import QgsMapTool, QgsMapToolCapture, QgsMapToolEmitPoint, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QPointF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QCursor, QPainter, QPen, QPixmap
from qgis.PyQt.QtWidgets import QSlider

from qsvm_qgis.panel.widgets.dock import Dock

_LEAST_CORNERS = 3
_ARC_SEGMENTS = 4  # to a quarter of a circle: it is round to a pixel at the brush's widest
_WET_PAINT = QColor(255, 255, 255, 140)


class _PolygonTool(QgsMapToolCapture):
    """QGIS's own capturing, with its snapping and tracing, whichever layer is active."""

    drawn = pyqtSignal(QgsGeometry)  # in the layer's CRS
    layer_id = ""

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


class _StrokeTool(QgsMapTool):
    """A drag or a click gives the area under a round tip, whose width is in the screen's pixels."""

    stroked = pyqtSignal(QgsGeometry)  # in the canvas's CRS

    def __init__(self, canvas: Any, width: QSlider) -> None:
        super().__init__(canvas)
        self._width = width
        self._path: list[QgsPointXY] = []
        self.band = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
        self.band.setColor(_WET_PAINT)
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
            self._wipe()
            self.stroked.emit(area)

    def deactivate(self) -> None:
        self._wipe()
        super().deactivate()

    def _area(self) -> QgsGeometry:
        dot = self.canvas().mapUnitsPerPixel()
        line = QgsGeometry.fromPolylineXY(self._path).simplify(dot / 2)
        centre = line if line.length() > 0 else QgsGeometry.fromPointXY(self._path[0])
        return centre.buffer(dot * self._width.value() / 2, _ARC_SEGMENTS)

    def _wipe(self) -> None:
        self._path = []
        self.band.reset(Qgis.GeometryType.Polygon)

    def _show_tip(self, *_: object) -> None:
        """White in black, which shows on any image."""
        radius, side = self._width.value() / 2, self._width.value() + 4
        tip = QPixmap(side, side)
        tip.fill(Qt.GlobalColor.transparent)
        with QPainter(tip) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for colour, width in (("black", 3), ("white", 1)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawEllipse(QPointF(side / 2, side / 2), radius, radius)
        self.setCursor(QCursor(tip))


class Tools(QObject):
    clicked = pyqtSignal(QgsPointXY)  # in the canvas's CRS

    def __init__(self, iface: Any, dock: Dock) -> None:
        super().__init__()
        self._iface, self._canvas = iface, iface.mapCanvas()
        mode = QgsMapToolCapture.CaptureMode.CapturePolygon
        self.polygon = _PolygonTool(self._canvas, iface.cadDockWidget(), mode)
        self.brush = _StrokeTool(self._canvas, dock.brush_width)
        self.eraser = _StrokeTool(self._canvas, dock.brush_width)
        self.grow = QgsMapToolEmitPoint(self._canvas)
        self.grow.canvasClicked.connect(self._on_clicked)
        self.all = (self.polygon, self.brush, self.grow, self.eraser)
        buttons = (dock.draw, dock.brush, dock.grow, dock.eraser)
        for tool, button in zip(self.all, buttons, strict=True):
            tool.setButton(button)

    def use(self, tool: Any, layer: QgsVectorLayer) -> None:
        """`layer` becomes the active one, so that QGIS's Undo applies to it."""
        self.polygon.layer_id = layer.id()
        self._iface.setActiveLayer(layer)
        self._canvas.setMapTool(tool)
        tool.button().setChecked(True)
        self._canvas.setFocus()

    def put_down(self) -> None:
        self.polygon.stopCapturing()
        if any(tool.isActive() for tool in self.all):
            self._iface.actionPan().trigger()
        for tool in self.all:
            tool.button().setChecked(False)

    def close(self) -> None:
        self.put_down()
        for tool in (self.brush, self.eraser):
            sip.delete(tool.band)
        for tool in self.all:
            tool.deleteLater()

    def _on_clicked(self, point: QgsPointXY, button: Qt.MouseButton) -> None:
        if button == Qt.MouseButton.LeftButton:
            self.clicked.emit(point)
