"""A SeaBASS file of field measurements as points."""

from collections.abc import Iterator
from pathlib import Path

from qgis.core import QgsProcessingParameterFile

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, tr
from qsvm_qgis.algorithms.parameters import declare


class ImportSeaBass(Algorithm):
    ID = "importseabass"
    TITLE = "Import SeaBASS file"
    GROUP = "prepare"
    TAGS = "seabass,nasa,stations,in situ,chlorophyll,ocean colour,match-up"
    HELP = (
        "<p>Reads field measurements in NASA's SeaBASS format, or a SeaBASS validation export, "
        "as points to train on. A file that gives no position becomes a table.</p>"
        "<p>Missing values, and those beyond a detection limit, become NULL. The field "
        "<i>date_time</i> holds each row's time in UTC, for match-ups with a scene.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.parameter(
            QgsProcessingParameterFile,
            "INPUT",
            "SeaBASS file",
            "A text file that starts with /begin_header, of up to 50 MB.",
            fileFilter=tr("SeaBASS files (*.sb *.txt *.dat *.csv);;All files (*.*)"),
        )
        yield declare.features_output("OUTPUT", "Stations", "Points in WGS 84, with every field.")

    def execute(self, run: "lazy.Run") -> None:
        run.write_table("OUTPUT", lazy.station_table(Path(run.get("File", "INPUT")), run.progress))
