"""Keeps the live session up to date with the layers and the view, and shows its map."""

from collections import Counter

from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal

from qsvm_qgis.jobs.live.preview import Picture
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.tables import snapshot
from qsvm_qgis.panel.canvas import view_of
from qsvm_qgis.panel.livemap import LiveMap
from qsvm_qgis.panel.settings import Settings
from qsvm_qgis.panel.sources import Part, Sources
from qsvm_qgis.panel.status import describe


class Preview(Part):
    """The session's listener. The other parts follow the session through these signals."""

    restarted = pyqtSignal()  # the scene, the settings or the layer of samples has changed
    scene_lost = pyqtSignal()
    outdated = pyqtSignal()  # anything that decides the map or its legend has changed
    counted = pyqtSignal(object)  # the number of polygons with each label
    model_changed = pyqtSignal()
    redrawn = pyqtSignal()
    _posted = pyqtSignal(object)

    def __init__(self, sources: Sources, settings: Settings) -> None:
        super().__init__(sources)
        self._settings = settings
        self.session = LiveSession(self, self._posted.emit)
        self.live_map = LiveMap(sources)
        self.is_paused = False  # whether the map ignores the view, as it does during a check
        self._scene_problem = ""
        # Timers, because one edit sends several signals, some before the layer has changed.
        self._trainer = QTimer(self, singleShot=True, timeout=self._train)
        self._corrector = QTimer(self, singleShot=True, timeout=self._correct)
        self._reader = QTimer(self, singleShot=True, timeout=self.read_scene)
        self._posted.connect(lambda call: call(), Qt.ConnectionType.QueuedConnection)
        settings.changed.connect(self._reader.start)
        sources.polygons_chosen.connect(self._restart)
        sources.samples.edited.connect(self._on_edit)
        sources.samples.restyled.connect(self.outdated)
        sources.corrections.changed.connect(self._corrector.start)
        sources.corrections.edited.connect(self._corrector.start)
        self.dock.unsure.toggled.connect(self.look)
        self.canvas.extentsChanged.connect(self.look)
        self.canvas.destinationCrsChanged.connect(self.look)

    def read_scene(self) -> None:
        self._reader.stop()
        scene, self._scene_problem = None, ""
        if self.sources.raster.layer is not None and self.dock.is_open:
            try:
                scene = self._settings.live_scene()
            except Exception as error:
                self._scene_problem = describe(error)
        self.session.use_scene(scene)
        if scene is None:
            self.scene_lost.emit()
        self._restart()

    def look(self) -> None:
        raster = self.sources.raster.layer
        if self.is_paused:
            return
        if raster is None or not self.dock.is_live:
            self.session.look(None)
        else:
            self.session.look(view_of(self.canvas, raster, self.dock.unsure.isChecked()))

    def show_labels(self, counts: Counter[object], lacks_network: bool) -> None:
        self.dock.network.setVisible(lacks_network)
        if polygons := self.sources.polygons:
            try:
                polygons.adopt(counts)
            except Exception as error:
                self.show_failure(error)
        self.counted.emit(counts)

    def show_trained(self) -> None:
        if trained := self.session.trained:
            self.status.show(no_map="", warning=trained.warning)
        self.model_changed.emit()

    def show_picture(self, picture: Picture | None) -> None:
        if picture and not self.sources.why_incomplete():
            self.status.show(no_map="", corrections=picture.problem)
            self.live_map.show(picture)
            self.redrawn.emit()
        else:
            self.status.show(corrections="")
            self.live_map.clear()

    def show_progress(self, **texts: str) -> None:
        self.status.show(**texts)

    def show_failure(self, error: Exception) -> None:
        self.status.show(reading="", texture="", no_map=describe(error))

    def _restart(self) -> None:
        self.session.forget()
        self.show_picture(None)
        self.status.show(note="", reading="", texture="", no_map="Training…")
        self.restarted.emit()
        self.model_changed.emit()
        self._on_edit()

    def _on_edit(self) -> None:
        self.session.interrupt()
        self.outdated.emit()
        self._trainer.start()

    def _train(self) -> None:
        self.sources.keeper.save()  # first, or it would interrupt the training as another edit
        self._trainer.stop()
        if problem := self._scene_problem or self.sources.why_incomplete():
            self.status.show(no_map=problem)
        elif not self.dock.is_live:
            self.status.show(no_map="The live map is off.")
        self.look()
        polygons = self.sources.polygons
        if polygons is None:
            self.session.forget()
            self.counted.emit(Counter())
            self.show_picture(None)
        elif self.dock.is_open:
            self.live_map.arrange()
            self.session.train(snapshot(polygons.layer), polygons.field)

    def _correct(self) -> None:
        self.sources.keeper.save()
        self._corrector.stop()
        self.live_map.arrange()
        layer = self.sources.corrections.layer
        self.session.correct(None if layer is None else snapshot(layer))
        self.outdated.emit()
