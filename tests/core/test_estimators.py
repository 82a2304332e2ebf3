import subprocess
import sys

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.model.chlorophyll import find_ocx
from qsvm_qgis.core.modelfile import save_model
from tests.helpers.files import ROOT


def curved(count=150, seed=0):
    rng = np.random.default_rng(seed)
    spectra = rng.uniform(-2, 2, size=(count, 3))
    return spectra, np.sin(spectra[:, 0]) + 0.3 * spectra[:, 1] + rng.normal(0, 0.1, count)


@pytest.mark.parametrize("kind", [QSVC, QSVR])
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(C=2.0, gamma=0.3, validate=False), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("method", ["joint", "ensemble", "classical"])
@pytest.mark.parametrize(("gain", "offset"), [(1000.0, 5e4), (-0.003, 7.0)])
def test_a_generic_target_may_be_scaled_and_shifted(method, gain, offset):
    spectra, target = curved(60)
    plain, changed = (
        QSVR(method=method, validate=False).fit(spectra, values).predict(spectra)
        for values in (target, gain * target + offset)
    )
    np.testing.assert_allclose((changed - offset) / gain, plain, atol=1e-6)


@pytest.mark.parametrize("method", ["joint", "ensemble"])
def test_neither_threads_nor_row_order_change_the_model(method, monkeypatch, tmp_path):
    spectra, target = curved(90)
    labels, groups = np.digitize(target, [-0.4, 0.4]), np.arange(90) // 3
    for threads, rows in (("1", np.arange(90)), ("3", np.random.default_rng(0).permutation(90))):
        monkeypatch.setenv("QSVM_THREADS", threads)
        fitted = QSVC(method=method, bits=3, base=2, xi=1)
        fitted.fit(spectra[rows], labels[rows], groups[rows])
        save_model(fitted.model_, tmp_path / threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_the_interval_covers_about_nine_in_ten():
    fitted = QSVR().fit(*curved(300))
    spectra, target = curved(2000, seed=1)
    lower, upper = fitted.predict_interval(spectra)
    assert 0.86 <= np.mean((lower <= target) & (target <= upper)) <= 0.95


def test_near_copies_within_groups_do_not_flatter_the_figure():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 8)
    spectra = rng.normal(size=(40, 4))[groups] + rng.normal(0, 0.01, size=(320, 4))
    by_group, by_row = (
        QSVC(C=20, gamma=2).fit(spectra, groups % 2, given).held_out_.figures()["OVERALL_ACCURACY"]
        for given in (groups, None)
    )
    assert by_row > 0.95 and by_group < 0.7


def test_tuning_leaves_the_default_when_the_gain_is_clear():
    spectra = np.random.default_rng(0).uniform(0, 1, size=(500, 2))
    checkers = (np.floor(spectra * 4).sum(axis=1) % 2).astype(int)
    fitted = QSVC(method="classical").fit(spectra, checkers)
    untuned = QSVC(method="classical", C=5, gamma=1.1).fit(spectra, checkers)
    tuned, default = (each.held_out_.figures()["OVERALL_ACCURACY"] for each in (fitted, untuned))
    assert tuned > default + 0.03


def test_ocx_is_dropped_only_where_it_clearly_fails():
    rng = np.random.default_rng(0)
    spectra = np.exp(
        rng.normal(np.log([5e-3, 4e-3, 3e-3, 2e-3, 3e-4]), [0.5, 0.4, 0.3, 0.3, 0.5], (150, 5))
    )
    options = {
        "variable": "chlorophyll",
        "wavelengths": [443, 490, 510, 555, 670],
        "validate": False,
    }
    noise = np.exp(rng.normal(0, 0.05, 150))
    turbid = QSVR(**options).fit(spectra, 40 * spectra[:, 4] / spectra[:, 3] * noise)
    forced = QSVR(ocx="on", **options).fit(spectra, 40 * spectra[:, 4] / spectra[:, 3] * noise)
    ocean = np.exp(forced.model_.link.ocx.log_chlorophyll(spectra)).clip(0.02, 30) * noise
    assert turbid.model_.link.ocx is None
    assert QSVR(**options).fit(spectra, ocean).model_.link.ocx.sensor == "SeaWiFS"


def test_bad_settings_name_the_parameter():
    with pytest.raises(ValueError, match="METHOD must be one of"):
        QSVC(method="quantum").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="C must be above 0"):
        QSVR(C=-1).fit([[0], [1]], [0, 1])


def test_applying_a_model_imports_neither_scikit_learn_nor_ocean():
    program = (
        "import sys, qsvm_qgis.geo.mapping.mapper, qsvm_qgis.core.modelfile;"
        "print({'sklearn', 'scipy', 'dimod', 'dwave', 'qgis', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "set()"


def test_over_corrected_blue_is_flagged_and_falls_back_on_ocx_and_its_mean_error():
    rng, wavelengths = np.random.default_rng(0), [412, 443, 490, 510, 555]
    greenness, noise = rng.uniform(-0.3, 1.5, size=(200, 1)), rng.normal(0, 0.03, (200, 5))
    spectra = 0.002 * np.exp(greenness * [1.3, 1.1, 0.8, 0.4, 0] + noise)
    ocx = find_ocx(wavelengths)
    measured = 0.5 * np.exp(ocx.log_chlorophyll(spectra) + 8 * noise[:, 0])
    options = {"wavelengths": wavelengths, "ocx": "on", "C": 10, "validate": False}
    fitted = QSVR(variable="chlorophyll", **options).fit(spectra, measured)
    hazy = spectra[greenness[:, 0] < 0.3] - [0.002, 0.0004, 0, 0, 0]
    assert fitted.in_domain(spectra).mean() > 0.97
    assert not fitted.in_domain(hazy).any()
    expected = 0.5 * np.exp(ocx.log_chlorophyll(hazy))
    np.testing.assert_allclose(fitted.predict(hazy), expected, rtol=0.1)


def test_one_wild_target_does_not_ruin_the_rest():
    spectra, target = curved()
    fitted = QSVR(validate=False).fit(spectra, np.r_[9999, target[1:]])
    assert fitted.score(spectra[1:], target[1:]) > 0.95
