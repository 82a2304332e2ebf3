"""Lays out text and tables on a layout's pages, from the top down. Lengths are in millimetres."""

from collections.abc import Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsLayoutFrame,
    QgsLayoutItemLabel,
    QgsLayoutItemManualTable,
    QgsLayoutItemPage,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLayoutUtils,
    QgsPrintLayout,
    QgsTableCell,
    QgsTextFormat,
    QgsTextRenderer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QFont

from qsvm_qgis.reports.page import INK

MARGIN, WIDTH, BOTTOM = 15.0, 180.0, 282.0  # on A4, upright
_CELL_MARGIN, _SWATCH, _RULE = 0.8, 3.5, 0.1
_SLACK = 0.97  # of a width: text is drawn a little wider at some resolutions than it is measured

Row = tuple[str, Sequence[str]]  # a colour, or "", and the cells


def text_format(points: float, bold: bool = False, colour: str = INK) -> QgsTextFormat:
    font = QFont("Arial")
    font.setStyleHint(QFont.StyleHint.SansSerif)
    # Any spacing turns ligatures off, so that a search of the PDF finds "field".
    font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, 0.02)
    style = QgsTextFormat()
    style.setFont(font)
    style.setForcedBold(bold)
    style.setSize(points)
    style.setColor(QColor(colour))
    return style


def literal(text: str) -> str:
    """Escapes what a label or a legend would evaluate: an expression, or the current date."""
    return text.replace("[%", "[% '[%' %]").replace("$CURRENT_DATE", "[% '$' %]CURRENT_DATE")


class Pages:
    """`top` is where the next item goes, on the last page."""

    def __init__(self, layout: QgsPrintLayout) -> None:
        self.layout, self.top = layout, MARGIN
        self.context = QgsLayoutUtils.createRenderContextForLayout(layout, None)
        self._dots_per_mm = self.context.convertToPainterUnits(1, Qgis.RenderUnit.Millimeters)
        self._turn_page()

    def width_of(self, text: str, style: QgsTextFormat) -> float:
        return QgsTextRenderer.textWidth(self.context, style, [text]) / self._dots_per_mm

    def height_of(self, lines: Sequence[str], style: QgsTextFormat) -> float:
        mode = Qgis.TextLayoutMode.Rectangle
        dots = QgsTextRenderer.textHeight(self.context, style, list(lines), mode)
        return dots / self._dots_per_mm

    def lines(self, text: str, style: QgsTextFormat, width: float) -> list[str]:
        breakable = self._with_breaks(text, style, width)
        return QgsTextRenderer.wrappedText(
            self.context, breakable, _SLACK * width * self._dots_per_mm, style
        )

    def make_room(self, height: float) -> None:
        if self.top + height > BOTTOM and self.top > MARGIN:
            self._turn_page()

    def place(self, item: Any, name: str, left: float, top: float, *size: float) -> None:
        item.setId(name)
        self.layout.addLayoutItem(item)
        if size:
            item.attemptResize(QgsLayoutSize(size[0], size[1]))
        page = self.layout.pageCollection().pageCount() - 1
        item.attemptMove(QgsLayoutPoint(left, top), page=page)

    def paragraph_height(self, text: str, style: QgsTextFormat) -> float:
        return self.height_of(self.lines(text, style, WIDTH), style) + 1

    def paragraph(self, name: str, text: str, style: QgsTextFormat) -> None:
        """The label wraps the text by itself, so that it can be edited."""
        height = self.paragraph_height(text, style)
        self.make_room(height)
        breakable = self._with_breaks(text, style, WIDTH)
        self.label(name, breakable, style, MARGIN, self.top, WIDTH, height)
        self.top += height

    def label(self, name: str, text: str, style: QgsTextFormat, *box: float) -> None:
        label = QgsLayoutItemLabel(self.layout)
        label.setTextFormat(style)
        label.setMargin(0)
        label.setHAlign(Qt.AlignmentFlag.AlignLeft)
        label.setText(literal(text))
        self.place(label, name, *box)

    def table(self, name: str, header: Sequence[str], rows: Sequence[Row], points: float) -> None:
        """A column of names, then figures. The last row is bold. Each page repeats the header."""
        plain, bold = text_format(points), text_format(points, bold=True)
        columns = list(zip(header, *(cells for _, cells in rows), strict=True))
        figures = [max(self.width_of(cell, bold) for cell in cells) + 4 for cells in columns[1:]]
        spare = WIDTH - _SWATCH - sum(figures) - (len(columns) + 1) * (2 * _CELL_MARGIN + _RULE)
        widths = [_SWATCH, spare, *figures]

        def cells_and_height(row: Row, style: QgsTextFormat) -> tuple[list[QgsTableCell], float]:
            colour, (label, *numbers) = row
            lines = self.lines(label, style, spare)
            cells = [QgsTableCell(text) for text in ("", "\n".join(lines), *numbers)]
            for cell in cells:
                cell.setTextFormat(style)
            for cell in cells[2:]:
                cell.setHorizontalAlignment(Qt.AlignmentFlag.AlignRight)
            if colour:
                cells[0].setBackgroundColor(QColor(colour))
            return cells, self.height_of(lines, style) + 2 * _CELL_MARGIN + _RULE

        head = cells_and_height(("", header), bold)
        part = [head]
        body = [cells_and_height(row, plain) for row in rows[:-1]]
        for row in [*body, cells_and_height(rows[-1], bold)]:
            if self.top + sum(height for _, height in [*part, row]) > BOTTOM:
                self._add_table(name, part, widths)
                self._turn_page()
                part = [head]
            part.append(row)
        self._add_table(name, part, widths)

    def _add_table(
        self, name: str, rows: Sequence[tuple[list[QgsTableCell], float]], widths: list[float]
    ) -> None:
        table = QgsLayoutItemManualTable.create(self.layout)
        self.layout.addMultiFrame(table)
        table.setCellMargin(_CELL_MARGIN)
        table.setVerticalGrid(False)
        table.setGridStrokeWidth(_RULE)
        table.setGridColor(QColor("#c3ccd2"))
        table.setTableContents([cells for cells, _ in rows])
        table.setColumnWidths(widths)
        table.setRowHeights([height - 2 * _CELL_MARGIN - _RULE for _, height in rows])
        height = sum(height for _, height in rows) + 1
        frame = QgsLayoutFrame(self.layout, table)
        self.place(frame, name, MARGIN, self.top, WIDTH, height)
        table.addFrame(frame)
        self.top += height

    def _turn_page(self) -> None:
        page = QgsLayoutItemPage(self.layout)
        page.setPageSize("A4", QgsLayoutItemPage.Orientation.Portrait)
        self.layout.pageCollection().addPage(page)
        self.top = MARGIN

    def _with_breaks(self, text: str, style: QgsTextFormat, width: float) -> str:
        """QGIS wraps only at spaces, which a long Chinese or Japanese name does not have."""
        words, room = [], _SLACK * width
        for word in text.split(" "):
            while len(word) > 1 and self.width_of(word, style) > room:
                fitting = max(int(len(word) * room / self.width_of(word, style)), 1)
                while fitting > 1 and self.width_of(word[:fitting], style) > room:
                    fitting -= 1
                words.append(word[:fitting])
                word = word[fitting:]
            words.append(word)
        return " ".join(words)
