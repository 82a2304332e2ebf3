"""What the mapping algorithms write, and which pixels their options choose."""

from dataclasses import replace

import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
)

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.modelfile import load_model, save_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.map import MapOptions, MapRequest, map_raster
from tests.helpers.covers import COVERS, NAMES, NODATA, SPECTRA, TRUTH, UNCLASSIFIED, counts
from tests.helpers.files import NORTH, WEST, box, point, read_features, read_raster
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

TOP = np.indices(TRUTH.shape)[0] < 12
# Like Sentinel-2's scene classes: pixels twice as large, and cloud (9) in the top rows.
SCENE_CLASSES = np.where(TOP, 9, 4)[::2, ::2].astype(np.uint8)
COARSE = (WEST, 20, 0, NORTH, 0, -20)


@pytest.fixture
def odd_scene(study):
    """Trained, with cloud in the first row and pixels half crop, half forest in the second."""
    study.train()
    values = counts()
    values[:, 0] = 9000
    values[:, 1] = np.linspace(SPECTRA[0], SPECTRA[1], 60).T
    return study.raster(values)


def layers(study, *names):
    return {f"OUTPUT_{name}": study.folder / f"{name}.tif" for name in names}


def test_unfamiliar_pixels_are_unclassified_with_no_confidence(study, odd_scene):
    outputs = layers(study, "CONFIDENCE", "PROBABILITIES", "APPLICABILITY")
    codes = study.apply(INPUT=odd_scene, **outputs)
    confidence, chances, applicable = map(read_raster, outputs.values())
    assert np.all(codes[0] == UNCLASSIFIED)
    assert not confidence[0].any()
    assert np.array_equal(applicable, codes != UNCLASSIFIED)
    assert np.array_equal(confidence, chances.max(axis=0))
    assert np.array_equal(chances.argmax(axis=0)[2:] + 1, TRUTH[2:])
    np.testing.assert_allclose(chances.sum(axis=0), applicable, atol=1e-5)
    with gdal.ExceptionMgr(), gdal.Open(str(outputs["OUTPUT_PROBABILITIES"])) as raster:
        assert tuple(raster.GetRasterBand(n).GetDescription() for n in (1, 2, 3)) == COVERS


def test_force_class_leaves_nothing_unclassified(study, odd_scene):
    outputs = layers(study, "APPLICABILITY")
    codes = study.apply(INPUT=odd_scene, FORCE_CLASS=True, **outputs)
    assert set(codes.ravel()) == {1, 2, 3}
    assert np.array_equal(codes[2:], TRUTH[2:])
    assert not read_raster(*outputs.values())[0].any()


def test_pixels_under_the_least_confidence_are_unclassified(study, odd_scene):
    outputs = layers(study, "CONFIDENCE")
    plain = study.apply(INPUT=odd_scene, **outputs)
    confidence = read_raster(*outputs.values())
    least = float(np.median(confidence))
    expected = np.where(confidence < least, UNCLASSIFIED, plain)
    assert np.array_equal(study.apply(INPUT=odd_scene, MIN_CONFIDENCE=least), expected)


def test_an_estimate_lies_within_its_bounds_and_cloud_is_marked(study, odd_scene):
    outputs = layers(study, "LOWER", "UPPER", "APPLICABILITY")
    study.regress(SAMPLES=study.features([point(x, 5) for x in range(60)], TRUTH[5] + 0.5))
    estimate = study.apply("estimateraster", INPUT=odd_scene, **outputs)
    lower, upper, applicable = map(read_raster, outputs.values())
    np.testing.assert_allclose(estimate[2:], TRUTH[2:] + 0.5, atol=0.15)
    assert np.all((lower <= estimate) & (estimate <= upper) & (lower < upper))
    assert not applicable[0].any()
    assert applicable[2:].mean() > 0.9


def raster_mask(study):
    return {"MASK": study.raster((~TOP).astype(np.uint8))}


def coarse_mask(study):
    return {"MASK": study.raster(SCENE_CLASSES, transform=COARSE), "MASK_VALUES": "3,8,9,10"}


def mask_in_degrees(study):
    fine = study.raster(
        np.pad(~TOP, 9, "edge").astype(np.uint8), transform=(WEST - 90, 10, 0, NORTH + 90, 0, -10)
    )
    path = study.folder / "degrees.tif"
    with gdal.ExceptionMgr():
        gdal.Warp(str(path), str(fine), dstSRS="EPSG:4326", xRes=2e-5, yRes=2e-5).Close()
    return {"MASK": path}


def mask_with_nodata(study):
    return {"MASK": study.raster(SCENE_CLASSES, transform=COARSE, nodata=9)}


def mask_with_users_nodata(study):
    layer = QgsRasterLayer(str(study.raster(SCENE_CLASSES, transform=COARSE)), "mask")
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(8, 10)])
    return {"MASK": layer}


def mask_of_fractions(study):
    return {"MASK": study.raster(np.where(TOP, 0.1, 1).astype(np.float32)), "MASK_VALUES": "0.1"}


def mask_of_fill_values(study):
    return {
        "MASK": study.raster(np.where(TOP, -9999, 1).astype(np.int16)),
        "MASK_VALUES": "5 -9999",
    }


def smaller_mask(study):
    return {
        "MASK": study.raster(
            np.ones((36, 60), np.uint8), transform=(WEST, 10, 0, NORTH - 120, 0, -10)
        )
    }


def inverted_raster(study):
    return {"MASK": study.raster(TOP.astype(np.uint8)), "MASK_INVERT": True}


def polygons_in_degrees(study):
    halves = study.features([box(-5, 12, 40, 50), box(30, 12, 40, 50), None], "abc")
    path = study.folder / "degrees.gpkg"
    with gdal.ExceptionMgr():
        gdal.VectorTranslate(
            str(path), str(halves), options="-t_srs EPSG:4326 -nlt POLYGON"
        ).Close()
    return {"MASK": path}


def half_the_world(study):
    to_degrees = QgsCoordinateTransform(
        *map(QgsCoordinateReferenceSystem, ("EPSG:32633", "EPSG:4326")), QgsProject.instance()
    )
    edge = to_degrees.transform(WEST, NORTH - 120).y()
    south = f"POLYGON ((-180 -90, 180 -90, 180 {edge}, -180 {edge}, -180 -90))"
    return {"MASK": study.features([south], ["south"], epsg=4326)}


def inverted_polygons(study):
    return {"MASK": study.features([box(0, 0, 60, 12)], ["cloud"]), "MASK_INVERT": True}


@pytest.mark.parametrize(
    "make",
    [
        raster_mask,
        coarse_mask,
        mask_in_degrees,
        mask_with_nodata,
        mask_with_users_nodata,
        mask_of_fractions,
        mask_of_fill_values,
        smaller_mask,
        inverted_raster,
        polygons_in_degrees,
        half_the_world,
        inverted_polygons,
    ],
)
def test_a_mask_is_aligned_with_the_scene(study, make):
    mask, expected = make(study), np.where(TOP, NODATA, TRUTH)
    rows, log = study.extract(**mask)
    assert len(rows) == 6 * 16
    assert "Left out 48 pixels that the mask covers" in log
    study.train(**mask)
    assert np.array_equal(read_raster(study.map), expected)
    assert np.array_equal(study.apply(**mask), expected)


def test_a_regressor_takes_a_mask_too(study):
    mask = coarse_mask(study)
    assert "id 1, 4, 7." in study.regress(**mask).log
    assert np.array_equal(np.isnan(read_raster(study.map)), TOP)
    assert np.array_equal(np.isnan(study.apply("estimateraster", **mask)), TOP)


def test_a_mask_that_keeps_only_a_new_cover_does_not_stop_the_run(study, odd_scene):
    codes = study.apply(INPUT=odd_scene, MASK=study.features([box(0, 0, 60, 1)], "a"))
    assert np.all(codes[0] == UNCLASSIFIED)
    assert np.all(codes[1:] == NODATA)


def test_masks_that_cannot_be_used_are_refused(study):
    study.train()
    for mask, cause in (
        ({"MASK_VALUES": "3"}, "needs a raster"),
        ({**raster_mask(study), "MASK_VALUES": "cloud"}, "MASK_VALUES.*cloud"),
        ({"MASK": study.features([point(1, 1)], "a")}, "raster or a layer of polygons"),
        ({"MASK": study.raster(TOP.astype(np.uint8), epsg=None)}, "mask has no CRS"),
        ({"MASK": study.raster(SCENE_CLASSES, epsg=32634), "MASK_VALUES": "9"}, "lies outside"),
    ):
        with refused(cause):
            study.apply(**mask)


def test_an_extent_maps_those_pixels_on_the_scenes_grid(study):
    study.train()
    extent = f"{WEST + 150},{WEST + 900},{NORTH - 305},{NORTH - 100} [EPSG:32633]"
    assert np.array_equal(study.apply(EXTENT=extent), TRUTH[10:31, 15:])
    made = QgsRasterLayer(str(study.map)).extent()
    assert (made.xMinimum(), made.yMaximum()) == (WEST + 150, NORTH - 100)
    masked = study.apply(EXTENT=extent, **coarse_mask(study))
    assert np.array_equal(masked, np.where(TOP, NODATA, TRUTH)[10:31, 15:])
    assert np.array_equal(study.apply(EXTENT="14,16,35,37 [EPSG:4326]"), TRUTH)
    with refused("EXTENT lies outside scene"):
        study.apply(EXTENT="0,1,0,1 [EPSG:32633]")


@pytest.mark.parametrize("make", [coarse_mask, inverted_polygons])
def test_validation_points_and_areas_keep_to_the_mask(study, make):
    study.train()
    mask, points, areas = make(study), study.folder / "points.gpkg", study.folder / "areas.gpkg"
    study.run("createvalidationpoints", INPUT=study.map, COUNT=60, OUTPUT=points, **mask)
    with gdal.ExceptionMgr(), ogr.ExceptionMgr(), ogr.Open(str(points), 1) as package:
        assert package.GetLayer(0).GetExtent()[3] < NORTH - 120
        package.ExecuteSQL("UPDATE points SET reference = stratum")
    given = {"INPUT": study.map, "SAMPLES": points, "OUTPUT_REPORT": study.folder / "report.html"}
    outcome = study.run("assessaccuracy", **given, OUTPUT_AREAS=areas, **mask)
    assert outcome["OVERALL_ACCURACY"] == pytest.approx(1)
    hectares = [row["area_ha"] for row in read_features(areas)]
    assert hectares == pytest.approx([20 * 36 / 100] * 3, rel=0.002)
    assert "MASK" in study.run("assessaccuracy", **given).log


def test_an_estimate_is_assessed_outside_the_mask_alone(study):
    study.regress()
    stations = study.features([point(5, row) for row in (2, 20, 30, 40)], [50.0, 1.5, 1.5, 1.5])
    report = study.folder / "report.html"
    given = {"INPUT": study.map, "SAMPLES": stations, "FIELD": "cover", "OUTPUT_REPORT": report}
    outcome = study.run("assessaccuracy", **given, **coarse_mask(study))
    assert outcome["BIAS"] == pytest.approx(-0.5, abs=0.1)
    assert "id 1." in report.read_text()


@pytest.mark.parametrize("offset", [1000, -1000])
def test_an_offset_that_turns_one_cover_into_another_is_stopped(study, offset):
    spectra = np.array([[400, 700, 450, 3600], [1450, 1650, 1500, 4500], [700, 600, 350, 250]])
    noise = (
        np.random.default_rng(0).normal(0, [[60], [400], [60]], (4, 48, 3, 20)).reshape(4, 48, 60)
    )
    values = (np.moveaxis(spectra[TRUTH - 1], -1, 0) + noise).astype(np.int16)
    study.train(INPUT=study.raster(values))
    with refused("matches the training data only with 1000"):
        study.apply(INPUT=study.raster(values + np.int16(offset)))
    brightest = values[:, :, 20:40].copy()  # the bright cover alone is no offset
    in_place = study.raster(brightest, transform=(WEST + 200, 10, 0, NORTH, 0, -10))
    assert np.mean(study.apply(INPUT=in_place) == 2) > 0.8


@pytest.mark.parametrize("fill", [0, -9999])
def test_an_undeclared_border_is_neither_trained_on_nor_mapped(study, fill):
    values = counts()
    values[:, :6] = fill
    outcome = study.train(INPUT=study.raster(values))
    mapped = read_raster(study.map)
    assert "Left out 24 pixels with nodata" in outcome.log
    assert (mapped[:6] == NODATA).all() and np.array_equal(mapped[6:], TRUTH[6:])


def test_mapping_returns_its_pixel_counts(study):
    study.train()
    values = counts()
    values[:, 40:44], values[0, 47] = 9000, -9999
    given = {"INPUT": study.raster(values), "MODEL": study.model, "OUTPUT": study.map}
    outcome = study.run("classifyraster", **given, **raster_mask(study))
    assert {name: count for name, count in outcome.items() if name.endswith("_PIXELS")} == {
        "MAPPED_PIXELS": 35 * 60,
        "NODATA_PIXELS": 60,
        "MASKED_PIXELS": 12 * 60,
        "UNFAMILIAR_PIXELS": 4 * 60,
        "UNCLASSIFIED_PIXELS": 4 * 60,
        "CORRECTED_PIXELS": 0,
        "CLASS_PIXELS": dict.fromkeys(COVERS, 31 * 20),
    }
    forced = study.run("classifyraster", **given, FORCE_CLASS=True)
    assert (forced["UNFAMILIAR_PIXELS"], forced["UNCLASSIFIED_PIXELS"]) == (4 * 60, 0)


def test_a_map_keeps_its_scenes_date(study):
    def start(scene):
        outputs = layers(study, "CONFIDENCE")
        study.apply(INPUT=scene, **outputs)
        with gdal.ExceptionMgr():
            made = [gdal.Open(str(path)).GetMetadata() for path in (study.map, *outputs.values())]
        (found,) = {items.get("time_coverage_start") for items in made}
        return found

    study.train()
    assert start(study.scene) is None
    named = study.raster(counts(), "lake_20240703.tif")
    assert start(named) == "2024-07-03T00:00:00Z"
    with gdal.ExceptionMgr(), gdal.Open(str(named), gdal.GA_Update) as raster:
        raster.SetMetadataItem("PRODUCT_START_TIME", "2024-07-02T10:20:30Z")
    assert start(named) == "2024-07-02T10:20:30Z"


def test_an_extent_of_a_sparse_mosaic_pays_for_that_extent(study, monkeypatch):
    study.train()
    far = study.raster(counts(), transform=(WEST + 2e5, 10, 0, NORTH - 2e5, 0, -10))
    mosaic, read, windows = study.folder / "mosaic.vrt", Raster.read_stored, []
    with gdal.ExceptionMgr():
        gdal.BuildVRT(str(mosaic), [str(study.scene), str(far)]).Close()
    monkeypatch.setattr(Raster, "read_stored", lambda *call: windows.append(call[1]) or read(*call))
    extent = f"{WEST},{WEST + 600},{NORTH - 480},{NORTH} [EPSG:32633]"
    assert np.array_equal(study.apply(INPUT=mosaic, EXTENT=extent), TRUTH)
    assert 0 < sum(window.pixels for window in windows) < 10**6  # of 400 million


def test_the_log_says_when_the_least_confidence_undoes_a_forced_class(study, odd_scene):
    codes = study.apply(INPUT=odd_scene, FORCE_CLASS=True, MIN_CONFIDENCE=0.01)
    assert np.all(codes[0] == UNCLASSIFIED)
    assert "unclassifies them despite FORCE_CLASS" in study.log


def test_a_typo_in_a_request_from_python_is_refused(study):
    study.train()
    for options in ({"water_mask": "On"}, {"smoothing": False}, {"min_confidence": 50}):
        with pytest.raises(InputError, match=next(iter(options)).upper()):
            MapOptions(**options)
    for name in ("confidense", "lower"):
        with pytest.raises(InputError, match=f"main, confidence, .*not '{name}'"):
            request = MapRequest(Scene.of(study.scene), load_model(study.model), {name: study.map})
            map_raster(request, Progress())


def test_a_model_keeps_no_pixel_from_under_the_mask(study):
    study.train(**raster_mask(study))
    rows = load_model(study.model).landmarks.pixels[:, 1]
    assert (rows.min(), rows.max()) == (12, 47)


def test_two_codes_with_one_name_are_counted_together(study):
    study.train()
    model = load_model(study.model)
    crop, forest, water = model.link.classes
    classes = (replace(crop, name="green"), replace(forest, name="green"), water)
    save_model(replace(model, link=replace(model.link, classes=classes)), study.model)
    outcome = study.run("classifyraster", INPUT=study.scene, MODEL=study.model, OUTPUT=study.map)
    assert outcome["CLASS_PIXELS"] == {"green": 2 * 960, "water": 960}


def test_the_log_says_that_unfamiliar_pixels_keep_their_estimates(study):
    study.regress()
    values = counts()
    values[:, :4] = values[::-1, :4]
    estimates = study.apply("estimateraster", INPUT=study.raster(values, names=NAMES))
    assert "unlike the training data: their estimates are kept" in study.log
    assert np.isfinite(estimates[:4]).all()
