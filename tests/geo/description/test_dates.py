from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.description.dates import period
from qsvm_qgis.geo.raster.reader import gdal_errors
from tests.helpers import downloads
from tests.helpers.downloads import LANDSAT_8, packed_rrs, read_stack, swath_positions


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc)


@pytest.fixture
def period_of_stack(run, tmp_path):
    def stacked(*inputs):
        inputs = [str(item) for item in inputs]
        output = run("stackbands", INPUTS=inputs, OUTPUT=tmp_path / "stack.tif")["OUTPUT"]
        return read_stack(output)[1].description.period

    return stacked


@given(
    st.datetimes(datetime(1950, 1, 1), datetime(2090, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f%z", "%Y/%m/%d %H:%M:%S %z", "%Y%m%dT%H%M%S%z"]),
    st.integers(-22, 26),
)
def test_a_moment_is_read_in_any_iso_form_and_zone(moment, form, half_hours):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=30 * half_hours)))
    assert period(moment.strftime(form), "") == (moment, moment)


@pytest.mark.parametrize("text", ["2024-07-03", "20240703", "2024/7/3"])
def test_a_bare_date_is_its_whole_day(text):
    assert period(text, "") == (utc(2024, 7, 3), utc(2024, 7, 3, 23, 59, 59))


@pytest.mark.parametrize(
    "text", ["2024", "03/07/2024", "45476", "2024-13-01", "2024-07-03 2:30 PM"]
)
def test_a_doubtful_date_is_refused(text):
    with pytest.raises(InputError, match=text):
        period(text, "The column")


def with_coverage(path, start, end):
    with gdal_errors():
        file = gdal.OpenEx(str(path), gdal.OF_MULTIDIM_RASTER | gdal.OF_UPDATE)
        for name, text in (("time_coverage_start", start), ("time_coverage_end", end)):
            kind = gdal.ExtendedDataType.CreateString()
            file.GetRootGroup().CreateAttribute(name, [], kind).Write(text)
    return path


def test_a_stack_keeps_a_level_3_files_coverage(period_of_stack, tmp_path):
    rrs = packed_rrs(["lat", "lon"], np.full((3, 4), 0.004))
    path = downloads.write_level_3(tmp_path / "day.nc", Rrs_443=rrs, Rrs_555=rrs)
    with_coverage(path, "202407030000Z", "202407032359Z")
    assert period_of_stack(path) == (utc(2024, 7, 3), utc(2024, 7, 3, 23, 59))


def test_a_stack_keeps_a_swaths_coverage(period_of_stack, tmp_path):
    flags, rrs = np.zeros((40, 30)), np.full((40, 30), 0.004)
    path = downloads.write_level_2(tmp_path / "l2.nc", *swath_positions(), flags, Rrs_443=rrs)
    with_coverage(path, "2024-07-03T17:35:01.123Z", "2024-07-03T17:39:59.000Z")
    assert period_of_stack(path) == (utc(2024, 7, 3, 17, 35, 1), utc(2024, 7, 3, 17, 39, 59))


def test_a_stack_keeps_landsats_time(period_of_stack, tmp_path):
    times = {"DATE_ACQUIRED": "2023-06-01", "SCENE_CENTER_TIME": '"09:44:12.5540Z"'}
    files = downloads.write_landsat(tmp_path, LANDSAT_8, ["SR_B2", "SR_B3"], IMAGE_ATTRIBUTES=times)
    assert period_of_stack(*files) == (utc(2023, 6, 1, 9, 44, 12),) * 2


def test_a_stack_keeps_sentinel_2s_time_unless_it_has_two_dates(period_of_stack, tmp_path):
    june, july = (downloads.write_sentinel_2(tmp_path, date) for date in ("20230601", "20230701"))
    assert period_of_stack(june) == (utc(2023, 6, 1, 10, 0, 31),) * 2
    assert period_of_stack(june, july) is None
