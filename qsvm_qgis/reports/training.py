"""The report of a training run: what matters first, and then the details, folded."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.acrossscenes import left_out_scenes
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.tasks.heldoutclasses import HeldOutClasses
from qsvm_qgis.core.training.tasks.values import HeldOutValues
from qsvm_qgis.core.training.train import Training
from qsvm_qgis.core.training.tuning import Surface
from qsvm_qgis.reports import classifier, page, regressor
from qsvm_qgis.reports.accuracy import map_accuracy_headline, points_section
from qsvm_qgis.reports.annealing import annealing_section, control_headline
from qsvm_qgis.reports.importance import importance_section
from qsvm_qgis.reports.page import Cell, Html

_METRICS = {
    "OVERALL_ACCURACY": ("Agreement", "{:.1%}"),
    "MAE_FACTOR": ("Typical error", "× {:.2f}"),
    "MAE": ("Mean absolute error", "{:.3g}"),
}


@dataclass(frozen=True)
class Provenance:
    """`ids` has the feature id of each sample's origin; `notes` and `warnings` are the log's."""

    field: str
    parameters: Mapping[str, str]
    ids: Sequence[int]
    notes: Sequence[str]
    warnings: Sequence[str]
    scenes: Sequence[str] = ()


def summary(training: Training) -> str:
    """One sentence for the log."""
    if training.held_out is None:
        return "The model could not be validated: no polygon, station or day could be held out."
    return training.held_out.summary()


def write_training_report(
    path: Path,
    training: Training,
    provenance: Provenance,
    progress: Progress,
    accuracy: MapAccuracy | None = None,
) -> None:
    """`accuracy` is a classifier's, at its check points."""
    held_out, ids = training.held_out, provenance.ids
    if isinstance(held_out, HeldOutClasses):
        headline, *details = classifier.sections(training, held_out, ids)
    elif isinstance(held_out, HeldOutValues):
        headline, *details = regressor.sections(training, held_out)
    else:
        headline, details = page.warning(summary(training)), []
    cautions = [control_headline(training.control), page.warnings(provenance.warnings)]
    if accuracy:
        agreement = page.section("Agreement with the samples", headline, *details)
        content = [map_accuracy_headline(accuracy), *cautions, agreement, points_section(accuracy)]
    else:
        content = [headline, *cautions, *details]
    content.append(regressor.stations_section(training, ids))
    progress.update(0.2)
    content.append(_scenes_section(training, provenance.scenes, progress.quiet()))
    progress.update(0.4)
    content.append(importance_section(training, progress.quiet()))
    progress.update(0.7)
    content += [
        classifier.curves_section(held_out) if isinstance(held_out, HeldOutClasses) else Html(),
        _tuning_section(training.tuned.surface),
        annealing_section(training.log, training.control),
        _model_section(training),
        settings_section(provenance),
    ]
    kind = type(training.model).__name__
    page.write_page(path, f"{kind} for the field “{provenance.field}”", *content)


def settings_section(provenance: Provenance) -> Html:
    typed = "  ".join(
        f"{name}={shlex.quote(value)}" for name, value in provenance.parameters.items()
    )
    return page.folded(
        "To repeat this run",
        page.paragraph(page.tag("code", typed)),
        page.note("Parameters that are not listed had their defaults, or no effect on this run."),
        page.paragraph("The log:") if provenance.notes else "",
        page.bullets(provenance.notes),
    )


def _scenes_section(training: Training, names: Sequence[str], progress: Progress) -> Html:
    found = left_out_scenes(training, progress)
    if not found:
        return Html()
    label, form = _METRICS[next(iter(found.values())).metric]
    rows = []
    for scene, held_out in found.items():
        figure, low, high = map(form.format, held_out.score())
        interval = "–" if low == high else f"{low} to {high}"  # one group shows no spread
        rows.append([names[scene], f"{len(held_out.samples):,}", figure, interval])
    note = (
        "This is what to expect on a new scene. Each scene was predicted without smoothing, by a "
        "model with the same C and γ that was trained on other places in the other scenes. If a "
        "scene does badly, add samples on similar scenes, or use Match scene."
    )
    solver = training.settings.solver.label
    if training.log.model_from and solver != "local":
        note += f" The local solver fitted these. The model from {solver} may be poorer."
    table = page.table(["Scene", "Samples", label, "95% interval"], rows)
    return page.section("Each scene, when it is left out", table, page.note(note))


def _tuning_section(surface: Surface | None) -> Html:
    if surface is None:
        why = "Nothing was tuned: the settings were given, or there are too few groups to tell."
        return page.folded("Tuning", page.paragraph(why))
    merit = surface.scores if surface.higher_is_better else -surface.scores
    opacity = 0.55 * (merit - merit.min()) / max(merit.max() - merit.min(), 0.02)
    rows: list[list[object]] = [[name] for name in surface.rows]
    for (row, column), score in np.ndenumerate(surface.scores):
        style = f"background: rgba(47, 127, 184, {opacity[row, column]:.2f})"
        if (row, column) == surface.chosen:
            style += f"; font-weight: bold; border: 2px solid {page.INK}"
        rows[row].append(Cell(f"{score:.3f}", style))
    return page.folded(
        "Tuning",
        page.paragraph(f"{surface.score_name}, for each setting that was tried:"),
        page.table([surface.row_name, *(f"γ = {gamma:g}" for gamma in surface.gammas)], rows),
        page.note(surface.how),
    )


def _model_section(training: Training) -> Html:
    model, hyper, method = training.model, training.tuned.hyper, training.settings.method
    rows = [
        ("Method", method),
        ("Bands", ", ".join(band.label for band in model.bands)),
        ("Samples", f"{len(training.samples):,} in {training.samples.group_count:,} groups"),
        ("Support vectors", f"{model.expansion.size:,}"),
        ("Kernel", f"rbf, γ = {hyper.kernel.gamma:g}" if hyper.kernel.name == "rbf" else "linear"),
        ("C", f"{hyper.c:g}"),
    ]
    if isinstance(model, Regressor):
        rows.append(("ε", f"{hyper.epsilon:g}"))
    rows += method_named(method).facts(training.prepared.fit)
    return page.folded("The model", page.facts(rows))
