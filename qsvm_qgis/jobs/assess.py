"""Assessing a map: from the reference layer to the report, the figures and the table of areas."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.accuracy.metrics import regression_metrics
from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, MapClass, label_key
from qsvm_qgis.core.inputs.labels import class_labels, labelled, report_skipped
from qsvm_qgis.core.inputs.numbers import is_number, numbers
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.classmaps import assessment
from qsvm_qgis.geo.classmaps.assessment import Assessment, Reference
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.labeltable import LabelTable
from qsvm_qgis.geo.output.legend import Legend
from qsvm_qgis.geo.tables.derived import PointTable
from qsvm_qgis.geo.tables.table import NewTable, Table
from qsvm_qgis.jobs.files import Scene, writing
from qsvm_qgis.reports.assessment import write_class_report, write_value_report

_AREA_FIELDS = ("mapped_ha", "area_ha", "area_low", "area_high", "area_max", "producers", "users")

# Shares of the reference that trained the map: enough to flatter it, and most.
_SOME_TRAINED, _MOST_TRAINED = 0.02, 0.5


@dataclass(frozen=True)
class AssessRequest:
    """The parameters of Assess accuracy. `shown` is the legend that the map's layer shows."""

    scene: Scene
    table: Table
    field: str
    report: Path | str
    kind: str = "auto"
    random_sample: bool = False
    ignore_values: tuple[str, ...] = ()
    shown: tuple[MapClass, ...] = ()

    def __post_init__(self) -> None:
        check_choice("KIND", self.kind, defaults.MAP_KINDS)


def assess(request: AssessRequest, progress: Progress) -> tuple[dict[str, float], NewTable]:
    """The figures that this kind of map has, and the table of areas."""
    scene, (progress, log) = request.scene, progress.logged()
    with writing({"report": request.report}, request) as paths:
        classmap, title = (
            ClassMap(scene.source, request.shown, scene.mask),
            f"Accuracy of {scene.name}",
        )
        reference, kind = _read_reference(request, classmap, progress), request.kind
        if kind == "auto" and assessment.holds_classes(classmap, reference, progress.quiet()):
            kind = "classes"
        trained = assessment.trained_share(classmap, reference, progress.quiet())
        if kind != "classes":
            title = _with_training(title, trained, progress)
            measured, mapped = assessment.paired_values(classmap, reference, progress.part(0, 0.9))
            if unfit := np.count_nonzero((measured <= 0) | (mapped <= 0)):
                progress.warn(
                    f"{unfit:,} pairs hold zero or less, so no error is given as a factor."
                )
            write_value_report(paths["report"], title, measured, mapped, log.warnings + log.notes)
            return regression_metrics(measured, mapped), _areas(None)
        result = assessment.assess_classes(classmap, reference, request.random_sample, progress)
        if result.estimates is None:  # a random sample may fall on training pixels, as the map does
            title = _with_training(title, trained, progress)
        write_class_report(paths["report"], title, result, log.warnings + log.notes)
    confusion = (result.estimates or result).confusion
    figures = {"OVERALL_ACCURACY": confusion.overall_accuracy, "KAPPA": confusion.kappa}
    if result.estimates is None:
        progress.warn(f"No area-adjusted accuracy or areas are given. {result.withheld}")
    else:
        figures["OVERALL_ACCURACY"], figures["ACCURACY_MARGIN"] = result.estimates.overall_accuracy
    return figures, _areas(result)


def _with_training(title: str, share: float, progress: Progress) -> str:
    """The report's title, which is not accuracy where the reference trained the map."""
    if share > _MOST_TRAINED:
        progress.warn(
            "The reference data trained this map, so the figures are its agreement with the "
            "training data, not its accuracy. Training's own report has a held-out figure, and "
            "Create validation points measures the map itself."
        )
        return title.replace("Accuracy of", "Agreement with the training data:", 1)
    if share > _SOME_TRAINED:
        progress.warn(
            f"About {share:.0%} of the reference data trained this map. For that part the figures "
            "are agreement with the training data, not accuracy."
        )
    return title


def _read_reference(request: AssessRequest, classmap: ClassMap, progress: Progress) -> Reference:
    table, field = PointTable.where_possible(request.table), request.field
    design = DESIGN_FIELDS if all(map(table.find, DESIGN_FIELDS)) else ()
    rows = table.rows([field, *design], progress, request.scene)
    if isinstance(table, LabelTable):
        rows.columns[field] = table.as_on_map(rows.columns[field], classmap.legend().classes)
    labels = _labels(field, rows.columns[field], request.ignore_values, classmap.legend())
    rows.columns[field] = labels
    known = np.array([label is not None for label in labels], bool)
    if not known.any():
        raise InputError(f"No feature of {table.name} has a label in {field!r}.")
    report_skipped(rows.ids, ~known, "without a label", progress)
    rows = rows.subset(known)
    return Reference(
        rows.ids, rows.columns[field], rows.shapes, {name: rows.columns[name] for name in design}
    )


def _labels(
    field: str, cells: Sequence[object], ignored: Sequence[str], legend: Legend
) -> list[object]:
    """Read as in training, with None for no label.

    Fill values, NA and Unclassified say nothing of the ground, unless the map has such a class.
    """
    real = {key for entry in legend.classes for key in (entry.code, label_key(entry.name))}
    real -= {None, *map(label_key, ignored)}
    blank = [*ignored, UNCLASSIFIED_NAME, str(legend.unclassified or "")]
    is_real = [label_key(cell) in real for cell in cells]
    others = [
        cell if said and not named else None
        for cell, said, named in zip(cells, labelled(cells, blank), is_real, strict=True)
    ]
    meant = class_labels(others)
    if all(is_number(label) for label in meant if isinstance(label, str)):
        # Refuses 1,234, whose comma could mark decimals or thousands.
        numbers(field, [cell for cell in others if isinstance(cell, str) and is_number(cell)])
    return [
        cell if named else label if said else None
        for cell, label, said, named in zip(
            cells, meant, labelled(meant, blank), is_real, strict=True
        )
    ]


def _areas(result: Assessment | None) -> NewTable:
    """Without estimates the table is empty, so that an earlier one is not taken for this run's."""
    suffix = "_px" if result and result.area_unit != "ha" else "_ha"
    fields = {"class": str} | {name.replace("_ha", suffix): float for name in _AREA_FIELDS}
    rows = []
    if result and (estimates := result.estimates):
        for index, (area, margin) in enumerate(estimates.areas):
            ends = (max(area - margin, 0.0), area + margin, estimates.ceilings[index])
            right = (estimates.producers_accuracy[index], estimates.users_accuracy[index])
            figures = (result.mapped_areas[index], area, *ends, *(share.value for share in right))
            rows.append((None, [result.classes[index].name, *figures]))
    return NewTable(fields, rows)
