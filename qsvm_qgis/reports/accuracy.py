"""The accuracy sections that training, comparison and map assessment share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.metrics import Confusion, regression_metrics
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Cell, Html

_TABLE_CLASSES = 16  # a table of more is wider than the page, so they get a picture
_NAMED_COLUMNS = 7  # more names do not fit across the page, so their columns are numbered
_LISTED_CONFUSIONS = 15  # about a screen
_RIGHT, _WRONG = (47, 127, 184), (213, 94, 0)  # blue and orange, distinct to colour-blind readers
_PLOTTED_POINTS = 20_000  # more only hide each other, and are slow to draw
_PANELS_ACROSS = 3  # narrower panels have no room for their labels
_METRICS = {
    "MAE_FACTOR": "Typical error, as a factor (MAE in log space)",
    "BIAS_FACTOR": "Bias, as a factor",
    "MEDIAN_SYMMETRIC_ACCURACY": "Median symmetric accuracy (%)",
    "MAE": "Mean absolute error{unit}",
    "BIAS": "Bias, estimated − measured{unit}",
    "RMSE": "Root mean square error{unit}",
    "R2": "R²",
}


def confusion_section(
    confusion: Confusion, classes: Sequence[MapClass], unit: str = "pixels", caveat: str = ""
) -> Html:
    """The matrix and each class's accuracy. `unit` is what was counted, in the plural."""
    counts = confusion.counts
    z_score = f" (z = {confusion.kappa_z:.1f})" if math.isfinite(confusion.kappa_z) else ""
    return page.section(
        "Confusion matrix",
        page.paragraph(
            f"Of {counts.sum():,} {unit}, {np.trace(counts):,} agree with the reference: "
            f"{page.percent(confusion.overall_accuracy)}. "
            f"Kappa is {page.fixed(confusion.kappa, 3)}{z_score}. {caveat}".strip()
        ),
        confusion_matrix(confusion, classes, unit),
        _class_table(confusion, classes, unit),
        page.note(
            "Producer's accuracy is the share of a reference class that was found. User's accuracy "
            "is the share of a predicted class that is right. F1 is their harmonic mean. Kappa's "
            f"z-score is above 1.96 if agreement is better than chance. It assumes independent "
            f"{unit}, so it is too high if they are neighbours."
        ),
    )


def confusion_matrix(confusion: Confusion, classes: Sequence[MapClass], unit: str) -> Html:
    if len(classes) <= _TABLE_CLASSES:
        return _matrix_table(confusion.counts, classes)
    picture = _matrix_picture(confusion.counts, classes)
    return page.join([picture, _worst_pairs(confusion, classes, unit)])


def map_accuracy_headline(accuracy: MapAccuracy) -> Html:
    low, high = map(page.percent, accuracy.interval())
    text = (
        f"of the map is right, by {len(accuracy.right):,} random points. "
        f"The 95% interval is {low} to {high}."
    )
    remarks = filter(None, [*accuracy.remarks(), accuracy.left_out()])
    return page.join([page.headline(page.percent(accuracy.value), text), page.bullets(remarks)])


def points_section(accuracy: MapAccuracy) -> Html:
    """Counts only: the points may have unequal weights, so their shares are not accuracies."""
    classes = accuracy.classes
    counts = Confusion.of(accuracy.reference, accuracy.mapped, len(classes))
    return page.section("The random points, by class", confusion_matrix(counts, classes, "points"))


def scatter_section(
    measured: np.ndarray, estimates: Mapping[str, np.ndarray], logarithmic: bool, unit: str = ""
) -> Html:
    """A panel and a column of metrics for each estimate. NaN is a sample without an estimate."""
    pairs = {}
    for name, estimated in estimates.items():
        known = np.isfinite(estimated) & np.isfinite(measured)
        if known.any():
            pairs[name] = measured[known], estimated[known]
    if not pairs:
        return page.section("Measured against estimated", page.note("No sample has both."))
    in_unit = f" ({unit})" if unit else ""
    metrics = [regression_metrics(*pair) for pair in pairs.values()]
    rows = [
        [label.format(unit=in_unit), *(page.number(column[key]) for column in metrics)]
        for key, label in _METRICS.items()
        if any(math.isfinite(column[key]) for column in metrics)
    ]
    sizes = ["Samples", *(f"{len(values):,}" for values, _ in pairs.values())]
    return page.section(
        "Measured against estimated",
        _scatter_picture(pairs, logarithmic, in_unit),
        page.table(["", *pairs], [*rows, sizes]),
    )


def _shades(counts: np.ndarray) -> np.ndarray:
    """(classes, classes, RGB): blue for agreement and orange for errors, by share of the row."""
    depth = 0.7 * np.sqrt(Confusion(counts).by_reference().counts)
    hues = np.where(np.eye(len(counts), dtype=bool)[..., None], _RIGHT, _WRONG)
    return np.asarray(np.round(255 - depth[..., None] * (255 - hues)), np.uint8)


def _matrix_table(counts: np.ndarray, classes: Sequence[MapClass]) -> Html:
    names = [page.swatch(entry) for entry in classes]
    heads: Sequence[object] = names
    if len(classes) > _NAMED_COLUMNS:
        heads = range(1, len(classes) + 1)
        names = [page.join([f"{number}\u00a0", name]) for number, name in enumerate(names, 1)]

    def cell(count: int, shade: np.ndarray) -> Cell:
        style = f"background: #{shade.tobytes().hex()}" if count else f"color: {page.MUTED}"
        return Cell(f"{count:,}", style)

    rows = [
        [name, *map(cell, row, shades), f"{row.sum():,}"]
        for name, row, shades in zip(names, counts, _shades(counts), strict=True)
    ]
    totals = ["Total", *(f"{total:,}" for total in counts.sum(axis=0)), f"{counts.sum():,}"]
    return page.table(["Reference ↓   Predicted →", *heads, "Total"], [*rows, totals])


def _matrix_picture(counts: np.ndarray, classes: Sequence[MapClass]) -> Html:
    ticks = range(0, len(classes), math.ceil(len(classes) / 32))
    names = [page.literal(classes[tick].name[:20]) for tick in ticks]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.imshow(_shades(counts), interpolation="nearest")
        axes.set_xticks(ticks, names, rotation=90, fontsize=8)
        axes.set_yticks(ticks, names, fontsize=8)
        axes.set(xlabel="Predicted", ylabel="Reference")

    description = "Confusion matrix: agreement in blue, errors in orange"
    return page.figure(draw, description, (7.5, 7.5))


def _worst_pairs(confusion: Confusion, classes: Sequence[MapClass], unit: str) -> Html:
    rows = [
        [classes[row].name, classes[column].name, f"{count:,}"]
        for row, column, count in confusion.worst_errors(_LISTED_CONFUSIONS)
    ]
    header = ["Reference", "Most often mistaken for", unit.capitalize()]
    return page.table(header, rows, text_columns=2) if rows else Html()


def _class_table(confusion: Confusion, classes: Sequence[MapClass], unit: str) -> Html:
    rows = [
        [
            page.swatch(entry),
            f"{confusion.counts[index].sum():,}",
            page.percent(confusion.producers_accuracy[index]),
            page.percent(confusion.users_accuracy[index]),
            page.fixed(confusion.f1[index], 3),
        ]
        for index, entry in enumerate(classes)
    ]
    header = ["Class", f"Reference {unit}", "Producer's accuracy", "User's accuracy", "F1"]
    return page.table(header, rows)


def _scatter_picture(
    pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], logarithmic: bool, in_unit: str
) -> Html:
    values = np.concatenate([np.concatenate(pair) for pair in pairs.values()])
    logarithmic = logarithmic and bool(np.any(values > 0))
    scaled = np.log10(values[values > 0]) if logarithmic else values
    margin = 0.05 * np.ptp(scaled) or 0.5
    span = np.array([scaled.min() - margin, scaled.max() + margin])
    span, scale = (10**span, "log") if logarithmic else (span, "linear")
    across = min(len(pairs), _PANELS_ACROSS)
    down = math.ceil(len(pairs) / across)
    side = min(4.5, 8.8 / across)
    height = (side + 0.3) * down  # square panels leave no room for their titles otherwise

    def draw(figure: Any) -> None:
        for number, (name, (measured, estimated)) in enumerate(pairs.items(), 1):
            axes = figure.add_subplot(down, across, number)
            step = math.ceil(len(measured) / _PLOTTED_POINTS)
            axes.plot(span, span, color=page.MUTED, linewidth=1)
            dots = {"color": page.ACCENT, "alpha": 0.5, "markeredgewidth": 0}
            axes.plot(measured[::step], estimated[::step], "o", markersize=4, **dots)
            axes.set(xscale=scale, yscale=scale, xlim=span, ylim=span, aspect="equal")
            axes.set_title(page.literal(name), fontsize=11)
            axes.set_xlabel(page.literal(f"Measured{in_unit}"))
            axes.set_ylabel(page.literal(f"Estimated{in_unit}"))
            if logarithmic and span[1] > 30 * span[0]:
                axes.minorticks_off()  # they take longer to lay out than all the rest
                if span[0] > 1e-3 and span[1] < 1e4:
                    axes.xaxis.set_major_formatter("{x:g}")
                    axes.yaxis.set_major_formatter("{x:g}")

    return page.figure(draw, "Measured against estimated values", (side * across, height))
