"""Taking the view to one pixel, and pointing at it without covering it."""

import math
from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsRectangle, QgsUnitTypes
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip

from qsvm_qgis.panel.canvas import outline_band

_LEAST_SIDE, _GAP, _ARM = 11, 6, 18  # of the square and its crosshair, in screen pixels
# Screen pixels along one pixel of the scene. A satellite's pixels must be told apart, while an
# orthophoto's mean little without the roof or the field around them.
_LEAST_ZOOM, _MOST_ZOOM, _ZOOM_AT_A_METRE = 2, 10, 4


class Marker:
    def __init__(self, canvas: QgsMapCanvas) -> None:
        self._canvas = canvas
        self._band = outline_band(canvas, Qgis.GeometryType.Line, width=1)
        self._pixel: Any = None  # its outline, in the canvas's CRS
        self._link = canvas.scaleChanged.connect(lambda _: self._draw())

    def show(self, scene: Any, x: float, y: float, zooms: bool) -> None:
        """Marks the pixel with this centre. Unless it `zooms`, the user's scale stays."""
        canvas, height = self._canvas, scene.rasterUnitsPerPixelY()
        box = QgsRectangle.fromCenterAndSize(QgsPointXY(x, y), scene.rasterUnitsPerPixelX(), height)
        pixel = QgsGeometry.fromRect(box)
        pixel.transform(canvas.mapSettings().layerTransform(scene))
        self._pixel = pixel
        if zooms:
            units = scene.crs().mapUnits()
            metres = height * QgsUnitTypes.fromUnitToUnitFactor(units, Qgis.DistanceUnit.Meters)
            zoom = min(max(_ZOOM_AT_A_METRE * math.sqrt(metres), _LEAST_ZOOM), _MOST_ZOOM)
            canvas.zoomByFactor(math.sqrt(pixel.area()) / zoom / canvas.mapUnitsPerPixel())
        canvas.setCenter(pixel.boundingBox().center())
        canvas.refresh()
        self._draw()

    def hide(self) -> None:
        self._pixel = None
        self._draw()

    def close(self) -> None:
        self._canvas.disconnect(self._link)
        sip.delete(self._band)

    def _draw(self) -> None:
        self._band.reset(Qgis.GeometryType.Line)
        if self._pixel is None:
            return
        screen_pixel, box = self._canvas.mapUnitsPerPixel(), self._pixel.boundingBox()
        centre, growth = box.center(), max(_LEAST_SIDE * screen_pixel / box.width(), 1)
        lines = [[centre + (corner - centre) * growth for corner in self._pixel.asPolygon()[0]]]
        near = growth * max(box.width(), box.height()) / 2 + _GAP * screen_pixel
        far = near + _ARM * screen_pixel
        for azimuth in (0, 90, 180, 270):
            lines.append([centre.project(near, azimuth), centre.project(far, azimuth)])
        self._band.setToGeometry(QgsGeometry.fromMultiPolylineXY(lines), None)
