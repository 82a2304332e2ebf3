"""The one estimator of a map's accuracy, on simulated maps whose accuracy is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy, clear_change
from qsvm_qgis.core.accuracy.pointdesign import Draw, Withheld
from qsvm_qgis.core.accuracy.survey import Design, allocate
from qsvm_qgis.core.inputs.classes import MapClass

CLASSES = [MapClass(code, name, "#000000") for code, name in enumerate(["wood", "crop", "road"])]


def accuracy(right, draw=None, labelled=None, on_map=None):
    every = np.ones(len(right), bool)
    labelled, on_map = (every if mask is None else mask for mask in (labelled, on_map))
    survey = (draw or Draw.simple(len(right))).survey(labelled, on_map)
    return MapAccuracy(survey, CLASSES, 2, every[survey.used] * 1, right[survey.used] * 1)


@given(st.integers(1, 300), st.floats(0, 1))
def test_a_simple_random_sample_gets_wilsons_interval(count, share):
    hits = round(share * count)
    found = accuracy(np.arange(count) < hits)
    assert found.value == pytest.approx(hits / count)
    wilson = binomtest(hits, count).proportion_ci(method="wilson")
    assert found.interval() == pytest.approx(tuple(wilson), abs=1e-6)


@pytest.mark.parametrize("chances", [(0.97, 0.6, 0.2, 0.0), (0.5, 0.9, 0.99, 0.99), (0.98,) * 4])
def test_stratified_points_cover_a_map_that_is_smaller_than_theirs(chances):
    rng, sizes = np.random.default_rng(0), np.array([7000, 2500, 400, 100])
    strata = np.repeat(np.arange(4), sizes)
    right = rng.random(len(strata)) < np.array(chances)[strata]
    on_map = rng.random(len(strata)) < np.array([0.6, 1, 1, 0.9])[strata]
    true, counts, found = right[on_map].mean(), allocate(sizes, 100), []
    for _ in range(300):
        rows = np.concatenate(
            [rng.choice(np.flatnonzero(strata == index), n) for index, n in enumerate(counts)]
        )
        draw = Draw(np.arange(1, 101), Design(strata[rows], np.ones(100), 1.0 * sizes))
        each = accuracy(right[rows], draw, on_map=on_map[rows])
        found.append((each.value, *each.interval()))
    values, lows, highs = np.array(found).T
    assert values.mean() == pytest.approx(true, abs=0.01)
    assert np.mean((lows <= true) & (true <= highs)) >= 0.92
    assert np.mean(highs - lows) < 0.27


def test_the_interval_holds_even_if_only_wrong_places_are_skipped():
    right = np.arange(400) % 5 > 1
    skipped = np.arange(400) % 5 == 0
    found = accuracy(right, labelled=~skipped)
    low, high = found.interval()
    assert found.value == pytest.approx(0.75) and 0.5 < low < 0.6 < high < 0.85
    assert "80 skipped points leave 20% of the map unchecked" in found.described()


def test_points_on_nodata_and_after_the_last_label_leave_nothing_open():
    right, number = np.arange(200) % 4 > 0, np.arange(200)
    found = accuracy(right, labelled=(number >= 20) & (number < 120), on_map=number >= 20)
    assert found.interval() == pytest.approx(accuracy(right[:100]).interval())
    assert "20 off the map or on nodata, 80 still to label" in found.described()


def test_deleted_points_and_a_stratum_without_labels_are_left_open():
    design = Design(np.repeat([0, 1], [45, 2]), np.ones(47), np.array([80.0, 20.0]))
    draw = Draw(np.arange(6, 53), design)
    found = accuracy(np.ones(47, bool), draw, labelled=design.stratum == 0)
    assert (found.survey.skipped, found.survey.unseen) == (5, pytest.approx(1 - 0.8 * 0.9))
    assert found.interval()[0] < 0.72


def test_the_promised_narrowing_comes_with_as_many_points_again():
    right = np.arange(100) % 4 > 0
    assert accuracy(right).interval(2) == pytest.approx(accuracy(np.tile(right, 2)).interval())
    assert "100 more points would narrow the interval from ±8 to ±6" in accuracy(right).described()


def test_the_costliest_class_and_one_that_was_never_drawn_are_named():
    reference, mapped = np.repeat([(0, 0), (0, 1), (1, 0), (2, 0)], [60, 5, 15, 20], axis=0).T
    every = np.ones(100, bool)
    found = MapAccuracy(Draw.simple(100).survey(every, every), CLASSES, 2, reference, mapped)
    assert found.value == pytest.approx(0.6)
    assert "lacks 'road': 20%" in found.remarks()[0]
    assert "15% of the area is crop but mapped otherwise, mostly as wood" in found.remarks()[1]


@pytest.mark.parametrize("numbers", [[1, 2, None], [1, 2, 2]])
def test_points_that_were_added_or_copied_are_refused(numbers):
    columns = {"point_id": numbers, "stratum": [0] * 3, "stratum_sz": [9] * 3, "pixel_sz": [1] * 3}
    with pytest.raises(Withheld, match="1 of the points were added"):
        Draw.recorded(columns)


@given(st.integers(0, 30), st.integers(0, 30))
def test_a_change_is_clear_about_when_the_exact_paired_test_says_so(mended, spoilt):
    earlier = np.repeat([False, True, True], [mended, spoilt, 40])
    later = np.repeat([True, False, True], [mended, spoilt, 40])
    change = clear_change(earlier, later, np.full(len(later), 1 / len(later)))
    chance = binomtest(mended, mended + spoilt).pvalue if mended + spoilt else 1
    if change:
        assert chance < 0.05 and change == pytest.approx(later.mean() - earlier.mean())
    else:
        assert chance > 0.04


def test_many_light_points_do_not_outweigh_a_few_heavy_ones():
    later, shares = np.repeat([True, False], [20, 2]), np.repeat([0.001, 0.05], [20, 2])
    assert clear_change(~later, later, shares) == 0
