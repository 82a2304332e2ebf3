"""Where a run's outputs go, and writing features to any destination."""

import re
from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
    QgsProcessingUtils,
)

from qsvm_qgis.algorithms.framework.inputfiles import Location
from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.geo.output import geopackage
from qsvm_qgis.layers.features import NewLayer
from qsvm_qgis.layers.vectorfiles import as_text, driver_for, fill, write_file

# memory:, ogr:dbname=..., postgres://...; two letters at least, so that C:\ is a path.
_PROVIDER_PREFIX = re.compile(r"[a-z]\w+:", re.IGNORECASE)


def protect_input_layers(run: Values, inputs: Sequence[Location]) -> None:
    """An output may go into an input's GeoPackage, but may not replace the input's layer."""
    for definition in run.algorithm.destinationParameterDefinitions():
        target = vector_file(run, definition.name()) if definition.type() == "sink" else None
        if target is None or not target.table:
            continue
        names = geopackage.layer_names(target.path)
        for source in inputs if names else ():
            same_file = source.path.resolve() == target.path.resolve()
            if same_file and (source.table or names[0]).casefold() == target.table.casefold():
                raise InputError(f"The output {target.uri} is also an input. Choose another name.")


def output_files(run: Values) -> dict[str, Location]:
    """The target of each wanted output that is a file, or a layer of a GeoPackage."""
    targets = {}
    for definition in run.algorithm.destinationParameterDefinitions():
        name, kind = definition.name(), definition.type()
        if not run.given(name):
            continue
        if kind == "fileDestination" and (text := run.get("FileOutput", name)):
            targets[name] = Location(Path(text))
        elif kind == "rasterDestination":
            targets[name] = Location(Path(run.get("OutputLayer", name)))
            if targets[name].path.suffix.lower() not in (".tif", ".tiff"):
                raise InputError(f"{name} is written as a GeoTIFF: end its name with .tif.")
        elif kind == "sink" and not _appends(run, name) and (target := vector_file(run, name)):
            if not target.table:
                _check_replaceable(target.path)
            targets[name] = target
    return targets


def vector_file(run: Values, name: str) -> Location | None:
    """Where a vector output goes; None for a scratch layer or a database."""
    if not run.given(name):
        return None
    definition = run.algorithm.parameterDefinition(name)
    text = QgsProcessingParameters.parameterAsOutputLayer(
        definition, run.parameters[name], run.context, True
    )
    if text.startswith("ogr:"):
        uri = QgsDataSourceUri(text.removeprefix("ogr:"))
        path = Path(uri.database())
        return Location(path, uri.table() or path.stem) if _is_package(path) else None
    if text in ("", QgsProcessing.TEMPORARY_OUTPUT) or _PROVIDER_PREFIX.match(text):
        return None
    text, _, table = text.partition("|layername=")
    path = Path(text)
    # QGIS's writer would add its own ending to one in capitals.
    path = path.with_suffix(path.suffix.lower() or ".gpkg")
    return Location(path, table if _is_package(path) else "")


def write_features(run: Values, name: str, layer: NewLayer, staged: Path | None) -> str:
    """`staged` is where an output to a file waits for the run to succeed."""
    target = vector_file(run, name)
    if target:
        layer = as_text(target.path, layer)
    if target is None or staged is None:
        sink, destination = run.algorithm.parameterAsSink(
            run.parameters, name, run.context, layer.fields, layer.geometry, layer.crs
        )
        if sink is None:
            raise InputError(run.algorithm.invalidSinkError(run.parameters, name))
        fill(sink, layer.features, destination, run.progress)
        return str(destination)

    write_file(staged, target.table, layer, run.context.transformContext(), run.progress)
    if target.path.suffix == ".csv" and target.path.with_suffix(".shp").exists():
        staged.with_suffix(".prj").unlink(missing_ok=True)  # that name is the shapefile's
    _load_when_done(run, name, target.uri)
    return target.uri


def _is_package(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg"


def _appends(run: Values, name: str) -> bool:
    value = run.parameters.get(name)
    return isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()


def _check_replaceable(path: Path) -> None:
    driver_for(path)
    names = geopackage.layer_names(path)
    if len(names) > 1:
        raise InputError(
            f"Writing over {path} would lose its layers {listing(names)}. Choose another file, or "
            f"add a layer to it: use Save to GeoPackage, or write {path.name}|layername=NAME."
        )


def _load_when_done(run: Values, name: str, uri: str) -> None:
    value = run.parameters[name]
    if isinstance(value, QgsProcessingOutputLayerDefinition) and value.destinationProject:
        details = QgsProcessingContext.LayerDetails(
            value.destinationName or run.algorithm.parameterDefinition(name).description(),
            value.destinationProject,
            name,
            QgsProcessingUtils.LayerHint.Vector,
        )
        run.context.addLayerToLoadOnCompletion(uri, details)
