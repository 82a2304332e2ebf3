"""One adapter for dimod samplers: Ocean's neal, tabu, sqa and random, and a caller's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dimod
import numpy as np

from qsvm_qgis.core.errors import Cancelled, SolverError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.dual import DualProblems, Solutions
from qsvm_qgis.core.solvers.readparts import Part, best_codes, merge, split_reads
from qsvm_qgis.core.threads import thread_map

# A state that is nearly right needs less work than a random one, and `joint` sends many.
READS, _SWEEPS = 100, 300
_REFINING_READS, _REFINING_SWEEPS = 20, 100
# On a small QUBO the best of 25 noisy reads is mostly the optimum, and more reads would cost more
# than the programming of a QPU does.
QPU_REFINING_READS = 25
# Fixed, so that the answer does not depend on the number of threads.
READS_PER_TASK = 50
# Inverse temperatures, in units of a coupling. A warm start keeps most of a good state.
_HOT, _WARM, _COLD = 0.2, 2.0, 30.0
_WIDEST_RANGE = 1000  # a variable with next to no coupling must not stretch the schedule
# sqa's first transverse field, over the temperature. A stronger one is slower and no better.
_FIELD = 2.0

# A sampler's keywords for an Ising model, a number of sweeps, and whether there is a start.
Options = Callable[[Any, int, bool], dict[str, Any]]


@dataclass(frozen=True)
class Recipe:
    """How to run a sampler. Without `options` it runs as it stands, one call at a time.

    `sweeps` and `reads` are each for a problem without a start, and for one with. Without
    `reads_per_task`, one call takes all the reads of a QUBO.
    """

    sampler: Any
    options: Options | None = None
    sweeps: tuple[int, int] = (_SWEEPS, _REFINING_SWEEPS)
    reads: tuple[int, int] = (READS, _REFINING_READS)
    reads_per_task: int | None = READS_PER_TASK
    needs_small_qubos: bool = False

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
        return np.asarray(bits)


class DimodSolver(Solver):
    def __init__(self, recipe: Recipe, reads: int | None = None) -> None:
        self._recipe, self._reads = recipe, reads
        self.needs_small_qubos = recipe.needs_small_qubos

    def solve(self, problems: DualProblems, count: int, seed: int, progress: Progress) -> Solutions:
        recipe, refining = self._recipe, problems.start is not None
        reads = self.reads_used = self._reads or max(recipe.reads[refining], 2 * count)

        def run(part: Part) -> tuple[int, np.ndarray]:
            model = dimod.BQM(problems.qubo(part.problem), dimod.BINARY)
            start = None
            if problems.start is not None:
                start = problems.bit_strings(part.problem, problems.start[part.problem, None])
            bits = recipe.sample(model, part, recipe.sweeps[refining], progress, start)
            return part.problem, best_codes(problems, part.problem, bits, count)

        most = recipe.reads_per_task or reads
        parts = [part for at in range(len(problems)) for part in split_reads(at, reads, most, seed)]
        if recipe.options:
            return merge(problems, thread_map(run, parts, progress), count)
        # One call at a time: nothing says that a caller's sampler is safe in threads.
        return merge(problems, map(run, parts), count)

    def facts(self) -> dict[str, float | str]:
        takes_reads = "num_reads" in self._recipe.sampler.parameters
        return {"Reads per QUBO": self.reads_used} if takes_reads else {}


def neal_recipe() -> Recipe:
    """Simulated annealing by single bit flips."""
    from neal import SimulatedAnnealingSampler

    def options(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
        weakest, strongest = coupling_range(ising)
        betas = ((_WARM if refining else _HOT) / strongest, _COLD / weakest)
        return {"num_sweeps": sweeps, "beta_range": betas}

    return Recipe(SimulatedAnnealingSampler(), options)


def tabu_recipe() -> Recipe:
    """Tabu search. A sweep is as many flips as there are variables, each the best one allowed."""
    from dwave.samplers import TabuSampler

    def options(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
        # Ocean ends a read by the clock, so that a seed would not fix the answer.
        effort = {"coefficient_z_first": sweeps * len(ising), "lower_bound_z": 0}
        return {"timeout": None, "num_restarts": 0, **effort}

    # One read goes much further than one of neal's, and costs more. A call cannot be cancelled,
    # so each has few.
    return Recipe(TabuSampler(), options, sweeps=(20, 20), reads=(40, 4), reads_per_task=4)


def sqa_recipe() -> Recipe:
    """Path-integral Monte Carlo, in which a transverse field fades as the problem's own grows."""
    from dwave.samplers.sqa import PathIntegralAnnealingSampler

    def options(ising: Any, sweeps: int, refining: bool) -> dict[str, Any]:
        # Ocean's default has no transverse field, which would make this neal again. The field
        # stirs the state as heat would, so it starts no more than warm.
        weakest, strongest = coupling_range(ising)
        return {
            "beta_schedule_type": "custom",
            "Hp_field": np.geomspace(_WARM / strongest, _COLD / weakest, sweeps),
            "Hd_field": np.linspace(_FIELD, 0, sweeps),
        }

    # On the papers' QUBOs a sweep takes about fifty times as long as neal's.
    sampler = PathIntegralAnnealingSampler()
    return Recipe(sampler, options, sweeps=(50, 20), reads=(40, 10), needs_small_qubos=True)


def random_recipe() -> Recipe:
    """Fair coins. It is a control for a QPU, so it gets a QPU's QUBOs and the emulator's reads."""
    from dwave.samplers import RandomSampler

    reads = (READS, QPU_REFINING_READS)
    return Recipe(RandomSampler(), reads=reads, reads_per_task=1000, needs_small_qubos=True)


def callers_recipe(sampler: Any) -> Recipe:
    """It may be a QPU, or try every state."""
    return Recipe(sampler, reads_per_task=None, needs_small_qubos=True)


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
