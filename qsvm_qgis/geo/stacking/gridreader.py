"""Reading scenes on a grid of one's choice, without what their quality layers rule out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.validity import LEAST_BLANK_BANDS
from qsvm_qgis.geo.stacking.align import Resampler
from qsvm_qgis.geo.stacking.downloads import path_of
from qsvm_qgis.geo.stacking.members import StackBand
from qsvm_qgis.geo.stacking.scenes import Acquisition

_OPEN_FILES = 100  # macOS lets a process open 256, and QGIS needs some


class GridReader:
    """Holds files open between windows. Each thread needs its own."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._rasters: dict[RasterSource, Raster] = {}
        self._resamplers: dict[Grid, Resampler] = {}

    def read(self, scene: Acquisition, window: Window) -> np.ndarray:
        """Float32 (bands, rows, columns), scaled, with NaN for nodata, cloud and the outside."""
        stored, valid = self.read_stored(scene, window)
        values = np.empty(stored.shape, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for plane, member, layer in zip(values, scene.members, stored, strict=True):
                scale, offset = member.scaling.scale, member.scaling.offset
                plane[:] = (
                    layer if (scale, offset) == (1, 0) else layer * np.float64(scale) + offset
                )
        values[~valid] = np.nan
        return values

    def read_stored(self, scene: Acquisition, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """(bands, rows, columns) each: the values as stored, and where they are clear data."""
        shape = (len(scene.members), window.height, window.width)
        stored = np.zeros(shape, np.result_type(*(member.dtype for member in scene.members)))
        valid = np.zeros(shape, bool)
        hidden = np.logical_or(*self.hidden([scene], window)[0])
        if hidden.all():
            return stored, valid
        for place, values, has_data in self._planes(scene.members, window):
            stored[place], valid[place] = values, has_data
        if (places := border_bands(scene)) and not stored[places[0]].all():
            hidden |= ~stored[places].any(axis=0)
        if hidden.any():
            valid &= ~hidden
        return stored, valid

    def hidden(self, scenes: Sequence[Acquisition], window: Window) -> np.ndarray:
        """(scenes, 2, rows, columns): where quality layers see cloud, and where no data."""
        found = np.zeros((len(scenes), 2, window.height, window.width), bool)
        files = defaultdict(list)
        for planes, scene in zip(found, scenes, strict=True):
            for layer in scene.layers:
                files[layer.source, layer.grid].append((layer, planes))
        for (source, grid), layers in files.items():
            resampler = self.resampler(grid)
            if not (box := resampler.needed(window)):
                continue
            numbers = [number for layer, _ in layers for number in layer.numbers]
            try:
                stored = self.raster(source).read_stored(box, numbers)
            except RuntimeError as error:
                raise _unreadable(source, error) from error
            for layer, (cloudy, missing) in layers:
                values, stored = np.split(stored, [len(layer.numbers)])
                cloudy |= resampler.anywhere(layer.rule.cloudy(values), box, window)
                missing |= resampler.anywhere(layer.rule.missing(values), box, window)
        return found

    def border(self, scene: Acquisition, window: Window) -> np.ndarray:
        """(rows, columns): where all the bands are 0. Most windows need only one band read."""
        members = [scene.members[place] for place in border_bands(scene)]
        blank = np.full((window.height, window.width), bool(members))
        for _, values, _ in self._planes(members, window):
            blank &= values == 0
            if not blank.any():
                break
        return blank

    def read_box(self, members: Sequence[StackBand], box: Window) -> tuple[np.ndarray, np.ndarray]:
        """One file's bands on its own grid. All at once, since it may interleave them."""
        source, numbers = members[0].source, [member.band.number for member in members]
        try:
            return self.raster(source).read_bands(box, numbers, [m.nodata for m in members])
        except RuntimeError as error:
            raise _unreadable(source, error) from error

    def raster(self, source: RasterSource) -> Raster:
        if source not in self._rasters:
            if len(self._rasters) == _OPEN_FILES:
                self._rasters.popitem()  # the newest: files are read in a cycle
            self._rasters[source] = Raster(source)
        return self._rasters[source]

    def resampler(self, source: Grid) -> Resampler:
        if source not in self._resamplers:
            self._resamplers[source] = Resampler(source, self.grid)
        return self._resamplers[source]

    def close(self) -> None:
        """Frees the files, and the blocks that GDAL keeps of them. Reading opens them again."""
        self._rasters.clear()

    def _planes(
        self, members: Sequence[StackBand], window: Window
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        for places in by_file(members):
            resampler = self.resampler(members[places[0]].grid)
            if box := resampler.needed(window):
                planes = self.read_box([members[place] for place in places], box)
                for place, stored, valid in zip(places, *planes, strict=True):
                    yield place, *resampler.with_validity(stored, valid, box, window)


def by_file(members: Sequence[StackBand]) -> list[list[int]]:
    """The places of the bands, file by file."""
    places = defaultdict(list)
    for place, member in enumerate(members):
        places[member.source].append(place)
    return list(places.values())


def border_bands(scene: Acquisition) -> list[int]:
    """The bands that are all 0 on the scene's border, where no one file of them can tell."""
    places = [place for place, member in enumerate(scene.members) if member.is_spectral]
    if len(places) < LEAST_BLANK_BANDS:
        places = [] if scene.is_terrain else list(range(len(scene.members)))
    members = [scene.members[place] for place in places]
    is_known = len(by_file(members)) == 1 or all(0 in member.nodata for member in members)
    return [] if is_known or len(places) < LEAST_BLANK_BANDS else places


def _unreadable(source: RasterSource, error: RuntimeError) -> InputError:
    return InputError(f"Cannot read {path_of(source).name}: {error}")
