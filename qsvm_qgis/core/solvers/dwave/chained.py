"""What solvers on a graph of qubits share: embedding, unembedding, and the record of both."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx
import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import SolverSettings
from qsvm_qgis.core.solvers import samplers
from qsvm_qgis.core.solvers.base import Solver, Workload
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions
from qsvm_qgis.core.solvers.dwave.embedding import Embedder, Placement
from qsvm_qgis.core.solvers.samplers import QPU_REFINING_READS, READS, Recipe


class Unembedded(NamedTuple):
    """One part's best codes, and how many of the chains that it read were broken."""

    problem: int
    codes: np.ndarray
    chains_read: int
    chains_broken: int


@dataclass(frozen=True)
class Batch:
    """One call's QUBOs on the graph, of each of which `count` solutions are wanted.

    Each run of `per_anneal` placements shares no qubit, and so can be annealed at once.
    """

    problems: DualProblems
    count: int
    seed: int
    placements: Sequence[Placement]
    per_anneal: int

    def unembed(self, problem: int, qubit_bits: np.ndarray) -> Unembedded:
        """`qubit_bits` is (reads, qubits)."""
        bits, broken = self.placements[problem].unembed(qubit_bits)
        codes = samplers.best_codes(self.problems, problem, bits, self.count)
        return Unembedded(problem, codes, broken.size, int(broken.sum()))


class ChainedSolver(Solver):
    needs_small_qubos = needs_control = True

    def __init__(self, settings: SolverSettings) -> None:
        self.settings = settings
        self.workload = Workload(0, 0)
        self._embedder: Embedder | None = None
        self._qubits = self._longest_chain = self._most_dropped = 0
        self._chains = self._chain_qubits = self._chains_read = self._chains_broken = 0

    @abstractmethod
    def working_graph(self, progress: Progress) -> nx.Graph:
        """The qubits and couplers that work."""

    def default_reads(self, batch: Batch) -> int:
        """The reads of each QUBO that has no start, if READS is empty."""
        return READS

    @abstractmethod
    def sample(self, batch: Batch, reads: int, progress: Progress) -> Iterable[Unembedded]:
        """Anneals every QUBO of the batch, in as many parts as it needs."""

    def embedder(self, progress: Progress) -> Embedder:
        if self._embedder is None:
            self._embedder = Embedder(self.working_graph(progress))
        return self._embedder

    def capacity(self, progress: Progress) -> int:
        return self.embedder(progress).capacity(progress)

    def announce(self, workload: Workload, progress: Progress) -> None:
        self.workload = workload

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        embedder = self.embedder(progress)
        variables = max(self.workload.variables, int(problems.sizes.max()) * problems.bits)
        embedder.reserve(variables, progress, self.workload.strengths)
        # Refining QUBOs take few reads, so programming is most of their cost: they share anneals.
        refining = problems.start is not None
        sites = embedder.sites(len(problems) if refining else 1, progress)
        placements = [
            embedder.place(problems.qubo(index), progress, index % sites)
            for index in range(len(problems))
        ]
        if any(len(placement.qubo) > embedder.clique_size for placement in placements):
            sites = 1  # a pruned QUBO may lie anywhere on the graph
        batch = Batch(problems, count, seed, placements, sites)
        usual = QPU_REFINING_READS if refining else self.default_reads(batch)
        self.reads_used = self.settings.reads or max(usual, count)
        parts = list(self.sample(batch, self.reads_used, progress))
        self._record(placements, parts)
        return samplers.merge(problems, [(part.problem, part.codes) for part in parts], count)

    def _record(self, placements: Sequence[Placement], parts: Sequence[Unembedded]) -> None:
        for placement in placements:
            lengths = [len(chain) for chain in placement.chains]
            self._qubits = max(self._qubits, sum(lengths))
            self._longest_chain = max(self._longest_chain, *lengths)
            self._most_dropped = max(self._most_dropped, placement.dropped)
            self._chains += len(lengths)
            self._chain_qubits += sum(lengths)
        self._chains_read += sum(part.chains_read for part in parts)
        self._chains_broken += sum(part.chains_broken for part in parts)

    def facts(self) -> dict[str, float | str]:
        if not self._chains:
            return {}
        return {
            "Reads per QUBO": self.reads_used,
            "Qubits": self._qubits,
            "Mean chain length": round(self._chain_qubits / self._chains, 1),
            "Longest chain": self._longest_chain,
            "Broken chains (%)": round(100 * self._chains_broken / self._chains_read, 2),
            "Most couplers dropped from a QUBO": self._most_dropped,
        }


class StructuredSampler(ChainedSolver):
    """A caller's sampler with a fixed graph, such as a bare QPU.

    Ocean's `EmbeddingComposite` would embed each QUBO anew, in a call that cannot be cancelled.
    """

    def working_graph(self, progress: Progress) -> nx.Graph:
        return self.settings.name.to_networkx_graph()

    def sample(self, batch: Batch, reads: int, progress: Progress) -> Iterator[Unembedded]:
        for part in samplers.split_reads(range(len(batch.problems)), reads, reads, batch.seed):
            ising = batch.placements[part.problem].ising(self.settings.chain_strength)
            bits = Recipe(self.settings.name).sample(ising, part, 0, progress, None)
            yield batch.unembed(part.problem, bits)
