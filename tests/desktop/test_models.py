"""The models that ship with the plugin, outside the desktop."""

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.geo.output.legend import read_legend
from tests.desktop.scenes import ROWS, SPECTRA, STRIP, write_land, write_sea
from tests.helpers.files import read_raster


def test_the_land_cover_model_runs_by_id_and_sieves(qgis_process, tmp_path):
    write_land(tmp_path)
    results = qgis_process(
        "landcovermap",
        bands=sorted(tmp_path.glob("band?.tif")),
        samples="polygons.gpkg",
        field="cover",
        land_cover="cover.tif",
        model="cover.qsvm",
    )
    codes = read_raster(tmp_path / results["land_cover"])
    assert codes[30, 2] == 1  # the lone pixel of water has become forest
    assert np.mean(codes == np.tile(np.repeat([1, 2, 3], STRIP), (ROWS, 1))) > 0.99
    with gdal.ExceptionMgr(), gdal.Open(str(tmp_path / "cover.tif")) as raster:
        legend = read_legend(raster.GetRasterBand(1))
    assert [entry.name for entry in legend.classes] == list(SPECTRA)


def test_the_chlorophyll_model_runs_by_id_and_finds_the_truth(run, tmp_path):
    truth = write_sea(tmp_path)
    run(
        "chlorophyllmap",
        scene=tmp_path / "sea.tif",
        stations=tmp_path / "stations.csv",
        field="chl",
        chlorophyll=tmp_path / "chl.tif",
        chlorophyll_upper_bound=tmp_path / "upper.tif",
        model=tmp_path / "chl.qsvm",
    )
    estimate = read_raster(tmp_path / "chl.tif")
    assert np.median(np.abs(np.log(estimate / truth))) < 0.15
    assert np.all(read_raster(tmp_path / "upper.tif") >= estimate)


@pytest.mark.parametrize("name", ["landcovermap", "chlorophyllmap"])
def test_a_model_still_fits_its_algorithms_after_the_toolbox_refreshes(qgis_app, name):
    provider = qgis_app.processingRegistry().providerById("qsvm")
    provider.refreshAlgorithms()
    model = provider.algorithm(name)
    assert model.validate() == (True, [])
    assert model.destinationParameterDefinitions()
