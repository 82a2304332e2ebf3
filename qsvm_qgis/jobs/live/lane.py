"""A background thread on which newer work replaces older."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from qsvm_qgis.core.errors import Cancelled
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import gdal_errors

Result = TypeVar("Result")
# Has a function called later on the owner's thread, as an event loop does.
Post = Callable[[Callable[[], None]], None]


class Lane:
    """Runs one job at a time. Its methods and every callback belong to the owner's thread.

    Whether a result is stale is decided on that thread too, as it arrives, so a job that finished
    just before it was cancelled cannot overwrite anything.
    """

    def __init__(self, name: str, post: Post, failed: Callable[[Exception], None]) -> None:
        self._thread = ThreadPoolExecutor(1, f"qsvm-{name}")
        self._post, self._failed = post, failed
        self._stale = threading.Event()
        self._waiting = 0

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0

    def start(
        self,
        job: Callable[[Progress], Result],
        done: Callable[[Result], None],
        after_seconds: float = 0.0,
        show: Callable[[float], None] | None = None,
        keeps_earlier: bool = False,
        failed: Callable[[Exception], None] | None = None,
    ) -> None:
        """Cancels the lane's earlier work, or else follows it.

        `show` is told the job's progress. `failed` is told of its failure, in place of the lane's.
        """
        if not keeps_earlier:
            self.cancel()
        stale = self._stale
        self._waiting += 1

        def deliver(receive: Callable[..., None], value: object, is_last: bool = True) -> None:
            def arrive() -> None:
                if not stale.is_set():
                    self._waiting -= is_last
                    receive(value)

            self._post(arrive)

        def work() -> None:
            if stale.wait(after_seconds):
                return
            progress = Progress(
                lambda part: deliver(show, part, False) if show else None, stale.is_set
            )
            try:
                with gdal_errors():
                    result = job(progress)
            except Cancelled:
                return
            except Exception as error:
                deliver(failed or self._failed, error)
            else:
                deliver(done, result)

        self._thread.submit(work)

    def cancel(self) -> None:
        self._stale.set()
        self._stale, self._waiting = threading.Event(), 0

    def close(self) -> None:
        """Waits for the thread, which must not outlive GDAL when the program quits."""
        self.cancel()
        self._thread.shutdown(cancel_futures=True)
