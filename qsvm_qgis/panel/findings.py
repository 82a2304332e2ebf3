"""What the panel says of the polygons: their counts, their signatures and the doubtful ones."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QListWidgetItem

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.jobs.live.classlist import ClassList
from qsvm_qgis.panel.canvas import go_to
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.widgets.dock import Dock

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.learning import Learnt

_LISTED = 50  # doubtful polygons: nobody mends more at a sitting
_CONTEXT = 8  # a polygon is shown with its surroundings


class Findings:
    def __init__(self, iface: Any, dock: Dock, sources: Sources) -> None:
        self._iface, self._dock, self._sources = iface, dock, sources
        self.classes = ClassList()
        self._counts: Counter[object] = Counter()
        self._learnt: Learnt | None = None
        self._doubtful: Sequence[tuple[int, object, object]] = ()
        dock.doubtful.itemClicked.connect(self._visit)
        dock.doubtful.itemActivated.connect(self._visit)

    def show_labels(self, counts: Counter[object]) -> None:
        self._counts = Counter()
        for label, count in counts.items():
            self._counts[label_key(label)] += count
        self._dock.classes.show_classes(self.classes.choices, self._counts)

    def show_learnt(self, learnt: "Learnt | None") -> None:
        """The last doubts stay on show while the next are worked out."""
        self._learnt = learnt
        if learnt is None or learnt.is_settled:
            self._doubtful = learnt.doubtful if learnt else ()
        self.refresh()

    def refresh(self) -> None:
        """Takes the names and colours anew from the layer."""
        polygons, learnt = self._sources.polygons, self._learnt
        self.classes = polygons.classes() if polygons else ClassList()
        self._dock.classes.show_classes(self.classes.choices, self._counts)
        self._show_doubtful()
        signatures = learnt.signatures.items() if learnt else ()
        curves = [
            (found.colour, mean) for key, mean in signatures if (found := self.classes.find(key))
        ]
        self._dock.signatures.show_classes(learnt.band_names if learnt else (), curves)

    def _show_doubtful(self) -> None:
        found, listed = self._doubtful, self._dock.doubtful
        listed.clear()
        for feature_id, drawn, resembled in found[:_LISTED]:
            names = self._name(drawn), self._name(resembled)
            text = tr("id {}: {} looks like {}").format(int(feature_id), *names)
            QListWidgetItem(text, listed).setData(Qt.ItemDataRole.UserRole, int(feature_id))
        self._dock.doubtful_title.setText(tr("Doubtful polygons: {}").format(len(found)))

    def _name(self, key: object) -> str:
        return found.name if (found := self.classes.find(key)) else str(key)

    def _visit(self, item: QListWidgetItem) -> None:
        """Selects the polygon too, so that QGIS's Delete and its other tools apply to it."""
        if (polygons := self._sources.polygons) is None:
            return
        feature = polygons.layer.getFeature(item.data(Qt.ItemDataRole.UserRole))
        if feature.hasGeometry():
            polygons.outline_selection()
            polygons.layer.selectByIds([feature.id()])
            self._iface.setActiveLayer(polygons.layer)
            go_to(
                self._iface.mapCanvas(), polygons.layer, feature.geometry().boundingBox(), _CONTEXT
            )
