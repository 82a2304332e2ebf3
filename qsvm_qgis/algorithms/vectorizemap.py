from functools import partial

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare


class VectorizeMap(Algorithm):
    ID = "vectorizemap"
    TITLE = "Vectorize map"
    GROUP = "map"
    TAGS = "vectorize,vectorise,polygonize,polygons,raster to vector,shapefile,hectares"
    HELP = (
        "Turns each patch of a map into a polygon that follows the pixels' edges. Every lone pixel "
        "becomes a polygon too, so run <b>Sieve map</b> first."
    )
    PARAMETERS = (data.CLASS_MAP,)
    ADVANCED = data.MASKING
    OUTPUTS = (
        declare.polygons_output("OUTPUT", "Polygons").help(
            "They have the map's colours, and the fields <i>code</i>, <i>name</i> and "
            "<i>hectares</i>."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._request = lazy.PolygonsRequest(*lazy.read_map(run))

    def execute(self, run: "lazy.Run") -> None:
        polygons, classes = lazy.vectorize(self._request, run.progress)
        choices = [(entry.code, entry) for entry in classes]
        style = partial(lazy.styles.fill_classes, field="code", choices=choices)
        lazy.write_styled(run, "OUTPUT", polygons, style)
