"""Check the map in the real desktop, by real mouse and key events. One launch plays `check`."""

import numpy as np
import pytest
from osgeo import ogr

from tests.desktop.launch import steps_seen
from tests.desktop.scenes import write_fields
from tests.helpers.files import read_features, write_raster

SHOWN = ["Training polygons", "Live map", "fields"]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    write_fields(folder := tmp_path_factory.mktemp("check"))
    write_raster(
        folder / "halves.tif", np.tile(np.repeat([1, 2], [150, 30]), (150, 1)).astype(np.uint8)
    )
    return steps_seen("tests.desktop.check", folder)


def saved_labels(source):
    rows = read_features(source.partition("|")[0])
    return [row["reference"] for row in rows if row["reference"]]


def test_no_step_raises_opens_a_box_or_goes_online(seen):
    assert seen("uncaught") == [] and seen("requests") == []


def test_only_the_image_shows_during_a_check_and_the_view_comes_back(seen):
    before, after = seen("label_skip_and_undo"), seen("check")
    assert (before["visible"], after["visible"]) == (["fields"], SHOWN)
    assert after["view"] == before["view"] and "%" not in str(after["during"])


def test_one_key_labels_another_skips_and_undo_goes_back(seen):
    found = seen("label_skip_and_undo")
    assert (found["moved"], found["labelled"]) == (3, ["forest"])
    assert (found["back"], found["further back"]) == ([True, ["forest"]], [True, []])
    assert (found["clicked"], found["polygons"]) == (["water", "water"], 6)


def test_a_held_key_labels_one_point_and_undo_takes_a_mistyped_class_away(seen):
    found = seen("label_skip_and_undo")
    assert (found["held"], found["classes"]) == (["forest"], ["forest", "water"])


def test_a_cover_that_was_never_drawn_counts_as_wrong_and_is_asked_for(seen):
    found = seen("check")
    right = 1 - found["covers"].count("soil") / len(found["covers"])
    assert found["accuracy"].startswith(f"Map accuracy {right:.0%}, by 36 points\n95% interval")
    assert found["status"].startswith("Draw polygons of soil")
    assert "1 skipped point" in found["remarks"] and "36 more points" in found["remarks"]


def test_train_classifier_and_assess_accuracy_give_the_panels_figure(seen):
    found = seen("map_the_whole_scene")
    value, low, high = (found["trained"][f"MAP_ACCURACY{end}"] for end in ("", "_LOW", "_HIGH"))
    shown = f"Map accuracy {value:.0%}, by 36 points\n95% interval {low:.0%} to {high:.0%}"
    assert seen("check")["accuracy"] == shown and found["assessed"] == pytest.approx(value)
    assert found["visible"] == ["fields"]
    assert found["height"] > 0.9  # beside the Results Viewer


def test_the_figure_is_grey_until_it_has_followed_an_edit(seen):
    found, covers = seen("draw_the_missing_cover"), seen("check")["covers"]
    assert (found["stale"], found["fresh"]) == ([True, True], [False, False])
    assert found["accuracy"].startswith("Map accuracy 100%")
    assert f"last edit, {covers.count('soil') / len(covers):.0%} more" in found["remarks"]
    assert "1.00" in [row[2] for row in found["rows"]] and "soil" not in found["status"]


def test_the_points_follow_a_merge_and_its_undo(seen):
    found = seen("merge_and_undo")
    assert (found["merged"], found["undone"]) == (["forest", "water"], seen("check")["covers"])
    assert found["accuracy"].startswith("Map accuracy 100%")


def test_a_project_that_was_saved_in_mid_check_reopens_with_its_map_and_trend(seen):
    found = seen("save_in_mid_check_and_reopen")
    assert not found["closed"] and found["visible"] == SHOWN
    assert found["accuracy"].startswith("Map accuracy 100%")
    assert "Since the check" in found["remarks"]


def test_renamed_points_are_saved_with_the_polygons(seen):
    found = seen("rename_and_save")
    assert found["before"] == found["back"]
    assert "renamed" in set(found["saved"]) - set(found["before"])


def test_validation_points_are_labelled_too_and_get_a_file(seen):
    found = seen("validation_points")
    assert "%" not in str(found["without"])
    assert found["accuracy"].startswith("Map accuracy 100%, by 12 points")
    assert saved_labels(found["file"]) == found["covers"]


@pytest.mark.parametrize(("tab", "count"), [("Draw", 11), ("Fix", 2)])
def test_every_polygon_survives_a_qgis_that_is_killed_in_mid_drawing(seen, tab, count):
    file, areas = seen("label_and_die")[tab]
    with ogr.Open(file) as package:
        found = [round(feature.GetGeometryRef().Area()) for feature in package.GetLayer(0)]
    assert sorted(found) == areas and len(found) == count


def test_labelled_points_survive_a_killed_qgis(seen):
    assert seen("exit")["status"] != 0
    assert saved_labels(seen("label_and_die")["file"]) == seen("label_and_die")["covers"]
    assert saved_labels(seen("validation_points")["own file"]) == seen("check")["covers"]
