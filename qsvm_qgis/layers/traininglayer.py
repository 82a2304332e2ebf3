"""A layer of shapes with classes. Its classes live in its style, and its edits in its buffer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from qgis.core import (
    Qgis,
    QgsEditorWidgetSetup,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFillSymbol,
    QgsGeometry,
    QgsRendererCategory,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsVectorLayerUtils,
)
from qgis.PyQt import QtGui, QtWidgets, sip
from qgis.PyQt.QtCore import QMetaType

from qsvm_qgis.core.defaults import SUGGESTED_FIELD
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.jobs.live.polygonfile import purpose_of
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.tables import LayerTable, file_of, plain

MADE_HERE = "qsvm/madeByPanel"  # a layer's custom property
MADE_FOR = "qsvm/madeFor"  # another: the `scene_key` of the raster that it was drawn on
EARLIER_STYLE = "Before QSVM"  # in the layer's Styles menu
_STEPS_A_SWEEP = 1000
_UndoCommand: Any = getattr(QtGui, "QUndoCommand", None) or QtWidgets.QUndoCommand  # Qt 6, Qt 5


class Sample(NamedTuple):
    """`shape` is in the layer's CRS. At a suggested place, `suggested` is the map's label there.

    Such places are harder than the scene, and that field lets validation tell them apart.
    """

    shape: QgsGeometry
    value: object
    suggested: str = ""


# Has something else follow a change of class, and returns what undoes that.
Follow = Callable[[Choice, Choice], Callable[[], None]]


def purpose_of_layer(layer: Any) -> str:
    """Empty unless the panel made it. A pasted style brings the property, but not the name."""
    return purpose_of(Path(file_of(layer)[0])) if layer.customProperty(MADE_HERE) else ""


def scene_key(raster: Any) -> str:
    """Tells a raster from others of its name, in any project."""
    path, table = file_of(raster)
    return f"{Path(path).resolve()}|{table}|{raster.extent().toString()}"


def mark_as_own(layer: Any, raster: Any) -> None:
    layer.setCustomProperty(MADE_HERE, True)
    layer.setCustomProperty(MADE_FOR, scene_key(raster))


def open_with_style(source: str, name: str = "") -> Any:
    """A layer of a file, which does not ask for a CRS if it has none."""
    options = QgsVectorLayer.LayerOptions()
    options.skipCrsValidation = True
    return QgsVectorLayer(source, name, "ogr", options)


def snapshot(layer: QgsVectorLayer) -> LayerTable:
    """The features as they are now, unsaved edits included, for another thread to read."""
    return LayerTable.of(layer, layer.transformContext(), QgsVectorLayerFeatureSource(layer))


class TrainingLayer:
    def __init__(self, layer: QgsVectorLayer, field: str) -> None:
        self.layer, self.field = layer, field

    @property
    def index(self) -> int:
        return int(self.layer.fields().lookupField(self.field))

    @property
    def holds_points(self) -> bool:
        return bool(self.layer.geometryType() == Qgis.GeometryType.Point)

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

    def snapshot(self) -> LayerTable:
        return snapshot(self.layer)

    def adopt(self, labels: Iterable[object]) -> None:
        """Lists the classes that polygons have been given outside the panel."""
        if lacking := self.classes().lacking(labels):
            self.offer(lacking)

    def offer(self, choices: Iterable[Choice]) -> None:
        """Adds classes to the style and to the field's drop-down."""
        self._restyle(None, *choices)

    def change(self, old: Choice, new: Choice, follow: Follow | None = None) -> None:
        """Renames or recolours a class. If `new` is another class's, the two become one."""
        is_merge = new.key != old.key and self.classes().find(new.value) is not None
        kept = None if is_merge else new
        position = self._position_of(old)
        ids = [] if new.value == old.value else self._features_of(old)
        undo_following = []

        def redo() -> None:
            self._restyle(old, kept)
            if follow:
                undo_following.append(follow(old, new))

        def undo() -> None:
            self._restyle(kept, old, position=position)
            if undo_following:
                undo_following.pop()()

        if not ids:
            redo()
            return
        with self.editing(f"Relabel {old.name} as {new.name}"):
            self._set_class(ids, new)
            self.layer.undoStack().push(UndoStep(redo, undo))

    def relabel(self, ids: Iterable[int], choice: Choice) -> None:
        with self.editing(f"Relabel as {choice.name}"):
            self._set_class(ids, choice)

    def remove(self, choice: Choice) -> None:
        if self._features_of(choice):
            raise InputError(f"{choice.name} has polygons. Delete them, or merge it into another.")
        self._restyle(choice, None)

    def add(self, samples: Iterable[Sample], others: Mapping[str, object] | None = None) -> None:
        """As one edit, which Undo takes back. `others` are the values of further fields."""
        layer = self.layer
        with self.editing(f"Add to {layer.name()}"):
            for shape, value, suggested in samples:
                values = {self.field: value, **(others or {})}
                if suggested and layer.fields().lookupField(SUGGESTED_FIELD) < 0:
                    layer.addAttribute(QgsField(SUGGESTED_FIELD, QMetaType.Type.QString))
                if suggested:
                    values[SUGGESTED_FIELD] = suggested
                self._add(shape, values)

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
                    is_taken = layer.changeGeometry(feature.id(), parts[0])
                else:
                    is_taken = layer.deleteFeature(feature.id())
                if not is_taken:
                    raise InputError(f"The shapes of {layer.name()} cannot be changed.")
                values = dict(zip(layer.fields().names(), feature.attributes(), strict=True))
                for key in layer.primaryKeyAttributes():
                    del values[layer.fields().at(key).name()]
                for part in parts[1:]:
                    self._add(part, values)

    def prepare(self, classes: Iterable[MapClass] = ()) -> None:
        """The style and the form of a layer that QSVM has made, whose field holds names."""
        styles.offer_classes(self.layer, self.field, [(entry.name, entry) for entry in classes])
        form = self.layer.editFormConfig()
        form.setReuseLastValue(self.index, True)
        self.layer.setEditFormConfig(form)

    def outline_selection(self) -> None:
        """QGIS fills a selected polygon with yellow, which hides the image that it is judged by."""
        selection = self.layer.selectionProperties()
        if self.holds_points:
            return
        if selection.selectionRenderingMode() == Qgis.SelectionRenderingMode.Default:
            outline = {"style": "no", "outline_color": "yellow", "outline_width": "0.8"}
            selection.setSelectionSymbol(QgsFillSymbol.createSimple(outline))
            selection.setSelectionRenderingMode(Qgis.SelectionRenderingMode.CustomSymbol)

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

    def _add(self, shape: QgsGeometry, values: Mapping[str, object]) -> None:
        layer = self.layer
        by_index = {layer.fields().lookupField(name): value for name, value in values.items()}
        by_index.pop(-1, None)  # a field that could not be added
        if self.holds_points and shape.type() != Qgis.GeometryType.Point:
            shape = shape.pointOnSurface()
        feature = QgsVectorLayerUtils.createFeature(layer, shape, by_index)
        # The layer may hold multipolygons, or heights.
        features = QgsVectorLayerUtils.makeFeatureCompatible(feature, layer)
        if not features or not layer.addFeatures(features):
            raise InputError(f"{layer.name()} did not take the new samples.")

    def _set_class(self, ids: Iterable[int], choice: Choice) -> None:
        for feature_id in ids:
            if not self.layer.changeAttributeValue(feature_id, self.index, choice.value):
                raise InputError(f"The field {self.field} cannot be changed.")

    def _key_of(self, feature: QgsFeature) -> object:
        return label_key(plain(feature[self.index]))

    def _features_of(self, choice: Choice) -> list[int]:
        request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
        features = self.layer.getFeatures(request.setSubsetOfAttributes([self.index]))
        return [found.id() for found in features if self._key_of(found) == choice.key]

    def _position_of(self, choice: Choice) -> int:
        return [known.key for known in self.classes().choices].index(choice.key)

    def _restyle(
        self, old: Choice | None, *new: Choice | None, position: int | None = None
    ) -> None:
        """Puts the `new` classes in the place of the `old`, or last. Other symbols stay."""
        layer = self.layer
        if not styles.is_coloured_by(layer, self.field):
            layer.styleManager().addStyleFromLayer(EARLIER_STYLE)
            styles.colour_classes(layer, self.field, [("", styles.UNLABELLED)], styles.drawn_symbol)
        earlier, coming = layer.renderer().categories(), list(filter(None, new))
        gone = {choice.key for choice in filter(None, (old, *new))}
        leaving = [at for at, category in enumerate(earlier) if _keys(category) & gone]
        categories = [category for at, category in enumerate(earlier) if at not in leaving]
        # The category without a value takes whatever the others leave, so it stays last.
        last = [at for at, category in enumerate(categories) if _keys(category) == {None}]
        position = (*leaving, *last, len(categories))[0] if position is None else position
        for at, choice in enumerate(coming, position):
            if leaving and old and old.colour == choice.colour:
                symbol = earlier[leaving[0]].symbol().clone()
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
            layer.setEditorWidgetSetup(
                self.index, QgsEditorWidgetSetup("ValueMap", {"map": entries})
            )
        layer.triggerRepaint()


def _keys(category: QgsRendererCategory) -> set[object]:
    values = category.value()  # merged categories have a list
    return {label_key(plain(one)) for one in (values if isinstance(values, list) else [values])}


class UndoStep(_UndoCommand):
    """What is undone and redone with an edit, such as a change of style."""

    # The undo stack owns a step, but does not keep its Python half alive.
    _alive: ClassVar[list["UndoStep"]] = []

    def __init__(self, redo: Callable[[], None], undo: Callable[[], None]) -> None:
        super().__init__()
        self.actions = redo, undo
        if len(self._alive) % _STEPS_A_SWEEP == 0:
            self._alive[:] = [step for step in self._alive if not sip.isdeleted(step)]
        self._alive.append(self)

    def redo(self) -> None:
        self.actions[0]()

    def undo(self) -> None:
        self.actions[1]()
