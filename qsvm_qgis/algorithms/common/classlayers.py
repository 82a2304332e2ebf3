"""Layers that show classes: a map's legend, and vector layers for the user to label."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRendererCategory,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtXml import QDomDocument

from qsvm_qgis.algorithms.common.destinations import vector_file
from qsvm_qgis.algorithms.common.layers import plain
from qsvm_qgis.algorithms.common.run import Run
from qsvm_qgis.core.classes import MapClass, label_key
from qsvm_qgis.core.errors import InputError

_UNLABELLED = "#d9d9d9"
_FILL_OPACITY = 110


def shown_classes(run: Run, name: str) -> list[MapClass]:
    """The legend of a paletted raster layer. Call it from `read_layers`."""
    renderer = run.get("RasterLayer", name).renderer()
    if not isinstance(renderer, QgsPalettedRasterRenderer):
        return []
    return [
        MapClass(int(entry.value), entry.label or "", entry.color.name())
        for entry in renderer.classes()
        if entry.value.is_integer()
    ]


def offer_classes(
    layer: QgsVectorLayer, field: str, choices: Sequence[tuple[str, MapClass]]
) -> None:
    """Gives `field` a drop-down of (value, class), and colours the features by it."""
    entries = [{entry.name: value} for value, entry in choices]
    index = layer.fields().lookupField(field)
    layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("ValueMap", {"map": entries}))
    is_polygon = layer.geometryType() == Qgis.GeometryType.Polygon
    symbol = _fill if is_polygon else _marker
    categories = [
        QgsRendererCategory(value, symbol(entry.colour), entry.name) for value, entry in choices
    ]
    # A category without a value takes whatever the others leave.
    categories.append(QgsRendererCategory("", symbol(_UNLABELLED), "Not labelled"))
    layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))


def offered_colours(layer: QgsVectorLayer, field: str) -> dict[str, str]:
    """The labels in a layer's style and data, each with its colour if it has one."""
    colours = {}
    renderer = layer.renderer()
    if isinstance(renderer, QgsCategorizedSymbolRenderer) and renderer.classAttribute() == field:
        for category in renderer.categories():
            colours[plain(category.value())] = category.symbol().color().name()
    for value in sorted(map(plain, layer.uniqueValues(layer.fields().lookupField(field))), key=str):
        colours.setdefault(value, "")
    return {str(value): colour for value, colour in colours.items() if label_key(value) is not None}


def protect_labels(run: Run, name: str, field: str) -> None:
    """Running the dialog a second time must not wipe out what was labelled after the first."""
    target = vector_file(run, name)
    if target is None or not target.path.is_file():
        return
    layer = QgsVectorLayer(target.uri)
    index = layer.fields().lookupField(field)
    if index >= 0 and any(label_key(plain(v)) is not None for v in layer.uniqueValues(index)):
        raise InputError(
            f"{target.uri} holds features that have been labelled, which would be lost. "
            "Choose another name."
        )


def style_output(
    run: Run, name: str, destination: str, style: Callable[[QgsVectorLayer], None]
) -> None:
    """Styles a vector output for good, and has the desktop open it for editing."""
    if vector_file(run, name) is None:
        layer = QgsProcessingUtils.mapLayerFromString(destination, run.context)
    else:
        layer = QgsVectorLayer(str(run.output(name) or destination))
    if isinstance(layer, QgsVectorLayer) and layer.isSpatial():
        style(layer)
        save_style(layer)
    if run.context.willLoadLayerOnCompletion(destination):
        _waiting.add(opener := _OpenForEditing(style))
        run.context.layerToLoadOnCompletionDetails(destination).setPostProcessor(opener)


def save_style(layer: QgsVectorLayer) -> None:
    """Inside a GeoPackage, and beside any other file, where QGIS finds it by itself."""
    if layer.providerType() != "ogr":
        return
    if layer.storageType() != "GPKG":
        layer.saveDefaultStyle(QgsMapLayer.StyleCategory.AllStyleCategories)
        return
    document = QDomDocument()
    layer.exportNamedStyle(document)
    QgsProviderRegistry.instance().saveStyle(
        "ogr", layer.source(), document.toString(), "", "Classes", "", "", True, ""
    )


class _OpenForEditing(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Callable[[QgsVectorLayer], None]) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(self, layer: QgsVectorLayer, *_: object) -> None:  # type: ignore[override]
        from qgis.utils import iface

        _waiting.discard(self)
        if layer.isSpatial():
            self._style(layer)  # Processing loads a file without its style
        if iface is not None and layer.startEditing():
            iface.setActiveLayer(layer)
            if not layer.featureCount():
                iface.actionAddFeature().trigger()


# QGIS owns a post-processor, but does not keep its Python half alive.
_waiting: set[_OpenForEditing] = set()


def _fill(colour: str) -> QgsFillSymbol:
    symbol: Any = QgsFillSymbol.createSimple({"outline_color": colour, "outline_width": "0.6"})
    see_through = QColor(colour)
    see_through.setAlpha(_FILL_OPACITY)
    symbol.setColor(see_through)
    return symbol


def _marker(colour: str) -> QgsMarkerSymbol:
    properties = {"color": colour, "outline_color": "black", "size": "2.6"}
    return cast(QgsMarkerSymbol, QgsMarkerSymbol.createSimple(properties))
