"""Editing a layer of labelled shapes. Its list of classes is kept in its style."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsEditorWidgetSetup,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsRendererCategory,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt import QtGui, QtWidgets, sip
from qgis.PyQt.QtCore import QMetaType

from qsvm_qgis.core.defaults import SUGGESTED_FIELD
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.obvious import holds_points
from qsvm_qgis.layers.tables import plain

_UndoCommand: Any = getattr(QtGui, "QUndoCommand", None) or QtWidgets.QUndoCommand  # Qt 6, Qt 5
_STEPS_PER_SWEEP = 1000  # how often deleted undo steps are forgotten

# Applies a change of class to other layers, and returns what undoes that.
Propagate = Callable[[Choice, Choice], Callable[[], None]]


class TrainingLayer:
    def __init__(self, layer: QgsVectorLayer, field: str) -> None:
        self.layer, self.field = layer, field

    @property
    def index(self) -> int:
        return int(self.layer.fields().lookupField(self.field))

    def classes(self) -> ClassList:
        field = self.layer.fields().at(self.index)
        choices: dict[object, Choice] = {}
        for value, (name, colour) in styles.shown_categories(self.layer, self.field).items():
            key = label_key(value)
            if not field.isNumeric():
                # As on the map: a code is named by the legend, and a text by itself.
                name = str(value) if isinstance(key, str) else name
                choices.setdefault(key, Choice(str(value), name or str(value), colour))
            elif isinstance(key, int):
                choices.setdefault(key, Choice(key, name or str(key), colour))
        return ClassList(tuple(choices.values()), field.isNumeric(), max(field.length(), 0))

    def adopt(self, labels: Iterable[object]) -> None:
        """Lists the classes that polygons have been given outside the panel."""
        if lacking := self.classes().lacking(labels):
            self.offer(lacking)

    def offer(self, choices: list[Choice]) -> None:
        """Adds classes to the style and to the field's drop-down."""
        self._restyle(None, choices)

    def change(self, old: Choice, new: Choice, propagate: Propagate | None = None) -> None:
        """Renames or recolours a class. If `new` is another class, the two are merged."""
        classes = self.classes()
        is_merge = new.key != old.key and classes.find(new.value) is not None
        position = [choice.key for choice in classes.choices].index(old.key)
        ids = [] if new.value == old.value else self._features_of(old)
        undo_elsewhere = []

        def redo() -> None:
            self._restyle(old, [] if is_merge else [new])
            if propagate:
                undo_elsewhere.append(propagate(old, new))

        def undo() -> None:
            self._restyle(None if is_merge else new, [old], position)
            if undo_elsewhere:
                undo_elsewhere.pop()()

        if not ids:
            redo()
            return
        with self.editing(f"Relabel {old.name} as {new.name}"):
            self.relabel(ids, new)
            self.layer.undoStack().push(UndoStep(redo, undo))

    def relabel(self, ids: Iterable[int], choice: Choice) -> None:
        with self.editing(f"Relabel as {choice.name}"):
            for feature_id in ids:
                if not self.layer.changeAttributeValue(feature_id, self.index, choice.value):
                    raise InputError(f"The field {self.field} cannot be changed.")

    def remove(self, choice: Choice) -> None:
        if self._features_of(choice):
            raise InputError(f"{choice.name} has polygons. Delete them, or merge it into another.")
        self._restyle(choice, [])

    def add(self, shape: QgsGeometry, values: Mapping[str, object]) -> None:
        """`shape` is in the layer's CRS, and `values` are by field.

        A suggested place has the map's label in SUGGESTED_FIELD, which is added if need be. Such
        places are harder than the rest of the scene, so validation has to tell them apart.
        """
        layer = self.layer
        with self.editing(f"Add to {layer.name()}"):
            if SUGGESTED_FIELD in values and layer.fields().lookupField(SUGGESTED_FIELD) < 0:
                layer.addAttribute(QgsField(SUGGESTED_FIELD, QMetaType.Type.QString))
            by_index = {layer.fields().lookupField(name): value for name, value in values.items()}
            by_index.pop(-1, None)  # a field that could not be added
            if holds_points(layer) and shape.type() != Qgis.GeometryType.Point:
                shape = shape.pointOnSurface()
            feature = QgsVectorLayerUtils.createFeature(layer, shape, by_index)
            # The layer may hold multipolygons, or heights.
            features = QgsVectorLayerUtils.makeFeatureCompatible(feature, layer)
            if not features or not layer.addFeatures(features):
                raise InputError(f"The new samples could not be added to {layer.name()}.")

    def erase(self, shape: QgsGeometry, spared: Choice | None = None) -> None:
        """Cuts `shape`, in the layer's CRS, out of all features but the `spared` class."""
        layer = self.layer
        touched = [
            feature
            for feature in layer.getFeatures(QgsFeatureRequest(shape.boundingBox()))
            if feature.geometry().makeValid().intersects(shape)
            if not spared or self._key_of(feature) != spared.key
        ]
        if not touched:
            return
        with self.editing("Erase"):
            for feature in touched:
                rest = feature.geometry().makeValid().difference(shape)
                rest.convertGeometryCollectionToSubclass(layer.geometryType())
                parts = [] if rest.isEmpty() else rest.coerceToType(layer.wkbType())
                if parts:
                    is_changed = layer.changeGeometry(feature.id(), parts[0])
                else:
                    is_changed = layer.deleteFeature(feature.id())
                if not is_changed:
                    raise InputError(f"The shapes of {layer.name()} cannot be changed.")
                values = dict(zip(layer.fields().names(), feature.attributes(), strict=True))
                for key in layer.primaryKeyAttributes():
                    del values[layer.fields().at(key).name()]
                for part in parts[1:]:
                    self.add(part, values)

    def prepare(self, classes: Iterable[MapClass] = ()) -> None:
        """The style and the form of a layer that QSVM has made, whose field holds names."""
        styles.offer_classes(self.layer, self.field, [(entry.name, entry) for entry in classes])
        form = self.layer.editFormConfig()
        form.setReuseLastValue(self.index, True)
        self.layer.setEditFormConfig(form)

    def start_editing(self) -> None:
        if not self.layer.isEditable() and not self.layer.startEditing():
            raise InputError(
                f"{self.layer.name()} cannot be edited. Export it to a GeoPackage, and choose that."
            )

    @contextmanager
    def editing(self, title: str) -> Iterator[None]:
        """One step of the layer's undo history: all of it happens, or none. Steps may nest."""
        if self.layer.isEditCommandActive():
            yield
            return
        self.start_editing()
        self.layer.beginEditCommand(title)
        try:
            yield
        except Exception:
            self.layer.destroyEditCommand()
            raise
        self.layer.endEditCommand()
        self.layer.triggerRepaint()

    def _key_of(self, feature: QgsFeature) -> object:
        return label_key(plain(feature[self.index]))

    def _features_of(self, choice: Choice) -> list[int]:
        request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
        features = self.layer.getFeatures(request.setSubsetOfAttributes([self.index]))
        return [found.id() for found in features if self._key_of(found) == choice.key]

    def _restyle(self, old: Choice | None, new: list[Choice], position: int | None = None) -> None:
        """Replaces the category of `old` with those of `new`. The others keep their symbols."""
        layer = self.layer
        if not styles.is_coloured_by(layer, self.field):
            layer.styleManager().addStyleFromLayer(styles.EARLIER_STYLE)
            styles.colour_classes(layer, self.field, [("", styles.UNLABELLED)], styles.drawn_symbol)
        replaced_keys = {choice.key for choice in (old, *new) if choice}
        categories: list[Any] = []
        replaced = []
        for category in layer.renderer().categories():
            if _keys(category) & replaced_keys:
                replaced.append(category)
                position = len(categories) if position is None else position
            else:
                categories.append(category)
        if position is None:  # last, but before the category that takes all other values
            catch_alls = (at for at, one in enumerate(categories) if _keys(one) == {None})
            position = next(catch_alls, len(categories))
        for at, choice in enumerate(new, position):
            if replaced and old and old.colour == choice.colour:
                symbol = replaced[0].symbol().clone()
            else:
                symbol = styles.drawn_symbol(layer, choice.colour)
            categories.insert(at, QgsRendererCategory(choice.value, symbol, choice.name))
        renderer = layer.renderer().clone()
        renderer.deleteAllCategories()
        for category in categories:
            renderer.addCategory(category)
        layer.setRenderer(renderer)
        if layer.editorWidgetSetup(self.index).type() == "ValueMap":
            entries = [{choice.name: choice.value} for choice in self.classes().choices]
            drop_down = QgsEditorWidgetSetup("ValueMap", {"map": entries})
            layer.setEditorWidgetSetup(self.index, drop_down)
        layer.triggerRepaint()


def _keys(category: QgsRendererCategory) -> set[object]:
    return set(map(label_key, styles.values_of(category)))


class UndoStep(_UndoCommand):
    """Something else that is undone and redone with an edit, such as a change of style."""

    # The undo stack owns a step, but does not keep its Python half alive.
    _alive: ClassVar[list["UndoStep"]] = []

    def __init__(self, redo: Callable[[], None], undo: Callable[[], None]) -> None:
        super().__init__()
        self.on_redo, self.on_undo = redo, undo
        if len(self._alive) % _STEPS_PER_SWEEP == 0:
            self._alive[:] = [step for step in self._alive if not sip.isdeleted(step)]
        self._alive.append(self)

    def redo(self) -> None:
        self.on_redo()

    def undo(self) -> None:
        self.on_undo()
