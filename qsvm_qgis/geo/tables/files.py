"""A vector file as a `Table`, through GDAL alone."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal, ogr

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.derived import mover
from qsvm_qgis.geo.tables.table import Feature, Table

# Where QGIS keeps its own things in a GeoPackage.
_SYSTEM_LAYERS = ("layer_styles", "qgis_projects")


@dataclass(frozen=True, eq=False)
class FileTable(Table):
    path: str

    @classmethod
    def of(cls, path: Path | str, layer: str = "") -> "FileTable":
        """`layer` may be left out for a file that has only one, or follow `|layername=`."""
        path, _, named = str(path).partition("|layername=")
        with gdal_errors(), _opened(path) as file:
            name = layer or named or _only_layer(file)
            found = file.GetLayerByName(name)
            if found is None:
                raise InputError(f"{path} has no layer {name!r}.")
            crs = found.GetSpatialRef()
            return cls(
                name,
                [field.name for field in found.schema],
                found.GetFeatureCount(),
                crs.ExportToWkt() if crs else "",
                found.GetGeomType() != ogr.wkbNone,
                path,
                dated_from_1904=is_dated_from_1904(path),
            )

    def features(self, indices: Sequence[int], crs: str | None = None) -> Iterator[Feature]:
        move = mover(self.crs, crs)
        with gdal.OpenEx(self.path, gdal.OF_VECTOR) as file:
            for feature in file.GetLayer(self.name):
                values = [feature.GetField(index) for index in range(len(self.fields))]
                yield feature.GetFID(), values, move(feature.GetGeometryRef())


def _only_layer(file: gdal.Dataset) -> str:
    """The name of the one layer with features. A KML's folders and a workbook's sheets count."""
    path = file.GetDescription()
    layers = [file.GetLayer(index) for index in range(file.GetLayerCount())]
    layers = [layer for layer in layers if layer.GetName() not in _SYSTEM_LAYERS]
    if not layers:
        raise InputError(f"{path} has no layer of features.")
    if not any(layer.GetFeatureCount() for layer in layers[1:]):
        return str(layers[0].GetName())
    filled = [layer.GetName() for layer in layers if layer.GetFeatureCount()]
    raise InputError(
        f"{path} has several layers, with features in {listing(map(repr, filled))}. Name one, as "
        f"in {path}|layername={filled[0]}, or join them with Merge vector layers."
    )


def is_dated_from_1904(path: str) -> bool:
    """Whether it is a workbook that counts its days as Excel for the Mac once did."""
    if "xl/workbook.xml" not in _members(path):
        return False
    with zipfile.ZipFile(path) as book:
        return bool(re.search(rb"""date1904=["'](1|true)""", book.read("xl/workbook.xml")))


def _opened(path: str) -> gdal.Dataset:
    try:
        return gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
    except RuntimeError:
        packed = [name for name in _members(path) if name.lower().endswith((".gpkg", ".shp"))]
        if not packed:
            raise
    raise InputError(
        f"{path} is a zip archive, as SCP's training files are. Unzip it, and give {packed[0]}."
    )


def _members(path: str) -> list[str]:
    """The names in the file, if it is a zip archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return []
