import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingFeedback

from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.geo.raster.reader import gdal_errors
from tests.helpers.files import read_raster, write_raster
from tests.helpers.maps import CLASSES, NODATA, UNCLASSIFIED, legend_of, write_map
from tests.helpers.refusals import refused


@pytest.fixture
def sieved(run, tmp_path):
    def run_sieve(path, **more):
        output = tmp_path / "sieved.tif"
        return run("sievemap", INPUT=path, MIN_PIXELS=4, OUTPUT=output, **more)["OUTPUT"]

    return run_sieve


def speckled(shape=(60, 40)):
    rng = np.random.default_rng(0)
    return np.where(rng.random(shape) < 0.2, rng.choice([0, 5], shape), 1)


@pytest.mark.parametrize("codes", [(0, 1, 5), (0, 311, 584), (-3, 2, 70_000)])
def test_a_map_opens_with_just_its_classes_before_and_after(sieved, tmp_path, codes):
    classes = [MapClass(code, c.name, c.colour) for code, c in zip(codes, CLASSES, strict=True)]
    path = write_map(tmp_path / "map.tif", [codes], classes)
    assert legend_of(path)[:-1] == [(c.code, c.name, c.colour) for c in classes]
    assert legend_of(sieved(path)) == legend_of(path)


def test_what_gdal_merges_stays_so(sieved, tmp_path):
    path = write_map(tmp_path / "map.tif", np.random.default_rng(1).choice([0, 1, 5], (50, 50)))
    with gdal_errors():
        copy = gdal.Translate("", str(path), format="MEM")
        gdal.SieveFilter(copy.GetRasterBand(1), None, copy.GetRasterBand(1), 4, 4)
    theirs, ours = copy.ReadAsArray(), read_raster(sieved(path))
    merged = theirs != read_raster(path)
    assert merged.any() and np.array_equal(ours[merged], theirs[merged])


def test_the_minimum_can_be_in_hectares(sieved, tmp_path):
    codes = np.zeros((9, 12), int)
    codes[1:4, 1:4], codes[6:8, 1:6] = 1, 5  # 0.09 ha and 0.1 ha
    result = read_raster(sieved(write_map(tmp_path / "map.tif", codes), MIN_HECTARES=0.1))
    assert np.array_equal(result, np.where(codes == 5, 5, 0))
    with refused("no CRS"):
        sieved(write_map(tmp_path / "bare.tif", codes, epsg=None), MIN_HECTARES=0.1)


def test_nodata_and_unclassified_neither_change_nor_spread(sieved, tmp_path):
    codes = np.zeros((10, 10), int)
    codes[:, 6:] = UNCLASSIFIED
    codes[1, 1], codes[3, 3], codes[5, 8] = NODATA, UNCLASSIFIED, 5
    expected = codes.copy()
    codes[7, 1] = codes[8, 5] = 1
    assert np.array_equal(read_raster(sieved(write_map(tmp_path / "map.tif", codes))), expected)


def test_another_programs_colour_table_and_names_are_kept(sieved, tmp_path):
    path = write_raster(tmp_path / "map.tif", np.array([[0, 0, 1, 255]], np.uint8))
    with gdal_errors(), gdal.Open(str(path), gdal.GA_Update) as raster:
        table = gdal.ColorTable()
        table.CreateColorRamp(0, (0, 0, 255), 255, (255, 0, 0))
        raster.GetRasterBand(1).SetColorTable(table)
        raster.GetRasterBand(1).SetCategoryNames(["sea", "land"])
        raster.SetMetadataItem("QSVM_TRAINED_AT", "here")
    output = sieved(path)
    assert legend_of(output) == [
        (0, "sea", "#0000ff"),
        (1, "land", "#0100fe"),
        (255, "255", "#ff0000"),
    ]
    with gdal_errors(), gdal.Open(output) as raster:
        assert raster.GetRasterBand(1).GetNoDataValue() is None
        assert raster.GetMetadataItem("QSVM_TRAINED_AT") == "here"
        assert raster.GetRasterBand(1).GetColorTable().GetColorEntry(255) == (255, 0, 0, 255)


def test_classes_stored_as_floats_keep_their_nan(sieved, tmp_path):
    codes = np.ones((4, 4), np.float32)
    codes[0, 0], codes[2, 2] = np.nan, 2
    result = read_raster(sieved(write_raster(tmp_path / "map.tif", codes)))
    assert np.isnan(result[0, 0])
    assert np.nansum(result) == 15


def test_a_continuous_map_is_refused(sieved, tmp_path):
    with refused("continuous values"):
        sieved(write_raster(tmp_path / "map.tif", np.full((4, 4), 0.5, np.float32)))


def test_bands_of_rows_leave_no_seam(sieved, tmp_path, monkeypatch):
    path = write_map(tmp_path / "map.tif", speckled())
    whole = read_raster(sieved(path))
    monkeypatch.setattr("qsvm_qgis.geo.classmaps.sieve.MEMORY_BYTES", 1000)
    assert np.array_equal(read_raster(sieved(path)), whole)


def test_cancelling_inside_gdal_writes_nothing(sieved, tmp_path):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 40 and feedback.cancel())
    with refused("Cancelled"):
        sieved(write_map(tmp_path / "map.tif", speckled()), feedback=feedback)
    assert feedback.progress() < 60
    assert not list(tmp_path.glob("*sieved*"))
