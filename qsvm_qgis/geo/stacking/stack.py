"""Writing bands from many files as one GeoTIFF: masks first, then file by file, then indices."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.indices import Index, find_indices
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import thread_count
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.raster.bandinfo import describe
from qsvm_qgis.geo.raster.dates import common_period
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import TILE, RasterSource
from qsvm_qgis.geo.stacking.gridreader import GridReader, border_bands, by_file
from qsvm_qgis.geo.stacking.members import StackBand
from qsvm_qgis.geo.stacking.metadata import Scaling
from qsvm_qgis.geo.stacking.naming import told_apart
from qsvm_qgis.geo.stacking.scenes import Acquisition
from qsvm_qgis.geo.stacking.style import Stretch

_INDEX_WINDOW = (4096, TILE)  # 4 MB a band

Mask = tuple[RasterSource, int]  # a file in the scratch folder, and its band


def write_stack(
    path: Path,
    bands: Sequence[StackBand],
    scenes: Sequence[Acquisition],
    index_names: Sequence[str],
    grid: Grid,
    scratch: Path,
    progress: Progress,
) -> None:
    """Also writes the style with which QGIS opens the stack."""
    indices = _indices(bands, scenes, index_names)
    every = [*bands, *(band for band, _ in indices)]
    every = [band.with_record(name=n) for band, n in zip(every, told_apart(every), strict=True)]
    names = listing((band.name for band in every), 30)
    progress.info(f"Stacking {names} on {grid.width:,} × {grid.height:,} pixels.")
    masked = defaultdict(list)  # the dates that share a file are read together
    for scene in scenes:
        if scene.layers or border_bands(scene):
            masked[_leader(scene)].append(scene)
    start, end = np.array([len(masked), len(masked) + len(bands)]) / (len(masked) + len(every))
    reader = GridReader(grid)
    masks: dict[StackBand, Mask] = {}
    for number, together in enumerate(masked.values()):
        part = progress.part(start * number / len(masked), start * (number + 1) / len(masked))
        masks |= _write_masks(scratch / f"mask{number}.tif", together, reader, part)
    with gdal.config_option("GDAL_NUM_THREADS", str(thread_count())):  # in this thread alone
        output = _Output(path, every, grid)
    with output.file:
        for places in by_file(bands):
            done = len(output.started) / len(bands)
            part = progress.part(start, end).part(done, done + len(places) / len(bands))
            _copy({place: bands[place] for place in places}, masks, reader, output, part)
        _write_indices([index for _, index in indices], output, progress.part(end, 1))
        periods = (band.origin.period for band in bands)
        for key, value in common_period(periods).items():
            output.file.dataset.SetMetadataItem(key, value)
    _refuse_empty([every[place] for place in sorted(output.empty)], len(every), progress)
    output.stretch.save(path, output.scalings)


class _Output:
    def __init__(self, path: Path, bands: Sequence[StackBand], grid: Grid) -> None:
        self.dtype, self.nodata = _storage(bands)
        self.file = GeoTiff(path, grid, self.dtype, self.nodata, len(bands))
        self.targets = [self.file.dataset.GetRasterBand(n + 1) for n in range(len(bands))]
        self.scalings = [Scaling() if self.dtype.kind == "f" else band.scaling for band in bands]
        for target, band, scaling in zip(self.targets, bands, self.scalings, strict=True):
            describe(target, band.band)
            if (scaling.scale, scaling.offset) != (1, 0):
                target.SetScale(scaling.scale)
                target.SetOffset(scaling.offset)
        self.stretch = Stretch([band.band for band in bands], grid)
        self.empty = set(range(len(bands)))
        self.started: set[int] = set()

    def write(self, place: int, window: Window, values: np.ndarray) -> None:
        self.targets[place].WriteArray(values, window.x, window.y)
        self.stretch.add(place, values, self.nodata)
        self.started.add(place)
        if place in self.empty and (~np.isnan(values) & (values != self.nodata)).any():
            self.empty.remove(place)

    def finish(self, window: Window) -> None:
        """Frees GDAL's cache, but only of whole tiles, so that each is compressed once."""
        grid, right, bottom = self.file.grid, window.x + window.width, window.y + window.height
        if (bottom % TILE == 0 or bottom == grid.height) and (
            right % TILE == 0 or right == grid.width
        ):
            self.file.dataset.FlushCache()


def _indices(
    bands: Sequence[StackBand], scenes: Sequence[Acquisition], names: Sequence[str]
) -> list[tuple[StackBand, Index]]:
    """Each scene's indices as bands, with their `places` among the stack's bands."""
    ground = [scene for scene in scenes if not scene.is_terrain] or scenes
    place_of = {band: place for place, band in enumerate(bands)}
    found = []
    for scene in [s for s in ground if any(m.is_spectral for m in s.members)] or ground:
        for index in find_indices(names, scene.bands):
            members = [scene.members[place] for place in index.places]
            band = replace(members[0], band=index.band, dtype=np.dtype(np.float32))
            found.append((band, replace(index, places=tuple(place_of[m] for m in members))))
    return found


def _write_masks(
    path: Path, scenes: list[Acquisition], reader: GridReader, progress: Progress
) -> dict[StackBand, Mask]:
    """Where scenes are hidden, on the stack's grid, for each of their files to look up."""
    leader = reader.raster(_leader(scenes[0]))
    counts = np.zeros((len(scenes), 2), np.int64)  # of cloudy pixels, and of missing ones
    with GeoTiff(path, reader.grid, np.uint8, 0, len(scenes)) as output:
        for window in reader.resampler(leader.grid).windows(leader, len(scenes)):
            progress.update(window.y / reader.grid.height)
            hidden = reader.hidden(scenes, window)
            for scene, (cloudy, missing), count in zip(scenes, hidden, counts, strict=True):
                missing |= reader.border(scene, window)
                count += np.count_nonzero(cloudy & ~missing), np.count_nonzero(missing)
            output.write(window, (hidden[:, 0] | hidden[:, 1]).view(np.uint8))
    reader.close()
    for scene, (cloud_count, missing_count) in zip(scenes, counts.tolist(), strict=True):
        _report_clouds(scene, cloud_count, reader.grid.window.pixels - missing_count, progress)
    return {
        member: (RasterSource(str(path)), number)
        for number, scene in enumerate(scenes, 1)
        for member in (scene.members if counts[number - 1].any() else ())
    }


def _leader(scene: Acquisition) -> RasterSource:
    """The file whose blocks a scene's mask follows."""
    return (scene.layers or scene.members)[0].source


def _report_clouds(scene: Acquisition, cloudy: int, seen: int, progress: Progress) -> None:
    names = (layer.rule.name for layer in scene.layers if layer.rule.rank is not None)
    if not (rules := listing(dict.fromkeys(names))):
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


def _copy(
    bands: dict[int, StackBand],
    masks: dict[StackBand, Mask],
    reader: GridReader,
    output: _Output,
    progress: Progress,
) -> None:
    """One file's bands, by their places, in windows that follow its blocks."""
    members = list(bands.values())
    resampler = reader.resampler(members[0].grid)
    own_masks = [masks.get(member) for member in members]
    for window in resampler.windows(reader.raster(members[0].source), len(members)):
        progress.update((window.y + window.height / 2) / reader.grid.height)
        if box := resampler.needed(window):
            hidden = {
                mask: reader.raster(mask[0]).read_stored(window, [mask[1]])[0].view(bool)
                for mask in set(own_masks)
                if mask
            }
            planes = zip(bands.items(), own_masks, *reader.read_box(members, box), strict=True)
            for (place, band), mask, stored, valid in planes:
                values = _converted(stored, band.scaling, output.dtype)
                values[~valid] = output.nodata
                values = resampler.apply(values, box, window, output.nodata)
                if mask:
                    np.putmask(values, hidden[mask], output.nodata)
                output.write(place, window, values)
        output.finish(window)
    reader.close()


def _converted(stored: np.ndarray, scaling: Scaling, dtype: np.dtype) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind == "f" and scaling.origin:
            stored = stored * np.float64(scaling.scale) + scaling.offset
        return stored.astype(dtype, copy=False)


def _write_indices(indices: list[Index], output: _Output, progress: Progress) -> None:
    """From the stack's own bands, which are aligned, masked and quick to read by now."""
    grid, first = output.file.grid, len(output.targets) - len(indices)
    for window in grid.window.tiles(*_INDEX_WINDOW) if indices else ():
        progress.update(window.y / grid.height)
        for place, index in enumerate(indices, first):
            used = (output.targets[band].ReadAsArray(*window) for band in index.places)
            output.write(place, window, index.of(*used))
        output.finish(window)


def _refuse_empty(empty: list[StackBand], count: int, progress: Progress) -> None:
    """A band that no model uses by default may be empty, as Landsat's temperature can be."""
    needed = [band for band in empty if band.band.is_feature or len(empty) == count]
    names = listing(f"{band.name} ({band.file})" for band in needed or empty)
    if needed:
        raise InputError(f"Every pixel is nodata in {names}. Leave such bands out.")
    if empty:
        progress.info(f"Every pixel is nodata in {names}.")


def _storage(bands: Sequence[StackBand]) -> tuple[np.dtype, float]:
    """Integers if there is a nodata value that no band's measurements can take; else floats."""
    dtype = np.result_type(*(band.dtype for band in bands))
    if dtype.kind in "ui" and dtype.itemsize <= 4:  # GDAL gives a wider nodata value as a double
        for kind in (dtype, np.promote_types(dtype, np.int16)):
            for value in (*(value for band in bands for value in band.nodata), np.iinfo(kind).min):
                if _holds(kind, value) and all(
                    value in band.nodata or not _holds(band.dtype, value) for band in bands
                ):
                    return kind, value
    return np.promote_types(dtype, np.float32), math.nan


def _holds(dtype: np.dtype, value: float) -> bool:
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value)
