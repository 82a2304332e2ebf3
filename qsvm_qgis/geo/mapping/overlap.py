"""The same ground in two scenes: small cells spread over one, and the other's pixels there."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.crs import refuse_unlinked
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.regrid import SAME_SIZE
from qsvm_qgis.geo.raster.sample import CELL, spread, thinned
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_AVERAGED_SIDE = 4  # of much finer pixels, 4 × 4 give nearly the mean of them all
_TRIES = 40  # for each cell that is wanted, so that a nearly empty reference costs little
_CELLS = 48  # to match two scenes by: most of a small scene, and a second's reading of a large one
_COMPARED_VALUES = 400_000  # of each scene. The gains are then sure to a thousandth


def same_ground(
    scene: SceneBands, reference: SceneBands, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """(n, bands) each: the two scenes' spectra at the same places, on the coarser one's pixels."""
    readers = [SceneReader(scene), SceneReader(reference)]
    grid, other = (reader.raster.grid for reader in readers)
    refuse_unlinked("INPUT", grid.crs, "REFERENCE", other.crs)
    region = grid.under(other)
    if region is None:
        raise InputError("INPUT and REFERENCE do not overlap. They must show the same ground.")
    ratio = grid.crop(region).magnification(other)
    if ratio * SAME_SIZE < 1:
        region = other.under(grid) or other.window
        return _paired(readers[1], region, thinned_for(scene, 1 / ratio), progress)[::-1]
    return _paired(readers[0], region, thinned_for(reference, ratio), progress)


def _paired(
    reader: SceneReader, region: Window, other: SceneReader, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    bands, share = len(other.numbers), min(CELL**2 * _CELLS, region.pixels)
    pairs = [np.empty((2, 0, bands), np.float32)]
    for chip in islice(spread(reader, progress, region), _TRIES * _CELLS):
        theirs = other.on_grid(reader.raster.grid.crop(chip.window))
        count = math.ceil(_COMPARED_VALUES / bands * chip.window.pixels / share)
        rows, columns = thinned(chip.valid & ~np.isnan(theirs[0]), count).T
        if len(rows):
            pairs.append(np.stack([values[:, rows, columns].T for values in (chip.values, theirs)]))
        progress.update(len(pairs) / _CELLS)
        if len(pairs) > _CELLS:
            break
    own, others = np.concatenate(pairs, axis=1)
    return own, others


def thinned_for(scene: SceneBands, ratio: float) -> SceneReader:
    """Reads only as many pixels as it takes to fill others that are `ratio` times as wide."""
    step = max(int(ratio / _AVERAGED_SIDE), 1)
    return SceneReader(replace(scene, source=replace(scene.source, step=step)))
