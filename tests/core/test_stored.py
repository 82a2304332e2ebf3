import json
from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_equal

from qsvm_qgis.core.stored import Sizes, check_parts, from_plain, require, to_plain


@dataclass(frozen=True)
class Filter:
    axes: np.ndarray
    strength: str = "normal"

    def check(self, sizes):
        require(self.axes.shape == (sizes.features,), "axes")


@dataclass(frozen=True)
class Plain:
    span: tuple[float, float]


@dataclass(frozen=True)
class Whole:
    step: Filter | Plain
    filters: tuple[Filter, ...] = ()
    count: int = 1
    base: "Whole | None" = None


WHOLE = Whole(
    Plain((np.float32(1.5), 2.0)),
    (Filter(np.ones(2)), Filter(np.zeros(2), "strong")),
    np.int64(7),
    Whole(Filter(np.arange(2.0))),
)


def stored(whole):
    arrays = {}
    return json.loads(json.dumps(to_plain(whole, Whole, arrays))), arrays


def test_nested_parts_come_back_with_their_arrays_named_by_path():
    plain, arrays = stored(WHOLE)
    assert list(arrays) == ["filters.0.axes", "filters.1.axes", "base.step.axes"]
    loaded = from_plain(plain, Whole, arrays)
    assert_equal(asdict(loaded), asdict(WHOLE))
    assert (type(loaded.step), type(loaded.base.step)) == (Plain, Filter)


def test_a_field_that_the_file_lacks_takes_its_default():
    plain = {"step": {"part": "Plain", "span": [0, 1]}}
    assert from_plain(plain, Whole, {}) == Whole(Plain((0.0, 1.0)))
    with pytest.raises(KeyError, match=r"step\.span"):
        from_plain({"step": {"part": "Plain"}}, Whole, {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"count": True}, "count"),
        ({"count": 1.5}, "count"),
        ({"count": None}, "count"),
        ({"colour": 1}, "field colour"),
        ({"step": {"part": "Whole"}}, "kind of step"),
        ({"step": {"part": "Plain", "span": [1]}}, "step.span"),
        ({"step": {"part": "Plain", "span": [1, float("nan")]}}, "step.span.1"),
        ({"filters": [{"axes": "absent"}]}, "filters.0.axes"),
        ({"filters": [{"axes": "base.step.axes", "strength": 1}]}, "filters.0.strength"),
    ],
)
def test_a_value_that_is_not_of_its_type_is_named(change, message):
    plain, arrays = stored(WHOLE)
    with pytest.raises(ValueError, match=f"wrong {message}"):
        from_plain(plain | change, Whole, arrays)


def test_every_part_is_checked_however_deep_it_lies():
    check_parts(WHOLE, Sizes(2, 2, 2))
    with pytest.raises(ValueError, match="wrong axes"):
        check_parts(replace(WHOLE, base=Whole(Filter(np.ones(3)))), Sizes(2, 2, 2))
