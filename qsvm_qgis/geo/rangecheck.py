"""Stops a scene that is in other units than the training data, before any mapping.

Cloud and new cover types leave some pixels inside the training range; a wrong scale or offset
leaves next to none.
"""

from dataclasses import replace

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tiles import SceneBands, SceneReader

_CLEARLY_FINE, _LEAST_SHARE = 0.15, 0.03
_WINDOWS, _PIXELS_EACH = 64, 4000


def check_range(scene: SceneBands, model: Model, progress: Progress) -> None:
    """Looks at the whole scene, not at the extent being mapped, which may well be all cloud."""
    complaint = _complaint(scene, model, progress)
    # A mask may take the cloud away, but it may also keep nothing but a new cover type.
    if complaint and (not scene.mask or _complaint(replace(scene, mask=None), model, progress)):
        raise InputError(complaint)


def _complaint(scene: SceneBands, model: Model, progress: Progress) -> str:
    reader = SceneReader(scene)
    windows = reader.raster.windows(len(scene.numbers))
    seen, weight, inside = [], 0, 0.0
    for index in np.argsort(np.arange(1, len(windows) + 1) * 0.618034 % 1):
        progress.check()
        values, _ = reader.read(windows[index])
        if not (count := values.shape[1]):
            continue
        seen.append(values[:, :: count // _PIXELS_EACH + 1].T.copy())
        weight += count
        inside += count * _share_inside(model, seen[-1])
        if inside >= _CLEARLY_FINE * weight or len(seen) == _WINDOWS:
            break
    if seen and inside < _LEAST_SHARE * weight:
        return (
            f"Only {inside / weight:.1%} of the scene is within the range of the training data: "
            f"{_ranges(model, np.vstack(seen))}. Check its units, its scale and offset, and the "
            "order of its bands. To map it as it is, tick SKIP_RANGE_CHECK."
        )
    return ""


def _share_inside(model: Model, spectra: np.ndarray) -> float:
    points = model.features.points(spectra[model.features.usable(spectra)])
    inside = model.domain.contains(points)
    if model.features.kind != "ratios":  # one odd ratio is ordinary near a coast
        # Among hundreds of bands, noise alone puts a few out of range.
        inside &= np.sum(~model.domain.in_range(points), axis=1) <= points.shape[1] // 20
    return float(inside.sum() / len(spectra))


def _ranges(model: Model, spectra: np.ndarray) -> str:
    """The features that lie farthest out, each with the scene's range and the training range."""
    features, domain = model.features, model.domain
    points = features.points(spectra[features.usable(spectra)])
    if not len(points):
        return "its reflectances are zero or negative"
    labels = [band.label for band in model.bands]
    if features.kind == "ratios":
        reference = labels.pop(features.reference)
        labels = [f"{label} / {reference}" for label in labels]
    outside = np.mean(~domain.in_range(points), axis=0)
    ends = features.unscaled(
        np.vstack([np.percentile(points, [1, 99], axis=0), domain.low, domain.high])
    )
    return listing(
        (
            "{} runs from {:.4g} to {:.4g} (training: {:.4g} to {:.4g})".format(
                labels[i], *ends[:, i]
            )
            for i in np.argsort(-outside, kind="stable")
            if outside[i] >= outside.max() / 2
        ),
        6,
    )
