"""What a scene looks like, from a few windows spread over it. They are always the same ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from qsvm_qgis.core.diffusion import square_sums
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import Chip, SceneBands, SceneReader

CELL = 128  # pixels a side: a cell lies in one block of most files, so it is quickly read
_WINDOW_PIXELS = 2**16  # or one block, if that is larger
_PIXELS_EACH = 4000  # from each window, so that a sample gives a share to within a percent
_MOST_TRIED = 2**16  # windows. If there are more, empty parts are skipped a group at a time
_GAP_MARGIN = 2  # pixels beside a gap, which resampling may have darkened
_GROUP_SIDE = 32  # in windows


def sample(
    reader: SceneReader, progress: Progress, region: Window | None = None, windows: int = 16
) -> np.ndarray:
    """(bands, n): scaled values of valid pixels from all over. Empty only if there are none."""
    bands = len(reader.numbers)
    size = reader.raster.tiling(bands, pixels=_WINDOW_PIXELS).window
    parts = []
    for chip in islice(spread(reader, progress, region, size), windows):
        found = np.flatnonzero(inner(chip.valid))
        count = min(len(found), _PIXELS_EACH)
        picked = np.random.default_rng(0).choice(found, count, replace=False)
        rows, columns = np.divmod(picked, chip.window.width)
        parts.append((chip.values[:, rows, columns], len(found)))
    if not parts:
        return np.empty((bands, 0), np.float32)
    # Every valid pixel has the same chance, so a window that is mostly empty gives fewer.
    share = _PIXELS_EACH / max(valid for _, valid in parts)
    return np.hstack([values[:, : math.ceil(valid * share)] for values, valid in parts])


def sample_bands(raster: Raster, numbers: Sequence[int], progress: Progress) -> np.ndarray:
    """`sample` of some of an open raster's bands, without a mask."""
    reader = SceneReader(SceneBands(raster.source, tuple(numbers)), raster=raster)
    return sample(reader, progress)


def spread(
    reader: SceneReader,
    progress: Progress,
    region: Window | None = None,
    size: tuple[int, int] = (CELL, CELL),
) -> Iterator[Chip]:
    """The windows that have valid pixels. However few are taken, they are evenly spread."""
    for window in stored_windows(reader.raster, region or reader.raster.grid.window, size):
        progress.check()
        chip = reader.read(window)
        if chip.valid.any():
            yield chip


def stored_windows(raster: Raster, region: Window, size: tuple[int, int]) -> Iterator[Window]:
    """The windows that `spread` reads: all but those where the file stores nothing."""
    width, height = size
    if region.pixels <= _MOST_TRIED * width * height:
        yield from (window for window in region.scattered(*size) if not raster.is_void(window))
        return
    parts = stored_windows(raster, region, (_GROUP_SIDE * width, _GROUP_SIDE * height))
    groups: Iterable[Iterator[Window]] = (stored_windows(raster, part, size) for part in parts)
    while groups:  # one window of each group, and then another of each
        unfinished = []
        for group in groups:
            if window := next(group, None):
                unfinished.append(group)
                yield window
        groups = unfinished


def inner(valid: np.ndarray) -> np.ndarray:
    """The valid pixels that are not beside a gap, if there are any, or else all valid ones."""
    inside = ~square_sums(~valid, _GAP_MARGIN)
    return inside if inside.any() else valid


def thinned(chosen: np.ndarray, count: int) -> np.ndarray:
    """(n, 2): the row and column of up to `count` true pixels, always the same ones."""
    found = np.flatnonzero(chosen)
    found = found[np.sort(np.random.default_rng(0).permutation(len(found))[:count])]
    return np.column_stack(np.divmod(found, chosen.shape[1]))
