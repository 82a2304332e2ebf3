"""The live panel in the real desktop, by real mouse and key events. One launch plays `live`."""

import numpy as np
import pytest

from tests.desktop.launch import steps_seen
from tests.desktop.scenes import FIELD_SIDE, FIELDS, SPECTRA, write_fields
from tests.helpers.files import point, write_features

CLASSES = ["forest", "soil", "water"]
LAYERS = ["Training polygons", "Live map", "fields"]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    write_fields(folder := tmp_path_factory.mktemp("live panel"))
    rows, columns = FIELD_SIDE * np.indices(np.shape(FIELDS)).reshape(2, -1) + FIELD_SIDE // 2
    covers = {"class": np.ravel(FIELDS).tolist()}
    write_features(folder / "points.gpkg", list(map(point, columns, rows)), **covers)
    return steps_seen("tests.desktop.live", folder)


def test_no_step_raises_opens_a_box_or_goes_online(seen):
    assert seen("uncaught") == [] and seen("requests") == []


def test_the_panel_loads_only_when_it_is_asked_for(seen):
    assert seen("empty_project")["in menu"] and not seen("empty_project")["loaded early"]


def test_an_empty_project_gets_a_plain_message(seen):
    assert seen("empty_project")["status"].startswith("Choose the raster")
    assert not seen("empty_project")["drawing"]


def test_the_first_class_makes_a_layer_on_disk_for_the_obvious_raster(seen):
    found = seen("add_classes")
    assert found["raster"] == "fields" and "/fields_training.gpkg|" in found["file"]
    assert found["rows"] == [[name, "0"] for name in CLASSES]
    assert "There is a class 'Water' already" in found["status"]


def test_one_class_gets_a_plain_message_and_no_map(seen):
    has_no_map, status = seen("draw")["one class"]
    assert has_no_map and "two classes" in status


def test_polygons_take_the_class_of_their_key_are_saved_and_give_a_map(seen):
    found = seen("draw")
    assert (found["labels"], found["saved"]) == (sorted(CLASSES * 3), 9)
    assert (found["shown"], found["layers"], found["field"]) == (CLASSES, LAYERS, "class")


def test_polygons_alone_give_no_figure_but_an_invitation(seen):
    assert seen("draw")["rows"] == [[name, "3"] for name in CLASSES]
    assert "Check it" in seen("draw")["accuracy"] and "%" not in seen("draw")["accuracy"]


def test_a_click_grows_to_its_field_and_no_further(seen):
    assert set(seen("grow")) == set(CLASSES)
    assert all(filled > 0.9 and inside == 1 for filled, inside in seen("grow").values())


def test_a_wrong_polygon_is_a_click_away_and_undo_mends_it(seen):
    found = seen("doubt_and_undo")
    assert found["listed"] == [f"id {found['id'][0]}: forest looks like water"]
    assert found["selected"] == ["forest"] and max(found["inside"][:3]) < 100  # the dark water
    assert found["visited"] < 1 and found["left"] == 0
    assert found["relabelled"] == ["water", 0]


def test_a_held_key_shows_the_image_and_another_marks_doubt(seen):
    found = seen("peek_and_probe")
    assert (found["held"], found["released"]) == (False, True)
    assert "Unsure" in found["legend"]


def test_the_signatures_show_the_pixel_under_the_pointer(seen):
    water = [1000 + 100 * value for value in SPECTRA["water"]]
    assert seen("peek_and_probe")["pixel"] == pytest.approx(water, abs=400)
    assert seen("peek_and_probe")["curves"]["#3b7dd8"] == pytest.approx(water, abs=100)


def test_the_map_covers_the_view_at_the_screens_resolution(seen):
    (width, size, _), (_, coarse, screen) = seen("pan_and_zoom")["in"], seen("pan_and_zoom")["out"]
    assert width < 60 and size == 10
    assert 0.7 < coarse / screen < 1.42
    assert seen("pan_and_zoom")["back"][:2] == [180, 10]


def test_classes_are_renamed_recoloured_and_merged_and_undo_restores_them(seen):
    found = seen("edit_classes")
    assert found["renamed"] == ["forest", "soil", "bay"] and found["colours"][0] == "#123456"
    assert found["merged"] == [["forest", "8"], ["bay", "4"]] and found["chosen"] == "forest"
    assert found["undone"] == [[name, "4"] for name in CLASSES]


def test_one_key_skips_a_suggested_place_and_another_labels_it(seen):
    found = seen("next_place")
    assert (found["skipped"], found["labelled"]) == ([0, True], [True, True])
    assert "outline" not in found["status"] and found["back"] == [True, 0]


def test_one_click_gives_the_map_of_the_preview_with_its_settings(seen):
    found = seen("whole_scene")
    assert found["alike"] == 1 and found["bands"] == ["band 1", "band 2"]
    assert found["layers"][:3] == ["Training polygons", "fields_map", "Live map"]
    assert found["under H"] == ["Training polygons", "fields"]


def test_saving_the_project_takes_the_polygons_along_and_undo_still_works(seen):
    assert seen("save_and_reopen")["saved"] == [True, 0, -1]


def test_the_users_own_points_serve_as_samples_and_are_not_saved_for_them(seen):
    found = seen("own_points")
    assert (found["shown"], found["clean"], found["saved"]) == (CLASSES, False, 0)
    assert found["notice"].startswith("mine has unsaved edits")


def test_drawing_works_in_another_crs_and_with_another_layer_active(seen):
    found = seen("another_crs")
    assert found["off"] < 1 and found["undone"] and found["shown"] == CLASSES


def test_a_project_closes_in_mid_run_and_reopens_as_it_was(seen):
    found = seen("save_and_reopen")
    assert found["closed"] == {"rows": [], "layers": [], "dirty": False}
    assert found["after"] == found["before"] and found["after"]["layers"] == LAYERS
    assert found["restored"] == [True, 33, 2, CLASSES, "off", True]


def test_nodata_that_is_set_on_the_layer_counts_at_once(seen):
    (masked, status), (restored, _) = seen("change_nodata")
    assert (masked, restored) == (["forest", "soil", None], CLASSES)
    assert status.startswith("Skipped 4 features")


def test_a_layer_made_by_the_panel_keeps_its_colours_in_its_file(seen):
    assert seen("remove_layers")["colour"] == "#123456"


def test_the_switch_and_the_layer_go_together(seen):
    without = ["Training polygons", "fields"]
    assert seen("switch_off") == {
        "off": without,
        "unpainted": True,
        "after removal": [False, without],
    }


def test_removed_layers_get_a_plain_message_and_new_ones_are_picked(seen):
    found = seen("remove_layers")
    assert found["polygons"][0].startswith("Add a class") and found["polygons"][1:] == [[], False]
    assert found["raster"].startswith("Choose the raster")
    assert (found["again"], found["layers"]) == (CLASSES, ["drawn", "Live map", "fields"])


def test_unloading_in_mid_run_saves_the_polygons_of_a_reopened_file_and_leaves_nothing(seen):
    assert seen("unload") == {
        "kept": 1,
        "left": [],
        "live map": False,
        "threads": [],
        "pictures": [],
    }


def test_qgis_quits_cleanly_in_mid_run(seen):
    assert seen("quit_in_mid_run")["busy"] and seen("exit")["status"] == 0
