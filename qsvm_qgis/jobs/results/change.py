"""Map change: where each class became each other class, and how many hectares did."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.output.record import with_step, without_folders
from qsvm_qgis.geo.series.change import Change, map_change
from qsvm_qgis.geo.tables.table import NewTable, Table, require_crs
from qsvm_qgis.jobs.files import LayerLegend, Scene, writing
from qsvm_qgis.jobs.results.areas import hectares_per_unit
from qsvm_qgis.reports.results.change import write_change_report


@dataclass(frozen=True)
class ChangeRequest:
    before: Scene
    after: Scene
    output: Path | str
    report: Path | str | None = None
    shown: tuple[LayerLegend, LayerLegend] = ((), ())
    pairs: Table | None = None  # CLASS_PAIRS


def compare_maps(request: ChangeRequest, progress: Progress) -> tuple[dict[str, float], NewTable]:
    """Writes the map and the report. Returns the figures, and the table of areas."""
    progress, log = progress.logged()
    earlier, later = request.before, request.after
    require_crs(earlier, later)
    with writing({"map": request.output, "report": request.report}, request) as paths:
        before = ClassMap(earlier.source, request.shown[0], earlier.mask)
        after = ClassMap(later.source, request.shown[1], later.mask)
        names = {"before": without_folders(earlier.name), "after": without_folders(later.name)}
        record = with_step({}, "compared", **names)
        pairs = []
        if request.pairs:
            columns = request.pairs.rows(["before", "after"], progress.quiet()).columns
            pairs = list(zip(columns["before"], columns["after"], strict=True))
        change = map_change(before, after, pairs, paths["map"], record, progress)
        per_unit, changed = hectares_per_unit(before, progress), change.changed
        share = changed / float(change.matrix().sum())
        progress.info(f"{changed:,.2f} {change.unit} changed class: {share:.1%}.")
        unknown = change.census.areas[~change.transitions.is_known(change.census.codes)].sum()
        if unknown:
            progress.info(f"{unknown:,.2f} {change.unit} are unclassified on one date or both.")
        if "report" in paths:
            title = f"Change from {earlier.name} to {later.name}"
            write_change_report(paths["report"], title, change, log.warnings + log.notes)
    figures = {"CHANGED_HECTARES": changed * per_unit, "CHANGED_SHARE": share}
    return figures, _areas(change, per_unit)


def _areas(change: Change, per_unit: float) -> NewTable:
    census, transitions, rows = change.census, change.transitions, []
    mapped = np.where(transitions.is_known(census.codes), census.codes, transitions.storage[2])
    columns = (census.codes, census.areas * per_unit, census.pixels, mapped)
    for code, *figures in zip(*(column.tolist() for column in columns), strict=True):
        before, after = transitions.from_to(code)
        rows.append((None, [before.name, after.name, *figures]))
    return NewTable({"from": str, "to": str, "hectares": float, "pixels": int, "code": int}, rows)
