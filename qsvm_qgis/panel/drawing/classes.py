"""Adding, renaming, merging and removing classes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import QTimer

from qsvm_qgis.core.accuracy.pointdesign import REFERENCE
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.geo.classmaps.corrections import CLASS, ONLY
from qsvm_qgis.jobs.live.classlist import Choice, ClassList
from qsvm_qgis.layers.tables import path_of, plain
from qsvm_qgis.layers.traininglayer import TrainingLayer
from qsvm_qgis.panel.check.points import unwritable
from qsvm_qgis.panel.check.tour import Tour
from qsvm_qgis.panel.saving import files
from qsvm_qgis.panel.sources import Part, Sources

_Cells = dict[tuple[str, int, str], Any]  # labels by layer id, feature id and field


class ClassEditor(Part):
    def __init__(self, sources: Sources, tour: Tour) -> None:
        super().__init__(sources)
        self._tour, table, guarded = tour, self.dock.classes, self.status.guarded
        self._unsaved: set[str] = set()  # the ids of layers whose editing a rename started
        self._saver = QTimer(self, singleShot=True, timeout=self._save_points)
        sources.samples.edited.connect(self._saver.start)
        sources.keeper.saved.connect(self._saver.start)
        self.dock.new_layer.released.connect(guarded(self._make_layer))
        table.added.connect(guarded(self._add))
        table.renamed.connect(guarded(self._rename))
        table.recoloured.connect(guarded(self._recolour))
        table.merged.connect(guarded(self._merge))
        table.removed.connect(guarded(self._remove))

    def _make_layer(self) -> None:
        layer = files.new_layer(files.TRAINING, self.sources.require_raster())
        TrainingLayer(layer, CLASS).prepare()
        self.sources.add_own(layer)
        where = "beside the project" if self.project.absolutePath() else "in your QGIS profile"
        self.status.show(note=f"Each edit is saved in {path_of(layer).name}, {where}.")

    def _add(self, name: str) -> None:
        """During a check, this also labels the point, and the class may exist already."""
        if self.sources.samples.layer is None:
            ClassList().new(name)  # a refused name makes no file
            self._make_layer()
        polygons, table, on_undo = self.sources.require_polygons(), self.dock.classes, None
        names = [label_key(choice.name) for choice in table.choices]
        if self._tour.is_on and label_key(name) in names:
            table.choose(names.index(label_key(name)))
        else:
            new = polygons.classes().new(name)
            polygons.offer([new])
            table.choose_class(new)
            on_undo = partial(self._remove_if_unused, new)
        table.name.clear()
        self._tour.label(on_undo)

    def _remove(self, choice: Choice) -> None:
        self.sources.require_polygons().remove(choice)

    def _remove_if_unused(self, choice: Choice) -> None:
        with suppress(InputError):
            self._remove(choice)

    def _recolour(self, choice: Choice, colour: str) -> None:
        self.sources.require_polygons().change(choice, replace(choice, colour=colour))

    def _rename(self, choice: Choice, name: str) -> None:
        try:
            polygons = self.sources.require_polygons()
            polygons.change(choice, polygons.classes().renamed(choice, name), self._relabel_others)
        finally:
            self.sources.samples.restyled.emit()  # puts a refused name back

    def _merge(self, choice: Choice, into: Choice) -> None:
        self.sources.require_polygons().change(choice, into, self._relabel_others)
        self.dock.classes.choose_class(into)

    def _relabel_others(self, old: Choice, new: Choice) -> Callable[[], None]:
        """Applies a rename or a merge to corrections and check points. Returns what undoes it."""
        # A name stays a name, and a code stays a code.
        new_labels = {label_key(old.name): new.name, old.key: str(new.value)}
        before: _Cells = {}
        after: _Cells = {}
        for layer in self.project.mapLayers().values():
            for field in self._label_fields(layer):
                for feature in layer.getFeatures():
                    cell, label = (layer.id(), feature.id(), field), plain(feature[field])
                    if new_labels.get(label_key(label), label) != label:
                        before[cell], after[cell] = label, new_labels[label_key(label)]
        self._write(after)
        return partial(self._write, before)

    def _label_fields(self, layer: Any) -> tuple[str, ...]:
        """Check points count if they are the chosen ones, or the panel's own on this raster."""
        sources = self.sources
        if layer.id() == sources.corrections.id:
            return CLASS, ONLY
        is_own = layer.customProperty(files.MADE_HERE) and sources.are_points_on_raster(layer)
        return (REFERENCE,) if is_own or layer.id() == sources.points.id else ()

    def _write(self, cells: _Cells) -> None:
        for (layer_id, feature_id, field), label in cells.items():
            layer = self.project.mapLayer(layer_id)
            if layer is None:
                continue
            if not layer.isEditable():  # one that the user is editing is theirs to save
                if not layer.startEditing():
                    raise unwritable(layer)
                self._unsaved.add(layer_id)
            layer.changeAttributeValue(feature_id, layer.fields().lookupField(field), label)
        # Saving the corrections ends their undo history, which would bring back the old names.
        corrections = self.sources.corrections.layer
        is_changed = any(layer_id == self.sources.corrections.id for layer_id, _, _ in cells)
        if is_changed and not corrections.commitChanges(stopEditing=False):
            raise unwritable(corrections)
        self._saver.start()

    def _save_points(self) -> None:
        """Waits until the polygons are saved, so that a crash leaves both with the same names."""
        polygons = self.sources.polygons
        while self._unsaved and polygons and not polygons.layer.isModified():
            layer = self.project.mapLayer(self._unsaved.pop())
            if layer is not None:
                layer.commitChanges()
