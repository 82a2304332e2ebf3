"""A map of classes as named, styled polygons."""

from collections.abc import Iterator
from functools import partial

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare


class VectorizeMap(Algorithm):
    ID = "vectorizemap"
    TITLE = "Vectorize map"
    GROUP = "map"
    TAGS = "vectorize,vectorise,polygonize,polygons,raster to vector,shapefile,hectares"
    HELP = (
        "Makes a polygon of each patch of a map, with its class's code, name and colour, and its "
        "hectares. The outlines follow the pixels' edges.\n"
        "Every lone pixel becomes a polygon, so run <b>Sieve map</b> first."
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes, from this or another program.")
        yield from declare.advanced(*dataparameters.mask())
        yield declare.features_output(
            "OUTPUT",
            "Polygons",
            "With the fields code, name and hectares, in the map's colours.",
            type=Qgis.ProcessingSourceType.VectorPolygon,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._request = lazy.PolygonsRequest(*lazy.read_map(run))

    def execute(self, run: "lazy.Run") -> None:
        polygons, classes = lazy.vectorize(self._request, run.progress)
        choices = [(entry.code, entry) for entry in classes]
        style = partial(lazy.styles.fill_classes, field="code", choices=choices)
        lazy.write_styled(run, "OUTPUT", polygons, style)
