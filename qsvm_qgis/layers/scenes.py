"""A raster layer as a `Scene`."""

import numpy as np
from qgis.core import QgsProviderRegistry, QgsRasterLayer

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.layers.tables import wkt


def scene_of(layer: QgsRasterLayer) -> Scene:
    if layer.providerType() != "gdal":
        raise InputError(
            f"{layer.name()} is a web map or a virtual layer, which has no pixel values on disk. "
            "Download the imagery, or export the layer as a GeoTIFF, and use that."
        )
    provider = layer.dataProvider()
    numbers = range(1, layer.bandCount() + 1)
    # A source may end in options, which GDAL takes apart from the path, and in credentials,
    # which QGIS has given to GDAL already and which must stay out of messages.
    registry = QgsProviderRegistry.instance()
    parts = registry.decodeUri("gdal", layer.source())
    options = tuple(parts.pop("openOptions", ()))
    is_plain = not (parts.pop("credentialOptions", None) or options)
    source = RasterSource(
        layer.source() if is_plain else registry.encodeUri("gdal", parts),
        None if layer.crs() == provider.crs() else wkt(layer.crs()),
        tuple(  # an open end is NaN
            (number, float(np.fmax(span.min(), -np.inf)), float(np.fmin(span.max(), np.inf)))
            for number in numbers
            for span in provider.userNoDataValues(number)
        ),
        tuple(
            number
            for number in numbers
            if provider.sourceHasNoDataValue(number) and not provider.useSourceNoDataValue(number)
        ),
        options,
    )
    return Scene(layer.name(), source, wkt(layer.crs()))
