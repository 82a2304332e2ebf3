"""The tile function on a Dask cluster. Workers need this package and GDAL, but not QGIS.

Dask's blocking calls wait for ever for a worker that has died or frozen. So they all run on the
client's event loop, while this thread watches the cluster and the Cancel button.
"""

import asyncio
import os
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker

from qsvm_qgis.core.errors import InputError, QsvmError, listing
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import POLL_SECONDS, in_order, result_of, single_threaded_blas
from qsvm_qgis.geo.mapping.tiles import MapJob, Tile
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_CONNECT_SECONDS = 5  # a scheduler that is up answers at once
SILENT_SECONDS = 30  # a silent cluster is given up after this: long enough for a worker to restart
_PINGS = 15  # in that time: rare enough to cost the cluster nothing
_MOST_IN_FLIGHT = 128  # tiles, which may all wait in memory here for the slowest
_COMPARED_HALO = 4  # 81 pixels tell two files apart, and are read at once


def cluster_tiles(
    job: MapJob, windows: Sequence[Window], address: str, progress: Progress
) -> Generator[Tile, None, None]:
    job = replace(job, scene=_with_full_paths(job.scene))
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    watch = _Watch(client, progress)
    try:
        while not watch.threads:
            watch.check()
            time.sleep(POLL_SECONDS)
        _check_workers(client, watch, job.scene)
        progress.info(f"Mapping on {watch.threads} threads of the cluster at {address}.")
        # A task, not scattered data, so that the scheduler can make it again if its worker dies.
        # In a closure, since Dask takes dataclasses apart to look for futures in them.
        shared = client.submit(lambda: job, pure=False)

        def submit(window: Window) -> Future[Tile]:
            task = client.submit(_map_window, shared, *window, pure=False)
            return _on_loop(client, lambda: client.gather(task))

        yield from in_order(submit, windows, min(2 * watch.threads, _MOST_IN_FLIGHT), watch.check)
    except (KilledWorker, CancelledError, OSError) as error:
        raise QsvmError(f"The cluster at {address} failed: {error}") from None
    finally:
        watch.stop()
        with suppress(OSError, asyncio.TimeoutError):  # a frozen scheduler does not say goodbye
            client.close(timeout=_CONNECT_SECONDS)


def _on_loop(client: Client, call: Callable[[], Any]) -> Future[Any]:
    """Starts a call of the client on its own event loop, where it does not block."""

    async def awaited() -> Any:
        return await call()

    loop: Any = client.loop  # Tornado's, around one of asyncio
    return asyncio.run_coroutine_threadsafe(awaited(), loop.asyncio_loop)


class _Watch:
    """Pings the workers, and stops the run if they have not all answered for some time."""

    def __init__(self, client: Client, progress: Progress) -> None:
        self.threads = 0
        self._client, self._progress = client, progress
        self._answered_at, self._asked_at = time.monotonic(), -float("inf")
        self._interval = SILENT_SECONDS / _PINGS
        self._calls: list[Future[None]] = []
        self._fault = "The Dask scheduler has not answered"

    def check(self) -> None:
        self._progress.check()
        now = time.monotonic()
        if now > self._asked_at + 2 * self._interval:
            self._answered_at = now  # tiles kept coming, so nobody was asked
        if now > self._answered_at + SILENT_SECONDS:
            raise QsvmError(f"{self._fault} for {SILENT_SECONDS} s.")
        # Calls overlap, since one that met a dying worker may never end.
        if now > self._asked_at + self._interval:
            self._asked_at = now
            self._calls = [call for call in self._calls if not call.done()]
            self._calls.append(_on_loop(self._client, self._ping_workers))

    def stop(self) -> None:
        for call in self._calls:
            call.cancel()

    async def _ping_workers(self) -> None:
        threads = await self._client.nthreads()
        silent = set(threads)

        async def ask(worker: str) -> None:
            await self._client.run(os.getpid, workers=[worker])
            silent.remove(worker)
            self._fault = f"The Dask workers {listing(sorted(silent), 3)} have not answered"

        if not threads:
            self._fault = "The Dask scheduler has had no workers"
            return
        self._fault = "The Dask workers have not answered"
        await asyncio.gather(*map(ask, threads))
        self._fault = "The Dask scheduler has not answered"
        self.threads, self._answered_at = sum(threads.values()), time.monotonic()


def _with_full_paths(scene: SceneBands) -> SceneBands:
    """A worker has another working folder, so a relative path would mean another file there."""

    def full(source: RasterSource) -> RasterSource:
        path = Path(source.path)
        return replace(source, path=str(path.absolute())) if path.exists() else source

    mask = scene.mask
    if mask and mask.raster:
        mask = replace(mask, raster=full(mask.raster))
    return replace(scene, source=full(scene.source), mask=mask)


def _check_workers(client: Client, watch: _Watch, scene: SceneBands) -> None:
    ours = _describe(scene)
    try:
        asked = _on_loop(client, lambda: client.run(_describe, scene, on_error="return"))
        theirs = result_of(asked, watch.check)
    except ImportError as error:
        theirs = {"the scheduler": error}
    for answer in theirs.values():
        if isinstance(answer, ImportError):
            raise InputError(f"A Dask worker lacks qsvm_qgis or GDAL: {answer}")
    if blind := [worker for worker, answer in theirs.items() if answer != ours]:
        raise InputError(
            f"The Dask workers {listing(blind, 3)} cannot see {scene.source.path}, or its mask, as "
            "this computer does. Put them on storage that every worker reaches by the same path."
        )


def _describe(scene: SceneBands) -> tuple[object, ...]:
    """Enough to tell a worker's file from another of the same name."""
    with gdal_errors():
        raster = SceneReader(scene).raster
        grid = raster.grid
        centre = grid.around(Window(grid.width // 2, grid.height // 2, 1, 1), _COMPARED_HALO)
        return grid.width, grid.height, raster.read_stored(centre, scene.numbers).tobytes()


def _map_window(job: MapJob, *sides: int) -> Tile:
    window = Window(*sides)
    with single_threaded_blas(), gdal_errors():
        chip = SceneReader(job.scene).read(window, job.painter.halo)
        return job.painter.paint(chip, window, lambda: None)
