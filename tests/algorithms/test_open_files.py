"""Outputs on an imitation of Windows, where an open file cannot be replaced or deleted."""

import os
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.geo.output.staging import Staging
from tests.helpers.covers import TRUTH
from tests.helpers.files import read_features, read_raster
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("windows_locks", "classical")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_imitation_sees_what_gdal_holds_open(study):
    layer = QgsRasterLayer(str(study.scene))
    with pytest.raises(PermissionError):
        Path(study.scene).unlink()
    del layer
    Path(study.scene).unlink()


def test_the_algorithms_close_their_outputs_before_delivering_them(study, windows_locks):
    folder, run = study.folder, study.run
    samples = {"SAMPLES": study.features(), "FIELD": "cover"}
    on_map = {"INPUT": study.map}
    run("stackbands", INPUTS=[str(study.scene)], OUTPUT=folder / "stack.tif")
    study.regress(OUTPUT_MODEL=folder / "values.qsvm", OUTPUT=folder / "values.tif")
    study.apply("estimateraster", MODEL=folder / "values.qsvm", OUTPUT=folder / "values.tif")
    study.train(OUTPUT_CONFIDENCE=folder / "sure.tif", OUTPUT_REPORT=folder / "report.html")
    assert np.array_equal(study.apply(), TRUTH)
    run("matchscene", INPUT=study.scene, REFERENCE=folder / "stack.tif", OUTPUT=folder / "m.tif")
    run("sievemap", **on_map, OUTPUT=folder / "sieved.tif")
    run("mapchange", BEFORE=study.map, AFTER=folder / "sieved.tif", OUTPUT=folder / "c.tif")
    run("updatemap", INPUT=study.scene, MAP=study.map, OUTPUT=folder / "updated.tif")
    run("assessaccuracy", **on_map, **samples, OUTPUT_REPORT=folder / "accuracy.html")
    run("reportmap", **on_map, OUTPUT=folder / "report.pdf")
    run("createvalidationpoints", **on_map, COUNT=30, OUTPUT=folder / "points.gpkg")
    run("classareas", **on_map, OUTPUT=folder / "areas.csv")
    for output in ("polygons.shp", "polygons.gpkg", "all.gpkg|layername=polygons"):
        run("vectorizemap", **on_map, OUTPUT=folder / output)
    assert len(read_features(folder / "all.gpkg")) == 3
    assert not windows_locks and not list(folder.glob("*qsvm-*"))


def test_a_map_that_is_loaded_stays_whole_and_is_replaced_once_it_is_removed(study):
    study.train()
    others = study.features(labels=np.repeat(["sea", "city", "wood"], 3))
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(study.map)))
    before = contents(study.folder)
    with refused(r"map\.tif is in use.*Remove its layer"):
        study.train(SAMPLES=others)
    assert contents(study.folder) == before
    QgsProject.instance().removeMapLayer(layer)
    study.train(SAMPLES=others)
    assert np.array_equal(read_raster(study.map), np.array([0, 2, 1, 3])[TRUTH])


def test_a_layer_can_join_a_geopackage_that_is_loaded(study):
    package = study.folder / "all.gpkg"
    study.extract(OUTPUT=package)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(package)))
    with refused(r"all\.gpkg is in use"):
        study.extract(OUTPUT=package)
    given = {"INPUT": study.scene, "SAMPLES": study.features(), "FIELD": "cover"}
    output = study.run("extractspectra", **given, OUTPUT=f"{package}|layername=more")["OUTPUT"]
    assert QgsVectorLayer(output).featureCount() == layer.featureCount() == 144


def test_a_locked_output_is_refused_before_any_work(study):
    one_class = study.features(labels=["crop"] * 9)  # this would be refused too, but only later
    with study.map.open("w"), refused(r"map\.tif is in use"):
        study.train(SAMPLES=one_class)


def test_a_shapefile_whose_table_is_open_in_a_spreadsheet_stays_whole(study):
    output, samples = study.folder / "spectra.shp", study.features()
    study.extract(SAMPLES=samples, OUTPUT=output)
    before = contents(study.folder)
    with output.with_suffix(".dbf").open("rb"), refused(r"spectra\.dbf is in use"):
        study.extract(SAMPLES=samples, OUTPUT=output, MAX_SAMPLES=2)
    assert contents(study.folder) == before


@pytest.mark.parametrize("opened", ["map.tif", "map.tif.ovr", "map.qml"])
def test_an_output_that_is_opened_during_the_run_is_kept_beside_it(tmp_path, opened):
    earlier = [tmp_path / name for name in ("map.tif", "map.tif.ovr", "map.qml")]
    for path in earlier:
        path.write_text("earlier")
    with pytest.raises(QsvmError, match="the new one is in") as failure, Staging() as staging:
        staging.stage(tmp_path / "map.tif").write_text("new map")
        staging.stage(tmp_path / "model.qsvm").write_text("new model")
        handle = os.open(tmp_path / opened, os.O_RDONLY)
    os.close(handle)
    [kept] = tmp_path.glob("qsvm-*/map.tif")
    assert kept.read_text() == "new map" and str(kept.parent) in str(failure.value)
    assert [path.read_text() for path in earlier] == ["earlier"] * 3
    assert (tmp_path / "model.qsvm").read_text() == "new model"
