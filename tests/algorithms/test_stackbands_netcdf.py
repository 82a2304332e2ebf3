import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from osgeo import osr

from tests.helpers.downloads import (
    packed_rrs,
    stacked,
    swath_positions,
    write_level_2,
    write_level_3,
    write_netcdf,
)
from tests.helpers.files import reference_system
from tests.helpers.refusals import refused

RRS = np.arange(12).reshape(3, 4) * 0.001 - 0.001
RRS[1, 1] = np.nan
GRID = ["lat", "lon"]
SWATH_RRS = np.arange(1200).reshape(40, 30) * 1e-5
CLEAR = np.zeros((40, 30))


@pytest.fixture(autouse=True)
def _osr_raises():
    with osr.ExceptionMgr():
        yield


def values_at(layer, grid, longitude, latitude):
    system = osr.SpatialReference(grid.crs)
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    points = np.column_stack([longitude.ravel(), latitude.ravel()]).tolist()
    points = osr.CoordinateTransformation(reference_system(4326), system).TransformPoints(points)
    columns, rows = grid.to_pixel(*np.array(points).T[:2])
    return layer[rows.astype(int), columns.astype(int)].reshape(longitude.shape)


@pytest.mark.parametrize("north_first", [True, False])
def test_a_level_3_grid_gives_its_reflectances_north_up(stack, tmp_path, north_first):
    order = slice(None, None, 1 if north_first else -1)
    rrs = packed_rrs(GRID, RRS[order])
    latitudes = (40.25, 40.15, 40.05)[order]
    path = write_level_3(
        tmp_path / "day.nc", latitudes, Rrs_555=rrs, Rrs_443=rrs, Rrs_443_bias=rrs, chlor_a=rrs
    )
    layers, raster, log = stack(path)
    assert [(b.name, b.wavelength) for b in raster.bands] == [("Rrs_443", 443), ("Rrs_555", 555)]
    assert_allclose(layers["Rrs_443"], RRS, atol=1e-7)
    assert_allclose(raster.grid.transform, (-70, 0.1, 0, 40.3, 0, -0.1), atol=1e-4)
    assert "WGS 84" in raster.grid.crs and "chlor_a" in log


def test_level_3_files_of_one_variable_each_are_joined(stack, tmp_path):
    paths = [
        write_level_3(
            tmp_path / f"AQUA.20240703.L3m.DAY.{name}.4km.nc", **{name: packed_rrs(GRID, RRS * k)}
        )
        for k, name in enumerate(["sst", "Rrs_555", "Rrs_443"])
    ]
    layers, *_ = stack(*paths)
    assert list(layers) == ["Rrs_443", "Rrs_555", "sst"]
    assert_allclose(layers["Rrs_443"], 2 * RRS, atol=1e-7)


def test_a_level_3_spectrum_becomes_a_band_a_wavelength(stack, tmp_path):
    path = write_level_3(
        tmp_path / "pace.nc",
        wavelength=(["wavelength"], np.float32([442.5, 555]), {}),
        Rrs=packed_rrs([*GRID, "wavelength"], np.dstack([RRS, 2 * RRS])),
    )
    layers, raster, _ = stack(path)
    assert [band.wavelength for band in raster.bands] == [442.5, 555]
    assert_allclose(layers["Rrs_555"], 2 * RRS, atol=1e-7)
    assert_allclose(raster.grid.transform, (-70, 0.1, 0, 40.3, 0, -0.1), atol=1e-4)


def test_variables_are_chosen_by_name_or_as_layers(stack, tmp_path):
    rrs = packed_rrs(GRID, RRS)
    path = write_level_3(tmp_path / "day.nc", Rrs_443=rrs, chlor_a=rrs)
    assert list(stack(path, VARIABLES="CHLOR_A")[0]) == ["chlor_a"]
    assert list(stack(f'NETCDF:"{path}":chlor_a')[0]) == ["chlor_a"]
    with refused(r"no variable sst\. It has Rrs_443, chlor_a"):
        stack(path, VARIABLES="Rrs_443,sst")


@pytest.mark.parametrize(("longitude", "latitude"), [(-70, 40), (179.9, -20), (10, 84)])
def test_a_swaths_pixels_land_where_they_were_seen(stack, tmp_path, longitude, latitude):
    east, north = swath_positions(longitude=longitude, latitude=latitude)
    path = write_level_2(
        tmp_path / "L2.nc", east, north, CLEAR, Rrs_555=SWATH_RRS, Rrs_443=SWATH_RRS
    )
    layers, raster, _ = stack(path)
    assert [(b.name, b.wavelength) for b in raster.bands] == [("Rrs_443", 443), ("Rrs_555", 555)]
    found = values_at(layers["Rrs_443"], raster.grid, east, north)
    line, pixel = np.divmod(np.round(found / 1e-5), 30)
    assert np.abs(np.array([line, pixel]) - np.mgrid[:40, :30]).max() <= 1
    assert np.isclose(found, SWATH_RRS, atol=1e-7).mean() > 0.8
    assert np.isfinite(layers["Rrs_443"]).sum() == pytest.approx(1200, rel=0.08)


@pytest.mark.parametrize(
    ("flags", "kept"),
    [("", [0, 0, 1, 1]), ("coastz, LAND", [0, 1, 0, 1]), ("NONE", [1, 1, 1, 1])],
)
def test_flags_are_masked_by_their_meanings(stack, tmp_path, flags, kept):
    east, north = swath_positions()
    land_cloud_coast_spare = np.repeat([2, 512, 16, -(2**31)], 10)[:, None] + CLEAR
    path = write_level_2(tmp_path / "L2.nc", east, north, land_cloud_coast_spare, Rrs_443=SWATH_RRS)
    layers, raster, _ = stack(path, FLAGS=flags)
    found = values_at(layers["Rrs_443"], raster.grid, east, north)
    assert np.isfinite(found[5::10, 15]).tolist() == kept


def test_lines_without_navigation_and_fill_values_stay_empty(stack, tmp_path):
    east, north = swath_positions()
    lost, rrs = north.copy(), SWATH_RRS.copy()
    lost[10:15], rrs[25:30] = -999, np.nan
    layers, raster, _ = stack(write_level_2(tmp_path / "L2.nc", east, lost, CLEAR, Rrs_443=rrs))
    found = values_at(layers["Rrs_443"], raster.grid, east, north)
    assert np.isfinite(found[[5, 12, 20, 27], 15]).tolist() == [True, False, True, False]


def test_overlapping_scans_leave_no_holes(stack, tmp_path):
    scans = np.arange(48).reshape(-1, 4) - np.arange(12)[:, None]  # each repeats a line
    east, north = (axis[scans.ravel()] for axis in swath_positions())
    path = write_level_2(tmp_path / "L2.nc", east, north, east * 0, Rrs_443=east * 0)
    layers, raster, _ = stack(path)
    inner = (axis[2:34, 2:-2] for axis in swath_positions())
    assert np.isfinite(values_at(layers["Rrs_443"], raster.grid, *inner)).all()


def test_a_swath_of_spectra_becomes_a_band_a_wavelength(stack, tmp_path):
    spectra = np.dstack([CLEAR + 0.004, CLEAR + 0.002])
    path = write_level_2(tmp_path / "L2.nc", *swath_positions(), CLEAR, [443, 555], Rrs=spectra)
    layers, *_ = stack(path)
    assert list(layers) == ["Rrs_443", "Rrs_555"]
    assert np.nanmean(layers["Rrs_555"]) == pytest.approx(0.002, rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "copies", "parameters", "message"),
    [
        (0, 1, {"FLAGS": "CLOUD"}, "no flag CLOUD. Its flags are ATMFAIL"),
        (512, 1, {}, "Every pixel .* CLDICE"),
        (0, 2, {}, "one file at a time"),
    ],
)
def test_an_unusable_swath_is_explained(stack, tmp_path, flags, copies, parameters, message):
    paths = [
        write_level_2(tmp_path / f"{copy}.nc", *swath_positions(), CLEAR + flags, Rrs_443=SWATH_RRS)
        for copy in range(copies)
    ]
    with refused(message):
        stack(*paths, **parameters)
    assert sorted(tmp_path.iterdir()) == paths


def test_a_broken_download_is_named(stack, tmp_path):
    (tmp_path / "L2.nc").write_text("<html>Please log in</html>")
    with refused(r"Cannot open the NetCDF file .*L2\.nc"):
        stack(tmp_path / "L2.nc")


def flag_variable(axes, values, meanings, dtype=np.uint32):
    masks = (1 << np.arange(len(meanings.split()), dtype=np.uint64)).astype(dtype)
    return axes, values.astype(dtype), {"flag_meanings": meanings, "flag_masks": masks}


def kept_stripes(layers, raster):
    """Whether each of the swath's four stripes of ten lines has data."""
    found = values_at(next(iter(layers.values())), raster.grid, *swath_positions())
    return np.isfinite(found[5::10, 15]).tolist()


@pytest.mark.parametrize("form", ["folder", "zip", "one band"])
def test_an_olci_download_is_masked_but_for_its_lakes(tmp_path, form):
    folder, axes = tmp_path / "S3A_OL_2_WFR____20240601T100000_0179.SEN3", ["rows", "columns"]
    folder.mkdir()
    east, north = (np.int32(1e6 * axis) for axis in swath_positions())
    sea_land_lake_cloud = np.repeat([1, 2, 2 | 4, 1 | 8], 10)[:, None] + CLEAR
    packed = (axes, np.uint16(CLEAR + 300), {"scale_factor": 1e-3, "add_offset": -0.2})
    millionths, meanings = {"scale_factor": 1e-6}, "WATER LAND INLAND_WATER CLOUD"
    positions = {"longitude": (axes, east, millionths), "latitude": (axes, north, millionths)}
    for name, variables in {
        "Oa08_reflectance": {"Oa08_reflectance": packed, "Oa08_reflectance_err": packed},
        "Oa03_reflectance": {"Oa03_reflectance": packed},
        "chl_nn": {"CHL_NN": packed},
        "tie_geometries": {"SZA": (["tie_rows", "tie_columns"], np.ones((2, 2)), {})},
        "wqsf": {"WQSF": flag_variable(axes, sea_land_lake_cloud, meanings, np.uint64)},
        "geo_coordinates": positions,
    }.items():  # fmt: skip
        write_netcdf(folder / f"{name}.nc", variables)
    picked = folder / "Oa03_reflectance.nc" if form == "one band" else folder
    if form == "zip":
        picked = shutil.make_archive(tmp_path / "download", "zip", tmp_path, folder.name)
    layers, raster, _ = stacked(tmp_path, [picked])
    expected = [(442.5, "2024-06-01"), (665, "2024-06-01")][: 1 if form == "one band" else 2]
    assert [(band.wavelength, band.date) for band in raster.bands] == expected
    assert np.nanmax(layers["Oa03_reflectance"]) == pytest.approx(0.1)
    assert kept_stripes(layers, raster) == [1, 0, 1, 0]
    assert kept_stripes(*stacked(tmp_path, [picked], clouds="keep")[:2]) == [1, 0, 1, 1]


def write_c2rcc(path, stripes, **place):
    axes, flags = ["y", "x"], np.repeat(stripes, 10)[:, None] + CLEAR
    east, north = swath_positions()
    spectra = {
        f"{quantity}_{number}": (
            axes,
            np.float32(CLEAR + 0.01),
            {"wavelength": nm, "bandwidth": 10.0},
        )
        for quantity in ("rtoa", "rhow", "rhown", "unc_rhow")
        for number, nm in ((12, 753.75), (3, 442.5))
    }
    place = place or {"lon": (axes, east, {}), "lat": (axes, north, {})}
    flags = {"c2rcc_flags": flag_variable(axes, flags, "Rtosa_OOS Cloud_risk Valid_PE")}
    return write_netcdf(path, spectra | place | flags)


def test_c2rcc_has_wavelengths_and_only_its_valid_pixels(tmp_path):
    layers, raster, _ = stacked(tmp_path, [write_c2rcc(tmp_path / "a.nc", [4, 0, 6, 5])])
    assert [(b.name, b.wavelength, b.width) for b in raster.bands] == [
        ("rhow_3", 442.5, 10), ("rhow_12", 753.75, 10),
    ]  # fmt: skip
    assert kept_stripes(layers, raster) == [1, 0, 0, 1]
    layers, raster, log = stacked(tmp_path, [write_c2rcc(tmp_path / "b.nc", [6, 0, 6, 0])])
    assert kept_stripes(layers, raster) == [1, 0, 1, 0] and "possibly cloudy" in log


def test_snaps_own_map_grid_is_kept(tmp_path):
    matrix = "20.0,0.0,0.0,-20.0,399960.0,5700000.0"
    crs = (
        [],
        np.zeros((), np.int32),
        {"wkt": reference_system(32631).ExportToWkt(), "i2m": matrix},
    )
    layers, raster, _ = stacked(tmp_path, [write_c2rcc(tmp_path / "a.nc", [0, 4, 4, 4], crs=crs)])
    assert raster.grid.transform == (399960, 20, 0, 5700000, 0, -20) and "31N" in raster.grid.crs
    assert np.isfinite(layers["rhow_3"][5::10, 0]).tolist() == [0, 1, 1, 1]


def test_acolite_keeps_its_grid_and_is_masked_by_its_unnamed_flags(tmp_path):
    axes, on_grid = ["y", "x"], {"grid_mapping": "crs"}
    flags = np.int32([[1, 2, 64, 0], [0] * 4, [0] * 4])
    mapping = {
        "crs_wkt": reference_system(32631).ExportToWkt(),
        "grid_mapping_name": "transverse_mercator",
    }
    variables = {
        "crs": ([], np.zeros(()), mapping),
        "x": (["x"], 400_005 + 10.0 * np.arange(4), {"standard_name": "projection_x_coordinate"}),
        "y": (["y"], 5_699_995 - 10.0 * np.arange(3), {"standard_name": "projection_y_coordinate"}),
        **dict.fromkeys(("lon", "lat", "rhot_492", "rhos_492"), (axes, flags + 1.0, on_grid)),
        "l2_flags": (axes, flags, on_grid),
    }  # fmt: skip
    path = write_netcdf(tmp_path / "S2A_MSI_2024_06_01_10_56_21_L2W.nc", variables)
    layers, raster, _ = stacked(tmp_path, [path])
    assert [(b.name, b.width, b.date) for b in raster.bands] == [("rhos_492", 65, "2024-06-01")]
    assert raster.grid.transform == (400_000, 10, 0, 5_700_000, 0, -10)
    assert np.isnan(layers["rhos_492"]).ravel().nonzero()[0].tolist() == [0, 1]
    assert np.isnan(stacked(tmp_path, [path], clouds="keep")[0]["rhos_492"]).sum() == 1
