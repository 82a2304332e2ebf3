"""The report of a map of change: what each class lost and gained, and to what."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qsvm_qgis.geo.series.change import Change
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html

_LISTED_CHANGES = 20  # the table of areas has them all
_MOST_CLASSES = 24  # in the matrix, which cannot be read with more
_BAR_PIXELS = 140  # two of them fit beside the figures
_BARS_STYLE = "text-align: left; white-space: nowrap"
_LOSS, _GAIN = "#d55e00", page.ACCENT


def write_change_report(path: Path, title: str, change: Change, log: Sequence[str]) -> None:
    """The figures leave out pixels that are unclassified on either date."""
    unit, matrix = change.unit, change.matrix()
    compared, changed = matrix.sum(), change.changed
    present = np.flatnonzero(matrix.sum(axis=0) + matrix.sum(axis=1))
    matrix = matrix[np.ix_(present, present)]
    classes = [change.transitions.classes[index] for index in present]
    names = [page.swatch(entry) for entry in classes]
    page.write_page(
        path,
        title,
        page.headline(
            f"{_area(changed)} {unit}",
            f"changed class: {page.percent(changed / compared)} of the {_area(compared)} {unit} "
            "that have a class on both dates.",
        ),
        page.note(
            "If the maps were made separately, an error in either shows as change, so these areas "
            "can be far too large. Update map reduces this by making the later map from the "
            "earlier one. For areas with confidence intervals, run Create validation points on the "
            "map of change, label the points, and run Assess accuracy."
        ),
        _losses_and_gains(names, matrix, unit),
        _largest(names, matrix, unit) if changed else "",
        _matrix(names, matrix, unit) if len(classes) <= _MOST_CLASSES else "",
        page.section("Log", page.bullets(log)),
    )


def _losses_and_gains(names: Sequence[Html], matrix: np.ndarray, unit: str) -> Html:
    """The bars are HTML and not a figure, since Matplotlib's font lacks many scripts."""
    lost, gained = (matrix.sum(axis=axis) - np.diag(matrix) for axis in (1, 0))
    largest, rows = max(lost.max(), gained.max()), []
    scale = _BAR_PIXELS / largest if largest else 0
    for name, kept, loss, gain in zip(names, np.diag(matrix), lost, gained, strict=True):
        parts = (largest - loss, "none"), (loss, _LOSS), (gain, _GAIN)
        bars = page.join(page.bar(scale * area, colour) for area, colour in parts)
        areas = map(_area, (kept + loss, kept + gain, loss, gain))
        rows.append([name, *areas, _signed(gain - loss), page.Cell(bars, _BARS_STYLE)])
    header = ["Class", "Before", "After", "Lost", "Gained", "Net", ""]
    return page.section(f"Losses and gains, in {unit}", page.table(header, rows))


def _largest(names: Sequence[Html], matrix: np.ndarray, unit: str) -> Html:
    moved = matrix - np.diag(np.diag(matrix))
    order = np.argsort(-moved, axis=None, kind="stable")[:_LISTED_CHANGES]
    rows = []
    for before, after in zip(*np.unravel_index(order, moved.shape), strict=True):
        if area := moved[before, after]:
            share = page.percent(area / moved.sum())
            rows.append([names[before], names[after], _area(area), share])
    header = ["From", "To", unit, "Of all change"]
    return page.section("The largest changes", page.table(header, rows, text_columns=2))


def _matrix(names: Sequence[Html], matrix: np.ndarray, unit: str) -> Html:
    rows = ([name, *map(_area, row)] for name, row in zip(names, matrix, strict=True))
    title = f"From each class (rows) to each class (columns), in {unit}"
    return page.section(title, page.table(["", *names], rows))


def _area(area: float) -> str:
    """With one decimal, so that columns line up, and more where the area would vanish."""
    return "–" if not area else f"{area:,.1f}" if area >= 1 else page.number(area, 2)


def _signed(area: float) -> str:
    return ("+" if area > 0 else "−" if area < 0 else "") + _area(abs(area))
