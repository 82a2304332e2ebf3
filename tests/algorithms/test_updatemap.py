import numpy as np
import pytest
from osgeo import gdal

from qsvm_qgis.core.inputs.classes import MapClass
from tests.helpers.covers import NODATA, TRUTH, UNCLASSIFIED, counts
from tests.helpers.files import NORTH, WEST, box, read_raster
from tests.helpers.maps import legend_of, write_map
from tests.helpers.refusals import refused

CLASSES = (
    MapClass(0, "crop", "#aaaa00"),
    MapClass(7, "forest", "#00aa00"),
    MapClass(20, "water", "#0000aa"),
    MapClass(30, "quarry", "#aaaaaa"),
)
CODES = np.array([NODATA, 0, 7, 20])
CLEARING = np.s_[10:22, 24:36]
LATER = TRUTH.copy()
LATER[CLEARING] = 1


def season(truth=LATER):
    """In other bands and units than any earlier scene."""
    return (1 / counts(truth)[[3, 0, 2]] * 100).astype(np.float32)


@pytest.fixture
def update(study):
    def run_update(values=None, codes=CODES[TRUTH], **parameters):
        if "INPUT" not in parameters:
            parameters["INPUT"] = study.raster(season() if values is None else values)
        if "MAP" not in parameters:
            parameters["MAP"] = write_map(study.folder / "earlier.tif", codes, CLASSES)
        study.outcome = study.run("updatemap", OUTPUT=study.map, **parameters)
        return read_raster(study.map)

    return run_update


def test_real_change_is_found_in_the_earlier_maps_codes_and_colours(study, update):
    confidence = study.folder / "confidence.tif"
    mapped = update(OUTPUT_CONFIDENCE=confidence, OUTPUT_MODEL=study.model)
    assert np.array_equal(mapped, CODES[LATER])
    assert legend_of(study.map)[:4] == [(c.code, c.name, c.colour) for c in CLASSES]
    assert study.outcome["CLASS_PIXELS"]["forest"] == 20 * 48 - 144
    chances = read_raster(confidence)
    assert 0.5 < chances[CLEARING].mean() < chances[:, :20].mean() <= 1
    assert np.array_equal(study.apply(INPUT=study.raster(season())), CODES[LATER])


def test_the_odds_are_the_users_to_move(update):
    assert np.array_equal(update(CHANGE_ODDS=1e6), CODES[TRUTH])


def test_scenes_that_are_a_pixel_apart_show_no_change(update):
    assert np.array_equal(update(season(np.roll(TRUTH, 1, axis=1))), CODES[TRUTH])


def test_a_flood_over_much_of_a_class_is_not_learnt_as_that_class(update):
    earlier = np.where((TRUTH == 3) & (np.arange(48)[:, None] > 5), 2, TRUTH)  # a small lake
    flooded = earlier.copy()
    flooded[:20, :20] = 3
    assert np.array_equal(update(season(flooded), CODES[earlier]), CODES[flooded])


def test_a_cover_that_the_map_lacks_is_not_learnt_as_the_class_under_it(update):
    values = counts(noise=150)
    values[:, 10:22, 24:36] += np.array([100, -100, 300, -2400], np.int16)[:, None, None]  # burnt
    values[:, 30:32, 22:38] = 9000  # too narrow to be change
    mapped = update(values)
    assert (mapped[CLEARING] != CODES[2]).all()
    mapped[CLEARING] = CODES[2]
    assert np.array_equal(mapped, CODES[TRUTH])


def test_a_scene_that_does_not_show_the_classes_is_refused(study, update):
    haze = np.linspace(5000, 7000, 48)[:, None] + counts(np.ones_like(TRUTH))
    for values in (season(np.repeat([1, 2, 3], 16)[:, None].repeat(60, 1)), haze):
        with refused("does not show the classes of MAP"):
            update(values)
    assert not study.map.exists()


def test_a_scene_that_shows_one_class_of_many_is_only_warned_of(study, update):
    fields = np.where(TRUTH == 3, 20, np.arange(48)[:, None] // 4 + 40)
    fields[:, 44:] = fields[:, :16]
    mapped = update(season(np.where(fields == 20, 3, 1)), fields)
    assert np.array_equal(mapped == 20, fields == 20) and "apart poorly" in study.outcome.log


def test_whole_numbers_that_are_no_codes_are_refused(study, update):
    blended = study.folder / "blended.tif"
    codes = np.random.default_rng(0).choice([10, 20, 50], (8, 10)).repeat(6, 0).repeat(6, 1)
    with gdal.ExceptionMgr():
        source = str(study.raster(codes.astype(np.uint8)))
        gdal.Warp(str(blended), source, xRes=7, yRes=7, resampleAlg="bilinear").Close()
    brightness = study.raster((counts()[3] // 4 % 256).astype(np.uint8))
    for path in (blended, brightness):
        with refused("not a map of classes.*nearest neighbour"):
            update(MAP=path)


def test_a_palette_and_a_mask_are_kept_to(study, update):
    earlier, palette = study.raster(TRUTH.astype(np.uint8)), gdal.ColorTable()
    for code in (1, 2, 3):
        palette.SetColorEntry(code, (code, 0, 0))
    with gdal.ExceptionMgr(), gdal.Open(str(earlier), gdal.GA_Update) as raster:
        raster.GetRasterBand(1).SetColorTable(palette)
    mapped = update(MAP=earlier, MASK=study.features([box(0, 0, 60, 30)], ["kept"]))
    assert np.array_equal(mapped[:30], LATER[:30]) and (mapped[30:] == NODATA).all()
    assert legend_of(study.map)[:3] == [(code, str(code), f"#0{code}0000") for code in (1, 2, 3)]


def test_cloud_is_never_unchanged(study, update):
    values = np.vstack([counts(LATER), np.full((1, 48, 60), 4, np.int16)])
    values[:4, 30:], values[4, 40:] = 9000, 9
    mapped = update(INPUT=study.raster(values, names=("B2", "B3", "B4", "B8", "SCL")))
    assert (mapped[40:] == NODATA).all() and (mapped[30:40] == UNCLASSIFIED).all()
    assert np.array_equal(mapped[:30], CODES[LATER][:30])


def test_gaps_in_the_earlier_map_are_mapped_and_a_class_too_small_to_learn_stays(study, update):
    codes = CODES[TRUTH]
    codes[30:35], codes[35:40], codes[2:5, 2:5] = NODATA, UNCLASSIFIED, 30
    values = season()
    values[:, 2:5, 2:5] *= 9
    assert np.array_equal(update(values, codes), np.where(codes == 30, 30, CODES[LATER]))
    assert "stay as they were: quarry" in study.outcome.log


def test_another_programs_map_serves_on_any_grid(study, update):
    coarse = (TRUTH[::2, ::2] * 100).astype(np.uint16)
    earlier = study.raster(coarse, transform=(WEST, 20, 0, NORTH, 0, -20))
    degrees = study.folder / "degrees.tif"
    with gdal.ExceptionMgr():  # the warp leaves an undeclared 0 around it
        bounds = gdal.Info(str(earlier), format="json")["wgs84Extent"]["coordinates"][0]
        around = [*np.min(bounds, axis=0) - 1e-3, *np.max(bounds, axis=0) + 1e-3]
        options = {"dstSRS": "EPSG:4326", "outputBounds": around, "width": 300, "height": 300}
        gdal.Warp(str(degrees), str(earlier), **options).Close()
    assert np.array_equal(update(MAP=degrees), LATER * 100)
    assert list(study.outcome["CLASS_PIXELS"]) == ["100", "200", "300"]


def test_the_result_depends_on_neither_tiles_nor_threads(study, update, monkeypatch):
    rng = np.random.default_rng(0)
    earlier = rng.integers(1, 4, (60, 30)).repeat(20, 0).repeat(10, 1)
    later = np.roll(earlier, 5, axis=0)
    values, maps = counts(later, noise=1100), []
    for options, threads in ((["TILED=YES"], 1), ([], 3)):
        monkeypatch.setattr("qsvm_qgis.geo.mapping.tilestream.thread_count", lambda n=threads: n)
        maps.append(update(INPUT=study.raster(values, options=options), codes=CODES[earlier]))
    assert np.array_equal(*maps)
    assert np.mean(maps[0] == CODES[later]) > np.mean(earlier == later) + 0.05


def test_what_cannot_be_updated_is_refused(study, update):
    far = write_map(study.folder / "far.tif", CODES[TRUTH], CLASSES, transform=(0, 9, 0, 0, 0, -9))
    for parameters, cause in (
        ({"MAP": far}, "do not overlap"),
        ({"MAP": study.scene}, "a map has only one"),
        ({"MAP": study.raster(season()[0])}, "continuous values"),
        ({"codes": np.full(TRUTH.shape, 7)}, "Two classes of MAP"),
        ({"values": season() * np.nan}, "not all cloud"),
    ):
        with refused(cause):
            update(**parameters)
    assert not study.map.exists() and not any(path.is_dir() for path in study.folder.iterdir())
