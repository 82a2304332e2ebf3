"""A QPU's graph and chains, annealed classically. It models no quantum effect and no noise.

Flipping one qubit at a time, long chains freeze while the problem is still hot, and the answers
are little better than chance. So whole chains flip first; then single qubits do, which is where
a chain that is too weak breaks.
"""

from typing import Any

import dimod
import networkx as nx
import numpy as np
from dwave.system.samplers.dwave_sampler import qpu_graph

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import SolverSettings
from qsvm_qgis.core.solvers import samplers
from qsvm_qgis.core.solvers.dwave.chained import Batch, ChainedSolver, Unembedded
from qsvm_qgis.core.solvers.samplers import READS_PER_TASK, Part
from qsvm_qgis.core.threads import thread_map

# The graphs of the 2000Q, Advantage and Advantage2, with every qubit working.
_SHAPES = {"chimera": [16, 16, 4], "pegasus": [16], "zephyr": [12, 4]}
_MICROSECONDS, _MOST_MICROSECONDS = 20.0, 2000.0  # an Advantage's default and longest anneal
_SWEEPS_PER_MICROSECOND = 10  # a convention, not physics: the default is then about neal's
_SETTLING_SWEEPS = 10  # enough for a weak chain to break, and too few to anneal it again
_SETTLING_BETAS = (4.0, 30.0)  # over the weakest chain's coupling: even that chain stays cool


class EmulatedQpu(ChainedSolver):
    def __init__(self, settings: SolverSettings) -> None:
        super().__init__(settings)
        microseconds = settings.annealing_time or _MICROSECONDS
        if microseconds > _MOST_MICROSECONDS:
            raise InputError(
                f"ANNEALING_TIME must be at most {_MOST_MICROSECONDS:g} µs, not {microseconds:g}."
            )
        self._sweeps = max(round(microseconds * _SWEEPS_PER_MICROSECOND), 1)

    def working_graph(self, progress: Progress) -> nx.Graph:
        return qpu_graph(self.settings.topology, _SHAPES[self.settings.topology], None, None)

    def sample(self, batch: Batch, reads: int, progress: Progress) -> list[Unembedded]:
        annealer = samplers.neal_recipe()
        settler = annealer._replace(options=_settling)

        def run(part: Part) -> Unembedded:
            placement = batch.placements[part.problem]
            ising, owners = placement.ising(self.settings.chain_strength), placement.owners
            by_chain = _contracted(ising, owners)
            start = annealer.sample(by_chain, part, self._sweeps, progress, None)[:, owners]
            bits = settler.sample(ising, part, _SETTLING_SWEEPS, progress, start)
            return batch.unembed(part.problem, bits)

        parts = samplers.split_reads(range(len(batch.problems)), reads, READS_PER_TASK, batch.seed)
        return thread_map(run, parts, progress)

    def facts(self) -> dict[str, float | str]:
        name = f"Emulated {self.settings.topology.title()} QPU (classical)"
        return {"Annealer": name, **super().facts(), "Sweeps per read": self._sweeps}


def _settling(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
    weakest, _ = samplers.coupling_range(ising)
    return {"num_sweeps": sweeps, "beta_range": [beta / weakest for beta in _SETTLING_BETAS]}


def _contracted(ising: Any, owners: np.ndarray) -> dimod.BQM:
    """The problem on qubits with each chain as one spin. `owners` is each qubit's chain."""
    fields, (first, second, couplings), _ = ising.to_numpy_vectors(sorted(ising.variables))
    across = owners[first] != owners[second]
    between = (owners[first[across]], owners[second[across]], couplings[across])
    return dimod.BQM.from_numpy_vectors(np.bincount(owners, fields), between, 0, dimod.SPIN)
