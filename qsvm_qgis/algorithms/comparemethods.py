"""Compares methods and solvers on the user's own samples."""

from collections.abc import Iterator

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import (
    dataparameters,
    declare,
    mapparameters,
    methodparameters,
    regressorparameters,
)
from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError


class CompareMethods(Algorithm):
    ID = "comparemethods"
    TITLE = "Compare methods"
    GROUP = "assess"
    TAGS = "benchmark,cross-validation,random forest,svm,quantum,annealer,d-wave,solver"
    HELP = (
        "<p>Validates each chosen method with each chosen solver on the same folds of your "
        "samples, beside scikit-learn's SVM and a random forest.</p>"
        "<p>The report gives each one's held-out figure with its interval, and says which "
        "differences are clear. It plots them against QUBOs and solver time. With <b>dwave</b>, "
        "every fold is solved on the QPU, and QPU_BUDGET covers the whole comparison. It and "
        "<b>dwave-emulated</b> are set beside as many random reads, as a control.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield from dataparameters.training_data(
            "Polygons or points",
            "Class or measured field",
            "The class, or the value to learn.",
            maps=False,
        )
        yield declare.choice(
            "METHOD",
            "Methods",
            "classical, which is scikit-learn's SVM, is always included.",
            defaults.METHODS,
            allowMultiple=True,
            defaultValue=["joint", "ensemble"],
        )
        yield declare.choice(
            "SOLVER",
            "Solvers",
            "Only dwave is quantum hardware, and it needs an account. random is a control.",
            defaults.SOLVERS,
            allowMultiple=True,
            defaultValue=["local"],
        )
        yield from declare.advanced(
            declare.choice(
                "TASK",
                "Task",
                "auto takes text or whole numbers as classes, and fractions as a measurement.",
                ("auto", *defaults.TASKS),
            ),
            declare.choice("VARIABLE", "Variable", "For a regression.", defaults.VARIABLES),
            dataparameters.band_columns(),
            *dataparameters.sampling(),
            *dataparameters.match_ups(),
            mapparameters.texture(),
            methodparameters.balance(),
            *methodparameters.hyperparameters(),
            *methodparameters.regression(),
            regressorparameters.start_from(),
            regressorparameters.water_mask(),
            *methodparameters.annealing(),
        )
        yield declare.report_output("The comparison, with intervals.")
        yield declare.features_output(
            "OUTPUT",
            "Comparison",
            "A row for each method and solver.",
            type=Qgis.ProcessingSourceType.Vector,
            optional=True,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, run.choice("TASK"))

    def execute(self, run: "lazy.Run") -> None:
        if not (run.given("OUTPUT") or run.given("OUTPUT_REPORT")):
            raise InputError("Give OUTPUT_REPORT or OUTPUT, or the comparison would be lost.")
        request = lazy.CompareRequest(
            self._samples,
            tuple(run.get("EnumStrings", "METHOD")),
            tuple(run.get("EnumStrings", "SOLVER")),
            lazy.read_settings(run),
            run.output("OUTPUT_REPORT"),
            lazy.typed_parameters(run, self._samples),
            run.choice("TEXTURE"),
        )
        table = lazy.compare_methods(request, run.progress)
        if run.given("OUTPUT"):
            run.write_table("OUTPUT", table)
