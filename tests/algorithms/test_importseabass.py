import pytest
from qgis.core import NULL, QgsProcessingFeedback, QgsVectorLayer

from tests.helpers.refusals import refused

STATION = """/begin_header
/north_latitude=43.5[DEG]
/south_latitude=43.5[DEG]
/east_longitude=-66.25[DEG]
/west_longitude=-66.25[DEG]
/start_date=20200301
/start_time=06:30:00[GMT]
/missing=-999
/delimiter=space
/fields=depth,chl
/units=m,mg/m^3
/end_header
0 1.5
5 -999
"""


@pytest.fixture
def imported(run, tmp_path):
    def import_file(source, **parameters):
        if isinstance(source, str):
            (tmp_path / "été 海.sb").write_text(source, "utf-8-sig", newline="\r\n")
            source = tmp_path / "été 海.sb"
        outcome = run("importseabass", INPUT=source, OUTPUT=tmp_path / "out.gpkg", **parameters)
        layer = QgsVectorLayer(outcome["OUTPUT"])
        return layer, list(layer.getFeatures())

    return import_file


def test_a_station_in_the_header_gives_points_with_a_time_and_nulls(imported):
    layer, (first, second) = imported(STATION)
    assert layer.crs().authid() == "EPSG:4326"
    assert second.geometry().asWkt() == "Point (-66.25 43.5)"
    assert (first["chl"], second["chl"]) == (1.5, NULL)
    assert first["date_time"].toUTC().toString("yyyy-MM-dd hh:mm") == "2020-03-01 06:30"


def test_a_file_without_a_position_gives_a_table(imported):
    layer, rows = imported(STATION.replace("43.5", "NA"))
    assert not layer.isSpatial()
    assert [row["depth"] for row in rows] == [0, 5]


def test_a_row_without_a_position_is_kept(imported):
    _, rows = imported(STATION.replace("depth,chl", "lon,lat"))
    assert [row.geometry().isEmpty() for row in rows] == [False, True]


def test_a_damaged_file_leaves_no_output(imported, tmp_path):
    with refused("line 15"):
        imported(STATION + "10")
    assert len(list(tmp_path.iterdir())) == 1


def test_cancelling_leaves_no_output(imported, tmp_path):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent >= 50 and feedback.cancel())
    with refused("Cancelled"):
        imported(STATION, feedback=feedback)
    assert len(list(tmp_path.iterdir())) == 1


def test_a_real_file_is_read(imported, data):
    _, rows = imported(data / "seabass" / "tara_absorption.sb")
    assert (len(rows), rows[0]["ap400.7"], rows[-1]["ap747.3_sd"]) == (181, 0.0183, 0.0011)


def test_a_real_validation_export_has_the_counts_in_its_header(imported, data):
    _, rows = imported(data / "seabass" / "seawifs_validation.csv")
    assert sum(NULL not in (r["seawifs_rrs412"], r["insitu_rrs412"]) for r in rows) == 3173
