"""Stops a scene that is in other units than the training data, before any mapping.

Cloud and new cover types leave some pixels inside the training range; a wrong scale or offset
leaves next to none. But a small offset can turn dark covers into a bright one, so the usual offsets
are also tried by name.
"""

from dataclasses import replace

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.model.kernels import squared_distances
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture.recipe import LEAST_CELLS, Texture
from qsvm_qgis.geo.raster.area import pixel_size
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.sample import sample
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_CLEARLY_FINE = 0.15  # if this share of the scene is in the training range, no more is read
_LEAST_SHARE = 0.03  # even a cloudy scene has this share in the range, if its units are right
_FIRST_WINDOWS, _MOST_WINDOWS = 2, 64  # the most take a second or two
_BANDS_PER_OUTLIER = 20  # among hundreds of bands, noise alone puts a few out of range
_SURROUNDINGS = 512  # pixels around an extent: enough to hold several covers
# Sentinel-2's since 2022, in reflectance and in counts, and Landsat Collection 2's.
_OFFSETS = (0.1, -0.1, 1000.0, -1000.0, 0.2, -0.2)
_COMPARED = 1000  # spectra a side, which keeps the table of distances at a few megabytes
_MUCH_NEARER = 0.75  # of the distance to the training data: more than a change of season gives
_OVERRIDE = (
    "Match scene brings a scene to the units of the training scene. To map it as it is, tick "
    "SKIP_RANGE_CHECK."
)


def check_range(
    scene: SceneBands, model: Model, progress: Progress, region: Window | None = None
) -> None:
    """Tries the `region` being mapped first. It may be all cloud, so the whole scene decides."""
    if model.texture:
        _check_size(Raster(scene.source).grid, model.texture)
        scene = replace(scene, texture=None)
    if region:
        around = Raster(scene.source).grid.around(region, _SURROUNDINGS)
        if not _complaint(scene, model, progress, around):
            return
    complaint = _complaint(scene, model, progress)
    # A mask may take the cloud away, but it may also keep nothing but a new cover type.
    if complaint and (not scene.mask or _complaint(replace(scene, mask=None), model, progress)):
        raise InputError(complaint)


def _check_size(grid: Grid, texture: Texture) -> None:
    least = LEAST_CELLS * max(scale.cell for scale in texture.scales_for(pixel_size(grid)))
    if min(grid.width, grid.height) < least:
        raise InputError(
            f"The image is {grid.width} × {grid.height} pixels, and texture needs {least} each way "
            "to see a pixel's surroundings. Give a larger image, with EXTENT for the part to map. "
            "To map it as it is, tick SKIP_RANGE_CHECK."
        )


def _complaint(
    scene: SceneBands, model: Model, progress: Progress, region: Window | None = None
) -> str:
    reader = SceneReader(scene)
    for windows in (_FIRST_WINDOWS, _MOST_WINDOWS):
        spectra = sample(reader, progress, region, windows).T
        if not len(spectra):
            return ""
        inside, offset = _share_inside(model, spectra), _offset(model, spectra)
        if inside >= _CLEARLY_FINE and not offset:
            return ""
    if offset:
        return (
            f"The scene matches the training data only with {abs(offset):g} "
            f"{'added to' if offset > 0 else 'taken from'} every band: "
            f"{_ranges(model, spectra)}. An offset was applied twice, or not at all; Stack "
            f"bands can correct it. {_OVERRIDE}"
        )
    if inside < _LEAST_SHARE:
        return (
            f"Only {inside:.1%} of the scene is within the range of the training data: "
            f"{_ranges(model, spectra)}. Check its units, its scale and offset, and the "
            f"order of its bands. {_OVERRIDE}"
        )
    return ""


def _points(model: Model, spectra: np.ndarray) -> np.ndarray:
    return model.features.points(model.with_usual_texture(spectra))


def _share_inside(model: Model, spectra: np.ndarray) -> float:
    points = _points(model, spectra[model.features.usable(spectra)])
    inside = model.domain.contains(points)
    if not model.features.transform.by_shape:  # one odd ratio is ordinary near a coast
        outliers = np.sum(~model.domain.in_range(points), axis=1)
        inside &= outliers <= len(model.bands) // _BANDS_PER_OUTLIER
    return float(inside.sum() / len(spectra))


def _offset(model: Model, spectra: np.ndarray) -> float:
    """The usual offset that brings more of the scene into range, and much nearer; else 0."""
    spectra = spectra[:: len(spectra) // _COMPARED + 1]
    shares = [_share_inside(model, spectra + offset) for offset in (0.0, *_OFFSETS)]
    offset = _OFFSETS[int(np.argmax(shares[1:]))]
    if max(shares[1:]) <= max(shares[0], _CLEARLY_FINE) or model.features.transform.by_shape:
        return 0.0
    vectors = model.expansion.support_vectors
    known = np.vstack([model.domain.prototypes, vectors[:: len(vectors) // _COMPARED + 1]])
    # The nearest quarter, since the rest may be cloud.
    before, after = (
        np.quantile(squared_distances(known, _points(model, values)).min(axis=0), 0.25)
        for values in (spectra, spectra + offset)
    )
    return offset if after < _MUCH_NEARER**2 * before else 0.0


def _ranges(model: Model, spectra: np.ndarray) -> str:
    """The features that lie farthest out, each with the scene's range and the training range."""
    features, domain = model.features, model.domain
    points = _points(model, spectra[features.usable(spectra)])
    if not len(points):
        return "its reflectances are zero or negative"
    labels = features.transform.labels([band.label for band in model.bands])
    outside = np.mean(~domain.in_range(points), axis=0)
    ends = features.unscaled(
        np.vstack([np.percentile(points, [1, 99], axis=0), domain.low, domain.high])
    )
    worst_first = np.argsort(-outside[: len(labels)], kind="stable")
    sentence = "{} runs from {:.4g} to {:.4g} (training: {:.4g} to {:.4g})"
    farthest = worst_first[outside[worst_first] >= outside.max() / 2]
    return listing((sentence.format(labels[i], *ends[:, i]) for i in farthest), 6)
