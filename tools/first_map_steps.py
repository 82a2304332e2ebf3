"""docs/first-map.md, by mouse and keyboard. Saves pictures, and the frames of the README's film."""

from pathlib import Path

from qgis.core import QgsApplication, QgsCoordinateTransform, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, QRect, Qt
from qgis.PyQt.QtGui import QCursor, QPainter, QPolygon
from qgis.utils import iface

from examples import north_carolina
from tests.desktop import hands
from tests.desktop.driver import here, pause, run_dialog, wait_until
from tests.desktop.panel import map_the_scene, panel, settle, status
from tools import tutorial_steps as steps

CLASSES = ("forest", "developed", "herbaceous", "water", "shrubland", "sediment")
FILMED_POLYGONS = 4
LAKE = (635_735, 223_055)  # the darkest place in the near infrared
_FIELDS = ((0.38, 0.12), (0.72, 0.12), (0.76, 0.46), (0.54, 0.48))  # as shares of the view
_ARROW = ((0, 0), (0, 19), (5, 15), (8, 22), (11, 21), (8, 14), (14, 14))


def first_map():
    project, bands = QgsProject.instance(), [here(name) for name in north_carolina.BANDS]
    [scene], _ = run_dialog("stackbands", INPUTS=bands, OUTPUT=here("landsat.tif"))
    steps.node_of(scene).setExpanded(False)
    steps.begin_in_panel("tutorial.qgz", CLASSES)
    drawn = _draw_polygons(scene, here(north_carolina.POLYGONS[0]), north_carolina.FIELD)
    _show_a_correction()
    _begin_a_check()
    project.write()
    finished = map_the_scene()
    steps.report_as_pdf("landsat_report.pdf")
    project.removeMapLayer(finished)
    panel().dock.close()

    inputs = {"INPUT": scene, "SAMPLES": drawn, "FIELD": "class"}
    [mapped], results = steps.shoot_dialog("train-classifier", "trainclassifier", 620, **inputs)
    steps.shoot_report("classifier-report", results["OUTPUT_REPORT"], 760)
    drawn.commitChanges()
    steps.node_of(drawn).setExpanded(False)
    steps.node_of(drawn).setItemVisibilityChecked(False)
    steps.shoot_window("result", mapped, toolbox=True)


def _draw_polygons(scene, path, field):
    """Traces the polygons of the file at `path`, and returns the panel's training layer."""
    window, canvas = iface.mainWindow(), iface.mapCanvas()
    whole = scene.extent().scaled(0.74)
    canvas.setExtent(whole)
    canvas.refresh()
    hands.click("qsvmDrawPolygon")
    settle()
    drawn, polygons = hands.widget("qsvmSamples").currentLayer(), _in_turn(path, field, scene)
    visible = [pair for pair in polygons if canvas.extent().contains(pair[1].boundingBox())]
    for label, shape in visible[:FILMED_POLYGONS]:
        hands.press(1 + CLASSES.index(label))
        hands.click_corners((point.x(), point.y()) for point in _corners(shape))
        _film(hands.finish_polygon)
        if label == "developed" and drawn.featureCount() == 2:  # the lake is now unclassified
            hands.click("qsvmGrowRegion")
            hands.press(1 + CLASSES.index("water"))
            hands.send(*hands.point_at(*hands.on_map(*LAKE)))
            _film(lambda: hands.send("click", 1))
            hands.click("qsvmDrawPolygon")
    rest = visible[FILMED_POLYGONS:]
    for batch in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
        for label, shape in batch:
            if not any(other.geometry().intersects(shape) for other in drawn.getFeatures()):
                steps.add_polygon(drawn, label, shape)
        drawn.triggerRepaint()
        settle()
        _frame(1.2)
    _frame(2.5)
    window.grab().save("live-panel.png")
    return drawn


def _begin_a_check():
    """No point is labelled: the demo's data do not say what is there."""
    hands.click("qsvmCheckMap")
    wait_until(lambda: "square" in status())
    settle()
    iface.mainWindow().grab().save("check-the-map.png")
    hands.press("Escape")
    QgsProject.instance().removeMapLayer(hands.widget("qsvmPoints").currentLayer())


def _show_a_correction():
    """It is taken back, so that the later pictures are of the model alone."""
    project, box = QgsProject.instance(), iface.mapCanvas().extent()
    hands.open_tab("Fix")
    hands.choose("qsvmFixOnly", "only shrubland")
    hands.click("qsvmDrawPolygon")
    hands.press(1 + CLASSES.index("herbaceous"))
    hands.click_corners(
        (box.xMinimum() + x * box.width(), box.yMinimum() + y * box.height()) for x, y in _FIELDS
    )
    hands.finish_polygon()
    settle()
    iface.mainWindow().grab().save("fix.png")
    hands.open_tab("Draw")
    project.removeMapLayer(*project.mapLayersByName("Corrections"))


def next_place():
    """The last step of a run: QGIS cannot wholly undo a theme without a restart."""
    hands.widget("ProcessingToolbox").hide()  # it would leave the panel half of its height
    iface.newProject(False)
    iface.addProject(here("tutorial.qgz"))
    hands.focus(iface.mainWindow())
    settle()
    iface.messageBar().clearWidgets()  # the offer to bring back the removed corrections
    hands.click("qsvmDrawPolygon")
    hands.press("u", "n")
    wait_until(lambda: "outline" in status())
    QgsApplication.setUITheme("Night Mapping")
    pause(1)
    settle()
    iface.mainWindow().grab().save("next-place.png")


def _in_turn(path, field, scene):
    """(label, shape): the largest polygon of each class, then the next largest, and so on."""
    given = QgsVectorLayer(path)
    to_scene = QgsCoordinateTransform(given.crs(), scene.crs(), QgsProject.instance())
    ranked = []
    for place, name in enumerate(CLASSES):
        shapes = [feature.geometry() for feature in given.getFeatures() if feature[field] == name]
        for turn, shape in enumerate(sorted(shapes, key=lambda shape: -shape.area())):
            shape.transform(to_scene)
            ranked.append((turn, place, name, shape.asGeometryCollection()[0]))
    return [(name, shape) for _, _, name, shape in sorted(ranked, key=lambda row: row[:2])]


def _corners(shape):
    """As few as a hand would click."""
    return shape.simplify(2 * iface.mapCanvas().mapUnitsPerPixel()).asPolygon()[0][:-1]


def _film(finish):
    """Before and after the click that adds a polygon."""
    _frame(0.6)
    finish()
    settle()
    _frame(1.2)


def _frame(seconds):
    """The map and the panel, with the pointer, which a grab leaves out."""
    window = iface.mainWindow()
    pause(0.1)
    corner = iface.mapCanvas().mapTo(window, QPoint())
    area = QRect(corner, panel().dock.geometry().bottomRight())
    picture, tip = window.grab(area), window.mapFromGlobal(QCursor.pos()) - corner
    with QPainter(picture) as painter:
        painter.setBrush(Qt.GlobalColor.white)
        painter.drawPolygon(QPolygon([tip + QPoint(*offset) for offset in _ARROW]))
    (folder := Path("frames")).mkdir(exist_ok=True)
    picture.save(str(folder / f"{len(list(folder.iterdir())):03}-{round(1000 * seconds)}.png"))


STEPS = (first_map, next_place)
