from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import declare, stackparameters
from qsvm_qgis.core.errors import InputError


class StackDates(Algorithm):
    ID = "stackdates"
    TITLE = "Stack dates"
    GROUP = "prepare"
    TAGS = "time series,seasons,crops,phenology,composite,median,mosaic,cloud,gap fill,ndvi"
    HELP = (
        "Joins scenes of many dates into one raster, so that crops and other cover can be told "
        "apart by their seasons. Each date is masked by its quality layer, and each period takes "
        "the median of its clear dates. Gaps are interpolated in time, and neighbouring tiles are "
        "mosaicked.\n"
        "To map another year's series, use <b>Update map</b>."
    )
    PARAMETERS = (
        stackparameters.inputs("Scenes").help(
            "Downloads, a folder of them, stacks, or a raster whose bands have dates. A date may "
            "be part of a file's or a band's name, such as 2024-07-03."
        ),
        declare.choice("PERIOD", "Period", ("month", "ten-days", "quarter", "all")).help(
            "The time step of the series. Choose all for a single cloud-free composite."
        ),
        *stackparameters.PARAMETERS,
    )
    ADVANCED = (
        declare.text("START", "First day").help(
            "Earlier scenes are left out. For example 2024-03-01. Set the first and last days to "
            "give each year's series the same periods."
        ),
        declare.text("END", "Last day").help("Later scenes are left out."),
        declare.extent("EXTENT", "Extent").help(
            "Only this area is stacked. A year of a whole Sentinel-2 tile takes 30 GB."
        ),
        *stackparameters.ADVANCED,
    )
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Series").help(
            "A GeoTIFF with the bands of each period, named like <i>B4 Jun</i>."
        ),
    )
    RESULTS = (declare.figure("FILLED_SHARE", "Share of the series that was interpolated"),)

    def read_layers(self, run: "lazy.Run") -> None:
        self._request = lazy.StackDatesRequest(
            stackparameters.read_sources(run),
            run.choice("PERIOD"),
            run.text("START"),
            run.text("END"),
            stackparameters.reading(run),
            _frame(run),
            run.items("INDICES"),
            stackparameters.read_dem(run),
            run.items("TERRAIN"),
        )

    def execute(self, run: "lazy.Run") -> Results:
        output = run.required_output("OUTPUT")
        lazy.refuse_overwriting(self._request.sources, run.targets()["OUTPUT"])
        return {"FILLED_SHARE": lazy.stack_dates(self._request, output, run.progress)}


def _frame(run: "lazy.Run") -> "lazy.Frame":
    resolution = run.optional_number("RESOLUTION")
    if not run.given("EXTENT"):
        return lazy.Frame(resolution)
    box = run.get("Extent", "EXTENT")
    if box.isEmpty():
        raise InputError("EXTENT has no area. Give it as xmin,xmax,ymin,ymax [EPSG:code].")
    bounds = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    return lazy.Frame(resolution, bounds, lazy.wkt(run.get("ExtentCrs", "EXTENT")))
