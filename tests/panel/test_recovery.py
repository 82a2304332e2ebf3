"""What the panel drew comes back by one click, to its own raster alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from qgis.core import QgsGeometry, QgsProject, QgsRasterLayer
from qgis.gui import QgsMapCanvas, QgsMessageBar
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtWidgets import QPushButton

from qsvm_qgis.layers.obvious import CORRECTS
from qsvm_qgis.layers.tables import path_of
from qsvm_qgis.layers.traininglayer import TrainingLayer
from qsvm_qgis.panel.drawing.recovery import Recovery
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.widgets.dock import Dock
from tests.helpers.files import box, write_raster


class Desk:
    """The parts of the panel that own layers."""

    def __init__(self):
        self.project, self.bar, self.canvas = QgsProject.instance(), QgsMessageBar(), QgsMapCanvas()
        iface = SimpleNamespace(
            messageBar=lambda: self.bar, mapCanvas=lambda: self.canvas, activeLayer=lambda: None
        )
        self.dock = Dock()
        self.dock.show()
        self.sources = Sources(iface, self.dock)
        self.recovery = Recovery(self.sources)

    def start(self, scene, project_path=None):
        self.project.clear()
        self.project.addMapLayer(QgsRasterLayer(str(scene), "s"))
        if project_path:
            self.project.write(str(project_path))
        self.look()

    def reopen(self, project_path):
        self.project.read(str(project_path))
        self.look()

    def look(self):
        self.sources.pick_obvious()
        self.recovery.look()
        QCoreApplication.processEvents()

    def draw(self, *purposes, count=1):
        for purpose in purposes:
            layer = files.new_layer(purpose, self.sources.raster.layer)
            if purpose == files.CORRECTIONS:
                layer.setCustomProperty(CORRECTS, self.sources.raster.id)
            self.sources.add_own(layer)
            for _ in range(count):
                TrainingLayer(layer, "class").add(QgsGeometry.fromWkt(box(0, 0, 3, 3)), {})
            layer.commitChanges()

    def offered(self):
        return [path.name for path in self.recovery.offered.values()]

    def bring_back(self):
        self.bar.currentItem().findChild(QPushButton, "qsvmBringBack").click()
        QCoreApplication.processEvents()
        chosen = (self.sources.samples, self.sources.corrections, self.sources.points)
        return [one.layer.featureCount() for one in chosen]


@pytest.fixture
def desk(qgis_app):
    yield (made := Desk())
    made.project.clear()
    for part in (made.sources, made.dock, made.bar, made.canvas):
        sip.delete(part)


@pytest.fixture
def scenes(tmp_path):
    paths = [tmp_path / folder / "s.tif" for folder in ("one", "other")]
    for path in paths:
        path.parent.mkdir()
        write_raster(path, np.ones((2, 8, 8), np.uint8))
    return paths


def test_an_unsaved_projects_layers_come_back_and_go_along_when_it_is_saved(desk, scenes, tmp_path):
    desk.start(scenes[0])
    desk.draw(*files.LAYER_NAMES)
    desk.start(scenes[1])
    assert desk.bar.currentItem() is None
    desk.draw(files.TRAINING, count=2)  # a later file of the same name
    desk.start(scenes[0])
    desk.draw(files.CORRECTIONS, count=0)
    assert desk.bring_back() == [1, 1, 1] and desk.bar.currentItem() is None
    desk.project.write(str(tmp_path / "a.qgs"))
    assert path_of(desk.sources.points.layer) == tmp_path / "s_check.gpkg"


def test_layers_made_after_the_last_save_come_back(desk, scenes, tmp_path):
    desk.start(scenes[0])
    desk.draw(files.TRAINING)
    desk.project.write(str(tmp_path / "a.qgs"))
    desk.draw(files.CORRECTIONS, files.CHECK)
    desk.reopen(tmp_path / "a.qgs")
    assert desk.bar.currentItem().text().endswith("work: corrections, check points")
    assert desk.bring_back() == [1, 1, 1] and desk.offered() == []


def test_two_projects_on_one_raster_in_one_folder_are_offered_only_their_own(
    desk, scenes, tmp_path
):
    desk.start(scenes[0], tmp_path / "crops.qgs")
    desk.draw(files.TRAINING)
    desk.start(scenes[0], tmp_path / "roads.qgs")
    assert desk.offered() == []
    desk.draw(files.TRAINING, files.CORRECTIONS)
    desk.reopen(tmp_path / "crops.qgs")
    assert desk.offered() == ["s_training.gpkg"]
    desk.reopen(tmp_path / "roads.qgs")
    assert desk.offered() == ["s_training_2.gpkg", "s_corrections.gpkg"]
    (tmp_path / "crops.qgs").unlink()
    desk.start(scenes[0], tmp_path / "again.qgs")
    assert desk.offered() == ["s_training.gpkg"]


def test_the_layers_of_two_unsaved_projects_are_not_offered_together(desk, scenes):
    desk.start(scenes[0])
    desk.draw(files.TRAINING, files.CORRECTIONS)
    desk.start(scenes[0])
    desk.draw(files.TRAINING)
    latest = path_of(desk.sources.samples.layer).name
    desk.start(scenes[0])
    assert desk.offered() == [latest]
