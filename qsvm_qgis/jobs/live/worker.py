"""A background thread on which newer work replaces older."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from qsvm_qgis.core.errors import Cancelled
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import gdal_errors

# Has a function called later on the main thread, as an event loop does.
Post = Callable[[Callable[[], None]], None]


class Worker:
    """Runs one job at a time. Its methods and all callbacks run on the main thread.

    That thread also decides whether a result is stale, when the result arrives. So a job that
    finished just before it was cancelled cannot overwrite anything.
    """

    def __init__(self, post: Post, failed: Callable[[Exception], None]) -> None:
        self._thread = ThreadPoolExecutor(1, "qsvm-live")
        self._post, self._failed = post, failed
        self._cancelled = threading.Event()
        self.unfinished = 0

    def start(
        self,
        job: Callable[[Progress], Any],
        done: Callable[[Any], None],
        delay: float = 0.0,
        show_progress: Callable[[float], None] = lambda _: None,
        queued: bool = False,
    ) -> None:
        """Cancels the earlier jobs, unless it is `queued`. Errors of `done` go to `failed` too."""
        if not queued:
            self.cancel()
        cancelled = self._cancelled
        self.unfinished += 1

        def send(receive: Callable[..., None], *values: object) -> None:
            self._post(lambda: None if cancelled.is_set() else receive(*values))

        def finish(receive: Callable[[Any], None], outcome: object) -> None:
            self.unfinished -= 1
            try:
                receive(outcome)
            except Exception as error:
                self._failed(error)

        def work() -> None:
            if cancelled.wait(delay):
                return
            progress = Progress(lambda fraction: send(show_progress, fraction), cancelled.is_set)
            try:
                with gdal_errors():
                    send(finish, done, job(progress))
            except Cancelled:
                pass
            except Exception as error:
                send(finish, self._failed, error)

        self._thread.submit(work)

    def cancel(self) -> None:
        self._cancelled.set()
        self._cancelled, self.unfinished = threading.Event(), 0

    def close(self) -> None:
        """Waits for the thread, which must not outlive GDAL when the program quits."""
        self.cancel()
        self._thread.shutdown(cancel_futures=True)
