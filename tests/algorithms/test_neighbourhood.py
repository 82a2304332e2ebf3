import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qgis.core import QgsProcessingException

from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.geo.raster import stored
from tests.helpers import fields
from tests.helpers.fields import LABELS, RIVERS, SHAPES, TRUTH, WATER
from tests.helpers.files import read_raster


@pytest.fixture
def given(study):
    """The crops differ faintly in colour, and their fields much more in brightness."""
    values = fields.scene(noise=120)
    values += (TRUTH != WATER) * 200 * np.sin(np.arange(len(TRUTH)) / 6)[:, None]
    return {"INPUT": study.raster(values), "SAMPLES": study.features(SHAPES, LABELS)}


def test_smoothed_spectra_tell_faint_classes_apart_in_any_tiling(study, given, monkeypatch):
    study.train(**given, SMOOTHING="off")
    plain = np.mean(read_raster(study.map) - 1 == TRUTH)
    study.train(**given, SMOOTHING="off", NEIGHBOURHOOD=True)
    codes = read_raster(study.map)
    assert plain < 0.75 and np.mean(codes - 1 == TRUTH) > 0.88
    assert np.mean(codes[RIVERS] - 1 == WATER) > 0.95
    assert load_model(study.model).neighbourhood
    assert_array_equal(study.apply(INPUT=given["INPUT"], SMOOTHING="off"), codes)

    confidence = study.folder / "confidence.tif"
    whole = study.apply(INPUT=given["INPUT"], OUTPUT_CONFIDENCE=confidence), read_raster(confidence)
    monkeypatch.setattr("qsvm_qgis.geo.raster.tiling.TILE", 32)
    monkeypatch.setattr(stored, "WINDOW_VALUES", 10_000)
    blocks = ["TILED=YES", "BLOCKXSIZE=32", "BLOCKYSIZE=32"]
    tiled = study.raster(read_raster(given["INPUT"]), options=blocks)
    assert_array_equal(study.apply(INPUT=tiled, OUTPUT_CONFIDENCE=confidence), whole[0])
    assert_array_equal(read_raster(confidence), whole[1])


def test_a_table_is_refused_for_training_and_for_predicting(study, given):
    table = study.folder / "spectra.gpkg"
    study.extract(**given, OUTPUT=table)
    with pytest.raises(QgsProcessingException, match="NEIGHBOURHOOD needs each pixel's neighbours"):
        study.train(INPUT=None, SAMPLES=table, OUTPUT=None, NEIGHBOURHOOD=True)
    study.train(**given, NEIGHBOURHOOD=True, OUTPUT=None)
    with pytest.raises(QgsProcessingException, match="trained with NEIGHBOURHOOD"):
        study.run("predictfeatures", INPUT=table, MODEL=study.model, OUTPUT="TEMPORARY_OUTPUT")
