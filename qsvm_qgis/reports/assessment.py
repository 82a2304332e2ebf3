"""The report on a finished map."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qsvm_qgis.core.accuracy.metrics import regression_metrics
from qsvm_qgis.core.accuracy.survey import Estimate, Estimates
from qsvm_qgis.core.errors import listing
from qsvm_qgis.geo.classmaps.assessment import Assessment
from qsvm_qgis.reports import page
from qsvm_qgis.reports.accuracy import (
    confusion_section,
    map_accuracy_headline,
    points_section,
    scatter_section,
)
from qsvm_qgis.reports.page import Html

_NOTABLE_AREA = 0.001  # of the map. A smaller class cannot move a figure by a tenth of a point
_ENOUGH_POINTS = 20
_MOST_BARS = 30


def write_class_report(path: Path, title: str, result: Assessment, notes: Sequence[str]) -> None:
    confusion, accuracy, estimates = result.confusion, result.accuracy, result.estimates
    if accuracy is None:
        text = f"of {confusion.counts.sum():,} reference {result.unit} agree with the map."
        top = page.headline(page.percent(confusion.overall_accuracy), text)
        matrix = confusion_section(confusion, result.classes, result.unit)
    else:
        top, matrix = map_accuracy_headline(accuracy), points_section(accuracy)
    if estimates is None:
        by_class = [page.warning(result.why_withheld)]
    else:
        by_class = [_areas_section(result, estimates), _accuracy_section(result, estimates)]
    page.write_page(path, title, top, _unclassified(result), *by_class, matrix, _notes(notes))


def write_value_report(
    path: Path, title: str, measured: np.ndarray, mapped: np.ndarray, notes: Sequence[str]
) -> None:
    metrics = regression_metrics(measured, mapped)
    logarithmic = math.isfinite(metrics["MAE_FACTOR"]) and measured.max() > 20 * measured.min()
    count = f"{len(measured):,} reference features"
    if logarithmic:
        top = page.headline(f"× {metrics['MAE_FACTOR']:.2f}", f"is the typical error at {count}.")
    else:
        top = page.headline(page.number(metrics["MAE"]), f"is the mean absolute error at {count}.")
    scatter = scatter_section(measured, {"Map": mapped}, logarithmic)
    page.write_page(path, title, top, scatter, _notes(notes))


def _notes(notes: Sequence[str]) -> Html:
    return page.section("Notes on the reference data", page.bullets(notes)) if notes else Html()


def _unclassified(result: Assessment) -> Html:
    if result.unclassified is None:
        return Html()
    cells = (result.accuracy or result).confusion.counts
    left = cells[:, result.unclassified].sum()
    if not 0 < left < cells.sum():
        return Html()
    whole = "its area" if result.accuracy else f"these {result.unit}"
    return page.paragraph(
        f"The map leaves {page.percent(left / cells.sum())} of {whole} unclassified, which counts "
        f"as wrong. Of the rest, {page.percent(np.trace(cells) / (cells.sum() - left))} is right."
    )


def _areas_section(result: Assessment, estimates: Estimates) -> Html:
    total, unit = sum(result.mapped_areas), result.area_unit
    digits = max(0, 3 - math.floor(math.log10(total)))

    def text(area: float) -> str:
        return f"{area:,.{digits}f}"

    rows = []
    for index, entry in enumerate(result.classes):
        (area, margin), ceiling = estimates.areas[index], estimates.ceilings[index]
        figures = [text(area), f"± {text(margin)}", text(ceiling), page.percent(area / total)]
        if index == result.unclassified:
            figures = ["–"] * 4
        rows.append([page.swatch(entry), text(result.mapped_areas[index]), *figures])
    header = ["Class", f"Mapped ({unit})", f"Estimated ({unit})", "95% interval"]
    header += ["At most", "Share"]
    return page.section(
        "Area of each class",
        page.table(header, [*rows, ["Total", text(total), text(total), "", "", ""]]),
        _areas_picture(result, estimates) if len(rows) <= _MOST_BARS else "",
        page.note(
            "Quote the estimated areas: they correct the count of pixels for the map's errors "
            "(Olofsson et al. 2014). For a rare class, take “at most” as the upper limit: it "
            "allows for patches inside larger classes that no point happened to hit. ",
            "Hectares are measured on the ellipsoid." if unit == "ha" else "The map has no CRS.",
        ),
    )


def _areas_picture(result: Assessment, estimates: Estimates) -> Html:
    values, margins = np.array(estimates.areas).T
    bars = np.arange(len(values))

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.barh(bars, values, 0.7, color=[entry.colour for entry in result.classes])
        ink = {"color": page.INK, "linestyle": "none"}
        axes.errorbar(values, bars, xerr=margins, capsize=4, label="95% interval", **ink)
        axes.plot(result.mapped_areas, bars, "D", markerfacecolor="white", label="Mapped", **ink)
        axes.set_yticks(bars, [page.literal(entry.name[:30]) for entry in result.classes])
        axes.set(xlabel=f"Estimated area ({result.area_unit})", xlim=(0, None))
        axes.invert_yaxis()
        figure.legend(loc="outside upper right", ncols=2, frameon=False)

    return page.figure(draw, "Estimated and mapped areas", (7.5, 1.1 + 0.35 * len(bars)))


def _accuracy_section(result: Assessment, estimates: Estimates) -> Html:
    points, caution = result.confusion.counts.sum(axis=0), narrow_intervals(result)
    shares = estimates.producers_accuracy, estimates.users_accuracy
    rows = [
        [page.swatch(entry), _percent(producers), _percent(users), f"{count:,}"]
        for entry, producers, users, count in zip(result.classes, *shares, points, strict=True)
    ]
    header = ["Class", "Producer's accuracy", "User's accuracy", "Points mapped as it"]
    return page.section(
        "Area-adjusted accuracy",
        page.table(header, rows),
        page.warning(f"{caution} Label more points to be sure.") if caution else "",
        page.paragraph(
            "Producer's accuracy is the share of a class's true area that was found, and user's "
            "accuracy the share of its mapped area that is right. Each ± is a 95% interval. "
            f"Area-adjusted kappa is {page.number(estimates.confusion.kappa)}."
        ),
    )


def narrow_intervals(result: Assessment) -> str:
    """A sentence on the classes whose points are too few to show their spread, if there are any."""
    counts = result.confusion.counts
    columns = result.classes, result.mapped_areas, counts.sum(axis=0), np.diag(counts)
    least_area = _NOTABLE_AREA * np.sum(result.mapped_areas)
    doubtful = [
        entry.name
        for entry, area, count, agreed in zip(*columns, strict=True)
        if area > least_area and (count < _ENOUGH_POINTS or agreed == count)
    ]
    if not doubtful:
        return ""
    return (
        f"The intervals may be too narrow: in {listing(doubtful)} there are under "
        f"{_ENOUGH_POINTS} points, or no error was found."
    )


def _percent(share: Estimate) -> str:
    if not math.isfinite(share.value):
        return "–"
    if share.margin == 0:  # the points were all right or all wrong, which shows no spread
        return f"{page.percent(share.value)}, interval unknown"
    return f"{page.percent(share.value)} ± {page.percent(share.margin)}"
