"""The tuning surface."""

from qsvm_qgis.core.training.tuning import Surface
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html, tag


def tuning_section(surface: Surface | None) -> Html:
    if surface is None:
        why = "Nothing was tuned: the settings were given, or there are too few groups to tell."
        return page.folded("Tuning", page.paragraph(why))
    merit = surface.scores if surface.higher_is_better else -surface.scores
    depth = 0.55 * (merit - merit.min()) / max(merit.max() - merit.min(), 0.02)
    rows = [
        tag("tr", tag("th", surface.row_name), *(tag("th", f"γ = {g:g}") for g in surface.gammas))
    ]
    for row, name in enumerate(surface.rows):
        cells = []
        for column, score in enumerate(surface.scores[row]):
            style = f"background: rgba(47, 127, 184, {depth[row, column]:.2f})"
            if (row, column) == surface.chosen:
                style += f"; font-weight: bold; border: 2px solid {page.INK}"
            cells.append(tag("td", f"{score:.3f}", style=style))
        rows.append(tag("tr", tag("th", name), *cells))
    return page.folded(
        "Tuning",
        page.paragraph(f"{surface.score_name}, for each setting that was tried:"),
        tag("table", *rows),
        page.note(surface.how),
    )
