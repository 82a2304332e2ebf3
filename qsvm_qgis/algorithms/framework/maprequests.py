"""The parameters of applying a model, as a request."""

from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem

from qsvm_qgis.algorithms.framework.inputs import optional_table
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.model.model import Model, Regressor
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.geo.mapping import maplayers
from qsvm_qgis.geo.mapping.mapper import MapCounts
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.map import MapOptions, MapRequest, map_raster

_LAYERS = {
    "OUTPUT": maplayers.MAIN,
    "OUTPUT_CONFIDENCE": maplayers.CONFIDENCE,
    "OUTPUT_PROBABILITIES": maplayers.PROBABILITIES,
    "OUTPUT_LOWER": maplayers.LOWER,
    "OUTPUT_UPPER": maplayers.UPPER,
    "OUTPUT_APPLICABILITY": maplayers.APPLICABILITY,
}


def read_classifier(run: Run) -> Model:
    model = load_model(run.file("MODEL"))
    if isinstance(model, Regressor):
        raise InputError("The model is a regressor. Use Estimate raster to map with it.")
    return model


def model_choice(run: Run) -> tuple[str, str]:
    """MODEL and BUILT_IN, each empty if it was not given."""
    return run.file("MODEL"), run.choice("BUILT_IN") if run.given("BUILT_IN") else ""


def matching(run: Run) -> Matching:
    return Matching(run.items("BAND_ORDER"), run.number("WAVELENGTH_TOLERANCE"))


def map_options(run: Run, scene: Scene | None) -> MapOptions:
    """Call it from `read_layers`, since EXTENT may name a layer."""
    extent = None
    if scene and run.given("EXTENT"):
        crs = QgsCoordinateReferenceSystem.fromWkt(scene.crs)
        box = run.algorithm.parameterAsExtent(run.parameters, "EXTENT", run.context, crs)
        extent = (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())
    return MapOptions(
        extent,
        matching(run),
        corrections=optional_table(run, "CORRECTIONS"),
        **run.named(run.flag, "SKIP_RANGE_CHECK", "FORCE_CLASS", "FORCE_VALUE"),
        **run.named(run.text, "SCHEDULER"),
        **run.named(run.choice, "SMOOTHING", "WATER_MASK"),
        **run.named(run.number, "MIN_CONFIDENCE"),
    )


def map_paths(run: Run) -> dict[str, Path]:
    return {layer: run.required_output(name) for name, layer in _LAYERS.items() if run.output(name)}


def run_mapping(run: Run, scene: Scene, model: Model, options: MapOptions) -> dict[str, Any]:
    request = MapRequest(scene, model, map_paths(run), options)
    return pixel_counts(map_raster(request, run.progress))


def pixel_counts(counts: MapCounts) -> dict[str, Any]:
    return {
        "MAPPED_PIXELS": counts.mapped,
        "NODATA_PIXELS": counts.nodata + counts.unusable,
        "MASKED_PIXELS": counts.masked,
        "UNFAMILIAR_PIXELS": counts.unfamiliar,
        "UNCLASSIFIED_PIXELS": counts.unclassified,
        "CORRECTED_PIXELS": counts.corrected,
        "CLASS_PIXELS": counts.classes,
    }
