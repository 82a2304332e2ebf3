"""An hour with the live panel, by mouse and keyboard. Each step returns what the user would see."""

import gc
import shutil
import sys
import threading

import numpy as np
from osgeo import gdal
from qgis import utils
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProject,
    QgsRasterRange,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtWidgets import QApplication
from qgis.utils import iface

from tests.desktop import hands
from tests.desktop.driver import here, name_at, pause, wait_until
from tests.desktop.hands import click, press, widget
from tests.desktop.panel import (
    class_rows,
    codes_of,
    layer_names,
    live_map,
    live_source,
    map_the_scene,
    open_panel,
    panel,
    settle,
    status,
    until_redrawn,
)
from tests.desktop.scenes import FIELD_SIDE, FIELDS
from tests.helpers.files import NORTH, PIXEL, WEST, box, read_features

CLASSES = ("forest", "soil", "water")
canvas, project = iface.mapCanvas(), QgsProject.instance()


def at(column, row):
    return WEST + column * PIXEL, NORTH - row * PIXEL


def centres(name):
    """(column, row) of the middle of each field of a class."""
    return [
        tuple(FIELD_SIDE * (place[::-1] + 0.5)) for place in np.argwhere(np.array(FIELDS) == name)
    ]


def draw_square(column, row, reach=2):
    hands.click_corners(
        at(column + x * reach, row + y * reach) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))
    )
    hands.finish_polygon()


def polygons():
    return widget("qsvmSamples").currentLayer()


def labels():
    return sorted(feature["class"] for feature in polygons().getFeatures())


def shown():
    """The class that the live map shows in the first field of each cover."""
    return [name_at(live_map(), *centres(name)[0]) for name in CLASSES]


def look_at(extent):
    canvas.setExtent(extent)
    canvas.refresh()


def empty_project():
    seen = {"loaded early": "qsvm_qgis.panel" in sys.modules}
    open_panel()
    sys.modules["qsvm_qgis.jobs.live.session"].IDLE_SECONDS = 0.2  # the steps wait for it often
    seen["in menu"] = widget("qsvmShowPanel") in iface.rasterMenu().actions()
    for name in (
        "qsvmDrawPolygon",
        "qsvmGrowRegion",
        "qsvmNextPlace",
        "qsvmNewLayer",
        "qsvmCheckMap",
    ):
        click(name)
    return {**seen, "status": status(), "drawing": widget("qsvmDrawPolygon").isChecked()}


def add_classes():
    iface.addRasterLayer(here("fields.tif"), "fields")
    settle()
    seen = {"raster": widget("qsvmRaster").currentText()}
    click("qsvmNewClass")
    for name in (*CLASSES, "Water"):
        hands.type_line(name)
    settle()
    return {**seen, "rows": class_rows(), "status": status(), "file": polygons().source()}


def draw():
    look_at(widget("qsvmRaster").currentLayer().extent())
    click("qsvmDrawPolygon")
    press("1")
    draw_square(*centres("forest")[0])
    settle()
    seen = {"one class": (live_map() is None, status())}
    for key, name in enumerate(CLASSES, 1):
        press(key)
        for centre in centres(name)[name == "forest" : 3]:
            draw_square(*centre)
    settle()
    seen["field"] = widget("qsvmField").currentText()
    seen |= {"labels": labels(), "saved": polygons().dataProvider().featureCount()}
    return {
        **seen,
        "shown": shown(),
        "layers": layer_names(),
        "rows": class_rows(),
        "accuracy": widget("qsvmAccuracy").text(),
    }


def grow():
    click("qsvmGrowRegion")
    before = set(polygons().allFeatureIds())
    for key, name in enumerate(CLASSES, 1):
        press(key)
        click(*hands.on_map(*at(*centres(name)[3])))
    wait_until(lambda: polygons().featureCount() == len(before) + 3)
    grown = {}
    for feature in polygons().getFeatures(list(set(polygons().allFeatureIds()) - before)):
        corner = np.subtract(centres(feature["class"])[3], FIELD_SIDE / 2)
        field = QgsGeometry.fromWkt(box(*corner, FIELD_SIDE, FIELD_SIDE))
        inside = feature.geometry().intersection(field).area()
        grown[feature["class"]] = (inside / field.area(), inside / feature.geometry().area())
    press("ctrl+z", "ctrl+z", "ctrl+z")  # small squares instead keep every later training short
    click("qsvmDrawPolygon")
    for key, name in enumerate(CLASSES, 1):
        press(key)
        draw_square(*centres(name)[3])
    return grown


def doubt_and_undo():
    """A field of water is labelled as forest."""
    press("1")
    draw_square(*centres("water")[4])
    settle()
    hands.open_tab("Check")
    listed = widget("qsvmDoubtful")
    seen = {"listed": [listed.item(row).text() for row in range(listed.count())]}
    whole = canvas.extent()
    hands.click_row(listed, 0)
    seen["selected"] = [feature["class"] for feature in polygons().selectedFeatures()]
    seen["id"] = polygons().selectedFeatureIds()
    hands.send("keydown", "h")
    settle()
    seen["inside"] = canvas.grab().toImage().pixelColor(canvas.rect().center()).getRgb()
    hands.send("keyup", "h")
    seen["visited"] = canvas.center().distance(*at(*centres("water")[4])) / PIXEL
    press("3")
    settle()
    seen["relabelled"] = (polygons().getFeature(*seen["id"])["class"], listed.count())
    press("ctrl+z", "ctrl+z")
    look_at(whole)
    settle()
    hands.open_tab("Draw")
    return {
        **seen,
        "left": listed.count(),
        "rows": class_rows(),
    }


def peek_and_probe():
    node = project.layerTreeRoot().findLayer(live_map())
    hands.send(*hands.point_at(*hands.on_map(*at(*centres("water")[0]))), "keydown", "h")
    seen = {"held": node.isVisible()}
    hands.send("keyup", "h")
    settle()
    chart = panel().dock.signatures
    seen |= {"released": node.isVisible(), "pixel": chart.pixel, "curves": dict(chart.curves)}
    press("u")
    settle()
    seen["legend"] = [entry.label for entry in live_map().renderer().classes()]
    press("u")
    return seen


def pan_and_zoom():
    sizes, whole = {}, canvas.extent()
    for name, extent in (
        ("in", QgsRectangle(*at(30, 70), *at(60, 40))),
        ("out", whole.scaled(20)),
        ("back", whole),
    ):
        earlier = live_source()
        look_at(extent)
        until_redrawn(earlier)
        layer = live_map()
        sizes[name] = (layer.width(), layer.rasterUnitsPerPixelX(), canvas.mapUnitsPerPixel())
    return sizes


def edit_classes():
    rows, seen = widget("qsvmClasses"), {}
    hands.click_row(rows, 2, 1, button=3)
    hands.click_menu("Rename")
    hands.type_line("bay")
    panel().dock.classes.recoloured.emit(panel().dock.classes.choices[0], "#123456")
    seen["colours"] = [entry.color.name() for entry in live_map().renderer().classes()]
    settle()
    seen["renamed"] = shown()
    hands.click_row(rows, 1, 1, button=3)
    wait_until(QApplication.activePopupWidget)
    hands.click_action(menu := QApplication.activePopupWidget(), "Merge into")
    [merges] = [action.menu() for action in menu.actions() if action.menu()]
    wait_until(merges.isVisible)
    hands.click_action(merges, "forest")
    settle()
    seen["merged"] = [row[:2] for row in class_rows()]
    seen["chosen"] = panel().dock.classes.current.name
    hands.focus(iface.mainWindow())
    press("ctrl+z", "ctrl+z")
    settle()
    return {**seen, "undone": sorted(row[:2] for row in class_rows())}


def next_place():
    count, whole = polygons().featureCount(), canvas.extent()
    click("qsvmNextPlace")
    wait_until(lambda: "outline" in status())
    first = canvas.center()
    press("n")
    second = canvas.center()
    seen = {"skipped": (polygons().featureCount() - count, first.distance(second) > 0)}
    before = set(polygons().allFeatureIds())
    chosen = class_rows()[1][0]
    press("2")
    wait_until(lambda: canvas.center() != second)
    press("ctrl+z")
    seen["back"] = (canvas.center().distance(second) < PIXEL, polygons().featureCount() - count)
    press("2", "Escape")
    [added] = polygons().getFeatures(list(set(polygons().allFeatureIds()) - before))
    seen["labelled"] = (added["class"] == chosen, added.geometry().contains(second))
    press("ctrl+z")
    look_at(whole)
    settle()
    return {**seen, "status": status()}


def whole_scene():
    """With settings that are not the defaults."""
    hands.choose("qsvmSmoothing", "off")
    click("qsvmBalance")
    click("qsvmBands")
    hands.type_line("1-2")
    settle()
    finished = map_the_scene()
    seen = {"alike": np.mean(codes_of(live_map(), finished) == codes_of(finished, finished))}
    seen["layers"], seen["bands"] = layer_names(), panel().dock.signatures.bands
    hands.send("keydown", "h")
    seen["under H"] = [layer.name() for layer in project.layerTreeRoot().checkedLayers()]
    hands.send("keyup", "h")
    project.removeMapLayer(finished)
    click("qsvmBands")
    press("ctrl+a", "Delete", "Return")
    click("qsvmDrawPolygon")
    return seen


def another_crs():
    """The canvas in degrees, over a raster and polygons in metres."""
    scene, count = widget("qsvmRaster").currentLayer(), polygons().featureCount()
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    look_at(canvas.mapSettings().layerExtentToOutputExtent(scene, scene.extent()))
    before = set(polygons().allFeatureIds())
    iface.setActiveLayer(scene)
    middle = canvas.center()
    reach = canvas.extent().height() / 50
    hands.click_corners(
        (middle.x() + x * reach, middle.y() + y * reach) for x, y in ((-1, -1), (1, -1), (0, 2))
    )
    hands.finish_polygon()
    [added] = polygons().getFeatures(list(set(polygons().allFeatureIds()) - before))
    off = added.geometry().centroid().asPoint().distance(scene.extent().center()) / PIXEL
    press("ctrl+z")
    settle()
    seen = {"off": off, "shown": shown(), "undone": polygons().featureCount() == count}
    project.setCrs(scene.crs())
    look_at(scene.extent())
    return seen


def save_and_reopen():
    widget("qsvmTolerance").setValue(33)
    hands.click_row(widget("qsvmClasses"), 2, 1)
    draw_square(*centres("water")[5])
    settle()
    project.write(here("live.qgz"))
    count, file = polygons().featureCount(), polygons().source().partition("|")[0]
    sent = len(read_features(shutil.copy(file, here("sent.gpkg")))) - count
    press("ctrl+z")
    settle()
    saved = (file == here("fields_training.gpkg"), sent, polygons().featureCount() - count)
    before = {"rows": class_rows(), "layers": layer_names()}
    polygons().layerModified.emit()  # the project closes in mid-run
    pause(0.01)
    iface.newProject(False)
    settle()
    closed = {"rows": class_rows(), "layers": layer_names(), "dirty": project.isDirty()}
    panel().dock.close()
    iface.addProject(here("live.qgz"))
    settle()
    after = {"rows": class_rows(), "layers": layer_names()}
    chosen = widget("qsvmClasses").currentIndex().row()
    restored = (panel().dock.isVisible(), widget("qsvmTolerance").value(), chosen, shown())
    restored += (widget("qsvmSmoothing").currentText(), widget("qsvmBalance").isChecked())
    return {
        "saved": saved,
        "before": before,
        "closed": closed,
        "after": after,
        "restored": restored,
    }


def change_nodata():
    """As the raster's layer properties do it. Only water is this dark in the last band."""
    scene = widget("qsvmRaster").currentLayer()
    seen = []
    for ranges in ([QgsRasterRange(0, 2000)], []):
        scene.dataProvider().setUserNoDataValue(4, ranges)
        scene.triggerRepaint()
        wait_until(lambda: panel().session.trained)
        until_redrawn(live_source())
        seen.append((shown(), status()))
    return seen


def switch_off():
    def colour():
        settle()
        return canvas.grab().toImage().pixelColor(hands.on_map(*at(*centres("soil")[6]))[1]).name()

    hands.send("keydown", "h")
    image = colour()
    hands.send("keyup", "h")
    painted = colour()
    click("qsvmLivePreview")
    seen = {"off": layer_names(), "unpainted": colour() == image != painted}
    click("qsvmLivePreview")
    until_redrawn(None)
    project.removeMapLayer(live_map())
    settle()
    seen["after removal"] = (widget("qsvmLivePreview").isChecked(), layer_names())
    click("qsvmLivePreview")
    until_redrawn(None)
    return seen


def remove_layers():
    from qsvm_qgis.layers.styles import shown_categories

    source = polygons().source()
    click("qsvmDrawPolygon")
    hands.click_corners([at(10, 10), at(20, 10)])
    polygons().rollBack()
    project.removeMapLayer(polygons())
    settle()
    seen = {"polygons": (status(), class_rows(), widget("qsvmDrawPolygon").isChecked())}
    iface.addVectorLayer(source, "drawn", "ogr")
    seen["colour"] = shown_categories(iface.activeLayer(), "class")["forest"][1]
    wait_until(lambda: panel().session.trained)
    project.removeMapLayer(widget("qsvmRaster").currentLayer())
    settle()
    seen["raster"] = status()
    iface.addRasterLayer(here("fields.tif"), "fields")
    wait_until(lambda: panel().session.trained)
    settle()
    return {**seen, "again": shown(), "layers": layer_names()}


def own_points():
    """The user's own layer, of points."""
    own = project.addMapLayer(QgsVectorLayer(here("points.gpkg"), "mine"))
    hands.choose("qsvmSamples", "mine")
    look_at(widget("qsvmRaster").currentLayer().extent())
    settle()
    seen = {"shown": shown(), "clean": widget("qsvmUnsaved").isVisible()}
    count = own.featureCount()
    click("qsvmDrawPolygon")
    click(*hands.on_map(*at(*centres("soil")[7])))
    wait_until(lambda: own.featureCount() > count)
    settle()
    project.write()
    seen["saved"] = len(read_features(here("points.gpkg"))) - count
    seen["notice"] = widget("qsvmUnsaved").isVisible() and widget("qsvmUnsaved").text()
    own.rollBack()
    project.removeMapLayer(own)
    hands.choose("qsvmSamples", "drawn")
    settle()
    return seen


def unload():
    layer = polygons()
    look_at(layer.extent())
    click("qsvmDrawPolygon")
    count = layer.featureCount()
    draw_square(*centres("soil")[1])
    file = layer.source().partition("|")[0]
    utils.unloadPlugin("qsvm_qgis")
    pause(0.2)
    gc.collect()
    return {
        "kept": len(read_features(file)) - count,
        "left": [name for name in ("qsvmPanel", "qsvmShowPanel") if widget(name)],
        "live map": live_map() is not None,
        "threads": [thread.name for thread in threading.enumerate() if "qsvm" in thread.name],
        "pictures": [name for name in gdal.ReadDir("/vsimem/") or () if "qsvm" in name],
    }


def quit_in_mid_run():
    """The driver then quits QGIS as a user does."""
    utils.loadPlugin("qsvm_qgis")
    utils.startPlugin("qsvm_qgis")
    open_panel()
    polygons().layerModified.emit()
    wait_until(lambda: panel().session.trained and not panel().session.trained.is_final, 0.002)
    return {"busy": panel().is_busy}


STEPS = (
    empty_project,
    add_classes,
    draw,
    grow,
    doubt_and_undo,
    peek_and_probe,
    pan_and_zoom,
    edit_classes,
    next_place,
    whole_scene,
    another_crs,
    save_and_reopen,
    change_nodata,
    switch_off,
    remove_layers,
    own_points,
    unload,
    quit_in_mid_run,
)
QUITS = True
