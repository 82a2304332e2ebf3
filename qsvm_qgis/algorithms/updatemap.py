"""Brings an earlier map up to the date of a new scene."""

from collections.abc import Iterator
from typing import Any

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare, mapparameters
from qsvm_qgis.core import defaults


class UpdateMap(Algorithm):
    ID = "updatemap"
    TITLE = "Update map"
    GROUP = "map"
    TAGS = "change,detection,update,next year,season,land cover,deforestation,monitoring"
    HELP = (
        "Makes a new map from an earlier map and a new scene, with no drawing. It learns the scene "
        "from the ground that has not changed, so the season, the sensor and the bands may all "
        "differ from those of the earlier map.\n"
        "A pixel keeps its class unless the scene speaks strongly for another. Cloud is nodata. "
        "For the hectares, run <b>Map change</b> on the two maps."
    )
    FIGURES = mapparameters.CLASS_MAP_FIGURES

    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(mapparameters.class_pixels())

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "New scene", "Any bands. The new map has its grid.")
        yield declare.raster(
            "MAP", "Earlier map", "A map of classes, from this or another program, on any grid."
        )
        yield declare.number(
            "CHANGE_ODDS",
            "Odds needed for a change",
            "How many times likelier than its earlier class another must be. Higher gives less "
            "false change, and misses more real change.",
            defaults.CHANGE_ODDS,
            minValue=1,
        )
        yield mapparameters.texture()
        yield from declare.advanced(
            dataparameters.bands(), dataparameters.own_clouds(), *dataparameters.mask()
        )
        yield declare.raster_output("OUTPUT", "New map", "In the earlier map's codes and colours.")
        yield declare.raster_output(
            "OUTPUT_CONFIDENCE",
            "Confidence",
            "From 0 to 1: how well the scene and the earlier map together support a pixel's class.",
            **declare.ON_REQUEST,
        )
        yield dataparameters.model_output(
            "The classifier that was learnt from the new scene.", **declare.ON_REQUEST
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene = lazy.read_scene(run)
        self._earlier, self._shown = lazy.read_map(run, "MAP")

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        run.required_output("OUTPUT")
        request = lazy.UpdateRequest(
            self._scene,
            self._earlier,
            lazy.map_paths(run),
            run.output("OUTPUT_MODEL"),
            run.number("CHANGE_ODDS"),
            run.items("BANDS"),
            self._shown,
            run.choice("TEXTURE"),
        )
        return lazy.pixel_counts(run, lazy.update_map(request, run.progress))
