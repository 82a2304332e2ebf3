"""The report's section on which bands mattered."""

from functools import partial

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.importance import (
    BY_BAND,
    BY_DATE,
    BY_WAVELENGTH,
    Importance,
    permutation_importance,
)
from qsvm_qgis.core.training.tasks.heldoutclasses import LEAD
from qsvm_qgis.core.training.train import Training
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html

_TITLES = {BY_BAND: "Band", BY_DATE: "Date", BY_WAVELENGTH: "Range of wavelengths"}
# By metric: the column's title, and the loss for a change as `HeldOut.against` gives it.
_LOSSES = {
    "OVERALL_ACCURACY": ("Agreement lost, in points", lambda change: -100 * change),
    LEAD: ("Lead lost, %", lambda change: -100 * change),
    "MAE_FACTOR": ("Error factor grows by, %", lambda change: 100 * (change - 1)),
    "MAE": ("Mean error grows by", lambda change: change),
}
_BAR_PIXELS = 280


def importance_section(training: Training, progress: Progress) -> Html:
    """Empty without validation, or with one band."""
    with single_threaded_blas():
        found = permutation_importance(training.folds, training.settings.seed, progress)
    if not found:
        return Html()
    return page.section(
        "Which bands mattered",
        page.paragraph(
            "Each bar shows how much worse the held-out samples are predicted when those bands are "
            "shuffled between samples. A grey bar could be due to chance."
        ),
        *(_table(importance) for importance in found),
        page.note(
            "This shows what the model relies on. Bands that resemble each other can stand in for "
            "one another, so leaving one out with BANDS usually costs less than its bar shows."
        ),
    )


def _table(importance: Importance) -> Html:
    title, loss_of = _LOSSES[importance.metric]
    losses = loss_of(importance.changes) + 0.0  # no minus sign on a zero
    by_loss = np.argsort(-losses[:, 0], kind="stable")
    largest = max(np.nanmax(losses), np.finfo(float).tiny)
    number = page.number if importance.metric == "MAE" else partial(page.fixed, decimals=1)
    rows = []
    for index in by_loss if importance.kind == BY_BAND else range(len(losses)):
        loss, (low, high) = losses[index, 0], np.sort(losses[index, 1:])
        bar = page.bar(_BAR_PIXELS * max(loss, 0) / largest, page.ACCENT if low > 0 else page.MUTED)
        interval = f"{number(low)} to {number(high)}" if np.isfinite(low + high) else "–"
        rows.append((importance.names[index], bar, number(loss), interval))
    header = [_TITLES[importance.kind], "", title, "95% interval"]
    why = page.paragraph(
        f"No {header[0].lower()} alone changes the agreement much, so this table shows how much of "
        "the right class's lead over the others is lost."
    )
    table = page.table(header, rows, text_columns=2)
    return page.join([why, table]) if importance.metric == LEAD else table
