"""The real data, and large scenes made from it with noise, so that no pixel repeats."""

import csv
import os
from pathlib import Path

import numpy as np
from osgeo import gdal

from benchmarks.measure import WORK

gdal.UseExceptions()
DATA = Path(os.environ.get("QSVM_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
STATLOG_TRAINING_ROWS = 4435
SEABAM_WAVELENGTHS = (412, 443, 490, 510, 555)
_NOISE = 0.05  # of each band's standard deviation
_ROWS = 512


def path(name: str) -> Path:
    if not (DATA / name).exists():
        raise SystemExit(f"{DATA / name} is missing. Set QSVM_DATA to the folder of real data.")
    return DATA / name


def statlog() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Training spectra and labels, then test spectra and labels."""
    with path("statlog/statlog.csv").open() as file:
        rows = np.array(list(csv.reader(file))[1:])
    spectra, labels, cut = rows[:, :-1].astype(np.float32), rows[:, -1], STATLOG_TRAINING_ROWS
    return spectra[:cut], labels[:cut], spectra[cut:], labels[cut:]


def seabam() -> tuple[np.ndarray, np.ndarray]:
    rows = np.loadtxt(path("seabam/seabam.csv"), delimiter=",", skiprows=1)
    return rows[:, :-1], rows[:, -1]


def hyperlabelme(name: str) -> tuple[np.ndarray, np.ndarray]:
    rows = np.loadtxt(path(f"hyperlabelme/{name}.txt"), delimiter=",", skiprows=6)
    rows = rows[rows[:, 0] > 0]
    return rows[:, 1:], rows[:, 0].astype(int)


def noisy_scene(
    name: str,
    source: str,
    size: tuple[int, int] | None = None,
    gain: float = 1.0,
    bands: list[int] | None = None,
    options: tuple[str, ...] = ("TILED=YES",),
    cloudy: bool = False,
) -> Path:
    """UInt16 of `gain` times the source: at its own size, or repeated over (width, height).

    A repeated scene has no nodata, so that every pixel is work. It is kept for the next run.
    """
    target = WORK / f"{name}.tif"
    if target.exists():
        return target
    WORK.mkdir(parents=True, exist_ok=True)
    original = gdal.Open(str(path(source)))
    values = original.ReadAsArray(band_list=bands).astype(np.float32) * gain
    valid = np.all(values > 0, axis=0)
    spread = values[:, valid].std(axis=1)[:, None, None] * _NOISE
    transform = list(original.GetGeoTransform())
    if size:
        rows, columns = (np.flatnonzero(valid.any(axis=axis)) for axis in (1, 0))
        values, valid = (
            a[..., rows[0] : rows[-1], columns[0] : columns[-1]] for a in (values, valid)
        )
        # The first copy stays on its own ground, where Classify raster checks the model's fit.
        transform[0], transform[3] = gdal.ApplyGeoTransform(
            transform, int(columns[0]), int(rows[0])
        )
        values[:, ~valid] = values[:, valid][:, : np.sum(~valid)]
    width, height = size or valid.shape[::-1]
    rng, partial = np.random.default_rng(0), target.with_suffix(".part")
    driver = gdal.GetDriverByName("GTiff")
    with driver.Create(
        str(partial), width, height, len(values), gdal.GDT_UInt16, list(options)
    ) as scene:
        scene.SetGeoTransform(transform)
        scene.SetProjection(original.GetProjection())
        for number in range(1, len(values) + 1):
            scene.GetRasterBand(number).SetNoDataValue(0)
        for top in range(0, height, _ROWS):
            down, across = np.arange(top, min(top + _ROWS, height)), np.arange(width)
            block = values.take(down, axis=1, mode="wrap").take(across, axis=2, mode="wrap")
            if cloudy:  # from thin haze to thick cloud, over about a third of the scene
                cover = np.clip(np.outer(np.sin(down / 170), np.sin(across / 230)) * 2 - 0.4, 0, 1)
                block += cover * (values.max() - block)
            block += spread * rng.standard_normal(block.shape, np.float32)
            block = np.clip(block, 1, 65535).astype(np.uint16)
            scene.WriteArray(block if size else block * valid[down], 0, top)
            scene.FlushCache()
    return partial.rename(target)
