"""The panel's own layers are on disk after every edit, and Undo reaches the file too."""

import gc
import shutil
from dataclasses import replace

import numpy as np
import pytest
from qgis.core import QgsGeometry, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt import sip

from qsvm_qgis.layers.tables import path_of
from qsvm_qgis.layers.traininglayer import TrainingLayer
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.saving.keeper import Keeper
from tests.helpers.files import box, read_features, write_raster


def square(column, width=3):
    return QgsGeometry.fromWkt(box(column, 0, width, 3))


@pytest.fixture
def project(qgis_app):
    yield (made := QgsProject.instance())
    made.clear()


@pytest.fixture
def failures():
    return []


@pytest.fixture
def keeper(project, failures):
    yield (made := Keeper(None, failures.append))
    made.close()
    sip.delete(made)


@pytest.fixture
def new_polygons(project, keeper, tmp_path):
    def make(name):
        scene = write_raster(tmp_path / "scene.tif", np.ones((8, 8), np.uint8))
        layer = files.new_layer(files.TRAINING, QgsRasterLayer(str(scene), name))
        layer.setName("drawn")
        keeper.claim(layer)
        return TrainingLayer(project.addMapLayer(layer), "class")

    return make


@pytest.fixture
def polygons(project, new_polygons, tmp_path):
    project.write(str(tmp_path / "a.qgs"))
    return new_polygons("a")


def on_disk(polygons):
    saved = QgsVectorLayer(polygons.layer.source()).getFeatures()
    return {one.id(): (one["class"], one.geometry().area()) for one in saved}


def test_each_edit_is_saved_and_all_can_be_undone_and_redone(keeper, polygons):
    polygons.adopt(["crop", "water"])
    crop, water = polygons.classes().choices
    states, stack = [({}, 2)], polygons.layer.undoStack()
    for edit in (
        lambda: polygons.add(square(0, 9), {"class": "crop"}),
        lambda: polygons.add(square(20), {"class": "water", "suggested": "crop"}),  # a new field
        lambda: polygons.erase(square(3)),
        lambda: polygons.relabel([1], water),
        lambda: polygons.change(crop, water),
        lambda: polygons.erase(square(0, 30)),
    ):
        edit()
        keeper.save()
        assert not polygons.layer.isModified() and on_disk(polygons) != states[-1][0]
        states.append((on_disk(polygons), len(polygons.classes().choices)))
    gc.collect()
    for move, expected in ((stack.undo, states[-2::-1]), (stack.redo, states[1:])):
        for state in expected:
            move()
            keeper.save()
            assert (on_disk(polygons), len(polygons.classes().choices)) == state
            assert not polygons.layer.isModified()


def test_discarding_edits_takes_none_of_the_saved_ones(keeper, polygons):
    polygons.add(square(0), {"class": "crop"})
    keeper.save()
    polygons.add(square(5), {"class": "water"})
    polygons.layer.rollBack()
    assert [label for label, _ in on_disk(polygons).values()] == ["crop"]


def test_a_save_that_fails_is_told_and_the_edit_stays(keeper, polygons, failures):
    polygons.add(square(0), {"class": "crop"})
    keeper.save()
    polygons.layer.addFeature(polygons.layer.getFeature(1))  # the file refuses its id
    keeper.save()
    assert failures[0].startswith("drawn is not saved") and polygons.layer.isModified()
    polygons.layer.undoStack().undo()
    polygons.add(square(5), {"class": "water"})
    keeper.save()
    assert len(on_disk(polygons)) == 2 and len(failures) == 1


def test_a_file_of_the_users_is_not_saved_though_it_has_the_panels_style(
    project, keeper, polygons, tmp_path
):
    files.empty_journal(path_of(polygons.layer))
    copy = QgsVectorLayer(str(shutil.copy(path_of(polygons.layer), tmp_path / "mine.gpkg")))
    own = TrainingLayer(project.addMapLayer(copy), "class")
    assert copy.customProperty(files.MADE_HERE)
    own.add(square(0), {"class": "crop"})
    project.write(str(tmp_path / "a.qgs"))
    assert own.layer.isModified() and on_disk(own) == {}


def test_a_saved_project_takes_its_layers_from_the_profile_and_replaces_no_file(
    project, new_polygons, tmp_path
):
    (taken := tmp_path / "b_training.gpkg").write_text("another job's")
    new_polygons("b").add(square(0), {"class": "crop"})
    project.write(str(tmp_path / "b.qgs"))
    assert "./b_training_2.gpkg|" in (tmp_path / "b.qgs").read_text()
    assert len(read_features(tmp_path / "b_training_2.gpkg")) == 1
    assert taken.read_text() == "another job's"


def test_a_class_added_to_a_reopened_project_leaves_the_polygons_readable(
    project, keeper, polygons, tmp_path
):
    polygons.add(square(0), {"class": "crop"})
    polygons.adopt(["crop"])
    layer_id = polygons.layer.id()
    project.write(path := str(tmp_path / "a.qgs"))
    project.clear()
    project.read(path)
    reopened = TrainingLayer(project.mapLayer(layer_id), "class")
    for name in ("water", "sand"):
        assert len(list(reopened.layer.getFeatures())) == 1
        reopened.adopt([name])
        keeper.save()
        assert len(list(reopened.layer.getFeatures())) == 1


def test_classes_come_back_as_they_were_left_and_not_as_the_project_has_them(
    project, keeper, polygons, tmp_path
):
    polygons.prepare()
    polygons.adopt(["crop", "water"])
    polygons.add(square(0), {"class": "crop"})
    layer_id, crop = polygons.layer.id(), polygons.classes().choices[0]
    project.write(path := str(tmp_path / "a.qgs"))
    polygons.change(crop, replace(crop, value="wheat", name="wheat", colour="#123456"))
    polygons.adopt(["sand"])
    keeper.save()
    left = polygons.classes(), polygons.layer.editorWidgetSetup(polygons.index).config()
    project.read(path)
    back = TrainingLayer(project.mapLayer(layer_id), "class")
    assert (back.classes(), back.layer.editorWidgetSetup(back.index).config()) == left

    keeper.close()  # without the panel, a new style is in the project alone
    back.adopt(["rock"])
    project.write(path)
    project.read(path)
    (reopened := Keeper(None, pytest.fail)).close()
    sip.delete(reopened)
    assert TrainingLayer(project.mapLayer(layer_id), "class").classes().find("rock")


def test_a_project_saved_in_a_second_folder_draws_in_its_own_copy(project, polygons, tmp_path):
    polygons.add(square(0), {"class": "crop"})
    (tmp_path / "a_report.pdf").write_text("delivered")
    polygons.layer.setCustomProperty(files.REPORTS, ["a_report.pdf"])
    project.write(str(tmp_path / "a.qgs"))
    (second := tmp_path / "second").mkdir()
    project.write(str(second / "a.qgs"))
    polygons.add(square(5), {"class": "water"})
    project.write()
    counts = [len(read_features(folder / "a_training.gpkg")) for folder in (tmp_path, second)]
    assert counts == [1, 2] and [path.name for path in second.glob("*.pdf")] == ["a_report.pdf"]


def test_a_project_saved_under_a_second_name_draws_in_its_own_copy(
    project, polygons, failures, tmp_path
):
    polygons.add(square(0), {"class": "crop"})
    project.write()
    project.write(str(tmp_path / "b.qgs"))
    polygons.layer.undoStack().undo()
    for column in (5, 10):
        polygons.add(square(column), {"class": "water"})
    project.write()
    drawn = {}
    for name in ("a.qgs", "b.qgs"):
        project.read(str(tmp_path / name))
        project.write()
        [layer] = project.mapLayers().values()
        drawn[path_of(layer).name] = [feature["class"] for feature in layer.getFeatures()]
    assert drawn == {"a_training.gpkg": ["crop"], "a_training_2.gpkg": ["water", "water"]}
    assert failures == []


@pytest.mark.parametrize(("duplicate", "count"), [(shutil.copy, 2), (shutil.move, 1)])
def test_a_project_copied_outside_qgis_is_told_and_gets_its_own_file_but_a_renamed_one_does_not(
    project, polygons, failures, tmp_path, duplicate, count
):
    project.write()
    project.read(str(duplicate(tmp_path / "a.qgs", tmp_path / "b.qgs")))
    project.write()
    assert len(list(tmp_path.glob("*.gpkg"))) == count
    assert ("a.qgs also draws in a_training.gpkg" in " ".join(failures)) == (count == 2)


def test_a_project_of_the_same_name_in_another_folder_is_told_and_gets_its_own_file(
    project, polygons, failures, tmp_path
):
    source = polygons.layer.source()
    project.write()
    project.clear()
    (second := tmp_path / "second").mkdir()
    project.write(str(second / "a.qgs"))
    layer = project.addMapLayer(QgsVectorLayer(source))
    project.write()
    assert "a.qgs also draws" in " ".join(failures) and path_of(layer).parent == second
