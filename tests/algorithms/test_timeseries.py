import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.results import timeseries
from tests.helpers.files import box, point, read_features, write_features, write_raster
from tests.helpers.lakes import WAVELENGTHS, lake
from tests.helpers.refusals import refused

VALUES = np.arange(100, dtype=np.float32).reshape(10, 10)
LAKES = [box(0, 0, 10, 4), box(0, 6, 10, 4)]


@pytest.fixture
def series(run, tmp_path):
    def rows(maps, shapes=LAKES, names=("North", "South"), **parameters):
        zones = write_features(tmp_path / "zones.gpkg", shapes, depth=[3] * len(shapes), lake=names)
        output, inputs = tmp_path / "series.gpkg", list(map(str, maps))
        run("timeseries", INPUTS=inputs, ZONES=zones, OUTPUT=output, **parameters)
        return read_features(output)

    return rows


def test_each_zone_has_its_quartiles_and_valid_share_in_order_of_date(series, tmp_path):
    cloudy = 2 * VALUES
    cloudy[1:] = np.nan
    august = write_raster(tmp_path / "a_20240801.tif", cloudy)
    rows = series([august, write_raster(tmp_path / "b_2024-07-03.tif", VALUES)])
    names = ("zone", "date", "median", "spread", "valid_share", "pixels")
    assert [[row[name] for name in names] for row in rows] == [
        ["North", "2024-07-03", 19.5, 19.5, 1, 40],
        ["North", "2024-08-01", 9, 9, 0.25, 10],
        ["South", "2024-07-03", 79.5, 19.5, 1, 40],
        ["South", "2024-08-01", None, None, 0, 0],
    ]


def test_what_lies_beyond_the_map_is_not_valid_and_a_point_has_its_pixel(series, tmp_path):
    rows = series(
        [write_raster(tmp_path / "20240703.tif", VALUES)], [box(5, 0, 20, 2), point(3, 4)]
    )
    assert [(row["median"], row["valid_share"]) for row in rows] == [(12, 0.25), (43, 1)]


@pytest.mark.parametrize(
    ("west", "zone_west", "share"),
    [(265, -94, 1), (265, -87, 0.5), (175, -179, 1), (-95, 273, 0.5)],
)
def test_longitudes_past_180_do_not_change_the_valid_share(run, tmp_path, west, zone_west, share):
    transform, east = (west, 1, 0, 10, 0, -1), zone_west + 4
    raster = write_raster(tmp_path / "20240703.tif", VALUES, transform=transform, epsg=4326)
    shape = f"POLYGON (({zone_west} 2, {east} 2, {east} 4, {zone_west} 4, {zone_west} 2))"
    zones = write_features(tmp_path / "zones.gpkg", [shape], 4326, name=["sea"])
    run("timeseries", INPUTS=[str(raster)], ZONES=zones, OUTPUT=tmp_path / "series.gpkg")
    (row,) = read_features(tmp_path / "series.gpkg")
    assert (row["valid_share"], row["pixels"]) == (share, 8 * share)


@pytest.mark.parametrize(
    ("epsg", "west", "east", "columns"),
    [(3832, 28, 33, 5), (3857, -170, 170, 340), (3857, -180, 180, 360)],  # 3832 starts at 150° E
)
def test_a_projected_zone_is_not_torn_at_180(run, tmp_path, epsg, west, east, columns):
    globe = np.ones((2, 360), np.float32)
    raster = write_raster(
        tmp_path / "20240703.tif", globe, transform=(0, 1, 0, 2, 0, -1), epsg=4326
    )
    left, right = np.radians([west, east]) * 6378137
    shape = f"POLYGON (({left} 1e3, {right} 1e3, {right} 1e5, {left} 1e5, {left} 1e3))"
    zones = write_features(tmp_path / "zones.gpkg", [shape], epsg, name=["sea"])
    run("timeseries", INPUTS=[str(raster)], ZONES=zones, OUTPUT=tmp_path / "series.gpkg")
    (row,) = read_features(tmp_path / "series.gpkg")
    assert (row["pixels"], row["valid_share"]) == (columns, pytest.approx(1))
    request = timeseries.TimeSeriesRequest((Scene.of(raster),), FileTable.of(zones))
    ((_, cells),) = timeseries.time_series(request, Progress()).rows
    assert cells[-2] == columns


def test_many_zones_on_alternating_grids_each_get_their_own_quartiles(series, tmp_path):
    rng, maps, expected = np.random.default_rng(0), [], []
    boxes = rng.integers(1, 6, (40, 4)).tolist()
    for day in range(1, 5):
        values = rng.random((10, 10 + day % 2), np.float32)
        values[values < 0.2] = np.nan
        maps.append(write_raster(tmp_path / f"2024070{day}.tif", values))
        parts = [values[y : y + height, x : x + width] for x, y, width, height in boxes]
        expected.append(
            [np.nanpercentile(part, 25) if np.any(part > 0) else np.nan for part in parts]
        )
    rows = series(maps, [box(*each) for each in boxes], ["a"] * len(boxes))
    found = np.array([row["q25"] for row in rows], float)
    assert np.allclose(found, np.transpose(expected).ravel(), equal_nan=True)


def test_maps_may_differ_in_crs_and_bands_may_be_dates(series, tmp_path):
    halves = np.repeat([[1], [5]], 5, axis=0) * np.ones((2, 1, 10), np.float32) * [[[1]], [[2]]]
    bands = write_raster(tmp_path / "bands.tif", halves, ["chl 2024-05-01", "chl 2024-06"])
    gdal.Warp(
        str(other := tmp_path / "2024-07-01.tif"), str(bands), dstSRS="EPSG:4326", srcBands=[1]
    )
    rows = series([other, bands])
    assert [row["date"] for row in rows[:3]] == ["2024-05-01", "2024-06-01", "2024-07-01"]
    assert [row["median"] for row in rows] == [1, 2, 1, 5, 10, 5]


def test_a_huge_zone_is_thinned_evenly(series, tmp_path, monkeypatch):
    monkeypatch.setattr(timeseries, "MOST_VALUES", 5000)
    ramp = np.linspace(0, 1, 2400 * 1200, dtype=np.float32).reshape(2400, 1200)
    [row] = series(
        [write_raster(tmp_path / "20240703.tif", ramp)], [box(0, 0, 1200, 2400)], ["Sea"]
    )
    assert row["pixels"] == ramp.size
    assert [row["q25"], row["median"]] == pytest.approx([0.25, 0.5], abs=0.002)


def test_estimated_maps_bring_their_scenes_dates_to_the_plot(series, run, tmp_path):
    maps = []
    for name, day, chlorophyll in (("a", "2024-08-10", 60), ("b", "2024-05-02", 10)):
        values = lake(np.full((10, 10), chlorophyll)).T.astype(np.float32)
        scene = write_raster(tmp_path / f"{name}.tif", values, [f"rhos_{nm}" for nm in WAVELENGTHS])
        with gdal.ExceptionMgr(), gdal.Open(str(scene), gdal.GA_Update) as raster:
            raster.SetMetadataItem("time_coverage_start", f"{day}T10:30:00Z")
        maps.append(tmp_path / f"{name}_chl.tif")
        run("estimateraster", INPUT=scene, BUILT_IN="lakes", OUTPUT=maps[-1])
    report = tmp_path / "series.html"
    may, august, *_ = series(maps, names=["<b>$x^$</b>", "=1+1"], OUTPUT_REPORT=report)
    assert (may["date"], august["date"]) == ("2024-05-02", "2024-08-10")
    assert august["median"] > 3 * may["median"]
    text = report.read_text()
    assert "<img" in text and "&lt;b&gt;$x^$" in text and "mg/m³" in text


def test_bounds_among_the_maps_give_the_interval(series, tmp_path):
    def layer(name, values, day="20240703"):
        return write_raster(tmp_path / f"{name}_{day}.tif", values, [name])

    maps = [layer("upper", 3 * VALUES), layer("chl", VALUES), layer("lower", VALUES / 2)]
    report = tmp_path / "series.html"
    july, august, *_ = series([*maps, layer("chl", VALUES, "20240801")], OUTPUT_REPORT=report)
    assert (july["lower"], july["median"], july["upper"]) == (9.75, 19.5, 58.5)
    assert (august["lower"], august["median"]) == (None, 19.5) and "90%" in report.read_text()
    with refused("is the upper bound of a map"):
        series([maps[1], layer("upper", VALUES, "20240801")])


def test_water_that_is_not_applicable_has_no_median(series, run, tmp_path):
    pink = np.tile(np.float32([0.03, 0.004, 0.03])[:, None, None], (1, 10, 10))
    scene = write_raster(tmp_path / "pink.tif", pink, ["rhos_490", "rhos_560", "rhos_665"])
    output = tmp_path / "chl_20240703.tif"
    run("estimateraster", INPUT=scene, BUILT_IN="lakes", OUTPUT=output, SKIP_RANGE_CHECK=True)
    rows = series([output], OUTPUT_REPORT=tmp_path / "series.html")
    assert [(row["median"], row["valid_share"]) for row in rows] == [(None, 0)] * 2


@pytest.mark.parametrize(
    ("name", "values", "shapes", "message"),
    [
        ("chl", VALUES, LAKES, "chl does not say when it was taken"),
        ("20240703", np.stack([VALUES] * 2), LAKES, "has 2 bands"),
        ("20240703", VALUES, [box(50, 50, 2, 2)] * 2, "No zone has a valid pixel"),
    ],
)
def test_what_gives_no_series_says_why(series, tmp_path, name, values, shapes, message):
    with refused(message):
        series([write_raster(tmp_path / f"{name}.tif", values)], shapes)


def test_a_map_of_classes_is_refused(series, tmp_path):
    path = write_raster(tmp_path / "20240703.tif", VALUES.astype(np.uint8))
    with gdal.ExceptionMgr(), gdal.Open(str(path), gdal.GA_Update) as raster:
        raster.GetRasterBand(1).SetCategoryNames(["water", "land"])
    with refused("map of classes"):
        series([path])
