from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare, stackparameters


class StackBands(Algorithm):
    ID = "stackbands"
    TITLE = "Stack bands"
    GROUP = "prepare"
    TAGS = "merge,sentinel,landsat,hls,planet,cloud,ndvi,slope,netcdf,swath,ocean colour"
    HELP = (
        "Joins band files into one raster with named bands, ready for training and mapping. The "
        "files may be in any order, and differ in resolution, type, nodata and CRS.\n"
        "Sentinel-2, Landsat, HLS and PlanetScope bands get their wavelengths and are converted to "
        "reflectance, so that one model can map several dates.\n"
        "Ocean-colour NetCDF files from NASA, OLCI, ACOLITE and C2RCC work too. They are masked by "
        "their flags, and swaths are resampled to a grid."
    )
    PARAMETERS = (
        stackparameters.inputs("Band files").help(
            "Band files or layers, a download's folder, .zip or .tar, or NetCDF files."
        ),
        *stackparameters.PARAMETERS,
    )
    ADVANCED = (
        declare.text("DATE", "Date").help(
            "Set it if the files do not say when the scene was taken. For example 2024-07-03."
        ),
        *stackparameters.ADVANCED,
    )
    OUTPUTS = (declare.raster_output("OUTPUT", "Stack").help("A GeoTIFF with named bands."),)

    def read_layers(self, run: "lazy.Run") -> None:
        self._request = lazy.StackRequest(
            stackparameters.read_sources(run),
            stackparameters.reading(run),
            run.optional_number("RESOLUTION"),
            run.items("INDICES"),
            stackparameters.read_dem(run),
            run.items("TERRAIN"),
        )

    def execute(self, run: "lazy.Run") -> None:
        output = run.required_output("OUTPUT")
        lazy.refuse_overwriting(self._request.sources, run.targets()["OUTPUT"])
        lazy.stack(self._request, output, run.progress)
