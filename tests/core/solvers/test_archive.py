"""OUTPUT_QUBOS, read as a researcher would read it."""

import io
import json
import zipfile

import dimod
import numpy as np
import pytest

from tests.helpers.files import read_features, write_features
from tests.helpers.refusals import refused


@pytest.fixture
def given(tmp_path):
    labels = np.arange(45) % 3
    first, second = np.random.default_rng(0).normal(size=(2, 45)) + 2 * labels
    covers = [("bog", "fen", "sea")[label] for label in labels]
    columns = {"first": first, "second": second, "cover": covers, "depth": first * second}
    return {
        "SAMPLES": write_features(tmp_path / "samples.gpkg", [None] * 45, **columns),
        "FEATURES": ["first", "second"],
        "C": 2,
        "GAMMA": 0.5,
        "OUTPUT_MODEL": tmp_path / "model.qsvm",
        "OUTPUT_QUBOS": tmp_path / "qubos.zip",
    }


def contents(path):
    """The index, and each QUBO's entry, model and details."""
    with zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read("index.json"))
        return index, [
            (
                entry,
                dimod.BQM.from_file(io.BytesIO(archive.read(entry["file"]))),
                json.loads(archive.read(entry["details"])),
            )
            for entry in index["qubos"]
        ]


def changes_made(details, bits):
    values = np.array([entry["offset"] for entry in details["coefficients"]])
    for bit, changes in zip(bits, details["variables"], strict=True):
        for place, amount in changes:
            values[place] += bit * amount
    return values


@pytest.mark.parametrize(
    ("algorithm", "more"),
    [
        ("trainclassifier", {"FIELD": "cover"}),
        ("trainclassifier", {"FIELD": "cover", "SOLVER": "sqa"}),
        ("trainregressor", {"FIELD": "depth", "VARIABLE": "generic", "METHOD": "ensemble"}),
    ],
)
def test_dimod_gives_each_answer_our_energy(run, given, algorithm, more):
    result = run(algorithm, **given, **more)
    index, qubos = contents(result["OUTPUT_QUBOS"])
    assert len(qubos) == result["QUBOS"] > 1
    for entry, model, details in qubos:
        for state in [entry, *details["answers"]]:
            energy = model.energy(dict(enumerate(state["answer"])))
            assert energy == pytest.approx(state["energy"], rel=1e-9, abs=1e-12)
        assert np.abs(changes_made(details, entry["answer"])).max() < 2 + 1e-9
        if start := details["start"]:
            assert changes_made(details, start["answer"]) == pytest.approx(0)
        for coefficient in details["coefficients"] if index["classes"] else ():
            label = entry["sides"][coefficient["sign"] < 0]
            assert index["samples"][coefficient["sample"]]["target"] == label


def test_the_index_is_enough_to_rebuild_a_qubo_from_the_layer(run, given):
    paper = {"METHOD": "ensemble", "BASE": 2, "BITS": 2, "XI": 1}
    index, qubos = contents(run("trainclassifier", FIELD="cover", **paper, **given)["OUTPUT_QUBOS"])
    rows = read_features(given["SAMPLES"])
    points = np.array([[row["first"], row["second"]] for row in rows])
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    for entry, _, details in qubos:
        own = [index["samples"][each["sample"]] for each in details["coefficients"]]
        places = [sample["feature"] - 1 for sample in own]
        assert [rows[at]["cover"] for at in places] == [index["classes"][s["target"]] for s in own]
        alpha = changes_made(details, entry["answer"])
        signed = alpha * [each["sign"] for each in details["coefficients"]]
        kernel = np.exp(-0.5 * np.sum((points[places, None] - points[places]) ** 2, axis=2))
        objective = signed @ (kernel + 1) @ signed / 2 - alpha.sum()
        assert objective == pytest.approx(entry["energy"], rel=1e-4)


def test_the_multiclass_qubo_names_each_coefficients_sample_and_class(run, given):
    result = run("trainclassifier", FIELD="cover", METHOD="multiclass", SUBSET_SIZE=6, **given)
    index, [(entry, model, details)] = contents(result["OUTPUT_QUBOS"])
    assert entry["sides"] == [0, 1, 2]
    assert model.energy(dict(enumerate(entry["answer"]))) == pytest.approx(entry["energy"])
    taus = changes_made(details, entry["answer"])
    own = np.array(
        [index["samples"][c["sample"]]["target"] == c["class"] for c in details["coefficients"]]
    )
    assert len(taus) == 18 and taus[own].min() > 0 > taus[~own].mean()


def test_a_method_without_qubos_is_refused(run, given):
    with refused("has no QUBOs"):
        run("trainclassifier", FIELD="cover", METHOD="classical", **given)
    assert not given["OUTPUT_QUBOS"].exists()
