from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare, maps, methods
from qsvm_qgis.algorithms.parameters.declare import ON_REQUEST


class TrainClassifier(Algorithm):
    ID = "trainclassifier"
    TITLE = "Train classifier"
    GROUP = "train"
    TAGS = "classification,supervised,land cover,svm,support vector,machine learning,quantum,qsvm"
    LEARNS_CLASSES = True
    HELP = (
        "Learns land-cover classes from your samples, and maps the raster. Pixels unlike all the "
        "samples, such as cloud, are left unclassified.\n"
        "Draw at least five to ten polygons of each class, spread over the scene. "
        "<b>Suggest samples</b> shows where more would help most. The defaults need no tuning and "
        "no account.\n"
        "The report gives the agreement with polygons that were held out of training. That is not "
        "the map's accuracy. To measure that, give random check points under <i>Advanced "
        "Parameters</i>.\n"
        "Save the model to map other scenes with <b>Classify raster</b>.\n"
        "The model is a support vector machine (SVM), trained by solving binary optimisation "
        "problems (QUBOs). By default, a classical annealer solves them on your computer. For "
        "multispectral data, a classical pilot SVM is fitted first, which alone gives nearly the "
        "same map."
    )
    PARAMETERS = (
        data.TRAINING_RASTER,
        data.SAMPLES,
        declare.field("FIELD", "Class field", preselected="class", optional=True).help(
            "Text or whole numbers. 0 counts as a class."
        ),
        maps.SMOOTHING,
        maps.TEXTURE,
    )
    ADVANCED = (
        maps.CHECK_POINTS,
        maps.CORRECTIONS,
        *data.SAMPLING,
        declare.flag("NEIGHBOURHOOD", "Learn from smoothed spectra (for large fields)").help(
            "Averages each pixel with similar pixels around it, before training and mapping. It "
            "helps much on large fields, but harms towns and other fine detail. The model cannot "
            "be applied to tables."
        ),
        maps.FORCE_CLASS,
        methods.BALANCE,
        data.FEATURES,
        maps.SKIP_RANGE_CHECK,
        methods.METHOD,
        methods.SOLVER,
        *methods.HYPERPARAMETERS,
        *methods.ANNEALING,
    )
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Classified map", optional=True).help(
            "The raster, mapped with the new model."
        ),
        methods.MODEL_OUTPUT,
        methods.REPORT,
        maps.CONFIDENCE,
        declare.features_output("OUTPUT_CONTRADICTED", "Doubtful samples", **ON_REQUEST).help(
            "The samples whose spectra look like another class, the most doubtful first. They may "
            "be mislabelled or mixed."
        ),
        methods.QUBOS_OUTPUT,
    )
    RESULTS = (
        declare.figure("MAP_ACCURACY", "The map's accuracy, from CHECK_POINTS"),
        declare.figure("MAP_ACCURACY_LOW", "Lower end of the accuracy's 95% interval"),
        declare.figure("MAP_ACCURACY_HIGH", "Upper end of the accuracy's 95% interval"),
        declare.figure("OVERALL_ACCURACY", "Agreement with held-out polygons"),
        declare.figure("ACCURACY_LOW", "Lower end of the agreement's 95% interval"),
        declare.figure("ACCURACY_HIGH", "Upper end of the agreement's 95% interval"),
        declare.figure("ACCURACY_BY_PIXEL", "Agreement without smoothing"),
        declare.figure("KAPPA", "Kappa on held-out polygons"),
        declare.figure("CONTROL_ACCURACY", "Agreement from random answers, with a D-Wave solver"),
        *methods.MODEL_SIZE,
        *maps.CLASS_COUNTS,
        maps.CORRECTED_PIXELS,
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, "classification")
        self._options = lazy.map_options(run, self._samples.scene)
        self._points = lazy.optional_table(run, "CHECK_POINTS")

    def execute(self, run: "lazy.Run") -> Results:
        return lazy.run_training(run, self._samples, self._options, self._points)
