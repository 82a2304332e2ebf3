"""A caller's sampler with a fixed graph, such as a bare QPU.

Ocean's `EmbeddingComposite` would search for each QUBO anew, in a call that cannot be cancelled.
"""

from collections.abc import Iterator

import networkx as nx

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import SolverSettings
from qsvm_qgis.core.solvers.dwave.chained import Batch, ChainedSolver, Unembedded
from qsvm_qgis.core.solvers.readparts import split_reads
from qsvm_qgis.core.solvers.samplers import Recipe


class StructuredSampler(ChainedSolver):
    def __init__(self, settings: SolverSettings) -> None:
        super().__init__(settings)
        self._recipe = Recipe(settings.name)

    def working_graph(self, progress: Progress) -> nx.Graph:
        return self._recipe.sampler.to_networkx_graph()

    def sample(self, batch: Batch, reads: int, progress: Progress) -> Iterator[Unembedded]:
        for index, placement in enumerate(batch.placements):
            [part] = split_reads(index, reads, reads, batch.seed)
            ising = placement.ising(self.settings.chain_strength)
            yield batch.unembed(part, self._recipe.sample(ising, part, 0, progress, None))
