"""Layers that show classes: a map's legend, and the styles of vector outputs."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsRendererRange,
    QgsSimpleLineSymbolLayer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtXml import QDomDocument

from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS
from qsvm_qgis.core.accuracy.referencelabels import labels_for
from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.core.inputs.classes import ALERT_COLOUR, MapClass, label_key
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.geo.output import ramps
from qsvm_qgis.layers.obvious import holds_polygons
from qsvm_qgis.layers.tables import path_of, plain

UNLABELLED = MapClass(0, "Not labelled", "#d9d9d9")
EARLIER_STYLE = "Before QSVM"  # the name under which a replaced style stays in the Styles menu
_OTHER = MapClass(0, "Other", "#999999")
_HALO_MILLIMETRES = 1.2  # twice the outline, so that it shows on both sides
_FILL_OPACITY = 110  # of 255, so that the scene shows through


def shown_classes(layer: QgsRasterLayer) -> list[MapClass]:
    """The legend of a paletted raster layer."""
    renderer = layer.renderer()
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
    if (key := layer.fields().lookupField("fid")) >= 0:  # a GeoPackage's own numbering
        layer.setEditorWidgetSetup(key, QgsEditorWidgetSetup("Hidden", {}))
    # A category without a value takes whatever the others leave.
    colour_classes(layer, field, [*choices, ("", UNLABELLED)], drawn_symbol)


def offer_references(layer: QgsVectorLayer, field: str, classes: Sequence[MapClass]) -> None:
    """The style and the form of validation points."""
    choices = list(zip(labels_for(classes), classes, strict=True))
    if all(label_key(entry.name) != label_key(_OTHER.name) for entry in classes):
        choices.append((_OTHER.name, _OTHER))
    offer_classes(layer, field, choices)
    number = DESIGN_FIELDS[0]
    layer.setDisplayExpression(number)
    form, table = layer.editFormConfig(), layer.attributeTableConfig()
    form.setReadOnly(layer.fields().lookupField(number), True)
    # The stratum is the map's answer, and seeing it would sway whoever labels.
    for index, name in enumerate(layer.fields().names()):
        if name not in (number, field):
            layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("Hidden", {}))
            table.setColumnHidden(index, True)
    layer.setEditFormConfig(form)
    layer.setAttributeTableConfig(table)


def colour_classes(
    layer: QgsVectorLayer,
    field: str,
    choices: Sequence[tuple[Any, MapClass]],
    symbol: Callable[[QgsVectorLayer, str], Any] | None = None,
) -> None:
    """Each choice is a value of `field`, or a list of them, with its class."""
    categories = [
        QgsRendererCategory(value, (symbol or _symbol)(layer, entry.colour), entry.name)
        for value, entry in choices
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))


def fill_classes(
    layer: QgsVectorLayer,
    field: str,
    choices: Sequence[tuple[Any, MapClass]],
    outlined: bool = False,
) -> None:
    """For polygons that are a finished map. `outlined` keeps neighbours of one class apart."""

    def fill(_: QgsVectorLayer, colour: str) -> Any:
        # Without an outline in the fill's colour, a pale seam shows between polygons.
        outline = "#404040" if outlined else colour
        return QgsFillSymbol.createSimple(
            {"color": colour, "outline_color": outline, "outline_width": "0"}
        )

    colour_classes(layer, field, choices, fill)


def colour_predictions(layer: QgsVectorLayer, model: Model, values: np.ndarray) -> None:
    """As the model's maps are coloured. `values` are those of the field `predicted`."""
    link = model.link
    if isinstance(link, ClassLink):
        choices = [(entry.code if link.numeric else entry.name, entry) for entry in link.classes]
        colour_classes(layer, "predicted", [*choices, ("", MapClass(0, "None", UNLABELLED.colour))])
    elif len(values):
        stops = ramps.stops(values, link.logarithmic)
        # A step around each stop of the ramp, with the extremes in the outer two.
        edges = [-np.inf, *(stops[1:] + stops[:-1]) / 2, np.inf]
        ends = np.clip(edges, min(values.min(), stops[0]), max(values.max(), stops[-1])).tolist()
        colours = ramps.spread(ramps.colours_of(model), len(stops))
        steps = [
            QgsRendererRange(low, high, _symbol(layer, colour), f"{stop:g}")
            for (low, high), stop, colour in zip(pairwise(ends), stops, colours, strict=True)
        ]
        layer.setRenderer(QgsGraduatedSymbolRenderer("predicted", steps))


def highlight(layer: QgsVectorLayer) -> None:
    """In a colour that no class has, with polygons left open so that the scene shows through."""
    symbol = _symbol(layer, ALERT_COLOUR)
    if holds_polygons(layer):
        symbol.setColor(QColor(0, 0, 0, 0))
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


def outline(layer: QgsVectorLayer) -> None:
    """Dashes of white and black, which hide nothing of the map under the polygons."""
    look = {"outline_color": "black", "outline_style": "dash", "outline_width": "0.5"}
    symbol = QgsFillSymbol.createSimple({"style": "no", **look})
    symbol.insertSymbolLayer(0, QgsSimpleLineSymbolLayer(QColor("white"), 0.5))
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


def outline_selection(layer: Any) -> None:
    """QGIS fills a selected polygon with yellow, which hides the image under it."""
    selection, modes = layer.selectionProperties(), Qgis.SelectionRenderingMode
    if holds_polygons(layer) and selection.selectionRenderingMode() == modes.Default:
        look = {"style": "no", "outline_color": "yellow", "outline_width": "0.8"}
        selection.setSelectionSymbol(QgsFillSymbol.createSimple(look))
        selection.setSelectionRenderingMode(modes.CustomSymbol)


def values_of(category: QgsRendererCategory) -> list[Any]:
    values = category.value()  # merged categories have a list
    return [plain(value) for value in (values if isinstance(values, list) else [values])]


def is_coloured_by(layer: QgsVectorLayer, field: str) -> bool:
    renderer = layer.renderer()
    return (
        isinstance(renderer, QgsCategorizedSymbolRenderer)
        and renderer.classAttribute().strip('"').casefold() == field.casefold()
    )


def shown_categories(layer: QgsVectorLayer, field: str) -> dict[Any, tuple[str, str]]:
    """The legend text and the colour of each value of `field`, if the layer is styled by it."""
    shown = {}
    for category in layer.renderer().categories() if is_coloured_by(layer, field) else ():
        for value in values_of(category):
            if label_key(value) is not None and category.symbol():
                shown[value] = (category.label(), category.symbol().color().name())
    return shown


def offered_colours(layer: QgsVectorLayer, field: str) -> dict[str, str]:
    """The labels in a layer's style and data, each with its colour if it has one."""
    colours = {value: colour for value, (_, colour) in shown_categories(layer, field).items()}
    for value in sorted(map(plain, layer.uniqueValues(layer.fields().lookupField(field))), key=str):
        colours.setdefault(value, "")
    return {str(value): colour for value, colour in colours.items() if label_key(value) is not None}


def save_style(layer: QgsVectorLayer) -> None:
    """Inside a GeoPackage, and beside any other file, where QGIS finds it by itself."""
    if layer.providerType() != "ogr":
        return
    document, registry = QDomDocument(), QgsProviderRegistry.instance()
    layer.exportNamedStyle(document)
    if layer.storageType() != "GPKG":  # written here, since QGIS ignores a full disk
        beside = path_of(layer).with_suffix(".qml")
        beside.write_text(document.toString(), encoding="utf-8")
        return
    is_saved = registry.saveStyle(
        "ogr", layer.source(), document.toString(), "", "Classes", "", "", True, ""
    )
    # QGIS writes through a journal, which a layer's read-only connections cannot follow.
    if not layer.isEditable():
        layer.reload()
        layer.triggerRepaint()
    if not is_saved:
        raise QsvmError("Saving the layer's style failed. Is the disk full?")


def drawn_symbol(layer: QgsVectorLayer, colour: str) -> Any:
    """With a white halo, or a polygon would vanish over a map of the same colours."""
    symbol = _symbol(layer, colour)
    if holds_polygons(layer):
        halo = QgsSimpleLineSymbolLayer(QColor("white"), _HALO_MILLIMETRES)
        halo.setLocked(True)  # so that the symbol's colour is still the fill's
        symbol.insertSymbolLayer(0, halo)
    return symbol


def _symbol(layer: QgsVectorLayer, colour: str) -> Any:
    if layer.geometryType() == Qgis.GeometryType.Line:
        return QgsLineSymbol.createSimple({"line_color": colour, "line_width": "0.6"})
    if holds_polygons(layer):
        see_through = f"#{_FILL_OPACITY:02x}{QColor(colour).name()[1:]}"
        look = {"color": see_through, "outline_color": colour, "outline_width": "0.6"}
        return QgsFillSymbol.createSimple(look)
    look = {"color": colour, "outline_color": "0,0,0,120", "size": "2.4"}
    return QgsMarkerSymbol.createSimple(look)
