"""The panel's widgets and their layout. The other modules make them work."""

from enum import IntEnum
from typing import Any

from qgis.core import QgsApplication, QgsFieldProxyModel
from qgis.gui import QgsDockWidget, QgsFieldComboBox, QgsMapLayerComboBox, QgsScrollArea
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QPalette
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QTabBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.panel.widgets.charts import Signatures, TrendChart
from qsvm_qgis.panel.widgets.classtable import ClassTable

TOLERANCE_STEPS = 10  # of the slider, to the usual difference between neighbouring pixels
_TOLERANCES = (5, 60)  # in those steps
_BRUSH_WIDTHS = (3, 100)  # in the screen's pixels
_STATUS_LINES = 4  # a longer message scrolls, so that no other widget moves


class Tab(IntEnum):
    DRAW, CHECK, FIX, MAP, SETTINGS = range(5)


class Dock(QgsDockWidget):
    """Each tab shows a dozen controls at most."""

    def __init__(self) -> None:
        super().__init__(tr("QSVM"))
        self.setObjectName("qsvmPanel")
        self.tabs = QTabBar(objectName="qsvmTabs", usesScrollButtons=False, drawBase=False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for tab in Tab:
            self.tabs.addTab(tr(tab.name.capitalize()))
        self.classes = ClassTable()
        self.live = QCheckBox(tr("Live map"), objectName="qsvmLivePreview")
        self.live.setToolTip(tr("Retrain and redraw after each edit. Hold H to see the image."))
        self.view = QPushButton(tr("View…"), objectName="qsvmView")
        self.view_menu = QMenu(self.view)
        self.view.clicked.connect(
            lambda: self.view_menu.popup(self.view.mapToGlobal(self.view.rect().bottomLeft()))
        )
        self.unsure = self.view_menu.addAction(tr("Unsure pixels") + "\tU")
        self.unsure.setCheckable(True)
        self.view_menu.addSeparator()
        self.status, self.unsaved = _label("qsvmStatus"), _label("qsvmUnsaved")
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._make_drawing()
        self._make_checking()
        self._make_mapping()
        self._make_settings()
        self.body = QWidget()
        self._tabs_of: dict[QWidget, set[Tab]] = {}
        self._lay_out()
        self.setWidget(_scrolling(self.body))
        margins = self.body.layout().contentsMargins()
        self.setMinimumWidth(self.tabs.sizeHint().width() + margins.left() + margins.right())
        for line in (self.classes.name, self.bands, self.mask_values):
            palette = QPalette()  # QGIS's dark theme would leave a placeholder black
            palette.setColor(QPalette.ColorRole.PlaceholderText, Qt.GlobalColor.gray)
            line.setPalette(palette)
        self.tabs.currentChanged.connect(self._show_tab)
        self._show_tab()

    @property
    def tab(self) -> Tab:
        return Tab(self.tabs.currentIndex())

    @property
    def is_open(self) -> bool:
        """True also while it is behind another panel's tab."""
        return bool(self.toggleViewAction().isChecked())

    @property
    def is_live(self) -> bool:
        return self.is_open and self.live.isChecked()

    def _make_drawing(self) -> None:
        tip = "Click the corners, and right-click to finish. Number keys choose the class."
        self.draw = _tool("qsvmDrawPolygon", "Polygon", "mActionCapturePolygon", tip)
        tip = "Drag to paint the chosen class."
        self.brush = _tool("qsvmBrush", "Brush", "propertyicons/symbology", tip)
        tip = "One click labels the similar pixels around it. Number keys choose the class."
        self.grow = _tool("qsvmGrowRegion", "Grow", "mActionSelectFreehand", tip)
        tip = "Drag to rub out what was drawn."
        self.eraser = _tool("qsvmEraser", "Eraser", "mActionDeletePart", tip)
        self.tools = (self.draw, self.brush, self.grow, self.eraser)
        tip = "Move it right, and Grow also takes less similar pixels"
        self.tolerance = _slider("qsvmTolerance", _TOLERANCES, tip)
        self.brush_width = _slider("qsvmBrushWidth", _BRUSH_WIDTHS, "Its width on the screen")
        self._tolerance_row = _row(QLabel(tr("Tolerance")), self.tolerance)
        self._width_row = _row(QLabel(tr("Size")), self.brush_width)
        for tool in self.tools:
            tool.toggled.connect(self._show_slider)
        tip = "Go to the place where a label would help most (N)"
        self.next_place = _button("qsvmNextPlace", "Next place", tip)
        self.network = _button(
            "qsvmFetchNetwork",
            "Download the network for texture",
            "Texture tells a roof from a road. This fetches DINOv2 (88 MB) from the Hugging Face "
            "hub, and ONNX Runtime with pip, into your QGIS profile.",
        )
        self.network.hide()
        self.only = _shrinkable(QComboBox(), "qsvmFixOnly")
        self.only.setToolTip(tr("What the chosen class replaces, inside what you draw"))
        tip = "Each class's mean. The dashed line is the pixel under the pointer."
        self.signatures = Signatures(minimumHeight=80, toolTip=tr(tip))

    def _make_checking(self) -> None:
        tip = "Label random places with the map hidden, to measure its accuracy"
        self.check = _button("qsvmCheckMap", "Check the map", tip)
        self.check.setCheckable(True)
        self.accuracy, self.trend = _label("qsvmAccuracy"), TrendChart()
        self.trend.setFixedWidth(60)
        self.accuracy.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.remarks = _label("qsvmRemarks")
        self.remarks.setTextFormat(Qt.TextFormat.RichText)
        self.remarks.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.points = _layer_box("qsvmPoints")
        self.points.setAllowEmptyLayer(True, tr("New points"))
        self.points.setToolTip(tr("Points from Check the map, or from Create validation points"))
        self.doubtful_title = QLabel()
        tip = "Polygons whose spectra lie among those of another class. Click one to see it."
        self.doubtful = QListWidget(objectName="qsvmDoubtful", minimumHeight=1, toolTip=tr(tip))
        self.doubtful.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def _make_mapping(self) -> None:
        tip = "Save the live map of the whole raster as a file"
        self.map_scene = _button("qsvmMapScene", "Map the whole scene", tip)
        tip = "The map, its hectares, its accuracy and its methods"
        self.report = _button("qsvmReport", "Report as PDF", tip)
        tip = "Open Train classifier, filled in"
        self.trainer = _button("qsvmOpenTrainer", "More options…", tip)

    def _make_settings(self) -> None:
        self.raster = _layer_box("qsvmRaster")
        self.samples = _layer_box("qsvmSamples")
        self.field = _shrinkable(QgsFieldComboBox(), "qsvmField")
        self.field.setAllowEmptyFieldName(True)
        self.field.setFilters(QgsFieldProxyModel.Filter.String | QgsFieldProxyModel.Filter.Numeric)
        tip = "Make a new layer of polygons"
        self.new_layer = _tool("qsvmNewLayer", "", "mActionNewGeoPackageLayer", tip)
        self.smoothing = QComboBox(objectName="qsvmSmoothing")
        self.texture = QComboBox(objectName="qsvmTexture")
        self.bands = QLineEdit(objectName="qsvmBands", placeholderText=tr("Automatic"))
        self.mask_layer = _layer_box("qsvmMask")
        self.mask_values = QLineEdit(objectName="qsvmMaskValues", placeholderText=tr("Automatic"))
        self.mask_invert = QCheckBox(tr("Invert the mask"), objectName="qsvmMaskInvert")
        self.balance = QCheckBox(tr("Balance the classes"), objectName="qsvmBalance")

    def _settings_form(self) -> QWidget:
        page = QWidget()
        form = QFormLayout(page)
        form.setContentsMargins(0, 4, 0, 4)
        for label, widget in (
            ("Raster", self.raster),
            ("Samples", _row(self.samples, self.new_layer)),
            ("Class field", self.field),
            ("Smoothing", self.smoothing),
            ("Texture", self.texture),
            ("Bands", self.bands),
            ("Mask", self.mask_layer),
            ("Mask values", self.mask_values),
            ("", self.mask_invert),
            ("", self.balance),
        ):
            form.addRow(tr(label), widget)
        return page

    def _lay_out(self) -> None:
        status = _scrolling(self.status)
        status.setFixedHeight(_STATUS_LINES * self.fontMetrics().lineSpacing() + 2)
        every, working, drawing = set(Tab), set(Tab) - {Tab.SETTINGS}, {Tab.DRAW, Tab.FIX}
        sliders = _row(self._tolerance_row, self._width_row)
        sliders.setMinimumHeight(self._width_row.sizeHint().height())
        # The button takes the chart's room, so that nothing moves under the pointer when it comes.
        chart = QWidget()
        column = QVBoxLayout(chart)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.network)
        column.addWidget(self.signatures, 1)
        layout = QVBoxLayout(self.body)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.setSpacing(4)
        layout.addWidget(self.tabs)
        for widget, tabs, stretch in (
            (self._settings_form(), {Tab.SETTINGS}, 0),
            (self.classes, working, 6),
            (_row(self.live, self.view, self.next_place), working, 0),
            (_row(*self.tools), drawing, 0),
            (sliders, drawing, 0),
            (_row(QLabel(tr("Replace")), self.only, wide=1), {Tab.FIX}, 0),
            (_row(self.check, self.points, wide=1), {Tab.CHECK}, 0),
            (self.map_scene, {Tab.MAP}, 0),
            (_row(self.report, self.trainer), {Tab.MAP}, 0),
            (status, every, 0),
            (_row(self.accuracy, self.trend, wide=0), every, 0),
            (chart, {Tab.DRAW}, 5),
            (_scrolling(self.remarks), {Tab.CHECK}, 4),
            (self.doubtful_title, {Tab.CHECK}, 0),
            (self.doubtful, {Tab.CHECK}, 2),
            (QWidget(), {Tab.FIX, Tab.MAP, Tab.SETTINGS}, 5),
        ):
            if stretch:  # its share of the height, whatever its content would like
                widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            layout.addWidget(widget, stretch)
            self._tabs_of[widget] = tabs
        self._tabs_of[self.next_place] = {Tab.DRAW}
        layout.addWidget(self.unsaved)
        self._show_slider()

    def _show_tab(self) -> None:
        for widget, tabs in self._tabs_of.items():
            widget.setVisible(self.tab in tabs)

    def _show_slider(self) -> None:
        self._tolerance_row.setVisible(self.grow.isChecked())
        self._width_row.setVisible(self.brush.isChecked() or self.eraser.isChecked())


def _scrolling(widget: QWidget) -> QWidget:
    scroller = QgsScrollArea()
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setVerticalOnly(True)
    scroller.setWidget(widget)
    return scroller


def _layer_box(name: str) -> QgsMapLayerComboBox:
    """Its `ChosenLayer` decides which layers it lists."""
    box = QgsMapLayerComboBox()
    box.setAllowEmptyLayer(True)
    box.setLayer(None)
    return _shrinkable(box, name)


def _shrinkable(box: Any, name: str) -> Any:
    """A long name must not widen the panel."""
    box.setObjectName(name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(4)
    return box


def _button(name: str, text: str, tip: str) -> QPushButton:
    return QPushButton(tr(text), objectName=name, toolTip=tr(tip))


def _tool(name: str, text: str, icon: str, tip: str) -> QToolButton:
    button = QToolButton(objectName=name, text=tr(text), toolTip=tr(tip), checkable=bool(text))
    button.setIcon(QgsApplication.getThemeIcon(f"/{icon}.svg"))
    if text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    return button


def _slider(name: str, span: tuple[int, int], tip: str) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal, objectName=name, toolTip=tr(tip))
    slider.setRange(*span)
    return slider


def _label(name: str) -> QLabel:
    """Plain text, since it shows names that users typed."""
    label = QLabel(objectName=name, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def _row(*widgets: QWidget, wide: int | None = None) -> QWidget:
    """The widget at `wide` takes the spare room."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for position, widget in enumerate(widgets):
        layout.addWidget(widget, int(position == wide))
    return row
