"""The same ground in two scenes: small cells spread over one, and the other's pixels there."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.crs import are_linked
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.sample import CELL, spread, thinned
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

SAME_SIZE = 1.5  # pixels within this factor of each other see about the same ground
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
    if not are_linked(grid.crs, other.crs):
        raise InputError(
            "INPUT and REFERENCE cannot be lined up: one has no CRS, or none that leads to the "
            "other's. Set it in the layer's properties."
        )
    region = grid.showing(other.bounds_in(grid.crs))
    if region is None:
        raise InputError("INPUT and REFERENCE do not overlap. They must show the same ground.")
    ratio = grid.crop(region).magnification(other)
    if ratio * SAME_SIZE < 1:
        region = other.showing(grid.bounds_in(other.crs)) or other.window
        return _paired(readers[1], region, Resampled(scene, 1 / ratio), progress)[::-1]
    return _paired(readers[0], region, Resampled(reference, ratio), progress)


def _paired(
    reader: SceneReader, region: Window, other: "Resampled", progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    share = min(CELL**2 * _CELLS, region.pixels)
    pairs = [np.empty((2, 0, other.bands), np.float32)]
    for patch in islice(spread(reader, progress, region), _TRIES * _CELLS):
        theirs = other.on(reader.raster.grid.crop(patch.window))
        count = math.ceil(_COMPARED_VALUES / other.bands * patch.window.pixels / share)
        rows, columns = thinned(patch.valid & ~np.isnan(theirs[0]), count).T
        if len(rows):
            pairs.append(
                np.stack([values[:, rows, columns].T for values in (patch.values, theirs)])
            )
        progress.update(len(pairs) / _CELLS)
        if len(pairs) > _CELLS:
            break
    own, others = np.concatenate(pairs, axis=1)
    return own, others


class Resampled:
    """A scene on cells of another grid, whose pixels are `ratio` times as wide as its own."""

    def __init__(self, scene: SceneBands, ratio: float) -> None:
        step = max(int(ratio / _AVERAGED_SIDE), 1)
        self._reader = SceneReader(replace(scene, source=replace(scene.source, step=step)))
        self._method = "average" if ratio > SAME_SIZE else "near"
        self.bands = len(scene.numbers)

    def on(self, cell: Grid) -> np.ndarray:
        """(bands, rows, columns), with NaN where the scene has no data."""
        grid = self._reader.raster.grid
        values = np.full((self.bands, cell.height, cell.width), np.nan, np.float32)
        turns = grid.turns
        if grid.crs == cell.crs:  # GDAL then need not parse them, which takes longer than the rest
            grid, cell = replace(grid, crs=""), replace(cell, crs="")
        for turned in map(grid.turned, turns):
            if window := turned.covering(cell.bounds_in(grid.crs)):
                patch = self._reader.read(window, halo=1)
                source = np.where(patch.valid, patch.values, np.float32(np.nan))
                gdal.Warp(
                    cell.dataset(values),
                    turned.crop(patch.window).dataset(source),
                    srcNodata=np.nan,
                    resampleAlg=self._method,
                )
        return values
