"""Single points, the only features that can be a random sample of a map."""

from osgeo import ogr


def is_point(shape: bytes) -> bool:
    geometry = ogr.CreateGeometryFromWkb(shape)
    return bool(geometry.GetDimension() == 0 and geometry.GetGeometryCount() <= 1)
