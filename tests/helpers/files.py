"""Small files that tests make, and reading results back."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

ROOT = Path(__file__).resolve().parents[2]
WEST, NORTH, PIXEL, EPSG = 500_000.0, 4_000_000.0, 10.0, 32633
TRANSFORM = (WEST, PIXEL, 0.0, NORTH, 0.0, -PIXEL)


class Outcome(dict):
    """An algorithm's results, with its log."""

    def __init__(self, results, log, context=None):
        super().__init__(results)
        self.log, self.context = log, context


@contextmanager
def _raising():
    with gdal.ExceptionMgr(), ogr.ExceptionMgr(), osr.ExceptionMgr():
        yield


def reference_system(epsg):
    system = osr.SpatialReference()
    system.ImportFromEPSG(epsg)
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return system


@_raising()
def write_raster(
    path,
    values,
    names=(),
    nodata=None,
    scale=None,
    offset=None,
    transform=TRANSFORM,
    epsg=EPSG,
    options=(),
):
    """`values` is (bands, rows, columns), or (rows, columns)."""
    values = values.reshape(-1, *values.shape[-2:])
    data_type = gdal_array.NumericTypeCodeToGDALTypeCode(values.dtype)
    size = (values.shape[2], values.shape[1], len(values))
    with gdal.GetDriverByName("GTiff").Create(str(path), *size, data_type, list(options)) as raster:
        raster.SetGeoTransform(transform)
        if epsg:
            raster.SetSpatialRef(reference_system(epsg))
        for index, layer in enumerate(values):
            band = raster.GetRasterBand(index + 1)
            if names:
                band.SetDescription(names[index])
            if nodata is not None:
                band.SetNoDataValue(nodata)
            if scale is not None:
                band.SetScale(scale)
                band.SetOffset(offset or 0.0)
            band.WriteArray(layer)
    return path


@_raising()
def read_raster(path):
    with gdal.Open(str(path)) as raster:
        return raster.ReadAsArray()


def box(column, row, width, height):
    """WKT of a rectangle, given in pixels of the default grid."""
    west, north = WEST + column * PIXEL, NORTH - row * PIXEL
    east, south = west + width * PIXEL, north - height * PIXEL
    corners = [(west, north), (east, north), (east, south), (west, south), (west, north)]
    return f"POLYGON (({', '.join(f'{x} {y}' for x, y in corners)}))"


def point(column, row):
    """WKT of a pixel's centre on the default grid."""
    return f"POINT ({WEST + (column + 0.5) * PIXEL} {NORTH - (row + 0.5) * PIXEL})"


@_raising()
def write_features(path, shapes, epsg=EPSG, **columns):
    """A GeoPackage of WKT shapes (or None), with a field for each keyword."""
    kinds = {str: ogr.OFTString, int: ogr.OFTInteger64, float: ogr.OFTReal}
    columns = {name: [np.asarray(v).item() for v in values] for name, values in columns.items()}
    with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as package:
        layer = package.CreateLayer(Path(path).stem, reference_system(epsg) if epsg else None)
        for name, values in columns.items():
            kind = next((type(value) for value in values if value is not None), str)
            layer.CreateField(ogr.FieldDefn(name, kinds[kind]))
        layer.StartTransaction()
        for index, shape in enumerate(shapes):
            feature = ogr.Feature(layer.GetLayerDefn())
            if shape:
                feature.SetGeometry(ogr.CreateGeometryFromWkt(shape))
            for name, values in columns.items():
                feature.SetField(name, values[index])
            layer.CreateFeature(feature)
        layer.CommitTransaction()
    return path


@_raising()
def read_features(path):
    """Each feature's attributes, as a dictionary."""
    with ogr.Open(str(path)) as source:
        return [feature.items() for feature in source.GetLayer(0)]
