"""The live map's models: a quick one after each edit, and Train classifier's own when idle.

Both are solved on this computer, so the preview never spends QPU time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.inputs.classes import LabelKey, MapClass
from qsvm_qgis.core.model.kernels import Kernel
from qsvm_qgis.core.model.model import Classifier
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalDescent
from qsvm_qgis.core.texture.recipe import Texture
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.machines import Hyperparameters
from qsvm_qgis.core.training.methods.joint import Joint
from qsvm_qgis.core.training.samples import Samples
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


class FittedTexture(NamedTuple):
    """As `Classification` has them. Quick models keep the last, and so seldom need the network."""

    texture: Texture | None
    weight: float


@dataclass(frozen=True)
class Learnt:
    """
    gathered: the samples of the bands alone
    tuning: the last that a settled model had, for quick models to keep
    warning: the first thing that the user should know of the polygons
    uses_texture: whether the settled model has texture; `fitted` is None until that is ready
    doubtful: once it is settled: (feature id, its class, the class that it resembles)
    """

    scene: LiveScene
    request: SampleRequest
    gathered: Gathered[Classification]
    model: Classifier
    tuning: Hyperparameters | None
    signatures: dict[Key, list[float]]
    warning: str
    uses_texture: bool
    fitted: FittedTexture | None
    is_settled: bool = False
    doubtful: Sequence[tuple[int, Key, Key]] = ()

    @property
    def band_names(self) -> list[str]:
        return [band.label for band in self.model.bands]

    @cached_property
    def of_spectra(self) -> Classifier:
        """A model for a view whose texture is not known yet."""
        if not self.model.texture:
            return self.model
        return _draft(self.gathered, None, self.scene.recipe.settings, None, Progress())

    def fit_texture(self, progress: Progress) -> FittedTexture:
        """It takes seconds the first time, and next to nothing later."""
        task = with_texture(self.gathered, self.scene.recipe.settings.seed, progress).task
        return FittedTexture(task.texture, task.texture_weight)

    def settled(self, progress: Progress) -> "Learnt":
        """With the model that Train classifier makes from the same polygons and settings."""
        recipe = self.scene.recipe
        request = TrainRequest(
            self.request,
            recipe.settings,
            options=MapOptions(smoothing=recipe.smoothing),
            texture="on" if self.uses_texture else "off",
        )
        training = train_gathered(request, self.gathered, None, progress)
        return replace(
            self,
            model=cast(Classifier, training.model),
            tuning=training.tuned.hyper,
            fitted=self.fit_texture(progress) if self.uses_texture else None,
            is_settled=True,
            doubtful=self._doubtful(training.samples),
        )

    def sites(self, table: Table, passed: list[bytes], progress: Progress) -> list[Place]:
        """One round of suggestions, the best first, clear of `table`'s shapes and the `passed`."""
        drawn, keys = table.rows([], progress, self.scene).shapes, label_keys(self.model.link)
        bands = replace(self.scene.bands, texture=self.model.texture)
        found = suggest_sites(bands, self.model, [*drawn, *passed], len(keys), progress)
        return [Place(s.outline, None if s.suggested is None else keys[s.suggested]) for s in found]

    def accuracy(
        self, table: Table, classes: ClassList, corrections: Table | None, progress: Progress
    ) -> MapAccuracy:
        """Of the whole scene's map, at the check points. Its classes are named as `classes` are."""

        def named(entry: MapClass, label: object) -> MapClass:
            choice = classes.find(label)
            return replace(entry, name=choice.name) if choice else entry

        link, pixels = self.model.link, self.gathered.samples.pixels
        drawn = map(named, link.classes, label_keys(link))
        fixes = read_corrections(corrections, self.scene, progress) if corrections else ()
        fixes, _ = applicable(fixes, Legend(link.classes, code_type(link.classes)[2]).entries)
        found = accuracy_at(
            CheckPoints.read(table, self.scene, progress),
            self.scene.at_points.with_texture(self.model.texture),
            ClassLayers(
                self.model, (MAIN,), smoothing=self.scene.recipe.smoothing, corrections=fixes
            ),
            None if pixels is None else pixels[:, 1:],
            progress,
            {entry.code: entry.name for entry in drawn},
        )
        undrawn = [named(entry, entry.name) for entry in found.classes[found.legend_size :]]
        return replace(found, classes=[*found.classes[: found.legend_size], *undrawn])

    def _doubtful(self, samples: Samples) -> list[tuple[int, Key, Key]]:
        keys = label_keys(self.model.link)
        return [
            (self.gathered.ids[origin], keys[drawn], keys[resembled])
            for origin, drawn, resembled in doubtful_polygons(samples)
        ]


def sketch(
    scene: LiveScene,
    table: Table,
    field: str,
    earlier: Learnt | None,
    fitted: FittedTexture | None,
    progress: Progress,
) -> Learnt:
    """A model of some of the samples, with the `earlier` tuning and no validation."""
    is_textured = uses_texture(scene.recipe.texture, [scene.open().grid], Progress())
    progress, log = progress.logged()
    settings = scene.recipe.settings
    request = SampleRequest(table, field, scene, bands=scene.recipe.bands)
    gathered = gather_classes(request, request.drawn_on, settings, progress)
    scene.sampled.drop_unused()  # the pixels of polygons that have changed
    warning, task, samples = next(iter(log.warnings), ""), gathered.task, gathered.samples
    task.check(samples, settings)
    tuning = earlier.tuning if earlier else None
    model = _draft(gathered, fitted, settings, tuning, progress)
    if earlier and earlier.model.link.classes == model.link.classes:
        model = replace(model, link=earlier.model.link)  # its confidence may be calibrated
    signatures = {
        key: samples.spectra[samples.target == index].mean(axis=0).tolist()
        for index, key in enumerate(label_keys(model.link))
    }
    return Learnt(scene, request, gathered, model, tuning, signatures, warning, is_textured, fitted)


def _draft(
    gathered: Gathered[Classification],
    fitted: FittedTexture | None,
    settings: Settings,
    tuning: Hyperparameters | None,
    progress: Progress,
) -> Classifier:
    """Goes straight to the optimum that annealing would approach."""
    task, samples = gathered.task, gathered.samples
    counts = np.bincount(samples.target)
    some = samples.capped(samples.target, math.ceil(_QUICK_SAMPLES / len(counts)), settings.seed)
    if fitted:
        task = replace(task, texture=fitted.texture, texture_weight=fitted.weight)
        scenes = [replace(scene, texture=fitted.texture) for scene in gathered.scenes]
        some = replace(some, spectra=spectra_at(scenes, some, progress))
    prepared = task.prepare(some, settings)
    tuning = tuning or Hyperparameters(Kernel(settings.kernel, default_gamma(prepared)), _FIRST_C)
    hyper = replace(tuning, centres=min(tuning.centres or _QUICK_CENTRES, _QUICK_CENTRES))
    # Each sample also stands for those of its class that were left out.
    weights = ((counts.mean() if settings.balance else counts) / np.bincount(some.target))[
        some.target
    ]
    fit = replace(prepared.fit, hyper=hyper, weights=weights)
    with single_threaded_blas():
        [expansion] = Joint().draft(
            [fit], settings, Annealing(LocalDescent(), settings.seed), progress
        )
    return cast(Classifier, prepared.model(expansion))
