"""The accuracy of a finished map, and the areas of its classes."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare
from qsvm_qgis.core import defaults


class AssessAccuracy(Algorithm):
    ID = "assessaccuracy"
    TITLE = "Assess accuracy"
    GROUP = "assess"
    TAGS = "accuracy,validation,confusion matrix,error matrix,kappa,area,hectares,olofsson,rmse"
    HELP = (
        "Compares a map with reference data that were not used to train it.\n"
        "With points from <b>Create validation points</b>, or another random sample, it estimates "
        "the accuracy of the whole map and each class's area in hectares, with 95% intervals "
        "(Olofsson et al. 2014). Hand-picked points and polygons get the confusion matrix alone.\n"
        "For a continuous map, such as chlorophyll, it plots measured against mapped values and "
        "gives their errors."
    )
    FIGURES: ClassVar[dict[str, str]] = {
        "OVERALL_ACCURACY": "Overall accuracy, area-adjusted where the sample allows",
        "ACCURACY_MARGIN": "Half the 95% interval of the area-adjusted accuracy",
        "KAPPA": "Kappa",
        **dataparameters.ERROR_FIGURES,
    }

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes or of a continuous quantity.")
        yield declare.features(
            "SAMPLES",
            "Reference data",
            "Points or polygons whose true class or value is known.",
            tables_too=True,
            optional=True,
        )
        yield declare.field(
            "FIELD",
            "Reference field",
            "The map's class names or codes, or the measured values.",
            defaultValue="reference",
            optional=True,
        )
        yield declare.flag(
            "RANDOM_SAMPLE",
            "The points are a random sample (RANDOM_SAMPLE)",
            "Tick it for points that another tool drew at random or on a grid, over the whole map "
            "or within each of its classes. Points from Create validation points do not need it.",
        )
        yield from declare.advanced(
            dataparameters.labels(),
            declare.choice(
                "KIND",
                "Kind of map",
                "auto takes a map as continuous if it has no legend, and it or the reference "
                "holds fractions.",
                defaults.MAP_KINDS,
            ),
            declare.text(
                "IGNORE_VALUES",
                "Labels that mean unlabelled",
                "With commas between them, such as: 0, unknown. Unless they are mapped classes, "
                "−999, −9999 and Unclassified always do.",
            ),
            *dataparameters.mask(),
        )
        yield declare.report_output("The accuracy, the areas and the matrix.", optional=False)
        yield declare.features_output(
            "OUTPUT_AREAS",
            "Areas",
            "A row for each class: mapped and estimated hectares, the 95% interval, and "
            "producer's and user's accuracy. Empty where the sample cannot bear estimates.",
            type=Qgis.ProcessingSourceType.Vector,
            **declare.ON_REQUEST,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene, self._shown = lazy.read_map(run)
        are_classes = {"classes": True, "continuous": False}.get(run.choice("KIND"))
        self._table, self._field = lazy.read_samples(run, are_classes)

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        request = lazy.AssessRequest(
            self._scene,
            self._table,
            self._field,
            run.required_output("OUTPUT_REPORT"),
            run.choice("KIND"),
            run.flag("RANDOM_SAMPLE"),
            run.items("IGNORE_VALUES"),
            self._shown,
        )
        figures, areas = lazy.assess(request, run.progress)
        if run.given("OUTPUT_AREAS"):
            run.write_table("OUTPUT_AREAS", areas)
        return {name: x for name, x in figures.items() if name in self.FIGURES and math.isfinite(x)}
