"""Judging a classifier by the map that it draws."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.pointdesign import REFERENCE
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.heldoutclasses import HeldOutClasses
from qsvm_qgis.core.training.train import Judge, Training
from qsvm_qgis.core.training.validation import Fold
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints, PointReader, accuracy_at
from qsvm_qgis.geo.mapping.heldout import smoothed_held_out
from qsvm_qgis.geo.mapping.maplayers import MAIN, ClassLayers
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import Gathered
from qsvm_qgis.jobs.map import MapOptions, MapRequest, plan_map


def map_judge(
    gathered: Gathered[Classification], options: MapOptions, seed: int, progress: Progress
) -> Judge:
    """A judge that makes the figures, and the confidence, those of the smoothed map."""

    def judge(
        held_out: HeldOutClasses, folds: list[Fold], link: ClassLink
    ) -> tuple[HeldOutClasses, ClassLink]:
        held_out = replace(held_out, suggested=gathered.suggested[held_out.samples.origin])
        if not gathered.scenes:
            return held_out, link
        if not options.force_class:
            held_out = replace(held_out, unclassified=_unfamiliar(folds, progress))
        if options.smoothing == "off":
            return held_out, link
        held_out = smoothed_held_out(
            held_out, gathered.task, folds, gathered.scenes, options.smoothing, seed, progress
        )
        if options.force_class:
            held_out = replace(held_out, unclassified=None)
        return held_out, held_out.counted.calibrated(link)

    return judge


def _unfamiliar(folds: Sequence[Fold], progress: Progress) -> np.ndarray:
    """(samples,): the held-out ones that their fold's map would leave unclassified."""
    found = (Predictor(fold.model).predict(fold.unseen.spectra.T, progress.check) for fold in folds)
    return ~np.concatenate([prediction.familiar for prediction in found])


def read_check_points(table: Table, scene: Scene | None, progress: Progress) -> CheckPoints:
    """Call it before training, so that useless points are refused early."""
    if scene is None:
        raise InputError("CHECK_POINTS measure a map, which needs an INPUT raster.")
    points = CheckPoints.read(table, scene, progress)
    if not points.are_filled.any():
        raise InputError(f"No point of {table.name} has a label in {REFERENCE!r}.")
    if not points.is_recorded:
        progress.warn(
            f"{table.name} does not record how it was drawn, and is taken as a simple random "
            "sample. If a person picked the points, their figure is not the map's accuracy."
        )
    return points


def checked_accuracy(
    request: MapRequest, points: CheckPoints, trained: Samples, progress: Progress
) -> MapAccuracy | None:
    """The accuracy of the map of `request`. None, with a warning, if the points cannot give it."""
    unlogged = Progress(is_cancelled=progress.is_cancelled)  # mapping will log the same
    plan = plan_map(request, (MAIN,), unlogged)
    reader, layers = PointReader(plan.scene, plan.region), cast(ClassLayers, plan.layers)
    pixels = None if trained.pixels is None else trained.pixels[trained.pixels[:, 0] == 0, 1:]
    try:
        accuracy = accuracy_at(points, reader, layers, pixels, progress)
    except InputError as reason:  # the model and the map are still worth keeping
        progress.warn(f"CHECK_POINTS give no accuracy. {reason}")
        return None
    progress.info(accuracy.described())
    return accuracy


def warn_of_lost_classes(
    training: Training,
    classes: Sequence[MapClass],
    pixels: Mapping[str, int] | None,
    progress: Progress,
) -> None:
    """Names classes that win none of their own samples, or under half as many map `pixels`."""
    samples, lost = training.samples, []
    guesses = Predictor(training.model, familiar=False).predict(samples.spectra.T, progress.check)
    for index, entry in enumerate(classes):
        votes = np.bincount(guesses.value[samples.target == index], minlength=len(classes))
        if not votes[index]:
            lost.append(f"{entry.name!r} (taken for {classes[int(votes.argmax())].name!r})")
        elif pixels is not None and 2 * pixels[entry.name] < votes.sum():
            lost.append(f"{entry.name!r} ({pixels[entry.name]:,} pixels in the map)")
    if lost:
        message = (
            f"Seldom or never mapped, even where it was drawn: {listing(lost)}. Its samples are "
            "too few, or too similar to those of another class. Draw more of them, or tick BALANCE."
        )
        solver = training.settings.solver.label
        if training.log.model_from and solver != "local":
            message += f" The answers of {solver} may also have been poor: try SOLVER=local."
        progress.warn(message)
