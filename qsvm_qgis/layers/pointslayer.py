"""A layer of random points. Labels go straight to its file, so that a crash loses none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsDataProvider,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsPointXY,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from qsvm_qgis.core.accuracy.pointdesign import DESIGN_FIELDS, POINT_FIELDS, REFERENCE
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.jobs.live.checking import Point
from qsvm_qgis.jobs.live.classlist import Choice
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.tables import plain
from qsvm_qgis.layers.traininglayer import MADE_HERE

_NUMBER = DESIGN_FIELDS[0]
_TYPES = {int: "integer", float: "double", str: "string"}


def holds_random_points(layer: Any) -> bool:
    """Whether Check the map or Create validation points drew them."""
    if not isinstance(layer, QgsVectorLayer) or layer.geometryType() != Qgis.GeometryType.Point:
        return False
    return all(layer.fields().lookupField(name) >= 0 for name in POINT_FIELDS)


class PointsLayer:
    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer = layer

    @classmethod
    def new(cls, name: str, crs: QgsCoordinateReferenceSystem) -> "PointsLayer":
        """Empty, and temporary until it is moved to a file."""
        fields = "&".join(f"field={field}:{_TYPES[kind]}" for field, kind in POINT_FIELDS.items())
        options = QgsVectorLayer.LayerOptions()
        options.skipCrsValidation = True
        layer = QgsVectorLayer(f"Point?{fields}", name, "memory", options)
        layer.setCrs(crs)
        return cls(layer)

    def move_to(self, path: Path) -> None:
        """Makes a temporary layer permanent, with its edits and its style."""
        layer, options = self.layer, QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerName = "GPKG", "points"
        path.parent.mkdir(parents=True, exist_ok=True)
        failure, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
            layer, str(path), layer.transformContext(), options
        )
        if failure != QgsVectorFileWriter.WriterError.NoError:
            raise InputError(f"The points could not be saved in {path}: {message}")
        crs = layer.crs()
        layer.rollBack()  # the file has its edits
        source = f"{path}|layername={options.layerName}"
        layer.setDataSource(source, layer.name(), "ogr", QgsDataProvider.ProviderOptions())
        layer.setCrs(crs)

    def offer(self, choices: Sequence[Choice]) -> None:
        """The style and the drop-down, in a layer that the panel made."""
        if self.layer.customProperty(MADE_HERE):
            classes = [(str(one.value), MapClass(0, one.name, one.colour)) for one in choices]
            styles.offer_references(self.layer, REFERENCE, ())
            styles.offer_classes(self.layer, REFERENCE, classes)

    def add(
        self, points: Iterable[tuple[Point, Sequence[float]]], crs: QgsCoordinateReferenceSystem
    ) -> None:
        """Points in `crs`, each with the values of its DESIGN_FIELDS."""
        provider, features = self.layer.dataProvider(), []
        to_layer = QgsCoordinateTransform(crs, self.layer.crs(), self.layer.transformContext())
        for point, design in points:
            feature = QgsFeature(provider.fields())
            place = to_layer.transform(QgsPointXY(point.x, point.y))
            feature.setGeometry(QgsGeometry.fromPointXY(place))
            for name, value in zip(DESIGN_FIELDS, design, strict=True):
                feature[name] = value
            features.append(feature)
        if features and not provider.addFeatures(features)[0]:
            raise self._refusal()
        self.layer.updateExtents()

    def labelled_count(self) -> int:
        return sum(label_key(label) is not None for label in self._labels().values())

    def label(self, number: int, value: object) -> None:
        """A `value` of None takes the point's label away."""
        request = QgsFeatureRequest().setFilterExpression(f'"{_NUMBER}" = {number}')
        self._write({feature.id(): value for feature in self.layer.getFeatures(request)})

    def relabel(self, old: Choice, new: Choice) -> Callable[[], None]:
        """Follows a class that is renamed or merged, as an unsaved edit. Returns what undoes it.

        A name stays a name, and a code a code.
        """
        following = {label_key(old.name): new.name, old.key: str(new.value)}
        earlier = {
            fid: label
            for fid, label in self._labels().items()
            if following.get(label_key(label), label) != label
        }
        self._edit({fid: following[label_key(label)] for fid, label in earlier.items()})
        return lambda: self._edit(earlier)

    def _edit(self, labels: Mapping[int, object]) -> None:
        layer, index = self.layer, self.layer.fields().lookupField(REFERENCE)
        if labels and not layer.isEditable() and not layer.startEditing():
            raise self._refusal()
        for fid, label in labels.items():
            layer.changeAttributeValue(fid, index, label)

    def _labels(self) -> dict[int, object]:
        request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
        return {found.id(): plain(found[REFERENCE]) for found in self.layer.getFeatures(request)}

    def _write(self, labels: dict[int, object]) -> None:
        """Past the edit buffer, whose other edits stay unsaved."""
        layer, provider = self.layer, self.layer.dataProvider()
        texts = {fid: None if label is None else str(label) for fid, label in labels.items()}
        stored = provider.fields().lookupField(REFERENCE)
        changes = {fid: {stored: text} for fid, text in texts.items()}
        if changes and not provider.changeAttributeValues(changes):
            raise self._refusal()
        index = layer.fields().lookupField(REFERENCE)
        unsaved = layer.editBuffer().changedAttributeValues() if layer.isEditable() else {}
        for fid, text in texts.items():
            if index in unsaved.get(fid, {}):  # it would hide the new label
                layer.changeAttributeValue(fid, index, text)
        layer.triggerRepaint()

    def _refusal(self) -> InputError:
        return InputError(
            f"{self.layer.name()} could not be written. Is its disk full, or its file read-only?"
        )
