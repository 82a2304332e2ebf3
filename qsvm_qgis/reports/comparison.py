"""The report of a comparison of methods."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qsvm_qgis.core.solvers import describe
from qsvm_qgis.core.training.comparison import BASELINE, Comparison, Contender
from qsvm_qgis.core.training.validation import FOLDS
from qsvm_qgis.reports import page
from qsvm_qgis.reports.annealing import control_headline
from qsvm_qgis.reports.page import Html
from qsvm_qgis.reports.training import Provenance, settings_section


class _Metric(NamedTuple):
    label: str
    relation: str = "Difference from"
    tie: float = 0.0  # the difference or ratio between two equal results
    scale: int = 1
    higher_is_better: bool = False


_METRICS = {
    "OVERALL_ACCURACY": _Metric("Agreement (%)", scale=100, higher_is_better=True),
    "MAE_FACTOR": _Metric("Typical error, as a factor", "Ratio to", tie=1.0),
    "MAE": _Metric("Mean absolute error"),
}
_CONTROL = "as many random reads"
# Okabe and Ito's colours, which colour-blind readers can tell apart: one for each solver.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def write_comparison_report(path: Path, comparison: Comparison, provenance: Provenance) -> None:
    contenders, baseline = _with_controls(comparison.contenders), comparison.baseline
    metric = _METRICS[baseline.metric]
    scores = np.array([each.held_out.score() for each in contenders]) * metric.scale
    gaps = np.array([each.held_out.against(baseline) for each in contenders]) * metric.scale
    rows = [
        [
            _name(contender),
            _with_interval(score),
            "" if contender.method == BASELINE else _with_interval(gap),
            "" if contender.solver == _CONTROL else page.number(contender.seconds, 2),
            "" if contender.support_vectors is None else f"{contender.support_vectors:,.0f}",
            f"{contender.qubos:,}" if contender.solver else "",
            contender.largest or "",
        ]
        for contender, score, gap in zip(contenders, scores, gaps, strict=True)
    ]
    header = ["", metric.label, f"{metric.relation} scikit-learn's SVM", "Seconds"]
    header += ["Support vectors", "QUBOs", "Variables"]
    groups = baseline.samples.group_count
    page.write_page(
        path,
        f"Methods compared on {provenance.field}",
        page.tag("p", _verdict(metric, contenders, gaps), class_="headline"),
        *(control_headline(contender.control, f"{_name(contender)}. ") for contender in contenders),
        page.warnings(provenance.warnings),
        _picture(contenders, scores, metric.label),
        page.table(header, rows),
        page.note(
            f"Every method had the same {FOLDS} folds, and was tuned within each. No map was "
            "smoothed. Brackets hold 95% intervals, which allow for the samples being in "
            f"{groups:,} groups. Seconds and QUBOs are for all folds, and seconds include tuning. "
            "Support vectors are a fold's mean, and variables are those of the largest QUBO."
        ),
        _work_section(comparison, metric),
        _solvers(comparison.contenders),
        settings_section(provenance),
    )


def _with_controls(contenders: list[Contender]) -> list[Contender]:
    """Each QPU is followed by its control, since SOLVER=random may take fewer reads than it did."""
    shown = []
    for entry in contenders:
        shown.append(entry)
        if (control := entry.control) and control.random:
            shown.append(Contender(entry.method, _CONTROL, control.random, 0, qubos=control.qubos))
    return shown


def _name(contender: Contender) -> str:
    if contender.solver:
        return f"{contender.method} on {contender.solver}"
    return "scikit-learn's SVM" if contender.method == BASELINE else contender.method


def _with_interval(figures: np.ndarray) -> str:
    return "{} ({} to {})".format(*map(page.number, figures))


def _verdict(metric: _Metric, contenders: list[Contender], gaps: np.ndarray) -> str:
    names = np.array([_name(contender) for contender in contenders])
    above, below = names[gaps[:, 1] > metric.tie], names[gaps[:, 2] < metric.tie]
    better, worse = (above, below) if metric.higher_is_better else (below, above)
    findings = [
        f"Clearly {word} than scikit-learn's SVM: {', '.join(found)}."
        for word, found in (("better", better), ("worse", worse))
        if len(found)
    ]
    return (
        " ".join(findings) or "On these samples no method differs clearly from scikit-learn's SVM."
    )


def _picture(contenders: list[Contender], scores: np.ndarray, metric: str) -> Html:
    def draw(figure: Any) -> None:
        axes, places = figure.add_subplot(), -np.arange(len(contenders))
        axes.hlines(places, scores[:, 1], scores[:, 2], color=page.ACCENT)
        axes.plot(scores[:, 0], places, "o", color=page.ACCENT)
        axes.set_yticks(places, [_name(contender) for contender in contenders])
        axes.set(xlabel=f"{metric}, with its 95% interval", ylim=(places[-1] - 0.6, 0.6))

    return page.figure(draw, metric, (7.5, 0.9 + 0.35 * len(contenders)))


def _work_section(comparison: Comparison, metric: _Metric) -> Html:
    entries = [contender for contender in comparison.contenders if contender.stages]
    if not entries:
        return Html()
    solvers = list(dict.fromkeys(entry.solver for entry in entries))
    baseline = metric.scale * comparison.baseline.score()[0]

    def plot(axes: Any, column: int, label: str) -> None:
        for entry in entries:
            work, scores = np.array(entry.stages).T[[column, 2]]
            marker, dashes = ("o-", "--") if len(work) > 1 else ("D", "-.")
            colour, name = _COLOURS[solvers.index(entry.solver) % len(_COLOURS)], _name(entry)
            axes.plot(work, metric.scale * scores, marker, markevery=[-1], color=colour, label=name)
            if entry.control and entry.control.random:
                level, name = entry.control.random.score()[0], f"{entry.method} on {_CONTROL}"
                axes.axhline(metric.scale * level, color=colour, linestyle=dashes, label=name)
        axes.axhline(baseline, color=page.MUTED, linestyle=":", label="scikit-learn's SVM")
        axes.set(xlabel=label, xscale="log")

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        plot(left, 0, "QUBOs")
        plot(right, 1, "Solver time (s)")
        left.set_ylabel(metric.label)
        figure.legend(*left.get_legend_handles_labels(), loc="outside right", frameon=False)

    return page.section(
        "Results against work",
        page.figure(draw, f"{metric.label} against QUBOs and solver time", (9, 3.4)),
        page.note(
            "A line shows joint's result after each round, and a marker is a final result. Solver "
            "time leaves out tuning and building the QUBOs. For dwave it is QPU access time, "
            "without the queue and the network. For the others it is time on this computer. "
            "Solvers may get QUBOs of different sizes and numbers of reads, so these are not "
            "speed-ups."
        ),
    )


def _solvers(contenders: list[Contender]) -> Html:
    # A solver's facts add up over the methods, so its last entry has them all.
    facts = {contender.solver: contender.facts for contender in contenders if contender.solver}
    content = []
    for solver, found in facts.items():
        content += [page.paragraph(describe(solver)), page.facts(found.items())]
    return page.section("Solvers", *content) if content else Html()
