"""The README and the docs say what the product does: their commands run, and their links lead."""

import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from examples import farmland, lake
from examples.ocean import simulate
from tests.helpers import covers, downloads
from tests.helpers.files import ROOT, read_raster, write_features, write_raster

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
# `make installcheck` runs the commands of this page, which need the network.
INSTALLING = ROOT / "docs" / "install.md"


def blocks(page, language=""):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [code for kind, code in found if kind == language]


def commands(page):
    lines = "".join(blocks(page)).replace("\\\n", " ").splitlines()
    return [shlex.split(line) for line in lines if line.startswith("qgis_process")]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A folder with a small file under each name that the pages use."""
    folder = tmp_path_factory.mktemp("examples")
    values = covers.counts()
    for name in ("scene.tif", "next_scene.tif"):
        write_raster(folder / name, values, names=covers.NAMES)
    for name, band in zip(covers.NAMES, values, strict=True):
        write_raster(folder / f"{name}.tif", band)
    write_features(folder / "polygons.gpkg", covers.SHAPES, **{"class": covers.LABELS})
    write_features(folder / "fixes.gpkg", covers.SHAPES[:1], **{"class": ["water"]})
    simulate(folder)
    farmland.simulate(folder)
    lake.simulate(folder)
    (product := folder / "download").mkdir()
    downloads.write_sentinel_2(product)
    shutil.make_archive(
        folder / "sentinel2_download", "zip", product, next(product.glob("*.SAFE")).name
    )
    return folder


def label(points):
    """Stands in for the analyst, by the scene's known stripes."""
    from qgis.core import QgsVectorLayer

    from tests.helpers.files import PIXEL, WEST

    layer = QgsVectorLayer(str(points))
    field = layer.fields().lookupField("reference")
    truth = {
        point.id(): {field: str(1 + int((point.geometry().asPoint().x() - WEST) / PIXEL) // 20)}
        for point in layer.getFeatures()
    }
    assert layer.dataProvider().changeAttributeValues(truth)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page != INSTALLING],
    ids=lambda page: page.stem,
)
def test_the_commands_run(page, examples, plugin_environment, qgis_app, tmp_path):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    for command in commands(page):
        if "qsvm:assessaccuracy" in command:
            label(tmp_path / "points.gpkg")
        done = subprocess.run(
            command, env=plugin_environment, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        named = [value for word in command if "." in (value := word.partition("=")[2])]
        assert all((tmp_path / name).exists() for name in named)


def test_the_python_examples_run_without_qgis(examples, tmp_path):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    script = f"import sys\nsys.modules['qgis'] = None\nsys.path.insert(0, {str(ROOT)!r})\n"
    script += "".join(code for page in PAGES for code in blocks(page, "python"))
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "OVERALL_ACCURACY" in printed and "MAE_FACTOR" in printed
    assert np.array_equal(read_raster(tmp_path / "next_cover.tif"), covers.TRUTH)


def test_every_page_with_a_command_has_it_run():
    typed = [page for page in PAGES if "\nqgis_process run" in page.read_text(encoding="utf-8")]
    assert typed and all(map(commands, typed))


def test_every_make_target_exists():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = set(re.findall(r"(?:^|`)make ([a-z]+)", text, re.M))
    assert (
        {"demo", "test"}
        <= named
        <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M))
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert page == README or page.relative_to(ROOT).as_posix() in README.read_text(encoding="utf-8")
    for path, anchor in re.findall(
        r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_source_files_that_are_named_exist():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = set(re.findall(r"`(\w+/[\w/]*(?:\.py|/)|\w+/)`", text)) - {"build/", "build/demo/data/"}
    missing = [
        name
        for name in named
        if not any((top / name).exists() for top in (ROOT, ROOT / "qsvm_qgis"))
    ]
    assert "jobs/train.py" in named and not missing


def test_every_picture_is_shown():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert all(f"images/{path.name})" in text for path in (ROOT / "docs" / "images").iterdir())


def test_the_manual_stays_short():
    words = {page: len(page.read_bytes().split()) for page in PAGES if page.stem != "algorithms"}
    assert sum(count for page, count in words.items() if page.parent.name == "docs") <= 10_000
    assert sum(words.values()) <= 24_000


def test_the_reference_is_up_to_date(qgis_app):
    from tools.reference import PAGE, reference

    assert PAGE.read_text(encoding="utf-8") == reference(), "run `make reference`"
