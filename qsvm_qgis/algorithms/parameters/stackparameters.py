"""The parameters that Stack bands and Stack dates share, and their values."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
    QgsRasterLayer,
)

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core.errors import InputError

# Listed here, since QGIS should start without NumPy. A test keeps them equal to the real ones.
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


class Downloads(QgsProcessingParameterMultipleLayers):
    """Also takes what QGIS cannot load as one layer: a folder, an archive or a NetCDF file."""

    def checkValueIsAcceptable(
        self, value: Any, context: QgsProcessingContext | None = None
    ) -> bool:
        # Given a context, QGIS would try each of its drivers, and log their failures.
        return bool(super().checkValueIsAcceptable(value, None))


def shared_parameters() -> Iterator[declare.Parameter]:
    """CLOUDS, INDICES, DEM and TERRAIN, which Stack dates has too."""
    yield declare.choice(
        "CLOUDS",
        "Clouds",
        "mask makes cloud, cirrus and shadow nodata, by the download's own quality layer: SCL, "
        "QA_PIXEL, Fmask, udm2 and the like. keep leaves them in.",
        ("mask", "keep"),
    )
    several = {"allowMultiple": True, "optional": True, "defaultValue": None}
    yield declare.choice(
        "INDICES",
        "Indices to add",
        "Their bands are found by wavelength. Vegetation: NDVI, EVI, SAVI, NDRE. Water: NDWI, "
        "MNDWI. Moisture: NDMI. Burns: NBR. Buildings: NDBI. Chlorophyll: NDCI.",
        INDICES,
        **several,
    )
    yield declare.raster(
        "DEM", "Elevation model", "Heights in metres, on any grid and in any CRS.", optional=True
    )
    yield declare.choice(
        "TERRAIN",
        "Terrain to add",
        "From the DEM. With none ticked, a DEM adds elevation and slope.",
        TERRAIN,
        **several,
    )


def reading_parameters() -> list[declare.Parameter]:
    return [
        declare.choice(
            "SENSOR",
            "Sensor",
            "Gives bands named as B4 their wavelengths, where the files do not show the sensor.",
            SENSORS,
        ),
        declare.choice(
            "QUANTITY",
            "Quantity",
            "What the bands measure, where the files do not say. Plain reflectance is at the "
            "surface (Level 2), and TOA reflectance at the top of the atmosphere (Level 1).",
            QUANTITIES,
        ),
        declare.text(
            "BAND_NAMES",
            "Band names",
            "With commas between them: one for each band of a file, or for each file in the order "
            "of the inputs. A name gives the band's role or wavelength, as B4, nir, 665nm, SCL "
            "and elevation do.",
        ),
        declare.number(
            "SCALE",
            "Scale",
            "Value = stored value × scale + offset. It replaces the scale and the offset in "
            "the files and their MTD or MTL, and leaves a DEM alone.",
        ),
        declare.number(
            "OFFSET",
            "Offset",
            "Added after scaling. Sentinel-2 values that still hold the 1,000 added since 2022 "
            "need -0.1, with a SCALE of 0.0001. 0 states that there is no offset.",
        ),
        declare.number(
            "NODATA",
            "Further nodata value",
            "A stored value that means no data, besides those that the files declare.",
        ),
        declare.number(
            "RESOLUTION",
            "Pixel size",
            "In the units of the stack's CRS. Empty means that of the finest band.",
            minValue=0,
        ),
        declare.text(
            "VARIABLES",
            "NetCDF variables",
            "Names with commas between them. Empty means the reflectances.",
        ),
        declare.text(
            "FLAGS",
            "Level 2 flags to mask",
            "The file's names for them with commas between, or NONE. Empty means land, cloud, "
            "glint, stray light and failed retrievals; the log lists them.",
        ),
    ]


def picked_sources(run: "lazy.Run") -> tuple["lazy.RasterSource", ...]:
    """INPUTS: layers as the user has set them up, and files or folders as they are."""
    picked, sources = run.parameters.get("INPUTS"), []
    if isinstance(picked, str) and not Path(picked).exists():
        parts = run.items("INPUTS")  # typed with commas or semicolons between them
        picked = list(parts) if all(Path(part).exists() for part in parts) else picked
    for item in picked if isinstance(picked, list) else [picked]:
        if isinstance(item, str):
            layer = QgsProcessingUtils.mapLayerFromString(item, run.context, False)
            if not isinstance(layer, QgsRasterLayer):
                sources.append(lazy.RasterSource(item))
                continue
            item = layer
        layers = run.algorithm.parameterAsLayerList({"INPUTS": [item]}, "INPUTS", run.context)
        rasters = [layer for layer in layers if isinstance(layer, QgsRasterLayer)]
        if not layers or len(rasters) < len(layers):
            raise InputError("INPUTS takes raster layers and files.")
        sources += [lazy.scene_of(layer).source for layer in rasters]
    return tuple(sources)


def picked_dem(run: "lazy.Run") -> "lazy.RasterSource | None":
    return lazy.read_scene(run, "DEM").source if run.given("DEM") else None


def reading(run: "lazy.Run") -> "lazy.Reading":
    """From those of its parameters that the algorithm has."""
    sensor, quantity = (run.choice(name).replace("auto", "") for name in ("SENSOR", "QUANTITY"))
    day = run.text("DATE").strip() if run.algorithm.parameterDefinition("DATE") else ""
    return lazy.Reading(
        run.choice("CLOUDS"),
        **run.named(run.optional_number, "SCALE", "OFFSET", "NODATA"),
        **run.named(run.items, "VARIABLES", "FLAGS"),
        stated=lazy.Stated(
            sensor, quantity, run.items("BAND_NAMES"), lazy.period(day, "DATE") if day else None
        ),
    )


def check_values(
    algorithm: Any, parameters: dict[str, Any], context: QgsProcessingContext
) -> tuple[bool, str]:
    """QGIS would refuse what it cannot load as one layer: a download, or a NetCDF file."""
    for definition in algorithm.parameterDefinitions():
        name = definition.name()
        loading = None if definition.type() == "multilayer" else context
        if not definition.checkValueIsAcceptable(parameters.get(name), loading):
            return False, f"Incorrect parameter value for {name}"
    return True, ""
