"""Which files a run reads and writes, and writing features to any destination."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

from qsvm_qgis.core.errors import InputError, QsvmError

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.common.run import Run

# memory:, ogr:dbname=..., postgres://...; two letters at least, so that C:\ is a path.
_PROVIDER_PREFIX = re.compile(r"[a-z]\w+:", re.IGNORECASE)


def input_files(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Path]:
    """The files behind a run's inputs, which no output may replace."""
    paths, layers = [], []
    for definition in algorithm.parameterDefinitions():
        name, kind = definition.name(), definition.type()
        if parameters.get(name) is None:
            continue
        if kind == "file":
            paths.append(algorithm.parameterAsFile(parameters, name, context))
        elif kind == "multilayer":
            paths += algorithm.parameterAsFileList(parameters, name, context)
        elif kind == "source":
            layers.append(algorithm.parameterAsVectorLayer(parameters, name, context))
        elif kind in ("raster", "layer"):
            layers.append(algorithm.parameterAsLayer(parameters, name, context))
    registry = QgsProviderRegistry.instance()
    for layer in layers:
        if layer is not None:
            paths.append(registry.decodeUri(layer.providerType(), layer.source()).get("path"))
    return [Path(path) for path in paths if path]


def output_files(run: "Run") -> dict[str, str]:
    """The target of each wanted output that is a file of its own."""
    targets = {}
    for definition in run.algorithm.destinationParameterDefinitions():
        name, kind = definition.name(), definition.type()
        if not run.given(name):
            continue
        if kind == "fileDestination":
            targets[name] = run.get("FileOutput", name)
        elif kind == "rasterDestination":
            targets[name] = run.get("OutputLayer", name)
            if Path(targets[name]).suffix.lower() not in (".tif", ".tiff"):
                raise InputError(f"{name} is written as a GeoTIFF: end its name with .tif.")
        elif _is_file_sink(run, name):
            targets[name] = QgsProcessingParameters.parameterAsOutputLayer(
                definition, run.parameters[name], run.context, True
            )
    return {name: target for name, target in targets.items() if target}


def write_features(
    run: "Run",
    name: str,
    fields: QgsFields,
    features: Iterable[QgsFeature],
    geometry: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
) -> str:
    staged = run.output(name)
    if staged is None:
        sink, destination = run.algorithm.parameterAsSink(
            run.parameters, name, run.context, fields, geometry, crs
        )
        if sink is None:
            raise InputError(run.algorithm.invalidSinkError(run.parameters, name))
    else:
        sink, destination = (
            _file_writer(run, staged, fields, geometry, crs),
            run.get("OutputLayer", name),
        )
    try:
        for feature in features:
            run.progress.check()
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise QsvmError(f"Writing {destination} failed: {sink.lastError()}")
        if not sink.flushBuffer():
            raise QsvmError(f"Writing {destination} failed: {sink.lastError()}")
    finally:
        del sink  # closes the file, which a traceback would otherwise hold open
    if details := run.context.layersToLoadOnCompletion().get(destination):
        details.layerTypeHint = QgsProcessingUtils.LayerHint.Vector
        run.context.addLayerToLoadOnCompletion(destination, details)
    return str(destination)


def _is_file_sink(run: "Run", name: str) -> bool:
    value = run.parameters[name]
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        if value.useRemapping():  # appends to a layer that exists
            return False
        value = value.sink
    if isinstance(value, QgsProperty):
        value, _ = value.valueAsString(run.context.expressionContext())
    return (
        bool(value)
        and value != QgsProcessing.TEMPORARY_OUTPUT
        and not _PROVIDER_PREFIX.match(str(value))
    )


def _file_writer(
    run: "Run",
    path: Path,
    fields: QgsFields,
    geometry: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
) -> QgsVectorFileWriter:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    if not options.driverName:
        raise InputError(f"{path.name} has no vector format's ending. Try .gpkg or .csv.")
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
    options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
    writer = QgsVectorFileWriter.create(
        str(path),
        fields,
        geometry,
        crs,
        run.context.transformContext(),
        options,
        QgsFeatureSink.SinkFlag.RegeneratePrimaryKey,
    )
    if writer.hasError():
        raise QsvmError(f"Writing {path.name} failed: {writer.errorMessage()}")
    return writer
