"""Removes small patches from a map of classes."""

from collections.abc import Iterator

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare


class SieveMap(Algorithm):
    ID = "sievemap"
    TITLE = "Sieve map"
    GROUP = "map"
    TAGS = "sieve,clean,smooth,speckle,salt and pepper,minimum mapping unit,land cover"
    HELP = (
        "Gives each patch that is too small the class of its largest neighbour, until none is "
        "left. The map keeps its codes, names and colours.\n"
        "Nodata and unclassified pixels neither change nor spread, and a patch that touches "
        "nothing else stays."
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes, from this or another program.")
        yield declare.integer(
            "MIN_PIXELS",
            "Smallest patch to keep, in pixels",
            "With pixels of 10 m, 10 pixels are 0.1 ha.",
            default=10,
            minValue=1,
        )
        yield declare.number(
            "MIN_HECTARES",
            "Or the smallest patch in hectares",
            "Used in place of the pixels, if given. It holds in any CRS, degrees too.",
            minValue=0,
        )
        yield from declare.advanced(
            declare.flag(
                "EIGHT_CONNECTEDNESS",
                "Pixels that touch at a corner are one patch",
                "This keeps more of thin, slanting features such as roads and rivers.",
            )
        )
        yield declare.raster_output("OUTPUT", "Sieved map", "A GeoTIFF with the same legend.")

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene, self._shown = lazy.read_map(run)

    def execute(self, run: "lazy.Run") -> None:
        request = lazy.SieveRequest(
            self._scene,
            run.required_output("OUTPUT"),
            run.integer("MIN_PIXELS"),
            run.optional_number("MIN_HECTARES"),
            run.flag("EIGHT_CONNECTEDNESS"),
            self._shown,
        )
        lazy.sieve_map(request, run.progress)
