import gc

import numpy as np
import pytest
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsRendererCategory,
    QgsVectorLayer,
)

from tests.helpers.files import box, write_raster
from tests.helpers.refusals import refused

NAMES = ["water", "=1+1", "<b>x</b>", "007", "森 林"]
TYPED = ", ".join(NAMES)


@pytest.fixture
def create(run, tmp_path):
    scene = write_raster(tmp_path / "scene.tif", np.ones((4, 4), np.uint8))

    def run_create(classes=TYPED, **more):
        more = {"OUTPUT": "TEMPORARY_OUTPUT", **more}
        return run("createtraininglayer", INPUT=scene, CLASSES=classes, **more)

    return run_create


def offered(layer):
    setup = layer.editorWidgetSetup(layer.fields().lookupField("class"))
    return [value for entry in setup.config()["map"] for value in entry.values()]


def colours(layer):
    return {
        c.value(): c.symbol().color().name() for c in layer.renderer().categories() if c.value()
    }


def draw(layer, label):
    layer.startEditing()
    feature = QgsFeature(layer.fields())
    feature["class"] = label
    feature.setGeometry(QgsGeometry.fromWkt(box(0, 0, 2, 2)))
    assert layer.addFeature(feature)


@pytest.mark.parametrize("name", ["training.gpkg", "training.shp", "all.gpkg|layername=training"])
def test_a_file_reopens_with_its_drop_down_and_colours(create, tmp_path, name):
    layer = QgsVectorLayer(create(OUTPUT=tmp_path / name)["OUTPUT"])
    assert layer.crs().authid() == "EPSG:32633"
    assert offered(layer) == list(colours(layer)) == NAMES
    assert colours(layer)["water"] == "#3b7dd8"
    assert len(set(colours(layer).values())) == len(NAMES)


@pytest.mark.parametrize("in_a_file", [True, False])
def test_the_layer_that_processing_loads_is_styled(create, tmp_path, in_a_file):
    target = str(tmp_path / "training.gpkg") if in_a_file else "memory:"
    result = create(OUTPUT=QgsProcessingOutputLayerDefinition(target, QgsProject.instance()))
    layer = QgsProcessingUtils.mapLayerFromString(result["OUTPUT"], result.context)
    gc.collect()
    opener = result.context.layerToLoadOnCompletionDetails(result["OUTPUT"]).postProcessor()
    opener.postProcessLayer(layer, result.context, None)
    assert offered(layer) == list(colours(layer)) == NAMES


def test_spellings_of_one_class_are_offered_once(create):
    result = create("Forest; forest ,\nwater\nurban,")
    assert offered(result.context.getMapLayer(result["OUTPUT"])) == ["Forest", "water", "urban"]


def test_no_class_is_an_error(create):
    with refused("Name the classes"):
        create(" , ")


@pytest.mark.parametrize("in_project", [True, False])
def test_a_class_is_added_later_and_nothing_is_lost(create, tmp_path, in_project):
    path = create(OUTPUT=tmp_path / "training.gpkg")["OUTPUT"]
    layer = QgsVectorLayer(path)
    before = colours(layer)
    draw(layer, "water")
    QgsProject.instance().addMapLayer(layer) if in_project else layer.commitChanges()
    create("urban, Water", SAMPLES=layer if in_project else path)
    assert layer.featureCount() == 1
    reopened = QgsVectorLayer(path)
    assert offered(reopened) == [*NAMES, "urban"]
    assert before.items() < colours(reopened).items()


def test_running_again_does_not_wipe_out_drawn_polygons(create, tmp_path):
    create(OUTPUT=tmp_path / "training.gpkg")
    layer = QgsVectorLayer(create(OUTPUT=tmp_path / "training.gpkg")["OUTPUT"])
    draw(layer, "water")
    layer.commitChanges()
    with refused("would be lost"):
        create(OUTPUT=tmp_path / "training.gpkg")


def test_merged_categories_stay_classes_when_one_is_added(create, tmp_path):
    layer = QgsVectorLayer(create(OUTPUT=tmp_path / "training.gpkg")["OUTPUT"])
    merged = QgsRendererCategory(["oak", "ash"], QgsFillSymbol.createSimple({}), "wood")
    layer.setRenderer(QgsCategorizedSymbolRenderer('"class"', [merged]))
    create("urban", SAMPLES=QgsProject.instance().addMapLayer(layer))
    assert offered(layer) == ["oak", "ash", "urban"]
