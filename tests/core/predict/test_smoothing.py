import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from qsvm_qgis.core.lanes import combined
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.predict.smoothing import STRENGTHS, Smoother
from tests.helpers import fields
from tests.helpers.fields import CLOUD, MAIZE, RIVERS, SIDE, SOY, SPECTRA, TRUTH, WATER

EVERYWHERE = np.ones(TRUTH.shape, bool)


def settled(smoother, values, valid):
    return smoother.settle(smoother.evidence(values, valid, bool), valid, bool)


def classify(values, valid=EVERYWHERE, strength="normal", model=None):
    """Classes, where there is one, and probabilities, as images."""
    model = model or fields.model()
    found = settled(Smoother(model, strength, model.link), values, valid)
    images = found.value, found.familiar, found.probabilities
    return [image.reshape(*image.shape[:-1], *valid.shape) for image in images]


@pytest.mark.parametrize("strength", STRENGTHS)
def test_speckle_goes_and_rivers_of_one_pixel_stay(strength):
    values = fields.scene(1)
    by_pixel = Predictor(fields.model()).predict(values.reshape(4, -1), bool).value
    classes, _, _ = classify(values, strength=strength)
    assert np.mean(by_pixel != TRUTH.ravel()) > 0.1
    assert np.mean(classes != TRUTH) < 0.02
    assert_array_equal(classes == WATER, TRUTH == WATER)
    assert (classes[RIVERS] == WATER).all()


def test_a_faint_diagonal_line_stays_if_the_classifier_sees_it_plainly():
    values, line = fields.scene(1, noise=12), (np.arange(30, 60), np.arange(5, 35))
    values[(slice(None), *line)] += 1.3 * (SPECTRA[SOY] - SPECTRA[MAIZE])[:, None]
    assert (classify(values)[0][line] == SOY).all()


def test_a_faint_road_with_soft_edges_stays_whole():
    values = fields.scene(1, noise=12)
    across = np.exp(-0.5 * (np.arange(SIDE) - 20.0) ** 2)
    values[:, 25:65] += 1.3 * (SPECTRA[SOY] - SPECTRA[MAIZE])[:, None, None] * across
    classes = classify(values)[0][25:65]
    assert (classes[:, 20] == SOY).all() and np.mean(classes[:, 24:44] == MAIZE) > 0.99


def test_a_small_field_keeps_its_corners():
    values, field = fields.scene(1, noise=12), np.zeros(TRUTH.shape, bool)
    field[35:45, 15:25] = True
    values[:, field] += (SPECTRA[SOY] - SPECTRA[MAIZE])[:, None]
    assert_array_equal((classify(values)[0] == SOY)[25:60, :40], field[25:60, :40])


def test_a_distinct_pond_of_one_pixel_stays():
    values = fields.scene(1)
    values[:, 40, 15] = SPECTRA[WATER]
    assert classify(values)[0][40, 15] == WATER


def test_probabilities_describe_the_class_and_do_not_change_it():
    classes, _, chances = classify(values := fields.scene(1))
    assert_allclose(chances.sum(axis=0), 1, atol=1e-5)
    assert_array_equal(np.take_along_axis(chances, classes[None], 0)[0], chances.max(axis=0))
    plain = settled(Smoother(fields.model(), "normal"), values, EVERYWHERE)
    assert_array_equal(plain.value, classes.ravel())


def test_specks_take_their_surroundings_class_but_clouds_and_lines_do_not():
    values, stay = fields.scene(1), np.zeros(TRUTH.shape, bool)
    values[:, 40, 15] = values[:, 50:52, 10:12] = values[:, 0, 0] = CLOUD
    stay[10:13, 10:13] = stay[13, 13] = stay[30, 5:25] = True
    values[:, stay] = CLOUD
    classes, familiar, chances = classify(values)
    assert_array_equal(familiar, ~stay)
    assert classes[40, 15] == classes[50, 10] == classes[0, 0] == MAIZE
    assert chances[MAIZE, 40, 15] > 0.5


@pytest.mark.parametrize("fill", [np.nan, np.inf, -3e38, SPECTRA[WATER, :, None]])
def test_what_lies_under_nodata_changes_nothing(fill):
    values, valid = fields.scene(1), np.random.default_rng(0).random(TRUTH.shape) > 0.2
    expected = classify(values, valid)
    values[:, ~valid] = fill
    for found, wanted in zip(classify(values, valid), expected, strict=True):
        assert_array_equal(found[..., valid], wanted[..., valid])
    assert not expected[1][~valid].any()


@pytest.mark.parametrize("strength", STRENGTHS)
def test_a_window_with_its_halo_gives_the_very_bits_of_the_whole(strength):
    values, rng = fields.scene(2), np.random.default_rng(0)
    values[:, rng.random(TRUTH.shape) < 0.03] = CLOUD
    valid = rng.random(TRUTH.shape) > 0.02
    whole = classify(values, valid, strength)
    halo = Smoother(fields.model(), strength).halo
    spans = st.tuples(st.integers(0, SIDE - 1), st.integers(1, 30))

    @settings(max_examples=25)
    @given(spans, spans)
    def check(down, across):
        outer = [slice(max(at - halo, 0), at + size + halo) for at, size in (down, across)]
        inner = [slice(min(at, halo), min(at, halo) + size) for at, size in (down, across)]
        own = valid[outer[0], outer[1]]
        part = classify(values[:, outer[0], outer[1]], own, strength)
        for found, wanted in zip(part, whole, strict=True):
            same = found == wanted[..., outer[0], outer[1]]
            assert (same | ~own)[..., inner[0], inner[1]].all()

    check()


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3)])
def test_a_scene_of_any_shape_is_mapped(shape):
    values = np.ones((4, *shape), np.float32) * SPECTRA[WATER, :, None, None].astype(np.float32)
    classes, familiar, _ = classify(values, np.ones(shape, bool))
    assert (classes == WATER).all() and familiar.all()
    assert not classify(values, np.zeros(shape, bool))[1].any()


def test_a_version_1_model_is_smoothed_and_a_lone_pixel_keeps_its_class():
    model = load_model(Path(__file__).parents[2] / "fixtures" / "classifier-1.qsvm")
    spectra = model.features.unscaled(model.domain.prototypes).astype(np.float32)
    values, valid = spectra.T[:, None].repeat(2, axis=2), np.tile([True, False], (1, len(spectra)))
    smoother = pickle.loads(pickle.dumps(Smoother(model, "normal", model.link)))
    found = settled(smoother, values, valid)
    assert_array_equal(found.value[::2], model.scores(spectra).argmax(axis=0))
    wanted = model.link.for_smoothed().probabilities(model.scores(spectra))
    assert_allclose(found.probabilities[:, ::2], wanted, atol=1e-3)


@given(st.sampled_from([1, 3, 6, 13, 200]), st.integers(0, 700), st.integers(1, 700))
def test_a_product_is_rounded_alike_wherever_a_pixel_lies(bands, start, count):
    rng = np.random.default_rng(bands)
    weights, values = rng.normal(size=(bands, bands))[:40], rng.random((bands, 1400), np.float32)
    whole, span = combined(weights, values), slice(start, start + count)
    assert_allclose(whole, weights @ values, atol=1e-4)
    assert_array_equal(combined(weights, values[:, span]), whole[:, span])
