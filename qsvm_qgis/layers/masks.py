"""A raster or a layer of polygons as a `Mask`."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayerFeatureSource,
)

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.maskcheck import checked
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.tables.table import require_crs
from qsvm_qgis.layers.obvious import holds_polygons
from qsvm_qgis.layers.scenes import scene_of
from qsvm_qgis.layers.tables import shape_of, wkt

_MARGIN = 0.2  # of the scene's size: more than its outline bends in another CRS
_SEGMENTS = 200  # across the scene: edges so short stay straight in another CRS, to a pixel
_EDGE = 180.01  # degrees; rounding puts the edge of many a global layer just past 180


def mask_of(
    layer: Any,
    scene: QgsRasterLayer,
    values: tuple[float, ...],
    invert: bool,
    transforms: QgsCoordinateTransformContext,
    progress: Progress,
) -> Callable[[], Mask]:
    """Call this on the main thread. It returns a function that reads the mask on any thread."""
    is_raster = isinstance(layer, QgsRasterLayer)
    if not (is_raster or holds_polygons(layer)):
        raise InputError("The MASK must be a raster or a layer of polygons.")
    named = (("The mask", layer), (scene.name(), scene))
    require_crs(*(SimpleNamespace(name=name, crs=wkt(one.crs())) for name, one in named))
    transform = QgsCoordinateTransform(layer.crs(), scene.crs(), transforms)
    # QGIS would not see that 200° E is 160° W.
    wraps = _is_past_180(scene) or _is_past_180(layer)
    near = QgsRectangle() if wraps else _surroundings(scene.extent(), transform)
    if is_raster:
        mask = Mask(scene_of(layer).source, values, invert=invert)
        if not (near.isNull() or near.intersects(layer.extent())):
            raise InputError(f"The MASK {layer.name()} lies outside {scene.name()}.")
        source = scene_of(scene).source
        return cache(lambda: checked(mask, Raster(source).grid, progress))
    snapshot = QgsVectorLayerFeatureSource(layer)

    @cache
    def polygons() -> Mask:
        shapes = []
        for feature in snapshot.getFeatures(QgsFeatureRequest(near).setNoAttributes()):
            progress.check()
            geometry = feature.geometry()
            if not (near.isNull() or transform.isShortCircuited()):
                geometry = _near_part(geometry, near)
            shapes.append(shape_of(geometry, transform))
        return Mask(polygons=tuple(shapes), invert=invert)

    return polygons


def _is_past_180(layer: Any) -> bool:
    extent = layer.extent()
    return bool(layer.crs().isGeographic() and max(extent.xMaximum(), -extent.xMinimum()) > _EDGE)


def _surroundings(extent: QgsRectangle, transform: QgsCoordinateTransform) -> QgsRectangle:
    """The scene and a margin, in the mask's CRS; null where that CRS cannot hold it."""
    try:
        box = transform.transformBoundingBox(extent, Qgis.TransformDirection.Reverse)
    except QgsCsException:
        return QgsRectangle()
    margin = _MARGIN * max(box.width(), box.height())
    return box.buffered(margin) if box.isFinite() else QgsRectangle()


def _near_part(geometry: QgsGeometry, near: QgsRectangle) -> QgsGeometry:
    """A continent's far side may not exist in the scene's CRS, and its long edges bend there."""
    geometry.convertToStraightSegment()
    if not near.contains(geometry.boundingBox()):
        geometry = geometry.makeValid().intersection(QgsGeometry.fromRect(near))
    return geometry.densifyByDistance(min(near.width(), near.height()) / _SEGMENTS)
