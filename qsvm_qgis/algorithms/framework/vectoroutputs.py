"""Styling a run's vector outputs, and protecting the labels that users put in them."""

from collections.abc import Callable
from typing import Any

from qgis import utils
from qgis.core import QgsProcessingUtils, QgsVectorLayer

from qsvm_qgis.algorithms.framework.destinations import vector_file
from qsvm_qgis.algorithms.framework.postprocessing import when_opened
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.geo.output.geopackage import merge_log
from qsvm_qgis.layers.styles import save_style
from qsvm_qgis.layers.tables import plain


def protect_labels(run: Run, name: str, field: str) -> None:
    """Running the dialog a second time must not wipe out what was labelled after the first."""
    target = vector_file(run, name)
    if target is None or not target.path.is_file():
        return
    layer = QgsVectorLayer(target.uri)
    index = layer.fields().lookupField(field)
    labels = layer.uniqueValues(index) if index >= 0 else set()
    if any(label_key(plain(label)) is not None for label in labels):
        raise InputError(
            f"{target.uri} holds features that have been labelled, which would be lost. "
            "Choose another name."
        )


def write_styled(
    run: Run,
    name: str,
    table: Any,
    style: Callable[[QgsVectorLayer], None],
    for_editing: bool = False,
) -> None:
    """As `Run.write_table`, but saves a style with the output, and opens it in that style."""
    destination, staged = run.write_table(name, table), run.output(name)
    if vector_file(run, name) is None:
        layer = QgsProcessingUtils.mapLayerFromString(destination, run.context)
    else:
        layer = QgsVectorLayer(str(staged or destination))
    if isinstance(layer, QgsVectorLayer) and layer.isSpatial():
        style(layer)
        save_style(layer)
        if staged and layer.storageType() == "GPKG":
            merge_log(staged)

    def open_styled(opened: QgsVectorLayer) -> None:
        if opened.isSpatial():
            style(opened)  # Processing loads a file without its style
        if for_editing:
            _start_editing(opened)

    when_opened(run.context, destination, open_styled)


def _start_editing(layer: QgsVectorLayer) -> None:
    iface = utils.iface
    if iface is not None and layer.startEditing():
        iface.setActiveLayer(layer)
        if not layer.featureCount():
            iface.actionAddFeature().trigger()
