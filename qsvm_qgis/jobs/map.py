"""Applying a model to a scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from qsvm_qgis.core import defaults
from qsvm_qgis.core.accuracy.marks import TRAINED_AT
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.model.model import Classifier, Model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.core.texture.network import loaded_network
from qsvm_qgis.geo.classmaps.corrections import Correction, codes_of, read_corrections
from qsvm_qgis.geo.mapping.maplayers import ClassLayers, MapLayers, ValueLayers
from qsvm_qgis.geo.mapping.mapper import MapCounts, map_scene
from qsvm_qgis.geo.mapping.rangecheck import check_range
from qsvm_qgis.geo.mapping.shift import check_fit
from qsvm_qgis.geo.output.legend import Legend, code_type
from qsvm_qgis.geo.output.record import with_step, without_folders
from qsvm_qgis.geo.raster.grid import Bounds, Window
from qsvm_qgis.geo.raster.masks import own_clouds
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands, date_items
from qsvm_qgis.geo.raster.watermask import water_mask
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import Scene, writing
from qsvm_qgis.jobs.regressors import in_scene_units


@dataclass(frozen=True)
class MapOptions:
    """The parameters of mapping, in lower case. `extent` is in the scene's CRS."""

    extent: Bounds | None = None
    matching: Matching = field(default_factory=Matching)
    skip_range_check: bool = False
    scheduler: str = ""
    force_class: bool = False
    min_confidence: float = 0.0
    smoothing: str = defaults.SMOOTHINGS[0]
    water_mask: str = defaults.WATER_MASKS[0]
    force_value: bool = False
    corrections: Table | None = None

    def __post_init__(self) -> None:
        check_choice("SMOOTHING", self.smoothing, defaults.SMOOTHINGS)
        check_choice("WATER_MASK", self.water_mask, defaults.WATER_MASKS)
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"MIN_CONFIDENCE must be from 0 to 1, not {self.min_confidence:g}.")


@dataclass(frozen=True)
class MapRequest:
    """
    maps: a path for `main`, and for any other layer of `maplayers` that is wanted
    trained_on: whether the model's bands and range are this very scene's
    """

    scene: Scene
    model: Model
    maps: Mapping[str, Path | str]
    options: MapOptions = field(default_factory=MapOptions)
    trained_on: bool = False


class MapPlan(NamedTuple):
    """All that decides a map's pixels. `region` is None for the whole scene."""

    raster: Raster
    scene: SceneBands
    layers: MapLayers
    region: Window | None


def plan_map(request: MapRequest, names: tuple[str, ...], progress: Progress) -> MapPlan:
    """For the layers of these `names`."""
    model, options, given = request.model, request.options, request.scene
    raster, bands = Raster(given.source), list(model.bands)
    if model.texture:
        loaded_network()  # before any work
    if not request.trained_on:
        bands = options.matching.bands(bands, model.source_bands, raster.bands, progress)
    layers: MapLayers
    if isinstance(model, Classifier):
        layers = ClassLayers(
            model,
            names,
            options.force_class,
            options.min_confidence,
            options.smoothing,
            corrections=checked_corrections(options, given, model.link.classes, progress),
        )
        needs_water = False
    elif options.corrections:
        raise InputError("CORRECTIONS give classes, but this model estimates values.")
    else:
        model = in_scene_units(model, given, bands, not options.skip_range_check, progress)
        layers = ValueLayers(model, names, options.force_value)
        needs_water = bool(model.link.water_variable)
    water = water_mask(raster, given.name, options.water_mask, needs_water, progress)
    numbers = tuple(band.number for band in bands)
    # With its CRS stated, the scene opens in a tenth of the time for each check and thread.
    source = replace(raster.source, crs=raster.grid.crs)
    scene = SceneBands(
        source, numbers, given.mask, model.neighbourhood, water, texture=model.texture
    )
    region = raster.grid.showing(options.extent) if options.extent else None
    if options.extent and not region:
        raise InputError(f"The EXTENT lies outside {given.name}.")
    return MapPlan(raster, scene, layers, region)


def checked_corrections(
    options: MapOptions, scene: Scene | None, classes: Sequence[MapClass], progress: Progress
) -> tuple[Correction, ...]:
    """Raises if a correction names no class. Training calls it first, so as not to fail late."""
    if options.corrections is None:
        return ()
    if scene is None:
        raise InputError("CORRECTIONS correct a map, which needs an INPUT raster.")
    corrections = read_corrections(options.corrections, scene, progress)
    codes_of(corrections, Legend(tuple(classes), code_type(classes)[2]).entries)
    return corrections


def scene_facts(scene: Scene, raster: Raster, numbers: Sequence[int]) -> dict[str, object]:
    """What a map's record says of the image, of whose bands these `numbers` were used."""
    period, mask = raster.description.period_of(numbers), scene.mask
    labels = {band.number: band.label for band in raster.bands}
    mask_kind = None
    if mask:
        mask_kind = "raster" if mask.raster else "polygons"
    return {
        "image": without_folders(scene.name),
        "date": period.text if period and period.has_year else None,
        "bands": [without_folders(labels[number]) for number in numbers],
        "mask": mask_kind,
        "clouds": _own_cloud_names(raster, numbers),
    }


def model_facts(model: Model) -> dict[str, object]:
    """What a map's record says of the model. An older model knows less of itself."""
    names = ("polygons", "samples", "method", "solver", "annealer", "balance")
    facts = {name: model.about.get(name) for name in names}
    facts["texture"] = model.texture.described if model.texture else None
    return facts | {"neighbourhood": model.neighbourhood is not None}


def _own_cloud_names(raster: Raster, numbers: Sequence[int]) -> list[str]:
    return [*dict.fromkeys(layer.rule.name for layer in own_clouds(raster, numbers) if layer.rule)]


def map_raster(request: MapRequest, progress: Progress) -> MapCounts:
    options = request.options
    with writing(request.maps, request) as paths:
        raster, scene, layers, region = plan_map(request, tuple(paths), progress)
        model, numbers = layers.model, scene.numbers
        if names := listing(_own_cloud_names(raster, numbers)):
            progress.info(f"Masking by the raster's own {names}. CLOUDS=keep turns this off.")
        if not (request.trained_on or options.skip_range_check):
            check_range(scene, model, progress, region)
            if isinstance(model, Classifier):
                check_fit(scene, model, progress)
        if model.texture and not request.trained_on:
            progress.info(
                "To map several tiles without seams in the texture, join them as one VRT."
            )
        metadata = date_items(raster, numbers)
        if trained_at := model.about.get("trained_at"):
            metadata[TRAINED_AT] = str(trained_at)
        if isinstance(model, Classifier):
            metadata = with_step(
                metadata,
                "classified",
                **scene_facts(request.scene, raster, numbers),
                **model_facts(model),
                trained_on_image=request.trained_on,
                smoothing=options.smoothing,
                force_class=options.force_class,
                min_confidence=options.min_confidence,
            )
        scheduler = options.scheduler.strip()
        return map_scene(scene, layers, paths, progress, region, scheduler, metadata)
