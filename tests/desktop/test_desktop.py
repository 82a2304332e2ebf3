"""What a user sees in the real desktop. One launch plays all of `day`."""

import shutil
import sys
from pathlib import Path

import pytest

from qsvm_qgis.geo.output.ramps import CHLOROPHYLL
from tests.desktop.launch import run_in_desktop
from tests.desktop.scenes import write_land, write_sea
from tests.helpers import pdfs

COLOURS = {"water": "#3b7dd8", "forest": "#1b7837", "soil": "#c2a477"}
MAP = {"renderer": "paletted", "legend": {**COLOURS, "Unclassified": "#2b2b2b"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("desktop day")


@pytest.fixture(scope="module")
def seen(folder):
    if not shutil.which("xvfb-run"):
        pytest.skip(f"xvfb-run is not installed on this {sys.platform} machine")
    write_land(folder)
    write_sea(folder)
    steps = run_in_desktop("tests.desktop.day", folder)

    def step(name):
        assert "error" not in steps[name], steps[name]["error"]
        return steps[name]

    return step


def test_the_plugin_runs_from_the_installed_zip_without_a_python_error(seen, folder):
    assert Path(seen("plugin")).is_relative_to(folder / "qgis")
    assert seen("uncaught") == []


def test_the_desktop_asks_nothing_of_the_network(seen):
    assert seen("requests") == []


def test_the_training_layer_opens_coloured_and_ready_to_draw(seen):
    assert seen("draw")["ready"]
    assert COLOURS.items() <= seen("draw")["legend"].items()


def test_unsaved_polygons_give_a_styled_map(seen):
    assert seen("train")["saved_polygons"] == 0
    assert seen("train")["layers"] == [{"name": "Classified map", **MAP}]
    assert seen("train")["results"]["OVERALL_ACCURACY"] > 0.95


def test_the_window_stays_alive_while_training_moves_the_bar(seen):
    progress = seen("train")["progress"]
    assert progress == sorted(progress) and len(progress) > 15 and progress[-1] == 100
    assert any(0 < percent < 100 for percent in seen("train")["progress_at_ticks"])


def test_a_new_map_opens_over_the_earlier_and_under_the_active_training_layer(seen):
    assert seen("retrain")["order"] == ["drawn", "again", "Classified map", "may"]
    assert seen("retrain")["active"] == "drawn"


def test_retraining_into_an_open_file_shows_the_new_map_with_its_legend(seen):
    assert seen("retrain")["before"] == "water"
    assert (seen("retrain")["added"], seen("retrain")["after"]) == (0, ["bay", "forest"])


def test_a_report_is_written_and_its_layout_stays_in_the_project(seen, folder):
    assert seen("report")["layouts"] == ["Bay", "Bay 2"]
    assert "water 12.02 33.4%" in pdfs.text_of(folder / "bay.pdf")
    for name in ("bay.pdf", "edited.pdf", "chained.pdf"):
        assert min(pdfs.shares_of(folder / name, COLOURS.values())) > 0.02, name


def test_a_batch_names_and_styles_each_map(seen):
    layers = {layer.pop("name"): layer for layer in seen("batch")["layers"]}
    assert layers.pop("july_confidence")["renderer"] == "singlebandpseudocolor"
    pattern = "Classified map of {}" if seen("batch")["temporary"] else "{}_map"
    names = ("may_map", pattern.format("june"), pattern.format("july"))
    assert layers == dict.fromkeys(names, MAP)


def test_a_batch_skips_the_outputs_whose_cells_are_empty(seen, folder):
    assert seen("batch_training")["layers"] == []
    assert (folder / "batch.qsvm").is_file()


def test_the_land_cover_model_keeps_the_legend(seen):
    assert seen("land_cover_model") == [{"name": "Land cover", **MAP}]


def test_the_chlorophyll_model_opens_its_map_on_top_with_the_ramp(seen):
    estimate, lower, applicability = seen("chlorophyll_model")
    assert estimate["name"] == "Chlorophyll"
    assert tuple(estimate["legend"].values()) == CHLOROPHYLL
    assert lower["legend"] == estimate["legend"]
    assert "Unlike the training data" in applicability["legend"]


def test_outputs_chain_in_a_model_and_open_styled(seen):
    layers = seen("own_model")["layers"]
    assert seen("own_model")["accuracy"] > 0.95
    for name in ("extractspectra", "classifyraster", "predictfeatures", "createvalidationpoints"):
        assert COLOURS.items() <= layers[name]["legend"].items(), name


def test_comparing_methods_opens_a_table_of_both_and_their_peers(seen):
    assert seen("compare") == [4]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("fail", "INPUT is “Raster to train on and map”."),
        ("cancel", "Cancelled. Nothing was written."),
    ],
)
def test_a_run_that_stops_says_why_plainly_and_opens_nothing(seen, step, message):
    log = seen(step)["log"]
    assert message in log
    assert "Traceback" not in log and "not correctly generated" not in log
    assert seen(step)["layers"] == 0


def test_every_dialog_fits_a_laptop(seen):
    sizes = seen("every_dialog")
    assert {"trainclassifier", "landcovermap", "chlorophyllmap"} <= set(sizes)
    assert all(width <= 1366 and height <= 700 for width, height in sizes.values())
