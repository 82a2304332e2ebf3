"""The gains and offsets between two scenes come from the unchanged pixels alone."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qsvm_qgis.core.radiometry import MOST_MISFIT, fit_radiometry


def ground(rng, bands, count=1500):
    covers = rng.uniform(0.03, 0.4, (5, bands))
    return covers[rng.integers(5, size=count)] * rng.normal(1, 0.1, (count, bands))


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(3, 30), st.floats(0, 0.35), st.floats(0, 0.2))
def test_change_and_cloud_do_not_move_the_line(seed, bands, changed, cloudy):
    rng = np.random.default_rng(seed)
    reference, lot = ground(rng, bands), rng.random((1500, 1))
    scene = np.where(lot < changed, rng.permutation(reference), reference)
    scene += (lot > 1 - cloudy) * rng.random((1500, 1)) * (0.8 - scene)
    scene += rng.normal(0, 0.002, scene.shape)
    gain, offset = rng.uniform(0.85, 1.15, bands), rng.uniform(-0.03, 0.03, bands)
    fit = fit_radiometry(scene * gain + offset, reference)
    np.testing.assert_allclose(
        (reference * gain + offset) * fit.gain + fit.offset, reference, atol=0.003
    )
    assert fit.misfit < MOST_MISFIT / 2


def test_a_calm_sea_that_fills_the_scene_does_not_set_the_gain():
    rng = np.random.default_rng(0)
    is_sea = rng.random((5000, 1)) < 0.8
    reference = np.where(is_sea, rng.normal(0.02, 0.001, (5000, 6)), ground(rng, 6, 5000))
    scene = reference + rng.normal(0, np.where(is_sea, 0.002, 0.01), reference.shape)
    np.testing.assert_allclose(fit_radiometry(scene * 1.1, reference).gain, 1 / 1.1, rtol=0.02)


def test_scenes_of_different_ground_have_no_line():
    rng = np.random.default_rng(0)
    assert fit_radiometry(*rng.normal(0.2, 0.05, (2, 1500, 6))).misfit > MOST_MISFIT


def test_a_constant_band_is_shifted_and_not_scaled():
    reference = ground(np.random.default_rng(0), 4)
    reference[:, 0] = 7
    fit = fit_radiometry(reference * 2 + 1, reference)
    np.testing.assert_allclose(fit.gain, [1, 0.5, 0.5, 0.5])
    np.testing.assert_allclose(fit.offset, [-8, -0.5, -0.5, -0.5])
