"""docs/orthophoto.md, step by step. Runs inside QGIS desktop, and saves pictures."""

from pathlib import Path

from PIL import Image
from qgis.core import QgsProject, QgsVectorLayer
from qgis.utils import iface

from examples import village
from tests.desktop import hands
from tests.desktop.driver import here, wait_until
from tests.desktop.panel import settle, status
from tests.helpers.pdfs import picture_of
from tools import tutorial_steps as steps

CHECK_POINTS = 100


def orthophoto():
    window, canvas = iface.mainWindow(), iface.mapCanvas()
    scene = iface.addRasterLayer(here("simulated_village.tif"), "simulated_village")
    QgsProject.instance().setCrs(scene.crs())
    steps.node_of(scene).setExpanded(False)
    steps.begin_in_panel("village.qgz", village.COVERS)
    canvas.setExtent(scene.extent())
    canvas.refresh()
    settle()

    hands.click("qsvmDrawPolygon")
    drawn = hands.widget("qsvmSamples").currentLayer()
    for sample in QgsVectorLayer(here("village_samples.gpkg")).getFeatures():
        steps.add_polygon(drawn, sample["class"], sample.geometry())
    drawn.triggerRepaint()
    settle()
    steps.shoot(window, "orthophoto")

    hands.choose("qsvmTexture", "off")
    settle()
    steps.shoot(window, "orthophoto-by-colour")
    hands.choose("qsvmTexture", "auto")
    settle()

    _label_check_points()
    steps.report_as_pdf("simulated_village_report.pdf")
    Image.fromarray(picture_of("simulated_village_report.pdf", 90)).save("orthophoto-report.png")


def _label_check_points():
    """The simulation's truth stands in for the analyst."""
    truth = village.simulate(Path("truth"))
    hands.click("qsvmCheckMap")
    for _ in range(CHECK_POINTS):
        wait_until(lambda: "square" in status())
        x, y = iface.mapCanvas().center()
        row, column = (village.NORTH - y) / village.PIXEL, (x - village.WEST) / village.PIXEL
        hands.press(1 + truth[int(row), int(column)])
    hands.press("Escape")
    settle()


STEPS = (orthophoto,)
