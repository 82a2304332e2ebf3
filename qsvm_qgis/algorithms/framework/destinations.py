"""Where a run's outputs go, and the input files that they must not replace."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
    QgsProviderRegistry,
)

from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.geo.output import geopackage
from qsvm_qgis.geo.raster.files import files_behind
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.layers.tables import file_of
from qsvm_qgis.layers.vectorfiles import driver_for

# memory:, ogr:dbname=..., postgres://...; two letters at least, so that C:\ is a path.
_PROVIDER_PREFIX = re.compile(r"[a-z]\w+:", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    """A whole file, or with `table` one layer of it."""

    path: Path
    table: str = ""

    @property
    def uri(self) -> str:
        return f"{self.path}|layername={self.table}" if self.table else str(self.path)


def input_files(run: Values) -> list[Location]:
    files = []
    for definition in run.algorithm.parameterDefinitions():
        name, kind = definition.name(), definition.type()
        if run.parameters.get(name) is None:
            continue
        if kind == "file":
            files.append(Location(Path(run.file(name))))
        elif kind == "multilayer":
            for path in run.get("FileList", name):
                parts = files_behind(path) if path.lower().endswith(".vrt") else ()
                files += [Location(Path(part)) for part in (path, *parts)]
        elif kind in ("source", "vector", "raster", "layer"):
            layer = run.source_layer(name) if kind == "source" else run.get("Layer", name)
            if layer is not None:
                _refuse_unnamed_layer(layer)
                files += _files_of(layer)
    return files


def _refuse_unnamed_layer(layer: QgsMapLayer) -> None:
    """QGIS silently takes a file's first layer. Outside a project, the user cannot see which."""
    is_file = layer.providerType() == "ogr" and layer.project() is None
    is_named = "|layername=" in layer.source() or "|layerid=" in layer.source()
    if is_file and not is_named and layer.dataProvider().subLayerCount() > 1:
        FileTable.of(file_of(layer)[0])  # raises an error if other layers have features too


def _files_of(layer: QgsMapLayer) -> Iterator[Location]:
    """For a layer in an archive, this gives the archive."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if parts.get("path"):
        yield Location(Path(parts["path"]), parts.get("layerName") or "")
    if layer.providerType() == "gdal":
        for other in files_behind(layer.source().partition("|")[0]):
            yield Location(Path(other))


def protect_input_layers(run: Values, inputs: Sequence[Location]) -> None:
    """An output may go into an input's GeoPackage, but may not replace the input's layer."""
    for definition in run.algorithm.destinationParameterDefinitions():
        target = vector_file(run, definition.name()) if definition.type() == "sink" else None
        if target is None or not target.table:
            continue
        names = geopackage.layer_names(target.path)
        if not names:
            continue
        for source in inputs:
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
        if kind == "fileDestination":
            if path := run.get("FileOutput", name):
                targets[name] = Location(Path(path))
        elif kind == "rasterDestination":
            targets[name] = Location(Path(run.get("OutputLayer", name)))
            if targets[name].path.suffix.lower() not in (".tif", ".tiff"):
                raise InputError(f"{name} is written as a GeoTIFF: end its name with .tif.")
        elif target := vector_file(run, name):
            value = run.parameters[name]
            if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():
                continue  # QGIS appends to the layer in place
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
    # QGIS's writer would add a second extension after one in capitals.
    path = path.with_suffix(path.suffix.lower() or ".gpkg")
    return Location(path, table if _is_package(path) else "")


def _is_package(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg"


def _check_replaceable(path: Path) -> None:
    driver_for(path)  # refuses a format that cannot be written
    names = geopackage.layer_names(path)
    if len(names) > 1:
        raise InputError(
            f"Writing over {path} would lose its layers {listing(names)}. Choose another file, or "
            f"add a layer to it: use Save to GeoPackage, or write {path.name}|layername=NAME."
        )
