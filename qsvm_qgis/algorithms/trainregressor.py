from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare, maps, methods
from qsvm_qgis.core import defaults


class TrainRegressor(Algorithm):
    ID = "trainregressor"
    TITLE = "Train regressor"
    GROUP = "train"
    TAGS = (
        "regression,chlorophyll,ocean colour,lake,water,match-up,leaf area index,svr,quantum,qsvr"
    )
    HELP = (
        "Learns chlorophyll, or any other measured variable, from field stations, and maps the "
        "raster. For chlorophyll, three stations are enough: with under 50, it corrects a built-in "
        "model.\n"
        "Points and polygons take their spectra from the raster, unless you choose columns. A "
        "table with columns such as Rrs443 has its own spectra, and only the bands that it shares "
        "with the raster are used.\n"
        "The report gives the error on stations that were held out of training, beside those of a "
        "constant, OCx and NDCI. <b>Estimate raster</b> can add a 90% interval, and show where not "
        "to trust the map."
    )
    PARAMETERS = (
        data.TRAINING_RASTER,
        data.SAMPLES.help("Stations or plots, or a table of spectra."),
        declare.field("FIELD", "Measured field", preselected="chl", optional=True).help(
            "It holds the value to learn, in the variable's unit."
        ),
        declare.choice("VARIABLE", "Variable", defaults.VARIABLES).help(
            "Chlorophyll (mg/m³), suspended matter (g/m³) and Secchi depth (m) are learnt on a "
            "log scale, and mapped only on water. Choose generic for any other variable."
        ),
        data.FEATURES,
    )
    ADVANCED = (
        methods.START_FROM,
        maps.WATER_MASK,
        maps.FORCE_VALUE,
        *data.MATCH_UPS,
        *data.SAMPLING,
        maps.SKIP_RANGE_CHECK,
        methods.METHOD,
        methods.SOLVER,
        *methods.HYPERPARAMETERS,
        *methods.REGRESSION,
        *methods.ANNEALING,
    )
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Estimate", optional=True).help(
            "The raster, mapped with the new model."
        ),
        methods.MODEL_OUTPUT,
        methods.REPORT,
        methods.QUBOS_OUTPUT,
    )
    RESULTS = (
        *data.ERRORS,
        declare.figure(
            "CONTROL_ERROR",
            "Error from random answers, with a D-Wave solver: MAE_FACTOR on a log scale, else MAE",
        ),
        *methods.MODEL_SIZE,
        *maps.PIXEL_COUNTS,
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, "regression")
        self._options = lazy.map_options(run, self._samples.scene)

    def execute(self, run: "lazy.Run") -> Results:
        return lazy.run_training(run, self._samples, self._options)
