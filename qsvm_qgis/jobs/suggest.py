"""Suggesting where to draw the next samples: train quickly, and find the uncertain areas."""

from dataclasses import dataclass, replace

from qsvm_qgis.core import defaults, limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, MapClass
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.solvers.annealing import Annealing
from qsvm_qgis.core.solvers.local import LocalDescent
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.methods.joint import Joint
from qsvm_qgis.geo.mapping.sites import suggest_sites
from qsvm_qgis.geo.tables.spectra import refuse_cut_table
from qsvm_qgis.geo.tables.table import NewTable
from qsvm_qgis.jobs.gather import Gathered, SampleRequest, gather_classes
from qsvm_qgis.jobs.texture import uses_texture, with_texture

RANK = "rank"
_SAMPLES_PER_CLASS = 300  # more hardly move the uncertain areas, and take longer to train on
_MOST_SITES = 1000  # a day's labelling. Memory grows with the square of their number


@dataclass(frozen=True)
class SuggestRequest:
    samples: SampleRequest
    count: int = defaults.SUGGESTED_SITES
    seed: int = 0
    texture: str = defaults.TEXTURES[0]


def suggest_samples(
    request: SuggestRequest, progress: Progress
) -> tuple[NewTable, list[tuple[str, MapClass]]]:
    """The sites, and each class with the label that stands for it in the samples' field."""
    given = request.samples
    if not given.drawn_on:
        raise InputError("Suggestions need an INPUT raster, and SAMPLES that are drawn on it.")
    limits.refuse_above(_MOST_SITES, request.count, "sites asked for", "Lower COUNT.")
    refuse_cut_table(given.table)
    scene, *others = given.drawn_on
    field = given.table.field(given.field)
    if field.casefold() in (RANK, defaults.SUGGESTED_FIELD):
        raise InputError(f"The suggestions have a field {field!r} of their own. Rename FIELD.")
    settings = Settings(seed=request.seed)
    # The mask says where to look. Samples outside it are still used for training.
    everywhere = replace(scene, read_mask=lambda: None)
    few = replace(given, max_samples=given.max_samples or _SAMPLES_PER_CLASS)
    gathered = gather_classes(few, [everywhere, *others], settings, progress.part(0, 0.2))
    if uses_texture(request.texture, [each.open().grid for each in given.drawn_on], progress):
        gathered = with_texture(gathered, request.seed, progress.part(0.2, 0.4))
    model = _drafted(gathered, settings, progress.part(0.4, 0.6))
    bands = replace(gathered.scenes[0], mask=scene.mask)
    drawn = given.located.rows([], progress, scene).shapes
    sites = suggest_sites(bands, model, drawn, request.count, progress.part(0.6, 1), request.seed)
    if not sites:
        raise InputError(
            f"{scene.name} has no room for a site: all of it is nodata, masked or sampled already."
        )
    if len(sites) < request.count:
        progress.warn(f"There is room for only {len(sites):,} sites.")
    if unknown := sum(site.suggested is None for site in sites):
        progress.info(
            f"{unknown:,} of the {len(sites):,} sites are unlike all the samples. They may be a "
            "new class, a variant of a class, or cloud. Leave cloud unlabelled."
        )
    task = gathered.task
    labels = [str(entry.code) if task.numeric else entry.name for entry in task.classes]
    rows = []
    for rank, site in enumerate(sites, 1):
        label = UNCLASSIFIED_NAME if site.suggested is None else labels[site.suggested]
        rows.append((site.outline, [rank, None, label]))
    fields = {RANK: int, field: int if task.numeric else str, defaults.SUGGESTED_FIELD: str}
    choices = list(zip(labels, task.classes, strict=True))
    return NewTable(fields, rows, "Polygon", scene.crs), choices


def _drafted(gathered: Gathered, settings: Settings, progress: Progress) -> Model:
    """The default model, tuned as in training, but neither validated nor annealed."""
    task, samples, method = gathered.task, gathered.samples.canonical(), Joint()
    task.check(samples, settings)
    with single_threaded_blas():
        prepared, _ = method.tuned_fit(task, samples, settings, progress.quiet())
        descent = Annealing(LocalDescent(), settings.seed)
        [expansion] = method.draft([prepared.fit], settings, descent, progress)
    return prepared.model(expansion)
