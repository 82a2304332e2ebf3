"""Band files, a download or NetCDF, as one raster with named bands."""

from collections.abc import Iterator

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare, stackparameters


class StackBands(Algorithm):
    ID = "stackbands"
    TITLE = "Stack bands"
    GROUP = "prepare"
    TAGS = "merge,sentinel,landsat,hls,planet,cloud,ndvi,slope,netcdf,swath,ocean colour"
    HELP = (
        "<p>Joins band files into one raster with named bands, ready for training and mapping. "
        "Pick them in any order: they may differ in resolution, type, nodata and CRS. You can "
        "also give a download itself: its folder, .zip or .tar.</p>"
        "<p>Sentinel-2, Landsat, HLS and PlanetScope bands get their wavelengths and become "
        "reflectance, so that one model serves several dates. Clouds and their shadows are masked "
        "by the download's quality layer. Tick indices or terrain to add them as bands.</p>"
        "<p>Ocean-colour NetCDF files work too: NASA's, OLCI's, ACOLITE's and C2RCC's. Swaths are "
        "put on a grid, and all are masked by their flags.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.parameter(
            stackparameters.Downloads,
            "INPUTS",
            "Band files",
            "Band files or layers, a download's folder or archive, or NetCDF files.",
            layerType=Qgis.ProcessingSourceType.Raster,
        )
        yield from stackparameters.shared_parameters()
        yield from declare.advanced(
            declare.text(
                "DATE",
                "Date",
                "When the scene was taken, as 2024-07-03, where the files do not say.",
            ),
            *stackparameters.reading_parameters(),
        )
        yield declare.raster_output("OUTPUT", "Stack", "A GeoTIFF with named bands.")

    def read_layers(self, run: "lazy.Run") -> None:
        self._request = lazy.StackRequest(
            stackparameters.picked_sources(run),
            stackparameters.reading(run),
            run.optional_number("RESOLUTION"),
            run.items("INDICES"),
            stackparameters.picked_dem(run),
            run.items("TERRAIN"),
        )

    def execute(self, run: "lazy.Run") -> None:
        output = run.required_output("OUTPUT")
        lazy.refuse_overwriting(self._request.sources, run.targets()["OUTPUT"])
        lazy.stack(self._request, output, run.progress)
