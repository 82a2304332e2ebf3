from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare


class SieveMap(Algorithm):
    ID = "sievemap"
    TITLE = "Sieve map"
    GROUP = "map"
    TAGS = "sieve,clean,smooth,speckle,salt and pepper,minimum mapping unit,land cover"
    HELP = (
        "Merges each patch that is too small into its largest neighbour, until none is left. "
        "Nodata and unclassified pixels do not change, and a patch that touches only those is kept."
    )
    PARAMETERS = (
        data.CLASS_MAP,
        declare.integer("MIN_PIXELS", "Smallest patch to keep, in pixels", 10, minValue=1).help(
            "With pixels of 10 m, 10 pixels are 0.1 ha."
        ),
        declare.number("MIN_HECTARES", "Or the smallest patch in hectares", minValue=0).help(
            "If given, it replaces the size in pixels. It works in any CRS."
        ),
    )
    ADVANCED = (
        declare.flag("EIGHT_CONNECTEDNESS", "Pixels that touch at a corner are one patch").help(
            "Tick it to keep more of thin, diagonal features such as roads and rivers."
        ),
    )
    OUTPUTS = (declare.raster_output("OUTPUT", "Sieved map").help("It keeps the legend."),)

    def read_layers(self, run: "lazy.Run") -> None:
        self._map, self._legend = lazy.read_map(run)

    def execute(self, run: "lazy.Run") -> None:
        request = lazy.SieveRequest(
            self._map,
            run.required_output("OUTPUT"),
            run.integer("MIN_PIXELS"),
            run.optional_number("MIN_HECTARES"),
            run.flag("EIGHT_CONNECTEDNESS"),
            self._legend,
        )
        lazy.sieve_map(request, run.progress)
