import numpy as np
import pytest
from osgeo import ogr
from scipy import ndimage

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps import polygons
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from tests.helpers.maps import NODATA, write_map

CODES = np.random.default_rng(0).choice([0, 0, 0, 0, 0, 1, 5, NODATA], (120, 30))


@gdal_errors()
def traced(path):
    classmap, warnings = ClassMap(RasterSource(str(path))), []
    progress = Progress(warn=warnings.append)
    found = list(polygons.polygons(classmap, classmap.inventory(progress), progress))
    return found, classmap.census(progress), warnings


@pytest.mark.parametrize("cells", [50, 2**20])
@pytest.mark.parametrize(
    ("epsg", "transform"),
    [(4326, (10, 0.5, 0, 75, 0, -0.5)), (3857, (0, 900, 300, 8e6, 300, -900))],
)
def test_polygons_add_up_to_the_census(tmp_path, monkeypatch, epsg, transform, cells):
    monkeypatch.setattr(polygons, "TABLE_CELLS", cells)
    found, census, _ = traced(write_map(tmp_path / "m.tif", CODES, transform=transform, epsg=epsg))
    sums = [sum(area for own, area, _ in found if own == code) for code in census.codes]
    assert sums == pytest.approx(census.areas, rel=1e-9 if cells > CODES.size else 0.01)
    assert sum(sums) == pytest.approx(census.areas.sum(), rel=1e-3)
    assert len(found) == sum(ndimage.label(code == CODES)[1] for code in (0, 1, 5))


def test_bands_of_rows_cut_only_the_tallest_patches(tmp_path, monkeypatch):
    path = write_map(tmp_path / "map.tif", CODES)
    whole, census, quiet = traced(path)
    monkeypatch.setattr(polygons, "MEMORY_BYTES", 200_000)
    banded, _, warnings = traced(path)
    assert not quiet and "are cut" in warnings[0]

    def outlines(found):
        small = (ogr.CreateGeometryFromWkb(shape) for code, _, shape in found if code)
        return sorted((shape.GetEnvelope(), shape.GetArea()) for shape in small)

    with gdal_errors():
        assert outlines(banded) == outlines(whole)
    assert sum(area for _, area, _ in banded) == pytest.approx(census.areas.sum())
