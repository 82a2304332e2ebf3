"""Each lake's median, spread and valid share, date by date."""

from collections.abc import Iterator

from qgis.core import Qgis, QgsProcessingParameterMultipleLayers, QgsRasterLayer

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core.errors import InputError


class TimeSeries(Algorithm):
    ID = "timeseries"
    TITLE = "Time series"
    GROUP = "assess"
    TAGS = "lake,zonal,statistics,median,trend,monitoring,season,date,chlorophyll,plot"
    HELP = (
        "<p>Follows lakes, bays or fields through maps of several dates. For each zone and date it "
        "gives the <b>median</b> of the valid pixels, their quartiles <b>q25</b> and <b>q75</b>, "
        "the <b>spread</b> between those, and the <b>valid_share</b> of the zone, which cloud "
        "lowers. The report plots them.</p>"
        "<p>Maps from <b>Estimate raster</b> keep the date of their scene. Any other needs a date "
        "such as 2024-07-03 in its name. The maps may differ in grid and CRS. Give their "
        "lower and upper bounds too, and the fields <b>lower</b> and <b>upper</b> carry the "
        "interval.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.parameter(
            QgsProcessingParameterMultipleLayers,
            "INPUTS",
            "Maps",
            "Of one variable, each with its date; or a raster with a band for each date. "
            "The bounds from Estimate raster may be among them.",
            layerType=Qgis.ProcessingSourceType.Raster,
        )
        yield declare.features("ZONES", "Zones", "Lakes or other polygons, or stations as points.")
        yield declare.field(
            "FIELD",
            "Name of a zone",
            "Empty means the field called name, or else the first that holds text.",
            "ZONES",
            optional=True,
        )
        yield declare.features_output(
            "OUTPUT",
            "Time series",
            "A row for each zone and date.",
            type=Qgis.ProcessingSourceType.Vector,
        )
        yield declare.report_output("A plot and a summary for each zone.")

    def read_layers(self, run: "lazy.Run") -> None:
        layers = run.get("LayerList", "INPUTS")
        if not all(isinstance(layer, QgsRasterLayer) for layer in layers):
            raise InputError("INPUTS takes raster layers and files.")
        self._maps, self._zones = tuple(map(lazy.scene_of, layers)), lazy.read_table(run, "ZONES")

    def execute(self, run: "lazy.Run") -> None:
        report = run.output("OUTPUT_REPORT")
        request = lazy.TimeSeriesRequest(self._maps, self._zones, run.text("FIELD"), report)
        run.write_table("OUTPUT", lazy.time_series(request, run.progress.part(0, 0.95)))
