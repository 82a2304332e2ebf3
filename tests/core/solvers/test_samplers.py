"""The adapter for dimod samplers."""

import dimod
import networkx as nx
import numpy as np
import pytest
from dwave.samplers.sqa import PathIntegralAnnealingSampler
from dwave.system.testing import MockDWaveSampler
from sklearn.base import clone

from qsvm_qgis.core import QSVC
from qsvm_qgis.core.errors import InputError, SolverError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import SolverSettings
from qsvm_qgis.core.solvers import open_solver
from qsvm_qgis.core.solvers.base import Workload
from tests.core.solvers.problems import ground_energies, svm_problems

POINTS = np.random.default_rng(0).uniform(-1, 1, size=(160, 2))
LABELS = POINTS.sum(axis=1) > 0


def solved(sampler, problems, **settings):
    return open_solver(SolverSettings(sampler, **settings)).solve(problems, 1, 0, Progress())


def test_a_sampler_that_tries_every_state_trains_a_model_that_names_it():
    estimator = clone(QSVC(solver=dimod.ExactSolver(), C=1, gamma=0.5))
    fitted = estimator.fit(POINTS[:60], LABELS[:60])
    local = QSVC(C=1, gamma=0.5).fit(POINTS[:60], LABELS[:60])
    assert np.mean(fitted.predict(POINTS) == local.predict(POINTS)) > 0.97
    assert fitted.score(POINTS[60:], LABELS[60:]) > 0.8
    assert fitted.model_.about["solver"] == "ExactSolver"


def test_a_callers_sampler_gets_each_qubo_with_the_reads():
    sampler, problems = dimod.TrackingComposite(dimod.RandomSampler()), svm_problems(2)
    solved(sampler, problems, reads=120)
    assert [call["num_reads"] for call in sampler.inputs] == [120, 120]
    assert sampler.inputs[1]["bqm"] == dimod.BQM(problems.qubo(1), dimod.BINARY)


def test_a_sampler_with_a_fixed_graph_is_embedded():
    problems = svm_problems(size=3, bits=1)
    assert solved(MockDWaveSampler(), problems).energies[0] == pytest.approx(
        ground_energies(problems)
    )


def test_a_sampler_whose_graph_is_no_qpus_is_embedded_too():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3))
    sampler = dimod.StructureComposite(dimod.ExactSolver(), list(grid), list(grid.edges))
    problems = svm_problems(size=3, bits=1)
    assert solved(sampler, problems).energies[0] == pytest.approx(ground_energies(problems))


def test_random_gives_fair_bits_whatever_the_qubo():
    solver = open_solver(SolverSettings("random", reads=1))
    codes = solver.solve(svm_problems(200, size=10, bits=1), 1, 0, Progress()).codes
    assert codes.mean(axis=0) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("qubos", "notes"), [(20, 0), (2500, 1)])
def test_a_long_run_says_how_to_shorten_it(qubos, notes):
    log = []
    open_solver(SolverSettings("neal")).announce(Workload(qubos, 120), Progress(info=log.append))
    assert len(log) == sum("2,500 QUBOs" in line and "MAX_SAMPLES" in line for line in log) == notes


def test_a_sampler_that_gives_nothing_is_named():
    with pytest.raises(SolverError, match="NullSampler gave no answer"):
        solved(dimod.NullSampler(), svm_problems())


@pytest.mark.parametrize("given", ["dimod.ExactSolver", dimod.ExactSolver, None, 3])
def test_a_solver_is_a_known_name_or_a_sampler_and_never_code_to_import(given):
    with pytest.raises(InputError, match="SOLVER must be one of"):
        SolverSettings(given)


def test_sqa_has_a_transverse_field_that_fades(monkeypatch):
    fields, sample = [], PathIntegralAnnealingSampler.sample

    def watched(self, model, **keywords):
        fields.append(keywords["Hd_field"])
        return sample(self, model, **keywords)

    monkeypatch.setattr(PathIntegralAnnealingSampler, "sample", watched)
    solved("sqa", svm_problems())
    assert fields[0][0] > 1 and fields[0][-1] == 0
