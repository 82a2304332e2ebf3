"""A map depends on neither the file's blocks, nor the threads, nor the order of the features."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qsvm_qgis.geo.raster import stored
from tests.helpers.covers import LABELS, SHAPES, TRUTH, counts
from tests.helpers.files import NORTH, WEST, box, read_raster

SIDES = st.sampled_from([16, 32, 48])
LAYOUTS = st.tuples(
    st.one_of(
        st.builds(lambda rows: [f"BLOCKYSIZE={rows}"], st.integers(1, 48)),
        st.builds(lambda x, y: ["TILED=YES", f"BLOCKXSIZE={x}", f"BLOCKYSIZE={y}"], SIDES, SIDES),
    ),
    st.sampled_from(["INTERLEAVE=BAND", "INTERLEAVE=PIXEL"]),
).map(lambda parts: [*parts[0], parts[1], "COMPRESS=DEFLATE"])
# Features that overlap, repeat each other, cross windows and hold more pixels than are kept.
ROAD = f"LINESTRING ({WEST + 3} {NORTH - 7}, {WEST + 187} {NORTH - 471})"
FEATURES = [
    *zip(SHAPES, LABELS, strict=True),
    (SHAPES[0], "crop"),
    (box(2, 2, 16.5, 40.5), "crop"),
    (box(14, 10, 20, 9), "forest"),
    (box(41.5, 1.5, 17, 45), "water"),
]
MASK = [box(0.5, 0.5, 58, 30), box(3, 20, 55.5, 26)]


@pytest.fixture
def small_windows(monkeypatch):
    """So that a small scene is cut up as a large one is."""
    monkeypatch.setattr("qsvm_qgis.geo.raster.tiling.TILE", 16)
    monkeypatch.setattr(stored, "WINDOW_VALUES", 1500)
    monkeypatch.setattr(stored, "LARGEST_WINDOW_VALUES", 4000)


def class_maps(study, options, order):
    scene = study.raster(counts(noise=700), options=options)
    samples = study.features(*zip(*(FEATURES[index] for index in order), strict=True))
    study.train(INPUT=scene, SAMPLES=samples, METHOD="joint", MAX_SAMPLES=40, OUTPUT=None)
    confidence, mask = study.folder / "confidence.tif", study.features(MASK, "ab")
    codes = study.apply(INPUT=scene, MASK=mask, OUTPUT_CONFIDENCE=confidence)
    return codes, read_raster(confidence)


def chlorophyll_maps(study, options, order):
    names = ("Rrs443", "Rrs490", "Rrs510", "Rrs555")
    scene = study.raster(counts(noise=200), names=names, scale=2e-6, options=options)
    values = [0.1 * 1.5**index for index in order]
    samples = study.features([FEATURES[index][0] for index in order], values)
    study.train("trainregressor", INPUT=scene, SAMPLES=samples, METHOD="joint", OUTPUT=None)
    return [study.apply("estimateraster", INPUT=scene)]


@pytest.mark.parametrize("maps", [class_maps, chlorophyll_maps])
def test_blocks_threads_and_order_never_change_a_map(study, monkeypatch, request, maps):
    expected = maps(study, [], range(len(FEATURES)))
    assert len(np.unique(expected[-1])) > TRUTH.size / 2
    request.getfixturevalue("small_windows")

    @settings(max_examples=4)
    @given(LAYOUTS, st.integers(1, 5), st.permutations(range(len(FEATURES))))
    def check(options, threads, order):
        monkeypatch.setenv("QSVM_THREADS", str(threads))
        np.testing.assert_array_equal(maps(study, options, order), expected)

    check()


@pytest.mark.parametrize("smoothing", ["normal", "strong"])
def test_a_smoothed_map_depends_on_neither_tiles_nor_extent(study, monkeypatch, request, smoothing):
    values = np.tile(counts(noise=1100), (1, 3, 3))
    values[:, 60:70, 50:90], values[:, ::17, ::23], values[1, 100:104] = 9000, 9000, -9999
    study.train(INPUT=study.raster(values), OUTPUT=None)
    chances = study.folder / "chances.tif"

    def maps(options, **parameters):
        scene = study.raster(values, options=options)
        given = {"SMOOTHING": smoothing, "OUTPUT_PROBABILITIES": chances, **parameters}
        return np.vstack([[study.apply(INPUT=scene, **given)], read_raster(chances)])

    expected, truth = maps([]), np.tile(TRUTH, (3, 3))
    by_pixel = maps([], SMOOTHING="off")[0]
    assert np.mean(expected[0] == truth) > np.mean(by_pixel == truth) + 0.02
    assert np.array_equal(maps([], OUTPUT_PROBABILITIES=None)[0], expected[0])
    request.getfixturevalue("small_windows")
    monkeypatch.setattr(stored, "LARGEST_WINDOW_VALUES", 30_000)

    @settings(max_examples=3)
    @given(LAYOUTS, st.integers(1, 5), st.integers(0, 100), st.integers(0, 100), st.integers(1, 80))
    def check(options, threads, x, y, side):
        monkeypatch.setenv("QSVM_THREADS", str(threads))
        edges = WEST + 10 * x, WEST + 10 * (x + side), NORTH - 10 * (y + side), NORTH - 10 * y
        part = maps(options, EXTENT="{},{},{},{} [EPSG:32633]".format(*edges))
        np.testing.assert_array_equal(part, expected[:, y : y + side, x : x + side])

    check()
    np.testing.assert_array_equal(maps(["TILED=YES", "BLOCKXSIZE=48", "BLOCKYSIZE=32"]), expected)


def test_a_wide_strip_that_is_smoothed_in_pieces_has_no_seam(study):
    values, chances = np.tile(counts(noise=1100), (1, 1, 36)), study.folder / "chances.tif"
    study.train(INPUT=study.raster(values), OUTPUT=None)
    study.apply(INPUT=study.raster(values), OUTPUT_PROBABILITIES=chances)
    whole = read_raster(chances)
    middle = f"{WEST + 10_000},{WEST + 11_600},{NORTH - 480},{NORTH} [EPSG:32633]"
    study.apply(INPUT=study.raster(values), OUTPUT_PROBABILITIES=chances, EXTENT=middle)
    np.testing.assert_array_equal(read_raster(chances), whole[:, :, 1000:1160])


def test_the_pixels_under_a_line_or_a_slanted_edge_do_not_depend_on_the_windows(study, request):
    corners = [(200, 0), (600, 400), (200, 400), (200, 0)]  # through the centres of pixels
    slanted = f"POLYGON (({', '.join(f'{WEST + x} {NORTH - y}' for x, y in corners)}))"
    layers = [study.features([shape], ["a"]) for shape in (ROAD, slanted)]
    expected = [study.extract(SAMPLES=layer)[0] for layer in layers]
    request.getfixturevalue("small_windows")
    tiled = study.raster(counts(), options=["TILED=YES", "BLOCKXSIZE=16", "BLOCKYSIZE=16"])
    for layer, rows in zip(layers, expected, strict=True):
        found = study.extract(INPUT=tiled, SAMPLES=layer)[0]
        assert [list(row.values()) for row in found] == [list(row.values()) for row in rows]
