"""Stops a classifier on a scene that it plainly does not fit, such as one of another season.

A model keeps a few hundred pixels of its training scene. Where a later scene shows the same
ground, real change gives a few of them another class, and a model that does not fit changes many.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.landmarks import Landmarks
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.overlap import thinned_for
from qsvm_qgis.geo.raster.crs import are_linked
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.regrid import SAME_SIZE
from qsvm_qgis.geo.raster.sample import CELL, spread, thinned
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_CELLS = 40  # so that no one clearing or cloud holds many of the pixels
_LANDMARKS = 600  # they give a share to about 2%
_LEAST_PIXELS = 50  # fewer give it only to 7%
_NOTABLE_SHARE = 0.1  # of the ground with another class: above it, the log warns
_MISFIT_SHARE = 0.3  # above it the run stops, since real change is seldom so large
# Real change leaves most spectra as they were. If the median pixel has moved this far, in standard
# deviations of the training data, the run stops at `_NOTABLE_SHARE` already.
_FAR = 0.75
_ADVICE = (
    "For another season or year, give this scene and the earlier map to Update map "
    "(qsvm:updatemap). If it is only brighter or darker, run Match scene (qsvm:matchscene) with "
    "the training scene as REFERENCE, and map its result. If its bands are in another order, give "
    "BAND_ORDER."
)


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
    valid = sum(int(chip.valid.sum()) for chip in found)
    for chip in found:
        rows, columns = thinned(chip.valid, _LANDMARKS * int(chip.valid.sum()) // valid).T
        pixels.append(np.column_stack([columns + chip.window.x, rows + chip.window.y]))
        spectra.append(chip.values[:, rows, columns].T.astype(float))
    west, a, b, north, c, d = grid.transform
    transform = (west, a, b, north, c, d)
    landmarks = Landmarks(grid.crs, transform, np.vstack(pixels), np.vstack(spectra))
    return replace(model, landmarks=landmarks)


def check_fit(scene: SceneBands, model: Model, progress: Progress) -> None:
    """Pixels unlike the training data, such as cloud, get no class and so do not count."""
    unchecked = "Whether the model fits this scene's season and light was not checked"
    if model.landmarks is None:
        progress.info(f"{unchecked}: the model keeps no pixels of one training scene.")
        return
    then = model.landmarks.spectra
    now = _seen_again(replace(scene, neighbourhood=None, texture=None), model.landmarks, progress)
    then, now = model.with_usual_texture(then), model.with_usual_texture(now)
    compared = ~np.isnan(now).any(axis=1)
    for spectra in (then, now):
        compared[compared] = model.domain.contains(model.features.points(spectra[compared]))
    if compared.sum() < _LEAST_PIXELS:
        progress.info(
            f"{unchecked}: it shows too little of the training scene's ground. Only pixels that "
            "are as fine as that scene's, and like the training data, can be compared."
        )
        return
    before, after = (model.scores(spectra[compared]).argmax(axis=0) for spectra in (then, now))
    share = np.average(before != after, weights=_areas(model.landmarks)[compared])
    found = f"{share:.0%} of the training scene's own ground gets another class"
    steps = model.features.points(now[compared]) - model.features.points(then[compared])
    has_moved = np.median(np.sqrt(np.mean(steps[:, : len(model.bands)] ** 2, axis=1))) > _FAR
    if share > (_NOTABLE_SHARE if has_moved else _MISFIT_SHARE):
        raise InputError(
            f"The model does not fit this scene: {found}. {_ADVICE} If that much has really "
            "changed, tick SKIP_RANGE_CHECK."
        )
    if share > _NOTABLE_SHARE:
        progress.warn(f"In this scene, {found}, which may not all be real change. {_ADVICE}")
    else:
        progress.info(f"In this scene, {found}.")


def _areas(landmarks: Landmarks) -> np.ndarray:
    """(n,): each landmark's area. Format 2 keeps as many of a partial cell as of a full one."""
    cells = np.unique(landmarks.pixels // CELL, axis=0, return_inverse=True)[1].ravel()
    areas = np.empty(len(cells))
    for cell in np.unique(cells):
        own = landmarks.pixels[cells == cell]
        areas[cells == cell] = np.prod(np.ptp(own, axis=0) + 1) / len(own)
    return areas


def _seen_again(scene: SceneBands, landmarks: Landmarks, progress: Progress) -> np.ndarray:
    """(n, bands): the scene's spectra at the landmarks, NaN where it has none to compare."""
    spectra = np.full(landmarks.spectra.shape, np.nan)
    grid, trained = Raster(scene.source).grid, Grid(1, 1, landmarks.transform, landmarks.crs)
    if not len(spectra) or not are_linked(grid.crs, trained.crs):
        return spectra
    corners = landmarks.pixels // CELL * CELL
    windows = [Window(int(x), int(y), CELL, CELL) for x, y in np.unique(corners, axis=0)]
    ratio = trained.crop(windows[0]).magnification(grid)
    if ratio * SAME_SIZE < 1:  # coarser pixels have less contrast, and mix the classes
        return spectra
    reader = thinned_for(scene, ratio)
    for window in windows:
        progress.check()
        inside = (corners == window[:2]).all(axis=1)
        columns, rows = (landmarks.pixels[inside] - window[:2]).T
        spectra[inside] = reader.on_grid(trained.crop(window))[:, rows, columns].T
    return spectra
