"""What `benchmarks.live` does inside QGIS desktop, with real mouse and key events."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from osgeo import gdal
from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.utils import iface

from qsvm_qgis.panel.saving import files
from tests.desktop import hands
from tests.desktop.driver import pause, wait_until
from tests.desktop.panel import (
    class_rows,
    codes_of,
    live_map,
    live_source,
    map_the_scene,
    panel,
    settle,
    status,
    until_redrawn,
)

PLAN = json.loads(Path("plan.json").read_text())
POLYGONS, SIDE, EDITS = 50, 10, 8  # a polygon's side is in pixels
POINTS = 100
canvas, random = iface.mapCanvas(), np.random.default_rng(0)


class Drawing:
    """Where the scene repeats Slovenia's, its truth repeats too."""

    def __init__(self):
        self.layer = iface.addRasterLayer(PLAN["scene"], "scene")
        with gdal.Open(PLAN["truth"]) as truth:
            self.truth = truth.ReadAsArray()
        if PLAN["repeats"]:
            self.truth = self.truth[:-1, :-1]
        self.classes = [
            code for code in np.unique(self.truth) if code and np.sum(self.truth == code) > 50
        ]
        # As the panel makes it, so that each edit is saved.
        self.polygons = files.new_layer(files.TRAINING, self.layer)
        QgsProject.instance().addMapLayer(self.polygons)
        self.polygons.startEditing()
        for number in range(POLYGONS):
            self.add(number)
        self.polygons.commitChanges(stopEditing=False)

    def place(self, number, extent):
        """A label, and a square somewhere in `extent` that is centred on a pixel of that class."""
        code, whole = self.classes[number % len(self.classes)], self.layer.extent()
        while True:
            x = random.uniform(extent.xMinimum(), extent.xMaximum())
            y = random.uniform(extent.yMinimum(), extent.yMaximum())
            if self.code_at(x, y) == code:
                # Zoomed out, no hand can draw a polygon of under a few of the screen's pixels.
                reach = (
                    max(
                        SIDE * self.layer.rasterUnitsPerPixelX(),
                        6 * canvas.mapUnitsPerPixel() * (extent != whole),
                    )
                    / 2
                )
                return f"cover {code}", QgsRectangle(x - reach, y - reach, x + reach, y + reach)

    def code_at(self, x, y):
        whole = self.layer.extent()
        row = int((whole.yMaximum() - y) / self.layer.rasterUnitsPerPixelY())
        column = int((x - whole.xMinimum()) / self.layer.rasterUnitsPerPixelX())
        return self.truth[row % self.truth.shape[0], column % self.truth.shape[1]]

    def label_at(self, point):
        """Where the true class was not drawn, any label serves to time a key."""
        code = self.code_at(point.x(), point.y())
        return f"cover {code if code in self.classes else self.classes[0]}"

    def add(self, number):
        feature = QgsFeature(self.polygons.fields())
        feature["class"], square = self.place(number, self.layer.extent())
        feature.setGeometry(QgsGeometry.fromRect(square))
        self.polygons.addFeature(feature)


@contextmanager
def freezes():
    """Yields a list that gets the gaps between the ticks of a timer on the main thread."""
    gaps, last, timer = [0.0], time.perf_counter(), QTimer(timerType=Qt.TimerType.PreciseTimer)

    def tick():
        nonlocal last
        gaps.append((now := time.perf_counter()) - last)
        last = now

    timer.timeout.connect(tick)
    timer.start(5)
    yield gaps
    timer.stop()


def until_on_screen(earlier):
    until_redrawn(earlier)
    finished = []
    link = canvas.mapCanvasRefreshed.connect(lambda: finished.append(True))
    wait_until(lambda: finished and not canvas.isDrawing(), 0.005)
    canvas.disconnect(link)


def start():
    global scene
    scene = Drawing()
    canvas.setExtent(scene.layer.extent().buffered(-scene.layer.extent().width() * 0.49))
    canvas.refresh()
    pause(1)
    hands.focus(iface.mainWindow())
    began = time.perf_counter()
    hands.widget("qsvmShowPanel").trigger()
    opening = time.perf_counter() - began
    with freezes() as gaps:
        settle()
    has_texture = panel().session.trained.model.texture is not None
    return {"has texture": has_texture, "opening": opening, "freeze": max(gaps)}


def draw_in(extent):
    """Each polygon is finished just as the panel has begun its slow work for the one before."""
    seen = {"seconds": []}
    hands.open_tab("Draw")
    hands.click("qsvmDrawPolygon")
    with freezes() as gaps:
        began, earlier = time.perf_counter(), live_source()
        canvas.setExtent(extent)
        canvas.refresh()
        until_on_screen(earlier)
        seen["first"] = time.perf_counter() - began
        settle()  # until the view's texture is known, where there is any
        for number in range(EDITS):
            began = _draw_one(number, 0.6 + 0.1 * number)
            seen["seconds"].append(time.perf_counter() - began)
        settle()
        seen["settled"] = time.perf_counter() - began
    for _ in range(EDITS):
        scene.polygons.undoStack().undo()
    settle()
    return {**seen, "freeze": max(gaps), "corrections": _correct()}


def _correct():
    hands.open_tab("Fix")
    hands.click("qsvmDrawPolygon")
    settle()
    seconds = []
    for number in range(EDITS):
        began = _draw_one(number, 0.1)
        seconds.append(time.perf_counter() - began)
        settle()
    return seconds


def _draw_one(number, wait):
    """Returns when the layer got it, once the screen shows the new map."""
    label, box = scene.place(number, canvas.extent().intersect(scene.layer.extent()).scaled(0.9))
    hands.press(1 + [row[0] for row in class_rows()].index(label))
    hands.click_corners((x, y) for x, y in _corners(box))
    pause(wait)
    began, earlier = _finish_polygon()
    until_on_screen(earlier)
    return began


def _finish_polygon():
    """When the layer got the polygon, and the live map's source at that moment."""
    added, layer = [], iface.activeLayer()
    link = layer.featureAdded.connect(lambda _: added.append((time.perf_counter(), live_source())))
    hands.finish_polygon()
    wait_until(lambda: added, 0.002)
    layer.disconnect(link)
    return added[0]


def _corners(box):
    west, south, east, north = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    return (west, south), (east, south), (east, north), (west, north)


def whole():
    return draw_in(scene.layer.extent())


def zoomed():
    """One of the scene's pixels to one of the screen's."""
    size = scene.layer.rasterUnitsPerPixelX()
    centre = scene.layer.extent().center()
    return draw_in(
        QgsRectangle.fromCenterAndSize(centre, size * canvas.width(), size * canvas.height())
    )


def check():
    """From a key to the next point on the screen, and from Esc to the accuracy."""
    began, seen = time.perf_counter(), {"seconds": []}
    hands.click("qsvmCheckMap")
    wait_until(lambda: "square" in status(), 0.005)
    seen["first"] = time.perf_counter() - began
    for _ in range(POINTS):
        settle()
        key = 1 + [row[0] for row in class_rows()].index(scene.label_at(canvas.center()))
        drawn = []
        link = canvas.mapCanvasRefreshed.connect(
            lambda into=drawn: into.append(time.perf_counter())
        )
        began = time.perf_counter()
        hands.press(key)
        wait_until(lambda drawn=drawn: drawn, 0.002)
        canvas.disconnect(link)
        seen["seconds"].append(drawn[0] - began)
    began = time.perf_counter()
    hands.press("Escape")
    wait_until(lambda: "%" in hands.widget("qsvmAccuracy").text(), 0.005)
    seen["figure"] = time.perf_counter() - began
    settle()
    return seen


def compare():
    preview = live_map()
    finished = map_the_scene()
    alike = np.mean(codes_of(preview, preview) == codes_of(finished, preview))
    QgsProject.instance().removeMapLayer(finished)
    return {"alike": alike}


def many_edits():
    """A polygon is added and taken back in turn, so that the job stays the same size."""
    megabytes = []
    for number in range(1, 201):
        earlier = live_source()
        if number % 2:
            scene.add(number)
        else:
            scene.polygons.undoStack().undo()
        until_redrawn(earlier)
        if number % 50 == 0:
            megabytes.append(round(psutil.Process().memory_info().rss / 1e6))
    return {"megabytes": megabytes}


STEPS = (
    start,
    check,
    whole,
    zoomed,
    *((many_edits,) if PLAN["thorough"] else ()),
    *((compare,) if PLAN["small"] else ()),
)
