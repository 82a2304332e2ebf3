"""The report of extracted spectra: signatures, separability and counts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qsvm_qgis.core.accuracy.separability import jeffries_matusita
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html
from qsvm_qgis.reports.signatures import signature_figure

_PLOTTED_CLASSES = 16  # more lines cannot be told apart
_LISTED_PAIRS = 45  # every pair of ten classes
# The usual reading of the Jeffries-Matusita distance, by its least value.
_VERDICTS = ((1.9, "well apart"), (1.7, "apart"), (1.0, "overlapping"), (-1.0, "hardly separable"))


def write_spectra_report(
    path: Path,
    task: Classification,
    samples: Samples,
    notes: Sequence[str],
    warnings: Sequence[str],
) -> None:
    members = [samples[samples.target == index] for index in range(len(task.classes))]
    counts = [
        [page.swatch(entry), f"{len(set(part.origin)):,}", f"{len(part):,}"]
        for entry, part in zip(task.classes, members, strict=True)
    ]
    page.write_page(
        path,
        "Spectra of the samples",
        page.headline(f"{len(samples):,}", f"pixels from {len(set(samples.origin)):,} features."),
        page.warnings(warnings),
        _signatures(task, members),
        _separability(task, samples) if len(task.classes) > 1 else "",
        page.section("Counts", page.table(["Class", "Polygons or points", "Pixels"], counts)),
        page.section("Log", page.bullets(notes)),
    )


def _signatures(task: Classification, members: list[Samples]) -> Html:
    shown = sorted(np.argsort([-len(part) for part in members], kind="stable")[:_PLOTTED_CLASSES])
    means = np.array([members[index].spectra.mean(axis=0) for index in shown])
    spreads = np.array([members[index].spectra.std(axis=0) for index in shown])
    classes = [task.classes[index] for index in shown]
    return page.section(
        "Spectral signatures",
        page.key(classes),
        signature_figure(task.bands, classes, means, spreads),
        page.note("Each line is a class's mean, shaded to one standard deviation on either side."),
    )


def _separability(task: Classification, samples: Samples) -> Html:
    distances = jeffries_matusita(samples.spectra, samples.target, len(task.classes))
    pairs = np.transpose(np.triu_indices(len(task.classes), 1))
    hardest = np.argsort(distances[tuple(pairs.T)], kind="stable")[:_LISTED_PAIRS]
    names, rows = [page.swatch(entry) for entry in task.classes], []
    for first, second in pairs[hardest]:
        distance = distances[first, second]
        verdict = next((words for floor, words in _VERDICTS if distance >= floor), "too few pixels")
        rows.append([names[first], names[second], verdict, page.fixed(distance, 2)])
    return page.section(
        "Separability",
        page.table(["Class", "Against", "", "Jeffries-Matusita"], rows, text_columns=3),
        page.note(
            "The hardest pairs come first. The distance runs from 0 to 2, and takes each class as "
            "Gaussian. Below 1.7, expect confusion: check those polygons, or merge the classes."
        ),
    )
