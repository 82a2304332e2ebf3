"""What a model should beat, on the very folds that it had.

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
_LUCK = "Reads can be lucky, so repeat it with other seeds before you report that."
# By metric: the name of the control's result, and the figure's name and form.
_CONTROL_FIGURES = {
    "OVERALL_ACCURACY": ("CONTROL_ACCURACY", "held-out agreement", "{:.1%}"),
    "MAE_FACTOR": ("CONTROL_ERROR", "typical error", "× {:.2f}"),
    "MAE": ("CONTROL_ERROR", "mean absolute error", "{:.4g}"),
}


@dataclass(frozen=True)
class Control:
    """A solver beside as many random reads of each QUBO.

    own, random: the same held-out samples, as each predicted them; None without validation
    qubos: those that the random answers took, for the model and its folds
    """

    chance: Chance
    own: HeldOut | None
    random: HeldOut | None
    qubos: int

    @property
    def is_chance(self) -> bool:
        """The energies decide. Between two noisy models, either may be the better by luck."""
        return self.chance.beatable and not self.chance.beaten

    def figures(self) -> dict[str, float]:
        if self.random is None:
            return {}
        return {_CONTROL_FIGURES[self.random.metric][0]: float(self.random.score()[0])}

    def summary(self) -> str:
        return " ".join([*self._on_scores(), self._on_energies(), *self._on_models()])

    def tell(self, progress: Progress, subject: str = "") -> None:
        progress.info(subject + self.summary())
        if not self.chance.beaten:
            finding = "did no better than chance" if self.is_chance else "could not be tested"
            progress.warn(
                f"{subject}The solver {finding}, so do not report this model as its work."
            )

    def _on_scores(self) -> list[str]:
        if self.own is None or self.random is None:
            return []
        _, name, form = _CONTROL_FIGURES[self.own.metric]
        own, random = (form.format(each.score()[0]) for each in (self.own, self.random))
        return [
            f"Control: the {name} is {own} with the solver's answers, and {random} with as many "
            "random reads."
        ]

    def _on_energies(self) -> str:
        distance = (
            f"lie at {self.chance.distance:.2f}, on a scale where the best known are 0 and random "
            "answers are 1"
        )
        if self.chance.beaten:
            return f"The solver clearly beat chance on its QUBOs: its energies {distance}."
        if self.is_chance:
            return f"The solver did no better than chance: its energies {distance}."
        untested = (
            "These QUBOs are too few or too easy to test a solver, since random reads often find "
            "their best known answers."
        )
        return (
            untested if np.isnan(self.chance.distance) else f"{untested} Its energies {distance}."
        )

    def _on_models(self) -> list[str]:
        if self.own is None or self.random is None:
            return []
        if not self.chance.beaten:
            return ["So any gap between the two models may be luck."]
        if clearly_better(self.own, self.random):
            return ["Its model did better in this run, too.", _LUCK]
        if clearly_better(self.random, self.own):
            return ["Yet the random answers made the better model in this run.", _LUCK]
        return [
            "But the two models do not differ clearly, so here the held-out figure cannot tell a "
            "good solver from random answers."
        ]


def clearly_better(first: HeldOut, second: HeldOut) -> bool:
    """Whether the whole 95% interval of their difference, paired by group, favours the first."""
    tie, (_, low, high) = first.against(first)[0], first.against(second)
    return bool(low > tie if first.metric == "OVERALL_ACCURACY" else high < tie)


def baselines(held_out: HeldOutValues, folds: Sequence[Fold]) -> dict[str, HeldOutValues]:
    """By name: a constant, and for chlorophyll the band ratios that the wavelengths allow."""
    estimates = {CONSTANT: held_out.constant}
    wavelengths = [band.wavelength for band in folds[0].model.bands]
    is_chlorophyll = cast(ValueLink, folds[0].model.link).is_chlorophyll
    if is_chlorophyll and (ocx := find_ocx(wavelengths)):
        estimates[OCX] = _refitted(ocx.log_ratio, _OCX_DEGREE, folds)
    if is_chlorophyll and (red_edge := find_red_edge(wavelengths)):
        estimates[NDCI] = _refitted(red_edge.ndci, _NDCI_DEGREE, folds)
    return {name: replace(held_out, predicted=values) for name, values in estimates.items()}


def polynomial_estimates(
    index: np.ndarray, chlorophyll: np.ndarray, elsewhere: np.ndarray, degree: int
) -> np.ndarray:
    """Log chlorophyll by least squares in an index, with neither going beyond what was seen."""
    degree = int(np.clip(len(index) // _STATIONS_A_TERM, 1, degree))
    levels = np.log(chlorophyll)
    terms = np.linalg.lstsq(np.vander(index, degree + 1), levels, rcond=None)[0]
    if degree > 1:
        elsewhere = np.clip(elsewhere, index.min(), index.max())
    return np.asarray(np.exp(np.clip(np.polyval(terms, elsewhere), levels.min(), levels.max())))


def _refitted(
    index: Callable[[np.ndarray], np.ndarray], degree: int, folds: Sequence[Fold]
) -> np.ndarray:
    return np.concatenate(
        [
            polynomial_estimates(index(seen.spectra), seen.target, index(unseen.spectra), degree)
            for seen, unseen in ((fold.prepared.samples, fold.unseen) for fold in folds)
        ]
    )
