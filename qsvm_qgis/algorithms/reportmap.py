"""A map's report for a client, as a PDF."""

from collections.abc import Iterator

from qgis.core import QgsProcessingParameterFileDestination

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, tr
from qsvm_qgis.algorithms.parameters import declare, mapparameters
from qsvm_qgis.core.errors import InputError


class ReportMap(Algorithm):
    ID = "reportmap"
    TITLE = "Report map"
    GROUP = "assess"
    TAGS = "report,pdf,layout,print,client,deliver,legend,hectares,accuracy,methods"
    HELP = (
        "Writes a PDF to hand on: the map with its legend, scale and date, the hectares of each "
        "class, and a paragraph of methods from what the map records.\n"
        "With check points it gives the map's accuracy and each class's estimated area, with 95% "
        "intervals. Without them it says that no accuracy was measured.\n"
        "In the desktop the layout stays in the project, under <i>Project > Layouts</i>, to be "
        "edited and exported again."
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes, from this or another program.")
        yield mapparameters.check_points()
        yield declare.text("TITLE", "Title", "Empty means the map's name.")
        yield declare.parameter(
            QgsProcessingParameterFileDestination,
            "OUTPUT",
            "Report",
            "A PDF of A4 pages: one, unless there are many classes.",
            fileFilter=tr("PDF files (*.pdf)"),
        )

    def read_layers(self, run: "lazy.Run") -> None:
        scene, shown = lazy.read_map(run)
        points = lazy.read_table(run, "CHECK_POINTS") if run.given("CHECK_POINTS") else None
        self._request = lazy.ReportRequest(scene, points, run.text("TITLE"), shown)

    def execute(self, run: "lazy.Run") -> None:
        if run.required_output("OUTPUT").suffix.lower() != ".pdf":
            raise InputError("OUTPUT is written as a PDF: end its name with .pdf.")
        lazy.deliver_report(run, lazy.report_map(self._request, run.progress.part(0, 0.8)))
