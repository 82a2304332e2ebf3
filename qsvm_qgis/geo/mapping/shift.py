"""Noticing that a scene is brighter or darker than the one that trained the model.

A model keeps a few hundred pixels of its training scene. Where a later scene shows the same
ground, a change of cover moves some of them, each its own way. A change of sun, haze or
calibration moves them all along one line in each band.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from qsvm_qgis.core.model.landmarks import Landmarks
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.radiometry import LEAST_PIXELS, MOST_MISFIT, fit_radiometry
from qsvm_qgis.geo.mapping.overlap import thinned_for
from qsvm_qgis.geo.raster.crs import are_linked
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.regrid import SAME_SIZE
from qsvm_qgis.geo.raster.sample import CELL, spread, thinned
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_CELLS = 12  # enough that some escape the cloud, and read in a blink
_LANDMARKS = 600  # they give a gain to about 1%
_LEAST_SHARE = 0.35  # of the ground must follow the line. Less may be one cover that has changed
_EQUAL_SHARE = 0.25  # of that ground: noise alone makes up to so much fit better unshifted
_WIDEST_GAIN = 2.0  # sun and haze do less. More is a change of cover, or units for the range check
_NOTABLE_SHIFT = 0.15  # in the training data's standard deviations: it moves a class's edge
_NOTABLE_SHARE = 0.02  # of the unchanged pixels in another class


def with_landmarks(
    model: Model, source: RasterSource, mask: Mask | None, progress: Progress
) -> Model:
    """The model, with pixels of its training scene: only those that the mask keeps."""
    reader = SceneReader(SceneBands(source, tuple(band.number for band in model.bands), mask))
    grid = reader.raster.grid
    found = list(islice(spread(reader, progress), _CELLS))
    if not found:
        return model
    pixels, spectra = [], []
    for chip in found:
        rows, columns = thinned(chip.valid, _LANDMARKS // len(found)).T
        pixels.append(np.column_stack([columns + chip.window.x, rows + chip.window.y]))
        spectra.append(chip.values[:, rows, columns].T.astype(float))
    west, a, b, north, c, d = grid.transform
    transform = (west, a, b, north, c, d)
    landmarks = Landmarks(grid.crs, transform, np.vstack(pixels), np.vstack(spectra))
    return replace(model, landmarks=landmarks)


def shift_remark(scene: SceneBands, model: Model, progress: Progress) -> str:
    """What to tell the user about a shift; nothing if there is none, or no way to know."""
    if model.landmarks is None:
        return ""
    now = _seen_again(scene, model.landmarks, progress)
    seen = ~np.isnan(now).any(axis=1)
    if seen.sum() < LEAST_PIXELS:
        return ""
    now, then = now[seen], model.landmarks.spectra[seen]
    fit = fit_radiometry(now, then)
    is_one_line = fit.share >= _LEAST_SHARE and fit.misfit <= MOST_MISFIT
    is_plausible = np.abs(np.log(np.median(fit.gain))) <= np.log(_WIDEST_GAIN)
    # If much of the ground is just as it was, then what moved was the cover.
    if not (is_one_line and is_plausible) or fit.equal_share >= _EQUAL_SHARE * fit.share:
        return ""
    now = now[fit.unchanged]
    matched = fit.applied(now)
    shift = np.sqrt(np.mean((model.features.points(now) - model.features.points(matched)) ** 2))
    moved = np.mean(model.scores(now).argmax(axis=0) != model.scores(matched).argmax(axis=0))
    if shift < _NOTABLE_SHIFT and moved < _NOTABLE_SHARE:
        return ""
    gains = 1 / fit.gain
    return (
        "This scene's radiometry differs from the training scene's: on unchanged ground its bands "
        f"have gains of {gains.min():.2f} to {gains.max():.2f}, and offsets. That gives about "
        f"{moved:.0%} of such pixels another class. Run Match scene (qsvm:matchscene) with the "
        "training scene as REFERENCE, and map its result."
    )


def _seen_again(scene: SceneBands, landmarks: Landmarks, progress: Progress) -> np.ndarray:
    """(n, bands): the scene's spectra at the landmarks, NaN where it has none to compare."""
    spectra = np.full(landmarks.spectra.shape, np.nan)
    grid, trained = Raster(scene.source).grid, Grid(1, 1, landmarks.transform, landmarks.crs)
    if not len(spectra) or not are_linked(grid.crs, trained.crs):
        return spectra
    corners = landmarks.pixels // CELL * CELL
    windows = [Window(int(x), int(y), CELL, CELL) for x, y in np.unique(corners, axis=0)]
    ratio = trained.crop(windows[0]).magnification(grid)
    if ratio * SAME_SIZE < 1:  # coarser pixels have less contrast, which is no shift
        return spectra
    reader = thinned_for(scene, ratio)
    for window in windows:
        progress.check()
        inside = (corners == window[:2]).all(axis=1)
        columns, rows = (landmarks.pixels[inside] - window[:2]).T
        spectra[inside] = reader.on_grid(trained.crop(window))[:, rows, columns].T
    return spectra
