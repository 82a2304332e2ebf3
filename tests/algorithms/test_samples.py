"""The samples that analysts bring give the right pixels, or an error that names the cause."""

import re
from collections import Counter

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGeometry,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRendererCategory,
    QgsVectorLayer,
)

from qsvm_qgis.core.modelfile import load_model
from tests.helpers.covers import LABELS, NAMES, SHAPES, TRUTH, counts
from tests.helpers.files import NORTH, PIXEL, WEST, box, point, read_features, read_raster
from tests.helpers.maps import legend_of
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")


def on_grid(wkt):
    """WKT given in pixels, on the default grid."""
    return re.sub(
        r"(?<=[(,])\s*([\d.]+) ([\d.]+)",
        lambda pair: f"{WEST + float(pair[1]) * PIXEL} {NORTH - float(pair[2]) * PIXEL}",
        wkt,
    )


def sizes(rows, field="cover"):
    return dict(Counter(row[field] for row in rows))


def translate(source, target, **options):
    with gdal.ExceptionMgr():
        gdal.VectorTranslate(str(target), str(source), **options).Close()
    return target


def test_the_table_holds_the_values_of_the_pixels_under_each_polygon(study):
    rows, _ = study.extract()
    spectra = [list(row.values())[2:] for row in rows if row["sample_id"] == 4]
    assert spectra == counts()[:, 4:8, 24:28].reshape(4, -1).T.tolist()
    assert sizes(rows) == {"crop": 48, "forest": 48, "water": 48}


def test_samples_in_another_crs_are_transformed(study):
    degrees = translate(study.features(), study.folder / "degrees.gpkg", dstSRS="EPSG:4326")
    assert study.extract(SAMPLES=degrees)[0] == study.extract()[0]


def test_the_side_without_a_crs_is_named(study):
    bare = translate(study.features(), study.folder / "polygons.shp")
    bare.with_suffix(".prj").unlink()
    with refused("polygons has no CRS"):
        study.train(SAMPLES=bare)
    image = study.raster(counts(), "image.tif", epsg=None)
    with refused("image has no CRS"):
        study.train(INPUT=image)
    assert len(study.extract(INPUT=image, SAMPLES=bare)[0]) == 9 * 16


@pytest.mark.parametrize(
    "codes", [(0, 311, 584), (1.0, 2.0, 3.0), (-1, 254, 255), (0, 1, 2**30 + 1)]
)
def test_numbers_are_the_maps_codes(study, codes):
    study.train(SAMPLES=study.features(labels=np.repeat(codes, 3)))
    assert np.array_equal(study.apply(), np.array(codes)[TRUTH - 1])
    assert [row[:2] for row in legend_of(study.map)[:3]] == [(c, str(int(c))) for c in codes]


def test_300_classes(study):
    truth = np.tile(np.arange(300), (2, 1))
    scene = study.raster(np.array([truth % 20, truth // 20], np.int16))
    samples = study.features([box(code, 0, 1, 2) for code in range(300)], range(300))
    study.train(INPUT=scene, SAMPLES=samples, GAMMA=20, METHOD="joint")
    assert np.array_equal(read_raster(study.map), truth)


def test_spellings_of_a_class_are_one_class(study):
    labels = [*LABELS[:3], "Forest", "forest ", "FOREST", *LABELS[6:]]
    assert "are one class" in study.train(SAMPLES=study.features(labels=labels)).log
    assert np.array_equal(read_raster(study.map), TRUTH)


def test_unusable_features_are_skipped_by_id_and_the_rest_train(study):
    values = counts()
    values[0, 44:, :4] = -1
    shapes = [*SHAPES, box(0, 0, 2, 2), box(2, 0, 2, 2), None, box(99, 0, 2, 2), box(0, 44, 4, 4)]
    samples = study.features(shapes, [*LABELS, None, " ", "crop", "crop", "rock"])
    log = study.train(INPUT=study.raster(values, nodata=-1), SAMPLES=samples).log
    for told in (
        r"without a value in 'cover': id 10, 11\.",
        r"without geometry: id 12\.",
        r"outside the raster: id 13\.",
        r"over nodata.*: id 14\.",
        r"no class, for 'rock'",
    ):
        assert re.search(told, log)
    assert np.array_equal(read_raster(study.map)[:44], TRUTH[:44])


def test_a_polygon_beside_the_scene_gives_no_pixel_though_its_box_overlaps(study):
    corner = on_grid("POLYGON ((58 60,70 60,70 46,58 60))")
    rows, log = study.extract(SAMPLES=study.features([SHAPES[0], corner], ["a", "b"]))
    assert sizes(rows) == {"a": 16}
    assert "outside the raster: id 2" in log


@pytest.mark.parametrize(
    ("wkt", "pixels"),
    [
        ("POLYGON ((0 0,8 4,8 0,0 4,0 0))", 16),
        ("MULTIPOLYGON (((0 0,2 0,2 2,0 2,0 0)),((9 9,12 9,12 12,9 12,9 9)))", 13),
        ("MULTIPOLYGON (((0 0,2 0,2 2,0 2,0 0)),((1 1,3 1,3 3,1 3,1 1)))", 7),
        ("CURVEPOLYGON (CIRCULARSTRING (2 5,8 5,2 5))", 32),
        ("POLYGON ((0 0,4 0,4 4,0 4,0 0),(1 1,3 1,3 3,1 3,1 1))", 12),
        ("POLYGON ZM ((0 0 5 1,3 0 5 1,3 3 5 1,0 3 5 1,0 0 5 1))", 9),
        ("POINT (3 3)", 1),
        ("MULTIPOINT ((3.5 3.5),(3.6 3.6),(9.5 9.5))", 2),
        ("LINESTRING (0.5 0.5,9.5 0.5,9.5 4.5)", 14),
        ("LINESTRING (0.5 2,9.5 2)", 10),
        ("TRIANGLE ((0 0,4.1 0,0 4.1,0 0))", 10),
    ],
)
def test_every_kind_of_geometry_is_used(study, wkt, pixels):
    assert len(study.extract(SAMPLES=study.features([on_grid(wkt)], ["a"]))[0]) == pixels


@pytest.mark.parametrize(
    "wkt",
    [
        "POLYGON ((7.1 3.1,7.3 3.1,7.3 3.3,7.1 3.1))",
        "POLYGON ((7.1 3.1,7.3 3.3,7.3 3.1,7.1 3.3,7.1 3.1))",
    ],
)
def test_a_polygon_smaller_than_a_pixel_gives_the_pixel_that_it_lies_in(study, wkt):
    [row], _ = study.extract(SAMPLES=study.features([on_grid(wkt)], ["a"]))
    assert list(row.values())[2:] == counts()[:, 3, 7].tolist()


def test_pixels_that_classes_share_are_dropped_and_those_of_one_class_used_once(study):
    shapes = [box(0, 0, 4, 4), box(2, 2, 4, 4), box(10, 0, 4, 4), box(12, 2, 4, 4)]
    rows, log = study.extract(SAMPLES=study.features(shapes, ["a", "b", "c", "C"]))
    assert sizes([{"cover": row["cover"].lower()} for row in rows]) == {"a": 12, "b": 12, "c": 28}
    assert "Left out 4 pixels that features of different classes share" in log


def test_two_polygons_far_apart_on_a_huge_scene(study):
    huge = study.folder / "huge.vrt"
    with gdal.ExceptionMgr():
        bounds = (WEST, NORTH - 4e6, WEST + 4e6, NORTH)  # 160,000 million pixels
        corner = (WEST + 3.99e6, 10, 0, NORTH - 3.99e6, 0, -10)
        far = study.raster(counts(), transform=corner)
        gdal.BuildVRT(str(huge), [str(study.scene), str(far)], outputBounds=bounds).Close()
    samples = study.features([SHAPES[0], box(399_000, 399_000, 3, 3)], ["a", "b"])
    assert sizes(study.extract(INPUT=huge, SAMPLES=samples)[0]) == {"a": 16, "b": 9}


@pytest.mark.parametrize("side", [4, 400])  # so large that they are not all sampled at once
def test_polygons_with_measured_values_each_keep_the_pixels_that_they_share(study, side):
    scene = study.raster(np.ones((side, side + 4), np.uint8))
    samples = study.features([box(x, 0, side, side) for x in range(5)], [0.5, 1.5, 2.5, 3.5, 4.5])
    rows, _ = study.extract(INPUT=scene, SAMPLES=samples, MAX_SAMPLES=16)
    assert sizes(rows, "sample_id") == dict.fromkeys(range(1, 6), 16)


def test_max_samples_are_spread_over_the_polygons(study):
    samples = study.features([box(0, 0, 20, 30), box(0, 40, 2, 2), *SHAPES[3:]], LABELS[1:])
    rows, _ = study.extract(SAMPLES=samples, MAX_SAMPLES=12)
    assert sizes(rows, "sample_id") == {1: 8, **dict.fromkeys(range(2, 9), 4)}
    study.train(SAMPLES=samples, MAX_SAMPLES=12)
    assert load_model(study.model).about["samples"] == 36


def test_a_scratch_layer_with_unsaved_edits(study):
    layer = QgsVectorLayer(str(study.features())).materialize(QgsFeatureRequest())
    layer.startEditing()
    layer.deleteFeature(1)
    layer.changeAttributeValue(2, layer.fields().lookupField("cover"), "rock")
    drawn = QgsFeature(layer.fields())
    drawn["cover"] = "sand"
    drawn.setGeometry(QgsGeometry.fromWkt(box(0, 0, 2, 2)))
    layer.addFeature(drawn)
    expected = {"crop": 16, "rock": 16, "sand": 4, "forest": 48, "water": 48}
    assert sizes(study.extract(SAMPLES=layer)[0]) == expected


def test_a_selection_and_a_filter(study):
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(study.features()), "polygons"))
    layer.selectByIds([1, 7, 8])
    selected = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    assert sizes(study.extract(SAMPLES=selected)[0]) == {"crop": 16, "water": 32}
    layer.setSubsetString("cover <> 'water'")
    assert sizes(study.extract(SAMPLES=layer)[0]) == {"crop": 48, "forest": 48}


def test_the_second_layer_of_a_geopackage(study):
    package = study.features()
    second = study.features(SHAPES[:1], ["sand"])
    translate(second, package, accessMode="update", layerName="second")
    assert sizes(study.extract(SAMPLES=f"{package}|layername=second")[0]) == {"sand": 16}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["crop"] * 9, "only one class, 'crop'"), (np.linspace(0, 1, 9), "continuous values")],
)
def test_a_field_that_holds_no_classes_is_refused(study, labels, cause):
    with refused(cause):
        study.train(SAMPLES=study.features(labels=labels))


def test_ignored_labels_are_not_classes(study):
    samples = study.features([*SHAPES, box(0, 0, 2, 2)], [*np.repeat([1, 2, 3], 3), 0])
    study.train(SAMPLES=samples, IGNORE_VALUES="0")
    assert [entry.code for entry in load_model(study.model).link.classes] == [1, 2, 3]


def test_a_class_with_one_polygon_is_mapped_and_the_others_validated(study):
    outcome = study.train(SAMPLES=study.features(SHAPES[2:], LABELS[2:]))
    assert np.array_equal(read_raster(study.map), TRUTH)
    assert outcome["OVERALL_ACCURACY"] == 1


def test_one_polygon_of_each_class_gives_a_map_but_no_accuracy(study):
    samples = study.features(SHAPES[::3], LABELS[::3])
    assert study.train(SAMPLES=samples)["OVERALL_ACCURACY"] is None
    confidence = study.folder / "confidence.tif"
    assert np.array_equal(study.apply(OUTPUT_CONFIDENCE=confidence), TRUTH)
    assert read_raster(confidence).min() > 1 / 3


def test_a_group_stays_in_one_fold(study):
    # Every site has a spectrum of its own, so only its own points can tell its class.
    sites = np.repeat(np.arange(12), 5)
    scene = study.raster(sites[None].astype(np.int16))
    samples = study.features([point(x, 0) for x in range(60)], sites % 2, site=sites)
    options = {"INPUT": scene, "SAMPLES": samples, "GAMMA": 30}
    assert study.train(**options)["OVERALL_ACCURACY"] > 0.95
    assert study.train(**options, GROUP="site")["OVERALL_ACCURACY"] < 0.6


def test_a_mislabelled_polygon_is_contradicted(study):
    samples = study.features([*SHAPES, box(50, 10, 2, 2)], [*LABELS, "crop"])
    output = study.folder / "contradicted.gpkg"
    study.train(SAMPLES=samples, OUTPUT_CONTRADICTED=output)
    expected = {"sample_id": 10, "class": "crop", "predicted": "water", "agreement": 0}
    assert read_features(output) == [expected]
    assert next(QgsVectorLayer(str(output)).getFeatures()).geometry().area() == 400


@pytest.mark.parametrize("saved", [False, True])
def test_names_and_colours_come_from_the_layers_style(study, saved):
    shown = [(10, "Maize", "#112233"), (20, "Oak", "#445566"), (30, "Lake", "#778899")]
    path = study.features(labels=np.repeat([10, 20, 30], 3))
    layer = QgsVectorLayer(str(path))
    categories = [
        QgsRendererCategory(code, QgsFillSymbol.createSimple({"color": colour}), name)
        for code, name, colour in shown
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("cover", categories))
    if saved:
        layer.saveNamedStyle(str(path.with_suffix(".qml")))
    study.train(SAMPLES=path if saved else layer)
    assert legend_of(study.map)[:3] == shown
    study.apply()
    assert legend_of(study.map)[:3] == shown


@pytest.mark.parametrize(
    ("table", "names", "bands"),
    [
        ("t.gpkg", NAMES, "1,3"),
        ("t.csv", (), "1,3"),
        ("t.shp", ("Rrs_443", "Rrs_490", "Rrs_510", "Rrs_555"), ""),
        ("TEMPORARY_OUTPUT", NAMES, ""),
    ],
)
def test_the_extracted_table_gives_the_model_of_the_raster(study, table, names, bands):
    scene = study.raster(counts(noise=900), names=names, scale=1e-6, offset=0.001)
    given = {"INPUT": scene, "SAMPLES": study.features(), "BANDS": bands}
    direct = study.train(**given, MAX_SAMPLES=30)
    model, mapped = load_model(study.model), read_raster(study.map)
    output = study.folder / table if "." in table else table
    extracted = study.run("extractspectra", **given, FIELD="cover", OUTPUT=output)
    samples = extracted.context.takeResultLayer(extracted["OUTPUT"]) or extracted["OUTPUT"]
    from_table = study.train(INPUT=None, SAMPLES=samples, OUTPUT=None, MAX_SAMPLES=30)
    assert from_table["OVERALL_ACCURACY"] == direct["ACCURACY_BY_PIXEL"] < 1
    assert np.array_equal(load_model(study.model).expansion.weights, model.expansion.weights)
    assert np.array_equal(study.apply(INPUT=scene), mapped)


def test_a_selection_keeps_the_colours_of_its_layer(study):
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(study.features()), "polygons"))
    category = QgsRendererCategory("crop", QgsFillSymbol.createSimple({"color": "#123456"}), "crop")
    layer.setRenderer(QgsCategorizedSymbolRenderer("cover", [category]))
    layer.selectAll()
    study.train(SAMPLES=QgsProcessingFeatureSourceDefinition(layer.id(), True))
    assert load_model(study.model).link.classes[0].colour == "#123456"
