"""`joint`: QUBOs of the papers' size, each of which takes the rest of the model into account.

Where validation allows, they are those of a compact kernel, and the model is a few dozen centres.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.base import Workload
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.threads import thread_map
from qsvm_qgis.core.training.machines import Fit, assemble_each
from qsvm_qgis.core.training.methods import steppers
from qsvm_qgis.core.training.methods.base import Method, largest_qubo, subset_size
from qsvm_qgis.core.training.methods.centrecount import count_centres
from qsvm_qgis.core.training.methods.descent import descend
from qsvm_qgis.core.training.methods.nystrom import basis_of
from qsvm_qgis.core.training.methods.primal import solve_primal
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import Prepared, Task
from qsvm_qgis.core.training.tuning import Tuned

_SUBSET_SIZE = 40  # the QSVM paper's
# A QUBO's cost grows with the square of its size. Most pairs of many classes lie far apart, and
# have too few support vectors to fill a large one: this size halves their time.
_MANY_CLASSES, _SUBSET_SIZE_FOR_MANY = 30, 24
_CENTRES_SHARE = 0.1  # of the progress bar


class Joint(Method):
    def tuned_fit(
        self, task: Task, samples: Samples, settings: Settings, progress: Progress
    ) -> tuple[Prepared, Tuned]:
        prepared, tuned = super().tuned_fit(task, samples, settings, progress)
        centres = count_centres(prepared.fit, prepared.samples.groups, settings.seed, progress)
        return _with_centres(prepared, tuned, centres)

    def tuned_fits(
        self, task: Task, parts: Sequence[Samples], settings: Settings, progress: Progress
    ) -> list[tuple[Prepared, Tuned]]:
        """The folds take the model's number of centres, so that they are models of its kind."""

        def tune_part(samples: Samples) -> tuple[Prepared, Tuned]:
            if samples is parts[0]:
                return self.tuned_fit(task, samples, settings, progress)
            return Method.tuned_fit(self, task, samples, settings, progress)

        tunings = thread_map(tune_part, parts, progress)
        centres = tunings[0][0].fit.hyper.centres
        return [_with_centres(prepared, tuned, centres) for prepared, tuned in tunings]

    def facts(self, fit: Fit) -> list[tuple[str, str]]:
        centres = fit.hyper.centres
        return [("Compact kernel", f"{centres} centres" if centres else "no: the whole kernel")]

    def classical_part(self, fit: Fit) -> str:
        rounds = (
            "Classical steps choose what each QUBO may change, and discard any answer that does "
            "not help. So the solver decides how many QUBOs it takes to reach the classical SVM, "
            "and a good model is no evidence of a good solver."
        )
        if not fit.hyper.centres:
            return rounds
        return (
            "scikit-learn's SVM was fitted first, to place the kernel's centres. That pilot alone "
            f"makes nearly the same predictions as a finished model. {rounds}"
        )

    def train(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        placing = progress.part(0, _CENTRES_SHARE)
        bases = thread_map(lambda fit: basis_of(fit, settings.seed, placing), fits, placing)
        restated = [
            basis.linear_fit(fit) if basis else fit for basis, fit in zip(bases, fits, strict=True)
        ]
        annealed = _annealed(restated, settings, annealing, progress.part(_CENTRES_SHARE, 1))
        return [
            basis.expansion(made.combine(made.support_vectors), made.biases) if basis else made
            for basis, made in zip(bases, annealed, strict=True)
        ]

    def draft(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        """For folds and previews: a compact fit goes straight to the optimum, without QUBOs."""
        share = sum(bool(fit.hyper.centres) for fit in fits) / len(fits)
        solved = thread_map(
            lambda fit: _solved(fit, settings, progress.quiet()), fits, progress.part(0, share)
        )
        whole = [fit for fit, made in zip(fits, solved, strict=True) if not made]
        rest = iter(_annealed(whole, settings, annealing, progress.part(share, 1)))
        return [made or next(rest) for made in solved]


METHOD = Joint()


def _with_centres(prepared: Prepared, tuned: Tuned, centres: int | None) -> tuple[Prepared, Tuned]:
    hyper = replace(tuned.hyper, centres=centres)
    return prepared.with_hyper(hyper), replace(tuned, hyper=hyper)


def _annealed(
    fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
) -> list[Expansion]:
    """All the machines of all the fits, as one batch."""
    if not fits:
        return []
    machines = [machine for fit in fits for machine in fit.machines()]
    solver, bits = annealing.solver, fits[0].hyper.encoding.bits
    stepper: type[steppers.Stepper]
    if solver.needs_small_qubos and not (settings.subset_size or settings.bits):
        stepper, size, variables = steppers.MoveStepper, steppers.MOVE_SUBSET_SIZE, steppers.MOVES
    else:
        usual = _SUBSET_SIZE_FOR_MANY if fits[0].class_count > _MANY_CLASSES else _SUBSET_SIZE
        size = subset_size(usual, bits, settings, solver, progress)
        stepper, variables = steppers.LevelStepper, largest_qubo(machines, size)

    # The number of rounds varies a hundredfold with C and the classes' overlap. So to estimate the
    # cost, the fit is first run on this computer, and only its count of QUBOs is kept.
    rounds: list[int] = []
    if solver.is_metered:
        dry_run = Annealing(LocalAnnealer(), 0, lambda call: rounds.append(len(call.problems)))
        descend(machines, size, dry_run, progress.quiet(), stepper)
    solver.announce(Workload(sum(rounds), variables, tuple(rounds)), progress)
    return assemble_each(fits, descend(machines, size, annealing, progress, stepper))


def _solved(fit: Fit, settings: Settings, progress: Progress) -> Expansion | None:
    basis = basis_of(fit, settings.seed, progress)
    if basis is None:
        return None
    solutions = [solve_primal(machine, progress) for machine in basis.linear_fit(fit).machines()]
    directions, biases = zip(*solutions, strict=True)
    return basis.expansion(np.array(directions), np.array(biases))
