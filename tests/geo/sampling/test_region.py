"""Growing a region from a click."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import ogr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from qsvm_qgis.geo.sampling.region import grow_region, similar_pixels
from tests.helpers.files import NORTH, PIXEL, WEST, box, write_raster

REACH = 30


@pytest.fixture
def grow(tmp_path):
    """Two ponds, a road one pixel wide, and a corner of nodata."""
    values = np.random.default_rng(0).normal(100, 1, (3, 120, 120)).astype(np.float32)
    values[:, 10:20, 10:22] -= 40
    values[:, 24:28, 10:22] -= 40
    values[:, :, 40] += 40
    values[:, 110:, :10] = np.nan
    source = RasterSource(str(write_raster(tmp_path / "scene.tif", values)))

    def region(column, row, tolerance=1.5):
        x, y = WEST + (column + 0.5) * PIXEL, NORTH - (row + 0.5) * PIXEL
        with gdal_errors():
            return ogr.CreateGeometryFromWkb(
                grow_region(Raster(source), [1, 2, 3], x, y, tolerance, REACH)
            )

    return region


def test_a_region_fills_its_patch_and_leaves_a_like_one_that_it_does_not_touch(grow):
    assert grow(12, 12).SymDifference(ogr.CreateGeometryFromWkt(box(10, 10, 12, 10))).Area() == 0


def test_holes_of_a_pixel_or_two_are_filled(grow):
    _, *holes = region = grow(85, 60, 1.0)
    assert region.Area() > 100 * PIXEL**2
    assert holes and min(hole.Area() for hole in holes) == 3 * PIXEL**2


def test_a_click_on_a_thin_road_follows_the_road(grow):
    west, east, south, north = grow(40, 60).GetEnvelope()
    assert east - west == PIXEL and north - south > 20 * PIXEL


def test_a_region_grows_with_the_tolerance_as_far_as_its_reach(grow):
    areas = [grow(85, 60, tolerance).Area() / PIXEL**2 for tolerance in (0.1, 1.0, 6)]
    assert 1 <= areas[0] < areas[1] < areas[2] == pytest.approx(np.pi * REACH**2, rel=0.02)


def test_nodata_is_neither_a_seed_nor_a_part(grow):
    assert grow(12, 108, 6).Intersection(ogr.CreateGeometryFromWkt(box(0, 110, 10, 10))).Area() == 0
    for place, cause in (((2, 115), "no data"), ((-1, 5), "outside")):
        with pytest.raises(InputError, match=cause):
            grow(*place)


@given(st.integers(0, 99), st.integers(-12, 12), st.integers(-500, 500))
def test_a_region_does_not_depend_on_the_units_of_a_band(seed, exponent, offset):
    values, valid = np.random.default_rng(seed).normal(size=(3, 9, 9)), np.ones((9, 9), bool)
    rescaled = np.stack([values[0] * 2.0**exponent + offset, *values[1:]])
    assert np.array_equal(
        similar_pixels(values, valid, 4, 4, 1, 9), similar_pixels(rescaled, valid, 4, 4, 1, 9)
    )
