"""What the solver did."""

from typing import Any

import numpy as np

from qsvm_qgis.core.solvers.annealing import AnnealingLog
from qsvm_qgis.core.training.baselines import Control
from qsvm_qgis.core.training.methods.descent import GAP_TOLERANCE
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html

_PLOTTED = 2000  # points: three for each pixel of the figure's width
_DECIMALS = 10  # beyond these an energy is rounding error


def control_headline(control: Control | None, subject: str = "") -> Html:
    if control is None:
        return Html()
    return page.tag("p", subject, control.summary(), class_="headline")


def annealing_section(log: AnnealingLog, control: Control | None = None) -> Html:
    if not log.model_from:
        return page.folded("Solver", page.paragraph("None: scikit-learn fitted this model."))
    rows: list[tuple[str, float | str]] = [
        ("Model from", log.model_from),
        ("Validation figures from", log.figures_from),
        ("QUBOs for the model", f"{log.qubos:,}"),
        ("QUBOs for the folds", f"{log.fold_qubos:,}" if log.fold_qubos else ""),
        ("QUBOs for the control and its folds", f"{control.qubos:,}" if control else ""),
        ("Largest QUBO", f"{log.largest} binary variables"),
        *log.facts.items(),
    ]
    if log.energies:
        energies = np.round(log.energies, _DECIMALS) + 0.0  # which also turns −0 into 0
        lowest, middle, highest = map(page.number, np.percentile(energies, [0, 50, 100]))
        meaning = "Change in energy per QUBO" if log.gaps else "Lowest energy of a QUBO"
        spread = f"median {middle}, from {lowest} to {highest}"
        rows.append((meaning, spread if len(energies) > 1 else middle))
    if log.gaps:
        rows.append(("Convergence", _convergence(log)))
    return page.folded(
        "What the solver did",
        page.paragraph(log.classical_part),
        page.facts(rows),
        page.note(_how_controlled(control)) if control else "",
        _picture(log) if len(log.energies) > 1 else "",
    )


def _how_controlled(control: Control) -> str:
    return (
        "The control repeats the training on this computer, with the same samples, folds and "
        f"settings, but random bits as the answers. On {control.chance.qubos} of the solver's own "
        "QUBOs, its lowest energy was compared with that of as many random reads. The solver beats "
        "chance if random bits would do as well less than once in 1,000 runs. The best known "
        "energy is the optimum of a small QUBO. For a larger one, it is the lowest that the "
        "solver, the control or the local annealer found."
    )


def _convergence(log: AnnealingLog) -> str:
    if log.cut_short:
        return "stopped short by QPU_BUDGET"
    if log.unconverged:
        return f"decision functions that stopped short: {log.unconverged}"
    return "reached"


def _picture(log: AnnealingLog) -> Html:
    def draw(figure: Any) -> None:
        axes = figure.add_subplot()
        if not log.gaps:
            axes.hist(log.energies, bins=20, color=page.ACCENT)
            axes.set(xlabel="Lowest energy found", ylabel="QUBOs")
            return
        passes = np.arange(len(log.gaps))[:: len(log.gaps) // _PLOTTED + 1]
        axes.plot(passes, 100 * np.array(log.gaps)[passes, 1], color=page.ACCENT)
        axes.axhline(100 * GAP_TOLERANCE, color=page.MUTED, linewidth=0.8, linestyle=":")
        axes.set(
            xlabel="Passes, of one to eight rounds of QUBOs",
            ylabel="Largest duality gap (%)",
            ylim=(0, None),
        )

    return page.figure(draw, "Convergence" if log.gaps else "Energies of the QUBOs", (6.5, 2.4))
