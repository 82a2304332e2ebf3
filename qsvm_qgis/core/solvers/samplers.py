"""One adapter for dimod samplers: Ocean's neal, tabu, sqa and random, and a caller's own."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import dimod
import numpy as np

from qsvm_qgis.core.errors import Cancelled, SolverError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import Solver, Workload
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions
from qsvm_qgis.core.threads import thread_map

MANY_QUBOS = 500  # neal takes about 0.15 s of a core for each one of the papers' size
READS = 100
# On a small QUBO the best of 25 noisy reads is usually the optimum, and more reads would cost more
# than programming the QPU does.
QPU_REFINING_READS = 25
READS_PER_TASK = 50  # fixed, so that the answer does not depend on the number of threads
# Inverse temperatures, in units of a coupling. A warm start keeps most of a good state.
_HOT, _WARM, _COLD = 0.2, 2.0, 30.0
_WIDEST_RANGE = 1000  # a variable with almost no coupling must not stretch the schedule
_FIELD = 2.0  # sqa's first transverse field, over the temperature. More is slower and no better


class Part(NamedTuple):
    """Some of the reads of one problem."""

    problem: int
    reads: int
    seed: int


class Effort(NamedTuple):
    reads: int
    sweeps: int = 0


class Recipe(NamedTuple):
    """How to run a sampler. The defaults suit a caller's own, which may be a QPU or exhaustive.

    options: gives more keywords, from the Ising model, the sweeps and whether there is a start
    fresh, refining: the effort for a problem without a start, and the smaller one with a start
    reads_per_task: the most reads in one call; None for all the reads of a QUBO
    """

    sampler: Any
    options: Callable[[Any, int, bool], dict[str, Any]] | None = None
    fresh: Effort = Effort(READS)
    refining: Effort = Effort(20)
    reads_per_task: int | None = None
    needs_small_qubos: bool = True

    def sample(
        self, model: Any, part: Part, sweeps: int, progress: Progress, start: np.ndarray | None
    ) -> np.ndarray:
        """(reads, variables) bits of a dimod model, with the variables in sorted order.

        `start` is one such row, or one for each read.
        """
        progress.check()
        variables = sorted(model.variables)
        offered: dict[str, Any] = {"num_reads": part.reads, "seed": part.seed}
        keywords = {name: offered[name] for name in offered if name in self.sampler.parameters}
        if self.options:
            model = model.spin
            keywords |= self.options(model, sweeps, start is not None)
            keywords["interrupt_function"] = progress.is_cancelled
            if start is not None:
                keywords["initial_states"] = (2 * start.astype(np.int8) - 1, variables)
                keywords["initial_states_generator"] = "tile"
        try:
            samples = self.sampler.sample(model, **keywords)
            progress.check()
            columns = [samples.variables.index(variable) for variable in variables]
            bits = samples.record.sample[:, columns] > 0
            if not len(bits):
                raise ValueError("it returned no reads")
        except Cancelled:
            raise
        except Exception as error:
            name = type(self.sampler).__name__
            raise SolverError(f"The sampler {name} gave no answer to a QUBO: {error}") from error
        return bits


class DimodSolver(Solver):
    def __init__(self, recipe: Recipe, reads: int | None = None) -> None:
        self._recipe, self._reads = recipe, reads
        self.needs_small_qubos = recipe.needs_small_qubos

    def announce(self, workload: Workload, progress: Progress) -> None:
        if workload.qubos > MANY_QUBOS:
            progress.info(
                f"The solver has {workload.qubos:,} QUBOs to answer, which can take minutes. "
                "For a quicker run, lower MAX_SAMPLES or READS, or use SOLVER=local."
            )

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        recipe = self._recipe
        effort = recipe.fresh if problems.start is None else recipe.refining
        self.reads_used = self._reads or max(effort.reads, 2 * count)

        def run(part: Part) -> tuple[int, np.ndarray]:
            model = dimod.BQM(problems.qubo(part.problem), dimod.BINARY)
            start = None
            if problems.start is not None:
                start = problems.bit_strings(part.problem, problems.start[part.problem, None])
            bits = recipe.sample(model, part, effort.sweeps, progress, start)
            return part.problem, best_codes(problems, part.problem, bits, count)

        most = recipe.reads_per_task or self.reads_used
        parts = split_reads(range(len(problems)), self.reads_used, most, seed)
        if recipe.options:
            return merge(problems, thread_map(run, parts, progress), count)
        # One call at a time: a caller's sampler may not be thread-safe.
        return merge(problems, map(run, parts), count)

    def facts(self) -> dict[str, float | str]:
        takes_reads = "num_reads" in self._recipe.sampler.parameters
        return {"Reads per QUBO": self.reads_used} if takes_reads else {}


def split_reads(problems: Iterable[int], reads: int, most: int, seed: int) -> list[Part]:
    """Splits each problem's reads into the fewest near-equal parts of at most `most` reads."""
    count = math.ceil(reads / most)
    parts = []
    for problem in problems:
        seeds = np.random.default_rng([seed, problem]).integers(2**31, size=count).tolist()
        parts += [Part(problem, (reads + part) // count, seeds[part]) for part in range(count)]
    return parts


def best_codes(problems: DualProblems, index: int, bits: np.ndarray, count: int) -> np.ndarray:
    """(count, n): the best of one problem's bit strings (reads, variables)."""
    problem = problems[index : index + 1]
    return Solutions.best_of(problem, problem.codes(bits)[None], count).codes[0]


def merge(problems: DualProblems, found: Iterable[tuple[int, np.ndarray]], count: int) -> Solutions:
    """The best solutions, from each part's problem and `best_codes`, in any order."""
    candidates: list[list[np.ndarray]] = [[] for _ in range(len(problems))]
    for index, codes in found:
        candidates[index].append(codes)
    ranked = [
        Solutions.best_of(problems[index : index + 1], np.concatenate(codes)[None], count)
        for index, codes in enumerate(candidates)
    ]
    return Solutions.joined(ranked)


def neal_recipe() -> Recipe:
    """Simulated annealing by single bit flips."""
    from neal import SimulatedAnnealingSampler

    def options(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
        weakest, strongest = coupling_range(ising)
        betas = ((_WARM if refining else _HOT) / strongest, _COLD / weakest)
        return {"num_sweeps": sweeps, "beta_range": betas}

    sampler, fresh, refining = SimulatedAnnealingSampler(), Effort(READS, 300), Effort(20, 100)
    return Recipe(sampler, options, fresh, refining, READS_PER_TASK, needs_small_qubos=False)


def tabu_recipe() -> Recipe:
    """Tabu search. A sweep is as many flips as there are variables, each the best one allowed."""
    from dwave.samplers import TabuSampler

    def options(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
        # By default Ocean ends a read by the clock, and then a seed would not fix the answer.
        effort = {"coefficient_z_first": sweeps * len(ising), "lower_bound_z": 0}
        return {"timeout": None, "num_restarts": 0, **effort}

    # A read searches further than one of neal's, and takes longer. A call cannot be cancelled.
    sampler, fresh, refining = TabuSampler(), Effort(40, 20), Effort(4, 20)
    return Recipe(sampler, options, fresh, refining, reads_per_task=4, needs_small_qubos=False)


def sqa_recipe() -> Recipe:
    """Path-integral Monte Carlo, in which a transverse field fades as the problem's own grows."""
    from dwave.samplers.sqa import PathIntegralAnnealingSampler

    def options(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
        # Ocean's default has no transverse field, which would make this neal again. The field
        # disturbs the state as heat does, so the schedule starts warm rather than hot.
        weakest, strongest = coupling_range(ising)
        return {
            "beta_schedule_type": "custom",
            "Hp_field": np.geomspace(_WARM / strongest, _COLD / weakest, sweeps),
            "Hd_field": np.linspace(_FIELD, 0, sweeps),
        }

    # On the papers' QUBOs a sweep takes about fifty times as long as neal's.
    sampler = PathIntegralAnnealingSampler()
    return Recipe(sampler, options, Effort(40, 50), Effort(10, 20), READS_PER_TASK)


def random_recipe() -> Recipe:
    """Random bits. It is a control for a QPU, so it gets a QPU's QUBOs and the emulator's reads."""
    from dwave.samplers import RandomSampler

    return Recipe(RandomSampler(), refining=Effort(QPU_REFINING_READS), reads_per_task=1000)


RECIPES = {"neal": neal_recipe, "tabu": tabu_recipe, "sqa": sqa_recipe, "random": random_recipe}


def coupling_range(ising: Any) -> tuple[float, float]:
    """The least and the greatest of the variables' strongest couplings.

    neal's own range ends at the smallest coupling of all. An RBF kernel's is nearly zero, which
    would leave most of the sweeps frozen.
    """
    fields, (first, second, couplings), _ = ising.to_numpy_vectors()
    scales = np.zeros(len(fields))
    for ends in (first, second):
        np.maximum.at(scales, ends, np.abs(couplings))
    strongest = float(scales.max() or np.abs(fields).max() or 1.0)
    return max(float(scales.min()), strongest / _WIDEST_RANGE), strongest
