"""The pixels under geometries. Time and memory follow the shapes and the pixels kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.samples import spread
from qsvm_qgis.geo.grid import Window
from qsvm_qgis.geo.masks import Mask, MaskReader
from qsvm_qgis.geo.raster import Raster
from qsvm_qgis.geo.shapes import Shapes

_NOBODY = -1


@dataclass(frozen=True)
class Pixels:
    """The pixels kept, in order of shape, and counts of what was found.

    spectra: (pixels, bands), float32
    shape, column, row: (pixels,), each pixel's shape and its place in the raster
    covered, usable: (shapes,), the pixels that each shape covers, and how many have data
    nodata, masked, contested: pixels left out, by cause
    """

    spectra: np.ndarray
    shape: np.ndarray
    column: np.ndarray
    row: np.ndarray
    covered: np.ndarray
    usable: np.ndarray
    nodata: int
    masked: int
    contested: int


def sample_pixels(
    raster: Raster,
    numbers: Sequence[int],
    shapes: Sequence[bytes | None],
    classes: np.ndarray | None,
    limit: int,
    progress: Progress,
    mask: Mask | None = None,
    point_window: int = 1,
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
    mask_reader = MaskReader(mask, raster.grid) if mask else None
    windows = [near for window in raster.windows(len(numbers)) if (near := laid.reach(window))]

    covered, usable = np.zeros((2, len(shapes)), int)
    nodata = masked = contested = 0
    kept = _Reservoir(labels, limit, len(numbers))
    for done, window in enumerate(windows):
        progress.update(done / len(windows))
        owners, places = _claims(laid, window, progress)
        covered += np.bincount(owners, minlength=len(shapes))
        if not len(owners):
            continue
        if classes is not None:
            owners, places, lost = _settle(owners, places, labels, window.pixels)
            contested += lost
        values, valid = raster.read(window, numbers)
        clear = mask_reader.keep(window)[places] if mask_reader else np.ones(len(places), bool)
        masked += int(np.sum(~clear))
        nodata += int(np.sum(clear & ~valid[places]))
        good = clear & valid[places]
        owners, places = owners[good], places[good]
        usable += np.bincount(owners, minlength=len(shapes))
        rows, columns = np.divmod(places, window.width)
        positions = (rows + window.y) * raster.grid.width + columns + window.x
        kept.add(owners, positions, values, places)

    owners, positions, spectra = kept.result()
    by_shape = np.lexsort((positions, order[owners]))
    rows, columns = np.divmod(positions[by_shape], raster.grid.width)
    back = np.argsort(order)
    return Pixels(
        spectra[by_shape],
        order[owners][by_shape],
        columns,
        rows,
        covered[back],
        usable[back],
        nodata,
        masked,
        contested,
    )


def _claims(shapes: Shapes, window: Window, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Every (shape, place in the window) that a shape covers, in order of shape."""
    claimed: dict[int, list[np.ndarray]] = {}
    for owner, box, mask in shapes.covered(window):
        progress.check()
        rows, columns = np.nonzero(mask)
        places = (rows + box.y - window.y) * window.width + columns + box.x - window.x
        claimed.setdefault(owner, []).append(places)
    merged = [
        parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
        for parts in claimed.values()
    ]
    owners = np.repeat(np.array(list(claimed), int), [len(places) for places in merged])
    return owners, np.concatenate([np.empty(0, int), *merged])


def _settle(
    owners: np.ndarray, places: np.ndarray, labels: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Gives each pixel to one of its shapes, or to none if their classes differ."""
    holder = np.full(size, _NOBODY)
    np.maximum.at(holder, places, owners)
    contested = np.unique(places[labels[holder[places]] != labels[owners]])
    holder[contested] = _NOBODY
    held = holder[places] == owners
    return owners[held], places[held], len(contested)


class _Reservoir:
    """The pixels that `spread` would choose from all those seen so far."""

    def __init__(self, labels: np.ndarray, limit: int, bands: int) -> None:
        self._labels, self._limit = labels, limit
        self._parts = [(np.empty(0, int), np.empty(0, int), np.empty((0, bands), np.float32))]
        self._settled = 0
        # A pixel whose priority is past its shape's bar can no longer be chosen.
        self._bars = np.full(len(labels), np.iinfo(np.uint64).max)

    def add(
        self, owners: np.ndarray, positions: np.ndarray, values: np.ndarray, places: np.ndarray
    ) -> None:
        hopeful = _priority(positions) <= self._bars[owners]
        self._parts.append((owners[hopeful], positions[hopeful], values[:, places[hopeful]].T))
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
    """A fixed scramble of a pixel's position: it scatters the choice over a polygon."""
    mixed = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return mixed * np.uint64(0xD6E8FEB86659FD93)
