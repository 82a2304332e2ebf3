"""Writing a series, window by window: each period's median, the gaps filled, then indices."""

import math
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.indices import Index
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import in_order, thread_count
from qsvm_qgis.geo.description.bandinfo import describe
from qsvm_qgis.geo.output.stack import StackWriter
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.raster.tiling import LEAST_ROWS, TILE, Tiling
from qsvm_qgis.geo.raster.validity import FLOATS, BandCoding, integer_type
from qsvm_qgis.geo.series.clearness import Clearness
from qsvm_qgis.geo.series.gaps import fill_gaps, median
from qsvm_qgis.geo.series.plan import UNDATED, Day, Series
from qsvm_qgis.geo.stacking.members import Acquisition
from qsvm_qgis.geo.stacking.reader import OPEN_FILES, StackReader

MEMORY_BYTES = 500 * 2**20  # for all the windows in memory, which keeps QGIS under 1 GB
# A small window's arrays stay in the processor's cache. A large one repays opening its files.
_PIXELS_IF_OPEN, _PIXELS_IF_REOPENED = 2**17, 2**20
_COPIES = 4  # of a day being read: GDAL's blocks, their validity, and the values on two grids
_CHUNK_VALUES = 2**17  # of one period, so that the arithmetic stays in the processor's cache
_INDEX_STEP = 1e-4  # as fine as Sentinel-2's reflectance, from which an index is made
_INDEX_FLOOR = -2.0  # below every index, so that unsigned integers can hold it


class SeriesWriter:
    """Writes each period's bands and indices in turn, and then the terrain."""

    def __init__(self, series: Series, indices: Sequence[Index], terrain: Acquisition | None):
        self._series, self._indices, self._terrain = series, indices, terrain
        self._bands = _records(series, indices, terrain.bands if terrain else ())
        self._storage = storage = FLOATS if terrain else _storage(series.scenes)
        floor = _INDEX_FLOOR if storage.dtype.kind == "u" else 0.0
        index = BandCoding(storage.dtype, _INDEX_STEP, floor)
        own = [band.coding for band in series.scenes[0].members] + [index] * len(indices)
        self._codings = [coding.stored_as(storage) for coding in own]  # of one period
        self._clearness = Clearness(series)
        self._uses = Counter(file for scene in series.scenes for file in _files(scene))

    def write(self, path: Path, progress: Progress) -> tuple[np.ndarray, int]:
        """Returns the number of pixels that were seen in each period, and that in any."""
        grid, periods, count = self._series.grid, len(self._series.periods), len(self._codings)
        codings = self._codings * periods + [FLOATS] * (len(self._bands) - count * periods)
        pixel_bytes = len(codings) * self._storage.dtype.itemsize
        megabytes = math.ceil(grid.window.pixels * pixel_bytes / 1e6)
        progress.info(f"The output has {grid.width:,} × {grid.height:,} pixels: {megabytes:,} MB.")
        tiling, workers = self._plan()
        windows = tiling.touching({box for day in self._series.days for _, box in day.tiles})
        local, seen = threading.local(), np.zeros(periods + 1, np.int64)

        @gdal_errors()
        def compose(window: Window) -> tuple[np.ndarray, list[int]]:
            if not hasattr(local, "reader"):
                local.reader = StackReader(grid, OPEN_FILES // workers)
            return self._compose(local.reader, window, progress)

        shown = range(count * (periods // 2), count * (periods // 2 + 1))
        rows = min(tiling.window[1], TILE)
        # Not compressed: that takes longer than all the rest, and saves little on measurements.
        output = StackWriter(path, grid, self._bands, codings, {}, shown, False, rows)
        with output, ThreadPoolExecutor(workers, "qsvm") as pool:
            results = in_order(
                lambda at: pool.submit(compose, at), windows, _in_flight(workers), progress.check
            )
            for done, window in enumerate(windows):
                progress.update(done / len(windows))
                values, counts = next(results)
                output.write(window, values)
                seen += counts
                del values  # before the next window takes as much again
            shares = np.repeat(self._clearness.shares(), count) if periods > 1 else ()
            for number, (band, share) in enumerate(zip(self._bands, shares, strict=False), 1):
                describe(output.dataset.GetRasterBand(number), replace(band, clear_share=share))
        return seen[:-1], int(seen[-1])

    def _plan(self) -> tuple[Tiling, int]:
        """Windows that follow the first scene's finest file, and how many threads have room."""
        series = self._series
        finest = min(series.scenes[0].members, key=lambda m: m.grid.magnification(series.grid))
        width, height = StackReader(series.grid).block(finest)
        height = 2 ** math.ceil(math.log2(max(height, LEAST_ROWS)))
        fullest = max(Counter(day.period for day in series.days).values())
        cached = sum(self._uses[b.source] > 1 for scene in series.scenes for b in scene.members)
        size = self._storage.dtype.itemsize
        work = ((fullest + _COPIES) * len(series.bands) + cached) * size + len(series.periods)
        for workers in range(thread_count(), 0, -1):
            most = MEMORY_BYTES / (workers * work + _in_flight(workers) * len(self._bands) * size)
            stay_open = workers * len(self._uses) <= OPEN_FILES
            wanted = min(_PIXELS_IF_OPEN if stay_open else _PIXELS_IF_REOPENED, most)
            tiling = Tiling.of(series.grid, (width, height), wanted, most)
            if not tiling.splits_cells:  # or a block would be decoded several times
                break
        return tiling, workers

    def _compose(
        self, reader: StackReader, window: Window, progress: Progress
    ) -> tuple[np.ndarray, list[int]]:
        """The output's values (bands, pixels), and the pixels seen in each period and in any."""
        periods, count = len(self._series.periods), len(self._series.bands)
        values = np.empty((len(self._bands), window.pixels), self._storage.dtype)
        dated, terrain = np.split(values, [periods * len(self._codings)])
        dated = dated.reshape(periods, len(self._codings), -1)
        seen = np.zeros((periods, window.pixels), bool)
        step = max(_CHUNK_VALUES // count, 1)
        chunks = [slice(start, start + step) for start in range(0, window.pixels, step)]
        for period, days in groupby(self._series.days, lambda day: day.period):
            layers, masks = [], []
            for day in days:
                progress.check()
                layer, clear = self._read_day(reader, day, window)
                self._clearness.note(day, window, clear)
                if clear.any():
                    layers.append(layer.reshape(count, -1))
                    masks.append(clear.ravel())
                    seen[period] |= masks[-1]
            for part in chunks if layers else ():
                parts = [layer[:, part] for layer in layers], [mask[part] for mask in masks]
                median(*parts, dated[period, :count, part])
        dated[~seen.any(axis=1)] = 0
        ever = seen.any(axis=0)
        for part in chunks:
            self._finish(dated[..., part], seen[:, part], ever[part])
        if self._terrain:  # bands of one name are tiles of one band
            keys = [band.key for band in self._terrain.bands]
            targets = dict(zip(dict.fromkeys(keys), terrain, strict=True))
            terrain[:] = np.nan
            planes = reader.read(self._terrain.members, self._storage, window)
            for key, plane in zip(keys, planes, strict=True):
                np.copyto(targets[key], plane.ravel(), where=np.isnan(targets[key]))
        return values, [int(np.count_nonzero(plane)) for plane in (*seen, ever)]

    def _read_day(
        self, reader: StackReader, day: Day, window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values (bands, rows, columns), and (rows, columns) where every band is clear."""
        values, clear = np.empty(0), np.zeros((window.height, window.width), bool)
        for scene in (scene for scene, box in day.tiles if box.overlap(window)):
            wanted = ~(clear | reader.hidden(scene, window).any(axis=0))
            if wanted.any():
                more = reader.read(scene.members, self._storage, window)
                for plane in more:
                    wanted &= self._storage.is_data(plane)
                if clear.any():
                    np.copyto(values, more, where=wanted)
                else:
                    values = more
                clear |= wanted
            for file in _files(scene):
                if self._uses[file] == 1:  # of a file of many dates, GDAL may decode all at once
                    reader.release(file)
        return values, clear

    def _finish(self, dated: np.ndarray, seen: np.ndarray, ever: np.ndarray) -> None:
        count = len(self._series.bands)
        fill_gaps(dated[:, :count], seen | ~ever)
        for position, index in enumerate(self._indices, count):
            used = (self._codings[band].scaled(dated[:, band]) for band in index.positions)
            dated[:, position] = self._codings[position].packed(index.of(*used))
        if not ever.all():
            np.copyto(dated, self._storage.fill, where=~ever)


def _records(series: Series, indices: Sequence[Index], terrain: Sequence[Band]) -> list[Band]:
    terrain = list({band.key: band for band in terrain}.values())
    dated = [
        replace(
            band,
            name=f"{band.label} {period.name}".strip(),
            date="" if period.start == UNDATED else Period.of_days(period.start, period.end).text,
            is_composite=bool(period.name) or len(series.days) > 1,
        )
        for period in series.periods
        for band in (*series.bands, *(index.band for index in indices))
    ]
    what = f"bands in a series of {len(series.periods):,} periods"
    advice = "Choose a longer PERIOD, or set START and END."
    limits.refuse_above(limits.BANDS, len(dated) + len(terrain), what, advice)
    return [*dated, *terrain]


def _storage(scenes: Sequence[Acquisition]) -> BandCoding:
    """The scenes' own integers where they are all scaled alike, or else floats."""
    codings = [[band.coding for band in scene.members] for scene in scenes]
    scalings = {tuple((coding.scale, coding.offset) for coding in own) for own in codings}
    dtype = integer_type([coding for own in codings for coding in own])
    if dtype is None or dtype.itemsize > 2 or len(scalings) > 1:
        return FLOATS
    # Nodata is at the end of the range, where no mean of two values can fall on it.
    if dtype == np.uint16:
        return BandCoding(dtype, nodata=(np.iinfo(dtype).max,))
    return BandCoding(np.dtype(np.int16), nodata=(np.iinfo(np.int16).min,))


def _files(scene: Acquisition) -> set[RasterSource]:
    return {band.source for band in scene.members} | {layer.source for layer in scene.layers}


def _in_flight(workers: int) -> int:
    """How many windows are in memory. A spare one keeps several threads busy during writing."""
    return workers + 1 if workers > 1 else 1
