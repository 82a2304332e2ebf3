"""The map on a layout's page, with its scale bar, north arrow and legend."""

import math
from collections.abc import Sequence

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsMapLayerLegendUtils,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtGui import QColor

from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.crs import reference
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.layers.layout.pages import MARGIN, WIDTH, Pages, literal, text_format
from qsvm_qgis.layers.tables import wkt
from qsvm_qgis.reports.page import MUTED

SCALE_HEIGHT = 12.0  # of the strip under the map
_ARROW = ":/images/north_arrows/layout_default_north_arrow.svg"
_TRUE_AREA = 0.04  # a CRS whose areas are within this of the truth has lengths within about 2%
_WIDEST_DEGREES = 60  # a wider map has no single scale or north
_SYMBOL, _GAP, _FEWEST_COLUMNS = 4.0, 5.0, 3


def view_of(grid: Grid) -> tuple[QgsCoordinateReferenceSystem, QgsRectangle, bool]:
    """The CRS and the extent to draw a map in, and whether a scale bar is then true.

    A map in degrees, or in a CRS that stretches it, gets a projection centred on itself.
    """
    crs, has_scale = QgsCoordinateReferenceSystem.fromWkt(grid.crs), False
    system = reference(grid.crs)
    if system.IsGeographic() or system.IsProjected():
        west, south, east, north = grid.bounds_in(wkt(QgsCoordinateReferenceSystem("EPSG:4326")))
        has_scale = max(east - west, north - south) < _WIDEST_DEGREES
        if system.IsGeographic():  # QGIS cannot project longitudes past 180°
            has_scale &= max(abs(west), abs(east)) <= 180
        if has_scale and (system.IsGeographic() or not _has_true_areas(grid)):
            centre = f"+lon_0={(west + east) / 2:.4f} +lat_0={(south + north) / 2:.4f}"
            crs = QgsCoordinateReferenceSystem.fromProj(f"+proj=laea {centre} +datum=WGS84")
            return crs, QgsRectangle(*grid.bounds_in(wkt(crs))), True
    return crs, QgsRectangle(*grid.bounds_in(grid.crs)), has_scale or bool(system.IsLocal())


def _has_true_areas(grid: Grid) -> bool:
    nominal = grid.outline(Window(0, 0, 1, 1)).Area() * reference(grid.crs).GetLinearUnits() ** 2
    [hectares] = PixelAreas(grid).at(np.array([grid.width // 2]), np.array([grid.height // 2]))
    return bool(abs(hectares * 10_000 / nominal - 1) < _TRUE_AREA)


def new_map(pages: Pages, layer: QgsRasterLayer) -> QgsLayoutItemMap:
    item = QgsLayoutItemMap(pages.layout)
    item.setLayers([layer])
    item.setKeepLayerSet(True)
    item.setFrameEnabled(True)
    item.setFrameStrokeColor(QColor(MUTED))
    item.setFrameStrokeWidth(QgsLayoutMeasurement(0.15))
    return item


def add_scale_and_north(pages: Pages, item: QgsLayoutItemMap) -> None:
    to_metres = reference(wkt(item.crs())).GetLinearUnits()
    longest = item.extent().width() * to_metres / item.rect().width() * WIDTH / 6
    power = 10.0 ** math.floor(math.log10(longest))
    metres = max(step * power for step in (1, 2, 5) if step * power <= longest)
    bar = QgsLayoutItemScaleBar(pages.layout)
    bar.setLinkedMap(item)
    bar.setStyle("Single Box")
    bar.setUnits(Qgis.DistanceUnit.Meters)
    bar.setUnitsPerSegment(metres)
    bar.setMapUnitsPerScaleBarUnit(1000 if metres >= 1000 else 1)
    bar.setUnitLabel("km" if metres >= 1000 else "m")
    bar.setNumberOfSegments(2)
    bar.setNumberOfSegmentsLeft(0)
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setTextFormat(text_format(8))
    pages.place(bar, "Scale bar", MARGIN, pages.top + 2)
    bar.resizeToMinimumWidth()
    if not reference(wkt(item.crs())).IsLocal():
        arrow, right = QgsLayoutItemPicture(pages.layout), MARGIN + WIDTH
        arrow.setPicturePath(_ARROW)
        arrow.setLinkedMap(item)
        arrow.setNorthMode(QgsLayoutItemPicture.NorthMode.TrueNorth)
        pages.place(arrow, "North arrow", right - 8, pages.top + 2, 8, 8)
        pages.label("North", "N", text_format(9, bold=True), right - 11, pages.top + 5, 4, 5)


def new_legend(
    pages: Pages, item: QgsLayoutItemMap, layer: QgsRasterLayer, classes: Sequence[MapClass]
) -> tuple[QgsLayoutItemLegend, float]:
    """The legend, in as many columns as the names allow, and its height."""
    style = text_format(8)
    widest = max(pages.width_of(entry.name, style) for entry in classes)
    fitting = int(WIDTH / (1.05 * widest + _SYMBOL + _GAP))
    rows = math.ceil(len(classes) / max(fitting, _FEWEST_COLUMNS))
    columns = math.ceil(len(classes) / rows)
    legend = QgsLayoutItemLegend(pages.layout)
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().removeAllChildren()
    legend.setLinkedMap(item)
    node = legend.model().rootGroup().addLayer(layer)
    QgsLegendRenderer.setNodeLegendStyle(node, QgsLegendStyle.Style.Hidden)
    # The band's name comes before the classes.
    nodes = range(len(legend.model().layerOriginalLegendNodes(node)))[-len(classes) :]
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, list(nodes))
    for index, entry in zip(nodes, classes, strict=True):
        lines = pages.lines(entry.name, style, WIDTH / columns - _SYMBOL - _GAP)
        QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, index, literal("\n".join(lines)))
    legend.model().refreshLayerLegend(node)
    legend.rstyle(QgsLegendStyle.Style.SymbolLabel).setTextFormat(style)
    legend.rstyle(QgsLegendStyle.Style.Symbol).setMargin(QgsLegendStyle.Side.Top, 1.2)
    legend.setSymbolWidth(_SYMBOL)
    legend.setSymbolHeight(3)
    legend.setColumnCount(columns)
    legend.setColumnSpace(3)
    legend.setSplitLayer(True)
    legend.setBoxSpace(0)
    legend.setBackgroundEnabled(False)
    size = QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize(pages.context)
    return legend, size.height()
