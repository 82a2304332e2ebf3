"""What a classifier's report says of its held-out samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics

from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.training.tasks.doubtful import doubtful_polygons
from qsvm_qgis.core.training.tasks.heldoutclasses import ENOUGH_GROUPS, HeldOutClasses
from qsvm_qgis.core.training.train import Training
from qsvm_qgis.geo.output.legend import Legend
from qsvm_qgis.reports import page
from qsvm_qgis.reports.accuracy import confusion_section
from qsvm_qgis.reports.page import Html

_GOOD_F1 = 0.8  # under it, about one pixel in five of a class is wrong
_NOTABLE_CONFUSION = 0.05  # less is usually a few mixed pixels
_LISTED, _PLOTTED = 5, 12  # as many lines, and colours, as a reader takes in at a glance


def sections(training: Training, held_out: HeldOutClasses, ids: Sequence[int]) -> list[Html]:
    """The headline comes first."""
    counted = held_out.counted
    confusion, unit = counted.confusion(), "pixels" if counted.unit == "polygons" else "samples"
    caveat = f"These figures describe the {counted.unit} only, and not the whole map."
    return [
        _headline(held_out, training),
        _confused(held_out),
        _advice(training, held_out),
        _doubtful(training, held_out, ids),
        confusion_section(confusion, _legend(counted), unit, caveat),
    ]


def _legend(held_out: HeldOutClasses) -> list[MapClass]:
    """The classes of its confusion matrix."""
    legend = Legend(held_out.classes, unclassified=0).entries
    return list(legend[: len(held_out.confusion().counts)])


def _headline(held_out: HeldOutClasses, training: Training) -> Html:
    """With few samples, it leads with the interval and not with a single figure."""
    agreement, low, high = map(page.percent, held_out.score())
    what = f"agreement with the {held_out.unit}"
    which = "that it was trained on" if training.log.is_on_own_samples else "that were held out"
    count = f"{held_out.counted.samples.polygon_count:,} {which}"
    if held_out.are_all_suggested:
        figure, text = "No figure", f"for the map. The {what} is {agreement}, on {count}."
    elif held_out.are_few:
        figure = "{:.0%} to {:.0%}".format(*held_out.score()[1:])
        text = f"{what}. This is the 95% interval. The estimate is {agreement}, on {count}."
    else:
        figure, text = agreement, f"{what}, on {count}. The 95% interval is {low} to {high}."
    note = (
        "This is not the map's accuracy. To measure that, give random points as CHECK_POINTS. The "
        f"figure is too high if the {held_out.unit} are purer than the scene or miss a cover, and "
        "too low if they were drawn where the map was wrong."
    )
    if not training.log.is_on_own_samples:
        folds = len(training.folds)
        each = f"In {folds}-fold validation, each sample" if folds > 1 else "Each sample"
        note += f" {each} was predicted by a model that was scaled, tuned and fitted without it."
    headline = page.headline(figure, f"{text} {held_out.unsmoothed()}".strip())
    return page.join([headline, *map(page.paragraph, held_out.doubts()), page.note(note)])


def _confused(held_out: HeldOutClasses) -> Html:
    names = [page.swatch(entry) for entry in _legend(held_out)]
    lines = [
        page.join([f"{share:.0%} of ", names[row], " is taken for ", names[column]])
        for row, column, share in held_out.confusion().by_reference().worst_errors(_LISTED)
        if share >= _NOTABLE_CONFUSION
    ]
    none = page.paragraph(
        f"No class is taken for another more than {_NOTABLE_CONFUSION:.0%} of the time."
    )
    return page.section("Classes that get confused", page.bullets(lines) if lines else none)


def _advice(training: Training, held_out: HeldOutClasses) -> Html:
    samples, noun = training.samples, held_out.unit
    f1 = held_out.confusion().f1[: len(held_out.classes)]
    is_validated = np.isin(range(len(f1)), held_out.samples.target)
    rows = []
    for index in np.argsort(np.where(is_validated, f1, -1), kind="stable"):
        entry, own = held_out.classes[index], samples[samples.target == index]
        groups = own.group_count
        if not is_validated[index]:
            why = "Trained on, but not validated: that takes two or more"
        elif groups < ENOUGH_GROUPS:
            why = f"Too few for a reliable figure (F1 {f1[index]:.2f})"
        elif f1[index] < _GOOD_F1:
            why = f"Often mistaken when held out (F1 {f1[index]:.2f}): add some where it is wrong"
        else:
            continue
        if groups < own.polygon_count:
            why += f". Neighbours are validated together, so they count as {groups:,}"
        rows.append([page.swatch(entry), why, f"{own.polygon_count:,}"])
    title = f"Where more {noun} would help"
    if not rows:
        return page.section(title, page.paragraph("No class stands out as lacking them."))
    table = page.table(["Class", "Why", noun.capitalize()], rows[:_PLOTTED], text_columns=2)
    advice = page.paragraph(page.tag("i", "Suggest samples"), " finds the best places.")
    return page.section(title, table, advice)


def _doubtful(training: Training, held_out: HeldOutClasses, ids: Sequence[int]) -> Html:
    doubts, classes = doubtful_polygons(training.samples), held_out.classes
    if not doubts:
        return Html()
    rows = [
        [ids[origin], page.swatch(classes[drawn]), page.swatch(classes[resembled])]
        for origin, drawn, resembled in doubts[:_PLOTTED]
    ]
    return page.section(
        f"Doubtful {held_out.unit}",
        page.paragraph(
            "Their spectra look like another class. The most doubtful come first. Check each "
            "before you change it: an unusual but correct sample is valuable. The output ",
            page.tag("i", "Doubtful samples"),
            f" outlines them on the map ({len(doubts):,} in all).",
        ),
        page.table(["Id", "Labelled as", "Looks like"], rows, text_columns=3),
    )


def curves_section(validated: HeldOutClasses) -> Html:
    held_out = validated.counted
    target, classes = held_out.samples.target, held_out.classes
    rows, curves = [], []
    for index in np.unique(target) if len(np.unique(target)) > 1 else ():
        truth, score = target == index, held_out.scores[index]
        false_positives, true_positives, _ = metrics.roc_curve(truth, score)
        precision, recall, _ = metrics.precision_recall_curve(truth, score)
        areas = metrics.auc(false_positives, true_positives), -np.diff(recall) @ precision[:-1]
        entry = classes[index]
        rows.append([page.swatch(entry), *(f"{area:.3f}" for area in areas)])
        curves.append((entry.colour, (false_positives, true_positives), (recall, precision)))

    def draw(figure: Any) -> None:
        roc, pr = figure.subplots(1, 2)
        for colour, first, second in curves[:_PLOTTED]:
            roc.plot(*first, color=colour)
            pr.plot(*second, color=colour)
        roc.plot([0, 1], [0, 1], color=page.MUTED, linewidth=0.8, linestyle=":")
        roc.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
        pr.set(title="Precision-recall", xlabel="Recall", ylabel="Precision", ylim=(-0.05, 1.05))

    return page.folded(
        "Each class against the rest",
        page.key(classes[index] for index in np.unique(target)[:_PLOTTED]),
        page.figure(draw, "ROC and precision-recall curves", (8.8, 3.8)),
        page.table(["Class", "Area under ROC", "Area under precision-recall"], rows),
    )
