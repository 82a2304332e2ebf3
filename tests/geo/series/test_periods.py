from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.geo.series.plan import periods_between


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("month", ["Dec", "Jan"]),
        ("ten-days", ["Dec 21", "Jan 01", "Jan 11"]),
        ("quarter", ["Q4", "Q1"]),
        ("all", [""]),
    ],
)
def test_periods_have_the_same_names_every_year(kind, names):
    for year in (2019, 2023):
        found = periods_between(kind, date(year, 12, 31), date(year + 1, 1, 11))
        assert [period.name for period in found] == names


@given(
    st.sampled_from(["month", "ten-days", "quarter"]),
    st.dates(date(1980, 1, 1), date(2050, 1, 1)),
    st.integers(0, 1200),
)
def test_periods_cover_the_dates_and_have_distinct_names(kind, first, days):
    last = first + timedelta(days)
    found = periods_between(kind, first, last)
    assert [period.start <= first for period in found] == [True] + [False] * (len(found) - 1)
    assert timedelta(0) <= last - found[-1].start < timedelta(92)
    assert len({period.name for period in found}) == len(found)
    assert {split_time(f"B8A {period.name}")[0] for period in found} == {"B8A"}
