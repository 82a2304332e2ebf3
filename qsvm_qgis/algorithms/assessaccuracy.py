from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare
from qsvm_qgis.algorithms.parameters.declare import ON_REQUEST
from qsvm_qgis.core import defaults


class AssessAccuracy(Algorithm):
    ID = "assessaccuracy"
    TITLE = "Assess accuracy"
    GROUP = "assess"
    TAGS = "accuracy,validation,confusion matrix,error matrix,kappa,area,hectares,olofsson,rmse"
    HELP = (
        "Compares a map with reference data that were not used to train it.\n"
        "With a random sample, such as that of <b>Create validation points</b>, it estimates the "
        "map's accuracy and each class's area, with 95% intervals (Olofsson et al. 2014). With "
        "hand-picked points or polygons, it gives only the confusion matrix.\n"
        "For a continuous map, such as chlorophyll, it plots mapped against measured values and "
        "gives the errors."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Map").help("A map of classes or of a continuous variable."),
        declare.table("SAMPLES", "Reference data", optional=True).help(
            "Points or polygons whose true class or value is known."
        ),
        declare.field("FIELD", "Reference field", defaultValue="reference", optional=True).help(
            "It holds the true class, by name or code, or the measured value."
        ),
        declare.flag("RANDOM_SAMPLE", "The points are a random sample (RANDOM_SAMPLE)").help(
            "Tick it if another tool placed the points at random or on a grid, over the whole map "
            "or within each class. Points from Create validation points do not need it."
        ),
    )
    ADVANCED = (
        data.LABELS,
        declare.choice("KIND", "Kind of map", defaults.MAP_KINDS).help(
            "auto treats a map as continuous if it has no legend, and it or the reference data "
            "hold decimals."
        ),
        data.IGNORE_VALUES.help(
            "Reference data with these labels are skipped, for example: 0, unknown. −999, −9999 "
            "and Unclassified are always skipped, unless they are classes of the map."
        ),
        *data.MASKING,
    )
    OUTPUTS = (
        data.REPORT.changed(optional=False).help("The accuracy, areas and confusion matrix."),
        declare.table_output("OUTPUT_AREAS", "Areas", **ON_REQUEST).help(
            "Each class's mapped and estimated hectares, 95% interval, and producer's and user's "
            "accuracy. The estimates are empty if the sample cannot support them."
        ),
    )
    RESULTS = (
        declare.figure("OVERALL_ACCURACY", "Overall accuracy, area-adjusted if the sample allows"),
        declare.figure("ACCURACY_MARGIN", "Half the 95% interval of the area-adjusted accuracy"),
        declare.figure("KAPPA", "Kappa"),
        *data.ERRORS,
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._map, self._legend = lazy.read_map(run)
        are_classes = {"classes": True, "continuous": False}.get(run.choice("KIND"))
        self._table, self._field = lazy.read_samples(run, are_classes)

    def execute(self, run: "lazy.Run") -> Results:
        request = lazy.AssessRequest(
            self._map,
            self._table,
            self._field,
            run.required_output("OUTPUT_REPORT"),
            run.choice("KIND"),
            run.flag("RANDOM_SAMPLE"),
            run.items("IGNORE_VALUES"),
            self._legend,
        )
        figures, areas = lazy.assess(request, run.progress)
        run.write_table("OUTPUT_AREAS", areas)
        return figures
