"""Writing a map again with other pixels, and with its own legend, colours, date and record."""

from pathlib import Path

import numpy as np
from osgeo import gdal

from qsvm_qgis.geo.classmaps.classmap import ClassMap, Inventory
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.output.legend import code_type, write_legend
from qsvm_qgis.geo.raster.grid import Window


class EditedMap(GeoTiff):
    def __init__(self, path: Path, classmap: ClassMap, inventory: Inventory) -> None:
        self._classmap = classmap
        self.dtype, self.nodata = _pixel_type(classmap, inventory)
        super().__init__(path, classmap.grid, self.dtype, self.nodata or 0)
        self.dataset.SetMetadata(classmap.raster.dataset.GetMetadata())
        source, band = classmap.band, self.dataset.GetRasterBand(1)
        if self.nodata is None:
            band.DeleteNoDataValue()
        band.SetDescription(source.GetDescription())
        write_legend(band, inventory.legend)
        if source.GetColorTable() and band.DataType in (gdal.GDT_Byte, gdal.GDT_UInt16):
            band.SetColorTable(source.GetColorTable())
        if source.GetCategoryNames():
            band.SetCategoryNames(source.GetCategoryNames())

    def original(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """As `ClassMap.read`, with the codes in this file's type and with its nodata value."""
        stored, valid = self._classmap.read(window)
        if self.nodata is not None:
            stored = np.where(valid, stored, self.dtype.type(self.nodata))
        return stored.astype(self.dtype), valid


def _pixel_type(classmap: ClassMap, inventory: Inventory) -> tuple[np.dtype, float | None]:
    """The map's own type and nodata value, unless they cannot hold its classes and its gaps."""
    dtype, entries = classmap.dtype, inventory.legend.entries
    nodata = None if classmap.raster.source.nodata_unused else classmap.band.GetNoDataValue()
    if nodata is None and inventory.has_gaps:
        nodata = min(classmap.codes.nodata, default=None)
    if dtype.kind == "f":
        return dtype, np.nan if nodata is None else nodata
    span = np.iinfo(dtype)
    if all(span.min <= entry.code <= span.max for entry in entries):
        if nodata is not None and span.min <= nodata <= span.max:
            return dtype, nodata
        if not inventory.has_gaps:
            return dtype, None
    return code_type(entries)[:2] if entries else (dtype, 0)
