"""Scenes of many dates as one regular series without gaps."""

from collections.abc import Iterator
from typing import Any, ClassVar

from qgis.core import Qgis, QgsProcessingParameterExtent

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare, stackparameters
from qsvm_qgis.core.errors import InputError

PERIODS = ("month", "ten-days", "quarter", "all")


class StackDates(Algorithm):
    ID = "stackdates"
    TITLE = "Stack dates"
    GROUP = "prepare"
    TAGS = "time series,seasons,crops,phenology,composite,median,mosaic,cloud,gap fill,ndvi"
    HELP = (
        "<p>Joins scenes of many dates into one raster without gaps, to tell crops and other "
        "covers apart by their seasons. Each date is masked by its own quality layer, each period "
        "takes the median of its clear dates, and the gaps are filled in time. Neighbouring tiles "
        "are mosaicked.</p>"
        "<p>Bands are named for their period, as <i>B4 Jun</i>. To map another year's series, use "
        "<b>Update map</b>.</p>"
    )
    FIGURES: ClassVar[dict[str, str]] = {"FILLED_SHARE": "Share of the series that was filled in"}

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.parameter(
            stackparameters.Downloads,
            "INPUTS",
            "Scenes",
            "Downloads, a folder of them, stacks, or a raster whose bands have dates. A date can "
            "stand in a file's or a band's name, as 2024-07-03.",
            layerType=Qgis.ProcessingSourceType.Raster,
        )
        yield declare.choice(
            "PERIOD",
            "Period",
            "The step of the series. all makes one cloud-free composite of every date.",
            PERIODS,
        )
        yield from stackparameters.shared_parameters()
        yield from declare.advanced(
            declare.text(
                "START",
                "First day",
                "As 2024-03-01. Earlier scenes are left out. With END, it gives each year the "
                "same periods, whichever dates it has.",
            ),
            declare.text("END", "Last day", "As 2024-10-31. Later scenes are left out."),
            declare.parameter(
                QgsProcessingParameterExtent,
                "EXTENT",
                "Extent",
                "Only this part is stacked. A year of a whole Sentinel-2 tile takes 30 GB.",
                optional=True,
            ),
            *stackparameters.reading_parameters(),
        )
        yield declare.raster_output("OUTPUT", "Series", "A GeoTIFF with each period's bands.")

    def read_layers(self, run: "lazy.Run") -> None:
        self._series = lazy.StackDatesRequest(
            stackparameters.picked_sources(run),
            run.choice("PERIOD"),
            run.text("START"),
            run.text("END"),
            stackparameters.reading(run),
            _frame(run),
            run.items("INDICES"),
            stackparameters.picked_dem(run),
            run.items("TERRAIN"),
        )

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        output = run.required_output("OUTPUT")
        lazy.refuse_overwriting(self._series.sources, run.targets()["OUTPUT"])
        return {"FILLED_SHARE": lazy.stack_dates(self._series, output, run.progress)}


def _frame(run: "lazy.Run") -> "lazy.Frame":
    resolution = run.optional_number("RESOLUTION")
    if not run.given("EXTENT"):
        return lazy.Frame(resolution)
    box = run.get("Extent", "EXTENT")
    if box.isEmpty():
        raise InputError("EXTENT has no area. Give it as xmin,xmax,ymin,ymax [EPSG:code].")
    bounds = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    return lazy.Frame(resolution, bounds, lazy.wkt(run.get("ExtentCrs", "EXTENT")))
