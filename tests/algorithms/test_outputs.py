"""Outputs replace an earlier result whole, never an input, and keep the user's text as text."""

import shutil

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from qsvm_qgis.geo.output.staging import Staging
from tests.helpers.covers import SHAPES, TRUTH
from tests.helpers.files import read_features, read_raster, write_features
from tests.helpers.maps import legend_of
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")


def test_writing_over_a_result_leaves_nothing_stale(study):
    study.regress()
    with gdal.ExceptionMgr(), gdal.Open(str(study.map)) as raster:
        raster.BuildOverviews("NEAREST", [2])
        raster.GetRasterBand(1).ComputeStatistics(False)
    assert len(list(study.folder.glob("map.*"))) == 4
    study.train()
    with gdal.ExceptionMgr(), gdal.Open(str(study.map)) as raster:
        band = raster.GetRasterBand(1)
        assert (band.GetOverviewCount(), band.GetMetadataItem("STATISTICS_MEAN")) == (0, None)
    assert [row[1] for row in legend_of(study.map)] == ["crop", "forest", "water", "Unclassified"]
    study.regress()
    assert QgsRasterLayer(str(study.map)).renderer().type() == "singlebandpseudocolor"


def test_a_map_leaves_the_style_of_polygons_of_the_same_name(study):
    polygons = shutil.copy(study.features(), study.map.with_suffix(".gpkg"))
    style = study.map.with_suffix(".qml")
    QgsVectorLayer(str(polygons)).saveNamedStyle(str(style))
    saved = style.read_bytes()
    study.train(SAMPLES=polygons)
    study.regress()
    assert style.read_bytes() == saved


def test_a_shapefile_leaves_the_style_of_a_map_of_the_same_name(study):
    study.regress()
    study.extract(OUTPUT=study.map.with_suffix(".shp"))
    assert QgsRasterLayer(str(study.map)).renderer().type() == "singlebandpseudocolor"


def test_no_output_replaces_an_input(study):
    study.train()
    samples, mask = study.features(), study.raster(np.ones(TRUTH.shape, np.uint8))
    inner, outer, link = (study.folder / name for name in ("inner.vrt", "outer.vrt", "link.tif"))
    with gdal.ExceptionMgr():
        gdal.BuildVRT(str(inner), [str(study.scene)]).Close()
        gdal.BuildVRT(str(outer), [str(inner)]).Close()
    link.symlink_to(study.scene)
    for job, parameters in (
        (study.apply, {"OUTPUT": study.scene}),
        (study.apply, {"OUTPUT": link}),
        (study.apply, {"INPUT": outer, "OUTPUT_CONFIDENCE": study.scene}),
        (study.apply, {"INPUT": f"GTIFF_DIR:1:{study.scene}", "OUTPUT": study.scene}),
        (study.apply, {"MASK": mask, "OUTPUT": mask}),
        (study.train, {"SAMPLES": samples, "OUTPUT_CONTRADICTED": samples}),
        (study.regress, {"OUTPUT": study.scene}),
        (study.extract, {"SAMPLES": samples, "OUTPUT": samples}),
    ):
        with refused("is also an input"):
            job(**parameters)


def test_outputs_that_cannot_be_written_are_refused_before_any_work(study):
    # The samples would be refused too, but only once they are read.
    one_class = study.features(labels=["crop"] * 9)
    blocked = study.scene / "below_a_file"
    for outputs, cause in (
        ({"OUTPUT": blocked / "map.tif"}, "Cannot write to"),
        ({"OUTPUT_REPORT": blocked / "report.html"}, "Cannot write to"),
        ({"OUTPUT_CONTRADICTED": f"{blocked}/all.gpkg|layername=a"}, "Cannot write to"),
        ({"OUTPUT": study.folder / "map.png"}, "GeoTIFF"),
        ({"OUTPUT": "/vsimem/map.tif"}, "ordinary file"),
        ({"OUTPUT_MODEL": study.map}, "Two outputs"),
    ):
        with refused(cause):
            study.train(SAMPLES=one_class, **outputs)
    assert not list(study.folder.glob(".*"))


def test_odd_text_in_paths_fields_and_classes_stays_as_it_is(study):
    folder = study.folder / "forêt 森林 #1 100%"
    folder.mkdir()
    names = ["<b>x</b>", "=1+1", "Forêt 森林"]
    samples = write_features(
        folder / "échantillons 样本.gpkg", SHAPES, **{"classe é 类": np.repeat(names, 3)}
    )
    given = {"INPUT": shutil.copy(study.scene, folder / "scène 图.tif"), "FIELD": "classe é 类"}
    table, model, mapped = (
        folder / "spectres 谱.csv",
        folder / "modèle 型.qsvm",
        folder / "carte 图.tif",
    )
    reports = [folder / "spectres 谱.html", folder / "modèle 型.html"]
    study.extract(SAMPLES=samples, OUTPUT=table, OUTPUT_REPORT=reports[0], **given)
    assert not any(row["classe é 类"].startswith("=") for row in read_features(table))
    study.train(SAMPLES=table, OUTPUT_MODEL=model, OUTPUT_REPORT=reports[1], **given)
    study.apply(INPUT=given["INPUT"], MODEL=model, OUTPUT=mapped)
    assert np.array_equal(read_raster(mapped), TRUTH)
    assert [row[1] for row in legend_of(mapped)[:3]] == names
    for report in reports:
        text = report.read_text(encoding="utf-8")
        assert "&lt;b&gt;x&lt;/b&gt;" in text
        assert "<b>x" not in text


@pytest.mark.parametrize("into_its_layer", [False, True])
def test_no_output_replaces_the_layer_whose_selection_is_the_input(study, into_its_layer):
    samples = study.features()
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(samples), "polygons"))
    layer.selectByIds([1, 7])
    output = f"{samples}|layername={samples.stem}" if into_its_layer else samples
    with refused("is also an input"):
        study.extract(SAMPLES=QgsProcessingFeatureSourceDefinition(layer.id(), True), OUTPUT=output)


def test_no_output_replaces_the_attributes_of_an_input_shapefile(study):
    samples = study.folder / "polygons.shp"
    with gdal.ExceptionMgr():
        gdal.VectorTranslate(str(samples), str(study.features())).Close()
    with refused("no vector format"):
        study.extract(SAMPLES=samples, OUTPUT=samples.with_suffix(".dbf"))


def test_a_stack_does_not_replace_the_source_of_a_virtual_input(study):
    virtual = study.folder / "scene.vrt"
    with gdal.ExceptionMgr():
        gdal.BuildVRT(str(virtual), [str(study.scene)], bandList=[1]).Close()
    with refused("is also an input"):
        study.run("stackbands", INPUTS=[str(virtual)], OUTPUT=study.scene)


@pytest.mark.parametrize("ending", [".shp", ".geojson"])
def test_an_export_leaves_the_style_of_its_input_of_the_same_name(study, ending):
    polygons = study.features()
    style = polygons.with_suffix(".qml")
    QgsVectorLayer(str(polygons)).saveNamedStyle(str(style))
    saved = style.read_bytes()
    study.extract(SAMPLES=polygons, OUTPUT=polygons.with_suffix(ending))
    assert style.read_bytes() == saved


def test_outputs_are_made_in_a_folder_with_ordinary_permissions(tmp_path):
    """On Windows a file keeps those of the folder that it was made in."""
    (ordinary := tmp_path / "ordinary").mkdir()
    with Staging() as staging:
        assert staging.stage(tmp_path / "map.tif").parent.stat().st_mode == ordinary.stat().st_mode


def shown_by(layer):
    block = layer.dataProvider().block(1, layer.extent(), layer.width(), layer.height())
    return np.frombuffer(bytes(block.data()), np.uint8).reshape(layer.height(), layer.width())


def test_an_open_map_shows_the_map_and_the_legend_that_replace_it(study):
    # Before GDAL 3.12 a legend is always a sidecar.
    with gdal.config_option("GTIFF_WRITE_RAT_TO_PAM", "YES"):
        study.train()
        layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(study.map), "Mine"))
        layer.setOpacity(0.5)
        layer.dataProvider().bandStatistics(1)  # GDAL then has something to save on closing
        earlier = shown_by(layer)
        study.train(SAMPLES=study.features(labels=np.repeat(["sea", "city", "wood"], 3)))
    assert not np.array_equal(read_raster(study.map), earlier)
    assert np.array_equal(shown_by(layer), read_raster(study.map))
    names = ["city", "sea", "wood", "Unclassified"]
    assert [entry.label for entry in layer.renderer().classes()] == names
    assert (layer.name(), layer.opacity()) == ("Mine", 0.5)
    QgsProject.instance().clear()
    assert [row[1] for row in legend_of(study.map)] == names


@pytest.mark.parametrize("name", ["spectra.gpkg", "spectra.shp"])
def test_an_open_table_shows_the_features_that_replace_it(study, name):
    output = study.folder / name
    study.extract(OUTPUT=output)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(output)))
    assert len(list(layer.getFeatures())) > 6
    study.extract(OUTPUT=output, MAX_SAMPLES=2)
    assert len(list(layer.getFeatures())) == 6
