from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.facts.quality import cloud_rule, is_quality
from qsvm_qgis.core.inputs.bandchoice import bands_named
from qsvm_qgis.core.inputs.bands import Band

CUBE = [Band(n + 1, wavelength=400.0 + 100 * n, bad=n == 3) for n in range(12)]
DATES = [Band(n, name) for n, name in enumerate(
    ["B1 2023-06-01", "B11 2023-06-01", "B1 2023-07-01", "B11 2023-07-01"], 1)]  # fmt: skip


@pytest.mark.parametrize(
    ("bands", "item", "numbers"),
    [
        (CUBE, "450nm-900nm", [2, 3, 5, 6]),
        (CUBE, "450 – 600 nm", [2, 3]),
        (CUBE, "1400-2500", [11, 12]),
        (CUBE, "3-4", [3, 4]),
        (CUBE, "700nm", [4]),
        (DATES, "B11", [2, 4]),
        (DATES, "B1_2", [3]),
        (DATES, "2023-07", [3, 4]),
        (DATES, "20230601", [1, 2]),
    ],
)
def test_bands_are_chosen_by_range_name_or_date(bands, item, numbers):
    assert [band.number for band in bands_named(bands, item)] == numbers


@pytest.mark.parametrize(("bands", "item"), [(CUBE, "3-500"), (DATES, "B12"), (DATES, "B1_3")])
def test_a_choice_that_the_input_lacks_is_an_error(bands, item):
    with pytest.raises(InputError, match="There is no band"):
        bands_named(bands, item)


@given(
    st.dates(date(1972, 1, 1), date(2099, 1, 1)),
    st.sampled_from(["B4 %Y-%m-%d", "%Y%m%dT101010_B4", "B4_%Y_%m_%d", "B4.A%Y%j", "B4_doy%Y%j"]),
)
def test_a_day_is_read_from_any_usual_spelling(day, form):
    name, time = split_time(day.strftime(form))
    assert (name, time.text) == ("B4", day.isoformat())


@pytest.mark.parametrize("name", ["2010.05 nm", "Rrs_2020", "marsh", "20231340", "B4_1", "sq1"])
def test_other_names_have_no_time(name):
    assert split_time(name) == (name, None)


@given(st.text() | st.text("0123456789-_ TQjunyear"))
def test_any_name_can_be_asked_what_it_is(name):
    band = Band(1, name)
    assert bool(band.subject) >= bool(band.key) and band.name == name


@pytest.mark.parametrize(
    ("name", "quantity"),
    [("Rrs443 (1/sr)", "Rrs"), ("rhow_665", "water reflectance"), ("SR_B4", "reflectance"),
     ("toa_refl_4", "TOA reflectance"), ("nLw_443", "radiance"), ("443 (sr-1)", ""), ("Lw", "")],
)  # fmt: skip
def test_a_names_quantity(name, quantity):
    assert Band(1, name).quantity == quantity


def test_quality_layers_are_told_from_measurements():
    layers = "SCL QA60 dataMask AOT WVP SR_ATMOS_OPACITY MSK_CLDPRB TCI_R SR_QA_AEROSOL 0_Fmask"
    assert all(map(is_quality, layers.split()))
    assert not any(
        map(is_quality, ["B4", "TCI", "PVI", "aqua", "NDVI", "slope", "SAVI", "sclerophyll"])
    )
    assert cloud_rule("oa_fmask") is None  # Digital Earth Australia's has classes, not bits


@given(st.integers(0, 2**16 - 1), st.sampled_from([np.uint16, np.int32, np.float32]))
def test_bits_are_read_alike_in_any_type(value, dtype):
    rule, values = cloud_rule("x_QA_PIXEL"), np.array([[value]], dtype)
    assert rule.unusable(values).item() == (value % 32 != 0)
    assert rule.cloudy(values).item() == (value % 32 != 0 and value % 2 == 0)
