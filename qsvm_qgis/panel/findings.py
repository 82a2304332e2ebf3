"""What the panel shows about the polygons: their counts, their spectra and the doubtful ones."""

from collections import Counter
from collections.abc import Sequence

from qgis.core import QgsPointXY
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QListWidgetItem

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.layers.styles import outline_selection
from qsvm_qgis.panel.canvas import go_to, point_on
from qsvm_qgis.panel.preview import Preview
from qsvm_qgis.panel.saving.files import purpose_of
from qsvm_qgis.panel.sources import Part, Sources

_MOST_DOUBTFUL = 50  # nobody mends more in one go
_SURROUNDINGS = 8  # a polygon is shown in a view this many times its size


class Findings(Part):
    def __init__(self, sources: Sources, preview: Preview) -> None:
        super().__init__(sources)
        self._session = preview.session
        self._prober = self._session.new_worker(self.status.note_failure)
        self._counts: Counter[object] = Counter()
        self._doubtful: Sequence[tuple[int, object, object]] = ()
        preview.counted.connect(self._show_counts)
        preview.model_changed.connect(self._refresh)
        sources.samples.restyled.connect(self._refresh)
        sources.keeper.saved.connect(self._show_unsaved)
        self.dock.doubtful.itemClicked.connect(self._visit)
        self.dock.doubtful.itemActivated.connect(self._visit)
        self.canvas.xyCoordinates.connect(self._probe)

    def _show_counts(self, counts: Counter[object]) -> None:
        self._counts = Counter(map(label_key, counts.elements()))
        self.dock.classes.show_classes(self.sources.classes().choices, self._counts)
        self._show_unsaved()

    def _show_unsaved(self) -> None:
        layer, text = self.sources.samples.layer, ""
        if layer is not None and layer.providerType() == "memory":
            text = f"{layer.name()} is temporary, and will be lost when QGIS closes."
        elif layer is not None and layer.isModified():
            advice = "" if purpose_of(layer) else " It is your own layer: use Save Layer Edits."
            text = f"{layer.name()} has unsaved edits.{advice}"
        self.dock.unsaved.setText(text)
        self.dock.unsaved.setVisible(bool(text))

    def _refresh(self) -> None:
        dock, classes, trained = self.dock, self.sources.classes(), self._session.trained
        dock.classes.show_classes(classes.choices, self._counts)
        if trained is None:
            self._doubtful = ()
            dock.signatures.show_classes((), ())
            dock.signatures.show_pixel(())
        else:
            means = trained.signatures
            curves = [(one.colour, means[one.key]) for one in classes.choices if one.key in means]
            dock.signatures.show_classes([band.label for band in trained.model.bands], curves)
            if trained.is_final:  # until then the earlier list stays
                self._doubtful = trained.doubtful
        dock.doubtful_title.setText(tr("Doubtful polygons: {}").format(len(self._doubtful)))
        dock.doubtful.clear()
        names: dict[object, str] = {choice.key: choice.name for choice in classes.choices}
        for feature_id, drawn, resembled in self._doubtful[:_MOST_DOUBTFUL]:
            text = tr("id {}: {} looks like {}").format(
                int(feature_id), names.get(drawn, drawn), names.get(resembled, resembled)
            )
            QListWidgetItem(text, dock.doubtful).setData(Qt.ItemDataRole.UserRole, int(feature_id))

    def _visit(self, item: QListWidgetItem) -> None:
        """Selects the polygon too, so that QGIS's Delete and its other tools apply to it."""
        layer = self.sources.samples.layer
        feature = layer.getFeature(item.data(Qt.ItemDataRole.UserRole))
        if feature.hasGeometry():
            outline_selection(layer)
            layer.selectByIds([feature.id()])
            self.iface.setActiveLayer(layer)
            go_to(self.canvas, layer, feature.geometry().boundingBox(), _SURROUNDINGS)

    def _probe(self, point: QgsPointXY) -> None:
        """Shows the spectrum of the pixel under the pointer."""
        scene, chart = self._session.scene, self.dock.signatures
        if scene and chart.isVisible():
            x, y = point_on(self.canvas, self.sources.raster.layer, point)
            self._prober.start(lambda _: scene.spectrum(x, y), chart.show_pixel)
