"""Everything that a user can set about training. None means: tuned, or the method's default."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError

Value = TypeVar("Value")


def first_given(value: Value | None, default: Value) -> Value:
    return default if value is None else value


def check_choice(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")


def _check_above(name: str, value: float | None, floor: float) -> None:
    if value is not None and not floor < value < math.inf:
        raise InputError(f"{name} must be above {floor:g}, not {value:g}.")


def _check_within(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")


@dataclass(frozen=True)
class SolverSettings:
    """`annealing_time` is in microseconds; `qpu_budget` in seconds of QPU access time."""

    name: Any = defaults.SOLVERS[0]  # or, from Python, any dimod sampler
    reads: int | None = None
    chain_strength: float | None = None
    annealing_time: float | None = None
    qpu_budget: float = defaults.QPU_BUDGET_SECONDS
    topology: str = defaults.TOPOLOGIES[0]
    answers_folder: str | None = None  # keeps a QPU's answers, so that none is paid for twice

    @property
    def label(self) -> str:
        return self.name if isinstance(self.name, str) else type(self.name).__name__

    def __post_init__(self) -> None:
        if isinstance(self.name, type) or not hasattr(self.name, "sample"):
            check_choice("SOLVER", self.name, defaults.SOLVERS)
        check_choice("TOPOLOGY", self.topology, defaults.TOPOLOGIES)
        _check_within("READS", self.reads, 1, 100_000)
        _check_above("CHAIN_STRENGTH", self.chain_strength, 0)
        _check_above("ANNEALING_TIME", self.annealing_time, 0)
        _check_above("QPU_BUDGET", self.qpu_budget, 0)


@dataclass(frozen=True)
class Settings:
    """`base`, `bits`, `exponent`, `xi` and `beta` are the papers' B, K, P, ξ and β."""

    method: str = defaults.METHODS[0]
    kernel: str = defaults.KERNELS[0]
    c: float | None = None
    gamma: float | None = None
    epsilon: float | None = None
    balance: bool = False
    base: float | None = None
    bits: int | None = None
    exponent: int | None = None
    xi: float | None = None
    beta: float | None = None
    subset_size: int | None = None
    solutions: int | None = None
    combination: str = defaults.COMBINATIONS[0]
    variable: str = "generic"
    ocx: str = defaults.OCX_USES[0]
    start_from: str = defaults.STARTS[0]
    seed: int = 0
    solver: SolverSettings = field(default_factory=SolverSettings)

    def __post_init__(self) -> None:
        check_choice("METHOD", self.method, defaults.METHODS)
        check_choice("KERNEL", self.kernel, defaults.KERNELS)
        check_choice("COMBINATION", self.combination, defaults.COMBINATIONS)
        check_choice("VARIABLE", self.variable, defaults.VARIABLES)
        check_choice("OCX", self.ocx, defaults.OCX_USES)
        check_choice("START_FROM", self.start_from, defaults.STARTS)
        _check_above("C", self.c, 0)
        _check_above("GAMMA", self.gamma, 0)
        _check_above("BASE", self.base, 1)
        _check_within("BASE", self.base, 1, 100)
        _check_within("EPSILON", self.epsilon, 0, 10)
        _check_within("BITS", self.bits, 1, 6)
        _check_within("EXPONENT", self.exponent, 0, 10)
        _check_within("XI", self.xi, 0, 1000)
        _check_within("BETA", self.beta, 0, 1000)
        _check_within("SUBSET_SIZE", self.subset_size, 2, 1000)
        _check_within("SOLUTIONS", self.solutions, 1, 1000)
        _check_within("SEED", self.seed, 0, 2**31 - 1)
