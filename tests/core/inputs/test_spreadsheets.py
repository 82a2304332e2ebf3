import pytest

from qsvm_qgis.core.inputs.spreadsheets import quoted, unquoted


@pytest.mark.parametrize("number", ["-83.836", "-83,836", "+1,5e3", " -7 "])
def test_a_signed_number_is_left_as_it_is(number):
    assert quoted(number) == number


@pytest.mark.parametrize("formula", ["-83,836+A1", "-1,2,3", "=1,5"])
def test_a_formula_that_begins_like_a_number_stays_text(formula):
    assert quoted(formula) == f"'{formula}"
    assert unquoted(quoted(formula)) == formula
