"""The panel's widgets and their layout. `controller` makes them work."""

from typing import Any

from qgis.core import Qgis, QgsApplication, QgsFieldProxyModel
from qgis.gui import QgsDockWidget, QgsFieldComboBox, QgsMapLayerComboBox, QgsScrollArea
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QPushButton,
    QSizePolicy,
    QSlider,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.panel.charts import Signatures, TrendChart
from qsvm_qgis.panel.classtable import ClassTable

# The slider's range, in tenths of the usual difference between neighbouring pixels.
_TOLERANCES = (5, 60)
_STATUS_LINES = 3  # room for any usual message, so that the widgets under it do not jump


class Dock(QgsDockWidget):
    def __init__(self) -> None:
        super().__init__(tr("QSVM"))
        self.setObjectName("qsvmPanel")
        self.raster = _layer_box("qsvmRaster", Qgis.LayerFilter.RasterLayer)
        self.samples = _layer_box("qsvmSamples", Qgis.LayerFilter.PolygonLayer)
        self.field = _shrinkable(QgsFieldComboBox(), "qsvmField")
        self.field.setFilters(QgsFieldProxyModel.Filter.String | QgsFieldProxyModel.Filter.Numeric)
        self.field.setAllowEmptyFieldName(True)
        self.field.setToolTip(tr("The field that holds each polygon's class"))
        self.new_layer = _tool(
            "qsvmNewLayer", "", "mActionNewGeoPackageLayer", "Make a new layer of polygons"
        )
        self.classes = ClassTable()

        self.draw = _tool(
            "qsvmDrawPolygon",
            "Polygon",
            "mActionCapturePolygon",
            "Click the corners, and right-click to finish. Number keys choose the class.",
        )
        self.grow = _tool(
            "qsvmGrowRegion",
            "Grow",
            "mActionSelectFreehand",
            "One click labels the like pixels around it. Number keys choose the class.",
        )
        self.tolerance = QSlider(Qt.Orientation.Horizontal, objectName="qsvmTolerance")
        self.tolerance.setRange(*_TOLERANCES)
        self.tolerance.setToolTip(tr("Tolerance of Grow: further right takes in less alike pixels"))

        self.live = QCheckBox(tr("Live map"), objectName="qsvmLivePreview")
        self.live.setToolTip(tr("Retrain and redraw after each edit. Hold H to see the image."))
        self.unsure = QCheckBox(tr("Unsure"), objectName="qsvmShowUnsure")
        self.unsure.setToolTip(tr("Mark the pixels of which the model is unsure (U)"))
        self.next_place = QPushButton(tr("Next place"), objectName="qsvmNextPlace")
        self.next_place.setToolTip(tr("Go to the place whose label would teach the most (N)"))

        self.status = _label("qsvmStatus")
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.status.setMinimumHeight(_STATUS_LINES * self.fontMetrics().lineSpacing())
        self.accuracy, self.trend = _label("qsvmAccuracy"), TrendChart()
        self.accuracy.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.remarks = _label("qsvmRemarks")
        self.remarks.setTextFormat(Qt.TextFormat.RichText)
        self.remarks.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.points = _layer_box("qsvmPoints", Qgis.LayerFilter.PointLayer)
        self.points.setAllowEmptyLayer(True, tr("New points"))
        self.points.setToolTip(tr("Those of Check the map, or of Create validation points"))
        self.accuracy_tab = self._accuracy_tab()
        self.signatures = Signatures()
        self.doubtful = QListWidget(objectName="qsvmDoubtful", minimumHeight=1)
        self.doubtful.setToolTip(
            tr("Polygons whose spectra lie among those of another class. Click one to see it.")
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(self.signatures, tr("Signatures"))
        self.tabs.addTab(self.doubtful, tr("Doubtful"))
        self.check = QPushButton(tr("Check the map"), objectName="qsvmCheckMap", checkable=True)
        self.check.setToolTip(
            tr("Label random places with the map hidden, to measure its accuracy")
        )
        self.map_scene = QPushButton(tr("Map the whole scene…"), objectName="qsvmMapScene")

        self.body = QWidget()
        self._lay_out()
        self.setWidget(_scrolling(self.body))

    def show_accuracy_tab(self, is_shown: bool) -> None:
        index = self.tabs.indexOf(self.accuracy_tab)
        if is_shown and index < 0:
            self.tabs.insertTab(0, self.accuracy_tab, tr("Accuracy"))
        elif not is_shown and index >= 0:
            self.tabs.removeTab(index)

    def _accuracy_tab(self) -> QWidget:
        tab, source = QWidget(), _row(QLabel(tr("Points")), self.points)
        source.setStretch(1, 1)
        layout = QVBoxLayout(tab)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.addWidget(self.remarks, 1)
        layout.addLayout(source)
        return _scrolling(tab)

    def _lay_out(self) -> None:
        sources = QGridLayout()
        sources.addWidget(QLabel(tr("Raster")), 0, 0)
        sources.addWidget(self.raster, 0, 1, 1, 3)
        sources.addWidget(QLabel(tr("Polygons")), 1, 0)
        for column, widget in enumerate((self.samples, self.field, self.new_layer), 1):
            sources.addWidget(widget, 1, column)
        sources.setColumnStretch(1, 3)
        sources.setColumnStretch(2, 2)
        layout = QVBoxLayout(self.body)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.setSpacing(4)
        layout.addLayout(sources)
        layout.addWidget(self.classes, 3)
        layout.addLayout(_row(self.draw, self.grow, self.tolerance))
        layout.addLayout(_row(self.live, self.unsure, self.next_place))
        layout.addWidget(self.status)
        figure = _row(self.accuracy, self.trend)
        figure.setStretch(0, 1)
        layout.addLayout(figure)
        # Its share of the height, whatever its list would like.
        self.tabs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.tabs.setMinimumHeight(
            self.tabs.tabBar().sizeHint().height() + self.signatures.minimumHeight()
        )
        layout.addWidget(self.tabs, 3)
        layout.addLayout(_row(self.check, self.map_scene))


def _scrolling(widget: QWidget) -> QWidget:
    scroller = QgsScrollArea()
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setVerticalOnly(True)
    scroller.setWidget(widget)
    return scroller


def _layer_box(name: str, kind: Qgis.LayerFilter) -> QgsMapLayerComboBox:
    box = QgsMapLayerComboBox()
    box.setFilters(kind)
    box.setAllowEmptyLayer(True)
    box.setLayer(None)
    return _shrinkable(box, name)


def _shrinkable(box: Any, name: str) -> Any:
    """A long name must not widen the panel."""
    box.setObjectName(name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(4)
    return box


def _tool(name: str, text: str, icon: str, tip: str) -> QToolButton:
    button = QToolButton(objectName=name, text=tr(text), toolTip=tr(tip), checkable=bool(text))
    button.setIcon(QgsApplication.getThemeIcon(f"/{icon}.svg"))
    if text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


def _label(name: str) -> QLabel:
    """Plain text, since it shows names that users typed."""
    label = QLabel(objectName=name, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
