import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.bandnames import wavelength_in
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.inputs.sensors import SENSORS, with_sensor
from qsvm_qgis.core.progress import Progress

TM, OLI, SENTINEL_2 = (
    {name: centre for name, (centre, _) in SENSORS[sensor].items()}
    for sensor in ("Landsat 4 to 7", "Landsat 8 or 9", "Sentinel-2")
)
LANDSAT_7 = {name: TM[name] for name in ("B1", "B2", "B3", "B4", "B5", "B7")}
LANDSAT_8 = {name: OLI[name] for name in ("B1", "B2", "B3", "B4", "B5", "B6", "B7")}


def named(*names):
    return [Band(number, name, wavelength_in(name)) for number, name in enumerate(names, 1)]


def measured(centres):
    return [Band(number, *band) for number, band in enumerate(centres.items(), 1)]


def surface(names):
    return named(*(f"SR_{name}" for name in names))


def match_bands(wanted, source_count, offered):
    return Matching().bands(wanted, source_count, offered, Progress())


def matched(wanted, offered, source_count=None):
    return [band.number for band in match_bands(wanted, source_count or len(wanted), offered)]


@given(
    st.sampled_from(
        ["Rrs{}", "rrs_{}", "X{}nm", "X{}.nm", "Rrs({})", "Rrs.{}.", "{}", "Rrs-{} (1/sr)",
         "B2 ({} nm)", "insitu_rrs{}", "rhos_{}", "band.{}nm"]
    ),
    st.integers(3000, 26000).map(lambda tenths: tenths / 10),
)  # fmt: skip
def test_a_wavelength_is_read_from_any_usual_spelling(form, wavelength):
    assert wavelength_in(form.format(f"{wavelength:g}")) == wavelength


@pytest.mark.parametrize("name", ["B12", "id", "station412", "Rrs443_sd", "Rrs44", "20240703"])
def test_other_names_have_no_wavelength(name):
    assert wavelength_in(name) is None


@given(st.text() | st.text("rsnmxp_.,( )0123456789"))
def test_any_name_gives_a_plausible_wavelength_or_none(name):
    assert 300 <= (wavelength_in(name) or 300) <= 2600


@given(st.permutations(list(SENTINEL_2)), st.booleans())
def test_bands_are_found_in_any_order(order, with_wavelengths):
    offered = measured({n: SENTINEL_2[n] for n in order}) if with_wavelengths else named(*order)
    found = match_bands(measured(SENTINEL_2)[1:5], 13, offered)
    assert [band.name for band in found] == ["B2", "B3", "B4", "B5"]


@given(*[st.lists(st.integers(400, 440), min_size=1, max_size=6, unique=True)] * 2)
def test_partners_are_near_distinct_and_in_the_same_order(ours, theirs):
    wanted, offered = (named(*(f"{nm}nm" for nm in side)) for side in (sorted(ours), theirs))
    try:
        found = [band.wavelength for band in match_bands(wanted, len(wanted), offered)]
    except InputError:
        assert not set(ours) <= set(theirs)
    else:
        assert found == sorted(set(found))
        assert all(abs(a - b) <= 10 for a, b in zip(sorted(ours), found, strict=True))


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        (named("SR_B2", "B03"), named("b3", "x", "B2"), [3, 1]),
        (named("2020_B2", "2020_B3"), named("2021_B03", "2021_B02"), [2, 1]),
        (named("Band 1", "Band 2"), named("Band 2", "Band 1"), [2, 1]),
        (named("", ""), named("B3", "B2"), [1, 2]),
        (named("june_1", "june_2"), named("red", "nir"), [1, 2]),
        (named("B2", "B3", ""), named("B2", "B3", "ndvi"), [1, 2, 3]),
        (named("Rrs443", "depth"), named("Depth", "X445nm"), [2, 1]),
        (named("Rrs443"), named("nLw_443", "Rrs_443"), [2]),
        (measured({"B12": 2202.4}), measured({"B11": 1610.4, "B12": 2185.7}), [2]),
        (named(*LANDSAT_7), named(*LANDSAT_8), [1, 2, 3, 4, 5, 7]),  # with Landsat 7's own B6
        (measured(LANDSAT_8)[1:4], named(*SENTINEL_2), [2, 3, 4]),
        (measured(LANDSAT_7)[:3], measured(LANDSAT_8), [2, 3, 4]),
    ],
)
def test_bands_that_are_the_same_are_paired(wanted, offered, expected):
    assert matched(wanted, offered) == expected


@pytest.mark.parametrize(
    ("wanted", "offered", "message"),
    [
        (measured(LANDSAT_7), measured(LANDSAT_8), "Landsat 4 to 7.*Landsat 8 or 9"),
        (measured(LANDSAT_7)[3:5], measured(LANDSAT_8), r"needs B4 \(830 nm\), B5 \(1650 nm\)"),
        (surface(LANDSAT_7), surface(LANDSAT_8), "Landsat 4 to 7.*Landsat 8 or 9"),
        (measured(LANDSAT_7), surface(LANDSAT_8), "Landsat 4 to 7.*Landsat 8 or 9"),
        (measured(LANDSAT_8), named(*LANDSAT_7), "Landsat 8 or 9.*Landsat 4 to 7"),
        (named(*LANDSAT_8), named(*SENTINEL_2), "Sentinel-2"),
        (named("red", "green"), named("B3", "B4"), "needs red, green, but the input has B3, B4"),
        (named("B2", "B8A"), named("B2", "B8"), "needs B8A"),
        (named("Rrs443", "Rrs555"), named("nLw_443", "nLw_555"), "radiance"),
        (named("a 443nm", "b 443nm"), named("c 865nm", "d 865nm"), "but the input has c 865nm"),
        (named("", ""), named("", "", ""), "2 bands, but the input has 3"),
        (named("B2", "B3", ""), named("B3", "B2", ""), "needs band 3"),
        ([Band(1), Band(3)], named("", ""), "2 bands"),
    ],
)
def test_bands_that_may_differ_are_refused(wanted, offered, message):
    with pytest.raises(InputError, match=message):
        matched(wanted, offered)


def series(*periods, bands=("B4", "B8")):
    return with_sensor(named(*(f"{band} {period}" for period in periods for band in bands)))


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        (named("B1_1", "B11"), named("B11", "B1_1"), [2, 1]),
        (named("B2", "B3", "B2", "B3"), named("B3", "B2", "B2", "B3"), [2, 1, 3, 4]),
        (named("Rrs443"), named("rhot_443", "rhos_443"), [2]),
        (named("X443nm"), named("rhot_443", "rhos_443"), [2]),
        (named("rtoa_443"), named("rhot_443", "rhos_443"), [1]),
        (named("rhot_443", "rhos_443"), named("rhos_444", "rhot_444"), [2, 1]),
        (series("2023-06", "2023-07"), series("2024-05", "2024-06", "2024-07"), [3, 4, 5, 6]),
        (series("Jun", "Jul"), series("May", "Jun", "Jul"), [3, 4, 5, 6]),
        (series("Dec", "Jan year 2"), series("Jan", "Dec", "Jan year 2"), [3, 4, 5, 6]),
        (series("2023-06-01", "2023-08-02"), series("2024-08-10", "2024-05-20"), [3, 4, 1, 2]),
        (series("2023-06-01"), series("2023-05-01", "2023-06-01"), [3, 4]),
        (named("B4_1", "B4_2"), series("2024-08-10", "2024-05-20", bands=["B4"]), [2, 1]),
        (named("B4 2020", "B4 2021"), named("B4 2021", "B4 2022"), [1, 2]),
        (named("vi 20110914", "vi 20110930"), named("vi 20120929", "vi 20120913"), [2, 1]),
    ],
)  # fmt: skip
def test_repeated_bands_are_paired_by_time_and_quantity(wanted, offered, expected):
    assert matched(wanted, offered) == expected


@pytest.mark.parametrize(
    ("wanted", "offered", "message"),
    [
        (named("B11"), named("B1_1", "B1_2"), "the input has 2|needs B11"),
        (named("Rrs443"), named("Rrs443 2023-06-01", "Rrs443 2023-06-02"), "443 nm once.*twice"),
        (series("Jun", "Jul"), series("Jul", "Aug"), "do not say which is which"),
        (series("Jun 1", "Jun 11"), series("Jun 11", "Jun 21"), "do not say which is which"),
        (series("2023-06-01", "2023-07-01"), series("2024-01-01", "2024-07-01"), "which is which"),
        (series("2023-06", "2023-07"), series("2024-06"), "twice.*once"),
        (named("B4_1", "B4_2"), series("june", "august", bands=["B4"]), "which is which"),
        (named("B4_mean", "B4_sd"), named("B4_max", "B4_min"), "which is which"),
    ],
)
def test_repeated_bands_that_could_be_mixed_up_are_refused(wanted, offered, message):
    with pytest.raises(InputError, match=message):
        matched(wanted, offered)


@given(st.permutations(series("2023-06-01", "2023-07-11", "2023-09-01")))
def test_a_series_is_found_in_any_order_a_year_later(shuffled):
    offered = named(*(band.name.replace("2023", "2024") for band in shuffled))
    wanted = series("2023-06-01", "2023-07-11", "2023-09-01")
    found = match_bands(wanted, len(wanted), offered)
    assert [b.name for b in found] == [b.name.replace("2023", "2024") for b in wanted]
