"""The papers' calibration of an `ensemble`: small QUBOs, scored on the samples left over.

A classifier's B, K, ξ and γ are chosen by the area under the precision-recall curve, over ten
draws of 30 samples. A regressor keeps the QSVR paper's encoding and penalties, and takes C and γ
from the classical search, as that paper does.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.stats import rankdata

from qsvm_qgis.core.accuracy.metrics import Confusion
from qsvm_qgis.core.model.expansion import pairs
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, first_given
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.dual import Encoding
from qsvm_qgis.core.solvers.local import LocalAnnealer
from qsvm_qgis.core.training.machines import Fit, Hyperparameters, bias_of, pair_machine
from qsvm_qgis.core.training.methods.ensembleproblems import paper_problems
from qsvm_qgis.core.training.tasks.base import Prepared
from qsvm_qgis.core.training.tuning import Surface, Tuned, tune

# The QSVM paper's grid.
_BASES, _BITS, _XIS = (2, 3, 5, 10), (2, 3), (0, 1, 5)
_GAMMAS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
_PAPER_BANDS = 7
_VETO = 0.04  # of kappa: wide enough that chance alone passes over few sound settings
_DRAWS, _DRAW_SIZE = 10, 30  # the QSVM paper's
_SCORED = 500  # samples that score a draw: as many as the paper's data have
_HOW_TUNED = (
    "As in the QSVM paper, each setting was scored on ten QUBOs of 30 samples. The local annealer "
    "solved them, whatever SOLVER is. The one in bold was used: the best of those that were also "
    "accurate."
)


def search_qsvm(prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
    fit = prepared.fit
    # The paper's γ suit its 7 bands; squared distances grow with their number.
    shrink = 2.0 ** -max(0, round(np.log2(fit.points.shape[1] / _PAPER_BANDS)))
    gammas = [gamma * shrink for gamma in _GAMMAS[: 1 if settings.kernel == "linear" else None]]
    gammas = [settings.gamma] if settings.gamma else gammas
    rows = list(
        product(
            _or_grid(settings.bits, _BITS),
            _or_grid(settings.base, _BASES),
            _or_grid(settings.xi, _XIS),
        )
    )
    candidates = [
        _candidate(settings, Encoding(base, int(bits), settings.exponent or 0), xi, gamma)
        for (bits, base, xi), gamma in product(rows, gammas)
    ]
    rng = np.random.default_rng(settings.seed)
    draws = _draws(prepared, rng)
    if len(candidates) == 1 or not draws:
        paper = Encoding(settings.base or 2, settings.bits or 3, settings.exponent or 0)
        gamma = gammas[min(1, len(gammas) - 1)]
        return Tuned(_candidate(settings, paper, first_given(settings.xi, 1.0), gamma))

    annealing = Annealing(LocalAnnealer(reads=1), settings.seed)
    merits = []
    for bits in _or_grid(settings.bits, _BITS):
        alike = [hyper for hyper in candidates if hyper.encoding.bits == bits]
        merits.append(_merits(fit, alike, draws, annealing, progress.quiet()))
    areas, kappas = np.hstack(merits)
    scores = areas.reshape(len(rows), len(gammas))
    # The area is blind to the bias, which ξ = 0 can leave far out, so kappa has a veto.
    # Plain accuracy would favour a model that loses a rare class.
    best = int(np.where(kappas >= kappas.max() - _VETO, areas, -1).argmax())
    names = [f"B={base:g} K={bits:g} ξ={xi:g}" for bits, base, xi in rows]
    area = "Area under the precision-recall curve"
    chosen = divmod(best, len(gammas))
    surface = Surface("Encoding", names, gammas, scores, area, True, chosen, _HOW_TUNED)
    return Tuned(candidates[best], surface)


def _or_grid(given: float | None, grid: tuple[float, ...]) -> tuple[float, ...]:
    return grid if given is None else (given,)


def _candidate(settings: Settings, encoding: Encoding, xi: float, gamma: float) -> Hyperparameters:
    return Hyperparameters(
        Kernel(settings.kernel, gamma),
        settings.c or encoding.upper,
        xi,
        encoding,
        c_is_highest=True,
    )


def search_qsvr(prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
    encoding = Encoding(settings.base or 2.5, settings.bits or 3, first_given(settings.exponent, 2))
    tuned = tune(prepared, replace(settings, c=settings.c or encoding.upper), progress)
    # The QSVR paper does not halve ξ.
    xi, beta = 2 * first_given(settings.xi, 1.0), first_given(settings.beta, 20.0)
    return replace(tuned, hyper=replace(tuned.hyper, encoding=encoding, xi=xi, beta=beta))


def _draws(prepared: Prepared, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
    """(positive rows, negative rows, rows to score, whether each of those is positive).

    With several classes the draws go round the pairs, the closest first.
    """
    fit = prepared.fit
    members = [np.flatnonzero(fit.target == side) for side in range(fit.side_count)]
    centres = np.array([fit.points[rows].mean(axis=0) for rows in members])
    first, second = pairs(fit.side_count)
    enough = np.array([len(rows) > 1 for rows in members])
    closest = np.argsort(np.sum((centres[first] - centres[second]) ** 2, axis=1), kind="stable")
    closest = closest[(enough[first] & enough[second])[closest]]
    draws: list[tuple[np.ndarray, ...]] = []
    for pair in np.resize(closest, _DRAWS if len(closest) else 0):
        sides = [rng.permutation(members[side[pair]]) for side in (first, second)]
        share = min(_DRAW_SIZE / sum(map(len, sides)), 0.5)
        cuts = [max(round(share * len(rows)), 1) for rows in sides]
        rest = np.concatenate([rows[cut:] for rows, cut in zip(sides, cuts, strict=True)])
        rest = rng.permutation(rest)[:_SCORED]
        draws.append(
            (sides[0][: cuts[0]], sides[1][: cuts[1]], rest, fit.target[rest] == first[pair])
        )
    return draws


def _merits(
    fit: Fit,
    candidates: list[Hyperparameters],
    draws: list[tuple[np.ndarray, ...]],
    annealing: Annealing,
    progress: Progress,
) -> np.ndarray:
    """(2, candidates): each one's average precision and kappa, over the draws."""
    fits = [replace(fit, hyper=hyper) for hyper in candidates]
    merits = np.zeros((2, len(fits)))
    for positive, negative, rest, truth in draws:
        machines = [pair_machine(each, 0, positive, negative) for each in fits]
        problems = paper_problems(machines)
        answers = annealing.solve(problems, 1, progress)
        values, own = problems.values(answers.codes)[:, 0], fit.points[machines[0].rows]
        matrices = {
            kernel: (kernel.matrix(own, own), kernel.matrix(own, fit.points[rest]))
            for kernel in {hyper.kernel for hyper in candidates}
        }
        decisions = np.empty((len(fits), len(rest)))
        for row, machine in enumerate(machines):
            among, across = matrices[machine.fit.hyper.kernel]
            bias = bias_of(machine, among, values[row])
            decisions[row] = (values[row] * machine.signs) @ across + bias
        kappas = [Confusion.of(1 * truth, 1 * (row > 0), 2).kappa for row in decisions]
        merits += average_precisions(truth, decisions), np.nan_to_num(kappas)
    return merits / len(draws)


def average_precisions(truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """scikit-learn's `average_precision_score` for each row of `decisions`, all at once."""
    if not truth.any():
        return np.zeros(len(decisions))
    at_least = rankdata(-decisions, "max", axis=1)[:, truth]
    return np.asarray(np.mean(rankdata(-decisions[:, truth], "max", axis=1) / at_least, axis=1))
