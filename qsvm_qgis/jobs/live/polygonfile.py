"""The files that the panel makes."""

import re
import shutil
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from osgeo import gdal, ogr, osr

from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.raster.reader import gdal_errors

FIELD = "class"
PURPOSES = ("training", "corrections", "check", "map", "report")
TRAINING, CORRECTIONS, CHECK, MAP, REPORT = PURPOSES
LAYER_NAMES = {TRAINING: "Training polygons", CORRECTIONS: "Corrections", CHECK: "Check points"}
_NAME = re.compile(rf"(.*)_({'|'.join(PURPOSES)})(?:_\d+)?")
_LONGEST_STEM = 80  # with a folder before it, a longer name can pass Windows's limit of 260


def free_path(folder: Path, scene_name: str, purpose: str, ending: str = ".gpkg") -> Path:
    """It is named for the scene, and no file has that name yet, with any ending."""
    stems = (f"{_stem(scene_name)}_{purpose}{f'_{n}' if n > 1 else ''}" for n in count(1))
    return folder / next(stem + ending for stem in stems if not any(folder.glob(f"{stem}.*")))


def purpose_of(path: Path) -> str:
    """Empty unless the file is named as the panel names its own."""
    named = _NAME.fullmatch(path.stem)
    return named[2] if named else ""


def latest_first(folder: Path, scene_names: Iterable[str], purpose: str) -> list[Path]:
    """The GeoPackages that are named for one of these scenes."""
    paths = {path for name in scene_names for path in folder.glob(f"{_stem(name)}_*.gpkg")}
    own = [path for path in paths if purpose_of(path) == purpose]
    return sorted(own, key=_last_change, reverse=True)


def create_polygon_file(path: Path, crs: str, fields: Sequence[str], is_multi: bool) -> None:
    """Its layer is named for its purpose. `crs` is WKT, or empty."""
    driver = ogr.GetDriverByName("GPKG")
    with (
        gdal_errors(),
        Staging() as staging,
        driver.CreateDataSource(str(staging.stage(path))) as package,
    ):
        system = osr.SpatialReference(crs) if crs else None
        kind = ogr.wkbMultiPolygon if is_multi else ogr.wkbPolygon
        layer = package.CreateLayer(purpose_of(path), system, kind)
        layer.CreateFields([ogr.FieldDefn(name) for name in fields])


def empty_journal(path: Path) -> None:
    """An open GeoPackage keeps its latest edits in a second file, which nobody sends along."""
    with gdal_errors(), gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE) as package:
        package.ReleaseResultSet(package.ExecuteSQL("PRAGMA wal_checkpoint(FULL)"))


def copy_into(folder: Path, path: Path) -> Path:
    """Copies one of the panel's files under a free name, with those that belong to it."""
    scene_name = path.stem.rpartition(f"_{purpose_of(path)}")[0]
    copy = free_path(folder, scene_name, purpose_of(path), path.suffix)
    with Staging() as staging:
        for part in path.parent.glob(f"{path.stem}.*"):
            if not part.name.endswith(("-wal", "-shm")):
                name = copy.stem + part.name.removeprefix(path.stem)
                shutil.copyfile(part, staging.stage(folder / name))
    return copy


def _last_change(path: Path) -> float:
    """After a crash, the latest edits are in the journal."""
    parts = [part.stat() for part in (path, Path(f"{path}-wal")) if part.exists()]
    return max((part.st_mtime for part in parts if part.st_size), default=0)


def _stem(scene_name: str) -> str:
    return re.sub(r"[^\w-]+", "_", scene_name)[:_LONGEST_STEM]
