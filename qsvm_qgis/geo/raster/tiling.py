"""The windows in which a grid is worked through: of bounded size, and along a file's blocks."""

from collections.abc import Iterable
from dataclasses import dataclass

from qsvm_qgis.geo.raster.grid import Grid, Window

TILE = 256  # the side of the blocks that we write: GDAL's default
LEAST_ROWS = 16  # of a GeoTIFF's block

Size = tuple[int, int]  # width and height


@dataclass(frozen=True)
class Tiling:
    """A `cell` is whole blocks, so that each is decoded once. It is read a `window` at a time."""

    grid: Grid
    cell: Size
    window: Size

    @classmethod
    def of(
        cls, grid: Grid, block: Size, wanted: float, most: float = 0, least_height: int = 0
    ) -> "Tiling":
        """Windows of about `wanted` pixels, or else of one block, but never many over `most`.

        They have `least_height` if that takes little more memory.
        """
        most = max(most, wanted)
        if block[0] >= grid.width:
            width = grid.width
            affordable = min(least_height, TILE, _power_of_two(most / 2 / width))
            height = max(_power_of_two(wanted / width), block[1], affordable)
        else:
            width, height = (-(-side // TILE) * TILE for side in block)
            if height < least_height and wanted >= 4 * height**2:
                height *= 2
            width = min(width * max(int(wanted / (width * height)), 1), grid.width)
        rows = min(max(_power_of_two(most / width), LEAST_ROWS), height)
        columns = width if rows * width <= most else max(int(most / rows / TILE), 1) * TILE
        return cls(grid, (width, height), (min(columns, width), rows))

    @property
    def splits_cells(self) -> bool:
        return self.window != self.cell

    def over(self, region: Window | None = None) -> list[Window]:
        """The windows of the grid, or their parts in a region, cell by cell and row by row."""
        return self._split((region or self.grid.window).tiles(*self.cell))

    def touching(self, boxes: Iterable[Window]) -> list[Window]:
        """Those of the cells that the boxes touch, at a cost that does not grow with the grid."""
        width, height = self.cell
        cells = {(t.y // height, t.x // width) for box in boxes for t in box.tiles(width, height)}
        whole = (Window(x * width, y * height, width, height) for y, x in sorted(cells))
        return self._split(filter(None, map(self.grid.window.overlap, whole)))

    def _split(self, cells: Iterable[Window]) -> list[Window]:
        return [window for cell in cells for window in cell.tiles(*self.window)]


def _power_of_two(most: float) -> int:
    """The largest one up to `most`, and at least 1."""
    return 1 << max(int(most).bit_length() - 1, 0)
