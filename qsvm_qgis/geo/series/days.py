"""Reading the days of a series, on any thread."""

import math
import threading
from collections import Counter
from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.series.plan import Day, Series, with_bands
from qsvm_qgis.geo.series.storage import Storage, scaled
from qsvm_qgis.geo.stacking.gridreader import GridReader
from qsvm_qgis.geo.stacking.scenes import Acquisition

_COPIES = 4  # of a day being read: GDAL's blocks, their validity, and the values on two grids
_SAMPLE_STEP = 61  # a prime, so that the sample does not follow a column
# Reflectance and indices stay below the first, and digital numbers are mostly above the second.
_LARGEST_FRACTION, _LEAST_COUNT = 2, 50


class DayReader:
    """Close it when its threads have ended. `keeps_open`: whether files stay open meanwhile."""

    def __init__(self, series: Series, storage: Storage) -> None:
        self._series, self._storage = series, storage
        self._readers: dict[int, GridReader] = {}
        uses = Counter(file for scene in series.scenes for file in _files(scene))
        self.file_count, self.keeps_open = len(uses), False
        # GDAL may decode all the dates in such a file at once, so it stays open with its blocks.
        self._shared = {file for file, count in uses.items() if count > 1}
        # A scene of each kind of values, if one has been read: how it is stored, and its name.
        self._counts: tuple[object, str] | None = None
        self._fractions: tuple[object, str] | None = None

    @property
    def work_bytes(self) -> int:
        """What reading a day takes for each pixel, with the blocks that GDAL keeps."""
        members = (member for scene in self._series.scenes for member in scene.members)
        cached = sum(member.source in self._shared for member in members)
        return (cached + _COPIES * len(self._series.bands)) * self._storage.dtype.itemsize

    def block_shape(self) -> tuple[int, int]:
        """The size, on the series' grid, of a block of the first scene's finest file."""
        grid, reader = self._series.grid, GridReader(self._series.grid)
        members = self._series.scenes[0].members
        leader = min(members, key=lambda member: reader.resampler(member.grid).magnification)
        width, height = reader.raster(leader.source).dataset.GetRasterBand(1).GetBlockSize()
        times = reader.resampler(leader.grid).magnification
        across = grid.width if width >= leader.grid.width else max(round(width * times), 1)
        return min(across, grid.width), min(max(round(height * times), 1), grid.height)

    def read(
        self, day: Day, window: Window, places: Sequence[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values (bands, rows, columns), and (rows, columns) where every band is clear.

        Some tile of the day must touch the window. `places` picks some of the bands.
        """
        tiles = [scene for scene, place in day.tiles if place.overlap(window)]
        scenes = [with_bands(scene, places) if places else scene for scene in tiles]
        values, clear = self._tile(scenes[0], window)
        for scene in scenes[1:]:
            if not clear.all():
                more, seen = self._tile(scene, window)
                np.copyto(values, more, where=seen & ~clear)
                clear |= seen
        return values, clear

    def floats(self, scene: Acquisition, window: Window) -> np.ndarray:
        with gdal_errors():
            return self._reader().read(scene, window)

    def close(self) -> None:
        self._readers.clear()

    def _reader(self) -> GridReader:
        return self._readers.setdefault(threading.get_ident(), GridReader(self._series.grid))

    def _tile(self, scene: Acquisition, window: Window) -> tuple[np.ndarray, np.ndarray]:
        reader = self._reader()
        with gdal_errors():
            stored, valid = reader.read_stored(scene, window)
            if self.keeps_open:
                for file in _files(scene) - self._shared:
                    reader.raster(file).drop_cache()
            elif scene.members[0].source not in self._shared:
                reader.close()
        clear = np.asarray(valid.all(axis=0))
        if len(scene.members) == len(self._series.bands):
            sampled = slice(None, None, _SAMPLE_STEP)
            self._check_unit(scene, stored[0].ravel()[sampled][clear.ravel()[sampled]])
        return self._storage.taken(stored, scene), clear

    def _check_unit(self, scene: Acquisition, sample: np.ndarray) -> None:
        """Refuses digital numbers beside reflectance, as when one download lacks its metadata."""
        first = scene.members[0]
        level = np.abs(scaled(sample, first.scaling)).mean() if len(sample) else math.nan
        # Scenes that are stored alike may differ as they please: a series can be of rainfall.
        coding = (first.dtype, first.scaling.scale)
        if level < _LARGEST_FRACTION:
            self._fractions = coding, scene.name
        elif level > _LEAST_COUNT:
            self._counts = coding, scene.name
        if self._counts and self._fractions and self._counts[0] != self._fractions[0]:
            counts, fractions = self._counts[1], self._fractions[1]
            raise InputError(
                f"{counts} holds digital numbers, and {fractions} reflectance. Keep each "
                "download's metadata file with its bands, or give each its SCALE in Stack bands."
            )


def _files(scene: Acquisition) -> set[RasterSource]:
    return {member.source for member in scene.members} | {layer.source for layer in scene.layers}
