"""`predict` and `predict_proba` of default models on one core, beside CatBoost on the same samples.

The pixels are a real scene's, drawn at random, with noise so that none repeats.
"""

import json
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.compact import Split, scene_split, statlog_split, table_split
from benchmarks.measure import WORK, command, table
from qsvm_qgis.core import QSVC, QSVR

VALUES = 6_000_000  # pixels × bands in a case: a million pixels of six bands
LEAST_PIXELS, CHECKED, REPEATS = 100_000, 100_000, 7
NOISE = 0.05  # of each band's standard deviation
PEERS = WORK.parent / "peers"
WITHOUT_AVX512 = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",  # its Haswell kernels can crash on a larger cache
}


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    if not (PEERS / "catboost").exists():
        subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", PEERS], check=True)
        command([PEERS / "bin" / "python", "-m", "pip", "install", "--quiet", "catboost"])
        (PEERS / "catboost").touch()
    one_core = os.environ | {"QSVM_THREADS": "1"}
    subprocess.run([sys.executable, "-m", __name__], env=one_core, check=True)
    print("With NumPy and OpenBLAS held to AVX2:\n", flush=True)
    subprocess.run([sys.executable, "-m", __name__], env=one_core | WITHOUT_AVX512, check=True)


def _cases() -> Iterator[tuple[str, Split]]:
    landsat = scene_split("North Carolina", patches=30)
    yield "North Carolina, forest or not", landsat._replace(target=landsat.target == 5)
    yield "North Carolina", landsat
    yield "Slovenia", scene_split("Slovenia", patches=30)
    yield "Indian Pines, binned", scene_split("Indian Pines", patches=15, bands=12, classes=10)
    yield "Potsdam, binned", scene_split("Potsdam", patches=30, bands=8)
    centre = statlog_split(slice(16, 20))
    yield "Statlog's centre pixel, soil or not", centre._replace(target=_is_soil(centre.target))
    yield "Statlog's centre pixel", centre
    yield "Statlog's middle row", statlog_split(slice(12, 24))
    yield "Statlog", statlog_split(slice(None))
    yield "Indian Pines", scene_split("Indian Pines", patches=5)
    yield "Indian Pines, 30 patches", scene_split("Indian Pines", patches=30)
    yield "Potsdam", scene_split("Potsdam", patches=30)
    yield "Mato Grosso", table_split("Mato Grosso")
    yield "Slovenia's NDVI", scene_split("Slovenia's NDVI", patches=30)
    yield "AlphaEarth", table_split("AlphaEarth")
    embedded = table_split("AlphaEarth")
    others, first = embedded.spectra[:, 1:], embedded.spectra[:, 0].astype(float)
    yield "AlphaEarth's first band, regression", Split(others, first, None, others, first)
    spectra, chlorophyll = data.seabam()
    yield "SeaBAM, regression", Split(spectra, np.log(chlorophyll), None, spectra, chlorophyll)


def _is_soil(names: np.ndarray) -> np.ndarray:
    return np.char.find(names, "soil") >= 0


def _row(name: str, split: Split) -> list[str]:
    spectra, regression = split.spectra, split.target.dtype.kind == "f"
    target = split.target if regression else np.unique(split.target, return_inverse=True)[1]
    estimator = (QSVR if regression else QSVC)().fit(spectra, target, split.groups)
    rng, count = np.random.default_rng(0), max(VALUES // spectra.shape[1], LEAST_PIXELS)
    pixels = rng.choice(split.test_spectra, count)
    pixels = pixels + NOISE * spectra.std(axis=0) * rng.standard_normal(pixels.shape, np.float32)
    pixels = np.asfortranarray(pixels, np.float32)

    np.savez(WORK / "case.npz", spectra=spectra, target=target, pixels=pixels)
    peer = [PEERS / "bin" / "python", Path(__file__).with_name("peer_predict.py")]
    calls = [(estimator.predict, pixels), (estimator.predict, np.ascontiguousarray(pixels))]
    calls += [] if regression else [(estimator.predict_proba, pixels)]
    cells = []
    for call, theirs in zip(
        calls, json.loads(command([*peer, WORK / "case.npz"]).output), strict=True
    ):
        ours = min(timeit.repeat(partial(*call), "", time.process_time, REPEATS, 1))
        cells += [f"{ours / count * 1e9:.0f}", f"{theirs / ours:.2f}"]

    model, guesses = estimator.model_, estimator.predict(pixels[:CHECKED])
    if regression:
        exact = model.link.values(model.levels(pixels[:CHECKED]))
        cells += ["", "", f"within {np.abs(guesses - exact).max() / target.std():.3%} of σ"]
    else:
        cells += [f"{np.mean(guesses == model.scores(pixels[:CHECKED]).argmax(axis=0)):.3%} equal"]
    kernel = "centres" if model.about["hyperparameters"]["centres"] else "vectors"
    if kernel == "centres" and model.expansion.axes is not None:
        kernel += f", {len(model.expansion.axes)} axes"
    classes = "" if regression else target.max() + 1
    return [name, spectra.shape[1], classes, f"{model.expansion.size:,} {kernel}", *cells]


if __name__ == "__main__":
    names = ("`predict`", "Row-major", "`predict_proba`")
    calls = [cell for name in names for cell in (f"{name}, ns", "× CatBoost")]
    header = ["Case", "Bands", "Classes", "Kernel", *calls, "Against float64"]
    table(header, (_row(*case) for case in _cases()))
