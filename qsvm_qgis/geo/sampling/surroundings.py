"""The parts of a scene around sampled pixels, for whatever depends on a pixel's neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.groups import equal_rows
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_CELL = 128  # pixels a side: near samples share a halo, and far ones no empty space between them


@dataclass(frozen=True)
class Cluster:
    """The samples of one cell: `rows` among all of them, and their `pixels` (n, 2), row first."""

    scene: int
    rows: np.ndarray
    pixels: np.ndarray

    @property
    def window(self) -> Window:
        (top, left), (bottom, right) = self.pixels.min(axis=0), self.pixels.max(axis=0) + 1
        return Window(int(left), int(top), int(right - left), int(bottom - top))

    def __getitem__(self, kept: np.ndarray) -> "Cluster":
        return Cluster(self.scene, self.rows[kept], self.pixels[kept])

    def indices_in(self, window: Window) -> np.ndarray:
        """Where the pixels are among those of `window`, row by row."""
        rows, columns = self.pixels.T
        return np.asarray((rows - window.y) * window.width + columns - window.x)


def clusters_of(samples: Samples) -> list[Cluster]:
    """In the order of the files. The samples must come from scenes."""
    pixels = np.asarray(samples.pixels)
    members = equal_rows(pixels // (1, _CELL, _CELL))
    return [Cluster(int(pixels[rows[0], 0]), rows, pixels[rows, 1:]) for rows in members]


def spectra_at(scenes: Sequence[SceneBands], samples: Samples, progress: Progress) -> np.ndarray:
    """(n, planes): the values that a map of each scene would read at the samples."""
    readers, clusters = [SceneReader(scene, progress) for scene in scenes], clusters_of(samples)
    for index, reader in enumerate(readers):
        if reader.texture:
            reader.texture.load([one.window for one in clusters if one.scene == index], progress)
            progress = progress.quiet()
    spectra = np.empty((len(samples), scenes[0].planes), np.float32)
    for done, cluster in enumerate(clusters):
        progress.update(done / len(clusters))
        chip = readers[cluster.scene].read(cluster.window)
        values = chip.values.reshape(len(chip.values), -1)
        spectra[cluster.rows] = values[:, cluster.indices_in(chip.window)].T
    return spectra
