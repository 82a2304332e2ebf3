"""A whole job on real images, by real mouse and key events. One launch plays `job`."""

import math
import re
import shutil
from pathlib import Path

import pytest

from tests.desktop.launch import steps_seen
from tests.helpers.pdfs import text_of


@pytest.fixture(scope="module")
def seen(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("job")
    for name in ("scene.tif", "truth.tif"):
        shutil.copyfile(data / "aerial" / "flair_town" / name, folder / name)
    shutil.copyfile(data / "amazon_sentinel2" / "sen2.tif", folder / "amazon.tif")
    return steps_seen("tests.desktop.job", folder)


def test_no_step_raises_opens_a_box_or_goes_online(seen):
    assert seen("uncaught") == [] and seen("requests") == []


def test_a_dark_scene_opens_in_true_colour_and_has_other_composites(seen):
    found = seen("composites")
    bands = {name: numbers for name, (numbers, _) in found.items()}
    assert bands == {
        "before": [1, 2, 3],
        "opened": [4, 3, 2],
        "Infrared": [8, 4, 3],
        "Short-wave": [11, 8, 4],
    }
    assert [name for name, (_, brightness) in found.items() if brightness < 0.25] == ["before"]


def test_an_orthophoto_keeps_its_style_and_gets_a_map(seen):
    assert seen("draw")["styles"] == ["default"] and seen("draw")["classes"] >= 4
    assert seen("draw")["offers network"]


def test_a_stroke_is_as_wide_on_the_screen_as_the_brush(seen):
    found = seen("brush_and_erase")
    stroke = found["length"] * found["width"] + math.pi * found["width"] ** 2 / 4
    assert found["painted"] == pytest.approx([stroke] * 4, rel=0.1)


def test_paint_covers_another_class_and_the_eraser_cuts_and_both_are_undone(seen):
    found = seen("brush_and_erase")
    whole = found["painted"][-1]
    assert len(found["painted over"]) > 1 and sum(found["painted over"]) == pytest.approx(
        whole, 0.03
    )
    assert len(found["erased"]) == 2
    assert sum(found["erased"]) == pytest.approx(whole - found["width"] ** 2, rel=0.1)
    assert found["undone"] == found["painted"]


def test_a_correction_changes_its_own_pixels_without_retraining_and_outlasts_it(seen):
    found = seen("fix")
    assert found["area"] and found["beside"] == 0 and found["changed"] == found["codes"]
    assert found["undone"] and found["redone"] and found["kept"] and not found["retrained"]


def test_the_panel_fits_a_laptop_in_both_themes_with_a_dozen_controls_at_most(seen):
    for tab, (controls, is_whole, *size) in seen("fit").items():
        assert 6 <= controls <= 12 and is_whole and size == [1366, 768], tab


def test_a_project_that_is_saved_last_has_every_layer_beside_it(seen):
    found = seen("deliver")
    names = {"scene.tif", "town_map.tif"}
    names |= {f"town_{purpose}.gpkg" for purpose in ("training", "check", "corrections")}
    assert set(found["files"]) == {str(Path(found["folder"], name)) for name in names}
    assert found["legend"] == 5 and Path(found["folder"], "town_report.pdf").exists()


def test_one_click_brings_back_the_polygons_the_corrections_and_the_check(seen):
    figures = [seen(step)["accuracy"].partition(",")[0] for step in ("recover", "deliver")]
    assert figures[0] == figures[1]


def test_the_client_gets_the_map_of_the_preview_and_the_panels_accuracy(seen):
    found = seen("deliver")
    pdf = Path(found["pdf"])
    assert found["alike"] == 1 and not found["covers"]
    assert [path.name for path in pdf.parent.glob("town_map*.tif")] == ["town_map.tif"]
    checked, fixed = (
        int(re.match(r"Map accuracy (\d+)%, by 20 points", seen(step)["accuracy"])[1])
        for step in ("check", "deliver")
    )
    text = " ".join(text_of(pdf).split())
    assert fixed != checked and f"{fixed}" in text and "Corrections from 2 polygons" in text
