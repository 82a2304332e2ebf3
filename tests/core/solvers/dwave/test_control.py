"""Every QPU run is set beside random answers."""

import numpy as np
import pytest

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.modelfile import load_model
from tests.helpers.fake_sapi import FakeSapi
from tests.helpers.files import read_features, write_features

CHANCE = "no better than chance"
RNG = np.random.default_rng(0)
LABELS = np.arange(90) % 3
POINTS = np.eye(3)[LABELS] + RNG.normal(0, 0.3, (90, 3))
VALUES = POINTS @ [1, 2, 3]


@pytest.fixture
def given(tmp_path):
    columns = dict(zip(("first", "second", "third"), POINTS.T, strict=True))
    covers = [("bog", "fen", "sea")[label] for label in LABELS]
    path = tmp_path / "samples.gpkg"
    return {
        "SAMPLES": write_features(path, [None] * len(LABELS), cover=covers, **columns),
        "FIELD": "cover",
        "FEATURES": ";".join(columns),
        "GAMMA": 0.5,
        "METHOD": "multiclass",
        "OUTPUT_REPORT": tmp_path / "report.html",
    }


@pytest.mark.parametrize("answers", ["noise", "optima"])
def test_the_recommended_test_of_hardware_tells_noise_from_optima(
    run, sapi, given, answers, tmp_path
):
    sapi.answers = answers
    # The profile's kept answers are shared between tests, so each has a seed of its own.
    given |= {"SEED": len(answers), "SOLVER": "dwave", "OUTPUT_MODEL": tmp_path / "model.qsvm"}
    result = run("trainclassifier", **given)
    headline = given["OUTPUT_REPORT"].read_text(encoding="utf-8").split("<h2>")[0]
    assert len(sapi.problems) == 6  # the model and its folds: the control cost nothing
    assert (CHANCE in load_model(given["OUTPUT_MODEL"]).about["control"]) == (answers == "noise")
    for text in (result.log, headline):
        assert (CHANCE in text) == (answers == "noise")
        assert ("clearly beat chance" in text) == (answers == "optima")
        assert f"{result['OVERALL_ACCURACY']:.1%} with the solver" in text
        assert f"{result['CONTROL_ACCURACY']:.1%} with as many random reads" in text


@pytest.mark.parametrize("answers", ["noise", "optima"])
def test_energies_tell_them_apart_for_joint_where_accuracy_cannot(sapi, answers):
    sapi.answers = answers
    control = QSVC(solver="dwave", C=1, gamma=0.5).fit(POINTS[:45], LABELS[:45]).control_
    assert control.figures()["CONTROL_ACCURACY"] > 0.85
    assert control.chance.distance == pytest.approx(1 if answers == "noise" else 0, abs=0.3)
    assert (CHANCE if answers == "noise" else "cannot tell a good solver") in control.summary()


def test_the_control_is_the_training_that_the_random_solver_gives():
    settings = {"method": "ensemble", "gamma": 0.3, "subset_size": 8, "reads": 50}
    emulated, random = (
        QSVR(solver=solver, topology="chimera", **settings).fit(POINTS[:20], VALUES[:20])
        for solver in ("dwave-emulated", "random")
    )
    assert emulated.control_.figures() == {"CONTROL_ERROR": random.held_out_.figures()["MAE"]}
    assert random.control_ is None


def test_compare_methods_gives_a_qpu_its_control(run, given, tmp_path):
    given |= {"METHOD": ["multiclass"], "SUBSET_SIZE": 6, "READS": 100, "TOPOLOGY": "chimera"}
    solvers = ["dwave-emulated", "random"]
    result = run("comparemethods", SOLVER=solvers, OUTPUT=tmp_path / "table.gpkg", **given)
    emulated, random, *_ = read_features(result["OUTPUT"])
    assert emulated["control"] == random["accuracy"] < emulated["accuracy"]
    assert random["control"] is None
    report = given["OUTPUT_REPORT"].read_text(encoding="utf-8")
    assert "clearly beat chance" in report
    assert "multiclass on as many random reads" in report


@pytest.mark.parametrize(("topology", "size"), [("chimera", 6), ("pegasus", 3), ("zephyr", 2)])
def test_every_method_and_task_trains_on_a_graph_with_dead_qubits(configure, topology, size):
    papers = {"method": "ensemble", "subset_size": 4, "solutions": 3, "bits": 2, "xi": 1}
    runs = [
        (QSVC, LABELS, {"C": 1}),
        (QSVC, LABELS, {**papers, "base": 2}),
        (QSVC, LABELS, {"method": "multiclass", "subset_size": 3}),
        (QSVR, VALUES, {"C": 1}),
        (QSVR, VALUES, {**papers, "C": 5}),
    ]
    with FakeSapi(topology=topology, shape=(size,), dead_qubits=6, dead_couplers=6) as service:
        configure(service)
        service.answers = "optima"
        for estimator, target, settings in runs:
            local, qpu = (
                estimator(solver=solver, gamma=0.3, reads=20, validate=False, **settings)
                .fit(POINTS[:18], target[:18])
                .score(POINTS, target)
                for solver in ("local", "dwave")
            )
            assert qpu == pytest.approx(local, abs=0.05)
            assert qpu > (0.8 if estimator is QSVC else 0.25)  # a constant has 0.33, or 0
