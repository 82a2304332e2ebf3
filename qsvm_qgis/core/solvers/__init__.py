"""The solvers, by name. Each module loads on first use: Ocean takes a second to import."""

from qsvm_qgis.core.settings import SolverSettings
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.local import LocalAnnealer

DESCRIPTIONS = {
    "local": "classical simulated annealing on this computer",
    "neal": "Ocean's classical simulated annealing on this computer",
    "tabu": "Ocean's classical tabu search on this computer",
    "sqa": "Ocean's path-integral simulation of quantum annealing on this computer",
    "random": "random bits, with no search at all: a control",
    "dwave": "the solver that D-Wave's service offered",
    "dwave-emulated": "classical simulated annealing on a QPU's graph",
}


def describe(label: str) -> str:
    """A solver's label, and what it is."""
    return f"{label} ({DESCRIPTIONS.get(label, 'a dimod sampler given in Python')})"


def open_solver(settings: SolverSettings) -> Solver:
    if settings.name == "local":
        return LocalAnnealer(settings.reads)
    if settings.name == "dwave":
        from qsvm_qgis.core.solvers.dwave.qpu import DWaveQpu

        return DWaveQpu(settings)
    if settings.name == "dwave-emulated":
        from qsvm_qgis.core.solvers.dwave.emulated import EmulatedQpu

        return EmulatedQpu(settings)
    if hasattr(settings.name, "edgelist"):
        from qsvm_qgis.core.solvers.dwave.chained import StructuredSampler

        return StructuredSampler(settings)
    from qsvm_qgis.core.solvers.samplers import RECIPES, DimodSolver, Recipe

    if isinstance(settings.name, str):
        return DimodSolver(RECIPES[settings.name](), settings.reads)
    return DimodSolver(Recipe(settings.name), settings.reads)
