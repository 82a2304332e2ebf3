from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import declare, maps
from qsvm_qgis.algorithms.parameters.declare import ON_REQUEST


class ClassifyRaster(Algorithm):
    ID = "classifyraster"
    TITLE = "Classify raster"
    GROUP = "map"
    TAGS = "classification,predict,apply,land cover,map,confidence,probability,svm,batch"
    HELP = (
        "Maps a scene with a model from <b>Train classifier</b>. Pixels unlike all the training "
        "data, such as cloud, are left unclassified.\n"
        "The run stops if the scene is in other units, or the model clearly does not fit it. For "
        "another season or year, use <b>Update map</b>. If only the light or haze differs, run "
        "<b>Match scene</b> first."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Raster").help(
            "A scene with the same bands and units as the training data, in any order."
        ),
        maps.MODEL,
        maps.SMOOTHING,
    )
    ADVANCED = (
        maps.CORRECTIONS,
        declare.number("MIN_CONFIDENCE", "Minimum confidence", 0, minValue=0, maxValue=1).help(
            "Pixels with a lower confidence, from 0 to 1, are left unclassified."
        ),
        maps.FORCE_CLASS,
        *maps.MAPPING,
    )
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Classified map").help(
            "It has the model's class names and colours."
        ),
        maps.CONFIDENCE,
        declare.raster_output("OUTPUT_PROBABILITIES", "Class probabilities", **ON_REQUEST).help(
            "One band for each class."
        ),
        maps.APPLICABILITY,
    )
    RESULTS = (*maps.CLASS_COUNTS, maps.CORRECTED_PIXELS)

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene = lazy.read_scene(run)
        self._options = lazy.map_options(run, self._scene)

    def execute(self, run: "lazy.Run") -> Results:
        return lazy.run_mapping(run, self._scene, lazy.read_classifier(run), self._options)
