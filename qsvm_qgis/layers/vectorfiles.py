"""Writing features to a file so that they read back as they were, whatever the format."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip

from qsvm_qgis.core.errors import InputError, QsvmError, listing
from qsvm_qgis.core.inputs.spreadsheets import quoted
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.layers.features import NewLayer

# QGIS offers more formats, but they hold no fields (DXF crashes it) or get another file name.
_ENDINGS = (
    ".gpkg .csv .xlsx .ods .shp .geojson .geojsonl .geojsons .kml .kmz .gml .fgb .sqlite .gdb .tab "
    ".parquet .arrow .arrows .feather .ipc .sql .xml"
)
# An XLSX file marks its text as text, so it needs no quoting.
_QUOTED_FORMATS = ("CSV", "ODS")
DATABASES = ("GPKG", "SQLite")
_SHAPEFILE_NAME_BYTES = 10  # the limit of the dBase format


def driver_for(path: Path) -> str:
    driver = QgsVectorFileWriter.driverForExtension(path.suffix)
    if not driver or path.suffix not in _ENDINGS.split():
        usable = filter(QgsVectorFileWriter.driverForExtension, _ENDINGS.split())
        raise InputError(
            f"{path.name} names no vector format that can be written with its fields. End it "
            f"with one of {', '.join(usable)}."
        )
    return str(driver)


def fill(
    sink: QgsFeatureSink, features: Iterable[QgsFeature], name: str, progress: Progress
) -> int:
    """Returns how many features there were."""
    count = 0
    for feature in features:
        progress.check()
        count += 1
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise QsvmError(f"Writing {name} failed: {sink.lastError()}")
    if not sink.flushBuffer():
        raise QsvmError(f"Writing {name} failed: {sink.lastError()}")
    return count


def as_text(path: Path, layer: NewLayer) -> NewLayer:
    """The layer, with its text quoted if `path` is a spreadsheet."""
    if driver_for(path) not in _QUOTED_FORMATS:
        return layer
    fields = QgsFields(layer.fields)
    for index, name in enumerate(fields.names()):
        fields.rename(index, quoted(name))
    # GDAL reads a CSV file's WKT column as a field too, and writes the geometry there again.
    writes_wkt = driver_for(path) == "CSV" and layer.geometry != Qgis.WkbType.NoGeometry
    repeated = layer.fields.lookupField("WKT") if writes_wkt else -1
    if repeated >= 0:
        fields.remove(repeated)
    return layer._replace(fields=fields, features=_with_quoted_text(layer.features, repeated))


def write_file(
    path: Path,
    table: str,
    layer: NewLayer,
    transforms: QgsCoordinateTransformContext,
    progress: Progress,
) -> None:
    """Checks for a full disk, which QGIS and GDAL do not always report."""
    if driver_for(path) in DATABASES:
        count = _write(path, table, layer, transforms, progress)
        with suppress(RuntimeError), gdal.OpenEx(str(path), gdal.OF_VECTOR) as written:
            if written.GetLayerCount() and written.GetLayer(0).GetFeatureCount() >= count:
                return
        raise QsvmError(f"Writing {path.name} failed. Is the disk full?")
    # A plain file is made in memory. Python copies it, and does report a failure.
    folder = f"/vsimem/qsvm-{uuid.uuid4().hex}"
    gdal.Mkdir(folder, 0o700)
    try:
        _write(Path(folder, path.name), table, layer, transforms, progress)
        for name in gdal.ReadDirRecursive(folder) or ():
            if name.endswith("/"):
                (path.parent / name).mkdir()
            elif gdal.VSIStatL(f"{folder}/{name}").size:
                content = gdal.VSIGetMemFileBuffer_unsafe(f"{folder}/{name}")
                (path.parent / name).write_bytes(content)
            else:
                (path.parent / name).touch()
    finally:
        gdal.RmdirRecursive(folder)
    if not path.exists():
        raise QsvmError(f"{path.name} cannot hold this result. Save it as a GeoPackage.")


def _write(
    path: Path,
    table: str,
    layer: NewLayer,
    transforms: QgsCoordinateTransformContext,
    progress: Progress,
) -> int:
    fields, features, geometry, crs = layer
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = driver = driver_for(path)
    options.layerName = table
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(driver)
    options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(driver)
    is_table = geometry == Qgis.WkbType.NoGeometry
    if driver == "CSV" and not is_table:
        # Without these a CSV file drops the geometry and the CRS.
        options.layerOptions = ["GEOMETRY=AS_WKT", "CREATE_CSVT=YES"]
    if driver == "FlatGeobuf":  # its index takes no feature without a geometry
        options.layerOptions = ["SPATIAL_INDEX=NO"]
    if driver == "SQLite" and is_table:  # or GDAL would look only for tables with geometries
        options.datasourceOptions = ["METADATA=NO"]
    if driver == "ESRI Shapefile" and is_table:  # or there would be a .dbf, but no .shp
        geometry = Qgis.WkbType.Point
    too_long = [name for name in fields.names() if len(name.encode()) > _SHAPEFILE_NAME_BYTES]
    if driver == "ESRI Shapefile" and too_long:
        progress.warn(
            f"A shapefile cuts short the field names {listing(too_long)}. A GeoPackage keeps them."
        )
    new_keys = QgsFeatureSink.SinkFlag.RegeneratePrimaryKey
    writer = QgsVectorFileWriter.create(
        path.as_posix(), fields, geometry, crs, transforms, options, new_keys
    )
    try:
        if writer.hasError():
            raise QsvmError(f"Writing {path.name} failed: {writer.errorMessage()}")
        return fill(writer, features, path.name, progress)
    finally:
        sip.delete(writer)  # closes the file, which a traceback would otherwise hold open


def _with_quoted_text(features: Iterable[QgsFeature], left_out: int) -> Iterator[QgsFeature]:
    for feature in features:
        copy = QgsFeature(feature)
        values = feature.attributes()
        if left_out >= 0:
            del values[left_out]
        copy.setAttributes([quoted(value) if isinstance(value, str) else value for value in values])
        yield copy
