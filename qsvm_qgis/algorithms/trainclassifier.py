"""Trains a classifier, and can map the scene in the same run."""

from collections.abc import Iterator
from typing import Any, ClassVar

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare, mapparameters, methodparameters


class TrainClassifier(Algorithm):
    ID = "trainclassifier"
    TITLE = "Train classifier"
    GROUP = "train"
    LEARNS_CLASSES = True
    TAGS = "classification,supervised,land cover,svm,support vector,machine learning,quantum,qsvm"
    HELP = (
        "<p>Learns land-cover classes from polygons or points over a raster, or from a table of "
        "spectra, and maps the raster.</p>"
        "<p>The defaults need no tuning and no account. Draw five to ten polygons or more of each "
        "class, spread over the scene. <b>Suggest samples</b> says where more would help most.</p>"
        "<p>Only random points can measure the map: give them as check points, under Advanced "
        "Parameters. Without them, the report gives the agreement with polygons that took no "
        "part in training.</p>"
        "<p>By default a classical annealer solves the model's QUBOs. For multispectral data a "
        "classical pilot SVM is fitted first, which alone gives nearly the same map.</p>"
        "<p>Pixels unlike all the samples, such as cloud, come out unclassified. Save the model to "
        "map other scenes with <b>Classify raster</b>.</p>"
    )
    FIGURES: ClassVar[dict[str, str]] = {
        "MAP_ACCURACY": "With CHECK_POINTS, the accuracy of the map",
        "MAP_ACCURACY_LOW": "Lower end of the 95% interval of the map's accuracy",
        "MAP_ACCURACY_HIGH": "Upper end of the 95% interval of the map's accuracy",
        "OVERALL_ACCURACY": "Agreement with the polygons, when held out",
        "ACCURACY_LOW": "Lower end of the agreement's 95% interval",
        "ACCURACY_HIGH": "Upper end of the agreement's 95% interval",
        "ACCURACY_BY_PIXEL": "The agreement without smoothing",
        "KAPPA": "Kappa on held-out polygons",
        "CONTROL_ACCURACY": "With dwave or dwave-emulated, the agreement that random answers give",
        **dataparameters.WORK_FIGURES,
        **mapparameters.CLASS_MAP_FIGURES,
        **mapparameters.CORRECTED_FIGURES,
    }

    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(mapparameters.class_pixels())

    def define(self) -> Iterator[declare.Parameter]:
        yield from dataparameters.training_data(
            "Polygons, points or lines", "Class field", "Text or whole numbers; 0 is a class too."
        )
        yield mapparameters.smoothing()
        yield mapparameters.texture()
        yield from declare.advanced(
            mapparameters.check_points(),
            mapparameters.corrections(),
            *dataparameters.sampling(),
            declare.flag(
                "NEIGHBOURHOOD",
                "Learn from smoothed spectra (for large fields)",
                "Averages each pixel with like pixels around it, before training and before "
                "mapping. It gains much on large fields, and loses on towns and other fine grain. "
                "The model then maps rasters only, not tables.",
            ),
            mapparameters.force_class(),
            methodparameters.balance(),
            dataparameters.band_columns(),
            dataparameters.range_override(),
            *methodparameters.method(),
            *methodparameters.hyperparameters(),
            *methodparameters.annealing(),
        )
        *everyday, qubos = dataparameters.training_outputs("Classified map")
        yield from everyday
        yield mapparameters.confidence_output()
        yield declare.features_output(
            "OUTPUT_CONTRADICTED",
            "Doubtful samples",
            "The training features whose spectra lie among those of another class, the strongest "
            "first. They may be mislabelled, or mixed.",
            **declare.ON_REQUEST,
        )
        yield qubos

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, "classification")
        self._options = lazy.map_options(run, self._samples.scene)
        self._points = lazy.read_table(run, "CHECK_POINTS") if run.given("CHECK_POINTS") else None

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        return lazy.run_training(run, self._samples, self._options, self.FIGURES, self._points)
