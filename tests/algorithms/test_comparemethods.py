import numpy as np
import pytest

from tests.helpers.files import read_features, write_features
from tests.helpers.refusals import refused


def table(path, target, spectra, **more):
    bands = {f"Rrs{nm}": spectra[:, place].tolist() for place, nm in enumerate((443, 490, 555))}
    return write_features(path, [None] * len(target), target=target, **bands, **more)


@pytest.fixture
def classes(tmp_path):
    labels = np.arange(60) % 2
    spectra = np.random.default_rng(0).normal(size=(60, 3)) + labels[:, None]
    return table(tmp_path / "samples.gpkg", [("a", "b")[label] for label in labels], spectra)


def test_each_method_runs_on_each_solver_beside_the_baselines(run, classes, tmp_path):
    given = {
        "SAMPLES": classes,
        "FIELD": "target",
        "C": 3,
        "GAMMA": 0.3,
        "BASE": 2,
        "BITS": 2,
        "XI": 1,
    }
    result = run(
        "comparemethods",
        METHOD=["joint", "ensemble"],
        SOLVER=["local", "neal"],
        READS=10,
        OUTPUT=tmp_path / "table.gpkg",
        OUTPUT_REPORT=tmp_path / "report.html",
        **given,
    )
    rows = {(row["method"], row["solver"]): row for row in read_features(result["OUTPUT"])}
    annealed = [
        (method, solver) for method in ("joint", "ensemble") for solver in ("local", "neal")
    ]
    assert list(rows) == [*annealed, ("classical", None), ("random forest", None)]
    assert all(0.5 < row["low"] < row["accuracy"] < row["high"] for row in rows.values())
    assert all(rows[name]["qubos"] >= 10 and rows[name]["support_vectors"] > 0 for name in annealed)
    assert all(0 < rows[name]["solver_seconds"] < rows[name]["seconds"] for name in annealed)
    report = (tmp_path / "report.html").read_text()
    assert "ensemble on neal" in report and "against QUBOs and solver time" in report

    trained = run(
        "trainclassifier", SOLVER="neal", READS=10, OUTPUT_MODEL=tmp_path / "model.qsvm", **given
    )
    assert rows["joint", "neal"]["accuracy"] == pytest.approx(trained["OVERALL_ACCURACY"], abs=0.02)


def test_a_measured_field_is_compared_as_a_regression(run, tmp_path):
    spectra = np.random.default_rng(0).uniform(0.002, 0.006, size=(40, 3))
    samples = table(tmp_path / "stations.gpkg", (spectra[:, 2] / spectra[:, 1]).tolist(), spectra)
    given = {"SAMPLES": samples, "FIELD": "target", "METHOD": ["joint"], "C": 10, "GAMMA": 0.2}
    rows = read_features(run("comparemethods", **given, OUTPUT=tmp_path / "table.gpkg")["OUTPUT"])
    assert [row["method"] for row in rows] == ["joint", "classical", "random forest"]
    assert 1 < rows[0]["mae_factor"] < 1.3


def test_a_comparison_can_leave_out_the_built_in_model_and_the_water_mask(run, tmp_path):
    spectra = np.random.default_rng(0).uniform(0.002, 0.006, size=(20, 3))
    samples = table(tmp_path / "s.gpkg", (30 * spectra[:, 2] / spectra[:, 1]).tolist(), spectra)
    given = {"SAMPLES": samples, "FIELD": "target", "METHOD": ["classical"], "WATER_MASK": "off"}
    errors = [
        read_features(
            run("comparemethods", START_FROM=start, OUTPUT=tmp_path / f"{start}.gpkg", **given)[
                "OUTPUT"
            ]
        )[0]["mae_factor"]
        for start in ("none", "ocean")
    ]
    assert errors[0] != errors[1]
    with refused("WATER_MASK|Water mask"):
        run("comparemethods", OUTPUT=tmp_path / "t.gpkg", **{**given, "WATER_MASK": "wet"})


def test_samples_that_cannot_be_held_out_are_refused(run, tmp_path):
    samples = table(tmp_path / "s.gpkg", list("aabb"), np.eye(4), sample_id=[1, 1, 2, 2])
    with refused("Nothing can be held out"):
        run("comparemethods", SAMPLES=samples, FIELD="target", OUTPUT_REPORT=tmp_path / "r.html")


@pytest.mark.parametrize(
    ("target", "metric"),
    [(["0.5", "1.5", "2.5", "bdl"], "mae_factor"), ([1.0, 2.0, 3.0, -999.9], "accuracy")],
)
def test_values_that_mean_unlabelled_do_not_decide_the_task(run, tmp_path, target, metric):
    spectra = np.random.default_rng(0).uniform(0.002, 0.006, size=(16, 3))
    given = {"FIELD": "target", "METHOD": ["classical"], "IGNORE_VALUES": "bdl", "C": 1, "GAMMA": 1}
    samples = table(tmp_path / "s.gpkg", target * 4, spectra)
    result = run("comparemethods", SAMPLES=samples, OUTPUT=tmp_path / "table.gpkg", **given)
    assert metric in read_features(result["OUTPUT"])[0]
