"""Class edits change the layer's style and features together, and Undo takes both back."""

import gc
from dataclasses import replace

import pytest
from qgis.core import QgsGeometry, QgsVectorLayer

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.layers.traininglayer import TrainingLayer
from tests.helpers.files import box, read_features, write_features

SHAPE = QgsGeometry.fromWkt(box(0, 9, 3, 3))


@pytest.fixture
def polygons_of(qgis_app, tmp_path):
    def open_layer(labels):
        shapes = [box(4 * place, 0, 3, 3) for place in range(len(labels))]
        path = write_features(tmp_path / "drawn.gpkg", shapes, cover=labels)
        polygons = TrainingLayer(QgsVectorLayer(str(path)), "cover")
        polygons.adopt(labels)
        return polygons

    return open_layer


def state(polygons):
    names = [choice.name for choice in polygons.classes().choices]
    return names, [feature["cover"] for feature in polygons.layer.getFeatures()]


def test_a_rename_reaches_every_spelling_and_can_be_undone(polygons_of):
    polygons = polygons_of(["forest", "Forest ", "forest", "water"])
    before, classes = state(polygons), polygons.classes()
    polygons.change(classes.choices[0], classes.renamed(classes.choices[0], "it's wood"))
    after = (["it's wood", "water"], [*["it's wood"] * 3, "water"])
    assert state(polygons) == after
    assert polygons.classes().choices[0].colour == classes.choices[0].colour
    gc.collect()
    polygons.layer.undoStack().undo()
    assert state(polygons) == before
    polygons.layer.undoStack().redo()
    assert state(polygons) == after


def test_discarding_the_edits_brings_a_merged_class_back_in_its_place(polygons_of):
    polygons = polygons_of(["crop", "forest", "water"])
    before = polygons.classes()
    polygons.change(*before.choices[:2])
    assert state(polygons) == (["forest", "water"], ["forest", "forest", "water"])
    polygons.layer.rollBack()
    assert polygons.classes() == before


def test_codes_stay_when_their_classes_are_renamed(polygons_of):
    polygons = polygons_of([0, 7])
    classes = polygons.classes()
    polygons.change(classes.choices[1], classes.renamed(classes.choices[1], "water"))
    polygons.offer([polygons.classes().new("snow")])
    polygons.add(SHAPE, {"cover": polygons.classes().choices[2].value})
    names, labels = state(polygons)
    assert (names, sorted(labels)) == (["0", "water", "snow"], [0, 7, 8])


def test_recolouring_one_class_leaves_the_symbols_of_the_others(polygons_of):
    polygons = polygons_of(["crop", "water"])
    renderer = polygons.layer.renderer()
    category = renderer.categories()[1]
    symbol = category.symbol().clone()
    symbol.setOpacity(0.25)
    renderer.updateCategorySymbol(1, symbol)
    crop = polygons.classes().choices[0]
    polygons.change(crop, replace(crop, colour="#123456"))
    assert polygons.classes().choices[0].colour == "#123456"
    categories = polygons.layer.renderer().categories()
    assert categories[1].symbol().opacity() == 0.25
    assert not polygons.layer.isEditable()


def test_the_style_that_the_classes_replace_can_be_had_back(polygons_of):
    layer = polygons_of(["crop", "water"]).layer
    assert layer.renderer().type() == "categorizedSymbol"
    assert layer.styleManager().setCurrentStyle("Before QSVM")
    assert layer.renderer().type() == "singleSymbol"


def test_only_a_class_without_polygons_is_removed(polygons_of):
    polygons = polygons_of(["crop"])
    polygons.offer([polygons.classes().new("snow")])
    crop, snow = polygons.classes().choices
    polygons.remove(snow)
    with pytest.raises(InputError, match="crop has polygons"):
        polygons.remove(crop)
    assert state(polygons) == (["crop"], ["crop"])


def test_a_suggested_place_is_marked_as_one(polygons_of, tmp_path):
    polygons = polygons_of(["crop"])
    polygons.add(SHAPE, {"cover": "crop", "suggested": "water"})
    assert polygons.layer.commitChanges()
    assert [row["suggested"] for row in read_features(tmp_path / "drawn.gpkg")] == [None, "water"]


def test_a_layer_that_cannot_be_edited_says_so(polygons_of):
    polygons = polygons_of(["crop"])
    polygons.layer.setReadOnly(True)
    with pytest.raises(InputError, match="cannot be edited"):
        polygons.add(SHAPE, {"cover": "crop"})
