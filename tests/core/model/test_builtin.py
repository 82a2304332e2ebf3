import numpy as np
import pytest
from numpy.testing import assert_allclose

from qsvm_qgis.core.defaults import BUILT_IN
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.builtin import built_in, forms
from qsvm_qgis.core.model.expansion import CompactExpansion
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress
from tests.helpers.lakes import NOT_WATER, WAVELENGTHS, factor, lake, survey

SENSORS = {
    "Sentinel-2": (443, 492, 560, 665, 704, 740),
    "OLCI": (412, 442, 490, 510, 560, 620, 665, 674, 681, 709),
    "Landsat 8": (443, 482, 561, 655, 865),
    "MODIS": (412, 443, 488, 531, 547, 667, 678),
    "VIIRS": (410, 443, 486, 551, 671),
    "SeaWiFS": (412, 443, 490, 510, 555, 670),
}


def bands_at(wavelengths, name="Rrs{}"):
    return [Band(place, name.format(nm), nm) for place, nm in enumerate(wavelengths, 1)]


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("name", BUILT_IN)
def test_each_model_serves_the_usual_sensors_with_the_red_edge_if_there_is_one(name, sensor):
    used = [band.wavelength for band in built_in(name, bands_at(SENSORS[sensor])).bands]
    assert set(used) <= set(SENSORS[sensor])
    has_edge = any(700 < nm < 720 for nm in used)
    assert has_edge == (name == "lakes" and sensor in ("Sentinel-2", "OLCI"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_form_has_its_credit_and_an_interval_and_is_no_copy_of_its_stations(name):
    for model in forms(name):
        assert "doi:10.1594/PANGAEA." in model.about["credit"] and model.link.spread
        assert isinstance(model.expansion, CompactExpansion)
        assert model.expansion.size < model.about["samples"] / 5


def test_lakes_follows_waters_that_it_never_saw():
    spectra, measured = survey(200, low=5)
    model = built_in("lakes", bands_at(WAVELENGTHS[:4]))
    assert factor(model.link.values(model.levels(spectra)), measured) < 1.5
    assert factor(np.median(measured), measured) > 2


def estimated(model, reflectances):
    """The estimate, its bounds, and whether it is applicable."""
    found = Predictor(model).predict_rows((reflectances / np.pi).astype(np.float32), Progress())
    bounds = (model.link.bound(found.value, found.mahalanobis, upper) for upper in (False, True))
    return model.link.values(found.value), *bounds, found.familiar


def test_haze_does_not_move_lakes_and_a_shore_makes_no_bloom():
    model, measured = built_in("lakes", bands_at(WAVELENGTHS)), np.geomspace(3, 60, 30)
    water, forest = lake(measured)[:, :5], np.array(NOT_WATER["forest"][:5])
    clean = estimated(model, water)[0]
    assert factor(clean, measured) < 1.5
    assert_allclose(estimated(model, water + 0.025)[0], clean, rtol=2e-3)
    by_shore, lower, upper, _ = estimated(model, water + 0.01 + 0.03 * forest)
    assert factor(by_shore, clean) < 1.5 and np.all((lower < measured) & (measured < upper))


@pytest.mark.parametrize("haze", [0, 0.02])
@pytest.mark.parametrize("count", [3, 4, 5])
def test_clear_water_is_inside_its_interval_or_not_applicable(count, haze):
    measured = np.geomspace(0.2, 0.9, 20)
    water = lake(measured, sediment=0.25, dissolved=0.04)[:, :count]
    model = built_in("lakes", bands_at(WAVELENGTHS[:count]))
    _, lower, upper, applicable = estimated(model, water + haze)
    assert np.mean(((lower < measured) & (measured < upper)) | ~applicable) >= 0.85


@pytest.mark.parametrize("name", ["nLw{}", "rhot_{}"])
def test_radiance_and_light_above_the_atmosphere_are_refused(name):
    with pytest.raises(InputError, match="no surface reflectance"):
        built_in("ocean", bands_at(SENSORS["MODIS"], name))
