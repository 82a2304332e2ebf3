"""`predict` on arrays, beside scikit-learn and scikit-learn-intelex at the same C and γ.

Spectra are Statlog's, with noise: its centre pixel, three pixels, all nine, and 200 bands
interpolated from those 36.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.measure import WORK, command, seconds, table
from qsvm_qgis.core import QSVC, QSVR

PIXELS, CHECKED = 1_000_000, 200_000
PEERS = WORK.parent / "peers"
WITHOUT_AVX512 = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",  # its Haswell kernels can crash on a larger cache
}


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    if not (PEERS / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        install = [PEERS / "bin" / "pip", "install", "--quiet", "scikit-learn-intelex", "packaging"]
        command(install)
        (PEERS / "ready").touch()
    _print_table()
    print("With NumPy and OpenBLAS held to AVX2 (scikit-learn-intelex is not):\n", flush=True)
    subprocess.run([sys.executable, "-m", __name__], env=os.environ | WITHOUT_AVX512, check=True)


def _print_table() -> None:
    header = ["Case", "Support vectors", "ns a pixel", "× scikit-learn", "× intelex"]
    table([*header, "Against float64"], (_row(*case) for case in _cases()))


def _cases() -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    spectra, names, others, _ = data.statlog()
    labels = np.unique(names, return_inverse=True)[1]
    rng = np.random.default_rng(0)

    def noisy(values: np.ndarray) -> np.ndarray:
        return values + rng.standard_normal(values.shape, np.float32) * 0.05 * values.std(axis=0)

    spread = [np.interp(np.linspace(0, 35, 200), range(36), row) for row in np.eye(36)]
    mixes = {4: np.eye(36)[:, 16:20], 12: np.eye(36)[:, 12:24], 36: np.eye(36), 200: spread}
    for bands, mix in mixes.items():
        mix = np.array(mix, np.float32)
        pixels = noisy((others @ mix)[rng.integers(len(others), size=PIXELS)])
        yield f"{bands} bands, 6 classes", noisy(spectra @ mix), labels, pixels
        if bands == 12:
            yield "12 bands, 2 classes", noisy(spectra @ mix), labels % 2, pixels
            yield (
                "12 bands, regression",
                noisy(spectra @ mix)[::3],
                spectra[::3, 1].astype(float),
                pixels,
            )


def _row(name: str, spectra: np.ndarray, target: np.ndarray, pixels: np.ndarray) -> list[str]:
    regression = target.dtype.kind == "f"
    estimator = (QSVR if regression else QSVC)(validate=False).fit(spectra, target)
    ours = seconds(lambda: estimator.predict(pixels)) / len(pixels)
    model, guess = estimator.model_, estimator.predict(pixels)[:CHECKED]
    if regression:
        exact = model.link.values(model.levels(pixels[:CHECKED]))
        agreement = f"within {np.abs(guess / exact - 1).max():.4%}"
        target = (target - target.mean()) / target.std()
    else:
        agreement = f"{np.mean(guess == model.scores(pixels[:CHECKED]).argmax(axis=0)):.4%} equal"
    case = WORK / "case.npz"
    np.savez(
        case,
        points=model.features.points(spectra).astype(np.float32),
        pixels=model.features.points(pixels[:CHECKED]).astype(np.float32),
        target=target,
        c=estimator.C_,
        gamma=estimator.gamma_,
        epsilon=model.about["hyperparameters"]["epsilon"],
    )
    script = Path(__file__).with_name("peer_predict.py")
    libraries = {"LD_LIBRARY_PATH": str(PEERS / "lib")}
    theirs = [
        float(command([sys.executable, script, "sklearn", case]).output),
        float(command([PEERS / "bin" / "python", script, "intelex", case], libraries).output),
    ]
    ratios = [f"{peer / ours:.1f}" for peer in theirs]
    return [name, f"{len(estimator.support_vectors_):,}", f"{ours * 1e9:.0f}", *ratios, agreement]


if __name__ == "__main__":
    _print_table()
