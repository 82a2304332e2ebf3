"""Maps a scene with a saved classifier."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qsvm_qgis.algorithms.common import options
from qsvm_qgis.algorithms.common import parameters as p
from qsvm_qgis.algorithms.common.base import Algorithm

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.common.run import Run


class ClassifyRaster(Algorithm):
    ID = "classifyraster"
    TITLE = "Classify raster"
    GROUP = "map"
    TAGS = "classification,predict,apply,land cover,map,confidence,probability,svm,batch"
    HELP = (
        "<p>Maps a scene with a model from <b>Train classifier</b>. The map opens with the model's "
        "class names and colours.</p>"
        "<p>Bands are matched by wavelength or name. Pixels unlike all the training data, such as "
        "cloud, come out unclassified, and a scene in the wrong units stops the run.</p>"
    )

    def define(self) -> Iterator[p.Parameter]:
        yield p.raster("INPUT", "Raster", "A scene with the bands and units of the training data.")
        yield options.model("Train classifier")
        yield from p.advanced(
            p.number(
                "MIN_CONFIDENCE",
                "Minimum confidence",
                "A pixel whose confidence is lower is unclassified.",
                0,
                minValue=0,
                maxValue=1,
            ),
            p.flag(
                "FORCE_CLASS",
                "Give every pixel a class",
                "Pixels unlike the training data too. Their class means little.",
            ),
            *options.mapping(),
        )
        yield p.raster_output("OUTPUT", "Classified map", "Class codes, with a legend.")
        yield p.raster_output(
            "OUTPUT_CONFIDENCE",
            "Confidence",
            "The chance that a pixel's class is right, calibrated on the held-out samples.",
            **p.ON_REQUEST,
        )
        yield p.raster_output(
            "OUTPUT_PROBABILITIES", "Class probabilities", "A band for each class.", **p.ON_REQUEST
        )
        yield options.applicability_output()

    def read_layers(self, run: "Run") -> None:
        from qsvm_qgis.algorithms.common.applying import read_target

        self._target = read_target(run)

    def execute(self, run: "Run") -> dict[str, Any]:
        from qsvm_qgis.algorithms.common.applying import read_model, write_maps

        write_maps(
            run,
            self._target,
            read_model(run, is_classifier=True),
            force=run.flag("FORCE_CLASS"),
            least_confidence=run.number("MIN_CONFIDENCE"),
        )
        return {}
