"""A D-Wave QPU: reads split to its limits, a budget, and answers that are paid for once."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import dimod
import networkx as nx
import numpy as np
from dwave.system.samplers.dwave_sampler import qpu_graph

from qsvm_qgis.core.defaults import QPU_BUDGET_SECONDS
from qsvm_qgis.core.errors import InputError, SolverError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import SolverSettings
from qsvm_qgis.core.solvers.base import BudgetSpent, Workload
from qsvm_qgis.core.solvers.dwave.answers import AnswerStore
from qsvm_qgis.core.solvers.dwave.chained import Batch, ChainedSolver, Unembedded
from qsvm_qgis.core.solvers.dwave.embedding import Placement
from qsvm_qgis.core.solvers.dwave.service import Job, Service
from qsvm_qgis.core.solvers.samplers import QPU_REFINING_READS, Part, split_reads

# Under 50 reads a submission's cost is mostly programming; over 1,000 the best hardly improve.
_LEAST_READS, _MOST_READS = 50, 1000
# Default reads aim at this, whatever QPU_BUDGET is: raising the budget must not change the
# submissions of a run that is resumed.
_PLANNED_SECONDS = 0.8 * QPU_BUDGET_SECONDS
_JOBS_IN_FLIGHT = 10  # hides the network's delay, and leaves little to withdraw on a cancel


class DWaveQpu(ChainedSolver):
    is_metered = True

    def __init__(self, settings: SolverSettings) -> None:
        super().__init__(settings)
        self._store = AnswerStore(settings.answers_folder)
        self._service = Service(self._store)
        time = settings.annealing_time
        self._timing = {} if time is None else {"annealing_time": float(time)}
        self._submissions = self._reused = self._most_packed = 0
        self._seconds = self._reused_seconds = 0.0
        self._spent_before = 0.0  # by the workloads before this one
        self._certain_seconds = 0.0  # the cost of this workload, if it is known in advance

    def working_graph(self, progress: Progress) -> nx.Graph:
        self._service.connect(progress)
        qpu = self._service.qpu
        low, high = qpu.properties["annealing_time_range"]
        time = self.settings.annealing_time
        if time is not None and not low <= time <= high:
            raise InputError(
                f"ANNEALING_TIME must be from {low:g} to {high:g} µs on {qpu.name}, not {time:g}."
            )
        progress.info(f"Using the D-Wave QPU {qpu.name}, with {len(qpu.nodes):,} working qubits.")
        topology = qpu.properties["topology"]
        couplers = sorted(qpu.undirected_edges)
        return qpu_graph(topology["type"], topology["shape"], sorted(qpu.nodes), couplers)

    def affords(self, workload: Workload, progress: Progress) -> bool:
        seconds, _, _ = self._forecast(workload, progress)
        return seconds <= self.settings.qpu_budget

    def announce(self, workload: Workload, progress: Progress) -> None:
        super().announce(workload, progress)
        self._spent_before = self.clock()
        seconds, submissions, reads = self._forecast(workload, progress)
        budget = self.settings.qpu_budget
        tell = progress.warn if seconds > budget else progress.info
        tell(
            f"Estimated QPU time: {seconds:.3g} s, for about {workload.qubos:,} QUBOs of "
            f"{reads:,} reads in {submissions:,} submissions. The budget is {budget:g} s. Answers "
            f"are kept in {self._store.folder}, and those already there cost nothing."
        )
        self._certain_seconds = 0.0 if workload.rounds else seconds

    def default_reads(self, batch: Batch) -> int:
        qubos = max(self.workload.qubos, len(batch.placements))
        return self._planned_reads(qubos, _qubits(batch))

    def sample(self, batch: Batch, reads: int, progress: Progress) -> Iterator[Unembedded]:
        most = self._most_reads(_qubits(batch) * batch.per_anneal)
        first_qubos = range(0, len(batch.placements), batch.per_anneal)
        unanswered = []
        for part in split_reads(first_qubos, reads, most, batch.seed):
            progress.check()
            job = self._job(batch.placements[part.problem : part.problem + batch.per_anneal], part)
            if answer := self._store.load(job.key):
                self._reused += 1
                self._reused_seconds += answer.seconds
                yield from _unpacked(batch, part, answer.bits)
            else:
                unanswered.append((part, job))

        costs = [self._cost(len(job.qubits), part.reads) for part, job in unanswered]
        if unanswered and self._submissions == self._reused == 0:
            # A run that is certain to exceed the budget stops before it spends any of it.
            self._keep_to_budget(self._certain_seconds)
        for first in range(0, len(unanswered), _JOBS_IN_FLIGHT):
            progress.update(first / len(unanswered))
            self._keep_to_budget(sum(costs[first:]))
            group = unanswered[first : first + _JOBS_IN_FLIGHT]
            answers = self._service.run([job for _, job in group], progress)
            for part, job in group:
                self._submissions += 1
                self._seconds += answers[job.key].seconds
                yield from _unpacked(batch, part, answers[job.key].bits)
        self._most_packed = max(self._most_packed, batch.per_anneal)

    def clock(self) -> float:
        """QPU access time, with that of reused answers. Queues and the network are left out."""
        return self._seconds + self._reused_seconds

    def facts(self) -> dict[str, float | str]:
        if self._submissions == self._reused == 0:
            return {}
        return {
            "Annealer": f"D-Wave QPU {self._service.qpu.name}",
            "Graph": self._service.qpu.properties["topology"]["type"].title(),
            **super().facts(),
            "Most QUBOs in one anneal": self._most_packed,
            "Submissions": self._submissions,
            "QPU time (s)": round(self._seconds, 3),
            "Answers reused": self._reused,
            "QPU time of the reused answers (s)": round(self._reused_seconds, 3),
        }

    def __exit__(self, *_: object) -> None:
        self._service.close()

    def _job(self, placements: Sequence[Placement], part: Part) -> Job:
        """The key hashes everything that is submitted, and the seed, which tells repeats apart."""
        parameters = {"num_reads": part.reads, **self._timing}
        chains = [chain for placement in placements for chain in placement.chains]
        strength = float(self.settings.chain_strength or 0)
        setup = (self._service.qpu.name, chains, strength, parameters)
        digest = hashlib.sha256(repr((setup, part.seed)).encode())
        for placement in placements:
            # Single precision is finer than a QPU, and hides how BLAS happened to round.
            digest.update(placement.qubo.astype(np.float32).tobytes())
        qubits = [qubit for placement in placements for qubit in placement.qubits]
        return Job(digest.hexdigest()[:32], partial(self._ising, placements), qubits, parameters)

    def _ising(self, placements: Sequence[Placement]) -> dimod.BQM:
        parts = [placement.ising(self.settings.chain_strength) for placement in placements]
        if len(parts) > 1:
            # A QPU scales a submission as a whole, so one large QUBO would drown the others.
            limits = self._service.qpu.properties
            for part in parts:
                part.normalize(limits["h_range"], limits["j_range"])
        return cast(dimod.BQM, dimod.quicksum(parts))

    def _forecast(self, workload: Workload, progress: Progress) -> tuple[float, int, int]:
        """The seconds of QPU time, the submissions, and the reads of each QUBO."""
        embedder = self.embedder(progress)
        embedder.reserve(workload.variables, progress, workload.strengths)
        qubits = embedder.qubits(workload.variables)
        anneals: Counter[int] = Counter()  # how many there are, by the QUBOs that each holds
        if workload.rounds:
            reads = self.settings.reads or QPU_REFINING_READS
            sites = embedder.sites(max(workload.rounds), progress)
            for qubos in workload.rounds:
                anneals.update(min(sites, qubos - first) for first in range(0, qubos, sites))
        else:
            reads = self.settings.reads or self._planned_reads(workload.qubos, qubits)
            anneals[1] = workload.qubos
        seconds, submissions = 0.0, 0
        for qubos, count in anneals.items():
            for part in split_reads([0], reads, self._most_reads(qubos * qubits), 0):
                seconds += count * self._cost(qubos * qubits, part.reads)
                submissions += count
        return seconds, submissions, reads

    def _planned_reads(self, qubos: int, qubits: int) -> int:
        seconds_each = (_PLANNED_SECONDS - self._spent_before) / max(qubos, 1)
        affordable = self._reads_within(seconds_each, qubits)
        return min(max(affordable, _LEAST_READS), _MOST_READS)

    def _cost(self, qubits: int, reads: int) -> float:
        """The seconds of QPU access time that one submission should take."""
        qpu = self._service.qpu
        try:
            return float(qpu.estimate_qpu_access_time(qubits, reads, **self._timing)) / 1e6
        except (KeyError, ValueError) as error:
            raise SolverError(f"The cost of {qpu.name} cannot be estimated: {error}.") from None

    def _reads_within(self, seconds: float, qubits: int) -> int:
        programming = self._cost(qubits, 0)
        return int((seconds - programming) / (self._cost(qubits, 1) - programming))

    def _most_reads(self, qubits: int) -> int:
        limits = self._service.qpu.properties
        in_time = self._reads_within(limits["problem_run_duration_range"][1] / 1e6, qubits)
        return max(min(int(limits["num_reads_range"][1]), in_time), 1)

    def _keep_to_budget(self, seconds: float) -> None:
        if self._seconds + seconds > self.settings.qpu_budget:
            raise BudgetSpent(
                f"The next QUBOs need about {seconds:.3g} s of QPU time, and {self._seconds:.3g} s "
                f"of the budget of {self.settings.qpu_budget:g} s is spent. Raise QPU_BUDGET and "
                "run again: finished answers are kept, and are not paid for twice."
            )


def _qubits(batch: Batch) -> int:
    return max(len(placement.qubits) for placement in batch.placements)


def _unpacked(batch: Batch, part: Part, bits: np.ndarray) -> Iterator[Unembedded]:
    """Each QUBO's share of a submission's bits (reads, qubits). `part` names its first QUBO."""
    placements = batch.placements[part.problem : part.problem + batch.per_anneal]
    ends = np.cumsum([len(placement.qubits) for placement in placements])
    for index, own in enumerate(np.split(bits, ends[:-1], axis=1), part.problem):
        yield batch.unembed(index, own)
