"""What Train regressor makes of stations: their days, their variable, and faults among them."""

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.inputs.variables import refuse_other_field
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.geo.sampling.matchups import days_of
from tests.helpers.files import read_raster, write_raster
from tests.helpers.lakes import NOT_WATER, RRS, WAVELENGTHS, factor, lake
from tests.helpers.refusals import refused
from tests.helpers.tables import Tables

pytestmark = pytest.mark.usefixtures("classical")

CHLOROPHYLL = np.tile([12.0, 20, 35, 60], 4)
SPECTRA = lake(CHLOROPHYLL, np.linspace(2.5, 3.5, 16))[:, :4] / np.pi


@pytest.fixture
def tables(run, tmp_path):
    return Tables(run, tmp_path)


def rows(spectra=SPECTRA, **columns):
    count = len(next(iter(columns.values())))
    return [[*RRS, *columns], *zip(*spectra[:count].T, *columns.values(), strict=True)]


def test_the_error_of_a_correction_is_that_on_other_days(tables):
    uncorrected = np.array(tables.predict(rows(chl=CHLOROPHYLL), MODEL=None, BUILT_IN="lakes"))
    dates = np.repeat([f"2024-0{month}-12" for month in (5, 6, 7, 8)], 4)
    measured, report = uncorrected * np.repeat([3, 1.33, 3, 1.33], 4), tables.path("html")
    tables.regress(rows(chl=measured, date=dates), OUTPUT_REPORT=report)
    # No model can know a day's own factor of 1.5, which its other stations would give away.
    assert 1.5 < tables.outcome["MAE_FACTOR"] < 2
    text = report.read_text()
    assert "lakes, uncorrected" in text and text.count("×\u00a03.00") >= 8
    corrected = tables.predict(rows(chl=measured))
    assert factor(corrected, uncorrected) == pytest.approx(2**0.8, rel=0.05)


@pytest.mark.parametrize("grouping", [{}, {"GROUP": "station"}])
def test_one_day_corrects_by_half_and_claims_no_error(tables, grouping):
    uncorrected = np.array(tables.predict(rows(chl=CHLOROPHYLL), MODEL=None, BUILT_IN="lakes"))
    table = rows(chl=4 * uncorrected, date=["2024-08-12"] * 16, station=range(16))
    tables.regress(table, OUTPUT_REPORT=(report := tables.path("html")), **grouping)
    assert not load_model(tables.model).about["validation"] and "other days" in tables.log
    assert report.read_text().count("×\u00a04.00") == 16
    assert factor(tables.predict(table), 2 * uncorrected) < 1.02


def test_a_day_of_sampling_may_cross_midnight_utc():
    dates = ["2024-08-11T22:30", "2024-08-12T02:00", "2024-08-12T23:00", 20240901.0, "2024-09-01"]
    first, same, second, third, again = days_of(dates)
    assert first == same != second != third == again
    one, same, other = days_of(["01/02/2024 10:00", "01/02/2024 14:00", "02/02/2024 10:00"])
    assert one == same != other


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0.012, 0.02, 0.035, 0.06, 0.012], "1 mg/L is 1,000"),
        ([12, 20, 9999, 60, 12], "has 9999.*IGNORE_VALUES"),
        ([5, 20, 999.9, 160, 12], "has 999.9.*IGNORE_VALUES"),
    ],
)
def test_another_unit_or_a_fill_value_among_five_stations_is_refused(tables, values, message):
    with refused(message):
        tables.regress(rows(chl=values))


@pytest.mark.parametrize(
    ("field", "variable", "advice"),
    [
        ("secchi_m", "chlorophyll", "VARIABLE=secchi"),
        ("SecchiDepth", "chlorophyll", "VARIABLE=secchi"),
        ("TSS (mg/L)", "chlorophyll", "VARIABLE=suspended"),
        ("Turbidity_NTU", "suspended", "VARIABLE=generic"),
        ("depth_m", "chlorophyll", "VARIABLE=generic"),
        ("Chla", "secchi", "VARIABLE=chlorophyll"),
        ("chl_mg_L", "chlorophyll", "not in mg/m³"),
        ("secchi_cm", "secchi", "not in m"),
    ],
)
def test_a_field_that_plainly_holds_something_else_is_refused(tables, field, variable, advice):
    with refused(advice):
        tables.regress(rows(**{field: CHLOROPHYLL}), field, VARIABLE=variable)


def test_the_usual_names_of_a_variable_pass():
    for field in ("chl", "Tot_Chl_a", "chlor_a", "CHL (µg/L)", "chl_mg_m3", "value", "phaeo_free"):
        assert refuse_other_field(field, "chlorophyll") is None
    assert refuse_other_field("TSS_mg_L", "suspended") is None
    assert refuse_other_field("secchi_m", "generic") is None
    assert refuse_other_field("depth_m", "secchi") is None


@pytest.mark.parametrize(
    ("variable", "unit", "power"), [("suspended", "g m-3", 1), ("secchi", "m", -0.7)]
)
def test_other_variables_of_water_have_their_unit_mask_and_logarithms(
    tables, variable, unit, power
):
    sediment = np.geomspace(1, 60, 30)
    measured, spectra = 5 * sediment**power, lake(10, sediment)
    tables.regress(rows(spectra[:, :4] / np.pi, value=measured), "value", VARIABLE=variable)
    assert tables.outcome["MAE_FACTOR"] < 1.2
    values = np.transpose([spectra, np.tile(NOT_WATER["forest"], (30, 1))], (2, 0, 1))
    names = [f"rhos_{nm}" for nm in WAVELENGTHS]
    scene, output = write_raster(tables.path("tif"), values.astype("f4"), names), tables.path("tif")
    log = tables.run("estimateraster", INPUT=scene, MODEL=tables.model, OUTPUT=output).log
    water, forest = read_raster(output)
    assert factor(water, measured) < 1.15 and np.isnan(forest).all() and "WATER_MASK" in log
    with gdal.ExceptionMgr(), gdal.Open(str(output)) as raster:
        assert raster.GetRasterBand(1).GetUnitType() == unit
