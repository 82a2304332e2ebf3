import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.training.tasks.growing import NOWHERE, REACH, grow


def grown(guide, valid, *starts):
    flat = np.ravel_multi_index(np.transpose(starts), valid.shape)
    return grow(np.float32(guide)[None], valid, flat).reshape(valid.shape)


@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 99))
def test_on_even_ground_a_pixel_goes_to_the_nearest_sample_within_reach(height, width, seed):
    shape, rng = (height, width), np.random.default_rng(seed)
    starts = np.unique(rng.integers(shape, size=(3, 2)), axis=0)
    source = grown(np.zeros(shape), np.ones(shape, bool), *starts)
    distances = np.abs(np.indices(shape) - starts[..., None, None]).sum(axis=1)
    nearest, taken = distances.min(axis=0), source != NOWHERE
    assert np.array_equal(taken, (nearest > 0) & (nearest <= REACH))
    assert np.array_equal(np.take_along_axis(distances, source[None], 0)[0][taken], nearest[taken])


def test_growth_stops_at_a_line_at_nodata_and_where_the_cover_drifts_away():
    guide, valid = np.zeros((21, 21)), np.ones((21, 21), bool)
    guide[:, 12], guide[7], valid[7] = 0.3, np.nan, False
    guide[11:] += 0.08 * np.arange(1, 11)[:, None]
    rows, columns = np.nonzero(grown(guide, valid, (10, 10)) == 0)
    assert (rows.min(), columns.min(), columns.max()) == (8, 10 - REACH, 11)
    assert 12 < rows.max() < 10 + REACH
