"""No job's output may replace one of its inputs."""

import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.labeltable import FIELD, LabelTable
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.assess import AssessRequest, assess
from qsvm_qgis.jobs.compare import CompareRequest, compare_methods
from qsvm_qgis.jobs.extract import extract_spectra
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import SampleRequest
from qsvm_qgis.jobs.map import MapRequest, map_raster
from qsvm_qgis.jobs.prepare.stack import StackRequest, stack
from qsvm_qgis.jobs.train import TrainRequest, train_model
from tests.helpers.covers import TRUTH, counts


def assert_kept(path, job, *arguments):
    before = path.read_bytes()
    with pytest.raises(InputError, match="Choose another name"):
        job(*arguments, Progress())
    assert path.read_bytes() == before


@pytest.mark.parametrize("victim", ["scene", "other", "mask", "samples"])
def test_jobs_that_learn_keep_their_inputs(study, victim):
    files = {
        "scene": study.scene,
        "other": study.raster(counts()),
        "mask": study.raster(np.ones_like(TRUTH, np.uint8)),
        "samples": study.features(),
    }
    scene = Scene.of(files["scene"], Mask(RasterSource(str(files["mask"]))))
    table, more = FileTable.of(files["samples"]), (Scene.of(files["other"]),)
    samples, path = SampleRequest(table, "cover", scene, more_scenes=more), files[victim]
    assert_kept(path, train_model, TrainRequest(samples, model=path))
    assert_kept(path, train_model, TrainRequest(samples, maps={"main": path}))
    assert_kept(path, compare_methods, CompareRequest(samples, ("joint",), ("local",), report=path))
    assert_kept(path, extract_spectra, samples, path)


def test_labels_and_the_parts_of_a_shapefile_are_kept(study):
    scene, labels = Scene.of(study.scene), study.raster(TRUTH.astype(np.uint8))
    table = LabelTable.of("labels", RasterSource(str(labels)), Progress())
    assert_kept(labels, train_model, TrainRequest(SampleRequest(table, FIELD, scene), model=labels))
    shapes = study.folder / "drawn.shp"
    with gdal.ExceptionMgr():
        gdal.VectorTranslate(str(shapes), str(study.features())).Close()
    part = shapes.with_suffix(".dbf")
    assert_kept(part, assess, AssessRequest(Scene.of(labels), FileTable.of(shapes), "cover", part))


def test_a_model_and_a_dem_are_kept(study):
    study.train()
    request = MapRequest(Scene.of(study.scene), load_model(study.model), {"main": study.model})
    assert_kept(study.model, map_raster, request)
    dem = study.raster(TRUTH.astype(np.float32))
    request = StackRequest((RasterSource(str(study.scene)),), dem=RasterSource(str(dem)))
    assert_kept(dem, stack, request, dem)
