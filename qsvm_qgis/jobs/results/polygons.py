"""Vectorize map: a polygon for each patch, with its class's name and its hectares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.polygons import polygons
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.table import NewTable
from qsvm_qgis.jobs.files import LayerLegend, Scene
from qsvm_qgis.jobs.results.areas import hectares_per_unit

_SLOW_CORNERS = 2_000_000  # about a minute's work, and more polygons than QGIS draws with ease


@dataclass(frozen=True)
class PolygonsRequest:
    scene: Scene
    shown: LayerLegend = ()


@gdal_errors()
def vectorize(
    request: PolygonsRequest, progress: Progress
) -> tuple[NewTable, tuple[MapClass, ...]]:
    """The polygons, which are traced as the table's rows are read, and their classes."""
    scene = request.scene
    classmap = ClassMap(scene.source, request.shown, scene.mask)
    inventory = classmap.inventory(progress.part(0, 0.05))
    if not inventory.corners.any():
        raise InputError(f"{scene.name} has no pixel with data.")
    if inventory.corners.sum() > _SLOW_CORNERS:
        progress.warn("The map has very many patches, so this is slow. Run Sieve map first.")
    names = {entry.code: entry.name for entry in inventory.legend.entries}
    per_unit = hectares_per_unit(classmap, progress)

    def rows() -> Iterator[tuple[bytes, Sequence[object]]]:
        with gdal_errors():
            for code, area, shape in polygons(classmap, inventory, progress.part(0.05, 1)):
                yield shape, [code, names[code], area * per_unit]

    fields = {"code": int, "name": str, "hectares": float}
    return NewTable(fields, rows(), "Polygon", scene.crs), inventory.legend.entries
