import numpy as np
import pytest
from qgis.core import QgsGeometry, QgsProcessingException, QgsProject, QgsRectangle, QgsVectorLayer

from tests.helpers import fields
from tests.helpers.covers import UNCLASSIFIED
from tests.helpers.disks import disk_that_holds
from tests.helpers.fields import CLOUD, COVERS, TRUTH
from tests.helpers.files import NORTH, WEST, box, point, read_features, read_raster, write_features

LATE_SOY = np.s_[24:50, 60:84]


@pytest.fixture
def given(study):
    """One field of soy is late, so that it looks as much like maize as like soy."""
    values = fields.scene(noise=25)
    values[(slice(None), *LATE_SOY)] += np.array([-20, -30, -70, -20])[:, None, None]
    samples = study.features(fields.SHAPES, fields.LABELS)
    return {"INPUT": study.raster(values), "SAMPLES": samples, "FIELD": "cover"}


def suggest(study, given, **parameters):
    """The layer, and each site's rows and columns."""
    output = study.folder / f"sites{len(list(study.folder.iterdir()))}.gpkg"
    study.run("suggestsamples", **{**given, "OUTPUT": output, **parameters})
    layer = QgsVectorLayer(str(output), "sites")
    boxes = [feature.geometry().boundingBox() for feature in layer.getFeatures()]
    corners = [(round(NORTH - b.yMaximum()) // 10, round(b.xMinimum() - WEST) // 10) for b in boxes]
    return layer, [np.s_[y : y + 3, x : x + 3] for y, x in corners]


def label(layer, labels):
    layer.startEditing()
    for feature, name in zip(layer.getFeatures(), labels, strict=False):
        layer.changeAttributeValue(feature.id(), layer.fields().lookupField("cover"), name)
    return QgsProject.instance().addMapLayer(layer)


def test_the_first_site_is_in_the_doubtful_field_and_labelling_it_mends_the_map(study, given):
    layer, sites = suggest(study, given, COUNT=4)
    late = np.zeros(TRUTH.shape, bool)
    late[LATE_SOY] = True
    assert late[sites[0]].all()

    study.run("trainclassifier", **given, OUTPUT=study.map, OUTPUT_MODEL=study.model)
    before = np.mean(read_raster(study.map)[late] - 1 != TRUTH[late])
    label(layer, [COVERS[TRUTH[site][1, 1]] for site in sites])
    study.run("addsuggestions", SUGGESTIONS=layer.id(), SAMPLES=given["SAMPLES"])
    study.run("trainclassifier", **given, OUTPUT=study.map, OUTPUT_MODEL=study.model)
    assert np.mean(read_raster(study.map)[late] - 1 != TRUTH[late]) < 0.05 < before


def test_sites_are_unlabelled_squares_clear_of_each_other_of_samples_and_of_the_mask(study, given):
    mask = study.features([box(0, 0, 60, 80)], ["a"])
    layer, sites = suggest(study, given, COUNT=40, MASK=mask)
    covered = np.zeros(TRUTH.shape, int)
    for site in [*sites, *(np.s_[y : y + 4, x : x + 4] for x, y in fields.CORNERS)]:
        covered[site] += 1
    assert covered.max() == 1
    assert all(rows.stop <= 80 and columns.stop <= 60 for rows, columns in sites)
    rows = read_features(layer.source())
    assert [(row["rank"], row["cover"]) for row in rows] == [(n, None) for n in range(1, 41)]
    assert {row["suggested"] for row in rows} <= set(COVERS)
    assert {feature.geometry().area() for feature in layer.getFeatures()} == {900}
    choices = layer.editorWidgetSetup(layer.fields().lookupField("cover")).config()["map"]
    assert choices == [{name: name} for name in COVERS]
    assert suggest(study, given, COUNT=40, MASK=mask)[1] == sites


@pytest.mark.parametrize(("cover", "expected"), [(np.s_[8:14, 8:14], 1), (np.s_[:18, :66], 2)])
def test_unclassified_cover_gets_a_site_but_never_most_of_them(study, given, cover, expected):
    values = fields.scene(noise=25)
    values[(slice(None), *cover)] = CLOUD
    given["INPUT"] = study.raster(values)
    layer, sites = suggest(study, given, COUNT=8)
    study.train(**given)
    odd = [read_raster(study.map)[site][1, 1] == UNCLASSIFIED for site in sites]
    assert odd == [feature["suggested"] == "Unclassified" for feature in layer.getFeatures()]
    assert sum(odd) == expected and odd[1]


def test_whole_numbers_stay_numbers_and_only_new_labels_are_added(study, given):
    points = [point(x, y) for x, y in fields.CORNERS]
    codes = [COVERS.index(name) for name in fields.LABELS]
    given["SAMPLES"] = write_features(study.folder / "points.gpkg", points, cover=codes)
    layer, _ = suggest(study, given, COUNT=5)
    adding = {"SUGGESTIONS": label(layer, []).id(), "SAMPLES": given["SAMPLES"]}
    with pytest.raises(QgsProcessingException, match="No feature of sites has a class"):
        study.run("addsuggestions", **adding)
    label(layer, [0, None, 2])
    assert study.run("addsuggestions", **adding)["ADDED"] == 2
    label(layer, [0, 1, 2])
    assert study.run("addsuggestions", **adding)["ADDED"] == 1
    rows = read_features(given["SAMPLES"])
    assert [row["cover"] for row in rows] == [*codes, 0, 2, 1]
    assert [row["suggested"] is not None for row in rows] == [False] * len(codes) + [True] * 3


def test_in_a_layer_being_edited_the_additions_can_be_undone(study, given):
    samples = QgsProject.instance().addMapLayer(QgsVectorLayer(str(given["SAMPLES"]), "samples"))
    layer = label(suggest(study, given, COUNT=2)[0], ["soy", "soy"])
    samples.startEditing()
    study.run("addsuggestions", SUGGESTIONS=layer.id(), SAMPLES=samples.id())
    assert samples.isModified() and samples.featureCount() == len(fields.SHAPES) + 2
    samples.undoStack().undo()
    assert samples.featureCount() == len(fields.SHAPES)


@pytest.mark.parametrize("ending", ["geojson", "shp", "csv", "kml", "fgb", "tab", "gpkg", "sqlite"])
def test_drawn_samples_survive_a_full_disk_in_any_format(study, ending):
    path = study.folder / "own" / f"drawn.{ending}"
    inputs = {"INPUT": study.scene, "SAMPLES": study.features(), "FIELD": "cover"}
    study.run("extractspectra", **inputs, OUTPUT=path)
    squares, names = [box(x, 100, 1, 1) for x in range(200)], ["new"] * 200
    sites = write_features(
        study.folder / "sites.gpkg", squares, rank=range(200), cover=names, suggested=names
    )
    sites, samples = (
        QgsProject.instance().addMapLayer(QgsVectorLayer(str(file))) for file in (sites, path)
    )
    adding = {"SUGGESTIONS": sites.id(), "SAMPLES": samples.id()}
    drawn = [row["cover"] for row in read_features(path)]
    path.with_suffix(".qml").unlink(missing_ok=True)
    largest = max(file.stat().st_size for file in path.parent.iterdir())
    for size in (0, largest // 2, largest) if ending not in ("gpkg", "sqlite") else (0, 8192):
        with disk_that_holds(size), pytest.raises(QgsProcessingException):
            study.run("addsuggestions", **adding)
        assert [row["cover"] for row in read_features(path)] == drawn
    assert study.run("addsuggestions", **adding)["ADDED"] == 200
    assert sorted(row["cover"] for row in read_features(path)) == sorted(drawn + names)
    assert sum(feature["suggested"] == "new" for feature in samples.getFeatures()) == 200
    assert not list(path.parent.glob(".qsvm-*"))


def test_labelled_suggestions_are_not_written_over(study, given):
    layer = label(suggest(study, given, COUNT=2)[0], ["soy"])
    layer.commitChanges()
    with pytest.raises(QgsProcessingException, match="have been labelled"):
        study.run("suggestsamples", **given, OUTPUT=layer.source())


def test_sites_of_a_large_scene_of_fine_pixels_are_nine_across_and_find_a_small_mask(study):
    def square(column, row, side):
        west, north = WEST + column / 2, NORTH - row / 2
        return QgsRectangle(west, north - side / 2, west + side / 2, north).asWktPolygon()

    values = np.tile(fields.scene().astype(np.int16), (1, 10, 10))
    given = {
        "INPUT": study.raster(values, transform=(WEST, 0.5, 0, NORTH, 0, -0.5)),
        "SAMPLES": study.features([square(x, y, 4) for x, y in fields.CORNERS], fields.LABELS),
        "MASK": study.features([kept := square(790, 610, 60)], ["a"]),
    }
    layer, _ = suggest(study, given, FIELD="cover", COUNT=3)
    outlines = [feature.geometry() for feature in layer.getFeatures()]
    assert [outline.area() for outline in outlines] == [4.5**2] * 3
    assert all(map(QgsGeometry.fromWkt(kept).contains, outlines))
