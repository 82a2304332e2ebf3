"""Judging a classifier by the map that it draws."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.heldoutclasses import HeldOutClasses
from qsvm_qgis.core.training.train import Judge, Training
from qsvm_qgis.core.training.validation import Fold
from qsvm_qgis.geo.mapping.heldout import smoothed_held_out
from qsvm_qgis.jobs.gather import Gathered
from qsvm_qgis.jobs.map import MapOptions


def map_judge(
    gathered: Gathered[Classification], options: MapOptions, seed: int, progress: Progress
) -> Judge:
    """It gives the figures and the confidence of the smoothed map."""

    def judge(
        held_out: HeldOutClasses, folds: list[Fold], link: ClassLink
    ) -> tuple[HeldOutClasses, ClassLink]:
        held_out = replace(held_out, suggested=gathered.suggested[held_out.samples.origin])
        if not gathered.scenes or options.smoothing == "off":
            return held_out, link
        held_out = smoothed_held_out(
            held_out, gathered.task, folds, gathered.scenes, options.smoothing, seed, progress
        )
        if options.force_class:
            held_out = replace(held_out, unclassified=None)
        return held_out, held_out.counted.calibrated(link)

    return judge


def warn_of_lost_classes(
    training: Training,
    classes: Sequence[MapClass],
    pixels: Mapping[str, int] | None,
    progress: Progress,
) -> None:
    """Names the classes that get none of their samples, or under half as many `pixels` of a map."""
    samples, lost = training.samples, []
    guesses = Predictor(training.model, familiar=False).predict(samples.spectra.T, progress.check)
    for index, entry in enumerate(classes):
        votes = np.bincount(guesses.value[samples.target == index], minlength=len(classes))
        if not votes[index]:
            lost.append(f"{entry.name!r} (taken for {classes[int(votes.argmax())].name!r})")
        elif pixels is not None and 2 * pixels[entry.name] < votes.sum():
            lost.append(f"{entry.name!r} ({pixels[entry.name]:,} pixels in the map)")
    if lost:
        progress.warn(
            f"Not mapped even where it was drawn: {listing(lost)}. Its samples are too few, or too "
            "like those of another class. Draw more of them, or tick BALANCE."
        )
