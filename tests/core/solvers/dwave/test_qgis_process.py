"""SOLVER=dwave through the algorithms and the real qgis_process, against the fake service."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.fake_sapi import NAME, TOKEN
from tests.helpers.files import point, write_features
from tests.helpers.refusals import refused


@pytest.fixture
def samples(tmp_path, request):
    """A small table. Its values differ by test, as the profile's answers are shared."""
    rng = np.random.default_rng(list(request.node.name.encode()))
    first, second = rng.uniform(0.1, 0.9, size=(2, 30))
    second += 0.8 * (np.arange(30) % 2)
    return write_features(
        tmp_path / "samples.gpkg",
        [point(index, 0) for index in range(30)],
        first=first,
        second=second,
        cover=["water", "land"] * 15,
        depth=first + 2 * second,
    )


def parameters_for(samples):
    return {
        "SAMPLES": samples,
        "FIELD": "cover",
        "FEATURES": "first;second",
        "SOLVER": "dwave",
        "C": 1,
        "GAMMA": 0.5,
        "OUTPUT_MODEL": samples.parent / "model.qsvm",
    }


@pytest.fixture
def train(qgis_process, sapi, samples, tmp_path):
    def run(algorithm="trainclassifier", ocean=None, **parameters):
        environment = sapi.environment(tmp_path, **(ocean or {}))
        return qgis_process(algorithm, environment, **{**parameters_for(samples), **parameters})

    return run


def test_a_classifier_trains_through_a_503_and_the_token_is_written_nowhere(
    train, sapi, tmp_path, plugin_environment
):
    sapi.unavailable["POST"] = 1
    outcome = train(OUTPUT_REPORT=tmp_path / "report.html")
    assert len(sapi.with_status("COMPLETED")) == len(sapi.problems) >= outcome["QUBOS"] > 0
    assert outcome["OVERALL_ACCURACY"] > 0.8
    assert "Estimated QPU time" in outcome.log
    assert "Trying again" in outcome.log
    assert NAME in (tmp_path / "report.html").read_text(encoding="utf-8")
    written = [
        *tmp_path.rglob("*"),
        *Path(plugin_environment["QGIS_CUSTOM_CONFIG_PATH"]).rglob("*"),
    ]
    assert not [path for path in written if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert TOKEN not in outcome.log


def test_a_regressor_trains_with_its_reads_split(run, samples, sapi):
    outcome = run(
        "trainregressor",
        **parameters_for(samples) | {"FIELD": "depth"},
        VARIABLE="generic",
        METHOD="ensemble",
        BITS=1,
        READS=600,
        ANNEALING_TIME=2000,
        QPU_BUDGET=60,  # for the folds too
    )
    reads = [problem["params"]["num_reads"] for problem in sapi.with_status("COMPLETED")]
    assert set(reads) == {300} and len(reads) >= 2 * outcome["QUBOS"] > 0
    assert not sapi.refused


def test_a_run_that_lost_its_qpu_resumes_and_sends_nothing_twice(train, sapi, tmp_path):
    sapi.offline_after = 2
    with pytest.raises(RuntimeError, match="QPU is offline") as failure:
        train(METHOD="multiclass", SUBSET_SIZE=4, READS=20)
    assert "Traceback" not in str(failure.value)
    assert not (tmp_path / "model.qsvm").exists()
    sapi.offline_after = None
    train(METHOD="multiclass", SUBSET_SIZE=4, READS=20)
    labels = [problem["label"] for problem in sapi.with_status("COMPLETED")]
    assert len(set(labels)) == len(labels) > 2


@pytest.mark.parametrize(
    ("ocean", "message"),
    [
        ({"token": ""}, "needs a D-Wave API token"),
        ({"token": "mistyped-value"}, "token was not accepted"),
        ({"polling_timeout": 0.1}, "timed out"),
    ],
    ids=["no token", "bad token", "time-out"],
)
def test_a_fault_gives_a_plain_message_and_no_model(run, samples, sapi, configure, ocean, message):
    sapi.held = True
    configure(sapi, **ocean)
    with refused(message) as failure:
        run("trainclassifier", **parameters_for(samples))
    assert not any(text in str(failure.value) for text in ("Traceback", TOKEN, "mistyped-value"))
    assert not (samples.parent / "model.qsvm").exists()


def test_ctrl_c_withdraws_a_queued_problem(sapi, samples, tmp_path, plugin_environment):
    sapi.held = True
    arguments = [f"{name}={value}" for name, value in parameters_for(samples).items()]
    with subprocess.Popen(
        ["qgis_process", "run", "qsvm:trainclassifier", "--", *arguments],
        env={**plugin_environment, **sapi.environment(tmp_path, polling_timeout=10)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while not sapi.problems and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    assert len(sapi.with_status("CANCELLED")) == 1
    assert not (tmp_path / "model.qsvm").exists()
