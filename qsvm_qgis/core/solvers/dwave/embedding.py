"""Placing QUBOs on a QPU's working graph, where a variable is a chain of qubits."""

from bisect import bisect_left
from dataclasses import dataclass

import dimod
import networkx as nx
import numpy as np
from dwave.embedding import EmbeddedStructure

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dwave.search import (
    Chains,
    clique_chains,
    for_cliques,
    routed_chains,
    trimmed_clique,
)

_TORQUE = 2.5  # a chain's strength over the norm of its couplings. Few emulated chains then break
_KEPT_ON_FAILURE = 0.8  # of the couplers; a failed search is slow, so the steps are large


@dataclass(frozen=True)
class Placement:
    """A QUBO as a QPU gets it: without any dropped couplers, and with a chain for each variable."""

    qubo: np.ndarray
    structure: EmbeddedStructure
    dropped: int = 0

    @property
    def chains(self) -> list[tuple[int, ...]]:
        return [self.structure[variable] for variable in range(len(self.qubo))]

    @property
    def qubits(self) -> list[int]:
        return sorted(qubit for chain in self.chains for qubit in chain)

    @property
    def owners(self) -> np.ndarray:
        """The variable of each of `qubits`."""
        variables = np.repeat(np.arange(len(self.qubo)), [len(chain) for chain in self.chains])
        return variables[np.argsort(np.concatenate(self.chains))]

    def ising(self, chain_strength: float | None) -> dimod.BQM:
        """The problem on qubits. `chain_strength` is a multiple of the strongest coupling."""
        logical = dimod.BQM(self.qubo, dimod.BINARY).spin
        couplings = np.triu(self.qubo, 1) / 4
        unit = np.abs(couplings).max() or np.abs(self.qubo).max() or 1
        logical.scale(1 / unit)
        # Like Ocean's torque compensation, but by chain, as high bits have far larger couplings.
        strengths = _TORQUE * np.linalg.norm(couplings + couplings.T, axis=1) / unit
        strengths[strengths == 0] = 1
        if chain_strength is not None:
            strengths[:] = chain_strength
        return self.structure.embed_bqm(logical, chain_strength=dict(enumerate(strengths)))

    def unembed(self, qubit_bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bits (reads, variables) by majority vote, and which of their chains were broken.

        A tie goes to the chain's first qubit. Ocean's vote gives every tie to 1, which would make
        pure noise look better than chance wherever a 1 is usually right.
        """
        members = self.owners[:, None] == np.arange(len(self.qubo))
        ones, lengths = qubit_bits @ members.astype(np.float32), members.sum(axis=0)
        first = qubit_bits[:, members.argmax(axis=0)] > 0
        bits = np.where(2 * ones == lengths, first, 2 * ones > lengths)
        return bits, (ones > 0) & (ones < lengths)

    def holding(self, qubo: np.ndarray) -> "Placement":
        """Another QUBO on these chains, without the couplers that this one lacks.

        They are dropped from its Ising form, so that the fields keep their balance.
        """
        size = len(qubo)
        lost = np.where(self.qubo[:size, :size] == 0, np.triu(qubo, 1), 0)
        kept = qubo - lost + np.diag(lost.sum(axis=0) + lost.sum(axis=1)) / 2
        return Placement(kept, self.structure, int(np.count_nonzero(lost)))


class Embedder:
    def __init__(self, graph: nx.Graph) -> None:
        self._graph = graph
        self._clique_graph = for_cliques(graph)
        self._capacity: int | None = None
        self._reserved = 0
        # A site is an embedded clique. All have the same size, and no two share a qubit.
        self._sites = [EmbeddedStructure([], {})]
        self._spare: nx.Graph | None = None  # the qubits on no site; None once no more sites fit
        # For QUBOs that are not fully connected: `Workload.strengths`, and the chains they share.
        self._strengths = np.empty(0)
        self._sparse: Placement | None = None
        self._warned = False

    @property
    def clique_size(self) -> int:
        return len(self._sites[0])

    def capacity(self, progress: Progress) -> int:
        """The variables of the largest clique that fits.

        Ocean's `largest_clique` finds it in one long call, and keeps a cache in the user's folders.
        """

        def too_large(size: int) -> bool:
            progress.check()
            return not clique_chains(size, self._clique_graph)

        if self._capacity is None:
            bound = int(np.sqrt(2 * self._graph.number_of_edges())) + 2
            self._capacity = bisect_left(range(1, bound), True, key=too_large)
        return self._capacity

    def reserve(self, size: int, progress: Progress, strengths: np.ndarray | None = None) -> None:
        """Finds the embedding that QUBOs of up to this size will share. See `Workload`."""
        if size != self._reserved:
            chains = clique_chains(size, self._clique_graph)
            if not chains:
                chains = clique_chains(self.capacity(progress), self._clique_graph)
            self._reserved, self._sites = size, []
            self._spare = self._clique_graph.copy()
            self._add_site(chains, self._spare)
        if strengths is None:
            self._sparse = None
        elif self._sparse is None or not np.array_equal(strengths, self._strengths):
            self._strengths, self._sparse = strengths, self._place_sparse(strengths, progress)

    def sites(self, wanted: int, progress: Progress) -> int:
        """How many cliques of the reserved size fit side by side, up to `wanted`."""
        while len(self._sites) < wanted and self._spare is not None:
            progress.check()
            if chains := clique_chains(self.clique_size, self._spare):
                self._add_site(chains, self._spare)
            else:
                self._spare = None
        return min(len(self._sites), wanted)

    def qubits(self, variables: int) -> int:
        """The qubits that a QUBO of this size takes on the first site."""
        if self._sparse:
            return len(self._sparse.qubits)
        return sum(len(chain) for variable, chain in self._sites[0].items() if variable < variables)

    def place(self, qubo: np.ndarray, progress: Progress, site: int = 0) -> Placement:
        """Call `reserve` first."""
        progress.check()
        if self._sparse:
            return self._sparse.holding(qubo)
        if len(qubo) <= self.clique_size:
            return Placement(qubo, self._sites[site])
        return self._place_pruned(qubo, progress)

    def _add_site(self, chains: Chains, spare: nx.Graph) -> None:
        qubits = [qubit for chain in chains.values() for qubit in chain]
        self._sites.append(EmbeddedStructure(self._graph.subgraph(qubits).edges, chains))
        spare.remove_nodes_from(qubits)

    def _place_sparse(self, qubo: np.ndarray, progress: Progress) -> Placement:
        if len(qubo) > self.clique_size:
            progress.info(
                f"Searching for an embedding of {len(qubo):,} variables, of which "
                f"{self.clique_size} would fit fully connected. This can take minutes."
            )
            return self._place_pruned(qubo, progress)
        coupled = (qubo + qubo.T + np.eye(len(qubo))) != 0
        chains = trimmed_clique(self._sites[0], coupled, self._graph, progress)
        return Placement(qubo, EmbeddedStructure(self._graph.edges, chains))

    def _place_pruned(self, qubo: np.ndarray, progress: Progress) -> Placement:
        """The QSVM paper's fallback (its n_cpl): drops the weakest couplers until it embeds."""
        if len(qubo) > len(self._graph):
            raise self._no_room(qubo)
        couplers = np.argwhere(np.triu(qubo, 1))
        couplers = couplers[np.argsort(-np.abs(qubo[tuple(couplers.T)]), kind="stable")]
        # The first `certain` couplers always embed: the clique can hold all their variables.
        first_uses = np.sort(np.unique(couplers, return_index=True)[1]) // 2
        certain = int(np.append(first_uses, [len(couplers)] * len(qubo))[self.clique_size])

        # The heuristic has little hope with more couplers than the graph has qubits.
        kept, chains = min(len(self._graph), len(couplers)), None
        while kept > certain:
            if kept < len(couplers):
                self._warn_of_pruning(qubo, progress)
            found = routed_chains(couplers[:kept], self._graph, progress)
            chains = self._with_lone_variables(found, len(qubo)) if found else None
            if chains:
                break
            kept = int(kept * _KEPT_ON_FAILURE)
        if not chains:
            kept = certain
            joined = np.unique(couplers[:kept]).tolist()
            found = dict(zip(joined, self._sites[0].values(), strict=False))
            chains = self._with_lone_variables(found, len(qubo))
        if not chains:
            raise self._no_room(qubo)
        if kept < len(couplers):
            self._warn_of_pruning(qubo, progress)
            progress.info(f"Embedded a QUBO with {kept:,} of its {len(couplers):,} couplers.")
        pruned = qubo.copy()
        pruned[tuple(couplers[kept:].T)] = 0
        return Placement(pruned, EmbeddedStructure(self._graph.edges, chains), len(couplers) - kept)

    def _warn_of_pruning(self, qubo: np.ndarray, progress: Progress) -> None:
        if not self._warned:
            self._warned = True
            progress.warn(
                f"A QUBO of {len(qubo):,} variables is more than the {self.clique_size} that fit "
                "fully connected. The smallest couplers are dropped until each QUBO embeds, which "
                "is slow and gives worse answers. To avoid it, leave SUBSET_SIZE empty, and give "
                "METHOD=multiclass fewer classes."
            )

    def _no_room(self, qubo: np.ndarray) -> InputError:
        return InputError(
            f"A QUBO of {len(qubo):,} variables does not fit on {len(self._graph):,} qubits. "
            "Lower SUBSET_SIZE or BITS."
        )

    def _with_lone_variables(self, chains: Chains, size: int) -> Chains | None:
        """Gives a spare qubit to each variable that has no coupler left, if there are enough."""
        lone = [variable for variable in range(size) if variable not in chains]
        spare = sorted(set(self._graph).difference(*chains.values()))
        if len(spare) < len(lone):
            return None
        return {**chains, **{variable: [spare[index]] for index, variable in enumerate(lone)}}
