from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.geo.description.dates import parse_period, year_first

FORMS = ["%d/%m/%Y", "%m/%d/%Y 10:30", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y", "%Y-%m-%d"]


@given(st.lists(st.dates(date(1980, 1, 1), date(2090, 1, 1)), max_size=5), st.sampled_from(FORMS))
def test_a_column_that_shows_its_order_is_read(days, form):
    days = [*days, date(2024, 7, 15)]
    read = year_first([day.strftime(form) for day in days])
    assert [parse_period(text)[0].date() for text in read] == days


@pytest.mark.parametrize("cells", [["01/02/2024", None], ["15/02/2024", "02/15/2024"]])
def test_an_unclear_or_mixed_order_is_not_guessed(cells):
    assert year_first(cells) == cells
