"""Every labelled real scene trains and maps with the defaults."""

import numpy as np
import pytest
from scipy import ndimage

from tests.helpers.covers import NODATA, UNCLASSIFIED
from tests.helpers.files import read_raster

# The raster, the samples, their field, and the least accuracy and kappa by pixel. A constant
# answer has an accuracy under 0.55, and a kappa of 0.
SCENES = {
    "north_carolina": ("stack.tif", "landsat96_polygons.shp", "label", 0.65, 0.55),
    "para_landsat5": ("lsat.tif", "training.gpkg", "class", 0.95, 0.95),
    "amazon_sentinel2": ("sen2.tif", "training.gpkg", "class", 0.9, 0.9),
    "slovenia": ("scene4.tif", "LULC.gpkg", "LULC_NAME", 0.62, 0.45),
}


@pytest.mark.parametrize("name", SCENES)
def test_a_real_scene_trains_and_maps(data, run, tmp_path, name):
    scene, samples, field, least_accuracy, _ = SCENES[name]
    outcome = run(
        "trainclassifier",
        INPUT=data / name / scene,
        SAMPLES=data / name / samples,
        FIELD=field,
        OUTPUT=tmp_path / "map.tif",
        OUTPUT_MODEL=tmp_path / "model.qsvm",
    )
    codes = read_raster(tmp_path / "map.tif")
    assert outcome["OVERALL_ACCURACY"] > least_accuracy
    assert np.mean(codes[codes != NODATA] == UNCLASSIFIED) < 0.02
    if name == "amazon_sentinel2":  # roads of two pixels join the village's parts
        parts = ndimage.label(codes == codes[90, 50], np.ones((3, 3)))[0]
        assert parts[90, 50] == parts[56, 14] == parts[140, 35] == parts[163, 67] != parts[90, 120]


@pytest.mark.parametrize("name", SCENES)
def test_a_real_scene_is_accurate_by_pixel(data, run, tmp_path, name):
    scene, samples, field, least_accuracy, least_kappa = SCENES[name]
    given = {"INPUT": data / name / scene, "SAMPLES": data / name / samples, "FIELD": field}
    outcome = run("trainclassifier", SMOOTHING="off", OUTPUT_MODEL=tmp_path / "m.qsvm", **given)
    assert outcome["OVERALL_ACCURACY"] > least_accuracy
    assert outcome["KAPPA"] > least_kappa
