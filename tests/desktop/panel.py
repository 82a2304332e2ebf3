"""Looking at the live panel from inside QGIS desktop."""

import numpy as np
from qgis.core import QgsProject
from qgis.utils import iface, plugins

from tests.desktop.driver import pause, wait_until
from tests.desktop.hands import click, focus, widget


def panel():
    return plugins["qsvm_qgis"].panel


def open_panel():
    """By its toolbar button."""
    focus(iface.mainWindow())
    click(iface.pluginToolBar().widgetForAction(widget("qsvmShowPanel")))
    wait_until(lambda: panel() is not None)
    settle()


def settle():
    """Until the panel has no more to do, and the canvas shows it."""
    pause(0.02)
    wait_until(lambda: not panel().is_busy)
    pause(0.02)
    wait_until(lambda: not iface.mapCanvas().isDrawing())


def live_map():
    return next(iter(QgsProject.instance().mapLayersByName("Live map")), None)


def live_source():
    return (layer := live_map()) and layer.source()


def until_redrawn(earlier):
    """Until the live map has another picture than the source `earlier`."""
    wait_until(lambda: live_source() != earlier, 0.005)


def codes_of(layer, like):
    """A map's pixels on the grid of the layer `like`."""
    block = layer.dataProvider().block(1, like.extent(), like.width(), like.height())
    return np.frombuffer(bytes(block.data()), np.uint8)


def class_rows():
    rows = widget("qsvmClasses")
    return [
        [rows.topLevelItem(row).text(n) for n in (1, 2, 3) if not rows.isColumnHidden(n)]
        for row in range(rows.topLevelItemCount())
    ]


def status():
    return widget("qsvmStatus").text()


def map_the_scene():
    """By one click. Returns the new layer."""
    before = set(QgsProject.instance().mapLayers())
    click("qsvmMapScene")
    wait_until(lambda: set(QgsProject.instance().mapLayers()) - before)
    settle()
    [new] = set(QgsProject.instance().mapLayers()) - before
    iface.messageBar().clearWidgets()
    return QgsProject.instance().mapLayer(new)


def layer_names():
    return [node.name() for node in QgsProject.instance().layerTreeRoot().findLayers()]
