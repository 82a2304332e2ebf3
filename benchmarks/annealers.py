"""Time to solution on the QSVM paper's 23 recorded QUBOs. Every solver here is classical.

A trial is one read of an Ocean sampler, with the set-up shared among many, or one whole call of
`local`. If it takes t and succeeds with probability p, the time to succeed with 99% probability is
t·ln(0.01)/ln(1 − p), and never less than t. A pilot picks each solver's settings from a grid, and
fresh seeds then measure them. Times are CPU time on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import count, product

import dimod
import numpy as np

from benchmarks import data
from benchmarks.measure import table
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.dual import DualProblems, Encoding
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.solvers.samplers import RECIPES, Part, coupling_range
from qsvm_qgis.core.threads import single_threaded_blas

GAMMA, XI, ENCODING = 0.25, 1.0, Encoding(base=2, bits=3)  # those of the recorded runs
TARGETS = {"The best known energy": 1e-9, "Within 1% of it": 0.01}
PILOT_QUBOS, PILOT_SHARE = slice(None, None, 4), 0.15
CALL_SECONDS = 0.05  # long enough that a sampler's set-up hardly counts

# The energies of some trials, from a problem, a number of trials and a seed.
Trials = Callable[[DualProblems, int, int], np.ndarray]


def recorded_problems(runs: list[dict[str, np.ndarray]]) -> DualProblems:
    """The runs' samples as one padded batch, checked against the recorded matrices."""
    count, width = len(runs), max(len(run["y"]) for run in runs)
    problems = DualProblems(
        np.zeros((count, width, width)),
        np.zeros((count, width)),
        np.zeros((count, width, ENCODING.bits)),
    )
    for index, run in enumerate(runs):
        size, kernel = len(run["y"]), Kernel("rbf", GAMMA).matrix(run["X"], run["X"])
        problems.hessian[index, :size, :size] = (kernel + XI) * np.outer(run["y"], run["y"])
        problems.linear[index, :size] = -1
        problems.weights[index, :size] = ENCODING.weights
        np.testing.assert_allclose(problems.qubo(index), run["Q"], atol=1e-9)
    return problems


def local_trials(reads: int, sweeps: int) -> Trials:
    def run(problem: DualProblems, trials: int, seed: int) -> np.ndarray:
        solver, seeds = LocalAnnealer(reads, sweeps), range(seed * 1000, seed * 1000 + trials)
        return np.array([solver.solve(problem, 1, one, Progress()).energies[0, 0] for one in seeds])

    return run


def ocean_trials(name: str, sweeps: int, changes: Callable[[dimod.BQM], dict]) -> Trials:
    """The plugin's way to run the sampler, with some keywords changed."""
    usual = RECIPES[name]()
    recipe = usual._replace(options=lambda *given: usual.options(*given) | changes(given[0]))

    def run(problem: DualProblems, trials: int, seed: int) -> np.ndarray:
        model = dimod.BQM(problem.qubo(0), dimod.BINARY)
        bits = recipe.sample(model, Part(0, trials, seed), sweeps, Progress(), None)
        return problem.energies(problem.codes(bits)[None])[0]

    return run


def betas(ising: dimod.BQM, hot: float, cold: float) -> tuple[float, float]:
    """The first is over the strongest variable's coupling, and the last over the weakest's."""
    weakest, strongest = coupling_range(ising)
    return hot / strongest, cold / weakest


def local_grid() -> Iterator[tuple[str, Trials]]:
    for reads, sweeps in product((2, 8, 32), (5, 10, 40)):
        yield f"{reads} reads, {sweeps} sweeps", local_trials(reads, sweeps)


def neal_grid() -> Iterator[tuple[str, Trials]]:
    for sweeps, span in product((200, 1000, 10_000), (None, (0.2, 30), (3, 30), (10, 60))):

        def changes(ising: dimod.BQM, span: tuple | None = span) -> dict:
            return {"beta_range": span and betas(ising, *span)}

        name = "β {:g} to {:g}".format(*span) if span else "Ocean's β"
        yield f"{sweeps:,} sweeps, {name}", ocean_trials("neal", sweeps, changes)


def tabu_grid() -> Iterator[tuple[str, Trials]]:
    for (sweeps, restarts), tenure in product(((10, 0), (10, 30), (2, 200)), (8, 12, 20)):
        changes = {"tenure": tenure, "num_restarts": restarts}
        name = f"{sweeps} sweeps, tenure {tenure}, {restarts} restarts"
        yield name, ocean_trials("tabu", sweeps, lambda _, changes=changes: changes)


def sqa_grid() -> Iterator[tuple[str, Trials]]:
    for sweeps, field, hot in product((100, 400), (0.5, 2), (2, 10)):

        def changes(ising: dimod.BQM, given: tuple = (sweeps, field, hot)) -> dict:
            steps, first_field, first_beta = given
            return {
                "Hp_field": np.geomspace(*betas(ising, first_beta, 60), steps),
                "Hd_field": np.linspace(first_field, 0, steps),
            }

        yield f"{sweeps} sweeps, field {field}, β {hot} to 60", ocean_trials("sqa", sweeps, changes)


GRIDS = {"local": local_grid, "neal": neal_grid, "tabu": tabu_grid, "sqa": sqa_grid}


def measure(run: Trials, problem: DualProblems, seconds: float, seed: int) -> tuple:
    """The energies of the trials that fit in `seconds`, and the seconds of one."""
    energies, trials, start = [], 1, time.process_time()
    for call in count(seed):
        energies.extend(run(problem, trials, call))
        spent = time.process_time() - start
        if spent >= seconds:
            return np.array(energies), spent / len(energies)
        trials = max(1, int(CALL_SECONDS * len(energies) / spent))


def time_to_solution(energies: np.ndarray, seconds: float, best: float, slack: float) -> float:
    """Infinite where no trial succeeded."""
    chance = np.mean(energies <= best + slack * abs(best))
    if not chance:
        return np.inf
    return seconds * (1 if chance >= 0.99 else np.log(0.01) / np.log1p(-chance))


def best_settings(grid: dict, problems: list, best: np.ndarray, seconds: float) -> str:
    """By the median time to each target in turn, and then by the lowest energies."""

    def merit(name: str) -> tuple:
        runs = [measure(grid[name], problem, seconds, 1) for problem in problems]
        times = [
            [time_to_solution(*run, low, slack) for run, low in zip(runs, best, strict=True)]
            for slack in TARGETS.values()
        ]
        nearness = np.mean([energies.min() for energies, _ in runs] / best)
        return (*np.median(times, axis=1), -nearness)

    return min(grid, key=merit)


def main(seconds: float = 3) -> None:
    runs = [dict(np.load(path)) for path in sorted(data.path("dwave_runs").glob("*.npz"))]
    problems = [recorded_problems([run]) for run in runs]
    with single_threaded_blas():
        best = np.array([local_trials(256, 60)(problem, 1, 0)[0] for problem in problems])
        results = {}
        for solver, settings in GRIDS.items():
            grid = dict(settings())
            pilot = (problems[PILOT_QUBOS], best[PILOT_QUBOS], PILOT_SHARE * seconds)
            name = best_settings(grid, *pilot)
            results[solver, name] = [measure(grid[name], one, seconds, 1000) for one in problems]
    for found in results.values():
        best = np.minimum(best, [energies.min() for energies, _ in found])

    def cell(milliseconds: float) -> str:
        return f"{milliseconds:,.0f}" if np.isfinite(milliseconds) else "not reached"

    for target, slack in TARGETS.items():
        rows = []
        for (solver, name), found in results.items():
            pairs = zip(found, best, strict=True)
            times = 1000 * np.array([time_to_solution(*run, low, slack) for run, low in pairs])
            reached = f"{np.isfinite(times).sum()} of {len(times)}"
            figures = (times.min(), np.median(times), times.max())
            rows.append([f"`{solver}`", name, reached, *map(cell, figures)])
        table([target, "Settings", "Reached", "Quickest, ms", "Median, ms", "Slowest, ms"], rows)
    floor = seconds * np.log(0.01) / np.log(0.05)
    print(f"Not reached, in {seconds:g} s a QUBO, means over {floor:.1f} s with 95% confidence.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time to solution on the recorded QUBOs.")
    parser.add_argument("--seconds", type=float, default=3, help="for each solver and QUBO")
    main(parser.parse_args().seconds)
