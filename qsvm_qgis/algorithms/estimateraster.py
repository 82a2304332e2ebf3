from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import declare, maps
from qsvm_qgis.algorithms.parameters.declare import ON_REQUEST


class EstimateRaster(Algorithm):
    ID = "estimateraster"
    TITLE = "Estimate raster"
    GROUP = "map"
    TAGS = "regression,predict,apply,chlorophyll,ocean colour,lake,map,uncertainty,interval,batch"
    HELP = (
        "Maps chlorophyll, or another variable, with a model from <b>Train regressor</b>. "
        "Chlorophyll is mapped only on water whose spectrum is like the training data.\n"
        "If you have no stations, choose a built-in model. <b>ocean</b> is trained on the stations "
        "of Valente et al. (2019), and <b>lakes</b> on GLORIA (Lehmann et al. 2023, CC BY 4.0)."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Raster").help(
            "A scene with the model's wavelengths. Rrs and reflectance are converted as needed."
        ),
        *maps.MODEL_OR_BUILT_IN,
    )
    ADVANCED = (maps.WATER_MASK, maps.FORCE_VALUE, *maps.MAPPING)
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Estimate").help("In the units of the measured field."),
        declare.raster_output("OUTPUT_LOWER", "Lower bound", **ON_REQUEST).help(
            "The lower end of each pixel's 90% interval, from the errors on held-out samples."
        ),
        declare.raster_output("OUTPUT_UPPER", "Upper bound", **ON_REQUEST).help(
            "The upper end of each pixel's 90% interval."
        ),
        maps.APPLICABILITY,
    )
    RESULTS = maps.PIXEL_COUNTS

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene = lazy.read_scene(run)
        self._options = lazy.map_options(run, self._scene)

    def execute(self, run: "lazy.Run") -> Results:
        choice, matching = lazy.model_choice(run), self._options.matching
        model = lazy.model_for_scene(*choice, self._scene, matching, run.progress)
        return lazy.run_mapping(run, self._scene, model, self._options)
