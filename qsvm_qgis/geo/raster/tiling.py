"""The windows in which a grid is worked through: of bounded size, and along a file's blocks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from qsvm_qgis.geo.raster.grid import Grid, Window

TILE = 256  # the side of the blocks that we write: GDAL's default
LEAST_ROWS = 16  # of a GeoTIFF's block

Size = tuple[int, int]  # width and height


@dataclass(frozen=True)
class Tiling:
    """A `cell` consists of whole blocks, so each is decoded once. A `window` is read at once."""

    grid: Grid
    cell: Size
    window: Size

    @classmethod
    def of(
        cls, grid: Grid, block: Size, wanted: float, most: float = 0, least_height: int = 0
    ) -> "Tiling":
        """Windows of about `wanted` pixels, or of one block if that has no more than `most`.

        They are made `least_height` tall if that takes little more memory.
        """
        most = max(most, wanted)
        block_width, block_height = block
        if block_width >= grid.width:  # the file is stored in strips
            width = grid.width
            affordable = min(least_height, TILE, _power_of_two(most / 2 / width))
            height = max(_power_of_two(wanted / width), block_height, affordable)
        else:
            width, height = (math.ceil(side / TILE) * TILE for side in block)
            if height < least_height and wanted >= 4 * height**2:
                height *= 2
            blocks_across = max(int(wanted / (width * height)), 1)
            width = min(width * blocks_across, grid.width)
        # A cell of more than `most` pixels is read in several windows.
        rows = min(max(_power_of_two(most / width), LEAST_ROWS), height)
        columns = width if rows * width <= most else max(int(most / rows / TILE), 1) * TILE
        return cls(grid, (width, height), (min(columns, width), rows))

    @property
    def splits_cells(self) -> bool:
        return self.window != self.cell

    def over(self, region: Window | None = None) -> list[Window]:
        """The windows of the grid, or their parts in a region, cell by cell and row by row."""
        cells = (region or self.grid.window).tiles(*self.cell)
        return [window for cell in cells for window in cell.tiles(*self.window)]

    def touching(self, boxes: Iterable[Window]) -> list[Window]:
        """The windows of the cells that the boxes touch. The cost does not grow with the grid."""
        width, height = self.cell
        parts = (part for box in boxes for part in box.tiles(width, height))
        corners = {(part.y - part.y % height, part.x - part.x % width) for part in parts}
        cells = (self.grid.window.overlap(Window(x, y, width, height)) for y, x in sorted(corners))
        return [window for cell in cells if cell for window in cell.tiles(*self.window)]


def _power_of_two(most: float) -> int:
    """The largest one up to `most`, and at least 1."""
    return 1 << max(int(most).bit_length() - 1, 0)
