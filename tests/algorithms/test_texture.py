"""Texture, from the real pretrained network."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.aerial import known_scene
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.texture import weights
from tests.helpers import textures
from tests.helpers.covers import QUICK
from tests.helpers.files import EPSG, NORTH, WEST, read_features, read_raster
from tests.helpers.refusals import refused
from tests.helpers.textures import METRES, TRUTH, picture, write_photo


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photo")
    samples = textures.write_samples(folder / "samples.gpkg")
    return {"INPUT": write_photo(folder / "photo.tif"), "SAMPLES": samples}


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    """A study usually fixes C and γ, to save the tuning."""
    monkeypatch.setattr("tests.helpers.covers.QUICK", {})


@pytest.fixture
def trained(network, study, given):
    """A model of the photo, and its map. The first test that asks for them trains it."""
    model, codes = (given["INPUT"].with_name(name) for name in ("model.qsvm", "map.tif"))
    if not model.exists():
        confidence = codes.with_name("confidence.tif")
        report = codes.with_name("report.html")
        outputs = {"OUTPUT": codes, "OUTPUT_CONFIDENCE": confidence, "OUTPUT_REPORT": report}
        outcome = study.train(**given, OUTPUT_MODEL=model, **outputs)
        assert outcome["QUBOS"] > 0 and weights.NAME in outcome.log
    shutil.copy(model, study.model)
    return codes


def accuracy(path):
    return np.mean(read_raster(path) == TRUTH)


def test_texture_tells_apart_what_colour_cannot(trained, study, given):
    plain = study.folder / "plain.qsvm"
    study.train(**given, **QUICK, TEXTURE="off", OUTPUT_MODEL=plain)
    assert accuracy(study.map) < 0.7 and not load_model(plain).texture
    assert accuracy(trained) > 0.93
    assert weights.NAME in trained.with_name("report.html").read_text(encoding="utf-8")

    table = study.folder / "spectra.gpkg"
    study.extract(**given, OUTPUT=table)
    with refused("trained with TEXTURE"):
        study.run("predictfeatures", INPUT=table, MODEL=study.model, OUTPUT="TEMPORARY_OUTPUT")
    with refused("TEXTURE=on needs each pixel's surroundings"):
        study.train(INPUT=None, SAMPLES=table, OUTPUT=None, TEXTURE="on")


def test_a_map_depends_on_neither_blocks_threads_nor_extent(trained, study, monkeypatch):
    confidence = study.folder / "confidence.tif"
    whole = read_raster(trained), read_raster(trained.with_name("confidence.tif"))
    blocks = ["TILED=YES", "BLOCKXSIZE=32", "BLOCKYSIZE=32"]
    west, east, north, south = WEST + 50, WEST + 180, NORTH - 15, NORTH - 70
    monkeypatch.setenv("QSVM_THREADS", "1")
    study.run(
        "classifyraster",
        INPUT=write_photo(study.folder / "tiled.tif", options=blocks),
        MODEL=study.model,
        EXTENT=f"{west},{east},{south},{north} [EPSG:{EPSG}]",
        OUTPUT=study.map,
        OUTPUT_CONFIDENCE=confidence,
    )
    assert_array_equal(read_raster(study.map), whole[0][30:140, 100:360])
    assert_array_equal(read_raster(confidence), whole[1][30:140, 100:360])


def test_nodata_does_not_bleed_into_its_neighbours(trained, study):
    rows, columns = np.indices(TRUTH.shape)
    gap, maps = columns + rows // 2 > 390, []
    for fill in (0, 255):
        values = np.where(gap, fill, picture()).astype(np.uint8)
        maps.append(study.apply(INPUT=write_photo(study.folder / "cut.tif", values, nodata=fill)))
    assert_array_equal(*maps)
    beside = ~gap & (columns + rows // 2 > 380) & (rows < 80)  # all of it inside one field
    assert (maps[0][gap] == 255).all() and np.mean(maps[0][beside] == TRUTH[beside]) > 0.98


def test_a_scene_of_other_pixels_is_seen_at_the_scale_of_training(trained, study):
    doubled = picture().repeat(2, axis=1).repeat(2, axis=2)
    codes = study.apply(INPUT=write_photo(study.folder / "fine.tif", doubled, METRES / 2))
    assert np.mean(codes[::2, ::2] == TRUTH) > 0.93
    with refused("The image is 20 × 12 pixels, and texture needs 84 each way"):
        study.apply(INPUT=write_photo(study.folder / "tiny.tif", picture()[:, :12, :20]))
    with refused("learnt texture from pixels of 0.5 m, and this scene's are 10 m"):
        study.apply(INPUT=write_photo(study.folder / "coarse.tif", metres=10.0))


def test_a_few_points_on_a_real_orthophoto_are_enough(network, study, data):
    scene = known_scene("isprs_potsdam")
    pixels = np.array([(rows[0], columns[0]) for rows, columns in scene.drawn(5, seed=0)])
    pixels = np.delete(pixels, [0, 1, 5, 10, 11], axis=0)  # nobody clicks as many of each class
    study.train(
        INPUT=scene.path, SAMPLES=scene.write_points(study.folder / "p.gpkg", pixels, "cover")
    )
    accuracy, f1 = scene.score(read_raster(study.map), scene.truth > 0)
    assert accuracy > 0.6 and f1 > 0.55


def test_methods_are_compared_with_texture(network, study, given):
    table = study.folder / "comparison.gpkg"
    study.run("comparemethods", **given, FIELD="cover", METHOD=["joint"], OUTPUT=table)
    assert {row["method"]: row["accuracy"] for row in read_features(table)}["joint"] > 0.85


def test_auto_leaves_coarse_pixels_to_their_spectra(network, study):
    study.train(**QUICK)
    assert not load_model(study.model).texture
    study.train(**QUICK, TEXTURE="on")
    assert load_model(study.model).texture


def test_suggestions_come_from_a_map_with_texture(network, study, given):
    sites = study.folder / "sites.gpkg"
    outcome = study.run("suggestsamples", **given, FIELD="cover", COUNT=4, OUTPUT=sites)
    assert weights.NAME in outcome.log and len(read_features(sites)) == 4


def test_update_map_finds_a_change_that_only_texture_shows(network, study):
    now = TRUTH.copy()
    now[:95, 350:] = textures.CROP
    earlier = write_photo(study.folder / "earlier.tif", TRUTH.astype(np.uint8), nodata=0)
    scene = write_photo(study.folder / "now.tif", picture(now))
    study.run("updatemap", INPUT=scene, MAP=earlier, OUTPUT=study.map)
    right, changed = read_raster(study.map) == now, now != TRUTH
    assert right[changed].mean() > 0.6 and right[~changed].mean() > 0.97


def test_without_the_network_auto_says_so_and_the_rest_stop(trained, study, given, monkeypatch):
    monkeypatch.setenv("QSVM_NETWORK", str(study.folder))
    with refused(f"network {weights.NAME}, which is not installed"):
        study.apply(INPUT=given["INPUT"])
    with refused("Check setup"):
        study.train(**given, TEXTURE="on")
    log = study.train(**given, **QUICK, METHOD="classical", OUTPUT=None).log
    assert f"({weights.NAME}) is not installed" in log
    assert not load_model(study.model).texture


def test_check_setup_takes_the_makers_file_from_a_folder_and_no_other(
    network, run, tmp_path, monkeypatch
):
    monkeypatch.setenv("QSVM_NETWORK", str(tmp_path / "installed"))
    asked = {"OCEAN": False, "OUTPUT_REPORT": tmp_path / "setup.html"}
    assert run("checksetup", **asked)["MISSING"] == 1
    with refused("holds no model.safetensors"):
        run("checksetup", **asked, INSTALL=True, NETWORK_FOLDER=tmp_path)
    (tmp_path / weights.FILE).write_bytes(b"another network")
    with refused("its hash differs"):
        run("checksetup", **asked, INSTALL=True, NETWORK_FOLDER=tmp_path)
    assert not list((tmp_path / "installed").iterdir())
    assert run("checksetup", **asked, INSTALL=True, NETWORK_FOLDER=network)["MISSING"] == 0
