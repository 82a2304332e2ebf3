"""A layer of check points. Labels go straight to its file, so that a crash loses none."""

from collections.abc import Sequence
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsPointXY,
)

from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS, REFERENCE
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.jobs.live.checking import Batch
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.obvious import holds_random_points
from qsvm_qgis.layers.tables import plain
from qsvm_qgis.panel.saving.files import MADE_HERE


def labelled_count(layer: Any) -> int:
    if not holds_random_points(layer):
        return 0
    return sum(label_key(plain(point[REFERENCE])) is not None for point in layer.getFeatures())


def style_points(layer: Any, choices: Sequence[Choice]) -> None:
    """Sets the colours and the drop-down, but only in a layer that the panel made."""
    if layer.customProperty(MADE_HERE):
        classes = [(str(one.value), MapClass(0, one.name, one.colour)) for one in choices]
        styles.offer_references(layer, REFERENCE, ())
        styles.offer_classes(layer, REFERENCE, classes)


def add_points(layer: Any, batch: Batch, scene_crs: QgsCoordinateReferenceSystem) -> None:
    provider, features = layer.dataProvider(), []
    to_layer = QgsCoordinateTransform(scene_crs, layer.crs(), layer.transformContext())
    for point, design in batch.drawn:
        feature = QgsFeature(provider.fields())
        place = to_layer.transform(QgsPointXY(point.x, point.y))
        feature.setGeometry(QgsGeometry.fromPointXY(place))
        for name, value in zip(DESIGN_FIELDS, design, strict=True):
            feature[name] = value
        features.append(feature)
    if features and not provider.addFeatures(features)[0]:
        raise unwritable(layer)
    layer.updateExtents()


def label_point(layer: Any, number: int, label: str | None) -> None:
    """Writes past the edit buffer, whose other edits stay unsaved. None removes the label."""
    provider, index = layer.dataProvider(), layer.fields().lookupField(REFERENCE)
    change = {provider.fields().lookupField(REFERENCE): label}
    unsaved = layer.editBuffer().changedAttributeValues() if layer.isEditable() else {}
    request = QgsFeatureRequest().setFilterExpression(f'"{DESIGN_FIELDS[0]}" = {number}')
    for point in list(layer.getFeatures(request)):
        if not provider.changeAttributeValues({point.id(): change}):
            raise unwritable(layer)
        if index in unsaved.get(point.id(), {}):  # that edit would hide the new label
            layer.changeAttributeValue(point.id(), index, label)
    layer.triggerRepaint()


def unwritable(layer: Any) -> InputError:
    return InputError(
        f"{layer.name()} could not be saved. Is its disk full, or its file read-only?"
    )
