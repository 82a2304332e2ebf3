"""The parameters that Stack bands and Stack dates share, and reading their values."""

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingParameterMultipleLayers, QgsProcessingUtils, QgsRasterLayer

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Parameter
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core.errors import InputError

# Repeated here, so that QGIS starts without NumPy. A test keeps them equal to the originals.
INDICES = ("NDVI", "NDWI", "MNDWI", "NDMI", "NBR", "NDBI", "NDRE", "NDCI", "EVI", "SAVI")
SENSORS = (
    "auto",
    "Sentinel-2",
    "Landsat 8 or 9",
    "Landsat 4 to 7",
    "MODIS",
    "OLCI",
    "PlanetScope",
    "PlanetScope Dove Classic",
)
QUANTITIES = ("auto", "reflectance", "TOA reflectance", "Rrs", "water reflectance", "radiance")
TERRAIN = ("elevation", "slope", "northness", "eastness")
_SEVERAL = {"allowMultiple": True, "optional": True, "defaultValue": None}

PARAMETERS = (
    declare.choice("CLOUDS", "Clouds", ("mask", "keep")).help(
        "mask turns cloud, cirrus and shadow into nodata, using the download's quality layer, such "
        "as SCL, QA_PIXEL, Fmask or udm2."
    ),
    declare.choice("INDICES", "Indices to add", INDICES, **_SEVERAL).help(
        "Each becomes a band. NDVI, EVI, SAVI and NDRE show vegetation, NDWI and MNDWI water, NDMI "
        "moisture, NBR burns, NDBI buildings, and NDCI chlorophyll."
    ),
    declare.raster("DEM", "Elevation model", optional=True).help(
        "Heights in metres, on any grid and in any CRS."
    ),
    declare.choice("TERRAIN", "Terrain to add", TERRAIN, **_SEVERAL).help(
        "Bands to compute from the elevation model. If none is ticked, elevation and slope are "
        "added."
    ),
)
ADVANCED = (
    declare.choice("SENSOR", "Sensor", SENSORS).help(
        "Set it if the files do not name their sensor, so that a band such as B4 gets a wavelength."
    ),
    declare.choice("QUANTITY", "Quantity", QUANTITIES).help(
        "Set it if the files do not say what they measure. reflectance is at the surface "
        "(Level 2), and TOA reflectance at the top of the atmosphere (Level 1)."
    ),
    declare.text("BAND_NAMES", "Band names").help(
        "A name for each band of one file, or for each file in order, with commas between them. "
        "Names such as B4, nir, 665nm, SCL or elevation tell QSVM what a band holds."
    ),
    declare.number("SCALE", "Scale").help(
        "Value = stored value × scale + offset. It overrides the scale and offset in the files "
        "and their MTD or MTL. It does not apply to an elevation model."
    ),
    declare.number("OFFSET", "Offset").help(
        "Added after scaling. For Sentinel-2 values that still include the 1,000 added since 2022, "
        "use -0.1 with a scale of 0.0001. Enter 0 to confirm that there is no offset."
    ),
    declare.number("NODATA", "Further nodata value").help(
        "A stored value to treat as nodata, besides those that the files declare."
    ),
    declare.number("RESOLUTION", "Pixel size", minValue=0).help(
        "In the units of the stack's CRS. If empty, that of the finest band is used."
    ),
    declare.text("VARIABLES", "NetCDF variables").help(
        "The variables to stack, with commas between them. If empty, the reflectances are stacked."
    ),
    declare.text("FLAGS", "Level 2 flags to mask").help(
        "The names of the flags, with commas between them, or NONE. If empty, land, cloud, glint, "
        "stray light and failed retrievals are masked."
    ),
)


class Downloads(QgsProcessingParameterMultipleLayers):
    """Also accepts what QGIS cannot load as one layer: a folder, an archive or a NetCDF file."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        # Given a context, QGIS would try each of its drivers, and log their failures.
        return bool(super().checkValueIsAcceptable(value, None))


def inputs(label: str) -> Parameter:
    return Parameter(Downloads, "INPUTS", label, layerType=declare.LayerType.Raster)


def read_sources(run: "lazy.Run") -> tuple["lazy.RasterSource", ...]:
    """INPUTS. A layer comes with the user's settings for it, and a path is left unopened."""
    items = run.parameters.get("INPUTS")
    if isinstance(items, str) and not Path(items).exists():
        paths = run.items("INPUTS")  # typed with commas or semicolons between them
        if all(Path(path).exists() for path in paths):
            items = list(paths)
    sources = []
    for item in items if isinstance(items, list) else [items]:
        if isinstance(item, str):
            layer = QgsProcessingUtils.mapLayerFromString(item, run.context, False)
            if not isinstance(layer, QgsRasterLayer):
                sources.append(lazy.RasterSource(item))
                continue
            item = layer
        layers = run.algorithm.parameterAsLayerList({"INPUTS": [item]}, "INPUTS", run.context)
        if not layers or not all(isinstance(layer, QgsRasterLayer) for layer in layers):
            raise InputError("INPUTS takes raster layers and files.")
        sources += [lazy.scene_of(layer).source for layer in layers]  # type: ignore[arg-type]
    return tuple(sources)


def read_dem(run: "lazy.Run") -> "lazy.RasterSource | None":
    return lazy.read_scene(run, "DEM").source if run.given("DEM") else None


def reading(run: "lazy.Run") -> "lazy.Reading":
    sensor, quantity = (run.choice(name).replace("auto", "") for name in ("SENSOR", "QUANTITY"))
    date = run.text("DATE").strip()
    period = lazy.period(date, "DATE") if date else None
    return lazy.Reading(
        run.choice("CLOUDS"),
        **run.named(run.optional_number, "SCALE", "OFFSET", "NODATA"),
        **run.named(run.items, "VARIABLES", "FLAGS"),
        stated=lazy.Stated(sensor, quantity, run.items("BAND_NAMES"), period),
    )
