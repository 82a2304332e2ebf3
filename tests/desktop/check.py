"""Check the map, by mouse and keyboard, until QGIS is killed. Each step returns what was seen."""

import sys

import numpy as np
import processing
from qgis.core import QgsFeature, QgsGeometry, QgsProject
from qgis.gui import QgsProcessingAlgorithmDialogBase
from qgis.utils import iface

from tests.desktop import hands
from tests.desktop.driver import here, press_run, wait_until
from tests.desktop.hands import click, press, widget
from tests.desktop.live import at, draw_square
from tests.desktop.panel import class_rows, open_panel, panel, settle, status
from tests.desktop.scenes import FIELD_SIDE, FIELDS
from tests.helpers.files import NORTH, PIXEL, WEST, box

POINTS = 36
canvas, project = iface.mapCanvas(), QgsProject.instance()


def draw(name):
    """A polygon in each of three fields of a cover."""
    layer = widget("qsvmSamples").currentLayer()
    layer.startEditing()
    for row, column in FIELD_SIDE * np.argwhere(np.array(FIELDS) == name)[:3]:
        feature = QgsFeature(layer.fields())
        feature["class"] = name
        feature.setGeometry(QgsGeometry.fromWkt(box(column + 12, row + 12, 4, 4)))
        layer.addFeature(feature)


def cover_on_show():
    wait_until(lambda: "square" in status(), 0.005)
    centre = canvas.center()
    row, column = (NORTH - centre.y()) / PIXEL, (centre.x() - WEST) / PIXEL
    return FIELDS[int(row // FIELD_SIDE)][int(column // FIELD_SIDE)]


def answer():
    """With the true cover, which is typed if it is not listed."""
    cover, names = cover_on_show(), [row[0] for row in class_rows()]
    if cover in names:
        press(1 + names.index(cover))
    else:
        click("qsvmNewClass")
        hands.type_line(cover)
    return cover


def labels():
    features = widget("qsvmPoints").currentLayer().getFeatures()
    return [feature["reference"] for feature in features if feature["reference"]]


def visible():
    return [layer.name() for layer in project.layerTreeRoot().checkedLayers()]


def texts():
    return {
        "accuracy": widget("qsvmAccuracy").text(),
        "remarks": widget("qsvmRemarks").text(),
        "status": status(),
        "rows": class_rows(),
    }


def two_covers_of_three():
    scene = iface.addRasterLayer(here("fields.tif"), "fields")
    open_panel()
    sys.modules["qsvm_qgis.jobs.live.session"].IDLE_SECONDS = 0.2
    click("qsvmNewClass")
    for name in ("forest", "water"):
        hands.type_line(name)
        draw(name)
    canvas.setExtent(scene.extent())
    settle()


def label_skip_and_undo():
    seen = {"view": canvas.extent().toString(0)}
    click("qsvmCheckMap")
    cover_on_show()
    first = canvas.center()
    seen["visible"] = visible()
    press("1")
    second = canvas.center()
    press("n")
    seen["moved"] = len({place.toString() for place in (first, second, canvas.center())})
    seen["labelled"] = labels()
    press("BackSpace")
    seen["back"] = [canvas.center() == second, labels()]
    press("ctrl+z")
    seen["further back"] = [canvas.center() == first, labels()]
    for _ in range(2):  # quickly enough to be a double click
        hands.click_row(widget("qsvmClasses"), 1, 1)
    seen["clicked"] = labels()
    press("ctrl+z", "ctrl+z")
    hands.send("keydown", "1", "sleep", 1.2, "keyup", "1")  # X repeats it after 0.66 s
    seen["held"] = labels()
    click("qsvmNewClass")
    hands.type_line("frest")
    press("ctrl+z", "ctrl+z")
    seen["classes"] = [row[0] for row in class_rows()]
    return {**seen, "polygons": widget("qsvmSamples").currentLayer().featureCount()}


def check():
    press("n")
    seen = {"covers": [answer() for _ in range(POINTS)], "during": texts()}
    press("Escape")
    settle()
    return {**seen, **texts(), "visible": visible(), "view": canvas.extent().toString(0)}


def map_the_whole_scene():
    height = panel().dock.height()
    click("qsvmOpenTrainer")
    wait_until(lambda: iface.mainWindow().findChild(QgsProcessingAlgorithmDialogBase))
    dialog = iface.mainWindow().findChild(QgsProcessingAlgorithmDialogBase)
    [finished], trained = press_run(dialog), dialog.results()
    dialog.close()
    panel().show()
    settle()
    squeezed = panel().dock.height() / height
    given = {"INPUT": finished, "SAMPLES": widget("qsvmPoints").currentLayer()}
    assessed = processing.run("qsvm:assessaccuracy", {**given, "OUTPUT_REPORT": here("a.html")})
    hands.focus(iface.mainWindow())
    click("qsvmCheckMap")
    seen = {"visible": visible(), "trained": trained, "assessed": assessed["OVERALL_ACCURACY"]}
    press("Escape")
    project.removeMapLayer(finished)
    settle()
    return {**seen, "height": squeezed}


def draw_the_missing_cover():
    draw("soil")
    rows = widget("qsvmClasses")

    def greyed():
        is_f1_grey = rows.topLevelItem(0).foreground(3).color().name() == "#808080"
        return [not widget("qsvmAccuracy").isEnabled(), is_f1_grey]

    seen = {"stale": greyed()}
    settle()
    return {**seen, **texts(), "fresh": greyed()}


def merge_and_undo():
    table = panel().dock.classes
    table.merged.emit(table.choices[2], table.choices[0])
    wait_until(lambda: not widget("qsvmSamples").currentLayer().isModified(), 0.002)
    seen = {"merged": sorted(set(labels()))}
    widget("qsvmSamples").currentLayer().undoStack().undo()
    settle()
    return {**seen, "undone": labels(), **texts()}


def save_in_mid_check_and_reopen():
    click("qsvmCheckMap")
    cover_on_show()
    project.write(here("check.qgz"))
    iface.newProject(False)
    seen = {"closed": widget("qsvmCheckMap").isChecked()}
    iface.addProject(here("check.qgz"))
    settle()
    return {**seen, **texts(), "visible": visible()}


def rename_and_save():
    def on_disk():
        settle()
        saved = widget("qsvmPoints").currentLayer().dataProvider().getFeatures()
        return sorted({feature["reference"] for feature in saved if feature["reference"]})

    table, polygons = panel().dock.classes, widget("qsvmSamples").currentLayer()
    seen = {"before": on_disk()}
    table.renamed.emit(table.choices[0], "renamed")
    seen["saved"] = on_disk()
    polygons.undoStack().undo()
    return {**seen, "back": on_disk()}


def validation_points():
    """Stratified, from another map than the live one, and in a temporary layer."""
    own = widget("qsvmPoints").currentLayer()
    seen = {"own file": own.source().partition("|")[0]}
    project.removeMapLayer(own)
    settle()
    seen["without"] = texts()
    given = {"INPUT": here("halves.tif"), "COUNT": 12, "OUTPUT": "TEMPORARY_OUTPUT"}
    layer = project.addMapLayer(processing.run("qsvm:createvalidationpoints", given)["OUTPUT"])
    layer.startEditing()
    settle()
    hands.focus(iface.mainWindow())
    click("qsvmCheckMap")
    seen["covers"] = [answer() for _ in range(12)]
    settle()
    return {**seen, **texts(), "file": layer.source().partition("|")[0]}


def label_and_die():
    box = widget("qsvmPoints")
    box.setCurrentIndex(0)
    box.activated.emit(0)
    click("qsvmCheckMap")
    seen = {"covers": [answer() for _ in range(3)], "file": box.currentLayer().source()}
    press("Escape")
    canvas.setExtent(widget("qsvmRaster").currentLayer().extent())
    settle()
    for tab in ("Fix", "Draw"):
        hands.open_tab(tab)
        click("qsvmDrawPolygon")
        for column in (40, 60, 80):
            draw_square(column, 100)
        press("ctrl+z")
        layer = iface.activeLayer()
        shapes = sorted(round(feature.geometry().area()) for feature in layer.getFeatures())
        seen[tab] = (layer.source().partition("|")[0], shapes)
    hands.click_corners([at(10, 10), at(20, 10)])
    return seen


STEPS = (
    two_covers_of_three,
    label_skip_and_undo,
    check,
    map_the_whole_scene,
    draw_the_missing_cover,
    merge_and_undo,
    save_in_mid_check_and_reopen,
    rename_and_save,
    validation_points,
    label_and_die,
)
IS_KILLED = True
