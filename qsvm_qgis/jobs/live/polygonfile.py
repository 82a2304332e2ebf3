"""The files that the panel makes."""

import re
from itertools import count
from pathlib import Path

from osgeo import ogr, osr

from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.raster.reader import gdal_errors

LAYER, FIELD = "training", "class"
_LONGEST_STEM = 80  # with a folder before it, a longer name can pass Windows's limit of 260


def free_path(folder: Path, scene_name: str, purpose: str) -> Path:
    """Of a GeoPackage that is named for the scene, and replaces no earlier file."""
    stem = re.sub(r"[^\w-]+", "_", scene_name)[:_LONGEST_STEM]
    paths = (folder / f"{stem}_{purpose}{f'_{n}' if n > 1 else ''}.gpkg" for n in count(1))
    return next(path for path in paths if not path.exists())


def create_polygon_file(folder: Path, scene_name: str, crs: str) -> Path:
    """`crs` is WKT, or empty."""
    path = free_path(folder, scene_name, "training")
    driver = ogr.GetDriverByName("GPKG")
    with (
        gdal_errors(),
        Staging() as staging,
        driver.CreateDataSource(str(staging.stage(path))) as package,
    ):
        system = osr.SpatialReference(crs) if crs else None
        package.CreateLayer(LAYER, system, ogr.wkbPolygon).CreateField(ogr.FieldDefn(FIELD))
    return path
