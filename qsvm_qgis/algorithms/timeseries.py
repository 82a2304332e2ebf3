from qgis.core import QgsRasterLayer

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare
from qsvm_qgis.core.errors import InputError


class TimeSeries(Algorithm):
    ID = "timeseries"
    TITLE = "Time series"
    GROUP = "assess"
    TAGS = "lake,zonal,statistics,median,trend,monitoring,season,date,chlorophyll,plot"
    HELP = (
        "Follows lakes, bays or fields through maps of several dates. For each zone and date, it "
        "gives the <i>median</i> of the valid pixels, their quartiles <i>q25</i> and <i>q75</i>, "
        "the <i>spread</i> between those, and the zone's <i>valid_share</i>, which cloud lowers.\n"
        "Maps from <b>Estimate raster</b> know their date. Other maps need one in their name, such "
        "as 2024-07-03. The maps may have different grids and CRSs."
    )
    PARAMETERS = (
        declare.rasters("INPUTS", "Maps").help(
            "Maps of one variable, or a raster with a band for each date. Include the bounds from "
            "Estimate raster to get the fields <i>lower</i> and <i>upper</i>."
        ),
        declare.features("ZONES", "Zones").help("Lakes or other polygons, or stations as points."),
        declare.field(
            "FIELD", "Name of a zone", parentLayerParameterName="ZONES", optional=True
        ).help("If empty, the field <i>name</i> is used, or else the first text field."),
    )
    OUTPUTS = (
        declare.table_output("OUTPUT", "Time series").help("One row for each zone and date."),
        data.REPORT.help("A plot and a summary for each zone."),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        layers = run.get("LayerList", "INPUTS")
        if not all(isinstance(layer, QgsRasterLayer) for layer in layers):
            raise InputError("INPUTS takes raster layers and files.")
        self._maps = tuple(map(lazy.scene_of, layers))
        self._zones = lazy.read_table(run, "ZONES")

    def execute(self, run: "lazy.Run") -> None:
        report = run.output("OUTPUT_REPORT")
        request = lazy.TimeSeriesRequest(self._maps, self._zones, run.text("FIELD"), report)
        run.write_table("OUTPUT", lazy.time_series(request, run.progress.part(0, 0.95)))
