"""Steps that the tutorials share. They run inside QGIS desktop, and save pictures."""

from pathlib import Path

from qgis.core import QgsFeature, QgsProject
from qgis.gui import QgsProcessingToolboxTreeView
from qgis.PyQt.QtCore import QModelIndex, Qt, QUrl
from qgis.PyQt.QtWebKitWidgets import QWebView
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface

from tests.desktop import hands
from tests.desktop.driver import here, open_dialog, pause, press_run, wait_until
from tests.desktop.panel import open_panel, settle


def shoot(widget, name):
    pause(0.3)
    widget.grab().save(f"{name}.png")


def shoot_window(name, layer, toolbox=False):
    window, canvas = iface.mainWindow(), iface.mapCanvas()
    shown = {"Layers", *(["ProcessingToolbox"] if toolbox else [])}
    for dock in window.findChildren(QDockWidget):
        dock.setVisible(dock.objectName() in shown)
    iface.messageBar().clearWidgets()
    pause(0.3)
    if toolbox:
        filter_toolbox()
    canvas.setDestinationCrs(layer.crs())
    canvas.setExtent(layer.extent().buffered(0.02 * layer.extent().height()))
    canvas.refresh()
    pause(0.5)
    wait_until(lambda: not canvas.isDrawing())
    shoot(window, name)


def shoot_dialog(name, algorithm, height=520, **parameters):
    """Runs it too."""
    dialog = open_dialog(algorithm, **parameters)
    dialog.resize(860, height)
    shoot(dialog, name)
    layers, results = press_run(dialog), dialog.results()
    dialog.close()
    return layers, results


def shoot_report(name, path, height):
    view = QWebView()
    view.page().mainFrame().setScrollBarPolicy(
        Qt.Orientation.Vertical, Qt.ScrollBarPolicy.ScrollBarAlwaysOff
    )
    view.resize(940, height)
    view.show()
    view.load(QUrl.fromLocalFile(path))
    pause(0.5)
    shoot(view, name)


def node_of(layer):
    return QgsProject.instance().layerTreeRoot().findLayer(layer)


def filter_toolbox():
    tree = iface.mainWindow().findChild(QgsProcessingToolboxTreeView)
    tree.setFilterString("qsvm")
    tree.setRowHidden(0, QModelIndex(), tree.model().rowCount() > 1)  # "Recently used"


def begin_in_panel(project_file, classes):
    """Saves the project, opens the live panel, and types the classes."""
    for dock in iface.mainWindow().findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")
    QgsProject.instance().write(here(project_file))
    open_panel()
    hands.click("qsvmNewClass")
    for name in classes:
        hands.type_line(name)
    iface.messageBar().clearWidgets()


def add_polygon(layer, label, shape):
    """Quicker than drawing it with the mouse."""
    feature = QgsFeature(layer.fields())
    feature["class"] = label
    feature.setGeometry(shape)
    layer.addFeature(feature)


def report_as_pdf(name):
    hands.click("qsvmReport")
    wait_until(Path(name).exists)
    settle()
