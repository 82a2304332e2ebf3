"""A map's patches as polygons with their areas, in bounded memory."""

import math
import struct
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap, Inventory, bands_of_rows
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.masks import Mask, MaskReader
from qsvm_qgis.geo.sampling.tracing import trace

MEMORY_BYTES = 500 * 2**20  # keeps QGIS under 1 GB
_CORNER_BYTES = 900  # measured on speckle: what GDAL keeps for a corner, with its polygon
# This share of a band of rows is traced again with the next, so that patches in it stay whole.
_OVERLAP = 0.25
_BATCH = 2_000  # polygons measured in one call to NumPy
TABLE_CELLS = 2**20  # 8 MB, in cells of 110 m on a Sentinel-2 tile
_WKB_HEADER = struct.Struct("<xII")  # after the byte order: the type, and the number of rings
_WKB_COUNT = struct.Struct("<I")
_WKB_POINT_BYTES = 16


def polygons(
    classmap: ClassMap, inventory: Inventory, progress: Progress
) -> Iterator[tuple[int, float, bytes]]:
    """The code, area and WKB of each patch of pixels that share sides, along the pixels' edges.

    A map too intricate for MEMORY_BYTES is traced in bands of rows, and the tallest patches are cut
    where two bands meet.
    """
    grid = classmap.grid
    table = _AreaTable(classmap, progress.part(0, 0.05))
    row_bytes = grid.width * (classmap.dtype.itemsize + 1) + _CORNER_BYTES * inventory.corners
    bands = list(bands_of_rows(row_bytes, int(MEMORY_BYTES * (1 - _OVERLAP)), 1))
    start, deferred, cut = 0, list[bytes](), 0  # `start` is the first row that is traced again
    for top, bottom in bands:
        part = progress.part(0.05, 1).part(top / grid.height, bottom / grid.height)
        region = Window(0, start, grid.width, bottom - start)
        traced = _traced(classmap, region, top - start, deferred, part)
        fitting = np.cumsum(row_bytes[top:bottom][::-1]) <= MEMORY_BYTES * _OVERLAP
        start, deferred = bottom - min(int(fitting.sum()), (bottom - top) // 2), []
        while batch := list(islice(traced, _BATCH)):
            measures = table.measure([shape for _, shape in batch])
            for (code, shape), (area, upper, lower) in zip(batch, measures, strict=True):
                continues = lower == bottom and bottom < grid.height
                if continues and upper >= start:
                    deferred.append(shape)
                else:
                    cut += continues
                    yield code, area, shape
    if cut:
        progress.warn(
            f"The map is too intricate to trace at once, so up to {cut:,} large patches are cut "
            f"along {len(bands) - 1:,} rows. Their hectares still add up. To avoid this, run Sieve "
            "map first."
        )


def _traced(
    classmap: ClassMap, region: Window, repeated: int, deferred: list[bytes], progress: Progress
) -> Iterator[tuple[int, bytes]]:
    """Of the region's `repeated` first rows, only the pixels of `deferred` are left to do."""
    codes = np.empty((region.height, region.width), classmap.dtype)
    mask = np.empty(codes.shape, bool)
    for strip in classmap.strips(progress.part(0, 0.05), region):
        codes[strip.within(region)], mask[strip.within(region)] = classmap.read(strip)
    if repeated:
        left_to_do = MaskReader(Mask(polygons=tuple(deferred)), classmap.grid)
        mask[:repeated] &= left_to_do.keep(region._replace(height=repeated))
    return trace(codes, mask, classmap.grid.crop(region), progress.part(0.05, 1))


class _AreaTable:
    """A summed-area table of the pixels' areas, so that polygons add up to the map's census.

    It holds the area above and to the left of the corners of square cells. By Green's theorem, a
    ring along pixel edges encloses the sum of that area's changes along its vertical sides.
    """

    def __init__(self, classmap: ClassMap, progress: Progress) -> None:
        grid = self._grid = classmap.grid
        side = math.ceil(math.sqrt(grid.window.pixels / TABLE_CELLS))
        self._across = np.append(np.arange(0, grid.width, side), grid.width)
        self._down = np.append(np.arange(0, grid.height, side), grid.height)
        cells = np.zeros((len(self._down), len(self._across)))
        for strip in classmap.strips(progress):
            sums = np.add.reduceat(classmap.pixel_areas.within(strip), self._across[:-1], axis=1)
            np.add.at(cells[1:, 1:], np.arange(strip.y, strip.y + strip.height) // side, sums)
        self._table = cells.cumsum(axis=0).cumsum(axis=1)

    def measure(self, shapes: Sequence[bytes]) -> list[list[float]]:
        """Each polygon's area, and the rows of its upper and its lower edge."""
        points, ring_starts, outer_rings = _rings(shapes)
        x, y = map(np.round, self._grid.to_pixel(*points.T))
        steps = np.append(np.diff(self._at(x, y)) * (x[1:] == x[:-1]), 0.0)
        steps[ring_starts[1:] - 1] = 0  # from one ring to the next
        rings = -np.abs(np.add.reduceat(steps, ring_starts))  # holes count as negative
        rings[outer_rings] *= -1
        starts = ring_starts[outer_rings]
        upper, lower = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
        return np.column_stack([np.add.reduceat(rings, outer_rings), upper, lower]).tolist()

    def _at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        (column, right), (row, lower) = _between(self._across, x), _between(self._down, y)
        above, below = (
            self._table[line, column] * (1 - right) + self._table[line, column + 1] * right
            for line in (row, row + 1)
        )
        return above + (below - above) * lower


def _between(nodes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of the node before each value, and the share of the way to the next node."""
    index = np.minimum(values // nodes[1], len(nodes) - 2).astype(np.intp)  # the last step is short
    return index, (values - nodes[index]) / (nodes[index + 1] - nodes[index])


def _rings(shapes: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points (n, 2) of polygons, each ring's first point, and each polygon's first ring."""
    coordinates, outer_rings = [], []
    lengths: list[int] = []
    for shape in shapes:
        outer_rings.append(len(lengths))
        start = _WKB_HEADER.size
        for _ in range(_WKB_HEADER.unpack_from(shape)[1]):
            (length,) = _WKB_COUNT.unpack_from(shape, start)
            start += _WKB_COUNT.size
            coordinates.append(shape[start : start + length * _WKB_POINT_BYTES])
            start += length * _WKB_POINT_BYTES
            lengths.append(length)
    points = np.frombuffer(b"".join(coordinates), "<f8").reshape(-1, 2)
    return points, np.cumsum([0, *lengths[:-1]]), np.array(outer_rings)
