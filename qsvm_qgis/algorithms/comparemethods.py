from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare, maps, methods
from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError


class CompareMethods(Algorithm):
    ID = "comparemethods"
    TITLE = "Compare methods"
    GROUP = "assess"
    TAGS = "benchmark,cross-validation,random forest,svm,quantum,annealer,d-wave,solver"
    HELP = (
        "Cross-validates each chosen method and solver on the same folds of your samples, beside "
        "scikit-learn's SVM and a random forest. The report says which differences are clear, and "
        "plots the results against QUBOs and solver time.\n"
        "With dwave, every fold is solved on the QPU, and QPU_BUDGET covers the whole comparison. "
        "dwave and dwave-emulated are also compared with random answers, as a control."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Raster to train on", optional=True).help(
            "The scene under the samples. A table of spectra needs none."
        ),
        data.SAMPLES,
        declare.field("FIELD", "Class or measured field", preselected="class", optional=True).help(
            "It holds the class or the value to learn."
        ),
        declare.choice(
            "METHOD",
            "Methods",
            defaults.METHODS,
            allowMultiple=True,
            defaultValue=["joint", "ensemble"],
        ).help("See Train classifier. classical, which is scikit-learn's SVM, is always included."),
        declare.choice(
            "SOLVER", "Solvers", defaults.SOLVERS, allowMultiple=True, defaultValue=["local"]
        ).help("Only dwave is quantum hardware, and it needs an account. random is a control."),
    )
    ADVANCED = (
        declare.choice("TASK", "Task", ("auto", *defaults.TASKS)).help(
            "auto treats text and whole numbers as classes, and decimals as measurements."
        ),
        declare.choice("VARIABLE", "Variable", defaults.VARIABLES).help("See Train regressor."),
        data.FEATURES,
        *data.SAMPLING,
        *data.MATCH_UPS,
        maps.TEXTURE,
        methods.BALANCE,
        *methods.HYPERPARAMETERS,
        *methods.REGRESSION,
        methods.START_FROM,
        maps.WATER_MASK,
        *methods.ANNEALING,
    )
    OUTPUTS = (
        data.REPORT.help("Each result with its 95% interval."),
        declare.table_output("OUTPUT", "Comparison", optional=True).help(
            "One row for each method and solver."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, run.choice("TASK"))

    def execute(self, run: "lazy.Run") -> None:
        if not (run.given("OUTPUT") or run.given("OUTPUT_REPORT")):
            raise InputError("Give OUTPUT_REPORT or OUTPUT, or the comparison would be lost.")
        request = lazy.CompareRequest(
            self._samples,
            run.strings("METHOD"),
            run.strings("SOLVER"),
            lazy.read_settings(run),
            run.output("OUTPUT_REPORT"),
            lazy.typed_parameters(run, self._samples),
            run.choice("TEXTURE"),
        )
        run.write_table("OUTPUT", lazy.compare_methods(request, run.progress))
