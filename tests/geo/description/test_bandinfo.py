import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.inputs.bandchoice import choose_bands
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.bandinfo import describe
from qsvm_qgis.geo.description.reading import read_description
from qsvm_qgis.geo.raster.reader import gdal_errors


@pytest.fixture(autouse=True)
def _gdal_raises():
    with gdal_errors():
        yield


def raster(*bands, **own):
    """Each band is a description, or its metadata."""
    dataset = gdal.GetDriverByName("MEM").Create("", 1, 1, len(bands))
    dataset.SetMetadata(own)
    for number, band in enumerate(bands, 1):
        target = dataset.GetRasterBand(number)
        (target.SetDescription if isinstance(band, str) else target.SetMetadata)(band)
    return dataset


def read_bands(dataset):
    return list(read_description(dataset).bands)


def chosen(dataset, *wanted):
    return [band.number for band in choose_bands(read_bands(dataset), wanted, True, Progress())]


def test_a_record_is_read_back_whole():
    record = Band(1, "x", 665.5, 30, "OLCI", "Rrs", "2024-07-03", quality=True, bad=True)
    dataset = raster("")
    describe(dataset.GetRasterBand(1), record)
    assert read_bands(dataset) == [record]
    assert read_bands(raster("x")) == [Band(1, "x")]


@pytest.mark.parametrize("item", ["BANDNAME", "long_name", "DESCRIPTION", "name"])
def test_names_may_stand_in_metadata_alone(item):
    assert [b.name for b in read_bands(raster({item: "nir"}, {item: "red"}))] == ["nir", "red"]
    assert [b.name for b in read_bands(raster({item: "scene"}, {item: "scene"}))] == ["", ""]


def test_quality_layers_and_temperature_are_features_only_when_named():
    dataset = raster("SR_B4", "SR_B5", "ST_B10", "QA_PIXEL", "ST_CDIST")
    assert chosen(dataset) == [1, 2] and chosen(dataset, "1", "QA_PIXEL", "ST_B10") == [1, 3, 4]
    assert [band.wavelength for band in read_bands(dataset)[:3]] == [655, 865, 10895]
    assert chosen(raster("AOT")) == [1]


def test_a_cube_of_numbered_bands_is_not_taken_for_sentinel_2():
    dataset = raster(*(f"b{number}" for number in range(1, 21)))
    assert len(chosen(dataset)) == 20 and not read_bands(dataset)[0].wavelength


def test_envis_bad_bands_and_widths_are_honoured(tmp_path):
    np.zeros(3, np.uint8).tofile(tmp_path / "cube.bsq")
    (tmp_path / "cube.hdr").write_text(
        "ENVI\nsamples = 1\nlines = 1\nbands = 3\ndata type = 1\ninterleave = bsq\nbyte order = 0\n"
        "wavelength units = Micrometers\nwavelength = {0.5, 1.4, 2.2}\n"
        "fwhm = {0.01, 0.01, 0.012}\nbbl = {1.000000e+00,\n 0.000000e+00, 1.000000e+00}\n"
    )
    dataset = gdal.Open(str(tmp_path / "cube.bsq"))
    assert chosen(dataset) == [1, 3]
    assert [(b.wavelength, b.width) for b in read_bands(dataset)][2] == (2200, 12)


def test_the_slices_of_a_netcdf_cube_have_their_dates():
    dataset = raster({"NETCDF_DIM_time": "31.5"}, **{"time#units": "days since 2024-1-1 00:00"})
    assert read_bands(dataset)[0].date == "2024-02-01"
