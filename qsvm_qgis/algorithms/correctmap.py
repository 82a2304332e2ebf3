from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare, maps


class CorrectMap(Algorithm):
    ID = "correctmap"
    TITLE = "Correct map"
    GROUP = "map"
    TAGS = "correct,fix,edit,paint,burn,reclassify,manual,polygons,land cover"
    HELP = (
        "Paints polygons over a map, to correct it by hand. Unclassified pixels are painted too, "
        "but nodata is not. The new map records the share that was corrected.\n"
        "To paint a class that the map lacks, first give it a code and a name in the map's "
        "<i>Paletted/Unique values</i> style."
    )
    PARAMETERS = (data.CLASS_MAP, maps.CORRECTIONS.changed(optional=False))
    OUTPUTS = (declare.raster_output("OUTPUT", "Corrected map").help("It keeps the legend."),)
    RESULTS = (maps.CORRECTED_PIXELS,)

    def read_layers(self, run: "lazy.Run") -> None:
        self._map, self._legend = lazy.read_map(run)
        self._corrections = lazy.read_table(run, "CORRECTIONS")

    def execute(self, run: "lazy.Run") -> Results:
        output = run.required_output("OUTPUT")
        request = lazy.CorrectRequest(self._map, self._corrections, output, self._legend)
        return {"CORRECTED_PIXELS": lazy.correct_map(request, run.progress)}
