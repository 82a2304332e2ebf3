"""`make screenshots`: follows the tutorials in the real desktop, and writes docs/images/."""

import os
import shutil
import sys

from PIL import Image, ImageOps
from PIL.Image import Dither, Quantize

from examples import farmland, lake, north_carolina, ocean, village
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.weights import is_installed
from qsvm_qgis.dependencies.network import fetch_network
from tests.desktop.launch import run_in_desktop
from tools.package import ROOT

IMAGES = ROOT / "docs" / "images"
_WIDEST_PAGE = 1000  # pixels: a wider picture is of QGIS's window
_FILM_SCALE = 0.75  # about the width of a README on GitHub, and the text stays legible
_FILM_COLOURS = 64  # enough for the scene; each more makes the file larger


def _landsat(folder):
    north_carolina.fetch(folder, ROOT / "build" / "downloads")


def _waters(folder):
    lake.simulate(folder)
    ocean.simulate(folder)


# Each tutorial's module of steps, and what writes its data.
TUTORIALS = {
    "first_map_steps": _landsat,
    "orthophoto_steps": village.simulate,
    "crops_steps": farmland.simulate,
    "lake_steps": _waters,
}


def main(names):
    os.environ.setdefault("QSVM_NETWORK", str(ROOT / "build" / "network"))
    if not is_installed():
        fetch_network(None, Progress())
    for name in names:
        folder = ROOT / "build" / "screenshots" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        TUTORIALS[name](folder)
        seen = run_in_desktop(f"tools.{name}", folder, patience=400)
        errors = [
            step["error"] for step in seen.values() if isinstance(step, dict) and "error" in step
        ]
        if errors := errors + seen["uncaught"]:
            sys.exit("\n".join(map(str, errors)))
        for source in sorted(folder.glob("*.png")):
            _save_picture(source)
        if frames := sorted(folder.glob("frames/*.png")):
            _save_film(frames, IMAGES / "live-panel.gif")


def _read(path):
    with Image.open(path) as picture:
        return picture.convert("RGB")


def _save_picture(source):
    full = _read(source)
    # In 256 colours, an octree keeps a map's hues, and a median cut a page's pale tints.
    is_window = full.width > _WIDEST_PAGE
    small = full.quantize(method=Quantize.FASTOCTREE if is_window else Quantize.MEDIANCUT)
    small.save(IMAGES / source.name, optimize=True)
    print((IMAGES / source.name).relative_to(ROOT))


def _save_film(sources, target):
    """A frame's name ends in its milliseconds. With one palette, only what changes is stored."""
    frames = [ImageOps.scale(_read(source), _FILM_SCALE) for source in sources]
    both = Image.new("RGB", (frames[0].width, 2 * frames[0].height))
    both.paste(frames[0])
    both.paste(frames[-1], (0, frames[0].height))
    palette = both.quantize(_FILM_COLOURS, Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Dither.NONE) for frame in frames)
    durations = [int(source.stem.partition("-")[2]) for source in sources]
    first.save(target, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)
    print(target.relative_to(ROOT))


if __name__ == "__main__":
    main(sys.argv[1:] or TUTORIALS)
