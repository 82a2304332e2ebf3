"""From samples to a tuned, validated and calibrated model."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers import open_solver
from qsvm_qgis.core.solvers.annealing import Annealing, AnnealingLog
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.solvers.replay import random_control
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.baselines import Control
from qsvm_qgis.core.training.fitplan import FitPlan
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import HeldOut, Prepared, Task
from qsvm_qgis.core.training.tuning import Tuned
from qsvm_qgis.core.training.validation import Fold, validation_splits

# Takes the held-out samples, the folds and the link, and returns both as they are in the final map.
Judge = Callable[[Any, list[Fold], Any], tuple[HeldOut, Any]]


class QuboExport(NamedTuple):
    """The zip for a model's QUBOs, and the feature id of each sample's origin."""

    path: Path
    ids: Sequence[int]


@dataclass(frozen=True)
class Training:
    """`held_out` is None where validation was off, or no group could be spared.

    `control` is there for a QPU, real or emulated.
    """

    model: Model
    task: Task
    samples: Samples
    settings: Settings
    tuned: Tuned
    held_out: HeldOut | None
    log: AnnealingLog
    prepared: Prepared
    folds: list[Fold]
    control: Control | None = None


def train(
    task: Task,
    samples: Samples,
    settings: Settings,
    progress: Progress,
    validate: bool = True,
    export: QuboExport | None = None,
    judge: Judge | None = None,
) -> Training:
    """Tuning is always classical. `fitplan` says what solves the model and its folds."""
    task.check(samples, settings)
    samples = samples.canonical()
    method = method_named(settings.method)
    splits = validation_splits(task, samples, settings.seed) if validate else []
    if export and not method.ANNEALS:
        raise InputError(f"METHOD={settings.method} has no QUBOs to write to OUTPUT_QUBOS.")
    solver = open_solver(settings.solver) if method.ANNEALS else LocalAnnealer()
    with solver, single_threaded_blas(), ExitStack() as files:
        archive = None
        if export:
            from qsvm_qgis.core.solvers.archive import QuboArchive  # only this needs dimod

            archive = QuboArchive(*export)
            files.enter_context(archive.zip)
        solver.capacity(progress)  # a missing token or package should not wait for the tuning
        parts = [samples, *(samples[rows] for rows, _ in splits)]
        tunings = method.tuned_fits(task, parts, settings, progress.part(0, 0.4))
        whole, *of_folds = (prepared for prepared, _ in tunings)
        unseen = [samples[rows] for _, rows in splits]
        plan = FitPlan(whole, of_folds, unseen, settings).within_budget(solver, progress)
        final, tuned = next(tuning for tuning in tunings if tuning[0] is plan.final)
        annealing = Annealing(solver, settings.seed, archive.add if archive else None, final.fit)
        solved = 0.85 if solver.needs_control else 1
        model, held_out, folds = plan.solve(annealing, progress.part(0.4, solved))
        if archive:
            archive.finish(final.samples, final.link, final.grown)
    _tell(annealing.log, progress)
    link: Any = model.link
    if held_out:
        held_out.warn_of_gaps(progress)
        link = held_out.calibrated(link)
        if judge:
            held_out, link = judge(held_out, folds, link)
    control = _control(plan, annealing, held_out, judge, progress.part(solved, 1))
    about = _about(settings, tuned, final.labelled, held_out, annealing.log)
    if control:
        about |= {"control": control.summary(), "annealer": annealing.log.facts.get("Annealer")}
    model = replace(model, link=link, about=about)
    return Training(
        model, task, final.labelled, settings, tuned, held_out, annealing.log, final, folds, control
    )


def _control(
    plan: FitPlan, finished: Annealing, own: HeldOut | None, judge: Judge | None, progress: Progress
) -> Control | None:
    """For a QPU: the same fits with random answers, judged in the same way."""
    with single_threaded_blas():
        chance = finished.answers.against_chance(progress)
        if chance is None:
            return None
        random, silent = random_control(finished), Progress(progress.show, progress.is_cancelled)
        model, held_out, folds = plan.solve(random, silent, is_control=True)
    if held_out and judge:
        held_out, _ = judge(held_out, folds, model.link)
    control = Control(chance, own, held_out, random.log.qubos)
    control.tell(progress)
    return control


def _tell(log: AnnealingLog, progress: Progress) -> None:
    if log.qubos:
        solved = "QUBO was answered" if log.qubos == 1 else f"{log.qubos:,} QUBOs were answered"
        progress.info(f"The model's {solved} by {log.model_from}.")
    if log.figures_from:
        progress.info(f"The validation figures come from {log.figures_from}.")
    if log.cut_short:
        progress.warn(
            "QPU_BUDGET ended the training short of the optimum, for the model and its folds "
            "alike. Raise it and run again to continue: finished answers are not paid for twice."
        )
    elif log.unconverged:
        progress.warn(
            f"Decision functions that stopped short of the optimum: {log.unconverged}. "
            "More READS or a smaller C may help."
        )


def _about(
    settings: Settings, tuned: Tuned, samples: Samples, held_out: HeldOut | None, log: AnnealingLog
) -> dict[str, object]:
    figures = held_out.figures() if held_out else {}
    return {
        "method": settings.method,
        "solver": settings.solver.label if method_named(settings.method).ANNEALS else None,
        "seed": settings.seed,
        "balance": settings.balance,
        "hyperparameters": asdict(tuned.hyper),
        "samples": len(samples),
        "qubos": log.qubos,
        "validation": {name: value for name, value in figures.items() if math.isfinite(value)},
    }
