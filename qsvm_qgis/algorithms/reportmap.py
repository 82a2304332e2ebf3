from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare, maps
from qsvm_qgis.core.errors import InputError


class ReportMap(Algorithm):
    ID = "reportmap"
    TITLE = "Report map"
    GROUP = "assess"
    TAGS = "report,pdf,layout,print,client,deliver,legend,hectares,accuracy,methods"
    HELP = (
        "Writes a PDF for a client: the map with its legend, scale and date, the hectares of each "
        "class, and how the map was made.\n"
        "With check points, it adds the map's accuracy and each class's estimated area, with 95% "
        "intervals. Without them, it says that the accuracy was not measured.\n"
        "To edit the report and export it again, open its layout under <i>Project > Layouts</i>."
    )
    PARAMETERS = (
        data.CLASS_MAP,
        maps.CHECK_POINTS,
        declare.text("TITLE", "Title").help("If empty, the map's name is used."),
    )
    OUTPUTS = (
        declare.file_output("OUTPUT", "Report", fileFilter="PDF files (*.pdf)").help(
            "One A4 page, or more if there are many classes."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        classified, legend = lazy.read_map(run)
        points = lazy.optional_table(run, "CHECK_POINTS")
        self._request = lazy.ReportRequest(classified, points, run.text("TITLE"), legend)
        self._writer = lazy.PdfWriter(run)

    def execute(self, run: "lazy.Run") -> None:
        path = run.required_output("OUTPUT")
        if path.suffix.lower() != ".pdf":
            raise InputError("OUTPUT is written as a PDF: end its name with .pdf.")
        self._writer.write(lazy.report_map(self._request, run.progress.part(0, 0.8)), path)
