"""Writing a series, window by window: each period's median, the gaps filled, then indices."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.indices import Index
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.raster.bandinfo import describe
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import TILE
from qsvm_qgis.geo.series.days import DayReader
from qsvm_qgis.geo.series.gaps import fill_gaps, median
from qsvm_qgis.geo.series.plan import Series
from qsvm_qgis.geo.series.screening import Haze
from qsvm_qgis.geo.series.storage import Storage, scaled
from qsvm_qgis.geo.series.walk import Walk
from qsvm_qgis.geo.stacking.metadata import Scaling
from qsvm_qgis.geo.stacking.scenes import Acquisition
from qsvm_qgis.geo.stacking.style import Stretch

_CHUNK_VALUES = 2**17  # of one period, so that the arithmetic stays in the processor's cache


@dataclass
class Tally:
    """Counts of pixels. `seen` is by period; `clear` and `hazy` are summed over the days."""

    seen: np.ndarray
    ever: int = 0
    clear: int = 0
    hazy: int = 0

    def add(self, other: "Tally") -> None:
        self.seen += other.seen
        self.ever += other.ever
        self.clear += other.clear
        self.hazy += other.hazy


def records(series: Series, indices: Sequence[Index], terrain: Sequence[Band]) -> list[Band]:
    """The output's bands: each period's in turn, and then the terrain."""
    terrain = list({band.key: band for band in terrain}.values())
    dated = [
        replace(
            band,
            name=f"{band.label} {period.name}".strip(),
            date=period.start.isoformat() if period.name else "",
        )
        for period in series.periods
        for band in (*series.bands, *(index.band for index in indices))
    ]
    what = f"bands in a series of {len(series.periods):,} periods"
    advice = "Choose a longer PERIOD, or set START and END."
    limits.refuse_above(limits.BANDS, len(dated) + len(terrain), what, advice)
    return [*dated, *terrain]


@dataclass(frozen=True)
class SeriesWriter:
    series: Series
    storage: Storage
    reader: DayReader
    indices: Sequence[Index]
    terrain: Acquisition | None
    haze: Haze | None

    def write(self, path: Path, bands: Sequence[Band], progress: Progress) -> Tally:
        """Also writes a style, which shows the middle period."""
        grid, storage, periods = self.series.grid, self.storage, len(self.series.periods)
        scalings = [*storage.scalings, *[storage.index] * len(self.indices)] * periods
        scalings += [Scaling()] * (len(bands) - len(scalings))
        shown = range(self._period_bands * (periods // 2), self._period_bands * (periods // 2 + 1))
        # Bands of other periods are given no names, so that the style cannot choose them.
        stretch = Stretch([band if n in shown else Band(0) for n, band in enumerate(bands)], grid)
        fullest = max(Counter(day.period for day in self.series.days).values())
        held_bytes = fullest * len(self.series.bands) * storage.dtype.itemsize
        work_bytes = self.reader.work_bytes + held_bytes + periods
        walk = Walk.over(self.series, self.reader, work_bytes, len(bands) * storage.dtype.itemsize)
        total = Tally(np.zeros(periods, np.int64))

        def take(window: Window, composed: tuple[np.ndarray, Tally]) -> None:
            values, tally = composed
            file.write(window, values)
            total.add(tally)
            for index, plane in enumerate(values):
                stretch.add(index, plane.reshape(window.height, -1), storage.nodata)

        # Deflating takes longer than all else together, and saves little on measurements.
        with GeoTiff(
            path,
            grid,
            storage.dtype,
            storage.nodata,
            len(bands),
            compressed=False,
            block_height=min(walk.height, TILE),
        ) as file:
            for number, (band, scaling) in enumerate(zip(bands, scalings, strict=True), 1):
                target = file.dataset.GetRasterBand(number)
                describe(target, band)
                if (scaling.scale, scaling.offset) != (1, 0):
                    target.SetScale(scaling.scale)
                    target.SetOffset(scaling.offset)
            walk.run(lambda window: self._compose(window, len(bands), progress), take, progress)
        stretch.save(path, scalings)
        return total

    @property
    def _period_bands(self) -> int:
        return len(self.series.bands) + len(self.indices)

    def _compose(self, window: Window, bands: int, progress: Progress) -> tuple[np.ndarray, Tally]:
        """The output's values (bands, pixels) in a window."""
        periods, count = len(self.series.periods), len(self.series.bands)
        values = np.empty((bands, window.pixels), self.storage.dtype)
        dated = values[: periods * self._period_bands].reshape(periods, self._period_bands, -1)
        seen, tally = np.zeros((periods, window.pixels), bool), Tally(np.zeros(periods, np.int64))
        step = max(_CHUNK_VALUES // count, 1)
        chunks = [slice(start, start + step) for start in range(0, window.pixels, step)]
        for period, days in groupby(self.series.days_in(window), lambda entry: entry[1].period):
            layers, masks = [], []
            for number, day in days:
                progress.check()
                layer, clear = self.reader.read(day, window)
                tally.hazy += self.haze.strike(number, window, clear) if self.haze else 0
                if pixels := int(np.count_nonzero(clear)):
                    tally.clear += pixels
                    layers.append(layer.reshape(count, -1))
                    masks.append(clear.ravel())
                    seen[period] |= masks[-1]
            for part in chunks if layers else ():
                parts = [layer[:, part] for layer in layers], [mask[part] for mask in masks]
                median(*parts, dated[period, :count, part])
            tally.seen[period] = np.count_nonzero(seen[period])
        dated[tally.seen == 0] = 0
        ever = seen.any(axis=0)
        tally.ever = int(np.count_nonzero(ever))
        for part in chunks:
            self._finish(dated[..., part], seen[:, part], ever[part])
        if self.terrain:
            self._add_terrain(self.terrain, window, values[periods * self._period_bands :])
        return values, tally

    def _add_terrain(self, terrain: Acquisition, window: Window, values: np.ndarray) -> None:
        """Bands of one name are tiles of one band."""
        keys = [band.key for band in terrain.bands]
        targets = dict(zip(dict.fromkeys(keys), values, strict=True))
        values[:] = np.nan
        for key, plane in zip(keys, self.reader.floats(terrain, window), strict=True):
            np.copyto(targets[key], plane.ravel(), where=np.isnan(targets[key]))

    def _finish(self, dated: np.ndarray, seen: np.ndarray, ever: np.ndarray) -> None:
        count, scalings = len(self.series.bands), self.storage.scalings
        fill_gaps(dated[:, :count], seen | ~ever)
        for place, index in enumerate(self.indices, count):
            used = (scaled(dated[:, band], scalings[band]) for band in index.places)
            dated[:, place] = self.storage.packed_index(index.of(*used))
        if not ever.all():
            np.copyto(dated, self.storage.nodata, casting="unsafe", where=~ever)
