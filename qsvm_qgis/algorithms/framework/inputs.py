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
    """With the run's MASK applied, if it has one."""
    return masked_scene(run, run.layer("RasterLayer", name))


def read_map(run: Values, name: str = "INPUT") -> tuple[Scene, tuple[MapClass, ...]]:
    """A map of classes, and the legend that its layer shows."""
    return read_scene(run, name), tuple(shown_classes(run.layer("RasterLayer", name)))


def _unmasked_scene(run: Values, layer: QgsRasterLayer) -> Scene:
    scene, keeps_clouds = scene_of(layer), run.text("CLOUDS") == "keep"
    return replace(scene, source=replace(scene.source, keeps_clouds=keeps_clouds))


def masked_scene(run: Values, layer: QgsRasterLayer) -> Scene:
    scene = _unmasked_scene(run, layer)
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
    """The features as the user sees them, with unsaved edits, the selection and the filter."""
    source, layer = run.layer("Source", name), run.source_layer(name)
    transforms = run.context.transformContext()
    if layer is None:
        return LayerTable.of(source, transforms)
    if _should_reopen_with_header(run, name, layer):
        layer = QgsVectorLayer(f"{layer.source()}|option:HEADERS=FORCE", layer.name())
        run.context.temporaryLayerStore().addMapLayer(layer)
        source = run.algorithm.parameterAsSource({name: layer.id()}, name, run.context)
    return replace(
        LayerTable.of(source, transforms),
        encoding=layer.dataProvider().encoding() or "UTF-8",
        dated_from_1904=is_dated_from_1904(file_of(layer)[0]),
    )


def optional_table(run: Values, name: str) -> LayerTable | None:
    return read_table(run, name) if run.given(name) else None


def _should_reopen_with_header(run: Values, name: str, layer: QgsVectorLayer) -> bool:
    """GDAL takes a workbook's first row for data if the rows below it are text too."""
    columns, value = layer.fields().names(), run.parameters[name]
    if layer.storageType() not in ("XLSX", "ODS") or not lacks_header(columns):
        return False
    # Reopening would lose a selection, unsaved edits, and the column names that the user chose.
    if isinstance(value, QgsProcessingFeatureSourceDefinition) and value.selectedFeaturesOnly:
        return False
    has_chosen_columns = run.given("FEATURES") or run.text("FIELD") in columns
    return not (layer.isModified() or (has_chosen_columns and layer.project()))


def read_samples(run: Values, are_classes: bool | None = None) -> tuple[Table, str]:
    """SAMPLES and FIELD, or LABELS in their place."""
    if run.given("LABELS") == run.given("SAMPLES"):
        ending = ", not both." if run.given("LABELS") else "."
        raise InputError(f"Give either SAMPLES or a raster of LABELS{ending}")
    if run.given("LABELS"):
        layer = run.layer("RasterLayer", "LABELS")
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
    read = masked_scene if by_polygons else _unmasked_scene
    return tuple(read(run, layer) for layer in layers)


def read_style(run: Values, name: str, field: str) -> dict[LabelKey, tuple[str, str]]:
    """The legend text and the colour that a layer shows for each label."""
    layer = run.source_layer(name)
    if layer is None or not layer.isSpatial():
        return {}
    is_file = layer.project() is None and layer.providerType() == "ogr"
    if is_file and not isinstance(layer.renderer(), QgsCategorizedSymbolRenderer):
        layer.loadDefaultStyle()  # Processing opens a file without its style
    styles = ((label_key(value), style) for value, style in shown_categories(layer, field).items())
    return {key: style for key, style in styles if key is not None}


def why_unreadable(
    algorithm: QgsProcessingAlgorithm, parameters: Mapping[str, Any], context: QgsProcessingContext
) -> str:
    """Why QGIS refused an input file. Its own message says only that it was not found."""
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
