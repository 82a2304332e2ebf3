"""Update map: an earlier map and a new scene give the new map."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bandchoice import choose_bands
from qsvm_qgis.core.modelfile import save_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.mapping.maplayers import MAIN
from qsvm_qgis.geo.mapping.mapper import MapCounts, map_scene
from qsvm_qgis.geo.mapping.shift import with_landmarks
from qsvm_qgis.geo.output.record import with_step, without_folders
from qsvm_qgis.geo.raster.scene import SceneBands, date_items
from qsvm_qgis.geo.series.updating import EarlierMap, UpdateLayers
from qsvm_qgis.jobs.files import LayerLegend, Scene, writing
from qsvm_qgis.jobs.map import model_facts, scene_facts
from qsvm_qgis.jobs.results.stableground import learn_stable_ground
from qsvm_qgis.jobs.texture import uses_texture


@dataclass(frozen=True)
class UpdateRequest:
    scene: Scene
    earlier: Scene
    maps: Mapping[str, Path | str]  # a path for `main`, and perhaps for `confidence`
    model: Path | str | None = None
    change_odds: float = defaults.CHANGE_ODDS
    bands: tuple[str, ...] = ()
    shown: LayerLegend = ()
    texture: str = defaults.TEXTURES[0]


def update_map(request: UpdateRequest, progress: Progress) -> MapCounts:
    if not 1 <= request.change_odds < np.inf:
        raise InputError(f"CHANGE_ODDS must be 1 or more, not {request.change_odds:g}.")
    with (
        writing({"model": request.model, **request.maps}, request) as paths,
        TemporaryDirectory(dir=paths[MAIN].parent, ignore_cleanup_errors=True) as scratch,
    ):
        raster = request.scene.open()
        bands = choose_bands(raster.bands, request.bands, True, progress)
        source = replace(raster.source, crs=raster.grid.crs)
        scene = SceneBands(source, tuple(band.number for band in bands), request.scene.mask)
        texture_of = scene if uses_texture(request.texture, [raster.grid], progress) else None
        classmap = ClassMap(request.earlier.source, request.shown)
        aligned = Path(scratch, "map.tif")
        earlier = EarlierMap.on_grid(classmap, raster.grid, aligned, progress.part(0, 0.1))
        samples = earlier.samples(scene, progress.part(0.1, 0.15))
        model = learn_stable_ground(
            samples, earlier.classes, bands, len(raster.bands), progress.part(0.15, 0.3), texture_of
        )
        if request.model:
            save_model(with_landmarks(model, source, scene.mask, progress), paths["model"])
        maps = {name: paths[name] for name in request.maps}
        layers = UpdateLayers(model, tuple(maps), earlier=earlier.classes, odds=request.change_odds)
        scene = replace(scene, beside=earlier.source, texture=model.texture)
        dates = date_items(raster, scene.numbers)
        facts = scene_facts(request.scene, raster, scene.numbers) | model_facts(model)
        facts |= {"earlier": without_folders(request.earlier.name), "change_odds": layers.odds}
        metadata = with_step(dates, "updated", **facts)
        return map_scene(scene, layers, maps, progress.part(0.3, 1), None, "", metadata)
