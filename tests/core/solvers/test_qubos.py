"""The QUBOs are the papers' own."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dual import Encoding, Solutions
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.training.machines import (
    ClassFit,
    Hyperparameters,
    Machine,
    ValueFit,
    assemble,
    bias_of,
    paper_problems,
    regression_machine,
)
from qsvm_qgis.core.training.methods.ensemble import average_solutions

PAPER = Hyperparameters(Kernel("rbf", 0.25), 7.0, 1.0, Encoding(2, 3))
seeds = st.integers(0, 2**16)
encodings = st.builds(
    Encoding, st.sampled_from([2, 2.5, 3, 10]), st.integers(1, 3), st.integers(0, 2)
)
kernels = st.builds(Kernel, st.sampled_from(["rbf", "linear"]), st.floats(0.05, 4))


def classifier(points, signs, hyper, rows=None):
    fit = ClassFit(points, (signs < 0).astype(int), np.ones(len(signs)), hyper)
    rows = np.arange(len(signs)) if rows is None else rows
    return Machine(fit, 0, rows, signs[rows].astype(float), -np.ones(len(rows)))


def kernel_matrix(kernel, points):
    if kernel.name == "linear":
        return points @ points.T
    return np.exp(-kernel.gamma * ((points[:, None] - points) ** 2).sum(axis=2))


def test_the_qubos_equal_the_23_recorded_ones(data):
    runs = [np.load(path) for path in sorted((data / "dwave_runs").glob("*.npz"))]
    problems = paper_problems([classifier(run["X"], run["y"], PAPER) for run in runs])
    assert len(runs) == 23
    for index, run in enumerate(runs):
        np.testing.assert_allclose(problems.qubo(index), run["Q"], rtol=0, atol=1e-12)


def test_the_recorded_solutions_replay_the_authors_predictions(data):
    runs = [np.load(data / "dwave_runs" / f"im40_{number:02}.npz") for number in range(10)]
    points, signs = (np.concatenate([run[name] for run in runs]) for name in "Xy")
    ends = np.cumsum([len(run["y"]) for run in runs])
    trained = []
    for run, rows in zip(runs, np.split(np.arange(len(signs)), ends[:-1]), strict=True):
        machine = classifier(points, signs, PAPER, rows)
        problems = paper_problems([machine])
        solutions = problems.values(problems.codes(run["samples"])[None])[0]
        trained.append(average_solutions(machine, solutions, "mean"))
    table = np.loadtxt(data / "hyperlabelme" / "Im40.txt", delimiter=",", skiprows=6)
    hidden = table[table[:, 0] == -1, 1:]
    decisions = assemble(machine.fit, trained).decide((hidden - hidden.mean(0)) / hidden.std(0))
    published = (data / "dwave_runs" / "Im40_prediction.txt").read_text().split()[2:]
    assert len(published) == 4550
    assert np.where(decisions[0] > 0, "2", "1").tolist() == published


@given(seeds, encodings, kernels, st.floats(0, 5))
def test_a_classifiers_energy_is_equation_9(seed, encoding, kernel, xi):
    rng = np.random.default_rng(seed)
    points, signs = rng.normal(size=(6, 3)), rng.choice([-1, 1], 6)
    hyper = Hyperparameters(kernel, encoding.upper, xi, encoding)
    qubo = paper_problems([classifier(points, signs, hyper)]).qubo(0)
    bits = rng.integers(2, size=len(qubo))
    alpha = bits.reshape(6, -1) @ encoding.base ** (
        np.arange(encoding.bits) - encoding.exponent + 0.0
    )
    signed = alpha * signs
    objective = signed @ kernel_matrix(kernel, points) @ signed / 2 - alpha.sum()
    assert np.array_equal(qubo, np.triu(qubo))
    assert bits @ qubo @ bits == pytest.approx(objective + xi / 2 * signed.sum() ** 2, abs=1e-7)


@given(seeds, encodings, kernels, st.floats(0, 5), st.floats(0, 30))
def test_a_regressors_energy_is_the_penalised_dual(seed, encoding, kernel, xi, beta):
    rng = np.random.default_rng(seed)
    points, target = rng.normal(size=(5, 3)), rng.normal(size=5)
    hyper = Hyperparameters(kernel, encoding.upper, 2 * xi, encoding, 0.1, beta)
    machine = regression_machine(ValueFit(points, target, np.ones(5), hyper), np.arange(5))
    problems = paper_problems([machine])
    bits = rng.integers(2, size=10 * encoding.bits)
    alpha, hat = bits.reshape(2, 5, -1) @ encoding.weights
    net = alpha - hat
    dual = net @ kernel_matrix(kernel, points) @ net / 2 + 0.1 * (alpha + hat).sum() - target @ net
    expected = pytest.approx(dual + xi * net.sum() ** 2 + beta * alpha @ hat, abs=1e-7)
    assert bits @ problems.qubo(0) @ bits == expected
    assert problems.energies(problems.codes(bits[None])[None])[0, 0] == expected


def test_the_bias_is_the_kkt_midpoint_when_every_coefficient_is_at_a_bound():
    machine = classifier(
        np.array([[2.0], [0.0]]), np.array([1, -1]), Hyperparameters(Kernel("linear"), 0.1)
    )
    # f(x) = 0.2·x + b, with both samples inside the margin: −1 ≤ b ≤ 0.6.
    assert bias_of(machine, machine.kernel_matrix(), np.full(2, 0.1)) == pytest.approx(-0.2)


@pytest.mark.parametrize("base", [2, 3, 5, 10])
def test_local_finds_the_ground_state_and_distinct_solutions(base):
    rng, encoding = np.random.default_rng(base), Encoding(base, 3)
    machines = [
        classifier(
            rng.normal(size=(4, 2)),
            np.array([1, -1, *rng.choice([-1, 1], 2)]),
            Hyperparameters(
                Kernel("rbf", rng.choice([0.03, 0.25, 2])), encoding.upper, xi, encoding
            ),
        )
        for xi in (0, 1, 5) * 10
    ]
    problems = paper_problems(machines)
    every_state = np.array(list(itertools.product((0, 1), repeat=12)))
    found = LocalAnnealer().solve(problems, 20, 0, Progress())
    for index in range(len(problems)):
        energies = np.einsum("si,ij,sj->s", every_state, problems.qubo(index), every_state)
        assert found.energies[index, 0] == pytest.approx(energies.min())
        assert len(np.unique(found.codes[index], axis=0)) == 20
    assert np.all(np.diff(found.energies, axis=1) >= 0)


def test_repeats_among_candidates_count_once():
    problems = paper_problems([classifier(np.eye(2), np.array([1, -1]), PAPER)])
    best = Solutions.best_of(problems, np.array([[[7, 0], [1, 1], [1, 1]]]), 3)
    assert best.codes[0, :2].tolist() == [[1, 1], [7, 0]]
    assert np.isinf(best.energies[0, 2])
