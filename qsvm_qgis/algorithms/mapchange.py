"""What changed between two maps of classes."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare


class MapChange(Algorithm):
    ID = "mapchange"
    TITLE = "Map change"
    GROUP = "map"
    TAGS = "change,detection,transition,from-to,difference,deforestation,cross tabulation,hectares"
    HELP = (
        "Compares two maps of one place. Each pixel gets a class such as <i>forest → urban</i>, "
        "and a table gives the hectares of each. Classes are paired by name, so the maps' codes, "
        "grids and CRSs may differ.\n"
        "An error in either map shows as change, so make the later one with <b>Update map</b>. "
        "For areas with confidence intervals, run "
        "<b>Create validation points</b> on the result, and then <b>Assess accuracy</b>."
    )
    FIGURES: ClassVar[dict[str, str]] = {
        "CHANGED_HECTARES": "Hectares that changed class",
        "CHANGED_SHARE": "Share that changed class, of what has one on both dates",
    }

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("BEFORE", "Earlier map", "A map of classes. The result has its grid.")
        yield declare.raster("AFTER", "Later map", "A map with the same class names.")
        yield declare.features(
            "CLASS_PAIRS",
            "Pairs of classes",
            "For legends that differ: a table whose fields before and after hold a name or a code "
            "of each map. Several classes may pair with one. The rest are paired by name.",
            tables_too=True,
            optional=True,
        )
        yield from declare.advanced(*dataparameters.mask())
        yield declare.raster_output(
            "OUTPUT", "Change", "A GeoTIFF with a from-to legend. What did not change is pale."
        )
        yield declare.features_output(
            "OUTPUT_AREAS",
            "Areas of change",
            "A row for each pair of classes: from, to, hectares, pixels, and its code in the map.",
            type=Qgis.ProcessingSourceType.Vector,
            optional=True,
        )
        yield declare.report_output("What each class lost and gained, and the largest changes.")

    def read_layers(self, run: "lazy.Run") -> None:
        self._maps = lazy.read_map(run, "BEFORE"), lazy.read_map(run, "AFTER")
        self._pairs = lazy.read_table(run, "CLASS_PAIRS") if run.given("CLASS_PAIRS") else None

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        (before, earlier), (after, later) = self._maps
        output, report = run.required_output("OUTPUT"), run.output("OUTPUT_REPORT")
        request = lazy.ChangeRequest(before, after, output, report, (earlier, later), self._pairs)
        figures, areas = lazy.compare_maps(request, run.progress)
        if run.given("OUTPUT_AREAS"):
            run.write_table("OUTPUT_AREAS", areas)
        return {name: value for name, value in figures.items() if math.isfinite(value)}
