"""Methods and solvers on the same folds, beside scikit-learn's SVM and a random forest."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers import open_solver
from qsvm_qgis.core.solvers.annealing import Annealing, Answered
from qsvm_qgis.core.solvers.base import Solver
from qsvm_qgis.core.solvers.dual import Solutions
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.solvers.replay import random_control, replaying
from qsvm_qgis.core.threads import single_threaded_blas, thread_map
from qsvm_qgis.core.training.baselines import Control
from qsvm_qgis.core.training.machines import ClassFit, ValueFit
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import HeldOut, Task
from qsvm_qgis.core.training.validation import fit_folds, validation_splits

BASELINE, FOREST = "classical", "random forest"
_FORESTS = {ClassFit: RandomForestClassifier, ValueFit: RandomForestRegressor}
# scikit-learn's default number, grown a few at a time so that a run can stop.
_TREES, _TREES_AT_ONCE = 100, 5
_STAGES = 7  # points on the way to a model: enough for a curve, and each takes a replay


class Stage(NamedTuple):
    """The folds' held-out `score` after this many QUBOs and seconds of the solver's time."""

    qubos: int
    seconds: float
    score: float


@dataclass(frozen=True)
class Contender:
    """`seconds` and `qubos` are for all folds; `support_vectors` is a fold's mean.

    `stages` end with the finished folds. Only a method that works in rounds has earlier ones.
    `control` is there for a QPU.
    """

    method: str
    solver: str
    held_out: HeldOut
    seconds: float
    support_vectors: float | None = None
    qubos: int = 0
    facts: dict[str, float | str] = field(default_factory=dict)
    largest: int = 0
    stages: Sequence[Stage] = ()
    control: Control | None = None


@dataclass(frozen=True)
class Comparison:
    """Every contender predicted the same samples, in one order."""

    task: Task
    contenders: list[Contender]

    @property
    def baseline(self) -> HeldOut:
        """scikit-learn's SVM."""
        return next(entry.held_out for entry in self.contenders if entry.method == BASELINE)


def compare(
    task: Task,
    samples: Samples,
    settings: Settings,
    methods: Sequence[str],
    solvers: Sequence[str],
    progress: Progress,
) -> Comparison:
    """Tuning is classical; every fold's coefficients come from the named solver."""
    task.check(samples, settings)
    samples = samples.canonical()
    splits = validation_splits(task, samples, settings.seed)
    if not splits:
        raise InputError("Nothing can be held out: each class needs two polygons or groups.")
    seen = [samples[rows] for rows, _ in splits]
    unseen = [samples[rows] for _, rows in splits]
    entries = list(product([name for name in methods if name != BASELINE], solvers))
    fit = task.prepare(samples, settings).fit
    for method in methods:  # before any of them has spent a QPU's time
        method_named(method).check(fit, settings)
    shares = np.linspace(0, 1, len(entries) + 3)
    contenders = []
    with single_threaded_blas(), ExitStack() as stack:
        # One solver for all methods, so that a QPU's budget covers the whole comparison.
        opened: dict[str, Solver] = {"": LocalAnnealer()}
        for name in dict.fromkeys(name for _, name in entries):
            opened[name] = stack.enter_context(open_solver(replace(settings.solver, name=name)))
            opened[name].capacity(progress)
        for done, (method, name) in enumerate([*entries, (BASELINE, "")]):
            progress.info(f"Validating {method} on {name}." if name else f"Validating {method}.")
            own, share = replace(settings, method=method), progress.part(*shares[done : done + 2])
            contenders.append(_svm(task, [samples, *seen], unseen, own, name, opened[name], share))
        contenders.append(_forest(task, seen, unseen, settings, progress.part(*shares[-2:])))
    return Comparison(task, contenders)


def _svm(
    task: Task,
    parts: list[Samples],
    unseen: list[Samples],
    settings: Settings,
    name: str,
    solver: Solver,
    progress: Progress,
) -> Contender:
    """`parts` are all the samples, and then those that each fold trains on."""
    start = time.perf_counter()
    # Tuned as in training, where the folds take the form of the whole model.
    tunings = method_named(settings.method).tuned_fits(task, parts, settings, progress.part(0, 0.4))
    validate = partial(fit_folds, [fold for fold, _ in tunings[1:]], unseen, settings)
    answers: list[Solutions] = []
    work = [(0, 0.0)]  # QUBOs and seconds so far, after each call

    def note(call: Answered) -> None:
        answers.append(call.solutions)
        qubos, seconds = work[-1]
        work.append((qubos + len(call.problems), seconds + call.seconds))

    annealing = Annealing(solver, settings.seed, note)
    held_out, fitted = validate(annealing, progress.part(0.4, 0.8))
    seconds = time.perf_counter() - start
    annealing.refuse_unusable()
    if annealing.log.cut_short:
        progress.warn(f"QPU_BUDGET ended {settings.method} on {name} short of the optimum.")
    stages = []
    if annealing.log.gaps and answers:
        # Replaying costs the solver nothing, and keeps the scoring out of the times above.
        for calls in np.unique(np.geomspace(1, len(answers), _STAGES + 1).astype(int))[:-1]:
            so_far, _ = validate(replaying(solver, answers[:calls]), progress.quiet())
            stages.append(Stage(*work[calls], float(so_far.score()[0])))
    if answers:
        stages.append(Stage(*work[-1], float(held_out.score()[0])))
    control = None
    if chance := annealing.answers.against_chance(progress):
        random = random_control(annealing)
        guessed, _ = validate(random, progress.quiet())
        control = Control(chance, held_out, guessed, random.log.qubos)
        control.tell(progress, f"{settings.method} on {name}. ")
    return Contender(
        settings.method,
        name,
        held_out,
        seconds,
        support_vectors=float(np.mean([fold.model.expansion.size for fold in fitted])),
        qubos=annealing.log.qubos,
        facts=solver.facts(),
        largest=annealing.log.largest,
        stages=stages,
        control=control,
    )


def _forest(
    task: Task, seen: list[Samples], unseen: list[Samples], settings: Settings, progress: Progress
) -> Contender:
    """On the same features and the same target as the SVMs, with scikit-learn's defaults."""

    def predict(fold: int) -> np.ndarray:
        prepared = task.prepare(seen[fold], settings)
        fit = prepared.fit
        forest = _FORESTS[type(fit)](random_state=settings.seed, warm_start=True)
        for trees in range(_TREES_AT_ONCE, _TREES + 1, _TREES_AT_ONCE):
            progress.check()
            forest.set_params(n_estimators=trees).fit(fit.points, fit.target, fit.weights)
        return task.forest_outputs(prepared, forest, unseen[fold].spectra)

    start = time.perf_counter()
    outputs = np.hstack(thread_map(predict, range(len(seen)), progress))
    held_out = task.held_out(Samples.joined(unseen), outputs)
    return Contender(FOREST, "", held_out, time.perf_counter() - start)
