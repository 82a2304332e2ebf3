"""What to compute after each edit or pan, and in what order.

An edit gives a quick model and its map at once. When the user pauses, the final model replaces
it: the one that Train classifier would make. Texture is computed alongside, and until it is
known for the view, the map uses spectra alone.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Protocol

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.inputs.labels import class_labels, labelled
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.live.preview import Picture, View, ViewTexture, draw
from qsvm_qgis.jobs.live.scene import LiveScene
from qsvm_qgis.jobs.live.worker import Post, Worker

if TYPE_CHECKING:
    from qsvm_qgis.jobs.live.learning import Classification, Trained

# Long enough for QGIS to draw the quick map, and for a busy user to make the next edit.
IDLE_SECONDS = 0.7


class Listener(Protocol):
    """Each method is called on the main thread."""

    def show_labels(self, counts: Counter[object], lacks_network: bool) -> None: ...

    def show_trained(self) -> None: ...

    def show_picture(self, picture: Picture | None) -> None: ...

    def show_progress(self, **texts: str) -> None:
        """The keywords are `reading` and `texture`. An empty text ends that message."""

    def show_failure(self, error: Exception) -> None: ...


class LiveSession:
    """Every method returns at once, and the listener gets the results."""

    def __init__(self, listener: Listener, post: Post) -> None:
        self._listener, self._post = listener, post
        self._workers: list[Worker] = []
        self._quick_training = self.new_worker(self._give_up)
        self._final_training = self.new_worker(listener.show_failure)
        self._drawing = self.new_worker(listener.show_failure)
        self._correcting = self.new_worker(listener.show_failure)
        self._fitting_texture = self.new_worker(listener.show_failure)
        self._loading_texture = self.new_worker(listener.show_failure)
        self.scene: LiveScene | None = None
        self.trained: Trained | None = None
        self.is_up_to_date = False  # whether `trained` is of the polygons as they are now
        self._view: View | None = None
        self._textured_task: Classification | None = None
        self._samples: tuple[Table, str]
        self.corrections: Table | None = None
        self._picture: Picture | None = None  # the latest, without corrections

    @property
    def is_busy(self) -> bool:
        return any(worker.unfinished for worker in self._workers)

    def new_worker(self, failed: Callable[[Exception], None]) -> Worker:
        """A thread that counts for `is_busy`, and ends when the session closes."""
        self._workers.append(Worker(self._post, failed))
        return self._workers[-1]

    def use_scene(self, scene: LiveScene | None) -> None:
        """Starts afresh, but keeps the cached pixels if the raster is the same."""
        self.forget()
        if scene and self.scene and scene.source == self.scene.source:
            scene = replace(scene, sampled=self.scene.sampled, shown=self.scene.shown)
        self.scene = scene

    def forget(self) -> None:
        """Stops all training and drawing, and drops the model with its tuning."""
        self.interrupt()
        for worker in (self._correcting, self._fitting_texture, self._loading_texture):
            worker.cancel()
        self.trained = self._view = self._picture = self._textured_task = None

    def interrupt(self) -> None:
        """Stops the work on polygons that have since changed."""
        self.is_up_to_date = False
        for worker in (self._quick_training, self._final_training, self._drawing):
            worker.cancel()

    def train(self, table: Table, field: str) -> None:
        """While there is no scene or no view, the labels are only counted."""
        scene, self._samples = self.scene, (table, field)

        def count(progress: Progress) -> tuple[Counter[object], bool]:
            labels = class_labels(table.rows([field], progress).columns[field])
            counts = Counter(compress(labels, labelled(labels, ())))
            return counts, scene is not None and scene.lacks_network

        self.interrupt()
        self._quick_training.start(count, lambda counted: self._train_quick(*counted))

    def look(self, view: View | None) -> None:
        if view != self._view:
            self._view = view
            self._draw()

    def correct(self, table: Table | None) -> None:
        """Paints these corrections on this map and on later ones, without predicting again."""
        self.corrections = table
        self._paint_corrections()

    def close(self) -> None:
        self.use_scene(None)
        for worker in self._workers:
            worker.close()

    def _train_quick(self, counts: Counter[object], lacks_network: bool) -> None:
        self._listener.show_labels(counts, lacks_network)
        scene, (table, field) = self.scene, self._samples
        earlier, textured_task = self.trained, self._textured_task
        if scene is None or self._view is None:
            self.trained = None
            return

        def train(progress: Progress) -> "Trained":
            # This loads scikit-learn. It takes a second, best spent before the first polygon.
            from qsvm_qgis.jobs.live.learning import train_quick

            if len(set(map(label_key, counts))) < 2:
                raise InputError("Draw examples of at least two classes to get a map.")
            return train_quick(scene, table, field, earlier, textured_task, progress)

        self._quick_training.start(train, self._use_model)

    def _use_model(self, trained: "Trained") -> None:
        self.trained, self.is_up_to_date = trained, True
        self._listener.show_trained()
        self._draw()
        if trained.is_final:
            self._textured_task = trained.textured_task
        elif trained.textured_task or not trained.uses_texture:
            self._final_training.start(trained.train_final, self._use_model, IDLE_SECONDS)
        elif not self._fitting_texture.unfinished:
            self._show_texture_progress(0)
            self._fitting_texture.start(
                trained.fit_texture, self._use_texture, show_progress=self._show_texture_progress
            )

    def _use_texture(self, textured_task: "Classification") -> None:
        self._textured_task = textured_task
        self.train(*self._samples)

    def _give_up(self, error: Exception) -> None:
        """The polygons give no model, so the map of the earlier ones would mislead."""
        self.trained = self._picture = None
        self._correcting.cancel()
        self._listener.show_trained()
        self._listener.show_picture(None)
        self._listener.show_failure(error)
        self._draw()

    def _draw(self) -> None:
        scene, view, trained = self.scene, self._view, self.trained
        self._loading_texture.cancel()  # what it has computed stays in the cache
        if scene is None or view is None:
            self._drawing.cancel()
            return

        def job(progress: Progress) -> tuple[Picture | None, ViewTexture | None]:
            """The picture, and the texture that it lacks."""
            model = trained.model if trained else None
            missing = None
            if trained and trained.model.texture:
                texture = ViewTexture(scene.bands, trained.model.texture, view)
                if not texture.is_known:
                    model, missing = trained.spectral_model, texture
            smoothing = scene.recipe.smoothing
            return draw(scene.bands, model, smoothing, view, scene.shown, progress), missing

        self._drawing.start(job, lambda drawn: self._show(*drawn), show_progress=self._show_reading)

    def _show(self, picture: Picture | None, missing: ViewTexture | None) -> None:
        self._show_reading(1)
        if missing and missing.is_too_wide:
            advice = "This view is too wide for texture, so it uses spectra alone. Zoom in."
            self._listener.show_progress(texture=advice)
        elif missing:
            self._show_texture_progress(0)
            self._loading_texture.start(
                missing.load, lambda _: self._draw(), show_progress=self._show_texture_progress
            )
        elif not self._fitting_texture.unfinished:
            self._listener.show_progress(texture="")
        if picture:
            self._picture = picture
            self._paint_corrections()

    def _paint_corrections(self) -> None:
        self._correcting.cancel()
        if self._picture and self.corrections and self.scene:
            job = partial(self._picture.corrected, self.corrections, self.scene)
            self._correcting.start(job, self._listener.show_picture)
        elif self._picture:
            self._listener.show_picture(self._picture)

    def _show_reading(self, fraction: float) -> None:
        text = f"Reading the scene: {fraction:.0%}"
        self._listener.show_progress(reading=text if fraction < 1 else "")

    def _show_texture_progress(self, fraction: float) -> None:
        text = f"Computing texture: {fraction:.0%}. Meanwhile the map uses spectra alone."
        self._listener.show_progress(texture=text)
