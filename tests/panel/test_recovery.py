"""What the panel drew comes back by one click, to its own raster alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from qgis.core import QgsGeometry, QgsProject, QgsRasterLayer
from qgis.gui import QgsMapCanvas, QgsMessageBar
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtWidgets import QPushButton

from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS
from qsvm_qgis.layers.traininglayer import Sample
from qsvm_qgis.panel.check.points import Points
from qsvm_qgis.panel.drawing.fixes import Fixes
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.state import State
from qsvm_qgis.panel.widgets.dock import Dock
from tests.helpers.files import box, write_raster


class Desk:
    """The parts of the panel that own layers."""

    def __init__(self):
        self.project, self.bar, self.dock = QgsProject.instance(), QgsMessageBar(), Dock()
        window = SimpleNamespace(messageBar=lambda: self.bar, activeLayer=lambda: None)
        self.sources = Sources(window, self.dock)
        self.canvas = QgsMapCanvas()
        self.points = Points(self.canvas, self.dock, self.sources)
        self.fixes = Fixes(self.dock, self.sources)

    def open(self, scene):
        self.project.clear()
        self.choose(State(raster=self.project.addMapLayer(QgsRasterLayer(str(scene), "s")).id()))

    def choose(self, state):
        self.sources.restore(state)
        self.sources.recovery.look_for(self.sources.raster)
        QCoreApplication.processEvents()

    def draw_polygon(self):
        self.sources.make_layer()
        self.sources.polygons.add([Sample(QgsGeometry.fromWkt(box(0, 0, 3, 3)), "crop")])

    def fix_and_check(self):
        self.fixes.to_draw_on().add([Sample(QgsGeometry.fromWkt(box(0, 0, 3, 3)), "crop")])
        raster = self.sources.raster
        place = SimpleNamespace(x=raster.extent().center().x(), y=raster.extent().center().y())
        self.points.on_disk().add([(place, [1] * len(DESIGN_FIELDS))], raster.crs())
        self.sources.keeper.save()

    def bring_back(self):
        self.bar.currentItem().findChild(QPushButton, "qsvmBringBack").click()
        QCoreApplication.processEvents()
        layers = (self.sources.polygons.layer, self.fixes.layer, self.points.current.layer)
        return [layer.featureCount() for layer in layers]


@pytest.fixture
def desk(qgis_app):
    yield (made := Desk())
    for part in (made.fixes, made.points, made.sources):
        part.close()
    made.project.clear()
    for widget in (made.dock, made.bar, made.canvas):
        sip.delete(widget)


@pytest.fixture
def scenes(tmp_path):
    paths = [tmp_path / folder / "s.tif" for folder in ("one", "other")]
    for path in paths:
        path.parent.mkdir()
        write_raster(path, np.ones((2, 8, 8), np.uint8))
    return paths


def test_an_unsaved_projects_layers_come_back_and_go_along_when_it_is_saved(desk, scenes, tmp_path):
    desk.open(scenes[0])
    desk.draw_polygon()
    desk.fix_and_check()
    desk.open(scenes[1])
    assert desk.bar.currentItem() is None
    desk.draw_polygon()  # a later file of the same name
    desk.open(scenes[0])
    desk.fixes.to_draw_on()  # it starts an empty layer
    assert desk.bring_back() == [1, 1, 1] and desk.bar.currentItem() is None
    desk.project.write(str(tmp_path / "a.qgs"))
    assert (tmp_path / "s_check.gpkg").exists()


def test_layers_made_after_the_last_save_come_back_and_a_map_without_them_is_warned_of(
    desk, scenes, tmp_path
):
    desk.open(scenes[0])
    desk.draw_polygon()
    state = State(True, *desk.sources.chosen)
    desk.project.write(path := str(tmp_path / "a.qgs"))
    desk.fix_and_check()
    desk.project.read(path)
    desk.choose(state)
    assert desk.bar.currentItem().text().endswith("work: corrections, check points")
    assert desk.sources.recovery.warnings == ["It lacks the corrections in s_corrections.gpkg."]
    assert desk.bring_back() == [1, 1, 1] and desk.sources.recovery.warnings == []
