"""Writing bands from many files as one stack: a few files at a time, and then the indices."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.periods import common_period
from qsvm_qgis.core.inputs.indices import Index, find_indices
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import thread_count
from qsvm_qgis.geo.description.dates import period_items
from qsvm_qgis.geo.output.stack import StackWriter
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.stored import window_budget
from qsvm_qgis.geo.raster.tiling import TILE, Tiling
from qsvm_qgis.geo.raster.validity import BandCoding, integer_type
from qsvm_qgis.geo.stacking.members import Acquisition, StackBand
from qsvm_qgis.geo.stacking.naming import unique_names
from qsvm_qgis.geo.stacking.reader import StackReader, by_file


def write_stack(
    path: Path,
    bands: Sequence[StackBand],
    scenes: Sequence[Acquisition],
    index_names: Sequence[str],
    grid: Grid,
    progress: Progress,
) -> None:
    indices = _indices(bands, scenes, index_names)
    every = [*bands, *(band for band, _ in indices)]
    every = [band.with_record(name=n) for band, n in zip(every, unique_names(every), strict=True)]
    names = listing((band.name for band in every), 30)
    progress.info(f"Stacking {names} on {grid.width:,} × {grid.height:,} pixels.")
    storage = _storage([band.coding for band in bands], bool(indices))
    codings = [band.coding.stored_as(storage) for band in every]
    dates = period_items(common_period(band.origin.period for band in bands))
    with gdal.config_option("GDAL_NUM_THREADS", str(thread_count())):  # in this thread alone
        output = StackWriter(path, grid, [band.band for band in every], codings, dates)
    with output:
        _copy(bands, scenes, storage, output, progress.part(0, len(bands) / len(every)))
        progress = progress.part(len(bands) / len(every), 1)
        # From the stack's own bands, which are aligned, masked and quick to read by now.
        for window in Tiling.of(grid, (TILE, TILE), *window_budget(1)).over() if indices else ():
            progress.update(window.y / grid.height)
            for position, (_, index) in enumerate(indices, len(bands)):
                used = (output.read(window, band) for band in index.positions)
                output.write(window, index.of(*used), [position])
        _refuse_empty([every[position] for position in sorted(output.empty)], len(every), progress)


def _indices(
    bands: Sequence[StackBand], scenes: Sequence[Acquisition], names: Sequence[str]
) -> list[tuple[StackBand, Index]]:
    """Each scene's indices as bands, with their `positions` among the stack's bands."""
    ground = [scene for scene in scenes if not scene.is_terrain] or scenes
    position_of = {band: position for position, band in enumerate(bands)}
    found = []
    for scene in [s for s in ground if any(m.band.is_spectral for m in s.members)] or ground:
        for index in find_indices(names, scene.bands):
            members = [scene.members[position] for position in index.positions]
            band = replace(members[0], band=index.band)
            found.append((band, replace(index, positions=tuple(position_of[m] for m in members))))
    return found


def _copy(
    bands: Sequence[StackBand],
    scenes: Sequence[Acquisition],
    storage: BandCoding,
    output: StackWriter,
    progress: Progress,
) -> None:
    scene_of = {band: number for number, scene in enumerate(scenes) for band in scene.members}
    owners = [scene_of[band] for band in bands]
    unreported, done = set(owners), 0
    for tiling, files in _passes(bands, owners, output.grid):
        reader, count = StackReader(output.grid), sum(map(len, files))
        cloudy = {owners[position]: 0 for position in files[0]}
        seen = cloudy.copy()  # both count pixels, for each scene in these files
        for window in tiling.over():
            progress.update((done + count * window.bottom / output.grid.height) / len(bands))
            hidden = {}
            for owner in cloudy:
                cloud, missing = reader.hidden(scenes[owner], window)
                hidden[owner], missing_count = cloud | missing, np.count_nonzero(missing)
                cloudy[owner] += int(np.count_nonzero(hidden[owner]) - missing_count)
                seen[owner] += int(window.pixels - missing_count)
            for positions in files:
                values = reader.read([bands[position] for position in positions], storage, window)
                for position, plane in zip(positions, values, strict=True):
                    np.copyto(plane, storage.fill, where=hidden[owners[position]])
                output.write(window, values, positions)
                del values, plane  # before the next file takes as much again
                if not tiling.splits_cells:
                    reader.release(bands[positions[0]].source)
        for owner in sorted(unreported & cloudy.keys()):
            _report_clouds(scenes[owner], cloudy[owner], seen[owner], progress)
            unreported.remove(owner)
        done += count


def _passes(
    bands: Sequence[StackBand], owners: Sequence[int], grid: Grid
) -> list[tuple[Tiling, list[list[int]]]]:
    """Files of one scene and one layout are read together, so that they share its cloud mask."""
    passes = defaultdict(list)
    for positions in by_file(bands):
        first = bands[positions[0]]
        width, height = StackReader(grid).block(first)
        budget = window_budget(len(positions) / min(first.grid.magnification(grid), 1) ** 2)
        tiling = Tiling.of(grid, (width, max(height, TILE)), *budget)
        # A block that fills several windows stays in memory, so its file goes alone.
        alone = first.source if tiling.splits_cells else None
        passes[tiling, frozenset(owners[n] for n in positions), alone].append(positions)
    return [(tiling, files) for (tiling, _, _), files in passes.items()]


def _report_clouds(scene: Acquisition, cloudy: int, seen: int, progress: Progress) -> None:
    rules = scene.cloud_masks
    if not rules:
        return
    if cloudy == seen:
        raise InputError(
            f"By its {rules}, {scene.name} has no clear pixel. Take another date, or set CLOUDS "
            "to keep."
        )
    progress.info(
        f"Masked {cloudy / seen:.1%} of {scene.name} as cloud, cirrus or shadow, by its {rules}. "
        "CLOUDS=keep leaves them in."
    )


def _refuse_empty(empty: list[StackBand], count: int, progress: Progress) -> None:
    """A band that no model uses by default may be empty, as Landsat's temperature can be."""
    needed = [band for band in empty if band.band.is_feature or len(empty) == count]
    names = listing(f"{band.name} ({band.path.name})" for band in needed or empty)
    if needed:
        raise InputError(f"Every pixel is nodata in {names}. Leave such bands out.")
    if empty:
        progress.info(f"Every pixel is nodata in {names}.")


def _storage(codings: Sequence[BandCoding], has_indices: bool) -> BandCoding:
    """Integers if there is a nodata value that no band's measurements can take; else floats."""
    dtype = integer_type(codings)
    # GDAL gives the nodata value of a wider type as a double.
    if dtype is not None and dtype.itemsize <= 4 and not has_indices:
        for kind in (dtype, np.promote_types(dtype, np.int16)):
            for value in (*(value for own in codings for value in own.nodata), np.iinfo(kind).min):
                is_free = all(
                    value in own.nodata or not _holds(own.dtype, value) for own in codings
                )
                if is_free and _holds(kind, value):
                    return BandCoding(kind, nodata=(value,))
    widest = np.result_type(np.float32, *{coding.dtype for coding in codings})
    return BandCoding(widest, nodata=(math.nan,))


def _holds(dtype: np.dtype, value: float) -> bool:
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value)
