"""The pixels under geometries. Time and memory follow the shapes and the pixels kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.water import WaterTest
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.samples import spread
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader
from qsvm_qgis.geo.raster.shapes import Shapes

_NOBODY = -1
_BATCH_PIXELS = 2**18  # a few megabytes of indices

# Each shape in turn, with the indices of the pixels that it covers in a window.
_Covers = Iterable[tuple[int, np.ndarray]]
# (pixels,) each: a shape, and the index of a pixel that is sampled for it.
_Pairs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Sampled:
    """A raster, the bands to read of it, and shapes in its CRS. A shape of None is skipped."""

    raster: Raster
    bands: Sequence[Band]
    shapes: Sequence[bytes | None]
    mask: Mask | None = None
    water: WaterTest | None = None

    @property
    def scene(self) -> SceneBands:
        """Without the water test, which only selects samples."""
        return SceneBands(self.raster.source, tuple(band.number for band in self.bands), self.mask)


class Tally(NamedTuple):
    """(shapes,) each: how many of a shape's pixels are of each kind."""

    covered: np.ndarray
    usable: np.ndarray
    nodata: np.ndarray
    masked: np.ndarray
    shared: np.ndarray  # with another class. Each such pixel counts for only one of its shapes
    overlaps: np.ndarray  # no count: above 0 if the shape shares any pixel with another class


@dataclass(frozen=True)
class Pixels:
    """The pixels kept, in order of shape, and counts of all that were found.

    spectra: (pixels, bands), float32
    shape, column, row: (pixels,), each pixel's shape and where it is in the raster
    """

    spectra: np.ndarray
    shape: np.ndarray
    column: np.ndarray
    row: np.ndarray
    tally: Tally


def sample_pixels(
    sampled: Sampled,
    classes: np.ndarray | None,
    limit: int,
    progress: Progress,
    point_window: int = 1,
) -> Pixels:
    """Up to `limit` pixels a class, spread over its shapes.

    With `classes` (one integer a shape), a pixel is used once, and not at all if shapes of
    different classes cover it. Without, each shape has its own pixels, up to `limit`. The choice
    depends on neither the order of the shapes nor the file's blocks.
    """
    raster, count, bands = sampled.raster, len(sampled.shapes), len(sampled.bands)
    order = np.array(sorted(range(count), key=lambda index: sampled.shapes[index] or b""), int)
    labels = order if classes is None else classes[order]
    shapes = Shapes([sampled.shapes[index] for index in order], raster.grid, progress, point_window)
    reader = SceneReader(replace(sampled.scene, water=sampled.water), progress, raster)
    windows = list(filter(None, map(shapes.reach, raster.windows_over(bands, shapes.boxes))))

    tally = Tally(*np.zeros((len(Tally._fields), count), np.int64))
    kept = _Reservoir(labels, limit, bands)
    for done, window in enumerate(windows):
        progress.update(done / len(windows))
        found = _counted(shapes.pixels(window), tally)
        first = next(found, None)
        if first is None:  # so the window need not be read
            continue
        covers = chain([first], found)
        if classes is None:
            batches: Iterable[_Pairs] = _batched(covers)
        else:
            batches = [_assigned(covers, labels, window.pixels, tally)]
        chip = reader.read(window)
        for owners, indices in batches:
            valid, unmasked = chip.valid.ravel()[indices], chip.kept.ravel()[indices]
            tally.usable[:] += np.bincount(owners[valid], minlength=count)
            tally.nodata[:] += np.bincount(owners[unmasked & ~valid], minlength=count)
            tally.masked[:] += np.bincount(owners[~unmasked], minlength=count)
            rows, columns = np.divmod(indices[valid], window.width)
            positions = (rows + window.y) * raster.grid.width + columns + window.x
            kept.add(owners[valid], positions, chip.values.reshape(bands, -1), indices[valid])

    owners, positions, spectra = kept.result()
    by_shape = np.lexsort((positions, order[owners]))
    rows, columns = np.divmod(positions[by_shape], raster.grid.width)
    tally = Tally(*np.array(tally)[:, np.argsort(order)])
    return Pixels(spectra[by_shape], order[owners][by_shape], columns, rows, tally)


def _counted(covers: _Covers, tally: Tally) -> Iterator[tuple[int, np.ndarray]]:
    """Those that hold a pixel, which are added to the tally as they pass."""
    for owner, indices in covers:
        if len(indices):
            tally.covered[owner] += len(indices)
            yield owner, indices


def _batched(covers: _Covers) -> Iterator[_Pairs]:
    """A few shapes at a time, since any number of them may cover the same pixels."""
    owners, parts, size = list[np.ndarray](), list[np.ndarray](), 0
    for owner, indices in covers:
        if size > _BATCH_PIXELS:
            yield np.concatenate(owners), np.concatenate(parts)
            owners, parts, size = [], [], 0
        owners.append(np.full(len(indices), owner))
        parts.append(indices)
        size += len(indices)
    yield np.concatenate(owners), np.concatenate(parts)


def _assigned(covers: _Covers, labels: np.ndarray, size: int, tally: Tally) -> _Pairs:
    """Gives each pixel to one of its shapes. Those of several classes are dropped and counted."""
    holder, is_shared = np.full(size, _NOBODY, np.int32), np.zeros(size, bool)
    for owner, indices in covers:
        before = holder[indices]
        clash = (before != _NOBODY) & (labels[before] != labels[owner])
        if clash.any():
            is_shared[indices[clash]] = True
            tally.overlaps[before[clash]] = tally.overlaps[owner] = 1
        holder[indices] = owner
    held = np.flatnonzero((holder != _NOBODY) & ~is_shared)
    tally.shared[:] += np.bincount(holder[is_shared], minlength=len(labels))
    return holder[held], held


class _Reservoir:
    """The pixels that `spread` would choose from all those seen so far."""

    def __init__(self, labels: np.ndarray, limit: int, bands: int) -> None:
        self._labels, self._limit = labels, limit
        self._parts = [(np.empty(0, int), np.empty(0, int), np.empty((0, bands), np.float32))]
        self._chosen = 0
        # By shape, the priority past which a pixel can no longer be chosen.
        self._cutoffs = np.full(len(labels), np.iinfo(np.uint64).max)

    def add(
        self, owners: np.ndarray, positions: np.ndarray, values: np.ndarray, indices: np.ndarray
    ) -> None:
        """The pixels' spectra are the columns of `values` (bands, any) at `indices`."""
        kept = _priority(positions) <= self._cutoffs[owners]
        self._parts.append((owners[kept], positions[kept], values[:, indices[kept]].T))
        if sum(len(part[0]) for part in self._parts) > 2 * self._chosen + self._limit:
            self.result()

    def result(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Drops all but the chosen pixels, and returns their owners, positions and spectra."""
        owners, positions, spectra = map(np.concatenate, zip(*self._parts, strict=True))
        priority = _priority(positions)
        chosen = spread(self._labels[owners], owners, priority, self._limit)
        np.minimum.at(self._cutoffs, owners[~chosen], priority[~chosen])
        self._parts = [(owners[chosen], positions[chosen], spectra[chosen])]
        self._chosen = int(chosen.sum())
        return self._parts[0]


def _priority(positions: np.ndarray) -> np.ndarray:
    """A fixed scramble of a pixel's position: it scatters the choice over a polygon.

    The factors are the usual odd constants of multiplicative hashing. Others would change which
    pixels a seed trains on.
    """
    mixed = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return mixed * np.uint64(0xD6E8FEB86659FD93)
