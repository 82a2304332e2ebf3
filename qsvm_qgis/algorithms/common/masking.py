"""The MASK parameters, read into a `geo` mask."""

from qgis.core import Qgis, QgsRasterLayer, QgsVectorLayer

from qsvm_qgis.algorithms.common.layers import Scene, scene_of, shape_of, to_scene
from qsvm_qgis.algorithms.common.run import Run
from qsvm_qgis.core.columns import numbers
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.masks import Mask


def read_mask(run: Run, scene: Scene) -> Mask | None:
    """Call it from `read_layers`."""
    values = tuple(numbers("MASK_VALUES", run.items("MASK_VALUES")).tolist())
    layer = run.get("Layer", "MASK") if run.given("MASK") else None
    if isinstance(layer, QgsRasterLayer):
        return Mask(scene_of(layer).source, values, invert=run.flag("MASK_INVERT"))
    if values:
        raise InputError("MASK_VALUES needs a raster as the MASK.")
    if not run.given("MASK"):
        return None
    if not isinstance(layer, QgsVectorLayer) or layer.geometryType() != Qgis.GeometryType.Polygon:
        raise InputError("The MASK must be a raster or a layer of polygons.")
    transform = to_scene(run, layer.name(), layer.crs(), scene)
    polygons = tuple(shape_of(feature.geometry(), transform) for feature in layer.getFeatures())
    return Mask(polygons=polygons, invert=run.flag("MASK_INVERT"))
