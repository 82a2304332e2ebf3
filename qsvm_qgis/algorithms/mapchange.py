from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare


class MapChange(Algorithm):
    ID = "mapchange"
    TITLE = "Map change"
    GROUP = "map"
    TAGS = "change,detection,transition,from-to,difference,deforestation,cross tabulation,hectares"
    HELP = (
        "Compares two maps of one place. Each pixel gets a class such as <i>forest → urban</i>. "
        "Classes are paired by name, so the maps may have different codes, grids and CRSs.\n"
        "An error in either map shows as change, so make the later map with <b>Update map</b>. For "
        "areas with confidence intervals, run <b>Create validation points</b> on the result, and "
        "then <b>Assess accuracy</b>."
    )
    PARAMETERS = (
        declare.raster("BEFORE", "Earlier map").help("A map of classes. The result has its grid."),
        declare.raster("AFTER", "Later map").help("A map with the same class names."),
        declare.table("CLASS_PAIRS", "Pairs of classes", optional=True).help(
            "Use it if the legends differ. Its fields <i>before</i> and <i>after</i> hold a class "
            "of each map, by name or code. Several classes may pair with one."
        ),
    )
    ADVANCED = data.MASKING
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Change").help("Unchanged ground is shown pale."),
        declare.table_output("OUTPUT_AREAS", "Areas of change", optional=True).help(
            "The hectares, pixels and code of each pair of classes."
        ),
        data.REPORT.help("What each class lost and gained, and the largest changes."),
    )
    RESULTS = (
        declare.figure("CHANGED_HECTARES", "Hectares that changed class"),
        declare.figure("CHANGED_SHARE", "Their share of the area classified on both dates"),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._before, earlier_legend = lazy.read_map(run, "BEFORE")
        self._after, later_legend = lazy.read_map(run, "AFTER")
        self._legends = earlier_legend, later_legend
        self._pairs = lazy.optional_table(run, "CLASS_PAIRS")

    def execute(self, run: "lazy.Run") -> Results:
        outputs = run.required_output("OUTPUT"), run.output("OUTPUT_REPORT")
        request = lazy.ChangeRequest(
            self._before, self._after, *outputs, self._legends, self._pairs
        )
        figures, areas = lazy.compare_maps(request, run.progress)
        run.write_table("OUTPUT_AREAS", areas)
        return figures
