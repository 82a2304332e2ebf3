"""Searches for chains of qubits, each of which ends, and can be cancelled.

minorminer holds Python's lock for the whole of a call, which would freeze QGIS and its Cancel
button. So every call here is a short one.
"""

from collections.abc import Iterable, Mapping, Sequence

import minorminer
import networkx as nx
import numpy as np
from dwave.system.samplers.dwave_sampler import qpu_graph
from minorminer import busclique

from qsvm_qgis.core.progress import Progress

Chains = Mapping[int, Sequence[int]]

# The variables that one cell of busclique's grid can hold, on each graph that it knows.
_CELL_SIZES = {"chimera": 4, "pegasus": 2, "zephyr": 8}
_PATIENCE, _HEADWAY = 3, 0.9  # a search ends after 3 passes that fail to cut the overlap by a tenth
_ANY_OVERLAP = 62  # the most chains on one qubit that minorminer can count


def for_cliques(graph: nx.Graph) -> nx.Graph:
    """A Pegasus graph without one end of each dead coupler; any other graph as it is.

    Otherwise busclique tries 64 choices of those ends in one call, which takes seconds on Pegasus.
    """
    if graph.graph.get("family") != "pegasus":
        return graph
    perfect = qpu_graph("pegasus", [graph.graph["rows"]], None, None)
    trimmed = graph.copy()
    for first, second in perfect.edges:
        if first in trimmed and second in trimmed and not trimmed.has_edge(first, second):
            trimmed.remove_node(first)
    return trimmed


def clique_chains(size: int, graph: nx.Graph) -> Chains:
    """Chains that all touch each other; none if they do not fit, or the graph is not a QPU's.

    Asked for a clique that one cell can hold, busclique 0.2.22 fills the memory and never returns.
    So it is asked for a larger one, and the spare chains are left out.
    """
    cell = _CELL_SIZES.get(graph.graph.get("family"))
    if cell is None or not graph.number_of_edges():
        return {}
    # Without the cache, which is a pickle in the user's folders and slow to fill.
    found = busclique.find_clique_embedding(max(size, cell + 1), graph, 0, use_cache=False)
    return {variable: chain for variable, chain in found.items() if variable < size}


def routed_chains(couplers: np.ndarray, graph: nx.Graph, progress: Progress) -> Chains | None:
    """minorminer's heuristic, one chain a call: reroutes each in turn until none share a qubit.

    couplers: (any, 2), the pairs of variables whose chains must touch
    """
    if not graph.number_of_edges():
        return None
    miner = _miner(couplers, graph.edges)
    variables, rng = np.unique(couplers), np.random.default_rng(0)
    fewest_shared, stalled = np.inf, 0
    while stalled < _PATIENCE:
        for variable in rng.permutation(variables).tolist():
            progress.check()
            chains = miner.quickpass([variable], clear_first=False, overlap_bound=_ANY_OVERLAP)
        qubits = [qubit for chain in chains.values() for qubit in chain]
        shared = len(qubits) - len(set(qubits))
        if not shared and len(chains) == len(variables):
            return dict(chains)
        if shared < _HEADWAY * fewest_shared:
            fewest_shared, stalled = shared, 0
        else:
            stalled += 1
    return None


def trimmed_clique(
    clique: Chains, coupled: np.ndarray, graph: nx.Graph, progress: Progress
) -> Chains:
    """A clique's chains, rerouted once each by minorminer to serve only the `coupled` pairs.

    Without the clique as a start, its heuristic makes the longest chain four times as long.

    coupled: (variables, variables), symmetric, and true on the diagonal
    """
    # Variables with the same partners get chains that run side by side.
    variables = np.lexsort(coupled[::-1]).tolist()
    chains = dict(zip(variables, sorted(clique.values(), key=min), strict=False))
    if not np.triu(coupled, 1).any():
        return chains
    # A variable with no partner is coupled to itself, or minorminer would not know of it.
    lone = np.diag(coupled.sum(axis=1) == 1)
    couplers = np.argwhere(np.triu(coupled, 1) | lone)
    # minorminer aborts the process if the chains lie outside the graph's largest component.
    component = nx.node_connected_component(graph, clique[0][0])
    miner = _miner(couplers, [edge for edge in graph.edges if edge[0] in component])
    for variable in range(len(coupled)):
        progress.check()
        miner.set_initial_chains(chains)
        rerouted = miner.quickpass([variable], local_search=True)
        if len(rerouted) == len(chains) and np.all(_extent(rerouted) <= _extent(chains)):
            chains = rerouted
    return chains


def _miner(couplers: np.ndarray, edges: Iterable[tuple[int, int]]) -> minorminer.miner:
    return minorminer.miner(list(map(tuple, couplers.tolist())), edges, random_seed=0)


def _extent(chains: Chains) -> np.ndarray:
    """The qubits in all, and those of the longest chain."""
    lengths = [len(chain) for chain in chains.values()]
    return np.array([sum(lengths), max(lengths)])
