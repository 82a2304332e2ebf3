"""CORRECTIONS, in Correct map, Train classifier and Classify raster."""

import json

import numpy as np
import pytest
from osgeo import gdal, ogr, osr
from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsVectorLayer

from tests.helpers import covers, pdfs
from tests.helpers.files import (
    EPSG,
    NORTH,
    WEST,
    box,
    point,
    read_features,
    read_raster,
    reference_system,
    write_features,
    write_raster,
)
from tests.helpers.maps import CLASSES, NODATA, UNCLASSIFIED, legend_of, write_map
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

FAST = {"METHOD": "classical"}


@pytest.fixture
def drawn(tmp_path):
    """Corrections from rows of a shape, a class and perhaps the class that it replaces."""

    def write(*rows, epsg=EPSG):
        shapes, labels, onlys = zip(*((*row, None)[:3] for row in rows), strict=True)
        path = tmp_path / f"fixes{len(list(tmp_path.iterdir()))}.gpkg"
        return write_features(path, shapes, epsg, **{"class": labels, "only": onlys})

    return write


@pytest.fixture
def correct(run, tmp_path):
    return lambda path, corrections: run(
        "correctmap", INPUT=path, CORRECTIONS=corrections, OUTPUT=tmp_path / "corrected.tif"
    )


def record(path):
    return json.loads(gdal.Info(str(path), format="json")["metadata"][""]["QSVM_RECORD"])


def moved(shape, epsg):
    geometry = ogr.CreateGeometryFromWkt(shape)
    geometry.Transform(osr.CoordinateTransformation(*map(reference_system, (EPSG, epsg))))
    return geometry.ExportToWkt()


@pytest.mark.parametrize("epsg", [EPSG, 4326, 3857])
def test_each_changes_its_own_pixels_over_the_earlier_ones(correct, drawn, tmp_path, epsg):
    codes = np.random.default_rng(0).choice([0, 1, 5, NODATA, UNCLASSIFIED], (30, 40))
    rows = [
        (box(2, 3, 10, 8), " FOREST"),
        (box(8, 6, 10, 10), "0"),
        (box(5, 0, 30, 9), CLASSES[2].name, "water"),
        (box(20, 20, 30, 30), "1", "Unclassified"),
        (box(100, 0, 5, 5), "water"),
    ]
    expected = codes.copy()
    expected[3:11, 2:12], expected[6:16, 8:18] = 1, 0
    expected[:9, 5:35][expected[:9, 5:35] == 0] = 5
    expected[20:, 20:][expected[20:, 20:] == UNCLASSIFIED] = 1
    expected[codes == NODATA] = NODATA
    path = write_map(tmp_path / "map.tif", codes)
    outcome = correct(path, drawn(*((moved(row[0], epsg), *row[1:]) for row in rows), epsg=epsg))
    assert np.array_equal(read_raster(outcome["OUTPUT"]), expected)
    assert legend_of(outcome["OUTPUT"]) == legend_of(path)
    changed = int(np.sum(expected != codes))
    assert outcome["CORRECTED_PIXELS"] == changed and "only: id 5." in outcome.log
    share = pytest.approx(changed / np.sum(codes != NODATA))
    assert record(outcome["OUTPUT"]) == [
        {"step": "corrected", "polygons": 4, "pixels": changed, "share": share}
    ]


def test_unsaved_corrections_lie_over_saved_ones_in_the_order_of_drawing(correct, drawn, tmp_path):
    layer = QgsVectorLayer(str(drawn((box(0, 0, 3, 1), "Forest"))))
    QgsProject.instance().addMapLayer(layer)
    layer.startEditing()
    for shape, label in ((box(1, 0, 2, 1), "5"), (box(2, 0, 1, 1), "water")):
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(shape))
        feature["class"] = label
        layer.addFeature(feature)
    outcome = correct(write_map(tmp_path / "map.tif", [[UNCLASSIFIED] * 3]), layer)
    layer.rollBack()
    assert read_raster(outcome["OUTPUT"]).tolist() == [[1, 5, 0]]


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
def test_another_programs_map_keeps_its_codes_and_its_surroundings(correct, drawn, tmp_path, dtype):
    codes = np.pad(np.tile(np.repeat([11, 42], 10), (20, 1)), 5).astype(dtype)
    outcome = correct(write_raster(tmp_path / "map.tif", codes), drawn((box(0, 0, 8, 8), 42)))
    codes[5:8, 5:8] = 42
    result = read_raster(outcome["OUTPUT"])
    assert result.dtype == dtype and np.array_equal(result, codes)


def test_a_class_that_the_layers_style_adds_may_be_painted(correct, drawn, tmp_path):
    from qgis.core import QgsPalettedRasterRenderer as Paletted
    from qgis.core import QgsRasterLayer
    from qgis.PyQt.QtGui import QColor

    layer = QgsRasterLayer(str(write_map(tmp_path / "map.tif", [[0, 1, NODATA]])))
    classes = [*layer.renderer().classes(), Paletted.Class(300, QColor("#123456"), "quarry")]
    layer.setRenderer(Paletted(layer.dataProvider(), 1, classes))
    path = correct(layer, drawn((box(1, 0, 2, 1), "quarry")))["OUTPUT"]
    assert read_raster(path).tolist() == [[0, 300, 65535]]
    assert (300, "quarry", "#123456") in legend_of(path)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((box(0, 0, 1, 1), "forrest"), "id 1 names 'forrest'.*1 = Forest"),
        ((box(0, 0, 1, 1), "Forest", "7"), "names '7'"),
        ((box(0, 0, 1, 1), " "), "nothing in its field class"),
        ((point(0, 0), "Forest"), "points or lines"),
    ],
)
def test_a_correction_that_means_nothing_is_refused(correct, drawn, tmp_path, row, message):
    with refused(message):
        correct(write_map(tmp_path / "map.tif", [[0, 1]]), drawn(row))
    assert not (tmp_path / "corrected.tif").exists()


def test_a_classifier_paints_them_and_learns_nothing_from_them(study, drawn):
    plain = study.train(OUTPUT=study.folder / "plain.tif", **FAST)["OUTPUT"]
    model = study.model.read_bytes()
    fixes, sure = drawn((box(2, 2, 28, 10), "water", "crop")), study.folder / "sure.tif"
    expected = covers.TRUTH.copy()
    expected[2:12, 2:20] = 3
    outcome = study.train(CORRECTIONS=fixes, OUTPUT_CONFIDENCE=sure, **FAST)
    assert study.model.read_bytes() == model
    assert np.array_equal(read_raster(study.map), expected)
    assert outcome["CLASS_PIXELS"] == {"crop": 780, "forest": 960, "water": 1140}
    assert outcome["CORRECTED_PIXELS"] == 180 and (read_raster(sure)[2:12, 2:20] == 1).all()
    assert [step["step"] for step in record(study.map)] == ["classified", "corrected"]
    assert str(study.folder) not in str(record(study.map))

    areas = study.run("classareas", INPUT=study.map, OUTPUT=study.folder / "areas.gpkg")
    assert [row["pixels"] for row in read_features(areas["OUTPUT"])] == [780, 960, 1140]
    change = study.run("mapchange", BEFORE=plain, AFTER=study.map, OUTPUT=study.folder / "c.tif")
    assert change["CHANGED_SHARE"] == pytest.approx(180 / expected.size, rel=1e-3)

    extent = f"{WEST + 100},{WEST + 400},{NORTH - 300},{NORTH - 50} [EPSG:{EPSG}]"
    assert np.array_equal(study.apply(CORRECTIONS=fixes, EXTENT=extent), expected[5:30, 10:40])


def test_check_points_measure_the_corrected_map_unless_they_were_painted_over(study, drawn):
    rows, columns = np.mgrid[1:48:4, 1:60:4].reshape(2, -1)
    truth = np.array(covers.COVERS)[covers.TRUTH[rows, columns] - 1]
    truth[:10] = "water"  # so the map is wrong at the first ten
    points = study.features(list(map(point, columns, rows)), truth, reference=truth)
    spoilt = study.train(
        CHECK_POINTS=points, CORRECTIONS=drawn((box(0, 24, 20, 24), "water")), **FAST
    )
    assert spoilt["MAP_ACCURACY"] == pytest.approx(1 - (10 + 30) / 180)

    mended = drawn(*((box(column, 1, 1, 1), "water") for column in columns[:10]))
    flattered = study.train(CHECK_POINTS=points, CORRECTIONS=mended, **FAST)
    assert "10 points were drawn over" in flattered.log
    assert flattered["MAP_ACCURACY_LOW"] < 1 - 10 / 180
    report = study.run(
        "reportmap", INPUT=study.map, CHECK_POINTS=points, OUTPUT=study.folder / "r.pdf"
    )
    assert "corrected at 10 of the points" in report.log
    assert "accuracy was not measured" in pdfs.text_of(report["OUTPUT"])
