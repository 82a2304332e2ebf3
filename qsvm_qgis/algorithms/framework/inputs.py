"""A run's layers as plain data. Call these from `read_layers`, on the main thread."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)

from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.core.errors import InputError, QsvmError
from qsvm_qgis.core.inputs.classes import LabelKey, MapClass, label_key
from qsvm_qgis.core.inputs.columns import lacks_header
from qsvm_qgis.geo.classmaps.labeltable import FIELD, LabelTable
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from qsvm_qgis.geo.tables.files import FileTable, is_dated_from_1904
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.layers.masks import mask_of
from qsvm_qgis.layers.scenes import scene_of
from qsvm_qgis.layers.styles import shown_categories, shown_classes
from qsvm_qgis.layers.tables import LayerTable, file_of


def read_scene(run: Values, name: str = "INPUT") -> Scene:
    """Under the run's MASK, if it has one."""
    return masked_scene(run, _raster(run, name))


def read_map(run: Values, name: str = "INPUT") -> tuple[Scene, tuple[MapClass, ...]]:
    """A map of classes, and the legend that its layer shows."""
    return read_scene(run, name), tuple(shown_classes(_raster(run, name)))


def _scene(run: Values, layer: QgsRasterLayer) -> Scene:
    scene, keeps = scene_of(layer), run.named(run.choice, "CLOUDS").get("clouds") == "keep"
    return replace(scene, source=replace(scene.source, keeps_clouds=keeps))


def masked_scene(run: Values, layer: QgsRasterLayer) -> Scene:
    scene = _scene(run, layer)
    try:
        values = tuple(float(word) for item in run.items("MASK_VALUES") for word in item.split())
    except ValueError:
        raise InputError(f"MASK_VALUES takes numbers, not {run.text('MASK_VALUES')!r}.") from None
    mask = run.get("Layer", "MASK") if run.given("MASK") else None
    if values and not isinstance(mask, QgsRasterLayer):
        raise InputError("MASK_VALUES needs a raster as the MASK.")
    if not run.given("MASK"):
        return scene
    invert, transforms = run.flag("MASK_INVERT"), run.context.transformContext()
    return replace(scene, read_mask=mask_of(mask, layer, values, invert, transforms, run.progress))


def read_table(run: Values, name: str) -> LayerTable:
    """The features as the user sees them: edits, selection and filter."""
    source = run.get("Source", name)
    if source is None:
        raise InputError(run.algorithm.invalidSourceError(run.parameters, name))
    layer, transforms = run.source_layer(name), run.context.transformContext()
    if layer is None:
        return LayerTable.of(source, transforms)
    # GDAL takes a workbook's first row for data if the rows below it are text too.
    is_workbook = layer.storageType() in ("XLSX", "ODS") and lacks_header(layer.fields().names())
    given = run.parameters[name]
    is_part = isinstance(given, QgsProcessingFeatureSourceDefinition) and given.selectedFeaturesOnly
    named = run.given("FEATURES") or run.text("FIELD") in layer.fields().names()
    if is_workbook and not (is_part or layer.isModified() or (named and layer.project())):
        layer = QgsVectorLayer(f"{layer.source()}|option:HEADERS=FORCE", layer.name())
        run.context.temporaryLayerStore().addMapLayer(layer)
        source = run.algorithm.parameterAsSource({name: layer.id()}, name, run.context)
    return replace(
        LayerTable.of(source, transforms),
        encoding=layer.dataProvider().encoding() or "UTF-8",
        dated_from_1904=is_dated_from_1904(file_of(layer)[0]),
    )


def read_samples(run: Values, are_classes: bool | None = None) -> tuple[Table, str]:
    """SAMPLES and FIELD, or LABELS in their place."""
    if run.given("LABELS") == run.given("SAMPLES"):
        which = "not both" if run.given("LABELS") else "to say what is where"
        raise InputError(f"Give either SAMPLES or a raster of LABELS, {which}.")
    if run.given("LABELS"):
        layer = _raster(run, "LABELS")
        source, shown = scene_of(layer).source, shown_classes(layer)
        return LabelTable.of(layer.name(), source, run.progress, shown, are_classes), FIELD
    table = read_table(run, "SAMPLES")
    if not run.text("FIELD"):
        raise InputError(f"Choose the FIELD of {table.name} that holds the class or the value.")
    return table, run.text("FIELD")


def read_more_scenes(run: Values) -> tuple[Scene, ...]:
    """MORE_INPUTS. A raster MASK shows one scene's clouds, so only polygons mask these too."""
    layers = run.get("LayerList", "MORE_INPUTS") if run.given("MORE_INPUTS") else []
    by_polygons = run.given("MASK") and isinstance(run.get("Layer", "MASK"), QgsVectorLayer)
    return tuple((masked_scene if by_polygons else _scene)(run, layer) for layer in layers)


def read_style(run: Values, name: str, field: str) -> dict[LabelKey, tuple[str, str]]:
    """The legend text and the colour that a layer shows for each label."""
    layer = run.source_layer(name)
    if layer is None or not layer.isSpatial():
        return {}
    is_file = layer.project() is None and layer.providerType() == "ogr"
    if is_file and not isinstance(layer.renderer(), QgsCategorizedSymbolRenderer):
        layer.loadDefaultStyle()  # Processing opens a file without its style
    shown = shown_categories(layer, field).items()
    return {key: style for value, style in shown if (key := label_key(value)) is not None}


def _raster(run: Values, name: str) -> QgsRasterLayer:
    layer: QgsRasterLayer | None = run.get("RasterLayer", name)
    if layer is None:
        raise InputError(run.algorithm.invalidRasterError(run.parameters, name))
    return layer


def why_unreadable(
    algorithm: QgsProcessingAlgorithm, parameters: Mapping[str, Any], context: QgsProcessingContext
) -> str:
    """Of a file that it cannot use, QGIS says only that it was not found."""
    readers: dict[str, Callable[[str], object]] = {
        "raster": lambda path: Raster(RasterSource(path)),
        "source": FileTable.of,
        "vector": FileTable.of,
    }
    for definition in algorithm.parameterDefinitions():
        path = parameters.get(definition.name())
        is_file = definition.type() in readers and isinstance(path, str) and Path(path).is_file()
        if is_file and not definition.checkValueIsAcceptable(path, context):
            try:
                with gdal_errors():
                    readers[definition.type()](str(path))
            except QsvmError as error:
                return str(error)
    return ""
