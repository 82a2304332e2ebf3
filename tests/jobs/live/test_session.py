"""The live panel's logic, without QGIS."""

import gc
import queue
import sys
from dataclasses import replace

import numpy as np
import pytest
from osgeo import gdal, ogr

import qsvm_qgis.jobs.live
from qsvm_qgis.algorithms.framework.failures import plain_message
from qsvm_qgis.core.cache import ArrayCache
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.geo.mapping.tiles import Painter
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster, gdal_errors
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader
from qsvm_qgis.geo.raster.texture.tokens import Lattice
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import SampleRequest
from qsvm_qgis.jobs.live import session as live
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.jobs.live.pixels import CachedScene
from qsvm_qgis.jobs.live.preview import View
from qsvm_qgis.jobs.live.scene import GROW_REACH, LiveScene, Recipe
from qsvm_qgis.jobs.map import MapOptions
from qsvm_qgis.jobs.train import TrainRequest, train_model
from tests.helpers.files import (
    NORTH,
    PIXEL,
    WEST,
    box,
    point,
    read_raster,
    write_features,
    write_raster,
)

SIDE = 120
TRUTH = np.repeat([1, 2, 3], SIDE // 3)[None].repeat(SIDE, 0)
SHAPES = [box(column, row, 4, 4) for column in (18, 58, 98) for row in (5, 35, 70, 105)]
LABELS = np.repeat([1, 2, 3], 4).tolist()


def view(column, row, width, height):
    west, north = WEST + column * PIXEL, NORTH - row * PIXEL
    return View((west, north - height * PIXEL, west + width * PIXEL, north), PIXEL)


class User:
    """Listens as the panel does. Classes 2 and 3 overlap, so that models can differ."""

    def __init__(self, folder):
        means = np.array([[0, 0, 0], [9, 9, 1], [2, 3, 8], [3, 4.5, 9]])[TRUTH].transpose(2, 0, 1)
        values = 20 + means + np.random.default_rng(0).normal(size=means.shape)
        self.scene = Scene.of(write_raster(folder / "scene.tif", values.astype(np.float32)))
        self.folder, self.posted = folder, queue.Queue()
        self.pictures, self.failures, self.counts = [], [], None
        self.news = []
        self.session = live.LiveSession(self, self.posted.put)
        self.use(self.scene, Recipe())
        self.session.look(view(0, 0, SIDE, SIDE))

    def use(self, scene, recipe):
        self.session.use_scene(LiveScene(**vars(scene), recipe=recipe))

    def draw(self, labels=LABELS):
        path = self.folder / f"{len(list(self.folder.iterdir()))}.gpkg"
        self.table = FileTable.of(write_features(path, SHAPES, cover=labels))
        self.session.train(self.table, "cover")

    def corrections(self, shapes, classes, only):
        path = self.folder / f"{len(list(self.folder.iterdir()))}.gpkg"
        return FileTable.of(write_features(path, shapes, **{"class": classes, "only": only}))

    def wait(self, until=lambda: False):
        while self.session.is_busy and not until():
            self.posted.get(timeout=60)()

    def show_labels(self, counts, lacks_network):
        self.counts, self.lacks_network = counts, lacks_network

    def show_picture(self, picture):
        self.pictures.append(picture)

    def show_failure(self, error):
        self.failures.append(plain_message(error) or repr(error))

    def show_trained(self):
        pass

    def show_progress(self, reading=None, texture=None):
        if texture is not None:
            self.news.append(texture)


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "IDLE_SECONDS", 0.05)
    yield (made := User(tmp_path))
    made.session.close()


@pytest.mark.parametrize(
    ("recipe", "is_masked", "is_corrected"),
    [
        (Recipe(smoothing="strong", bands=("2-3",)), False, False),
        (Recipe(smoothing="off", balance=True), True, True),
    ],
)
def test_the_quick_map_is_good_and_the_idle_one_is_train_classifiers(
    user, recipe, is_masked, is_corrected
):
    pond = ogr.CreateGeometryFromWkt(box(90, 30, 12, 7)).ExportToWkb()
    mask = Mask(polygons=(bytes(pond),), invert=True) if is_masked else None
    scene = Scene.of(user.scene.source.path, mask)
    fixes = user.corrections([box(74, 28, 20, 8)], [1], [3]) if is_corrected else None
    user.use(scene, recipe)
    user.session.look(view(50, 20, 60, 70))
    user.session.correct(fixes)
    user.draw([*LABELS[:5], 1, 1, *LABELS[7:]] if recipe.balance else LABELS)
    user.wait(lambda: user.pictures)
    quick = read_raster(user.pictures[0].path)
    user.wait()
    request = TrainRequest(
        SampleRequest(user.table, "cover", scene, bands=recipe.bands),
        Settings(balance=recipe.balance),
        maps={"main": user.folder / "m.tif"},
        options=MapOptions(smoothing=recipe.smoothing, corrections=fixes),
    )
    train_model(request, Progress())
    finished = read_raster(user.folder / "m.tif")[20:90, 50:110]
    assert np.array_equal(read_raster(user.pictures[-1].path), finished)
    assert np.mean(quick == finished) > 0.9 and np.mean(finished == TRUTH[20:90, 50:110]) > 0.6


def test_texture_follows_the_map_of_spectra_is_kept_and_gives_the_final_map(
    user, network, monkeypatch
):
    user.use(user.scene, Recipe(texture="on"))
    user.session.look(view(0, 0, SIDE, SIDE))
    user.draw(LABELS[::-1])
    user.wait(lambda: user.pictures)
    assert np.mean(read_raster(user.pictures[0].path) == 4 - TRUTH) > 0.9
    assert "spectra alone" in user.news[0] and not user.lacks_network
    user.wait(lambda: user.session.trained.model.texture)
    monkeypatch.delattr(Lattice, "tokens")  # the network is not needed again
    user.draw()
    user.wait()
    samples = SampleRequest(user.table, "cover", user.scene)
    request = TrainRequest(samples, maps={"main": user.folder / "m.tif"}, texture="on")
    assert train_model(request, Progress()).training.model.texture
    assert np.array_equal(read_raster(user.pictures[-1].path), read_raster(user.folder / "m.tif"))
    assert user.news[-1] == "" and not user.failures


def test_texture_without_its_network_is_asked_for(user):
    user.use(user.scene, Recipe(texture="on"))
    user.session.look(view(0, 0, SIDE, SIDE))
    user.draw()
    user.wait()
    assert user.lacks_network and "Check setup" in user.failures[-1]


def test_a_correction_predicts_nothing_and_one_of_no_class_is_named(user, monkeypatch):
    user.draw()
    user.wait()
    expected = read_raster(user.pictures[-1].path)
    monkeypatch.delattr(Painter, "paint")
    user.session.correct(user.corrections([box(0, 0, 5, 5)], [7], [1]))
    user.wait()
    assert "has no 7. Draw an example" in user.pictures[-1].problem
    user.session.correct(user.corrections([box(30, 0, 20, 5)], [3], [1]))
    user.wait()
    expected[:5, 30:40] = 3
    assert np.array_equal(read_raster(user.pictures[-1].path), expected) and not user.failures


@pytest.mark.parametrize("zoom", [0.1, 1, 4])
def test_grow_reaches_as_far_on_the_screen_at_any_zoom(tmp_path, zoom):
    scene = Scene.of(write_raster(tmp_path / "a.tif", np.ones((1, 900, 900), np.uint8)))
    on_show = replace(view(0, 0, 900, 900), pixel_size=zoom * PIXEL)
    x, y = WEST + 450.5 * PIXEL, NORTH - 450.5 * PIXEL
    with gdal_errors():
        region = ogr.CreateGeometryFromWkb(LiveScene(**vars(scene)).region(x, y, 1, on_show))
    assert region.Area() / on_show.pixel_size**2 == pytest.approx(np.pi * GROW_REACH**2, rel=0.05)


def test_the_accuracy_is_the_whole_maps_whatever_the_view(user):
    rows, columns = np.random.default_rng(0).integers(SIDE, size=(2, 150))
    truth = np.where(rows < 12, 4, TRUTH[rows, columns])
    path = write_features(
        user.folder / "p.gpkg", list(map(point, columns, rows)), reference=truth.tolist()
    )
    user.session.look(view(0, 0, 10, 10))
    user.draw()
    user.wait()
    classes = ClassList((Choice(2, "crop", ""), Choice(4, "road", "")), True)
    with gdal_errors():
        accuracy = user.session.trained.accuracy(FileTable.of(path), classes, None, Progress())
    samples = SampleRequest(user.table, "cover", user.scene)
    train_model(TrainRequest(samples, maps={"main": user.folder / "m.tif"}), Progress())
    assert np.array_equal(
        accuracy.right, read_raster(user.folder / "m.tif")[rows, columns] == truth
    )
    names = [entry.name for entry in accuracy.classes]
    assert 0.8 < accuracy.value < 0.95 and names == ["1", "crop", "3", "Unclassified", "road"]


def test_of_quick_edits_only_the_last_is_ever_shown(user):
    for offset in (30, 20, 10):
        user.draw([label + offset for label in LABELS])
        user.wait(lambda offset=offset: user.counts and offset + 1 in user.counts)  # now it trains
    user.wait(lambda: user.pictures)
    assert [np.unique(read_raster(picture.path))[:3].tolist() for picture in user.pictures] == [
        [11, 12, 13]
    ]


def test_an_edit_reads_no_pixel_again_and_leaves_no_picture_behind(user, monkeypatch):
    monkeypatch.setattr(live, "IDLE_SECONDS", 600)  # the idle model reads the scene to validate
    user.draw()
    user.wait(lambda: user.pictures)
    earlier, reads, read = user.pictures.pop().path, [], Raster.read_stored
    monkeypatch.setattr(Raster, "read_stored", lambda *given: reads.append(given) or read(*given))
    user.draw(LABELS[::-1])
    user.wait(lambda: user.pictures)
    assert np.mean(read_raster(user.pictures[0].path) == 4 - TRUTH) > 0.9
    gc.collect()
    assert reads == [] and gdal.VSIStatL(earlier) is None


def test_the_pixels_of_polygons_that_are_gone_are_not_kept(user):
    sizes = []
    for first in (0, 4, 0):
        table = write_features(
            user.folder / f"{len(sizes)}.gpkg", SHAPES[first:], cover=LABELS[first:]
        )
        user.session.train(FileTable.of(table), "cover")
        user.wait(lambda: len(user.pictures) > len(sizes))
        sizes.append(user.session.trained.scene.sampled.size)
    assert sizes[0] == sizes[2] > sizes[1]


def test_doubt_is_marked_where_classes_overlap(user):
    user.session.look(replace(view(0, 0, SIDE, SIDE), marks_unsure=True))
    user.draw([1] * 4 + [2, 3] * 4)
    user.wait()
    [code] = [e.code for e in user.pictures[-1].legend(ClassList()) if e.name == "Unsure"]
    unsure = read_raster(user.pictures[-1].path) == code
    pink = ClassList((Choice(2, "crop", "#cc79a7"),), True)
    assert [e.colour for e in user.pictures[-1].legend(pink) if e.code == code] != ["#ff00c8"]
    assert unsure[TRUTH == 1].mean() < 0.02 and unsure[TRUTH > 1].mean() > 0.5


def test_polygons_that_no_longer_give_a_model_take_the_map_away(user):
    user.draw()
    user.wait(lambda: user.pictures)
    user.draw([1] * len(SHAPES))
    user.wait()
    assert user.pictures[-1] is None and user.session.trained is None
    assert "two classes" in user.failures[-1] and user.counts == {1: 12}


def test_without_scikit_learn_the_classes_are_counted_and_the_cure_is_named(user, monkeypatch):
    for name in [
        name for name in sys.modules if name.startswith(("sklearn", "qsvm_qgis.core.training"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delitem(sys.modules, "qsvm_qgis.jobs.live.learning", raising=False)
    monkeypatch.delattr(qsvm_qgis.jobs.live, "learning", raising=False)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    user.draw()
    user.wait()
    assert user.counts == {1: 4, 2: 4, 3: 4}
    assert "scikit-learn" in user.failures[-1] and "Check setup" in user.failures[-1]


@pytest.mark.parametrize("options", [(), ("TILED=YES", "BLOCKXSIZE=32", "BLOCKYSIZE=48")])
@pytest.mark.parametrize("step", [1, 4])
def test_kept_pixels_equal_the_files_and_stay_within_the_limit(tmp_path, options, step):
    values = np.random.default_rng(0).integers(0, 9, (2, 1100, 1300), np.uint8)
    source = Scene.of(write_raster(tmp_path / "a.tif", values, nodata=0, options=options)).source
    bands, cache = SceneBands(replace(source, step=step), (2, 1)), ArrayCache(10**6)
    with gdal_errors():
        kept = CachedScene(bands, cache)
        for window in (Window(250, 60, 20, 200), kept.grid.window):
            ours, direct = kept.read(window), SceneReader(bands).read(window)
            assert np.array_equal(ours.values, direct.values)
            assert np.array_equal(ours.valid, direct.valid)
    assert 0 < cache.size <= 10**6
