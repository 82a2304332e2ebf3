import numpy as np
import pytest

from tests.helpers import downloads
from tests.helpers.files import NORTH, WEST, box, read_raster, write_features, write_raster
from tests.helpers.refusals import refused

# Two crops that only the season tells apart, in the left and the right half.
NDVI = {"04": (0.8, 0.2), "05": (0.8, 0.4), "06": (0.4, 0.8), "07": (0.2, 0.8)}


def cloudy_series(path, year, share=0.3):
    rng = np.random.default_rng(year)
    values = np.repeat(list(NDVI.values()), 15, axis=1)[:, None] + rng.normal(0, 0.02, (4, 30, 30))
    values[0, rng.random((30, 30)) < share] = values[2, rng.random((30, 30)) < share] = np.nan
    names = [f"NDVI {year}-{month}-{rng.integers(10, 29)}" for month in NDVI]
    return write_raster(path, values.astype(np.float32), names)


@pytest.fixture
def fields(tmp_path):
    shapes = [box(left, top, 5, 5) for left in (3, 20) for top in (2, 12, 22)]
    path = write_features(tmp_path / "f.gpkg", shapes, crop=["early"] * 3 + ["late"] * 3)
    return {"SAMPLES": path, "FIELD": "crop", "OUTPUT_MODEL": tmp_path / "m.qsvm"}


def test_this_years_model_maps_next_years_series_whole(run, fields, tmp_path):
    this, following = (
        run(
            "stackdates",
            INPUTS=[str(cloudy_series(tmp_path / f"{name}.tif", year))],
            OUTPUT=tmp_path / f"series_{name}.tif",
        )
        for name, year in (("this", 2023), ("next", 2024))
    )
    assert this["FILLED_SHARE"] == pytest.approx(0.15, abs=0.02)
    model = run("trainclassifier", INPUT=this["OUTPUT"], **fields)["OUTPUT_MODEL"]
    mapped = run(
        "classifyraster", INPUT=following["OUTPUT"], MODEL=model, OUTPUT=tmp_path / "m.tif"
    )
    assert np.mean(read_raster(mapped["OUTPUT"]) == np.repeat([1, 2], 15)) > 0.99


def test_training_on_a_gappy_series_names_the_remedy(run, fields, tmp_path):
    trained = run("trainclassifier", INPUT=cloudy_series(tmp_path / "a.tif", 2023), **fields)
    assert "Run Stack dates" in trained.log
    with refused("Run Stack dates"):
        run("trainclassifier", INPUT=cloudy_series(tmp_path / "b.tif", 2023, 1), **fields)


def test_a_folder_of_downloads_across_the_change_of_offset(run, tmp_path):
    (folder := tmp_path / "downloads").mkdir()
    downloads.write_sentinel_2(folder, "20211220", offset=0)
    downloads.write_sentinel_2(folder, "20220210")
    extent = f"{WEST + 20},{WEST + 60},{NORTH - 40},{NORTH} [EPSG:32633]"
    output = tmp_path / "series.tif"
    run("stackdates", INPUTS=folder, INDICES="NDVI", EXTENT=extent, OUTPUT=output)
    planes, raster = downloads.read_stack(output)
    assert planes["B4 Jan"] == pytest.approx(np.full((4, 4), 0.2), abs=1e-6)
    assert planes["NDVI Feb"] == pytest.approx(0, abs=1e-5)
    january = next(band for band in raster.bands if band.name == "B4 Jan")
    assert (round(january.wavelength), january.date) == (665, "2022-01-01/2022-01-31")
