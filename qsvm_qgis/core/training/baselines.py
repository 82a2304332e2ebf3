"""What a model should beat, on the same folds.

For a regressor those are simple estimates. For a QPU it is the same training with random answers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from qsvm_qgis.core.model.chlorophyll import find_ocx, find_red_edge
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.solvers.chance import Chance
from qsvm_qgis.core.training.tasks.base import HeldOut
from qsvm_qgis.core.training.tasks.values import HeldOutValues
from qsvm_qgis.core.training.validation import Fold

CONSTANT, OCX, NDCI = "A constant", "OCx, refitted", "NDCI, refitted"
_OCX_DEGREE, _NDCI_DEGREE = 4, 3  # NASA's quartic; a cubic did best of those tried on lakes
_STATIONS_A_TERM = 10  # the usual rule against overfitting
# By metric: the name of the control's result, and the figure's name and form.
_CONTROL_FIGURES = {
    "OVERALL_ACCURACY": ("CONTROL_ACCURACY", "held-out agreement", "{:.1%}"),
    "MAE_FACTOR": ("CONTROL_ERROR", "typical error", "× {:.2f}"),
    "MAE": ("CONTROL_ERROR", "mean absolute error", "{:.4g}"),
}


@dataclass(frozen=True)
class Control:
    """A solver compared with as many random reads of each QUBO.

    own, random: the same held-out samples, as each predicted them; None without validation
    qubos: how many the random answers needed, for the model and its folds
    """

    chance: Chance
    own: HeldOut | None
    random: HeldOut | None
    qubos: int

    def figures(self) -> dict[str, float]:
        if self.random is None:
            return {}
        return {_CONTROL_FIGURES[self.random.metric][0]: float(self.random.score()[0])}

    def summary(self) -> str:
        own, random = self.own, self.random
        if own is None or random is None:
            return self._verdict()
        _, name, form = _CONTROL_FIGURES[own.metric]
        scores = (
            f"Control: the {name} is {form.format(own.score()[0])} with the solver's answers, and "
            f"{form.format(random.score()[0])} with as many random reads."
        )
        luck = "Reads can be lucky, so repeat it with other seeds before you report that."
        if not self.chance.beaten:
            models = "So any gap between the two models may be luck."
        elif own.clearly_beats(random):
            models = f"Its model did better in this run, too. {luck}"
        elif random.clearly_beats(own):
            models = f"Yet the random answers made the better model in this run. {luck}"
        else:
            models = (
                "But the two models do not differ clearly, so here the held-out figure cannot tell "
                "a good solver from random answers."
            )
        return f"{scores} {self._verdict()} {models}"

    def tell(self, progress: Progress, subject: str = "") -> None:
        progress.info(subject + self.summary())
        if not self.chance.beaten:
            finding = "did no better than chance" if self.chance.beatable else "could not be tested"
            warning = f"The solver {finding}, so do not report this model as its work."
            progress.warn(subject + warning)

    def _verdict(self) -> str:
        """The energies decide, since either of two noisy models may be the better by luck."""
        distance = (
            f"lie at {self.chance.distance:.2f}, on a scale where the best known are 0 and random "
            "answers are 1"
        )
        if self.chance.beaten:
            return f"The solver clearly beat chance on its QUBOs: its energies {distance}."
        if self.chance.beatable:
            return f"The solver did no better than chance: its energies {distance}."
        energies = "" if np.isnan(self.chance.distance) else f" Its energies {distance}."
        return (
            "These QUBOs are too few or too easy to test a solver, since random reads often find "
            f"their best known answers.{energies}"
        )


def baselines(held_out: HeldOutValues, folds: Sequence[Fold]) -> dict[str, HeldOutValues]:
    """By name: a constant, and for chlorophyll the band ratios that the wavelengths allow."""
    estimates = {CONSTANT: held_out.constant}
    wavelengths = [band.wavelength for band in folds[0].model.bands]
    if cast(ValueLink, folds[0].model.link).is_chlorophyll:
        if ocx := find_ocx(wavelengths):
            estimates[OCX] = _refitted(ocx.log_ratio, _OCX_DEGREE, folds)
        if red_edge := find_red_edge(wavelengths):
            estimates[NDCI] = _refitted(red_edge.ndci, _NDCI_DEGREE, folds)
    return {name: replace(held_out, predicted=values) for name, values in estimates.items()}


def polynomial_estimates(
    index: np.ndarray, chlorophyll: np.ndarray, elsewhere: np.ndarray, degree: int
) -> np.ndarray:
    """Fits log chlorophyll to an index, and estimates `elsewhere` within the range of the data."""
    degree = int(np.clip(len(index) // _STATIONS_A_TERM, 1, degree))
    levels = np.log(chlorophyll)
    terms = np.linalg.lstsq(np.vander(index, degree + 1), levels, rcond=None)[0]
    if degree > 1:
        elsewhere = np.clip(elsewhere, index.min(), index.max())
    return np.exp(np.clip(np.polyval(terms, elsewhere), levels.min(), levels.max()))


def _refitted(
    index: Callable[[np.ndarray], np.ndarray], degree: int, folds: Sequence[Fold]
) -> np.ndarray:
    estimates = []
    for fold in folds:
        seen, unseen = fold.prepared.samples, index(fold.unseen.spectra)
        estimates.append(polynomial_estimates(index(seen.spectra), seen.target, unseen, degree))
    return np.concatenate(estimates)
