"""Opening rasters, and pointing open layers at new or replaced files."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from qgis.core import QgsDataProvider, QgsProject, QgsRasterLayer

from qsvm_qgis.layers.tables import path_of


def reload_layers(project: QgsProject, files: Collection[Path]) -> None:
    """Makes the project's layers show what these files now hold."""
    layers = [one for one in project.mapLayers().values() if one.providerType() in ("gdal", "ogr")]
    for file in {file.resolve() for file in files}:
        showing = [layer for layer in layers if path_of(layer).resolve() == file]
        _reopen_rasters([layer for layer in showing if isinstance(layer, QgsRasterLayer)], file)
        for layer in showing:
            if not isinstance(layer, QgsRasterLayer):
                layer.reload()
                layer.updateExtents()
            layer.triggerRepaint()


def blank_source(layer: QgsRasterLayer) -> str:
    """One pixel of nodata over the layer's extent, as a source that needs no file."""
    box = layer.extent()
    transform = f"{box.xMinimum()}, {box.width()}, 0, {box.yMaximum()}, 0, {-box.height()}"
    return (
        f'<VRTDataset rasterXSize="1" rasterYSize="1"><GeoTransform>{transform}</GeoTransform>'
        '<VRTRasterBand dataType="Byte"><NoDataValue>0</NoDataValue></VRTRasterBand></VRTDataset>'
    )


def open_raster(path: str, name: str) -> QgsRasterLayer:
    """It does not ask for a CRS if the file has none."""
    options = QgsRasterLayer.LayerOptions()
    options.skipCrsValidation = True
    return QgsRasterLayer(path, name, "gdal", options)


def set_source(layer: Any, source: str) -> None:
    """`source` is a file's. The layer keeps its CRS, which the user may have set."""
    crs, provider = layer.crs(), "gdal" if isinstance(layer, QgsRasterLayer) else "ogr"
    layer.setDataSource(source, layer.name(), provider, QgsDataProvider.ProviderOptions())
    layer.setCrs(crs)


def _reopen_rasters(layers: list[Any], file: Path) -> None:
    """With the new file's own style: under the old legend, codes would have the wrong names."""
    if not layers:
        return
    sources, sidecar = [layer.source() for layer in layers], Path(f"{file}.aux.xml")
    new_sidecar = sidecar.read_bytes() if sidecar.exists() else None
    for layer in layers:
        set_source(layer, blank_source(layer))
    # On closing the old file, GDAL saves its statistics and legend instead of the new ones.
    sidecar.unlink(missing_ok=True)
    if new_sidecar:
        sidecar.write_bytes(new_sidecar)
    for layer, source in zip(layers, sources, strict=True):
        opacity, fresh = layer.opacity(), QgsRasterLayer(source)
        set_source(layer, source)
        layer.setCrs(fresh.crs() if fresh.crs().isValid() else layer.crs())
        layer.setRenderer(fresh.renderer().clone())
        layer.setOpacity(opacity)
