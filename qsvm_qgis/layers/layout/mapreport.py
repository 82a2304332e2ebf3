"""A map's report as a layout, and as a PDF. Layouts work on the main thread only."""

from itertools import count
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsLayoutExporter,
    QgsLayoutRenderContext,
    QgsPalettedRasterRenderer,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QColor

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.layers.layout import mapitems
from qsvm_qgis.layers.layout.pages import BOTTOM, MARGIN, WIDTH, Pages, text_format
from qsvm_qgis.layers.obvious import RESULT
from qsvm_qgis.reports.results.mapreport import MapReport

# JPEG would blur the classes' edges. QGIS 3.44 has this name, though its stubs do not.
_LOSSLESS = QgsLayoutRenderContext.Flag.FlagLosslessImageRendering  # type: ignore[attr-defined]
_GREY = "#5c6b75"
_FLATTEST_MAP, _SMALLEST_MAP = 30.0, 80.0  # millimetres of height
_TALLEST_LEGEND = 110.0  # past this the table of areas, with its colours, is the only legend
_SECTION_GAP = 4.0
_ROW_HEIGHT = 6.0  # an estimate
_HEADING_ROOM = 24.0  # a heading stays with the first lines under it


def write_pdf(report: MapReport, source: str, path: Path) -> None:
    """It uses a project of its own, so that the user's project settings do not change it."""
    project, layer = QgsProject(), _map_layer(report, source)
    project.addMapLayer(layer)
    layout = _layout(report, project, layer)
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.flags |= _LOSSLESS
    settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
    settings.exportMetadata = settings.appendGeoreference = False  # metadata name the user
    outcome = QgsLayoutExporter(layout).exportToPdf(str(path), settings)
    # Qt says nothing when the disk fills.
    if outcome != QgsLayoutExporter.ExportResult.Success or b"%%EOF" not in path.read_bytes()[-16:]:
        raise QsvmError(f"Writing {path.name} failed. Is the disk full?")


def keep_layout(report: MapReport, source: str, project: QgsProject) -> str:
    """Adds the layout, and a hidden layer for its map. Returns the layout's name."""
    layer = _map_layer(report, source)
    layer.setCustomProperty(RESULT, "map")
    project.addMapLayer(layer, addToLegend=False)
    project.layerTreeRoot().addLayer(layer).setItemVisibilityChecked(False)
    layout, manager = _layout(report, project, layer), project.layoutManager()
    # An earlier layout of this name is kept, since the user may have edited it.
    names = (f"{report.title} {number}" if number > 1 else report.title for number in count(1))
    layout.setName(next(name for name in names if not manager.layoutByName(name)))
    manager.addLayout(layout)
    return str(layout.name())


def _map_layer(report: MapReport, source: str) -> QgsRasterLayer:
    """Styled with just the report's classes, so that it agrees with the table."""
    unstyled = QgsRasterLayer.LayerOptions(loadDefaultStyle=False)
    layer = QgsRasterLayer(source, f"{report.title} (report)", "gdal", unstyled)
    entries = [
        QgsPalettedRasterRenderer.Class(entry.code, QColor(entry.colour), entry.name)
        for entry in report.legend
    ]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))
    layer.setCrs(QgsCoordinateReferenceSystem.fromWkt(report.grid.crs))
    return layer


def _layout(report: MapReport, project: QgsProject, layer: QgsRasterLayer) -> QgsPrintLayout:
    pages = Pages(QgsPrintLayout(project))
    pages.paragraph("Title", report.title, text_format(17, bold=True))
    pages.paragraph("Dates", report.dates, text_format(9, colour=_GREY))
    pages.top += 2
    # The text is laid out on a spare page first, to see how much room it leaves for the map.
    trial = Pages(QgsPrintLayout(project))
    _add_text(trial, report)
    is_short = trial.layout.pageCollection().pageCount() == 1
    _add_map(pages, report, layer, trial.top - MARGIN if is_short else BOTTOM)
    _add_text(pages, report)
    pages.layout.undoStack().stack().clear()
    return pages.layout


def _add_map(pages: Pages, report: MapReport, layer: QgsRasterLayer, text_height: float) -> None:
    """The map shares its page with the text, unless that would make it small."""
    crs, extent, has_scale = mapitems.view_of(report.grid)
    item = mapitems.new_map(pages, layer)
    legend, legend_height = mapitems.new_legend(pages, item, layer, report.legend)
    has_legend = legend_height <= _TALLEST_LEGEND
    strip = mapitems.SCALE_HEIGHT if has_scale else 3
    room = BOTTOM - pages.top - strip - (legend_height if has_legend else 0) - 1
    full_height = max(WIDTH * extent.height() / extent.width(), _FLATTEST_MAP)
    if room - text_height >= min(full_height, _SMALLEST_MAP):
        room -= text_height
    height = min(full_height, room)
    item.setCrs(crs)
    pages.place(item, "Map", MARGIN, pages.top, WIDTH, height)
    item.zoomToExtent(extent)
    pages.top += height
    if has_scale:
        mapitems.add_scale_and_north(pages, item)
    pages.top += strip
    if has_legend:
        pages.place(legend, "Legend", MARGIN, pages.top, WIDTH, legend_height)
        pages.top += legend_height


def _add_text(pages: Pages, report: MapReport) -> None:
    body = text_format(8.5)

    def heading(text: str, room_needed: float) -> None:
        pages.top += _SECTION_GAP
        pages.make_room(room_needed)
        pages.paragraph(f"{text} heading", text, text_format(11, bold=True))

    # A short table stays whole, and a long one begins where it can.
    table_height = _ROW_HEIGHT * (len(report.rows) + 3)
    heading("Areas", table_height if table_height < BOTTOM / 2 else _HEADING_ROOM)
    pages.table("Areas", report.header, report.rows, 8.5)
    pages.paragraph("Note on the areas", report.areas_note, text_format(7.5, colour=_GREY))
    figure, explanation = report.accuracy
    heading("Accuracy", 11 + pages.paragraph_height(explanation, body))
    pages.paragraph("Accuracy", figure, text_format(9.5, bold=True))
    pages.paragraph("Note on the accuracy", explanation, body)
    heading("Methods", 6 + pages.paragraph_height(report.methods, body))
    pages.paragraph("Methods", report.methods, body)
