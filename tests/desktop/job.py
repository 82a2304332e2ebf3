"""A real orthophoto from nothing to the client's PDF, through the panel alone."""

import re
import sys

import numpy as np
from osgeo import gdal
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QSlider,
    QTabBar,
    QWidget,
)
from qgis.utils import iface
from scipy.ndimage import distance_transform_edt

from tests.desktop import hands
from tests.desktop.driver import here, wait_until
from tests.desktop.hands import click, press, widget
from tests.desktop.panel import codes_of, live_map, map_the_scene, open_panel, panel, settle, status

NAMES = (
    "roofs of tile, slate or sheet metal, with their terraces",
    "道路と駐車場",
    "trees",
    "grass",
)
POINTS = 20
TABS = ("Draw", "Check", "Fix", "Map", "Settings")
canvas, project = iface.mapCanvas(), QgsProject.instance()

with gdal.Open(here("truth.tif")) as dataset:
    TRUTH, GRID = dataset.ReadAsArray(), dataset.GetGeoTransform()
_codes, _sizes = np.unique(TRUTH[TRUTH > 0], return_counts=True)
CODES = _codes[np.argsort(-_sizes)][: len(NAMES)].tolist()  # the names are only for show


def at(column, row):
    return gdal.ApplyGeoTransform(GRID, float(column), float(row))


def heart_of(code, half):
    """(column, row): the place deepest inside a cover, in the upper or the lower half."""
    rows = np.arange(len(TRUTH))[:, None] * 2 // len(TRUTH) == half
    depth = distance_transform_edt(np.pad((code == TRUTH) & rows, 1))[1:-1, 1:-1]
    return np.unravel_index(depth.argmax(), depth.shape)[::-1]


def draw_box(column, row, reach):
    corners = ((-1, -1), (1, -1), (1, 1), (-1, 1))
    hands.click_corners(at(column + x * reach, row + y * reach) for x, y in corners)
    hands.finish_polygon()


def areas():
    """Of the active layer's features in their order, in the screen's pixels."""
    features = sorted(iface.activeLayer().getFeatures(), key=lambda feature: feature.id())
    return [feature.geometry().area() / canvas.mapUnitsPerPixel() ** 2 for feature in features]


def previewed():
    settle()
    return codes_of(live_map(), widget("qsvmRaster").currentLayer()).reshape(TRUTH.shape)


def brightness():
    """Once the canvas has been drawn anew, which QGIS puts off after a change of its size."""
    drawn = []
    link = canvas.mapCanvasRefreshed.connect(lambda: drawn.append(True))
    canvas.stopRendering()
    canvas.redrawAllLayers()
    wait_until(lambda: drawn and not canvas.isDrawing())
    canvas.disconnect(link)
    picture = canvas.grab().toImage().scaled(20, 20)
    return np.median([picture.pixelColor(x, y).valueF() for x in range(6, 14) for y in range(20)])


def composites():
    scene = iface.addRasterLayer(here("amazon.tif"), "amazon")
    wait_until(lambda: canvas.layers() == [scene])
    canvas.setExtent(scene.extent())
    seen = {"before": (scene.renderer().usesBands(), brightness())}
    open_panel()
    sys.modules["qsvm_qgis.jobs.live.session"].IDLE_SECONDS = 0.2
    for name in ("opened", "Infrared", "Short-wave"):
        if name != "opened":
            click("qsvmView")
            hands.click_menu(name)
        settle()
        seen[name] = (scene.renderer().usesBands(), brightness())
    iface.newProject(False)
    return seen


def draw():
    scene = iface.addRasterLayer(here("scene.tif"), "town")
    project.setCrs(scene.crs())
    hands.focus(iface.mainWindow())
    settle()
    for name in NAMES:
        widget("qsvmNewClass").setText(name)  # xdotool's typing of other scripts is unreliable
        click("qsvmNewClass")
        press("Return")
        wait_until(lambda: not widget("qsvmNewClass").text())
    canvas.setExtent(scene.extent())
    click("qsvmDrawPolygon")
    for key, code in enumerate(CODES, 1):
        press(key)
        draw_box(*heart_of(code, 0), 6)
    settle()
    seen = {"offers network": widget("qsvmFetchNetwork").isVisible()}
    return seen | {"styles": scene.styleManager().styles(), "classes": len(np.unique(previewed()))}


def brush_and_erase():
    click("qsvmBrush")
    for key, code in enumerate(CODES, 1):
        press(key)
        column, row = heart_of(code, 1)
        hands.drag([at(column - 8, row), at(column, row), at(column + 8, row)])
    length = 16 * GRID[1] / canvas.mapUnitsPerPixel()
    seen = {"length": length, "width": widget("qsvmBrushWidth").value(), "painted": areas()[4:]}
    press("1")
    hands.drag([at(column, row)])
    seen["painted over"] = areas()[7:]
    press("ctrl+z")
    click("qsvmEraser")
    hands.drag([at(column, row - 12), at(column, row + 12)])
    seen["erased"] = areas()[7:]
    press("ctrl+z")
    settle()
    return {**seen, "undone": areas()[4:]}


def check():
    click("qsvmCheckMap")
    labelled = 0
    while labelled < POINTS:
        wait_until(lambda: "square" in status(), 0.005)
        column, row = map(int, gdal.ApplyGeoTransform(gdal.InvGeoTransform(GRID), *canvas.center()))
        labelled += TRUTH[row, column] in CODES
        press(1 + CODES.index(TRUTH[row, column]) if TRUTH[row, column] in CODES else "n")
    press("Escape")
    settle()
    return {"accuracy": widget("qsvmAccuracy").text()}


def fix():
    before, model = previewed(), panel().session.trained
    code_of = {entry.label: int(entry.value) for entry in live_map().renderer().classes()}
    hands.open_tab("Fix")
    click("qsvmDrawPolygon")
    press("3")
    draw_box(130, 130, 100)
    area, inside = previewed(), np.zeros(TRUTH.shape, bool)
    inside[32:228, 32:228] = True
    seen = {"area": bool((area[inside] == code_of[NAMES[2]]).all())}
    inside[28:232, 28:232] = True
    seen["beside"] = int((area != before)[~inside].sum())
    hands.choose("qsvmFixOnly", f"only {NAMES[0]}")
    hands.click_row(widget("qsvmClasses"), 1, 1)
    draw_box(380, 380, 100)
    changed = previewed() != area
    seen["changed"] = [np.unique(codes[changed]).tolist() for codes in (area, previewed())]
    seen["codes"] = [[code_of[name]] for name in NAMES[:2]]
    press("ctrl+z")
    seen["undone"] = bool((previewed() == area).all())
    press("ctrl+shift+z")
    seen["redone"] = bool(((previewed() != area) == changed).all())
    seen["retrained"] = panel().session.trained is not model
    table = panel().dock.classes
    table.renamed.emit(table.choices[2], "wood")
    kept = previewed()[32:228, 32:228]
    [wood] = [entry.value for entry in live_map().renderer().classes() if entry.label == "wood"]
    return {**seen, "kept": bool((kept == wood).all())}


def fit():
    """For each tab, with a tool in hand: the controls on show, and whether any is cut off."""
    seen, body = {}, panel().dock.body
    kinds = (QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QSlider, QTabBar)
    for theme in ("default", "Night Mapping"):
        if theme != "default":
            QgsApplication.setUITheme(theme)
        for tab in TABS:
            hands.open_tab(tab)
            if tab in ("Draw", "Fix"):
                click("qsvmBrush")
            settle()
            controls = [
                one
                for one in body.findChildren(QWidget)
                if one.isVisible() and isinstance(one, kinds) and not isinstance(one, QHeaderView)
            ]
            is_whole = all(one.visibleRegion().boundingRect() == one.rect() for one in controls)
            size = iface.mainWindow().size()
            seen[f"{theme} {tab}"] = (len(controls), is_whole, size.width(), size.height())
    return seen


def deliver():
    preview, finished = previewed(), map_the_scene()
    seen = {"alike": np.mean(preview.ravel() == codes_of(finished, finished))}
    seen["accuracy"] = widget("qsvmAccuracy").text()
    click("qsvmReport")
    wait_until(lambda: iface.messageBar().currentItem())
    settle()
    seen["pdf"] = QUrl(
        re.search(r'href="(.*?)"', iface.messageBar().currentItem().text())[1]
    ).path()
    project.write(here("town.qgz"))
    layers = [layer for layer in project.mapLayers().values() if layer != live_map()]
    seen["files"] = [layer.source().partition("|")[0] for layer in layers if layer.isValid()]
    seen |= {"folder": here("."), "legend": len(finished.renderer().classes())}
    click("qsvmBrush")
    return {**seen, "covers": project.layerTreeRoot().findLayer(finished).isVisible()}


def recover():
    """A new project is offered the files that the first save left in the profile."""
    iface.newProject(False)
    iface.messageBar().clearWidgets()
    iface.addRasterLayer(here("scene.tif"), "town")
    wait_until(lambda: iface.messageBar().currentItem())
    settle()
    iface.messageBar().findChild(QAbstractButton, "qsvmBringBack").click()
    settle()
    return {"accuracy": widget("qsvmAccuracy").text()}


STEPS = (composites, draw, brush_and_erase, check, fix, deliver, recover, fit)
