"""The files behind a run's inputs, which no output may replace."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProviderRegistry

from qsvm_qgis.algorithms.framework.values import Values
from qsvm_qgis.geo.raster.files import files_behind
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.layers.tables import file_of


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
            files.append(Location(Path(run.get("File", name))))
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
    """Of a file, QGIS takes the first layer. Only in a project does the user see which that is."""
    is_unseen = layer.providerType() == "ogr" and layer.project() is None
    is_named = "|layername=" in layer.source() or "|layerid=" in layer.source()
    if is_unseen and not is_named and layer.dataProvider().subLayerCount() > 1:
        FileTable.of(file_of(layer)[0])  # refuses it if the others have features


def _files_of(layer: QgsMapLayer) -> Iterator[Location]:
    """Of a layer in an archive, the archive."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if parts.get("path"):
        yield Location(Path(parts["path"]), parts.get("layerName") or "")
    if layer.providerType() == "gdal":
        for other in files_behind(layer.source().partition("|")[0]):
            yield Location(Path(other))
