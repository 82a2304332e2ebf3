import numpy as np
import pytest

from tests.helpers.files import box, read_features, write_features, write_raster
from tests.helpers.maps import CLASSES, NODATA, UNCLASSIFIED, write_map
from tests.helpers.refusals import refused

HECTARES = 0.01 / 0.9996**2  # of a 10 m pixel on UTM's central meridian


@pytest.fixture
def cover(tmp_path):
    codes = np.zeros((10, 20), int)
    codes[:, 6:12], codes[:, 12:16], codes[:, 16:] = 1, UNCLASSIFIED, NODATA
    return write_map(tmp_path / "map.tif", codes)


def test_every_class_gets_its_pixels_and_hectares(run, cover, tmp_path):
    rows = read_features(run("classareas", INPUT=cover, OUTPUT=tmp_path / "a.gpkg")["OUTPUT"])
    assert [(row["code"], row["name"], row["pixels"]) for row in rows] == [
        (0, "water", 60),
        (1, "Forest", 60),
        (5, CLASSES[2].name, 0),
        (UNCLASSIFIED, "Unclassified", 40),
    ]
    assert [row["hectares"] for row in rows] == pytest.approx(np.array([60, 60, 0, 40]) * HECTARES)


def test_a_map_of_the_globe_has_the_earths_area(run, tmp_path):
    path = write_map(
        tmp_path / "m.tif", np.ones((180, 360)), transform=(-180, 1, 0, 90, 0, -1), epsg=4326
    )
    rows = read_features(run("classareas", INPUT=path, OUTPUT=tmp_path / "a.gpkg")["OUTPUT"])
    assert rows[1]["hectares"] == pytest.approx(51_006_562_172, rel=1e-4)


@pytest.mark.parametrize("ending", ["gpkg", "shp"])
def test_each_zone_gets_its_majority_and_share(run, cover, tmp_path, ending):
    shapes = [
        box(4, 0, 8, 5),
        box(11, 0, 9, 5),
        box(13, 0, 2, 2),
        box(50, 0, 5, 5),
        box(1.1, 1.1, 0.2, 0.2),
    ]
    zones = write_features(tmp_path / "zones.gpkg", shapes, owner=list("abcde"), share=[9] * 5)
    outputs = {"OUTPUT": tmp_path / "a.csv", "OUTPUT_ZONES": tmp_path / f"z.{ending}"}
    result = run("classareas", INPUT=cover, ZONES=zones, **outputs)
    rows = read_features(result["OUTPUT_ZONES"])
    assert [(row["owner"], row["majority"]) for row in rows] == list(
        zip("abcde", ["Forest", "Forest", None, None, "water"], strict=True)
    )
    assert [row["share"] for row in rows] == pytest.approx([0.75, 0.2, 0, None, 1])
    assert (rows[0]["ha_water"], rows[0]["total_ha"]) == pytest.approx(
        (10 * HECTARES, 40 * HECTARES)
    )
    assert [row["covered"] for row in rows] == pytest.approx([1, 5 / 9, 1, None, 1], abs=1e-4)
    assert rows[0]["old_share"] == 9
    assert "with no pixel of the map: id 4" in result.log


def test_without_a_crs_there_are_pixels_but_no_hectares(run, tmp_path):
    path = write_raster(tmp_path / "map.tif", np.array([[3, 3, 7]], np.uint8), epsg=None)
    rows = read_features(run("classareas", INPUT=path, OUTPUT=tmp_path / "a.gpkg")["OUTPUT"])
    assert [(row["pixels"], row["hectares"]) for row in rows] == [(2, None), (1, None)]


def test_a_file_of_zones_needs_zones(run, cover, tmp_path):
    with refused("needs ZONES"):
        run("classareas", INPUT=cover, OUTPUT=tmp_path / "a.csv", OUTPUT_ZONES=tmp_path / "z.gpkg")
    assert run("classareas", INPUT=cover, OUTPUT="memory:", OUTPUT_ZONES="TEMPORARY_OUTPUT")[
        "OUTPUT"
    ]
