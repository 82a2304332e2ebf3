from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsVectorLayer

from qsvm_qgis.core.inputs.classes import MapClass
from tests.helpers.files import NORTH, WEST, read_features, read_raster, write_raster
from tests.helpers.maps import CLASSES, NODATA, UNCLASSIFIED, legend_of, write_map
from tests.helpers.refusals import refused

# The same names under other codes, and one more.
LATER = (
    MapClass(1, "Water ", "#000080"),
    MapClass(2, "forest", "#008000"),
    MapClass(3, "urban", "#ff0000"),
)
DEGREES = {"transform": (20, 0.05, 0, 64, 0, -0.05), "epsg": 4326}


@pytest.fixture
def changed(run, tmp_path):
    def run_change(before, after):
        outputs = {"OUTPUT": "change.tif", "OUTPUT_AREAS": "areas.gpkg", "OUTPUT_REPORT": "c.html"}
        paths = {name: tmp_path / file for name, file in outputs.items()}
        return run("mapchange", BEFORE=before, AFTER=after, **paths)

    return run_change


def names_in(path):
    names = {code: name for code, name, _ in legend_of(path)}
    return [[names.get(code) for code in row] for row in read_raster(path).tolist()]


def test_classes_are_paired_by_name_not_by_code(changed, tmp_path):
    before = write_map(tmp_path / "a.tif", [[0, 1, 1, 5, UNCLASSIFIED, 1]])
    result = changed(before, write_map(tmp_path / "b.tif", [[1, 2, 3, 1, 2, NODATA]], LATER))
    odd = CLASSES[2].name
    assert names_in(result["OUTPUT"]) == [
        [
            "water → water",
            "Forest → Forest",
            "Forest → urban",
            f"{odd} → water",
            "Unclassified",
            None,
        ]
    ]
    rows = read_features(result["OUTPUT_AREAS"])
    assert [(row["from"], row["to"]) for row in rows][2:] == [
        ("Forest", "urban"),
        (odd, "water"),
        ("Unclassified", "Forest"),
    ]
    assert (result["CHANGED_HECTARES"], result["CHANGED_SHARE"]) == pytest.approx((0.02, 0.5), 1e-3)
    report = Path(result["OUTPUT_REPORT"]).read_text(encoding="utf-8")
    assert "50.0%" in report and "&lt;b&gt;森" in report and "<b>森" not in report


@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326"])
def test_a_finer_map_in_any_crs_is_aligned_without_averaging(changed, tmp_path, crs):
    codes = np.tile(np.repeat([0, 5, 0, 5], 10), (30, 1))
    before = write_map(tmp_path / "a.tif", codes)
    fine = codes[:, 10:].repeat(3, 0).repeat(3, 1)
    after = write_map(
        tmp_path / "b.tif", fine, transform=(WEST + 100, 10 / 3, 0, NORTH, 0, -10 / 3)
    )
    with gdal.ExceptionMgr():
        gdal.Warp(str(tmp_path / "warped.tif"), str(after), dstSRS=crs).Close()
    rows = read_features(changed(before, tmp_path / "warped.tif")["OUTPUT_AREAS"])
    assert [(row["from"] == row["to"], row["pixels"]) for row in rows] == [(True, 300), (True, 600)]


def test_no_change_is_exactly_none(changed, tmp_path):
    codes = np.random.default_rng(0).integers(1, 12, (8, 8)).repeat(5, 0).repeat(5, 1)
    path = write_raster(tmp_path / "a.tif", codes.astype(np.uint8), **DEGREES)
    result = changed(path, path)
    assert result["CHANGED_HECTARES"] == result["CHANGED_SHARE"] == 0


def test_maps_that_cannot_be_compared_are_refused(changed, tmp_path):
    before = write_map(tmp_path / "a.tif", [[0, 1]])
    with refused("share no class name"):
        changed(before, write_raster(tmp_path / "bare.tif", np.array([[0, 1]], np.uint8)))
    with refused("do not overlap"):
        changed(before, write_map(tmp_path / "far.tif", [[0, 1]], transform=(0, 10, 0, 0, 0, -10)))
    assert not (tmp_path / "change.tif").exists()


@pytest.mark.parametrize("place", [{}, DEGREES], ids=["metres", "degrees"])
def test_every_tool_gives_the_same_hectares(run, changed, tmp_path, place):
    rng = np.random.default_rng(0)
    maps = [rng.choice([0, 1], (12, 10)).repeat(5, 0).repeat(4, 1) for _ in range(2)]
    result = changed(*(write_map(tmp_path / f"{n}.tif", maps[n], **place) for n in range(2)))
    expected = {
        f"{row['from']} → {row['to']}": row["hectares"]
        for row in read_features(result["OUTPUT_AREAS"])
    }
    assert len(expected) == 4
    for algorithm in ("classareas", "vectorizemap"):
        table = run(algorithm, INPUT=result["OUTPUT"], OUTPUT=tmp_path / f"{algorithm}.gpkg")
        sums = Counter()
        for row in read_features(table["OUTPUT"]):
            sums[row["name"]] += row["hectares"]
        assert sums == pytest.approx(expected, rel=1e-4)

    points = tmp_path / "points.gpkg"
    run("createvalidationpoints", INPUT=result["OUTPUT"], COUNT=80, OUTPUT=points)
    layer, names = QgsVectorLayer(str(points)), {c: n for c, n, _ in legend_of(result["OUTPUT"])}
    field = layer.fields().lookupField("reference")
    labels = {point.id(): {field: names[point["stratum"]]} for point in layer.getFeatures()}
    assert layer.dataProvider().changeAttributeValues(labels)
    outputs = {"OUTPUT_REPORT": tmp_path / "a.html", "OUTPUT_AREAS": tmp_path / "assessed.gpkg"}
    assessed = run("assessaccuracy", INPUT=result["OUTPUT"], SAMPLES=points, **outputs)
    rows = read_features(assessed["OUTPUT_AREAS"])
    assert {row["class"]: row["area_ha"] for row in rows} == pytest.approx(expected, rel=1e-4)


def test_speckled_maps_of_many_bare_codes_are_not_taken_for_images(run, tmp_path):
    codes = np.random.default_rng(0).integers(1, 26, (2, 100, 100), np.uint8)
    before, after = (write_raster(tmp_path / f"{n}.tif", codes[n]) for n in (0, 1))
    run("mapchange", BEFORE=before, AFTER=after, OUTPUT=tmp_path / "change.tif")
    assert len(np.unique(read_raster(tmp_path / "change.tif"))) == 25 * 25
