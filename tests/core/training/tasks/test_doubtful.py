import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.doubtful import doubtful_polygons

CENTRES = np.array([[0, 0, 0], [10, 0, 3], [0, 10, 6]], float)
SPREAD = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


def doubts(means, labels, unit=1.0):
    """Of polygons of four pixels."""
    origin = np.repeat(np.arange(len(means)), 4)
    spectra = means[origin] + np.tile(SPREAD, (len(means), 1))
    return doubtful_polygons(
        Samples(spectra * [unit, 1, 1], np.asarray(labels)[origin], origin, origin)
    )


def polygons(seed, spread=0.7):
    labels = np.repeat(np.arange(3), 8)
    return CENTRES[labels] + np.random.default_rng(seed).normal(0, spread, (24, 3)), labels


@given(st.integers(0, 1000), st.floats(1e-3, 1e4))
def test_a_wrong_label_is_doubted_whatever_the_unit_and_an_unusual_polygon_is_not(seed, unit):
    means, labels = polygons(seed)
    labels[0], means[8] = 2, (25, -12, 3)
    assert doubts(means, labels, unit) == [(0, 2, 0)]


@given(st.integers(0, 1000))
def test_a_plain_mistake_is_doubted_among_three_polygons_a_class(seed):
    means, labels = polygons(seed, spread=0.3)
    labels[0], kept = 2, [0, 1, 2, 3, 8, 9, 10, 16, 17, 18]
    assert doubts(means[kept], labels[kept]) == [(0, 2, 0)]


def test_the_plainest_mistake_comes_first():
    means, labels = polygons(0)
    means[0] = means[8:10].mean(axis=0)
    means[1] = CENTRES[2] + (1, -1.5, 0)
    assert doubts(means, labels) == [(0, 0, 1), (1, 0, 2)]


def test_few_right_polygons_are_doubted_where_classes_overlap():
    counts = [len(doubts(*polygons(seed, spread=5))) for seed in range(30)]
    assert np.mean(counts) / 24 < 0.08


def test_tiny_classes_and_equal_spectra_raise_no_doubt():
    means, labels = polygons(0)
    labels[[0, 8]] = 3
    assert doubts(means, labels) == []
    assert doubts(np.zeros((24, 3)), labels) == doubts(means[:2], [0, 1]) == []
