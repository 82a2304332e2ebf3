"""Mapping on a real Dask scheduler and worker processes, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.modelfile import load_model, save_model
from tests.helpers.covers import QUICK
from tests.helpers.files import ROOT, box, read_raster, write_features, write_raster
from tests.helpers.refusals import refused
from tests.helpers.textures import write_photo, write_samples

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def process(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["dask", *arguments, *LOOPBACK], cwd=folder, env=environment, **quiet
    ) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def cluster(folder):
    """The address of a scheduler, and its two workers, once both have joined."""
    from distributed import Client

    notice = folder / "scheduler.json"
    with process(folder, "scheduler", "--port", "0", "--scheduler-file", notice):
        for _ in range(300):
            if notice.exists() and notice.stat().st_size:
                break
            time.sleep(0.1)
        address = json.loads(notice.read_text())["address"]
        worker = ["worker", address, "--nthreads", "1", "--no-nanny"]
        with process(folder, *worker) as first, process(folder, *worker) as second:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=60)
            yield address, [first, second]


@pytest.fixture
def job(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(1000, 100, size=(3, 2600, 300)).astype(np.uint16)
    values[1, :40] = 0
    scene = write_raster(tmp_path / "scene.tif", values, nodata=0, options=["TILED=YES"])
    spectra = rng.normal(1000, 100, size=(150, 3))
    target = spectra[:, 0] - spectra[:, 1] + rng.normal(0, 50, 150)
    save_model(
        QSVC(C=1, gamma=0.3).fit(spectra, np.digitize(target, [-50, 50])).model_,
        tmp_path / "c.qsvm",
    )
    save_model(QSVR(C=1, gamma=0.3).fit(spectra, target).model_, tmp_path / "r.qsvm")
    return scene, tmp_path / "c.qsvm", tmp_path / "r.qsvm"


def test_a_cluster_gives_the_local_pixels_even_when_a_worker_dies(
    run, job, network, tmp_path, monkeypatch
):
    scene, classifier, regressor = job
    here, there, elsewhere = tmp_path / "here.tif", tmp_path / "there.tif", tmp_path / "workers"
    elsewhere.mkdir()
    with cluster(elsewhere) as (address, workers):
        run("estimateraster", INPUT=scene, MODEL=regressor, OUTPUT=here)
        result = run(
            "estimateraster", INPUT=scene, MODEL=regressor, OUTPUT=there, SCHEDULER=address
        )
        assert "2 threads of the cluster" in result.log
        np.testing.assert_array_equal(read_raster(there), read_raster(here))

        photo, samples = write_photo(tmp_path / "photo.tif"), write_samples(tmp_path / "s.gpkg")
        given = {
            "INPUT": photo,
            "SAMPLES": samples,
            "FIELD": "cover",
            "METHOD": "classical",
            **QUICK,
        }
        model = run("trainclassifier", **given, OUTPUT=here, OUTPUT_MODEL=tmp_path / "t.qsvm")[
            "OUTPUT_MODEL"
        ]
        run("classifyraster", INPUT=photo, MODEL=model, OUTPUT=there, SCHEDULER=address)
        assert load_model(model).texture
        np.testing.assert_array_equal(read_raster(there), read_raster(here))

        # GDAL's in-memory files belong to one process, so no worker can see this one.
        private = write_raster("/vsimem/private.tif", read_raster(scene), nodata=0)
        with refused("cannot see /vsimem/private"):
            run("classifyraster", INPUT=private, MODEL=classifier, OUTPUT=there, SCHEDULER=address)

        monkeypatch.chdir(tmp_path)  # a relative path means another file to the workers
        feedback = QgsProcessingFeedback()
        feedback.progressChanged.connect(lambda percent: percent > 20 and workers[0].kill())
        fixes = write_features(tmp_path / "fixes.gpkg", [box(9, 9, 99, 2000)], **{"class": [1]})
        given = {"MODEL": classifier, "CORRECTIONS": fixes}
        run("classifyraster", INPUT=scene, OUTPUT=here, **given)
        run("classifyraster", feedback, INPUT=scene.name, OUTPUT=there, SCHEDULER=address, **given)
        assert (read_raster(there)[40:2009, 9:108] == 1).all()
        assert workers[0].wait(5) < 0
        np.testing.assert_array_equal(read_raster(there), read_raster(here))


def test_a_frozen_worker_or_the_death_of_the_last_one_stops_the_run(
    run, job, tmp_path, monkeypatch
):
    monkeypatch.setattr("qsvm_qgis.geo.raster.stored.WINDOW_VALUES", 30_000)
    monkeypatch.setattr("qsvm_qgis.geo.mapping.cluster.SILENT_SECONDS", 3)
    given = {"INPUT": job[0], "MODEL": job[1], "OUTPUT": tmp_path / "map.tif"}

    def midway(mishap):
        feedback = QgsProcessingFeedback()
        feedback.progressChanged.connect(lambda percent: percent > 5 and mishap(feedback))
        return run("classifyraster", feedback, SCHEDULER=address, **given)

    with cluster(tmp_path) as (address, workers):
        with refused(r"workers tcp://127.0.0.1:\d+ have not answered for 3 s"):
            midway(lambda _: workers[0].send_signal(signal.SIGSTOP))
        feedback = QgsProcessingFeedback()
        threading.Timer(0.5, feedback.cancel).start()
        with refused("[Cc]ancel"):
            run("classifyraster", feedback, SCHEDULER=address, **given)
        workers[0].send_signal(signal.SIGCONT)
        with refused("has had no workers for 3 s"):
            midway(lambda _: [worker.kill() for worker in workers])
    assert not given["OUTPUT"].exists()


def test_an_unreachable_scheduler_is_named(run, job, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(
            QgsProcessingException, match=f"Cannot reach a Dask scheduler at {address}"
        ):
            run(
                "classifyraster",
                INPUT=job[0],
                MODEL=job[1],
                OUTPUT=tmp_path / "map.tif",
                SCHEDULER=address,
            )
    assert not (tmp_path / "map.tif").exists()
