import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps import classmap
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.patches import merge_small_patches
from qsvm_qgis.geo.classmaps.sieve import Minimum, sieve
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from tests.helpers.files import read_raster
from tests.helpers.maps import NODATA, UNCLASSIFIED, write_map


def small_pixels(codes, mask, least, connectedness, weights=1):
    """The pixels of patches below `least`, and those of them whose patch has a neighbour."""
    around = ndimage.generate_binary_structure(2, connectedness // 4)
    weights = np.broadcast_to(weights, codes.shape)
    small, stranded = np.zeros(codes.shape, bool), np.zeros(codes.shape, bool)
    for code in np.unique(codes[mask]):
        labels, count = ndimage.label(mask & (codes == code), around)
        is_small = np.bincount(labels.ravel(), weights.ravel(), count + 1) < least
        is_small[0] = False
        touching = labels[ndimage.binary_dilation(mask & (codes != code), around)]
        small |= is_small[labels]
        stranded |= is_small[labels] & np.isin(labels, touching)
    return small, stranded


@given(st.integers(0, 9999), st.integers(1, 30), st.sampled_from([4, 8]), st.integers(1, 14))
def test_only_small_patches_change_and_none_with_a_neighbour_is_left(seed, least, touch, width):
    rng = np.random.default_rng(seed)
    before = rng.integers(0, rng.integers(2, 6), (12, width))
    mask = rng.random(before.shape) > rng.choice([0, 0.2, 0.5])
    after = before.copy()
    merge_small_patches(after, mask, least, touch)
    assert not small_pixels(after, mask, least, touch)[1].any()
    stays = ~small_pixels(before, mask, least, touch)[0]
    assert np.array_equal(after[stays], before[stays])


@pytest.fixture
def sieved(tmp_path, monkeypatch):
    monkeypatch.setattr(classmap, "STRIP_PIXELS", 200)

    @gdal_errors()
    def run(path, minimum, connectedness=4, memory=10**8):
        monkeypatch.setattr("qsvm_qgis.geo.classmaps.sieve.MEMORY_BYTES", memory)
        source = ClassMap(RasterSource(str(path)))
        changed = sieve(source, tmp_path / "out.tif", minimum(source), connectedness, Progress())
        return read_raster(tmp_path / "out.tif"), changed

    return run


@pytest.mark.parametrize("connectedness", [4, 8])
@pytest.mark.parametrize("memory", [1_000, 10**8])
def test_the_minimum_holds_across_strips_and_bands(sieved, tmp_path, connectedness, memory):
    codes = np.random.default_rng(0).choice([0, 1, 5, 0, 1, 5, NODATA, UNCLASSIFIED], (200, 40))
    options = (lambda _: Minimum.of_pixels(12), connectedness, memory)
    once, changed = sieved(write_map(tmp_path / "map.tif", codes), *options)
    assert changed == np.sum(once != codes) > 0
    assert not small_pixels(once, codes < UNCLASSIFIED, 12, connectedness)[1].any()
    assert sieved(write_map(tmp_path / "once.tif", once), *options)[1] == 0


def test_a_minimum_in_hectares_follows_the_latitude(sieved, tmp_path):
    codes = np.zeros((70, 9), int)
    codes[1:3, 3:6] = codes[-3:-1, 3:6] = 1  # six square degrees at 68° and at 2°
    path = write_map(tmp_path / "map.tif", codes, transform=(0, 1, 0, 70, 0, -1), epsg=4326)
    result, _ = sieved(path, lambda source: Minimum.of_hectares(5e6, source))
    assert (result[:35].sum(), result[35:].sum()) == (0, 6)
