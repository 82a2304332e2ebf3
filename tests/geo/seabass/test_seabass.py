from datetime import datetime, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.seabass import parser
from qsvm_qgis.geo.seabass.stations import positions, times

CRUISE = """/begin_header
/start_date=20200229
/start_time=23:00:00[GMT]
/missing=-9999
/below_detection_limit=-8888
/above_detection_limit=-7777
! a comment, with /missing=1 in it
/delimiter=comma
/fields=station,date,time,lat,lon,Rrs443,chl
/units=none,yyyymmdd,hh:mm:ss,degrees,degrees,1/sr,mg/m^3
/end_header
007,20200229,23:10:05,43.5,-66.25,0.004,1.5
8,20200301,00:20:00,43.6,293.5,-9999.0,-8888
"""


def parse(text):
    return parser.parse_seabass("cruise.sb", text, Progress())


def everything(text):
    table = parse(text)
    columns = {column.name: column.values for column in table.columns}
    return columns, positions(table, Progress()), times(table, Progress())


def small(fields, *rows, **header):
    keys = "".join(f"/{key}={value}\n" for key, value in header.items())
    return f"/begin_header\n{keys}/fields={fields}\n/end_header\n" + "\n".join(rows)


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc)


def test_values_positions_and_times_are_read():
    columns, places, moments = everything(CRUISE)
    assert columns["station"] == ["007", "8"]
    assert (columns["Rrs443"], columns["chl"]) == ([0.004, None], [1.5, None])
    assert places == [(-66.25, 43.5), (-66.5, 43.6)]
    assert moments == [utc(2020, 2, 29, 23, 10, 5), utc(2020, 3, 1, 0, 20)]


def with_rows(delimiter, mark):
    header, end, rows = CRUISE.partition("/end_header")
    return header.replace("=comma", f"={delimiter}") + end + rows.replace(",", mark)


@pytest.mark.parametrize(
    "text",
    [
        CRUISE.replace("/end_header", "/end_header@"),
        CRUISE.replace("/end_header", "/END_HEADER").replace("/missing", "/Missing"),
        CRUISE.replace("\n/", "\n#/").replace("\n!", "\n#!").replace("#/fields=", ""),
        CRUISE.replace("\n", ",,\n") + ",,,\n\n! the end\n",
        CRUISE.replace("-8888\n", "-7777\n").replace("below_detection_limit=-7777", "x=1"),
        CRUISE.replace("-9999.0", "NaN"),
        CRUISE.replace("/missing=-9999\n", "").replace("/delimiter=comma\n", ""),
        "A title\n" + CRUISE.replace("007", '"007"'),
        with_rows("space", "   "),
        with_rows("tab", "\t"),
        with_rows("comma", " , "),
        with_rows("comma", ";"),
    ],
)
def test_every_dialect_gives_the_same_table(text):
    assert everything(text) == everything(CRUISE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            small("year,month,day,hour,minute,second", "2020 3 1 6 30 15"),
            utc(2020, 3, 1, 6, 30, 15),
        ),
        (small("year,sdy,time", "2020 61 6:30"), utc(2020, 3, 1, 6, 30)),
        (small("date_time,chl", "2020-03-01T08:30:00+02:00,1"), utc(2020, 3, 1, 6, 30)),
        (small("date", "20200301"), utc(2020, 3, 1, 12)),
        (
            small("chl", "1", start_date=20200301, start_time="06:30:00[GMT]"),
            utc(2020, 3, 1, 6, 30),
        ),
        (small("time", "06:30:00", start_date=20200301, end_date=20200301), utc(2020, 3, 1, 6, 30)),
        (
            small(
                "time",
                "00:10:00",
                start_date=20200229,
                start_time="23:00:00",
                end_date=20200301,
                end_time="01:00:00",
            ),
            utc(2020, 3, 1, 0, 10),
        ),
    ],
)
def test_time_comes_from_any_columns_or_the_header(text, expected):
    assert everything(text)[2] == [expected]


def test_a_long_cruises_header_gives_no_row_a_time_or_place():
    box = {"north_latitude": 44, "south_latitude": 43, "east_longitude": 1, "west_longitude": 1}
    text = small("chl", "1", start_date=20200301, end_date=20200320, **box)
    assert everything(text)[1:] == (None, None)


def test_repeated_and_reserved_names_are_kept_apart():
    assert everything(small("chl,CHL,fid", "1 2 3"))[0] == {"chl": [1], "CHL_2": [2], "fid_2": [3]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/begin_header", "", "not a SeaBASS file"),
        ("/end_header", "", "no /end_header"),
        ("/fields", "/felds", "no /fields"),
        ("=comma", "=pipe", "/delimiter=pipe"),
        ("=-9999", "=-99x", "/missing=-99x"),
        (",1.5", "", "line 12: .* 6 values for 7 fields"),
        ("1.5", "1,5", "line 12: .* 8 values for 7 fields"),
        ("1.5", "<0.1", "line 12: chl is '<0.1'"),
        ("1.5", "1e999", "line 12: chl is '1e999'"),
        ("\n8,", "\n#8,1,", "line 13: .* 8 values"),
        ("43.6", "93.6", "line 13: .* no position"),
        ("20200301", "01/03/2020", "line 13: date is '01/03/2020'"),
        ("00:20:00", "25:20:00", "line 13: time is"),
    ],
)
def test_damage_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        everything(CRUISE.replace(old, new))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.sb").open("wb") as file:
        file.truncate(parser.MEGABYTES * 10**6 + 1)
    with pytest.raises(InputError, match="the limit is 50"):
        parser.read_seabass(tmp_path / "huge.sb", Progress())


PIECES = st.text(max_size=4) | st.sampled_from([*',"\n\r\t !#/=:-.9', "1e400", "9" * 30, "nan"])
CALENDAR = small("year,sdy,hour,minute,lat,lon", "2020 61 6 30 1 2", start_date=20200301)


@settings(max_examples=150)
@given(
    st.sampled_from([CRUISE, CALENDAR]),
    st.lists(st.tuples(st.integers(0, len(CRUISE)), st.integers(0, 6), PIECES), max_size=3),
)
def test_a_damaged_file_is_read_whole_or_gives_our_error(text, edits):
    for back, length, piece in edits:
        start = len(text) - back % (len(text) + 1)
        text = text[:start] + piece + text[start + length :]
    try:
        columns, places, moments = everything(text)
    except InputError as error:
        assert "cruise.sb" in str(error)
    else:
        assert len({len(rows) for rows in (*columns.values(), places, moments) if rows}) == 1


@given(
    st.lists(st.none() | st.floats(-900, 1e30), min_size=1, max_size=8),
    st.sampled_from([("comma", ","), ("space", " "), ("tab", "\t")]),
)
def test_numbers_are_read_exactly(values, delimiter):
    rows = (f"1{delimiter[1]}{-999 if value is None else value!r}" for value in values)
    text = small("depth,chl", *rows, missing=-999, delimiter=delimiter[0])
    assert everything(text)[0]["chl"] == values
