from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import COSTLY_CALLS, Annealing
from qsvm_qgis.core.solvers.base import BudgetSpent, Solver
from qsvm_qgis.core.solvers.dual import Encoding, Solutions
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.training.machines import ClassFit, Hyperparameters, ValueFit
from qsvm_qgis.core.training.methods import descent
from qsvm_qgis.core.training.methods.classical import METHOD as CLASSICAL
from qsvm_qgis.core.training.methods.joint import METHOD as JOINT
from qsvm_qgis.core.training.methods.nystrom import basis_of


def blobs(classes=3, each=80, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), each)
    return rng.normal(size=(classes, 4))[labels] * 1.5 + rng.normal(size=(len(labels), 4)), labels


def objective(fit, expansion):
    """The SVM's own, summed over the machines."""
    weights, vectors = expansion.pair_weights(), expansion.support_vectors
    total = np.trace(weights @ expansion.kernel.matrix(vectors, vectors) @ weights.T) / 2
    for machine, decisions in zip(fit.machines(), expansion.decide(fit.points), strict=True):
        shortfall = -machine.linear - machine.signs * decisions[machine.rows]
        total += machine.upper @ np.maximum(shortfall, 0)
    return total


def made_by(method, fit, way="train"):
    annealing = Annealing(LocalAnnealer(), 0)
    [expansion] = getattr(method, way)([fit], Settings(), annealing, Progress())
    return expansion, annealing.log


def class_fit(spectra, labels, kernel="rbf", **more):
    hyper = Hyperparameters(Kernel(kernel, 0.3), 2.0, **more)
    return ClassFit(scale(spectra), labels, np.ones(len(labels)), hyper)


def smooth_fit(count, c, **more):
    spectra, target = make_friedman1(count, 5, noise=0.3, random_state=0)
    hyper = Hyperparameters(Kernel("rbf", 0.06), c, epsilon=0.05, **more)
    return ValueFit(scale(spectra), scale(target), np.ones(count), hyper)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("bits", [1, 3, 4])
def test_it_ends_near_the_classical_optimum(kernel, bits):
    fit = class_fit(*blobs(), kernel, encoding=Encoding(bits=bits))
    (ours, _), (theirs, _) = made_by(JOINT, fit), made_by(CLASSICAL, fit)
    assert objective(fit, ours) == pytest.approx(objective(fit, theirs), rel=0.03)
    ours, theirs = (fit.predictions(each.decide(fit.points)) for each in (ours, theirs))
    assert np.mean(ours == theirs) > 0.97


@pytest.mark.parametrize("way", ["train", "draft"])
@pytest.mark.parametrize(
    "fit", [class_fit(*blobs(each=500), centres=16), smooth_fit(300, 1.0, centres=16)], ids=type
)
def test_a_compact_model_is_the_optimum_of_its_kernel_on_its_centres(fit, way):
    ours, log = made_by(JOINT, fit, way)
    basis = basis_of(fit, 0, Progress())
    best, _ = made_by(CLASSICAL, basis.linear_fit(fit))
    assert np.array_equal(ours.support_vectors, basis.centres) and ours.size == 16
    assert objective(fit, ours) == pytest.approx(objective(basis.linear_fit(fit), best), rel=0.03)
    assert (log.qubos > 0) == (way == "train")


def test_momentum_reaches_the_optimum_of_an_ill_conditioned_dual_in_few_qubos():
    fit = smooth_fit(400, 50.0)
    (ours, log), (theirs, _) = made_by(JOINT, fit), made_by(CLASSICAL, fit)
    assert np.abs(ours.decide(fit.points) - theirs.decide(fit.points)).mean() < 0.01
    assert not log.unconverged
    assert log.qubos < 280  # it takes about 200, and 470 without momentum


def test_a_large_c_is_reached_from_a_small_one_in_few_qubos():
    spectra, labels = blobs(2, 900)
    fit = class_fit(spectra + np.random.default_rng(1).normal(0, 4, spectra.shape), labels)
    fit = replace(fit, hyper=replace(fit.hyper, c=60.0, centres=16))
    (ours, log), (best, _) = made_by(JOINT, fit), made_by(JOINT, fit, "draft")
    assert objective(fit, ours) == pytest.approx(objective(fit, best), rel=0.02)
    assert log.qubos < 250  # it takes about 170, and 325 if it starts with the large C


def test_a_linear_boundary_far_from_the_centre_keeps_its_bias():
    spectra = np.random.default_rng(0).uniform(0, 1, size=(300, 1))
    fitted = QSVC(kernel="linear", C=20, validate=False).fit(spectra, spectra[:, 0] > 0.92)
    assert fitted.predict([[0.9], [0.95]]).tolist() == [False, True]


def test_classical_is_scikit_learns_own_model():
    spectra, labels = blobs(4)
    options = {"C": 3, "gamma": 0.2}
    ours = QSVC(method="classical", validate=False, **options).fit(spectra, labels)
    theirs = SVC(decision_function_shape="ovo", **options).fit(scale(spectra), labels)
    decisions = ours.model_.expansion.decide(scale(spectra))
    np.testing.assert_allclose(decisions.T, theirs.decision_function(scale(spectra)), atol=0.01)

    target = scale(np.sin(spectra[:, 0]))
    ours = QSVR(method="classical", epsilon=0.1, validate=False, **options).fit(spectra, target)
    expected = SVR(**options).fit(scale(spectra), target).predict(scale(spectra))
    np.testing.assert_allclose(ours.predict(spectra), expected, atol=0.01)


class Noise(Solver):
    def solve(self, problems, count, seed, progress):
        codes = np.random.default_rng(seed).integers(8, size=(len(problems), 1, 40))
        return Solutions.best_of(problems, codes, count)


class Idle(Solver):
    def solve(self, problems, count, seed, progress):
        return Solutions.best_of(problems, problems.start[:, None], count)


def descended(solver):
    spectra, labels = blobs(2, 30)
    fit = ClassFit(spectra, labels, np.ones(len(labels)), Hyperparameters(Kernel("rbf", 0.3), 5.0))
    annealing = Annealing(solver, 0)
    [trained] = descent.descend(fit.machines(), 40, annealing, Progress())
    assert trained.coefficients.min() >= 0 and trained.coefficients.max() <= 5
    signed = trained.coefficients * trained.machine.signs
    dual = signed @ (trained.machine.kernel_matrix() + 0.1) @ signed / 2 - np.abs(signed).sum()
    return dual, annealing.log


def test_even_random_answers_lead_to_the_optimum_since_only_gains_are_kept():
    (noisy, noisy_log), (clean, clean_log) = descended(Noise()), descended(LocalAnnealer())
    assert noisy == pytest.approx(clean, rel=0.02)
    assert clean_log.qubos < noisy_log.qubos / 10
    assert clean_log.largest == 120


def test_a_solver_that_never_helps_is_given_up_on():
    dual, log = descended(Idle())
    assert (dual, log.unconverged) == (0, 1)


class RunsOut(LocalAnnealer):
    """Its budget ends after as many calls as make a run worth keeping."""

    calls = 0

    def solve(self, problems, count, seed, progress):
        self.calls += 1
        if self.calls > COSTLY_CALLS:
            raise BudgetSpent("spent")
        return super().solve(problems, count, seed, progress)


def test_a_spent_budget_leaves_the_best_model_so_far():
    fit, annealing = smooth_fit(200, 50.0), Annealing(RunsOut(), 7)
    [ours] = JOINT.train([fit], Settings(), annealing, Progress())
    annealing.refuse_unusable()
    gaps = [gap for _, gap in annealing.log.gaps]
    assert annealing.log.cut_short and gaps[-1] == min(gaps) < 0.25
    theirs, _ = made_by(CLASSICAL, fit)
    assert objective(fit, ours) < 2 * objective(fit, theirs)


def test_a_spent_budget_leaves_no_model_if_a_machine_has_not_begun():
    fit, annealing = smooth_fit(200, 50.0), Annealing(RunsOut(), 0)
    narrower = replace(fit, points=fit.points[:, :4])  # so it is not in the first one's batch
    JOINT.train([fit, narrower], Settings(), annealing, Progress())
    with pytest.raises(BudgetSpent):
        annealing.refuse_unusable()


def test_balancing_finds_more_of_a_rare_class():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [400, 20])
    spectra, rare = (
        rng.normal(size=(420, 2)) + 1.2 * labels[:, None],
        rng.normal(size=(300, 2)) + 1.2,
    )
    plain, balanced = (
        QSVC(C=1, gamma=0.2, balance=balance, validate=False)
        .fit(spectra, labels)
        .predict(rare)
        .mean()
        for balance in (False, True)
    )
    assert balanced > plain + 0.3


def test_many_classes_take_smaller_qubos_and_still_match_the_classical_model():
    rng, labels = np.random.default_rng(0), np.arange(32).repeat(20)
    centres = rng.normal(size=(32, 5))[labels]
    points, fresh = centres + rng.normal(0, 0.4, (2, *centres.shape))
    fit = ClassFit(points, labels, np.ones(len(labels)), Hyperparameters(Kernel("rbf", 0.3), 5.0))
    annealing = Annealing(LocalAnnealer(), 0)
    ours, classical = (
        method.train([fit], Settings(), annealing, Progress())[0].scores(fresh).argmax(axis=0)
        for method in (JOINT, CLASSICAL)
    )
    assert annealing.log.largest == 24 * 3
    assert np.mean(ours == classical) > 0.97
