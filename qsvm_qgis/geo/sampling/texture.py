"""Suiting texture to a scene, and to the size of the things that were sampled in it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from qsvm_qgis.core.cache import ArrayCache, Arrays
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.recipe import LEAST_CELLS, Composite, Scale, Texture, channels_of
from qsvm_qgis.core.threads import single_threaded_blas, thread_map
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.geo.raster.area import pixel_size
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.sample import sample, spread
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader
from qsvm_qgis.geo.raster.texture.planes import ScaleReader
from qsvm_qgis.geo.raster.texture.tokens import Lattice, Picture
from qsvm_qgis.geo.sampling.surroundings import clusters_of

# Pixels along a cell. The coarse scale, which costs little, is used with one of the other two.
_COARSE, _USUAL, _FINE = 28, 14, 7
_COARSE_PLANES, _PLANES = 16, 32  # more gain nothing
LEAST_SIDE = LEAST_CELLS * _COARSE  # pixels
_PERCENTILES = (0.5, 99.5)
_SAMPLED_TILES = 16  # about 9,000 tokens, for their principal components
_SAMPLES_PER_CLASS = 100  # they give a class's contrast to about a tenth
# Contrasts, in standard deviations of the samples. Above the first, a class is of small things.
_SMALL_THINGS = 0.5
# The variance of texture as a share of the bands', and the mean contrast that halves it.
_MOST_WEIGHT, _HALVING_CONTRAST = 0.2, 0.25
_FITS = ArrayCache(2**22)  # the panel asks again after every edit


def plan_texture(
    scenes: Sequence[SceneBands], samples: Samples, seed: int, progress: Progress
) -> tuple[int, float]:
    """`cell_and_weight` for samples of these `scenes`."""
    samples = samples.canonical()
    samples = samples.capped(samples.target, _SAMPLES_PER_CLASS, seed)
    readers = [SceneReader(scene, progress) for scene in scenes]
    around = np.empty(samples.spectra.shape)
    for cluster in clusters_of(samples):
        progress.check()
        reader = readers[cluster.scene]
        chip = reader.read(cluster.window, _COARSE // 2)
        for index, (row, column) in zip(cluster.rows, cluster.pixels.tolist(), strict=True):
            cell = reader.raster.grid.around(Window(column, row, 1, 1), _COARSE // 2)
            around[index] = chip.part(cell).spectra().mean(axis=1)
    return cell_and_weight(samples.spectra, around, samples.target)


def cell_and_weight(own: np.ndarray, around: np.ndarray, target: np.ndarray) -> tuple[int, float]:
    """The finer scale's cell in pixels, and `Classification.texture_weight`.

    `own` and `around` (n, bands) are each sample's spectrum, and the mean of its coarse cell.
    A class whose samples differ from their surroundings consists of small things. Their cells are
    mixed, so texture would draw a halo around them: it needs a finer scale, and less weight.
    """
    deviations = own.std(axis=0)
    steps = (own - around) / np.where(deviations > 0, deviations, np.inf)
    means = np.array([steps[target == index].mean(axis=0) for index in np.unique(target)])
    contrasts = np.sqrt(np.mean(means**2, axis=1))
    weight = _MOST_WEIGHT / (1 + (contrasts.mean() / _HALVING_CONTRAST) ** 2)
    return (_FINE if contrasts.max() > _SMALL_THINGS else _USUAL), float(f"{weight:.2g}")


def fit_texture(scene: SceneBands, bands: Sequence[Band], cell: int, progress: Progress) -> Texture:
    """It depends on the scene alone, and not on its mask. `bands` are those of `scene.numbers`."""
    channels = channels_of(bands)
    reader = SceneReader(SceneBands(scene.source, scene.numbers), progress)
    key = (scene.source, reader.raster.version, scene.numbers, channels)

    def stretch() -> Arrays:
        return tuple(np.percentile(sample(reader, progress)[list(channels)], _PERCENTILES, axis=1))

    low, high = (tuple(ends.tolist()) for ends in _FITS.get(key, stretch))
    composite = Composite(channels, low, high)
    picture = Picture(replace(scene.source, step=1), scene.numbers, composite)

    def scale(cell: int, planes: int, part: Progress) -> Scale:
        [found] = _FITS.get(
            (key, cell), lambda: (_projection(reader, picture, cell, planes, part),)
        )
        return Scale(cell, found)

    coarse = scale(_COARSE, _COARSE_PLANES, progress.part(0, 0.5))
    fine = scale(cell, _PLANES, progress.part(0.5, 1))
    return Texture(composite, (fine, coarse), pixel_size(picture.grid))


def _projection(
    reader: SceneReader, picture: Picture, cell: int, planes: int, progress: Progress
) -> np.ndarray:
    """(features, planes): principal components, which give planes of a total variance of 1."""
    lattice, tiles = Lattice(picture, cell), []
    for chip in islice(spread(reader, progress), _SAMPLED_TILES):
        rows, columns = np.nonzero(chip.valid)
        x, y = chip.window.x + columns[len(rows) // 2], chip.window.y + rows[len(rows) // 2]
        tiles.append(lattice.tiles(Window(int(x) // cell, int(y) // cell, 1, 1))[0])
    tiles = list(dict.fromkeys(tiles))
    found = thread_map(lattice.tokens, tiles, progress)
    tokens = np.vstack([own for own, _ in found]).astype(float)
    tokens -= tokens.mean(axis=0)
    with single_threaded_blas():
        variances, directions = np.linalg.eigh(tokens.T @ tokens / len(tokens))
    projection = directions[:, ::-1][:, :planes] / (math.sqrt(variances[-planes:].sum()) or 1.0)
    # The network has seen these tiles, so their planes go into the cache that mapping reads.
    cached = ScaleReader(picture, Scale(cell, projection))
    for tile, known in zip(tiles, found, strict=True):
        cached.tile(tile, known)
    return projection
