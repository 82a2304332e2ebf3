"""Report map: a map's areas, its accuracy and its record, for a client."""

from dataclasses import dataclass, replace

from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.output.record import without_folders
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.assess import assess_check_points
from qsvm_qgis.jobs.files import LayerLegend, Scene
from qsvm_qgis.reports.results.mapreport import MapReport, map_report


@dataclass(frozen=True)
class ReportRequest:
    scene: Scene
    check_points: Table | None = None
    title: str = ""
    shown: LayerLegend = ()


@gdal_errors()
def report_map(request: ReportRequest, progress: Progress) -> MapReport:
    scene, points = request.scene, request.check_points
    classmap = ClassMap(scene.source, request.shown)
    census = classmap.census(progress.part(0, 0.5 if points else 1))
    mapped = dict(zip(census.codes.tolist(), census.areas.tolist(), strict=True))
    # The report has the layer's colours.
    colours = {entry.code: entry.colour for entry in request.shown}
    areas = {
        replace(entry, colour=colours.get(entry.code, entry.colour)): mapped[entry.code]
        for entry in classmap.codes.legend(mapped).entries
        if mapped.get(entry.code)
    }
    assessed, is_recorded = None, False
    if points:
        assessed = assess_check_points(scene, classmap, points, progress.part(0.5, 1))
        is_recorded = all(map(points.find, DESIGN_FIELDS))
    title = request.title.strip() or without_folders(scene.name)
    return map_report(title, classmap, areas, assessed, is_recorded)
