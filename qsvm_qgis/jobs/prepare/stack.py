"""Stack bands: band files, downloads or NetCDF files become one raster with named bands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.stacking.align import common_grid
from qsvm_qgis.geo.stacking.downloads import path_of, unpack
from qsvm_qgis.geo.stacking.scenes import Reading, acquisitions, read_inputs
from qsvm_qgis.geo.stacking.stack import write_stack
from qsvm_qgis.geo.stacking.terrain import dem_among, terrain_sources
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
    refuse_overwriting([*request.sources, *filter(None, [request.dem])], Path(output))
    with writing({"stack": output}, request) as paths:
        _write(request, paths["stack"], progress)


def refuse_overwriting(sources: Sequence[RasterSource], output: Path) -> None:
    """The output may be a layer's file, or one of those in a folder that was picked."""
    if output.exists():
        files = (Path(path_of(source)) for source in unpack(sources, Progress()))
        if any(file.exists() and file.samefile(output) for file in files):
            raise InputError(f"The output {output} is also an input. Choose another name.")


def _write(request: StackRequest, output: Path, progress: Progress) -> None:
    # Beside the output, since the system's folder for temporary files is often small.
    with TemporaryDirectory(dir=output.parent, ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        part = progress.part(0, _GRIDDING)
        found = read_inputs(request.sources, request.reading, scratch, part, series=False)
        bands, scenes = acquisitions(
            *found, part, side_by_side=False, needs_units=bool(request.indices)
        )
        progress = progress.part(_GRIDDING if any(scratch.iterdir()) else 0, 1)
        grid = common_grid(bands, request.resolution, progress)
        if request.dem or request.terrain:
            dem = request.dem or dem_among(scenes)
            terrain = terrain_sources(
                dem, request.terrain, grid, scratch, progress.part(0, _TERRAIN)
            )
            bands, scenes = [*bands, *terrain.members], [*scenes, terrain]
            progress = progress.part(_TERRAIN, 1)
        write_stack(output, bands, scenes, request.indices, grid, progress)
