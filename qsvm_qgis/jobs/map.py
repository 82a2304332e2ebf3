"""Applying a model to a scene."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from qsvm_qgis.core import defaults
from qsvm_qgis.core.accuracy.marks import TRAINED_AT
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.mapping import maplayers
from qsvm_qgis.geo.mapping.mapper import MapCounts, map_scene
from qsvm_qgis.geo.mapping.rangecheck import check_range
from qsvm_qgis.geo.mapping.shift import shift_remark
from qsvm_qgis.geo.raster.grid import Bounds
from qsvm_qgis.geo.raster.masks import own_clouds
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands, date_items
from qsvm_qgis.geo.raster.watermask import water_mask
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

    def __post_init__(self) -> None:
        known = maplayers.CLASS_LAYERS if self.model.is_classifier else maplayers.VALUE_LAYERS
        for name, path in self.maps.items():
            if path:
                check_choice("A layer of this model", name, known)


def map_raster(request: MapRequest, progress: Progress) -> MapCounts:
    model, options = request.model, request.options
    with writing(request.maps, request) as paths:
        raster, bands = Raster(request.scene.source), list(model.bands)
        if not request.trained_on:
            bands = options.matching.bands(bands, model.source_bands, raster.bands, progress)
        model = in_scene_units(model, request.scene, bands, not options.skip_range_check, progress)
        name, mask = request.scene.name, request.scene.mask
        water = water_mask(raster, name, options.water_mask, model.is_chlorophyll, progress)
        numbers = tuple(band.number for band in bands)
        # With its CRS stated, the scene opens in a tenth of the time for each check and thread.
        scene = SceneBands(
            replace(raster.source, crs=raster.grid.crs), numbers, mask, model.neighbourhood, water
        )
        region = raster.grid.showing(options.extent) if options.extent else None
        if options.extent and not region:
            raise InputError(f"The EXTENT lies outside {request.scene.name}.")
        if maplayers.MAIN not in paths:
            raise InputError("OUTPUT needs a file name.")
        if isinstance(model.link, ValueLink) and paths.keys() & {maplayers.LOWER, maplayers.UPPER}:
            model.link.required_interval()
        if clouds := [layer.rule.name for layer in own_clouds(raster, scene.numbers) if layer.rule]:
            names = listing(dict.fromkeys(clouds))
            progress.info(f"Masking by the raster's own {names}. CLOUDS=keep turns this off.")
        if not (request.trained_on or options.skip_range_check):
            check_range(scene, model, progress, region)
            if remark := shift_remark(replace(scene, neighbourhood=None), model, progress):
                progress.warn(remark)
        layers = maplayers.MapLayers(
            model, tuple(paths), options.force_class, options.min_confidence, options.smoothing
        )
        metadata = date_items(raster, scene.numbers)
        if trained_at := model.about.get("trained_at"):
            metadata[TRAINED_AT] = str(trained_at)
        scheduler = options.scheduler.strip()
        return map_scene(scene, layers, paths, progress, region, scheduler, metadata)
