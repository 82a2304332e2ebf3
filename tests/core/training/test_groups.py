import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.accuracy.marks import marked_share, marks_of
from qsvm_qgis.core.training.groups import independent_groups, separate_polygons

seeds = st.integers(0, 2**16)


def groups_of(places, classes=None, polygon=None):
    rows = np.arange(len(places))
    polygon = rows if polygon is None else polygon
    return independent_groups(np.asarray(places, float), polygon, rows[:, None], classes)


def same_partition(first, second):
    pairs = len(set(zip(first.tolist(), second.tolist(), strict=True)))
    return pairs == len(set(first.tolist())) == len(set(second.tolist()))


def clumps(rng, size=12):
    """Sixteen, in a scene of 400 pixels."""
    centres = np.stack(np.mgrid[50:400:100, 50:400:100], -1).reshape(-1, 2)
    clump = np.repeat(np.arange(16), size)
    return centres[clump] + rng.integers(-3, 4, (len(clump), 2)), clump


def square(x, y, side):
    return np.stack(np.mgrid[x : x + side, y : y + side], -1).reshape(-1, 2) * 10.0


@given(seeds, st.sampled_from([0.3, 10, 30, 250]))
def test_each_clump_is_one_group_at_any_pixel_size(seed, metres):
    places, clump = clumps(np.random.default_rng(seed))
    assert same_partition(groups_of(places * metres, clump % 4), clump)


@given(seeds)
def test_the_order_of_the_rows_does_not_count(seed):
    rng = np.random.default_rng(seed)
    places, classes = rng.integers(60, size=(300, 2)) * 10.0, rng.integers(2, size=300)
    order = rng.permutation(300)
    assert same_partition(
        groups_of(places, classes)[order], groups_of(places[order], classes[order])
    )


@given(seeds)
def test_random_points_stay_nearly_independent(seed):
    rng = np.random.default_rng(seed)
    groups = groups_of(rng.random((500, 2)) * 5000, rng.integers(3, size=500))
    assert len(set(groups)) > 400 and np.bincount(groups).max() < 10


def test_neighbours_of_two_classes_stay_apart():
    places, clump = clumps(np.random.default_rng(0))
    classes = np.arange(len(clump)) % 2
    groups = groups_of(places * 10, classes)
    assert all(len(set(classes[groups == group])) == 1 for group in set(groups))


@given(seeds, st.sampled_from([0, 300]))
def test_a_track_falls_into_unbroken_stretches_of_up_to_a_fifth_of_its_length(seed, swing):
    along = np.cumsum(np.random.default_rng(seed).uniform(4, 6, 400))
    groups = groups_of(np.column_stack([along, swing * np.sin(along / 600)]))
    stretches = np.split(along, np.flatnonzero(np.diff(groups)) + 1)
    assert len(stretches) == len(set(groups))
    # Two neighbours that would fit in a fifth are joined, so at most about ten are left.
    assert 5 <= len(stretches) <= 11
    assert max(map(np.ptp, stretches)) <= 0.21 * np.ptp(along)


def test_two_far_study_areas_keep_their_polygons():
    corners = [(x + far, y) for far in (0, 9000) for x in (0, 40, 80) for y in (0, 40, 80)]
    places = np.vstack([square(x, y, 4) for x, y in corners])
    polygon = np.repeat(np.arange(len(corners)), 16)
    assert same_partition(groups_of(places, polygon=polygon), polygon)


def test_without_places_repeated_rows_are_one_group():
    spectra = np.array([[1.0, 2], [3, 4], [1, 2]])
    groups = independent_groups(np.full((3, 2), np.nan), np.arange(3), spectra)
    assert groups[0] == groups[2] != groups[1]


def test_one_id_for_two_polygons_is_two_but_a_thinly_sampled_polygon_is_one():
    thin = square(300, 300, 100)[np.random.default_rng(0).random(10_000) < 0.02]
    places = np.vstack([square(0, 0, 5), square(200, 0, 5), thin])
    ids = np.repeat([7, 7, 8], [25, 25, len(thin)])
    expected = np.repeat([0, 1, 2], [25, 25, len(thin)])
    assert same_partition(separate_polygons(ids, places), expected)


@pytest.mark.parametrize("count", [30, 40_000])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_marks_measure_how_much_was_trained_on(count, share):
    places = np.random.default_rng(0).permutation(square(50_000, 400_000, 300))
    seen = round(share * count)
    asked = np.vstack([places[:seen], places[count : 2 * count - seen]])
    assert marked_share(marks_of(places[:count]), asked) == pytest.approx(share, abs=0.05)


@given(st.text(max_size=20))
def test_foreign_text_marks_nothing(text):
    assert marked_share(text, square(0, 0, 3)) == 0
