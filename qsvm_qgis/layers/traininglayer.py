"""The layer of training polygons. Its classes live in its style, and its edits in its buffer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from qgis.core import (
    Qgis,
    QgsEditorWidgetSetup,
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
from qsvm_qgis.layers import styles
from qsvm_qgis.layers.tables import LayerTable, plain

MADE_HERE = "qsvm/madeByPanel"  # a layer's custom property
_EARLIER_STYLE = "Before QSVM"  # in the layer's Styles menu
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


def snapshot(layer: QgsVectorLayer) -> LayerTable:
    """The features as they are now, unsaved edits included, for another thread to read."""
    return LayerTable.of(layer, layer.transformContext(), QgsVectorLayerFeatureSource(layer))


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
        with self._editing(f"Relabel {old.name} as {new.name}"):
            for feature_id in ids:
                if not self.layer.changeAttributeValue(feature_id, self.index, new.value):
                    raise InputError(f"The field {self.field} cannot be changed.")
            self.layer.undoStack().push(_StyleChange(redo, undo))

    def remove(self, choice: Choice) -> None:
        if self._features_of(choice):
            raise InputError(f"{choice.name} has polygons. Delete them, or merge it into another.")
        self._restyle(choice, None)

    def add(self, samples: Iterable[Sample]) -> None:
        """As one edit, which Undo takes back."""
        layer = self.layer
        with self._editing("Add training samples"):
            for shape, value, suggested in samples:
                values = {self.index: value}
                if suggested and layer.fields().lookupField(SUGGESTED_FIELD) < 0:
                    layer.addAttribute(QgsField(SUGGESTED_FIELD, QMetaType.Type.QString))
                if suggested and (index := layer.fields().lookupField(SUGGESTED_FIELD)) >= 0:
                    values[index] = suggested
                feature = QgsVectorLayerUtils.createFeature(layer, shape, values)
                # The layer may hold multipolygons, or heights.
                features = QgsVectorLayerUtils.makeFeatureCompatible(feature, layer)
                if not features or not layer.addFeatures(features):
                    raise InputError(f"{layer.name()} did not take the new samples.")

    def prepare(self, classes: Iterable[MapClass] = ()) -> None:
        """The style and the form of a layer that QSVM has made, whose field holds names."""
        styles.offer_classes(self.layer, self.field, [(entry.name, entry) for entry in classes])
        form = self.layer.editFormConfig()
        form.setReuseLastValue(self.index, True)
        self.layer.setEditFormConfig(form)

    def outline_selection(self) -> None:
        """QGIS fills a selected polygon with yellow, which hides the image that it is judged by."""
        selection = self.layer.selectionProperties()
        if selection.selectionRenderingMode() == Qgis.SelectionRenderingMode.Default:
            outline = {"style": "no", "outline_color": "yellow", "outline_width": "0.8"}
            selection.setSelectionSymbol(QgsFillSymbol.createSimple(outline))
            selection.setSelectionRenderingMode(Qgis.SelectionRenderingMode.CustomSymbol)

    def save_classes(self) -> None:
        """In the file too, for other projects. A file of the user's own keeps its style."""
        if self.layer.customProperty(MADE_HERE):
            styles.save_style(self.layer)

    def start_editing(self) -> None:
        if not self.layer.isEditable() and not self.layer.startEditing():
            raise InputError(
                f"{self.layer.name()} cannot be edited. Export it to a GeoPackage, and choose that."
            )

    @contextmanager
    def _editing(self, title: str) -> Iterator[None]:
        """One step of the layer's undo history: all of it happens, or none."""
        self.start_editing()
        self.layer.beginEditCommand(title)
        try:
            yield
        except Exception:
            self.layer.destroyEditCommand()
            raise
        self.layer.endEditCommand()
        self.layer.triggerRepaint()

    def _features_of(self, choice: Choice) -> list[int]:
        index = self.index
        request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
        features = self.layer.getFeatures(request.setSubsetOfAttributes([index]))
        return [found.id() for found in features if label_key(plain(found[index])) == choice.key]

    def _position_of(self, choice: Choice) -> int:
        return [known.key for known in self.classes().choices].index(choice.key)

    def _restyle(
        self, old: Choice | None, *new: Choice | None, position: int | None = None
    ) -> None:
        """Puts the `new` classes in the place of the `old`, or last. Other symbols stay."""
        layer = self.layer
        if not styles.is_coloured_by(layer, self.field):
            layer.styleManager().addStyleFromLayer(_EARLIER_STYLE)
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


class _StyleChange(_UndoCommand):
    """A change of style that is undone and redone with the edit that it belongs to."""

    # The undo stack owns a step, but does not keep its Python half alive.
    _alive: ClassVar[list["_StyleChange"]] = []

    def __init__(self, redo: Callable[[], None], undo: Callable[[], None]) -> None:
        super().__init__()
        self._redo, self._undo = redo, undo
        self._alive[:] = [*(step for step in self._alive if not sip.isdeleted(step)), self]

    def redo(self) -> None:
        self._redo()

    def undo(self) -> None:
        self._undo()
