"""The random points of Check the map, and the trend at them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS, Draw
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints, PointReader
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.live.checking import BATCH, Trend, next_batch
from tests.helpers.files import write_raster


def reader_of(path, values):
    scene = Scene.of(write_raster(path / "scene.tif", values.astype(np.uint8), nodata=0))
    return PointReader(SceneBands(scene.source, (1,)))


def layer_of(drawn, labelled=0):
    columns = {name: [row[index] for _, row in drawn] for index, name in enumerate(DESIGN_FIELDS)}
    cells = ["wood" if row < labelled else None for row in range(len(drawn))]
    places = np.array([point[1:] for point, _ in drawn]).reshape(-1, 2)
    return CheckPoints(cells, places, Draw.recorded(columns), True)


def draw_batches(reader, count):
    drawn, points = [], []
    for _ in range(count):
        batch = next_batch(layer_of(drawn, len(drawn)), reader, None, Progress())
        drawn, points = drawn + batch.drawn, points + batch.points
    return drawn, points


def test_points_fall_evenly_on_the_pixels_that_have_data_and_none_twice(tmp_path):
    reader = reader_of(tmp_path, np.tile(np.arange(60) >= 20, (40, 1)))
    drawn, points = draw_batches(reader, 15)
    pixels = np.array([reader.pixel_at(x, y)[:2] for _, x, y in points])
    assert len(np.unique(pixels, axis=0)) == 15 * BATCH and pixels[:, 0].min() >= 20
    assert chisquare(np.unique(pixels // 10, axis=0, return_counts=True)[1]).pvalue > 0.01
    assert [point.number for point, _ in drawn] == list(range(1, len(drawn) + 1))
    assert len(points) / len(drawn) == pytest.approx(2 / 3, abs=0.06)


def test_a_check_goes_on_after_the_last_label_and_ends_with_the_pixels(tmp_path):
    reader = reader_of(tmp_path, np.ones((5, 5)))
    drawn, points = draw_batches(reader, 3)
    assert len(points) == 25
    resumed = next_batch(layer_of(drawn, labelled=10), reader, None, Progress())
    assert (resumed.points, resumed.drawn) == (points[10:], [])


def test_skipped_points_come_again_once_no_other_is_left(tmp_path):
    reader = reader_of(tmp_path, np.ones((3, 3)))
    drawn, points = draw_batches(reader, 1)
    layer = layer_of(drawn, labelled=9)
    layer.cells[4] = None
    assert next_batch(layer, reader, None, Progress()).points == [points[4]]


def test_a_sample_of_another_area_is_never_added_to(tmp_path):
    drawn, _ = draw_batches(reader_of(tmp_path, np.ones((20, 20))), 1)
    (tmp_path / "other").mkdir()
    larger = reader_of(tmp_path / "other", np.ones((20, 40)))
    assert not next_batch(layer_of(drawn, len(drawn)), larger, None, Progress()).points


def test_an_empty_raster_is_refused(tmp_path):
    with pytest.raises(InputError, match="Hardly any"):
        draw_batches(reader_of(tmp_path, np.zeros((8, 8))), 1)


def test_small_gains_add_up_to_a_change_and_other_labels_start_the_trend_again():
    every, trend, changes = np.ones(100, bool), Trend(), []
    classes = [MapClass(0, "wood", ""), MapClass(1, "crop", "")]
    first = MapAccuracy(Draw.simple(100).survey(every, every), classes, 2, 1 * every, 0 * every)
    for right in (50, 53, 56, 70, 70):
        trend.add(latest := replace(first, mapped=1 * (np.arange(100) < right)), is_new_map=True)
        changes.append([round(100 * change) for change in trend.changes(latest)])
    assert changes == [[0, 0], [0, 0], [0, 6], [14, 20], [0, 20]]
    trend.add(relabelled := replace(latest, reference=1 * (np.arange(100) > 0)), is_new_map=False)
    assert trend.values(relabelled) == [pytest.approx(0.69)]
