"""What kind of layer something is, and which of a project's layers the user obviously means."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from qsvm_qgis.core.accuracy.pointdesign import POINT_FIELDS
from qsvm_qgis.layers.layertree import layer_nodes

# A layer's custom property: QSVM made it from a scene, so it is no scene to train on.
RESULT = "qsvm/result"
LIVE = "live"  # its value for the live map
# A custom property of a layer of corrections: the layer id of the scene it is for.
CORRECTS = "qsvm/corrects"
# The likeliest first.
_CLASS_FIELDS = ("class", "label", "class_name", "classname", "landcover", "cover", "class_id")
# Fields that mark a layer of polygons as a result of QSVM's, and not as training data.
_RESULT_FIELDS = {"predicted", "rank", "hectares"}


def obvious_inputs(project: QgsProject, active: QgsMapLayer | None) -> dict[str, str]:
    """Values for those of INPUT, SAMPLES and FIELD that are obvious."""
    raster, samples = obvious_raster(project, active), obvious_samples(project, active)
    values = {} if raster is None else {"INPUT": raster.id()}
    if samples is not None:
        values |= {"SAMPLES": samples.id(), "FIELD": class_field(samples)}
    return values


def obvious_raster(project: QgsProject, active: QgsMapLayer | None = None) -> QgsRasterLayer | None:
    """The scene to train on: the active one, the only one, or the top one on show.

    Rasters of several bands go before those of one, which are mostly masks and elevation.
    """
    nodes = [node for node in layer_nodes(project) if _is_scene(node.layer())]
    nodes = [node for node in nodes if node.layer().bandCount() > 1] or nodes
    if any(node.layer() == active for node in nodes):
        return active
    shown = nodes if len(nodes) == 1 else [node for node in nodes if node.isVisible()]
    return shown[0].layer() if shown else None


def obvious_samples(
    project: QgsProject, active: QgsMapLayer | None = None
) -> QgsVectorLayer | None:
    """The active or the only layer with a class field: of polygons, or else of points."""
    labelled = [
        layer
        for layer in (node.layer() for node in layer_nodes(project))
        if may_hold_samples(layer)
        and _RESULT_FIELDS.isdisjoint(layer.fields().names())
        and class_field(layer)
    ]
    layers = list(filter(holds_polygons, labelled)) or labelled
    if active in layers:
        return active
    return layers[0] if len(layers) == 1 else None


def holds_polygons(layer: Any) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.geometryType() == Qgis.GeometryType.Polygon


def holds_points(layer: Any) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.geometryType() == Qgis.GeometryType.Point


def holds_random_points(layer: Any) -> bool:
    """Whether Check the map or Create validation points drew them."""
    return holds_points(layer) and all(layer.fields().lookupField(n) >= 0 for n in POINT_FIELDS)


def may_hold_samples(layer: Any) -> bool:
    """Polygons or points, but neither corrections nor check points: those are never trained on."""
    if holds_polygons(layer):
        return not layer.customProperty(CORRECTS)
    return holds_points(layer) and not holds_random_points(layer)


def class_field(layer: QgsVectorLayer) -> str:
    """The field by which the layer is coloured, or one with a usual name; empty if neither."""
    renderer = layer.renderer()
    is_categorised = isinstance(renderer, QgsCategorizedSymbolRenderer)
    for name in (renderer.classAttribute().strip('"') if is_categorised else "", *_CLASS_FIELDS):
        if name and (index := layer.fields().lookupField(name)) >= 0:
            return str(layer.fields().at(index).name())
    return ""


def is_map(layer: Any) -> bool:
    """A raster that QSVM has made from a scene, or any raster of classes."""
    if not isinstance(layer, QgsRasterLayer):
        return False
    is_paletted = isinstance(layer.renderer(), QgsPalettedRasterRenderer)
    return is_paletted or bool(layer.customProperty(RESULT))


def is_live_map(layer: Any) -> bool:
    return bool(layer.customProperty(RESULT) == LIVE)


def is_input_raster(layer: Any) -> bool:
    return isinstance(layer, QgsRasterLayer) and not is_live_map(layer)


def _is_scene(layer: Any) -> bool:
    is_file = isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal"
    return is_file and not is_map(layer)
