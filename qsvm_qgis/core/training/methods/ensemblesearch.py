"""The papers' calibration of an `ensemble`: small QUBOs, scored on the samples left over.

A classifier's B, K, ξ and γ are chosen by the area under the precision-recall curve, over ten
draws of 30 samples. A regressor keeps the QSVR paper's encoding and penalties, and takes C and γ
from the classical search, as that paper does.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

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
from qsvm_qgis.core.training import machines
from qsvm_qgis.core.training.machines import Fit, Hyperparameters
from qsvm_qgis.core.training.tasks.base import Prepared
from qsvm_qgis.core.training.tuning import Surface, Tuned, tune

# The QSVM paper's grid.
_BASES, _BITS, _XIS = (2, 3, 5, 10), (2, 3), (0, 1, 5)
_GAMMAS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
_PAPER_BANDS = 7
_KAPPA_MARGIN = 0.04  # below the best: wide enough that chance rules out few good settings
_DRAWS, _DRAW_SIZE = 10, 30  # the QSVM paper's
_SCORED = 500  # samples that score a draw: as many as the paper's data have
_HOW_TUNED = (
    "As in the QSVM paper, each setting was scored on ten QUBOs of 30 samples. The local annealer "
    "solved them, whatever SOLVER is. The one in bold was used: the best of those that were also "
    "accurate."
)


def search_qsvm(prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
    def candidate(bits: int, base: float, xi: float, gamma: float) -> Hyperparameters:
        kernel = Kernel(settings.kernel, gamma)
        encoding = Encoding(base, int(bits), settings.exponent or 0)
        c = settings.c or encoding.upper
        return Hyperparameters(kernel, c, xi, encoding, c_is_highest=True)

    fit = prepared.fit
    # The paper's γ suit its 7 bands; squared distances grow with their number.
    shrink = 2.0 ** -max(0, round(np.log2(fit.points.shape[1] / _PAPER_BANDS)))
    gammas = _grid(settings.gamma, [gamma * shrink for gamma in _GAMMAS])
    if settings.kernel == "linear":
        gammas = gammas[:1]
    all_bits = _grid(settings.bits, _BITS)
    rows = list(product(all_bits, _grid(settings.base, _BASES), _grid(settings.xi, _XIS)))
    candidates = [candidate(bits, base, xi, gamma) for bits, base, xi in rows for gamma in gammas]
    draws = _draws(fit, np.random.default_rng(settings.seed))
    if len(candidates) == 1 or not draws:  # the paper's usual choice
        xi, gamma = first_given(settings.xi, 1.0), gammas[min(1, len(gammas) - 1)]
        return Tuned(candidate(settings.bits or 3, settings.base or 2, xi, gamma))

    annealing = Annealing(LocalAnnealer(reads=1), settings.seed)
    merits = []
    for bits in all_bits:
        fits = [replace(fit, hyper=hyper) for hyper in candidates if hyper.encoding.bits == bits]
        merits.append(np.mean([_merits(fits, *draw, annealing, progress) for draw in draws], 0))
    areas, kappas = np.hstack(merits)
    # The area ignores the bias, which ξ = 0 can leave far out, so a poor kappa rules a setting out.
    # Plain accuracy would favour a model that loses a rare class.
    best = int(np.where(kappas >= kappas.max() - _KAPPA_MARGIN, areas, -1).argmax())
    surface = Surface(
        row_name="Encoding",
        rows=[f"B={base:g} K={bits:g} ξ={xi:g}" for bits, base, xi in rows],
        gammas=gammas,
        scores=areas.reshape(len(rows), len(gammas)),
        chosen=divmod(best, len(gammas)),
        how=_HOW_TUNED,
        score_name="Area under the precision-recall curve",
    )
    return Tuned(candidates[best], surface)


def _grid(given: Any, usual: Sequence[float]) -> list[Any]:
    return list(usual) if given is None else [given]


def search_qsvr(prepared: Prepared, settings: Settings, progress: Progress) -> Tuned:
    encoding = Encoding(settings.base or 2.5, settings.bits or 3, first_given(settings.exponent, 2))
    tuned = tune(prepared, replace(settings, c=settings.c or encoding.upper), progress)
    # The QSVR paper does not halve ξ.
    xi, beta = 2 * first_given(settings.xi, 1.0), first_given(settings.beta, 20.0)
    return replace(tuned, hyper=replace(tuned.hyper, encoding=encoding, xi=xi, beta=beta))


def _draws(fit: Fit, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each draw: its positive rows, its negative rows, and the rows that score it.

    With several classes the draws take the pairs in turn, the closest first.
    """
    members = [np.flatnonzero(fit.target == index) for index in range(fit.class_count)]
    centres = np.array([fit.points[rows].mean(axis=0) for rows in members])
    first, second = pairs(fit.class_count)
    enough = np.array([len(rows) > 1 for rows in members])
    closest = np.argsort(np.sum((centres[first] - centres[second]) ** 2, axis=1), kind="stable")
    closest = closest[(enough[first] & enough[second])[closest]]
    draws = []
    for pair in np.resize(closest, _DRAWS if len(closest) else 0):
        both = [rng.permutation(members[index]) for index in (first[pair], second[pair])]
        share = min(_DRAW_SIZE / sum(map(len, both)), 0.5)
        positive, negative = (np.split(rows, [max(round(share * len(rows)), 1)]) for rows in both)
        rest = rng.permutation(np.concatenate([positive[1], negative[1]]))
        draws.append((positive[0], negative[0], rest[:_SCORED]))
    return draws


def _merits(
    fits: list[Fit],
    positive: np.ndarray,
    negative: np.ndarray,
    scored: np.ndarray,
    annealing: Annealing,
    progress: Progress,
) -> np.ndarray:
    """(2, fits): the average precision and the kappa of each, on one draw."""
    points, target = fits[0].points, fits[0].target
    drawn = [machines.pair_machine(fit, 0, positive, negative) for fit in fits]
    problems = machines.paper_problems(drawn)
    values = problems.values(annealing.solve(problems, 1, progress.quiet()).codes)[:, 0]
    own = points[drawn[0].rows]
    matrices = {
        kernel: (kernel.matrix(own, own), kernel.matrix(own, points[scored]))
        for kernel in {fit.hyper.kernel for fit in fits}
    }
    decisions = np.empty((len(fits), len(scored)))
    for row, machine in enumerate(drawn):
        among, across = matrices[machine.fit.hyper.kernel]
        bias = machines.bias_of(machine, among, values[row])
        decisions[row] = (values[row] * machine.signs) @ across + bias
    truth = target[scored] == target[positive[0]]
    kappas = [Confusion.of(truth.astype(int), (row > 0).astype(int), 2).kappa for row in decisions]
    return np.array([average_precisions(truth, decisions), np.nan_to_num(kappas)])


def average_precisions(truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """scikit-learn's `average_precision_score` for each row of `decisions`, all at once."""
    if not truth.any():
        return np.zeros(len(decisions))
    at_least = rankdata(-decisions, "max", axis=1)[:, truth]
    return np.mean(rankdata(-decisions[:, truth], "max", axis=1) / at_least, axis=1)
