"""The outlines of an array's patches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from osgeo import gdal, ogr

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.shapes import memory_store


@contextmanager
def gdal_progress(progress: Progress) -> Iterator[Callable[..., bool]]:
    """A callback for one long call of GDAL's, which then stops on Cancel."""

    def report(fraction: float, *_: object) -> bool:
        progress.show(fraction)
        return not progress.is_cancelled()

    try:
        yield report
    except RuntimeError:
        progress.check()
        raise


def trace(
    codes: np.ndarray,
    mask: np.ndarray,
    grid: Grid,
    progress: Progress | None = None,
    connectedness: int = 4,
) -> Iterator[tuple[int, bytes]]:
    """The code and the polygon, as little-endian WKB, of each patch of one code in `mask`."""
    progress, store = progress or Progress(), memory_store()
    layer = store.CreateLayer("patches", geom_type=ogr.wkbPolygon)
    layer.CreateField(ogr.FieldDefn("code", ogr.OFTInteger64))
    options = ["8CONNECTED=8"] if connectedness == 8 else []
    with (
        grid.dataset(codes) as values,
        grid.dataset(mask.view(np.uint8)) as allowed,
        gdal_progress(progress.part(0, 0.4)) as report,
    ):
        gdal.Polygonize(
            values.GetRasterBand(1), allowed.GetRasterBand(1), layer, 0, options, report
        )
    for patch in progress.part(0.4, 1).each(layer, layer.GetFeatureCount()):
        yield patch.GetFieldAsInteger64(0), bytes(patch.GetGeometryRef().ExportToWkb(ogr.wkbNDR))
