"""The report of a training run: what matters first, and then the details, folded."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.acrossscenes import left_out_scenes
from qsvm_qgis.core.training.methods import method_named
from qsvm_qgis.core.training.tasks.heldoutclasses import HeldOutClasses
from qsvm_qgis.core.training.tasks.values import HeldOutValues
from qsvm_qgis.core.training.train import Training
from qsvm_qgis.reports import classifier, page, regressor
from qsvm_qgis.reports.accuracy import map_accuracy_headline, points_section
from qsvm_qgis.reports.annealing import annealing_section, control_headline
from qsvm_qgis.reports.importance import importance_section
from qsvm_qgis.reports.page import Html
from qsvm_qgis.reports.tuning import tuning_section

_SECTIONS: dict[type, Any] = {
    HeldOutClasses: classifier.sections,
    HeldOutValues: regressor.sections,
}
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
    cautions = [control_headline(training.control), page.warnings(provenance.warnings)]
    warnings = [] if accuracy else cautions  # they follow whichever figure leads
    steps: list[Callable[[], Html]]
    if training.held_out is None:
        steps = [lambda: page.join([page.warning(summary(training)), *warnings])]
    else:
        sections = _SECTIONS[type(training.held_out)]
        steps = sections(training, training.held_out, warnings, provenance.ids)
    if accuracy:
        top = [
            map_accuracy_headline(accuracy),
            *cautions,
            page.section("Agreement with the samples"),
        ]
        steps = [lambda: page.join(top), *steps, lambda: points_section(accuracy)]
    steps += [
        lambda: regressor.stations_section(training, provenance.ids),
        lambda: _scenes_section(training, provenance.scenes, progress.quiet()),
        lambda: importance_section(training, progress.quiet()),
        lambda: classifier.curves_section(training.held_out),
        lambda: tuning_section(training.tuned.surface),
        lambda: annealing_section(training.log, training.control),
        lambda: _model_section(training),
        lambda: settings_section(provenance),
    ]
    content = []
    for done, step in enumerate(steps):
        progress.update(done / len(steps))
        content.append(step())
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
    if not (found := left_out_scenes(training, progress)):
        return Html()
    label, form = _METRICS[next(iter(found.values())).metric]
    rows = []
    for scene, held_out in found.items():
        figure, low, high = map(form.format, held_out.score())
        interval = "–" if low == high else f"{low} to {high}"  # one group shows no spread
        rows.append([names[scene], f"{len(held_out.samples):,}", figure, interval])
    return page.section(
        "Each scene, when it is left out",
        page.table(["Scene", "Samples", label, "95% interval"], rows),
        page.note(
            "This is what to expect of a new scene. Each was predicted pixel by pixel from the "
            "others, without its polygons or places on those, on this computer and with the "
            "model's C and γ. A low figure calls for samples on scenes like it, or for Match scene."
        ),
        page.note(f"The local solver fitted these. The model from {solver} may be poorer.")
        if training.log.model_from and (solver := training.settings.solver.label) != "local"
        else "",
    )


def _model_section(training: Training) -> Html:
    model, hyper, method = training.model, training.tuned.hyper, training.settings.method
    rows = [
        ("Method", method),
        ("Bands", ", ".join(band.label for band in model.bands)),
        (
            "Samples",
            f"{len(training.samples):,} in {len(np.unique(training.samples.groups)):,} groups",
        ),
        ("Support vectors", f"{model.expansion.size:,}"),
        ("Kernel", f"rbf, γ = {hyper.kernel.gamma:g}" if hyper.kernel.name == "rbf" else "linear"),
        ("C", f"{hyper.c:g}"),
    ]
    if isinstance(model, Regressor):
        rows.append(("ε", f"{hyper.epsilon:g}"))
    rows += method_named(method).facts(training.prepared.fit)
    return page.folded("The model", page.table([], rows, text_columns=2))
