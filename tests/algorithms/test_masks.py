"""Quality layers, masks with a band for each date, and longitudes past 180°."""

import numpy as np
import pytest
from osgeo import gdal

from tests.helpers.covers import LABELS, NAMES, NODATA, TRUTH, counts
from tests.helpers.files import NORTH, WEST, read_raster
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

TOP = np.indices(TRUTH.shape)[0] < 12
MASKED = np.where(TOP, NODATA, TRUTH)
SCL = np.where(TOP, np.resize([3, 8, 9, 10, 0], TOP.shape), TRUTH + 3).astype(np.uint8)
CHEAP = {"METHOD": "classical"}  # no method changes what is masked
COARSE = {"transform": (WEST, 20, 0, NORTH, 0, -20)}
UDM2 = np.array([~TOP, TOP * 0, TOP * 0, TOP * 0, TOP * 0, TOP, TOP * 0 + 90, TOP * 0], np.uint8)
QUALITY_LAYERS = {
    "T33SUA_20240601T095031_SCL_20m.tif": (SCL[::2, ::2], COARSE),
    "layer.tif": (SCL, {"names": ["SCL"]}),
    "LC08_L2SP_QA_PIXEL.TIF": (np.where(TOP, 22280, 21824).astype(np.uint16), {}),
    "HLS.S30.T33SUA.Fmask.tif": (np.where(TOP, 66, 0).astype(np.uint8), {}),
    "20240601_3B_udm2.tif": (UDM2[:, ::2, ::2], COARSE),
    "scl_clear.tif": ((~TOP).astype(np.uint8), {}),
    "export.tif": (np.vstack([counts(), [SCL]]), {"names": (*NAMES, "SCL")}),
}


def test_a_quality_layer_as_mask_leaves_out_its_clouds(study):
    study.train(OUTPUT=None, **CHEAP)
    for name, (values, options) in QUALITY_LAYERS.items():
        mask = study.raster(values, name, **options)
        assert np.array_equal(study.apply(MASK=mask), MASKED), name
    assert len(study.extract(MASK=mask)[0]) == 6 * 16


def test_a_scenes_own_quality_band_masks_it_unless_clouds_are_kept(study):
    scene = study.raster(np.vstack([counts(), [SCL]]), names=(*NAMES, "SCL"))
    assert "Left out 48 pixels" in study.train(INPUT=scene, **CHEAP).log
    assert np.array_equal(read_raster(study.map), MASKED)
    assert np.array_equal(study.apply(INPUT=scene), MASKED)
    assert "by the raster's own SCL" in study.log
    assert "720 (25.0%) are masked" in study.log
    assert np.array_equal(study.apply(INPUT=scene, CLOUDS="keep"), TRUTH)
    assert len(study.extract(INPUT=scene, CLOUDS="keep")[0]) == 9 * 16


def test_a_mask_that_cannot_mean_what_it_seems_to_is_refused(study):
    study.train(OUTPUT=None, **CHEAP)
    with refused(r"such as 3, 4, 5, 6, 8, 9, 10, and no zeros.*MASK_VALUES"):
        study.apply(MASK=study.raster(np.maximum(SCL, 3)))
    for values, name in ((SCL, "LC08_BQA.tif"), (SCL * 0, "LC08_QA_RADSAT.tif")):
        with refused("quality layer of an unknown kind"):
            study.apply(MASK=study.raster(values, name))
    for options in ({}, {"MASK_VALUES": "1"}):
        with refused("has 4 bands. It needs one, or one for each date"):
            study.apply(MASK=study.scene, **options)
    assert np.array_equal(study.apply(MASK=study.raster(np.ones_like(SCL))), TRUTH)
    assert np.array_equal(study.apply(MASK=study.raster((TRUTH * ~TOP).astype("uint8"))), MASKED)


@pytest.mark.parametrize("mask_names", [(), ("2024-06-01", "2024-07-01", "2024-08-01")])
def test_a_mask_with_a_band_for_each_date_applies_to_the_dates_in_use(study, mask_names):
    names = [f"{name} 2024-0{month}-01" for month in (6, 7, 8) for name in NAMES]
    scene = study.raster(np.vstack([counts()] * 3), names=names)
    rows = np.indices(TRUTH.shape)[0]
    clouds = np.array([rows < 6, (rows >= 6) & TOP, rows >= 0], np.uint8)
    mask = study.raster(clouds, names=mask_names)
    study.train(INPUT=scene, BANDS="1-8", MASK=mask, MASK_INVERT=True, **CHEAP)
    assert np.array_equal(read_raster(study.map), MASKED)
    with refused("has 2 bands"):
        study.train(INPUT=scene, MASK=study.raster(clouds[:2], names=mask_names[:2]))


def lonlat(west, north, width, height):
    east, south = west + width, north - height
    return f"POLYGON (({west} {north},{east} {north},{east} {south},{west} {south},{west} {north}))"


@pytest.mark.parametrize("west", [150, -210])
def test_longitudes_past_180_meet_those_from_minus_180(study, west):
    scene = study.raster(counts(), epsg=4326, transform=(west, 1, 0, 24, 0, -1))
    shapes = [lonlat(x, y, 4, 4) for x in (154, -176, -156) for y in (20, 4, -12)]
    shapes[-1] = "POINT (-155.5 -12.5)"
    samples = study.features(shapes, LABELS, epsg=4326)
    assert len(study.extract(INPUT=scene, SAMPLES=samples)[0]) == 8 * 16 + 1
    study.train(INPUT=scene, SAMPLES=samples, **CHEAP)
    assert np.array_equal(read_raster(study.map), TRUTH)
    extent = "-170,-160,-24,24 [EPSG:4326]"
    assert np.array_equal(study.apply(INPUT=scene, EXTENT=extent), TRUTH[:, 40:50])

    western = np.where(TOP | (np.indices(TRUTH.shape)[1] < 30), NODATA, TRUTH)
    polygons = study.features([lonlat(-180, 12, 90, 60)], ["a"], epsg=4326)
    grid = {"epsg": 4326, "transform": (-180, 2, 0, 12, 0, -2)}
    raster, mercator = study.raster(np.ones((30, 45), np.uint8), **grid), study.folder / "m.tif"
    with gdal.ExceptionMgr():
        gdal.Warp(str(mercator), str(raster), dstSRS="EPSG:3857", xRes=2e4, yRes=2e4).Close()
    for mask in (polygons, raster, mercator):
        assert np.array_equal(study.apply(INPUT=scene, MASK=mask), western)
