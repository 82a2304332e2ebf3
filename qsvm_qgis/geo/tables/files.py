"""A vector file as a `Table`, through GDAL alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal, ogr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.derived import mover
from qsvm_qgis.geo.tables.table import Feature, Table


@dataclass(frozen=True, eq=False)
class FileTable(Table):
    path: str

    @classmethod
    def of(cls, path: Path | str, layer: str = "") -> "FileTable":
        """`layer` may be left out for a file that has only one."""
        with gdal_errors(), gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR) as file:
            names = [file.GetLayer(index).GetName() for index in range(file.GetLayerCount())]
            names = [name for name in names if name != "layer_styles" and layer in ("", name)]
            if len(names) != 1:
                raise InputError(f"Name one of the layers of {path}.")
            found = file.GetLayer(names[0])
            crs = found.GetSpatialRef()
            return cls(
                names[0],
                [field.name for field in found.schema],
                found.GetFeatureCount(),
                crs.ExportToWkt() if crs else "",
                found.GetGeomType() != ogr.wkbNone,
                str(path),
            )

    def features(self, indices: Sequence[int], crs: str | None = None) -> Iterator[Feature]:
        move = mover(self.crs, crs)
        with gdal.OpenEx(self.path, gdal.OF_VECTOR) as file:
            for feature in file.GetLayer(self.name):
                values = [feature.GetField(index) for index in range(len(self.fields))]
                yield feature.GetFID(), values, move(feature.GetGeometryRef())
