from pathlib import Path

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare

_FILES = "SeaBASS files (*.sb *.txt *.dat *.csv);;All files (*.*)"


class ImportSeaBass(Algorithm):
    ID = "importseabass"
    TITLE = "Import SeaBASS file"
    GROUP = "prepare"
    TAGS = "seabass,nasa,stations,in situ,chlorophyll,ocean colour,match-up"
    HELP = (
        "Reads field measurements in NASA's SeaBASS format, or a SeaBASS validation export, as "
        "points to train on. A file without positions becomes a table.\n"
        "Missing values, and those beyond a detection limit, become NULL. The field "
        "<i>date_time</i> holds each row's time in UTC."
    )
    PARAMETERS = (
        declare.file("INPUT", "SeaBASS file", fileFilter=_FILES).help(
            "A text file of up to 50 MB that starts with /begin_header."
        ),
    )
    OUTPUTS = (declare.features_output("OUTPUT", "Stations").help("Points in WGS 84."),)

    def execute(self, run: "lazy.Run") -> None:
        run.write_table("OUTPUT", lazy.station_table(Path(run.file("INPUT")), run.progress))
