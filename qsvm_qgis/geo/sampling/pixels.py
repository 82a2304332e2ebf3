"""The pixels under geometries. Time and memory follow the shapes and the pixels kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from qsvm_qgis.core.inputs.water import WaterTest
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.samples import spread
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader
from qsvm_qgis.geo.raster.shapes import Shapes

_NOBODY = -1
_BATCH_PIXELS = 2**18  # a few megabytes of indices

# (pixels,) each: a shape, and the index in a window of a pixel that it covers.
Claims = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Pixels:
    """The pixels kept, in order of shape, and counts of what was found.

    spectra: (pixels, bands), float32
    shape, column, row: (pixels,), each pixel's shape and where it is in the raster
    tally: (6, shapes). Each shape's pixels: those that it covers, those that are usable, and those
        left out as nodata, as masked, and as shared with another class (counted for one of the
        shapes). Last, above 0 if it shares any with another class
    """

    spectra: np.ndarray
    shape: np.ndarray
    column: np.ndarray
    row: np.ndarray
    tally: np.ndarray

    @property
    def covered(self) -> np.ndarray:
        return np.asarray(self.tally[0])

    @property
    def usable(self) -> np.ndarray:
        return np.asarray(self.tally[1])


def sample_pixels(
    raster: Raster,
    numbers: Sequence[int],
    shapes: Sequence[bytes | None],
    classes: np.ndarray | None,
    limit: int,
    progress: Progress,
    mask: Mask | None = None,
    point_window: int = 1,
    water: WaterTest | None = None,
) -> Pixels:
    """Up to `limit` pixels a class, spread over its shapes.

    With `classes` (one integer a shape), a pixel is used once, and not at all if shapes of
    different classes cover it. Without, each shape has its own pixels, up to `limit`. The choice
    depends on neither the order of the shapes nor the file's blocks.
    """
    labels = np.arange(len(shapes)) if classes is None else classes
    order = np.array(sorted(range(len(shapes)), key=lambda index: shapes[index] or b""), int)
    labels = labels[order]
    laid = Shapes([shapes[index] for index in order], raster.grid, progress, point_window)
    reader = SceneReader(
        SceneBands(raster.source, tuple(numbers), mask, water=water), progress, raster
    )
    windows = list(filter(None, map(laid.reach, raster.windows_over(len(numbers), laid.boxes))))

    tally = np.zeros((6, len(shapes)), np.int64)
    kept = _Reservoir(labels, limit, len(numbers))
    for done, window in enumerate(windows):
        progress.update(done / len(windows))
        claims = _claims(laid, window, tally[0])
        if (first := next(claims, None)) is None:
            continue
        claims = chain([first], claims)
        batches: Iterable[Claims] = _batched(claims)
        if classes is not None:
            batches = [_settle(claims, labels, window.pixels, *tally[4:])]
        chip = reader.read(window)
        values = chip.values.reshape(len(numbers), -1)
        for owners, indices in batches:
            good, clear = chip.valid.ravel()[indices], chip.kept.ravel()[indices]
            for row, counted in enumerate((good, clear & ~good, ~clear), 1):
                tally[row] += np.bincount(owners[counted], minlength=len(shapes))
            owners, indices = owners[good], indices[good]
            rows, columns = np.divmod(indices, window.width)
            positions = (rows + window.y) * raster.grid.width + columns + window.x
            kept.add(owners, positions, values, indices)

    owners, positions, spectra = kept.result()
    by_shape = np.lexsort((positions, order[owners]))
    rows, columns = np.divmod(positions[by_shape], raster.grid.width)
    tally = tally[:, np.argsort(order)]
    return Pixels(spectra[by_shape], order[owners][by_shape], columns, rows, tally)


def _claims(shapes: Shapes, window: Window, tally: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each shape in turn, with the indices in the window that it covers. Adds them to `tally`."""
    for owner, indices in shapes.pixels(window):
        if len(indices):
            tally[owner] += len(indices)
            yield owner, indices


def _batched(claims: Iterator[tuple[int, np.ndarray]]) -> Iterator[Claims]:
    """A few shapes at a time, since any number of them may cover the same pixels."""
    while True:
        batch, size = {}, 0
        for owner, indices in claims:
            batch[owner] = indices
            size += len(indices)
            if size > _BATCH_PIXELS:
                break
        if not batch:
            return
        parts = list(batch.values())
        yield np.repeat(list(batch), list(map(len, parts))), np.concatenate(parts)


def _settle(
    claims: Iterator[tuple[int, np.ndarray]],
    labels: np.ndarray,
    size: int,
    dropped: np.ndarray,
    disputed: np.ndarray,
) -> Claims:
    """Gives each pixel to one of its shapes. Those of several classes are dropped and counted."""
    holder, contested = np.full(size, _NOBODY, np.int32), np.zeros(size, bool)
    for owner, indices in claims:
        before = holder[indices]
        clash = (before != _NOBODY) & (labels[before] != labels[owner])
        if clash.any():
            contested[indices[clash]] = True
            disputed[before[clash]] = disputed[owner] = 1
        holder[indices] = owner
    held = np.flatnonzero((holder != _NOBODY) & ~contested)
    dropped += np.bincount(holder[contested], minlength=len(dropped))
    return holder[held], held


class _Reservoir:
    """The pixels that `spread` would choose from all those seen so far."""

    def __init__(self, labels: np.ndarray, limit: int, bands: int) -> None:
        self._labels, self._limit = labels, limit
        self._parts = [(np.empty(0, int), np.empty(0, int), np.empty((0, bands), np.float32))]
        self._settled = 0
        # A pixel whose priority is past its shape's bar can no longer be chosen.
        self._bars = np.full(len(labels), np.iinfo(np.uint64).max)

    def add(
        self, owners: np.ndarray, positions: np.ndarray, values: np.ndarray, indices: np.ndarray
    ) -> None:
        hopeful = _priority(positions) <= self._bars[owners]
        self._parts.append((owners[hopeful], positions[hopeful], values[:, indices[hopeful]].T))
        if sum(len(part[0]) for part in self._parts) > 2 * self._settled + self._limit:
            self.result()

    def result(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        owners, positions, spectra = (np.concatenate(c) for c in zip(*self._parts, strict=True))
        priority = _priority(positions)
        chosen = spread(self._labels[owners], owners, priority, self._limit)
        np.minimum.at(self._bars, owners[~chosen], priority[~chosen])
        self._parts = [(owners[chosen], positions[chosen], spectra[chosen])]
        self._settled = int(chosen.sum())
        return self._parts[0]


def _priority(positions: np.ndarray) -> np.ndarray:
    """A fixed scramble of a pixel's position: it scatters the choice over a polygon.

    The factors are the usual odd constants of multiplicative hashing. Others would change which
    pixels a seed trains on.
    """
    mixed = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return mixed * np.uint64(0xD6E8FEB86659FD93)
