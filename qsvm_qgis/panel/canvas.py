"""Converting between the coordinates of the map canvas and those of a layer."""

import math
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsMapLayer,
    QgsPointXY,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtGui import QColor

from qsvm_qgis.jobs.live.preview import View


def view_of(canvas: QgsMapCanvas, scene: QgsMapLayer, marks_unsure: bool = False) -> View:
    settings = canvas.mapSettings()
    # Clipped first: a view of the whole world has no outline in a scene's UTM zone.
    shown = settings.visibleExtent().intersect(
        settings.layerExtentToOutputExtent(scene, scene.extent())
    )
    if shown.isEmpty():
        return View((math.nan,) * 4, 1.0)
    box = settings.outputExtentToLayerExtent(scene, shown)
    pixel_size = settings.mapUnitsPerPixel() * math.sqrt(box.area() / shown.area())
    bounds = (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())
    return View(bounds, pixel_size, marks_unsure)


def point_on(canvas: QgsMapCanvas, layer: QgsMapLayer, point: QgsPointXY) -> tuple[float, float]:
    found = canvas.mapSettings().mapToLayerCoordinates(layer, point)
    return found.x(), found.y()


def shape_for(layer: QgsMapLayer, scene: QgsMapLayer, outline: bytes) -> QgsGeometry:
    """`outline` is WKB in the scene's CRS."""
    shape = QgsGeometry()
    shape.fromWkb(outline)
    shape.transform(QgsCoordinateTransform(scene.crs(), layer.crs(), scene.transformContext()))
    return shape


def from_canvas(canvas: QgsMapCanvas, layer: QgsMapLayer, shape: QgsGeometry) -> QgsGeometry:
    moved = QgsGeometry(shape)
    moved.transform(canvas.mapSettings().layerTransform(layer), Qgis.TransformDirection.Reverse)
    return moved


def go_to(canvas: QgsMapCanvas, layer: QgsMapLayer, box: QgsRectangle, zoom_out: float) -> None:
    """Shows `zoom_out` times the size of `box`, which is in the CRS of `layer`."""
    extent = canvas.mapSettings().layerExtentToOutputExtent(layer, box)
    extent.scale(zoom_out)
    canvas.setExtent(extent)
    canvas.refresh()


def outline_band(canvas: QgsMapCanvas, kind: Qgis.GeometryType, width: int) -> Any:
    """A white line with a black edge, which shows on any image."""
    band = QgsRubberBand(canvas, kind)
    band.setFillColor(QColor(0, 0, 0, 0))
    band.setStrokeColor(QColor("white"))
    band.setSecondaryStrokeColor(QColor("black"))
    band.setWidth(width)
    return band
