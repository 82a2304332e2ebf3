"""The files that the panel makes: their names, and the marks by which it knows them again."""

import re
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer

from qsvm_qgis.core.accuracy.pointdesign import POINT_FIELDS
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.corrections import CLASS, ONLY
from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.table import NewTable
from qsvm_qgis.layers.features import NewLayer, features_of
from qsvm_qgis.layers.reloading import set_source
from qsvm_qgis.layers.tables import file_of, path_of
from qsvm_qgis.layers.vectorfiles import write_file

PURPOSES = ("training", "corrections", "check", "map", "report")
TRAINING, CORRECTIONS, CHECK, MAP, REPORT = PURPOSES
LAYER_NAMES = {TRAINING: "Training polygons", CORRECTIONS: "Corrections", CHECK: "Check points"}
_EMPTY_TABLES = {
    TRAINING: NewTable({CLASS: str}, (), "Polygon"),
    # Multipolygons, so that a correction that is cut in two keeps its place among the others.
    CORRECTIONS: NewTable({CLASS: str, ONLY: str}, (), "MultiPolygon"),
    CHECK: NewTable(POINT_FIELDS, (), "Point"),
}
# A layer's custom properties. A GeoPackage keeps them in its style.
MADE_HERE = "qsvm/madeByPanel"
MADE_FOR = "qsvm/madeFor"  # the raster that it was drawn on
OWNER = "qsvm/project"  # the project that draws in it
REPORTS = "qsvm/reports"  # the names of a map's PDFs, which lie beside it

_NAME = re.compile(rf"(?P<scene>.*)_(?P<purpose>{'|'.join(PURPOSES)})(_\d+)?")
_LONGEST_STEM = 80  # with a folder before it, a longer name can pass Windows's limit of 260


def profile_folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "qsvm-training")


def current_folder() -> Path:
    """Where new files go: beside the project or, until it is saved, in the user's profile."""
    return Path(QgsProject.instance().absolutePath() or profile_folder())


def free_path(scene_name: str, purpose: str, ending: str = ".gpkg") -> Path:
    """A path in the current folder whose stem no file has yet."""
    folder, first = current_folder(), f"{_stem(scene_name)}_{purpose}"
    folder.mkdir(parents=True, exist_ok=True)
    stems = (f"{first}_{number}" if number > 1 else first for number in count(1))
    return folder / next(stem + ending for stem in stems if not any(folder.glob(f"{stem}.*")))


def purpose_of(layer: Any) -> str:
    """Empty unless the panel made it. A pasted style brings the mark, but not the file's name."""
    named = _NAME.fullmatch(path_of(layer).stem) if layer.customProperty(MADE_HERE) else None
    return named["purpose"] if named else ""


def is_made_for(layer: Any, raster: Any) -> bool:
    return bool(layer.customProperty(MADE_FOR) == _identity(raster))


def open_layer(source: str) -> Any:
    """With the file's style. It does not ask for a CRS if the file has none."""
    options = QgsVectorLayer.LayerOptions()
    options.skipCrsValidation = True
    return QgsVectorLayer(source, "", "ogr", options)


def new_layer(purpose: str, raster: Any) -> Any:
    """In a GeoPackage, because a scratch layer would lose its features when QGIS closes."""
    empty = features_of(_EMPTY_TABLES[purpose])._replace(crs=raster.crs())
    layer = open_layer(_write(empty, purpose, raster))
    layer.setCrs(raster.crs())
    _mark(layer, raster)
    return layer


def make_permanent(layer: Any, purpose: str, raster: Any) -> None:
    """Moves a temporary layer to a GeoPackage, with its unsaved edits and its style."""
    content = NewLayer(layer.fields(), layer.getFeatures(), layer.wkbType(), layer.crs())
    source = _write(content, purpose, raster)
    layer.rollBack()  # the file has those edits
    set_source(layer, source)
    _mark(layer, raster)


def layers_made_for(raster: Any) -> list[Any]:
    """Those in the current folder that have features, the most recently changed first."""
    stems = {_stem(raster.name()), _stem(path_of(raster).stem)}
    paths = {path for stem in stems for path in current_folder().glob(f"{stem}_*.gpkg")}
    named = [path for path in paths if _NAME.fullmatch(path.stem)]
    layers = [open_layer(str(path)) for path in sorted(named, key=_last_change, reverse=True)]
    return [layer for layer in layers if is_made_for(layer, raster) and layer.featureCount() > 0]


def empty_journal(path: Path) -> None:
    """An open GeoPackage keeps its latest edits in a second file, which nobody sends along."""
    with gdal_errors(), gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE) as package:
        package.ReleaseResultSet(package.ExecuteSQL("PRAGMA wal_checkpoint(FULL)"))


def copy_here(path: Path) -> Path:
    """Copies one of the panel's files and its sidecars to a free name in the current folder."""
    named = _NAME.fullmatch(path.stem)
    copy = free_path(named["scene"], named["purpose"], path.suffix)  # type: ignore[index]
    with Staging() as staging:
        for file in path.parent.glob(f"{path.stem}.*"):
            if not file.name.endswith(("-wal", "-shm")):
                name = copy.stem + file.name.removeprefix(path.stem)
                shutil.copyfile(file, staging.stage(copy.with_name(name)))
    return copy


def _write(content: NewLayer, purpose: str, raster: Any) -> str:
    """Returns the source of the new layer."""
    path = free_path(raster.name(), purpose)
    write_file(path, purpose, content, raster.transformContext(), Progress())
    return f"{path}|layername={purpose}"


def _mark(layer: Any, raster: Any) -> None:
    layer.setCustomProperty(MADE_HERE, True)
    layer.setCustomProperty(MADE_FOR, _identity(raster))


def _identity(raster: Any) -> str:
    """Tells a raster from others of its name, in any project."""
    return f"{path_of(raster).resolve()}|{file_of(raster)[1]}|{raster.extent().toString()}"


def _last_change(path: Path) -> float:
    """After a crash, the latest edits are in the journal."""
    stats = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
    return max((stat.st_mtime for stat in stats if stat.st_size), default=0)


def _stem(scene_name: str) -> str:
    return re.sub(r"[^\w-]+", "_", scene_name)[:_LONGEST_STEM]
