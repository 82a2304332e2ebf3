"""Learning a scene from samples that an earlier map labels, some of which have changed since."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.train import train

_LEAST_SAMPLES = 10  # fewer say too little of a class to overrule the map
_FAR = 6.0  # in deviations. A class's own variety stays within it, and thick cloud is farther
_MAD_TO_DEVIATION = 1.4826
_CONTRADICTED = 2.0  # of a score: another class leads by the whole width of the margin


def learn_stable_ground(
    spectra: Mapping[MapClass, np.ndarray],
    bands: Sequence[Band],
    source_bands: int,
    progress: Progress,
) -> Classifier:
    """From (n, bands) for each class. It lacks the classes that have too few."""
    classes = [entry for entry, own in spectra.items() if len(own) >= _LEAST_SAMPLES]
    classes.sort(key=lambda entry: entry.code)
    if len(classes) < 2:
        found = listing(repr(entry.name) for entry in classes) if classes else "none"
        raise InputError(
            f"Two classes of MAP must each lie on {_LEAST_SAMPLES} clear pixels of INPUT, but "
            f"that holds for {found}. Check that the two line up, and that INPUT is not all cloud."
        )
    if rare := [entry.name for entry in spectra if len(spectra[entry]) and entry not in classes]:
        progress.warn(f"Too few pixels to learn from, so these stay as they were: {listing(rare)}.")
    target = np.repeat(np.arange(len(classes)), [len(spectra[entry]) for entry in classes])
    rows = np.arange(len(target))
    samples = Samples.of(np.vstack([spectra[entry] for entry in classes]), target, rows)
    task = Classification(tuple(bands), source_bands, tuple(classes))
    # Not tuned: validation against the map would reward learning its errors, and the change.
    settings = Settings(c=1.0, gamma=1 / len(bands), balance=True)

    def learnt(kept: Samples, part: Progress) -> Classifier:
        return cast(Classifier, train(task, kept, settings, part, validate=False).model)

    samples = samples[_like_some_class(samples)]
    scores = learnt(samples, progress.part(0, 0.5).quiet()).scores(samples.spectra)
    lead = scores.max(axis=0) - scores[samples.target, np.arange(len(samples))]
    stable = lead < _CONTRADICTED
    # If most of a class seems changed, the scene more likely cannot tell it from another.
    shares = np.bincount(samples.target, stable) / np.bincount(samples.target)
    stable |= shares[samples.target] < 0.5
    progress.info(
        f"Learning from {stable.sum():,} samples, without {len(rows) - stable.sum():,} that the "
        "scene contradicts."
    )
    return learnt(samples[stable], progress.part(0.5, 1))


def _like_some_class(samples: Samples) -> np.ndarray:
    """(n,). Cloud that no mask marks, or a new cover, must not be learnt as the class under it."""

    def deviations(spectra: np.ndarray) -> np.ndarray:
        return _MAD_TO_DEVIATION * np.median(np.abs(spectra - np.median(spectra, axis=0)), axis=0)

    overall, is_like = deviations(samples.spectra), np.zeros(len(samples), bool)
    for index in np.unique(samples.target):
        own = samples.spectra[samples.target == index]
        scale = np.maximum(deviations(own), overall)
        steps = (samples.spectra - np.median(own, axis=0)) / np.where(scale > 0, scale, np.inf)
        distances = np.mean(steps**2, axis=1)
        is_like |= distances <= max(_FAR**2, np.median(distances[samples.target == index]))
    return is_like
