"""The fast predictor against the model's float64 definition."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.model.expansion import class_scores, pairs
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress


def overlapping(classes, bands, count, seed=0):
    """Correlated spectra in digital numbers, whose classes overlap."""
    rng = np.random.default_rng(0)
    centres, mix = rng.normal(size=(classes, 3)), rng.normal(size=(3, bands))
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    spectra = (centres[labels] + rng.normal(0, 0.8, (count, 3))) @ mix + rng.normal(
        0, 0.1, (count, bands)
    )
    return (2000 + 300 * spectra).astype(np.float32), labels


def predict(model, spectra, **options):
    return Predictor(model, **options).predict_rows(spectra, Progress())


@cache
def classifier(method, classes, bands, kernel="rbf"):
    options = {"method": method, "kernel": kernel, "C": 2, "gamma": 1 / bands, "validate": False}
    return QSVC(**options).fit(*overlapping(classes, bands, 600)).model_


def scene(classes, bands, count):
    pixels, _ = overlapping(classes, bands, count, seed=1)
    pixels[::4] += np.random.default_rng(0).normal(0, 300, pixels[::4].shape)  # other cover types
    pixels[::10] += np.linspace(0, 5000, count // 10)[:, None]  # haze and cloud
    return pixels


MODELS = [
    ("joint", 2, 4),
    ("joint", 6, 6),
    ("joint", 5, 120),
    ("classical", 3, 40),
    ("classical", 14, 5),
    ("classical", 14, 5, "linear"),
]


@pytest.mark.parametrize("case", MODELS, ids=str)
def test_labels_probabilities_and_familiarity_are_the_float64_ones(case):
    model, pixels = classifier(*case), scene(*case[1:3], 40_000)
    prediction, scores = (
        predict(model, pixels, probabilities=True, scores=True),
        model.scores(pixels),
    )
    assert np.array_equal(prediction.value, scores.argmax(axis=0))
    np.testing.assert_allclose(prediction.scores, scores, atol=2e-3)
    np.testing.assert_allclose(
        prediction.probabilities, model.link.probabilities(scores), atol=1e-3
    )
    assert np.array_equal(prediction.familiar, model.domain.contains(model.features.points(pixels)))
    assert 0.5 < prediction.familiar.mean() < 1


@pytest.mark.parametrize("case", MODELS, ids=str)
def test_a_pixel_depends_on_neither_its_place_nor_what_is_asked(case):
    model, pixels = classifier(*case), scene(*case[1:3], 5000)
    every = predict(model, pixels, probabilities=True, scores=True)
    plain = predict(model, pixels, familiar=False)
    assert np.array_equal(plain.value, every.value)
    assert plain.familiar.size == plain.probabilities.size == plain.scores.size == 0
    predictor = pickle.loads(pickle.dumps(Predictor(model, probabilities=True)))
    for span in (slice(1), slice(7, 300), slice(1001, None), slice(0)):
        part = predictor.predict(pixels[span].T, Progress().check)
        assert np.array_equal(part.probabilities, every.probabilities[:, span])
        assert np.array_equal(part.familiar, every.familiar[span])


def test_a_call_too_close_for_float32_is_settled_in_float64():
    model, (pixels, _) = classifier("joint", 2, 4), overlapping(2, 4, 400, seed=1)
    sides = model.scores(pixels).argmax(axis=0)
    one, other = (pixels[sides == side][:50].astype(float) for side in (0, 1))
    for _ in range(30):
        middle = (one + other) / 2
        crossed = model.scores(middle).argmax(axis=0)[:, None] == 1
        one, other = np.where(crossed, one, middle), np.where(crossed, middle, other)
    assert predict(model, np.vstack([one, other])).value.tolist() == [0] * 50 + [1] * 50


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32, np.float64])
def test_a_band_with_a_large_mean_and_a_small_spread_keeps_its_detail(dtype):
    spectra, labels = overlapping(3, 4, 300)
    spectra = np.round(60_000 + spectra / 100)
    model = QSVC(method="classical", C=2, gamma=1, validate=False).fit(spectra, labels).model_
    scores = predict(model, spectra.astype(dtype), scores=True).scores
    np.testing.assert_allclose(scores, model.scores(spectra), atol=5e-5)


@pytest.mark.parametrize("c", [1, 3000])
def test_values_are_within_a_thousandth_even_with_huge_weights(c):
    spectra, labels = overlapping(5, 4, 400)
    options = {"variable": "chlorophyll", "method": "classical", "gamma": 0.05, "validate": False}
    fitted = QSVR(C=c, **options).fit(np.abs(spectra), np.exp(labels))
    pixels = np.abs(overlapping(5, 4, 5000, seed=1)[0])
    exact = fitted.model_.link.values(fitted.model_.levels(pixels))
    np.testing.assert_allclose(fitted.predict(pixels), exact, rtol=1e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("band", [0, 3], ids=["varying", "constant"])
def test_an_estimator_refuses_one_value_that_is_not_finite_among_many(band, value):
    spectra, labels = overlapping(3, 4, 60)
    spectra[:, 3] = 7
    fitted = QSVC(method="classical", C=1, gamma=0.5, validate=False).fit(spectra, labels)
    pixels = np.tile(spectra, (2000, 1))
    pixels[-2, band] = value
    for call in (fitted.predict, fitted.predict_proba, fitted.in_domain, fitted.decision_function):
        with pytest.raises(ValueError, match="Input X contains"):
            call(pixels)


def test_absurd_spectra_are_unfamiliar_and_still_get_a_class():
    fitted = QSVC(C=1, gamma=0.5, validate=False).fit(*overlapping(3, 4, 100))
    pixels = np.array([[1e29] * 4, [-1e20, 0, 0, 1e20], [2e4] * 4], np.float32)
    prediction = predict(fitted.model_, pixels, probabilities=True)
    assert not prediction.familiar.any()
    assert np.array_equal(prediction.value, fitted.model_.scores(pixels).argmax(axis=0))
    assert np.isfinite(prediction.probabilities).all()


@given(st.integers(2, 7), st.integers(0, 2**16))
def test_a_class_that_wins_every_duel_has_the_only_positive_score(count, seed):
    first, second = pairs(count)
    decisions = np.random.default_rng(seed).normal(size=(len(first), 50))
    duels = np.full((count, count, 50), np.inf)
    duels[first, second], duels[second, first] = decisions, -decisions
    scores = class_scores(decisions, count)
    assert np.array_equal(scores, duels.min(axis=1))
    assert np.all(np.sum(scores > 0, axis=0) <= 1)
