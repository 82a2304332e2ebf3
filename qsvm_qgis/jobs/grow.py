"""When a classifier also learns from the pixels around its samples."""

from dataclasses import replace

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.sampling.surroundings import grown_around
from qsvm_qgis.jobs.gather import Gathered, SampleRequest

_PIXELS_A_CLASS = 100
_ENOUGH_GROUPS = 30  # a class, on average: so many show its looks as well as their surroundings do
_MOST_CLASSES = 30  # more have no compact kernel, so each added sample would slow the map
# The papers' methods stay as published, and no solver but ours gets QUBOs that nobody asked for.
_METHODS, _SOLVER = ("joint", "classical"), "local"


@gdal_errors()
def with_grown(
    gathered: Gathered[Classification],
    request: SampleRequest,
    settings: Settings,
    progress: Progress,
) -> Gathered[Classification]:
    """Unchanged where the samples are plentiful, or the model sees their surroundings anyway."""
    task, samples = gathered.task, gathered.samples
    if not gathered.scenes or task.texture or task.neighbourhood:
        return gathered
    classes = len(task.classes)
    # Past the limit, labelled pixels were left out, and another class might grow over them.
    limit = min(request.max_samples or defaults.SAMPLES_PER_CLASS, defaults.SAMPLES_PER_CLASS)
    if (
        np.bincount(samples.target).max() >= limit
        or samples.group_count >= _ENOUGH_GROUPS * classes
        or classes > _MOST_CLASSES
    ):
        return gathered
    if settings.method not in _METHODS or settings.solver.label != _SOLVER:
        progress.info(
            "The model learns from the labelled pixels alone. With SOLVER=local, and METHOD=joint "
            "or classical, it also learns from like pixels around them."
        )
        return gathered
    grown = grown_around(
        gathered.scenes, samples.canonical(), _PIXELS_A_CLASS, settings.seed, progress
    )
    if not len(grown.pixels):
        return gathered
    progress.info(
        f"The model also learns from {len(grown.pixels):,} like pixels around the samples. "
        "They are not counted or scored."
    )
    return replace(gathered, task=replace(task, grown=grown))
