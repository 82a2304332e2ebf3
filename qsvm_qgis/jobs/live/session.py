"""What to compute after each edit, pan or click, and in what order.

An edit gives a quick model and its map at once. When the user pauses, the model is replaced by
the one that Train classifier would make, and its accuracy at the check points follows. Texture is
worked out beside all that, and the map is one of spectra wherever it is not known yet.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Protocol

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.inputs.labels import class_labels, labelled
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.live import preview
from qsvm_qgis.jobs.live.checking import Batch, next_batch
from qsvm_qgis.jobs.live.classlist import ClassList
from qsvm_qgis.jobs.live.lane import Lane, Post, Result
from qsvm_qgis.jobs.live.scene import LiveScene, Recipe

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.learning import FittedTexture, Learnt, Place

# Until QGIS has drawn the quick map, and a user in mid-flow has made the next edit.
IDLE_SECONDS = 0.7


class Listener(Protocol):
    """Each is called on the owner's thread."""

    def show_labels(self, counts: Counter[object]) -> None: ...

    def show_learnt(self, learnt: "Learnt | None") -> None: ...

    def show_picture(self, picture: preview.Picture | None) -> None: ...

    def show_accuracy(self, accuracy: MapAccuracy) -> None: ...

    def show_unmeasured(self, error: Exception) -> None: ...

    def show_reading(self, fraction: float) -> None: ...

    def show_texture(self, news: str) -> None:
        """Why the map on show is still one of spectra; empty once it is not."""

    def show_network(self, is_lacking: bool) -> None: ...

    def show_failure(self, error: Exception, is_passing: bool = False) -> None:
        """A passing failure is that of one click, and says nothing of the model."""


class LiveSession:
    """Every method returns at once. `post` has a function called on the owner's thread."""

    def __init__(self, listener: Listener, post: Post) -> None:
        self._listener = listener
        self._sketching = Lane("sketch", post, self._give_up)
        self._settling = Lane("settle", post, listener.show_failure)
        self._drawing = Lane("draw", post, listener.show_failure)
        self._correcting = Lane("correct", post, listener.show_failure)
        self._fitting = Lane("fit", post, listener.show_failure)
        self._loading = Lane("texture", post, listener.show_failure)
        passing = partial(listener.show_failure, is_passing=True)
        self._growing = Lane("grow", post, passing)
        self._suggesting = Lane("suggest", post, passing)
        self._probing = Lane("probe", post, passing)
        self._finding = Lane("find", post, passing)
        self._styling = Lane("style", post, passing)
        self._measuring = Lane("measure", post, listener.show_unmeasured)
        self._learning = (self._sketching, self._settling, self._drawing, self._measuring)
        self._asked = (self._growing, self._suggesting, self._probing, self._finding)
        self._outlasting = (self._correcting, self._fitting, self._loading)  # an edit
        self._lanes = (*self._learning, *self._asked, *self._outlasting, self._styling)
        self._scene: LiveScene | None = None
        self._view: preview.View | None = None
        self._marks_unsure = False
        self._points: tuple[Table, ClassList, Table | None] | None = None
        self._fitted: FittedTexture | None = None
        self._samples: tuple[Table, str] | None = None
        self._corrections: Table | None = None
        self._picture: preview.Picture | None = None  # the latest, without corrections
        self._is_current = False  # whether `learnt` is of the polygons as they are now
        self.learnt: Learnt | None = None

    @property
    def is_busy(self) -> bool:
        return any(lane.is_busy for lane in self._lanes)

    @property
    def source(self) -> RasterSource | None:
        return self._scene.source if self._scene else None

    def use_scene(self, scene: Scene | None, recipe: Recipe | None = None) -> None:
        """Starts afresh, but for the pixels that were read of this very raster."""
        self.forget()
        earlier, self._scene = self._scene, None
        if scene:
            self._scene = LiveScene(**vars(scene), recipe=recipe or Recipe())
        if self._scene and earlier and earlier.source == self._scene.source:
            self._scene = replace(self._scene, sampled=earlier.sampled, shown=earlier.shown)
        else:
            self._styling.cancel()

    def forget(self) -> None:
        """Stops all work, and drops the model with its tuning."""
        for lane in (*self._learning, *self._asked, *self._outlasting):
            lane.cancel()
        self.learnt = self._view = self._picture = self._fitted = None

    def interrupt(self) -> None:
        """Stops the work on polygons that have since changed."""
        self._is_current = False
        for lane in self._learning:
            lane.cancel()

    def learn(self, table: Table, field: str) -> None:
        """While there is no scene or no view, the labels are only counted."""

        scene, self._samples = self._scene, (table, field)

        def count(progress: Progress) -> tuple[Counter[object], bool]:
            labels = class_labels(table.rows([field], progress).columns[field])
            counts = Counter(compress(labels, labelled(labels, ())))
            return counts, scene is not None and scene.lacks_network

        self.interrupt()
        self._sketching.start(count, lambda found: self._sketch(table, field, *found))

    def look(self, view: preview.View | None, marks_unsure: bool = False) -> None:
        if (view, marks_unsure) != (self._view, self._marks_unsure):
            self._view, self._marks_unsure = view, marks_unsure
            self._draw()

    def correct(self, table: Table | None) -> None:
        """Has these corrections painted on this map and on later ones. It predicts nothing."""
        self._corrections = table
        self._correct()

    def style(
        self, job: Callable[[RasterSource, Progress], Result], done: Callable[[Result], None]
    ) -> None:
        """For what has to read the scene to choose its colours."""
        if source := self.source:
            self._styling.start(partial(job, source), done)

    def grow(
        self,
        x: float,
        y: float,
        tolerance: float,
        view: preview.View,
        done: Callable[[bytes], None],
    ) -> None:
        """Each click gets its region, however quickly the next one follows."""
        if scene := self._scene:
            self._growing.start(
                lambda _: scene.region(x, y, tolerance, view), done, keeps_earlier=True
            )

    def probe(self, x: float, y: float, done: Callable[[list[float]], None]) -> None:
        if scene := self._scene:
            self._probing.start(lambda _: scene.spectrum(x, y), done)

    def suggest(
        self, table: Table, passed: list[bytes], done: Callable[[list["Place"]], None]
    ) -> None:
        """The best places to label next, but for those that the user has `passed`."""
        if learnt := self.learnt:
            self._suggesting.start(lambda progress: learnt.sites(table, passed, progress), done)

    def stop_suggesting(self) -> None:
        self._suggesting.cancel()

    def measure_at(
        self, table: Table | None, classes: ClassList, corrections: Table | None = None
    ) -> None:
        """Has this map, and each later one, measured at these check points.

        `corrections` is not the table that `correct` has, since two threads must not share one.
        """
        self._points = None if table is None else (table, classes, corrections)
        self._measure()

    def find_points(
        self,
        table: Table,
        after: int | None,
        done: Callable[[Batch], None],
        failed: Callable[[Exception], None],
    ) -> None:
        """The next check points to label: see `next_batch`."""
        if (scene := self._scene) is None:
            return

        def find(progress: Progress) -> Batch:
            points = CheckPoints.read(table, scene, progress)
            return next_batch(points, scene.at_points, after, progress)

        self._finding.start(find, done, failed=failed)

    def stop_finding_points(self) -> None:
        self._finding.cancel()

    def close(self) -> None:
        self.use_scene(None)
        for lane in self._lanes:
            lane.close()

    def _sketch(
        self, table: Table, field: str, counts: Counter[object], lacks_network: bool
    ) -> None:
        self._listener.show_labels(counts)
        self._listener.show_network(lacks_network)
        scene, earlier, fitted = self._scene, self.learnt, self._fitted
        if scene is None or self._view is None:
            self.learnt = None
            return

        def sketch(progress: Progress) -> "Learnt":
            # It loads scikit-learn. That takes a second, best spent before the first polygon.
            from qsvm_qgis.jobs.live import learning

            if len(set(map(label_key, counts))) < 2:
                raise InputError("Draw examples of two classes or more, and the map appears.")
            return learning.sketch(scene, table, field, earlier, fitted, progress)

        self._sketching.start(sketch, self._adopt)

    def _adopt(self, learnt: "Learnt") -> None:
        self.learnt, self._is_current = learnt, True
        self._listener.show_learnt(learnt)
        self._draw()
        if learnt.is_settled:
            self._fitted = learnt.fitted
            self._measure()
        elif learnt.fitted or not learnt.uses_texture:
            self._settling.start(learnt.settled, self._adopt, IDLE_SECONDS)
        elif not self._fitting.is_busy:
            self._show_texture(0)
            self._fitting.start(learnt.fit_texture, self._adopt_texture, show=self._show_texture)

    def _adopt_texture(self, fitted: "FittedTexture") -> None:
        self._fitted = fitted
        if self._samples:
            self.learn(*self._samples)

    def _show_texture(self, fraction: float) -> None:
        self._listener.show_texture(f"Texture: {fraction:.0%}. Until then, the map is of spectra.")

    def _measure(self) -> None:
        self._measuring.cancel()
        learnt = self.learnt
        if self._points and learnt and learnt.is_settled and self._is_current:
            job = partial(learnt.accuracy, *self._points)
            self._measuring.start(job, self._listener.show_accuracy)

    def _give_up(self, error: Exception) -> None:
        """The polygons give no model, so the map of the earlier ones would mislead."""
        self.learnt = self._picture = None
        self._correcting.cancel()
        self._listener.show_learnt(None)
        self._listener.show_picture(None)
        self._listener.show_failure(error)
        self._draw()

    def _draw(self) -> None:
        scene, view, marks, learnt = self._scene, self._view, self._marks_unsure, self.learnt
        self._loading.cancel()  # what it has done is kept
        if scene is None or view is None:
            self._drawing.cancel()
            return

        def draw(progress: Progress) -> tuple[preview.Picture | None, preview.ViewTexture | None]:
            """With the texture that the picture lacks, if any."""
            model, lacking = learnt.model if learnt else None, None
            if learnt and learnt.model.texture:
                texture = preview.ViewTexture(scene.bands, learnt.model.texture, view)
                if not texture.is_known:
                    model, lacking = learnt.of_spectra, texture
            smoothing = scene.recipe.smoothing
            picture = preview.draw(
                scene.bands, model, smoothing, view, marks, scene.shown, progress
            )
            return picture, lacking

        reading = self._listener.show_reading
        self._drawing.start(draw, lambda drawn: self._show(*drawn), show=reading)

    def _show(self, picture: preview.Picture | None, lacking: preview.ViewTexture | None) -> None:
        self._listener.show_reading(1.0)
        if lacking and lacking.is_too_wide:
            self._listener.show_texture("This wide view is of spectra. Zoom in to see texture too.")
        elif lacking:
            self._show_texture(0)
            self._loading.start(lacking.load, lambda _: self._draw(), show=self._show_texture)
        elif not self._fitting.is_busy:
            self._listener.show_texture("")
        if picture is not None:
            self._picture = picture
            self._correct()

    def _correct(self) -> None:
        self._correcting.cancel()
        picture, table, scene = self._picture, self._corrections, self._scene
        if picture and table and scene:
            job = partial(picture.corrected, table, scene)
            self._correcting.start(job, self._listener.show_picture)
        elif picture:
            self._listener.show_picture(picture)
