import numpy as np
from osgeo import ogr

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.labeltable import LabelTable
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from tests.helpers.files import PIXEL, write_raster


def region_sizes(path, codes):
    table = LabelTable.of("labels", RasterSource(str(write_raster(path, codes))), Progress())
    with gdal_errors():
        shapes = [ogr.CreateGeometryFromWkb(wkb) for *_, wkb in table.features([0], table.crs)]
    return sorted(round(shape.GetArea() / PIXEL**2) for shape in shapes)


def test_a_complete_map_is_cut_so_that_a_large_region_outweighs_a_sliver(tmp_path):
    codes = np.ones((256, 256), np.uint8)
    codes[3, 3:6] = 2
    assert region_sizes(tmp_path / "map.tif", codes) == [3, 32**2 - 3, *[32**2] * 63]


def test_drawn_regions_stay_whole(tmp_path):
    codes = np.zeros((256, 256), np.uint8)
    codes[10:110, 10:110], codes[200:210, 20:120] = 1, 2
    assert region_sizes(tmp_path / "drawn.tif", codes) == [1000, 10_000]
