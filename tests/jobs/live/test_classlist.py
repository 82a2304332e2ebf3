"""Which names a class may take, and the values and colours that new classes get."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.jobs.live.classlist import Choice, ClassList

WATER, CROP = Choice("water", "water", "#3b7dd8"), Choice("crop", "crop", "#f1c84b")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (" ", "needs a name"),
        ("NA", "means no label"),
        ("-999", "means no label"),
        (" Water", "already"),
        ("unclassified", "pixels of no class"),
        ("évergreens", "too long"),
        ("0.5", "continuous"),
    ],
)
def test_a_name_that_would_lose_or_confuse_polygons_is_refused(name, cause):
    classes = ClassList((WATER, CROP), longest=10)
    for edit in (classes.new, lambda name: classes.renamed(CROP, name)):
        with pytest.raises(InputError, match=cause):
            edit(name)


def test_a_class_may_change_its_own_spelling():
    assert ClassList((WATER,)).renamed(WATER, "Water") == Choice("Water", "Water", WATER.colour)


@given(st.lists(st.sampled_from(["lake", "Lake ", "sea", "water", "crop", "x", "y"])))
def test_labels_from_elsewhere_become_distinct_classes_of_distinct_colours(labels):
    found = [WATER, *ClassList((WATER,)).lacking(labels)]
    assert {choice.key for choice in found} == {"water", *(x.strip().lower() for x in labels)}
    assert len({choice.colour for choice in found}) == len({c.key for c in found}) == len(found)
