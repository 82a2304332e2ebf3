import numpy as np
import pytest
from numpy.testing import assert_allclose

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import SampleRequest, gather
from qsvm_qgis.jobs.predict import PredictRequest, predict_features
from qsvm_qgis.jobs.train import TrainRequest, train_model
from tests.helpers.files import read_raster, write_raster

NM = np.arange(400, 901)
DEPTH = np.linspace(1, 9, 30)
# The sensor sees the slope, and not the narrow line at its band's very centre.
SPECTRA = 0.02 + 0.001 * DEPTH[:, None] * (NM - 400) / 500
SPECTRA[:, NM == 665] += np.random.default_rng(0).uniform(0, 0.03, (30, 1))
EDGES = {"B3": (543, 577), "B4": (650, 680), "B8A": (855, 875), "B11": (900, 900)}
SEEN = np.array([SPECTRA[:, low - 400 : high - 399].mean(axis=1) for low, high in EDGES.values()])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("spectra") / "field.csv"
    header = ",".join(["depth", *(f"rhos_{nm}" for nm in NM)])
    np.savetxt(path, np.c_[DEPTH, SPECTRA], "%.7f", ",", header=header, comments="")
    return FileTable.of(path)


@pytest.fixture
def train(table):
    def trained(maps=(), **more):
        samples = SampleRequest(table, "depth", task="regression", **more)
        request = TrainRequest(samples, Settings(variable="generic", c=30), maps=dict(maps))
        training = train_model(request, Progress()).training
        predicted = predict_features(PredictRequest(table, training.model), Progress())[1]
        return training, predicted["predicted"]

    return trained


@pytest.fixture
def scene(tmp_path):
    return Scene.of(write_raster(tmp_path / "s.tif", np.float32(SEEN[:, None]), names=[*EDGES]))


def test_training_the_map_and_predict_features_see_the_same_bands(train, scene, tmp_path):
    training, predicted = train(scene=scene, maps={"main": tmp_path / "map.tif"})
    assert [(b.wavelength, b.width) for b in training.model.bands] == [
        (560, 35),
        (665, 30),
        (865, 20),
    ]
    spectra = training.samples.spectra[np.argsort(training.samples.target)]
    assert_allclose(spectra, SEEN[:3].T, atol=4e-5)
    assert_allclose(predicted, DEPTH, atol=0.6)
    assert_allclose(read_raster(tmp_path / "map.tif").ravel(), predicted, atol=0.1)


@pytest.mark.parametrize("bands", [("B3", "B4"), ("500nm-700nm",)])
def test_bands_names_the_scenes_or_the_tables(table, scene, bands):
    request = SampleRequest(table, "depth", scene, "regression", bands=bands)
    task = gather(request, Settings(variable="generic"), Progress()).task
    assert [band.wavelength for band in task.bands] == [560, 665]


def test_columns_that_were_picked_by_hand_are_not_averaged_later(train):
    training, predicted = train(features=("rhos_560", "rhos_665", "rhos_705", "rhos_842"))
    spectra = np.float32(SPECTRA[:, np.isin(NM, [560, 665, 705, 842])])
    assert_allclose(
        predicted, training.model.link.values(training.model.levels(spectra)), atol=0.01
    )
