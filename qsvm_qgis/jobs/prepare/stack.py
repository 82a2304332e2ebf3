"""Stack bands: band files, downloads or NetCDF files become one raster with named bands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.indices import find_indices
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.reading import path_of
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.series.mosaic import Frame
from qsvm_qgis.geo.series.plan import Series, plan_series, terrain_among
from qsvm_qgis.geo.series.writer import SeriesWriter
from qsvm_qgis.geo.stacking.align import common_grid
from qsvm_qgis.geo.stacking.downloads import Reading, unpack
from qsvm_qgis.geo.stacking.members import Acquisition
from qsvm_qgis.geo.stacking.scenes import acquisitions, are_tiles, read_inputs, series_scenes
from qsvm_qgis.geo.stacking.stack import write_stack
from qsvm_qgis.geo.stacking.terrain import dem_among, terrain_bands
from qsvm_qgis.jobs.files import writing

_GRIDDING = 0.7  # about the share of the time that putting a swath on a grid takes
_TERRAIN = 0.1  # and of the rest, the share that terrain takes


@dataclass(frozen=True)
class StackRequest:
    """The parameters of Stack bands. Without a `dem`, `terrain` takes one among the sources."""

    sources: tuple[RasterSource, ...]
    reading: Reading = field(default_factory=Reading)
    resolution: float | None = None
    indices: tuple[str, ...] = ()
    dem: RasterSource | None = None
    terrain: tuple[str, ...] = ()


@gdal_errors()
def stack(request: StackRequest, output: Path | str, progress: Progress) -> None:
    """Writes the stack as a GeoTIFF, with its style beside it."""
    with stacking_into(output, request) as (path, scratch):
        part = progress.part(0, _GRIDDING)
        bands, layers = read_inputs(request.sources, request.reading, scratch, part, series=False)
        progress = progress.part(_GRIDDING if any(scratch.iterdir()) else 0, 1)
        if are_tiles(bands):
            _write_mosaic(series_scenes(bands, layers, part), request, path, scratch, progress)
            return
        bands, scenes = acquisitions(
            bands, layers, part, side_by_side=False, needs_units=bool(request.indices)
        )
        grid = common_grid(bands, request.resolution, progress)
        if request.dem or request.terrain:
            dem, part = request.dem or dem_among(scenes), progress.part(0, _TERRAIN)
            terrain = terrain_bands(dem, request.terrain, grid, scratch, part)
            bands, scenes = [*bands, *terrain.members], [*scenes, terrain]
            progress = progress.part(_TERRAIN, 1)
        write_stack(path, bands, scenes, request.indices, grid, progress)


@contextmanager
def stacking_into(output: Path | str, request: StackRequest) -> Iterator[tuple[Path, Path]]:
    """Yields the file to write, and a scratch folder beside it: the system's own is often small."""
    refuse_overwriting(request.sources, Path(output))
    with (
        writing({"stack": output}, request) as paths,
        TemporaryDirectory(dir=paths["stack"].parent, ignore_cleanup_errors=True) as scratch,
    ):
        yield paths["stack"], Path(scratch)


def refuse_overwriting(sources: Sequence[RasterSource], output: Path) -> None:
    """Raises if the output is an input's file, or one of those in a folder that was picked."""
    if output.exists():
        files = (Path(path_of(source.path)) for source in unpack(sources, Progress()))
        if any(file.exists() and file.samefile(output) for file in files):
            raise InputError(f"The output {output} is also an input. Choose another name.")


def write_series(
    series: Series,
    scenes: Sequence[Acquisition],
    request: StackRequest,
    path: Path,
    scratch: Path,
    progress: Progress,
) -> tuple[np.ndarray, int]:
    """Writes the series with the request's indices and terrain. See `SeriesWriter.write`."""
    own = {band.subject.upper() for band in series.bands}
    indices = find_indices([n for n in request.indices if n.upper() not in own], series.bands)
    terrain = terrain_among(scenes)
    if request.dem or request.terrain:
        dem, part = request.dem or dem_among(scenes), progress.part(0, _TERRAIN)
        terrain = terrain_bands(dem, request.terrain, series.grid, scratch, part)
    return SeriesWriter(series, indices, terrain).write(path, progress.part(_TERRAIN, 1))


def _write_mosaic(
    scenes: list[Acquisition], request: StackRequest, path: Path, scratch: Path, progress: Progress
) -> None:
    """Writes neighbouring tiles as a series of one period."""
    progress.info("The inputs are neighbouring tiles, so the stack is their mosaic.")
    ground = [scene for scene in scenes if not scene.is_terrain]
    frame = Frame(request.resolution)
    series = plan_series(ground or scenes, "all", (None, None), frame, progress, are_tiles=True)
    _, seen = write_series(series, scenes if ground else [], request, path, scratch, progress)
    if not seen:
        raise InputError(
            "No pixel of the tiles is clear. Take another date, or set CLOUDS to keep."
        )
