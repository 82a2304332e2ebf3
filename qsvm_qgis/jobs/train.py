"""Training: gather the samples, fit, and write the model, the report and the map."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.variables import WATER_VARIABLES
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.neighbourhood import Neighbourhood
from qsvm_qgis.core.modelfile import save_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.train import QuboExport, Training, train
from qsvm_qgis.geo.mapping.mapper import MapCounts
from qsvm_qgis.geo.mapping.shift import with_landmarks
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.sampling.surroundings import clusters_of, grown_around, spectra_at
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import writing
from qsvm_qgis.jobs.gather import (
    Gathered,
    SampleRequest,
    gather_classes,
    gather_values,
    holds_classes,
    scenes_to_sample,
)
from qsvm_qgis.jobs.judge import (
    checked_accuracy,
    map_judge,
    read_check_points,
    warn_of_lost_classes,
)
from qsvm_qgis.jobs.map import MapOptions, MapRequest, checked_corrections, map_raster
from qsvm_qgis.jobs.regressors import refuse_scene_offset
from qsvm_qgis.jobs.texture import uses_texture, with_texture
from qsvm_qgis.reports.training import Provenance, summary, write_training_report

_GROWN_PER_CLASS = 150  # pixels
_ENOUGH_PLACES = 30  # for each class, on average. So many show its variety without any growing
_MOST_GROWN_CLASSES = 30  # more have no compact kernel, so each added pixel would slow the map
# The papers' methods stay as published, and other solvers are not sent any extra QUBOs.
_GROWING_METHODS, _GROWING_SOLVER = ("joint", "classical"), "local"


@dataclass(frozen=True)
class TrainRequest:
    """The parameters of Train classifier and Train regressor.

    model, report, maps, qubos: where to write; `maps` is as in `MapRequest`
    typed: the parameters as the user gave them, for the report to repeat
    neighbourhood: whether a classifier learns from smoothed spectra
    texture: whether a classifier learns from texture: `auto`, `on` or `off`
    check_points: random points with the field `reference`, which measure a classifier's map
    """

    samples: SampleRequest
    settings: Settings = field(default_factory=Settings)
    model: Path | str | None = None
    report: Path | str | None = None
    maps: Mapping[str, Path | str] = field(default_factory=dict)
    options: MapOptions = field(default_factory=MapOptions)
    typed: Mapping[str, str] = field(default_factory=dict)
    qubos: Path | str | None = None
    neighbourhood: bool = False
    check_points: Table | None = None
    texture: str = defaults.TEXTURES[0]


@dataclass(frozen=True)
class TrainResult:
    training: Training
    gathered: Gathered[Any]
    pixels: MapCounts | None = None
    accuracy: MapAccuracy | None = None

    @property
    def figures(self) -> dict[str, float]:
        """The numeric outputs, without those that the held-out samples cannot give."""
        training = self.training
        figures = training.held_out.figures() if training.held_out else {}
        if self.accuracy:
            figures |= self.accuracy.figures()
        if training.control:
            figures |= training.control.figures()
        figures["SUPPORT_VECTORS"] = len(training.model.expansion.support_vectors)
        figures["QUBOS"] = training.log.qubos
        return {name: value for name, value in figures.items() if math.isfinite(value)}


def train_model(request: TrainRequest, progress: Progress) -> TrainResult:
    samples = request.samples
    progress, log = progress.logged()
    if request.maps and samples.scene is None:
        raise InputError("OUTPUT is a map, which needs an INPUT raster.")
    outputs = {"model": request.model, "report": request.report, "qubos": request.qubos}
    with writing({**outputs, **request.maps}, request) as paths:
        learn = _classifier if holds_classes(samples, progress) else _regressor
        result = learn(request, paths, progress.part(0, 0.92))
        if request.report:
            gathered, training, typed = result.gathered, result.training, dict(request.typed)
            if training.model.texture:  # `auto` would differ where the network is missing
                typed["TEXTURE"] = "on"
            names, rest = [scene.name for scene in samples.drawn_on], progress.part(0.92, 1)
            provenance = Provenance(gathered.field, typed, gathered.ids, *log, names)
            write_training_report(paths["report"], training, provenance, rest, result.accuracy)
    return result


def _classifier(request: TrainRequest, paths: dict[str, Path], progress: Progress) -> TrainResult:
    samples = request.samples
    if request.neighbourhood and request.texture == "on":
        raise InputError("TEXTURE=on sees a pixel's neighbours already. Untick NEIGHBOURHOOD.")
    grids = [scene.open().grid for scene in samples.drawn_on]
    is_textured = not request.neighbourhood and uses_texture(request.texture, grids, progress)
    request = replace(request, texture="on" if is_textured else "off")
    scenes = samples.drawn_on if request.neighbourhood or is_textured else scenes_to_sample(samples)
    if request.neighbourhood and not scenes:
        raise InputError(
            "NEIGHBOURHOOD needs each pixel's neighbours, which a table of spectra does not have. "
            "Give an INPUT raster, with SAMPLES that are drawn on it."
        )
    gathering, fitting, mapping = _steps(request, progress)
    points = None
    if request.check_points:
        points = read_check_points(request.check_points, samples.scene, gathering)
    gathered = gather_classes(samples, scenes, request.settings, gathering)
    checked_corrections(request.options, samples.scene, gathered.task.classes, gathering)
    training = train_gathered(request, gathered, paths.get("qubos"), fitting)
    if len(scenes) == 1:  # a model of several scenes has seen more than one radiometry
        model = with_landmarks(training.model, scenes[0].source, scenes[0].mask, progress)
        training = replace(training, model=model)
    accuracy = None
    if points and samples.scene:
        planned = MapRequest(samples.scene, training.model, {}, request.options, bool(scenes))
        accuracy = checked_accuracy(planned, points, training.samples, mapping.quiet())
    result = replace(_delivered(request, gathered, training, paths, mapping), accuracy=accuracy)
    shows_all = len(scenes) == 1 and not request.options.extent
    pixels = result.pixels.classes if result.pixels and shows_all else None
    warn_of_lost_classes(training, gathered.task.classes, pixels, progress)
    return result


def train_gathered(
    request: TrainRequest,
    gathered: Gathered[Classification],
    qubos: Path | None,
    progress: Progress,
) -> Training:
    """A classifier, judged by the map that it draws. It has texture only if that is `on`."""
    if request.texture == "on":
        gathered = with_texture(gathered, request.settings.seed, progress.part(0, 0.1))
    if request.neighbourhood:
        gathered = _with_neighbourhood(gathered, progress.part(0, 0.1))
    gathered = _with_grown(request, gathered, progress.part(0, 0.1))
    export = QuboExport(qubos, gathered.ids) if qubos else None
    settings, fitting = request.settings, progress.part(0.1, 0.85)
    judge = map_judge(gathered, request.options, settings.seed, progress.part(0.85, 1))
    return train(gathered.task, gathered.samples, settings, fitting, export=export, judge=judge)


@gdal_errors()
def _with_grown(
    request: TrainRequest, gathered: Gathered[Classification], progress: Progress
) -> Gathered[Classification]:
    """Adds similar pixels around few samples, unless the model sees their surroundings anyway."""
    task, samples, settings = gathered.task, gathered.samples, request.settings
    if not gathered.scenes or task.texture or task.neighbourhood:
        return gathered
    # A class at its limit has lost labelled pixels, over which another class might grow.
    limit = min(request.samples.max_samples or math.inf, defaults.SAMPLES_PER_CLASS)
    room = int(min(limit - np.bincount(samples.target).max(), _GROWN_PER_CLASS))
    classes, places = len(task.classes), max(samples.group_count, len(clusters_of(samples)))
    if room <= 0 or places >= _ENOUGH_PLACES * classes or classes > _MOST_GROWN_CLASSES:
        return gathered
    if settings.method not in _GROWING_METHODS or settings.solver.label != _GROWING_SOLVER:
        progress.info(
            "The model learns from the labelled pixels alone. With SOLVER=local, and METHOD=joint "
            "or classical, it also learns from similar pixels around them."
        )
        return gathered
    grown = grown_around(gathered.scenes, samples.canonical(), room, settings.seed, progress)
    if not len(grown.pixels):
        return gathered
    progress.info(
        f"The model also learns from {len(grown.pixels):,} similar pixels around the samples. "
        "They are not counted or scored."
    )
    return replace(gathered, task=replace(task, grown=grown))


def _with_neighbourhood(
    gathered: Gathered[Classification], progress: Progress
) -> Gathered[Classification]:
    neighbourhood = Neighbourhood.fitted(gathered.samples.canonical().spectra)
    scenes = [replace(scene, neighbourhood=neighbourhood) for scene in gathered.scenes]
    samples = replace(gathered.samples, spectra=spectra_at(scenes, gathered.samples, progress))
    task = replace(gathered.task, neighbourhood=neighbourhood)
    return replace(gathered, task=task, samples=samples, scenes=scenes)


def _regressor(request: TrainRequest, paths: dict[str, Path], progress: Progress) -> TrainResult:
    samples, settings, options = request.samples, request.settings, request.options
    if request.check_points:
        raise InputError("Check points measure a map of classes. For values, use Assess accuracy.")
    scenes = scenes_to_sample(samples)
    # Refuse a scene that cannot be mapped before the training, and not after it.
    if settings.variable in WATER_VARIABLES and not options.skip_range_check:
        mapped = [samples.scene] if samples.scene and request.maps else []
        for scene in scenes or mapped:
            refuse_scene_offset(scene, progress)
    gathering, fitting, mapping = _steps(request, progress)
    gathered = gather_values(samples, scenes, settings, gathering, options.water_mask)
    export = QuboExport(paths["qubos"], gathered.ids) if request.qubos else None
    training = train(gathered.task, gathered.samples, settings, fitting, export=export)
    start = cast(Regressor, training.model).link.start
    if start:
        progress.info(f"The model corrects the built-in model {start.name}.")
    elif gathered.task.starts:
        progress.info("A new model did clearly better than a correction of a built-in one.")
    return _delivered(request, gathered, training, paths, mapping)


def _steps(request: TrainRequest, progress: Progress) -> tuple[Progress, Progress, Progress]:
    """Gathering, fitting and mapping, each with about its share of the time."""
    fitted = 0.65 if request.maps else 1
    return progress.part(0, 0.1), progress.part(0.1, fitted), progress.part(fitted, 1)


def _delivered(
    request: TrainRequest,
    gathered: Gathered[Any],
    training: Training,
    paths: dict[str, Path],
    progress: Progress,
) -> TrainResult:
    """Notes in the model what it was trained on, saves it, and maps with it."""
    about = {**training.model.about, "target": gathered.field, "trained_at": gathered.marks}
    if gathered.scenes:
        about["polygons"] = training.samples.polygon_count
    model, pixels = replace(training.model, about=about), None
    if request.model:
        save_model(model, paths["model"])
    progress.info(summary(training))
    scene = request.samples.scene
    if request.maps and scene:
        maps = {name: paths[name] for name in request.maps}
        mapping = MapRequest(scene, model, maps, request.options, bool(gathered.scenes))
        pixels = map_raster(mapping, progress)
    return TrainResult(replace(training, model=model), gathered, pixels)
