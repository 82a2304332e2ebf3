import dimod
import networkx as nx
import numpy as np
import pytest
from dwave.embedding import is_valid_embedding
from dwave.system.samplers.dwave_sampler import qpu_graph
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.errors import Cancelled, InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import Workload
from qsvm_qgis.core.solvers.dwave.embedding import Embedder
from qsvm_qgis.core.solvers.samplers import split_reads
from tests.core.solvers.problems import svm_problems
from tests.helpers.fake_sapi import solver_data

SMALL_CHIMERA = qpu_graph("chimera", [4], None, None)


def placed(qubo, graph=SMALL_CHIMERA, progress=None):
    embedder = Embedder(graph)
    embedder.reserve(len(qubo), Progress())
    return embedder.place(qubo, progress or Progress())


def is_embedded(placement, graph):
    source = nx.from_numpy_array(np.triu(placement.qubo, 1))
    return is_valid_embedding(dict(enumerate(placement.chains)), source, graph)


@pytest.mark.parametrize(("topology", "size"), [("chimera", 64), ("pegasus", 180), ("zephyr", 184)])
def test_the_emulated_qpus_hold_the_known_largest_cliques(opened, topology, size):
    with opened("dwave-emulated", topology=topology) as solver:
        assert solver.capacity(Progress()) == size


def test_a_clique_of_the_capacity_avoids_dead_qubits_and_couplers():
    working = solver_data(dead_qubits=12, dead_couplers=12)["properties"]
    graph = qpu_graph("pegasus", [6], working["qubits"], working["couplers"])
    capacity = Embedder(graph).capacity(Progress())
    placement = placed(svm_problems(size=capacity, bits=1).qubo(0), graph)
    assert 30 < capacity < 60
    assert placement.dropped == 0
    assert is_embedded(placement, graph)


def damaged(topology, size, dead_share, seed=0):
    """Without this share of its qubits, and then of its couplers."""
    graph, rng = qpu_graph(topology, [size], None, None), np.random.default_rng(seed)
    graph.remove_nodes_from([qubit for qubit in list(graph) if rng.random() < dead_share])
    graph.remove_edges_from([edge for edge in list(graph.edges) if rng.random() < dead_share / 4])
    return graph


@pytest.mark.parametrize("dead_share", [0, 0.05, 0.3])
@pytest.mark.parametrize(("topology", "size"), [("chimera", 5), ("pegasus", 3), ("zephyr", 2)])
def test_small_qubos_embed_on_every_graph(topology, size, dead_share):
    """busclique never returns for 3 or 4 variables on Chimera, or 5 to 8 on Zephyr."""
    graph = damaged(topology, size, dead_share)
    for variables in range(1, 10):
        placement = placed(svm_problems(size=variables, bits=1).qubo(0), graph)
        assert is_embedded(placement, graph)
        assert dead_share > 0.1 or not placement.dropped


def rook_qubo(rows, columns):
    """As that of `multiclass`: variables are coupled only within a row or a column."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    coupled = (row[:, None] == row) | (column[:, None] == column)
    return np.triu(coupled * np.random.default_rng(0).uniform(1, 2, coupled.shape))


def placed_sparse(qubo, graph, progress=None):
    embedder = Embedder(graph)
    embedder.reserve(len(qubo), progress or Progress(), np.abs(qubo))
    return embedder.place(qubo, Progress())


@pytest.mark.parametrize(("topology", "size"), [("chimera", 8), ("pegasus", 4), ("zephyr", 2)])
def test_a_qubo_that_is_no_clique_takes_fewer_qubits_than_one(topology, size):
    graph, qubo = damaged(topology, size, 0.01), rook_qubo(6, 3)
    sparse, clique = placed_sparse(qubo, graph), placed(qubo, graph)
    assert is_embedded(sparse, graph) and np.array_equal(sparse.qubo, qubo)
    assert len(sparse.qubits) < len(clique.qubits)
    assert max(map(len, sparse.chains)) <= max(map(len, clique.chains))


def test_a_qubo_that_is_no_clique_may_be_larger_than_any_that_is():
    graph, qubo, warnings = damaged("pegasus", 3, 0), rook_qubo(5, 5), []
    placement = placed_sparse(qubo, graph, Progress(warn=warnings.append))
    assert Embedder(graph).capacity(Progress()) < len(qubo)
    assert is_embedded(placement, graph) and not placement.dropped and not warnings


def test_a_clique_on_an_island_of_the_graph_is_trimmed_there():
    """The larger island is a tree, which holds no clique. One variable has no coupler."""
    graph = qpu_graph("chimera", [6], None, None)
    island = {qubit for qubit in graph if qubit // 8 in (0, 1, 6, 7)}
    rest = graph.subgraph(set(graph) - island)
    kept = nx.compose(graph.subgraph(island), nx.minimum_spanning_tree(rest))
    graph.remove_edges_from([edge for edge in list(graph.edges) if not kept.has_edge(*edge)])
    qubo = np.pad(rook_qubo(3, 2), (0, 1)) + np.eye(7)
    placement = placed_sparse(qubo, graph)
    assert is_embedded(placement, graph) and set(placement.qubits) <= island


def test_couplers_that_a_shared_embedding_lacks_are_dropped_and_the_fields_stay():
    qubo = rook_qubo(7, 7)
    placement = placed_sparse(qubo, SMALL_CHIMERA)
    whole, kept = (dimod.BQM(each, "BINARY").spin for each in (qubo, placement.qubo))
    assert placement.dropped == whole.num_interactions - kept.num_interactions > 0
    assert dict(kept.linear) == pytest.approx(dict(whole.linear))
    assert is_embedded(placement, SMALL_CHIMERA)


def test_one_embedding_serves_qubos_of_every_size(opened, sapi):
    with opened() as solver:
        solver.announce(Workload(3, 16), Progress())
        for size in (4, 8, 6):
            solver.solve(svm_problems(size=size), 1, 0, Progress())
    small, large, middle = (set(problem["model"].variables) for problem in sapi.problems.values())
    assert small < middle < large


@given(st.integers(0, 100))
def test_whole_chains_keep_the_order_of_the_qubos_energies(seed):
    placement = placed(svm_problems(size=5, seed=seed).qubo(0))
    bits = np.random.default_rng(seed).integers(2, size=(6, 10))
    qubit_bits = bits[:, placement.owners]
    physical = placement.ising(None).energies((2 * qubit_bits - 1, placement.qubits))
    logical = dimod.BQM(placement.qubo, "BINARY").energies((bits, range(10)))
    assert np.corrcoef(physical, logical)[0, 1] == pytest.approx(1)
    unembedded, broken = placement.unembed(qubit_bits)
    assert np.array_equal(unembedded, bits)
    assert not broken.any()


def test_a_broken_chain_goes_to_its_majority():
    placement = placed(svm_problems(size=8).qubo(0))
    qubit_bits = np.array([[qubit in placement.chains[3][1:] for qubit in placement.qubits]])
    bits, broken = placement.unembed(qubit_bits)
    assert np.flatnonzero(bits).tolist() == np.flatnonzero(broken).tolist() == [3]


def test_the_vote_of_random_qubits_favours_neither_bit():
    placement = placed(svm_problems(size=8, bits=1).qubo(0), damaged("pegasus", 3, 0))
    assert {len(chain) for chain in placement.chains} >= {2}  # so there are ties
    noise = np.random.default_rng(0).integers(2, size=(2000, len(placement.qubits)))
    assert placement.unembed(noise)[0].mean(axis=0) == pytest.approx(0.5, abs=0.05)


def test_weak_chains_break_more(opened):
    broken = []
    for strength in (0.1, 10):
        with opened("dwave-emulated", topology="chimera", chain_strength=strength) as solver:
            solver.solve(svm_problems(size=10), 1, 0, Progress())
            broken.append(solver.facts()["Broken chains (%)"])
    assert broken[0] > 10 > 1 > broken[1]


@pytest.mark.parametrize(("size", "bits"), [(7, 3), (20, 1), (30, 2)])
def test_a_qubo_too_large_loses_only_its_smallest_couplers(size, bits):
    qubo, warnings = svm_problems(size=size, bits=bits).qubo(0), []
    placement = placed(qubo, progress=Progress(warn=warnings.append))
    dropped = placement.qubo != qubo
    assert 0 < placement.dropped == dropped.sum()
    assert np.abs(qubo[dropped]).max() <= np.abs(qubo[np.triu(placement.qubo, 1) != 0]).min()
    assert np.array_equal(np.diag(placement.qubo), np.diag(qubo))
    assert is_embedded(placement, SMALL_CHIMERA)
    assert "SUBSET_SIZE" in warnings[0]


def test_answers_to_a_pruned_qubo_are_ranked_by_the_whole_one(opened):
    problems = svm_problems(size=14, bits=3)
    with opened() as solver:
        solutions = solver.solve(problems, 3, 0, Progress())
        assert solver.facts()["Most couplers dropped from a QUBO"] > 0
    assert solutions.energies == pytest.approx(problems.energies(solutions.codes))


@pytest.mark.parametrize(
    ("place", "qubo"),
    [(placed, np.triu(np.ones((21, 21)))), (placed_sparse, rook_qubo(5, 3))],
    ids=["pruning", "trimming a clique"],
)
def test_the_search_for_an_embedding_can_be_cancelled(place, qubo):
    checks = iter(range(5))
    progress = Progress(is_cancelled=lambda: next(checks, None) is None)
    with pytest.raises(Cancelled):
        place(qubo, SMALL_CHIMERA, progress)


def test_more_variables_than_qubits_are_refused():
    with pytest.raises(InputError, match="150 variables does not fit on 128 qubits"):
        placed(svm_problems(size=50, bits=3).qubo(0))


@given(st.integers(1, 100_000), st.integers(50, 10_000))
def test_split_reads_add_up_within_the_limit(reads, most):
    sizes = [part.reads for part in split_reads([0], reads, most, 0)]
    assert sum(sizes) == reads
    assert 0 < min(sizes) <= max(sizes) <= most
    assert (len(sizes) - 1) * most < reads
