"""The network beside the makers' in PyTorch, and a 100 Mpx orthophoto beside Orfeo ToolBox."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from osgeo import gdal

from benchmarks import data
from benchmarks.aerial import known_scene
from benchmarks.densetruth import FIELD
from benchmarks.measure import WORK, Timing, command, qsvm, seconds, table
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture import weights
from qsvm_qgis.core.texture.network import PATCH, loaded_network
from qsvm_qgis.core.threads import thread_count, thread_map

TORCH = WORK.parent / "torch" / "bin" / "python"
TILE, SIDE = 24 * PATCH, 10_000


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    if TORCH.exists():
        beside_pytorch()
    else:
        print("PyTorch is not installed: make torch")
    table(["100 Mpx, file to file", "Seconds", "Peak MB"], large_orthophotos())


def our_tokens(image: np.ndarray) -> np.ndarray:
    """For an image (rows, columns, 3) from 0 to 1."""
    rows, columns = (side // PATCH for side in image.shape[:2])
    patches = image.reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2)
    return loaded_network().tokens(patches, np.ones((rows, columns), bool))


def makers_tokens(images: np.ndarray, folder: Path) -> tuple[np.ndarray, float]:
    """And the seconds that they took, on all cores."""
    source, target = folder / "images.npy", folder / "tokens.npy"
    np.save(source, images)
    script = Path(__file__).with_name("peer_network.py")
    arguments = [TORCH, "-I", script, weights.location(), source, target, str(thread_count())]
    printed = subprocess.check_output(arguments, text=True)
    return np.load(target), float(printed)


def likeness(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The cosine between each pair of tokens."""
    lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
    return np.sum(ours * theirs, axis=-1) / lengths


def beside_pytorch() -> None:
    scenes = [gdal.Open(str(path)) for path in sorted(data.path("aerial").glob("*/scene.tif"))]
    corners = [(0, 0), (0, 170), (170, 0), (170, 170)]
    tiles = [scene.ReadAsArray(x, y, TILE, TILE) for scene in scenes for x, y in corners]
    images = (np.moveaxis(tiles, 1, -1) / 255).astype(np.float32)
    theirs, their_seconds = min(
        (makers_tokens(images, WORK) for _ in range(2)), key=lambda run: run[1]
    )
    cosines = likeness(np.array(thread_map(our_tokens, images, Progress())), theirs)
    our_seconds = seconds(lambda: thread_map(our_tokens, images, Progress()))
    table(
        [f"{len(images)} tiles", "µs a pixel", "Times ours"],
        (
            [name, f"{1e6 * taken / images[..., 0].size:.2f}", f"{taken / our_seconds:.1f}"]
            for name, taken in (("QSVM", our_seconds), ("PyTorch", their_seconds))
        ),
    )
    print(f"The tokens' cosine is {cosines.mean():.3f}, and {cosines.min():.3f} at worst.\n")


def large_orthophotos() -> Iterator[list[str]]:
    for name in ("swiss_drone", "weedmap"):
        small = known_scene(name)
        scene = data.noisy_scene(f"{name}_100mpx", f"aerial/{name}/scene.tif", (SIDE, SIDE))
        samples = small.write_patches(WORK / "patches.gpkg", small.drawn(5, 0))
        given, path = {"INPUT": scene, "SAMPLES": samples, "FIELD": FIELD}, WORK / "aerial.qsvm"
        timing = qsvm("trainclassifier", **given, OUTPUT_MODEL=path, OUTPUT=WORK / "map.tif")
        cell = load_model(path).texture.scales[0].cell
        yield _row(f"{name}: Train classifier, with cells of {cell} pixels", timing)
        timing = qsvm("trainclassifier", **given, TEXTURE="off", OUTPUT=WORK / "map.tif")
        yield _row(f"{name}: Train classifier, TEXTURE=off", timing)
        if name == "swiss_drone" and shutil.which("otbcli_ImageClassifier"):
            yield _row(f"{name}: Orfeo ToolBox's forest, mapping alone", _orfeo(scene, samples))
        scene.unlink()  # 600 MB


def _row(name: str, timing: Timing) -> list[str]:
    return [name, f"{timing.seconds:.0f}", f"{timing.megabytes:.0f}"]


def _orfeo(scene: Path, samples: Path) -> Timing:
    plain, model = {"PATH": os.defpath, "HOME": str(WORK)}, WORK / "otb_aerial.txt"
    train = ["-io.il", scene, "-io.vd", samples, "-sample.vfn", FIELD, "-io.out", model]
    command(["otbcli_TrainImagesClassifier", *train, "-classifier", "rf"], plain)
    apply = ["-in", scene, "-model", model, "-out", WORK / "otb.tif", "uint8"]
    return command(["otbcli_ImageClassifier", *apply], plain)
