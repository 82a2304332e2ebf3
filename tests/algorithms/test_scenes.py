"""One model from several scenes, and stations that meet the scenes of their own dates."""

import re

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.modelfile import load_model
from tests.helpers.covers import LABELS, NAMES, SHAPES, TRUTH, counts
from tests.helpers.files import (
    NORTH,
    WEST,
    box,
    point,
    read_features,
    read_raster,
    write_features,
    write_raster,
)
from tests.helpers.refusals import refused
from tests.helpers.tables import RRS, Tables, rrs_of

pytestmark = pytest.mark.usefixtures("classical")

CHLOROPHYLL = np.tile(np.geomspace(0.1, 10, 40), (9, 1))
COLUMNS = list(range(1, 39, 3))


def left_out(report):
    rows = re.findall(r'<td class="text">(\w+)</td><td>\d+</td><td>([\d.]+)%', report.read_text())
    return {name: float(accuracy) for name, accuracy in rows}


def test_one_model_maps_two_seasons_that_neither_can_teach_the_other(study):
    autumn = study.raster((counts(TRUTH % 3 + 1) * 1.5)[::-1], "autumn.tif", names=NAMES[::-1])
    report = study.folder / "report.html"
    study.train(MORE_INPUTS=[str(autumn), str(study.scene)], OUTPUT_REPORT=report)
    assert np.array_equal(read_raster(study.map), TRUTH)
    assert np.array_equal(study.apply(INPUT=autumn), TRUTH)
    assert "288 in 9 groups" in report.read_text()
    assert left_out(report)["scene"] < 40 and left_out(report)["autumn"] < 40


def test_other_polygons_on_a_scene_in_another_crs(study):
    east = study.raster(counts(), transform=(WEST + 1000, 10, 0, NORTH, 0, -10), names=NAMES)
    with gdal.ExceptionMgr():
        gdal.Warp(str(other := study.folder / "other.tif"), str(east), dstSRS="EPSG:4326").Close()
    shapes = [box(104 + 20 * cover, row, 4, 4) for cover in range(3) for row in (4, 20, 36)]
    options = {
        "SAMPLES": study.features([*SHAPES, *shapes], LABELS * 2),
        "MORE_INPUTS": [str(other)],
    }
    log = study.train(OUTPUT_REPORT=(report := study.folder / "report.html"), **options).log
    assert "Skipped" not in log and "in 18 groups" in report.read_text()
    assert left_out(report)["scene"] == left_out(report)["other"] == 100
    rows, _ = study.extract(**options)
    assert {(row["scene"], row["sample_id"] > 9) for row in rows} == {
        ("scene", False),
        ("other", True),
    }


def test_scenes_that_do_not_fit_are_refused(study):
    for values, names, cause in (
        (counts()[:3], NAMES[:3], "does not fit INPUT.*B8"),
        (counts() / 10_000, NAMES, "different units"),
    ):
        with refused(cause):
            study.train(MORE_INPUTS=[str(study.raster(values, names=names))])


class Lake(Tables):
    def scene(self, day, factor=1, **options):
        values = rrs_of(CHLOROPHYLL * factor).astype(np.float32)
        path = write_raster(self.path("tif"), values, RRS, **options)
        with gdal.ExceptionMgr(), gdal.Open(str(path), gdal.GA_Update) as raster:
            raster.SetMetadataItem("time_coverage_start", f"{day}T10:30:00Z")
        return str(path)

    def visits(self, *visits):
        """Each visit is a date, and how much greener the lake was."""
        shapes = [point(column, 4) for _ in visits for column in COLUMNS]
        chl = [value * factor for _, factor in visits for value in CHLOROPHYLL[0, COLUMNS]]
        days = [day for day, _ in visits for _ in COLUMNS]
        return write_features(self.path("gpkg"), shapes, chl=chl, Date=days)

    def samples(self, table, **parameters):
        """A model of the stations alone, whose error shows whether they met the right pixels."""
        self.regress(table, START_FROM="none", **parameters)
        return load_model(self.model).about["samples"]


@pytest.fixture
def lake(run, tmp_path):
    return Lake(run, tmp_path)


def test_stations_of_another_season_are_left_out_without_being_asked(lake):
    july, visits = lake.scene("2024-07-03"), lake.visits(("2024-01-15", 9), ("2024-07-05", 1))
    assert lake.samples(visits, INPUT=july) == len(COLUMNS)
    assert lake.outcome["MAE_FACTOR"] < 1.3 and "not sampled within 72 hours" in lake.log
    assert lake.samples(visits, INPUT=july, IGNORE_DATES=True) == 2 * len(COLUMNS)
    with refused("No station was sampled within 3 hours.*IGNORE_DATES"):
        lake.samples(visits, INPUT=july, DATE_FIELD="Date")
    with refused("'01/02/2024', which is not a date.*IGNORE_DATES"):
        lake.samples(lake.visits(("01/02/2024", 1)), INPUT=july)


def test_stations_meet_the_scenes_of_their_own_dates(lake):
    scenes = {"INPUT": lake.scene("2024-07-03"), "MORE_INPUTS": [lake.scene("2024-09-01", 4)]}
    visits = lake.visits(("2024-07-03", 1), ("2024-09-01", 4))
    assert lake.samples(visits, **scenes) == 2 * len(COLUMNS)
    assert lake.outcome["MAE_FACTOR"] < 1.3  # the wrong scene would be out by a factor of 4


def test_a_table_with_lat_and_lon_meets_the_raster_under_it(lake):
    scene = lake.scene("2024-07-03", transform=(6, 0.01, 0, 50, 0, -0.01), epsg=4326)
    rows = [["Lat", "Lon", "chl"], *([49.955, 6.005 + x / 100, CHLOROPHYLL[0, x]] for x in COLUMNS)]
    assert lake.samples(rows, INPUT=scene) == len(COLUMNS) and lake.outcome["MAE_FACTOR"] < 1.3
    with refused("no position in degrees"):
        lake.samples([*rows, [5_500_000, 400_000, 1]], INPUT=scene)


def test_a_date_in_a_scenes_name_counts_in_training_and_extraction(lake):
    july = write_raster(lake.folder / "lake_2024-07-03.tif", rrs_of(CHLOROPHYLL).astype("f4"), RRS)
    visits = lake.visits(("2024-01-15", 9), ("2024-07-05", 1))
    assert lake.samples(visits, INPUT=july) == len(COLUMNS)
    options = {"SAMPLES": visits, "FIELD": "chl", "OUTPUT": lake.path("gpkg")}
    lake.run("extractspectra", INPUT=july, MORE_INPUTS=[lake.scene("2024-01-15", 9)], **options)
    assert len(read_features(options["OUTPUT"])) == 2 * len(COLUMNS)


@pytest.mark.parametrize(("clouds", "pixels"), [("mask", 2 * 96), ("keep", 2 * 144)])
def test_every_scenes_own_clouds_are_treated_alike(study, clouds, pixels):
    quality = np.where(np.arange(48)[:, None] < 12, 9, 4) * np.ones((1, 1, 60), np.int16)
    values = np.concatenate([counts(), quality]).astype(np.int16)
    scenes = [str(study.raster(values, names=(*NAMES, "SCL"))) for _ in range(2)]
    assert len(study.extract(INPUT=scenes[0], MORE_INPUTS=scenes, CLOUDS=clouds)[0]) == pixels


def test_neighbourhood_reads_the_raster_under_an_extract(study):
    study.extract(OUTPUT=(table := study.folder / "points.gpkg"))
    study.train(SAMPLES=table, NEIGHBOURHOOD=True)
    assert np.array_equal(read_raster(study.map), TRUTH)
