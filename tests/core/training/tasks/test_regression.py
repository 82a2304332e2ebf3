"""Lakes, skewed variables and intervals, through QSVR."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from qsvm_qgis.core import QSVR
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.model.transforms import SpectralShapes
from qsvm_qgis.core.modelfile import load_model, save_model
from qsvm_qgis.core.training.tasks.pilot import shared_errors, steep_directions
from qsvm_qgis.core.training.tasks.values import fitted_spread
from tests.helpers.lakes import WAVELENGTHS, factor, lake, survey

QUICK = {"method": "classical", "C": 2, "gamma": 0.05}
LAKES = {"variable": "chlorophyll", "wavelengths": WAVELENGTHS[:4]}
UNSEEN = survey(400, seed=1)


def one_lake(count, seed):
    """Its algae hold 1.8 times the chlorophyll for the light that they absorb."""
    random = np.random.default_rng(seed)
    absorbing = np.exp(random.uniform(np.log(8), np.log(60), count))
    return lake(absorbing)[:, :4] / np.pi, 1.8 * absorbing * random.lognormal(0, 0.05, count)


def test_the_red_edge_follows_chlorophyll_through_sediment_and_dissolved_matter():
    spectra, measured = survey(200)
    ours = QSVR(**QUICK, **LAKES, validate=False).fit(spectra, measured)
    without = QSVR(**QUICK, variable="chlorophyll", wavelengths=WAVELENGTHS[:3], validate=False)
    without.fit(spectra[:, :3], measured)
    error = factor(ours.predict(UNSEEN[0]), UNSEEN[1])
    assert error < min(1.2, factor(without.predict(UNSEEN[0][:, :3]), UNSEEN[1]) - 0.05)


@given(st.floats(0.01, 1e4), st.floats(1e-4, 0.01))
def test_shapes_ignore_the_unit_and_their_steps_suffer_less_from_glint(unit, glint):
    shapes, spectra = SpectralShapes(1, (0, 1, 2, 3)), UNSEEN[0][:20]
    assert_allclose(shapes.raw(spectra * unit), shapes.raw(spectra), atol=1e-9)
    kept = np.abs(shapes.raw(spectra + glint)).sum(axis=0) / np.abs(shapes.raw(spectra)).sum(axis=0)
    assert np.all(kept[3:] > kept[:3])


def test_the_kernel_is_stretched_along_the_direction_that_matters():
    points = np.random.default_rng(0).normal(size=(200, 5))
    projection = steep_directions(points, np.tanh(points[:, 0] - points[:, 1]), np.arange(200))
    along, across = np.linalg.norm([[1, -1, 0, 0, 0], [1, 1, 0, 0, 0]] @ projection, axis=1)
    assert along > 5 * across
    assert (points @ projection).var(axis=0).sum() == pytest.approx(points.var(axis=0).sum())


def test_one_laboratorys_bias_is_taken_off_its_samples():
    points, groups = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 8
    errors = shared_errors(points, points[:, 0] + 0.5 * (groups == 3), groups)
    assert errors[3] - np.delete(errors[:8], 3).mean() == pytest.approx(0.45, abs=0.06)
    assert not shared_errors(points, points[:, 0], np.arange(400)).any()


def test_a_bloom_or_a_brightness_beyond_the_stations_is_marked():
    model = QSVR(**QUICK, **LAKES, validate=False).fit(*survey(200, high=30))
    ordinary = survey(100, high=25, seed=2)[0]
    assert model.in_domain(ordinary).mean() > 0.9
    assert model.in_domain(survey(100, 70, 150, seed=2)[0]).mean() < 0.05
    assert not model.in_domain(ordinary * 30).any()


@pytest.mark.parametrize("method", ["joint", "classical", "ensemble"])
def test_three_stations_correct_the_built_in_model(method, tmp_path):
    spectra, measured = one_lake(100, seed=1)
    model = QSVR(method=method, **LAKES).fit(*one_lake(3, seed=0))
    assert model.model_.link.start.name == "lakes"
    estimated, (lower, upper) = model.predict(spectra), model.predict_interval(spectra)
    assert factor(estimated, measured) < 1.3
    assert np.mean((lower < measured) & (measured < upper)) > 0.9
    assert model.in_domain(spectra).mean() > 0.8
    save_model(model.model_, tmp_path / "m.qsvm")
    saved: Model = load_model(tmp_path / "m.qsvm")
    assert_allclose(saved.link.values(saved.levels(spectra)), estimated, rtol=1e-3)


def test_auto_starts_from_nothing_with_many_stations_or_where_that_is_clearly_better():
    def start(spectra, values, **settings):
        model = QSVR(method="classical", validate=False, **LAKES | settings).fit(spectra, values)
        return model.model_.link.start

    spectra, measured = survey(50)
    assert start(spectra, measured) is None
    assert start(spectra, measured, start_from="lakes")
    assert start(spectra[:4], measured[:4])
    assert start(spectra[:20], measured[:20], start_from="none") is None
    # Here only a band that the built-in model lacks follows chlorophyll.
    telling = np.column_stack([survey(40, seed=5)[0], np.zeros(40)])
    telling[:, 4] = telling[:, 3] * measured[:40] / 100
    assert start(telling, measured[:40], wavelengths=(*WAVELENGTHS[:4], 730)) is None


def test_with_infrared_a_model_of_ones_own_is_not_moved_by_haze():
    measured = np.geomspace(3, 100, 60)
    spectra = lake(measured, np.random.default_rng(0).lognormal(1, 0.4, 60))[:, :5]
    settings = LAKES | {"wavelengths": WAVELENGTHS[:5], "validate": False}
    model = QSVR(**QUICK, **settings).fit(spectra, measured)
    assert factor(model.predict(spectra + 0.03), measured) < 1.15
    assert_allclose(model.predict(spectra + 0.03), model.predict(spectra), rtol=2e-3)
    assert model.in_domain(spectra + 0.03).mean() > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({**LAKES, "start_from": "ocean"}, "needs bands near 443, 490"),
        ({"start_from": "lakes"}, "VARIABLE is generic"),
        ({**LAKES, "start_from": "rivers"}, "START_FROM must be one of"),
    ],
)
def test_a_start_that_cannot_serve_says_why(settings, message):
    with pytest.raises(InputError, match=message):
        QSVR(**settings).fit(*survey(10))


def suspended_matter(count, seed):
    random = np.random.default_rng(seed)
    sediment = random.lognormal(2, 1.1, count)
    spectra = lake(random.lognormal(2, 0.5, count), sediment)[:, :5]
    return spectra, sediment * random.lognormal(0, 0.2, count)


@pytest.mark.parametrize("detection_limit", [0, 1.5])
def test_a_skewed_variable_is_learnt_in_logarithms_and_never_negative(detection_limit):
    spectra, measured = suspended_matter(200, 0)
    model = QSVR(**QUICK).fit(spectra, measured * (measured > detection_limit))
    spectra, measured = suspended_matter(500, 1)
    lower, upper = model.predict_interval(spectra)
    assert model.model_.link.logarithmic and lower.min() >= 0
    assert np.median(np.abs(model.predict(spectra) / measured - 1)) < 0.2
    assert np.ptp(upper - lower) > 10 * np.median(upper - lower) / 3


def test_a_skewed_variable_stays_as_it_is_where_logarithms_validate_worse():
    # The sum of two skewed parts is a plane, and its logarithm is not.
    parts = np.random.default_rng(0).exponential(size=(200, 2)) ** 2 - 1
    model = QSVR(method="classical", kernel="linear", validate=False).fit(
        parts, parts.sum(1) + 2.01
    )
    assert not model.model_.link.logarithmic
    assert_array_equal(model.predict([[-3.0, -3.0]]), 0)


def test_the_interval_is_as_wide_as_the_errors_near_each_estimate():
    def plots(count, seed):
        random = np.random.default_rng(seed)
        truth = random.uniform(-5, 5, count)
        return truth[:, None], truth + random.normal(0, 0.1 + 0.1 * (truth + 5), count)

    spectra, measured = plots(4000, 1)
    lower, upper = QSVR(**QUICK).fit(*plots(1500, 0)).predict_interval(spectra)
    inside = ((lower < measured) & (measured < upper))[np.argsort(spectra[:, 0])]
    assert_allclose(inside.reshape(4, -1).mean(axis=1), 0.9, atol=0.05)


@given(st.integers(2, 300), st.integers(1, 50), st.integers(0, 99))
def test_an_interval_holds_its_estimate_and_most_of_the_errors(count, groups, seed):
    random = np.random.default_rng(seed)
    levels, errors, mahalanobis = random.normal(size=(3, count))
    spread = fitted_spread(levels, errors, abs(mahalanobis), random.integers(groups, size=count))
    below, above = (spread.reach(levels, abs(mahalanobis), upper) for upper in (False, True))
    assert np.all((below <= 0) & (above >= 0))
    assert np.mean((below <= errors) & (errors <= above)) > 0.84
