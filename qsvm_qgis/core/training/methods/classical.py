"""`classical`: scikit-learn's SVC and SVR, read into the same expansion."""

from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.threads import thread_map
from qsvm_qgis.core.training.machines import Fit, Machine, Trained, assemble
from qsvm_qgis.core.training.methods.base import Method, with_shares


class Classical(Method):
    ANNEALS = False

    def train(
        self, fits: Sequence[Fit], settings: Settings, annealing: Annealing, progress: Progress
    ) -> list[Expansion]:
        """Pair by pair, which is what libsvm does too, so that a run can stop between pairs."""
        return [
            assemble(fit, thread_map(train_machine, fit.machines(), share))
            for fit, share in with_shares(fits, progress)
        ]


def train_machine(machine: Machine, **options: float) -> Trained:
    """`options` are scikit-learn's."""
    fit, kernel = machine.fit, machine.fit.hyper.kernel
    rows, target = fit.examples(machine)
    svm = fit.svm(C=fit.hyper.c, kernel=kernel.name, gamma=kernel.gamma, **options)
    svm.fit(fit.points[rows], target, sample_weight=fit.weights[rows])
    signed = np.zeros(len(rows))
    signed[svm.support_] = svm.dual_coef_[0]
    coefficients = np.maximum(np.resize(signed, len(machine.rows)) * machine.signs, 0)
    return Trained(machine, coefficients, float(svm.intercept_[0]))


METHOD = Classical()
