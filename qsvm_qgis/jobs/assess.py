"""Assessing a map: from the reference layer to the report, the figures and the table of areas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.accuracy.metrics import regression_metrics
from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS, REFERENCE, Withheld, check_spread
from qsvm_qgis.core.accuracy.referencelabels import reference_labels
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.classmaps import assessment
from qsvm_qgis.geo.classmaps.assessment import Assessment, Reference
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.labeltable import LabelTable
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints, PointReader
from qsvm_qgis.geo.raster.scene import SceneBands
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
        labels = request.table, request.field, request.ignore_values
        features, kind = _read_reference(scene, classmap, *labels, progress), request.kind
        reference = features.labelled()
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
        result = assessment.assess_classes(classmap, features, request.random_sample, progress)
        if result.accuracy is None:  # a random sample may fall on training pixels, as the map does
            title = _with_training(title, trained, progress)
        write_class_report(paths["report"], title, result, log.warnings + log.notes)
    confusion = (result.estimates or result.accuracy or result).confusion
    figures = {"OVERALL_ACCURACY": confusion.overall_accuracy, "KAPPA": confusion.kappa}
    if accuracy := result.accuracy:
        low, high = accuracy.interval()
        figures |= {"OVERALL_ACCURACY": accuracy.value, "ACCURACY_MARGIN": (high - low) / 2}
        progress.info(accuracy.described())
    if result.estimates is None:
        progress.warn(result.why_withheld)
    return figures, _areas(result)


def assess_check_points(
    scene: Scene, classmap: ClassMap, table: Table, progress: Progress
) -> Assessment:
    """As CHECK_POINTS are: a simple random sample, unless they record another."""
    points = CheckPoints.read(table, scene, progress)
    features = _read_reference(scene, classmap, table, REFERENCE, (), progress)
    result = assessment.assess_classes(classmap, features, not points.is_recorded, progress)
    try:
        if (
            assessment.trained_share(classmap, features.labelled(), progress.quiet())
            > _MOST_TRAINED
        ):
            raise Withheld("Most of the points trained the map. Draw new ones at random.")
        if result.accuracy and not points.is_recorded:
            reader = PointReader(SceneBands(classmap.coded.source, (1,)))
            used = (reader.pixel_at(x, y) for x, y in points.places[result.accuracy.survey.used])
            pixels = np.array([(pixel.y, pixel.x) for pixel in used if pixel])
            check_spread(pixels, reader.lattice_with_data(progress.quiet()))
    except Withheld as reason:
        result = replace(result, withheld=str(reason), accuracy=None, estimates=None)
    if result.accuracy:
        progress.info(result.accuracy.described())
    if result.estimates is None:
        what = "estimates of area" if result.accuracy else "accuracy"
        progress.warn(f"CHECK_POINTS give no {what}. {result.withheld}")
    return result


def _with_training(title: str, share: float, progress: Progress) -> str:
    """The report's title, which is not accuracy where the reference trained the map."""
    if share > _MOST_TRAINED:
        progress.warn(
            "The reference data trained this map, so the figures are its agreement with the "
            "training data, not its accuracy. Check the map, in the live panel, and "
            "Create validation points measure the map itself."
        )
        return title.replace("Accuracy of", "Agreement with the training data:", 1)
    if share > _SOME_TRAINED:
        progress.warn(
            f"About {share:.0%} of the reference data trained this map. For that part the figures "
            "are agreement with the training data, not accuracy."
        )
    return title


def _read_reference(
    scene: Scene,
    classmap: ClassMap,
    table: Table,
    field: str,
    ignored: Sequence[str],
    progress: Progress,
) -> Reference:
    table = PointTable.where_possible(table)
    design = DESIGN_FIELDS if all(map(table.find, DESIGN_FIELDS)) else ()
    rows = table.rows([field, *design], progress, scene)
    if isinstance(table, LabelTable):
        rows.columns[field] = table.as_on_map(rows.columns[field], classmap.legend().classes)
    legend = classmap.legend()
    labels = reference_labels(
        field, rows.columns[field], ignored, legend.classes, legend.unclassified
    )
    reference = Reference(
        rows.ids, labels, rows.shapes, {name: rows.columns[name] for name in design}
    )
    if not reference.are_labelled.any():
        raise InputError(f"No feature of {table.name} has a label in {field!r}.")
    if not design:  # the estimate accounts for those of a recorded sample
        report_skipped(rows.ids, ~reference.are_labelled, "without a label", progress)
    return reference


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
