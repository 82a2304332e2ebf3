"""The list of classes, with its menu and the box for a new one."""

from collections.abc import Mapping, Sequence
from functools import partial

from qgis.gui import QgsColorDialog
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import (
    QApplication,
    QHeaderView,
    QLineEdit,
    QMenu,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.reports import page

DIGITS = "1234567890"  # the keys of the first ten classes
_KEY, _NAME, _POLYGONS, _F1 = range(4)
_LEAST_HEIGHT = 130  # pixels: four classes
_SWATCH = 12  # pixels: smaller than a row of text


class ClassTable(QWidget):
    """It asks for edits through its signals, and `show_classes` shows the result."""

    added = pyqtSignal(str)
    renamed = pyqtSignal(object, str)
    recoloured = pyqtSignal(object, str)
    merged = pyqtSignal(object, object)
    removed = pyqtSignal(object)
    picked = pyqtSignal()  # by each click on a row, however quickly it follows the last

    def __init__(self) -> None:
        super().__init__()
        self.choices: Sequence[Choice] = ()
        self.f1: Mapping[str, float] = {}
        self._is_f1_stale = False
        self.is_picking = False  # a double click is then two picks, and no edit
        self.rows = rows = QTreeWidget(objectName="qsvmClasses", rootIsDecorated=False)
        rows.setHeaderLabels([tr("Key"), tr("Class"), tr("Drawn"), tr("F1")])
        rows.headerItem().setToolTip(_F1, tr("From 0 to 1, for a class with enough check points"))
        rows.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(_LEAST_HEIGHT)
        rows.header().setStretchLastSection(False)
        rows.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        rows.header().setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        rows.itemPressed.connect(self._pick)
        rows.itemDoubleClicked.connect(self._on_double_click)
        # Queued, because the answer rewrites the row whose editor is still closing.
        rows.itemDelegate().commitData.connect(self._on_typed, Qt.ConnectionType.QueuedConnection)

        self.name = QLineEdit(objectName="qsvmNewClass", placeholderText=tr("New class"))
        self.name.setToolTip(tr("Type its name, and press Enter"))
        self.name.returnPressed.connect(lambda: self.added.emit(self.name.text()))
        rows.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        rows.customContextMenuRequested.connect(self._open_menu)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(rows)
        layout.addWidget(self.name)

    @property
    def current(self) -> Choice | None:
        row = self.rows.currentIndex().row()
        return self.choices[row] if 0 <= row < len(self.choices) else None

    def choose(self, row: int) -> bool:
        """Whether there is such a row."""
        exists = 0 <= row < len(self.choices)
        if exists:
            self.rows.setCurrentItem(self.rows.topLevelItem(row))
        return exists

    def choose_class(self, choice: Choice) -> None:
        self.choose([known.key for known in self.choices].index(choice.key))

    def show_classes(self, choices: Sequence[Choice], polygons: Mapping[object, int]) -> None:
        """`polygons` has the counts by class key. Rows are reused, so typing in one can go on."""
        chosen, row, earlier = self.current, self.rows.currentIndex().row(), self.choices
        self.choices = choices
        while self.rows.topLevelItemCount() > len(choices):
            self.rows.takeTopLevelItem(len(choices))
        for index, choice in enumerate(choices):
            item = self.rows.topLevelItem(index) or self._new_row(index)
            if choice not in earlier[index : index + 1]:
                item.setIcon(_KEY, _swatch(choice.colour))
            item.setText(_NAME, choice.name)
            hint = tr("Right-click to rename, recolour, merge or remove")
            item.setToolTip(_NAME, page.tag("p", choice.name, page.tag("br"), hint))
            item.setText(_POLYGONS, str(polygons.get(choice.key, 0)))
        self.show_f1(self.f1, self._is_f1_stale)
        keys = [choice.key for choice in choices]
        kept = chosen is not None and chosen.key in keys
        self.choose(keys.index(chosen.key) if kept else min(max(row, 0), len(keys) - 1))

    def show_f1(self, f1: Mapping[str, float], is_stale: bool = False) -> None:
        """By each class's name."""
        self.f1, self._is_f1_stale = f1, is_stale
        self.rows.setColumnHidden(_F1, not f1)
        for row, choice in enumerate(self.choices):
            item = self.rows.topLevelItem(row)
            item.setText(_F1, f"{f1[choice.name]:.2f}" if choice.name in f1 else "–")
            item.setData(_F1, Qt.ItemDataRole.ForegroundRole, QColor("grey") if is_stale else None)

    def _new_row(self, index: int) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.rows, [DIGITS[index : index + 1]])
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        for column in (_POLYGONS, _F1):
            item.setTextAlignment(column, Qt.AlignmentFlag.AlignCenter)
        return item

    def _open_menu(self, point: QPoint) -> None:
        chosen = self.current
        if chosen is None:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction(tr("Rename"), self._rename)
        menu.addAction(tr("Colour…"), self._recolour)
        merges = menu.addMenu(tr("Merge into"))
        merges.setEnabled(len(self.choices) > 1)
        for other in self.choices:
            if other != chosen:
                text = other.name.replace("&", "&&")  # one alone would mark a shortcut
                merge = partial(self.merged.emit, chosen, other)
                merges.addAction(_swatch(other.colour), text, merge)
        menu.addAction(tr("Remove"), partial(self.removed.emit, chosen))
        menu.popup(self.rows.viewport().mapToGlobal(point))

    def _pick(self) -> None:
        if QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            self.picked.emit()

    def _on_double_click(self, _: object, column: int) -> None:
        if self.is_picking:
            self._pick()
        elif column == _KEY:
            self._recolour()
        else:
            self._rename()

    def _rename(self) -> None:
        self.rows.editItem(self.rows.currentItem(), _NAME)

    def _on_typed(self) -> None:
        for row, choice in enumerate(self.choices):
            typed = self.rows.topLevelItem(row).text(_NAME)
            if typed != choice.name:
                self.renamed.emit(choice, typed)
                return

    def _recolour(self) -> None:
        if chosen := self.current:
            colour = QgsColorDialog.getColor(QColor(chosen.colour), self, chosen.name)
            if colour.isValid():
                self.recoloured.emit(chosen, colour.name())


def _swatch(colour: str) -> QIcon:
    square = QPixmap(_SWATCH, _SWATCH)
    square.fill(QColor(colour))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)  # or the highlight would tint it
    return icon
