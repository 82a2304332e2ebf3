"""Mapping a scene as a stream of tiles, from threads or from a cluster."""

import threading
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import in_order, single_threaded_blas, thread_count
from qsvm_qgis.geo.mapping.halos import Step, steps
from qsvm_qgis.geo.mapping.maplayers import MapLayers
from qsvm_qgis.geo.mapping.tiles import MapJob, Painter, Tile
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster, gdal_errors
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader


def map_tiles(
    scene: SceneBands,
    layers: MapLayers,
    progress: Progress,
    region: Window | None = None,
    scheduler: str = "",
) -> Generator[Tile, None, None]:
    """The tiles of the scene, or of a `region` of it, row by row. Closing it stops the work."""
    raster = Raster(scene.source)
    job = MapJob(scene, Painter(layers))
    # Votes for classes and further layers take memory as bands do.
    depth = max(scene.planes, len(layers.legend.entries) if job.painter.halo else 0)
    depth += sum(layers.layout(name)[2] for name in layers.names[1:])
    region, halo = region or raster.grid.window, job.painter.halo
    area = raster.grid.around(region, halo)
    work = steps(raster.windows(depth, area, halo), area, region, halo)
    if scheduler:
        from qsvm_qgis.geo.mapping.cluster import cluster_tiles

        tiles = cluster_tiles(job, [step.tile for step in work if step.tile], scheduler, progress)
    else:
        # Each thread would decode a large block anew, and keep a copy of it.
        has_large_blocks = raster.tiling(len(scene.numbers)).window[1] < raster.block[1]
        shared = SceneReader(scene) if has_large_blocks else None
        tiles = _local_tiles(job, work, progress, shared)
    done = 0
    with closing(tiles):
        for tile in tiles:
            yield tile
            done += tile.window.pixels
            progress.update(done / region.pixels)


def _local_tiles(
    job: MapJob, work: Iterable[Step], progress: Progress, shared: SceneReader | None
) -> Generator[Tile, None, None]:
    own, stopping = threading.local(), threading.Event()
    stoppable = Progress(is_cancelled=stopping.is_set)
    check = stoppable.check

    def map_step(step: Step) -> Tile | None:
        with gdal_errors():
            if not hasattr(own, "reader"):
                own.reader = shared or SceneReader(job.scene, stoppable)
            chip = own.reader.read(step.read)
        prepared = step.chips(job.painter.prepare(chip, check), check)
        return job.painter.finish(prepared, step.tile, check) if step.tile else None

    _keep_freed_memory()
    threads = thread_count()
    with single_threaded_blas(), ThreadPoolExecutor(threads, "qsvm") as pool:
        try:
            tiles = in_order(
                lambda step: pool.submit(map_step, step), work, 2 * threads, progress.check
            )
            with closing(tiles):
                yield from filter(None, tiles)
        finally:
            stopping.set()


def _keep_freed_memory() -> None:
    """Taking each tile's memory anew from the system costs a sixth of the time.

    glibc keeps freed memory for reuse up to twice the size of the largest block that was freed so
    far, if that was under 32 MB (mallopt(3), on the dynamic threshold). So we free such a block.
    """
    np.empty(31 * 2**20, np.uint8)
