"""Whatever goes wrong, no output is half written, and nothing is left behind or changed."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsApplication,
    QgsColorScheme,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import QEvent
from qgis.PyQt.QtGui import QColor
from threadpoolctl import threadpool_info

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.output.legend import Legend, write_legend
from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import gdal_errors
from tests.helpers.covers import QUICK, TRUTH, counts
from tests.helpers.disks import disk_that_holds
from tests.helpers.files import TRANSFORM, read_features, read_raster
from tests.helpers.refusals import refused

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and resource limits"),
    pytest.mark.usefixtures("classical"),
]


def contents(folder):
    """Merely reading a GeoPackage can change its header, and leave empty files beside it."""
    found = {
        path.name: path.is_dir() or path.read_bytes()[100 * (path.stem == "points") :]
        for path in folder.iterdir()
    }
    return {name: held for name, held in found.items() if held}


def open_files(folder):
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # QGIS's own connections
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return [link for link in links if link.startswith(str(folder))]


def settings():
    import matplotlib

    return (
        [module.GetUseExceptions() for module in (gdal, ogr, osr)],
        gdal.GetCacheMax(),
        gdal.GetConfigOptions(),
        [pool["num_threads"] for pool in threadpool_info()],
        dict.copy(matplotlib.rcParams),
        list(warnings.filters),
        np.geterr(),
        dict(os.environ),
        threading.enumerate(),
    )


class OneColour(QgsColorScheme):
    def fetchColors(self, *_):
        return [(QColor("grey"), "")]


@pytest.fixture
def same_size_each_run():
    """QGIS puts a random colour in every style, whose digits can tip a file into one more page."""
    registry, scheme = QgsApplication.colorSchemeRegistry(), OneColour()
    before = registry.randomStyleColorScheme()
    registry.setRandomStyleColorScheme(scheme)
    yield
    registry.setRandomStyleColorScheme(before)


class CancelAt(QgsProcessingFeedback):
    def __init__(self, percent):
        super().__init__()
        self.progressChanged.connect(lambda done: done >= percent and self.cancel())


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def jobs(study, out):
    """Each kind of output, by the name of the file that it goes to."""
    samples = study.features()
    study.train(SAMPLES=samples)
    scene = {"INPUT": study.scene, "MODEL": study.model}
    polygons = {"INPUT": study.scene, "SAMPLES": samples, "FIELD": "cover"}

    def job(name):
        algorithm, output, parameters = {
            "map.tif": ("classifyraster", "OUTPUT", scene),
            "confidence.tif": (
                "classifyraster",
                "OUTPUT_CONFIDENCE",
                {**scene, "OUTPUT": out / "m.tif"},
            ),
            "model.qsvm": ("trainclassifier", "OUTPUT_MODEL", {**polygons, **QUICK}),
            "points.gpkg": ("createvalidationpoints", "OUTPUT", {"INPUT": study.map}),
            "report.html": ("assessaccuracy", "OUTPUT_REPORT", {**polygons, "INPUT": study.map}),
        }.get(name, ("extractspectra", "OUTPUT", polygons))
        study.run(algorithm, **parameters, **{output: out / name})

    return job


@pytest.mark.parametrize(
    "name",
    [
        *("map.tif", "confidence.tif", "model.qsvm", "report.html", "points.gpkg"),
        *("t.gpkg", "t.csv", "t.shp", "t.geojson", "t.xlsx"),
    ],
)
@pytest.mark.usefixtures("same_size_each_run")
def test_a_full_disk_is_an_error_and_keeps_the_earlier_result(jobs, out, name):
    # Before GDAL 3.12 a legend is always a sidecar.
    with gdal.config_option("GTIFF_WRITE_RAT_TO_PAM", "YES"):
        jobs(name)
        earlier = contents(out)
        largest = max(map(len, earlier.values()))
        for size in (0, largest // 2, largest * 9 // 10, largest - 200):
            with disk_that_holds(size), pytest.raises(QgsProcessingException) as failure:
                jobs(name)
            assert "Traceback" not in str(failure.value), failure.value
            assert contents(out) == earlier


def test_a_disk_that_fills_while_mapping_is_named_as_the_cause(study):
    study.train()
    scene, confidence = study.raster(counts(np.tile(TRUTH, (8, 5)))), study.folder / "sure.tif"
    cause = r"Writing sure\.tif failed\. Is the disk full"
    with disk_that_holds(50_000), refused(cause):
        study.apply(INPUT=scene, OUTPUT_CONFIDENCE=confidence)
    assert np.array_equal(read_raster(study.map), TRUTH)


def test_a_full_disk_keeps_the_other_layers_of_a_geopackage(study):
    package = study.features()
    earlier = read_features(package)
    with disk_that_holds(package.stat().st_size + 4096), pytest.raises(QgsProcessingException):
        study.extract(SAMPLES=package, OUTPUT=f"{package}|layername=spectra")
    assert read_features(package) == earlier


def test_an_unreadable_tile_is_an_error_and_leaves_nothing_open(study, out):
    options = ["TILED=YES", "BLOCKXSIZE=16", "BLOCKYSIZE=16", "COMPRESS=DEFLATE"]
    scene = study.raster(counts(), options=options)
    with gdal.ExceptionMgr(), gdal.Open(str(scene)) as raster:
        offset = int(raster.GetRasterBand(1).GetMetadataItem("BLOCK_OFFSET_1_1", "TIFF"))
    with scene.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 64)
    study.train(OUTPUT=out / "map.tif")
    earlier, threads = contents(out), threading.enumerate()
    for job, options in (
        (study.train, {}),
        (study.apply, {}),
        (study.apply, {"SKIP_RANGE_CHECK": True}),
    ):
        with refused(scene.name):
            job(INPUT=scene, OUTPUT=out / "map.tif", **options)
        assert contents(out) == earlier
        assert threading.enumerate() == threads


@pytest.mark.parametrize("percent", [0, 10, 30, 50, 61, 93, 100])
def test_cancelling_in_any_phase_changes_nothing(study, out, percent):
    names = {"": "map.tif", "_MODEL": "m.qsvm", "_REPORT": "r.html", "_CONTRADICTED": "c.gpkg"}
    outputs = {f"OUTPUT{key}": out / name for key, name in names.items()}
    for path in outputs.values():
        path.write_text("earlier")
    earlier, threads = contents(out), threading.enumerate()
    with refused("Cancelled"):
        study.train(feedback=CancelAt(percent), METHOD="joint", **outputs)
    assert contents(out) == earlier
    assert threading.enumerate() == threads


@pytest.mark.parametrize("ending", ["done", "cancelled", "refused", "refused early"])
def test_no_input_stays_open_after_a_run(qgis_app, study, ending):
    parameters = {
        **QUICK,
        "INPUT": str(study.scene),
        "SAMPLES": str(study.features()),
        "FIELD": "absent" if ending == "refused early" else "cover",
        "BANDS": "9" if ending == "refused" else "",
        "MASK": str(study.features()),
        "OUTPUT_MODEL": str(study.model),
        "OUTPUT": str(study.map),
    }
    algorithm = qgis_app.processingRegistry().createAlgorithmById("qsvm:trainclassifier")
    context, feedback = QgsProcessingContext(), CancelAt(61 if ending == "cancelled" else 101)
    gc.disable()  # nothing may wait for the collector, or for the algorithm's end
    try:
        assert algorithm.prepare(parameters, context, feedback)
        with suppress(QgsProcessingException):
            algorithm.runPrepared(parameters, context, feedback)
        algorithm.postProcess(context, feedback, ending == "done")
        context.temporaryLayerStore().removeAllMapLayers()
        assert study.map.exists() == (ending == "done")
        assert open_files(study.folder) == []
    finally:
        gc.enable()


def test_two_jobs_at_once_give_their_own_maps_and_change_no_setting(qgis_app, study, out):
    study.train(OUTPUT_REPORT=out / "first.html")  # so that every library is loaded
    before, tasks = settings(), []
    for index, truth in enumerate((TRUTH, TRUTH[:, ::-1])):
        parameters = {
            **QUICK,
            "METHOD": "joint",
            "INPUT": str(study.raster(counts(truth))),
            "SAMPLES": str(study.features()),
            "FIELD": "cover",
            "OUTPUT": str(out / f"{index}.tif"),
            "OUTPUT_MODEL": str(out / f"{index}.qsvm"),
            "OUTPUT_REPORT": str(out / f"{index}.html"),
        }
        algorithm = qgis_app.processingRegistry().algorithmById("qsvm:trainclassifier")
        context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        tasks.append((task, context, feedback))
    ended = []
    for task, *_ in tasks:
        task.executed.connect(lambda succeeded, _: ended.append(succeeded))
        qgis_app.taskManager().addTask(task)
    while len(ended) < 2:
        QgsApplication.processEvents()
        time.sleep(0.01)
    assert ended == [True, True]
    assert all(np.array_equal(read_raster(out / f"{index}.tif"), TRUTH) for index in (0, 1))
    after = settings()
    assert after[:-1] == before[:-1]
    assert not [thread for thread in after[-1] if thread.name.startswith("qsvm")]


def test_a_killed_process_leaves_the_earlier_map(study, out, plugin_environment):
    study.train(OUTPUT=out / "map.tif")
    earlier, huge = (out / "map.tif").read_bytes(), study.folder / "huge.vrt"
    with gdal.ExceptionMgr():
        gdal.Translate(str(huge), str(study.scene), width=30_000, height=30_000).Close()
    arguments = [f"INPUT={huge}", f"MODEL={study.model}", f"OUTPUT={out / 'map.tif'}"]
    command = ["qgis_process", "run", "qsvm:classifyraster", "--", *arguments]
    with subprocess.Popen(command, env=plugin_environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(out.glob(".*/**/map.tif")):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert (out / "map.tif").read_bytes() == earlier


def test_qgis_process_fails_with_a_plain_message(study, qgis_process):
    with pytest.raises(RuntimeError, match="has no field 'absent'") as failure:
        qgis_process(
            "extractspectra",
            INPUT=study.scene,
            SAMPLES=study.features(),
            FIELD="absent",
            OUTPUT="t.csv",
        )
    assert "Traceback" not in str(failure.value)


def test_a_legend_that_does_not_fit_on_the_disk_is_an_error(tmp_path):
    classes = tuple(MapClass(code, f"class {code}", "#102030") for code in range(200))
    grid = Grid(4, 4, TRANSFORM, "")
    with (
        gdal.config_option("GTIFF_WRITE_RAT_TO_PAM", "YES"),
        disk_that_holds(5000),
        pytest.raises(QsvmError, match="disk full"),
        gdal_errors(),
        GeoTiff(tmp_path / "map.tif", grid, np.uint8, 255) as file,
    ):
        write_legend(file.dataset.GetRasterBand(1), Legend(classes))


@pytest.mark.parametrize("name", ["checksetup", "sievemap"])
def test_a_gdal_that_is_too_old_is_named_as_the_cause(study, monkeypatch, name):
    study.train()
    monkeypatch.setattr(gdal, "__version__", "3.6.2")
    monkeypatch.delattr(gdal, "ExceptionMgr")
    with refused(r"needs GDAL 3\.8 or later, and this QGIS has 3\.6\.2"):
        study.run(
            name,
            INPUT=study.map,
            OUTPUT=study.folder / "o.tif",
            OUTPUT_REPORT=study.folder / "r.html",
        )


@pytest.mark.parametrize("ending", [".gpkg", ".gpkg|layername=t"])
def test_a_geopackage_is_whole_or_absent_wherever_the_disk_fills(study, out, ending):
    inputs = {"INPUT": study.scene, "SAMPLES": study.features(), "FIELD": "cover"}
    study.run("extractspectra", **inputs, OUTPUT=out / "whole.gpkg")
    page, needed = 4096, (out / "whole.gpkg").stat().st_size
    for size in range(needed - 12 * page, needed, page):
        with disk_that_holds(size), refused("failed"):
            study.run("extractspectra", **inputs, OUTPUT=f"{out / 't'}{ending}")
        assert not list(out.glob("t.*"))


def test_a_geotiff_is_whole_or_absent_wherever_the_disk_fills(tmp_path):
    values, grid = (
        np.random.default_rng(0).random((90, 70), np.float32),
        Grid(70, 90, TRANSFORM, ""),
    )

    def write(path):
        with (
            gdal_errors(),
            Staging() as staging,
            GeoTiff(staging.stage(path), grid, np.float32, np.nan) as file,
        ):
            file.write(grid.window, values)
            file.dataset.GetRasterBand(1).SetDescription("written last")
        return path

    needed = write(tmp_path / "whole.tif").stat().st_size
    for size in (*range(0, needed, 500), needed - 1):
        with disk_that_holds(size), pytest.raises(QsvmError, match="failed"):
            write(tmp_path / "cut.tif")
        assert not (tmp_path / "cut.tif").exists()
