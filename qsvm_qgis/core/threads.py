"""Threads: one a core, with BLAS held to one thread each.

Never processes: on macOS `sys.executable` can be QGIS itself.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

from qsvm_qgis.core.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.1  # Cancel feels immediate
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def thread_count() -> int:
    """QSVM_THREADS, or else the cores that this process may use."""
    chosen = os.environ.get("QSVM_THREADS", "")
    if chosen.isdecimal() and int(chosen) > 0:
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=1)
def _blas_libraries(modules: int) -> Any:
    """Finding them takes 5 ms, so it is done again only when an import may have brought another."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide, so the last of several jobs to finish is the one to lift it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            # A model still applies, more slowly, in a QGIS that has only NumPy.
            with suppress(ModuleNotFoundError):
                libraries = _blas_libraries(len(sys.modules))
                # threadpoolctl 3.8 lets only the thread that set a limit lift it.
                owner = _blas_limit.enter_context(ThreadPoolExecutor(1, "qsvm-blas"))
                limit = owner.submit(lambda: libraries.limit(limits=1).__enter__())
                lift = limit.result().__exit__
                _blas_limit.callback(lambda: owner.submit(lift, None, None, None).result())
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def result_of(future: Future[Result], while_waiting: Callable[[], None]) -> Result:
    """Waits for a result, and calls `while_waiting`, which may raise, several times a second."""
    while not wait([future], POLL_SECONDS).done and not future.cancelled():
        while_waiting()
    return future.result()


def in_order(
    submit: Callable[[Item], Any],
    items: Iterable[Item],
    in_flight: int,
    while_waiting: Callable[[], None],
) -> Generator[Any, None, None]:
    """The results of the futures that `submit` makes, with only `in_flight` of them alive."""
    pending: deque[Future[Any]] = deque()

    def next_result() -> Any:
        result = result_of(pending[0], while_waiting)
        pending.popleft()
        return result

    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= in_flight:
                yield next_result()
        while pending:
            yield next_result()
    finally:
        for future in pending:
            future.cancel()


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], progress: Progress
) -> list[Result]:
    """`function` of each item, in order. No thread outlives the call."""
    results: list[Result] = []
    with single_threaded_blas(), ThreadPoolExecutor(thread_count(), "qsvm") as pool:
        try:
            for future in [pool.submit(function, item) for item in items]:
                results.append(result_of(future, progress.check))
                progress.update(len(results) / len(items))
        finally:
            pool.shutdown(cancel_futures=True)
    return results
