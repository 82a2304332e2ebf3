"""The table of extracted spectra, and its report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qsvm_qgis.core import defaults, limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, build_classes, label_key
from qsvm_qgis.core.inputs.columns import SAMPLE_ID, column_names
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.core.training.tasks.classification import Classification, Style
from qsvm_qgis.geo.sampling.extraction import metres_per_unit
from qsvm_qgis.geo.tables.table import NewTable, point
from qsvm_qgis.jobs.files import writing
from qsvm_qgis.jobs.gather import SampleRequest, holds_classes
from qsvm_qgis.jobs.records import class_records, value_records
from qsvm_qgis.reports.spectra import write_spectra_report


@dataclass(frozen=True)
class Extracted:
    """`classes` has each class with the spellings of its label. It is empty for measurements."""

    table: NewTable
    classes: list[tuple[list[Any], MapClass]]


def extract_spectra(
    request: SampleRequest, report: Path | str | None, progress: Progress
) -> Extracted:
    scene = request.scene
    progress, log = progress.logged()
    if scene is None or not request.located.has_geometry:
        raise InputError(f"{request.table.name} has no geometries to read pixels under.")
    scenes, reading = (scene, *request.more_scenes), progress.part(0, 0.3)
    limit = request.max_samples or defaults.EXTRACTED_PER_CLASS
    with writing({"report": report}, request) as paths:
        if holds_classes(request, progress):
            rows, records, _ = class_records(request, scenes, limit, reading)
            shown, classes = records.labels, _spellings(records, request.style)
        else:
            rows, records, _ = value_records(request, scenes, limit, reading)
            shown, classes = ["All samples"] * len(rows.ids), []
        count, labels = len(records.feature), records.labels
        limits.refuse_above(limits.ROWS, count, "pixels", "Lower MAX_SAMPLES.")
        bands = dict.fromkeys(column_names(records.bands, records.source_bands), float)
        added: dict[str, type] = {SAMPLE_ID: int, **bands}
        if request.more_scenes:
            added["scene"] = str
        field = request.table.field(request.field)
        if field.casefold() in map(str.casefold, (*added, "fid")):
            raise InputError(f"The output has a field {field!r} of its own. Rename FIELD.")
        progress.info(f"Extracted {count:,} pixels of {len(bands)} bands.")
        if report:
            plotted = replace(records, labels=shown, given_groups=np.arange(len(labels)))
            task, samples = Classification.gathered(plotted, request.style, count, 0, progress)
            write_spectra_report(paths["report"], task, samples, *log)

    def points() -> Iterator[tuple[bytes, list[Any]]]:
        places, pixels = records.places / metres_per_unit(scene.crs), np.asarray(records.pixels)
        each = zip(records.feature, places.tolist(), pixels[:, 0], records.spectra, strict=True)
        for owner, place, source, spectrum in progress.part(0.3, 1).each(each, count):
            values = [labels[owner], int(rows.ids[owner]), *spectrum.tolist()]
            if request.more_scenes:
                values.append(scenes[source].name)
            yield point(*place), values

    kinds = set(map(type, labels))
    fields = {field: kinds.pop() if len(kinds) == 1 else str, **added}
    return Extracted(NewTable(fields, points(), "Point", scene.crs), classes)


def _spellings(records: Records, style: Style) -> list[tuple[list[Any], MapClass]]:
    used = [records.labels[row] for row in np.unique(records.feature)]
    return [
        ([label for label in dict.fromkeys(used) if label_key(label) == key], entry)
        for key, entry in build_classes(used, Progress(), style).items()
    ]
