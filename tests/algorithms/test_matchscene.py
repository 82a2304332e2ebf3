"""Match scene, and the check of Classify raster that leads to it."""

import re

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.modelfile import load_model
from tests.helpers.covers import NAMES, TRUTH, counts
from tests.helpers.files import NORTH, WEST, read_raster
from tests.helpers.refusals import refused

ROWS = np.indices(TRUTH.shape)[0]
CHANGED, CLOUDY = ROWS < 10, ROWS >= 43
UNCHANGED = ~CHANGED & ~CLOUDY
REFERENCE = counts(noise=900).astype(np.float32) + 1000  # the covers overlap
GAIN, OFFSET = np.reshape([[0.85, 1.1, 1.15, 0.9], [120, 40, -150, 200]], (2, 4, 1, 1))


def later(gain=GAIN, offset=OFFSET, changed=CHANGED):
    """The reference with a fifth of its cover changed, some cloud, and a little noise."""
    values = np.where(changed, np.roll(REFERENCE, 20, axis=2), REFERENCE)
    values = values + CLOUDY * np.linspace(0.05, 1, 60) * (8000 - values)
    noise = np.random.default_rng(1).normal(0, 3, values.shape)
    return ((values + noise) * gain + offset).astype(np.float32)


@pytest.fixture
def reference(study):
    return study.raster(REFERENCE, names=NAMES)


def match(study, scene, reference, **parameters):
    output = study.folder / "matched.tif"
    study.log = study.run(
        "matchscene", INPUT=scene, REFERENCE=reference, OUTPUT=output, **parameters
    ).log
    return output


def test_a_shifted_scene_is_noticed_and_once_matched_gets_the_same_classes(study, reference):
    study.train(INPUT=reference)
    expected = study.apply(INPUT=reference, SMOOTHING="off")
    scene = study.raster(later(), names=NAMES)
    assert np.mean((study.apply(INPUT=scene, SMOOTHING="off") == expected)[UNCHANGED]) < 0.96
    assert "gets another class" in study.log and "qsvm:matchscene" in study.log
    mapped = study.apply(INPUT=match(study, scene, reference), SMOOTHING="off")
    assert np.mean((mapped == expected)[UNCHANGED]) >= 0.99
    assert np.mean((mapped == np.roll(expected, 20, axis=1))[CHANGED]) >= 0.99


def test_a_model_is_stopped_where_a_third_of_its_own_ground_changes_class(study, reference):
    study.train(INPUT=reference)
    assert len(load_model(study.model).landmarks.spectra) == 600
    study.apply(INPUT=study.raster(later(1, 0), names=NAMES))
    misfit = study.raster(later(1, 0, ROWS < 20), names=NAMES)
    with refused("does not fit.*Update map.*Match scene"):
        study.apply(INPUT=misfit)
    study.apply(INPUT=misfit, SKIP_RANGE_CHECK=True)
    hazy = later(1, np.reshape([900, 700, 0, 0], (4, 1, 1)), ROWS < 4)
    with refused("does not fit this scene: [12].%"):  # fewer change class, but all have moved
        study.apply(INPUT=study.raster(hazy, names=NAMES))
    elsewhere = (WEST + 9000, 10, 0, NORTH, 0, -10)
    study.apply(INPUT=study.raster(later(1, 0, ROWS < 20), names=NAMES, transform=elsewhere))
    assert "was not checked" in study.log


def test_change_along_an_edge_counts_by_its_area(study):
    truth = np.tile(TRUTH, (3, 1))
    study.train(INPUT=study.raster(counts(truth)))
    truth[-29:] = truth[-29:] % 3 + 1
    study.apply(INPUT=study.raster(counts(truth)))
    assert int(re.search(r"(\d+)% of the training", study.log)[1]) == pytest.approx(20, abs=4)


@pytest.mark.parametrize("gain", [1, GAIN], ids=["same light", "other light"])
def test_a_flood_over_most_of_the_ground_is_not_undone(study, gain):
    covers = np.where(ROWS < 38, 1, TRUTH)
    texture = np.random.default_rng(0).normal(1, 0.1, TRUTH.shape)
    before = counts(covers, noise=10) * texture
    after = np.where(ROWS < 38, before * np.reshape([1.2, 0.9, 0.6, 0.12], (4, 1, 1)), before)
    scenes = (study.raster(values, names=NAMES) for values in (after * gain, before))
    np.testing.assert_allclose(read_raster(match(study, *scenes)), after, rtol=0.01)


def test_the_result_has_the_scenes_grid_and_date_and_the_references_bands(study, reference):
    finer = later()[::-1].repeat(2, axis=1).repeat(2, axis=2)[:, :, 20:] / 10_000
    finer[1, 50, 50] = np.nan
    transform = (WEST + 100, 5, 0, NORTH, 0, -5)
    scene = study.raster(finer, names=("B08", "B04", "B03", "B02"), transform=transform)
    with gdal.ExceptionMgr():
        with gdal.Open(str(scene), gdal.GA_Update) as raster:
            raster.SetMetadataItem("time_coverage_start", "2024-07-03T10:00:00Z")
        with gdal.Open(str(match(study, scene, reference))) as made:
            assert made.GetGeoTransform() == transform
            assert made.GetMetadataItem("time_coverage_start") == "2024-07-03T10:00:00Z"
            assert tuple(made.GetRasterBand(n).GetDescription() for n in (1, 2, 3, 4)) == NAMES
            values = made.ReadAsArray()
    assert np.isnan(values[:, 50, 50]).tolist() == [False, False, True, False]
    np.testing.assert_allclose(values[:, 1::2, ::2], later(1, 0)[:, :, 10:], rtol=0.003, atol=3)


def test_a_reference_in_another_crs_serves(study, reference):
    degrees = study.folder / "degrees.tif"
    with gdal.ExceptionMgr():
        gdal.Warp(str(degrees), str(reference), dstSRS="EPSG:4326", xRes=3e-5, yRes=3e-5).Close()
    matched = read_raster(match(study, study.raster(later()), degrees))
    assert np.abs(matched - REFERENCE)[:, UNCHANGED].mean() < 0.25 * np.abs(OFFSET).mean() * 4


def test_scenes_that_cannot_be_matched_are_refused(study, reference):
    unrelated = np.random.default_rng(0).uniform(500, 4000, REFERENCE.shape)
    for values, options, cause in (
        (later(), {"transform": (WEST + 900, 10, 0, NORTH, 0, -10)}, "do not overlap"),
        (later(), {"epsg": None}, "no CRS"),
        (later() * np.nan, {}, "both have data at 0"),
        (later()[:3], {}, "cannot be paired"),
        (unrelated, {}, "No unchanged ground"),
    ):
        with refused(cause):
            match(study, study.raster(values, **options), reference)
    assert not (study.folder / "matched.tif").exists()
