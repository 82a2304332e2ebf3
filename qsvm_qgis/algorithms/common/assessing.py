"""Assessing a map: from the reference layer to the report, the figures and the table of areas."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from qgis.core import QgsFeature, QgsField, QgsFields, QgsProcessingFeatureSource
from qgis.PyQt.QtCore import QMetaType

from qsvm_qgis.algorithms.common.layers import Scene, read_rows
from qsvm_qgis.algorithms.common.run import Run
from qsvm_qgis.core.classes import label_key
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.metrics import regression_metrics
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.provenance import DESIGN_FIELDS
from qsvm_qgis.geo import assessment
from qsvm_qgis.geo.assessment import Assessment, Reference
from qsvm_qgis.geo.classmap import ClassMap
from qsvm_qgis.geo.legend import UNCLASSIFIED_NAME
from qsvm_qgis.reports.assessment import write_class_report, write_value_report

_MISSING_VALUES = (-999, -9999)
_AREA_FIELDS = ("mapped_ha", "area_ha", "area_low", "area_high", "area_max", "producers", "users")


def assess(
    run: Run, scene: Scene, classmap: ClassMap, source: QgsProcessingFeatureSource
) -> dict[str, float]:
    """Writes the outputs, and returns the figures that this kind of map has."""
    notes: list[str] = []
    progress = _noting(run.progress, notes)
    reference = _read_reference(run, source, scene, _no_labels(run, classmap), progress)
    kind, title = run.choice("KIND"), f"Accuracy of {scene.name}"
    if kind == "auto" and assessment.holds_classes(classmap, reference, progress.quiet()):
        kind = "classes"
    report = run.required_output("OUTPUT_REPORT")
    if kind != "classes":
        measured, mapped = assessment.paired_values(classmap, reference, progress.part(0, 0.9))
        if unfit := np.count_nonzero((measured <= 0) | (mapped <= 0)):
            progress.warn(f"{unfit:,} pairs hold zero or less, so no error is given as a factor.")
        write_value_report(report, title, measured, mapped, notes)
        _write_areas(run, None)
        return regression_metrics(measured, mapped)

    result = assessment.assess_classes(classmap, reference, run.flag("RANDOM_SAMPLE"), progress)
    write_class_report(report, title, result, notes)
    _write_areas(run, result)
    if result.estimates is None:
        run.progress.warn(f"No area-adjusted accuracy or areas are given. {result.withheld}")
        confusion = result.confusion
        return {"OVERALL_ACCURACY": confusion.overall_accuracy, "KAPPA": confusion.kappa}
    accuracy, margin = result.estimates.overall_accuracy
    kappa = result.estimates.confusion.kappa
    return {"OVERALL_ACCURACY": accuracy, "ACCURACY_MARGIN": margin, "KAPPA": kappa}


def _noting(progress: Progress, notes: list[str]) -> Progress:
    """Messages go to the report as well as to the log."""

    def info(message: str) -> None:
        notes.append(message)
        progress.info(message)

    def warn(message: str) -> None:
        notes.append(message)
        progress.warn(message)

    return replace(progress, info=info, warn=warn)


def _no_labels(run: Run, classmap: ClassMap) -> set[object]:
    """The keys of the labels that say nothing of the ground."""
    legend = classmap.legend()
    defaults = {*_MISSING_VALUES, legend.unclassified, label_key(UNCLASSIFIED_NAME)}
    real = {key for entry in legend.classes for key in (entry.code, label_key(entry.name))}
    return {None, *(defaults - real), *map(label_key, run.items("IGNORE_VALUES"))}


def _read_reference(
    run: Run,
    source: QgsProcessingFeatureSource,
    scene: Scene,
    blank: set[object],
    progress: Progress,
) -> Reference:
    field = run.text("FIELD")
    has_design = all(source.fields().lookupField(name) >= 0 for name in DESIGN_FIELDS)
    design = DESIGN_FIELDS if has_design else ()
    rows = read_rows(run, source, [field, *design], scene)
    labels = rows.columns[field]
    labelled = np.array([label_key(label) not in blank for label in labels], bool)
    if not labelled.any():
        raise InputError(f"No feature of {source.sourceName()} has a label in {field!r}.")
    if ids := [rows.ids[row] for row in np.flatnonzero(~labelled)]:
        progress.warn(f"Skipped {len(ids):,} features without a label: {listing(ids)}.")
    kept = np.flatnonzero(labelled)
    return Reference(
        [rows.ids[row] for row in kept],
        [labels[row] for row in kept],
        [rows.shapes[row] for row in kept],
        {name: [rows.columns[name][row] for row in kept] for name in design},
    )


def _write_areas(run: Run, result: Assessment | None) -> None:
    """Without estimates the table is empty, so that an earlier one is not taken for this run's."""
    if not run.given("OUTPUT_AREAS"):
        return
    fields = QgsFields()
    fields.append(QgsField("class", QMetaType.Type.QString))
    suffix = "_px" if result and result.area_unit != "ha" else "_ha"
    for name in _AREA_FIELDS:
        fields.append(QgsField(name.replace("_ha", suffix), QMetaType.Type.Double))
    run.write_features("OUTPUT_AREAS", fields, _area_rows(fields, result) if result else [])


def _area_rows(fields: QgsFields, result: Assessment) -> Iterator[QgsFeature]:
    if (estimates := result.estimates) is None:
        return
    for index, entry in enumerate(result.classes):
        area, margin = estimates.areas[index]
        figures = [result.mapped_areas[index], area, max(area - margin, 0.0), area + margin]
        figures.append(estimates.ceilings[index])
        figures += [
            estimates.producers_accuracy[index].value,
            estimates.users_accuracy[index].value,
        ]
        feature = QgsFeature(fields)
        feature.setAttributes([entry.name, *(None if np.isnan(x) else x for x in figures)])
        yield feature
