"""Match-ups, validation by place, and the maps of a regressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal

from qsvm_qgis.core.model.chlorophyll import find_ocx
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.training.train import validation_splits
from qsvm_qgis.jobs import train as fitting
from tests.helpers.downloads import read_stack
from tests.helpers.files import box, point, read_raster, write_features, write_raster
from tests.helpers.refusals import refused
from tests.helpers.tables import RRS, Tables, plots, rrs_of, stations

pytestmark = pytest.mark.usefixtures("classical")

# Chlorophyll rises from west to east.
CHLOROPHYLL = np.tile(np.geomspace(0.1, 10, 40), (9, 1))
SCENE = rrs_of(CHLOROPHYLL).astype(np.float32)
COLUMNS = list(range(1, 39, 3))
MEASURED = CHLOROPHYLL[0, COLUMNS].tolist()
DAY = "2024-07-03"


class Sea(Tables):
    def scene(self, values=SCENE, **options):
        return write_raster(self.path("tif"), values, **{"names": RRS, **options})

    def points(self, shapes=None, **columns):
        shapes = shapes or [point(column, 4) for column in COLUMNS]
        return write_features(self.path("gpkg"), shapes, **{"chl": MEASURED, **columns})

    def estimate(self, values=SCENE, layers=(), **parameters):
        """The map, or with `layers` a list of it and those."""
        paths = {name: self.path("tif") for name in ("OUTPUT", *layers)}
        parameters = {"INPUT": self.scene(values), "MODEL": self.model, **parameters}
        self.log = self.run("estimateraster", **parameters, **paths).log
        maps = [read_raster(path) for path in paths.values()]
        return maps if layers else maps[0]


@pytest.fixture
def sea(run, tmp_path, monkeypatch):
    """Keeps the last training as `training`, to show which samples it had."""
    sea, train = Sea(run, tmp_path), fitting.train

    def watched(*arguments, **options):
        sea.training = train(*arguments, **options)
        return sea.training

    monkeypatch.setattr(fitting, "train", watched)
    return sea


def spectrum_of(sea, station):
    samples = sea.training.samples
    return samples.spectra[samples.target == MEASURED[station]].squeeze()


def test_stations_on_a_raster_give_a_map_of_the_measured_values(sea):
    sea.regress(sea.points(), INPUT=sea.scene(), OUTPUT=sea.folder / "map.tif", METHOD="joint")
    assert_allclose(read_raster(sea.folder / "map.tif")[:, 1:38], CHLOROPHYLL[:, 1:38], rtol=0.2)
    assert sea.outcome["MAE_FACTOR"] < 1.2


def test_a_window_gives_the_median_of_its_valid_pixels(sea):
    scene = SCENE.copy()
    scene[:, 4, 4], scene[2, 3, 3] = 0.5, np.nan
    sea.regress(sea.points(), INPUT=sea.scene(scene), WINDOW=3, WATER_MASK="off")
    pixels = scene[:, 3:6, 3:6].reshape(5, -1)[:, 1:]
    assert_allclose(spectrum_of(sea, 1), np.median(pixels, axis=1), rtol=1e-6)


def test_a_match_up_with_too_few_valid_pixels_is_skipped(sea):
    scene = SCENE.copy()
    scene[:, 3:5, 3:6] = np.nan
    sea.regress(sea.points(), INPUT=sea.scene(scene), WINDOW=3)
    assert not spectrum_of(sea, 1).size and "under 50% of valid pixels: id 2" in sea.log
    sea.regress(sea.points(), INPUT=sea.scene(scene), WINDOW=3, MIN_VALID=0.3)
    assert_array_equal(spectrum_of(sea, 1), SCENE[:, 5, 4])


def test_match_ups_that_are_all_too_sparse_are_an_error(sea):
    scene = SCENE.copy()
    scene[:, 3] = np.nan
    with refused("Only 0 samples"):
        sea.regress(sea.points(), INPUT=sea.scene(scene), WINDOW=3, MIN_VALID=1)


def test_an_even_window_is_refused(sea):
    with refused("WINDOW must be odd"):
        sea.regress(sea.points(), INPUT=sea.scene(), WINDOW=4)


def test_a_polygon_is_one_sample_with_its_median(sea):
    sea.regress(sea.points([box(column - 1, 0, 3, 5) for column in COLUMNS]), INPUT=sea.scene())
    assert len(sea.training.samples) == len(COLUMNS)
    assert_array_equal(spectrum_of(sea, 2), SCENE[:, 0, 7])


@pytest.mark.parametrize("polygons", [False, True])
def test_the_table_route_gives_the_raster_routes_model(sea, run, polygons):
    samples = sea.points([box(column - 1, 0, 3, 5) for column in COLUMNS] if polygons else None)
    scene, table = sea.scene(), sea.path("csv")
    sea.regress(samples, INPUT=scene, METHOD="joint")
    run("extractspectra", INPUT=scene, SAMPLES=samples, FIELD="chl", OUTPUT=table)
    error = sea.outcome["MAE"]
    expected = sea.estimate()
    sea.regress(table, METHOD="joint")
    assert sea.outcome["MAE"] == pytest.approx(error)
    assert_allclose(sea.estimate(), expected, rtol=1e-6)


def test_only_stations_near_the_scenes_time_are_used(sea):
    times = [f"{DAY}T11:29", f"{DAY}T19:00+02:00", DAY, "", "2024-07-04", *[f"{DAY} 12:00"] * 8]
    options = {"INPUT": sea.scene(), "DATE_FIELD": "time", "SCENE_DATE": f"{DAY}T14:30"}
    sea.regress(sea.points(time=times), **options)
    assert "within 3 hours of the scene (2024-07-03 14:30 UTC): id 1, 4, 5." in sea.log
    sea.regress(sea.points(time=times), **options, DATE_TOLERANCE=12)
    assert len(sea.training.samples) == len(COLUMNS) - 1


@pytest.mark.parametrize(
    ("time", "scene_date", "message"),
    [
        ("03/07/2024", DAY, "'time' holds '03/07/2024'"),
        (DAY, "2024-07", "SCENE_DATE holds '2024-07'"),
        (DAY, "", "does not say when it was taken"),
        (DAY, "2023-07-03", "No station was sampled"),
    ],
)
def test_dates_that_cannot_be_matched_say_why(sea, time, scene_date, message):
    samples = sea.points(time=[time] * len(COLUMNS))
    with refused(message):
        sea.regress(samples, INPUT=sea.scene(), DATE_FIELD="time", SCENE_DATE=scene_date)


def test_seabass_stations_meet_a_stack_that_knows_its_own_time(sea, run):
    scene = sea.scene(transform=(-70, 0.1, 0, 41, 0, -0.1), epsg=4326)
    with gdal.ExceptionMgr(), gdal.Open(str(scene), gdal.GA_Update) as raster:
        raster.SetMetadataItem("time_coverage_start", f"{DAY}T14:30:00.000Z")
    stack = run("stackbands", INPUTS=[str(scene)], OUTPUT=sea.path("tif"))["OUTPUT"]
    (file := sea.path("sb")).write_text(
        "/begin_header\n/missing=-9999\n/delimiter=comma\n/fields=date,time,lat,lon,chl\n"
        "/units=yyyymmdd,hh:mm:ss,degrees,degrees,mg/m^3\n/end_header\n"
        + "".join(
            f"20240703,{8 + place:02}:00:00,40.55,{-69.95 + 0.1 * column:.2f},{MEASURED[place]}\n"
            for place, column in enumerate(COLUMNS)
        )
    )
    samples = run("importseabass", INPUT=file, OUTPUT=sea.path("gpkg"))["OUTPUT"]
    sea.regress(samples, INPUT=stack, DATE_FIELD="date_time")
    assert_allclose(sorted(sea.training.samples.target), MEASURED[4:10])


def folds_of(sea):
    """Each row's validation fold."""
    training = sea.training
    folds = np.full(len(training.samples), -1)
    for fold, (_, rows) in enumerate(validation_splits(training.task, training.samples, 0)):
        folds[training.samples.origin[rows]] = fold
    return folds


@pytest.mark.parametrize(
    ("names", "cells", "parameters"),
    [
        (["cruise"], lambda site, visit: [f"leg {site}"], {"GROUP": "cruise"}),
        (["sample_id"], lambda site, visit: [site], {}),
        (["Lat", "Lon"], lambda site, visit: [(visit - 1) * 1e-4, site], {}),
        (["Lat", "Lon"], lambda site, visit: [45 + visit * 1e-6, site * 3e-4], {}),
    ],
    ids=["GROUP", "sample_id", "a drifting ship", "a pond"],
)
def test_a_group_or_a_place_stays_in_one_fold(sea, names, cells, parameters):
    header, *rows = stations()
    rows = [[*row, *cells(*divmod(place, 3))] for place, row in enumerate(rows)]
    sea.regress([header + names, *rows], **parameters)
    folds = folds_of(sea).reshape(10, 3)
    assert (folds == folds[:, :1]).all() and len(np.unique(folds)) == 5


def test_the_stations_of_a_lake_stay_in_one_fold_where_there_are_many_lakes(sea):
    header, *rows = stations(90)
    rows = [[*row, 45.2 + 0.1 * (n % 3), 0.4 + 1.8 * (n // 3)] for n, row in enumerate(rows)]
    sea.regress([[*header, "lat", "lon"], *rows])
    folds = folds_of(sea).reshape(30, 3)
    assert (folds == folds[:, :1]).all() and len(np.unique(folds)) == 5


def test_generic_learns_negative_values(sea):
    values = np.log(CHLOROPHYLL)
    sea.regress(sea.points(chl=values[0, COLUMNS]), INPUT=sea.scene(), VARIABLE="generic")
    assert_allclose(sea.estimate()[:, 1:38], values[:, 1:38], atol=0.25)
    assert sea.outcome["MAE_FACTOR"] is None


def test_the_estimate_is_float32_and_lies_between_its_bounds(sea):
    sea.regress(stations())
    value, lower, upper = sea.estimate(layers=["OUTPUT_LOWER", "OUTPUT_UPPER"])
    assert value.dtype == lower.dtype == np.float32
    assert (lower < value).all() and (value < upper).all()
    assert np.mean((lower < CHLOROPHYLL) & (upper > CHLOROPHYLL)) > 0.85


def test_pi_times_rrs_gives_the_same_map(sea):
    sea.regress(stations())
    assert_allclose(sea.estimate(SCENE * np.float32(np.pi)), sea.estimate(), rtol=1e-3)


def test_odd_pixels_are_estimated_marked_or_counted(sea):
    sea.regress(stations())
    scene = SCENE.copy()
    scene[0, 0, 39] = -0.0003  # slightly negative blue
    scene[:, 1, 0] = [0.05, 0.0001, 0.04, 0.0001, 0.001]
    scene[4, 2, :2] = 0, -0.001
    scene[1, 3, 0] = np.nan
    value, applicable = sea.estimate(scene, ["OUTPUT_APPLICABILITY"], FORCE_VALUE=True)
    assert 5 < value[0, 39] < 30
    assert applicable[1, 0] == 0 and 0.005 < value[1, 0] < 100 and applicable[4:].all()
    assert np.argwhere(np.isnan(value)).tolist() == [[2, 0], [2, 1], [3, 0]]
    assert "2 pixels are unusable" in sea.log


def test_bands_are_matched_within_the_tolerance_or_by_hand(sea):
    sea.regress(stations())
    expected = sea.estimate()
    modis = sea.scene(SCENE[::-1], names=[f"Rrs_{nm}" for nm in (547, 531, 488, 443, 412)])
    with refused("The model needs Rrs510"):
        sea.estimate(INPUT=modis)
    assert_array_equal(sea.estimate(INPUT=modis, WAVELENGTH_TOLERANCE=25), expected)
    assert "Rrs555 ← Rrs_547" in sea.log
    assert_array_equal(sea.estimate(INPUT=modis, BAND_ORDER="5,4,488nm,Rrs_531,1"), expected)


def test_a_model_of_the_other_kind_is_refused(sea, run):
    sea.classify(plots())
    with refused("The model is a classifier"):
        sea.estimate()
    sea.regress(stations())
    with refused("The model is a regressor"):
        run("classifyraster", INPUT=sea.scene(), MODEL=sea.model, OUTPUT=sea.path("tif"))


def test_real_stations_map_a_real_scene_in_one_run(run, data, tmp_path):
    scene = data / "occci" / "occci_rrs_20240703.tif"
    outcome = run(
        "trainregressor",
        SAMPLES=data / "valente" / "valente.csv",
        FIELD="Chla.2",
        INPUT=scene,
        OUTPUT=tmp_path / "map.tif",
        OUTPUT_MODEL=tmp_path / "model.qsvm",
    )
    assert outcome["MAE_FACTOR"] <= 1.65
    layers, raster = read_stack(scene)
    assert len(load_model(outcome["OUTPUT_MODEL"]).bands) == len(layers)
    spectra = np.column_stack([layer.ravel() for layer in layers.values()])
    ocx = find_ocx([band.wavelength for band in raster.bands])
    ratio = np.nanmedian(read_raster(outcome["OUTPUT"])) / np.exp(
        np.nanmedian(ocx.log_chlorophyll(spectra))
    )
    assert 0.5 < ratio < 2
