"""The live map's models: a quick one after each edit, and Train classifier's own when idle.

Both are solved on this computer, so the preview never spends QPU time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.inputs.classes import LabelKey
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalDescent
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.machines import Hyperparameters
from qsvm_qgis.core.training.methods.joint import Joint
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.doubtful import doubtful_polygons
from qsvm_qgis.core.training.tuning import default_gamma
from qsvm_qgis.geo.classmaps.corrections import applicable, read_corrections
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints, accuracy_at
from qsvm_qgis.geo.mapping.maplayers import MAIN, ClassLayers
from qsvm_qgis.geo.mapping.sites import suggest_sites
from qsvm_qgis.geo.output.legend import Legend, code_type
from qsvm_qgis.geo.sampling.surroundings import spectra_at
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.gather import Gathered, SampleRequest, gather_classes
from qsvm_qgis.jobs.live.classlist import ClassList, label_keys
from qsvm_qgis.jobs.live.scene import LiveScene
from qsvm_qgis.jobs.map import MapOptions
from qsvm_qgis.jobs.texture import uses_texture, with_texture
from qsvm_qgis.jobs.train import TrainRequest, train_gathered

_QUICK_SAMPLES = 2500  # in all: they train in about a tenth of a second
_QUICK_CENTRES = 128  # with more, a screenful of pixels takes over a tenth of a second
_FIRST_C = 5.0  # what tuning takes unless another is clearly better

Key = LabelKey | None


@dataclass(frozen=True)
class Place:
    """`outline` is WKB in the scene's CRS; `label` is the class that the map has there, if any."""

    outline: bytes
    label: Key


@dataclass(frozen=True)
class Trained:
    """A model of the live map, with what it was trained from."""

    scene: LiveScene
    request: SampleRequest
    gathered: Gathered[Classification]  # the samples, without texture
    model: Classifier
    tuning: Hyperparameters | None  # the last final model's, which quick models reuse
    signatures: dict[Key, list[float]]  # each class's mean spectrum
    warning: str  # the first thing that the user should know about the polygons
    uses_texture: bool  # whether the final model is to have texture
    # The task with its fitted texture. Quick models reuse it, and so seldom need the network.
    textured_task: Classification | None
    is_final: bool = False
    doubtful: Sequence[tuple[int, Key, Key]] = ()  # (feature id, its class, the one it resembles)

    @cached_property
    def spectral_model(self) -> Classifier:
        """For a view whose texture is not known yet."""
        return _quick_model(self.gathered, None, self.scene.recipe.settings, None, Progress())

    def fit_texture(self, progress: Progress) -> Classification:
        """It takes seconds the first time, and almost none later."""
        return with_texture(self.gathered, self.scene.recipe.settings.seed, progress).task

    def train_final(self, progress: Progress) -> "Trained":
        """With the model that Train classifier makes from the same polygons and settings."""
        request = TrainRequest(
            self.request,
            self.scene.recipe.settings,
            options=MapOptions(smoothing=self.scene.recipe.smoothing),
            texture="on" if self.uses_texture else "off",
        )
        training = train_gathered(request, self.gathered, None, progress)
        keys = label_keys(self.model.link)
        return replace(
            self,
            model=cast(Classifier, training.model),
            tuning=training.tuned.hyper,
            textured_task=self.fit_texture(progress) if self.uses_texture else None,
            is_final=True,
            doubtful=[
                (self.gathered.ids[origin], keys[drawn], keys[resembled])
                for origin, drawn, resembled in doubtful_polygons(training.samples)
            ],
        )

    def sites(self, table: Table, passed: list[bytes], progress: Progress) -> list[Place]:
        """One round of suggestions, the best first, away from `table`'s shapes and the `passed`."""
        drawn, keys = table.rows([], progress, self.scene).shapes, label_keys(self.model.link)
        bands = replace(self.scene.bands, texture=self.model.texture)
        found = suggest_sites(bands, self.model, [*drawn, *passed], len(keys), progress)
        return [Place(s.outline, None if s.suggested is None else keys[s.suggested]) for s in found]

    def accuracy(
        self, table: Table, classes: ClassList, corrections: Table | None, progress: Progress
    ) -> MapAccuracy:
        """Of the whole scene's map, at the check points in `table`, with the names of `classes`."""
        link, pixels = self.model.link, self.gathered.samples.pixels
        drawn = map(classes.updated, link.classes, label_keys(link))
        fixes = read_corrections(corrections, self.scene, progress) if corrections else ()
        fixes, _ = applicable(fixes, Legend(link.classes, code_type(link.classes)[2]).entries)
        smoothing = self.scene.recipe.smoothing
        found = accuracy_at(
            CheckPoints.read(table, self.scene, progress),
            self.scene.point_reader.with_texture(self.model.texture),
            ClassLayers(self.model, (MAIN,), smoothing=smoothing, corrections=fixes),
            None if pixels is None else pixels[:, 1:],
            progress,
            {entry.code: entry.name for entry in drawn},
        )
        undrawn = [classes.updated(one, one.name) for one in found.classes[found.legend_size :]]
        return replace(found, classes=[*found.classes[: found.legend_size], *undrawn])


def train_quick(
    scene: LiveScene,
    table: Table,
    field: str,
    earlier: Trained | None,
    textured_task: Classification | None,
    progress: Progress,
) -> Trained:
    """A model of some of the samples, with the `earlier` tuning and no validation."""
    is_textured = uses_texture(scene.recipe.texture, [scene.open().grid], Progress())
    progress, log = progress.logged()
    settings = scene.recipe.settings
    request = SampleRequest(table, field, scene, bands=scene.recipe.bands)
    gathered = gather_classes(request, request.drawn_on, settings, progress)
    scene.sampled.drop_unused()  # the pixels of polygons that have changed
    warning, task, samples = " ".join(log.warnings), gathered.task, gathered.samples
    task.check(samples, settings)
    tuning = earlier.tuning if earlier else None
    model = _quick_model(gathered, textured_task, settings, tuning, progress)
    if earlier and earlier.model.link.classes == model.link.classes:
        model = replace(model, link=earlier.model.link)  # its confidence may be calibrated
    signatures = {
        key: samples.spectra[samples.target == index].mean(axis=0).tolist()
        for index, key in enumerate(label_keys(model.link))
    }
    return Trained(
        scene, request, gathered, model, tuning, signatures, warning, is_textured, textured_task
    )


def _quick_model(
    gathered: Gathered[Classification],
    textured_task: Classification | None,
    settings: Settings,
    tuning: Hyperparameters | None,
    progress: Progress,
) -> Classifier:
    """Goes straight to the optimum that annealing would approach."""
    task, samples = gathered.task, gathered.samples
    counts = np.bincount(samples.target)
    some = samples.capped(samples.target, math.ceil(_QUICK_SAMPLES / len(counts)), settings.seed)
    if textured_task:
        texture, weight = textured_task.texture, textured_task.texture_weight
        task = replace(task, texture=texture, texture_weight=weight)
        scenes = [replace(scene, texture=texture) for scene in gathered.scenes]
        some = replace(some, spectra=spectra_at(scenes, some, progress))
    prepared = task.prepare(some, settings)
    tuning = tuning or Hyperparameters(Kernel(settings.kernel, default_gamma(prepared)), _FIRST_C)
    hyper = replace(tuning, centres=min(tuning.centres or _QUICK_CENTRES, _QUICK_CENTRES))
    # Each sample also stands for those of its class that were left out.
    class_weights = (counts.mean() if settings.balance else counts) / np.bincount(some.target)
    fit = replace(prepared.fit, hyper=hyper, weights=class_weights[some.target])
    solver = Annealing(LocalDescent(), settings.seed)
    with single_threaded_blas():
        [expansion] = Joint().draft([fit], settings, solver, progress)
    return cast(Classifier, prepared.model(expansion))
