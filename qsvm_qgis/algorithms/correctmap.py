"""Paints corrections on a map of classes."""

from collections.abc import Iterator
from typing import Any

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare, mapparameters


class CorrectMap(Algorithm):
    ID = "correctmap"
    TITLE = "Correct map"
    GROUP = "map"
    TAGS = "correct,fix,edit,paint,burn,reclassify,manual,polygons,land cover"
    HELP = (
        "Gives the pixels under each polygon the class in its field <i>class</i>. With a class in "
        "its field <i>only</i>, a polygon replaces just that one. Where polygons overlap, the "
        "later one wins.\n"
        "Nodata stays nodata, and unclassified pixels get the class. The new map keeps the codes, "
        "names, colours and date, and records the share that was corrected.\n"
        "A class that the map lacks is an error. To add one, first give it a code and a name in "
        "the map's Paletted/Unique values style."
    )
    FIGURES = mapparameters.CORRECTED_FIGURES

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes, from this or another program.")
        yield mapparameters.corrections(optional=False)
        yield declare.raster_output("OUTPUT", "Corrected map", "A GeoTIFF with the same legend.")

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene, self._shown = lazy.read_map(run)
        self._corrections = lazy.read_table(run, "CORRECTIONS")

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        output = run.required_output("OUTPUT")
        request = lazy.CorrectRequest(self._scene, self._corrections, output, self._shown)
        return {"CORRECTED_PIXELS": lazy.correct_map(request, run.progress)}
