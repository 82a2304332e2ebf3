import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.facts.units import possible_units
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import usual_units
from qsvm_qgis.core.inputs.water import WaterTest, water_bands
from tests.helpers.lakes import HARD_WATER, NOT_WATER, WAVELENGTHS, lake

SENSORS = {"all": [0, 1, 2, 3, 4, 5], "no SWIR": [0, 1, 2, 3, 4], "no red edge": [0, 1, 2, 4, 5]}
SCENE = np.array([*NOT_WATER.values(), *HARD_WATER.values(), *lake([1, 30, 400])])
IS_WATER = [False] * len(NOT_WATER) + [True] * (len(HARD_WATER) + 3)


def is_water(spectra, places=SENSORS["all"], name="{} nm"):
    bands = [Band(place, name.format(WAVELENGTHS[place]), WAVELENGTHS[place]) for place in places]
    roles = water_bands(bands)
    values = np.atleast_2d(spectra).T[[band.number for band in roles.values()]].astype(np.float32)
    sample = [(band.wavelength, row) for band, row in zip(roles.values(), values, strict=True)]
    return (
        WaterTest.in_likeliest(roles, possible_units(usual_units(bands), sample))
        .is_water(values)
        .tolist()
    )


@pytest.mark.parametrize("sensor", SENSORS)
def test_land_and_cloud_go_and_blooms_and_muddy_water_stay(sensor):
    assert is_water(SCENE, SENSORS[sensor]) == IS_WATER


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (SCENE / np.pi, "Rrs{}"),
        (SCENE * 100, "{} nm"),
        (np.round(SCENE * 1e4), "{} nm"),
        (SCENE + 0.1, "{} nm"),
        (np.round(SCENE * 1e4) + 1000, "{} nm"),
    ],
    ids=["Rrs", "percent", "counts", "offset", "counts with offset"],
)
def test_the_unit_makes_no_difference(values, name):
    assert is_water(values, name=name) == IS_WATER


@given(st.floats(0.5, 500), st.floats(0.5, 200), st.floats(0.05, 5), st.sampled_from(list(SENSORS)))
def test_any_mixture_of_algae_sediment_and_dissolved_matter_is_water(chl, mud, dissolved, sensor):
    assert is_water(lake(chl, mud, dissolved), SENSORS[sensor]) == [True]


@pytest.mark.parametrize("land", ["forest", "crop", "soil"])
def test_a_shore_pixel_with_a_quarter_of_land_is_not_water(land):
    water = lake([5, 60], sediment=[[2], [10]]).reshape(-1, 6)
    assert not any(is_water(0.75 * water + 0.25 * np.array(NOT_WATER[land])))


def test_without_infrared_only_cloud_is_told_from_water():
    spectra = [NOT_WATER["cloud"], HARD_WATER["mud"], HARD_WATER["glacial flour"]]
    assert is_water(spectra, [0, 1, 2]) == [False, True, True]


def test_bands_without_wavelengths_give_no_test():
    assert water_bands([Band(1), Band(2), Band(3, "", 560)]) == {}


def test_dark_water_in_counts_with_fractions_is_water():
    peat = np.array(HARD_WATER["peat"]) * 1e4 + 0.5
    assert is_water(peat) == [True]
