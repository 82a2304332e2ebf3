"""Trains a classifier, and can map the scene in the same run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from qsvm_qgis.algorithms.common import methodoptions, options
from qsvm_qgis.algorithms.common import parameters as p
from qsvm_qgis.algorithms.common.base import Algorithm

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.common.run import Run


class TrainClassifier(Algorithm):
    ID = "trainclassifier"
    TITLE = "Train classifier"
    GROUP = "train"
    TAGS = "classification,supervised,land cover,svm,support vector,machine learning,quantum,qsvm"
    HELP = (
        "<p>Learns land-cover classes from polygons or points over a raster, or from a table of "
        "spectra, and maps the raster.</p>"
        "<p>The defaults need no tuning and no account. The report gives the accuracy on polygons "
        "that took no part in training, so draw five to ten or more of each class, spread over the "
        "scene.</p>"
        "<p>Pixels unlike all the samples, such as cloud, come out unclassified. Save the model to "
        "map other scenes with <b>Classify raster</b>.</p>"
    )
    FIGURES: ClassVar[dict[str, str]] = {
        "OVERALL_ACCURACY": "Accuracy on held-out polygons",
        "KAPPA": "Kappa on held-out polygons",
        **options.WORK_FIGURES,
    }

    def define(self) -> Iterator[p.Parameter]:
        yield from options.training_data(
            "Polygons, points or lines", "Class field", "Text or whole numbers; 0 is a class too."
        )
        yield from p.advanced(
            options.band_columns(),
            *options.sampling(),
            methodoptions.balance(),
            options.range_override(),
            *methodoptions.method(),
            *methodoptions.hyperparameters(),
            *methodoptions.annealing(),
        )
        yield from options.training_outputs("Classified map")
        yield p.features_output(
            "OUTPUT_CONTRADICTED",
            "Contradicted samples",
            "The training features that were mostly taken for another class when held out: "
            "mislabelled, mixed, or the only one of their kind.",
            **p.ON_REQUEST,
        )

    def read_layers(self, run: "Run") -> None:
        from qsvm_qgis.algorithms.common.gathering import read_inputs

        self._inputs = read_inputs(run)

    def execute(self, run: "Run") -> dict[str, Any]:
        from qsvm_qgis.algorithms.common.contradicted import write_contradicted
        from qsvm_qgis.algorithms.common.fitting import figures, run_training

        training, ids = run_training(run, self._inputs, has_classes=True)
        if run.given("OUTPUT_CONTRADICTED"):
            write_contradicted(run, self._inputs.source, training, ids)
        return figures(training, self.FIGURES)
