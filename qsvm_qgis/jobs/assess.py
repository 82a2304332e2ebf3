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
from qsvm_qgis.jobs.files import LayerLegend, Scene, writing
from qsvm_qgis.reports.assessment import write_class_report, write_value_report

_AREA_FIELDS = ("mapped_ha", "area_ha", "area_low", "area_high", "area_max", "producers", "users")
# Shares of the reference data that trained the map: enough to inflate the figures, and most.
_SOME_TRAINED, _MOST_TRAINED = 0.02, 0.5


@dataclass(frozen=True)
class AssessRequest:
    scene: Scene
    table: Table
    field: str
    report: Path | str
    kind: str = "auto"
    random_sample: bool = False
    ignore_values: tuple[str, ...] = ()
    shown: LayerLegend = ()

    def __post_init__(self) -> None:
        check_choice("KIND", self.kind, defaults.MAP_KINDS)


def assess(request: AssessRequest, progress: Progress) -> tuple[dict[str, float], NewTable]:
    """The figures that this kind of map has, and the table of areas."""
    scene = request.scene
    progress, log = progress.logged()
    with writing({"report": request.report}, request) as paths:
        classmap = ClassMap(scene.source, request.shown, scene.mask)
        table, field, ignored = request.table, request.field, request.ignore_values
        features = _read_reference(scene, classmap, table, field, ignored, progress)
        reference, of_classes = features.labelled(), request.kind == "classes"
        if request.kind == "auto":
            of_classes = assessment.is_of_classes(classmap, reference, progress.quiet())
        if not of_classes:
            title = _title(scene, classmap, reference, progress)
            measured, mapped = assessment.paired_values(classmap, reference, progress.part(0, 0.9))
            if unfit := np.count_nonzero((measured <= 0) | (mapped <= 0)):
                progress.warn(f"{unfit:,} pairs hold zero or less, so errors have no factor.")
            write_value_report(paths["report"], title, measured, mapped, log.warnings + log.notes)
            return regression_metrics(measured, mapped), _areas(None)
        result = assessment.assess_classes(classmap, features, request.random_sample, progress)
        title = f"Accuracy of {scene.name}"
        if result.accuracy is None:  # a random sample stays valid if it hits training pixels
            title = _title(scene, classmap, reference, progress)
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
    """CHECK_POINTS count as a simple random sample, unless they record another design."""
    points = CheckPoints.read(table, scene, progress)
    features = _read_reference(scene, classmap, table, REFERENCE, (), progress)
    result = assessment.assess_classes(classmap, features, not points.is_recorded, progress)
    trained = assessment.trained_share(classmap, features.labelled(), progress.quiet())
    try:
        if trained > _MOST_TRAINED:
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


def _title(scene: Scene, classmap: ClassMap, reference: Reference, progress: Progress) -> str:
    """The report's title. It does not say accuracy if the reference data trained the map."""
    share = assessment.trained_share(classmap, reference, progress.quiet())
    if share > _MOST_TRAINED:
        progress.warn(
            "The reference data trained this map, so the figures are its agreement with the "
            "training data, not its accuracy. To measure the map, use Create validation points, "
            "or Check the map in the live panel."
        )
        return f"Agreement with the training data: {scene.name}"
    if share > _SOME_TRAINED:
        progress.warn(
            f"About {share:.0%} of the reference data trained this map. For that part the figures "
            "are agreement with the training data, not accuracy."
        )
    return f"Accuracy of {scene.name}"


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
    cells, legend = rows.columns[field], classmap.codes.legend()
    if isinstance(table, LabelTable):
        cells = table.as_on_map(cells, legend.classes)
    labels = reference_labels(field, cells, ignored, legend.classes, legend.unclassified)
    recorded = {name: rows.columns[name] for name in design}
    reference = Reference(rows.ids, labels, rows.shapes, recorded)
    if not reference.are_labelled.any():
        raise InputError(f"No feature of {table.name} has a label in {field!r}.")
    if not design:  # in a recorded sample, the estimate accounts for unlabelled points
        report_skipped(rows.ids, ~reference.are_labelled, "without a label", progress)
    return reference


def _areas(result: Assessment | None) -> NewTable:
    """Without estimates the table is empty, so that an earlier one is not taken for this run's."""
    suffix = "_px" if result and result.area_unit != "ha" else "_ha"
    fields = {"class": str} | {name.replace("_ha", suffix): float for name in _AREA_FIELDS}
    rows = []
    if result and result.estimates:
        estimates = result.estimates
        for index, (area, margin) in enumerate(estimates.areas):
            row = [result.classes[index].name, result.mapped_areas[index], area]
            row += [max(area - margin, 0.0), area + margin, estimates.ceilings[index]]
            producers, users = estimates.producers_accuracy[index], estimates.users_accuracy[index]
            rows.append((None, [*row, producers.value, users.value]))
    return NewTable(fields, rows)
