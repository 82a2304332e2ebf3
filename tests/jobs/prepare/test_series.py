import shutil
from datetime import date

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.errors import Cancelled, InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from qsvm_qgis.geo.series import writer
from qsvm_qgis.geo.series.mosaic import Frame
from qsvm_qgis.geo.stacking.downloads import Reading
from qsvm_qgis.geo.stacking.reader import OPEN_FILES
from qsvm_qgis.jobs.prepare.series import StackDatesRequest, stack_dates
from qsvm_qgis.jobs.prepare.stack import StackRequest, stack
from tests.helpers.files import NORTH, WEST, read_raster, write_raster

CLEAR, CLOUD = 4, 9


@pytest.fixture
def stacked(tmp_path):
    """Returns each band's scaled values by its name, with NaN for nodata, and the log."""

    @gdal_errors()
    def run(*paths, **options):
        log, output = [], tmp_path / "out" / "series.tif"
        output.parent.mkdir(exist_ok=True)
        request = StackDatesRequest(tuple(RasterSource(str(path)) for path in paths), **options)
        stack_dates(request, output, Progress(info=log.append, warn=log.append))
        raster, planes = Raster(RasterSource(str(output))), {}
        for band in raster.bands:
            values, valid = raster.read(raster.grid.window, [band.number])
            planes[band.name] = np.where(valid, values, np.nan).reshape(raster.grid.height, -1)
        return planes, "\n".join(log)

    return run


@pytest.fixture
def scene(tmp_path):
    """Red and near infrared, with a scene classification that has cloud in some columns."""

    def write(day, red, nir=4000, cloud=slice(0), shape=(4, 8), tile="", **options):
        values = np.empty((3, *shape), np.uint16)
        values[0], values[1], values[2] = red, nir, CLEAR
        values[:2, :, cloud], values[2, :, cloud] = 9000, CLOUD
        path = tmp_path / f"scene{tile}_{day}.tif"
        return write_raster(path, values, ["red", "nir", "SCL"], nodata=0, **options)

    return write


def test_periods_are_medians_and_gaps_are_filled_in_time(stacked, scene):
    january = [scene(f"2023-01-{day}", red) for day, red in (("05", 100), (15, 200), (25, 900))]
    march, april = scene("2023-03-09", 800, cloud=slice(4)), scene("2023-04-30", 800)
    planes, log = stacked(april, *january, march)
    assert list(planes)[:3] == ["red Jan", "nir Jan", "red Feb"]
    reds = np.array([plane[0] for name, plane in planes.items() if name.startswith("red")])
    assert reds[:, 0].tolist() == [200, 400, 600, 800]
    assert reds[:, 7].tolist() == [200, 500, 800, 800]
    assert "Filled 37.5%" in log and "Feb (100%)" in log


def test_a_pixel_that_is_never_seen_stays_nodata(stacked, scene):
    scenes = scene("2023-01-05", 100, cloud=slice(4)), scene("2023-02-05", 300, cloud=slice(2))
    planes, log = stacked(*scenes)
    np.testing.assert_equal(planes["red Jan"][0], [np.nan, np.nan, 300, 300, 100, 100, 100, 100])
    assert "8 pixels (25.0%) are never seen" in log
    assert stacked(*scenes, reading=Reading("keep"))[0]["red Jan"][0, 0] == 9000


def test_one_composite_of_all_has_plain_names_and_indices(stacked, scene):
    scenes = scene("2023-01-05", 1000), scene("2024-02-05", 3000, cloud=slice(4))
    planes, _ = stacked(*scenes, period="all", indices=("NDVI",))
    assert list(planes) == ["red", "nir", "NDVI"]
    assert planes["NDVI"][0, [0, 7]] == pytest.approx([3 / 5, 2 / 6], abs=1e-4)


def test_start_and_end_fix_the_periods(stacked, scene):
    scenes = scene("2023-01-05", 100), scene("2023-04-05", 400)
    planes, _ = stacked(*scenes, start="2023-03-01", end="2023-05-31")
    assert {name: plane[0, 0] for name, plane in planes.items() if "red" in name} == {
        f"red {month}": 400 for month in ("Mar", "Apr", "May")
    }
    with pytest.raises(InputError, match="No scene lies between"):
        stacked(*scenes, start="2024-01-01")


def test_neighbouring_tiles_are_mosaicked(stacked, scene):
    east = {"tile": "_east", "transform": (WEST + 60, 10, 0, NORTH + 10, 0, -10)}
    tiles = [scene("2023-01-05", 100), scene("2023-01-05", 100, **east)]
    tiles += [scene("2023-02-05", 200), scene("2023-02-08", 400, **east)]
    planes, _ = stacked(*tiles)
    assert planes["red Jan"].shape == (5, 14)
    assert planes["red Jan"][2].tolist() == [100] * 14
    assert planes["red Feb"][2].tolist() == [200] * 6 + [300] * 2 + [400] * 6
    assert np.isnan(planes["red Feb"][0, :6]).all()
    frame = Frame(extent=(WEST + 40, NORTH - 20, WEST + 100, NORTH))
    assert np.array_equal(stacked(*tiles, frame=frame)[0]["red Feb"], planes["red Feb"][1:3, 4:10])


def test_a_tile_of_the_next_utm_zone_is_reprojected(stacked, scene, tmp_path):
    other = scene("2023-02-05", 200, shape=(30, 30), transform=(WEST + 200, 10, 0, NORTH, 0, -10))
    with gdal_errors():
        gdal.Warp(str(tmp_path / "zone_2023-02-05.tif"), str(other), dstSRS="EPSG:32634").Close()
    planes, _ = stacked(scene("2023-01-05", 100, shape=(30, 30)), tmp_path / "zone_2023-02-05.tif")
    middle = planes["red Feb"][len(planes["red Feb"]) // 2]
    assert middle[[5, 25, 45]].tolist() == [100, 200, 200]


def test_a_raster_with_dated_bands_is_a_series(stacked, tmp_path):
    values = np.array([0.2, np.nan, 0.6], np.float32).repeat(6).reshape(3, 2, 3)
    names = ["NDVI 2022-12-02", "NDVI 2023-01-04T10:00:08", "NDVI 2023-02-27"]
    planes, _ = stacked(write_raster(tmp_path / "ndvi.tif", values, names), indices=("NDVI",))
    assert {name: plane[0, 0] for name, plane in planes.items()} == pytest.approx(
        {"NDVI Dec": 0.2, "NDVI Jan": 0.4, "NDVI Feb": 0.6}
    )


def test_dates_may_differ_in_band_order_and_scaling(stacked, tmp_path):
    values = np.array([1000, 3000, 7], np.uint16).repeat(4).reshape(3, 2, 2)
    first = write_raster(tmp_path / "a_20230105.tif", values, ["red", "nir", "blue"], scale=1e-4)
    second = write_raster(
        tmp_path / "a_20230205.tif", values[1::-1] + 1000, ["nir", "red"], scale=1e-4, offset=-0.1
    )
    planes, log = stacked(first, second)
    assert [plane[0, 0] for plane in planes.values()] == pytest.approx([0.1, 0.3, 0.1, 0.3])
    assert "Leaving out blue" in log


def test_terrain_comes_once_after_the_periods(stacked, scene, tmp_path):
    heights = np.tile(np.arange(8, dtype=np.float32) * 10, (4, 1))
    dem = RasterSource(str(write_raster(tmp_path / "heights.tif", heights)))
    planes, _ = stacked(scene("2023-01-05", 100), scene("2023-02-05", 200), dem=dem)
    assert list(planes)[3:] == ["nir Feb", "elevation", "slope"]
    assert planes["slope"] == pytest.approx(45, abs=0.1)


def test_stacks_that_each_have_the_terrain_give_it_once(stacked, scene, tmp_path):
    dem = RasterSource(str(write_raster(tmp_path / "h.tif", np.full((4, 20), 50, np.float32))))
    east = {"transform": (WEST + 80, 10, 0, NORTH, 0, -10)}
    scenes = scene("2023-01-05", 100), scene("2023-02-05", 200), scene("2023-02-08", 200, **east)
    stacks = [tmp_path / f"stack{number}.tif" for number in range(3)]
    for source, path in zip(scenes, stacks, strict=True):
        stack(StackRequest((RasterSource(str(source)),), dem=dem), path, Progress())
    planes, _ = stacked(*stacks)
    assert list(planes)[3:] == ["nir Feb", "elevation", "slope"]
    assert planes["elevation"][0].tolist() == [50] * 16


def test_tiles_of_one_unnamed_band_are_mosaicked(stacked, tmp_path):
    ones, beside = np.ones((2, 2), np.float32), (WEST + 20, 10, 0, NORTH, 0, -10)
    west = write_raster(tmp_path / "west_2023-01-05.tif", ones)
    east = write_raster(tmp_path / "east_2023-01-05.tif", 2 * ones, transform=beside)
    assert stacked(west, east)[0]["value Jan"][0].tolist() == [1, 1, 2, 2]


def test_a_passing_change_beside_a_cloud_stays(stacked, scene):
    shape = (20, 200)
    flooded = scene("2023-02-05", 2500, 500, cloud=slice(20), shape=shape)
    green = [scene(day, 500, shape=shape) for day in ("2023-01-05", "2023-03-05")]
    assert stacked(flooded, *green)[0]["red Feb"][0].tolist() == [500] * 20 + [2500] * 180


@pytest.mark.parametrize("options", [(), ("TILED=YES",)])
def test_windows_leave_no_seam(stacked, scene, monkeypatch, options):
    rng, shape = np.random.default_rng(0), (70, 600)
    scenes = [
        scene(
            date(2023, 1 + n // 2, 1 + n),
            rng.integers(1, 3000, shape) + 900 * (n == 2),
            4000,
            cloud,
            shape,
            options=options,
        )
        for n, cloud in enumerate([slice(0), slice(500, 510), slice(200, 250), slice(0), slice(0)])
    ]
    whole, log = stacked(*scenes)
    monkeypatch.setattr(writer, "MEMORY_BYTES", 1)
    np.testing.assert_equal(stacked(*scenes), (whole, log))


def test_what_cannot_be_a_series_is_refused(stacked, scene, tmp_path):
    first, ones = scene("2023-01-05", 100), np.ones((2, 4, 8), np.uint16)
    for others, message in (
        ([write_raster(tmp_path / "undated.tif", ones, ["red", "nir"])], "No date .* file's name"),
        ([write_raster(tmp_path / "s1_2023-02-01.tif", ones, ["VV", "VH"])], "same bands"),
        ([scene("2023-02-05", 100, epsg=None)], "no CRS"),
    ):
        with pytest.raises(InputError, match=message):
            stacked(first, *others)
    with pytest.raises(InputError, match="longer PERIOD"):
        stacked(first, period="ten-days", start="1923-01-01")
    with pytest.raises(InputError, match="No pixel is clear"):
        stacked(scene("2023-03-05", 100, cloud=slice(None)))
    assert not list((tmp_path / "out").iterdir())


def test_cancelling_writes_nothing(scene, tmp_path):
    request = StackDatesRequest((RasterSource(str(scene("2023-01-05", 100))),))
    shown = [0.0]
    with pytest.raises(Cancelled):
        stack_dates(request, tmp_path / "s.tif", Progress(shown.append, lambda: shown[-1] > 0.04))
    assert [path.name for path in tmp_path.iterdir()] == ["scene_2023-01-05.tif"]


def sentinel(folder, day, red, nir, dtype=np.uint16, cloud=CLEAR, **more):
    values = np.array([red, nir, cloud], dtype).repeat(4).reshape(3, 2, 2)
    return write_raster(folder / f"s_{day}.tif", values, ["B4", "B8", "SCL"], **more)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ((1300, 3900), r"unit of the bands of s_2022-02-15\.tif|bands of s_2022-02-15\.tif is unk"),
        ((0.03, 0.29, np.float32), r"s_2021-12-15\.tif holds digital numbers"),
    ],
)
def test_dates_in_other_units_are_refused(stacked, tmp_path, later, message):
    scenes = sentinel(tmp_path, "2021-12-15", 300, 2900), sentinel(tmp_path, "2022-02-15", *later)
    with pytest.raises(InputError, match=message):
        stacked(*scenes)


def test_a_date_that_is_all_cloud_need_not_show_its_unit(stacked, tmp_path):
    overcast = sentinel(tmp_path, "2023-01-15", 7000, 7000, cloud=CLOUD)
    planes, _ = stacked(overcast, sentinel(tmp_path, "2023-02-15", 300, 2900), indices=("NDVI",))
    assert planes["NDVI Jan"] == pytest.approx(26 / 32, abs=1e-3)


def test_an_index_in_two_units_is_refused_and_rainfall_is_not(stacked, tmp_path):
    def dates(name, *values):
        planes = (np.full((2, 2), value, np.float32) for value in values)
        return [
            write_raster(tmp_path / f"{name}_2023-0{n}-01.tif", p) for n, p in enumerate(planes, 1)
        ]

    with pytest.raises(InputError, match="holds digital numbers"):
        stacked(*dates("ndvi", 0.6, 6000))
    assert stacked(*dates("rain", 0.6, 250))[0]["rain Feb"][0, 0] == 250


def test_the_top_of_the_atmosphere_does_not_join_the_surface(stacked, tmp_path):
    values = np.float32([0.03, 0.3]).repeat(4).reshape(2, 2, 2)
    scenes = [
        write_raster(tmp_path / f"{day}.tif", values, [f"{kind}_665", f"{kind}_842"])
        for day, kind in (("2023-01-05", "rhos"), ("2023-02-05", "rhot"))
    ]
    with pytest.raises(InputError, match="one quantity"):
        stacked(*scenes)


@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_height_that_has_dates_is_a_series(stacked, tmp_path, in_one_file):
    days, planes = ("2023-01-05", "2023-02-05"), np.float32([3, 5]).repeat(4).reshape(2, 2, 2)
    names = [f"canopy_height_{day}" for day in days]
    if in_one_file:
        files = [write_raster(tmp_path / "heights.tif", planes, names)]
    else:
        files = [write_raster(tmp_path / f"{n}.tif", p) for n, p in zip(names, planes, strict=True)]
    found = {name: plane[0, 0] for name, plane in stacked(*files)[0].items()}
    assert found == {"canopy_height Jan": 3, "canopy_height Feb": 5}


@pytest.mark.parametrize("period", ["month", "all"])
def test_an_earlier_series_among_its_scenes_is_left_out(stacked, scene, tmp_path, period):
    scenes = scene("2023-01-05", 100), scene("2023-03-05", 900)
    stacked(*scenes, period=period)
    earlier = (tmp_path / "out" / "series.tif").rename(tmp_path / "earlier.tif")
    planes, log = stacked(*scenes, earlier, scene("2023-02-05", 200))
    assert planes["red Feb"][0, 0] == 200 and "Leaving out earlier.tif" in log
    assert stacked(earlier, period="quarter")[0]["red Q1"][0, 0] == 500


def test_a_composite_takes_more_input_bands_than_a_series_may_have(stacked, tmp_path):
    days = [date.fromordinal(738_000 + day) for day in range(1260)]
    names = [f"{band} {day}" for day in days for band in ("VV", "VH")]
    values = np.arange(1, 2521, dtype=np.float32).reshape(-1, 1, 1)
    halves = slice(1260), slice(1260, None)
    files = [write_raster(tmp_path / f"{h.stop}.tif", values[h], names[h]) for h in halves]
    assert stacked(*files, period="all")[0] == {"VV": 1260, "VH": 1261}


@pytest.mark.parametrize("day", ["", "_2024-06-15"])
def test_stack_bands_makes_a_mosaic_of_neighbouring_tiles(tmp_path, day):
    values = np.random.default_rng(0).normal(size=(4, 10, 30)).astype(np.float32)
    names, sources = [f"Tessera_Band_{number}" for number in range(4)], []
    for number, tile in enumerate(np.split(values, 3, axis=2)):
        at = (WEST + 100 * number, 10, 0, NORTH, 0, -10)
        path = write_raster(tmp_path / f"grid_{'abc'[number]}{day}.tif", tile, names, transform=at)
        sources.append(RasterSource(str(path)))
    stack(StackRequest(tuple(sources)), tmp_path / "mosaic.tif", Progress())
    assert np.array_equal(read_raster(tmp_path / "mosaic.tif"), values)
    with gdal_errors():
        bands = Raster(RasterSource(str(tmp_path / "mosaic.tif"))).bands
    assert [(b.name, b.date, b.is_composite) for b in bands] == [(n, day[1:], False) for n in names]


@pytest.mark.parametrize("wests", [(179.6, -180), (179.6, 180), (-90.4, 270), (359.6, 0)])
def test_tiles_meet_at_either_longitude(stacked, scene, wests):
    tiles = [
        scene("2023-01-05", red, shape=(4, 4), tile=f"_{name}", epsg=4326, transform=at)
        for name, red, west in zip("ab", (100, 200), wests, strict=True)
        for at in [(west, 0.1, 0, -17, 0, -0.1)]
    ]
    assert stacked(*tiles)[0]["red Jan"].tolist() == [[100] * 4 + [200] * 4] * 4
    part = Frame(extent=(wests[0] + 0.2, -17.4, wests[0] + 0.6, -17))
    assert stacked(*tiles, frame=part)[0]["red Jan"][0].tolist() == [100, 100, 200, 200]


def test_global_grids_from_0_and_from_minus_180_make_one_series(stacked, scene):
    red = np.arange(1, 9) * 100
    dates = [
        scene(day, np.roll(red, shift), epsg=4326, transform=(west, 45, 0, 90, 0, -45))
        for day, west, shift in (("2023-01-05", -180, 0), ("2023-02-05", 0, 4))
    ]
    planes, _ = stacked(*dates)
    assert planes["red Jan"][0].tolist() == planes["red Feb"][0].tolist() == red.tolist()


@pytest.mark.parametrize(
    ("crs", "unit", "metres"),
    [
        ("EPSG:32633+6360", "", 1200 / 3937),
        ("EPSG:32633+8228", "", 0.3048),
        ("EPSG:32633+5773", "", 1),
        ("EPSG:32633", "ftUS", 1200 / 3937),
        ("EPSG:32633", "cm", 0.01),
        ("EPSG:32633", "Meters", 1),
    ],
)
def test_heights_are_converted_from_the_unit_of_the_band_or_the_crs(
    stacked, scene, tmp_path, crs, unit, metres
):
    heights = np.tile(1000 + np.arange(8) * 10, (4, 1)) / metres
    plain, dem = write_raster(tmp_path / "h.tif", heights), str(tmp_path / "h.vrt")
    with gdal_errors(), gdal.Translate(dem, str(plain), outputSRS=crs) as file:
        file.GetRasterBand(1).SetUnitType(unit)
    planes, _ = stacked(scene("2023-01-05", 100), dem=RasterSource(dem))
    assert planes["elevation"][0] == pytest.approx(1000 + np.arange(8) * 10, abs=1e-3)
    assert planes["slope"] == pytest.approx(45, abs=0.1)


def test_a_flood_beside_cloud_stays_and_its_month_is_marked_as_cloudy(stacked, scene, tmp_path):
    size = {"shape": (10, 210)}
    flood = scene("2023-02-05", 900, nir=300, cloud=slice(10), **size)
    planes, _ = stacked(scene("2023-01-05", 400, **size), flood, scene("2023-04-05", 400, **size))
    assert (planes["nir Feb"][:, 10:] == 300).all()
    with gdal_errors():
        bands = Raster(RasterSource(str(tmp_path / "out" / "series.tif"))).bands
    # Of February's 2,100 m, 100 are cloud and 500 more are near it. March has no date.
    assert [band.clear_share for band in bands[::2]] == pytest.approx([1, 15 / 21, 0, 1], abs=0.01)


def test_undated_scenes_of_one_place_make_no_composite(stacked, scene):
    with pytest.raises(InputError, match="No date was found"):
        stacked(scene("june", 100), scene("july", 300), period="all")
    east = scene("east", 300, transform=(WEST + 80, 10, 0, NORTH, 0, -10))
    planes, _ = stacked(scene("west", 100), east, period="all")
    assert planes["red"][0, [0, 15]].tolist() == [100, 300]


def test_an_index_that_is_negative_on_one_date_keeps_its_integers(stacked, tmp_path):
    dates = [
        write_raster(tmp_path / f"ndvi_{day}.tif", np.int16([[low, low + 200]] * 2))
        for day, low in (("2023-01-05", -400), ("2023-03-05", 2000))
    ]
    planes, _ = stacked(*dates, frame=Frame(resolution=20))
    assert [plane.item() for plane in planes.values()] == [-300, 900, 2100]
    assert read_raster(tmp_path / "out" / "series.tif").dtype == np.int16


def test_a_folder_of_archives_is_a_series(stacked, tmp_path):
    for day, red in (("20230105", 1300), ("20230205", 1500)):
        (tmp_path / day).mkdir()
        write_raster(tmp_path / day / f"T33UUP_{day}T100031_B04.tif", np.uint16([[red]]))
        shutil.make_archive(tmp_path / "downloads" / day, "zip", tmp_path / day)
    planes, _ = stacked(tmp_path / "downloads")
    assert [plane.item() for plane in planes.values()] == pytest.approx([0.03, 0.05])


def test_a_series_may_have_more_files_than_stay_open(stacked, tmp_path):
    files = [
        write_raster(tmp_path / f"rain_{date.fromordinal(738_000 + n)}.tif", np.float32([[n]]))
        for n in range(OPEN_FILES + 1)
    ]
    assert stacked(*files, period="all")[0] == {"rain": OPEN_FILES / 2}


def test_a_dem_without_a_crs_is_in_the_units_of_its_grid(stacked, scene, tmp_path):
    heights = np.tile(np.arange(8, dtype=np.float32) * 10, (4, 1))
    dem = RasterSource(str(write_raster(tmp_path / "heights.tif", heights, epsg=None)))
    planes, _ = stacked(scene("2023-01-05", 100, epsg=None), dem=dem)
    assert planes["slope"] == pytest.approx(45, abs=0.1)
