"""The parts of a scene around sampled pixels, for whatever depends on a pixel's neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.diffusion import EDGE_REACH, guide_axes
from qsvm_qgis.core.lanes import combined
from qsvm_qgis.core.model.features import Features
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.groups import equal_rows
from qsvm_qgis.core.training.samples import Samples, spread
from qsvm_qgis.core.training.tasks.growing import NOWHERE, REACH, Grown, grow
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_CELL = 128  # pixels a side. The samples in one cell are read together, and share their halo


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
        return (rows - window.y) * window.width + columns - window.x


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


def grown_around(
    scenes: Sequence[SceneBands], samples: Samples, each: int, seed: int, progress: Progress
) -> Grown:
    """Similar pixels around the samples: up to `each` a class, spread over its groups."""
    features, pixels = Features.fitted(samples.spectra), np.asarray(samples.pixels)
    axes = guide_axes(features.points(samples.spectra)) * features.gain
    readers, clusters = [SceneReader(scene, progress) for scene in scenes], clusters_of(samples)
    rng, parts = np.random.default_rng(seed), []

    def chosen(rows: np.ndarray) -> np.ndarray:
        """A mask of the pixels to keep, given the sample that each grew from."""
        return spread(samples.target[rows], samples.groups[rows], rng.permutation(len(rows)), each)

    for done, cluster in enumerate(clusters):
        progress.update(done / len(clusters))
        # Samples of other clusters compete for the same pixels, from up to twice the reach.
        chip = readers[cluster.scene].read(cluster.window, 2 * REACH + EDGE_REACH)
        corner = np.array([cluster.scene, chip.window.y, chip.window.x])
        offsets = pixels - corner
        near = np.flatnonzero(((offsets >= 0) & (offsets < (1, *chip.valid.shape))).all(axis=1))
        starts = Cluster(cluster.scene, near, pixels[near, 1:]).indices_in(chip.window)
        source = grow(combined(axes, chip.values), chip.valid, starts)
        found = np.flatnonzero((source != NOWHERE) & np.isin(near[source], cluster.rows))
        found = found[chosen(near[source[found]])]
        row, column = np.divmod(found, chip.window.width)
        places = corner + np.column_stack([np.zeros_like(row), row, column])
        parts.append((chip.values[:, row, column].T, places, near[source[found]]))
    spectra, places, rows = map(np.concatenate, zip(*parts, strict=True))
    kept = chosen(rows)
    return Grown(spectra[kept], places[kept], pixels[rows[kept]])
