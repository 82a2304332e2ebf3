"""Learning a scene from samples that an earlier map labels, some of which have changed since."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.model.features import Features
from qsvm_qgis.core.model.kernels import squared_distances
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.whitening import whitening
from qsvm_qgis.core.training.train import train
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.jobs.texture import textured

_LEAST_SAMPLES = 10  # fewer say too little of a class to overrule the map
_TYPICAL = 2.0  # standard deviations from the median of a sample's own class
_LEAST_DEVIATION = 0.25  # of the scene's, so that a class as uniform as water has some room
_GAP = 1.5  # times the spread of the typical samples about their classes' medians
_NEIGHBOURS = 6  # typical samples. Fewer may themselves be of a new cover
_SLACK = 1.25  # a cover reaches a little farther than its samples
_MAD_TO_DEVIATION = 1.4826
_CONTRADICTED = 2.0  # in scores: another class leads by the whole width of the margin
# Of texture's usual weight. With more, a changed patch is told apart and learnt as its old class.
_TEXTURE_SHARE = 0.03
# Kappas on held-out ground. Real pairs have over a third, and scenes of other ground about 0.
_NO_AGREEMENT, _WEAK_AGREEMENT = 0.15, 1 / 3
_CLEAR_CLASS = 0.7  # a kappa of one class that cannot be chance


def learn_stable_ground(
    found: Samples,
    earlier: Sequence[MapClass],
    bands: Sequence[Band],
    source_bands: int,
    progress: Progress,
    texture_of: SceneBands | None = None,
) -> Classifier:
    """A model of the `earlier` classes, without those that have too few samples.

    texture_of: the samples' scene, if its texture is to be learnt too
    """
    counts = np.bincount(found.target, minlength=len(earlier))
    indices = [index for index, count in enumerate(counts) if count >= _LEAST_SAMPLES]
    indices.sort(key=lambda index: earlier[index].code)
    classes = [earlier[index] for index in indices]
    if len(classes) < 2:
        names = listing(repr(entry.name) for entry in classes) if classes else "none"
        raise InputError(
            f"Two classes of MAP must each cover {_LEAST_SAMPLES} clear pixels of INPUT. Those "
            f"that do: {names}. Check that the two line up, and that INPUT is not all cloud."
        )
    renumbered = np.full(len(earlier), -1)
    renumbered[indices] = np.arange(len(classes))
    samples = replace(found, target=renumbered[found.target])
    samples = samples[samples.target >= 0]
    task = Classification(tuple(bands), source_bands, tuple(classes))
    is_known = _is_known_cover(samples)
    if texture_of:
        task, samples, _ = textured(task, samples, [texture_of], 0, progress.quiet())
        task = replace(task, texture_weight=_TEXTURE_SHARE * task.texture_weight)
    # Not tuned: validation against the map would reward learning its errors, and the change.
    settings = Settings(c=1.0, gamma=1 / len(bands), balance=True)

    unlogged = Progress(is_cancelled=progress.is_cancelled)  # only the last model is logged

    def fit(kept: Samples, part: Progress = unlogged) -> Classifier:
        return cast(Classifier, train(task, kept, settings, part, validate=False).model)

    samples, unknown = samples[is_known], samples[~is_known]
    _check_agreement(samples, fit, progress)
    if rare := [earlier[i].name for i, count in enumerate(counts) if 0 < count < _LEAST_SAMPLES]:
        progress.warn(
            f"These classes have too few pixels to learn, and stay as they were: {listing(rare)}."
        )
    scores = fit(samples).scores(samples.spectra)
    lead = scores.max(axis=0) - scores[samples.target, np.arange(len(samples))]
    stable = lead < _CONTRADICTED
    # If most of a class seems changed, the scene more likely cannot tell it from another.
    shares = np.bincount(samples.target, stable) / np.bincount(samples.target)
    stable |= shares[samples.target] < 0.5
    progress.info(
        f"Learning from {stable.sum():,} samples, without {len(is_known) - stable.sum():,} that "
        "the scene contradicts."
    )
    return _excluding(fit(samples[stable], progress.part(0.5, 1)), unknown, samples)


def _excluding(model: Classifier, unknown: Samples, known: Samples) -> Classifier:
    """Narrows the model's domain, so that a new cover that lies between classes is outside it."""
    if len(unknown) < _LEAST_SAMPLES:
        return model
    far, near = (
        squared_distances(model.domain.prototypes, model.features.points(own.spectra)).min(axis=0)
        for own in (unknown, known)
    )
    reach = max(_SLACK * np.sqrt(near.max()), np.sqrt(np.median(far)) / 2)
    radius = min(model.domain.radius, reach)
    return replace(model, domain=replace(model.domain, radius=float(radius)))


def _is_known_cover(samples: Samples) -> np.ndarray:
    """(n,): false for unmasked cloud or a new cover, which must not be learnt as the old class.

    The unusual samples of a real class lie near its typical ones, or near those of another class.
    A new cover is farther from all typical samples than a class spreads.
    """

    def deviations(spectra: np.ndarray) -> np.ndarray:
        return _MAD_TO_DEVIATION * np.median(np.abs(spectra - np.median(spectra, axis=0)), axis=0)

    least, typical = _LEAST_DEVIATION * deviations(samples.spectra), np.zeros(len(samples), bool)
    offsets = np.zeros(samples.spectra.shape)
    for index in np.unique(samples.target):
        rows = samples.target == index
        own = samples.spectra[rows]
        offsets[rows] = own - np.median(own, axis=0)
        scale = np.maximum(deviations(own), least)
        distances = np.mean((offsets[rows] / np.where(scale > 0, scale, np.inf)) ** 2, axis=1)
        typical[rows] = distances <= max(_TYPICAL**2, np.median(distances))
    # Whitened, since a new cover differs in ways that light and shade do not.
    features = Features.fitted(samples.spectra[typical])
    points = features.points(samples.spectra)
    projection = whitening(points[typical], samples.target[typical])
    spread = np.sum((offsets[typical] * features.gain @ projection) ** 2, axis=1).mean()
    points, known = points @ projection, typical.copy()
    usual = points[typical]
    for row in np.flatnonzero(~typical):
        near = squared_distances(usual, points[row, None]) <= _GAP**2 * spread
        known[row] = np.count_nonzero(near) >= _NEIGHBOURS
    return known


def _check_agreement(
    samples: Samples, fit: Callable[[Samples], Classifier], progress: Progress
) -> None:
    """Learns each class on one half of its ground, and looks for it on the other.

    Testing on the same ground would prove nothing, since neighbouring pixels are always alike.
    """
    pixels = np.asarray(samples.pixels)
    sizes, is_first = np.bincount(samples.target), np.zeros(len(samples), bool)
    for index, size in enumerate(sizes):
        rows = np.flatnonzero(samples.target == index)
        along = pixels[rows, pixels[rows].std(axis=0).argmax()]
        is_first[rows[np.argsort(along, kind="stable")[: size // 2]]] = True
    predicted = np.zeros(len(samples), int)
    for half in (is_first, ~is_first):
        predicted[~half] = fit(samples[half]).scores(samples.spectra[~half]).argmax(axis=0)
    # Cohen's kappa, overall and for each class against the rest.
    totals = np.bincount(predicted, minlength=len(sizes))
    by_chance = sizes * totals / len(samples)
    gained = np.bincount(samples.target, predicted == samples.target) - by_chance
    possible = (sizes + totals) / 2 - by_chance
    kappa, best = gained.sum() / possible.sum(), np.max(gained / possible)
    advice = "Check that the two show the same ground and line up, and that INPUT is not cloud."
    if kappa < _NO_AGREEMENT and best < _CLEAR_CLASS:
        raise InputError(
            f"INPUT does not show the classes of MAP: it tells them apart little better than "
            f"chance (kappa {kappa:.2f}), so any change would be false. {advice}"
        )
    if kappa < _WEAK_AGREEMENT:
        progress.warn(
            f"INPUT tells the classes of MAP apart poorly (kappa {kappa:.2f}), so much of the "
            f"change may be false. {advice}"
        )
